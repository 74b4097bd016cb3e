//! github-action-benchmark's custom formats: one list, whose direction only the format's name tells.

use super::json::read_entries;
use crate::formats::prelude::*;

const LOOKS_FOR: &str = r#"a list like [{"name": "parse", "value": 1.5, "unit": "ms"}]"#;

pub const BIGGER: Format =
    Format::new("custom-bigger", |output, findings| read(output, Better::Higher, findings), LOOKS_FOR)
        .aliases(&["customBiggerIsBetter"])
        .general();

pub const SMALLER: Format =
    Format::new("custom-smaller", |output, findings| read(output, Better::Lower, findings), LOOKS_FOR)
        .aliases(&["customSmallerIsBetter"])
        .general();

fn read(output: &Output, better: Better, findings: &mut Findings) {
    read_entries(&output.documents("\"name\"", findings), Some(better), findings);
}
