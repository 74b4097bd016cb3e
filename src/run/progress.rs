//! Signs of life: a spinner on a terminal, and elsewhere a line now and then while a run is quiet.

use std::{
    io::IsTerminal,
    sync::atomic::{AtomicBool, Ordering},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressStyle};
use tokio::task::JoinHandle;

use crate::{clients::console, model::duration::HumanDuration};

const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(15);

/// After this many beats, a long silence gets only every fourth.
const FREQUENT_BEATS: u32 = 8;

static OUTPUT_SEEN: AtomicBool = AtomicBool::new(false);

pub fn note_output() {
    OUTPUT_SEEN.store(true, Ordering::Relaxed);
}

/// Shows that `what` is going on, until it is dropped.
pub struct Progress(Option<JoinHandle<()>>);

impl Progress {
    pub fn start(what: String) -> Self {
        if !std::io::stderr().is_terminal() {
            return Self(Some(tokio::spawn(beat(what))));
        }
        let style = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}").expect("a valid template");
        let bar = ProgressBar::new_spinner().with_style(style).with_message(what);
        // Slow, since every redraw takes a little from what is being measured.
        bar.enable_steady_tick(Duration::from_millis(500));
        console::show_progress(Some(bar));
        Self(None)
    }
}

async fn beat(what: String) {
    let started = Instant::now();
    OUTPUT_SEEN.store(false, Ordering::Relaxed);
    for beat in 1u32.. {
        tokio::time::sleep(HEARTBEAT_INTERVAL).await;
        if (beat <= FREQUENT_BEATS || beat.is_multiple_of(4)) && !OUTPUT_SEEN.swap(false, Ordering::Relaxed) {
            console::info(format!(
                "{what}: still running after {}",
                HumanDuration::seconds(started.elapsed().as_secs())
            ));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        match &self.0 {
            Some(heartbeat) => heartbeat.abort(),
            None => console::show_progress(None),
        }
    }
}
