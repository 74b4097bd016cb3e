//! Writes the log from a thread of its own, so that a reader who pauses holds up neither a script nor its clean-up.

use std::{
    collections::VecDeque,
    io::{self, Write},
    sync::{Condvar, Mutex, MutexGuard, Once, PoisonError},
    time::Duration,
};

use indicatif::ProgressBar;

pub struct Piece {
    pub bytes: Vec<u8>,
    pub is_for_stdout: bool,
    /// A bar that has to make way for it.
    pub progress: Option<ProgressBar>,
}

struct Queue {
    pieces: VecDeque<Piece>,
    /// With the piece that is being written.
    bytes: usize,
    /// A wait has timed out since the queue was last empty.
    is_stalled: bool,
}

static QUEUE: Mutex<Queue> = Mutex::new(Queue { pieces: VecDeque::new(), bytes: 0, is_stalled: false });
static FILLED: Condvar = Condvar::new();
static EMPTIED: Condvar = Condvar::new();

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn send(piece: Piece) {
    static WRITER: Once = Once::new();
    WRITER.call_once(|| drop(std::thread::spawn(write_forever)));
    let mut queue = queue();
    queue.bytes += piece.bytes.len();
    queue.pieces.push_back(piece);
    FILLED.notify_one();
}

/// Returns how many bytes the reader is behind.
pub fn backlog() -> usize {
    queue().bytes
}

/// Waits until all has been written.
pub fn drain() {
    drop(EMPTIED.wait_while(queue(), |queue| queue.bytes > 0));
}

/// Waits as [`drain`] does, but no longer than `timeout`, and not at all for a reader who is known to be behind.
pub fn drain_within(timeout: Duration) {
    let waited = EMPTIED.wait_timeout_while(queue(), timeout, |queue| queue.bytes > 0 && !queue.is_stalled);
    let (mut queue, _) = waited.unwrap_or_else(PoisonError::into_inner);
    queue.is_stalled = queue.bytes > 0;
}

fn write_forever() {
    loop {
        let filled = FILLED.wait_while(queue(), |queue| queue.pieces.is_empty());
        let Some(piece) = filled.unwrap_or_else(PoisonError::into_inner).pieces.pop_front() else { continue };
        let write = || match piece.is_for_stdout {
            true => io::stdout().write_all(&piece.bytes).and_then(|()| io::stdout().flush()),
            false => io::stderr().write_all(&piece.bytes),
        };
        // A closed or full log must not stop a run or its clean-up.
        let _ = match &piece.progress {
            Some(bar) => bar.suspend(write),
            None => write(),
        };
        let mut queue = queue();
        queue.bytes -= piece.bytes.len();
        if queue.bytes == 0 {
            queue.is_stalled = false;
            EMPTIED.notify_all();
        }
    }
}
