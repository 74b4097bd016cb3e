//! Accepting a slowdown: `Bench-Accept: BENCHMARK[:METRIC] [+N%]`, and which regressions such a line covers.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{
    metric::{Metric, Standing},
    notice::Notice,
    result::BenchResult,
    verdict::{Status, Verdict},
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
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    Flag,
    Commit,
    Label,
    /// From a later release.
    #[default]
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
        Ok(Self { names: names.to_owned(), up_to, via: Via::Flag, ..Self::default() })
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

/// What a benchmark goes by: its id, its name and its title.
pub type Names = [String; 3];

impl Acceptance {
    /// A label accepts every regression of its pull request.
    pub fn label(name: &str) -> Self {
        Self { names: "*".to_owned(), via: Via::Label, source: name.to_owned(), ..Self::default() }
    }

    /// Returns whether it is the label on the pull request being measured, which may come off again.
    pub fn is_own_label(&self) -> bool {
        self.via == Via::Label && self.pull_request.is_none()
    }

    /// Returns the patterns of the metrics that it names in one benchmark.
    pub fn metrics_in(&self, benchmark: &Names) -> Vec<&str> {
        let splits = self.names.match_indices(':').map(|(colon, _)| (&self.names[..colon], &self.names[colon + 1..]));
        splits
            .chain([(self.names.as_str(), "*")])
            .filter(|(pattern, _)| matches_any(pattern.trim(), benchmark))
            .map(|(_, metric)| metric.trim())
            .collect()
    }

    /// A label names no metric, so it leaves other changes' regressions standing.
    pub(super) fn covers_standing(&self, standing: &Standing) -> bool {
        self.via != Via::Label && self.allows(standing.change)
    }

    /// Returns whether a change is within its size. One that has no figure, as from zero, is within no size.
    fn allows(&self, change: Option<f64>) -> bool {
        self.up_to.is_none_or(|up_to| change.is_some_and(|change| change.abs() <= up_to * (1.0 + 1e-9)))
    }
}

fn is_named(pattern: &str, metric: &Metric) -> bool {
    pattern == "*" || matches_any(pattern, &[metric.name.clone(), metric.title()])
}

/// As in `metrics`, only `*` and `?` are special.
fn matches_any(pattern: &str, names: &[String]) -> bool {
    !pattern.is_empty() && names.iter().any(|name| matches(pattern, name))
}

/// Greedy wildcard matching, which returns to the last `*` on a mismatch.
fn matches(mut pattern: &str, mut name: &str) -> bool {
    let mut last_star = None;
    loop {
        let (mut wanted, mut found) = (pattern.chars(), name.chars());
        (pattern, name) = match (wanted.next(), found.next()) {
            (None, None) => return true,
            (Some('*'), _) => *last_star.insert((wanted.as_str(), name)),
            (Some(letter), Some(other)) if letter == '?' || letter == other => (wanted.as_str(), found.as_str()),
            _ => {
                let Some((after_star, swallowed_to)) = last_star else { return false };
                let Some(next) = swallowed_to.chars().next() else { return false };
                *last_star.insert((after_star, &swallowed_to[next.len_utf8()..]))
            }
        };
    }
}

/// The acceptances that name one benchmark.
#[derive(Debug, Clone, Default)]
pub struct Accepted(Vec<(String, Acceptance)>);

impl Accepted {
    /// Picks those of `acceptances` that name `benchmark`, which need not have been measured yet.
    pub fn of(acceptances: &[Acceptance], benchmark: &BenchResult) -> Self {
        let names = benchmark.names();
        let by_metric = acceptances.iter().flat_map(|acceptance| {
            let patterns = acceptance.metrics_in(&names);
            patterns.into_iter().map(|pattern| (pattern.to_owned(), acceptance.clone()))
        });
        Self(by_metric.collect())
    }

    /// Returns whether `metric` is judged `regressed` or `suspect`, by no more than is accepted.
    pub fn covers(&self, metric: &Metric) -> bool {
        metric.is_worse() && self.covering(metric).next().is_some()
    }

    /// Returns those that cover its regression or, where it has none, its standing one.
    fn covering(&self, metric: &Metric) -> impl Iterator<Item = &Acceptance> {
        let is_covered = |acceptance: &Acceptance| match &metric.standing {
            _ if metric.is_worse() => acceptance.allows(metric.change),
            Some(standing) => acceptance.covers_standing(standing),
            None => false,
        };
        self.0.iter().filter(move |(pattern, it)| is_covered(it) && is_named(pattern, metric)).map(|(_, it)| it)
    }
}

/// Marks the metrics of `result` that `acceptances` cover. What is accepted already stays so.
pub fn apply(acceptances: &[Acceptance], result: &mut BenchResult) {
    apply_where(acceptances, result, |_, _| true);
}

/// Like [`apply`], where `may_cover` allows it.
pub fn apply_where(
    acceptances: &[Acceptance],
    result: &mut BenchResult,
    may_cover: impl Fn(&Acceptance, &Metric) -> bool,
) {
    if !result.has_sound_metrics() || acceptances.is_empty() {
        return;
    }
    let accepted = Accepted::of(acceptances, result);
    for metric in result.metrics.iter_mut().filter(|it| !it.accepted && it.verdict != Some(Verdict::OutOfBounds)) {
        let acceptance = accepted.covering(metric).find(|acceptance| may_cover(acceptance, metric)).cloned();
        (metric.accepted, metric.acceptance) = (acceptance.is_some(), acceptance);
    }
}

/// Takes back the acceptances in `results` that `is_void`.
pub fn withdraw(results: &mut [BenchResult], is_void: impl Fn(Option<&Acceptance>) -> bool) {
    let metrics = results.iter_mut().flat_map(|result| &mut result.metrics);
    for metric in metrics.filter(|metric| is_void(metric.acceptance.as_ref())) {
        (metric.accepted, metric.acceptance) = (false, None);
    }
}

/// Returns a notice for each acceptance that names none of `benchmarks`.
pub fn unknown(acceptances: &[Acceptance], benchmarks: impl Iterator<Item = Names> + Clone) -> Vec<Notice> {
    let names_none = |it: &&Acceptance| benchmarks.clone().all(|benchmark| it.metrics_in(&benchmark).is_empty());
    let unknown = acceptances.iter().filter(|it| it.via != Via::Label).filter(names_none);
    unknown.map(|acceptance| Notice::ignored(acceptance, "no benchmark here has that name")).collect()
}

/// Returns a notice for each acceptance that names benchmarks among `results`, and none of their metrics.
pub fn unmatched(acceptances: &[Acceptance], results: &[BenchResult]) -> Vec<Notice> {
    let misses = |acceptance: &&Acceptance| {
        let named = results.iter().map(|result| (result, acceptance.metrics_in(&result.names())));
        let mut named = named.filter(|(_, patterns)| !patterns.is_empty()).peekable();
        named.peek().is_some()
            && named.all(|(result, patterns)| {
                let is_meant = |metric| patterns.iter().any(|pattern| is_named(pattern, metric));
                result.status == Status::Passed && !result.metrics.iter().any(is_meant)
            })
    };
    let unmatched = acceptances.iter().filter(|it| it.via != Via::Label).filter(misses);
    unmatched.map(|acceptance| Notice::ignored(acceptance, "no metric has that name")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{metric::Standing, vars::Vars};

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
    fn a_standing_regression_is_accepted_by_name_and_never_hides_a_new_one() {
        let standing = Some(Standing { change: Some(0.3), ..Standing::default() });
        let steady = Metric { verdict: Some(Verdict::Unchanged), standing: standing.clone(), ..regressed("m", None) };
        let worse_again = Metric { standing, ..regressed("m", Some(2.0)) };
        for (acceptance, metric, expected) in [
            ("a:m +40%".parse().unwrap(), &steady, true),
            ("a:m +20%".parse().unwrap(), &steady, false),
            (Acceptance::label("slower"), &steady, false),
            ("a:m +40%".parse().unwrap(), &worse_again, false),
        ] {
            let mut result = BenchResult { id: "a".into(), metrics: vec![metric.clone()], ..Default::default() };
            apply(std::slice::from_ref(&acceptance), &mut result);
            assert_eq!(result.metrics[0].accepted, expected, "{acceptance}");
        }
    }

    #[test]
    fn a_star_may_have_to_swallow_more_than_its_first_fit() {
        for (pattern, name, expected) in
            [("a*bc", "abébc", true), ("*?é", "éé", true), ("a**", "a", true), ("a*b", "abc", false), ("?", "", false)]
        {
            assert_eq!(matches(pattern, name), expected, "{pattern} {name}");
        }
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
