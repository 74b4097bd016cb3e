//! github-action-benchmark's custom formats: one list, whose direction only the format's name tells.

use super::json::{entries, read_entry};
use crate::formats::prelude::*;

const LOOKS_FOR: &str = r#"a list like [{"name": "parse", "value": 1.5, "unit": "ms"}]"#;

pub const BIGGER: Format =
    Format::new("custom-bigger", |output, findings| read(output, Better::Higher, findings), LOOKS_FOR)
        .aliases(&["customBiggerIsBetter"]);

pub const SMALLER: Format =
    Format::new("custom-smaller", |output, findings| read(output, Better::Lower, findings), LOOKS_FOR)
        .aliases(&["customSmallerIsBetter"]);

fn read(output: &Output, better: Better, findings: &mut Findings) {
    for document in output.documents("\"name\"", findings) {
        for entry in entries(&document) {
            read_entry(entry, Some(better), findings);
        }
    }
}
