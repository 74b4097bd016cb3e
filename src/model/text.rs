//! Decoding, hashing and wording of text, and suggestions for mistyped names.

use std::borrow::Cow;

use sha2::{Digest, Sha256};

/// Decodes UTF-8 or UTF-16, with or without a byte-order mark. Broken bytes become U+FFFD.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    match bytes {
        [0xEF, 0xBB, 0xBF, rest @ ..] => String::from_utf8_lossy(rest),
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes).into(),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes).into(),
        [1..=255, 0, 1..=255, 0, ..] => utf16(bytes, u16::from_le_bytes).into(),
        [0, 1..=255, 0, 1..=255, ..] => utf16(bytes, u16::from_be_bytes).into(),
        _ => String::from_utf8_lossy(bytes),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> String {
    char::decode_utf16(bytes.as_chunks().0.iter().copied().map(unit))
        .map(|character| character.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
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

/// Formats a number with its noun: "1 run" or "3 runs".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Returns the SHA-256 of `bytes` in hex.
pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    let digits = Sha256::digest(bytes).into_iter().flat_map(|byte| [byte >> 4, byte & 0xF]);
    digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
}

/// Returns the first `length` hex digits of [`sha256`]. Ids and stored series rely on it never changing.
pub fn short_hash(bytes: impl AsRef<[u8]>, length: usize) -> String {
    let mut hash = sha256(bytes);
    hash.truncate(length);
    hash
}

/// Abbreviates a commit id to seven digits, as git does.
pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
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
    fn a_near_miss_gets_one_suggestion_and_a_far_one_the_list() {
        assert_eq!(suggest("timout", ["run", "timeout"]), "did you mean `timeout`?");
        assert_eq!(suggest("MAX_JOBS", ["max-jobs"]), "did you mean `max-jobs`?");
        assert_eq!(suggest("banana", ["run", "timeout"]), "choose from `run`, `timeout`");
    }
}
