//! The functions whose cost changed between a profile of the base and one of the head.

use serde::{Deserialize, Serialize};

/// Below a benchmark's results: the flame graph, and a folder of raw profiles for each side.
pub const FOLDER: &str = "profile";
pub const FLAME_GRAPH: &str = "flamegraph.html";

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Profile {
    /// Of every cost here: a base unit, or the profiler's own.
    pub unit: String,
    /// The title of the metric that regressed most, whose case was profiled.
    pub metric: String,
    /// The cost of all functions together.
    pub base: f64,
    pub head: f64,
    /// The sides did unequal work, so the head's costs were scaled to the base's work.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub scaled: bool,
    /// Largest difference first.
    pub rows: Vec<Row>,
}

/// One function's own cost, and its cost with all that it calls.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Row {
    pub name: String,
    pub base: f64,
    pub head: f64,
    /// A difference up to this size means nothing.
    pub noise: f64,
    pub base_inclusive: f64,
    pub head_inclusive: f64,
    pub noise_inclusive: f64,
}

impl Profile {
    /// Returns the text that came from a benchmark, which may hold a secret.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        [&mut self.unit, &mut self.metric].into_iter().chain(self.rows.iter_mut().map(|row| &mut row.name))
    }
}
