//! The OSU micro-benchmarks: a title, a header, and a row for each message size.

use super::mpi;
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("osu", read, "a title like `# OSU MPI Latency Test` and the table below it").clues(&["# OSU "]);

fn read(output: &Output, findings: &mut Findings) {
    for mut section in output.sections(|line| line.starts_with("# OSU ")) {
        let test = test_name(section.next().unwrap_or_default());
        let (mut header, mut rows) = (Vec::new(), Vec::new());
        for line in section {
            if pattern!(r"^# (?:Size|Avg Latency)|^(?:# *)?Overall\(").is_match(line) {
                // A long title leaves only one space after the unit of the one before.
                header = cells(line.trim_start_matches('#'))
                    .flat_map(|cell| cell.split_inclusive(") "))
                    .map(str::trim)
                    .collect();
            } else if line.contains("VALIDATION ERROR") {
                findings.problem(format!("`{test}` failed its data validation"));
            } else if line.starts_with(|first: char| first.is_ascii_digit()) {
                let row: Vec<_> = line.split_whitespace().collect();
                let is_cell = |cell: &&str| number(cell).is_some() || matches!(*cell, "Pass" | "Fail");
                match row.iter().all(is_cell) && findings.has_room(Limit::Rows, rows.len()) {
                    true if row.len() == header.len() => rows.push(row),
                    true if row.len() < header.len() => {
                        findings.parse_error(format!("`{test}` breaks off in the row `{line}`"))
                    }
                    _ => {}
                }
            }
        }
        if rows.is_empty() {
            findings.parse_error(format!("`{test}` has no rows"));
        }
        read_table(&test, &header, &rows, findings);
    }
    mpi::check_tasks(output, findings);
}

/// Turns a title into a name: `# OSU MPI-CUDA Bi-Directional Bandwidth Test v7.2` is `bi-directional-bandwidth`.
fn test_name(title: &str) -> String {
    let name = groups(pattern!(r"^# OSU (?:MPI(?:-[A-Za-z]+)? *)?(.*?)(?: Test.*| v[0-9].*)?$"), title);
    kebab(name.map_or(title, |[name]| name)).replace("personalized-exchange-", "")
}

fn read_table(test: &str, header: &[&str], rows: &[Vec<&str>], findings: &mut Findings) {
    let first = usize::from(header.first() == Some(&"Size"));
    let is_collective = pattern!("all|cast|gather|scatter|reduce").is_match(test);
    let smallest = rows.iter().position(|row| row[0] != "0");
    for (index, row) in rows.iter().enumerate() {
        let name = findings.distinct(if first == 1 { format!("{test}/{}", row[0]) } else { test.to_owned() });
        for (column, (title, cell)) in header.iter().zip(row).enumerate().skip(first) {
            if *cell == "Fail" {
                findings.problem(format!("`{name}` failed its data validation"));
            }
            let (label, unit) = match title.split_once('(') {
                Some((label, unit)) => (kebab(label), unit.trim_end_matches(')')),
                None if *title == "Messages/s" => ("message-rate".to_owned(), "message/s"),
                None if title.ends_with("/s") => ("bandwidth".to_owned(), *title),
                None => continue,
            };
            let name = if column == first { name.clone() } else { format!("{name}:{label}") };
            let metric = Metric::new(name, number_or_nan(cell), unit);
            // Latency shows in the smallest message and bandwidth in the largest. A collective's time depends on both.
            let is_time = metric.unit == "s";
            let is_headline =
                Some(index) == smallest && is_time || index + 1 == rows.len() && (!is_time || is_collective);
            findings.add(metric.headline_if(column == first && is_headline));
        }
    }
}
