//! Why a benchmark did not pass.

use super::{error::Exit, metric::Metric, result::BenchResult, verdict::Status};

#[derive(Debug, Clone, Default)]
pub struct Failure {
    pub status: Status,
    pub problems: Vec<String>,
    pub log_tail: Option<String>,
    /// What an invalid run printed, to be shown but never judged.
    pub metrics: Vec<Metric>,
    /// An outside service, such as Docker or Slurm, is to blame.
    pub is_service_error: bool,
}

pub type Outcome<T> = Result<T, Box<Failure>>;

impl Failure {
    pub fn new(status: Status, problem: impl Into<String>) -> Box<Self> {
        Box::new(Self { status, problems: vec![problem.into()], ..Self::default() })
    }

    pub fn cancelled() -> Box<Self> {
        Self::new(Status::Cancelled, "the run was cancelled")
    }

    pub fn invalid(problems: Vec<String>, metrics: Vec<Metric>) -> Box<Self> {
        Box::new(Self { status: Status::Invalid, problems, metrics, ..Self::default() })
    }

    pub fn with_tail(mut self: Box<Self>, tail: Option<String>) -> Box<Self> {
        self.log_tail = tail;
        self
    }

    /// Returns its problems on one line.
    pub fn summary(&self) -> String {
        self.problems.join("; ")
    }
}

impl From<anyhow::Error> for Box<Failure> {
    fn from(error: anyhow::Error) -> Self {
        let mut failure = Failure::new(Status::Failed, format!("{error:#}"));
        failure.is_service_error = Exit::of(&error) == Exit::Service;
        failure
    }
}

/// A benchmark's result, with whose fault it is if it failed.
#[derive(Debug, Clone)]
pub struct Completed {
    pub result: BenchResult,
    pub is_service_error: bool,
}

impl From<BenchResult> for Completed {
    fn from(result: BenchResult) -> Self {
        Self { result, is_service_error: false }
    }
}

impl Completed {
    /// Adds `failure`. Of several, the first decides the status.
    pub fn with_failure(mut self, failure: impl Into<Box<Failure>>) -> Self {
        let (failure, result) = (failure.into(), &mut self.result);
        if result.status == Status::Passed {
            result.status = failure.status;
            result.verdict = None;
            result.method = None;
            result.not_compared = None;
            result.log_tail = failure.log_tail;
            result.metrics.extend(failure.metrics);
        }
        result.problems.extend(failure.problems);
        self.is_service_error |= failure.is_service_error;
        self
    }

    /// Adds the `failure` of some cases. The verdict of the rest stands.
    pub fn with_failed_cases(mut self, failure: Failure) -> Self {
        let result = &mut self.result;
        (result.status, result.partial, result.log_tail) = (failure.status, true, failure.log_tail);
        result.problems.extend(failure.problems);
        self
    }

    /// Adds the failure of `outcome`, if it has one.
    pub fn and<E: Into<Box<Failure>>>(self, outcome: Result<(), E>) -> Self {
        match outcome {
            Ok(()) => self,
            Err(failure) => self.with_failure(failure),
        }
    }
}
