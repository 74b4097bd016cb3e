//! Sends a self-contained job to a worker on another machine, and follows it.
//!
//! A [`transport`] moves the job's files there and back, and a scheduler ([`slurm`]) starts the worker. The worker is
//! this same program. It measures both sides and judges them, so nothing comes between two runs, and no question
//! travels back. Whoever submitted only follows the job, which can as well be done later and by another process.
//!
//! Over [`ssh`], an agent on the far side starts the worker, which measures there or submits to Slurm from there.

pub mod heartbeat;
pub mod job_folder;
pub mod slurm;
pub mod spec;
pub mod ssh;
pub mod task;
pub mod transport;
