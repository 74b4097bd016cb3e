//! Masks secrets in text, whole or as it streams by.

use std::borrow::Cow;

use aho_corasick::{AhoCorasick, MatchKind};
use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

use super::text::percent_encode;

const MASK: &[u8] = b"***";

/// Our own limit: masking a shorter line of a secret, such as a brace, would hide ordinary text.
const MIN_LINE_BYTES: usize = 4;

/// Replaces known secrets with `***`, all in one pass (Aho-Corasick).
#[derive(Debug, Clone, Default)]
pub struct Masker {
    encodings: Vec<String>,
    finder: Option<AhoCorasick>,
}

impl Masker {
    /// Adds `secret`: itself, each of its lines, and its JSON, URL and base64 encodings.
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.is_empty() {
            return;
        }
        let json = serde_json::Value::from(secret).to_string();
        self.encodings.extend([secret.to_owned(), json[1..json.len() - 1].to_owned(), percent_encode(secret)]);
        self.encodings
            .extend(secret.lines().map(str::trim).filter(|line| line.len() >= MIN_LINE_BYTES).map(str::to_owned));
        if secret.len() >= 2 * MIN_LINE_BYTES {
            self.encodings.extend((0..3).map(|skip| base64_of_whole_groups(&secret.as_bytes()[skip..])));
            self.encodings.push(BASE64_STANDARD_NO_PAD.encode(secret));
        }
        self.encodings.sort();
        self.encodings.dedup();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.encodings);
        self.finder = Some(finder.expect("secrets are far below the automaton's size limit"));
    }

    pub fn is_empty(&self) -> bool {
        self.finder.is_none()
    }

    pub fn mask<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.mask_bytes(text.as_bytes()) {
            Cow::Borrowed(_) => text.into(),
            Cow::Owned(masked) => String::from_utf8_lossy(&masked).into_owned().into(),
        }
    }

    pub fn mask_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        match &self.finder {
            Some(finder) if finder.is_match(bytes) => {
                finder.replace_all_bytes(bytes, &vec![MASK; self.encodings.len()]).into()
            }
            _ => bytes.into(),
        }
    }

    /// Masks every string in `value`, keys included.
    pub fn mask_json(&self, value: &mut serde_json::Value) {
        use serde_json::Value;
        match value {
            Value::String(text) => *text = self.mask(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.mask_json(item)),
            Value::Object(fields) => {
                fields.values_mut().for_each(|field| self.mask_json(field));
                *fields = std::mem::take(fields)
                    .into_iter()
                    .map(|(key, field)| (self.mask(&key).into_owned(), field))
                    .collect();
            }
            _ => {}
        }
    }

    /// Returns how much of `bytes` can be masked now, whatever follows it.
    fn safe_prefix_len(&self, bytes: &[u8]) -> usize {
        let Some(finder) = &self.finder else { return bytes.len() };
        let earliest = bytes.len().saturating_sub(finder.max_pattern_len());
        let may_begin_one =
            |start: &usize| self.encodings.iter().any(|encoding| encoding.as_bytes().starts_with(&bytes[*start..]));
        let Some(open) = (earliest..bytes.len()).find(may_begin_one) else { return bytes.len() };
        finder.find_iter(bytes).find(|found| found.end() > open).map_or(open, |found| found.start().min(open))
    }
}

/// Masks output that arrives in pieces, holding back only what may be the start of a secret.
#[derive(Debug, Default)]
pub struct StreamMasker {
    masker: Masker,
    held: Vec<u8>,
}

impl StreamMasker {
    pub fn new(masker: Masker) -> Self {
        Self { masker, held: Vec::new() }
    }

    pub fn push<'a>(&mut self, piece: &'a [u8]) -> Cow<'a, [u8]> {
        if self.held.is_empty() && self.masker.safe_prefix_len(piece) == piece.len() {
            return self.masker.mask_bytes(piece);
        }
        self.held.extend_from_slice(piece);
        let rest = self.held.split_off(self.masker.safe_prefix_len(&self.held));
        self.masker.mask_bytes(&std::mem::replace(&mut self.held, rest)).into_owned().into()
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.masker.mask_bytes(&std::mem::take(&mut self.held)).into_owned()
    }
}

/// Encodes only the whole three-byte groups, whose base64 is the same whatever follows them.
fn base64_of_whole_groups(bytes: &[u8]) -> String {
    BASE64_STANDARD_NO_PAD.encode(&bytes[..bytes.len() / 3 * 3])
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker(secrets: &[&str]) -> Masker {
        let mut masker = Masker::default();
        secrets.iter().for_each(|secret| masker.add(secret));
        masker
    }

    #[test]
    fn encodings_and_lines_are_masked_too() {
        let masker = masker(&["p@ss \"word\"", "first line\n{\nsecond line"]);
        assert_eq!(masker.mask(r#"p@ss "word" p@ss \"word\" p%40ss%20%22word%22 { second line"#), "*** *** *** { ***");
        assert!(masker.mask(&BASE64_STANDARD_NO_PAD.encode("user:p@ss \"word\"")).contains("***"));
    }

    #[test]
    fn a_stream_is_masked_alike_wherever_it_is_cut() {
        let masker = masker(&["hunter2", "hunter2-extra", "2hunt"]);
        let text = b"a hunter2 b hunter2-extra hunter2hunter2 hunt";
        for size in 1..text.len() {
            let mut stream = StreamMasker::new(masker.clone());
            let mut out: Vec<u8> = text.chunks(size).flat_map(|piece| stream.push(piece).into_owned()).collect();
            out.extend(stream.finish());
            assert_eq!(String::from_utf8(out).unwrap(), "a *** b *** ****** hunt", "pieces of {size}");
        }
    }
}
