//! `report`, and all that it publishes.

mod client;
mod layout;
pub mod samples;
