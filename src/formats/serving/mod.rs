//! Model serving. These tools say the same things in different words, and one [`report::Report`] names them alike.

pub mod awscurl;
pub mod jetstream;
pub mod lm_eval;
pub mod magpie;
pub mod mlperf;
mod report;
pub mod sglang;
pub mod vllm;
