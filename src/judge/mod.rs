//! From numbers to verdicts. No I/O.
//!
//! `docs/verdicts.md` gives the methods in plain words, and `tests/it/simulation.rs` measures how often they err.

mod betting;
mod paired;
mod recorded;
mod rules;
mod runs;
mod scale;
mod steps;
mod threshold;

pub use betting::{Duel, MOST_PAIRS};
pub use paired::Pairs;
pub use recorded::{RECORDS_USED, noise, set_trend};
pub use rules::{Rule, Rules};
pub use runs::{Key, incomparable, lost_metrics, mark_new, merge, overall};
pub use scale::change;
pub use steps::{Step, steps};
pub use threshold::Threshold;
