//! Work on several threads, which have all ended when a call returns.

use std::{
    collections::BTreeMap,
    iter,
    panic::resume_unwind,
    sync::atomic::{AtomicUsize, Ordering},
    thread::{self, ScopedJoinHandle},
};

/// Does both at once.
pub fn join<A: Send, B>(aside: impl FnOnce() -> A + Send, here: impl FnOnce() -> B) -> (A, B) {
    thread::scope(|scope| {
        let (aside, here) = (scope.spawn(aside), here());
        (outcome(aside), here)
    })
}

/// Shares `batches` out to at most `max_threads`, and to no more than there are cores. Each makes its own `worker`. The
/// results are in the order of `batches`.
pub fn map<B: Sync, T: Send, W>(batches: &[B], max_threads: usize, worker: impl Fn() -> W + Sync) -> Vec<T>
where
    W: FnMut(&B) -> T,
{
    let next = AtomicUsize::new(0);
    let work = || {
        let (mut worker, turns) = (worker(), iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)));
        Vec::from_iter(turns.map_while(|turn| Some((turn, worker(batches.get(turn)?)))))
    };
    let threads = max_threads.min(thread::available_parallelism().map_or(1, usize::from));
    let by_turn: BTreeMap<_, _> = thread::scope(|scope| {
        let others: Vec<_> = (1..threads).map(|_| scope.spawn(work)).collect();
        work().into_iter().chain(others.into_iter().flat_map(outcome)).collect()
    });
    by_turn.into_values().collect()
}

fn outcome<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}
