//! IOR's text or CSV. Each figure is the mean of the iterations, as in IOR's own summary.

use indexmap::IndexMap;

use super::mpi;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("ior", read, "a table headed `access  bw(MiB/s)`, or `Summary of all tests`")
    .clues(&["bw(MiB/s)", "Mean(MiB)"])
    .terms(&[TERMS]);

const TERMS: &[Term] = &[
    Term::judged("{write,read}-bandwidth", "B/s"),
    Term::judged("{write,read}-iops", "op/s"),
    Term::judged("{write,read}-latency", "s"),
];

/// A column's title among the iterations or in the summary, the metric's name, and its unit.
const COLUMNS: [(&[&str], &str, &str); 3] = [
    (&["bw(MiB/s)", "Mean(MiB)"], "bandwidth", "MiB/s"),
    (&["IOPS", "Mean(OPs)"], "iops", "op/s"),
    (&["Latency", "Latency(s)"], "latency", "s"),
];

/// The iterations of one test, by metric name and unit.
type Test = IndexMap<(String, &'static str), Vec<f64>>;

fn read(output: &Output, findings: &mut Findings) {
    let (mut iterations, mut summaries) = (Vec::<Test>::new(), Vec::<Test>::new());
    let mut header = Vec::new();
    for line in output.lines() {
        if !findings.has_room(Limit::Metrics, iterations.len().max(summaries.len())) {
            return;
        }
        if pattern!(r"^(?:access[ ,]+bw\(|Operation +Max\(MiB\))").is_match(line) {
            header = split(line);
            if header[0] == "access" { &mut iterations } else { &mut summaries }.push(Test::new());
        } else if pattern!(r"^(?:write|read)(?:(?:,[^,]*){5}|(?: +[0-9ni-][^ ]*){3})").is_match(line) {
            let tests = if header.first() == Some(&"access") { &mut iterations } else { &mut summaries };
            let (Some(test), row) = (tests.last_mut(), split(line)) else { continue };
            for (title, cell) in header.iter().zip(&row) {
                if let Some((_, name, unit)) = COLUMNS.iter().find(|(titles, ..)| titles.contains(title)) {
                    test.entry((format!("{}-{name}", row[0]), unit)).or_default().push(number_or_nan(cell));
                }
            }
        } else if pattern!(
            r"^(?:ior ERROR|ERROR: .*\.c:[0-9]+\)|WARNING: [Ii]ncorrect data on)|FAILED comparison of buffer"
        )
        .is_match(line)
        {
            findings.problem(format!("IOR reports: {line}"));
        }
    }
    iterations.retain(|test| !test.is_empty());
    for test in if iterations.is_empty() { summaries } else { iterations } {
        findings.next_report();
        for ((name, unit), values) in test {
            let mean = values.iter().sum::<f64>() / values.len() as f64;
            findings.add(Metric::new(name, mean, unit).headline_if(unit == "MiB/s"));
        }
    }
    let (began, ended) = (
        pattern!("(?m)^(?:Run b|B)egan *:"),
        pattern!("(?m)^(?:Run finished|Finished|Summary of all|Max Write|Max Read)"),
    );
    let last = |pattern: &regex::Regex| pattern.find_iter(output.text).last().map(|found| found.start());
    if findings.has_metrics() && last(began) > last(ended) {
        findings.problem("the output ends before IOR's summary");
    }
    mpi::check_tasks(output, findings);
}

fn split(line: &str) -> Vec<&str> {
    if line.contains(',') { line.split(',').map(str::trim).collect() } else { line.split_whitespace().collect() }
}
