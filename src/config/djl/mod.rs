//! DJL Serving's templates, read as benchmarks.
