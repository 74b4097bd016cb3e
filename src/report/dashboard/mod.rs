//! The static dashboard.
