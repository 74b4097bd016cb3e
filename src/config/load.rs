//! Finds benchmark files and reads them all, gathering every mistake.

mod catalogue;
mod survey;

use std::{
    collections::{HashMap, HashSet},
    mem,
    path::Path,
    sync::Arc,
};

use self::catalogue::{file_name, is_yaml};
pub use self::{
    catalogue::Catalogue,
    survey::{Outline, Survey},
};
use super::{
    benchmark::Benchmark,
    diagnostic::{Mistakes, Place},
    djl,
    expand::{self, Document},
    id,
    project::{self, Project},
    remote,
    sweep::Combination,
    template::{DataFiles, Templates},
    tree::Tree,
    yaml::{self, Node, NodeKind},
};
use crate::{
    clients::files,
    model::{parallel, plan::Overrides, text, vars::Vars},
};

/// Our own limit, far above real use, which bounds the recursion.
const MAX_EXTENDS_DEPTH: usize = 32;
/// Our choice: each thread compiles its templates anew, which a few files do not repay.
const MIN_FILES_PER_THREAD: usize = 100;
/// Our choice: saves round trips to git, and still lets the threads end together.
const FILES_PER_BATCH: usize = 32;

/// A revision's project file and benchmarks.
#[derive(Debug, Default)]
pub struct Loaded {
    pub project: Project,
    pub benchmarks: Vec<Benchmark>,
}

/// Reads the files and folders in `paths`, given from the repository's root, or with none all the project's.
pub fn load(tree: &Tree, paths: &[String], overrides: &Overrides) -> Result<Loaded, Mistakes> {
    let (loaded, mistakes) = load_partial(tree, paths, overrides);
    mistakes.or(loaded)
}

/// Checks all that [`load`] does, and keeps only outlines.
pub fn survey<'a>(tree: &'a Tree, paths: &[String], overrides: &'a Overrides) -> Result<Survey<'a>, Mistakes> {
    let (survey, _, mistakes) = read_files(tree, paths, overrides, |_| true, drop);
    mistakes.or(survey)
}

/// Returns the benchmarks that have no mistake, and the mistakes of the others.
pub fn load_partial(tree: &Tree, paths: &[String], overrides: &Overrides) -> (Loaded, Mistakes) {
    load_where(tree, paths, overrides, |_| true)
}

/// Returns, for each of the `variants` that were loaded from `paths`, what it would be without `--set-head`. Returns
/// `None` if that flag chose among several combinations or cases.
pub fn without_set_head(
    tree: &Tree,
    paths: &[String],
    overrides: &Overrides,
    variants: &[Benchmark],
) -> Option<Vec<Benchmark>> {
    let plain = load_partial(tree, paths, &overrides.without_set_head()).0.benchmarks;
    let is_one_each = plain.len() == variants.len();
    let plain = plain.into_iter().zip(variants).map(|(plain, variant)| plain.standing_for(variant.clone()));
    plain.collect::<Option<_>>().filter(|_| is_one_each)
}

/// Like [`load_partial`], for the files that are `wanted`. One listing finds them all, where naming each would take one
/// of its own.
pub fn load_where(
    tree: &Tree,
    paths: &[String],
    overrides: &Overrides,
    wanted: impl Fn(&str) -> bool,
) -> (Loaded, Mistakes) {
    let (Survey { project, .. }, benchmarks, mistakes) = read_files(tree, paths, overrides, wanted, |whole| whole);
    (Loaded { project, benchmarks }, mistakes)
}

/// Reads the `wanted` files. Beside their survey, returns what `keep` makes of each benchmark.
fn read_files<'a, T: Send>(
    tree: &'a Tree,
    paths: &[String],
    overrides: &'a Overrides,
    wanted: impl Fn(&str) -> bool,
    keep: fn(Benchmark) -> T,
) -> (Survey<'a>, Vec<T>, Mistakes) {
    let mut mistakes = Mistakes::default();
    let project = Project::read(tree, &mut mistakes);
    let catalogue = Catalogue::new(&project);
    let mut loader = Loader::new(tree, &catalogue, overrides, mistakes);
    let files = loader.find(paths, &wanted);
    let mut mistakes = loader.mistakes;
    let data = DataFiles::default();
    let batches = in_batches(&files, || {
        let (mut loader, project) = (Loader::sharing(tree, &catalogue, overrides, &data), &project);
        move |files| {
            (loader.expand_all(files, project, keep), mem::take(&mut loader.settable), mem::take(&mut loader.mistakes))
        }
    });
    let count = batches.iter().map(|(benchmarks, ..)| benchmarks.len()).sum();
    let (mut all, mut settable) = ((Vec::with_capacity(count), Vec::with_capacity(count)), HashSet::new());
    for (benchmarks, names, found) in batches {
        all.extend(benchmarks);
        settable.extend(names);
        mistakes.append(found);
    }
    let (outlines, kept) = all;
    survey::check_unique(&outlines, &mut mistakes);
    (Survey { project, catalogue, outlines, settable, tree, overrides, data }, kept, mistakes)
}

/// Shares `files` out to threads, each with its own `reader`.
fn in_batches<'a, F: Sync, T: Send, R>(files: &'a [F], reader: impl Fn() -> R + Sync) -> Vec<T>
where
    R: FnMut(&'a [F]) -> T,
{
    let batches = Vec::from_iter(files.chunks(FILES_PER_BATCH));
    parallel::map(&batches, files.len().div_ceil(MIN_FILES_PER_THREAD), || {
        let mut read = reader();
        move |batch: &&'a [F]| read(batch)
    })
}

/// Returns `benchmark` as its file would define it with other `cases`, or `None` if they do not fit its templates.
pub fn with_cases(tree: &Tree, benchmark: &Benchmark, overrides: &Overrides, cases: &[Vars]) -> Option<Benchmark> {
    let project = Project::read(tree, &mut Mistakes::default());
    let catalogue = Catalogue::new(&project);
    let mut loader = Loader::new(tree, &catalogue, overrides, Mistakes::default());
    let combination = Combination { vars: benchmark.vars.clone(), on_axes: benchmark.on_axes.clone() };
    loader.documents(&benchmark.config)?.into_iter().find_map(|document| {
        let document = Document { only: Some((combination.clone(), cases.to_vec())), ..document };
        let (found, _) = loader.expand(&document, &project).pop()?;
        (found.id == benchmark.id).then_some(found)
    })
}

/// Converts the tests of the DJL template at `path` into checked benchmark files, each with a name for its file.
pub fn translate(tree: &Tree, path: &str, image: Option<String>) -> Result<Vec<(String, Node)>, Mistakes> {
    let project = Project::load(tree)?;
    let overrides = Overrides { image, ..Overrides::default() };
    let catalogue = Catalogue::new(&project);
    let mut loader = Loader::new(tree, &catalogue, &overrides, Mistakes::default());
    let documents = match loader.read(path) {
        Some(Contents::Tests(tests)) => loader.completed(path, tests).unwrap_or_default(),
        Some(Contents::Benchmark(_)) => {
            let mistake = Place::file(path).error("this is not a DJL template");
            return Err(mistake.help("a template starts with a section such as `[test_name]`").into());
        }
        None => Vec::new(),
    };
    let mut files = Vec::new();
    for document in documents {
        let benchmarks = loader.expand(&document, &project);
        // A name that starts with `_` would make the file a fragment.
        let stem = |name: &str| id::of(&name.trim_start_matches('_').to_lowercase(), &Vars::new());
        files.extend(benchmarks.first().map(|(benchmark, _)| (stem(&benchmark.name), document.node)));
    }
    loader.mistakes.or(files)
}

/// What a file turned out to hold.
enum Contents {
    Benchmark(Node),
    /// Those of a DJL template.
    Tests(Vec<Node>),
}

/// Reads benchmark files and follows their `extends`.
struct Loader<'a> {
    tree: &'a Tree,
    catalogue: &'a Catalogue,
    overrides: &'a Overrides,
    mistakes: Mistakes,
    templates: Templates,
    settable: HashSet<String>,
    /// Fragments and wrappers that have been read, with the files that each is made of.
    merged: HashMap<String, Option<(Node, Vec<String>)>>,
    /// The chain of `extends` being followed.
    extending: Vec<String>,
}

impl<'a> Loader<'a> {
    fn new(tree: &'a Tree, catalogue: &'a Catalogue, overrides: &'a Overrides, mistakes: Mistakes) -> Self {
        Self {
            tree,
            catalogue,
            overrides,
            mistakes,
            templates: Templates::default(),
            settable: HashSet::new(),
            merged: HashMap::new(),
            extending: Vec::new(),
        }
    }

    fn sharing(tree: &'a Tree, catalogue: &'a Catalogue, overrides: &'a Overrides, data: &DataFiles) -> Self {
        Self { templates: Templates::sharing(data), ..Self::new(tree, catalogue, overrides, Mistakes::default()) }
    }

    fn expand_all<T>(&mut self, files: &[String], project: &Project, keep: fn(Benchmark) -> T) -> Vec<(Outline, T)> {
        self.tree.read_ahead(files);
        let mut documents = Vec::new();
        for path in files {
            if !self.catalogue.is_fragment(path) {
                documents.extend(self.documents(path).unwrap_or_default());
            } else if let Some((node, _)) = self.merged(path, None) {
                expand::check_fragment(&node, &mut self.mistakes);
            }
        }
        let mut all = Vec::with_capacity(documents.len());
        for document in documents.into_iter().map(Arc::new) {
            let benchmarks = self.expand(&document, project).into_iter().zip(0..);
            all.extend(
                benchmarks.map(|((it, named_at), index)| (Outline::new(&it, named_at, &document, index), keep(it))),
            );
        }
        all
    }

    fn expand(&mut self, document: &Document, project: &Project) -> Vec<(Benchmark, Place)> {
        expand::expand(
            document,
            (self.tree, project),
            self.overrides,
            &mut self.templates,
            &mut self.settable,
            &mut self.mistakes,
        )
    }

    fn find(&mut self, paths: &[String], wanted: &dyn Fn(&str) -> bool) -> Vec<String> {
        let (catalogue, mut found) = (self.catalogue, Vec::new());
        if paths.is_empty() {
            for set in catalogue.sets.iter().filter(|set| !set.files.excludes()) {
                let below = self.list(set.files.prefix()).into_iter().flatten();
                found.extend(below.filter(|path| wanted(path) && catalogue.contains(path)));
            }
        }
        for path in paths.iter().filter(|path| !project::PATHS.contains(&path.as_str())) {
            let Some(below) = self.list(path) else { continue };
            let any_known = below.iter().any(|file| catalogue.contains(file));
            let before = found.len();
            found.extend(below.into_iter().filter(|file| {
                file == path || if any_known { catalogue.contains(file) } else { self.looks_like_benchmark(file) }
            }));
            if found.len() == before {
                let known = self.find(&[], &|_| true);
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
        found.retain(|path| wanted(path) && !project::PATHS.contains(&path.as_str()));
        found.sort();
        found.dedup();
        found
    }

    /// Guesses whether `path` is a benchmark file, in a folder that the project file does not cover. Text and JSON are
    /// often data, so their contents decide.
    fn looks_like_benchmark(&self, path: &str) -> bool {
        let source = || self.tree.source(path, None).ok();
        let tree = || yaml::parse(&source()?, &mut Mistakes::default());
        let defines_one = |file: Node| file.get("run").or(file.get("extends")).is_some() || djl::is_parsed_form(&file);
        is_yaml(path)
            || (path.ends_with(".txt") && source().is_some_and(|source| djl::is_template(&source.text)))
            || (path.ends_with(".json") && tree().is_some_and(defines_one))
    }

    fn list(&mut self, prefix: &str) -> Option<Vec<String>> {
        self.mistakes.keep(self.tree.list(prefix).map_err(|error| Place::file(prefix).error(format!("{error:#}"))))
    }

    fn read(&mut self, path: &str) -> Option<Contents> {
        let source = self.mistakes.keep(self.tree.source(path, None))?;
        if djl::is_template(&source.text) {
            return Some(Contents::Tests(djl::tests_of_text(&source, &mut self.mistakes)));
        }
        let file = yaml::parse(&source, &mut self.mistakes)?;
        Some(match djl::is_parsed_form(&file) {
            true => Contents::Tests(djl::tests_of_json(&file, &mut self.mistakes)),
            false => Contents::Benchmark(file),
        })
    }

    fn documents(&mut self, path: &str) -> Option<Vec<Document>> {
        if let Some(wrapper) = self.catalogue.wrapper(path) {
            let wrapped = Some(self.tree.document(path, None, &mut self.mistakes)?.into());
            let (node, sources) = self.merged(wrapper, None)?;
            return Some(vec![Document { wrapped, ..self.document(path, node, sources) }]);
        }
        match self.read(path)? {
            Contents::Benchmark(file) => {
                let (node, sources) = self.merge(path, file)?;
                Some(vec![self.document(path, node, sources)])
            }
            Contents::Tests(tests) => self.completed(path, tests),
        }
    }

    fn completed(&mut self, path: &str, tests: Vec<Node>) -> Option<Vec<Document>> {
        let (shared, sources) = match &self.catalogue.djl_base {
            Some(base) => self.merged(base, None).map(|(node, sources)| (Some(node), sources))?,
            None => (None, Vec::new()),
        };
        let complete = |test| {
            let node = djl::complete(test, shared.clone(), self.overrides.image.as_deref(), &mut self.mistakes)?;
            Some(self.document(path, node, sources.clone()))
        };
        Some(tests.into_iter().filter_map(complete).collect())
    }

    fn document(&self, path: &str, node: Node, mut depends_on: Vec<String>) -> Document {
        depends_on.retain(|file| file != path);
        let default_name = self.catalogue.default_name(path);
        Document { config: path.to_owned(), default_name, node, depends_on, wrapped: None, only: None }
    }

    fn merged(&mut self, path: &str, asked_at: Option<&Place>) -> Option<(Node, Vec<String>)> {
        if let Some(Some(merged)) = self.merged.get(path) {
            return Some(merged.clone());
        }
        // A missing file is reported wherever it is asked for; a faulty one only once.
        if self.merged.contains_key(path) && self.tree.contains(path) {
            return None;
        }
        let merged = self.tree.document(path, asked_at, &mut self.mistakes).and_then(|node| self.merge(path, node));
        self.merged.insert(path.to_owned(), merged.clone());
        merged
    }

    /// Merges a file over all that it extends. Also returns the paths of them all.
    fn merge(&mut self, path: &str, mut node: Node) -> Option<(Node, Vec<String>)> {
        match node.kind {
            NodeKind::Map(_) => {}
            NodeKind::Null => node = Node::empty_map(&node.place),
            _ => {
                self.mistakes.push(
                    node.place
                        .error(format!("expected a mapping of `key: value`, found {}", node.describe()))
                        .help(node.missing_space().unwrap_or("the smallest benchmark is `run: COMMAND`")),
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
            _ if remote::is_url(from) || item.text().is_some_and(remote::is_url) => item
                .place
                .error("`extends` works only between files of the repository")
                .help("write the settings in this file"),
            None if item.text().is_none() => item.place.error(format!("expected a path, found {}", item.describe())),
            None => item
                .place
                .error(format!("{} leaves the repository", item.describe()))
                .help("give a path from this file's folder to a file in the repository"),
            Some(path) if self.extending.contains(&path) => item
                .place
                .error(format!("`extends` goes in a cycle: {} → {path}", self.extending.join(" → ")))
                .help("move what they share into a third file"),
            Some(_) if self.extending.len() >= MAX_EXTENDS_DEPTH => {
                item.place.error(format!("`extends` goes past the limit of {MAX_EXTENDS_DEPTH} levels"))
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
