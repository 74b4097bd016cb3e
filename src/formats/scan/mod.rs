//! The scanning that formats share: lines, numbers, units and JSON.

pub mod clean;
pub mod json;
pub mod number;

use std::{cell::OnceCell, fmt::Display};

use serde_json::Value;

use super::{Findings, Limit, Reading};

/// A tool's output, free of colours, progress bars and log prefixes.
pub struct Output<'a> {
    pub text: &'a str,
    pub reading: &'a Reading,
    json: OnceCell<Vec<json::JsonCandidate<'a>>>,
}

impl<'a> Output<'a> {
    pub fn new(text: &'a str, reading: &'a Reading) -> Self {
        Self { text, reading, json: OnceCell::new() }
    }

    /// Returns whether no format was named, so that a format must turn down what is merely like its own.
    pub fn is_detecting(&self) -> bool {
        self.reading.chosen().is_none()
    }

    /// Returns the lines, trimmed.
    pub fn lines(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.text.lines().map(str::trim)
    }

    /// Returns the trimmed lines from each one that `starts` a section up to the next.
    pub fn sections<F: Fn(&str) -> bool>(
        &self,
        starts: F,
    ) -> impl Iterator<Item = impl Iterator<Item = &'a str> + use<'a, F>> + use<'a, F> {
        let (text, mut offsets, mut at) = (self.text, Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            offsets.extend(starts(line.trim()).then_some(at));
            at += line.len();
        }
        offsets.push(text.len());
        (1..offsets.len()).map(move |end| text[offsets[end - 1]..offsets[end]].lines().map(str::trim))
    }

    /// Parses the JSON documents whose text holds `clue`. One that is broken is noted as a flaw.
    pub fn documents(&self, clue: &str, findings: &mut Findings) -> Vec<Value> {
        let wanted = self.json(findings).iter().filter(|extent| extent.text.contains(clue));
        if !findings.has_room(Limit::JsonValues, wanted.clone().map(json::JsonCandidate::weight).sum()) {
            return Vec::new();
        }
        wanted
            .filter_map(|extent| extent.parse().map_err(|parse_error| findings.parse_error(parse_error)).ok())
            .collect()
    }

    /// Returns everything that looks like JSON, not yet parsed.
    pub fn json(&self, findings: &mut Findings) -> &[json::JsonCandidate<'a>] {
        let all = self.json.get_or_init(|| json::extents(self.text, Limit::JsonValues.max() / 2 + 1));
        // Each holds at least one value besides itself.
        if findings.has_room(Limit::JsonValues, all.len() * 2) { all } else { &[] }
    }
}

/// Returns the start of someone else's text, on one line, to quote in a message.
pub fn excerpt(text: &str) -> String {
    /// Our choice: about two lines of a terminal.
    const MAX_CHARS: usize = 240;
    let mut characters = text.trim().chars().map(|character| if character.is_control() { ' ' } else { character });
    let mut excerpt: String = characters.by_ref().take(MAX_CHARS).collect();
    excerpt.extend(characters.next().map(|_| '…'));
    excerpt
}

/// Turns a tool's label into a metric's name: `Total read+write` is `total-read-write`, and `P99.9` is `p99.9`.
pub fn kebab(label: &str) -> String {
    let words = label.split(|character: char| !character.is_alphanumeric() && character != '.');
    let words: Vec<_> = words.map(|word| word.trim_matches('.')).filter(|word| !word.is_empty()).collect();
    words.join("-").to_lowercase()
}

/// Normalises a statistic's name: `avg` is `mean`, `p50` is `median`, and `p(99.90)` is `p99.9`.
pub fn statistic(word: &str) -> Option<String> {
    let rank = word.trim_matches(['p', '(', ')']).parse::<f64>().ok().filter(|rank| (0.0..=100.0).contains(rank));
    Some(match (word, rank) {
        ("avg" | "mean", _) => "mean".to_owned(),
        ("med" | "median", _) | (_, Some(50.0)) => "median".to_owned(),
        ("min" | "max", _) => word.to_owned(),
        (_, rank) => format!("p{}", rank?),
    })
}

/// Returns whether a result's status says that it failed.
pub fn is_failure(status: &str) -> bool {
    pattern!(r"(?i)^(?:fail(?:ed|ure)?|error(?:ed)?|crashed|aborted|time[d _-]*out|oom)$").is_match(status)
}

/// Formats `name (kind=flat, size=10)`, with the parameters sorted.
pub fn with_parameters<'a>(name: &str, parameters: impl Iterator<Item = (&'a str, impl Display)>) -> String {
    let mut parameters: Vec<_> = parameters.map(|(key, value)| format!("{key}={value}")).collect();
    parameters.sort();
    if parameters.is_empty() { name.to_owned() } else { format!("{name} ({})", parameters.join(", ")) }
}

/// Returns the cells of a row whose columns are two or more spaces apart.
pub fn cells(row: &str) -> impl Iterator<Item = &str> {
    row.split("  ").flat_map(|cell| cell.split('\t')).map(str::trim).filter(|cell| !cell.is_empty())
}

/// A pattern that is compiled once.
macro_rules! pattern {
    ($pattern:expr) => {{
        static PATTERN: std::sync::LazyLock<::regex::Regex> =
            std::sync::LazyLock::new(|| ::regex::Regex::new($pattern).expect("a valid pattern"));
        &*PATTERN
    }};
}
pub(super) use pattern;

/// Returns the first `N` groups of a match. One that took no part is empty.
pub fn groups<'a, const N: usize>(pattern: &regex::Regex, line: &'a str) -> Option<[&'a str; N]> {
    // Most lines do not match, and finding that out is far cheaper without captures.
    let captures = pattern.is_match(line).then(|| pattern.captures(line))??;
    Some(std::array::from_fn(|group| captures.get(group + 1).map_or("", |found| found.as_str())))
}
