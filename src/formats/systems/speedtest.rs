//! Ookla's `speedtest`, which counts bytes, and the Python `speedtest-cli`, which counts bits.

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("speedtest", read, "the JSON of `--format=json`, with `download`, `upload` and `ping`")
        .clues(&["\"download\""])
        .terms(&[TERMS])
        .other_forms(&["Speedtest by Ookla", "Retrieving speedtest.net"]);

const TERMS: &[Term] =
    &[Term::judged("{download,upload}", "bit/s"), Term::judged("{ping,jitter}", "s"), Term::judged("packet-loss", "%")];

fn read(output: &Output, findings: &mut Findings) {
    let results = output.documents("\"download\"", findings);
    for result in results.iter().filter(|result| result.get("ping").is_some()) {
        if result["download"].is_number() && result.get("server").is_none() && output.is_detecting() {
            continue;
        }
        findings.next_report();
        findings.check_fields(result);
        if ["download", "upload"].iter().all(|way| result[way].number() == Some(0.0)) {
            findings.problem("neither the download nor the upload moved any data");
        }
        for way in ["download", "upload"] {
            // speedtest-cli writes 0 for a direction that was skipped.
            let in_bits = result[way].number().filter(|bits| *bits != 0.0);
            let bits = result[way]["bandwidth"].number().map(|bytes| bytes * 8.0).or(in_bits);
            if bits == Some(0.0) {
                findings.problem(format!("the {way} moved no data"));
            }
            findings.extend(bits.map(|bits| Metric::new(way, bits, "bit/s").headline()));
        }
        let ping = &result["ping"];
        findings.extend(ping["latency"].number().or(ping.number()).map(|time| Metric::new("ping", time, "ms")));
        findings.extend(ping["jitter"].number().map(|time| Metric::new("jitter", time, "ms")));
        findings.extend(result["packetLoss"].number().map(|loss| Metric::new("packet-loss", loss, "%").lower()));
    }
    if findings.is_empty() && !output.is_detecting() {
        for record in output.documents("\"error\"", findings) {
            findings.check_fields(&record);
            if record["level"] == "error" {
                findings.problem(format!("speedtest reports: {}", record["message"].text()));
            }
        }
    }
}
