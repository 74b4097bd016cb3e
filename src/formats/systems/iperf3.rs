//! iperf3 over TCP or UDP. `throughput` is what arrived, not what was sent.

use indexmap::IndexMap;

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("iperf3", read, "the JSON of `--json`, or a summary line ending in `receiver`")
    .aliases(&["iperf"])
    .clues(&["\"bits_per_second\"", "\"intervals\"", "[ ID] Interval", "iperf3: error"]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"end\"", findings) {
        // `--json-stream` sends the same totals as an event.
        let end = if document["event"] == "end" { &document["data"] } else { &document["end"] };
        if document["event"] == "end" || document.get("start").is_some() && end.is_object() {
            findings.next_report();
            match document.failure() {
                Some(failure) => findings.problem(failure),
                None if end.get("sum_received").or(end.get("sum")).is_none() => {
                    findings.problem("the test has no totals")
                }
                None => {}
            }
            read_totals(end, "", "", findings);
            read_totals(end, "_bidir_reverse", "reverse-", findings);
        }
    }
    if findings.is_empty() {
        read_text(output, findings);
    }
}

fn read_totals(end: &Value, suffix: &str, prefix: &str, findings: &mut Findings) {
    let [sent, received, udp] = ["sum_sent", "sum_received", "sum"].map(|key| &end[format!("{key}{suffix}")]);
    let rate = |totals: &Value| totals["bits_per_second"].number();
    // Before 3.11, UDP has only the sender's rate and the share that was lost.
    let arrived = || Some(rate(udp)? * (1.0 - udp["lost_percent"].number().unwrap_or_default() / 100.0));
    let totals = Totals {
        received: rate(received).or_else(arrived),
        sent: rate(sent).or(rate(udp)),
        retransmits: sent["retransmits"].number(),
        jitter: udp["jitter_ms"].number(),
        loss: udp["lost_percent"].number(),
    };
    totals.finish(prefix, findings);
}

fn read_text(output: &Output, findings: &mut Findings) {
    let summary = pattern!(
        r"^\[(?: *[0-9]+|SUM)\](?:\[([TR]X)-[CS]\])? .* ([0-9.]+) ([KMGT]?)(bits|Bytes)/sec +(?:([0-9]+) +|([0-9.]+) ms .*\(([^%]+)%\) *)?(sender|receiver)?$"
    );
    for line in output.lines().filter(|line| line.starts_with("iperf3: error")) {
        findings.problem(line);
    }
    for section in output.sections(|line| line.starts_with("- - - - -")) {
        // The sum of parallel streams comes last, and so replaces them.
        let mut ways = IndexMap::<&str, Totals>::new();
        for [way, rate, scale, noun, retransmits, jitter, loss, side] in
            section.filter_map(|line| groups(summary, line))
        {
            if side.is_empty() && (jitter.is_empty() || !ways.is_empty()) {
                continue;
            }
            let (base, bits) = if noun == "bits" { (1e3, 1.0) } else { (1024.0, 8.0) };
            let rate = with_suffix(&format!("{rate}{scale}"), base).map(|rate| rate * bits);
            let totals = ways.entry(if way == "RX" { "reverse-" } else { "" }).or_default();
            match side {
                "sender" => (totals.sent, totals.retransmits) = (rate, number(retransmits)),
                _ => (totals.received, totals.jitter, totals.loss) = (rate, number(jitter), number(loss)),
            }
        }
        if !ways.is_empty() {
            findings.next_report();
        }
        ways.into_iter().for_each(|(prefix, totals)| totals.finish(prefix, findings));
    }
}

#[derive(Default)]
struct Totals {
    received: Option<f64>,
    sent: Option<f64>,
    retransmits: Option<f64>,
    jitter: Option<f64>,
    loss: Option<f64>,
}

impl Totals {
    fn finish(self, prefix: &str, findings: &mut Findings) {
        if self.received == Some(0.0) || self.received.is_none() && self.sent.is_some() {
            findings.problem("no data arrived");
        }
        let metric = |name: &str, value: Option<f64>, unit| Some(Metric::new(format!("{prefix}{name}"), value?, unit));
        findings.extend(metric("throughput", self.received, "bit/s").map(Metric::headline));
        findings.extend(metric("sent-throughput", self.sent, "bit/s"));
        findings.extend(metric("retransmits", self.retransmits, "").map(Marks::lower));
        findings.extend(metric("jitter", self.jitter, "ms"));
        findings.extend(metric("packet-loss", self.loss, "%").map(Marks::lower));
    }
}
