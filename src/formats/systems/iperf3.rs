//! iperf3 over TCP or UDP. `throughput` is what arrived, not what was sent.

use indexmap::IndexMap;

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("iperf3", read, "the JSON of `--json`, or a summary line ending in `receiver`")
    .aliases(&["iperf"])
    .clues(&["\"bits_per_second\"", "\"intervals\"", "[ ID] Interval", "[ ID][Role]", "iperf3: error"])
    .terms(&[TERMS])
    .exact_with("--json");

const TERMS: &[Term] = &[
    Term::judged("{,reverse-}{,sent-}throughput", "bit/s"),
    Term::judged("{,reverse-}retransmits", ""),
    Term::judged("{,reverse-}jitter", "s"),
    Term::judged("{,reverse-}packet-loss", "%"),
];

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
            let start = &document["start"];
            let is_server = start.get("accepted_connection").is_some()
                || start.get("connecting_to").is_none() && start["test_start"]["reverse"] == 1;
            saved_totals(end, "").finish("", is_server, findings);
            saved_totals(end, "_bidir_reverse").finish("reverse-", is_server, findings);
        }
    }
    if findings.is_empty() {
        read_text(output, findings);
    }
}

fn saved_totals(end: &Value, suffix: &str) -> Totals {
    let [sent, received, udp] = ["sum_sent", "sum_received", "sum"].map(|key| &end[format!("{key}{suffix}")]);
    let rate = |totals: &Value| totals["bits_per_second"].number();
    Totals {
        received: rate(received).or(arrived(rate(udp), udp["lost_percent"].number())),
        sent: rate(sent).or(rate(udp)),
        retransmits: sent["retransmits"].number(),
        jitter: udp["jitter_ms"].number(),
        loss: udp["lost_percent"].number(),
    }
}

fn read_text(output: &Output, findings: &mut Findings) {
    for line in output
        .lines()
        .filter(|line| pattern!("^iperf3: (?:error|interrupt - the client|the client has)").is_match(line))
    {
        findings.problem(line);
    }
    let is_start =
        |line: &str| pattern!("^(?:- - - - -|Connecting to host |Accepted connection |Server output:)").is_match(line);
    // `--get-server-output` adds the server's view of the same test.
    let mut is_quoted = false;
    let is_server = output.text.contains("Accepted connection ") && !output.text.contains("Connecting to host ");
    for mut section in output.sections(is_start) {
        let first = section.next().unwrap_or_default();
        is_quoted = first == "Server output:" || is_quoted && !first.starts_with("Connecting");
        // With parallel streams each interval has a rule above it, but only the summary has a header below that.
        let mut rows = section.filter(|line| pattern!(r"^\[(?: *[0-9]+|SUM| ID)\]").is_match(line));
        if first.starts_with('-') && !is_quoted && rows.next().is_some_and(|row| row.starts_with("[ ID]")) {
            read_summary(rows, is_server, findings);
        }
    }
}

fn read_summary<'a>(rows: impl Iterator<Item = &'a str>, is_server: bool, findings: &mut Findings) {
    let summary = pattern!(
        r"^\[[^\]]+\](?:\[([TR]X)-[CS]\])? .* ([0-9.]+) ([KMGT]?)(bits|Bytes)/sec +(?:([0-9]+) +|([0-9.]+) ms .*\(([^%]+)%\) *)?(sender|receiver)?$"
    );
    // The sum of parallel streams comes last, and so replaces them.
    let mut ways = IndexMap::<&str, Totals>::new();
    for [way, rate, scale, noun, retransmits, jitter, loss, side] in rows.filter_map(|row| groups(summary, row)) {
        let (base, bits) = if noun == "bits" { (1e3, 1.0) } else { (1024.0, 8.0) };
        let rate = with_suffix(&format!("{rate}{scale}"), base).map(|rate| rate * bits);
        let totals = ways.entry(if way == "RX" { "reverse-" } else { "" }).or_default();
        let (jitter, loss) = (number(jitter), number(loss));
        match side {
            "sender" => (totals.sent, totals.retransmits) = (rate, number(retransmits)),
            "receiver" => (totals.received, totals.jitter, totals.loss) = (rate, jitter, loss),
            _ => *totals = Totals { received: arrived(rate, loss), sent: rate, retransmits: None, jitter, loss },
        }
    }
    findings.next_report();
    ways.into_iter().for_each(|(prefix, totals)| totals.finish(prefix, is_server, findings));
}

/// Computes the rate that arrived. Old versions give for UDP only the sender's rate and the percentage that was lost.
fn arrived(sent: Option<f64>, loss: Option<f64>) -> Option<f64> {
    Some(sent? * (1.0 - loss.unwrap_or_default() / 100.0))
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
    fn finish(mut self, prefix: &str, is_server: bool, findings: &mut Findings) {
        // A server knows only its own end.
        if is_server && self.received.is_none_or(|rate| rate == 0.0) {
            self.received = self.sent.or(self.received);
        }
        if self.received == Some(0.0) || self.received.is_none() && self.sent.is_some() {
            findings.problem("no data arrived");
        }
        let metric = |name: &str, value: Option<f64>, unit| Some(Metric::new(format!("{prefix}{name}"), value?, unit));
        findings.extend(metric("throughput", self.received, "bit/s").map(Metric::headline));
        findings.extend(metric("sent-throughput", self.sent, "bit/s"));
        findings.extend(metric("retransmits", self.retransmits, "").map(MetricExt::lower));
        findings.extend(metric("jitter", self.jitter, "ms"));
        findings.extend(metric("packet-loss", self.loss, "%").map(MetricExt::lower));
    }
}
