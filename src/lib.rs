//! Benchmarks on real hardware, from a pull request's diff to a verdict.
//!
//! This library exists for the binary and its tests; its Rust API is not public.
//! Data flows one way: a module never imports one that stands above it here.

pub mod cli;

pub mod publish;

#[cfg(feature = "aws")]
pub mod ec2;
pub mod image;

pub mod report;

pub mod job;

pub mod remote;

pub mod compare;

pub mod run;

pub mod plan;

pub mod history;

pub mod config;

pub mod formats;
pub mod judge;
pub mod profile;

pub mod clients;

pub mod model;

pub use cli::main;
