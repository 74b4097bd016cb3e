//! Masks secrets in text, whole or as it streams by.

mod spellings;

use std::{borrow::Cow, ops::Range, sync::LazyLock};

use aho_corasick::{AhoCorasick, Input, MatchKind};
use regex::bytes::Regex;

const MASK: &[u8] = b"***";
const UTF16_MASK: &[u8] = b"*\0*\0*\0";

/// A stream holds back no more than this, however many colours follow what may be the start of a secret.
const MAX_HELD_BYTES: usize = 1 << 18;

/// Replaces known secrets with `***`, all in one pass (Aho-Corasick).
#[derive(Debug, Clone, Default)]
pub struct Masker {
    /// In order.
    spellings: Vec<Vec<u8>>,
    finder: Option<AhoCorasick>,
}

impl Masker {
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.is_empty() {
            return;
        }
        self.spellings.extend(spellings::of(secret));
        self.spellings.sort();
        self.spellings.dedup();
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&self.spellings);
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
        if self.is_empty() {
            return bytes.into();
        }
        replace(bytes, &self.find(&Uncoloured::of(bytes)))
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

    /// Returns where the secrets are in the original of `text`. Those that overlap are one.
    fn find(&self, text: &Uncoloured) -> Vec<Range<usize>> {
        let (mut found, mut from) = (Vec::<Range<usize>>::new(), 0);
        while let Some(next) = self.finder.as_ref().and_then(|it| it.find(Input::new(&*text.bytes).range(from..))) {
            from = next.start() + 1;
            let (start, end) = (text.original(next.start()), text.original(next.end() - 1) + 1);
            match found.last_mut().filter(|last| start < last.end) {
                Some(last) => last.end = last.end.max(end),
                None => found.push(start..end),
            }
        }
        found
    }

    /// Returns how much of `bytes` can be masked now, whatever follows it, and the secrets in that part.
    fn find_settled(&self, bytes: &[u8]) -> (usize, Vec<Range<usize>>) {
        let Some(finder) = &self.finder else { return (bytes.len(), Vec::new()) };
        let finished = without_unfinished_colour(bytes);
        let text = Uncoloured::of(finished);
        let may_begin_one = |start: &usize| {
            let rest = &text.bytes[*start..];
            let next = self.spellings.partition_point(|spelling| spelling.as_slice() < rest);
            self.spellings.get(next).is_some_and(|spelling| spelling.starts_with(rest))
        };
        let open = (text.bytes.len().saturating_sub(finder.max_pattern_len())..text.bytes.len()).find(may_begin_one);
        let mut settled = open.map_or(finished.len(), |open| text.original(open));
        let mut found = self.find(&text);
        while let Some(unsettled) = found.pop_if(|last| last.end > settled) {
            settled = settled.min(unsettled.start);
        }
        (settled, found)
    }
}

fn replace<'a>(bytes: &'a [u8], secrets: &[Range<usize>]) -> Cow<'a, [u8]> {
    if secrets.is_empty() {
        return bytes.into();
    }
    let (mut masked, mut from) = (Vec::with_capacity(bytes.len()), 0);
    for secret in secrets {
        let is_wide = bytes[secret.clone()].contains(&0);
        masked.extend_from_slice(&bytes[from..secret.start]);
        masked.extend_from_slice(if is_wide { &UTF16_MASK[..UTF16_MASK.len() - secret.len() % 2] } else { MASK });
        from = secret.end;
    }
    masked.extend_from_slice(&bytes[from..]);
    masked.into()
}

/// Text without its colours, which may stand in the middle of a secret.
struct Uncoloured<'a> {
    bytes: Cow<'a, [u8]>,
    /// Where each colour was taken out, and how many bytes had been taken out with it so far.
    gaps: Vec<(usize, usize)>,
}

impl<'a> Uncoloured<'a> {
    fn of(original: &'a [u8]) -> Self {
        static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\x1b\[[0-9;:]{0,40}[mK]").expect("a pattern"));
        if memchr::memchr(0x1b, original).is_none() {
            return Self { bytes: original.into(), gaps: Vec::new() };
        }
        let (mut bytes, mut gaps, mut from) = (Vec::new(), Vec::new(), 0);
        for colour in COLOUR.find_iter(original) {
            bytes.extend_from_slice(&original[from..colour.start()]);
            from = colour.end();
            gaps.push((bytes.len(), from - bytes.len()));
        }
        bytes.extend_from_slice(&original[from..]);
        Self { bytes: bytes.into(), gaps }
    }

    /// Returns where the byte at `index` was.
    fn original(&self, index: usize) -> usize {
        let before = &self.gaps[..self.gaps.partition_point(|(place, _)| *place <= index)];
        index + before.last().map_or(0, |(_, taken)| *taken)
    }
}

fn without_unfinished_colour(bytes: &[u8]) -> &[u8] {
    let parameters = bytes.iter().rev().take(40).take_while(|byte| matches!(byte, b'0'..=b';')).count();
    let before = bytes[..bytes.len() - parameters].strip_suffix(b"\x1b[");
    before.or(bytes.strip_suffix(b"\x1b")).unwrap_or(bytes)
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
        if self.held.is_empty() {
            return self.settle(piece);
        }
        let joined = [&std::mem::take(&mut self.held), piece].concat();
        self.settle(&joined).into_owned().into()
    }

    fn settle<'a>(&mut self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let (settled, secrets) = self.masker.find_settled(bytes);
        if bytes.len() - settled > MAX_HELD_BYTES {
            return self.masker.mask_bytes(bytes);
        }
        self.held = bytes[settled..].to_vec();
        replace(&bytes[..settled], &secrets)
    }

    pub fn finish(&mut self) -> Vec<u8> {
        self.masker.mask_bytes(&std::mem::take(&mut self.held)).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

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
    fn a_secret_is_masked_as_shells_and_pages_quote_it() {
        let masker = masker(&["it's $5 & <up>"]);
        for quoted in [r"it'\''s $5 & <up>", r"it's \$5 & <up>", r"it\'s\ \$5\ \&\ \<up\>", "it's $5 &amp; &lt;up&gt;"]
        {
            assert_eq!(masker.mask(quoted), "***");
        }
    }

    #[test]
    fn part_of_a_random_word_is_masked_and_part_of_a_name_is_not() {
        let masker = masker(&["key_Zx8Kp2Lm9Qa4Wt7Rb3Nv", "https://user:pw@benchmarkstorage2.example.test"]);
        assert_eq!(masker.mask("key_Zx8Kp2Lm9Qa4Wt…, …2Lm9Qa4Wt7Rb3Nv"), "key_***…, …***");
        assert_eq!(masker.mask("https://benchmarkstorage2"), "https://benchmarkstorage2");
    }

    #[test]
    fn utf_16_is_masked_and_stays_utf_16() {
        for unit in [u16::to_le_bytes, u16::to_be_bytes] {
            let wide = |text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
            assert_eq!(masker(&["hünter2"]).mask_bytes(&wide("a hünter2 b")), wide("a *** b"));
        }
    }

    #[test]
    fn a_stream_is_masked_alike_wherever_it_is_cut() {
        let masker = masker(&["hunter2", "hunter2-extra", "2-exit"]);
        let text = b"a hunter2 b hunter2-extra hunter2hunter2 hunter2-exit \x1b[1mhun\x1b[0;31m\x1b[Kter2\x1b[m hunt";
        for size in 1..=text.len() {
            let mut stream = StreamMasker::new(masker.clone());
            let mut out: Vec<u8> = text.chunks(size).flat_map(|piece| stream.push(piece).into_owned()).collect();
            out.extend(stream.finish());
            assert_eq!(String::from_utf8(out).unwrap(), "a *** b *** ****** *** \x1b[1m***\x1b[m hunt", "by {size}");
        }
    }
}
