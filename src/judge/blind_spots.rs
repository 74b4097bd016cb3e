//! Notices the changes that a duet cannot judge: those in waiting, and in the use of several cores.

use statrs::statistics::Statistics;

use super::{
    cpu_use::CpuUse,
    scale::{log_ratio, students_quantile},
};
use crate::model::{metric::median, reason::BlindSpot};

/// Fewer pairs say too little about how the sides use the processors.
pub const PAIRS_TO_TELL: usize = 3;

/// In a duet, a wait of the threshold's length lowers the head's share of the core by a half to a third of that.
const SHARE_OF_THRESHOLD: f64 = 0.25;

/// The t statistic of the shares' difference. High, since it is looked at after every duet.
const MIN_T: f64 = 5.0;

/// Among few duets it must be higher still, so that one look at all cases errs at most this often.
const FALSE_FINDINGS: f64 = 0.002;

/// Alone, the sides' parallelism must differ by this factor. A collector's threads make it vary by less.
const MIN_PARALLELISM_RATIO: f64 = 1.3;

/// The base's use and the head's, in one pair.
pub type Uses = [CpuUse; 2];

/// Looks at one case's pairs in turn.
pub fn parallelism(alone: &[Uses]) -> Option<BlindSpot> {
    (alone.len() >= PAIRS_TO_TELL && may_differ_in_parallelism(alone)).then(|| {
        let [base, head] = [0, 1].map(|side| median(&Vec::from_iter(alone.iter().map(|it| it[side].parallelism()))));
        BlindSpot::Parallelism { base, head }
    })
}

/// Looks at the duets of one of so many `cases`. `threshold` is a log ratio.
pub fn waiting(duets: &[Uses], cases: usize, threshold: f64) -> Option<BlindSpot> {
    // Two sides that always want the core get equal shares of it, however much work each has.
    let shares: Vec<_> = duets.iter().map(|[base, head]| log_ratio(base.share(), head.share())).collect();
    let (count, usual) = (shares.len() as f64, median(&shares));
    let min_t = || students_quantile(count - 1.0, 1.0 - FALSE_FINDINGS / 2.0 / cases as f64).max(MIN_T);
    let differs = shares.len() > PAIRS_TO_TELL
        && usual.abs() >= SHARE_OF_THRESHOLD * threshold
        && shares.iter().mean().abs() >= min_t() * shares.iter().std_dev() / count.sqrt();
    differs.then_some(BlindSpot::Waiting { is_of_head: usual < 0.0 })
}

/// Whether the first few pairs in turn, as far as they have run, all show one side keeping more CPUs busy.
pub fn may_differ_in_parallelism(alone: &[Uses]) -> bool {
    let ratios =
        || alone.iter().take(PAIRS_TO_TELL).map(|[base, head]| log_ratio(base.parallelism(), head.parallelism()));
    !alone.is_empty() && [1.0, -1.0].iter().any(|sign| ratios().all(|ratio| ratio * sign >= MIN_PARALLELISM_RATIO.ln()))
}
