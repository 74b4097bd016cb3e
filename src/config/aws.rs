//! The stores of `record` that are in AWS.
