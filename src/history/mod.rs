//! Recorded runs, kept on a branch of their own. `docs/history.md` describes the layout.

mod ancestry;
pub mod export;
pub mod import;
mod layout;
mod lookup;
mod past;
mod record;
mod scratch;
pub mod series;
mod setup;
mod store;
mod write;

pub use past::{Past, Snapshot};
pub use record::Record;
pub use store::Store;
pub use write::Recorded;
