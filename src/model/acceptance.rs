//! Accepting a slowdown: `Bench-Accept: BENCHMARK[:METRIC] [+N%]`, and which regressions such a line covers.

use std::{fmt, str::FromStr};

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{
    metric::Metric,
    result::BenchResult,
    vars::{self, Vars},
    verdict::Status,
};

/// What starts a line of a commit message, in any letter case.
pub const TRAILER: &str = "Bench-Accept:";

/// Our own limit, since an acceptance travels in the plan's matrix.
const MAX_BYTES: usize = 500;

/// Leave for some regressions to pass, and who gave it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acceptance {
    /// `BENCHMARK[:METRIC]`. Either name may hold colons of its own, so it is split only when matched.
    pub names: String,
    /// The largest change for the worse that it covers, as a fraction.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub up_to: Option<f64>,
    /// The commit's author, or whoever added the label or started the run. Empty if unknown.
    pub by: String,
    pub via: Via,
    /// The commit's id, or the label's name.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub source: String,
    /// The pull request that it came with, where that is not the one being measured.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pull_request: Option<u64>,
}

/// How an acceptance was given.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    #[default]
    Flag,
    Commit,
    Label,
    /// From a later release.
    #[serde(other)]
    Unknown,
}

impl FromStr for Acceptance {
    type Err = String;

    /// Parses `BENCHMARK[:METRIC] [+N%]`. The size may have either sign, since a throughput falls.
    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        if text.len() > MAX_BYTES {
            return Err(format!("it is longer than {MAX_BYTES} bytes; use a glob"));
        }
        let (start, last) = text.rsplit_once(char::is_whitespace).unwrap_or(("", text));
        let is_size = last.starts_with(['+', '-'])
            && (last.ends_with('%') || last[1..].starts_with(|first: char| first.is_ascii_digit()));
        let (names, up_to) = if is_size { (start.trim_end(), Some(size(last)?)) } else { (text, None) };
        if names.is_empty() || names.starts_with(':') {
            return Err("it names no benchmark; write `BENCHMARK[:METRIC] [+N%]`, with `*` for any".to_owned());
        }
        Ok(Self { names: names.to_owned(), up_to, ..Self::default() })
    }
}

fn size(signed: &str) -> Result<f64, String> {
    let digits = signed[1..].strip_suffix('%').filter(|it| it.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'.')));
    let percent = digits.and_then(|digits| digits.parse::<f64>().ok()).filter(|percent| percent.is_finite());
    percent.map(|percent| percent / 100.0).ok_or_else(|| format!("`{signed}` is not a size; write it like `+20%`"))
}

impl fmt::Display for Acceptance {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.names)?;
        self.up_to.map_or(Ok(()), |fraction| write!(out, " +{}%", (fraction * 1e11).round() / 1e9))
    }
}

/// Returns what follows the trailer on each line of a commit message that starts with it. A squash may have moved such
/// a line to the middle, indented it, or made it an item of a list.
pub fn lines_in(message: &str) -> impl Iterator<Item = &str> {
    message.lines().filter_map(|line| {
        let line = line.trim_start();
        let line = line.strip_prefix("* ").or(line.strip_prefix("- ")).unwrap_or(line);
        let (start, rest) = line.split_at_checked(TRAILER.len())?;
        start.eq_ignore_ascii_case(TRAILER).then(|| rest.trim())
    })
}

impl Acceptance {
    /// Returns the patterns of the metrics that it names in one benchmark, which goes by its id, its name or its title.
    pub fn metrics_in(&self, id: &str, name: &str, vars: &Vars) -> Vec<&str> {
        let title = vars::titled(name, vars);
        let splits = self.names.match_indices(':').map(|(colon, _)| (&self.names[..colon], &self.names[colon + 1..]));
        splits
            .chain([(self.names.as_str(), "*")])
            .filter(|(benchmark, _)| matches_any(benchmark.trim(), &[id, name, &title]))
            .map(|(_, metric)| metric.trim())
            .collect()
    }

    /// Returns whether it names any metric of `result`, regressed or not.
    pub fn names_a_metric_of(&self, result: &BenchResult) -> bool {
        let patterns = self.metrics_in(&result.id, &result.name, &result.vars);
        patterns.iter().any(|pattern| result.metrics.iter().any(|metric| is_named(pattern, metric)))
    }

    /// Returns whether a change is within its size. One that has no figure, as from zero, is within no size.
    fn allows(&self, change: Option<f64>) -> bool {
        self.up_to.is_none_or(|up_to| change.is_some_and(|change| change.abs() <= up_to * (1.0 + 1e-9)))
    }
}

fn is_named(pattern: &str, metric: &Metric) -> bool {
    pattern == "*" || matches_any(pattern, &[&metric.name, &metric.title()])
}

/// As in `metrics`, only `*` and `?` are special.
fn matches_any(pattern: &str, names: &[&str]) -> bool {
    if !pattern.contains(['*', '?']) {
        return !pattern.is_empty() && names.contains(&pattern);
    }
    let glob = regex::escape(pattern).replace(r"\*", ".*").replace(r"\?", ".");
    pattern == "*" || Regex::new(&format!("(?s)^{glob}$")).is_ok_and(|glob| names.iter().any(|it| glob.is_match(it)))
}

/// The acceptances that name one benchmark.
#[derive(Debug, Clone, Default)]
pub struct Accepted(Vec<(String, Acceptance)>);

impl Accepted {
    /// Picks those of `acceptances` that name `benchmark`, which need not have been measured yet.
    pub fn of(acceptances: &[Acceptance], benchmark: &BenchResult) -> Self {
        let by_metric = acceptances.iter().flat_map(|acceptance| {
            let patterns = acceptance.metrics_in(&benchmark.id, &benchmark.name, &benchmark.vars);
            patterns.into_iter().map(|pattern| (pattern.to_owned(), acceptance.clone()))
        });
        Self(by_metric.collect())
    }

    /// Returns whether `metric` is judged `regressed` or `suspect`, by no more than is accepted.
    pub fn covers(&self, metric: &Metric) -> bool {
        self.covering(metric).is_some()
    }

    fn covering(&self, metric: &Metric) -> Option<&Acceptance> {
        if !metric.is_worse() {
            return None;
        }
        let found = self.0.iter().find(|(pattern, it)| it.allows(metric.change) && is_named(pattern, metric));
        found.map(|(_, acceptance)| acceptance)
    }
}

/// Marks the metrics of `result` that `acceptances` cover. What is accepted already stays so.
pub fn apply(acceptances: &[Acceptance], result: &mut BenchResult) {
    if result.status != Status::Passed {
        return;
    }
    let accepted = Accepted::of(acceptances, result);
    for metric in result.metrics.iter_mut().filter(|metric| !metric.accepted) {
        metric.acceptance = accepted.covering(metric).cloned();
        metric.accepted = metric.acceptance.is_some();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::verdict::Verdict;

    fn regressed(name: &str, change: Option<f64>) -> Metric {
        Metric { verdict: Some(Verdict::Regressed), change, ..Metric::new(name, 1.0, "s").headline() }
    }

    fn covers(line: &str, metric: &Metric) -> bool {
        let vars = Vars::from([("n".into(), 2.into())]);
        let benchmark = BenchResult { id: "std-sort-n-2".into(), name: "std::sort".into(), vars, ..Default::default() };
        Accepted::of(&[line.parse().unwrap()], &benchmark).covers(metric)
    }

    #[test]
    fn a_line_covers_only_what_it_names() {
        let case = Vars::from([("load".into(), "a: b".into())]);
        let metric = Metric { case, ..regressed("big input:p99", Some(0.2)) };
        for (line, expected) in [
            ("*", true),
            ("std::sort", true),
            ("std-sort-n-?", true),
            ("std::sort (n=2)", true),
            ("std::sort:big input:p99", true),
            ("std::sort (n=2): big input:p99 (load=a: b) +20%", true),
            ("*:big*", true),
            ("std", false),
            ("std::sort (n=3)", false),
            ("std::sort:", false),
            ("std::sort:p99", false),
            ("std::sort:big input:p99 (load=c)", false),
            ("other:*", false),
        ] {
            assert_eq!(covers(line, &metric), expected, "{line}");
        }
    }

    #[test]
    fn a_size_bounds_the_change_whichever_way_is_worse() {
        for (line, change, expected) in [
            ("* +20%", Some(1.2 - 1.0), true),
            ("* +20%", Some(0.21), false),
            ("* +20%", Some(-0.2), true),
            ("* -20%", Some(-0.21), false),
            ("* +1000%", None, false),
            ("*", None, true),
        ] {
            assert_eq!(covers(line, &regressed("m", change)), expected, "{line} {change:?}");
        }
    }

    #[test]
    fn a_limit_or_a_failure_is_never_accepted() {
        assert!(!covers("*", &Metric { verdict: Some(Verdict::OutOfBounds), ..regressed("m", Some(0.1)) }));
        let metrics = vec![regressed("m", Some(0.1))];
        let mut result = BenchResult { id: "a".into(), status: Status::Failed, metrics, ..Default::default() };
        apply(&["*".parse().unwrap()], &mut result);
        assert!(!result.metrics[0].accepted);
    }

    #[test]
    fn a_malformed_line_is_refused_and_a_good_one_prints_back() {
        for line in ["", "+5%", ":time", "a +5", "a +x%", "a +-5%", "a +1e9%", "a +%", &"a".repeat(501)] {
            assert!(line.parse::<Acceptance>().is_err(), "{line}");
        }
        for line in ["a", "a b:c +7%", "a:latency 99%", "gcc -O2 +0.5%"] {
            assert_eq!(line.parse::<Acceptance>().unwrap().to_string(), line);
        }
    }

    #[test]
    fn a_line_counts_anywhere_in_a_message_but_not_inside_a_sentence() {
        let message =
            "Fix\r\n\r\n* bench-accept: a\r\n    Bench-Accept:b +5%\nsay Bench-Accept: c\n> Bench-Accept: d\nmore";
        assert_eq!(Vec::from_iter(lines_in(message)), ["a", "b +5%"]);
    }
}
