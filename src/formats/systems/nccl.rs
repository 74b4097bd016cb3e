//! nccl-tests and rccl-tests.

use super::mpi;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("nccl", read, "a table with `algbw` and `busbw`, ending in `Avg bus bandwidth`")
    .aliases(&["rccl"])
    .clues(&["busbw", "# Avg bus bandwidth", "Test NCCL failure"])
    .terms(&[TERMS])
    .qualifiers(&["collective"]);

const TERMS: &[Term] = &[
    Term::judged("mean-bus-bandwidth", "B/s"),
    Term::judged("{bus,algorithm,in-place-bus}-bandwidth/%*", "B/s"),
    Term::judged("latency/%*", "s"),
];

struct Row {
    size: u64,
    /// The type and the operation, as in `float/sum`.
    kind: String,
    /// Time, algbw, busbw and errors; out of place, and then in place.
    figures: Vec<f64>,
}

/// One run of one collective.
#[derive(Default)]
struct Table<'a> {
    rows: Vec<Row>,
    /// How many columns each half has, where timing each iteration adds to the four.
    half: Option<usize>,
    wrong_values: Option<&'a str>,
}

fn read(output: &Output, findings: &mut Findings) {
    let log = pattern!(r"^(?:([0-9].*) (?:-?[0-9]|N/A))?[^ ]*:[0-9]+:[0-9]+ \[[0-9]+\] .*NCCL [A-Z]+");
    let (mut table, mut begun) = (Table::default(), String::new());
    for line in output.lines() {
        if let Some([cells]) = groups(log, line) {
            // NCCL's own log can break into a row. It runs into the root or a count of errors, which the footer repeats.
            begun.extend((!cells.is_empty()).then_some([cells, " 0 "]).into_iter().flatten());
        } else if let Some(row) = Row::parse(line).or_else(|| Row::rest(&mut begun, line)) {
            if !findings.has_room(Limit::Rows, table.rows.len()) {
                return;
            }
            table.rows.push(row);
            begun.clear();
        } else if let Some(collective) = line.strip_prefix("# Collective test starting: ") {
            findings.qualify([("collective", collective)]);
        } else if let Some([columns]) = groups(pattern!(r"^#.* busbw( .* busbw) "), line) {
            table.half = Some(columns.split_whitespace().count());
        } else if pattern!(r"^# Out of bounds values *: *(?:[1-9]|.*FAILED)").is_match(line) {
            table.wrong_values = Some(line[1..].trim());
        } else if let Some([mean]) = groups(pattern!(r"^# Avg bus bandwidth *: *([^ ]+)"), line) {
            findings.next_report();
            findings.add(Metric::new("mean-bus-bandwidth", number_or_nan(mean), "GB/s").headline());
            if line.ends_with("FAILED") {
                findings.problem("the bus bandwidth is below `NCCL_TESTS_MIN_BW`");
            }
            // The bus bandwidth of most collectives is the algorithm's times (ranks - 1) / ranks.
            if number(mean) == Some(0.0) && table.rows.iter().any(|row| row.figures[1] > 0.0) {
                findings.problem("nothing crossed the bus, as with one rank; use `-g 2`, or a build with `MPI=1`");
            }
            std::mem::take(&mut table).finish(findings);
        } else if pattern!(r"Test (?:NCCL|CUDA|HIP) failure").is_match(line) {
            findings.problem(line);
        }
    }
    if !table.rows.is_empty() || table.wrong_values.is_some() {
        findings.next_report();
        findings.problem("the table ends before `Avg bus bandwidth`");
        table.finish(findings);
    }
    mpi::check_tasks(output, findings);
}

impl Row {
    fn parse(line: &str) -> Option<Self> {
        // Size, count, type, and perhaps an operation and a root, come before the figures.
        let row = pattern!(
            r"(?x) ^([0-9]+) \ +[0-9]+ \ +([a-z][a-z0-9_]*(?:\ +[a-z]+)?) (?:\ +-?[0-9]+)?
            (\ +[^\ ]+ (?:\ +(?:[0-9]+\.[0-9]+|-?nan|inf)){2} \ +(?:N/A|[0-9]+|[0-9.]+e[+-][0-9]+) (?:\ .*)?)$"
        );
        let [size, kind, figures] = groups(row, line)?;
        Some(Self {
            size: size.parse().ok()?,
            kind: kind.split_whitespace().collect::<Vec<_>>().join("/"),
            figures: figures.split_whitespace().map(number_or_nan).collect(),
        })
    }

    /// Completes the row that was `begun`, if `line` is the rest of it.
    fn rest(begun: &mut String, line: &str) -> Option<Self> {
        let is_figures = !begun.is_empty() && line.split(' ').next().and_then(number).is_some();
        is_figures.then(|| Self::parse(&(std::mem::take(begun) + line)))?
    }
}

impl Table<'_> {
    fn finish(self, findings: &mut Findings) {
        if let Some(line) = self.wrong_values {
            findings.problem(format!("NCCL computed wrong values: {line}"));
        }
        let (largest, half) = (self.rows.iter().map(|row| row.size).max(), self.half.unwrap_or(4));
        for Row { size, kind, figures } in &self.rows {
            // Old versions print the largest rounding error here, such as 2e-07, and not a count.
            if [3, half + 3].iter().any(|at| figures.get(*at).is_some_and(|count| *count >= 1.0)) {
                findings.problem(format!("NCCL computed wrong values for {size} bytes"));
            }
            if *size == 0 {
                continue;
            }
            // With `-d all` or `-o all`, each type and operation has rows of its own.
            let row = if *kind == self.rows[0].kind { size.to_string() } else { format!("{size}/{kind}") };
            for (name, at, unit) in [
                ("latency", 0, "us"),
                ("algorithm-bandwidth", 1, "GB/s"),
                ("bus-bandwidth", 2, "GB/s"),
                ("in-place-bus-bandwidth", half + 2, "GB/s"),
            ] {
                if let Some(value) = figures.get(at).filter(|value| at <= 2 || !value.is_nan()) {
                    let metric = Metric::new(format!("{name}/{row}"), *value, unit);
                    findings.add_as(
                        &format!("{name}/{size}/{kind}"),
                        metric.headline_if(at == 2 && Some(*size) == largest),
                    );
                }
            }
        }
    }
}
