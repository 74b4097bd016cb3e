//! Thin clients of the world outside.

pub mod actions;
#[cfg(feature = "aws")]
pub mod aws;
pub mod buckets;
pub mod console;
pub mod docker;
pub mod files;
pub mod git;
pub mod github;
pub mod http;
pub mod nvml;
mod outbox;
pub mod slurm;
pub mod system;
pub mod workspace;
