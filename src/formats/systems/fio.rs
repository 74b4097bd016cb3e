//! fio 2 and 3, as JSON or text.

use indexmap::IndexMap;

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("fio", read, "the JSON of `--output-format=json`, or a job's `(groupid=…)` report")
        .clues(&["\"jobname\"", "(groupid="])
        .terms(&[TERMS])
        .exact_with("--output-format=json")
        .other_forms(&[";fio-3.", ";fio-2."]);

const TERMS: &[Term] = &[
    Term::judged("*:{read,write,trim,mixed}-bandwidth", "B/s"),
    Term::judged("*:{read,write,trim,mixed}-iops", "op/s"),
    Term::judged("*:{read,write,trim,mixed}-{mean,p99}-latency", "s"),
];

/// What one process did in one direction. Times are completion latencies, in seconds.
#[derive(Default)]
struct Transfer {
    bandwidth: f64,
    iops: f64,
    mean: Option<f64>,
    p99: Option<f64>,
}

/// The processes of each job, by its group and name and then by direction.
type Jobs = IndexMap<(String, String), IndexMap<String, Vec<Transfer>>>;

/// The job in which a client of several servers sums up the others.
const ALL_CLIENTS: &str = "All clients";

fn read(output: &Output, findings: &mut Findings) {
    let documents = output.documents("\"jobname\"", findings);
    for document in &documents {
        findings.next_report();
        let jobs = from_json(document, findings);
        finish(jobs, output, findings);
    }
    if documents.is_empty() {
        read_text(output, findings);
    }
    // A job that cannot start has no report, and one that is interrupted has a good one.
    let failure = pattern!(r"^fio: (?:pid=[0-9]+, (?:err=[1-9]|got signal)|terminating on signal)");
    if findings.has_metrics() && findings.is_valid() {
        output.lines().filter(|line| failure.is_match(line)).for_each(|line| findings.problem(line));
    }
}

fn from_json(document: &Value, findings: &mut Findings) -> Jobs {
    let mut jobs = Jobs::new();
    for job in document["jobs"].items().iter().chain(document["client_stats"].items()) {
        let name = job["jobname"].text();
        check(name, job["error"].number().filter(|error| *error != 0.0).or(job["first_error"].number()), findings);
        let directions = jobs.entry((job["groupid"].plain(), name.to_owned())).or_default();
        for direction in ["read", "write", "trim", "mixed"] {
            let figures = &job[direction];
            if figures["io_bytes"].number().or(figures["bw"].number()).is_none_or(|bytes| bytes == 0.0) {
                continue;
            }
            // fio 2 gives microseconds, under keys without a unit.
            let (suffix, per_second) = if figures.get("clat_ns").is_some() { ("_ns", 1e9) } else { ("", 1e6) };
            let time =
                |kind: &str, path| Some(figures[format!("{kind}{suffix}")].pointer(path)?.number()? / per_second);
            directions.entry(direction.to_owned()).or_default().push(Transfer {
                bandwidth: figures["bw_bytes"].number().unwrap_or_else(|| figures["bw"].number_or_nan() * 1024.0),
                iops: figures["iops"].number_or_nan(),
                mean: time("clat", "/mean"),
                p99: time("clat", "/percentile/99.000000").or_else(|| time("lat", "/percentile/99.000000")),
            });
        }
    }
    jobs
}

fn read_text(output: &Output, findings: &mut Findings) {
    let title = pattern!(r"^(.+): \(groupid=([0-9]+), jobs=[0-9]+\): err= *(-?[0-9]+)");
    let (mut jobs, has_servers) = (Jobs::new(), output.text.contains("All clients: (groupid="));
    for section in output.sections(|line| title.is_match(line)) {
        let mut lines = section.peekable();
        if !findings.has_room(Limit::Metrics, jobs.len()) {
            return;
        }
        let Some([name, group, error]) = lines.peek().and_then(|line| groups(title, line)) else { continue };
        check(name, number(error), findings);
        let directions = jobs.entry((group.to_owned(), name.to_owned())).or_default();
        transfers(&mut lines).for_each(|(way, transfer)| directions.entry(way.to_owned()).or_default().push(transfer));
        let mut is_last = name == ALL_CLIENTS;
        for line in lines {
            // With `continue_on_error`.
            if let Some([error]) = groups(pattern!(r"^errors *: total=[1-9][0-9]*, first_error=([0-9]+)"), line) {
                check(name, number(error), findings);
            }
            // The groups' totals close a run, and a log may hold several. Each server has totals of its own.
            is_last |= !has_servers && line.starts_with("Run status group");
        }
        if is_last {
            findings.next_report();
            finish(std::mem::take(&mut jobs), output, findings);
        }
    }
    if !jobs.is_empty() {
        findings.next_report();
        finish(jobs, output, findings);
    }
}

fn transfers<'a>(lines: impl Iterator<Item = &'a str>) -> impl Iterator<Item = (&'a str, Transfer)> {
    let mut transfers = Vec::<(&str, Transfer)>::new();
    let mut percentile_unit = None;
    for line in lines.take_while(|line| !line.starts_with("cpu ")) {
        let field = |pattern| groups(pattern, line).and_then(|[text]| with_suffix(text, 1e3));
        let seconds = |value, unit| Metric::new("", value, unit).value;
        if let Some([way, bandwidth, scale, noun]) =
            groups(pattern!(r"^(read|write|trim|mixed) ?: .*(?:BW|bw)=([0-9.]+) ?([KkMGT]?i?)(B/s|bit/s|)"), line)
        {
            // fio 2 writes KB for 1024 bytes.
            let base = if scale.contains('i') || line.contains("bw=") { 1024.0 } else { 1e3 };
            let bandwidth = with_suffix(&format!("{bandwidth}{}", scale.trim_end_matches('i')), base);
            let bandwidth = bandwidth.map(|rate| if noun == "bit/s" { rate / 8.0 } else { rate });
            let iops = field(pattern!(r"(?:IOPS|iops)=([^,]+)"));
            let [bandwidth, iops] = [bandwidth, iops].map(|value| value.unwrap_or(f64::NAN));
            transfers.push((way, Transfer { bandwidth, iops, ..Transfer::default() }));
        } else if let Some((_, transfer)) = transfers.last_mut() {
            if let Some([unit]) = groups(pattern!(r"^clat \(([a-z]+)\): min"), line) {
                transfer.mean = field(pattern!(r"avg= *([^,]+)")).map(|mean| seconds(mean, unit));
            } else if let Some([kind, unit]) = groups(pattern!(r"^([a-z]+) percentiles \(([a-z]+)\)"), line) {
                percentile_unit = matches!(kind, "clat" | "lat").then_some(unit);
            } else if let Some((p99, unit)) = field(pattern!(r" 99\.00th=\[ *([0-9]+)")).zip(percentile_unit) {
                transfer.p99.get_or_insert(seconds(p99, unit));
            }
        }
    }
    transfers.into_iter()
}

fn check(job: &str, error: Option<f64>, findings: &mut Findings) {
    if let Some(error) = error.filter(|error| *error != 0.0) {
        findings.problem(format!("the job `{job}` failed with error {error}"));
    }
}

/// Adds each job's metrics. Without `group_reporting`, each of `numjobs` processes reports on its own. Together they
/// are the job.
fn finish(jobs: Jobs, output: &Output, findings: &mut Findings) {
    if !jobs.is_empty() && jobs.values().all(IndexMap::is_empty) && findings.is_valid() {
        findings.problem("no job read or wrote anything");
    }
    let has_parts = jobs.len() > 1;
    for ((_, job), directions) in jobs {
        let is_headline = job != ALL_CLIENTS || !has_parts;
        // These engines do no I/O.
        if directions.is_empty()
            && findings.is_valid()
            && !pattern!(r#"ioengine\W+(?:cpuio|exec)"#).is_match(output.text)
        {
            findings.problem(format!("the job `{job}` read and wrote nothing"));
        }
        let job = findings.distinct(job);
        for (direction, processes) in directions {
            let metric = |name: &str, value, unit| Metric::new(format!("{job}:{direction}-{name}"), value, unit);
            let iops: f64 = processes.iter().map(|process| process.iops).sum();
            let bandwidth = processes.iter().map(|process| process.bandwidth).sum();
            let share = |process: &Transfer| if processes.len() == 1 { 1.0 } else { process.iops / iops };
            let mean: Option<f64> = processes.iter().map(|process| Some(process.mean? * share(process))).sum();
            let p99 = processes.iter().filter_map(|process| process.p99).reduce(f64::max);
            findings.add(metric("bandwidth", bandwidth, "B/s").headline_if(is_headline));
            findings.add(metric("iops", iops, "op/s").headline_if(is_headline));
            findings.extend(mean.map(|mean| metric("mean-latency", mean, "s")));
            findings.extend(p99.map(|p99| metric("p99-latency", p99, "s")));
        }
    }
}
