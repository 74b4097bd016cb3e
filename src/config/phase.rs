//! The `phases` key, and the part of a file that is rendered anew for each case.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::{
    diagnostic::{Diagnostic, Mistakes},
    profile::Profiler,
    search::Search,
    template::{Scope, Templates},
    values::{Env, Text},
    yaml::{MapEntry, Node, NodeKind},
};
use crate::{
    formats::Reading,
    model::{
        shorthand::{List, Short},
        vars::Vars,
    },
};

/// One step of a benchmark. All of them run in order, against one start of the service.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Phase {
    /// Its metrics are called `NAME/METRIC`.
    pub name: String,
    /// Its script.
    pub run: Text,
    /// Combinations that run in turn. A template may give an axis's list, and with an empty one the phase is left out.
    #[schemars(with = "Option<Vars>")]
    pub cases: Option<IgnoredAny>,
    /// Finds the highest load that keeps within limits.
    pub search: Option<Search>,
    /// How to read its metrics; by default, as the benchmark's `results`. With `none`, it only prepares for later phases.
    #[schemars(with = "Option<List<Short<Reading>>>")]
    pub results: Option<IgnoredAny>,
    /// Environment variables for its script alone.
    #[serde(default)]
    pub env: Env,
    /// Says what its work is. While this is equal, a reworded `run` is still compared.
    pub series: Option<Text>,
    /// What profiles it; by default, the benchmark's `profile`.
    pub profile: Option<Profiler>,
}

/// The keys that may differ from case to case, besides `env`.
const PER_CASE: [&str; 5] = ["run", "results", "series", "search", "profile"];

/// A phase as it was written. A file without `phases` has one, with no name.
pub(super) struct Stage {
    pub name: Option<String>,
    pub cases: Option<Node>,
    /// What is rendered for each case.
    pub keys: Node,
    pub is_unmeasured: bool,
}

/// Takes the stages out of `file`, which is left with what all cases share.
pub(super) fn take_stages(file: &mut Node, mistakes: &mut Mistakes) -> Option<Vec<Stage>> {
    let mut keys = Node::empty_map(&file.place);
    for key in PER_CASE {
        file.remove(key).into_iter().for_each(|value| keys.insert(key, value));
    }
    let cases = file.remove("cases").filter(|cases| !matches!(cases.kind, NodeKind::Null));
    let Some(phases) = file.get("phases") else {
        return Some(vec![Stage { name: None, cases, keys, is_unmeasured: false }]);
    };
    let before = mistakes.len();
    let beside = [
        ("run", keys.get("run")),
        ("search", keys.get("search")),
        ("suite", file.get("suite")),
        ("cases", cases.as_ref()),
    ];
    for (key, value) in beside.into_iter().filter_map(|(key, value)| Some((key, value?))) {
        let help = if key == "suite" { "remove one of the two" } else { "move it into a phase" };
        mistakes.push(value.place.error(format!("`{key}` cannot stand beside `phases`")).help(help));
    }
    let mut names = HashSet::new();
    let stages: Vec<_> = phases.items().iter().filter_map(|it| mistakes.keep(stage(it, &keys, &mut names))).collect();
    if mistakes.len() == before && stages.iter().all(|stage| stage.is_unmeasured) {
        mistakes.push(phases.place.error("no phase measures anything").help("add one without `results: none`"));
    }
    // Each phase's keys are checked as its cases are read.
    let phases = file.remove("phases").into_iter().flat_map(|phases| phases.items().to_vec());
    phases.for_each(|phase| super::expand::check_keys::<Phase>(&phase, mistakes));
    (mistakes.len() == before).then_some(stages)
}

fn stage(phase: &Node, shared: &Node, names: &mut HashSet<String>) -> Result<Stage, Diagnostic> {
    let is_word = |name: &&str| !name.is_empty() && name.chars().all(|it| it.is_alphanumeric() || "-_.".contains(it));
    let Some(name) = phase.get("name").and_then(Node::text).filter(is_word) else {
        let help = "write it like `- {name: speed, run: ./client}`, with letters, digits, `-`, `_` and `.`";
        return Err(phase.place_of(&["name"]).error("each phase needs a plain `name`").help(help));
    };
    if !names.insert(name.to_owned()) {
        return Err(phase.place_of(&["name"]).error("two phases have this name"));
    }
    if phase.get("run").and_then(Node::text).is_none_or(|script| script.trim().is_empty()) {
        return Err(phase
            .place
            .error(format!("the phase `{name}` has nothing to run"))
            .help("add `run:` with a command"));
    }
    let mut keys = Node { place: phase.place.clone(), ..shared.clone() };
    for key in PER_CASE.into_iter().chain(["env"]) {
        phase.get(key).into_iter().for_each(|value| keys.insert(key, value.clone()));
    }
    let is_unmeasured = keys.get("results").and_then(Node::text) == Some("none");
    if is_unmeasured {
        keys.remove("results");
        keys.remove("profile");
        if let Some(search) = keys.get("search") {
            return Err(search.place.error("a `search` needs metrics").help("remove `results: none`"));
        }
    }
    Ok(Stage { name: Some(name.to_owned()), cases: phase.get("cases").cloned(), keys, is_unmeasured })
}

impl Stage {
    /// Returns the name of its search's load.
    pub fn varied(&self) -> Option<&str> {
        self.keys.get("search")?.get("vary")?.text()
    }

    /// Returns the names that its cases give a value.
    pub fn names(&self, cases: &[Vars]) -> HashSet<String> {
        cases.iter().flat_map(Vars::keys).map(String::as_str).chain(self.varied()).map(Scope::spelling).collect()
    }
}

/// Moves each entry of `file`'s `env` that uses the name of a case to the `keys` of the stages that have that name.
pub(super) fn share_out_env(file: &mut Node, stages: &mut [(Node, HashSet<String>)], templates: &mut Templates) {
    let Some(Node { kind: NodeKind::Map(entries), place }) = file.get_mut("env") else { return };
    let all: HashSet<_> = stages.iter().flat_map(|(_, names)| names).cloned().collect();
    let mut used = |entry: &MapEntry| &templates.names_in(&entry.value) & &all;
    let (same, varying): (_, Vec<_>) = std::mem::take(entries).into_iter().partition(|entry| used(entry).is_empty());
    *entries = same.into();
    for (keys, names) in stages {
        let env =
            Node::new(NodeKind::Map(varying.iter().filter(|it| used(it).is_subset(names)).cloned().collect()), place);
        let own = keys.remove("env");
        keys.insert("env", own.map_or(env.clone(), |own| own.over(env)));
    }
}
