//! How a job learns that whoever waited for it was killed, so that it does not hold its machines for nobody.

use std::{fs, path::Path, time::Duration};

use tokio::time::sleep;

use super::{job_folder::JobFolder, transport::Transport};

const INTERVAL: Duration = Duration::from_secs(10);

/// Three minutes: well beyond the 60 seconds for which NFS may cache a file's attributes.
const MAX_MISSED_BEATS: u32 = 18;

/// Changes the job's heartbeat file for as long as it is awaited.
pub async fn send(transport: &dyn Transport, folder: &JobFolder) {
    for beat in 0u64.. {
        let _ = transport.write(&folder.heartbeat(), beat.to_string().as_bytes());
        sleep(INTERVAL).await;
    }
}

/// Returns once `file` has stopped changing. Only its text counts, as two machines' clocks differ.
pub async fn lost(file: &Path) {
    unchanged(INTERVAL, || fs::read(file).ok()).await;
}

async fn unchanged<T: PartialEq>(interval: Duration, mut read: impl FnMut() -> T) {
    let (mut last, mut missed) = (read(), 0);
    while missed < MAX_MISSED_BEATS {
        sleep(interval).await;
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
        assert_eq!(reads, 50 + MAX_MISSED_BEATS);
    }
}
