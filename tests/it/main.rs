//! Every integration test, in one binary so that it links once.

// Helpers fail a test by panicking, just as the tests themselves do.
#![allow(clippy::unwrap_used)]

pub mod support;

mod actions;
mod formats;
mod history;
mod report;
mod simulation;
