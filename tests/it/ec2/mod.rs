//! EC2 runners and the stores in AWS.

pub mod cloud;
mod faults;
mod launching;
mod machine;
mod manual;
pub mod moto;
mod parked;
pub mod scene;
mod stores;
mod sweeping;
