//! The project file, `.github/bench.yaml`.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    accept::Accept,
    diagnostic::Mistakes,
    djl::Djl,
    gate::Gate,
    history::History,
    image::Image,
    notify::Notify,
    patterns::Pattern,
    record::Record,
    remote::Remote,
    runner::Runner,
    tree::Tree,
    values::RepoPath,
    yaml::{self, Node},
};
use crate::{
    judge::Threshold,
    model::{
        shorthand::{List, Short, Shorthand},
        view::View,
    },
};

pub const PATHS: [&str; 2] = [".github/bench.yaml", ".github/bench.yml"];

/// Settings for a whole repository.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "bench-action project")]
pub struct Project {
    /// Where the benchmark files are. By default, every YAML file below `benchmarks`.
    pub benchmarks: List<Short<FileSet>>,
    /// Where benchmark files may come from, besides the repository.
    pub remote: Remote,
    /// Settings for DJL Serving's templates.
    pub djl: Djl,
    /// Paths whose change selects every benchmark.
    pub watch: List<Pattern>,
    /// What a change to a benchmark's file selects.
    pub select: Select,
    /// The smallest change that counts, for benchmarks that give none.
    pub threshold: Option<Threshold>,
    /// Kinds of machine, by name.
    pub runners: IndexMap<String, Runner>,
    /// Who may start a run on a pull request.
    pub gate: Gate,
    /// How a slowdown may be accepted.
    pub accept: Accept,
    /// Where results are recorded, and which are compared with.
    pub history: History,
    /// Tables and curves that span benchmarks and runners.
    pub views: List<View>,
    /// Other stores for results.
    pub record: Record,
    /// Whom to tell.
    pub notify: Notify,
    /// The image that is staged, measured and promoted.
    pub image: Option<Image>,
    /// The variables that it names as holding a credential, which benchmarks must not inherit.
    #[serde(skip)]
    pub credential_variables: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FileSet {
    /// A glob.
    pub files: Pattern,
    /// For files in a schema of your own: a benchmark file that sees each as `config`, and its `path`.
    #[serde(rename = "as")]
    pub wrapper: Option<RepoPath>,
}

impl Shorthand for FileSet {
    const KEY: &'static str = "files";
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Select {
    /// Every combination in it.
    #[default]
    File,
    /// Only the combinations whose resolved definition differs.
    Definition,
}

impl Project {
    /// Loads the project file, or the defaults where there is none.
    pub fn load(tree: &Tree) -> Result<Self, Mistakes> {
        let mut mistakes = Mistakes::default();
        let project = Self::read(tree, &mut mistakes);
        mistakes.or(project)
    }

    /// Reads one key alone, so that a mistake elsewhere in the file cannot turn it into its default.
    pub fn part<T: DeserializeOwned + Default>(tree: &Tree, key: &str) -> Result<T, Mistakes> {
        let mut mistakes = Mistakes::default();
        let path = PATHS.into_iter().find(|path| tree.contains(path));
        let file = path.and_then(|path| tree.document(path, None, &mut mistakes));
        let part = file.and_then(|file| yaml::read(file.get(key)?, &mut mistakes));
        mistakes.or(part.unwrap_or_default())
    }

    /// Reads as much of the project file as can be read, so that benchmark files can be checked all the same.
    pub fn read(tree: &Tree, mistakes: &mut Mistakes) -> Self {
        let mut present = PATHS.into_iter().filter(|path| tree.contains(path));
        let Some(node) = present.next().and_then(|path| tree.document(path, None, mistakes)) else {
            return Self::default();
        };
        if let Some(second) = present.next() {
            mistakes.push(
                super::diagnostic::Place::file(second)
                    .error("there are two project files")
                    .help(format!("keep only `{}`", PATHS[0])),
            );
        }
        let project: Self = yaml::read(&node, mistakes).unwrap_or_default();
        project.check_aliases(&node, mistakes);
        super::views::check_kinds(&project.views, &node, mistakes);
        if project.accept.label.as_ref().zip(project.gate.label.as_ref()).is_some_and(|(one, other)| one.is(&other.0)) {
            let mistake =
                node.place_of(&["accept", "label"]).error("this is also `gate.label`, which is taken off at once");
            mistakes.push(mistake.help("choose another label"));
        }
        // Elsewhere an empty value switches a key off, which nobody means by writing `issue:`.
        for entry in node
            .get("notify")
            .iter()
            .flat_map(|notify| notify.entries())
            .filter(|entry| matches!(entry.value.kind, yaml::NodeKind::Null))
        {
            mistakes.push(
                entry
                    .key_place
                    .error(format!("`{}` has no settings", entry.key))
                    .help(format!("write `{}: {{}}` for the defaults, or remove it", entry.key)),
            );
        }
        Self { credential_variables: credential_variables(&node), ..project }
    }

    fn check_aliases(&self, node: &Node, mistakes: &mut Mistakes) {
        let mut owners: IndexMap<_, _> = self.runners.keys().map(|name| (name.to_lowercase(), name)).collect();
        for (name, alias) in
            self.runners.iter().flat_map(|(name, runner)| runner.aliases.iter().map(move |alias| (name, alias)))
        {
            if let Some(owner) = owners.insert(alias.to_lowercase(), name).filter(|owner| *owner != name) {
                let place = node.place_of(&["runners", name, "aliases"]).narrowed_to(alias);
                mistakes.push(
                    place.error(format!("`{alias}` already names the runner `{owner}`")).help("keep it on one runner"),
                );
            }
        }
    }

    pub fn file_sets(&self) -> Vec<FileSet> {
        if self.benchmarks.is_empty() {
            let files = Pattern::try_from("benchmarks/**/*.{yaml,yml}".to_owned()).expect("a valid glob");
            return vec![FileSet { files, wrapper: None }];
        }
        self.benchmarks.iter().map(|set| set.0.clone()).collect()
    }
}

/// Returns the values of all keys such as `token-env`.
fn credential_variables(node: &Node) -> Vec<String> {
    let within = |entry: &yaml::MapEntry| match entry.value.text() {
        Some(name) if entry.key.ends_with("-env") => vec![name.to_owned()],
        _ => entry.value.items().iter().flat_map(credential_variables).collect(),
    };
    node.entries().iter().flat_map(within).collect()
}
