//! airspeed velocity's log.

use std::ops::Range;

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("asv", read, "lines like `[ 50.00%] ··· suite.time_parse  11.1±0.1μs`").clues(&["%] ···"]);

fn read(output: &Output, findings: &mut Findings) {
    let result = pattern!(r"^\[ *[0-9.]+%\] ··· ([^ =]+) +(ok|[0-9]+/[0-9]+ failed|[^ ]+)$");
    let (mut benchmark, mut failed) = ("", 0);
    let mut lines = output.text.lines();
    while let Some(line) = lines.next() {
        let cells = if let Some([name, cell]) = groups(result, line.trim()) {
            benchmark = name;
            vec![(name.to_owned(), cell.to_owned())]
        } else if pattern!(r"^ *(?:\[ *[0-9.]+%\] ···+ +)?=+(?: =+)+ *$").is_match(line) && !benchmark.is_empty() {
            table(benchmark, line, &mut lines)
        } else {
            if let Some([environment]) = groups(pattern!(r"^\[ *[0-9.]+%\] ·· Benchmarking ([^ ]+)$"), line.trim()) {
                findings.qualify([("environment", environment)]);
            }
            continue;
        };
        for (name, cell) in cells {
            failed += usize::from(cell == "failed");
            if let Some(metric) = metric(benchmark, &cell) {
                let name = findings.distinct(name);
                findings.add(Metric { name, ..metric }.headline());
            }
        }
    }
    // A suite runs in several environments, and routinely has benchmarks that some of them cannot run.
    if failed > 0 && !findings.has_metrics() {
        findings.problem("every benchmark failed");
    }
}

fn metric(benchmark: &str, cell: &str) -> Option<Metric> {
    let [value, suffix] =
        groups(pattern!(r"^(-?[0-9][0-9.]*(?:e[+-]?[0-9]+)?)(?:±[0-9.]+(?:e[+-]?[0-9]+)?)?([a-zA-Zµμ]*)$"), cell)?;
    let kind = benchmark.rsplit('.').next()?.to_lowercase();
    Some(if kind.starts_with("mem") || kind.starts_with("peakmem") || suffix.starts_with(['k', 'M', 'G', 'T']) {
        Metric::new("", with_suffix(&format!("{value}{suffix}"), 1e3)?, "B")
    } else if suffix.is_empty() && !kind.starts_with("time") {
        Metric::new("", number(value)?, "").lower()
    } else {
        time("", &format!("{value}{}", if suffix.is_empty() { "s" } else { suffix }))
    })
}

/// Parses the cells of a parameterised benchmark's table, whose last parameter may run across the top.
fn table<'a>(benchmark: &str, ruler: &str, lines: &mut impl Iterator<Item = &'a str>) -> Vec<(String, String)> {
    let columns = runs_of('=', ruler);
    let split = |line: &str| -> Vec<String> {
        let cell = |column: &Range<usize>| line.chars().skip(column.start).take(column.len()).collect::<String>();
        columns.iter().map(|column| cell(column).trim().to_owned()).collect()
    };
    let is_rule = |line: &str, mark: char| line.contains(mark) && line.chars().all(|c| c == mark || c == ' ');
    let across = lines.next().is_some_and(|title| title.trim_start().starts_with("--"));
    let Some(rule) = lines.next().filter(|line| is_rule(line, '-')) else { return Vec::new() };
    let parameters = runs_of('-', rule).len() - 1;
    let top = if across { lines.next().map(split).inspect(|_| _ = lines.next()) } else { None };
    let mut cells = Vec::new();
    for row in lines.take_while(|line| !is_rule(line, '=') && !line.starts_with('[')).map(split) {
        for (column, cell) in row.iter().enumerate().skip(parameters) {
            let values = row[..parameters].iter().chain(top.as_ref().map(|top| &top[column]));
            cells.push((format!("{benchmark}({})", values.cloned().collect::<Vec<_>>().join(", ")), cell.clone()));
        }
    }
    cells
}

/// Returns where each run of `mark` stands, in characters.
fn runs_of(mark: char, line: &str) -> Vec<Range<usize>> {
    let mut runs = Vec::<Range<usize>>::new();
    for (at, _) in line.chars().enumerate().filter(|(_, character)| *character == mark) {
        match runs.last_mut() {
            Some(run) if run.end == at => run.end += 1,
            _ => runs.push(at..at + 1),
        }
    }
    runs
}
