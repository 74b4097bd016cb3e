//! Watches a service's output for the line that says that it is ready.

use regex::Regex;
use tokio_util::sync::CancellationToken;

use crate::run::log::{Listener, without_colours};

/// A longer line is searched only in its latest part.
const MAX_LINE_BYTES: usize = 1 << 16;

/// What nobody means as plain text. Brackets alone are not among it: as a pattern, `[ready]` matches `loading`.
const REGEX_SYNTAX: &str = r"^\^|\$$|\\.|[.\])][*+?{]|\S\|\S|\(\?";

/// Cancels `seen` once a line has `wanted`.
pub fn watch_for(wanted: &str, seen: CancellationToken) -> Listener {
    let is_pattern = Regex::new(REGEX_SYNTAX).is_ok_and(|folder| folder.is_match(wanted));
    let (pattern, wanted) = (Regex::new(wanted).ok().filter(|_| is_pattern), wanted.to_owned());
    let mut lines = [Vec::new(), Vec::new()];
    Box::new(move |channel, bytes| {
        let line = &mut lines[channel as usize];
        for piece in bytes.split_inclusive(|byte| *byte == b'\n').take_while(|_| !seen.is_cancelled()) {
            line.drain(..line.len().saturating_sub(MAX_LINE_BYTES));
            line.extend_from_slice(piece);
            let text = without_colours(line);
            if text.contains(&wanted) || pattern.as_ref().is_some_and(|pattern| pattern.is_match(text.trim_end())) {
                seen.cancel();
            }
            if piece.ends_with(b"\n") {
                line.clear();
            }
        }
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::log::Channel;

    #[test]
    fn text_is_text_unless_it_is_plainly_a_pattern() {
        for (wanted, output, is_ready) in [
            ("[ready]", "loading\n", false),
            ("[ready]", "[ready] now", true),
            ("INFO | up", "INFO | loading\n", false),
            (r"port \d+$", "on port 80\r\n", true),
            ("up|listening", "listening\n", true),
            ("Server started", "\x1b[32mServer\x1b[0m started\n", true),
        ] {
            let seen = CancellationToken::new();
            let mut listener = watch_for(wanted, seen.clone());
            output.as_bytes().chunks(3).for_each(|piece| listener(Channel::Stdout, piece).unwrap());
            assert_eq!(seen.is_cancelled(), is_ready, "{wanted} in {output}");
        }
    }
}
