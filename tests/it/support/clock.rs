//! Times that scripts note, to check a measured time against. Load moves both alike, so no check needs a margin.

use std::ops::RangeInclusive;

use super::Repo;

/// A shell command that notes the time of `event`.
pub fn note(event: &str) -> String {
    format!("echo {event} $(date +%s%N) >> $HOME/timeline")
}

/// The noted events in order, each with its time in nanoseconds.
pub struct Timeline(Vec<(String, u64)>);

impl Timeline {
    pub fn of(repo: &Repo) -> Self {
        let text = repo.read("../timeline");
        let events = text.lines().map(|line| line.split_once(' ').unwrap());
        Self(events.map(|(event, time)| (event.to_owned(), time.parse().unwrap())).collect())
    }

    /// The seconds from the last `start` to the event after it.
    pub fn seconds_from(&self, start: &str) -> f64 {
        let index = self.last(start);
        self.seconds(index, index + 1)
    }

    /// The seconds that a script can have taken, if it noted `start` and one more event: at least the time between
    /// those two, and at most the time between the events on either side of them.
    pub fn bounds(&self, start: &str) -> RangeInclusive<f64> {
        let index = self.last(start);
        self.seconds(index, index + 1)..=self.seconds(index - 1, index + 2)
    }

    fn last(&self, event: &str) -> usize {
        self.0.iter().rposition(|(name, _)| name == event).unwrap_or_else(|| panic!("no {event} in {:?}", self.0))
    }

    fn seconds(&self, from: usize, to: usize) -> f64 {
        (self.0[to].1 - self.0[from].1) as f64 / 1e9
    }
}

/// The keys of a benchmark that runs `work`, and notes `head-starts` or `base-starts` for [`Timeline::bounds`].
pub fn timed(work: &str) -> String {
    let [setup, start, end, teardown] = ["setup", "$BENCH_SIDE-starts", "ends", "teardown"].map(note);
    format!("setup: {setup}\nrun: {start}; {work}; {end}\nteardown: {teardown}")
}
