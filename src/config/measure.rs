//! The `measure` key, and what rules out a count of instructions or a duet.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{case::Case, definition::Definition, runner::Runner};
use crate::judge::Compare;

/// Each side is counted up to three times, and once more if it turns out to fork.
const RUNS_TO_COUNT: u32 = 8;

/// One pair in turn, and one duet.
const RUNS_FOR_A_DUET: u32 = 4;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Measure {
    /// The time by the clock, or what `results` reads.
    #[default]
    Time,
    /// The instructions of the script and all that it starts, which other load does not change.
    Instructions,
}

/// The key at fault, what is wrong, and the way out.
pub type Conflict = (&'static str, String, &'static str);

/// Returns what is wrong with how `definition` is to be measured on the runner of this name.
pub fn conflict(definition: &Definition, cases: &[Case], name: &str, runner: &Runner) -> Option<Conflict> {
    let (is_counted, is_duet) = (definition.measure == Measure::Instructions, definition.compare == Compare::Duet);
    if let Some(why) = is_counted.then(|| obstacle_to_counting(definition, cases)).flatten() {
        return Some(("measure", format!("instructions cannot be counted here: {why}"), "remove one of the two"));
    }
    if let Some(why) = is_duet.then(|| obstacle_to_duet(definition, cases, name, runner)).flatten() {
        let help = "use `compare: auto`, with `budget: 10 runs` if each run is expensive";
        return Some(("compare", format!("this cannot run as a duet: {why}"), help));
    }
    let least = match definition.repeat {
        repeat if is_counted => RUNS_TO_COUNT * repeat,
        _ if is_duet => RUNS_FOR_A_DUET,
        repeat => repeat,
    };
    let runs = definition.budget.runs().filter(|runs| *runs < least)?;
    Some(("budget", format!("this benchmark takes at least {least} runs, and its `budget` has {runs}"), "raise it"))
}

fn obstacle_to_counting(definition: &Definition, cases: &[Case]) -> Option<&'static str> {
    if cases.iter().any(|case| case.search.is_some()) {
        Some("a `search` would see runs that counting has slowed down")
    } else if cases.iter().any(|case| !case.results.is_empty()) {
        Some("`results` would read the figures of a run that counting has slowed down")
    } else if !definition.service.is_empty() {
        Some("the work of a `service` would not be in the count")
    } else if has_tasks(definition) {
        Some("the work of Slurm's tasks would not be in the count")
    } else {
        (definition.compare == Compare::Duet).then_some("a count has no noise for a duet to remove")
    }
}

pub fn obstacle_to_duet(definition: &Definition, cases: &[Case], name: &str, runner: &Runner) -> Option<&'static str> {
    let is_for_gpus = |label: &str| label.to_lowercase().split(['-', '_']).any(|word| word == "gpu");
    let visible = definition.env.iter().find(|(name, _)| name.ends_with("_VISIBLE_DEVICES"));
    let has_gpu = match (&definition.container, visible) {
        _ if definition.slurm.as_ref().is_some_and(|slurm| slurm.gpus_per_node > Some(0)) => true,
        (Some(container), _) => !container.devices.is_empty(),
        (None, Some((_, devices))) => !matches!(devices.trim(), "" | "-1"),
        (None, None) => is_for_gpus(name) || runner.labels.iter().any(|label| is_for_gpus(label)),
    };
    if !definition.service.is_empty() {
        Some("a `service` does its work outside the shared core, and the two sides' would want one port")
    } else if cases.iter().any(|case| case.search.is_some()) {
        Some("the two sides of a `search` would try different loads")
    } else if has_gpu {
        Some("a GPU or another device is not shared evenly, as a core is")
    } else {
        has_tasks(definition).then_some("Slurm's tasks do their work outside the shared core")
    }
}

fn has_tasks(definition: &Definition) -> bool {
    definition.suite.is_some() || definition.slurm.as_ref().is_some_and(|slurm| slurm.each_task == Some(true))
}
