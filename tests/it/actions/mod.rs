//! The two actions, their releases, and the workflows that `init` writes.

mod metadata;

use std::path::Path;

/// This project's checkout.
pub fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}
