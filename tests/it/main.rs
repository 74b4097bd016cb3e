//! Every integration test, in one binary so that it links once.

// Helpers fail a test by panicking, just as the tests themselves do.
#![allow(clippy::unwrap_used)]

pub mod support;

mod actions;
#[cfg(feature = "aws")]
mod ec2;
mod formats;
mod history;
mod image;
mod report;
mod simulation;
