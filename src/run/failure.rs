//! Why a benchmark did not pass.

use crate::model::{error::Exit, metric::Metric, verdict::Status};

#[derive(Debug, Default)]
pub struct Failure {
    pub status: Status,
    pub problems: Vec<String>,
    pub log_tail: Option<String>,
    /// What an invalid run printed, to be shown but never judged.
    pub metrics: Vec<Metric>,
    /// An outside service is to blame.
    pub is_outside: bool,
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
}

impl From<anyhow::Error> for Box<Failure> {
    fn from(error: anyhow::Error) -> Self {
        let mut failure = Failure::new(Status::Failed, format!("{error:#}"));
        failure.is_outside = Exit::of(&error) == Exit::Service;
        failure
    }
}
