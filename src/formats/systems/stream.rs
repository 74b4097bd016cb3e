//! STREAM, the memory bandwidth benchmark.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("stream", read, "a table headed `Function  Best Rate MB/s` with a `Triad:` row")
    .clues(&["Rate MB/s", "Rate (MB/s)", "MBytes/sec  Min"]);

fn read(output: &Output, findings: &mut Findings) {
    let header = pattern!(r"^Function +(?:Best )?(?:Rate )?\(?([MG]i?B)(?:ytes)?/s");
    let mut unit = None;
    for line in output.lines() {
        if let Some([bytes]) = groups(header, line) {
            findings.next_report();
            unit = Some(format!("{bytes}/s"));
        } else if let Some(unit) = &unit
            && let Some([kernel, rate]) =
                groups(pattern!(r"^(Copy|Scale|Mul|Add|Triad|Dot):? +([^ ]+) +[0-9.]+ "), line)
        {
            findings.add(Metric::new(kebab(kernel), number_or_nan(rate), unit).headline_if(kernel == "Triad"));
        } else if line.starts_with("Failed Validation") || line.starts_with("Validation failed") {
            findings.problem(format!("STREAM reports: {line}"));
        }
    }
}
