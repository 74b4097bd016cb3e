//! Reads the output of benchmark tools. No I/O.
//!
//! A format is one file with a [`Format`] in it, and one line in `registry.rs`.

mod findings;
mod general;
mod imported;
mod languages;
mod limits;
mod load;
mod namesakes;
mod reading;
mod registry;
mod scan;
mod serving;
mod systems;
mod vocabulary;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Serialize;

use self::{
    findings::Findings,
    registry::{Detect, Format},
    scan::{Output, clean},
};
pub use self::{
    imported::{StoredBench, from_github_action_benchmark, renamed_metrics, tool_of},
    limits::{Limit, MAX_OUTPUT_BYTES, count_stored},
    namesakes::{join_files, replace_folder},
    reading::{FormatName, Pattern, Pick, Pointer, Reading, Share},
    registry::names,
    vocabulary::{Expected, in_our_words},
};
use crate::model::{metric::Metric, text};

/// What one output holds. The run is valid when there are no problems.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Parsed {
    pub format: String,
    pub problems: Vec<String>,
    pub metrics: Vec<Metric>,
}

/// Reads a tool's output. A broken run comes back with its problems; an error means that there was nothing to read.
pub fn read(bytes: &[u8], reading: &Reading) -> Result<Parsed> {
    let (format, findings) = find(bytes, reading)?;
    Ok(findings.into_parsed(format, reading))
}

/// Reads a tool's output with every sample in it: the tool's own timings where it lists them, and repeated runs. Also
/// returns the names that were taken as repeated.
pub fn read_samples(bytes: &[u8], reading: &Reading) -> Result<(Parsed, Vec<String>)> {
    let (format, findings) = find(bytes, reading)?;
    let mut parsed = findings.with_timings().into_parsed(format, reading);
    let repeated = namesakes::pool_repeats(&mut parsed.metrics);
    Ok((parsed, repeated))
}

/// Returns whether the tool's standard error says which of its programs a result is from, or what failed.
pub fn needs_stderr(format: &str) -> bool {
    ["cargo", "criterion", "iai", "google-benchmark", "vllm", "sglang", "jetstream", "k6", "fio"].contains(&format)
}

fn find(bytes: &[u8], reading: &Reading) -> Result<Attempt> {
    ensure!(
        bytes.len() as u64 <= MAX_OUTPUT_BYTES,
        "the output is larger than the limit of {} MiB; have the tool write its results to a file, and name that",
        MAX_OUTPUT_BYTES >> 20
    );
    reading.check().map_err(|mistake| anyhow!(mistake))?;
    let decoded = text::decode(bytes);
    let shown = clean::as_shown(&decoded);
    let stripped = clean::without_prefixes(&shown);
    let mut attempt = read_text(&stripped, reading)?;
    // What looked like a log's prefix may be the tool's own text, or part of what a pattern asks for.
    let size = |attempt: &Option<Attempt>| attempt.as_ref().map_or(0, |(_, findings)| findings.size());
    if stripped.len() != shown.len() && (size(&attempt) == 0 || reading.pattern.is_some()) {
        attempt = std::cmp::max_by_key(read_text(&shown, reading)?, attempt, size);
    }
    match attempt {
        Some((format, findings)) if !findings.is_empty() => Ok((format, findings)),
        attempt => Err(nothing_found(attempt, &shown)),
    }
}

type Attempt = (&'static Format, Findings);

fn read_text(text: &str, reading: &Reading) -> Result<Option<Attempt>> {
    let output = Output::new(text, reading);
    let attempt = |format: &'static Format| {
        let mut findings = Findings::new(reading.max_errors);
        (format.read)(&output, &mut findings);
        findings.check_limits().map(|()| (format, findings))
    };
    if let Some(format) = reading.chosen() {
        return attempt(format).map(Some);
    }
    let hinted = registry::candidates(text);
    let mut unreadable = None;
    for detect in [Detect::Confident, Detect::LastResort] {
        let attempts = hinted.iter().copied().filter(|format| format.detect == detect).map(attempt);
        let attempts = attempts.collect::<Result<Vec<_>>>()?.into_iter();
        let (mut fits, others): (Vec<_>, Vec<_>) = attempts.partition(|(_, findings)| findings.has_metrics());
        if fits.len() > 1 {
            bail!(
                "the output fits more than one format: {}. Name one with `--format` or `results:`; \
                 a list under `results:` reads several",
                text::quoted_list(fits.iter().map(|(format, _)| format.name))
            );
        }
        let (failed, empty): (Vec<_>, Vec<_>) = others.into_iter().partition(|(_, findings)| !findings.is_empty());
        if let Some(attempt) = fits.pop().or(failed.into_iter().next()) {
            return Ok(Some(attempt));
        }
        unreadable = unreadable.or(empty.into_iter().find(|(_, findings)| !findings.parse_errors().is_empty()));
    }
    Ok(unreadable)
}

fn nothing_found(attempt: Option<Attempt>, text: &str) -> anyhow::Error {
    let sought = match (attempt, registry::in_other_form(text)) {
        (attempt, Some(format)) if attempt.as_ref().is_none_or(|(tried, _)| tried.name == format.name) => format!(
            "this is `{}` output in a form that rounds or leaves out too much to be judged; give {}",
            format.name, format.looks_for
        ),
        (Some((format, findings)), _) => {
            let parse_errors: String =
                findings.parse_errors().iter().take(3).map(|parse_error| format!("{parse_error}; ")).collect();
            format!("found no `{}` result: {parse_errors}looked for {}", format.name, format.looks_for)
        }
        (None, _) => format!(
            "found no result in a format that can be detected; looked for {}. \
             For any other output, use the `csv` or `regex` format, or `pick`",
            registry::detectable().map(|format| format.name).collect::<Vec<_>>().join(", ")
        ),
    };
    let lines = text.lines().filter(|line| !line.trim().is_empty()).take(5);
    let beginning: String = lines.map(|line| format!("\n  | {}", scan::excerpt(line))).collect();
    match beginning.is_empty() {
        true => anyhow!("{sought}.\nThe output is empty."),
        false => anyhow!("{sought}.\nThe output began:{beginning}"),
    }
}

/// What a format's file needs.
mod prelude {
    pub use serde_json::Value;

    pub(super) use super::scan::pattern;
    pub use super::{
        findings::{Findings, MetricExt},
        limits::Limit,
        registry::Format,
        scan::{
            Output, cells, groups,
            json::Json,
            kebab,
            number::{has_one_digit, number, number_or_nan, quantity, time, with_suffix},
            statistic, with_parameters,
        },
        vocabulary::Term,
    };
    pub use crate::model::metric::{Better, Metric};
}
