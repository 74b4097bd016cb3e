//! Finds the definition with which another revision runs a benchmark: its own, or else the head's.

use std::{cell::OnceCell, collections::HashSet, slice};

use anyhow::{Result, bail};

use crate::{
    config::{benchmark::Benchmark, diagnostic::Mistakes, load, remote::Fetched, tree::Tree},
    model::{plan::Overrides, vars},
};

/// The share of words that a renamed file has kept at least. git asks the same of its bytes.
const MIN_RENAME_SIMILARITY: f64 = 0.5;

/// One revision's benchmark files, read as the base reads them.
pub struct Definitions {
    tree: Tree,
    overrides: Overrides,
    /// All its benchmarks, for finding one whose file has moved.
    all: OnceCell<Vec<Benchmark>>,
}

pub struct Found {
    /// Under the head's id.
    pub benchmark: Benchmark,
    /// The revision has none of its own, and this is the head's.
    pub is_borrowed: bool,
}

impl Definitions {
    pub fn new(tree: Tree, overrides: &Overrides) -> Self {
        // `--image` is for the head alone.
        Self { tree, overrides: Overrides { image: None, ..overrides.clone() }, all: OnceCell::new() }
    }

    /// Opens the head's checkout `tree`, with the files that its `benchmarks` fetched.
    pub fn of_head(tree: Tree, benchmarks: &[Benchmark], overrides: &Overrides) -> Self {
        let mut fetched = Fetched::default();
        for benchmark in benchmarks {
            benchmark.fetched.iter().for_each(|source| fetched.insert(&benchmark.config, source.text.as_bytes()));
        }
        Self::new(tree.with(fetched), overrides)
    }

    fn all(&self) -> &[Benchmark] {
        self.all.get_or_init(|| self.load(&[]).0)
    }

    fn in_file(&self, path: &str) -> (Vec<Benchmark>, Mistakes) {
        if !self.tree.contains(path) {
            return Default::default();
        }
        self.load(&[path.to_owned()])
    }

    fn load(&self, paths: &[String]) -> (Vec<Benchmark>, Mistakes) {
        let (loaded, mistakes) = load::load_partial(&self.tree, paths, &self.overrides);
        if self.overrides.set_head.is_empty() {
            return (loaded.benchmarks, mistakes);
        }
        (load::without_set_head(&self.tree, paths, &self.overrides, &loaded.benchmarks).unwrap_or_default(), mistakes)
    }

    fn defines(&self, path: &str, name: &str) -> bool {
        self.in_file(path).0.iter().any(|benchmark| benchmark.name == name)
    }

    fn words(&self, path: &str) -> HashSet<String> {
        let text = self.tree.source(path, None).map(|source| source.text.clone()).unwrap_or_default();
        text.split_whitespace().map(str::to_owned).collect()
    }
}

/// The benchmark files of both sides.
pub struct Sides<'a> {
    pub base: &'a Definitions,
    pub head: &'a Definitions,
    pub overrides: &'a Overrides,
}

impl Sides<'_> {
    /// Returns the definition with which the base runs `head`, or `None` if there can be none.
    pub fn counterpart(&self, head: &Benchmark) -> Result<Option<Found>> {
        let own = self.own(head)?;
        let is_borrowed = own.is_none();
        let found = own.or_else(|| self.borrowed(head));
        Ok(found.map(|found| Found { benchmark: Benchmark { id: head.id.clone(), ..found }, is_borrowed }))
    }

    fn own(&self, head: &Benchmark) -> Result<Option<Benchmark>> {
        let (in_same_file, mistakes) = self.base.in_file(&head.config);
        match (head.counterpart(&in_same_file), mistakes.distinct().first()) {
            (Some(found), _) => return Ok(Some(found.clone())),
            (None, Some(mistake)) => bail!("{} has a mistake there: {}", mistake.place.source.path, mistake.message),
            (None, None) => {}
        }
        let renamed = || self.under_old_name(head, &in_same_file).or_else(|| self.in_renamed_file(head));
        Ok(self.with_other_values(head, &in_same_file).or_else(renamed).or_else(|| self.namesake(head)))
    }

    /// Finds the one among the base's `candidates` that only gained or lost matrix values to become `head`, and no other.
    fn with_other_values(&self, head: &Benchmark, candidates: &[Benchmark]) -> Option<Benchmark> {
        fn only_nested<'b>(one: &Benchmark, all: &'b [Benchmark]) -> Option<&'b Benchmark> {
            let mut nested = all.iter().filter(|it| it.name == one.name && vars::are_nested(&it.vars, &one.vars));
            nested.next().filter(|_| nested.next().is_none())
        }
        let old = only_nested(head, candidates).filter(|old| head.shares_work_with(old))?;
        only_nested(old, &self.head.in_file(&head.config).0).map(|_| old.clone())
    }

    /// Finds the one among the base's `candidates` that does `head`'s work, under a name that it no longer goes by.
    fn under_old_name(&self, head: &Benchmark, candidates: &[Benchmark]) -> Option<Benchmark> {
        let has_moved_on = |old: &Benchmark| {
            let is_new_file = |it: &Benchmark| !self.base.tree.contains(&it.config);
            self.head.defines(&head.config, &old.name)
                || self.head.all().iter().any(|it| it.name == old.name && is_new_file(it) && it.shares_work_with(old))
        };
        let is_it = |old: &&Benchmark| {
            head.shares_work_with(old)
                && head.counterpart(slice::from_ref(&(*old).clone().renamed(&head.name))).is_some()
                && !has_moved_on(old)
        };
        let alike: Vec<_> = candidates.iter().filter(is_it).map(|old| old.clone().renamed(&head.name)).collect();
        let is_one_name = candidates.iter().filter(is_it).map(|old| &old.name).collect::<HashSet<_>>().len() == 1;
        head.counterpart(&alike).filter(|_| is_one_name).cloned()
    }

    /// Finds `head` in the file that its own was renamed from. git would not see a rename that is not yet staged.
    fn in_renamed_file(&self, head: &Benchmark) -> Option<Benchmark> {
        if self.base.tree.contains(&head.config) {
            return None;
        }
        let is_gone = |old: &&Benchmark| !self.head.tree.contains(&old.config) && head.shares_work_with(old);
        let gone = self.base.all().iter().filter(is_gone).map(|old| old.config.as_str());
        let old_file = most_similar(gone, |old| self.similarity(old, &head.config))?;
        // Of a file and its edited copy, only one is the old file.
        let new = self.head.all().iter().map(|it| it.config.as_str()).filter(|it| !self.base.tree.contains(it));
        let best = most_similar(new, |new| self.similarity(old_file, new));
        if best.is_some_and(|best| self.similarity(old_file, best) > self.similarity(old_file, &head.config)) {
            return None;
        }
        let candidates = self.base.in_file(old_file).0;
        head.counterpart(&candidates).cloned().or_else(|| self.under_old_name(head, &candidates))
    }

    /// Finds the benchmark of `head`'s name in another file, unless that one is still there and `head` is a second.
    fn namesake(&self, head: &Benchmark) -> Option<Benchmark> {
        let namesakes: Vec<_> = self.base.all().iter().filter(|old| old.name == head.name).collect();
        let files: HashSet<_> = namesakes.iter().map(|old| &old.config).collect();
        let left: Vec<_> = files.into_iter().filter(|file| !self.head.defines(file, &head.name)).collect();
        let [file] = left[..] else { return None };
        let candidates: Vec<_> = namesakes.into_iter().filter(|old| old.config == *file).cloned().collect();
        head.counterpart(&candidates)
            .filter(|old| !self.head.tree.contains(file) || head.shares_work_with(old))
            .cloned()
    }

    /// Returns the share of words that the base's file `old` and the head's file `new` have in common, and whether they
    /// have one name, which breaks a tie.
    fn similarity(&self, old: &str, new: &str) -> (f64, bool) {
        let (before, after) = (self.base.words(old), self.head.words(new));
        let shared = 2.0 * before.intersection(&after).count() as f64 / (before.len() + after.len()).max(1) as f64;
        (shared, old.rsplit('/').next() == new.rsplit('/').next())
    }

    /// Returns `head` without the overrides that are for the head alone.
    fn borrowed(&self, head: &Benchmark) -> Option<Benchmark> {
        if self.overrides.image.is_none() && self.overrides.set_head.is_empty() {
            return Some(head.clone());
        }
        head.counterpart(&self.head.in_file(&head.config).0).cloned()
    }
}

fn most_similar<'a>(files: impl Iterator<Item = &'a str>, similarity: impl Fn(&str) -> (f64, bool)) -> Option<&'a str> {
    let scored = indexmap::IndexSet::<_>::from_iter(files).into_iter().map(|file| (similarity(file), file));
    let scored = scored.filter(|((shared, _), _)| *shared >= MIN_RENAME_SIMILARITY);
    scored.reduce(|best, next| if next.0 > best.0 { next } else { best }).map(|(_, file)| file)
}
