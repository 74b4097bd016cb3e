//! Why a verdict is what it is, where the numbers do not say. A result keeps the words, as a metric's `note`.

use std::fmt;

use super::{doubt::WaysOut, text::count};

/// Noise is a standard deviation, and a threshold a fraction.
#[derive(Debug, Clone, PartialEq)]
pub enum Reason {
    BelowMinimum(String),
    AboveMaximum(String),
    UnitChanged {
        from: String,
        to: String,
    },
    NotANumber,
    /// The two sides measured different work, or on different hardware.
    NotComparable(String),
    NotExact,
    WithinError,
    /// By this fraction.
    CountsDisagree(f64),

    TooFewPairs {
        pairs: usize,
        ways_out: WaysOut,
    },
    BudgetSpent {
        pairs: usize,
        noise: f64,
        ways_out: WaysOut,
    },
    TooNoisy {
        pairs: usize,
        noise: f64,
        threshold: f64,
        ways_out: WaysOut,
    },
    NearThreshold {
        pairs: usize,
        threshold: f64,
        ways_out: WaysOut,
    },
    /// In every run in turn, and not in the duets.
    WorseAlone,
    RegressedAlone,
    RegressedInDuets,
    /// Worse in every pair, but they are too few to rule out a slow mode.
    TooFewToConfirm {
        pairs: usize,
    },
    OftenMissing {
        present: usize,
        pairs: usize,
    },
    DoesNotGate {
        pairs: usize,
    },
    /// Another metric has decided the check.
    StoppedEarly,
    BaseFailed {
        pairs: usize,
    },

    SingleRun,
    RunsDisagree,
    FollowsStep,
    NearStep,
    MayUndoGain,
    BaseMovedToo,
    BaseNotChecked,
    FewRecords {
        records: usize,
    },
    NoisyRecords {
        noise: f64,
        threshold: f64,
        ways_out: WaysOut,
    },

    TooFewSamples {
        needed: usize,
        metrics: usize,
    },
    MayBeChance {
        metrics: usize,
    },
    NoisySamples,
}

impl fmt::Display for Reason {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const FOLLOWS_STEP: &str = "the newest recorded run had already moved this way";
        let in_pairs = |pairs: &usize| count(*pairs, "pair");
        let percent = |fraction: &f64| format!("{}%", (fraction * 1e11).round() / 1e9);
        let spread = |noise: &f64| match *noise > 1.0 {
            true => "more than their own size".to_owned(),
            false => format!("±{:.1}%", noise * 100.0),
        };
        match self {
            Self::BelowMinimum(limit) => write!(out, "below the minimum of {limit}"),
            Self::AboveMaximum(limit) => write!(out, "above the maximum of {limit}"),
            Self::UnitChanged { from, to } => write!(out, "its unit changed from `{from}` to `{to}`"),
            Self::NotANumber => write!(out, "one side's value is not a number"),
            Self::NotComparable(why) => write!(out, "{why}"),
            Self::WithinError => write!(out, "its standard error is too large to tell; evaluate more samples"),
            Self::NotExact => write!(out, "it is marked `exact`, yet its value differed from run to run"),
            Self::CountsDisagree(apart) => write!(
                out,
                "two counts of one side differ by {:.2}%, so its work depends on the clock, on threads or on chance; \
                 give the harness a fixed number of iterations and a fixed seed, or remove `measure`",
                apart * 100.0
            ),
            Self::TooFewPairs { pairs, ways_out } => {
                write!(
                    out,
                    "the runs stopped after {}, since the budget has no room for a verdict; {ways_out}",
                    in_pairs(pairs)
                )
            }
            Self::BudgetSpent { pairs, noise, ways_out } => {
                write!(out, "the budget ran out after {} that vary by {}; {ways_out}", in_pairs(pairs), spread(noise))
            }
            Self::TooNoisy { pairs, noise, threshold, ways_out } => write!(
                out,
                "{} vary by {}, too much for a {} threshold within the budget; {ways_out}",
                in_pairs(pairs),
                spread(noise),
                percent(threshold)
            ),
            Self::NearThreshold { pairs, threshold, ways_out } => write!(
                out,
                "after {} the change is too near the {} threshold to say which side it is on; {ways_out}",
                in_pairs(pairs),
                percent(threshold)
            ),
            Self::WorseAlone => write!(
                out,
                "it is not worse in the duets, but was each time it ran alone, as after an added wait; \
                 a larger `budget` or `compare: paired` would settle it"
            ),
            Self::RegressedAlone => {
                write!(out, "only its runs in turn show this, as after an added wait or a loss of parallelism")
            }
            Self::RegressedInDuets => {
                write!(out, "it is worse in the duets, and the pairs in turn could not settle it; raise `budget`")
            }
            Self::TooFewToConfirm { pairs } => {
                write!(out, "it is worse in each of {}, too few to be sure; raise `budget`", in_pairs(pairs))
            }
            Self::OftenMissing { present, pairs } => {
                write!(out, "both sides reported it in only {present} of {}", in_pairs(pairs))
            }
            Self::DoesNotGate { pairs } => write!(
                out,
                "it does not gate, so the runs stopped after {}; `gate: true` would wait for it",
                in_pairs(pairs)
            ),
            Self::StoppedEarly => write!(out, "the runs stopped early, since another metric already fails the check"),
            Self::BaseFailed { pairs } => write!(out, "the base kept failing after {}", in_pairs(pairs)),
            Self::SingleRun => write!(out, "one run cannot be told from an outlier; measure again to be sure"),
            Self::RunsDisagree => {
                write!(out, "not all of its runs show the change; raise `repeat`, or use `compare: paired`")
            }
            Self::FollowsStep => write!(out, "{FOLLOWS_STEP}"),
            Self::NearStep => write!(out, "{FOLLOWS_STEP}; `compare: paired` would tell"),
            Self::MayUndoGain => write!(
                out,
                "only the newest recorded run was this good; another run of the base, or `compare: paired`, would tell"
            ),
            Self::BaseMovedToo => write!(out, "it is worse than the recorded runs, but so is the base on this machine"),
            Self::BaseNotChecked => write!(
                out,
                "it is worse than the recorded runs, and the `budget` has no room to see whether the base is too"
            ),
            Self::FewRecords { records } => write!(
                out,
                "with {} only a large change shows; record more, or use `compare: paired`",
                count(*records, "recorded run")
            ),
            Self::NoisyRecords { noise, threshold, ways_out } => write!(
                out,
                "recorded runs vary by {}, so a {} change is neither shown nor ruled out; {ways_out}",
                spread(noise),
                percent(threshold)
            ),
            Self::TooFewSamples { needed, metrics } => {
                write!(
                    out,
                    "too few samples; it takes {needed} a side to show a change among {}",
                    count(*metrics, "metric")
                )
            }
            Self::MayBeChance { metrics } => {
                write!(out, "among {} this may be chance; more samples would tell", count(*metrics, "metric"))
            }
            Self::NoisySamples => write!(out, "its samples vary too much to tell; more would help"),
        }
    }
}

/// Why a benchmark's duets were set aside.
#[derive(Debug, Clone, PartialEq)]
pub enum BlindSpot {
    Waiting {
        is_of_head: bool,
    },
    /// How many CPUs each side keeps busy.
    Parallelism {
        base: f64,
        head: f64,
    },
    MissingMetric(String),
    Failure(String),
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the sides were compared in turn and not as a duet, since ")?;
        match self {
            Self::Waiting { is_of_head } => {
                let side = if *is_of_head { "head" } else { "base" };
                write!(out, "the {side} spends more of its time waiting, which a duet cannot judge")
            }
            Self::Parallelism { base, head } => {
                write!(out, "the base keeps {base:.2} CPUs busy and the head {head:.2}, which a duet cannot judge")
            }
            Self::MissingMetric(title) => write!(out, "on one core they do not report `{title}`"),
            Self::Failure(problem) => {
                write!(out, "they fail when run at once on one core, perhaps over a port or a file: {problem}")
            }
        }
    }
}
