//! Tells apart the alerts of the suites that one job reports in turn.

use std::collections::HashSet;

use crate::model::result::BenchResult;

/// Stands for the benchmarks of a run that has no result. No id looks like it.
pub const ALL_BENCHMARKS: &str = "*";

/// Returns the place of our own alert among those `known`, each given by its suite and the ids that fail in it.
///
/// An alert of another suite is ours if we ran all that fails in it, since a selection may be reworded. One of an unknown
/// suite is from before suites were told apart, or from a run that had nothing to show.
pub fn own_alert(ours: Option<&str>, results: &[BenchResult], known: &[(Option<&str>, &[String])]) -> Option<usize> {
    let ran: HashSet<_> = results.iter().map(|result| &result.id).collect();
    let has_run = |id: &&String| ran.contains(id);
    let is_inherited = |(theirs, failing): &(Option<&str>, &[String])| {
        let failing: Vec<_> = failing.iter().filter(|id| *id != ALL_BENCHMARKS).collect();
        match (ours, theirs) {
            (None, _) | (Some(""), None) => true,
            (_, None) => failing.is_empty() || failing.iter().any(has_run),
            (_, Some(_)) => !failing.is_empty() && failing.iter().all(has_run),
        }
    };
    known.iter().position(|(theirs, _)| *theirs == ours).or_else(|| known.iter().position(is_inherited))
}
