//! `.dockerignore`, by Docker's rules, which are not git's: a pattern starts at the root, and the last match wins.

use anyhow::{Context, Result};
use regex::Regex;

#[derive(Debug, Default)]
pub struct Ignore(Vec<Rule>);

#[derive(Debug)]
struct Rule {
    /// Matches a path that the pattern names, and everything below it.
    regex: Regex,
    is_exception: bool,
    /// What comes before the first wildcard.
    stem: String,
}

impl Ignore {
    pub fn parse(text: &str) -> Result<Self> {
        let lines = text.lines().enumerate().filter(|(_, line)| !line.starts_with('#') && !line.trim().is_empty());
        let rules = lines.map(|(index, line)| {
            Rule::parse(line.trim())
                .with_context(|| format!("`{}` on line {} is not a pattern", line.trim(), index + 1))
        });
        rules.collect::<Result<_>>().map(Self)
    }

    pub fn excludes(&self, path: &str) -> bool {
        self.0.iter().rfind(|rule| rule.regex.is_match(path)).is_some_and(|rule| !rule.is_exception)
    }

    /// Returns whether an exception could bring back something below `folder`.
    pub fn may_keep_below(&self, folder: &str) -> bool {
        let folder = format!("{folder}/");
        self.0
            .iter()
            .any(|rule| rule.is_exception && (rule.stem.starts_with(&folder) || folder.starts_with(&rule.stem)))
    }
}

impl Rule {
    fn parse(line: &str) -> Option<Self> {
        let (is_exception, pattern) = line.strip_prefix('!').map_or((false, line), |rest| (true, rest.trim()));
        let pattern = cleaned(pattern);
        let mut regex = String::from("(?s)^");
        let mut letters = pattern.chars().peekable();
        while let Some(letter) = letters.next() {
            match letter {
                '*' if letters.next_if_eq(&'*').is_some() => {
                    letters.next_if_eq(&'/');
                    // Docker reads a leading `**` before plain text as any prefix at all.
                    let is_suffix = regex.ends_with('^') && !pattern.starts_with("**/");
                    regex += if letters.peek().is_none() || is_suffix { ".*" } else { "(.*/)?" };
                }
                '*' => regex += "[^/]*",
                '?' => regex += "[^/]",
                '[' => {
                    regex.push('[');
                    while !regex.ends_with(']') || regex.ends_with(r"\]") {
                        regex.push(letters.next()?);
                    }
                }
                '\\' => regex += &regex::escape(&letters.next()?.to_string()),
                plain => regex += &regex::escape(&plain.to_string()),
            }
        }
        let stem = pattern.split(['*', '?', '[', '\\']).next().unwrap_or_default().to_owned();
        Some(Self { regex: Regex::new(&format!("{regex}(/|$)")).ok()?, is_exception, stem })
    }
}

/// Removes `.`, `..` and needless slashes.
fn cleaned(pattern: &str) -> String {
    let mut parts = Vec::new();
    for part in pattern.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_is_entered_only_for_an_exception_that_could_lie_in_it() {
        let ignore = Ignore::parse("*\n!data/keep/*.txt").unwrap();
        assert!(ignore.may_keep_below("data") && ignore.may_keep_below("data/keep"));
        assert!(!ignore.may_keep_below("database") && !ignore.may_keep_below("data/other"));
    }

    #[test]
    fn a_broken_pattern_is_named_with_its_line() {
        assert_eq!(Ignore::parse("# a\nkey[").unwrap_err().to_string(), "`key[` on line 2 is not a pattern");
    }
}
