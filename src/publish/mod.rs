//! Sends a report to where people will see it.

#[cfg(feature = "aws")]
pub mod aws;
pub mod comment;
mod marker;
pub mod occasion;
