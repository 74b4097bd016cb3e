//! What tells a metric from others that their tool gave the same name.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Where a figure came from, or under what parameters: `target=queue`, `size=10`.
pub type Qualifiers = BTreeMap<String, String>;

/// What identifies a metric, whatever else the run holds. Its shown name may grow when it gains a namesake.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Origin {
    /// The name without anything that was added to make it unique.
    pub name: String,
    #[serde(skip_serializing_if = "Qualifiers::is_empty")]
    pub qualifiers: Qualifiers,
    /// The qualifiers in which it differs from its namesakes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub differs_by: Vec<String>,
    /// Its place, from 1, and their number, among the namesakes that only their order tells apart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<[usize; 2]>,
    /// The name that it had in release 1.0, and so has in older rules and records, if that is another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub former_name: Option<String>,
}

impl Origin {
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Returns whether both are the same metric, in two runs.
    ///
    /// A qualifier counts only where one of the runs needs it, so that a lone metric survives the renaming of its file.
    /// Order counts only among as many namesakes, since an added one could stand anywhere.
    pub fn matches(&self, other: &Self) -> bool {
        let mut needed = self.differs_by.iter().chain(&other.differs_by);
        self.name == other.name
            && self.position == other.position
            && needed.all(|key| self.qualifiers.get(key) == other.qualifiers.get(key))
    }

    /// Returns its text that comes from a tool's output.
    pub fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        std::iter::once(&mut self.name).chain(self.qualifiers.values_mut()).chain(&mut self.former_name)
    }
}
