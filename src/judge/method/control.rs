//! The base as the control of a regression against history.
//!
//! Records are from another day, and perhaps another machine. If the base is still near them here and now, the change
//! is to blame. If the base has moved as well, they say nothing about the change.

use crate::judge::{
    scale::{self, log_ratio},
    track::Track,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Control {
    /// The base is nearer to the records than to the head.
    Holds,
    Moved,
    Undecided,
}

/// Checks the base's values in `track` against the `recorded` value and the head's `runs`.
pub fn check(track: &Track, recorded: f64, runs: &[f64]) -> Control {
    let (Some(test), Some(better)) = (track.test(), track.first.better) else { return Control::Moved };
    let distance = |value: &f64| log_ratio(recorded, *value) * scale::sign_of_worse(better);
    // From the head's best run, so that a slow mode of the head's cannot make a slow machine look sound.
    let half_way = runs.iter().map(distance).fold(f64::INFINITY, f64::min) / 2.0;
    let near = track.base.iter().filter(|value| distance(value) < half_way).count();
    match (near, track.base.len() - near) {
        (near, far) if near == far || near + far < 2 => Control::Undecided,
        (near, far) if near > far && test.looks_worse() => Control::Holds,
        _ => Control::Moved,
    }
}
