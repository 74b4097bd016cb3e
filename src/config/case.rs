//! One case of a benchmark: what is run once for each set of values, in each phase.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use serde::Deserialize;

use super::{
    definition::{case_output_relative, output_relative},
    diagnostic::Mistakes,
    patterns::Pattern,
    profile::Profiler,
    search::{self, Search},
    template::{Scope, Templates, TextUse},
    values::{Env, Text},
    yaml::{self, Node},
};
use crate::{
    formats::Reading,
    model::{
        case,
        shorthand::{List, Short},
        vars::Vars,
        workload::Workload,
    },
};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub struct Case {
    #[serde(skip)]
    pub phase: Option<String>,
    #[serde(skip)]
    pub vars: Vars,
    /// With a `search`, as it is at the lowest load.
    pub run: Text,
    /// The entries of `env` that use a case's values. Only `run` gets them.
    pub env: Env,
    pub results: List<Short<Reading>>,
    pub series: Option<Text>,
    pub search: Option<Box<Search>>,
    pub profile: Option<Profiler>,
    /// It has `results: none`: it only prepares for the cases after it.
    #[serde(skip)]
    pub is_unmeasured: bool,
    /// What it measures. Compare two with [`Workload::continues`].
    #[serde(skip)]
    pub workload: Workload,
    /// Kept only if something is rendered as it runs: a `search`, or a derived metric.
    #[serde(skip)]
    pub unrendered: Option<Arc<Unrendered>>,
}

/// A case's keys as they were written, and the values that they see.
#[derive(Debug)]
pub struct Unrendered {
    pub keys: Node,
    pub scope: Scope,
}

impl Case {
    pub fn label(&self) -> String {
        case::label(self.phase.as_deref(), &self.vars)
    }

    /// Finds the mistakes that no single value shows. `node` is what it was read from.
    pub(super) fn check(&self, node: &Node, mistakes: &mut Mistakes) {
        for (index, reading) in self.results.iter().enumerate() {
            let glob = |file| output_relative(file).or(case_output_relative(file)).unwrap_or(file).to_owned();
            if let Err(message) =
                reading.check().and(reading.file.as_deref().map(glob).map(Pattern::try_from).transpose())
            {
                mistakes.push(node.place_of(&["results", &index.to_string()]).error(message));
            }
        }
        if let Some(Err((key, message))) = self.search.as_deref().map(Search::check) {
            mistakes.push(node.place_of(&["search", key]).error(message));
        }
    }

    /// Returns it as one probe of its `search`.
    pub fn at_load(&self, load: f64) -> Result<Self> {
        let (Some(search), Some(unrendered)) = (&self.search, &self.unrendered) else { return Ok(self.clone()) };
        let scope = unrendered.scope.with(&[(search.vary.clone(), search::as_value(load))].into());
        let mut mistakes = Mistakes::default();
        let node = Templates::default().render(&unrendered.keys, &scope, TextUse::Setting, &mut mistakes);
        let read: Option<Self> = yaml::read(&node, &mut mistakes);
        if let Some(mistake) = mistakes.distinct().first() {
            return Err(anyhow!("at {}={load}, {}", search.vary, mistake.message));
        }
        let Self { run, env, results, profile, .. } = read.unwrap_or_default();
        let unrendered = Some(Arc::new(Unrendered { keys: node, scope }));
        Ok(Self { run, env, results, profile, unrendered, ..self.clone() })
    }
}
