//! The job itself: the usual lifecycle, on the first of its nodes.

use std::{
    path::Path,
    sync::{Mutex, PoisonError},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;

use super::{
    follow,
    order::{self, Delivery, JobFolder, Order},
    pulse, suites,
    suspension::Suspension,
};
use crate::{
    clients::{actions, console, git::Git},
    config::{benchmark::Benchmark, slurm::Slurm},
    model::{
        metric::Metric,
        result::{BenchResult, Machine},
        verdict::Status,
    },
    run::{
        base::BaseCheckout,
        compare,
        environment::Inherited,
        failure::Failure,
        folder::ResultsFolder,
        host::processes::{self, Children},
        interrupt,
        job::Job,
        machine,
        question::Question,
        scratch::Scratch,
    },
};

/// How long the nodes are kept idle for the submitting side to read history.
const LONGEST_ANSWER: Duration = Duration::from_secs(180);

/// The nodes that both sides of a benchmark share, and the way back to whoever asked for them.
pub struct Allocation {
    pub folder: JobFolder,
    /// The head's.
    pub settings: Slurm,
    pub order: Order,
    unanswered: Mutex<Option<Question>>,
}

/// `bench-action internal slurm-job FOLDER`. Returns the job's exit code.
pub fn main(folder: &Path) -> Result<u8> {
    let folder = JobFolder(folder.to_owned());
    let order: Order = order::read(&folder.order())?;
    let own = env!("CARGO_PKG_VERSION");
    ensure!(order.release == own, "`slurm.program` is release {own}, and the job is from {}", order.release);
    crate::clients::http::install_tls();
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build()?;

    let nodes = actions::variable("SLURM_JOB_NUM_NODES").and_then(|nodes| nodes.parse().ok());
    let machine = Machine { nodes, ..machine::describe() };
    let result = BenchResult { machine, started: Timestamp::now(), ..order.result.clone() };
    let (mut delivery, started) = (Delivery { result, is_outside: false, unanswered: None }, Instant::now());
    if let Err(error) = runtime.block_on(measure(&folder, order, &mut delivery)) {
        delivery.is_outside |= compare::fail(*Box::<Failure>::from(error), &mut delivery.result);
    }
    runtime.shutdown_background();
    delivery.result.seconds = started.elapsed().as_secs_f64();
    // This masks it, for a `collect` that does not know the secrets.
    ResultsFolder::claim(&folder.results())?.write(&mut delivery.result)?;
    order::write(&folder.delivery(), &delivery)?;
    Ok((delivery.result.status != Status::Passed).into())
}

async fn measure(folder: &JobFolder, order: Order, delivery: &mut Delivery) -> Result<()> {
    let (stop, suspension) = (interrupt::listen(), Suspension::watch());
    order.secrets.iter().filter_map(|name| actions::variable(name)).for_each(|secret| console::mask_here(&secret));
    ensure!(
        order.root.join(if order.fetched.is_some() { "." } else { &order.result.config }).exists(),
        "the nodes cannot see the checkout at {}; set `slurm.folder` to a folder that they share, and it is copied there",
        order.root.display()
    );
    let resolved = order.resolved()?;
    let mut benchmark = resolved.benchmarks.first().context("there is no benchmark")?.clone();
    let settings = benchmark.definition.slurm.clone().unwrap_or_default();
    let allocation = Allocation { folder: folder.clone(), settings, order, unanswered: Mutex::default() };
    allocation.fit(&mut benchmark)?;

    let order = &allocation.order;
    let (git, scratch) = (Git::new(&order.root), Scratch::make_in(&folder.0, &order.job)?);
    let job = Job {
        output: folder.results(),
        inherited: Inherited::from_env(&order.secrets, None),
        blank: order.result.clone(),
        allocation: Some(&allocation),
        ..Job::new(order.job.clone(), &git, &resolved, scratch, stop.clone())
    };
    if let Some(base) = order.base.clone() {
        job.base.get_or_init(|| base.map(|()| BaseCheckout::at(folder.base())));
    }
    if !order.is_detached {
        let pulse = folder.pulse();
        tokio::spawn(async move {
            pulse::lost(&pulse).await;
            console::info("Whoever submitted this job is gone, so it ends");
            stop.cancel();
        });
    }
    processes::adopt_orphans();
    let ran = compare::run(&job, &benchmark, &mut delivery.result).await;
    suspension.spoil(&mut delivery.result);
    Children::default().end_newer().await;
    delivery.unanswered = *allocation.unanswered.lock().unwrap_or_else(PoisonError::into_inner);
    delivery.is_outside = ran?;
    Ok(())
}

impl Allocation {
    /// Sizes either side's suite, if it has one, to these nodes.
    pub fn fit(&self, benchmark: &mut Benchmark) -> Result<()> {
        match (&benchmark.definition.suite, &self.order.shape) {
            (None, _) => Ok(()),
            (Some(_), Some(shape)) => suites::fill_in(benchmark, shape),
            (Some(_), None) => Err(anyhow!("it is a suite there, and the head is not")),
        }
    }

    /// Has the submitting side hold `metrics` against history: now if it is there and more runs may follow, or else later.
    pub async fn ask(&self, question: Question, metrics: &mut Vec<Metric>, result: &mut BenchResult) {
        let [asked, answered] = self.folder.exchange();
        let is_answered = || {
            self.folder.refresh();
            answered.exists()
        };
        let is_urgent = !self.order.is_detached && matches!(question, Question::Screen { .. });
        if is_urgent
            && order::write(&asked, &(question, BenchResult { metrics: metrics.clone(), ..result.clone() })).is_ok()
            && follow::until(LONGEST_ANSWER, is_answered).await
            && let Ok(answer) = order::read::<BenchResult>(&answered)
        {
            (*metrics, result.warnings) = (answer.metrics, answer.warnings);
        } else {
            *self.unanswered.lock().unwrap_or_else(PoisonError::into_inner) = Some(question);
        }
    }
}
