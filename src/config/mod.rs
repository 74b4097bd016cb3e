//! Benchmark files and the project file: from bytes to checked definitions.

pub mod aws;
pub mod benchmark;
pub mod container;
pub mod definition;
pub mod diagnostic;
pub mod ec2;
mod expand;
pub mod gate;
pub mod history;
mod id;
pub mod image;
pub mod load;
pub mod notify;
pub mod patterns;
pub mod project;
pub mod record;
pub mod runner;
pub mod schema;
pub mod service;
mod sweep;
mod template;
pub mod tree;
pub mod values;
pub mod yaml;
