//! Whether a repository's benchmarks will work here, and what this machine can resolve.

pub mod access;
pub mod needs;
pub mod noise;

use anyhow::Result;
use serde::Serialize;

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: String,
    pub ok: bool,
    /// What was found.
    pub detail: String,
    /// What to do about it; empty if nothing.
    pub advice: String,
}

impl Check {
    /// An error's text is what is wrong, and then after `; ` the way out.
    pub fn of(name: impl Into<String>, outcome: Result<String>) -> Self {
        let (name, ok) = (name.into(), outcome.is_ok());
        let text = outcome.unwrap_or_else(|error| format!("{error:#}"));
        let (detail, advice) = text.split_once("; ").unwrap_or((&text, ""));
        Self { name, ok, detail: detail.to_owned(), advice: advice.to_owned() }
    }

    /// Gives a failure that has no way out of its own this one.
    pub fn or_advise(self, advice: &str) -> Self {
        if self.ok || !self.advice.is_empty() { self } else { Self { advice: advice.to_owned(), ..self } }
    }
}
