//! Decoding, hashing and wording of text, and suggestions for mistyped names.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark. Broken bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or(match bytes {
        [1..=255, 0, 1..=255, 0, ..] => (UTF_16LE, 0),
        [0, 1..=255, 0, 1..=255, ..] => (UTF_16BE, 0),
        _ => (UTF_8, 0),
    });
    // Half a UTF-16 code unit at the end is dropped, so that it does not spoil the last line.
    let end = if encoding == UTF_8 { bytes.len() } else { bytes.len() / 2 * 2 };
    encoding.decode_without_bom_handling(&bytes[mark..end]).0
}

/// Returns the known word that `typed` most likely meant: the nearest by Damerau-Levenshtein distance, if at most a
/// third of it differs.
pub fn closest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase().replace('_', "-");
    let distance = |word: &str| strsim::damerau_levenshtein(&typed, &word.to_lowercase().replace('_', "-"));
    known
        .into_iter()
        .map(|word| (distance(word), word))
        .filter(|(distance, word)| *distance <= (typed.len().max(word.len()) / 3).max(1))
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, word)| word)
}

/// Returns the help for an unknown name: the likely word, or else all of them.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    match closest(typed, known.iter().copied()) {
        Some(word) => format!("did you mean `{word}`?"),
        None if known.is_empty() => "none is defined".to_owned(),
        None => format!("choose from {}", quoted_list(known)),
    }
}

/// Formats words in backticks, with commas between.
pub fn quoted_list(words: impl IntoIterator<Item = impl std::fmt::Display>) -> String {
    words.into_iter().map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

/// Like [`quoted_list`], but only counts those after the fifth.
pub fn first_few(words: &[impl std::fmt::Display]) -> String {
    let (shown, rest) = words.split_at(words.len().min(5));
    quoted_list(shown) + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}

/// Formats a number with its noun: "1 run" or "3 runs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns the SHA-256 of `bytes` in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Returns the first `length` hex digits of [`sha256`]. Ids and stored series rely on it never changing.
pub fn short_hash(bytes: impl AsRef<[u8]>, length: usize) -> String {
    let mut hash = hex::encode(&Sha256::digest(bytes)[..length.div_ceil(2).min(Sha256::output_size())]);
    hash.truncate(length);
    hash
}

/// Abbreviates a commit id to seven digits, as git does.
pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}

/// Percent-encodes all but the unreserved characters of RFC 3986, for one segment of a path or one value of a query.
pub fn percent_encode(text: &str) -> String {
    const ENCODED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, ENCODED).to_string()
}

/// Puts `text` in a shell's single quotes, needed or not. Workload hashes cover quoted scripts, so this never changes.
pub fn single_quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "run: écho 🦀";
        let wide = |unit: fn(u16) -> [u8; 2], text: &str| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
        for text_on_disk in [text.to_owned(), format!("\u{feff}{text}")] {
            assert_eq!(decode(text_on_disk.as_bytes()), text);
            assert_eq!(decode(&wide(u16::to_le_bytes, &text_on_disk)), text);
            assert_eq!(decode(&wide(u16::to_be_bytes, &text_on_disk)), text);
        }
    }

    #[test]
    fn broken_bytes_spoil_only_themselves() {
        assert_eq!(decode(b"a\xffb"), "a\u{fffd}b");
        assert_eq!(decode(b"1\x002\x00\x00\xd83\x00"), "12\u{fffd}3");
        assert_eq!(decode(b"\xff\xfe1\x002\x003"), "12");
    }

    #[test]
    fn only_unreserved_characters_are_left_unencoded() {
        assert_eq!(percent_encode("aZ9-_.~ /%+é"), "aZ9-_.~%20%2F%25%2B%C3%A9");
    }

    #[test]
    fn a_near_miss_gets_one_suggestion_and_a_far_one_the_list() {
        assert_eq!(suggest("timout", ["run", "timeout"]), "did you mean `timeout`?");
        assert_eq!(suggest("MAX_JOBS", ["max-jobs"]), "did you mean `max-jobs`?");
        assert_eq!(suggest("banana", ["run", "timeout"]), "choose from `run`, `timeout`");
    }
}
