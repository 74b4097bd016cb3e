//! The metrics and problems that a format has found so far, and the rules that all formats share.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet, map::Entry};
use serde_json::Value;

use super::{
    Limit, Parsed, Reading, Share,
    namesakes::{self, Found},
    registry::Format,
    scan::{self, json::Json},
};
use crate::model::{
    metric::{Better, Metric, median},
    origin::Qualifiers,
    unit,
};

/// Our choice: more problems than this tell a reader nothing new.
const MAX_PROBLEMS: usize = 20;

pub struct Findings {
    max_errors: Share,
    metrics: IndexMap<(String, Qualifiers), Found>,
    /// The single timings behind a metric whose value is the tool's summary of them, by the metric's index.
    timings: HashMap<usize, Vec<f64>>,
    /// What is known of the metrics that are added next.
    qualifiers: Qualifiers,
    /// The benchmark being read, with its number and without, if it has one.
    numbered: Option<(String, String)>,
    problems: IndexSet<String>,
    parse_errors: Vec<String>,
    uses: HashMap<String, usize>,
    /// Which report of several is being read, from 1; 0 where the format has no reports.
    report: usize,
    exceeded: Option<Limit>,
}

impl Findings {
    pub fn new(max_errors: Share) -> Self {
        let (metrics, timings, qualifiers, problems, parse_errors, uses) = Default::default();
        Self {
            max_errors,
            metrics,
            timings,
            qualifiers,
            numbered: None,
            problems,
            parse_errors,
            uses,
            report: 0,
            exceeded: None,
        }
    }

    /// Returns whether reading may go on with `count` of something. Once it may not, the output is refused.
    pub fn has_room(&mut self, limit: Limit, count: usize) -> bool {
        self.exceeded = self.exceeded.or((count > limit.max()).then_some(limit));
        self.exceeded.is_none()
    }

    pub fn check_limits(&self) -> Result<()> {
        self.exceeded.map_or(Ok(()), |limit| limit.check(usize::MAX))
    }

    /// Says where the metrics that follow are from, or what their parameters are. Namesakes that differ in that stay
    /// apart.
    pub fn qualify<K: Into<String>, V: Into<String>>(&mut self, qualifiers: impl IntoIterator<Item = (K, V)>) {
        let qualifiers = qualifiers.into_iter().map(|(key, value)| (key.into(), value.into()));
        self.qualifiers = qualifiers.filter(|(_, value): &(String, String)| !value.is_empty()).collect();
    }

    /// Adds a metric, or one more sample of the metric with that name and those qualifiers.
    pub fn add(&mut self, metric: Metric) {
        let without_number = |(numbered, plain): &(String, String)| {
            metric.name.strip_prefix(numbered).map(|aspect| format!("{plain}{aspect}"))
        };
        let plain_name = self.numbered.as_ref().and_then(without_number).unwrap_or_else(|| metric.name.clone());
        self.add_as(&plain_name, metric);
    }

    /// Adds a metric whose name is `plain_name` and something that depends on what else the output holds.
    pub fn add_as(&mut self, plain_name: &str, mut metric: Metric) {
        if self.exceeded.is_some() {
            return;
        }
        let is_numbered = self.numbered.as_ref().is_some_and(|(numbered, _)| metric.name.starts_with(numbered));
        metric.name = numbered(metric.name.trim().to_owned(), self.report);
        match self.metrics.entry((metric.name.clone(), self.qualifiers.clone())) {
            Entry::Vacant(entry) => {
                entry.insert(Found {
                    metric: Metric { samples: vec![metric.value], ..metric },
                    plain_name: plain_name.trim().to_owned(),
                    qualifiers: self.qualifiers.clone(),
                    is_numbered,
                    is_reported: self.report > 0,
                });
            }
            Entry::Occupied(mut entry) if entry.get().metric.unit == metric.unit => {
                entry.get_mut().metric.samples.push(metric.value);
            }
            Entry::Occupied(entry) => {
                let problem =
                    format!("`{}` is given in both `{}` and `{}`", metric.name, entry.get().metric.unit, metric.unit);
                self.problem(problem);
            }
        }
        self.has_room(Limit::Metrics, self.metrics.len());
    }

    /// Adds a metric unless this report has given it already.
    pub fn add_once(&mut self, metric: Metric) {
        let name = numbered(metric.name.trim().to_owned(), self.report);
        if !self.metrics.contains_key(&(name, self.qualifiers.clone())) {
            self.add(metric);
        }
    }

    /// Notes the single timings, in `unit`, behind the newest metric.
    pub fn add_timings<'a>(&mut self, timings: impl IntoIterator<Item = &'a Value>, unit: &str) {
        let timings = timings.into_iter().filter_map(Json::number).map(|value| Metric::new("", value, unit).value);
        let timings: Vec<_> = timings.collect();
        self.timings.extend(self.metrics.len().checked_sub(1).zip((!timings.is_empty()).then_some(timings)));
    }

    /// Makes the single timings the samples of their metrics.
    pub fn with_timings(mut self) -> Self {
        self.timings.drain().for_each(|(index, timings)| self.metrics[index].metric.samples = timings);
        self
    }

    pub fn extend(&mut self, metrics: impl IntoIterator<Item = Metric>) {
        metrics.into_iter().for_each(|metric| self.add(metric));
    }

    /// Returns `name`, or `name #2` and so on where different benchmarks share it.
    pub fn distinct(&mut self, name: impl Into<String>) -> String {
        let name = name.into();
        if !self.has_room(Limit::Rows, self.uses.len()) {
            return name;
        }
        let uses = self.uses.entry(name.clone()).or_default();
        *uses += 1;
        let unique = numbered(name.clone(), *uses);
        self.numbered = (*uses > 1).then(|| (unique.clone(), name));
        unique
    }

    /// Starts a separate result. From the second on, names end in ` #2`, ` #3` and so on.
    pub fn next_report(&mut self) {
        self.report += 1;
        self.uses.clear();
        self.numbered = None;
    }

    /// Records a problem, which makes the run invalid.
    pub fn problem(&mut self, problem: impl AsRef<str>) {
        if self.problems.len() >= Limit::Metrics.max() {
            return;
        }
        let problem = scan::excerpt(problem.as_ref());
        self.problems.insert(if self.report > 1 { format!("report {}: {problem}", self.report) } else { problem });
    }

    /// Makes the run invalid if a JSON object's own fields say that it failed.
    pub fn check_fields(&mut self, object: &Value) {
        if let Some(failure) = object.failure() {
            self.problem(failure);
        }
    }

    /// Notes a result that cannot be read. Beside results that can, it makes the run invalid.
    pub fn parse_error(&mut self, parse_error: impl AsRef<str>) {
        if self.parse_errors.len() < MAX_PROBLEMS {
            self.parse_errors.push(scan::excerpt(parse_error.as_ref()));
        }
    }

    /// Records a problem if `failed` of `total` requests, or whatever `noun` names, is more than `max-errors` allows.
    pub fn failures(&mut self, failed: f64, total: f64, noun: &str) {
        if total <= 0.0 && failed <= 0.0 {
            self.problem(format!("no {noun} completed"));
        } else if failed >= total {
            self.problem(format!("all {noun} failed ({failed})"));
        } else if self.max_errors.is_exceeded_by(failed, total) {
            let (percent, limit) = (failed / total * 100.0, self.max_errors);
            self.problem(format!("{failed} of {total} {noun} failed ({percent:.2}%), and `max-errors` allows {limit}"));
        }
    }

    pub fn is_valid(&self) -> bool {
        self.problems.is_empty()
    }

    /// Returns whether a benchmark of this name has been read.
    pub fn has(&self, name: &str) -> bool {
        self.uses.contains_key(name)
    }

    pub fn has_metrics(&self) -> bool {
        !self.metrics.is_empty()
    }

    /// Returns whether it has neither a result nor a problem.
    pub fn is_empty(&self) -> bool {
        self.metrics.is_empty() && self.problems.is_empty()
    }

    /// Returns how many samples and problems there are.
    pub fn size(&self) -> usize {
        self.problems.len() + self.metrics.values().map(|found| found.metric.samples.len()).sum::<usize>()
    }

    pub fn parse_errors(&self) -> &[String] {
        &self.parse_errors
    }

    pub fn into_parsed(self, format: &Format, reading: &Reading) -> Parsed {
        let mut problems = self.problems;
        problems.extend(self.parse_errors);
        let mut found: Vec<_> = self.metrics.into_values().collect();
        for name in found.iter_mut().flat_map(|found| [&mut found.metric.name, &mut found.plain_name]) {
            name.insert_str(0, reading.prefix.as_deref().unwrap_or_default());
        }
        let mut metrics = namesakes::tell_apart(found);
        for metric in &mut metrics {
            metric.value = median(&metric.samples);
            if let Some(odd) = metric.samples.iter().find(|sample| metric.gate && !sample.is_finite()) {
                let what = if odd.is_nan() { "not a number" } else { "infinite" };
                problems.insert(format!("`{}` is {what}", metric.name));
            }
        }
        // Any other problem explains a zero better.
        if problems.is_empty() && !format.is_general {
            problems.extend(metrics.iter().filter_map(|metric| no_work(metric, format)));
        }
        let mut problems: Vec<_> = problems.into_iter().collect();
        if problems.len() > MAX_PROBLEMS + 1 {
            let more = problems.drain(MAX_PROBLEMS..).count();
            problems.push(format!("and {more} more problems"));
        }
        Parsed { format: format.name.to_owned(), problems, metrics }
    }
}

/// Returns the problem if a headline time, rate or count of instructions shows that nothing was done.
fn no_work(metric: &Metric, format: &Format) -> Option<String> {
    let shows_work = matches!(metric.unit.as_str(), "s" | "instructions") || metric.unit.ends_with("/s");
    (metric.gate && shows_work && metric.value <= 0.0).then(|| {
        let (name, value) = (&metric.name, unit::display(metric.value, &metric.unit));
        let advice = format.exact_flag.map(|flag| format!("; `{flag}` gives all digits")).unwrap_or_default();
        format!("`{name}` is {value}, so its work was not done, or is too small to show{advice}")
    })
}

fn numbered(name: String, number: usize) -> String {
    if number > 1 { format!("{name} #{number}") } else { name }
}

/// What formats say of a metric beyond its value.
pub trait MetricExt {
    fn headline_if(self, headline: bool) -> Self;
    fn lower(self) -> Self;
    fn higher(self) -> Self;
    /// Marks what one iteration takes: less is better, unless the unit is a rate.
    fn cost(self) -> Self;
    /// Marks a figure that only describes the run, such as how long it was told to last.
    fn neutral(self) -> Self;
}

impl MetricExt for Metric {
    fn headline_if(self, headline: bool) -> Self {
        Self { gate: headline, ..self }
    }

    fn lower(self) -> Self {
        self.better(Better::Lower)
    }

    fn higher(self) -> Self {
        self.better(Better::Higher)
    }

    fn cost(self) -> Self {
        Self { better: self.better.or(Some(Better::Lower)), ..self }
    }

    fn neutral(self) -> Self {
        Self { better: None, ..self }
    }
}
