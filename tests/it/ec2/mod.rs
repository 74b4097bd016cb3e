//! EC2 runners and the stores in AWS.

mod cloud;
mod faults;
mod launching;
mod machine;
mod manual;
mod moto;
mod parked;
mod scene;
mod stores;
mod sweeping;
