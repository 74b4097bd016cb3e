//! What a large store costs, beside a small one in the same run.

use std::time::Instant;

use bench_action::{history::Record, model::metric::median};
use jiff::SignedDuration;

use super::*;

const ROUNDS: usize = 15;

fn wide_run(commit: &str, seed: i32) -> BenchResult {
    let metric = |index| Metric::new(format!("metric-{index}"), 1.0 + f64::from(seed * 50 + index).sin() / 50.0, "s");
    BenchResult { metrics: (0..50).map(metric).collect(), ..run(commit, 1.0) }
}

/// A server that holds `runs` runs, one every `interval`, and a job's checkout of it.
fn seeded(runs: i32, interval: SignedDuration) -> (Repo, Repo) {
    let origin = Repo::with(&[]);
    let records = (1..=runs).map(|index| {
        let started = Timestamp::now() - interval * index - SignedDuration::from_mins(10);
        Record { result: BenchResult { commit: None, started, ..wide_run("", index) }, committed: None }
    });
    store(&origin).add(records).unwrap();
    origin.git(&["gc", "--quiet"]);
    let job = origin.checkout("main");
    (origin, job)
}

/// Milliseconds to judge a run and to record it, each from nothing fetched.
fn costs(job: &Repo) -> [f64; 2] {
    let (head, started) = (job.head(), Instant::now());
    assert!(judged(&store(job), wide_run(&head, 0), Some(&head)).baseline.is_some());
    let judging = started.elapsed();
    record(job, &[wide_run(&head, 0)]);
    [judging, started.elapsed() - judging].map(|time| time.as_secs_f64() * 1e3)
}

#[test]
#[ignore = "a benchmark: cargo test --test it history::scale -- --ignored --nocapture"]
fn judging_and_recording_with_10_000_runs_beside_100() {
    for (pace, minutes) in [("a day", 1440), ("an hour", 60), ("a minute", 1)] {
        let stores = [100, 10_000].map(|runs| seeded(runs, SignedDuration::from_mins(minutes)));
        let rounds: Vec<_> = (0..ROUNDS).map(|_| stores.each_ref().map(|(_, job)| costs(job))).collect();
        for (step, what) in ["judging", "recording"].into_iter().enumerate() {
            let [small, large] =
                [0, 1].map(|size| median(&rounds.iter().map(|round| round[size][step]).collect::<Vec<_>>()));
            println!("one run {pace:8} {what:9} {small:5.0} ms {large:5.0} ms  {:.2}×", large / small);
        }
    }
}
