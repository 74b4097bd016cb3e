//! The log: a terminal's standard error, or the job's log in GitHub Actions.
//!
//! Everything printed goes through here, so that secrets are masked and no text but our own is
//! taken for a workflow command.

use std::{
    fmt::Display,
    io::{self, Write},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
};

use indicatif::ProgressBar;

use super::actions::{self, commands};
use crate::model::secrets::Masker;

#[derive(Default)]
struct Console {
    in_actions: bool,
    stdout_is_data: bool,
    masker: Masker,
    /// The token that resumes workflow commands, while they are stopped.
    resume_token: Option<String>,
    mid_line: bool,
    progress: Option<ProgressBar>,
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: LazyLock<Mutex<Console>> =
        LazyLock::new(|| Mutex::new(Console { in_actions: actions::is_running(), ..Console::default() }));
    CONSOLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    /// Writes to the log. A closed or full log must not stop a run or its clean-up, so errors are dropped.
    fn write(&mut self, bytes: &[u8]) {
        let Some(last) = bytes.last() else { return };
        self.mid_line = *last != b'\n';
        // The runner orders lines within one stream only, so commands and text share one.
        let write = || match self.in_actions && !self.stdout_is_data {
            true => io::stdout().write_all(bytes).and_then(|()| io::stdout().flush()),
            false => io::stderr().write_all(bytes),
        };
        let _ = match &self.progress {
            Some(bar) => bar.suspend(write),
            None => write(),
        };
    }

    fn line(&mut self, text: &str) {
        self.write(format!("{}{text}\n", if self.mid_line { "\n" } else { "" }).as_bytes());
    }

    fn stop_commands(&mut self) {
        if self.in_actions && self.resume_token.is_none() {
            let token = commands::random_token();
            self.line(&format!("::stop-commands::{token}"));
            self.resume_token = Some(token);
        }
    }

    fn resume_commands(&mut self) {
        if let Some(token) = self.resume_token.take() {
            self.line(&format!("::{token}::"));
        }
    }

    fn text(&mut self, text: &str) {
        let text = self.masker.mask(text).into_owned();
        if text.contains("::") || text.contains("##") {
            self.stop_commands();
        }
        self.line(&text);
    }

    fn command(&mut self, name: &str, properties: &[(&str, String)], data: &str) {
        self.resume_commands();
        let command = commands::command(name, properties, &self.masker.mask(data));
        self.line(&command);
    }

    fn alert(&mut self, level: &str, message: &str) {
        match self.in_actions {
            true => self.command(level, &[], message),
            false => self.text(&format!("{level}: {message}")),
        }
    }
}

pub fn info(message: impl Display) {
    let message = message.to_string();
    console().text(&message);
}

/// Logs a warning; in Actions, as an annotation.
pub fn warning(message: impl Display) {
    let message = message.to_string();
    console().alert("warning", &message);
}

/// Logs an error; in Actions, as an annotation.
pub fn error(message: impl Display) {
    let message = message.to_string();
    console().alert("error", &message);
}

/// Prints a workflow command. Outside Actions it does nothing.
pub fn command(name: &str, properties: &[(&str, String)], data: &str) {
    let mut console = console();
    if console.in_actions {
        console.command(name, properties, data);
    }
}

/// Logs another program's output, which must be masked already.
pub fn relay(bytes: &[u8]) {
    if !bytes.is_empty() {
        let mut console = console();
        console.stop_commands();
        console.write(bytes);
    }
}

/// Prints a command's result, such as a table, on standard output.
pub fn print(text: impl Display) {
    let text = text.to_string();
    let mut console = console();
    if console.in_actions && !console.stdout_is_data {
        return console.text(&text);
    }
    let _ = writeln!(io::stdout(), "{}", console.masker.mask(&text));
}

/// Keeps the log off standard output, for a command that prints data there.
pub fn reserve_stdout() {
    console().stdout_is_data = true;
}

/// Masks `secret` from now on, here and in the rest of the job's log.
pub fn mask(secret: &str) {
    let mut console = console();
    console.masker.add(secret);
    if console.in_actions && !secret.trim().is_empty() {
        console.resume_commands();
        console.line(&commands::command("add-mask", &[], secret));
    }
}

/// Masks a secret that the runner knows already, without repeating it in a command.
pub fn mask_locally(secret: &str) {
    console().masker.add(secret);
}

/// Returns a masker for every secret named so far.
pub fn masker() -> Masker {
    console().masker.clone()
}

/// Shows `bar` below the log until it is replaced. It draws only on a terminal.
pub fn show_progress(bar: Option<ProgressBar>) {
    if let Some(old) = std::mem::replace(&mut console().progress, bar) {
        old.finish_and_clear();
    }
}

/// Leaves the log as later steps expect it.
pub fn finish() {
    show_progress(None);
    console().resume_commands();
}
