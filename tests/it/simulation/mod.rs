//! How often the verdicts err. The shipped rule is driven with scripted revisions, a fake clock and seeded noise.
//!
//! `docs/background/error-rates.md` has the figures, and the command that prints them.

mod bisection;
mod change_points;
mod duet;
mod few_runs;
mod history;
mod machine;
mod pairs;
mod spending;
mod targets;
mod trial;
mod whole_check;
