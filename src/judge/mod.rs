//! From numbers to verdicts, and the decision of what to measure next. No I/O.
//!
//! `docs/background/methods.md` gives the methods in plain words, and `tests/it/simulation` measures how often they err.

pub mod bisection;
mod blind_spots;
mod change_points;
pub mod counts;
mod cpu_use;
mod evidence;
mod few_runs;
mod forecast;
mod history_test;
mod level;
mod lineage;
mod mann_whitney;
mod martingale;
mod method;
mod paired_test;
mod pairs;
mod rank_test;
mod records;
mod rules;
mod runs;
mod scale;
pub mod search;
mod significance;
mod spending;
mod standard_error;
mod threshold;
mod track;
mod unpaired;

pub use change_points::{Step, steps};
pub use cpu_use::{CpuUse, CpuUses};
pub use evidence::{Attempts, Counterpart, Evidence, Measurement, Policy};
pub use level::{RECORDS_USED, noise};
pub use lineage::{carry_on, successors};
pub use mann_whitney::median_interval;
pub use method::{
    Action, Compare, Judgement, Progress, cases_to_measure, conclude, conclude_once, next_action, progress,
};
pub use records::{Records, Series};
pub use rules::{Rule, Rules};
pub use runs::{Key, Run, merge, overall};
pub use scale::change;
pub use threshold::Threshold;
pub use unpaired::judge_unpaired;
