//! `runner start`: from a plan's entries to machines that are on their way.

use std::time::Duration;

use anyhow::{Context, Result};
use aws_sdk_ec2::types::Image;
use futures_util::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use regex::Regex;

use super::{
    Fleet,
    api::{Instance, Region, State},
    launch::{self, Launch},
    marks::{self, Launched},
    pace::LOOKS_FOR_UNLISTED,
    parked,
    registry::scope_of,
    startup::{self, Times},
    watch::{Kind, Machine},
};
use crate::{
    clients::{console, github::runners::Runner},
    config::ec2::{Ami, Ec2, InstanceType, Parked, Source, WaitFor},
    model::{
        error::{Exit, OrServiceError},
        plan::{MatrixEntry, Plan, Rental},
        result::Workflow,
    },
};

/// Our allowance for what lies between our steps and the job's: the end of this job, and GitHub's queue.
const SLACK: Duration = Duration::from_secs(10 * 60);
/// Our choice, well below the 100 concurrent requests at which GitHub refuses a token.
const MOST_AT_ONCE: usize = 32;

/// The entries of a plan that are for one runner.
pub struct Wanted {
    pub settings: Ec2,
    pub entries: Vec<MatrixEntry>,
    /// In place of the runner's `types`.
    pub instance_type: Option<InstanceType>,
}

/// Why some entries got no machine.
pub(super) struct Failure<'a> {
    pub entries: &'a [MatrixEntry],
    pub error: anyhow::Error,
}

/// One runner's demand, with the run that it is part of.
#[derive(Clone, Copy)]
struct Order<'a> {
    workflow: Workflow,
    began: Timestamp,
    wanted: &'a Wanted,
    all: &'a [Wanted],
}

/// What the new machines of one runner share.
struct Ground {
    region: Region,
    image: Image,
    group: u64,
    /// What an earlier `start` of this run left.
    runners: Vec<Runner>,
    instances: Vec<Instance>,
}

impl Fleet {
    /// Gets machines for `wanted`, and leaves in the plan's matrix only the entries that can run.
    ///
    /// It fails only if nothing can run: otherwise the job that follows would be skipped, and the machines wasted.
    pub async fn start(&self, workflow: Workflow, wanted: &[Wanted], plan: &mut Plan) -> Exit {
        let began = Timestamp::now();
        let orders = wanted.iter().map(|one| self.order(Order { workflow, began, wanted: one, all: wanted }));
        let (mut coming, mut failures) = (Vec::new(), Vec::new());
        for outcome in join_all(orders).await.into_iter().flatten() {
            match outcome {
                Ok(machine) => coming.push(machine),
                Err(failure) => failures.push(failure),
            }
        }
        for machine in self.watch(workflow, coming, &mut failures).await {
            self.extend_lease(&machine.region, &machine.instance, workflow, length_of_lease(wanted)).await;
            assign(plan, &machine);
        }
        failures.iter().for_each(|failure| withdraw(plan, failure));
        let exit = failures.iter().map(|failure| Exit::of(&failure.error)).fold(Exit::Success, Exit::and);
        if plan.matrix.include.is_empty() { exit } else { Exit::Success }
    }

    async fn order<'a>(&self, order: Order<'a>) -> Vec<Result<Machine<'a>, Failure<'a>>> {
        let entries = &order.wanted.entries[..];
        let ground = match &order.wanted.settings.source {
            Source::Parked(name) => {
                return vec![self.wake(order, name).await.map_err(|error| Failure { entries, error })];
            }
            Source::New(ami) => self.survey(order, ami).await,
        };
        let ground = match ground {
            Ok(ground) => ground,
            Err(error) => return vec![Err(Failure { entries, error })],
        };
        let rent = async |entry: &'a MatrixEntry| {
            let machine = self.rent(order, &ground, entry).await;
            machine.map_err(|error| Failure { entries: std::slice::from_ref(entry), error })
        };
        stream::iter(entries).map(rent).buffered(MOST_AT_ONCE).collect().await
    }

    /// Looks up what a runner's launches need, so that all that can fail for free does so before anything is billed.
    async fn survey(&self, order: Order<'_>, ami: &Ami) -> Result<Ground> {
        let settings = &order.wanted.settings;
        let runners = self.registry.runners(scope_of(settings)).await?;
        let group = self.registry.group(settings).await?;
        let region = Region::connect(settings.region.as_deref(), self.pace).await?;
        let image = launch::find_image(&region, ami).await?;
        // If this step is being retried, the last try's machines may not be listed yet.
        let mut expected: Vec<_> =
            order.wanted.entries.iter().map(|entry| self.marks.runner_name(order.workflow, &entry.id)).collect();
        expected.retain(|name| runners.iter().any(|runner| runner.name == *name));
        let mut launched = Vec::new();
        for _ in 0..LOOKS_FOR_UNLISTED {
            launched = self.launched(&region, Some(order.workflow.run)).await?;
            if expected.iter().all(|name| launched.iter().any(|(_, machine)| machine.runner == *name)) {
                break;
            }
            self.pace.pause().await;
        }
        let instances = launched.into_iter().map(|(instance, _)| instance).collect();
        Ok(Ground { region, image, group, runners, instances })
    }

    async fn rent<'a>(&self, order: Order<'a>, ground: &Ground, entry: &'a MatrixEntry) -> Result<Machine<'a>> {
        let runner = self.marks.runner_name(order.workflow, &entry.id);
        let earlier: Vec<_> =
            ground.instances.iter().filter(|instance| instance.tags.get(marks::RUNNER) == Some(&runner)).collect();
        let is_registered = ground.runners.iter().any(|known| known.name == runner);
        let instance = match earlier.iter().find(|instance| instance.is_up() && is_registered) {
            Some(instance) => {
                console::info(format!("{}: keeping {}, which an earlier try launched", entry.name, instance.id));
                (*instance).clone()
            }
            None => {
                for useless in earlier.iter().filter(|instance| instance.state != State::Gone) {
                    ground.region.terminate(&useless.id).await.or_service_error()?;
                }
                let launched = self.launch(order, ground, entry, earlier.len()).await;
                if launched.is_err() {
                    self.discard(&ground.region, scope_of(&order.wanted.settings), &runner, None).await;
                }
                launched?
            }
        };
        let entries = std::slice::from_ref(entry);
        Ok(order.machine(ground.region.clone(), instance, entries, Kind::New { runner }))
    }

    async fn launch(
        &self,
        order: Order<'_>,
        ground: &Ground,
        entry: &MatrixEntry,
        generation: usize,
    ) -> Result<Instance> {
        let Wanted { settings, instance_type, .. } = order.wanted;
        let (scope, times) = (scope_of(settings), order.times(entry));
        let runner = self.marks.runner_name(order.workflow, &entry.id);
        let downloads = self.registry.downloads(scope).await;
        let secret = self.registry.register(scope, ground.group, &runner).await?.encoded_jit_config;

        let launched = Launched { workflow: order.workflow, runner, scope, deadline: times.deadline };
        let mut tags = self.marks.tags(&launched);
        tags.extend(settings.tags.iter().map(|(key, value)| (key.clone(), value.to_string())));
        if !settings.tags.contains_key("Name") {
            tags.push(("Name".into(), format!("bench-action {:.100} {:.100}", self.marks.repository, entry.id)));
        }
        let launch = Launch {
            region: &ground.region,
            settings,
            types: if instance_type.is_some() { instance_type.as_slice() } else { &settings.types },
            image: &ground.image,
            runner: &launched.runner,
            generation,
            tags,
            user_data: startup::render(settings, times, &secret, downloads)?,
            pace: self.pace,
        };
        let instance = launch.run().await?;
        let (market, region) = (launch::market(instance.is_spot), &ground.region.name);
        console::info(format!(
            "{}: launched {} ({market} {} in {region})",
            entry.name, instance.id, instance.instance_type
        ));
        Ok(instance)
    }

    /// Takes a lease on a parked machine. It is started when it is next seen stopped.
    async fn wake<'a>(&self, order: Order<'a>, name: &Parked) -> Result<Machine<'a>> {
        let Wanted { settings, entries, instance_type } = order.wanted;
        if instance_type.is_some() {
            console::warning(format!("`{}` is a parked machine, so it keeps its own instance type", &**name));
        }
        if settings.wait_for == WaitFor::Runner {
            let runners = self.registry.runners(scope_of(settings)).await;
            runners.context("cannot see whether its runner is online (`wait-for: instance` does not look)")?;
        }
        let region = Region::connect(settings.region.as_deref(), self.pace).await?;
        let instance = parked::find(&region, name).await?;
        self.lease(&region, &instance, order.workflow, length_of_lease(order.all)).await?;
        let trusted_from = Timestamp::now().saturating_add(self.pace.intervals(3))?;
        Ok(order.machine(region, instance, entries, Kind::Parked { trusted_from, has_been_started: false }))
    }
}

impl<'a> Order<'a> {
    fn after(&self, wait: Duration) -> Timestamp {
        self.began.saturating_add(wait).unwrap_or(Timestamp::MAX)
    }

    fn times(&self, entry: &MatrixEntry) -> Times {
        let settings = &self.wanted.settings;
        let others = self.all.iter().filter(|other| other.entries.iter().any(|other| other.id != entry.id));
        Times {
            give_up: self.after(settings.start_timeout().0),
            others_give_up: self.after(longest_wait(others)),
            deadline: self.after(longest_wait(self.all) + settings.idle_timeout().0 + length_of(entry) + SLACK),
        }
    }

    fn machine(&self, region: Region, instance: Instance, entries: &'a [MatrixEntry], kind: Kind) -> Machine<'a> {
        let settings = &self.wanted.settings;
        Machine {
            settings,
            entries,
            region,
            instance,
            kind,
            give_up: self.after(settings.start_timeout().0),
            snag: None,
        }
    }
}

fn longest_wait<'a>(wanted: impl IntoIterator<Item = &'a Wanted>) -> Duration {
    wanted.into_iter().map(|wanted| wanted.settings.start_timeout().0).max().unwrap_or_default()
}

/// Returns how long a lease must last. Two runners may name one machine, so the lease that they share covers the jobs
/// of all that are parked.
fn length_of_lease(all: &[Wanted]) -> Duration {
    let parked = all.iter().filter(|wanted| matches!(wanted.settings.source, Source::Parked(_)));
    longest_wait(all) + parked.flat_map(|wanted| &wanted.entries).map(length_of).sum::<Duration>() + SLACK
}

/// Returns the longest that an entry's job may run. GitHub ends a self-hosted job after five days, whatever it asks
/// for.
fn length_of(entry: &MatrixEntry) -> Duration {
    Duration::from_mins(entry.timeout_minutes.min(5 * 24 * 60))
}

fn assign(plan: &mut Plan, machine: &Machine<'_>) {
    let Machine { instance, entries, kind, .. } = machine;
    for entry in plan.matrix.include.iter_mut().filter(|entry| entries.iter().any(|own| own.id == entry.id)) {
        let (market, started) = match kind {
            Kind::New { runner } => {
                entry.runs_on = vec![runner.clone()];
                (launch::market(instance.is_spot), instance.started)
            }
            Kind::Parked { has_been_started: true, .. } => ("parked", instance.started),
            // The minutes before this run were another's.
            Kind::Parked { .. } => ("parked", Timestamp::now()),
        };
        plan.machines.retain(|rental| rental.entry != entry.id);
        plan.machines.push(Rental {
            entry: entry.id.clone(),
            instance: instance.id.clone(),
            instance_type: instance.instance_type.clone(),
            market: market.to_owned(),
            started,
        });
    }
}

fn withdraw(plan: &mut Plan, failure: &Failure<'_>) {
    let reason = format!("{:#}", failure.error);
    // It goes into a comment, where nothing is masked.
    let account = Regex::new(r"\b[0-9]{12}:").expect("a valid pattern");
    let problem = format!("got no machine: {}", account.replace_all(&console::masker().mask(&reason), "***:"));
    for entry in failure.entries {
        console::error(format!("{} got no machine: {reason}", entry.name));
        plan.matrix.include.retain(|other| other.id != entry.id);
        for planned in plan.benchmarks.iter_mut().filter(|planned| entry.benchmarks.contains(&planned.id)) {
            planned.problem = Some(problem.clone());
        }
    }
}
