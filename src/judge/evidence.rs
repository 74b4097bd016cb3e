//! All that a comparison has found out so far, and what that cost.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use super::{
    counts,
    cpu_use::{CpuUse, CpuUses},
    method::Compare,
    pairs::Pairs,
    records::{History, Records},
    rules::Rules,
    runs::{self, Key, Run},
    spending::Spending,
};
use crate::model::{
    acceptance::Accepted,
    budget::Budget,
    failure::Failure,
    metric::Metric,
    verdict::{Status, Verdict},
};

/// A side is given up once it has failed this often in a row.
const MAX_FAILURES_IN_A_ROW: usize = 2;

/// Or once more than this many of its attempts have failed, and more than this share.
const TOLERATED_FAILURES: usize = 2;
const TOLERATED_FAILURE_SHARE: f64 = 0.2;

/// What is fixed before a comparison starts.
#[derive(Debug, Clone, Default)]
pub struct Policy {
    pub compare: Compare,
    pub rules: Rules,
    pub budget: Budget,
    /// How many runs make one measurement outside plain pairs.
    pub repeat: u32,
    /// How many benchmarks the whole check has, over all its jobs. They share its allowance of false alarms.
    pub check_size: usize,
    /// An accepted regression does not end the measuring, as another would.
    pub accepted: Accepted,
    /// There is a base that could be measured on this machine.
    pub has_base: bool,
    /// Each measurement starts a service.
    pub has_service: bool,
    /// The labels of a sweep's cases, each of which can be measured without the rest. Empty for a plain benchmark.
    pub cases: Vec<String>,
    /// Nothing stands in the way of `compare: duet`.
    pub could_duet: bool,
    /// `compare: auto` may look at history.
    pub has_history: bool,
    /// The change has landed, so a regression that is not named now is never listed as standing.
    pub has_landed: bool,
    /// Metrics that pairs have judged are shown with their recorded values.
    pub shows_trends: bool,
}

impl Policy {
    /// Whether `metric`, if it has regressed, fails nothing.
    pub(super) fn accepts(&self, metric: &Metric) -> bool {
        self.accepted.covers(&Metric { verdict: Some(Verdict::Regressed), ..metric.clone() })
    }
}

/// Some runs of one revision in a row.
#[derive(Debug, Clone, Default)]
pub struct Measurement {
    pub runs: Vec<Run>,
    /// How long one further run would take, with the start of any service that it needs.
    pub pace: Duration,
    /// Of all its runs together.
    pub cpu_uses: CpuUses,
    /// The further runs that were made to see whether a count repeats.
    pub recounts: u32,
    /// The labels of the cases that have failed on this revision, and will not be run again.
    pub failed_cases: Vec<String>,
}

/// How a revision's benchmark stands to the head's.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Counterpart {
    /// It measures the same work, but for the cases whose labels are listed, each with the reason.
    Comparable { except: Vec<(String, String)> },
    /// The revision has no definition of it, and is tried with the head's. If that keeps failing, it is absent.
    Borrowed,
    /// It measures other work, for this reason.
    Incomparable(String),
    /// The revision has no such benchmark.
    Absent,
}

impl Counterpart {
    pub const SAME: Self = Self::Comparable { except: Vec::new() };

    pub(super) fn why_incomparable(&self, metric: &Metric) -> Option<String> {
        match self {
            Self::Comparable { except } => {
                except.iter().find(|(other, _)| *other == metric.case_label()).map(|(_, why)| why.clone())
            }
            Self::Incomparable(why) => Some(why.clone()),
            Self::Borrowed | Self::Absent => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Base {
    Unavailable,
    Unopened,
    Open(Counterpart),
    /// Its first run was cut short, as the budget could not have paid for enough of them.
    TooSlow,
    /// It was given up. The pairs from before still count.
    Failed,
}

/// The attempts to run one side, or one of its cases.
#[derive(Debug, Clone, Default)]
pub struct Attempts {
    pub successes: usize,
    pub failures: Vec<Failure>,
    failures_in_a_row: usize,
}

impl Attempts {
    pub fn succeed(&mut self) {
        self.successes += 1;
        self.failures_in_a_row = 0;
    }

    /// Notes a failure, and returns whether another attempt is worth making. One that timed out is too costly to repeat.
    pub fn fail(&mut self, failure: &Failure) -> bool {
        self.failures.push(failure.clone());
        self.failures_in_a_row += 1;
        let share = self.failures.len() as f64 / (self.failures.len() + self.successes) as f64;
        failure.status != Status::TimedOut
            && self.failures_in_a_row < MAX_FAILURES_IN_A_ROW
            && (self.failures.len() <= TOLERATED_FAILURES || share <= TOLERATED_FAILURE_SHARE)
    }
}

#[derive(Debug, Clone)]
pub struct Evidence {
    pub(super) policy: Policy,
    pub(super) base: Base,
    /// `None` until it has been asked for.
    pub(super) history: Option<History>,
    /// The head's runs outside pairs.
    pub(super) head_runs: Vec<Run>,
    pub(super) head_pace: Duration,
    /// The pace of the base's run outside pairs, if it has made one.
    pub(super) base_pace: Option<Duration>,
    pub(super) pairs: Pairs,
    pub(super) duets: Pairs,
    /// The runs of both sides that were completed, each once.
    pub(super) runs: u32,
    /// That of the head's runs outside duets, with how many those are.
    pub(super) head_cpu_use: Option<(CpuUse, usize)>,
    /// The counts that did not repeat, with how far apart they were.
    pub(super) unrepeatable: HashMap<Key, f64>,
    /// The head's runs outside pairs stand in the first pair too.
    pub(super) is_head_reused: bool,
    /// Several pairs have come from one start of each side's service.
    pub(super) has_shared_starts: bool,
    /// The head's cases that failed are forgotten, as if they had never run.
    pub(super) failed_on_head: HashSet<String>,
    pub(super) failed_on_base: HashSet<String>,
    pub(super) spending: Spending,
    pub(super) head_attempts: Attempts,
    pub(super) base_attempts: Attempts,
    pub(super) duet_attempts: Attempts,
    pub(super) has_given_up_duets: bool,
}

impl Evidence {
    pub fn new(policy: Policy) -> Self {
        Self {
            base: if policy.has_base { Base::Unopened } else { Base::Unavailable },
            history: None,
            head_runs: Vec::new(),
            head_pace: Duration::ZERO,
            base_pace: None,
            pairs: Pairs::default(),
            duets: Pairs::of_duets(),
            runs: 0,
            head_cpu_use: None,
            unrepeatable: HashMap::new(),
            is_head_reused: false,
            has_shared_starts: false,
            failed_on_head: HashSet::new(),
            failed_on_base: HashSet::new(),
            spending: Spending::new(policy.budget),
            head_attempts: Attempts::default(),
            base_attempts: Attempts::default(),
            duet_attempts: Attempts::default(),
            has_given_up_duets: false,
            policy,
        }
    }

    /// Returns the head's metrics, each as it was first reported.
    pub fn head_metrics(&self) -> Vec<Metric> {
        match self.pairs.count {
            0 => runs::merge(&self.head_runs),
            _ => self.pairs.tracks.values().map(|track| track.first.clone()).collect(),
        }
    }

    /// Takes `None` if there is no history to read.
    pub fn add_history(&mut self, records: Option<Records>) {
        self.history = Some(History::new(records, &self.head_metrics()));
    }

    pub fn base_opened(&mut self, counterpart: Counterpart) {
        self.base_attempts.failures_in_a_row = 0;
        self.base = Base::Open(counterpart);
    }

    pub fn add_head(&mut self, measurement: Measurement) {
        self.note_head(&measurement);
        self.head_pace = measurement.pace;
        self.head_runs.extend(measurement.runs);
        self.forget_failed_cases();
    }

    /// Takes the base's pace from a run that had a time limit, or `None` if that limit cut it short.
    pub fn add_base_pace(&mut self, pace: Option<Duration>) {
        self.base_pace = pace;
        match pace {
            Some(_) => self.base_attempts.succeed(),
            None => self.base = Base::TooSlow,
        }
    }

    /// Makes a pair of the base's measurement and the head's runs so far. `cases` are those that the base was asked for.
    pub fn add_base(&mut self, base: &Measurement, cases: Option<&[String]>) {
        self.is_head_reused = true;
        self.note_base(base);
        let is_left_out = |label| self.policy.cases.contains(&label) && cases.is_some_and(|it| !it.contains(&label));
        let mut head = runs::merge(&self.head_runs);
        head.retain(|metric| !is_left_out(metric.case_label()));
        self.push_pair(&runs::merge(&base.runs), &head);
    }

    /// Shares the runs of both sides out among so many `pairs`.
    pub fn add_pairs(&mut self, base: &Measurement, head: &Measurement, pairs: u32) {
        self.note_base(base);
        self.note_head(head);
        self.has_shared_starts |= pairs > 1;
        let size = (head.runs.len() / pairs as usize).max(1);
        for (base, head) in base.runs.chunks(size).zip(head.runs.chunks(size)) {
            self.push_pair(&runs::merge(base), &runs::merge(head));
        }
        self.pairs.push_cpu_uses(&base.cpu_uses, &head.cpu_uses);
        self.forget_failed_cases();
    }

    fn forget_failed_cases(&mut self) {
        if !self.failed_on_head.is_empty() {
            let is_kept = |metric: &Metric| !self.failed_on_head.contains(&metric.case_label());
            self.head_runs.iter_mut().for_each(|run| run.retain(is_kept));
            self.pairs.retain(is_kept);
            self.duets.retain(is_kept);
        }
    }

    /// Whether the case of `metric` cannot be run on the base.
    pub(super) fn has_failed_on_base(&self, metric: &Metric) -> bool {
        !self.failed_on_base.is_empty() && self.failed_on_base.contains(&metric.case_label())
    }

    pub fn add_duet(&mut self, base: &Measurement, head: &Measurement) {
        self.duet_attempts.succeed();
        self.runs += 2;
        if let Base::Open(counterpart) = &self.base {
            self.duets.push(&runs::merge(&base.runs), &runs::merge(&head.runs), &self.policy, counterpart);
        }
        self.duets.push_cpu_uses(&base.cpu_uses, &head.cpu_uses);
    }

    fn note_head(&mut self, measurement: &Measurement) {
        self.head_attempts.succeed();
        self.failed_on_head.extend(measurement.failed_cases.iter().cloned());
        self.note(measurement);
        if let Some(new) = measurement.cpu_uses.values().copied().reduce(|sum, next| sum + next) {
            let (all, runs) = self.head_cpu_use.map_or((new, 0), |(earlier, runs)| (earlier + new, runs));
            self.head_cpu_use = Some((all, runs + measurement.runs.len()));
        }
    }

    fn note_base(&mut self, measurement: &Measurement) {
        self.base_attempts.succeed();
        self.failed_on_base.extend(measurement.failed_cases.iter().cloned());
        self.note(measurement);
    }

    fn note(&mut self, measurement: &Measurement) {
        self.runs += measurement.runs.len() as u32 + measurement.recounts;
        self.spending.count_runs(measurement.recounts);
        let rules = &self.policy.rules;
        for run in measurement.runs.iter().filter(|run| run.iter().any(|metric| rules.is_count(metric))) {
            let apart = |(key, metric)| Some((key, counts::disagreement(metric).filter(|_| rules.is_count(metric))?));
            self.unrepeatable.extend(Key::all(run).into_iter().zip(run).filter_map(apart));
        }
    }

    fn push_pair(&mut self, base: &[Metric], head: &[Metric]) {
        if let Base::Open(counterpart) = &self.base {
            self.pairs.push(base, head, &self.policy, counterpart);
        }
    }

    /// Keeps a measurement of the head that lost its pair, if the head has none of its own yet.
    pub fn add_unpaired_head(&mut self, measurement: Measurement) {
        if self.head_runs.is_empty() && self.pairs.count == 0 {
            self.add_head(measurement);
        }
    }

    /// Charges an attempt at a pair to the budget. `base_pace` is `None` if the pair was not completed.
    pub fn spend(&mut self, took: Duration, on_base: Duration, base_pace: Option<Duration>) {
        self.spending.spend(took, on_base, base_pace);
    }

    /// Charges `runs` to the budget, before they start.
    pub fn count_runs(&mut self, runs: u32) {
        self.spending.count_runs(runs);
    }

    /// Notes that a duet failed. Each side has worked alone, so neither is blamed.
    pub fn duet_failed(&mut self, failure: &Failure) {
        self.has_given_up_duets = !self.duet_attempts.fail(failure);
    }

    /// Notes that the base failed to open or to run, after `took`.
    pub fn base_failed(&mut self, failure: &Failure, took: Duration) {
        if !self.base_attempts.fail(failure) || self.spending.is_exceeded_by(took) {
            let never_worked = self.base == Base::Open(Counterpart::Borrowed) && self.base_attempts.successes == 0;
            let is_absent = never_worked && failure.status != Status::TimedOut;
            self.base = if is_absent { Base::Open(Counterpart::Absent) } else { Base::Failed };
        }
    }

    /// Notes that a run of the head failed, and returns whether to go on. A head that has never worked is broken.
    pub fn head_failed(&mut self, failure: &Failure) -> bool {
        self.head_attempts.fail(failure) && (self.head_attempts.successes > 0)
    }
}
