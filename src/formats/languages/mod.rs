//! Programming languages' benchmark harnesses.
//!
//! A benchmark's main figure has the benchmark's own name, and gates. Its other figures are `name:aspect`.

pub mod asv;
pub mod benchmarkdotnet;
pub mod benchmarkjs;
pub mod cargo;
pub mod catch2;
mod catch2_xml;
pub mod criterion;
pub mod dart;
pub mod go;
pub mod google_benchmark;
pub mod gungraun;
pub mod iai;
pub mod jmh;
pub mod js_time;
pub mod julia;
pub mod luau;
pub mod pytest;
pub mod ruby;
pub mod vitest;
