//! Which benchmarks a change concerns, and why. No I/O.

use std::{cell::LazyCell, iter, slice};

use anyhow::{Result, bail};
use foldhash::{HashMap, HashSet};
use indexmap::IndexSet;

use super::links::Links;
use crate::{
    config::{
        load::{Loaded, Outline, Survey},
        patterns::{Matcher, Pattern},
        project::Project,
    },
    model::text,
};

/// What became of one benchmark, with the reason.
#[derive(Debug, Clone, PartialEq)]
pub enum Choice {
    Chosen(String),
    /// The selection does not concern it.
    Unaffected(String),
}

impl Choice {
    pub fn is_chosen(&self) -> bool {
        matches!(self, Self::Chosen(_))
    }
}

/// Returns a choice for each benchmark by a comment's `words`, among those that have one of the workflow's own `tags`.
pub fn by_words(words: &[String], benchmarks: &[Outline], tags: &[String]) -> Result<Vec<Choice>> {
    let is_offered = |it: &Outline| tags.is_empty() || tags.iter().any(|tag| it.tags.contains(tag));
    let is_named_by = |it: &Outline, word: &String| {
        is_offered(it) && ([&it.name, &it.id, it.config()].contains(&word.as_str()) || it.tags.contains(word))
    };
    if let Some(word) = words.iter().find(|word| !benchmarks.iter().any(|it| is_named_by(it, word))) {
        let offered = benchmarks.iter().filter(|it| is_offered(it));
        let known: IndexSet<_> =
            offered.flat_map(|it| iter::once(&it.name).chain(&it.tags)).map(String::as_str).collect();
        bail!("no benchmark has the name or tag `{word}`; {}", text::suggest(word, known));
    }
    let choose = |benchmark| match words.iter().find(|word| is_named_by(benchmark, word)) {
        Some(word) => Choice::Chosen(format!("the comment asked for {word}")),
        None => Choice::Unaffected("the comment did not ask for it".to_owned()),
    };
    Ok(benchmarks.iter().map(choose).collect())
}

/// The paths that a change touches, matched against what benchmarks watch.
pub struct ChangedFiles<'a> {
    paths: &'a [String],
    lookup: HashSet<&'a str>,
    /// The further paths that links give them, each with the path that changed.
    aliases: Vec<(String, &'a str)>,
    /// The changed paths that each list of patterns matches. A matrix's combinations share one list.
    watched: HashMap<&'a [Pattern], Vec<&'a str>>,
}

impl<'a> ChangedFiles<'a> {
    pub fn new(paths: &'a [String]) -> Self {
        Self {
            paths,
            lookup: paths.iter().map(String::as_str).collect(),
            aliases: Vec::new(),
            watched: HashMap::default(),
        }
    }

    /// Lets a pattern also match a changed file by any path that leads to it through `links`.
    pub fn through(self, links: &Links) -> Self {
        let of = |path: &'a String| links.aliases(path).into_iter().map(|alias| (alias, path.as_str()));
        Self { aliases: self.paths.iter().flat_map(of).collect(), ..self }
    }

    fn watched_by(&mut self, patterns: &'a [Pattern]) -> Option<&'a str> {
        if patterns.is_empty() {
            return None;
        }
        let matching = self.watched.entry(patterns).or_insert_with(|| {
            // Compiling globs is most of a plan's time, and most changes come nowhere near them.
            let matcher = LazyCell::new(|| Matcher::watching(patterns));
            let prefixes: Vec<_> =
                patterns.iter().filter(|pattern| !pattern.excludes()).map(Pattern::watched_prefix).collect();
            // Where the changed path is above a pattern, it is a submodule or a link that holds what is watched.
            let holds = |path: &str, prefix: &str| {
                prefix.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
            };
            let is_watched = |path: &str| {
                prefixes.iter().any(|prefix| holds(path, prefix) || (path.starts_with(prefix) && matcher.matches(path)))
            };
            let linked = self.aliases.iter().filter(|(alias, _)| is_watched(alias)).map(|(_, path)| *path);
            self.paths.iter().map(String::as_str).filter(|path| is_watched(path)).chain(linked).collect()
        });
        matching.first().copied()
    }

    /// Returns whether the file at `path` changed. All in a submodule change with its commit.
    pub fn touches(&self, path: &str) -> bool {
        holders(path).any(|path| self.lookup.contains(path))
    }

    /// Returns the first of `files` that changed.
    pub fn first_of<'b>(&self, mut files: impl Iterator<Item = &'b str>) -> Option<&'b str> {
        files.find(|path| self.touches(path))
    }

    /// Decides whether the change selects `benchmark`. Its files do not count if it `is_defined_as_before`.
    pub fn choose(&mut self, benchmark: &'a Outline, project: &'a Project, is_defined_as_before: bool) -> Choice {
        let watched = self.watched_by(&benchmark.watch);
        let in_harness = self.watched_by(&benchmark.harness);
        let watched_by_all = self.watched_by(&project.watch);
        let defining = self.first_of(benchmark.files());
        match (defining.filter(|_| !is_defined_as_before), watched, watched_by_all) {
            (Some(path), ..) if path == benchmark.config() => Choice::Chosen("its file changed".to_owned()),
            (Some(path), ..) => Choice::Chosen(format!("it builds on {path}, which changed")),
            (_, Some(path), _) => Choice::Chosen(format!("it watches {path}, which changed")),
            (.., Some(path)) => Choice::Chosen(format!("the project watches {path}, which changed")),
            _ if let Some(path) = in_harness => Choice::Chosen(format!("its harness has {path}, which changed")),
            _ if defining.is_some() => Choice::Unaffected("its resolved definition did not change".to_owned()),
            _ => Choice::Unaffected("nothing that it watches changed".to_owned()),
        }
    }

    /// Returns a note about `watch` if code changed that selects nothing. Call it after [`Self::choose`].
    pub fn unwatched_note(&self, Survey { outlines, catalogue, .. }: &Survey) -> Option<String> {
        /// Our choice: enough examples for one line.
        const MAX_SHOWN: usize = 5;
        let watched: HashSet<_> = self.watched.values().flatten().copied().collect();
        let defining = LazyCell::new(|| HashSet::from_iter(outlines.iter().flat_map(Outline::files).flat_map(holders)));
        let is_known = |path: &str| watched.contains(path) || catalogue.contains(path) || defining.contains(path);
        let unwatched: Vec<_> = self.paths.iter().filter(|path| is_code(path) && !is_known(path)).collect();
        let shown: Vec<_> = unwatched.iter().take(MAX_SHOWN).map(|path| path.as_str()).collect();
        (!shown.is_empty()).then(|| {
            format!(
                "No benchmark watches {} that changed: {}{}. To run a benchmark when code changes, list that code under `watch` in its file.",
                text::count(unwatched.len(), "file"),
                shown.join(", "),
                if unwatched.len() > MAX_SHOWN { ", …" } else { "" },
            )
        })
    }
}

/// Returns a warning for each `watch` that covers none of the repository's `files`, and so will never select anything.
pub fn unmatched_watches(
    loaded: &Loaded,
    files: &[String],
    link_target: impl Fn(&str) -> Option<String>,
) -> IndexSet<String> {
    let of_benchmarks = loaded
        .benchmarks
        .iter()
        .flat_map(|it| [&it.definition.watch, &it.definition.harness].map(|list| (it.config.as_str(), list)));
    let lists = of_benchmarks.chain([("the project file", &loaded.project.watch)]);
    let watches = lists.flat_map(|(owner, patterns)| patterns.iter().map(move |pattern| (owner, pattern)));
    let (mut everything, mut warnings) = (ChangedFiles::new(files), IndexSet::new());
    for (owner, pattern) in watches.collect::<IndexSet<_>>() {
        if pattern.excludes() {
            warnings.extend(pattern.departure_from_github(files).map(|(file, is_excluded)| {
                let (here, there) = if is_excluded { ("excludes", "keep") } else { ("keeps", "exclude") };
                format!(
                    "{owner} has `{pattern}` in `watch`, which {here} `{file}` where GitHub's `paths` would {there} it; \
                     write it with `**` or `{{a,b}}` to say which you mean"
                )
            }));
        } else if link_target(pattern.prefix()).is_none() && everything.watched_by(slice::from_ref(pattern)).is_none() {
            warnings.insert(format!("{owner} watches `{pattern}`, which matches no file from the repository's root"));
        }
    }
    warnings
}

/// Returns `path` and the folders above it, any of which may be a submodule.
fn holders(path: &str) -> impl Iterator<Item = &str> {
    iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

fn is_code(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path).to_lowercase();
    let is_prose = [".md", ".rst", ".adoc", ".png", ".jpg", ".svg"].iter().any(|suffix| name.ends_with(suffix));
    !(is_prose
        || name.starts_with("license")
        || name.starts_with(".git")
        || [".github/", "docs/", "bench-results/"].iter().any(|folder| path.starts_with(folder)))
}
