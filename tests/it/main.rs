//! Every integration test, in one binary so that it links once.

// Helpers fail a test by panicking, just as the tests themselves do.
#![allow(clippy::unwrap_used)]

pub mod ssh;
mod support;

mod accepting;
mod actions;
mod adopt;
mod bisect;
mod comparing;
mod containers;
mod diff;
mod docs;
mod doctor;
mod duet;
#[cfg(feature = "aws")]
mod ec2;
mod evidence;
mod examples;
mod faults;
mod files;
mod formats;
mod gate;
mod history;
mod image;
mod instructions;
mod layers;
mod leftovers;
mod limits;
mod mail_size;
mod notices;
mod overrides;
mod profile;
mod released;
mod report;
mod running;
mod secrets;
mod selecting;
mod services;
mod sides;
mod simulation;
mod slurm;
mod sweeps;
