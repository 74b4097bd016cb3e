//! The plain data that every other layer shares. No I/O.

pub mod acceptance;
pub mod budget;
pub mod case;
pub mod doubt;
pub mod duration;
pub mod error;
pub mod failure;
pub mod metric;
pub mod notice;
pub mod origin;
pub mod packed;
pub mod parallel;
pub mod plan;
pub mod profile;
pub mod reason;
pub mod result;
pub mod secrets;
pub mod shorthand;
pub mod text;
pub mod unit;
pub mod vars;
pub mod verdict;
pub mod view;
pub mod workload;
