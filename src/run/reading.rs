//! Reads a tool's output so that no message quotes a secret, or a part of one.

use std::borrow::Cow;

use anyhow::Result;

use crate::{
    clients::console,
    formats::{self, Parsed, Reading},
};

/// Figures come from the output as it is, since a secret may be a digit. Messages cut what they quote, so they come
/// from the masked output.
pub fn read(output: &[u8], reading: &Reading) -> Result<Parsed> {
    let parsed = formats::read(output, reading);
    if parsed.as_ref().is_ok_and(|parsed| parsed.problems.is_empty()) {
        return parsed;
    }
    let Cow::Owned(masked) = console::masker().mask_bytes(output) else { return parsed };
    match (parsed, formats::read(&masked, reading)) {
        (Err(_), Err(error)) => Err(error),
        (Ok(parsed), Ok(Parsed { problems, .. })) if !problems.is_empty() => Ok(Parsed { problems, ..parsed }),
        (parsed, _) => parsed,
    }
}
