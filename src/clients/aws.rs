//! AWS's SDK, configured.
