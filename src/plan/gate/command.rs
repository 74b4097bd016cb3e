//! `/bench [names or tags] [KEY=VALUE…]`

use indexmap::IndexMap;

/// Our own limit, since the arguments end up in every entry of the matrix.
const MAX_ARGUMENT_BYTES: usize = 2000;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct CommentCommand {
    /// Names, ids, files or tags.
    pub words: Vec<String>,
    pub set: IndexMap<String, String>,
}

/// Returns what follows `phrase` on a comment's first line, if the comment starts with it.
pub fn arguments<'a>(body: &'a str, phrase: &str) -> Option<&'a str> {
    let (start, rest) = body.trim_start().lines().next()?.split_at_checked(phrase.len())?;
    (start.eq_ignore_ascii_case(phrase) && rest.chars().next().is_none_or(char::is_whitespace)).then(|| rest.trim())
}

impl CommentCommand {
    pub fn parse(arguments: &str) -> Result<Self, String> {
        if arguments.len() > MAX_ARGUMENT_BYTES {
            return Err(format!(
                "the command is longer than the limit of {MAX_ARGUMENT_BYTES} bytes; name a tag instead"
            ));
        }
        // Phones curl quotes, and pasted text has spaces that do not break.
        let plain = arguments.replace(['“', '”'], "\"").replace('\u{a0}', " ");
        let mut command = Self::default();
        for word in shlex::split(&plain).ok_or("the command has a quote that is not closed")? {
            match word.split_once('=') {
                Some(("", _)) => return Err("a value in the command has no name; write it as `KEY=VALUE`".to_owned()),
                Some((key, value)) => drop(command.set.insert(key.to_owned(), value.to_owned())),
                None => command.words.extend(word.split(',').filter(|word| !word.is_empty()).map(str::to_owned)),
            }
        }
        Ok(command)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_comment_that_starts_with_the_whole_phrase_is_a_command() {
        for (body, expected) in [
            ("/bench", Some("")),
            ("\r\n /Bench a b\r\nthanks", Some("a b")),
            ("/benchmark", None),
            ("try /bench", None),
            ("> /bench", None),
            ("thanks\n/bench", None),
            ("/bencé", None),
            ("", None),
        ] {
            assert_eq!(arguments(body, "/bench"), expected, "{body:?}");
        }
    }

    #[test]
    fn words_select_and_assignments_override() {
        let command = CommentCommand::parse("a,b\u{a0}'c d' tp=2 flags=“-x y=1”").unwrap();
        assert_eq!(command.words, ["a", "b", "c d"]);
        assert_eq!(Vec::from_iter(command.set.values()), ["2", "-x y=1"]);
        for (arguments, complaint) in
            [("it's", "quote"), ("=1", "no name"), (&"a ".repeat(MAX_ARGUMENT_BYTES), "limit")]
        {
            assert!(CommentCommand::parse(arguments).unwrap_err().contains(complaint));
        }
    }
}
