//! Globs over paths in the repository.

use std::{path::Path, sync::LazyLock};

use globset::{Glob, GlobBuilder, GlobSet};
use regex::Regex;
use serde::Deserialize;

use super::values::RepoPath;

/// A glob that stays inside the repository. A folder stands for all below it, and `!` excludes.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Pattern {
    glob: String,
    excludes: bool,
}

impl TryFrom<String> for Pattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let glob = RepoPath::try_from(text.strip_prefix('!').unwrap_or(&text).to_owned())?;
        let glob = if glob.is_empty() { "**".to_owned() } else { glob.to_string() };
        // Nothing else can be malformed, and a plan reads thousands.
        if glob.contains(['[', '{', '}', '\\']) {
            compile(&glob)
                .map_err(|error| format!("`{text}` is not a glob: {}; write it like `src/**/*.rs`", error.kind()))?;
        }
        Ok(Self { glob, excludes: text.starts_with('!') })
    }
}

fn compile(glob: &str) -> Result<Glob, globset::Error> {
    GlobBuilder::new(glob).literal_separator(true).build()
}

impl Pattern {
    /// Returns the leading part that has no wildcard: nothing outside it can match.
    pub fn prefix(&self) -> &str {
        match self.glob.find(['*', '?', '[', '{', '\\']) {
            Some(wildcard) => self.glob[..wildcard].rsplit_once('/').map_or("", |(folder, _)| folder),
            None => &self.glob,
        }
    }

    /// Returns how many names a path that it matches has at most, if that is limited.
    pub fn depth(&self) -> Option<usize> {
        (!self.glob.contains("**")).then(|| self.glob.split('/').count())
    }

    /// Brackets match one of their characters, or else themselves, as in `app/[id]/page.ts`.
    fn compiled(&self) -> Result<Glob, globset::Error> {
        static CLASS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[([\w.-]+)\]").expect("a valid pattern"));
        compile(&CLASS.replace_all(&self.glob, r"{[$1],\[$1\]}")).or_else(|_| compile(&self.glob))
    }

    pub fn excludes(&self) -> bool {
        self.excludes
    }
}

impl std::fmt::Display for Pattern {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}{}", if self.excludes { "!" } else { "" }, self.glob)
    }
}

/// Patterns, of which the last that matches decides.
#[derive(Debug, Clone)]
pub struct Matcher {
    globs: GlobSet,
    excludes: Vec<bool>,
}

impl Matcher {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> Self {
        let (globs, excludes): (Vec<_>, _) =
            patterns.into_iter().filter_map(|pattern| Some((pattern.compiled().ok()?, pattern.excludes))).unzip();
        Self { globs: GlobSet::new(globs).expect("globs that compile alone compile together"), excludes }
    }

    /// Returns the index of the pattern that includes `path` or a folder above it.
    pub fn find(&self, path: &str) -> Option<usize> {
        let ancestors = Path::new(path).ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty());
        ancestors.flat_map(|ancestor| self.globs.matches(ancestor)).max().filter(|index| !self.excludes[*index])
    }

    pub fn matches(&self, path: &str) -> bool {
        self.find(path).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn whatever_is_accepted_compiles() {
        let signs = ["", "a", "/", "*", "**", "?", "[", "]", "{", "}", ",", "\\", "!", "-"];
        let extend =
            |texts: Vec<String>, _| texts.iter().flat_map(|text| signs.map(|sign| format!("{text}{sign}"))).collect();
        for pattern in (0..3).fold(vec![String::new()], extend).into_iter().flat_map(Pattern::try_from) {
            assert!(pattern.compiled().is_ok(), "{pattern}");
        }
    }

    #[test]
    fn folders_cover_their_files_and_the_last_match_decides() {
        let patterns =
            ["./src/", "!src/**/*.md", "*.lock", "app/[id]/*"].map(|text| Pattern::try_from(text.to_owned()).unwrap());
        let matcher = Matcher::new(&patterns);
        for (path, matches) in [
            ("src/a/b.rs", true),
            ("src/a/b.md", false),
            ("Cargo.lock", true),
            ("a/Cargo.lock", false),
            ("srcs/a", false),
            ("app/[id]/p.ts", true),
            ("app/i/p.ts", true),
        ] {
            assert_eq!(matcher.matches(path), matches, "{path}");
        }
    }
}
