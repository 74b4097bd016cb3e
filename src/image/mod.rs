//! The life of an image under test.
