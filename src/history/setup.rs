//! What two runs of one benchmark must share to be comparable: the workload and the kind of machine.

use std::collections::BTreeMap;

use serde_json::json;

use super::record::IMPORTED;
use crate::model::{result::BenchResult, text, vars};

const CORES: &str = "core count";
pub(super) const OTHER_WORKLOAD: &str = "another workload (`run`, `results`, `cases` or `series` changed)";

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Setup {
    workload: String,
    set: BTreeMap<String, String>,
    runner: String,
    instance_type: String,
    cpu: String,
    cores: usize,
    accelerators: Vec<String>,
    nodes: Option<u32>,
}

impl Setup {
    pub fn of(result: &BenchResult) -> Self {
        // Pinning a matrix axis picks a benchmark and changes nothing in it.
        let (named_by, set) = (result.identifying_vars(), result.overrides.values());
        let set = set.iter().filter(|(name, _)| !named_by.contains_key(*name));
        let mut accelerators = result.machine.accelerators.clone();
        accelerators.sort();
        Self {
            workload: result.workload.clone(),
            set: set.map(|(name, value)| (name.clone(), value.clone())).collect(),
            runner: result.runner.clone(),
            instance_type: result.overrides.instance_type.clone().unwrap_or_default(),
            cpu: result.machine.cpu.clone(),
            cores: result.machine.cores,
            accelerators,
            nodes: result.machine.nodes,
        }
    }

    /// Returns the name of `result`'s setup in the store. It must never change.
    pub fn key_of(result: &BenchResult) -> String {
        Self::key_with(result, &result.workload)
    }

    /// Returns the name that `result`'s setup would have with another workload.
    pub fn key_with(result: &BenchResult, workload: &str) -> String {
        if result.executor == IMPORTED {
            return IMPORTED.to_owned();
        }
        let Self { workload: _, set, runner, instance_type, cpu, cores, accelerators, nodes } = Self::of(result);
        let parts = json!([workload, set, runner, instance_type, cpu, cores, accelerators]);
        text::short_hash(nodes.map_or_else(|| parts.to_string(), |nodes| json!([parts, nodes]).to_string()), 12)
    }

    /// Returns whether it carries on imported history, as output read with `--from` does.
    pub fn continues_imports(&self) -> bool {
        self.workload.is_empty() && self.set.is_empty() && self.instance_type.is_empty()
    }

    pub fn differs_at_most_in_workload(&self, other: &Self) -> bool {
        *self == Self { workload: self.workload.clone(), ..other.clone() }
    }

    /// Returns whether both were asked for in the same way, whichever machine each then got.
    pub fn is_of_the_same_fleet(&self, other: &Self) -> bool {
        (&self.set, &self.runner, &self.instance_type) == (&other.set, &other.runner, &other.instance_type)
    }

    /// Describes each way in which `recorded` was different.
    pub fn differences(&self, recorded: &Self, is_same_work: bool) -> Vec<String> {
        let workload = (!is_same_work).then(|| OTHER_WORKLOAD.to_owned());
        let attributes = self.attributes().into_iter().zip(recorded.attributes()).filter(|(here, there)| here != there);
        let or_none = |text: String| if text.is_empty() { "none".to_owned() } else { text };
        let attributes =
            attributes.map(|((what, here), (_, there))| format!("{what} {} (now {})", or_none(there), or_none(here)));
        workload.into_iter().chain(attributes).collect()
    }

    /// Describes it in a few words, for telling the series of one benchmark apart.
    pub fn label(&self) -> String {
        let attributes = self.attributes().into_iter().filter(|(_, value)| !value.is_empty() && value != "default");
        let words = attributes.map(|(what, value)| if what == CORES { text::count(self.cores, "core") } else { value });
        words.collect::<Vec<_>>().join(", ")
    }

    fn attributes(&self) -> [(&'static str, String); 7] {
        let set = self.set.iter().map(|(name, value)| (name.clone(), value.as_str().into())).collect();
        let devices = self.accelerators.chunk_by(|one, other| one == other);
        let devices: Vec<_> = devices.map(|same| format!("{} × {}", same.len(), same[0])).collect();
        [
            ("runner", self.runner.clone()),
            ("instance type", self.instance_type.clone()),
            ("CPU", self.cpu.clone()),
            (CORES, if self.cores == 0 { String::new() } else { self.cores.to_string() }),
            ("accelerators", devices.join(" + ")),
            ("allocation", self.nodes.map(|nodes| text::count(nodes as usize, "node")).unwrap_or_default()),
            ("overrides", vars::label(&set)),
        ]
    }
}
