//! One run of a serving benchmark, from the text or JSON that vLLM and its descendants write.

use indexmap::IndexMap;

use crate::formats::prelude::*;

pub const TERMS: &[Term] = &[
    Term::judged("{output,input,total,peak-output}-throughput", "tok/s"),
    Term::judged("request-{throughput,goodput}", "req/s"),
    Term::judged("{mean,median,p%,min,max}-{ttft,tpot,itl,latency,ttst,ttfb}", "s"),
    Term::judged("{failed-requests,accept-length,rouge1,rouge2,rougel,rougelsum}", ""),
    Term::judged("accept-rate", "%"),
    Term::neutral("{completed-requests,input-tokens,output-tokens}", ""),
    Term::neutral("duration", "s"),
];

pub const SETTINGS: &[&str] = &["concurrency", "rate", "input", "output"];

/// Our choice: text that is tokenized again shrinks, but never to this share of the tokens that were asked for.
const MIN_RETOKENIZED_SHARE: f64 = 0.01;

/// The tool that a report's wording points to.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Dialect {
    #[default]
    Vllm,
    Sglang,
    Jetstream,
}

#[derive(Default)]
pub struct Report {
    metrics: IndexMap<String, Metric>,
    dialect: Dialect,
    /// The load that it ran under, which tells the reports of a sweep apart.
    settings: IndexMap<&'static str, String>,
    /// How many requests were asked for, which tells the failures where the tool does not.
    pub requested: Option<f64>,
    /// The tokens in the text that arrived. SGLang's own count is what it asked for, unless the server says otherwise.
    retokenized: Option<f64>,
    pub failure: Option<String>,
}

impl Report {
    /// Takes a figure under any tool's label for it, and passes over labels that it does not know.
    pub fn set(&mut self, label: &str, value: f64, unit: &str) {
        if let Some(metric) = metric(&kebab(label), value, unit) {
            self.metrics.entry(metric.name.clone()).or_insert(metric);
        }
    }

    /// Takes an object's numbers, whose keys end in their unit where they are times.
    pub fn set_fields(&mut self, object: &Value) {
        for (key, value) in object.entries() {
            let (label, unit) = key.strip_suffix("_ms").map_or((key, ""), |label| (label, "ms"));
            if let Some(value) = value.number().or((key == "output_throughput").then_some(f64::NAN)) {
                self.set(label, value, unit);
            }
        }
    }

    /// Takes a setting under any tool's label for it, and passes over labels that it does not know.
    fn set_setting(&mut self, label: &str, value: &str) {
        let key = match kebab(label).as_str() {
            "max-concurrency" | "maximum-request-concurrency" | "max-request-concurrency" => "concurrency",
            "request-rate" | "traffic-request-rate" | "request-rate-configured-rps" => "rate",
            "random-input-len" => "input",
            "random-output-len" => "output",
            _ => return,
        };
        self.settings.insert(key, number(value).map_or_else(|| "none".to_owned(), |number| number.to_string()));
    }

    pub fn value(&self, name: &str) -> Option<f64> {
        self.metrics.get(name).map(|metric| metric.value)
    }

    pub fn finish(self, findings: &mut Findings) {
        findings.next_report();
        findings.qualify(self.settings.clone());
        if let Some(failure) = &self.failure {
            findings.problem(failure);
        }
        let (completed, failed) = (self.value("completed-requests"), self.value("failed-requests"));
        if let Some(completed) = completed {
            let failed = failed.or(self.requested.map(|requested| (requested - completed).max(0.0))).unwrap_or(0.0);
            findings.failures(failed, completed + failed, "requests");
        }
        let tokens = self.value("output-tokens").or(self.value("output-throughput"));
        if tokens == Some(0.0) && completed != Some(0.0) {
            findings.problem("no tokens were generated");
        } else if let Some(tokens) = self.value("output-tokens").filter(|tokens| *tokens > 0.0) {
            if let Some(real) = self.retokenized.filter(|real| *real < tokens * MIN_RETOKENIZED_SHARE) {
                findings.problem(format!("{tokens} tokens are counted, but the text that arrived has {real}"));
            } else if let Some(completed) = completed.filter(|completed| tokens < *completed) {
                findings.problem(format!("{completed} requests are counted, but only {tokens} tokens were generated"));
            }
        }
        // Embedding and image models have no tokens to count.
        let headlines: &[&str] = match tokens {
            Some(_) => &["output-throughput", "median-ttft", "median-tpot"],
            None => &["request-throughput", "median-latency"],
        };
        if !headlines.iter().any(|name| self.metrics.contains_key(*name)) && findings.is_valid() {
            findings.problem("the report ends before its throughput");
        }
        for (name, metric) in self.metrics {
            // There is no time between tokens where an answer has one, or is not streamed.
            let is_unmeasured = name == "median-tpot" && metric.value <= 0.0;
            findings.add(metric.headline_if(headlines.contains(&name.as_str()) && !is_unmeasured));
        }
    }
}

fn metric(label: &str, value: f64, unit: &str) -> Option<Metric> {
    let rate = |name: &str, unit| Metric::new(name, value, unit);
    let count = |name: &str| Metric::new(name, value, "");
    Some(match label.replace("-token-throughput", "-throughput").as_str() {
        "successful-requests" | "completed" | "completed-requests" => count("completed-requests"),
        "failed-requests" | "failed" => count("failed-requests").lower(),
        "total-input-tokens" => count("input-tokens"),
        "total-generated-tokens" | "total-output-tokens" => count("output-tokens"),
        "accept-length" | "acceptance-length" | "spec-decode-acceptance-length" => count("accept-length").higher(),
        "acceptance-rate" | "spec-decode-acceptance-rate" => rate("accept-rate", "%").higher(),
        "benchmark-duration" | "duration" | "duration-seconds" | "total-latency" => {
            Metric::new("duration", value, if unit.is_empty() { "s" } else { unit }).neutral()
        }
        name @ ("request-throughput" | "request-goodput") => rate(name, "req/s"),
        name @ ("input-throughput" | "output-throughput" | "total-throughput") => rate(name, "tok/s"),
        "overall-throughput" => rate("total-throughput", "tok/s"),
        "peak-output-throughput" | "max-output-tokens-per-s" => rate("peak-output-throughput", "tok/s"),
        name @ ("rouge1" | "rouge2" | "rougel" | "rougelsum") => count(name).higher(),
        _ => {
            let (statistic, what) = label.split_once('-')?;
            let what = match what {
                "ttft" | "ttst" | "tpot" | "itl" | "ttfb" => what,
                "e2el" | "e2e-latency" | "latency" => "latency",
                _ => return None,
            };
            Metric::new(format!("{}-{what}", self::statistic(statistic)?), value, unit)
        }
    })
}

/// Reads the reports of `dialect`, or of any dialect where the user has named the format.
pub fn read(dialect: Dialect, output: &Output, findings: &mut Findings) {
    let wanted = |report: &Report| report.dialect == dialect || !output.is_detecting();
    let saved = output.documents("_throughput\"", findings);
    let saved = saved.iter().flat_map(Json::one_or_many).filter_map(from_json).filter(wanted);
    let saved = saved.take(Limit::Metrics.max() + 1).collect();
    let printed = from_text(output, findings).into_iter().filter(wanted).collect();
    finish_either(saved, printed, findings);
}

/// Adds the saved reports, or the printed ones if there are more of those. A log may show the same runs both saved and
/// printed, and the saved ones have more digits.
pub fn finish_either(saved: Vec<Report>, printed: Vec<Report>, findings: &mut Findings) {
    let reports = if saved.len() >= printed.len() { saved } else { printed };
    if findings.has_room(Limit::Metrics, reports.len()) {
        reports.into_iter().for_each(|report| report.finish(findings));
    }
}

fn from_json(document: &Value) -> Option<Report> {
    let own_to_sglang = ["total_output_tokens_retokenized", "mean_e2e_latency_ms", "total_latency"];
    let (fields, dialect) = match document.get("metrics") {
        Some(metrics) if metrics.get("completed").is_some() => (metrics, Dialect::Jetstream),
        _ if own_to_sglang.iter().any(|key| document.get(key).is_some()) => (document, Dialect::Sglang),
        _ => (document, Dialect::Vllm),
    };
    fields.get("completed").or(fields.get("total_latency").and(fields.get("successful_requests")))?;
    let mut report = Report { dialect, requested: fields["num_prompts"].number(), ..Report::default() };
    report.retokenized = fields["total_output_tokens_retokenized"].number();
    report.set_fields(fields);
    fields
        .entries()
        .filter(|(_, value)| !value.is_array())
        .for_each(|(key, value)| report.set_setting(key, &value.plain()));
    // A detailed report has one entry for each request, which is empty if it succeeded.
    match fields["errors"].items() {
        [] => report.failure = document.failure(),
        errors => report.set("failed", errors.iter().filter(|error| !error.text().is_empty()).count() as f64, ""),
    }
    Some(report)
}

fn from_text(output: &Output, findings: &mut Findings) -> Vec<Report> {
    let figure = pattern!(r"^([A-Z][A-Za-z0-9. ]*?)(?: \(([^)]*)\))?: +([^ ]+)(?: +([a-z/]+))?$");
    let mut reports = Vec::<Report>::new();
    // Older versions of JetStream print a whole report for their warm-up.
    let (mut next, mut open, mut warming_up) = (Report::default(), false, false);
    let (mut progress, mut has_banner, mut last) = (None, false, "");
    for line in output.lines().filter(|line| !line.is_empty()) {
        last = line;
        if line.starts_with("Successful requests:") && !warming_up {
            if !findings.has_room(Limit::Metrics, reports.len()) {
                break;
            }
            next.requested = next.requested.or(progress);
            reports.push(std::mem::take(&mut next));
            (open, progress) = (true, None);
        } else if let Some([total]) = groups(pattern!(r"^[0-9]+%\|[^|]*\| *[0-9]+/([0-9]+) \["), line) {
            // The bar of the requests is the last before the report, and has no label.
            progress = number(total).filter(|_| !warming_up);
        } else if line.ends_with("= Serving Benchmark Result ============") {
            has_banner = true;
        } else if line.starts_with("Backend:") {
            next.dialect = Dialect::Sglang;
        } else if line.starts_with("Namespace(") || line.starts_with("benchmark_args=Namespace(") {
            // Some data sets decide for themselves how many requests there are.
            let own_size = pattern!(r"[( ]dataset(?:_name)?='(?:generated-shared-prefix|mooncake|test)'");
            let count = groups(pattern!(r"[( ]num_prompts=([0-9]+)"), line).filter(|_| !own_size.is_match(line));
            next.requested = count.and_then(|[count]| number(count));
            pattern!(r"([a-z_]+)=([^,)]+)")
                .captures_iter(line)
                .for_each(|found| next.set_setting(&found[1], &found[2]));
        } else if let Some(count) = line.strip_prefix("Benchmarking with a total number of ") {
            next.requested = number(count.trim_end_matches(" requests"));
        } else if pattern!("^(?:Starting (?:sampled|full) warmup:|Warm up start:)$").is_match(line) {
            (warming_up, open) = (true, false);
        } else if pattern!(r"^(?:(?:sampled|full) warmup completed\.|Warm up done)$").is_match(line) {
            warming_up = false;
        } else if line.len() > 20 && line.bytes().all(|byte| byte == b'=') {
            open = false;
        }
        if let Some([label, value]) =
            groups(pattern!(r"^((?:Max[a-z]* request|Traffic|Request rate)[^:]*): +(.+)"), line)
        {
            // A setting stands above its report, or in it before the throughput.
            reports
                .last_mut()
                .filter(|report| open && report.value("request-throughput").is_none())
                .unwrap_or(&mut next)
                .set_setting(label, value);
        }
        let Some(report) = reports.last_mut().filter(|_| open) else { continue };
        if line.starts_with("{'rouge") {
            for score in pattern!(r"'(rouge[A-Za-z0-9]+)': (?:np\.float64\()?([0-9.]+)").captures_iter(line) {
                report.set(&score[1], number(&score[2]).unwrap_or(f64::NAN), "");
            }
        }
        match groups(figure, line) {
            Some([_, "retokenized", count, _]) => {
                (report.dialect, report.retokenized) = (Dialect::Sglang, number(count))
            }
            Some([label, unit_before, value, unit_after]) => {
                if label == "Output token throughput" && unit_after == "tokens/s" {
                    report.dialect = Dialect::Jetstream;
                }
                if let Some(value) = number(value) {
                    report.set(label, value, if unit_before.is_empty() { unit_after } else { unit_before });
                }
            }
            None => {}
        }
    }
    if let Some(report) = reports.last_mut().filter(|_| has_banner && open) {
        let has_latency = report.metrics.keys().any(|name| name.starts_with("median-"));
        if !has_latency || last.starts_with("--") || last.starts_with("Mean ") {
            report.failure = Some("the report is cut off".to_owned());
        }
    }
    reports
}
