//! Clusters, disks and networks.

pub mod fio;
pub mod hpl;
pub mod ior;
pub mod iperf3;
mod mpi;
pub mod nccl;
pub mod osu;
pub mod speedtest;
pub mod stream;
