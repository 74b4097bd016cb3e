//! Tests of the statistics, on simulated noise.
