//! The ways to compare. Each says what to measure next, and what the evidence comes to.

mod auto;
mod control;
mod duet;
mod history;
mod limits_only;
mod not_compared;
mod paired;
mod progress;
mod state;

use std::{collections::HashSet, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::progress::{Progress, progress};
use super::{
    evidence::{Base, Counterpart, Evidence, Measurement, Policy},
    records::Records,
    runs::{self, Key, Run},
};
use crate::model::{
    metric::{Better, Metric},
    reason::Reason,
    result::Conditions,
    text,
    verdict::{self, NotCompared, Verdict},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Compare {
    /// Pairs if there is no service and they fit the budget; otherwise history.
    #[default]
    Auto,
    /// The base and the head in turn, on one machine.
    Paired,
    /// The base and the head at once on one core, which sees through a noisy machine.
    Duet,
    /// Recorded runs of the base branch. The base runs only to confirm a regression.
    History,
    /// Nothing but `min` and `max`.
    None,
}

impl Compare {
    fn method(self) -> &'static dyn Method {
        match self {
            Self::Auto => &auto::Auto,
            Self::Paired => &paired::Paired,
            Self::Duet => &duet::Duet,
            Self::History => &history::AgainstHistory,
            Self::None => &limits_only::LimitsOnly,
        }
    }
}

/// A way to compare. Both functions are pure, so that a simulation can drive the rule that users get.
trait Method {
    fn next_action(&self, evidence: &Evidence) -> Action;

    /// Returns the labels of the cases that the next measurement is for, or `None` if it is for all.
    fn cases_in_doubt(&self, _evidence: &Evidence) -> Option<HashSet<String>> {
        None
    }

    /// Returns the head's metrics with their verdicts.
    fn judge(&self, evidence: &Evidence) -> Judgement;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    ReadHistory,
    /// Check the base out, and run its `setup`.
    OpenBase,
    MeasureHead {
        runs: u32,
    },
    /// Measure the base alone, to make a pair with the head's runs so far.
    MeasureBase {
        runs: u32,
    },
    /// Run the base once only to learn its pace, and cut it short after `limit`.
    TimeBase {
        limit: Duration,
    },
    /// Measure each side, in the order that a coin gives.
    MeasurePair {
        runs: u32,
    },
    /// As [`Self::MeasurePair`], but with the runs of several `pairs` from one start of each side's service.
    MeasurePairs {
        pairs: u32,
        runs: u32,
    },
    /// Run both sides at once on one core.
    MeasureDuet,
    Stop,
}

impl Action {
    /// Returns how many measured runs it makes.
    fn runs(self) -> u32 {
        match self {
            Self::ReadHistory | Self::OpenBase | Self::Stop => 0,
            Self::TimeBase { .. } => 1,
            Self::MeasureHead { runs } | Self::MeasureBase { runs } => runs,
            Self::MeasurePair { runs } => 2 * runs,
            Self::MeasurePairs { pairs, runs } => 2 * pairs * runs,
            Self::MeasureDuet => 2,
        }
    }
}

/// What a comparison comes to.
#[derive(Debug, Clone, Default)]
pub struct Judgement {
    pub verdict: Option<Verdict>,
    pub method: Option<verdict::Method>,
    pub not_compared: Option<NotCompared>,
    pub metrics: Vec<Metric>,
    /// The titles of the base's gating metrics that the head no longer reports.
    pub gone: Vec<String>,
    pub warnings: Vec<String>,
    /// The runs that count, on both sides.
    pub runs: u32,
    pub conditions: Option<Conditions>,
    /// History had a say in the verdicts.
    pub used_history: bool,
}

/// Says what to do next, given the evidence and its cost so far.
pub fn next_action(evidence: &Evidence) -> Action {
    let action = match evidence.policy.compare.method().next_action(evidence) {
        action if evidence.spending.has_room_for(action.runs()) => action,
        // There must be a value to report.
        _ if evidence.head_attempts.successes == 0 => Action::MeasureHead { runs: 1 },
        _ => Action::Stop,
    };
    let Evidence { policy, failed_on_head, .. } = evidence;
    let is_nothing_left = !failed_on_head.is_empty() && failed_on_head.len() == policy.cases.len();
    match action {
        _ if is_nothing_left => Action::Stop,
        Action::Stop if evidence.policy.shows_trends && evidence.history.is_none() && evidence.pairs.count > 0 => {
            Action::ReadHistory
        }
        action => action,
    }
}

/// Returns the labels of the cases that [`next_action`] is for, or `None` if it is for all.
pub fn cases_to_measure(evidence: &Evidence) -> Option<Vec<String>> {
    let all = Some(&evidence.policy.cases).filter(|all| !all.is_empty())?;
    let in_doubt = evidence.policy.compare.method().cases_in_doubt(evidence);
    let working = all.iter().filter(|case| !evidence.failed_on_head.contains(*case));
    let mut cases =
        Vec::from_iter(working.clone().filter(|case| in_doubt.as_ref().is_none_or(|it| it.contains(*case))));
    // A doubt about the service's own start takes only one case.
    cases.extend(working.take(cases.is_empty().into()));
    (cases.len() < all.len()).then(|| cases.into_iter().cloned().collect())
}

/// Judges the evidence, and holds each value to its limits.
pub fn conclude(evidence: &Evidence) -> Judgement {
    let Judgement { mut metrics, method, gone, warnings, used_history, .. } =
        evidence.policy.compare.method().judge(evidence);
    metrics.iter_mut().for_each(say_what_is_ruled_out);
    let mut not_compared = not_compared::reason(evidence, &metrics);
    // A case that fails on the base is not new.
    for metric in metrics.iter_mut().filter(|it| it.verdict == Some(Verdict::New) && evidence.has_failed_on_base(it)) {
        metric.verdict = None;
        not_compared = not_compared.or(metric.gate.then_some(NotCompared::BaseFailed));
    }
    if distrust_counts(evidence, &mut metrics) {
        not_compared = Some(NotCompared::Unrepeatable);
    }
    let method = method.filter(|_| metrics.iter().any(|metric| metric.change.is_some() || metric.is_worse()));
    if let Some(records) = evidence.history.as_ref().and_then(|history| history.records.as_ref()) {
        records.add_trends(&mut metrics);
    }
    evidence.policy.rules.check_bounds(&mut metrics);
    let warnings = failure_warnings(evidence).chain(runs::gone_warning(&gone, &metrics)).chain(warnings);
    let warnings = warnings.chain(not_compared::warning(not_compared, evidence)).collect();
    let conditions = evidence.head_cpu_use.and_then(|(cpu_use, runs)| cpu_use.conditions(runs));
    // Against a budget of time, a run that only gave the pace is no measurement.
    let is_pace_apart = evidence.pairs.count > 0
        && !evidence.is_head_reused
        && !used_history
        && evidence.policy.budget.runs().is_none();
    let runs = evidence.runs - if is_pace_apart { evidence.head_runs.len() as u32 } else { 0 };
    let verdict = runs::overall(&metrics);
    Judgement { verdict, method, not_compared, metrics, gone, warnings, runs, conditions, used_history }
}

/// Leads the note of an `inconclusive` with the worst change that is still plausible.
fn say_what_is_ruled_out(metric: &mut Metric) {
    if let (Some(Verdict::Inconclusive), Some(worst), Some(note)) = (metric.verdict, metric.worst_case(), &metric.note)
    {
        let rounded =
            if metric.better == Some(Better::Lower) { (worst * 100.0).ceil() } else { (worst * 100.0).floor() };
        metric.note = Some(format!("no worse than {:+}%: {note}", rounded + 0.0));
    }
}

/// Takes the verdict from each count that did not repeat, and returns whether there was one.
fn distrust_counts(evidence: &Evidence, metrics: &mut [Metric]) -> bool {
    if evidence.unrepeatable.is_empty() {
        return false;
    }
    for (key, metric) in Key::all(metrics).iter().zip(metrics) {
        if let Some(apart) = evidence.unrepeatable.get(key) {
            runs::set_verdict(metric, Verdict::Inconclusive, Some(Reason::CountsDisagree(*apart)));
        }
    }
    true
}

/// Judges one run that cannot be repeated, so a suspect stays one. `policy` must have no base.
pub fn conclude_once(policy: Policy, run: Run, records: Option<Records>) -> Judgement {
    let mut evidence = Evidence::new(Policy { repeat: 1, ..policy });
    evidence.add_head(Measurement { runs: vec![run], ..Measurement::default() });
    evidence.add_history(records);
    conclude(&evidence)
}

/// Tells of every run that failed without failing the benchmark.
fn failure_warnings(evidence: &Evidence) -> impl Iterator<Item = String> {
    let (head, base) = (&evidence.head_attempts, &evidence.base_attempts);
    let times = |failures: usize| if failures == 1 { "once".to_owned() } else { text::count(failures, "time") };
    let of_base = base.failures.last().map(|failure| match &evidence.base {
        Base::Open(Counterpart::Absent) => {
            format!("the base has no such benchmark, and the head's definition failed there: {}", failure.summary())
        }
        Base::Failed if evidence.pairs.count == 0 => format!("the base could not be measured: {}", failure.summary()),
        Base::Failed => {
            let pairs = text::count(evidence.pairs.count, "pair");
            format!("the base could not be measured after {pairs}, which still count: {}", failure.summary())
        }
        _ => format!("the base failed {}, and was tried again: {}", times(base.failures.len()), failure.summary()),
    });
    let of_head = head.failures.last().map(|failure| {
        format!("the head failed {}, and was tried again: {}", times(head.failures.len()), failure.summary())
    });
    let duets = &evidence.duet_attempts.failures;
    let of_duets = duets
        .last()
        .filter(|_| !evidence.has_given_up_duets)
        .map(|failure| format!("a duet failed {}, and was tried again: {}", times(duets.len()), failure.summary()));
    of_base.into_iter().chain(of_head).chain(of_duets)
}
