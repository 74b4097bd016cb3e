//! The lines that say how far a bisection has come.

use std::time::{Duration, Instant};

use crate::{
    clients::console,
    judge::bisection::{Bisection, Event, Observation, Probe, Purpose},
    model::{duration::HumanDuration, text},
};

/// Our choice: quick pairs would otherwise flood the log.
const MIN_INTERVAL: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct ProgressLog {
    last: Option<(Instant, Probe)>,
}

impl ProgressLog {
    /// Shows a line when the search turns to a new commit or a suspect, and now and then while it does not.
    pub fn show(&mut self, observation: &Observation, bisection: &Bisection) {
        let short = |commit: &usize| text::short_commit(&bisection.graph().ids()[*commit]);
        match &observation.event {
            Event::Built { commit, problem: Some(problem) } => {
                console::info(format!("{} does not build: {problem}", short(commit)));
            }
            Event::Failed { commit, problem, .. } => console::info(format!("{} failed: {problem}", short(commit))),
            _ => {}
        }
        let Some(probe) = bisection.next_probe() else { return };
        let purpose = if let Probe::Pair(_, purpose) = probe { purpose } else { Purpose::Search };
        let is_new = |last: Probe| last != probe && (purpose == Purpose::Confirm || !bisection.is_built(probe));
        if self.last.is_some_and(|(time, last)| time.elapsed() < MIN_INTERVAL && !is_new(last)) {
            return;
        }
        self.last = Some((Instant::now(), probe));

        let known = bisection.conclude();
        let commits: Vec<_> = probe.commits().iter().rev().map(short).collect();
        let doing = match purpose {
            Purpose::Ends => "checking that the ends differ".to_owned(),
            Purpose::Search => {
                format!("{} likely, trying {}", text::count(known.candidates.len(), "commit"), commits[0])
            }
            Purpose::Weigh => format!("weighing {}", commits.join(" against ")),
            Purpose::Confirm => format!("confirming {}", commits.join(" against ")),
        };
        let (runs, time) =
            (text::count(known.runs as usize, "run"), HumanDuration::seconds(known.seconds.ceil() as u64));
        console::info(format!("After {runs} in {time}: {doing}"));
    }
}
