//! `python -m sglang.bench_serving`

use super::report::{self, Dialect};
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new(
    "sglang",
    |output, findings| report::read(Dialect::Sglang, output, findings),
    "a report with `Successful requests:`, or the JSON lines of `--output-file`",
)
.clues(&["Successful requests:", "\"request_throughput\"", "\"output_throughput\""])
.terms(&[report::TERMS])
.qualifiers(report::SETTINGS)
.exact_with("--output-file");
