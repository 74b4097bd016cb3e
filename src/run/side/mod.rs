//! One revision of one benchmark: opened, measured any number of times, and closed.

mod artifacts;
mod case;
mod close;
mod execution;
mod generated_files;
mod globbing;
mod ledger;
mod measure;
mod open;
mod preserved;
mod profile;
mod readings;
pub mod replay;
mod search;
mod session;

use std::{
    cell::{Cell, RefCell},
    path::PathBuf,
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

pub use self::{close::Closed, measure::Runs, profile::Profiling};
use self::{generated_files::GeneratedFiles, ledger::Ledger, replay::Replay};
use super::{
    build_isolation,
    docker::Containers,
    environment::Variables,
    executor::{Executor, Folders, Script, Usage},
    gpus::Gpus,
    instructions::Counter,
    journal::Note,
    log::Log,
    monitor::GpuConditions,
    progress::Progress,
    reach::Reach,
    script,
    service::{PreparedService, port::Port, probe::Prober},
    site::Site,
};
use crate::{
    clients::system,
    config::benchmark::Benchmark,
    judge::Rules,
    model::{duration::HumanDuration, failure::Outcome, verdict::Status},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Base,
    Head,
    /// One of any number of commits, each kept apart from the rest as a base is from the head.
    Old,
}

impl Role {
    pub fn name(self) -> &'static str {
        match self {
            Self::Base => "base",
            Self::Head => "head",
            Self::Old => "commit",
        }
    }
}

/// A revision's files on this machine.
#[derive(Debug, Clone)]
pub struct Checkout {
    pub role: Role,
    pub root: PathBuf,
    pub commit: Option<String>,
}

pub struct Side<'a> {
    site: &'a Site,
    benchmark: Benchmark,
    role: Role,
    rules: Rules,
    folders: Folders,
    env: Variables,
    generated: GeneratedFiles,
    /// For whoever has to tidy `BENCH_OUTPUT` if we are killed.
    output_note: Option<Note>,
    containers: Option<Containers>,
    executor: Option<Arc<dyn Executor>>,
    reach: Reach,
    /// Present if instructions are counted.
    counter: Option<Cell<Counter>>,
    services: Vec<PreparedService>,
    /// One for each service.
    ports: Vec<Port>,
    prober: Prober,
    gpus: Gpus,
    gpu_conditions: RefCell<GpuConditions>,
    ledger: RefCell<Ledger>,
    replay: Option<RefCell<Replay>>,
    /// How often a case's script has been started.
    executions: Cell<u64>,
    /// That of the last measurement of all cases.
    pace: Duration,
    image: Option<String>,
    started: SystemTime,
    is_warm: bool,
    /// Output stays off the console.
    is_quiet: bool,
}

impl<'a> Side<'a> {
    /// Touches nothing yet. `rules` are the head's on every side, so that one set judges all.
    pub fn new(site: &'a Site, benchmark: Benchmark, checkout: Checkout, rules: Rules) -> Result<Self> {
        let Checkout { role, root, commit } = checkout;
        let name = match &commit {
            Some(commit) if role == Role::Old => format!("{commit:.12}"),
            _ => role.name().to_owned(),
        };
        let (benchmark, kept) = match role {
            Role::Head => (benchmark.clone(), site.results.join(&benchmark.id)),
            Role::Base | Role::Old => {
                (build_isolation::isolate(benchmark.clone(), &name), site.results.join(&benchmark.id).join(&name))
            }
        };
        let scratch = site.scratch.join(format!("{}-{name}", benchmark.id));
        // What may hold a secret reaches the results folder only once it is masked, however we end.
        let output = if !site.has_secrets && benchmark.definition.secrets.is_empty() {
            kept.join("output")
        } else {
            scratch.with_added_extension("output")
        };
        let env = [
            ("BENCH_ID", benchmark.id.clone()),
            ("BENCH_SIDE", role.name().to_owned()),
            ("BENCH_COMMIT", commit.unwrap_or_default()),
            ("BENCH_PULL_REQUEST", site.pull_request.map(|number| number.to_string()).unwrap_or_default()),
        ];
        Ok(Self {
            site,
            ledger: Ledger::of(&benchmark.cases).into(),
            gpus: Gpus::default(),
            gpu_conditions: RefCell::default(),
            replay: None,
            executions: Cell::new(0),
            pace: Duration::ZERO,
            ports: Vec::new(),
            benchmark: site.backend.adapt(benchmark)?,
            role,
            rules,
            folders: Folders { workdir: root.clone(), root, output, kept, scratch },
            env: env.map(|(name, value)| (name.to_owned(), value)).to_vec(),
            generated: GeneratedFiles::default(),
            output_note: None,
            containers: None,
            executor: None,
            reach: Reach::default(),
            counter: None,
            services: Vec::new(),
            prober: Prober::Direct,
            image: None,
            started: SystemTime::now(),
            is_warm: false,
            is_quiet: false,
        })
    }

    /// Makes it write down each run that is costly to repeat, and take up those that its folder has already.
    pub fn resumable(self) -> Self {
        let is_dear = self.benchmark.is_sweep() || !self.benchmark.definition.service.is_empty();
        Self { replay: is_dear.then(|| Replay::in_folder(&self.folders.kept).into()), ..self }
    }

    fn executor(&self) -> Result<&dyn Executor> {
        self.executor.as_deref().context("the benchmark was not set up")
    }

    fn log(&self, name: &str) -> Result<Log> {
        // A script may have removed the results folder, as `git clean` does.
        [&self.folders.kept, &self.folders.output]
            .into_iter()
            .try_for_each(std::fs::create_dir_all)
            .context("cannot make the results folder")?;
        let log = Log::open(&self.folders.kept.join(format!("{name}.log")))?;
        Ok(if self.is_quiet { log.quiet() } else { log })
    }

    fn script(&self, name: &'static str, text: &str) -> Script {
        Script { name, text: text.to_owned(), env: self.env.clone(), is_measured: false }
    }

    async fn execute(&self, script: &Script, log: &Log, stop: &CancellationToken) -> Outcome<Usage> {
        self.execute_within(self.benchmark.definition.timeout, script, log, stop).await
    }

    async fn execute_within(
        &self,
        timeout: HumanDuration,
        script: &Script,
        log: &Log,
        stop: &CancellationToken,
    ) -> Outcome<Usage> {
        let side = if self.role == Role::Base { " of the base" } else { "" };
        let _progress = Progress::start(format!("{}: {}{side}", self.benchmark.title(), script.name));
        let is_on_host = self.benchmark.definition.container.is_none();
        let script = script.within_limits(&self.folders.scratch, &self.reach.scratch)?;
        let mut executed = script::execute(self.executor()?, &script, log, timeout, stop, is_on_host).await;
        if let Some(failure) = executed.as_mut().err().filter(|failure| failure.status != Status::Cancelled) {
            let Folders { workdir, kept, scratch, .. } = &self.folders;
            let full = [workdir, kept, scratch, &std::env::temp_dir()]
                .into_iter()
                .find(|it| system::is_disk_full(it))
                .cloned();
            failure.problems.extend(full.map(|folder| format!("the disk that holds {} is full", folder.display())));
        }
        executed
    }
}
