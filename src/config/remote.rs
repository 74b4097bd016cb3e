//! Benchmark files from outside the repository.
