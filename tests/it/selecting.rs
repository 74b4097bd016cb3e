//! Tests of selecting.
