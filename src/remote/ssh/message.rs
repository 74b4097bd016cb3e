//! What the two ends say. Both are of one release, so none of it has to last.

use serde::{Deserialize, Serialize};

use crate::{
    remote::{
        slurm::SubmittedJob,
        spec::{CarriedHistory, JobOutcome, JobSpec},
    },
    run::environment::Variables,
};

#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Waits for the machine's turn if `holder` names the job, and opens a repository's cache.
    Open {
        repository: String,
        holder: Option<String>,
        cache_bytes: u64,
    },
    /// Which of these objects does the cache lack?
    Lacking(Vec<String>),
    /// A pack of objects follows.
    Pack,
    /// Runs a job under this name. Its log is the answer, until it has ended.
    Start(String, Box<Order>),
    /// Cancels the job that is running.
    Stop,
    Fetch(String),
    /// Removes a job's folder, once its results are safe.
    Discard(String),
    /// Lists a repository's Slurm jobs.
    Tickets(String),
    CancelSlurmJob(Box<SubmittedJob>),
    DiscardSlurmJob(Box<SubmittedJob>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Failed(String),
    Lacking(Vec<String>),
    /// A piece of the job's log follows.
    Log,
    /// An archive of the job's results follows.
    Results(Delivery),
    Tickets(Vec<SubmittedJob>),
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Order {
    Measure(Box<Measurement>),
    /// Waits for a Slurm job that was detached.
    Collect(Box<SubmittedJob>),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Measurement {
    /// Its `root` and `base` are filled in on the far side.
    pub spec: JobSpec,
    pub history: CarriedHistory,
    pub secrets: Variables,
    pub repository: String,
    pub head: Revision,
    /// Or why it could not be sent.
    pub base: Option<Result<Revision, String>>,
    /// All that were sent. None has its parents with it.
    pub commits: Vec<String>,
    /// What an earlier job of this name measured is kept.
    pub resume: bool,
}

/// A checkout's files, and the commit that they are said to be of.
#[derive(Debug, Serialize, Deserialize)]
pub struct Revision {
    pub tree: String,
    pub commit: Option<String>,
}

/// How a job ended.
#[derive(Debug, Serialize, Deserialize)]
pub enum Delivery {
    /// It is still running, was killed, or never was.
    Nothing,
    /// It is with Slurm, to be collected later.
    Detached,
    Outcome(Box<JobOutcome>),
}
