//! Runs two sides' scripts at once on one core, which stays shared until both have ended.

mod core;
mod cues;

use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use self::core::Metronome;
pub use self::{core::run_pinned, cues::Cues};
use super::{
    executor::{Script, command_line},
    reach::Reach,
    stopwatch,
};

/// `sh -c PLAY duet FOLDER COMMAND…`
const PLAY: &str = include_str!("play.sh");

/// What the stopwatch writes to, in a side's scratch folder.
pub const RECORD: &str = "duet-usage";

/// One side's link to the other.
pub struct Part {
    /// It chooses the core, and starts first.
    is_leader: bool,
    to_other: UnboundedSender<Message>,
    from_other: UnboundedReceiver<Message>,
    core: usize,
    _metronome: Option<Metronome>,
}

#[derive(Default)]
struct Message {
    cases: Vec<String>,
    core: usize,
}

impl Part {
    pub fn both() -> [Self; 2] {
        let ((to_leader, from_follower), (to_follower, from_leader)) = (unbounded_channel(), unbounded_channel());
        let part =
            |is_leader, to_other, from_other| Self { is_leader, to_other, from_other, core: 0, _metronome: None };
        [part(true, to_follower, from_follower), part(false, to_leader, from_leader)]
    }

    /// Agrees on a core, and returns the other side's `cases`.
    pub async fn begin(&mut self, cases: Vec<String>) -> Result<Vec<String>> {
        self.core = core::current()?;
        let other = self.exchange(Message { cases, core: self.core }).await;
        if self.is_leader {
            self._metronome = Some(Metronome::start(self.core));
        } else {
            self.core = other.core;
        }
        Ok(other.cases)
    }

    /// Returns `script` wrapped, so that it runs on the core, is timed by itself, and obeys its [`Cues`].
    pub fn wrap(&self, script: &Script, reach: &Reach) -> Result<Script> {
        let pin = match &reach.program {
            Some(program) => vec![program.clone(), "internal".into(), "pin".into(), self.core.to_string(), "--".into()],
            None => vec!["taskset".to_owned(), format!("{:x}{}", 1 << (self.core % 4), "0".repeat(self.core / 4))],
        };
        let folder = reach.scratch.to_str().context("the temporary folder's name is not text")?;
        let play = ["sh", "-c", PLAY, "duet", folder].map(str::to_owned).to_vec();
        let timed = [stopwatch::command(reach, &format!("{folder}/{RECORD}")), reach.shell(script)].concat();
        Ok(Script { text: format!("exec {}", command_line(&[pin, play, timed].concat())), ..script.clone() })
    }

    /// Starts the script together with the other side's, and lets it go once both have ended, or after `limit`.
    pub async fn conduct(&mut self, mut cues: Cues, limit: Duration) {
        let conducting = async {
            cues.hear().await;
            self.meet().await;
            if self.is_leader {
                cues.give().await;
                self.meet().await;
            } else {
                self.meet().await;
                cues.give().await;
            }
            cues.hear().await;
            self.meet().await;
        };
        let _ = tokio::time::timeout(limit, conducting).await;
    }

    /// Whether the other side has failed or finished.
    pub fn is_alone(&self) -> bool {
        self.to_other.is_closed()
    }

    async fn meet(&mut self) {
        self.exchange(Message::default()).await;
    }

    /// A side that has left is not waited for.
    async fn exchange(&mut self, message: Message) -> Message {
        let _ = self.to_other.send(message);
        self.from_other.recv().await.unwrap_or_default()
    }
}
