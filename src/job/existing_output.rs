//! `run --from`: judges output that a tool has already written.

use anyhow::{Result, anyhow};

use super::{
    Finished, Request,
    baselines::{Baselines, StoredBaselines},
    here,
    results_folder::ResultsFolder,
    template::ResultTemplate,
};
use crate::{
    formats::Reading,
    judge::{self, Compare, Policy, Rules, Run},
    model::{
        failure::{Completed, Failure, Outcome},
        result::BenchResult,
    },
    run::reading,
};

/// Takes `output` as the measurement of the plan's only benchmark.
pub async fn judge(request: Request<'_>, output: &[u8], reading: &Reading) -> Result<Finished> {
    let folder = ResultsFolder::claim(request.output)?;
    let (template, baselines) = (ResultTemplate::new(&request, request.git.is_dirty()), StoredBaselines::of(&request));
    super::mask_secrets(&request.resolved.benchmarks);
    let mut finished = Finished::default();
    for benchmark in &request.resolved.benchmarks {
        let rules = benchmark.definition.rules().map_err(|mistake| anyhow!(mistake))?;
        folder.clear(&benchmark.id)?;
        let blank = BenchResult {
            workload: String::new(),
            case_workloads: Vec::new(),
            fingerprint: String::new(),
            runs: 1,
            ..template.result(benchmark)
        };
        let is_compared = benchmark.definition.compare != Compare::None && baselines.is_at_hand();
        let mut completed = match read(output, reading, &rules) {
            Ok(run) => Completed::from(against_history(blank, run, &rules, is_compared.then_some(&baselines))),
            Err(failure) => Completed::from(blank).with_failure(failure),
        };
        request.accepting().apply(&request.resolved.plan, &baselines, &mut completed.result).await;
        finished.push(folder.save(completed));
    }
    Ok(finished)
}

fn read(output: &[u8], reading: &Reading, rules: &Rules) -> Outcome<Run> {
    let mut parsed =
        reading::read(output, reading).map_err(|error| Failure::invalid(vec![format!("{error:#}")], Vec::new()))?;
    if parsed.problems.is_empty() {
        parsed.problems = rules.apply(&mut parsed.metrics);
    }
    if parsed.problems.is_empty() { Ok(parsed.metrics) } else { Err(Failure::invalid(parsed.problems, parsed.metrics)) }
}

/// Returns `result` with `run` judged against history. It cannot be repeated, so a suspect stays one.
pub(super) fn against_history(
    mut result: BenchResult,
    run: Run,
    rules: &Rules,
    baselines: Option<&StoredBaselines>,
) -> BenchResult {
    let compare = if baselines.is_some() { Compare::History } else { Compare::None };
    let policy = Policy { compare, rules: rules.clone(), ..Policy::default() };
    let records = baselines.map_or(Ok(None), |baselines| baselines.records(&result, &run));
    let records = records.map_err(|warning| result.warnings.push(warning)).ok().flatten();
    let judgement = judge::conclude_once(policy, run, records);
    let result = BenchResult { runs: result.runs, ..here::judged(result.clone(), judgement) };
    match baselines {
        Some(baselines) => baselines.annotate(result, true),
        None => result,
    }
}
