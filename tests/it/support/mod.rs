//! What the tests share.

pub mod browser;
pub mod clock;
pub mod github;
pub mod process;
pub mod repo;
pub mod rig;

use std::{
    process::{Command, Output},
    time::{Duration, Instant},
};

pub use repo::Repo;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bench-action");

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }
}

impl Ran {
    /// Both streams.
    pub fn log(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.log().contains(text), "expected {text:?} in:\n{}", self.log());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.log().contains(text), "did not expect {text:?} in:\n{}", self.log());
        self
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.log()))
    }
}

pub trait Exits {
    /// Runs to the end, and checks the exit code.
    fn exits(&mut self, code: i32) -> Ran;
}

impl Exits for Command {
    #[track_caller]
    fn exits(&mut self, code: i32) -> Ran {
        let ran =
            Ran::from(self.output().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", self.get_program())));
        assert_eq!(ran.code, Some(code), "{:?} printed:\n{}", self.get_args(), ran.log());
        ran
    }
}

/// Waits for something that is bound to happen. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(120), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(25));
    }
}
