//! The recorded runs that a result is compared with.

use anyhow::{Result, anyhow};

use super::job::Job;
use crate::{
    history::{Past, Store},
    model::result::BenchResult,
};

impl Job<'_> {
    /// `None` if there is no branch to compare with. A store that cannot be read is a warning.
    pub fn past(&self, result: &mut BenchResult) -> Option<Past> {
        let settings = &self.resolved.project.history;
        let branch = self.resolved.base_branch.as_deref().or(settings.baseline())?;
        let read = || -> Result<Past> {
            // One for the job, so that its benchmarks share the fetches.
            let open = || Store::open(self.git, settings, self.actions.map(|actions| actions.server_url.as_str()));
            let store = self.store.get_or_init(open).as_ref().map_err(|error| anyhow!("{error:#}"))?;
            store.past(result, branch, self.resolved.plan.base.as_deref())
        };
        read()
            .map_err(|error| {
                result.warnings.push(format!("history could not be read, so nothing was compared with it: {error:#}"))
            })
            .ok()
    }

    /// Whether history is to be looked at unasked. A plain run on a laptop does not go to the network.
    pub fn has_history_at_hand(&self) -> bool {
        let branch = self.resolved.project.history.branch();
        self.actions.is_some()
            || self.resolved.plan.base.is_some()
            || ["heads", "remotes/origin"]
                .iter()
                .any(|place| self.git.commit(&format!("refs/{place}/{branch}")).is_some())
    }
}
