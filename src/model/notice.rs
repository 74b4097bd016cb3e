//! What a change did to the check itself, which its results cannot show.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Notice {
    pub kind: NoticeKind,
    /// The benchmark's id, if it is about one.
    pub id: String,
    /// What it is about, as readers know it.
    pub title: String,
    pub text: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKind {
    /// The base measures something that the head does not.
    Gone,
    /// The head lets through what the base would not.
    Loosened,
    /// An acceptance that has no effect, or a kind from a later release.
    #[default]
    #[serde(other)]
    Ignored,
}

impl Notice {
    /// Says `why` the acceptance that was written as `line` has no effect.
    pub fn ignored(line: impl fmt::Display, why: impl fmt::Display) -> Self {
        let text = format!("`{:.200}` accepts nothing: {why}", line.to_string());
        Self { kind: NoticeKind::Ignored, text, ..Self::default() }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            NoticeKind::Gone => write!(out, "{} is gone: {}", self.title, self.text),
            NoticeKind::Loosened => write!(out, "{} is loosened: {}", self.title, self.text),
            NoticeKind::Ignored => out.write_str(&self.text),
        }
    }
}
