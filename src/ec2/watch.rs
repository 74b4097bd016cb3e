//! Waiting for machines to come online, and giving up those that do not.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use jiff::Timestamp;

use super::{
    Fleet,
    api::{self, Instance, InstanceState, RegionClient},
    registry::scope_of,
    start::StartFailure,
};
use crate::{
    clients::{
        aws, console,
        github::runners::{Runner, Scope},
    },
    config::ec2::{Ec2, WaitFor},
    model::{error::service_error, plan::MatrixEntry, result::Workflow},
};

/// Our choice: about a screen, which is enough to show why a start failed.
const MAX_CONSOLE_LINES: usize = 60;

/// A machine that we wait for.
pub struct StartingMachine<'a> {
    pub settings: &'a Ec2,
    pub entries: &'a [MatrixEntry],
    pub region: RegionClient,
    /// As it was last seen.
    pub instance: Instance,
    pub kind: MachineKind,
    pub give_up: Timestamp,
    /// The last error that we waited out.
    pub last_error: Option<String>,
}

pub enum MachineKind {
    New {
        runner: String,
    },
    Parked {
        /// Until then, a run that left before our lease showed may still stop it.
        trusted_from: Timestamp,
        has_been_started: bool,
    },
}

/// One poll of EC2 and GitHub, shared by all machines so that requests do not grow with their number.
#[derive(Default)]
struct Snapshot {
    launched: HashMap<String, Result<Vec<Instance>, String>>,
    runners: HashMap<Scope, Result<Vec<Runner>, String>>,
}

impl Fleet {
    /// Waits for the machines, and returns those that are online. Each is checked until all are, since it may die while
    /// the others start.
    pub(super) async fn watch<'a>(
        &self,
        workflow: Workflow,
        mut machines: Vec<StartingMachine<'a>>,
        failures: &mut Vec<StartFailure<'a>>,
    ) -> Vec<StartingMachine<'a>> {
        let mut online = Vec::<String>::new();
        loop {
            let snapshot = self.snapshot(workflow, &machines).await;
            let (mut lost, mut is_settled) = (Vec::new(), true);
            for mut machine in std::mem::take(&mut machines) {
                let was_online = online.contains(&machine.instance.id);
                match machine.is_ready(&snapshot, was_online).await {
                    Ok(true) if was_online => {}
                    Ok(true) => {
                        console::info(format!("{} is online", machine.instance.id));
                        online.push(machine.instance.id.clone());
                    }
                    Ok(false) => is_settled = false,
                    Err(error) => {
                        lost.push((machine, error));
                        continue;
                    }
                }
                machines.push(machine);
            }
            // Giving up takes time, in which the others may change.
            is_settled &= lost.is_empty() || machines.is_empty();
            let in_use = |id: &str| machines.iter().any(|machine| machine.instance.id == id);
            let given_up = lost.into_iter().map(async |(machine, error)| {
                if !in_use(&machine.instance.id) {
                    self.give_up(workflow, &machine).await;
                }
                StartFailure { entries: machine.entries, error }
            });
            failures.extend(join_all(given_up).await);
            if is_settled {
                return machines;
            }
            self.poll.pause().await;
        }
    }

    async fn snapshot(&self, workflow: Workflow, machines: &[StartingMachine<'_>]) -> Snapshot {
        let mut snapshot = Snapshot::default();
        for StartingMachine { settings, region, kind, .. } in machines {
            let scope = scope_of(settings);
            if settings.wait_for == WaitFor::Runner && !snapshot.runners.contains_key(&scope) {
                snapshot
                    .runners
                    .insert(scope, self.registry.runners(scope).await.map_err(|error| format!("{error:#}")));
            }
            if matches!(kind, MachineKind::New { .. }) && !snapshot.launched.contains_key(&region.name) {
                let launched = self.launched(region, Some(workflow.run)).await.map_err(|error| format!("{error:#}"));
                let instances = launched.map(|all| all.into_iter().map(|(instance, _)| instance).collect());
                snapshot.launched.insert(region.name.clone(), instances);
            }
        }
        snapshot
    }

    async fn give_up(&self, workflow: Workflow, machine: &StartingMachine<'_>) {
        let StartingMachine { region, instance, .. } = machine;
        match region.console(&instance.id).await {
            Ok(text) if text.trim().is_empty() => console::info(format!("{} has no console output yet", instance.id)),
            Ok(text) => console::info(format!("The end of the console of {}:\n{}", instance.id, console_tail(&text))),
            Err(error) => console::warning(format!("cannot show the console of {}: {error}", instance.id)),
        }
        match &machine.kind {
            MachineKind::New { runner } => {
                self.discard(region, scope_of(machine.settings), runner, Some(instance)).await
            }
            MachineKind::Parked { .. } => {
                if let Err(error) = self.release(region, instance, &[self.tagger.lease_key(workflow)]).await {
                    console::warning(format!("{error:#}; `runner stop` will try again"));
                }
            }
        }
    }
}

impl StartingMachine<'_> {
    /// Returns whether it can take its job. An error means that it never will.
    async fn is_ready(&mut self, snapshot: &Snapshot, was_online: bool) -> Result<bool> {
        let may_be_ready = match self.kind {
            MachineKind::New { .. } => self.is_alive(snapshot)?,
            MachineKind::Parked { .. } => self.ensure_started().await?,
        };
        let has_runner = match snapshot.runners.get(&scope_of(self.settings)) {
            _ if self.settings.wait_for == WaitFor::Instance => true,
            Some(Ok(runners)) => self.has_runner_among(runners),
            // A failure of GitHub's is no reason to end a machine that works.
            unknown => {
                self.last_error = unknown.and_then(|runners| runners.as_ref().err()).cloned();
                was_online
            }
        };
        let now = Timestamp::now();
        if may_be_ready && has_runner {
            return Ok(!matches!(self.kind, MachineKind::Parked { trusted_from, .. } if now < trusted_from));
        }
        if now < self.give_up {
            return Ok(false);
        }
        let (id, timeout) = (&self.instance.id, self.settings.start_timeout());
        let labels = self.entries.first().map(|entry| entry.runs_on.join(", ")).unwrap_or_default();
        let what = match (&self.kind, may_be_ready) {
            (MachineKind::New { .. }, _) => format!("the runner of {id} was not online"),
            (_, true) => format!("{id} is running, but no runner labelled {labels} was online"),
            (_, false) => format!("{id} was not running"),
        };
        let hint = self.last_error.as_deref().unwrap_or("its console output is in the log of `runner start`");
        Err(service_error(anyhow!("{what} within the `start-timeout` of {timeout}; {hint}")))
    }

    fn has_runner_among(&self, runners: &[Runner]) -> bool {
        let online = || runners.iter().filter(|runner| runner.is_online());
        match &self.kind {
            MachineKind::New { runner: name } => online().any(|runner| runner.name == *name),
            MachineKind::Parked { .. } => {
                self.entries.iter().all(|entry| online().any(|runner| runner.has_labels(&entry.runs_on)))
            }
        }
    }

    /// Fails if a new machine has ended. A new machine that is not listed yet is taken to be on its way.
    fn is_alive(&mut self, snapshot: &Snapshot) -> Result<bool> {
        let listed = snapshot.launched.get(&self.region.name).into_iter().flatten().flatten();
        match listed.into_iter().find(|instance| instance.id == self.instance.id) {
            Some(instance) if !instance.is_up() => Err(service_error(anyhow!(
                "{} ended before it got its job ({}); its console output is in the log of `runner start`",
                instance.id,
                instance.reason.as_deref().unwrap_or("EC2 gives no reason")
            ))),
            _ => Ok(true),
        }
    }

    /// Starts a parked machine whenever it is seen stopped.
    async fn ensure_started(&mut self) -> Result<bool> {
        let id = self.instance.id.clone();
        let outcome = async {
            self.instance = self.region.instance(&id).await?.unwrap_or_else(|| self.instance.clone());
            if self.instance.state == InstanceState::Stopped && Timestamp::now() < self.give_up {
                self.region.start(&id).await?;
                if let MachineKind::Parked { has_been_started: started @ false, .. } = &mut self.kind {
                    console::info(format!("Started {id} ({} in {})", self.instance.instance_type, self.region.name));
                    *started = true;
                }
            }
            Ok::<_, aws::Error>(self.instance.state)
        };
        match outcome.await {
            Ok(InstanceState::Gone) => Err(service_error(anyhow!("{id} has been terminated"))),
            Ok(state) => Ok(state == InstanceState::Running),
            // It cannot move to another zone, so all that we can do about capacity is to ask again.
            Err(error) if api::is_retryable(&error) || error.kind == aws::ErrorKind::Capacity => {
                self.last_error = Some(error.to_string());
                Ok(false)
            }
            Err(error) => Err(service_error(error).context(format!("cannot start {id}"))),
        }
    }
}

/// Returns the last lines, without a terminal's control characters.
fn console_tail(console: &str) -> String {
    let plain = anstream::adapter::strip_str(console).to_string();
    let lines: Vec<_> = plain.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    // Powering off prints hundreds of lines after the ones that say why.
    let end = lines.iter().rposition(|line| line.contains("bench-action: ending")).map_or(lines.len(), |last| last + 1);
    lines[end.saturating_sub(MAX_CONSOLE_LINES)..end].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_not_buried_under_the_shutdown() {
        let console =
            format!("apt failed\r\nbench-action: ending the machine\r\n{}", "\x1b[32mOK\x1b[0m\r\n".repeat(200));
        assert_eq!(console_tail(&console), "apt failed\nbench-action: ending the machine");
    }
}
