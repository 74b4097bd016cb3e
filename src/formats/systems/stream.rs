//! STREAM, the memory bandwidth benchmark.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("stream", read, "a table headed `Function  Best Rate MB/s` with a `Triad:` row")
    .clues(&["Rate MB/s", "Rate (MB/s)", "MBytes/sec  Min"])
    .terms(&[TERMS]);

const TERMS: &[Term] = &[Term::judged("{triad,copy,scale,add,mul,dot}", "B/s")];

fn read(output: &Output, findings: &mut Findings) {
    let header = pattern!(r"^Function +(?:Best )?(?:Rate )?\(?([MG]i?B)(?:ytes)?/s");
    let row = pattern!(r"^(Copy|Scale|Mul|Add|Triad|Dot):? +([^ ]+) +[0-9.]+ ");
    for mut table in output.sections(|line| header.is_match(line)) {
        let Some([bytes]) = table.next().and_then(|line| groups(header, line)) else { continue };
        findings.next_report();
        let mut has_triad = false;
        for [kernel, rate] in table.filter_map(|line| groups(row, line)) {
            let metric = Metric::new(kebab(kernel), number_or_nan(rate), &format!("{bytes}/s"));
            has_triad |= kernel == "Triad";
            findings.add(metric.headline_if(kernel == "Triad"));
        }
        if !has_triad {
            findings.parse_error("the table ends before `Triad`");
        }
    }
    for line in output.lines().filter(|line| pattern!("^(?:Failed Validation|Validation failed)").is_match(line)) {
        findings.problem(format!("STREAM reports: {line}"));
    }
}
