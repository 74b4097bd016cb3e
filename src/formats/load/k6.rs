//! k6's summary: the JSON of `--summary-export`, the data of `handleSummary`, or the text.

use serde_json::{Map, json};

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("k6", read, "the JSON of `--summary-export` or `handleSummary`, or the summary's text")
        .clues(&["iteration_duration", "http_req_duration", "\"root_group\""])
        .exact_with("--summary-export")
        .other_forms(&["{\"type\":\"Metric\"", "metric_name,timestamp,metric_value"]);

fn read(output: &Output, findings: &mut Findings) {
    let is_summary = |document: &Value| {
        let has = |name: &&str| document["metrics"][name].is_object();
        ["iterations", "iteration_duration", "http_reqs", "http_req_duration", "data_sent"].iter().any(has)
    };
    let documents = output.documents("\"metrics\"", findings).into_iter();
    let mut summaries: Vec<_> = documents.map(as_exported).filter(is_summary).collect();
    if summaries.is_empty() {
        summaries.extend(from_text(output, findings).into_iter().filter(is_summary));
        check_printed_thresholds(output, findings);
    }
    check_exceptions(output, &summaries, findings);
    for summary in &summaries {
        findings.next_report();
        let metrics = &summary["metrics"];
        check_failures(metrics, findings);
        let has_requests = metrics.entries().any(|(name, _)| name.ends_with("_req_duration"));
        for (name, metric) in metrics.entries() {
            let is_main = if has_requests { name.ends_with("_req_duration") } else { name == "iteration_duration" };
            read_metric(name, metric, is_main, findings);
        }
    }
}

/// Converts a summary to the exported shape. `--new-machine-readable-summary` lists the metrics, and leaves rates and
/// failures to be worked out.
fn as_exported(document: Value) -> Value {
    let (results, seconds) = (&document["results"], document["config"]["duration"].number());
    if !results["metrics"].is_array() {
        return document;
    }
    let exported = |metric: &Value| {
        let values = &metric["values"];
        let figures = match (metric["type"].text(), values["matches"].number()) {
            ("counter", _) => {
                json!({"count": values["count"], "rate": seconds.map(|time| values["count"].number_or_nan() / time)})
            }
            (_, Some(passes)) => {
                json!({"passes": passes, "fails": values["total"].number_or_nan() - passes, "rate": values["rate"]})
            }
            _ => values.clone(),
        };
        (metric["name"].plain(), json!({"contains": metric["contains"], "values": figures}))
    };
    let checks = results["checks"]["metrics"].items().iter().filter(|metric| metric["values"]["total"] != 0);
    let metrics = results["metrics"].items().iter().chain(checks);
    json!({"metrics": metrics.map(exported).collect::<Map<_, _>>()})
}

/// Returns a metric's figures. `handleSummary` nests a metric's figures, and `--summary-export` does not.
fn figures(metric: &Value) -> &Value {
    metric.get("values").unwrap_or(metric)
}

/// An iteration that throws still counts, is quicker for it, and leaves k6's exit code at 0. Only the log tells.
fn check_exceptions(output: &Output, summaries: &[Value], findings: &mut Findings) {
    let thrown = pattern!(r#"source=stacktrace|"source":"stacktrace""#).find_iter(output.text).count() as f64;
    if thrown > 0.0 && !summaries.is_empty() {
        let counts =
            summaries.iter().filter_map(|summary| figures(&summary["metrics"]["iterations"])["count"].number());
        findings.failures(thrown, counts.sum(), "iterations");
    }
    if let Some(line) =
        output.lines().find(|line| pattern!("(?:msg=.|ERRO.[0-9]+. )test (?:run was )?aborted").is_match(line))
    {
        findings.problem(format!("k6 reports: {line}"));
    }
}

/// Returns whether the iterations sent nothing, recorded nothing and took no time, as those do that throw at once.
fn did_nothing(metrics: &Value) -> bool {
    /// Our choice, in milliseconds: far more than an exception takes.
    const INSTANT: f64 = 1.0;
    let own = ["data_sent", "data_received", "iterations", "iteration_duration", "vus", "vus_max"];
    figures(&metrics["data_sent"])["rate"] == 0.0
        && figures(&metrics["iteration_duration"])["med"].number().is_some_and(|time| time < INSTANT)
        && metrics.entries().all(|(name, _)| own.contains(&name))
}

fn check_failures(metrics: &Value, findings: &mut Findings) {
    let counts = |name: &str| {
        let figures = figures(&metrics[name]);
        let share = figures["rate"].number().or(figures["value"].number());
        let counts = figures["passes"].number().zip(figures["fails"].number());
        counts.or(share.map(|share| (share * 100.0, (1.0 - share) * 100.0)))
    };
    // A "pass" of `http_req_failed` is a request that failed. Other protocols have only their checks.
    let requests = counts("http_req_failed");
    requests.inspect(|(failed, fine)| findings.failures(*failed, failed + fine, "requests"));
    match counts("checks").or(counts("checks_succeeded")) {
        // A metric without samples is listed only if it has a threshold, which k6 then takes as met.
        Some((0.0, 0.0)) => findings.problem("the script never reached its checks"),
        Some((fine, failed)) if requests.is_none() || fine == 0.0 && findings.is_valid() => {
            findings.failures(failed, failed + fine, "checks");
        }
        _ => {}
    }
    if did_nothing(metrics) && findings.is_valid() {
        findings.problem("the iterations sent nothing and took no time; if they did not throw, give them a `check`");
    }
    if !metrics.entries().any(|(name, _)| name.ends_with("_duration")) {
        findings.problem("no iteration completed");
    }
    for (name, metric) in metrics.entries() {
        // The export says whether a threshold failed, and `handleSummary` whether it held.
        for (rule, _) in metric["thresholds"].entries().filter(|(_, state)| **state == true || state["ok"] == false) {
            findings.problem(format!("k6's threshold `{rule}` on `{name}` failed"));
        }
    }
}

fn read_metric(name: &str, metric: &Value, is_main: bool, findings: &mut Findings) {
    let (family, figures) = (name.split('{').next().unwrap_or(name), figures(metric));
    if let Some(rate) = figures.get("count").and(figures["rate"].number()) {
        let rate = |unit| Metric::new(name, rate, unit);
        return findings.add(match family {
            "http_reqs" | "grpc_reqs" => rate("req/s").headline_if(name == family),
            "iterations" => rate("op/s"),
            "data_sent" | "data_received" => rate("B/s").neutral(),
            _ => rate("1/s").neutral(),
        });
    }
    if figures.get("passes").is_some() {
        let share = figures["rate"].number().or(figures["value"].number());
        let better = match family {
            "http_req_failed" | "checks_failed" => Some(Better::Lower),
            "checks" | "checks_succeeded" => Some(Better::Higher),
            _ => None,
        };
        return findings.extend(share.map(|share| Metric { better, ..Metric::new(name, share * 100.0, "%") }));
    }
    if let Some(value) = figures["value"].number() {
        return findings.extend((!family.starts_with("vus")).then(|| Metric::new(name, value, "")));
    }
    // The export does not say which trends are times; those of k6's own are.
    let is_own_time = pattern!(r"^(?:http_req_|ws_|grpc_req_duration|(?:iteration|group)_duration)").is_match(family);
    let unit = if metric["contains"] == "time" || metric["contains"].is_null() && is_own_time { "ms" } else { "" };
    let headline =
        ["p(95)", "p95", "med", "avg"].into_iter().find(|key| figures.get(key).is_some()).filter(|_| is_main);
    for (key, value) in figures.entries() {
        if let Some(statistic) = statistic(key) {
            let metric = Metric::new(format!("{name}:{statistic}"), value.number_or_nan(), unit);
            findings.add(metric.headline_if(headline == Some(key)));
        }
    }
}

/// Reports the failed thresholds in a text summary. Since 1.0, thresholds have a section of their own. Before, a mark
/// stood beside the metric.
fn check_printed_thresholds(output: &Output, findings: &mut Findings) {
    let failure = pattern!(r"^✗ (?:'([^']*[<>=][^']*)' .*=|([A-Za-z0-9_]+|\{.*\})\.{2,}:)");
    for [rule, metric] in output.lines().filter_map(|line| groups(failure, line)) {
        findings.problem(match rule {
            "" => format!("k6's threshold on `{metric}` failed"),
            rule => format!("k6's threshold `{rule}` failed"),
        });
    }
}

/// Parses the text summaries, in the shape of the exported ones.
fn from_text(output: &Output, findings: &mut Findings) -> Vec<Value> {
    let row = pattern!(r"^(?:[✓✗] )?([A-Za-z_][A-Za-z0-9_]*)\.{2,}: +(.+)");
    let mut summaries = Vec::<Map<_, _>>::new();
    // `--summary-mode=full` repeats the metrics for each scenario and group.
    let mut in_totals = true;
    let totals = output.lines().filter(|line| {
        if let Some([heading]) = groups(pattern!("^█ (TOTAL RESULTS|SCENARIO:|GROUP:)"), line) {
            in_totals = heading == "TOTAL RESULTS";
        }
        in_totals
    });
    for (count, [name, text]) in totals.filter_map(|line| groups(row, line)).enumerate() {
        if !findings.has_room(Limit::Metrics, count) {
            break;
        }
        if summaries.last().is_none_or(|summary| summary.contains_key(name)) {
            summaries.push(Map::new());
        }
        if let (Some(summary), Some(metric)) = (summaries.last_mut(), printed_metric(text)) {
            summary.insert(name.to_owned(), metric);
        }
    }
    summaries.into_iter().map(|metrics| json!({"metrics": metrics})).collect()
}

fn printed_metric(text: &str) -> Option<Value> {
    if let Some([yes, no, part, whole]) =
        groups(pattern!(r"% +(?:✓ ([0-9]+) +✗ ([0-9]+)|([0-9]+) out of ([0-9]+))"), text)
    {
        let (passes, fails) =
            number(yes).zip(number(no)).or_else(|| Some((number(part)?, number(whole)? - number(part)?)))?;
        return Some(json!({"passes": passes, "fails": fails, "rate": passes / (passes + fails)}));
    }
    if let Some([rate, scale]) = groups(pattern!(r" ([0-9.]+)(?: ([kMG]?)B)?/s$"), text) {
        let count = text.split(' ').next().and_then(number).filter(|_| !text.contains('B'));
        return Some(json!({"count": count, "rate": with_suffix(&format!("{rate}{scale}"), 1e3)}));
    }
    let (mut values, mut contains) = (Map::new(), "default");
    for (key, value) in text.split_whitespace().map(|field| field.split_once('=')).collect::<Option<Vec<_>>>()? {
        // A long time has several parts: `1m2.5s`.
        let parts = pattern!(r"[0-9.]+[a-zµμ]+").find_iter(value).map(|part| time("", part.as_str()).value * 1e3);
        let milliseconds = parts.reduce(|sum, part| sum + part).inspect(|_| contains = "time");
        values.insert(key.to_owned(), milliseconds.or(number(value)).into());
    }
    Some(json!({"contains": contains, "values": values}))
}
