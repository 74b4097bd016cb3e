//! Where the workflows find the action.

use std::str::FromStr;

use regex::Regex;

/// A release build knows its own repository and tag.
const RELEASED_AS: Option<&str> = option_env!("BENCH_ACTION_USES");

/// `owner/name@ref`
#[derive(Debug, Clone, serde::Serialize)]
pub struct Reference {
    repository: String,
    git_ref: String,
    is_commit: bool,
    /// Nobody said where the action is, so the user has to.
    is_placeholder: bool,
}

impl Default for Reference {
    fn default() -> Self {
        RELEASED_AS.and_then(|uses| uses.parse().ok()).unwrap_or_else(|| Self {
            repository: "org/bench-action".into(),
            git_ref: "v1".into(),
            is_commit: false,
            is_placeholder: true,
        })
    }
}

impl FromStr for Reference {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let pattern = Regex::new(r"^(?-u)(\w[\w.-]*/[\w.-]+)@(\w[\w./+-]*)$").expect("a fixed pattern");
        let (_, [repository, git_ref]) =
            pattern.captures(text).ok_or("write it as after `uses:`, such as acme/bench-action@v1")?.extract();
        Ok(Self {
            repository: repository.into(),
            git_ref: git_ref.into(),
            is_commit: git_ref.len() == 40 && git_ref.bytes().all(|digit| digit.is_ascii_hexdigit()),
            is_placeholder: false,
        })
    }
}
