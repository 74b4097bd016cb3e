//! `report`, and all that it publishes.

mod bucket;
mod checks;
mod client;
mod comment;
mod email;
mod forks;
mod gitea;
mod highlights;
mod issue;
pub mod job;
mod layout;
pub mod mailpit;
mod merging;
pub mod moto;
mod record;
pub mod samples;
mod service;
pub mod slack;
mod suites;
mod timeouts;
