//! Classifies files by their path alone. No I/O.

use std::path::Path;

use crate::config::{
    patterns::Matcher,
    project::{FileSet, Project},
    remote,
};

/// Which paths the project file takes for benchmarks, and how.
pub struct Catalogue {
    pub(super) sets: Vec<FileSet>,
    matcher: Matcher,
    /// The file that the tests of DJL templates build on.
    pub(super) djl_base: Option<String>,
}

impl Catalogue {
    pub fn new(project: &Project) -> Self {
        let sets = project.file_sets();
        Self {
            matcher: Matcher::new(sets.iter().map(|set| &set.files)),
            sets,
            djl_base: project.djl.extends.as_deref().map(str::to_owned),
        }
    }

    /// Returns whether the project takes `path` for a benchmark file or a fragment.
    pub fn contains(&self, path: &str) -> bool {
        self.set_of(path).is_some()
    }

    fn set_of(&self, path: &str) -> Option<&FileSet> {
        let (stem, suffix) = path.rsplit_once('.').unwrap_or((path, ""));
        let set = &self.sets
            [self.matcher.find(path).or_else(|| self.matcher.find(&format!("{stem}.{}", suffix.to_lowercase())))?];
        // A glob such as `benchmarks/**` also covers scripts and data, and editors leave hidden copies.
        let names_its_suffix = || set.files.to_string().rsplit('/').next().is_some_and(|last| last.contains('.'));
        (!file_name(path).starts_with('.') && (is_yaml(path) || names_its_suffix())).then_some(set)
    }

    pub(super) fn is_fragment(&self, path: &str) -> bool {
        let is_wrapper = self.sets.iter().any(|set| set.wrapper.as_deref() == Some(path));
        let is_marked = file_name(path).starts_with('_') && self.wrapper(path).is_none() && !remote::is_url(path);
        is_wrapper || is_marked || self.djl_base.as_deref() == Some(path)
    }

    pub(super) fn wrapper(&self, path: &str) -> Option<&str> {
        if remote::is_url(path) || self.sets.iter().all(|set| set.wrapper.is_none()) {
            return None;
        }
        self.set_of(path)?.wrapper.as_deref()
    }

    /// Returns the path below the glob's folder, without the suffix.
    pub fn default_name(&self, path: &str) -> String {
        if remote::is_url(path) {
            return self.default_name(file_name(path.split('?').next().unwrap_or(path)));
        }
        let below = self
            .sets
            .iter()
            .filter(|set| !set.files.excludes())
            .filter_map(|set| Path::new(path).strip_prefix(set.files.prefix()).ok());
        let shortest = below.filter(|rest| rest.file_name().is_some()).min_by_key(|rest| rest.as_os_str().len());
        shortest.unwrap_or(Path::new(file_name(path))).with_extension("").to_string_lossy().into_owned()
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn is_yaml(path: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|suffix| suffix.eq_ignore_ascii_case("yaml") || suffix.eq_ignore_ascii_case("yml"))
}
