//! A template's text as a benchmark file's: `$NAME` becomes `{{ NAME }}`, and all else stays text.

use std::sync::LazyLock;

use regex::Regex;

static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$(?:\{([A-Za-z0-9_]+)\}|([A-Za-z0-9_]+))").expect("a valid pattern"));

/// Finds each `$NAME` and `${NAME}` in `text`, with the name. As in a shell, a name is as long as it can be.
pub fn references(text: &str) -> impl Iterator<Item = (regex::Match<'_>, &str)> {
    REFERENCE.captures_iter(text).filter_map(|found| Some((found.get(0)?, found.get(1).or(found.get(2))?.as_str())))
}

/// Turns the references to `names` into templates. Any others are left to the shell.
pub fn templated(text: &str, names: &[&str]) -> String {
    let (mut done, mut from) = (String::new(), 0);
    for (reference, name) in references(text).filter(|(_, name)| names.contains(name)) {
        // Escaped with the tag's first brace in sight, since a brace just before it would open the tag early.
        done += &literal(&format!("{}{{", &text[from..reference.start()]));
        done += &format!("{{ {name} }}}}");
        from = reference.end();
    }
    done + &literal(&text[from..])
}

/// Escapes `text` into a template that renders as it.
pub fn literal(text: &str) -> String {
    let mut escaped = String::new();
    for (index, letter) in text.char_indices() {
        match letter {
            '{' if text[index + 1..].starts_with(['{', '%']) => escaped += "{{ '{' }}",
            _ => escaped.push(letter),
        }
    }
    escaped
}
