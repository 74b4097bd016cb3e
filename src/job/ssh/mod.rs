//! Has a machine that is reached by SSH measure and judge one benchmark, or submit it to Slurm.

pub mod agent;
mod login_node;
mod revisions;
pub mod worker;

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use tokio_util::sync::CancellationToken;

pub use self::login_node::{cancel, collect, discard, login_nodes};
use self::revisions::Revisions;
use super::{Request, elsewhere::Briefing};
use crate::{
    clients::{actions::Actions, console, git::Git, system},
    config::{benchmark::Benchmark, ssh::Ssh},
    model::{
        error::service_error,
        failure::{Completed, Failure, Outcome},
        text,
        verdict::Status,
    },
    remote::{
        spec::JobOutcome,
        ssh::{
            Endpoint,
            message::{self, Delivery, Measurement, Order},
            session::Session,
            wire::Lost,
        },
        task::Task,
    },
    run::{Site, environment, log::Log},
};

/// How often we connect again for results that are known to be there, and the pause between the tries.
const FETCH_TRIES: u32 = 3;
const FETCH_PAUSE: Duration = Duration::from_secs(1);

/// Returns `None` if it was left for `collect`. `head` is the head's checkout.
pub(super) fn measure(
    benchmark: &Benchmark,
    settings: &Ssh,
    briefing: Briefing,
    request: &Request,
    site: &Site,
    head: &Path,
) -> Outcome<Option<Completed>> {
    let Briefing { mut spec, history, mut secrets, base } = briefing;
    let login = request.resolved.project.image.as_ref().and_then(|image| image.password_env.clone());
    if let Some(name) = login.filter(|_| benchmark.definition.containers().next().is_some()) {
        secrets.extend(environment::secrets(&[name]).unwrap_or_default());
        spec.secrets = secrets.iter().map(|(name, _)| name.clone()).collect();
    }
    let (endpoint, stop) = (Endpoint { settings, root: request.git.folder() }, &site.cancellation.stop);
    let Revisions { git, roots, head, base, commits, _staging } =
        Revisions::stage(benchmark, base, request, head, &site.scratch)?;
    let repository = repository(request.actions, request.git);
    let name = match request.task {
        Some(Task::Bisect(task)) => job_name(&repository, &task.key),
        task => job_name(&repository, &json!([benchmark.id, spec.result.fingerprint, head.tree, task]).to_string()),
    };
    let holder = benchmark.definition.slurm.is_none().then(|| holder(benchmark, request.actions));
    let connect = || {
        let session = Session::connect(endpoint, stop)?;
        let (repository, cache_bytes) = (format!("{repository} {}", head.tree.len()), settings.cache_bytes());
        session.ask(&message::Request::Open { repository, holder, cache_bytes })?;
        session.send_objects(&git, &roots).map(|()| session)
    };
    let session = connect().map_err(|error| failure(error, endpoint, stop))?;

    let measurement = Measurement { spec, history, secrets, repository, head, base, commits, resume: request.resume };
    let job = FarJob { endpoint, name: &name, folder: &site.results.join(&benchmark.id), stop };
    // What a sweep has measured stays there for `--resume`.
    let is_resumable = |completed: &Completed| request.task.is_none() && completed.result.status != Status::Passed;
    job.complete(session, Order::Measure(measurement.into()), is_resumable)
}

/// Brings back what an attempt at the bisection `key` had observed when it lost its connection.
pub(super) fn recover(benchmark: &Benchmark, key: &str, request: &Request) {
    let folder = request.output.join(&benchmark.id);
    if let Some(settings) = benchmark.runner.ssh.as_ref().filter(|_| folder.exists()) {
        let (endpoint, name) = (
            Endpoint { settings, root: request.git.folder() },
            job_name(&repository(request.actions, request.git), key),
        );
        let fetched = Session::connect(endpoint, &CancellationToken::new()).and_then(|it| it.fetch(&name, &folder));
        fetched.err().inspect(|error| console::warning(format!("{error:#}")));
    }
}

/// Names a repository alike in every clone of it, and in its workflows: `owner/name`.
pub fn repository(actions: Option<&Actions>, git: &Git) -> String {
    let place = actions.map(|it| it.repository.clone()).or_else(|| git.remote());
    let place = place.unwrap_or_else(|| git.folder().to_string_lossy().into_owned()).to_lowercase();
    let parts = Vec::from_iter(
        place.trim_end_matches('/').trim_end_matches(".git").split(['/', ':']).filter(|it| !it.is_empty()),
    );
    parts[parts.len().saturating_sub(2)..].join("/")
}

/// The same for the same work, so that a later run finds what an earlier one left.
fn job_name(repository: &str, work: &str) -> String {
    text::short_hash(format!("{repository} {work}"), 20)
}

/// Says whose turn it is, to those who wait.
fn holder(benchmark: &Benchmark, actions: Option<&Actions>) -> String {
    match actions {
        Some(actions) => format!("{} of run {} in {}", benchmark.title(), actions.workflow.run, actions.repository),
        None => format!("{} from {} (process {})", benchmark.title(), system::host_name(), std::process::id()),
    }
}

/// One job on the far side.
struct FarJob<'a> {
    endpoint: Endpoint<'a>,
    name: &'a str,
    /// The benchmark's own among our results.
    folder: &'a Path,
    stop: &'a CancellationToken,
}

impl FarJob<'_> {
    /// Runs it and fetches its results. Its folder there is then removed, unless they are `to_be_kept`.
    fn complete(
        &self,
        session: Session,
        order: Order,
        to_be_kept: impl Fn(&Completed) -> bool,
    ) -> Outcome<Option<Completed>> {
        let log = Log::open(&self.folder.join("ssh.log"))?;
        let ended = session.run(self.name, order, &log);
        log.finish()?;
        let has_ended = ended.is_ok();
        let fetched = match ended.and_then(|()| session.fetch(self.name, self.folder)) {
            Ok(delivery) => Ok((session, delivery)),
            Err(error) => {
                drop(session);
                self.fetch_again(error, has_ended)
            }
        };
        let (session, delivery) =
            fetched.map_err(|error| failure(error, self.endpoint, self.stop).with_tail(log.tail()))?;
        let completed = match delivery {
            Delivery::Detached => None,
            Delivery::Outcome(outcome) => {
                let JobOutcome { result, is_service_error, .. } = *outcome;
                Some(Completed { result, is_service_error })
            }
            Delivery::Nothing => {
                let error = service_error(anyhow!("the worker on {} was killed", &*self.endpoint.settings.host));
                return Err(failure(error, self.endpoint, self.stop).with_tail(log.tail()));
            }
        };
        if !completed.as_ref().is_some_and(to_be_kept) {
            // What stays is evicted in time.
            let _ = session.ask(&message::Request::Discard(self.name.to_owned()));
        }
        Ok(completed)
    }

    /// After the `error` of a connection, looks with a new one for a measurement that was finished all the same.
    fn fetch_again(&self, error: anyhow::Error, has_ended: bool) -> Result<(Session, Delivery)> {
        let tries = if has_ended { FETCH_TRIES } else { 1 };
        for _ in (0..tries).take_while(|_| error.is::<Lost>() && !self.stop.is_cancelled()) {
            console::info(format!("Connecting again, as {error}"));
            std::thread::sleep(FETCH_PAUSE);
            match Session::connect(self.endpoint, self.stop).and_then(|it| Ok((it.fetch(self.name, self.folder)?, it)))
            {
                Ok((Delivery::Nothing, _)) => break,
                Ok((Delivery::Outcome(outcome), _)) if outcome.result.status == Status::Cancelled => break,
                Ok((delivery, session)) => return Ok((session, delivery)),
                Err(again) => console::info(format!("{again:#}")),
            }
        }
        match has_ended {
            true => Err(error).context("it has been measured, and `run --resume` fetches its results"),
            false => Err(error),
        }
    }
}

/// A cancellation ends the connection too, so it comes first.
fn failure(error: anyhow::Error, endpoint: Endpoint, stop: &CancellationToken) -> Box<Failure> {
    match error.is::<Lost>() {
        _ if stop.is_cancelled() => Failure::cancelled(),
        true => service_error(error.context(format!("lost {}", &*endpoint.settings.host))).into(),
        false => error.into(),
    }
}
