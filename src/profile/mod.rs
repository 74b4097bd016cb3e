//! Reads profiles of the base and the head into one call tree, and finds where they differ. No I/O of its own.

mod blame;
mod cost;
mod difference;
pub mod flame_graph;
mod formats;
mod names;
mod tree;
mod work;

pub use self::{
    cost::Side,
    difference::Difference,
    formats::{Format, GZIP_MAGIC, MAX_BYTES, read},
    tree::CallTree,
};
