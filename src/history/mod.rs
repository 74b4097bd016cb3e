//! Recorded runs, kept on a branch of their own. `docs/reference/history.md` describes the layout.

mod ancestry;
mod backoff;
mod branches;
mod cases;
pub mod commits;
mod cutoff;
mod definitions;
pub mod export;
pub mod import;
mod layout;
mod listing;
mod lookup;
mod newest_regression;
mod past;
mod predecessors;
mod prefetch;
mod reader;
mod record;
mod rewritten;
mod scratch;
pub mod series;
mod setup;
mod standing;
mod store;
pub mod temporary;
mod tree;
mod write;

pub use definitions::Definitions;
pub use lookup::Query;
pub use newest_regression::Regression;
pub use past::{Past, Snapshot};
pub use record::Record;
pub use store::Store;
pub use write::Recorded;
