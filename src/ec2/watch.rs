//! Waiting for machines to come online, and giving up those that do not.

use std::collections::HashMap;

use anyhow::{Result, anyhow};
use futures_util::future::join_all;
use jiff::Timestamp;

use super::{
    Fleet,
    api::{self, Instance, Region, State},
    registry::scope_of,
    start::Failure,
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
const CONSOLE_LINES: usize = 60;

pub struct Machine<'a> {
    pub settings: &'a Ec2,
    pub entries: &'a [MatrixEntry],
    pub region: Region,
    /// As it was last seen.
    pub instance: Instance,
    pub kind: Kind,
    pub give_up: Timestamp,
    /// The last error that we waited out.
    pub snag: Option<String>,
}

pub enum Kind {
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
struct Look {
    launched: HashMap<String, Result<Vec<Instance>, String>>,
    runners: HashMap<Scope, Result<Vec<Runner>, String>>,
}

impl Fleet {
    /// Waits for the machines, and returns those that are online. Each is checked until all are, since it may die while
    /// the others start.
    pub(super) async fn watch<'a>(
        &self,
        workflow: Workflow,
        mut machines: Vec<Machine<'a>>,
        failures: &mut Vec<Failure<'a>>,
    ) -> Vec<Machine<'a>> {
        let mut online = Vec::<String>::new();
        loop {
            let look = self.look(workflow, &machines).await;
            let (mut lost, mut is_settled) = (Vec::new(), true);
            for mut machine in std::mem::take(&mut machines) {
                let was_online = online.contains(&machine.instance.id);
                match machine.is_ready(&look, was_online).await {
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
                Failure { entries: machine.entries, error }
            });
            failures.extend(join_all(given_up).await);
            if is_settled {
                return machines;
            }
            self.pace.pause().await;
        }
    }

    async fn look(&self, workflow: Workflow, machines: &[Machine<'_>]) -> Look {
        let mut look = Look::default();
        for Machine { settings, region, kind, .. } in machines {
            let scope = scope_of(settings);
            if settings.wait_for == WaitFor::Runner && !look.runners.contains_key(&scope) {
                look.runners.insert(scope, self.registry.runners(scope).await.map_err(|error| format!("{error:#}")));
            }
            if matches!(kind, Kind::New { .. }) && !look.launched.contains_key(&region.name) {
                let launched = self.launched(region, Some(workflow.run)).await.map_err(|error| format!("{error:#}"));
                let instances = launched.map(|all| all.into_iter().map(|(instance, _)| instance).collect());
                look.launched.insert(region.name.clone(), instances);
            }
        }
        look
    }

    async fn give_up(&self, workflow: Workflow, machine: &Machine<'_>) {
        let Machine { region, instance, .. } = machine;
        match region.console(&instance.id).await {
            Ok(text) if text.trim().is_empty() => console::info(format!("{} has no console output yet", instance.id)),
            Ok(text) => console::info(format!("The end of the console of {}:\n{}", instance.id, ending(&text))),
            Err(error) => console::warning(format!("cannot show the console of {}: {error}", instance.id)),
        }
        match &machine.kind {
            Kind::New { runner } => self.discard(region, scope_of(machine.settings), runner, Some(instance)).await,
            Kind::Parked { .. } => {
                if let Err(error) = self.release(region, instance, &[self.marks.lease_key(workflow)]).await {
                    console::warning(format!("{error:#}; `runner stop` will try again"));
                }
            }
        }
    }
}

impl Machine<'_> {
    /// Returns whether it can take its job. An error means that it never will.
    async fn is_ready(&mut self, look: &Look, was_online: bool) -> Result<bool> {
        let may_be_ready = match self.kind {
            Kind::New { .. } => self.is_alive(look)?,
            Kind::Parked { .. } => self.is_awake().await?,
        };
        let has_runner = match look.runners.get(&scope_of(self.settings)) {
            _ if self.settings.wait_for == WaitFor::Instance => true,
            Some(Ok(runners)) => self.has_runner_among(runners),
            // A failure of GitHub's is no reason to end a machine that works.
            unknown => {
                self.snag = unknown.and_then(|runners| runners.as_ref().err()).cloned();
                was_online
            }
        };
        let now = Timestamp::now();
        if may_be_ready && has_runner {
            return Ok(!matches!(self.kind, Kind::Parked { trusted_from, .. } if now < trusted_from));
        }
        if now < self.give_up {
            return Ok(false);
        }
        let (id, timeout) = (&self.instance.id, self.settings.start_timeout());
        let labels = self.entries.first().map(|entry| entry.runs_on.join(", ")).unwrap_or_default();
        let what = match (&self.kind, may_be_ready) {
            (Kind::New { .. }, _) => format!("the runner of {id} was not online"),
            (_, true) => format!("{id} is running, but no runner labelled {labels} was online"),
            (_, false) => format!("{id} was not running"),
        };
        let hint = self.snag.as_deref().unwrap_or("its console output is in the log of `runner start`");
        Err(service_error(anyhow!("{what} within the `start-timeout` of {timeout}; {hint}")))
    }

    fn has_runner_among(&self, runners: &[Runner]) -> bool {
        let online = || runners.iter().filter(|runner| runner.is_online());
        match &self.kind {
            Kind::New { runner: name } => online().any(|runner| runner.name == *name),
            Kind::Parked { .. } => {
                self.entries.iter().all(|entry| online().any(|runner| runner.has_labels(&entry.runs_on)))
            }
        }
    }

    /// Fails if a new machine has ended. A new machine that is not listed yet is taken to be on its way.
    fn is_alive(&mut self, look: &Look) -> Result<bool> {
        let listed = look.launched.get(&self.region.name).into_iter().flatten().flatten();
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
    async fn is_awake(&mut self) -> Result<bool> {
        let id = self.instance.id.clone();
        let outcome = async {
            self.instance = self.region.instance(&id).await?.unwrap_or_else(|| self.instance.clone());
            if self.instance.state == State::Stopped && Timestamp::now() < self.give_up {
                self.region.start(&id).await?;
                if let Kind::Parked { has_been_started: started @ false, .. } = &mut self.kind {
                    console::info(format!("Started {id} ({} in {})", self.instance.instance_type, self.region.name));
                    *started = true;
                }
            }
            Ok::<_, aws::Error>(self.instance.state)
        };
        match outcome.await {
            Ok(State::Gone) => Err(service_error(anyhow!("{id} has been terminated"))),
            Ok(state) => Ok(state == State::Running),
            // It cannot move to another zone, so all that we can do about capacity is to ask again.
            Err(error) if api::is_worth_another_look(&error) || error.kind == aws::Kind::Capacity => {
                self.snag = Some(error.to_string());
                Ok(false)
            }
            Err(error) => Err(service_error(error).context(format!("cannot start {id}"))),
        }
    }
}

/// Returns the last lines, without a terminal's control characters.
fn ending(console: &str) -> String {
    let plain = anstream::adapter::strip_str(console).to_string();
    let lines: Vec<_> = plain.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    // Powering off prints hundreds of lines after the ones that say why.
    let end = lines.iter().rposition(|line| line.contains("bench-action: ending")).map_or(lines.len(), |last| last + 1);
    lines[end.saturating_sub(CONSOLE_LINES)..end].join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reason_is_not_buried_under_the_shutdown() {
        let console =
            format!("apt failed\r\nbench-action: ending the machine\r\n{}", "\x1b[32mOK\x1b[0m\r\n".repeat(200));
        assert_eq!(ending(&console), "apt failed\nbench-action: ending the machine");
    }
}
