//! Globs over paths in the repository.

use std::{path::Path, sync::LazyLock};

use globset::{Glob, GlobBuilder, GlobSet};
use regex::{Captures, Regex};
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

/// Lets a `**` that is only part of a name, as in `**.go`, match across folders too.
fn across_folders(glob: &str) -> String {
    static STARS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\.|\[[^\]]*\]|\*{2,}").expect("a valid pattern"));
    // The usual case, and a plan reads thousands.
    if glob.split('/').all(|name| name == "**" || !name.contains("**")) {
        return glob.to_owned();
    }
    let spelled_out = STARS.replace_all(glob, |found: &Captures| {
        let stars = found.get_match();
        let (before, after) = (&glob[..stars.start()], &glob[stars.end()..]);
        let is_whole_name = stars.len() == 2
            && (before.is_empty() || before.ends_with(['/', '{', ',']))
            && (after.is_empty() || after.starts_with(['/', '}', ',']));
        if is_whole_name || !stars.as_str().starts_with('*') { stars.as_str() } else { "{*,*/**/*}" }.to_owned()
    });
    spelled_out.into_owned()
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
        let glob = across_folders(&self.glob);
        let glob = if glob.contains('[') { CLASS.replace_all(&glob, r"{[$1],\[$1\]}").into_owned() } else { glob };
        compile(&glob).or_else(|_| compile(&self.glob))
    }

    /// Returns it as GitHub's `paths` filter reads it: `?` and `+` are about the character before them, and a folder
    /// does not stand for its files.
    fn as_on_github(&self) -> Option<Regex> {
        static TOKEN: LazyLock<Regex> =
            LazyLock::new(|| Regex::new(r"(?s)\*\*/|\*+|(\[[a-zA-Z0-9-]+\]|\\?.)([?+]?)").expect("a valid pattern"));
        let pattern = TOKEN.replace_all(&self.glob, |token: &Captures| match (&token[0], token.get(1)) {
            (_, Some(class)) if class.as_str().ends_with(']') && class.len() > 2 => token[0].to_owned(),
            (_, Some(one)) => regex::escape(one.as_str().trim_start_matches('\\')) + &token[2],
            ("**/", _) => "(?:.*/)?".to_owned(),
            ("*", _) => "[^/]*".to_owned(),
            _ => ".*".to_owned(),
        });
        Regex::new(&format!("(?s)^{pattern}$")).ok()
    }

    /// Returns the leading part that no path which it watches can lack.
    pub fn watched_prefix(&self) -> &str {
        match self.prefix().split_once('+') {
            Some((before, _)) => before.rsplit_once('/').map_or("", |(folder, _)| folder),
            None => self.prefix(),
        }
    }

    /// Returns one of `files` that an exclusion treats otherwise than GitHub's filter would, and whether it excludes it.
    ///
    /// A pattern that includes has both meanings, but no file can be both excluded and not.
    pub fn departure_from_github<'a>(&self, files: &'a [String]) -> Option<(&'a str, bool)> {
        let is_in_doubt = self.glob.contains(['?', '+']) || self.glob.ends_with('*') && !self.glob.ends_with("**");
        let github = self.as_on_github().filter(|_| self.excludes && is_in_doubt && !self.glob.contains('{'))?;
        let own = Matcher::new([&Self { excludes: false, ..self.clone() }]);
        // `c++` is a name, which nobody means as a repetition.
        let is_literal = !self.glob.contains(['?', '[']) && self.glob.contains('+');
        let differs =
            |(file, is_excluded): &(&str, bool)| *is_excluded != github.is_match(file) && !(is_literal && *is_excluded);
        files.iter().map(|file| (file.as_str(), own.matches(file))).find(differs)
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
    /// A second meaning for some of the patterns, each with its index.
    on_github: Vec<(usize, Regex)>,
}

impl Matcher {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a Pattern>) -> Self {
        let (globs, excludes): (Vec<_>, _) =
            patterns.into_iter().filter_map(|pattern| Some((pattern.compiled().ok()?, pattern.excludes))).unzip();
        Self {
            globs: GlobSet::new(globs).expect("globs that compile alone compile together"),
            excludes,
            on_github: Vec::new(),
        }
    }

    /// Makes the matcher of a `watch`, which also includes all that GitHub's `paths` filter would.
    pub fn watching(patterns: &[Pattern]) -> Self {
        let in_doubt = patterns.iter().enumerate().filter(|(_, it)| !it.excludes && it.glob.contains(['?', '+']));
        let on_github = in_doubt.filter_map(|(index, pattern)| Some((index, pattern.as_on_github()?))).collect();
        Self { on_github, ..Self::new(patterns) }
    }

    /// Returns the index of the pattern that includes `path` or a folder above it.
    pub fn find(&self, path: &str) -> Option<usize> {
        let ancestors = Path::new(path).ancestors().filter(|ancestor| !ancestor.as_os_str().is_empty());
        let on_github = self.on_github.iter().filter(|(_, pattern)| pattern.is_match(path)).map(|(index, _)| *index);
        ancestors
            .flat_map(|ancestor| self.globs.matches(ancestor))
            .chain(on_github)
            .max()
            .filter(|index| !self.excludes[*index])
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

    fn patterns(texts: &str) -> Vec<Pattern> {
        texts.split(' ').map(|text| text.to_owned().try_into().unwrap()).collect()
    }

    #[test]
    fn a_watch_covers_what_it_would_in_a_workflows_filter() {
        for (watch, watched, others) in [
            ("**.go", "main.go pkg/a.go a/b/c.go", "go.mod pkg/a.got"),
            ("** !**.md", "a.rs docs/a.rs", "README.md docs/a/b.md"),
            ("docs/**.md", "docs/a.md docs/a/b.md", "a.md src/docs/a.md"),
            ("src/**test**", "src/test.c src/a/my_test/b.c", "src/a.c"),
            ("lib**/*.c", "lib/a.c libs/x/a.c", "src/lib/a.c"),
            ("**.{c,h} {**.rs,x}", "a/b.c a/b.h a/b.rs", "a/b.o"),
            ("*.jsx?", "a.js a.jsx a.jsxy", "a.j web/a.js"),
            ("docs?/**/*.md", "doc/a.md docs/a/b.md", "do/a.md"),
            ("v[0-9]+/** ab+c/x", "v1/a v12/a/b abbc/x", "v/a ac/x"),
            ("c++/**", "c++/a.h", "d/a.h"),
            ("**.tsx? !**.d.ts", "a/b.ts a/b.tsx", "a/b.d.ts"),
        ] {
            let patterns = patterns(watch);
            let matcher = Matcher::watching(&patterns);
            for path in watched.split(' ') {
                let index = matcher.find(path).unwrap_or_else(|| panic!("{watch} lacks {path}"));
                assert!(path.starts_with(patterns[index].watched_prefix()), "{watch} {path}");
            }
            assert_eq!(others.split(' ').find(|path| matcher.matches(path)), None, "{watch}");
        }
    }

    #[test]
    fn an_exclusion_that_github_reads_otherwise_is_found() {
        let files = ["a.js", "c++/a.h", "docs/a.md", "docs/api/gen.go"].map(str::to_owned);
        let departure = |text| patterns(text)[0].departure_from_github(&files);
        assert_eq!(departure("!*.jsx?"), Some(("a.js", false)));
        assert_eq!(departure("!docs/*"), Some(("docs/api/gen.go", true)));
        assert_eq!(["!docs", "!docs/**", "!**.md", "!c++/**", "*.jsx?"].map(departure), [None; 5]);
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
