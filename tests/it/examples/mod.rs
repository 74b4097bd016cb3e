//! The examples' workflows, unchanged, under act. Only hardware, outside services and the measured programs are swapped.
//! The nightly images' tests are with those of `image`, and DeepSquare's with those of Slurm.

#[cfg(feature = "aws")]
mod account;
#[cfg(feature = "aws")]
mod deep_lake;
#[cfg(feature = "aws")]
mod djl;
mod help;
mod libraries;
mod magpie;
