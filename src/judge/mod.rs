//! Statistics: what a set of measurements means. No I/O.
