//! The project file.

use super::{history::History, notify::Notify, record::Record};

#[derive(Debug, Clone, Default)]
pub struct Project {
    pub history: History,
    pub record: Record,
    pub notify: Notify,
}
