//! The awscurl command: its lines joined, and where it leaves its results.

use std::sync::LazyLock;

use regex::Regex;

use crate::config::patterns::Pattern;

/// Joins the lines into one command. Only a backslash that ends a line is taken out; those in a request's body stay.
pub fn join<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let (mut command, mut quote) = (String::new(), None);
    for line in lines {
        if quote.is_none() && line.starts_with('#') {
            continue;
        }
        if !command.is_empty() {
            command += if quote.is_some() { " " } else { " \\\n  " };
        }
        let is_continued = line.chars().rev().take_while(|letter| *letter == '\\').count() % 2 == 1;
        let line = if is_continued { line[..line.len() - 1].trim_end() } else { line };
        quote = quote_after(line, quote);
        command += line;
    }
    command + "\n"
}

/// Returns the quote that is open at the end of `line`, given the one that is open at its start.
fn quote_after(line: &str, mut open: Option<char>) -> Option<char> {
    let mut letters = line.chars();
    while let Some(letter) = letters.next() {
        match (letter, open) {
            ('\\', None | Some('"')) => drop(letters.next()),
            ('\'' | '"', None) => open = Some(letter),
            _ if open == Some(letter) => open = None,
            _ => {}
        }
    }
    open
}

/// Returns the shell word that follows `--json-path`.
pub fn json_path(command: &str) -> Option<&str> {
    static FLAG: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"\s--json-path(?:=|(?:\s|\\\n)+)((?:"[^"]*"|'[^']*'|[^\s;|&<>"'])+)"#).expect("a valid pattern")
    });
    Some(FLAG.captures(command)?.get(1)?.as_str())
}

/// Returns whether `results.file` can name `word` as it stands.
pub fn is_plain_path(word: &str) -> bool {
    word.chars().all(|letter| letter.is_alphanumeric() || "_-./".contains(letter))
        && Pattern::try_from(word.to_owned()).is_ok()
}

/// Extends `command` to print its JSON file, for a path that only the shell can resolve. An older file is removed
/// first.
pub fn with_results_printed(command: &str) -> String {
    match json_path(command) {
        Some(path) => format!("rm -f -- {path}\n{}\ncat -- {path}\n", command.trim_end()),
        None => command.to_owned(),
    }
}
