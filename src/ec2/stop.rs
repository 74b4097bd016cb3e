//! `runner stop`: ends all that one run has, from its tags alone.

use std::{
    collections::{BTreeSet, HashSet},
    fmt::Display,
};

use anyhow::{Context, Result};
use futures_util::future::{join, join_all};

use super::{
    Fleet, SearchScope,
    api::{Instance, InstanceState, RegionClient},
    poll::MAX_UNLISTED_POLLS,
    tags::{self, LaunchTags},
};
use crate::{
    clients::{
        console,
        github::runners::{Runner, Scope},
    },
    model::error::{Exit, OrServiceError},
};

/// How a clean-up went. It goes on after an error, since the next machine costs as much as this one.
#[derive(Default)]
pub struct CleanupErrors {
    reported: Vec<(String, Exit)>,
}

impl CleanupErrors {
    /// Reports an error, once, and remembers it for the exit code.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        let report = |error: anyhow::Error| {
            let message = format!("{error:#}");
            if self.reported.iter().all(|(known, _)| *known != message) {
                console::error(&message);
                self.reported.push((message, Exit::of(&error)));
            }
        };
        result.map_err(report).ok()
    }

    pub fn exit(&self) -> Exit {
        self.reported.iter().map(|(_, exit)| *exit).fold(Exit::Success, Exit::and)
    }
}

/// What a `stop` has dealt with so far.
#[derive(Default)]
struct Progress {
    instances: HashSet<String>,
    /// The runners whose machine was seen.
    runners: HashSet<String>,
    scopes: BTreeSet<Scope>,
    any_was_up: bool,
}

impl Fleet {
    /// Ends the machines and runners of every attempt of `run`.
    pub async fn stop(&self, run: u64, search_scope: &SearchScope, outcome: &mut CleanupErrors) {
        let regions = self.regions(search_scope, outcome).await;
        let mut progress = Progress { scopes: search_scope.scopes.clone(), ..Progress::default() };
        // Machines come first, so that no trouble with GitHub keeps one running.
        self.end_machines(run, &regions, &mut progress, outcome).await;

        // A run that gets no secrets, such as Dependabot's, had no token to register a runner with either.
        if self.registry.github().is_err() && progress.runners.is_empty() && !progress.scopes.is_empty() {
            console::warning("there is no token for GitHub, so no runner is looked for there");
            progress.scopes.clear();
        }
        let mut runners = self.our_runners(&progress.scopes, |result| outcome.keep(result)).await;
        runners.retain(|(_, runner)| self.tagger.run_of_runner(&runner.name).is_some_and(|of| of.run == run));
        let removals = runners.iter().map(|(scope, runner)| self.registry.remove(*scope, runner));
        // A machine launched a moment ago may not be listed. Its runner came first, and so gives it away.
        let rechecks = async {
            for _ in 0..MAX_UNLISTED_POLLS {
                self.poll.pause().await;
                let could_see = self.end_machines(run, &regions, &mut progress, outcome).await;
                if !could_see || runners.iter().all(|(_, runner)| progress.runners.contains(&runner.name)) {
                    break;
                }
            }
        };
        let (removals, ()) = join(join_all(removals), rechecks).await;
        removals.into_iter().for_each(|removed| _ = outcome.keep(removed));
        if !progress.any_was_up && outcome.exit() == Exit::Success {
            console::info(format!("Run {run} has no machine left in {}", names(&regions)));
        }
    }

    /// Returns whether every region could be read.
    async fn end_machines(
        &self,
        run: u64,
        regions: &[RegionClient],
        progress: &mut Progress,
        outcome: &mut CleanupErrors,
    ) -> bool {
        let listings = regions.iter().map(|region| join(self.launched(region, Some(run)), self.leased(region)));
        let (mut to_terminate, mut to_release, mut could_see) = (Vec::new(), Vec::new(), true);
        for (region, (launched, leased)) in regions.iter().zip(join_all(listings).await) {
            could_see &= launched.is_ok();
            for (instance, launched) in outcome.keep(launched).into_iter().flatten() {
                progress.scopes.insert(launched.scope);
                progress.runners.insert(launched.runner);
                if instance.state != InstanceState::Gone && progress.instances.insert(instance.id.clone()) {
                    to_terminate.push((region, instance));
                }
            }
            for instance in outcome.keep(leased).into_iter().flatten() {
                let leases = self.tagger.leases(&instance).into_iter();
                let own = leases.filter(|lease| lease.holder.is_some_and(|holder| holder.run == run));
                let keys: Vec<_> = own.map(|lease| lease.key).collect();
                if !keys.is_empty() && progress.instances.insert(instance.id.clone()) {
                    to_release.push((region, instance, keys));
                }
            }
        }
        progress.any_was_up |= !to_terminate.is_empty() || !to_release.is_empty();
        let terminations = to_terminate.iter().map(|(region, instance)| terminate(region, instance, ""));
        let releases = to_release.into_iter().map(async |(region, instance, mut keys)| {
            keys.extend(self.abandoned(&instance, run).await);
            self.release(region, &instance, &keys).await
        });
        let (terminations, releases) = join(join_all(terminations), join_all(releases)).await;
        terminations.into_iter().chain(releases).for_each(|ended| _ = outcome.keep(ended));
        could_see
    }

    /// Lists the machines that this repository launched, for one run or for any.
    pub(super) async fn launched(
        &self,
        region: &RegionClient,
        run: Option<u64>,
    ) -> Result<Vec<(Instance, LaunchTags)>> {
        let (repository_tag, run_tag) = (format!("tag:{}", tags::REPOSITORY), format!("tag:{}", tags::RUN));
        let run_id = run.map(|run| run.to_string());
        let mut filters = vec![(repository_tag.as_str(), self.tagger.repository.as_str())];
        filters.extend(run_id.as_deref().map(|id| (run_tag.as_str(), id)));
        let found = region.instances(&filters).await.or_service_error();
        let found = found.with_context(|| format!("cannot list the machines in {}", region.name))?;
        // The tags are read again here, so that nothing rests on how a filter is understood.
        let ours = found
            .into_iter()
            .filter_map(|instance| self.tagger.launched(&instance).map(|launched| (instance, launched)));
        Ok(ours.filter(|(_, launched)| run.is_none_or(|run| launched.workflow.run == run)).collect())
    }

    /// Lists the runners that this repository registered, in the scopes for which `keep` gives a list.
    pub(super) async fn our_runners(
        &self,
        scopes: &BTreeSet<Scope>,
        mut keep: impl FnMut(Result<Vec<Runner>>) -> Option<Vec<Runner>>,
    ) -> Vec<(Scope, Runner)> {
        let mut ours = Vec::new();
        for &scope in scopes {
            let runners = keep(self.registry.runners(scope).await.context("cannot remove runners from GitHub"));
            let runners = runners.into_iter().flatten();
            ours.extend(
                runners
                    .filter(|runner| self.tagger.run_of_runner(&runner.name).is_some())
                    .map(|runner| (scope, runner)),
            );
        }
        ours
    }

    /// Ends the machine and runner of an entry that will not run. `stop` catches whatever this misses.
    pub(super) async fn discard(&self, region: &RegionClient, scope: Scope, runner: &str, known: Option<&Instance>) {
        let machines = async {
            let instances = match known {
                Some(instance) => vec![instance.clone()],
                None => region.instances(&[(&format!("tag:{}", tags::RUNNER), runner)]).await.or_service_error()?,
            };
            let is_ours = |instance: &&Instance| known.is_some() || self.tagger.launched(instance).is_some();
            for instance in instances.iter().filter(is_ours).filter(|instance| instance.state != InstanceState::Gone) {
                terminate(region, instance, "").await?;
            }
            Ok(())
        };
        let terminated = machines.await;
        let removed = self.registry.remove_named(scope, runner).await;
        for error in [terminated, removed].into_iter().filter_map(Result::err) {
            console::warning(format!("{error:#}; `runner stop` will try again"));
        }
    }
}

pub async fn terminate(region: &RegionClient, instance: &Instance, why: impl Display) -> Result<()> {
    region
        .terminate(&instance.id)
        .await
        .or_service_error()
        .with_context(|| format!("cannot terminate {}", instance.id))?;
    console::info(format!("Terminated {}{why}", instance.describe()));
    Ok(())
}

pub fn names(regions: &[RegionClient]) -> String {
    regions.iter().map(|region| region.name.as_str()).collect::<Vec<_>>().join(", ")
}
