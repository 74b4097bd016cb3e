//! Slurm's commands.
