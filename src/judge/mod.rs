//! From numbers to verdicts, and the decision of what to measure next. No I/O.
//!
//! `docs/verdicts.md` gives the methods in plain words, and `tests/it/simulation` measures how often they err.

mod change_points;
mod evidence;
mod martingale;
mod method;
mod paired;
mod recorded;
mod records;
mod rules;
mod runs;
mod scale;
mod threshold;

pub use change_points::{Step, steps};
pub use evidence::{Counterpart, Evidence, Measurement, Policy};
pub use method::{Action, Compare, Judgement, conclude, conclude_once, next_action};
pub use recorded::{RECORDS_USED, noise};
pub use records::{Records, Series};
pub use rules::{Rule, Rules};
pub use runs::{Key, Run, overall};
pub use scale::change;
pub use threshold::Threshold;
