//! Finds benchmark files and reads them all, gathering every mistake.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use indexmap::IndexMap;

use super::{
    benchmark::Benchmark,
    diagnostic::{Mistakes, Place},
    expand::{self, Document},
    patterns::Matcher,
    project::{self, FileSet, Project},
    tree::Tree,
    yaml::{Kind, Node},
};
use crate::{
    clients::files,
    model::{plan::Overrides, text},
};

const DEEPEST_EXTENDS: usize = 32;

/// A revision's project file and benchmarks.
#[derive(Debug, Default)]
pub struct Loaded {
    pub project: Project,
    pub benchmarks: Vec<Benchmark>,
    /// The names that `--set` can address in them.
    pub settable: HashSet<String>,
}

/// Reads the files and folders in `paths`, given from the repository's root, or with none all the project's.
pub fn load(tree: &Tree, paths: &[String], overrides: &Overrides) -> Result<Loaded, Mistakes> {
    let (loaded, mistakes) = load_what_is_sound(tree, paths, overrides);
    mistakes.or(loaded)
}

/// The benchmarks that have no mistake, and the mistakes of the others.
pub fn load_what_is_sound(tree: &Tree, paths: &[String], overrides: &Overrides) -> (Loaded, Mistakes) {
    let mut mistakes = Mistakes::default();
    let project = Project::read(tree, &mut mistakes);
    let catalogue = Catalogue::new(&project);
    let mut loader = Loader { tree, mistakes, merged: HashMap::new(), extending: Vec::new() };
    let (mut benchmarks, mut settable) = (Vec::new(), HashSet::new());
    for path in loader.find(&catalogue, paths) {
        if catalogue.is_fragment(&path) {
            if let Some((node, _)) = loader.merged(&path, None) {
                expand::check_fragment(&node, &mut loader.mistakes);
            }
        } else if let Some(document) = loader.document(&catalogue, &path) {
            benchmarks.extend(expand::expand(&document, &project, overrides, &mut settable, &mut loader.mistakes));
        }
    }
    check_unique(&benchmarks, &mut loader.mistakes);
    (
        Loaded { project, benchmarks: benchmarks.into_iter().map(|(benchmark, _)| benchmark).collect(), settable },
        loader.mistakes,
    )
}

/// Which paths the project file takes for benchmarks, and how.
pub struct Catalogue {
    sets: Vec<FileSet>,
    matcher: Matcher,
}

impl Catalogue {
    pub fn new(project: &Project) -> Self {
        let sets = project.file_sets();
        Self { matcher: Matcher::new(sets.iter().map(|set| &set.files)), sets }
    }

    /// Whether the project takes `path` for a benchmark file or a fragment.
    pub fn contains(&self, path: &str) -> bool {
        self.set_of(path).is_some()
    }

    fn set_of(&self, path: &str) -> Option<&FileSet> {
        let (stem, suffix) = path.rsplit_once('.').unwrap_or((path, ""));
        let set = &self.sets
            [self.matcher.find(path).or_else(|| self.matcher.find(&format!("{stem}.{}", suffix.to_lowercase())))?];
        // A glob such as `benchmarks/**` also covers scripts and data, and editors leave hidden copies.
        let names_its_suffix = set.files.to_string().rsplit('/').next().is_some_and(|last| last.contains('.'));
        (!file_name(path).starts_with('.') && (is_yaml(path) || names_its_suffix)).then_some(set)
    }

    fn is_fragment(&self, path: &str) -> bool {
        let is_wrapper = self.sets.iter().any(|set| set.wrapper.as_deref() == Some(path));
        is_wrapper || (file_name(path).starts_with('_') && self.wrapper(path).is_none())
    }

    fn wrapper(&self, path: &str) -> Option<&str> {
        self.set_of(path)?.wrapper.as_deref()
    }

    /// The path below the glob's folder, without the suffix.
    pub fn default_name(&self, path: &str) -> String {
        let below = self
            .sets
            .iter()
            .filter(|set| !set.files.excludes())
            .filter_map(|set| Path::new(path).strip_prefix(set.files.prefix()).ok());
        let shortest = below.filter(|rest| rest.file_name().is_some()).min_by_key(|rest| rest.as_os_str().len());
        shortest.unwrap_or(Path::new(file_name(path))).with_extension("").to_string_lossy().into_owned()
    }
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_yaml(path: &str) -> bool {
    Path::new(path)
        .extension()
        .is_some_and(|suffix| suffix.eq_ignore_ascii_case("yaml") || suffix.eq_ignore_ascii_case("yml"))
}

struct Loader<'a> {
    tree: &'a Tree,
    mistakes: Mistakes,
    /// Fragments and wrappers that have been read, with the files that each is made of.
    merged: HashMap<String, Option<(Node, Vec<String>)>>,
    /// The chain of `extends` being followed.
    extending: Vec<String>,
}

impl Loader<'_> {
    fn find(&mut self, catalogue: &Catalogue, paths: &[String]) -> Vec<String> {
        let mut found = Vec::new();
        if paths.is_empty() {
            for set in catalogue.sets.iter().filter(|set| !set.files.excludes()) {
                found.extend(
                    self.list(set.files.prefix()).into_iter().flatten().filter(|path| catalogue.contains(path)),
                );
            }
        }
        for path in paths.iter().filter(|path| !project::PATHS.contains(&path.as_str())) {
            let Some(below) = self.list(path) else { continue };
            let any_known = below.iter().any(|file| catalogue.contains(file));
            let before = found.len();
            found.extend(
                below
                    .into_iter()
                    .filter(|file| file == path || if any_known { catalogue.contains(file) } else { is_yaml(file) }),
            );
            if found.len() == before {
                let known = self.find(catalogue, &[]);
                let meant = text::closest(path, known.iter().map(String::as_str))
                    .or_else(|| known.iter().find(|file| catalogue.default_name(file) == *path).map(String::as_str));
                let help = meant.map_or_else(
                    || "name a benchmark file, or a folder that holds some".to_owned(),
                    |meant| format!("did you mean `{meant}`?"),
                );
                self.mistakes
                    .push(Place::file(path).error(format!("there is no benchmark file at `{path}`")).help(help));
            }
        }
        found.retain(|path| !project::PATHS.contains(&path.as_str()));
        found.sort();
        found.dedup();
        found
    }

    fn list(&mut self, prefix: &str) -> Option<Vec<String>> {
        self.mistakes.keep(self.tree.list(prefix).map_err(|error| Place::file(prefix).error(format!("{error:#}"))))
    }

    fn document(&mut self, catalogue: &Catalogue, path: &str) -> Option<Document> {
        let (wrapped, (node, mut depends_on)) = match catalogue.wrapper(path) {
            Some(wrapper) => (Some(self.tree.document(path, None, &mut self.mistakes)?), self.merged(wrapper, None)?),
            None => (None, self.merge(path, None)?),
        };
        depends_on.retain(|file| file != path);
        Some(Document {
            config: path.to_owned(),
            default_name: catalogue.default_name(path),
            node,
            depends_on,
            wrapped,
        })
    }

    fn merged(&mut self, path: &str, asked_at: Option<&Place>) -> Option<(Node, Vec<String>)> {
        if let Some(Some(merged)) = self.merged.get(path) {
            return Some(merged.clone());
        }
        // A missing file is reported wherever it is asked for; a faulty one only once.
        if self.merged.contains_key(path) && self.tree.contains(path) {
            return None;
        }
        let merged = self.merge(path, asked_at);
        self.merged.insert(path.to_owned(), merged.clone());
        merged
    }

    /// A file on top of all that it extends, and the paths of them all.
    fn merge(&mut self, path: &str, asked_at: Option<&Place>) -> Option<(Node, Vec<String>)> {
        let mut node = self.tree.document(path, asked_at, &mut self.mistakes)?;
        match node.kind {
            Kind::Map(_) => {}
            Kind::Null => node.kind = Kind::Map(Vec::new()),
            _ => {
                self.mistakes.push(
                    node.place
                        .error(format!("expected a mapping of `key: value`, found {}", node.describe()))
                        .help("the smallest benchmark is `run: COMMAND`"),
                );
                return None;
            }
        }
        let mut sources: Vec<_> = self.tree.link_target(path).into_iter().chain([path.to_owned()]).collect();
        let Some(extends) = node.remove("extends") else { return Some((node, sources)) };
        self.extending.push(path.to_owned());
        let bases: Vec<_> = extends.items().iter().map(|item| self.base(path, item)).collect();
        self.extending.pop();
        for base in bases.into_iter().rev() {
            let (base, files) = base?;
            node = node.over(base);
            sources.extend(files);
        }
        sources.sort();
        sources.dedup();
        Some((node, sources))
    }

    fn base(&mut self, from: &str, item: &Node) -> Option<(Node, Vec<String>)> {
        let target = item.text().and_then(|target| files::normalize(&Path::new(from).with_file_name(target)));
        let mistake = match target.map(|target| target.to_string_lossy().into_owned()) {
            None if item.text().is_none() => item.place.error(format!("expected a path, found {}", item.describe())),
            None => item
                .place
                .error(format!("{} leaves the repository", item.describe()))
                .help("give a path from this file's folder to a file in the repository"),
            Some(path) if self.extending.contains(&path) => item
                .place
                .error(format!("`extends` goes in a cycle: {} → {path}", self.extending.join(" → ")))
                .help("move what they share into a third file"),
            Some(_) if self.extending.len() >= DEEPEST_EXTENDS => {
                item.place.error(format!("`extends` goes past the limit of {DEEPEST_EXTENDS} levels"))
            }
            Some(path) => {
                let (mut node, files) = self.merged(&path, Some(&item.place))?;
                // A whole benchmark may be extended too, and its name is its own.
                if node.get("name").and_then(Node::text).is_some_and(|name| !super::template::is_template(name))
                    && !file_name(&path).starts_with('_')
                {
                    node.remove("name");
                }
                return Some((node, files));
            }
        };
        self.mistakes.push(mistake);
        None
    }
}

fn check_unique(benchmarks: &[(Benchmark, Place)], mistakes: &mut Mistakes) {
    let (mut names, mut ids) = (IndexMap::new(), IndexMap::new());
    for (benchmark, place) in benchmarks {
        let Benchmark { id, name, config, .. } = benchmark;
        let first = *names.entry(name).or_insert(config);
        if first != config {
            mistakes.push(
                place
                    .error(format!("`{first}` and `{config}` are both named `{name}`"))
                    .help("give one of them another `name`"),
            );
        } else if let Some(other) = ids.insert(id, benchmark) {
            mistakes.push(
                place
                    .error(format!("`{}` and `{}` would both have the id `{id}`", other.title(), benchmark.title()))
                    .help("give one of them another `name`"),
            );
        }
    }
}
