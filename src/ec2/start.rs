//! `runner start`: from a plan's entries to machines that are on their way.

use std::time::Duration;

use anyhow::{Context, Result};
use aws_sdk_ec2::types::Image;
use futures_util::{StreamExt, future::join_all, stream};
use jiff::Timestamp;
use regex::Regex;

use super::{
    Fleet,
    api::{Instance, InstanceState, RegionClient},
    launch::{self, Launch},
    parked,
    poll::MAX_UNLISTED_POLLS,
    registry::scope_of,
    startup::{self, Deadlines},
    tags::{self, LaunchTags},
    watch::{MachineKind, StartingMachine},
};
use crate::{
    clients::{console, github::runners::Runner},
    config::ec2::{Ami, Ec2, InstanceType, MachineSource, Parked, WaitFor},
    model::{
        error::{Exit, OrServiceError},
        plan::{MatrixEntry, Plan, RentedMachine},
        result::Workflow,
    },
};

/// Our allowance for what lies between our steps and the job's: the end of this job, and GitHub's queue.
const JOB_MARGIN: Duration = Duration::from_secs(10 * 60);
/// Our choice, well below the 100 concurrent requests at which GitHub refuses a token.
const MAX_CONCURRENT_LAUNCHES: usize = 32;

/// The entries of a plan that are for one runner.
pub struct RunnerDemand {
    pub settings: Ec2,
    pub entries: Vec<MatrixEntry>,
    /// In place of the runner's `types`.
    pub instance_type: Option<InstanceType>,
}

/// Why some entries got no machine.
pub(super) struct StartFailure<'a> {
    pub entries: &'a [MatrixEntry],
    pub error: anyhow::Error,
}

/// One runner's demand, with the run that it is part of.
#[derive(Clone, Copy)]
struct StartRequest<'a> {
    workflow: Workflow,
    began: Timestamp,
    wanted: &'a RunnerDemand,
    all: &'a [RunnerDemand],
}

/// What the new machines of one runner share.
struct LaunchContext {
    region: RegionClient,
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
    pub async fn start(&self, workflow: Workflow, wanted: &[RunnerDemand], plan: &mut Plan) -> Exit {
        let began = Timestamp::now();
        let requests =
            wanted.iter().map(|one| self.provision(StartRequest { workflow, began, wanted: one, all: wanted }));
        let (mut coming, mut failures) = (Vec::new(), Vec::new());
        for outcome in join_all(requests).await.into_iter().flatten() {
            match outcome {
                Ok(machine) => coming.push(machine),
                Err(failure) => failures.push(failure),
            }
        }
        for machine in self.watch(workflow, coming, &mut failures).await {
            self.extend_lease(&machine.region, &machine.instance, workflow, lease_duration(wanted)).await;
            assign(plan, &machine);
        }
        failures.iter().for_each(|failure| withdraw(plan, failure));
        let exit = failures.iter().map(|failure| Exit::of(&failure.error)).fold(Exit::Success, Exit::and);
        if plan.matrix.include.is_empty() { exit } else { Exit::Success }
    }

    async fn provision<'a>(&self, request: StartRequest<'a>) -> Vec<Result<StartingMachine<'a>, StartFailure<'a>>> {
        let entries = &request.wanted.entries[..];
        let context = match &request.wanted.settings.source {
            MachineSource::Parked(name) => {
                return vec![self.lease_parked(request, name).await.map_err(|error| StartFailure { entries, error })];
            }
            MachineSource::New(ami) => self.prepare_launches(request, ami).await,
        };
        let context = match context {
            Ok(context) => context,
            Err(error) => return vec![Err(StartFailure { entries, error })],
        };
        let get_machine = async |entry: &'a MatrixEntry| {
            let machine = self.get_machine(request, &context, entry).await;
            machine.map_err(|error| StartFailure { entries: std::slice::from_ref(entry), error })
        };
        stream::iter(entries).map(get_machine).buffered(MAX_CONCURRENT_LAUNCHES).collect().await
    }

    /// Looks up what a runner's launches need, so that all that can fail for free does so before anything is billed.
    async fn prepare_launches(&self, request: StartRequest<'_>, ami: &Ami) -> Result<LaunchContext> {
        let settings = &request.wanted.settings;
        let runners = self.registry.runners(scope_of(settings)).await?;
        let group = self.registry.group(settings).await?;
        let region = RegionClient::connect(settings.region.as_deref(), self.poll).await?;
        let image = launch::find_image(&region, ami).await?;
        // If this step is being retried, the last try's machines may not be listed yet.
        let mut expected: Vec<_> =
            request.wanted.entries.iter().map(|entry| self.tagger.runner_name(request.workflow, &entry.id)).collect();
        expected.retain(|name| runners.iter().any(|runner| runner.name == *name));
        let mut launched = Vec::new();
        for _ in 0..MAX_UNLISTED_POLLS {
            launched = self.launched(&region, Some(request.workflow.run)).await?;
            if expected.iter().all(|name| launched.iter().any(|(_, machine)| machine.runner == *name)) {
                break;
            }
            self.poll.pause().await;
        }
        let instances = launched.into_iter().map(|(instance, _)| instance).collect();
        Ok(LaunchContext { region, image, group, runners, instances })
    }

    async fn get_machine<'a>(
        &self,
        request: StartRequest<'a>,
        context: &LaunchContext,
        entry: &'a MatrixEntry,
    ) -> Result<StartingMachine<'a>> {
        let runner = self.tagger.runner_name(request.workflow, &entry.id);
        let earlier: Vec<_> =
            context.instances.iter().filter(|instance| instance.tags.get(tags::RUNNER) == Some(&runner)).collect();
        let is_registered = context.runners.iter().any(|known| known.name == runner);
        let instance = match earlier.iter().find(|instance| instance.is_up() && is_registered) {
            Some(instance) => {
                console::info(format!("{}: keeping {}, which an earlier try launched", entry.name, instance.id));
                (*instance).clone()
            }
            None => {
                for useless in earlier.iter().filter(|instance| instance.state != InstanceState::Gone) {
                    context.region.terminate(&useless.id).await.or_service_error()?;
                }
                let launched = self.launch(request, context, entry, earlier.len()).await;
                if launched.is_err() {
                    self.discard(&context.region, scope_of(&request.wanted.settings), &runner, None).await;
                }
                launched?
            }
        };
        let entries = std::slice::from_ref(entry);
        Ok(request.machine(context.region.clone(), instance, entries, MachineKind::New { runner }))
    }

    async fn launch(
        &self,
        request: StartRequest<'_>,
        context: &LaunchContext,
        entry: &MatrixEntry,
        generation: usize,
    ) -> Result<Instance> {
        let RunnerDemand { settings, instance_type, .. } = request.wanted;
        let (scope, times) = (scope_of(settings), request.times(entry));
        let runner = self.tagger.runner_name(request.workflow, &entry.id);
        let downloads = self.registry.downloads(scope).await;
        let secret = self.registry.register(scope, context.group, &runner).await?.encoded_jit_config;

        let launched = LaunchTags { workflow: request.workflow, runner, scope, deadline: times.deadline };
        let mut tags = self.tagger.tags(&launched);
        tags.extend(settings.tags.iter().map(|(key, value)| (key.clone(), value.to_string())));
        if !settings.tags.contains_key("Name") {
            tags.push(("Name".into(), format!("bench-action {:.100} {:.100}", self.tagger.repository, entry.id)));
        }
        let launch = Launch {
            region: &context.region,
            settings,
            types: if instance_type.is_some() { instance_type.as_slice() } else { &settings.types },
            image: &context.image,
            runner: &launched.runner,
            generation,
            tags,
            user_data: startup::render(settings, times, &secret, downloads)?,
            poll: self.poll,
        };
        let instance = launch.run().await?;
        let (market, region) = (launch::market(instance.is_spot), &context.region.name);
        console::info(format!(
            "{}: launched {} ({market} {} in {region})",
            entry.name, instance.id, instance.instance_type
        ));
        Ok(instance)
    }

    /// Takes a lease on a parked machine. It is started when it is next seen stopped.
    async fn lease_parked<'a>(&self, request: StartRequest<'a>, name: &Parked) -> Result<StartingMachine<'a>> {
        let RunnerDemand { settings, entries, instance_type } = request.wanted;
        if instance_type.is_some() {
            console::warning(format!("`{}` is a parked machine, so it keeps its own instance type", &**name));
        }
        if settings.wait_for == WaitFor::Runner {
            let runners = self.registry.runners(scope_of(settings)).await;
            runners.context("cannot see whether its runner is online (`wait-for: instance` does not look)")?;
        }
        let region = RegionClient::connect(settings.region.as_deref(), self.poll).await?;
        let instance = parked::find(&region, name).await?;
        self.lease(&region, &instance, request.workflow, lease_duration(request.all)).await?;
        let trusted_from = Timestamp::now().saturating_add(self.poll.intervals(3))?;
        Ok(request.machine(region, instance, entries, MachineKind::Parked { trusted_from, has_been_started: false }))
    }
}

impl<'a> StartRequest<'a> {
    fn after(&self, wait: Duration) -> Timestamp {
        self.began.saturating_add(wait).unwrap_or(Timestamp::MAX)
    }

    fn times(&self, entry: &MatrixEntry) -> Deadlines {
        let settings = &self.wanted.settings;
        let others = self.all.iter().filter(|other| other.entries.iter().any(|other| other.id != entry.id));
        Deadlines {
            give_up: self.after(settings.start_timeout().0),
            others_give_up: self.after(max_start_timeout(others)),
            deadline: self
                .after(max_start_timeout(self.all) + settings.idle_timeout().0 + job_duration(entry) + JOB_MARGIN),
        }
    }

    fn machine(
        &self,
        region: RegionClient,
        instance: Instance,
        entries: &'a [MatrixEntry],
        kind: MachineKind,
    ) -> StartingMachine<'a> {
        let settings = &self.wanted.settings;
        StartingMachine {
            settings,
            entries,
            region,
            instance,
            kind,
            give_up: self.after(settings.start_timeout().0),
            last_error: None,
        }
    }
}

fn max_start_timeout<'a>(wanted: impl IntoIterator<Item = &'a RunnerDemand>) -> Duration {
    wanted.into_iter().map(|wanted| wanted.settings.start_timeout().0).max().unwrap_or_default()
}

/// Returns how long a lease must last. Two runners may name one machine, so the lease that they share covers the jobs
/// of all that are parked.
fn lease_duration(all: &[RunnerDemand]) -> Duration {
    let parked = all.iter().filter(|wanted| matches!(wanted.settings.source, MachineSource::Parked(_)));
    max_start_timeout(all) + parked.flat_map(|wanted| &wanted.entries).map(job_duration).sum::<Duration>() + JOB_MARGIN
}

/// Returns the longest that an entry's job may run. GitHub ends a self-hosted job after five days, whatever it asks
/// for.
fn job_duration(entry: &MatrixEntry) -> Duration {
    Duration::from_mins(entry.timeout_minutes.min(5 * 24 * 60))
}

fn assign(plan: &mut Plan, machine: &StartingMachine<'_>) {
    let StartingMachine { instance, entries, kind, .. } = machine;
    for entry in plan.matrix.include.iter_mut().filter(|entry| entries.iter().any(|own| own.id == entry.id)) {
        let (market, started) = match kind {
            MachineKind::New { runner } => {
                entry.runs_on = vec![runner.clone()];
                (launch::market(instance.is_spot), instance.started)
            }
            MachineKind::Parked { has_been_started: true, .. } => ("parked", instance.started),
            // The minutes before this run were another's.
            MachineKind::Parked { .. } => ("parked", Timestamp::now()),
        };
        plan.machines.retain(|rental| rental.entry != entry.id);
        plan.machines.push(RentedMachine {
            entry: entry.id.clone(),
            instance: instance.id.clone(),
            instance_type: instance.instance_type.clone(),
            market: market.to_owned(),
            started,
        });
    }
}

fn withdraw(plan: &mut Plan, failure: &StartFailure<'_>) {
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
