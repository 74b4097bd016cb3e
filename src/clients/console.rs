//! The log: a terminal's standard error, or the job's log in GitHub Actions.
//!
//! Everything printed goes through here, so that secrets are masked and no text but our own is
//! taken for a workflow command.

use std::{
    fmt::Display,
    io::{self, Read, Write},
    sync::{LazyLock, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result};
use indicatif::ProgressBar;

use super::{
    actions::{self, commands},
    outbox,
};
use crate::model::{
    secrets::{Masker, StreamMasker},
    unit,
};

/// Our own limit on what waits for a slow reader. Past it, scripts' output goes only to their log files.
const MAX_BACKLOG_BYTES: usize = 8 << 20;

/// How long a message of our own waits to be written, so that it keeps its place among what others write.
const MESSAGE_TIMEOUT: Duration = Duration::from_millis(100);

/// The runner reads the two streams side by side, so only a pause keeps a command on one ahead of text on the other.
const PAUSE_BETWEEN_STREAMS: Duration = Duration::from_millis(250);

#[derive(Default)]
struct Console {
    in_actions: bool,
    stdout_is_data: bool,
    masker: Masker,
    /// The token that resumes workflow commands, while they are stopped.
    resume_token: Option<String>,
    mid_line: bool,
    progress: Option<ProgressBar>,
    /// The bytes of scripts' output that were left out since that was last said.
    left_out: usize,
    /// The first failure to print data.
    stdout_error: Option<io::Error>,
}

fn console() -> MutexGuard<'static, Console> {
    static CONSOLE: LazyLock<Mutex<Console>> =
        LazyLock::new(|| Mutex::new(Console { in_actions: actions::is_running(), ..Console::default() }));
    CONSOLE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Console {
    fn write(&mut self, bytes: &[u8]) {
        let Some(last) = bytes.last() else { return };
        self.mid_line = *last != b'\n';
        // The runner orders lines within one stream only, so commands and text share one.
        let is_for_stdout = self.in_actions && !self.stdout_is_data;
        outbox::send(outbox::Piece { bytes: bytes.to_vec(), is_for_stdout, progress: self.progress.clone() });
    }

    fn line(&mut self, text: &str) {
        self.tell_of_left_out();
        self.write(format!("{}{text}\n", if self.mid_line { "\n" } else { "" }).as_bytes());
    }

    fn tell_of_left_out(&mut self) {
        if self.left_out > 0 {
            let size = unit::display(std::mem::take(&mut self.left_out) as f64, "B");
            self.line(&format!("[{size} came faster than this console is read; the log in the results has it]"));
        }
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

fn say(message: impl FnOnce(&mut Console)) {
    message(&mut console());
    outbox::drain_within(MESSAGE_TIMEOUT);
}

pub fn info(message: impl Display) {
    let message = message.to_string();
    say(|console| console.text(&message));
}

/// Logs a warning; in Actions, as an annotation.
pub fn warning(message: impl Display) {
    let message = message.to_string();
    say(|console| console.alert("warning", &message));
}

/// Logs an error; in Actions, as an annotation.
pub fn error(message: impl Display) {
    let message = message.to_string();
    say(|console| console.alert("error", &message));
}

/// Prints a workflow command. Outside Actions it does nothing.
pub fn command(name: &str, properties: &[(&str, String)], data: &str) {
    if console().in_actions {
        say(|console| console.command(name, properties, data));
    }
}

/// Logs another program's output, which must be masked already. It never waits.
pub fn relay(bytes: &[u8]) {
    let mut console = console();
    // Once some is left out, the reader gets to catch up, rather than shreds.
    if outbox::backlog() > if console.left_out > 0 { 0 } else { MAX_BACKLOG_BYTES } {
        console.left_out += bytes.len();
    } else if !bytes.is_empty() {
        console.tell_of_left_out();
        console.stop_commands();
        console.write(bytes);
    }
}

/// Prints a command's result, such as a table, on standard output. [`flush`] tells if that failed.
pub fn print(text: impl Display) {
    let text = text.to_string();
    let Console { in_actions, stdout_is_data, .. } = *console();
    if in_actions && !stdout_is_data {
        return info(text);
    }
    let text = console().masker.mask(&text).into_owned();
    // Data must stay as it is, so the runner is told on the other stream not to obey it.
    let is_guarded = in_actions && (text.contains("##[") || text.lines().any(|it| it.trim_start().starts_with("::")));
    let pause = || std::thread::sleep(if is_guarded { PAUSE_BETWEEN_STREAMS } else { Duration::ZERO });
    if is_guarded {
        console().stop_commands();
    }
    outbox::drain();
    pause();
    // A reader who has seen enough, as `head` does, is no failure.
    if let Some(error) = writeln!(io::stdout(), "{text}").err().filter(|it| it.kind() != io::ErrorKind::BrokenPipe) {
        console().stdout_error.get_or_insert(error);
    }
    pause();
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

/// Copies `source` without the secrets that are masked so far.
pub fn copy_masked(mut source: impl Read, copy: &mut impl Write) -> io::Result<()> {
    let (mut masker, mut buffer) = (StreamMasker::new(masker()), vec![0; 1 << 16]);
    while let length @ 1.. = source.read(&mut buffer)? {
        copy.write_all(&masker.push(&buffer[..length]))?;
    }
    copy.write_all(&masker.finish())
}

/// Shows `bar` below the log until it is replaced. It draws only on a terminal.
pub fn show_progress(bar: Option<ProgressBar>) {
    if let Some(old) = std::mem::replace(&mut console().progress, bar) {
        old.finish_and_clear();
    }
}

/// Waits until the log has been read, and tells if any data could not be printed.
pub fn flush() -> Result<()> {
    console().tell_of_left_out();
    outbox::drain();
    console().stdout_error.take().map_or(Ok(()), Err).context("cannot write to standard output")
}

/// Leaves the log as later steps expect it.
pub fn finish() {
    finish_in_haste();
    outbox::drain();
}

/// Like [`finish`], but does not wait for a reader who has paused.
pub fn finish_in_haste() {
    show_progress(None);
    say(Console::resume_commands);
}
