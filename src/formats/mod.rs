//! Reads the output of benchmark tools. No I/O.
