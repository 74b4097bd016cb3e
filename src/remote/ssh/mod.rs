//! Machines that are reached by SSH, and share nothing with this one.
//!
//! One connection carries everything: this program, the objects that the far side lacks, the job, its log and its
//! results. The job ends when the connection does.

mod agent_key;
mod bootstrap;
pub mod cache;
mod command;
pub mod message;
pub mod objects;
mod probe;
pub mod session;
pub mod wire;

pub use self::{bootstrap::READY, command::Endpoint};
