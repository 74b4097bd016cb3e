//! wrk and wrk2.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("wrk", read, "a report with `Thread Stats` and `Requests/sec:`")
    .aliases(&["wrk2"])
    .clues(&["Thread Stats"])
    .terms(&[TERMS])
    .qualifiers(&["path", "threads", "connections"]);

const TERMS: &[Term] = &[
    Term::judged("request-throughput", "req/s"),
    Term::judged("{mean,median,p75,p90,p99,p99.9,p99.99,max}-latency", "s"),
    Term::judged("transfer-rate", "B/s"),
];

fn read(output: &Output, findings: &mut Findings) {
    let percentile = pattern!(r"^(50|75|90|99|99\.9|99\.99)(?:\.?0*)% +([0-9.]+[a-z]+)$");
    let sockets = pattern!(r"^Socket errors: connect ([0-9]+), read ([0-9]+), write ([0-9]+), timeout ([0-9]+)");
    let mut settings = settings(output).into_iter();
    for report in output.sections(|line| line.starts_with("Thread Stats")) {
        findings.next_report();
        findings.qualify(FORMAT.qualifiers.iter().copied().zip(settings.next().unwrap_or_default()));
        let (mut total, mut failed, mut ended) = (0.0, 0.0, false);
        for line in report {
            if let Some([mean, max]) = groups(pattern!(r"^Latency +([0-9n-][^ ]*) +[^ ]+ +([^ ]+)"), line) {
                findings.add_once(time("mean-latency", mean).headline());
                findings.add_once(time("max-latency", max));
            } else if let Some([rank, latency]) = groups(percentile, line) {
                // wrk2 lists the corrected latencies first, and with `-U` the uncorrected ones too.
                findings.add_once(time(format!("{}-latency", statistic(rank).unwrap_or_default()), latency));
            } else if let Some([requests]) = groups(pattern!(r"^([0-9]+) requests in "), line) {
                total += number_or_nan(requests);
            } else if let Some(errors) = groups(sockets, line) {
                let [connect, read, write, timeout] = errors.map(number_or_nan);
                // A request that was merely too slow is among those counted already.
                total += connect + read + write;
                failed += connect + read + write + timeout;
            } else if let Some(count) = line.strip_prefix("Non-2xx or 3xx responses:") {
                failed += number(count).unwrap_or_default();
            } else if let Some(rate) = line.strip_prefix("Requests/sec:") {
                findings.add_once(Metric::new("request-throughput", number_or_nan(rate), "req/s").headline());
                ended = true;
            } else if let Some(rate) = line.strip_prefix("Transfer/sec:") {
                let bytes = with_suffix(rate.trim_end_matches('B'), 1024.0);
                findings.extend(bytes.map(|bytes| Metric::new("transfer-rate", bytes, "B/s")));
                break;
            }
        }
        match ended {
            true => findings.failures(failed, total, "requests"),
            false => findings.problem("the report ends before `Requests/sec`"),
        }
    }
    if let Some(line) = output.lines().find(|line| line.starts_with("unable to connect to ")) {
        findings.problem(format!("wrk reports: {line}"));
    }
}

/// Returns each report's path, threads and connections. The host and port may differ in every run.
fn settings<'a>(output: &Output<'a>) -> Vec<[&'a str; 3]> {
    let (mut all, mut next) = (Vec::new(), [""; 3]);
    for line in output.lines() {
        if let Some([path]) = groups(pattern!(r"^Running .* test @ [a-z]+://[^/ ]+(.*)"), line) {
            next[0] = if path.is_empty() { "/" } else { path };
        } else if let Some(counts) = groups(pattern!(r"^([0-9]+) threads and ([0-9]+) connections"), line) {
            [next[1], next[2]] = counts;
        } else if line.starts_with("Thread Stats") {
            all.push(std::mem::take(&mut next));
        }
    }
    all
}
