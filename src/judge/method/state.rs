//! Where the pairs stand: each metric's verdict so far, and whether one more pair can help.

use super::{Compare, duet};
use crate::{
    judge::{
        evidence::{Base, Evidence},
        few_runs::{FewRunsTest, Prior},
        history_test::{HistoryTest, Multiplicity},
        paired_test::{MIN_PAIRS_TO_CLEAR, PairedTest, Standard},
        pairs::Pairs,
        records::History,
        runs::set_verdict,
        significance::MIN_PAIRS_TO_ALARM,
        spending::{MAX_PAIRS, Spending},
        threshold::Threshold,
        track::Track,
    },
    model::{
        doubt::WaysOut,
        metric::Metric,
        reason::Reason,
        verdict::{Method, Verdict},
    },
};

/// With room for this many pairs, the tests that assume little decide most changes at 3% noise.
pub const AMPLE_PAIRS: usize = 10;

/// A metric is no longer waited for once more than this many pairs have gone by for each one that had it.
const MAX_PAIRS_FOR_EACH_VALUE: usize = 6;

/// A forecast is a mean. This many times its pairs settle most doubts, by simulation.
const FORECAST_MARGIN: f64 = 2.0;

static ASSUMED_PRIOR: Prior = Prior::ASSUMED;

pub struct State<'a> {
    evidence: &'a Evidence,
    pub pairs: &'a Pairs,
    /// `None` also for duets, of whose noise it knows nothing.
    history: Option<&'a History>,
    gating: Standard,
    others: Standard,
    is_red: bool,
    has_few_runs: bool,
    pairs_left: usize,
    /// The account of a suspected regression.
    confirmation: Spending,
    pairs_left_to_confirm: usize,
}

impl<'a> State<'a> {
    /// Returns that of the pairs that ran in turn.
    pub fn of(evidence: &'a Evidence) -> Self {
        Self::new(evidence, &evidence.pairs, evidence.history.as_ref(), duet::is_deciding(evidence))
    }

    pub fn of_duets(evidence: &'a Evidence) -> Self {
        let state = Self::new(evidence, &evidence.duets, None, false);
        Self { is_red: state.is_red || Self::of(evidence).is_red, ..state }
    }

    /// Returns that of the duets or of the pairs in turn, whichever give the verdicts.
    pub fn deciding(evidence: &'a Evidence) -> Self {
        if duet::is_deciding(evidence) { Self::of_duets(evidence) } else { Self::of(evidence) }
    }

    /// Whether the duets by themselves fail the check.
    pub fn are_duets_red(evidence: &'a Evidence) -> bool {
        Self::new(evidence, &evidence.duets, None, false).is_red
    }

    /// Pairs that only watch over duets must not overrule them by a test that assumes anything of the noise.
    fn new(evidence: &'a Evidence, pairs: &'a Pairs, history: Option<&'a History>, is_watch: bool) -> Self {
        let Evidence { policy, spending, .. } = evidence;
        let standards = [true, false].map(|gate| pairs.standard(policy.check_size, gate));
        let [gating, others] = standards.map(|it| Standard { trusts_gross: it.trusts_gross && !is_watch, ..it });
        // A time may double to confirm a suspect, so it needs less room than a count.
        let enough = policy.budget.runs().map_or(MIN_PAIRS_TO_CLEAR, |_| AMPLE_PAIRS.max(gating.alarm.separated_pairs));
        let confirmation = spending.for_confirmation();
        let state = Self {
            evidence,
            pairs,
            history,
            gating,
            others,
            is_red: false,
            has_few_runs: !is_watch && spending.pairs_in_all() < enough,
            pairs_left: spending.pairs_left(),
            pairs_left_to_confirm: confirmation.pairs_left(),
            confirmation,
        };
        Self { is_red: pairs.tracks.values().any(|track| state.fails_check(track)), ..state }
    }

    /// Whether the check fails whatever further pairs show.
    pub fn is_red(&self) -> bool {
        self.is_red
    }

    /// Whether the budget is too small for the tests that assume little.
    pub fn has_few_runs(&self) -> bool {
        self.has_few_runs
    }

    pub fn method(&self) -> Method {
        let is_exact = |track: &Track| self.evidence.policy.rules.is_exact(&track.first);
        let mut gating = self.pairs.tracks.values().filter(|track| track.first.gate).peekable();
        if gating.peek().is_some() && gating.all(is_exact) {
            Method::Exact
        } else if self.has_few_runs {
            Method::FewRuns
        } else {
            Method::Pairs
        }
    }

    pub fn standard(&self, track: &Track) -> Standard {
        if track.first.gate { self.gating } else { self.others }
    }

    pub fn verdict(&self, track: &Track) -> Option<Verdict> {
        let Some(test) = track.test() else { return track.metric().verdict };
        let standard = self.standard(track);
        test.verdict(standard).or_else(|| {
            let by_few_runs = self.few_runs_test(track)?.verdict(standard.alarm);
            by_few_runs.or_else(|| self.is_cleared_by_history(track, test).then_some(Verdict::Unchanged))
        })
    }

    fn few_runs_test<'t>(&'t self, track: &'t Track) -> Option<FewRunsTest<'t>> {
        let prior = self.history.and_then(|history| history.priors.get(&track.key)).unwrap_or(&ASSUMED_PRIOR);
        Some(track.test().filter(|_| self.has_few_runs)?.with_prior(prior))
    }

    /// Whether the head's runs would have needed no pairs for this metric, and the pairs made for others agree.
    fn is_cleared_by_history(&self, track: &Track, test: &PairedTest) -> bool {
        let recorded = self.history.and_then(|history| history.levels.get(&track.key));
        let (Some(recorded), Some(better)) = (recorded, track.first.better) else { return false };
        let (threshold, multiplicity) = (Threshold::of(&track.first), Multiplicity { benchmarks: 1, metrics: 1 });
        self.evidence.policy.compare == Compare::Auto
            && test.median_log_ratio().abs() < threshold.log_ratio()
            && HistoryTest { recorded, better, threshold, multiplicity }.judge(&track.head).verdict
                == Verdict::Unchanged
    }

    fn fails_check(&self, track: &Track) -> bool {
        let policy = &self.evidence.policy;
        // Limits are for values that were measured alone.
        let is_out_of_bounds = || {
            std::ptr::eq(self.pairs, &self.evidence.pairs)
                && track.head.len() >= MIN_PAIRS_TO_CLEAR
                && policy.rules.are_all_out_of_bounds(&track.first, &track.head)
        };
        let is_regressed = || self.verdict(track) == Some(Verdict::Regressed) && !policy.accepts(&track.metric());
        track.first.gate && (is_regressed() || is_out_of_bounds())
    }

    /// Whether any metric that is waited for can use one more pair.
    pub fn wants_pair(&self) -> bool {
        self.awaited().next().is_some()
    }

    /// Returns the metrics that are waited for, and can use one more pair.
    pub fn awaited(&self) -> impl Iterator<Item = &Metric> {
        let any_gates = self.any_gates();
        let open = self.pairs.tests().filter(|(track, _)| self.verdict(track).is_none());
        let awaited = open.filter(move |(track, test)| {
            // A metric that is plainly worse gets the few pairs that name it too.
            let is_nearly_shown = test.is_plainly_worse() && test.pairs() < self.standard(track).alarm.separated_pairs;
            let is_awaited = match (self.is_red, track.first.gate || !any_gates) {
                (false, true) => true,
                (true, true) => is_nearly_shown || self.evidence.policy.has_landed && test.is_separated(),
                (false, false) => is_nearly_shown,
                (true, false) => false,
            };
            is_awaited && !self.is_often_missing(track, test) && self.can_help(track, test)
        });
        awaited.map(|(track, _)| &track.first)
    }

    /// Whether more pairs could decide `test`, and the budget pays for one.
    pub fn can_help(&self, track: &Track, test: &PairedTest) -> bool {
        let standard = self.standard(track);
        let (spending, left) = match track.first.gate && test.is_suspect(standard) {
            true => (&self.confirmation, self.pairs_left_to_confirm),
            false => (&self.evidence.spending, self.pairs_left),
        };
        // The first run's pace may be that of cold caches, so it is no ground for giving up.
        let can_be_decided = self.pairs.count == 1
            || self.has_few_runs
            || test.can_be_decided(left, self.pairs_left_to_confirm, standard);
        left > 0
            && !self.evidence.has_failed_on_base(&track.first)
            && (test.looks_grossly_worse() || !spending.would_overrun())
            && can_be_decided
            && !test.is_too_noisy(left, self.pairs_left_to_confirm, standard)
    }

    /// Whether so few pairs were made that no test had a chance.
    pub fn is_cut_short(&self) -> bool {
        self.pairs.count < if self.has_few_runs { MIN_PAIRS_TO_ALARM } else { MIN_PAIRS_TO_CLEAR }
    }

    fn has_base_failed(&self, track: &Track) -> bool {
        self.evidence.base == Base::Failed || self.evidence.has_failed_on_base(&track.first)
    }

    fn any_gates(&self) -> bool {
        self.pairs.tracks.values().any(|track| track.first.gate)
    }

    fn is_often_missing(&self, track: &Track, test: &PairedTest) -> bool {
        self.pairs.count_for(&track.first) > MAX_PAIRS_FOR_EACH_VALUE * test.pairs()
    }

    /// Returns the metric with its verdict, as if no more pairs were to come.
    pub fn judge(&self, track: &Track) -> Metric {
        let mut metric = track.metric();
        let Some(test) = track.test() else { return metric };
        let (standard, pairs) = (self.standard(track), test.pairs());
        // A time would have been stretched to confirm it.
        let is_unconfirmed = || {
            !self.is_red
                && self.evidence.policy.budget.runs().is_some()
                && self.few_runs_test(track).is_some_and(|it| it.is_suspect(standard.alarm))
        };
        match self.verdict(track) {
            Some(verdict) => set_verdict(&mut metric, verdict, None),
            None if self.has_base_failed(track) && test.is_suspect(standard) => {
                set_verdict(&mut metric, Verdict::Suspect, Some(Reason::BaseFailed { pairs }));
            }
            None if is_unconfirmed() => {
                set_verdict(&mut metric, Verdict::Suspect, Some(Reason::TooFewToConfirm { pairs }))
            }
            None => set_verdict(&mut metric, Verdict::Inconclusive, Some(self.doubt(track, test))),
        }
        metric
    }

    pub fn judge_with_interval(&self, track: &Track) -> Metric {
        let metric = self.judge(track);
        Metric { interval: self.interval(track).or(metric.interval), ..metric }
    }

    pub fn interval(&self, track: &Track) -> Option<[f64; 2]> {
        let test = track.test().filter(|_| track.is_positive())?;
        let [low, high] = match self.few_runs_test(track) {
            Some(few_runs) => few_runs.knows_noise().then(|| test.as_changes(few_runs.interval())),
            None => test.interval(),
        }?;
        // A quicker test may have shown the change's direction before this interval has.
        let has_moved = matches!(self.verdict(track), Some(Verdict::Regressed | Verdict::Improved));
        Some(match test.median_change() {
            _ if !has_moved => [low, high],
            0.0.. => [low.max(0.0), high],
            _ => [low, high.min(0.0)],
        })
    }

    /// Says why there is no verdict.
    fn doubt(&self, track: &Track, test: &PairedTest) -> Reason {
        let (pairs, threshold) = (self.pairs.count_for(&track.first), Threshold::of(&track.first).fraction());
        let noise = test.noise();
        let ways_out = || self.ways_out(track, test);
        if 2 * test.pairs() < pairs {
            Reason::OftenMissing { present: test.pairs(), pairs }
        } else if self.is_red {
            Reason::StoppedEarly
        } else if self.has_base_failed(track) {
            Reason::BaseFailed { pairs }
        } else if !track.first.gate && self.any_gates() {
            Reason::DoesNotGate { pairs }
        } else if self.is_cut_short() {
            Reason::TooFewPairs { pairs, ways_out: WaysOut { more_runs: ways_out().more_runs, ..WaysOut::default() } }
        } else if test.is_near_threshold() {
            Reason::NearThreshold { pairs, threshold, ways_out: ways_out() }
        } else if test.is_too_noisy(self.pairs_left, self.pairs_left_to_confirm, self.standard(track)) {
            Reason::TooNoisy { pairs, noise, threshold, ways_out: ways_out() }
        } else {
            Reason::BudgetSpent { pairs, noise, ways_out: ways_out() }
        }
    }

    fn ways_out(&self, track: &Track, test: &PairedTest) -> WaysOut {
        let (forecast, change, policy) = (test.forecast(), test.likely_change(), &self.evidence.policy);
        let needed = forecast.pairs_to_clear(change).min(forecast.pairs_to_show(change, self.standard(track).alarm));
        let needed = needed * FORECAST_MARGIN;
        let afforded = self.evidence.spending.pairs_in_all().max(test.pairs());
        // Whatever the forecast says, these were not enough.
        let more =
            (needed <= MAX_PAIRS as f64).then(|| (needed as usize).saturating_sub(afforded).max(afforded.div_ceil(2)));
        WaysOut {
            more_runs: more.filter(|_| afforded < MAX_PAIRS).map(|pairs| round_up(2 * pairs)),
            pairs: false,
            duet: policy.could_duet && policy.compare != Compare::Duet,
            threshold: forecast.resolvable_threshold(change, afforded),
        }
    }
}

/// Rounds up to one significant digit, which is all that a forecast has.
fn round_up(count: usize) -> usize {
    count.next_multiple_of(10_usize.pow(count.max(1).ilog10()))
}
