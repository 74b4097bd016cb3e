//! JSON among log lines, as real tools write it: with `NaN` and `Infinity`.

use std::borrow::Cow;

use serde_json::Value;

use super::{is_failure, number::number, pattern};

/// Where a document stands on its line.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Position {
    Start,
    /// After a banner that announces results, as in `Results: {…}`.
    Announced,
    /// After other text.
    End,
    /// With text on both sides, which makes it a quotation.
    Middle,
}

/// Text that opens like a JSON document, up to where it closes or goes wrong.
pub struct JsonCandidate<'a> {
    pub text: &'a str,
    pub position: Position,
    line: usize,
    closed: bool,
}

impl JsonCandidate<'_> {
    /// Returns about how many numbers would take as much memory as it does once parsed.
    pub fn weight(&self) -> usize {
        let marks = memchr::memchr3_iter(b',', b':', b'{', self.text.as_bytes()).map(|at| self.text.as_bytes()[at]);
        let lists = memchr::memchr_iter(b'[', self.text.as_bytes()).count();
        4 * lists + marks.map(|mark| if mark == b'{' { 4 } else { 1 }).sum::<usize>()
    }

    pub fn parse(&self) -> Result<Value, String> {
        if !self.closed {
            let last = self.line + self.text.trim_end().matches('\n').count();
            return Err(format!("the JSON that starts on line {} breaks off on line {last}", self.line));
        }
        let parsed = serde_json::from_str(self.text).or_else(|_| serde_json::from_str(&quote_non_finite(self.text)));
        parsed.map_err(|error| {
            let (message, line) = (error.to_string(), self.line + error.line().saturating_sub(1));
            format!("the JSON is malformed on line {line}: {}", message.split(" at line ").next().unwrap_or_default())
        })
    }
}

fn quote_non_finite(text: &str) -> Cow<'_, str> {
    let string_or_word = pattern!(r#""(?:[^"\\]|\\.)*"|([+-]?(?i:nan|infinity|inf))"#);
    string_or_word.replace_all(text, |found: &regex::Captures| match found.get(1) {
        Some(word) => format!("\"{}\"", word.as_str()),
        None => found[0].to_owned(),
    })
}

/// Finds up to `max` documents in one pass. One starts a line, or follows a banner on its line.
pub fn extents(text: &str, max: usize) -> Vec<JsonCandidate<'_>> {
    let mut extents = Vec::new();
    let (mut at, mut line, mut counted) = (0, 1, 0);
    while let Some(offset) = memchr::memchr2(b'{', b'[', &text.as_bytes()[at..]).filter(|_| extents.len() < max) {
        let start = at + offset;
        if !opens_document(text, start) {
            at = start + 1;
            continue;
        }
        let (length, closed) = measure(&text.as_bytes()[start..]);
        at = start + length;
        // What is followed by more JSON is a piece of a document that broke further up.
        if closed && text[at..].trim_start().starts_with([',', ']', '}']) {
            continue;
        }
        line += memchr::memchr_iter(b'\n', &text.as_bytes()[counted..start]).count();
        counted = start;
        extents.push(JsonCandidate { text: &text[start..at], position: position(text, start, at), line, closed });
    }
    extents
}

fn position(text: &str, start: usize, end: usize) -> Position {
    /// Our choice of how much of a banner to look at, which bounds the time on a very long line.
    const BANNER_BYTES: usize = 60;
    if starts_line(text, start) {
        return Position::Start;
    }
    let before = &text[text.floor_char_boundary(start.saturating_sub(BANNER_BYTES))..start];
    let announces = pattern!("(?i)result|metric|stats|summary|bench|score|timing|report|measure|perf|output|done");
    match text[end..].trim_start_matches([' ', '\t']).chars().next() {
        Some('\n') | None if announces.is_match(before.rsplit('\n').next().unwrap_or(before)) => Position::Announced,
        Some('\n') | None => Position::End,
        Some(_) => Position::Middle,
    }
}

fn starts_line(text: &str, at: usize) -> bool {
    matches!(text[..at].trim_end_matches([' ', '\t']).as_bytes().last(), None | Some(b'\n'))
}

fn opens_document(text: &str, start: usize) -> bool {
    let inside = text[start + 1..].trim_start();
    match (text.as_bytes()[start], inside.as_bytes().first()) {
        (b'{', Some(b'"')) | (b'[', Some(b'{')) => true,
        (b'[', Some(b'0'..=b'9' | b'-' | b'[')) => starts_line(text, start) && !holds_only_a_tag(inside),
        _ => false,
    }
}

/// Returns whether the bracket is that of `[12:00:01] text` or `[3/40] text`.
fn holds_only_a_tag(inside: &str) -> bool {
    pattern!(r"^[0-9]+[^0-9,.eE\s\]]|^[^\]\n]{0,40}\] *[^\s,\]]").is_match(inside)
}

/// Returns the document's length in bytes, and whether it closes. The end is always at a character's start.
fn measure(bytes: &[u8]) -> (usize, bool) {
    let (mut at, mut depth, mut line_start) = (0, 0_usize, 0);
    while at < bytes.len() {
        match bytes[at] {
            // Directly after a value, a bracket on a new line opens the next document.
            b'{' | b'[' if at > 0 && at == line_start && !expects_value(&bytes[..at]) => return (at, false),
            b'{' | b'[' => depth += 1,
            b'}' | b']' if depth == 1 => return (at + 1, true),
            b'}' | b']' => depth -= 1,
            b'\n' => line_start = at + 1,
            b'"' => loop {
                at += 1;
                match bytes.get(at) {
                    Some(b'"') => break,
                    Some(b'\\') if bytes.get(at + 1) != Some(&b'\n') => at += 1,
                    Some(b'\n') | None => return (at.min(bytes.len()), false),
                    Some(_) => {}
                }
            },
            b' ' | b'\t' | b'\r' | b',' | b':' | b'0'..=b'9' | b'-' | b'+' | b'.' => {}
            _ => {
                let length = bytes[at..].iter().take_while(|byte| byte.is_ascii_alphabetic()).count();
                let words: [&[u8]; 7] = [b"e", b"true", b"false", b"null", b"nan", b"inf", b"infinity"];
                if !words.iter().any(|word| word.eq_ignore_ascii_case(&bytes[at..at + length])) {
                    return (at, false);
                }
                at += length - 1;
            }
        }
        at += 1;
    }
    (bytes.len(), false)
}

fn expects_value(before: &[u8]) -> bool {
    matches!(before.trim_ascii_end().last(), Some(b'[' | b',' | b':'))
}

/// Forgiving ways into a document: what is absent or of another type is empty.
pub trait Json {
    /// Returns a number, or a string that holds one.
    fn number(&self) -> Option<f64>;
    /// Like `number`, but NaN where there is none: for a value that must be there.
    fn number_or_nan(&self) -> f64 {
        self.number().unwrap_or(f64::NAN)
    }
    fn text(&self) -> &str;
    fn items(&self) -> &[Value];
    /// Returns a list's items, or the value itself.
    fn one_or_many(&self) -> &[Value];
    fn entries(&self) -> impl Iterator<Item = (&str, &Value)>;
    /// Returns what the object's own `error`, `errors` or `success` field says went wrong.
    fn failure(&self) -> Option<String>;
    /// Returns a string without its quotes, and anything else as JSON.
    fn plain(&self) -> String;
}

impl Json for Value {
    fn number(&self) -> Option<f64> {
        self.as_f64().or_else(|| number(self.as_str()?))
    }

    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }

    fn one_or_many(&self) -> &[Value] {
        self.as_array().map_or(std::slice::from_ref(self), Vec::as_slice)
    }

    fn entries(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.as_object().into_iter().flatten().map(|(key, value)| (key.as_str(), value))
    }

    fn failure(&self) -> Option<String> {
        fn error_in(value: &Value) -> Option<String> {
            match value {
                Value::String(text) if !text.trim().is_empty() && number(text).is_none() => Some(text.clone()),
                Value::Array(items) => items.iter().find_map(error_in),
                Value::Object(fields) => {
                    fields.values().any(|field| error_in(field).is_some()).then(|| value.to_string())
                }
                Value::Bool(true) => Some("`error` is true".to_owned()),
                _ => None,
            }
        }
        let error = error_in(&self["error"]).or_else(|| error_in(&self["errors"]));
        let error = error.or_else(|| (self["success"] == false).then(|| "`success` is false".to_owned()));
        let status = self["status"].text();
        let error = error.or_else(|| is_failure(status).then(|| format!("its `status` is `{status}`")));
        error.map(|error| format!("the output reports an error: {error}"))
    }

    fn plain(&self) -> String {
        self.as_str().map_or_else(|| self.to_string(), str::to_owned)
    }
}
