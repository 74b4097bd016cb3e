//! Criterion.rs, as text or as cargo-criterion's JSON messages. The value is the middle of its three estimates.

use super::cargo;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("criterion", read, "lines like `parse  time: [1.1 µs 1.2 µs 1.3 µs]`").clues(&[
    "time:   [",
    "time: [",
    "\"benchmark-complete\"",
]);

fn read(output: &Output, findings: &mut Findings) {
    for message in output.documents("\"benchmark-complete\"", findings) {
        let name = findings.distinct(message["id"].text());
        let typical = &message["typical"];
        findings.add(cargo::metric(&name, typical["estimate"].number_or_nan(), typical["unit"].text()));
    }
    let has_messages = findings.has_metrics();
    let estimates = pattern!(r"^(.*?) *(time|thrpt): +\[[^ %]+ +[^ ]+ +([^ ]+) +([^ ]+) +[^ ]+ +[^ %]+\]");
    let (mut above, mut name, mut running) = ("", String::new(), None);
    for line in output.lines().filter(|line| !line.is_empty()) {
        match groups(estimates, line).filter(|_| !has_messages) {
            Some([own, "time", value, unit]) => {
                // A long name stands on a line of its own.
                name = findings.distinct(if own.is_empty() { above } else { own });
                findings.add(cargo::metric(&name, number_or_nan(value), unit));
                running = None;
            }
            Some([_, _, value, unit]) => {
                let elements =
                    unit.strip_suffix("elem/s").and_then(|scale| with_suffix(&format!("{value}{scale}"), 1e3));
                let (value, unit) = elements.map_or((number_or_nan(value), unit), |rate| (rate, "item/s"));
                findings.add(Metric::new(format!("{name}:throughput"), value, unit));
            }
            None if line.starts_with("Criterion.rs ERROR: At least one measurement") => findings.problem(line),
            None => cargo::check_line(line, findings),
        }
        running = groups(pattern!(r"^Benchmarking (.+): (?:Warming up for|Collecting) "), line).or(running);
        above = line;
    }
    // The progress is on standard error, and so may stand after all results.
    if let Some([name]) = running.filter(|[name]| !findings.has(name) && findings.has_metrics() && findings.is_valid())
    {
        findings.problem(format!("the output ends before the result of `{name}`"));
    }
}
