//! The hashes that say what a benchmark and each of its cases measure. Records keep them, so how they are made must
//! never change: a new key enters only where it is set.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hasher},
};

use indexmap::IndexSet;
use serde_json::{Value, json};

use super::{definition::Definition, measure::Measure, service::Restart, yaml::Node};
use crate::model::{text, workload::Workload};

/// What all of a benchmark's cases measure alike.
#[derive(Debug)]
pub struct Shared {
    /// The options of its `suite` and the allocation that sizes it.
    suite: Value,
    /// How its services are cooled between runs.
    reset: Value,
    measure: Value,
}

impl Shared {
    /// `node` is what `definition` was read from.
    pub fn of(definition: &Definition, node: &Node) -> Self {
        let suite = node.get("suite").zip(definition.slurm.as_ref()).map_or(Value::Null, |(suite, slurm)| {
            json!([suite.text().map_or_else(|| suite.canonical(), |name| json!({"name": name})), slurm.shape()])
        });
        let restart = match definition.restart() {
            Restart::Never => None,
            Restart::Run => Some("run"),
            Restart::Case => Some("case"),
        };
        let resets: Vec<_> = definition.service.iter().filter_map(|it| Some(it.reset.as_ref()?.trim())).collect();
        let reset = if resets.is_empty() && restart.is_none() { Value::Null } else { json!([resets, restart]) };
        let measure = if definition.measure == Measure::Time { Value::Null } else { canonical(node, "measure") };
        Self { suite, reset, measure }
    }

    pub fn workload_of(&self, case: &Node) -> Workload {
        let hash = |mut parts: Vec<Value>| {
            parts.extend([canonical(case, "search"), self.reset.clone()].into_iter().filter(|part| !part.is_null()));
            text::short_hash(serde_json::to_vec(&parts).expect("JSON values serialize"), 16)
        };
        let series = Some(canonical(case, "series")).filter(|series| !series.is_null());
        Workload {
            command: hash(vec![canonical(case, "run"), readings(case), self.suite.clone()]),
            series: series.map(|series| hash(vec![series, self.suite.clone()])),
        }
    }

    /// Returns a hash of each key of the workload, and one of all else that affects a run. `nodes` are those of the
    /// `cases`, and `wrapped` is the team's own file.
    pub fn digests(
        &self,
        node: &Node,
        cases: &[(String, bool)],
        nodes: &[Node],
        wrapped: Option<&Node>,
    ) -> BTreeMap<String, String> {
        // Each distinct value once, so that adding a case changes `run` only if the script differs in it.
        let across_cases =
            |read: &dyn Fn(&Node) -> Value| Value::from_iter(IndexSet::<_>::from_iter(nodes.iter().map(read)));
        let where_set = |key| match nodes.iter().any(|case| !canonical(case, key).is_null()) {
            true => across_cases(&|case| canonical(case, key)),
            false => Value::Null,
        };
        // The rest is never stored, so it can do with a quicker hash.
        let mut rest = DefaultHasher::new();
        node.hash_contents(&mut rest, &["run", "results", "suite", "watch", "tags", "views"]);
        nodes.iter().filter_map(|case| case.get("env")).chain(wrapped).for_each(|it| it.hash_contents(&mut rest, &[]));
        cases.iter().for_each(|(_, is_unmeasured)| rest.write_u8((*is_unmeasured).into()));
        let parts = [
            ("run", across_cases(&|case| canonical(case, "run"))),
            ("results", across_cases(&readings)),
            ("series", where_set("series")),
            ("search", where_set("search")),
            ("cases", cases.iter().map(|(label, _)| label.as_str()).collect()),
            ("suite", self.suite.clone()),
            ("reset", self.reset.clone()),
            ("measure", self.measure.clone()),
            ("rest", rest.finish().into()),
        ];
        let set = parts.into_iter().filter(|(_, value)| !value.is_null());
        set.map(|(key, value)| (key.to_owned(), text::short_hash(value.to_string(), 16))).collect()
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
