//! `runner sweep`: ends what any run has left behind.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::{
    CleanupErrors, Fleet, SearchScope,
    api::{Instance, InstanceState, RegionClient},
    parked,
    stop::{self, terminate},
    tags::LaunchTags,
};
use crate::{
    clients::{console, github::runners::Scope},
    model::{
        error::{Exit, OrServiceError},
        result::Workflow,
    },
};

struct Sweep<'a> {
    fleet: &'a Fleet,
    dry_run: bool,
    outcome: &'a mut CleanupErrors,
    is_over: BTreeMap<Workflow, bool>,
    /// Runners whose machine was left alone.
    in_use: HashSet<String>,
    /// Runners whose machine was ended just now.
    ended: HashSet<String>,
    found_any: bool,
}

impl Fleet {
    pub async fn sweep(&self, search_scope: &SearchScope, dry_run: bool, outcome: &mut CleanupErrors) {
        let regions = self.regions(search_scope, outcome).await;
        let (is_over, in_use, ended) = Default::default();
        let mut sweep = Sweep { fleet: self, dry_run, outcome, is_over, in_use, ended, found_any: false };
        let mut scopes = search_scope.scopes.clone();
        let mut machines = Vec::new();
        for region in &regions {
            let launched = sweep.outcome.keep(self.launched(region, None).await).into_iter().flatten();
            machines.extend(launched.map(|(instance, launched)| (region, instance, launched)));
        }
        // Those past their deadline come first, as they need no word from GitHub.
        machines.sort_by_key(|(.., launched)| launched.deadline);
        for (region, instance, launched) in machines {
            scopes.insert(launched.scope);
            sweep.launched(region, &instance, launched).await;
        }
        for region in &regions {
            for instance in sweep.outcome.keep(self.leased(region).await).into_iter().flatten() {
                sweep.parked(region, &instance).await;
            }
        }
        sweep.runners(&scopes).await;
        if !sweep.found_any && outcome.exit() == Exit::Success {
            console::info(format!("Nothing to sweep in {}", stop::names(&regions)));
        }
    }
}

impl Sweep<'_> {
    /// Returns whether to act. A dry run says what it would do instead.
    fn should_act(&mut self, action: String) -> bool {
        self.found_any = true;
        if self.dry_run {
            console::info(format!("Would {action}"));
        }
        !self.dry_run
    }

    async fn is_over(&mut self, workflow: Workflow) -> bool {
        if let Some(known) = self.is_over.get(&workflow) {
            return *known;
        }
        let is_over = self.fleet.registry.is_over(workflow).await.unwrap_or_else(|error| {
            console::warning(format!(
                "cannot tell whether run {} is over, so its deadline decides; the token must be able to read Actions: {error:#}",
                workflow.run
            ));
            false
        });
        *self.is_over.entry(workflow).or_insert(is_over)
    }

    async fn launched(&mut self, region: &RegionClient, instance: &Instance, launched: LaunchTags) {
        let why = if instance.state == InstanceState::Gone {
            return;
        } else if launched.deadline <= Timestamp::now() {
            format!(": its deadline was {}", launched.deadline)
        } else if self.is_over(launched.workflow).await {
            format!(": run {}, attempt {} is over", launched.workflow.run, launched.workflow.attempt)
        } else {
            self.in_use.insert(launched.runner);
            return;
        };
        self.ended.insert(launched.runner);
        if self.should_act(format!("terminate {}{why}", instance.describe())) {
            self.outcome.keep(terminate(region, instance, why).await);
        }
    }

    async fn parked(&mut self, region: &RegionClient, instance: &Instance) {
        let leases = self.fleet.tagger.leases(instance);
        let mut dead = Vec::new();
        for lease in &leases {
            let Some(holder) = lease.holder else { continue };
            if !lease.is_live(Timestamp::now()) || self.is_over(holder).await {
                dead.push(lease.key.clone());
            }
        }
        let verb = if instance.is_up() { "stop" } else { "clear the old leases of" };
        if parked::holder_among(&leases, &dead).is_none()
            && self.should_act(format!("{verb} {}: no run holds it", instance.id))
        {
            self.outcome.keep(self.fleet.release(region, instance, &dead).await);
        }
    }

    /// Removes the runners of finished runs, and cancels runs that wait for lost machines. A runner that stays costs
    /// nothing, so a token that may not list them only warns.
    async fn runners(&mut self, scopes: &BTreeSet<Scope>) {
        let warn = |listed: Result<_>| listed.inspect_err(|error| console::warning(format!("{error:#}"))).ok();
        let mut orphans = BTreeMap::<u64, Vec<String>>::new();
        for (scope, runner) in self.fleet.our_runners(scopes, warn).await {
            let Some(workflow) = self.fleet.tagger.run_of_runner(&runner.name) else { continue };
            if self.is_over(workflow).await {
                if self.should_act(format!("remove the runner {}", runner.name)) {
                    self.outcome.keep(self.fleet.registry.remove(scope, &runner).await);
                }
            } else if self.ended.contains(&runner.name) || !(runner.is_online() || self.in_use.contains(&runner.name)) {
                orphans.entry(workflow.run).or_default().push(runner.name);
            }
        }
        // A region that could not be read may hold their machines.
        if self.outcome.exit() != Exit::Success {
            return;
        }
        for (run, labels) in orphans {
            if let Err(error) = self.cancel_if_stranded(run, &labels).await {
                console::warning(format!("{error:#}"));
            }
        }
    }

    /// Cancels `run` if all its remaining jobs wait for these `labels`. A job whose machine died before taking it would
    /// queue for a day. Only a whole run can be cancelled.
    async fn cancel_if_stranded(&mut self, run: u64, labels: &[String]) -> Result<()> {
        let github = self.fleet.registry.github()?;
        let mut jobs =
            github.jobs(run).await.or_service_error().with_context(|| format!("cannot list the jobs of run {run}"))?;
        jobs.retain(|job| job.status != "completed");
        let is_stranded = !jobs.is_empty()
            && jobs.iter().all(|job| job.status == "queued" && job.labels.iter().any(|label| labels.contains(label)));
        let why = "its jobs wait for machines that are gone";
        if is_stranded && self.should_act(format!("cancel run {run}: {why}")) {
            let cancelled = github.cancel_run(run).await.or_service_error();
            cancelled.with_context(|| format!("cancel run {run}, as {why}, or let the token write Actions"))?;
            console::warning(format!("Cancelled run {run}: {why}"));
        }
        Ok(())
    }
}
