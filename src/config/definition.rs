//! The keys of a benchmark file.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    container::Container,
    diagnostic::{Diagnostic, Mistakes, Place},
    measure::Measure,
    patterns::Pattern,
    phase::Phase,
    profile::Profiler,
    search::Search,
    service::{Restart, Service},
    slurm::Slurm,
    suite::Suite,
    values::{self, Env, EnvName, RepoPath, Text},
    yaml::Node,
};
use crate::{
    formats::Reading,
    judge::{Compare, Rule, Rules, Threshold},
    model::{
        budget::Budget,
        duration::HumanDuration,
        plan::Overrides,
        shorthand::{List, Short},
        text,
        vars::Vars,
        view::View,
    },
};

/// Our own limit on `repeat` and `warmup`, to catch a mistyped number.
const MAX_RUNS: u32 = 10_000;

/// One benchmark, or one for each combination of its matrix.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[schemars(title = "bench-action benchmark")]
pub struct Definition {
    /// By default, the file's path below its folder, without the suffix.
    pub name: Option<String>,
    /// Files to build on, relative to this one. Mappings merge; anything else is replaced.
    pub extends: List<String>,
    /// A runner of the project file. Without any there, `gpu` means the labels `self-hosted` and `gpu`.
    pub runner: Option<String>,
    /// Paths whose change also selects it.
    pub watch: List<Pattern>,
    /// Words for `--tag`.
    pub tags: List<String>,
    /// Values for templates.
    pub vars: Vars,
    /// One benchmark for each combination, with `include` and `exclude` as in GitHub.
    pub matrix: Vars,
    /// The matrix values that name a benchmark, in its id and its history. By default, all of them.
    pub identity: Option<List<String>>,
    /// Combinations that run in turn inside one benchmark, against one service.
    pub cases: Vars,
    /// Environment variables for every script and service.
    pub env: Env,
    /// Variables taken from the job's environment, and masked everywhere.
    pub secrets: List<EnvName>,
    /// Files to write before `setup`, by path.
    pub files: IndexMap<RepoPath, Text>,
    /// The folder in which scripts start; by default, the repository's root.
    pub workdir: Option<RepoPath>,
    /// A script that runs once before measuring, and is not timed.
    pub setup: Option<Text>,
    /// Servers that are started in order before each measurement, and stopped after it.
    pub service: List<Service>,
    /// Where `setup`, `run` and `teardown` execute; by default, on the host.
    pub container: Option<Short<Container>>,
    /// Runs it as a Slurm job. These keys replace those of the runner's `slurm`.
    pub slurm: Option<Slurm>,
    /// The script that is measured.
    pub run: Option<Text>,
    /// Steps that run in order against one start of the service, in place of `run`.
    pub phases: List<Phase>,
    /// Finds the highest load that keeps within limits.
    pub search: Option<Box<Search>>,
    /// Says what the work is. While this is equal, a reworded `run` is still compared.
    pub series: Option<Text>,
    /// A ready-made benchmark of a Slurm cluster, in place of `run` and `results`.
    pub suite: Option<Short<Suite>>,
    /// A script that runs last, whatever happened.
    pub teardown: Option<Text>,
    /// How to read metrics from its output. Without this, the script is timed.
    pub results: List<Short<Reading>>,
    /// What to measure of a script that has no `results`.
    pub measure: Measure,
    /// Limits and directions, by a metric's name or a glob.
    pub metrics: IndexMap<String, Rule>,
    /// The smallest change that counts, for metrics that give none.
    pub threshold: Option<Threshold>,
    /// What to compare with.
    pub compare: Compare,
    /// Runs that are thrown away.
    pub warmup: u32,
    /// Runs that are kept when not paired.
    pub repeat: u32,
    /// How often a case that fails is tried again, after a restart if the service died or is no longer ready.
    pub retries: u32,
    /// Benchmarks with the same lock take turns on a machine.
    pub lock: Option<String>,
    /// What to spend on pairs: a count of runs, or a time at the base's pace, which confirming a regression may double.
    #[schemars(extend("default" = "10m"))]
    pub budget: Budget,
    /// The limit for each execution of a script.
    #[schemars(extend("default" = "30m"))]
    pub timeout: HumanDuration,
    /// Untracked paths that the base's checkout gets too.
    pub shared: List<RepoPath>,
    /// The benchmark's own source. The base gets these paths from the head, and their change selects it.
    pub harness: List<Pattern>,
    /// Files to keep with the results.
    pub artifacts: List<Pattern>,
    /// A Markdown file, written by the benchmark, to add to the comment.
    pub report: Option<RepoPath>,
    /// After a regression, what shows where the cost went: `perf`, `callgrind`, or a script that writes a profile.
    pub profile: Option<Profiler>,
    /// Tables and curves that show its sweep, over all its combinations.
    pub views: List<View>,
    /// Anything to record with the result.
    pub info: Vars,
    /// `--metric`, which no file can set.
    #[serde(skip)]
    pub gating_only: Vec<String>,
}

impl Default for Definition {
    fn default() -> Self {
        Self {
            name: None,
            extends: List::default(),
            runner: None,
            watch: List::default(),
            tags: List::default(),
            vars: Vars::new(),
            matrix: Vars::new(),
            identity: None,
            cases: Vars::new(),
            env: Env::new(),
            secrets: List::default(),
            files: IndexMap::new(),
            workdir: None,
            setup: None,
            service: List::default(),
            container: None,
            slurm: None,
            run: None,
            phases: List::default(),
            search: None,
            series: None,
            suite: None,
            teardown: None,
            results: List::default(),
            measure: Measure::Time,
            metrics: IndexMap::new(),
            threshold: None,
            compare: Compare::Auto,
            warmup: 0,
            repeat: 1,
            retries: 0,
            lock: None,
            budget: Budget::default(),
            timeout: HumanDuration::minutes(30),
            shared: List::default(),
            harness: List::default(),
            artifacts: List::default(),
            report: None,
            profile: None,
            views: List::default(),
            info: Vars::new(),
            gating_only: Vec::new(),
        }
    }
}

impl Definition {
    /// Finds the mistakes that no single value shows. `node` is what it was read from, and `damaged` where that failed.
    pub fn check(&self, node: &Node, damaged: &[Place], mistakes: &mut Mistakes) {
        let services = node.get("service").map_or(&[][..], Node::items);
        for owner in services.iter().chain([node]).flat_map(|owner| owner.get("container").into_iter().chain([owner])) {
            values::check_env_sizes(owner, mistakes);
        }
        if damaged.is_empty() {
            super::views::check_kinds(&self.views, node, mistakes);
        }
        let mut wrong = |path: &[&str], message: &str, help: Option<&str>| {
            let place = node.place_of(path);
            if path.is_empty() || !damaged.iter().any(|damage| place.contains(damage)) {
                mistakes.push(Diagnostic { help: help.map(str::to_owned), ..place.error(message) });
            }
        };
        let keys = node.entries().iter().map(|entry| entry.key.as_str());
        let is_misspelled = || text::closest("run", keys).is_some_and(|key| key != "run");
        let blank = node.get("run").is_none_or(|run| run.text().is_some_and(|script| script.trim().is_empty()));
        if blank && node.get("suite").is_none() && !is_misspelled() {
            wrong(
                &[],
                "this benchmark has nothing to run",
                Some("add `run:` with a command, or start the file's name with `_` if it is only for `extends`"),
            );
        }
        if self.name.as_ref().is_some_and(|name| name.trim().is_empty()) {
            wrong(&["name"], "the name is empty", Some("remove `name` to use the file's"));
        }
        if self.series.as_ref().is_some_and(|series| series.trim().is_empty()) {
            wrong(&["series"], "`series` is empty", Some("say what the work is, or remove it to go by `run`"));
        }
        for (key, count, min) in [("repeat", self.repeat, 1), ("warmup", self.warmup, 0), ("retries", self.retries, 0)]
        {
            if !(min..=MAX_RUNS).contains(&count) {
                wrong(&[key], &format!("`{key}` must be from {min} to {MAX_RUNS}"), None);
            }
        }
        let is_word = |name: &str| {
            (1..=64).contains(&name.len()) && name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
        };
        if self.lock.as_deref().is_some_and(|name| !is_word(name)) {
            wrong(&["lock"], "a lock's name is one word", Some("use up to 64 letters, digits, `-`, `_` and `.`"));
        }
        if let Some(Err(help)) = self.container.as_deref().map(Container::check_image) {
            wrong(&["container"], "the image is empty", Some(help));
        }
        if !self.watch.is_empty() && self.watch.iter().all(Pattern::excludes) {
            wrong(&["watch"], "`watch` only excludes, so it covers nothing", Some("put `\"**\"` first"));
        }
        if !self.harness.is_empty() && self.harness.iter().all(Pattern::excludes) {
            wrong(
                &["harness"],
                "`harness` only excludes, so it covers nothing",
                Some("put the benchmark's folder first"),
            );
        } else if self.harness.last().is_some_and(|pattern| pattern.to_string() == "**") {
            let help = "name only the benchmark's own source, such as `bench/**`";
            wrong(&["harness"], "`harness` covers everything, so the base would be the head", Some(help));
        }
        for (index, _) in self.shared.iter().enumerate().filter(|(_, path)| path.contains('*')) {
            wrong(&["shared", &index.to_string()], "`shared` takes paths, not globs", Some("name the folder"));
        }
        for (index, service) in self.service.iter().enumerate() {
            if service.name.is_some() && self.service[..index].iter().any(|earlier| earlier.name == service.name) {
                wrong(&["service", &index.to_string(), "name"], "two services have this name", None);
            }
            if let Err(message) = service.ready.check_ports(&self.service) {
                wrong(&["service", &index.to_string(), "ready"], &message, None);
            }
            if let Err((message, help)) = service.check() {
                wrong(&["service", &index.to_string()], message, Some(help));
            } else if self.slurm.is_some() && service.container.is_some() {
                let help = "start it with `run` alone, which may call `srun --overlap` or `apptainer`";
                wrong(&["service", &index.to_string()], "on Slurm, a service cannot have a `container`", Some(help));
            }
        }
        if let Some(suite) = &self.suite {
            if matches!(self.profile, Some(Profiler::BuiltIn(_))) {
                wrong(
                    &["profile"],
                    "a profiler would see only what starts the suite's tasks",
                    Some("remove `profile`"),
                );
            }
            for key in ["run", "results", "search"].into_iter().filter(|key| node.get(key).is_some()) {
                wrong(&[key], &format!("a `suite` brings its own `{key}`"), Some("remove one of the two"));
            }
            if let Err((key, message)) = suite.check(self.container.is_some()) {
                wrong(&["suite", key], &message, None);
            }
        }
        let faults: Vec<_> = self.metrics.iter().filter_map(|(name, rule)| Some((name, rule.check().err()?))).collect();
        for (name, message) in &faults {
            wrong(&["metrics", name], message, None);
        }
        if let (true, Err(message)) = (faults.is_empty(), self.rules()) {
            wrong(&[if self.metrics.is_empty() { "threshold" } else { "metrics" }], &message, None);
        }
    }

    pub fn rules(&self) -> Result<Rules, String> {
        let rules = Rules::new(&self.metrics, self.threshold)?.gating_only(&self.gating_only)?;
        Ok(rules.counting_instructions(self.measure == Measure::Instructions))
    }

    /// Applies the flags that change how it is judged.
    pub fn apply_overrides(&mut self, overrides: &Overrides) {
        if let Some(threshold) = overrides.threshold.as_ref().and_then(|text| text.parse().ok()) {
            self.threshold = Some(threshold);
            // An exact metric's own threshold is not about noise, so it stays.
            let noisy = self.metrics.values_mut().filter(|rule| rule.exact != Some(true));
            noisy.for_each(|rule| rule.threshold = rule.threshold.and(Some(threshold)));
        }
        self.budget = overrides.budget.unwrap_or(self.budget);
        self.gating_only.clone_from(&overrides.metric);
        // History knows nothing of the base under these flags.
        if !overrides.set_head.is_empty() && self.compare != Compare::Duet {
            self.compare = Compare::Paired;
        }
    }

    /// Returns whether it is measured against a checkout of the base, if there is a base and time allows.
    pub fn may_pair(&self) -> bool {
        match self.compare {
            Compare::Paired | Compare::Duet => true,
            Compare::Auto => self.service.is_empty() || self.budget.runs().is_some(),
            Compare::History | Compare::None => false,
        }
    }

    /// Returns whether the base may be run at all: in pairs, or to confirm what history suspects.
    pub fn may_run_base(&self) -> bool {
        self.compare != Compare::None
    }

    /// Returns whether `setup` leaves a program running where both sides of a pair would reach it.
    pub fn serves_from_setup(&self) -> bool {
        let shares_a_network =
            self.container.as_ref().is_none_or(|container| container.network.as_deref() == Some("host"));
        shares_a_network
            && self.setup.as_ref().is_some_and(|setup| {
                setup.split_whitespace().any(|word| word == "&") && !setup.split_whitespace().any(|word| word == "wait")
            })
    }

    /// Returns when its services start afresh. They do so together, as later ones may need earlier ones.
    pub fn restart(&self) -> Restart {
        self.service.iter().map(|service| service.restart).max().unwrap_or_default()
    }

    /// Returns its own container and those of its services.
    pub fn containers(&self) -> impl Iterator<Item = &Container> {
        let of_services = self.service.iter().filter_map(|service| service.container.as_deref());
        self.container.as_deref().into_iter().chain(of_services)
    }

    /// Returns its `executor` in a result.
    pub fn executor(&self) -> &'static str {
        match (&self.slurm, &self.container) {
            (Some(_), _) => "slurm",
            (None, Some(_)) => "docker",
            (None, None) => "host",
        }
    }

    /// Takes from the runner's `slurm` what its own leaves out. A suite is on Slurm in any case.
    pub fn inherit_slurm(&mut self, of_runner: Option<&Slurm>) {
        if self.slurm.is_some() || of_runner.is_some() || self.suite.is_some() {
            self.slurm = Some(self.slurm.take().unwrap_or_default().over(of_runner.cloned().unwrap_or_default()));
        }
    }

    /// Returns whether it needs Slurm's programs, or runs any script outside a container.
    pub fn needs_host(&self) -> bool {
        self.slurm.is_some()
            || self.container.is_none()
            || self.service.iter().any(|service| service.container.is_none())
    }

    /// Returns the container that `--image` replaces: the last service's if it has one, as those before it only support
    /// it.
    pub fn container_under_test(&mut self) -> Option<&mut Container> {
        let of_service = self.service.0.iter_mut().rev().find_map(|service| service.container.as_mut());
        of_service.or(self.container.as_mut()).map(|container| &mut container.0)
    }
}

/// Returns the rest of a path that starts with `$BENCH_OUTPUT/`.
pub fn output_relative(path: &str) -> Option<&str> {
    path.strip_prefix("$BENCH_OUTPUT/").or_else(|| path.strip_prefix("${BENCH_OUTPUT}/"))
}

/// Returns the rest of a path that starts with `$BENCH_CASE_OUTPUT/`.
pub fn case_output_relative(path: &str) -> Option<&str> {
    path.strip_prefix("$BENCH_CASE_OUTPUT/").or_else(|| path.strip_prefix("${BENCH_CASE_OUTPUT}/"))
}
