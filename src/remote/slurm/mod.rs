//! Slurm as the scheduler: a benchmark is one batch job, whose worker runs on the first of its nodes.

pub mod batch;
pub mod cancel;
mod end;
pub mod follow;
mod submit;
mod submitted_job;

pub use self::{
    submit::{Submission, submit},
    submitted_job::SubmittedJob,
};
