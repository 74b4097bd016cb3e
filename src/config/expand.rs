//! From one file's tree to its benchmarks: one for each combination, rendered and checked.

use std::{collections::HashSet, sync::Arc};

use serde::de::DeserializeOwned;

use super::{
    benchmark::Benchmark,
    case::{Case, Unrendered},
    definition::Definition,
    derived,
    diagnostic::{Mistakes, Place},
    digests, id, identity, measure,
    phase::{self, Stage},
    project::Project,
    remote,
    rendered::Rendered,
    runner::{self, Runner},
    sweep::{self, Combination, MAX_COMBINATIONS},
    template::{ReadFiles, Scope, Templates, TextUse, is_template},
    tree::Tree,
    values, views,
    yaml::{self, MapEntry, Node, NodeKind},
};
use crate::{
    clients::docker::images::repository_of,
    model::{
        plan::Overrides,
        vars::{self, Vars},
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
    pub wrapped: Option<Arc<Node>>,
    /// One combination and its cases, in place of those that the file lists.
    pub only: Option<(Combination, Vec<Vars>)>,
}

/// Expands `document` into its benchmarks that have no mistake, each with the place of its name.
/// The names that `--set` could address are added to `settable`.
pub fn expand(
    document: &Document,
    (tree, project): (&Tree, &Project),
    overrides: &Overrides,
    templates: &mut Templates,
    settable: &mut HashSet<String>,
    mistakes: &mut Mistakes,
) -> Vec<(Benchmark, Place)> {
    let overrides = &Overrides { set: overrides.values(), ..overrides.clone() };
    let mut scope = document.wrapped.clone().map(Scope::wrapping).unwrap_or_default();
    let vars = document.node.get("vars").map_or(&[][..], Node::entries);
    for entry in vars {
        settable.insert(entry.key.to_string());
        if let Some(value) = overrides.set.get(&*entry.key) {
            scope.set_override(&entry.key, value);
        }
    }
    templates.begin_file();
    let read = ReadFiles::default();
    let mut expansion =
        Expansion { document, tree, project, overrides, vars, templates, mistakes, settable, read, cases: 0 };
    let (matrix, parts) = (expansion.matrix(&scope), expansion.split());
    let Some((matrix, parts)) = matrix.zip(parts) else {
        check_fragment(&document.node, expansion.mistakes);
        return Vec::new();
    };
    let (mut benchmarks, mut faults) = (Vec::new(), 0);
    for combination in matrix {
        match expansion.benchmark(&scope, combination, &parts) {
            Some(benchmark) => benchmarks.push(benchmark),
            None => faults += 1,
        }
        if faults >= MAX_FAULTY_COMBINATIONS {
            break;
        }
    }
    if faults == 0 && overrides.set.is_empty() && document.only.is_none() {
        views::check_axes(&document.node, benchmarks.iter().map(|(benchmark, _)| benchmark), expansion.mistakes);
    }
    let reads = expansion.read.paths();
    benchmarks.iter_mut().for_each(|(benchmark, _)| benchmark.reads.clone_from(&reads));
    benchmarks
}

/// Checks what can be checked without knowing the variables.
pub fn check_fragment(node: &Node, mistakes: &mut Mistakes) {
    check_keys::<Definition>(node, mistakes);
}

/// Checks `node` as a `T`, but for its templates and what it lacks.
pub fn check_keys<T: DeserializeOwned>(node: &Node, mistakes: &mut Mistakes) {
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
    yaml::read::<T>(&without_templates(node), &mut found);
    // Whoever extends it may supply what it lacks.
    found
        .distinct()
        .into_iter()
        .filter(|mistake| !mistake.message.ends_with("is missing"))
        .for_each(|mistake| mistakes.push(mistake.clone()));
}

struct Expansion<'a> {
    document: &'a Document,
    tree: &'a Tree,
    project: &'a Project,
    overrides: &'a Overrides,
    vars: &'a [MapEntry],
    templates: &'a mut Templates,
    mistakes: &'a mut Mistakes,
    settable: &'a mut HashSet<String>,
    read: ReadFiles,
    /// How many cases there have been, over all combinations.
    cases: usize,
}

/// A file, split by how often each part is rendered.
struct Parts {
    /// Once for each combination.
    common: Node,
    stages: Vec<Stage>,
    /// After each run.
    formulas: Vec<(usize, Node)>,
}

impl Expansion<'_> {
    fn split(&mut self) -> Option<Parts> {
        let (mut common, before) = (self.document.node.clone(), self.mistakes.len());
        if let NodeKind::Map(entries) = &mut common.kind {
            let is_resolved = |entry: &MapEntry| {
                entry.key == "matrix" || (entry.key == "vars" && matches!(entry.value.kind, NodeKind::Map(_)))
            };
            entries.retain(|entry| !is_resolved(entry) && !entry.key.starts_with("x-"));
        }
        let formulas = derived::take_formulas(&mut common, self.templates, self.mistakes);
        let stages = phase::take_stages(&mut common, self.mistakes)?;
        (self.mistakes.len() == before).then_some(Parts { common, stages, formulas })
    }

    fn matrix(&mut self, scope: &Scope) -> Option<Vec<Combination>> {
        let matrix = match (&self.document.only, self.document.node.get("matrix")) {
            (Some((combination, _)), _) => return Some(vec![combination.clone()]),
            (None, None) => vec![Combination::default()],
            (None, Some(node)) => {
                // Only the variables that do not depend on a combination can make one.
                let mut scope = scope.clone();
                if !self.templates.names_in(node).is_empty() {
                    self.templates.define(self.vars, &mut scope, &mut Mistakes::default());
                    scope.forget_broken();
                }
                let rendered = self.templates.render_sweep(node, &scope, (self.tree, &self.read), self.mistakes)?;
                self.combinations(&rendered)?
            }
        };
        self.mistakes.keep(identity::check(&self.document.node, &matrix))?;
        Some(matrix)
    }

    fn combinations(&mut self, rendered: &Node) -> Option<Vec<Combination>> {
        let all = self.mistakes.keep(sweep::combinations(rendered, &self.overrides.set))?;
        self.settable.extend(all.iter().flat_map(|combination| combination.vars.keys()).cloned());
        Some(all)
    }

    /// Returns the values of each of a stage's cases, in one `combination`.
    fn cases_of(&mut self, stage: &Stage, scope: &Scope, combination: &Vars) -> Option<Vec<Vars>> {
        if let Some((_, cases)) = &self.document.only {
            return (!cases.is_empty()).then(|| cases.clone());
        }
        let Some(node) = &stage.cases else { return Some(vec![Vars::new()]) };
        let rendered = self.templates.render_sweep(node, scope, (self.tree, &self.read), self.mistakes)?;
        let is_empty =
            |axis: &MapEntry| axis.key != "exclude" && matches!(&axis.value.kind, NodeKind::List(it) if it.is_empty());
        if stage.name.is_some() && rendered.entries().iter().any(is_empty) {
            return Some(Vec::new());
        }
        let cases: Vec<_> = self.combinations(&rendered)?.into_iter().map(|case| case.vars).collect();
        self.cases += cases.len();
        let mistake = match cases[0].keys().find(|name| combination.contains_key(*name) || stage.varied() == Some(name))
        {
            _ if self.cases > MAX_COMBINATIONS => sweep::too_many(node),
            Some(name) => {
                let other = if combination.contains_key(name) { "matrix" } else { "search" };
                node.place_of(&[name])
                    .error(format!("`{name}` is in both `{other}` and `cases`"))
                    .help("keep it in one")
            }
            None => return Some(cases),
        };
        self.mistakes.push(mistake);
        None
    }

    /// Returns `scope` with a combination's values, which win over `vars`.
    fn scope_with(&self, scope: &Scope, combination: &Vars) -> Scope {
        let mut scope = scope.with(combination);
        for (name, value) in self.overrides.set.iter().filter(|(name, _)| combination.contains_key(*name)) {
            scope.set_override(name, value);
        }
        scope
    }

    /// Renders one case's `keys`. A `search` comes first, as the rest sees its lowest load.
    fn render_case(&mut self, keys: &Node, scope: &mut Scope) -> Node {
        let search = keys.get("search").map(|it| self.templates.render(it, scope, TextUse::Setting, self.mistakes));
        if let Some(search) = &search {
            let lowest = search.get("from").map_or(1.into(), Node::to_json);
            scope.set(search.get("vary").and_then(Node::text).unwrap_or_default(), &lowest);
        }
        self.templates.render(keys, scope, TextUse::Setting, self.mistakes)
    }

    fn benchmark(&mut self, scope: &Scope, combination: Combination, parts: &Parts) -> Option<(Benchmark, Place)> {
        let before = self.mistakes.len();
        let mut scope = self.scope_with(scope, &combination.vars);
        self.templates.define(self.vars, &mut scope, self.mistakes);
        let values: Option<Vec<_>> =
            parts.stages.iter().map(|it| self.cases_of(it, &scope, &combination.vars)).collect();
        let Some(values) = values else {
            check_fragment(&parts.common, self.mistakes);
            return None;
        };
        let stages = || parts.stages.iter().zip(&values);
        let mut keys: Vec<_> = stages().map(|(stage, cases)| (stage.keys.clone(), stage.names(cases))).collect();
        let mut common = parts.common.clone();
        if keys.iter().any(|(_, names)| !names.is_empty()) {
            phase::share_out_env(&mut common, &mut keys, self.templates);
        }
        let mut node = self.templates.render(&common, &scope, TextUse::Setting, self.mistakes);
        derived::restore_formulas(&mut node, &parts.formulas);
        // A phase that this combination leaves out takes its rules with it.
        if values.iter().any(Vec::is_empty)
            && let Some(Node { kind: NodeKind::Map(rules), .. }) = node.get_mut("metrics")
        {
            let is_left_out =
                |phase: &str| stages().any(|(it, cases)| cases.is_empty() && it.name.as_deref() == Some(phase));
            rules.retain(|rule| rule.key.split_once('/').is_none_or(|(phase, _)| !is_left_out(phase)));
        }

        let count = values.iter().map(Vec::len).sum();
        let (mut cases, mut case_nodes) = (Vec::with_capacity(count), Vec::with_capacity(count));
        for ((stage, values), (keys, _)) in stages().zip(&keys) {
            for vars in values {
                let mut scope = self.scope_with(&scope, vars);
                case_nodes.push(self.render_case(keys, &mut scope));
                let is_rendered_later = !parts.formulas.is_empty() || stage.varied().is_some();
                let unrendered = is_rendered_later.then(|| Arc::new(Unrendered { keys: keys.clone(), scope }));
                let (phase, is_unmeasured) = (stage.name.clone(), stage.is_unmeasured);
                cases.push(Case { phase, vars: vars.clone(), is_unmeasured, unrendered, ..Case::default() });
            }
        }
        let Some(first) = cases.iter().position(|case| !case.is_unmeasured) else {
            let message = format!("no phase has a case to measure with {}", vars::label(&combination.vars));
            self.mistakes
                .push(self.document.node.place_of(&["phases"]).error(message).help("`exclude` it from the matrix"));
            return None;
        };
        for entry in case_nodes[first].entries().iter().filter(|entry| entry.key != "env") {
            node.insert(&entry.key, entry.value.clone());
        }
        let rendered = self.mistakes.len();
        let benchmark = self.read(node, combination, cases, case_nodes, before);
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
        rendered: Node,
        Combination { vars: combination, on_axes }: Combination,
        cases: Vec<Case>,
        case_nodes: Vec<Node>,
        before: usize,
    ) -> Option<(Benchmark, Place)> {
        let node = &rendered;
        let mut definition: Definition = yaml::read(node, self.mistakes)?;
        definition.threshold = definition.threshold.or(self.project.threshold);
        definition.apply_overrides(self.overrides);
        definition.metrics.retain(|key, _| !self.names_excluded_case(key, &cases));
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
        let shared = digests::Shared::of(&definition, node);
        let read_case = |(Case { phase, vars, is_unmeasured, unrendered, .. }, node): (Case, &Node)| {
            let (workload, before) = (shared.workload_of(node), self.mistakes.len());
            let case = Case { phase, vars, is_unmeasured, unrendered, workload, ..yaml::read(node, self.mistakes)? };
            if self.mistakes.len() == before {
                case.check(node, self.mistakes);
            }
            Some(case)
        };
        let read_cases = cases.into_iter().zip(&case_nodes).map(read_case).collect::<Option<Vec<_>>>();
        // What could not be read was left out, and would now seem to be missing.
        let damaged: Vec<_> = self.mistakes.since(before).iter().map(|mistake| mistake.place.clone()).collect();
        definition.check(node, &damaged, self.mistakes);
        case_nodes.iter().for_each(|case| values::check_env_sizes(case, self.mistakes));
        if self.mistakes.len() > before {
            return None;
        }

        let name = definition.name.clone().unwrap_or_else(|| self.document.default_name.clone());
        let ((runner_name, runner), read_cases) = runner.zip(read_cases)?;
        if let Some((key, message, help)) = measure::conflict(&definition, &read_cases, &runner_name, &runner) {
            self.mistakes.push(node.place_of(&[key]).error(message).help(help));
            return None;
        }
        let named_at = node.get("name").map_or_else(|| Place::file(&self.document.config), |name| name.place.clone());
        let identity = definition.identity.as_ref().map(|names| names.0.as_slice());
        let benchmark = Benchmark {
            id: id::of(&name, &vars::identifying(&combination, identity)),
            name,
            config: self.document.config.clone(),
            fetched: remote::is_url(&self.document.config).then(|| self.document.node.place.source.clone()),
            vars: combination,
            on_axes,
            depends_on: self.document.depends_on.clone(),
            reads: Vec::new(),
            runner_name,
            runner,
            rendered: Some(Arc::new(Rendered::new(
                rendered,
                (&read_cases, case_nodes),
                self.document.wrapped.clone(),
                shared,
            ))),
            cases: read_cases,
            definition: Box::new(definition),
        };
        Some((benchmark, named_at))
    }

    /// Returns whether `--set` took away the case in a rule's `key`, such as `p99 (clients=8)`, which would then seem
    /// absent.
    fn names_excluded_case(&self, key: &str, cases: &[Case]) -> bool {
        let label = key.strip_suffix(')').and_then(|key| key.rsplit_once(" (")).map_or("", |(_, label)| label);
        let is_pinned =
            |axis: &str| self.overrides.set.contains_key(axis) && cases.iter().any(|case| case.vars.contains_key(axis));
        label.split(", ").filter_map(|part| part.split_once('=')).any(|(axis, _)| is_pinned(axis))
            && !label.contains(['*', '?'])
            && cases.iter().all(|case| vars::label(&case.vars) != label)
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
}
