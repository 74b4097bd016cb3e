//! Where the evidence stands, for whoever is watching.

use super::state::State;
use crate::{
    judge::evidence::Evidence,
    model::{budget::Budget, verdict::Verdict},
};

/// It counts only the metrics that gate.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    pub pairs: usize,
    pub budget_left: Option<Budget>,
    pub regressed: usize,
    pub suspect: usize,
    pub undecided: usize,
    pub improved: usize,
    pub unchanged: usize,
    /// The metric that looks worst, if it is past its threshold, and its change.
    pub worst: Option<(String, Option<f64>)>,
}

pub fn progress(evidence: &Evidence) -> Progress {
    let state = State::deciding(evidence);
    let pairs = evidence.pairs.count + evidence.duets.count;
    let mut progress = Progress { pairs, budget_left: evidence.spending.left(), ..Progress::default() };
    let gating = || state.pairs.tracks.values().filter(|track| track.first.gate);
    for track in gating() {
        match (state.verdict(track), track.test()) {
            (Some(Verdict::Regressed), _) => progress.regressed += 1,
            (Some(Verdict::Improved), _) => progress.improved += 1,
            (Some(Verdict::Unchanged), _) => progress.unchanged += 1,
            (None, Some(test)) if test.is_suspect(state.standard(track)) => progress.suspect += 1,
            (None, Some(_)) => progress.undecided += 1,
            _ => {}
        }
    }
    let worse = gating().filter_map(|track| Some((track, track.test().filter(|test| test.looks_worse())?)));
    let worst = worse.max_by(|one, other| one.1.median_log_ratio().total_cmp(&other.1.median_log_ratio()));
    Progress { worst: worst.map(|(track, _)| (track.first.title(), track.metric().change)), ..progress }
}
