//! The `slurm` key of a benchmark or a runner.
