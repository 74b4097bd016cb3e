//! nccl-tests and rccl-tests.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("nccl", read, "a table with `algbw` and `busbw`, ending in `Avg bus bandwidth`")
    .aliases(&["rccl"])
    .clues(&["busbw", "# Avg bus bandwidth", "Test NCCL failure"]);

fn read(output: &Output, findings: &mut Findings) {
    // Size, count, type, perhaps an operation and a root, then time, algbw, busbw and errors, out of place and in place.
    let row = pattern!(
        r"(?x) ^([0-9]+) \ +[0-9]+ \ +([a-z][a-z0-9_]*(?:\ +[a-z]+)?) (?:\ +-?[0-9]+)?
        \ +([^\ ]+) \ +([0-9]+\.[0-9]+|-?nan|inf) \ +([0-9]+\.[0-9]+|-?nan|inf) \ +(N/A|[0-9]+|[0-9.]+e[+-][0-9]+)
        (?: \ +[^\ ]+ \ +[^\ ]+ \ +([^\ ]+) \ +([^\ ]+) | \ |$)"
    );
    let mut rows = Vec::new();
    for line in output.lines() {
        if let Some(cells) = groups(row, line) {
            rows.push(cells);
        } else if let Some([mean]) = groups(pattern!(r"^# Avg bus bandwidth *: *([^ ]+)"), line) {
            findings.next_report();
            findings.add(Metric::new("mean-bus-bandwidth", number_or_nan(mean), "GB/s").headline());
            read_rows(&std::mem::take(&mut rows), findings);
        } else if pattern!(r"^# Out of bounds values *: *(?:[1-9]|.*FAILED)").is_match(line) {
            findings.problem(format!("NCCL computed wrong values: {}", line[1..].trim()));
        } else if pattern!(r"Test (?:NCCL|CUDA|HIP) failure").is_match(line) {
            findings.problem(line);
        }
    }
    if !rows.is_empty() {
        findings.next_report();
        findings.problem("the table ends before `Avg bus bandwidth`");
        read_rows(&rows, findings);
    }
}

fn read_rows(rows: &[[&str; 8]], findings: &mut Findings) {
    let largest = rows.iter().map(|row| number_or_nan(row[0])).fold(0.0, f64::max);
    for &[size, kind, time, algorithm, bus, wrong, bus_in_place, wrong_in_place] in rows {
        // Old versions print the largest rounding error here, such as 2e-07, and not a count.
        if [wrong, wrong_in_place].iter().any(|count| number(count).is_some_and(|count| count >= 1.0)) {
            findings.problem(format!("NCCL computed wrong values for {size} bytes"));
        }
        if size == "0" {
            continue;
        }
        // With `-d all` or `-o all`, each type and operation has rows of its own.
        let words = || kind.split_whitespace();
        let is_first_kind = words().eq(rows[0][1].split_whitespace());
        let row =
            if is_first_kind { size.to_owned() } else { format!("{size}/{}", words().collect::<Vec<_>>().join("/")) };
        let metric = |name: &str, cell, unit| Metric::new(format!("{name}/{row}"), number_or_nan(cell), unit);
        findings.add(metric("latency", time, "us"));
        findings.add(metric("algorithm-bandwidth", algorithm, "GB/s"));
        findings.add(metric("bus-bandwidth", bus, "GB/s").headline_if(number(size) == Some(largest)));
        findings.extend(number(bus_in_place).map(|_| metric("in-place-bus-bandwidth", bus_in_place, "GB/s")));
    }
}
