//! How a job learns that whoever waited for it was killed, so that it does not hold its nodes for nobody.

use std::{
    fs::{self, Permissions},
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use tokio::{task::JoinHandle, time::sleep};

const BEAT: Duration = Duration::from_secs(10);

/// Three minutes: well beyond what NFS may cache.
const MOST_MISSED_BEATS: u32 = 18;

/// Changes a file until it is dropped.
pub struct Pulse(JoinHandle<()>);

impl Pulse {
    pub fn start(file: PathBuf) -> Self {
        Self(tokio::spawn(async move {
            for beat in 0u64.. {
                // Not `files::write`, which would bring back a folder that has just been removed.
                let fresh = file.with_added_extension(rand::random::<u64>().to_string());
                let _ = fs::write(&fresh, beat.to_string())
                    // The job may be another user's, whom our umask must not keep from reading it.
                    .and_then(|()| fs::set_permissions(&fresh, Permissions::from_mode(0o644)))
                    .and_then(|()| fs::rename(&fresh, &file));
                sleep(BEAT).await;
            }
        }))
    }
}

impl Drop for Pulse {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Returns once `file` has stopped changing. Only its text counts, as two machines' clocks differ.
pub async fn lost(file: &Path) {
    unchanged(BEAT, || fs::read(file).ok()).await;
}

async fn unchanged<T: PartialEq>(beat: Duration, mut read: impl FnMut() -> T) {
    let (mut last, mut missed) = (read(), 0);
    while missed < MOST_MISSED_BEATS {
        sleep(beat).await;
        let now = read();
        missed = if now == last { missed + 1 } else { 0 };
        last = now;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_an_unbroken_silence_counts() {
        let mut reads = 0;
        // It changes at every tenth read, for the last time at the fiftieth.
        let read = || {
            reads += 1;
            (reads / 10).min(5)
        };
        unchanged(Duration::ZERO, read).await;
        assert_eq!(reads, 50 + MOST_MISSED_BEATS);
    }
}
