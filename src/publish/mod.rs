//! Sends a report to where people will see it.
