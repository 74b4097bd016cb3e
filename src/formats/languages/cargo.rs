//! `cargo bench` with libtest, and harnesses that imitate it.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("cargo", read, "lines like `test parse ... bench: 1,234 ns/iter (+/- 56)`")
    .aliases(&["libtest"])
    .clues(&["bench: ", "error: bench failed"]);

fn read(output: &Output, findings: &mut Findings) {
    let result = pattern!(r"(?:^|\.\.\. )bench: +([^ ]+) ([^ ]+) \(\+/-[^)]*\)(?: = ([^ ]+) ([^ ]+))?");
    // Whatever a benchmark prints comes between its name and its result.
    let (mut running, mut awaited) = (None, 0.0);
    for line in output.lines() {
        if let Some([count]) = groups(pattern!(r"^running ([0-9]+) tests?$"), line) {
            awaited = number_or_nan(count);
        } else if line.starts_with("test result: ") {
            awaited = 0.0;
        } else if pattern!(r"(?:^|\.\.\. )(?:bench: .*\)|ignored|ok$|FAILED)").is_match(line) {
            awaited -= 1.0;
        }
        if let Some([name]) = groups(pattern!(r"^test (.+?) +\.\.\.(?: |$)"), line) {
            running = Some(name);
        }
        if let Some([value, unit, rate, rate_unit]) = groups(result, line)
            && let Some(name) = running.take()
        {
            let name = findings.distinct(name);
            findings.add(metric(&name, number_or_nan(value), unit));
            findings.extend(number(rate).map(|rate| Metric::new(format!("{name}:throughput"), rate, rate_unit)));
        }
        check_line(line, findings);
    }
    if awaited > 0.0 && findings.has_metrics() && findings.is_valid() {
        findings.problem(format!("the output ends before {awaited} of its results"));
    }
}

pub fn metric(name: &str, value: f64, unit: &str) -> Metric {
    Metric::new(name, value, unit).cost().headline()
}

/// Notes a failure, or the start of another of Cargo's targets, in the output of any Rust harness.
pub fn check_line(line: &str, findings: &mut Findings) {
    // The hash that ends the program's name differs between checkouts.
    if let Some([target]) =
        groups(pattern!(r"^Running .*[/\\]deps[/\\]([^/\\ ]+)-[0-9a-z]+(?:\.exe)?[)`]?(?: |$)"), line)
    {
        findings.qualify([("target", target)]);
    } else if let Some([target]) = groups(pattern!(r"^Running (?:unittests )?(?:[^ ]*[/\\])?([^ ]+)\.rs(?: |$)"), line)
    {
        findings.qualify([("target", target)]);
    }
    let failure = pattern!(
        r"^test .+ \.\.\. FAILED|^test result: FAILED|^error: bench failed|^(?:test .*)?thread '.* panicked at "
    );
    if failure.is_match(line) {
        findings.problem(format!("a benchmark failed: {line}"));
    }
}
