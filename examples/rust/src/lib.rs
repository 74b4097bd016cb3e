//! Turns titles into names for URLs.

/// Returns the words of `title` in lower case, with hyphens between them.
pub fn make(title: &str) -> String {
    let words = title.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_lowercase()
}
