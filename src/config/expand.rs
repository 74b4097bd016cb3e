//! From one file's tree to its benchmarks: one for each combination, rendered and checked.

use std::{
    collections::{BTreeMap, HashSet},
    hash::{DefaultHasher, Hasher},
    sync::Arc,
};

use serde_json::{Value, json};

use super::{
    benchmark::{Benchmark, Case},
    definition::Definition,
    diagnostic::{Mistakes, Place},
    foresight, id, identity,
    measure::{self, Measure},
    project::Project,
    remote,
    runner::{self, Runner},
    sweep::{self, Combination, MAX_COMBINATIONS},
    template::{Scope, Templates, TextUse, is_template},
    values,
    yaml::{self, MapEntry, Node, NodeKind},
};
use crate::{
    clients::docker::images::repository_of,
    model::{
        plan::Overrides,
        text,
        vars::{self, Vars},
        workload::Workload,
    },
};

/// Our choice of when to stop: later combinations seldom have a mistake that the first few lack.
const MAX_FAULTY_COMBINATIONS: usize = 20;

/// A benchmark file with its `extends` merged in.
pub struct Document {
    pub config: String,
    pub default_name: String,
    pub node: Node,
    pub depends_on: Vec<String>,
    /// The team's own file, if `node` is its wrapper.
    pub wrapped: Option<Node>,
    /// One combination and its cases, in place of those that the file lists.
    pub only: Option<(Combination, Vec<Vars>)>,
}

/// Expands `document` into its benchmarks that have no mistake, each with the place of its name.
/// The names that `--set` could address are added to `settable`.
pub fn expand(
    document: &Document,
    project: &Project,
    overrides: &Overrides,
    templates: &mut Templates,
    settable: &mut HashSet<String>,
    mistakes: &mut Mistakes,
) -> Vec<(Benchmark, Place)> {
    let overrides = &Overrides { set: overrides.values(), ..overrides.clone() };
    let mut scope = document.wrapped.clone().map(Scope::wrapping).unwrap_or_default();
    let vars = document.node.get("vars").map_or(&[][..], Node::entries);
    for entry in vars {
        settable.insert(entry.key.clone());
        if let Some(value) = overrides.set.get(&entry.key) {
            scope.set_override(&entry.key, value);
        }
    }
    templates.begin_file();
    let mut expansion = Expansion { document, project, overrides, vars, templates, mistakes, faults: 0 };
    let Some((matrix, cases)) = expansion.sweeps(&scope) else {
        check_fragment(&document.node, expansion.mistakes);
        return Vec::new();
    };
    settable.extend(matrix.iter().map(|combination| &combination.vars).chain(&cases).flat_map(Vars::keys).cloned());
    let parts = expansion.split(&cases);
    let mut benchmarks = Vec::new();
    for combination in matrix {
        match expansion.benchmark(&scope, combination, &cases, &parts) {
            Some(benchmark) => benchmarks.push(benchmark),
            None => expansion.faults += 1,
        }
        if expansion.faults >= MAX_FAULTY_COMBINATIONS {
            break;
        }
    }
    benchmarks
}

/// Checks what can be checked without knowing the variables.
pub fn check_fragment(node: &Node, mistakes: &mut Mistakes) {
    fn without_templates(node: &Node) -> Node {
        let kind = match &node.kind {
            NodeKind::Plain(text) | NodeKind::Text(text) if is_template(text) => NodeKind::Broken,
            NodeKind::List(items) => NodeKind::List(items.iter().map(without_templates).collect()),
            NodeKind::Map(entries) => NodeKind::Map(
                entries
                    .iter()
                    .filter(|entry| !is_template(&entry.key))
                    .map(|entry| MapEntry { value: without_templates(&entry.value), ..entry.clone() })
                    .collect(),
            ),
            other => other.clone(),
        };
        Node::new(kind, &node.place)
    }
    let mut found = Mistakes::default();
    yaml::read::<Definition>(&without_templates(node), &mut found);
    // Whoever extends it may supply what it lacks.
    found
        .distinct()
        .into_iter()
        .filter(|mistake| !mistake.message.ends_with("is missing"))
        .for_each(|mistake| mistakes.push(mistake.clone()));
}

struct Expansion<'a> {
    document: &'a Document,
    project: &'a Project,
    overrides: &'a Overrides,
    vars: &'a [MapEntry],
    templates: &'a mut Templates,
    mistakes: &'a mut Mistakes,
    faults: usize,
}

impl Expansion<'_> {
    /// Returns the combinations of `matrix` and of `cases`.
    fn sweeps(&mut self, scope: &Scope) -> Option<(Vec<Combination>, Vec<Vars>)> {
        if let Some((combination, cases)) = &self.document.only {
            return (!cases.is_empty()).then(|| (vec![combination.clone()], cases.clone()));
        }
        let matrix = self.sweep("matrix", scope);
        let cases = self.sweep("cases", scope);
        let (matrix, cases) = matrix.zip(cases)?;
        let cases: Vec<_> = cases.into_iter().map(|case| case.vars).collect();
        let node = &self.document.node;
        if matrix.len() * cases.len() > MAX_COMBINATIONS {
            self.mistakes.push(sweep::too_many(node.get("cases")?));
            return None;
        }
        if let Some(name) = cases[0].keys().find(|name| matrix[0].vars.contains_key(*name)) {
            self.mistakes.push(
                node.place_of(&["cases", name])
                    .error(format!("`{name}` is in both `matrix` and `cases`"))
                    .help("keep it in one"),
            );
            return None;
        }
        self.mistakes.keep(identity::check(node, &matrix))?;
        Some((matrix, cases))
    }

    fn sweep(&mut self, key: &str, scope: &Scope) -> Option<Vec<Combination>> {
        let Some(node) = self.document.node.get(key) else { return Some(vec![Combination::default()]) };
        // Only the variables that do not depend on a combination can make one.
        let mut scope = scope.clone();
        let used = self.templates.names_in(node);
        if !used.is_empty() {
            self.templates.define(self.vars.iter().collect(), &mut scope, &mut Mistakes::default());
            scope.forget_broken();
        }
        let before = self.mistakes.len();
        let rendered = self.templates.render(node, &scope, TextUse::Script, self.mistakes);
        if self.mistakes.len() > before {
            return None;
        }
        self.mistakes.keep(sweep::combinations(&rendered, &self.overrides.set))
    }

    /// Returns `scope` with a combination's values, which win over `vars`.
    fn scope_with(&self, scope: &Scope, combination: &Vars) -> Scope {
        let mut scope = scope.with(combination);
        for (name, value) in self.overrides.set.iter().filter(|(name, _)| combination.contains_key(*name)) {
            scope.set_override(name, value);
        }
        scope
    }

    fn benchmark(
        &mut self,
        scope: &Scope,
        combination: Combination,
        cases: &[Vars],
        (common, per_case): &(Node, Node),
    ) -> Option<(Benchmark, Place)> {
        let before = self.mistakes.len();
        let mut scope = self.scope_with(scope, &combination.vars);
        self.templates.define(self.vars.iter().collect(), &mut scope, self.mistakes);
        let mut node = self.templates.render(common, &scope, TextUse::Setting, self.mistakes);
        let case_nodes: Vec<_> = cases
            .iter()
            .map(|case| self.scope_with(&scope, case))
            .collect::<Vec<_>>()
            .iter()
            .map(|scope| self.templates.render(per_case, scope, TextUse::Setting, self.mistakes))
            .collect();
        for entry in case_nodes[0].entries().iter().filter(|entry| entry.key != "env") {
            node.insert(&entry.key, entry.value.clone());
        }
        let rendered = self.mistakes.len();
        let benchmark = self.read(&node, combination, cases, &case_nodes, before);
        // A wrapper serves many files, and a value that it took from one must lead back to that one.
        if self.document.wrapped.is_some() {
            for mistake in self.mistakes.since(rendered).iter_mut().filter(|it| is_template(it.place.text())) {
                mistake.message += &format!(", with the values of {}", self.document.config);
            }
        }
        benchmark
    }

    /// Reads one combination, from its rendered trees. There were `before` mistakes when rendering began.
    fn read(
        &mut self,
        node: &Node,
        Combination { vars: combination, on_axes }: Combination,
        cases: &[Vars],
        case_nodes: &[Node],
        before: usize,
    ) -> Option<(Benchmark, Place)> {
        let mut definition: Definition = yaml::read(node, self.mistakes)?;
        definition.threshold = definition.threshold.or(self.project.threshold);
        definition.apply_overrides(self.overrides);
        definition.metrics.retain(|key, _| !self.names_excluded_case(key, cases));
        if let (Some(image), Some(container)) = (&self.overrides.image, definition.container_under_test()) {
            container.image.clone_from(image);
        }
        if let (Some(image), Some(staged)) = (&self.overrides.image, &self.project.image) {
            // A client that ships in the staged image is under test along with its server.
            let of_services = definition.service.0.iter_mut().filter_map(|service| service.container.as_mut());
            for container in definition.container.iter_mut().chain(of_services) {
                if repository_of(&container.image) == &*staged.repository {
                    container.0.image.clone_from(image);
                }
            }
        }
        let runner = self.runner(&definition, node);
        definition.inherit_slurm(runner.as_ref().and_then(|(_, runner)| runner.slurm.as_ref()));
        let suite = suite_of(&definition, node);
        let read_case = |(vars, node): (&Vars, &Node)| {
            Some(Case { vars: vars.clone(), workload: workload_of(node, &suite), ..yaml::read(node, self.mistakes)? })
        };
        let read_cases = cases.iter().zip(case_nodes).map(read_case).collect::<Option<Vec<_>>>();
        // What could not be read was left out, and would now seem to be missing.
        let damaged: Vec<_> = self.mistakes.since(before).iter().map(|mistake| mistake.place.clone()).collect();
        definition.check(node, &damaged, self.mistakes);
        case_nodes.iter().for_each(|case| values::check_env_sizes(case, self.mistakes));
        if self.mistakes.len() > before {
            return None;
        }

        let name = definition.name.clone().unwrap_or_else(|| self.document.default_name.clone());
        let (runner_name, runner) = runner?;
        if let Some((key, message, help)) = measure::conflict(&definition, &runner_name, &runner) {
            self.mistakes.push(node.place_of(&[key]).error(message).help(help));
            return None;
        }
        let identity = definition.identity.as_ref().map(|names| names.0.as_slice());
        let read_cases = read_cases?;
        let benchmark = Benchmark {
            id: id::of(&name, &vars::identifying(&combination, identity)),
            name,
            config: self.document.config.clone(),
            fetched: remote::is_url(&self.document.config).then(|| self.document.node.place.source.clone()),
            vars: combination,
            on_axes,
            depends_on: self.document.depends_on.clone(),
            runner_name,
            runner,
            unmeetable_rules: foresight::unmeetable_rules(&definition, &read_cases, node),
            cases: read_cases,
            digests: self.digests(suite, definition.measure, node, cases, case_nodes),
            definition: Box::new(definition),
        };
        let named_at = node.get("name").map_or_else(|| Place::file(&self.document.config), |name| name.place.clone());
        Some((benchmark, named_at))
    }

    /// Returns whether `--set` took away the case in a rule's `key`, such as `p99 (clients=8)`, which would then seem
    /// absent.
    fn names_excluded_case(&self, key: &str, cases: &[Vars]) -> bool {
        let label = key.strip_suffix(')').and_then(|key| key.rsplit_once(" (")).map_or("", |(_, label)| label);
        let is_pinned = |axis: &str| self.overrides.set.contains_key(axis) && cases[0].contains_key(axis);
        label.split(", ").filter_map(|part| part.split_once('=')).any(|(axis, _)| is_pinned(axis))
            && !label.contains(['*', '?'])
            && cases.iter().all(|case| vars::label(case) != label)
    }

    /// Splits the file into what all cases share, and what is rendered for each: `run`, `results`, `series`, and the
    /// `env` that uses a case's names.
    fn split(&mut self, cases: &[Vars]) -> (Node, Node) {
        let mut common = self.document.node.clone();
        let mut per_case = Node::new(NodeKind::Map(Vec::new()), &common.place);
        if let NodeKind::Map(entries) = &mut common.kind {
            let is_resolved = |entry: &MapEntry| {
                matches!(entry.key.as_str(), "matrix" | "cases")
                    || (entry.key == "vars" && matches!(entry.value.kind, NodeKind::Map(_)))
            };
            entries.retain(|entry| !is_resolved(entry) && !entry.key.starts_with("x-"));
        }
        for key in ["run", "results", "series"] {
            common.remove(key).into_iter().for_each(|value| per_case.insert(key, value));
        }
        if let Some(Node { kind: NodeKind::Map(entries), place }) = common.get("env").cloned() {
            let names: HashSet<_> = cases.iter().flat_map(Vars::keys).map(|name| Scope::spelling(name)).collect();
            let (same, varying) =
                entries.into_iter().partition(|entry| self.templates.names_in(&entry.value).is_disjoint(&names));
            common.insert("env", Node::new(NodeKind::Map(same), &place));
            per_case.insert("env", Node::new(NodeKind::Map(varying), &place));
        }
        (common, per_case)
    }

    fn runner(&mut self, definition: &Definition, node: &Node) -> Option<(String, Arc<Runner>)> {
        let wanted = self.overrides.runner.as_deref().or(definition.runner.as_deref()).unwrap_or(runner::DEFAULT);
        let place = || match &self.document.wrapped {
            _ if self.overrides.runner.is_some() => Place::file("--runner"),
            Some(file) if file.place.source.text.contains(wanted) => file.place.narrowed_to(wanted),
            Some(_) => Place::file(&self.document.config),
            None => node.place_of(&["runner"]).clone(),
        };
        let resolved = runner::resolve(&self.project.runners, wanted).map(|(name, runner)| (name, Arc::new(runner)));
        self.mistakes.keep(
            resolved
                .map_err(|help| place().error(format!("the project file has no runner named `{wanted}`")).help(help)),
        )
    }

    fn digests(
        &self,
        suite: Value,
        measure: Measure,
        node: &Node,
        cases: &[Vars],
        case_nodes: &[Node],
    ) -> BTreeMap<String, String> {
        let mut parts = BTreeMap::new();
        // Each distinct value once, so that adding a case changes `run` only if the script differs in it.
        let across_cases = |read: &dyn Fn(&Node) -> Value| {
            Value::from_iter(case_nodes.iter().map(read).collect::<indexmap::IndexSet<_>>())
        };
        parts.insert("run", across_cases(&|case| canonical(case, "run")));
        parts.insert("results", across_cases(&readings));
        if !canonical(node, "series").is_null() {
            parts.insert("series", across_cases(&|case| canonical(case, "series")));
        }
        parts.insert("cases", cases.iter().map(vars::label).collect());
        parts.insert("suite", suite);
        if measure != Measure::Time {
            parts.insert("measure", canonical(node, "measure"));
        }
        // The rest is never stored, so it can do with a quicker hash.
        let mut rest = DefaultHasher::new();
        node.hash_contents(&mut rest, &["run", "results", "suite", "watch", "tags"]);
        case_nodes
            .iter()
            .filter_map(|case| case.get("env"))
            .chain(&self.document.wrapped)
            .for_each(|node| node.hash_contents(&mut rest, &[]));
        parts.insert("rest", rest.finish().into());
        parts
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key.to_owned(), text::short_hash(value.to_string(), 16)))
            .collect()
    }
}

fn workload_of(case: &Node, suite: &Value) -> Workload {
    let hash = |parts: Value| text::short_hash(parts.to_string(), 16);
    let series = Some(canonical(case, "series")).filter(|series| !series.is_null());
    Workload {
        command: hash(json!([canonical(case, "run"), readings(case), suite])),
        series: series.map(|series| hash(json!([series, suite]))),
    }
}

fn canonical(node: &Node, key: &str) -> Value {
    node.get(key).map_or(Value::Null, Node::canonical)
}

/// Returns a case's `results`, with each short form written out.
fn readings(case: &Node) -> Value {
    let reading = |item: &Node| item.text().map_or_else(|| item.canonical(), |format| json!({"format": format}));
    case.get("results").map_or(Value::Null, |results| results.items().iter().map(reading).collect())
}

/// Returns the options of its `suite` and the allocation that sizes it, or null if it has none.
fn suite_of(definition: &Definition, node: &Node) -> Value {
    node.get("suite").zip(definition.slurm.as_ref()).map_or(Value::Null, |(suite, slurm)| {
        json!([suite.text().map_or_else(|| suite.canonical(), |name| json!({"name": name})), slurm.shape()])
    })
}
