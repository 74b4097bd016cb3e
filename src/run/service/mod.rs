//! Services: started in order, waited for, watched, and always stopped.

mod container;
pub mod port;
pub mod probe;
mod ready_line;

use std::{
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

pub use self::container::AsContainer;
use self::probe::Prober;
use super::{
    executor::{Executor, Script, ScriptEnd},
    log::Log,
    progress::Progress,
};
use crate::{
    config::service::Ready,
    model::{
        duration::HumanDuration,
        failure::{Failure, Outcome},
        metric::Metric,
        verdict::Status,
    },
};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// How long a service that was ready gets to show that it still is.
const RECHECK_TIMEOUT: HumanDuration = HumanDuration::seconds(30);

/// How long after a client has failed the death of its server may come to light.
const DEATH_LAG: Duration = Duration::from_millis(250);

/// A service that is ready to be started, as often as need be.
pub struct PreparedService {
    /// `the service`, or `the service db`.
    pub title: String,
    pub metric: String,
    pub log: PathBuf,
    pub executor: Arc<dyn Executor>,
    pub script: Script,
    pub ready: Ready,
    /// Its `ready.run`.
    pub ready_script: Option<Script>,
    pub reset: Option<Script>,
}

/// One start of a benchmark's services.
pub struct RunningServices<'a> {
    /// Cancelled when the job is, or when a service exits.
    pub interrupted: CancellationToken,
    job_stop: CancellationToken,
    /// Their output stays off the console.
    is_quiet: bool,
    started: Vec<StartedService<'a>>,
    /// Each one's time to ready.
    pub metrics: Vec<Metric>,
}

struct StartedService<'a> {
    service: &'a PreparedService,
    log: Log,
    stop: CancellationToken,
    task: JoinHandle<Result<ScriptEnd>>,
}

impl<'a> RunningServices<'a> {
    pub fn new(job_stop: &CancellationToken, is_quiet: bool) -> Self {
        Self {
            interrupted: job_stop.child_token(),
            job_stop: job_stop.clone(),
            is_quiet,
            started: Vec::new(),
            metrics: Vec::new(),
        }
    }

    /// Starts `service` and waits until it is ready. `client` runs a `ready.run`.
    pub async fn start(&mut self, service: &'a PreparedService, prober: &Prober, client: &dyn Executor) -> Outcome<()> {
        for address in service.ready.addresses() {
            if prober.ask(&address.to_string()).await?.is_ok() {
                return Err(anyhow!("{address} answers before {} has started, so another server would be measured; stop that one, or use `$BENCH_PORT` for a free port", service.title).into());
            }
        }
        let _progress = Progress::start(format!("waiting for {}", service.title));
        let log = Log::open(&service.log)?;
        let log = if self.is_quiet { log.quiet() } else { log };
        let logged = CancellationToken::new();
        match &service.ready.log {
            Some(wanted) => log.listen(ready_line::watch_for(wanted, logged.clone())),
            None => logged.cancel(),
        }
        let (stop, started) = (self.job_stop.child_token(), Instant::now());
        let task = tokio::spawn({
            let (executor, script, log, stop, interrupted) =
                (service.executor.clone(), service.script.clone(), log.clone(), stop.clone(), self.interrupted.clone());
            async move {
                let serving = async {
                    let _stop_on_exit = stop.clone().drop_guard();
                    executor.execute(&script, &log, &stop).await
                };
                tokio::join!(serving, stop.cancelled().map(|()| interrupted.cancel())).0
            }
        });
        self.started.push(StartedService { service, log: log.clone(), stop, task });

        let (deadline, timeout) = (self.interrupted.child_token(), service.ready.timeout);
        let waited =
            super::script::with_timeout(timeout, &deadline, wait(service, &logged, prober, client, &deadline)).await;
        match waited? {
            Ok(()) => self.metrics.push(Metric::new(&service.metric, started.elapsed().as_secs_f64(), "s")),
            Err(_) if self.interrupted.is_cancelled() => return Err(Failure::cancelled()),
            Err(why) => {
                return Err(Failure::new(
                    Status::TimedOut,
                    format!(
                        "{} was not ready within {timeout}: {why}; raise `ready.timeout` if it needs longer",
                        service.title
                    ),
                )
                .with_tail(log.tail()));
            }
        }
        for address in service.ready.addresses().filter(|address| address.is_loopback()) {
            if service.executor.has_stranger_on(address.port, &service.script).await {
                let problem = format!(
                    "another program than {} listens on {address}, and would be measured; use `$BENCH_PORT` for a free port",
                    service.title
                );
                return Err(Failure::new(Status::Failed, problem).with_tail(log.tail()));
            }
        }
        Ok(())
    }

    /// Asks each once more whether it is ready, after a client has failed.
    pub async fn are_well(&self, prober: &Prober, client: &dyn Executor) -> bool {
        let (logged, deadline) = (CancellationToken::new(), self.interrupted.child_token());
        logged.cancel();
        for StartedService { service, .. } in &self.started {
            let asking = why_not_ready(service, &logged, prober, client, &deadline);
            if !matches!(super::script::with_timeout(RECHECK_TIMEOUT, &deadline, asking).await, Ok(None)) {
                deadline.cancel();
            }
        }
        self.interrupted.run_until_cancelled(tokio::time::sleep(DEATH_LAG)).await;
        !deadline.is_cancelled()
    }

    /// Stops them, last first. One that had exited by itself is the real cause of whatever else went wrong.
    pub async fn stop(mut self) -> Outcome<()> {
        let mut outcome = Ok(());

        while let Some(StartedService { service, log, stop, task }) = self.started.pop() {
            stop.cancel();
            let end = task.await.map_err(anyhow::Error::from).flatten().and_then(|end| log.finish().map(|()| end));
            let failure = match end {
                Ok(ScriptEnd::Exited(code, _)) => {
                    let hint = if code == 0 { "; it must stay in the foreground until it is stopped" } else { "" };
                    Failure::new(
                        Status::Failed,
                        format!("{} exited with code {code} while it was needed{hint}", service.title),
                    )
                }
                Ok(ScriptEnd::Stopped) => continue,
                Err(error) => error.context(format!("{} failed", service.title)).into(),
            };
            outcome = Err(failure.with_tail(log.tail()));
        }
        outcome
    }
}

/// Polls until the service is ready, or else gives the last reason why it was not.
async fn wait(
    service: &PreparedService,
    logged: &CancellationToken,
    prober: &Prober,
    client: &dyn Executor,
    deadline: &CancellationToken,
) -> Result<Result<(), String>> {
    let mut why = "it did not answer".to_owned();
    loop {
        match why_not_ready(service, logged, prober, client, deadline).await? {
            _ if deadline.is_cancelled() => return Ok(Err(why)),
            Some(reason) => why = reason,
            None => return Ok(Ok(())),
        }
        deadline.run_until_cancelled(tokio::time::sleep(POLL_INTERVAL)).await;
    }
}

/// Checks once whether the service is ready, and returns the reason if it is not.
async fn why_not_ready(
    service: &PreparedService,
    logged: &CancellationToken,
    prober: &Prober,
    client: &dyn Executor,
    deadline: &CancellationToken,
) -> Result<Option<String>> {
    let Ready { http, tcp, log, .. } = &service.ready;
    if !logged.is_cancelled() {
        return Ok(Some(format!("its log never had `{}`", log.as_deref().unwrap_or_default())));
    }
    for target in tcp.iter().map(ToString::to_string).chain(http.iter().map(|http| http.url.to_string())) {
        if let Some(Err(said)) = deadline.run_until_cancelled(prober.ask(&target)).await.transpose()? {
            return Ok(Some(format!("{target} gave {said}")));
        }
    }
    let Some(script) = service.ready_script.as_ref().filter(|_| !deadline.is_cancelled()) else { return Ok(None) };
    let log = Log::open(&service.log.with_extension("ready.log"))?.quiet();
    Ok(match client.execute(script, &log, deadline).await? {
        ScriptEnd::Exited(0, _) => None,
        ScriptEnd::Exited(code, _) => {
            log.finish()?;
            let said = log.tail().and_then(|tail| Some(format!(" ({})", tail.lines().next_back()?)));
            Some(format!("`ready.run` exited with code {code}{}", said.unwrap_or_default()))
        }
        ScriptEnd::Stopped => Some("`ready.run` did not end".to_owned()),
    })
}
