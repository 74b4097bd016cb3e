//! A plan and its matrix as a job's outputs, within GitHub's and Linux's limits.

use std::{collections::HashSet, mem::take};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use super::{EntryDetails, MAX_PACKED_NOTICES, Matrix, MatrixEntry, Plan, PlannedBenchmark};
use crate::model::packed;

/// Linux refuses a variable of 128 KiB, its name included.
const MAX_INPUT_BYTES: usize = 127 * 1024;

/// GitHub allows a job 1 MB of outputs, counted in UTF-16. The rest is for the short ones.
const MAX_OUTPUT_BYTES: usize = 499_000;

const SPLIT_IT: &str = "split it over several workflows with `tag` or `paths`";

/// An entry as a workflow sees it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
struct WrittenEntry {
    #[serde(flatten)]
    entry: MatrixEntry,
    /// Where there is no room to list them, the ids after the first, packed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    more_benchmarks: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct WrittenMatrix {
    include: Vec<WrittenEntry>,
}

impl WrittenEntry {
    /// Returns its size as `toJSON(matrix)` gives it to a step.
    fn input_bytes(&self) -> Result<usize> {
        Ok(serde_json::to_string_pretty(self)?.len())
    }

    fn abridge(&mut self) -> Result<()> {
        let more = self.entry.benchmarks.get(1..).unwrap_or_default();
        let packed = packed::pack(&more)?;
        if packed.len() < more.iter().map(String::len).sum() {
            self.entry.benchmarks.truncate(1);
            self.more_benchmarks = Some(packed);
        }
        Ok(())
    }

    fn whole(mut self) -> Result<MatrixEntry> {
        if let Some(more) = &self.more_benchmarks {
            self.entry.benchmarks.extend(packed::unpack::<Vec<String>>(more)?);
        }
        Ok(self.entry)
    }
}

impl WrittenMatrix {
    fn of(matrix: &Matrix) -> Result<Self> {
        let plain = |entry: &MatrixEntry| WrittenEntry { entry: entry.clone(), more_benchmarks: None };
        let mut written = Self { include: matrix.include.iter().map(plain).collect() };
        let crowds_out_the_plan = written.bytes()? + MAX_INPUT_BYTES > MAX_OUTPUT_BYTES;
        for entry in &mut written.include {
            if crowds_out_the_plan || entry.input_bytes()? > MAX_INPUT_BYTES {
                entry.abridge()?;
            }
        }
        Ok(written)
    }

    fn bytes(&self) -> Result<usize> {
        Ok(serde_json::to_string(self)?.len())
    }
}

impl Serialize for Matrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        WrittenMatrix::of(self).map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Matrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let entries = WrittenMatrix::deserialize(deserializer)?.include.into_iter().map(WrittenEntry::whole);
        Ok(Self { include: entries.collect::<Result<_>>().map_err(de::Error::custom)? })
    }
}

impl MatrixEntry {
    /// Reads `--job`.
    pub fn parse(json: &str) -> Result<Self> {
        let entry = serde_json::from_str::<WrittenEntry>(json).ok().and_then(|written| written.whole().ok());
        entry
            .filter(|entry| !entry.id.is_empty() && !entry.benchmarks.is_empty())
            .context("`--job` is not an entry of the plan's matrix; in a workflow, pass `${{ toJSON(matrix) }}`")
    }
}

/// What the `plan` output holds.
#[derive(Serialize, Deserialize)]
struct PackedPlan {
    #[serde(flatten)]
    plan: Plan,
    /// In a very large plan, these stand for the matrix and for the benchmarks in it. The details lie unpacked beside
    /// each entry, since what is compressed once cannot be again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    entries: Vec<(MatrixEntry, Option<EntryDetails>)>,
}

impl PackedPlan {
    fn drop_unaffected(&mut self) {
        let Plan { skipped, notices, notes, .. } = &mut self.plan;
        skipped.retain(|skipped| !skipped.unaffected);
        if notices.len() > MAX_PACKED_NOTICES {
            let count = notices.len();
            notes.push(format!(
                "Of {count} notices on what is gone or loosened, the plan's summary has those not here."
            ));
            notices.truncate(MAX_PACKED_NOTICES);
        }
    }

    fn drop_descriptions(&mut self) {
        for planned in &mut self.plan.benchmarks {
            let (id, problem) = (take(&mut planned.id), planned.problem.take());
            *planned = PlannedBenchmark { id, problem, ..PlannedBenchmark::default() };
        }
    }

    fn list_each_once(&mut self) {
        let entries = take(&mut self.plan.matrix.include);
        let listed: HashSet<_> = entries.iter().flat_map(|entry| &entry.benchmarks).collect();
        self.plan.benchmarks.retain(|planned| planned.problem.is_some() || !listed.contains(&planned.id));
        let opened = |entry: MatrixEntry| match packed::unpack(&entry.details) {
            Ok(details) => (MatrixEntry { details: String::new(), ..entry }, Some(details)),
            Err(_) => (entry, None),
        };
        self.entries = entries.into_iter().map(opened).collect();
    }

    fn whole(self) -> Result<Plan> {
        let Self { mut plan, entries } = self;
        let known: HashSet<_> = plan.benchmarks.iter().map(|planned| planned.id.clone()).collect();
        for (mut entry, details) in entries {
            entry.details = details.map_or(Ok(entry.details), |details| packed::pack(&details))?;
            let ids = entry.benchmarks.iter().filter(|id| !known.contains(*id));
            plan.benchmarks.extend(ids.map(|id| PlannedBenchmark { id: id.clone(), ..PlannedBenchmark::default() }));
            plan.matrix.include.push(entry);
        }
        Ok(plan)
    }
}

impl Plan {
    /// Packs the plan as a job's output. If it is too large, descriptions are dropped, but never a benchmark that is
    /// due. Fails if a workflow could not pass on the plan, its matrix or one of the entries.
    pub fn pack(&self) -> Result<String> {
        let matrix = WrittenMatrix::of(&self.matrix)?;
        for written in &matrix.include {
            let MatrixEntry { name, runner, .. } = &written.entry;
            ensure!(
                written.input_bytes()? <= MAX_INPUT_BYTES,
                "the job `{name}` does not fit the 128 KiB of an action's input; \
                 raise `max-jobs` of the runner `{runner}`, or {SPLIT_IT}"
            );
        }
        let room = MAX_OUTPUT_BYTES.saturating_sub(matrix.bytes()?).min(MAX_INPUT_BYTES);
        let mut reduced = PackedPlan { plan: self.clone(), entries: Vec::new() };
        let reductions: [fn(&mut PackedPlan); 4] =
            [|_| (), PackedPlan::drop_unaffected, PackedPlan::drop_descriptions, PackedPlan::list_each_once];
        for reduce in reductions {
            reduce(&mut reduced);
            let text = packed::pack(&reduced)?;
            if text.len() <= room {
                return Ok(text);
            }
        }
        let limit = if room < MAX_INPUT_BYTES { "1 MB of a job's outputs" } else { "128 KiB of an action's input" };
        bail!("a plan of {} benchmarks does not fit the {limit}; {SPLIT_IT}", self.benchmarks.len())
    }

    /// Reads the `plan` output, or what `plan --json` prints.
    pub fn parse(text: &str) -> Result<Self> {
        if packed::is_packed(text) {
            let plan = packed::unpack(text).and_then(PackedPlan::whole);
            return plan.context("the plan is cut short or changed; pass the `plan` output as it is");
        }
        let json: serde_json::Value = serde_json::from_str(text).unwrap_or_default();
        if json.get("benchmarks").is_none() {
            bail!("this is not a plan; pass the `plan` output of the plan step, or a file from `plan --json`");
        }
        serde_json::from_value(json).context("the plan is not as `plan --json` prints it")
    }
}
