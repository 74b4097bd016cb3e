//! Keeps names and log text as text, wherever they are shown.

use std::{fmt::Write, sync::LazyLock};

use regex::Regex;

/// Invisible, and enough to stop a mention or a reference, which GitHub finds after undoing any escape.
pub(super) const JOINER: char = '\u{2060}';

/// Escapes text for one line of Markdown. Entities, unlike backslashes, also work inside HTML such as `<summary>`.
pub fn markdown(text: &str) -> String {
    escaped(text, Some(JOINER))
}

/// Wraps text in `<code>`. Inside `<code>` nothing is a mention or a link, so what people copy from there needs no
/// invisible character.
pub fn markdown_code(text: &str) -> String {
    format!("<code>{}</code>", escaped(text, None))
}

fn escaped(text: &str, joiner: Option<char>) -> String {
    let mut escaped = String::with_capacity(text.len());
    let block_mark = block_mark(text);
    let mut before = ' ';
    for (place, character) in text.char_indices() {
        let rest = &text[place + character.len_utf8()..];
        let after = rest.chars().next().unwrap_or(' ');
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '|' | '~' | '<' | '>' | '&' | '$' => true,
            '_' => !(before.is_alphanumeric() && after.is_alphanumeric()),
            ':' => rest.starts_with("//"),
            '.' if ends_in(&text[..place], "www") => true,
            _ => block_mark == Some(place),
        };
        if is_markup {
            let _ = write!(escaped, "&#{};", u32::from(character));
        } else {
            escaped.push(printable(character));
        }
        let is_reference = match character {
            '@' => after.is_alphanumeric(),
            '#' => after.is_ascii_digit(),
            '-' => after.is_ascii_digit() && ends_in(&text[..place], "gh"),
            ':' => rest.starts_with("//") || (before == ' ' && after != ' ' && rest.contains(':')),
            _ => false,
        };
        escaped.extend(joiner.filter(|_| is_reference));
        before = character;
    }
    escaped
}

fn ends_in(text: &str, word: &str) -> bool {
    text.as_bytes()[text.len().saturating_sub(word.len())..].eq_ignore_ascii_case(word.as_bytes())
}

/// Returns the place of the character that would make `text` a heading, a list or a rule at the start of a line.
fn block_mark(text: &str) -> Option<usize> {
    static MARK: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^\s*(?:#+|[-+=]+|[0-9]+[.)])(?:\s|$)").expect("a valid pattern"));
    let mark = MARK.find(text)?.as_str();
    mark.find(|character: char| character.is_ascii_punctuation())
}

/// Escapes a message in which `backticks` still mark code, and nothing else is markup.
pub fn markdown_prose(text: &str) -> String {
    if !text.matches('`').count().is_multiple_of(2) || text.contains("``") {
        return markdown(text);
    }
    let part = |(place, part): (usize, &str)| match place % 2 {
        0 => markdown(part),
        _ => markdown_code(part),
    };
    text.split('`').enumerate().map(part).collect()
}

/// Wraps `text` in a code block that nothing in it can end.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_end())
}

/// Escapes text for Slack: <https://docs.slack.dev/messaging/formatting-message-text#escaping>
pub fn slack(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '&' => escaped.push_str("&amp;"),
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '@' => escaped.extend(['@', JOINER]),
            // Slack has no escape for these, so look-alikes stand in.
            '*' => escaped.push('∗'),
            '~' => escaped.push('∼'),
            '`' => escaped.push('\''),
            _ => escaped.push(printable(character)),
        }
    }
    escaped
}

/// Cuts text to one line of at most `max_chars` characters, without colours or control characters.
pub fn line(text: &str, max_chars: usize) -> String {
    if text.len() <= max_chars && text.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
        return text.to_owned();
    }
    let mut characters = anstream::adapter::strip_str(text).flat_map(str::chars).map(printable);
    let mut line: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// Returns the last lines of a log, as a terminal would have left them.
pub fn log_end(log: &str, lines: usize, width: usize) -> String {
    let shown = |text: &str| {
        let last_drawn = text.trim_end_matches('\r').rsplit('\r').next().unwrap_or(text);
        line(&last_drawn.replace('\t', "    "), width)
    };
    let mut end: Vec<_> = log.trim_end().lines().rev().take(lines).map(shown).collect();
    end.reverse();
    end.join("\n")
}

/// Replaces with a space a character that would break a line or reverse the text around it.
fn printable(character: char) -> char {
    let is_layout = matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}');
    if character.is_control() || is_layout { ' ' } else { character }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_names_and_numbers_are_left_alone() {
        for text in ["p99_ttft (clients=8)", "std::sort::large", "-12.3%", "1.75k tok/s", "a-b/c.yaml", "412 µs"] {
            assert_eq!(markdown(text), text);
        }
    }

    #[test]
    fn markup_mentions_and_links_become_text() {
        for (text, escaped) in [
            ("a|b\n<i>", "a&#124;b &#60;i&#62;"),
            ("_x_ [y](z)", "&#95;x&#95; &#91;y&#93;(z)"),
            ("@team #12 GH-3 :x:", "@\u{2060}team #\u{2060}12 GH-\u{2060}3 :\u{2060}x:"),
            ("https://a www.b.c", "https&#58;\u{2060}//a www&#46;b.c"),
            ("# big", "&#35; big"),
            ("1. first", "1&#46; first"),
            ("---", "&#45;--"),
        ] {
            assert_eq!(markdown(text), escaped);
        }
        assert_eq!(markdown_prose("`a|b@c` failed"), "<code>a&#124;b@c</code> failed");
        assert_eq!(slack("<!channel> & *b*"), "&lt;!channel&gt; &amp; ∗b∗");
    }

    #[test]
    fn no_log_ends_its_code_block() {
        assert_eq!(fenced("a\n````\nb"), "`````text\na\n````\nb\n`````");
    }

    #[test]
    fn a_log_is_shown_as_a_terminal_left_it() {
        assert_eq!(log_end("old\n10%\r100%\r\n\x1b[31merror\x1b[0m: too long\n\n", 2, 8), "100%\nerror: …");
    }
}
