//! A benchmark with everything resolved: one combination of one file.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

pub use super::case::Case;
use super::{
    definition::Definition, diagnostic::Source, measure::Measure, rendered::Rendered, runner::Runner, service::Restart,
};
use crate::{
    judge::{Compare, search::LoadSearch},
    model::{
        acceptance::Names,
        budget::Budget,
        text,
        vars::{self, Vars},
        workload::CaseWorkload,
    },
};

#[derive(Debug, Clone, Default)]
pub struct Benchmark {
    pub id: String,
    pub name: String,
    /// Its file.
    pub config: String,
    /// That file's text, if it came from a URL.
    pub fetched: Option<Arc<Source>>,
    /// Its matrix combination.
    pub vars: Vars,
    /// Its place on the matrix's axes, without what `include` attaches to it.
    pub on_axes: Option<Vars>,
    /// The other files that define it: fragments, and a wrapper.
    pub depends_on: Vec<String>,
    /// The files that its templates `read`. A change to one selects it only if it comes out differently.
    pub reads: Vec<String>,
    pub runner_name: String,
    pub runner: Arc<Runner>,
    /// Boxed, since a plan moves thousands.
    pub definition: Box<Definition>,
    /// At least one.
    pub cases: Vec<Case>,
    /// Absent if no file defines it.
    pub rendered: Option<Arc<Rendered>>,
}

/// The keys that say what is measured, as opposed to how.
const WORKLOAD_KEYS: [&str; 7] = ["run", "cases", "results", "suite", "measure", "search", "reset"];
/// The same, where `series` stands for the command.
const SERIES_KEYS: [&str; 6] = ["series", "cases", "suite", "measure", "search", "reset"];

impl Benchmark {
    /// Returns a title like `llama (tp=2)`.
    pub fn title(&self) -> String {
        vars::titled(&self.name, &vars::identifying(&self.vars, self.identity()))
    }

    pub fn names(&self) -> Names {
        [self.id.clone(), self.name.clone(), self.title()]
    }

    pub fn identity(&self) -> Option<&[String]> {
        self.definition.identity.as_ref().map(|names| names.0.as_slice())
    }

    /// Returns the matrix values that name it, in its id and its history.
    pub fn identifying_vars(&self) -> Vars {
        vars::identifying(&self.vars, self.identity()).into_owned()
    }

    /// Returns the matrix values that make it the benchmark that it is. The others may change from commit to commit.
    pub fn lasting_vars(&self) -> Vars {
        self.on_axes.clone().filter(|_| self.identity().is_none()).unwrap_or_else(|| self.identifying_vars())
    }

    /// Returns the names of the matrix values that `include` attached to it.
    pub fn attached(&self) -> Vec<String> {
        let is_attached = |name: &&String| self.on_axes.as_ref().is_some_and(|on_axes| !on_axes.contains_key(*name));
        self.vars.keys().filter(is_attached).cloned().collect()
    }

    pub fn renamed(self, name: &str) -> Self {
        Self { id: super::id::of(name, &self.identifying_vars()), name: name.to_owned(), ..self }
    }

    /// Returns a hash of each key of the workload as resolved, and one of all else that affects a run.
    pub fn digests(&self) -> &BTreeMap<String, String> {
        static NONE: BTreeMap<String, String> = BTreeMap::new();
        self.rendered.as_deref().map_or(&NONE, Rendered::digests)
    }

    /// Names the series in history, so how it is made must never change.
    pub fn workload(&self) -> String {
        self.hash_of(self.workload_keys())
    }

    /// Returns the workload that it would have without `series`.
    pub fn command_workload(&self) -> String {
        self.hash_of(&WORKLOAD_KEYS)
    }

    pub fn case_workloads(&self) -> Vec<CaseWorkload> {
        let workload = |Case { phase, vars, workload, .. }: &Case| CaseWorkload {
            phase: phase.clone(),
            case: vars.clone(),
            workload: workload.clone(),
        };
        self.measured_cases().map(workload).collect()
    }

    pub fn measured_cases(&self) -> impl Iterator<Item = &Case> + Clone {
        self.cases.iter().filter(|case| !case.is_unmeasured)
    }

    /// Whether it has cases that each pass or fail by themselves.
    pub fn is_sweep(&self) -> bool {
        self.cases.iter().any(|case| case.phase.is_some() || !case.vars.is_empty() || case.search.is_some())
    }

    fn hash_of(&self, keys: &[&str]) -> String {
        let parts = keys.iter().filter_map(|key| Some(format!("{key}={}\n", self.digests().get(*key)?)));
        text::short_hash(parts.collect::<String>(), 16)
    }

    fn workload_keys(&self) -> &'static [&'static str] {
        if self.definition.series.is_some() { &SERIES_KEYS } else { &WORKLOAD_KEYS }
    }

    /// Returns the time that it takes if every script uses all of its `timeout`.
    pub fn max_duration(&self, has_base: bool) -> Duration {
        let definition = &self.definition;
        let timeout = definition.timeout.0;
        let preparing = timeout * (u32::from(definition.setup.is_some()) + u32::from(definition.teardown.is_some()));
        let starting: Duration = definition.service.iter().map(|service| service.ready.timeout.0).sum();
        let executions = |case: &Case| case.search.as_ref().map_or(1, |search| LoadSearch::max_probes(search.loads()));
        let scripts = (definition.warmup + definition.repeat).saturating_mul(self.cases.iter().map(executions).sum());
        let starts = match definition.restart() {
            Restart::Never => 1,
            Restart::Run => definition.repeat,
            Restart::Case => scripts,
        };
        let measuring = starting.saturating_mul(starts).saturating_add(timeout.saturating_mul(scripts));
        let measuring = measuring.saturating_mul(1 + definition.retries);
        // A suspect is usually settled within three measurements, or five with the base's. Confirming one in pairs may
        // take the budget twice, and the last pair may start as that ends.
        let may_run_base = has_base && definition.compare != Compare::None;
        let measurements = match definition.compare {
            _ if definition.measure == Measure::Instructions => 8,
            Compare::None => 1,
            Compare::Auto | Compare::History if has_base => 5,
            _ => 3,
        };
        let (measurements, budget) = match definition.budget {
            Budget::Runs(runs) if may_run_base => (runs, Duration::ZERO),
            Budget::Time(time) if has_base && definition.may_pair() => (measurements, 2 * time.0),
            _ => (measurements, Duration::ZERO),
        };
        let pairing = preparing * u32::from(may_run_base) + budget;
        // A profile takes no more than one measurement of each side.
        let profiles = 2 * u32::from(may_run_base && self.cases.iter().any(|case| case.profile.is_some()));
        measuring.saturating_mul(measurements + profiles).saturating_add(preparing + pairing)
    }

    /// Finds this benchmark among another revision's, even if `include` now attaches another image or flag to it.
    pub fn counterpart<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        let namesakes = || others.iter().filter(|other| other.name == self.name);
        let same = namesakes().find(|other| other.id == self.id || other.vars == self.vars);
        same.or_else(|| {
            let lasting = self.lasting_vars();
            let mut alike = namesakes().filter(|other| match (self.identity(), other.identity()) {
                (None, None) => other.on_axes.is_some() && other.on_axes == self.on_axes,
                (None, identity) => vars::same(&vars::identifying(&self.vars, identity), &other.identifying_vars()),
                (identity, _) => vars::same(&vars::identifying(&other.vars, identity), &lasting),
            });
            // Of several that a new `identity` cannot tell apart, none is the one.
            alike.next().filter(|_| alike.next().is_none())
        })
    }

    /// Returns whether any of its cases has the command or the `series` of one of `earlier`.
    pub fn shares_work_with(&self, earlier: &Self) -> bool {
        let mut pairs = self.cases.iter().flat_map(|own| earlier.cases.iter().map(move |other| (own, other)));
        pairs.any(|(own, other)| own.workload.is_same_work(&other.workload))
    }

    /// Returns it under the names of `variant`, which is the same benchmark with other values set, so that each of its
    /// cases is compared with that one's.
    pub fn standing_for(self, variant: Self) -> Option<Self> {
        let relabel = |(own, other): (Case, Case)| Case { vars: other.vars, workload: other.workload, ..own };
        let Self { id, name, vars, on_axes, cases, .. } = variant;
        let is_match = self.config == variant.config && self.cases.len() == cases.len();
        let cases = self.cases.into_iter().zip(cases).map(relabel).collect();
        is_match.then_some(Self { id, name, vars, on_axes, cases, ..self })
    }

    /// Returns whether running it would differ at all from running `other`.
    pub fn differs_from(&self, other: &Self) -> bool {
        self.digests() != other.digests()
    }
}
