//! How often the verdicts err. The shipped rule is driven with scripted revisions, a fake clock and seeded noise.
//!
//! `BENCH_TRIALS=10000 cargo test --release --test it simulation -- --nocapture` prints the figures in `docs/verdicts.md`.

mod change_points;
mod history;
mod machine;
mod pairs;
mod targets;
mod trial;
