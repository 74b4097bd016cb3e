//! `diff`: judges two sets of results that exist already. No I/O.

use anyhow::{Result, anyhow, ensure};
use indexmap::IndexMap;

use crate::{
    judge::{self, Rule, Rules, Threshold},
    model::{
        metric::{Baseline, Metric, Source, median},
        reason::Reason,
        result::{BenchResult, VERSION},
        secrets::Masker,
        text,
        verdict::{NotCompared, Status, Verdict},
    },
};

/// What the flags say of the metrics.
pub struct Choices {
    /// In place of each metric's own.
    pub threshold: Option<Threshold>,
    /// Globs of the only metrics that gate.
    pub gating: Vec<String>,
    /// Globs of the metrics that have no noise.
    pub exact: Vec<String>,
}

pub struct Diff {
    pub result: BenchResult,
    /// The metrics that only the old side has.
    pub gone: Vec<Metric>,
}

/// Compares each of the `new` benchmarks with the old one of its id; or, if there is one a side, those two.
pub fn compare(old: &[BenchResult], new: &[BenchResult], choices: &Choices) -> Result<Diff> {
    let mut result = BenchResult { version: VERSION, id: "diff".into(), name: "diff".into(), ..BenchResult::default() };
    for (side, one) in old.iter().map(|one| ("old", one)).chain(new.iter().map(|one| ("new", one))) {
        result.warnings.extend(
            one.warnings
                .iter()
                .filter(|_| one.workload.is_empty())
                .map(|warning| format!("{}: {warning}", one.title())),
        );
        if one.status != Status::Passed {
            result.status = result.status.max(one.status);
            let (title, problems) = (one.title(), one.problems.join("; "));
            result.problems.push(format!("the {side} `{title}` has the status `{}`: {problems}", one.status));
        }
    }
    let is_single = old.len() == 1 && new.len() == 1;
    let is_broken =
        |id: &str| old.iter().chain(new).any(|it| it.status != Status::Passed && (is_single || it.id == id));
    let [old, new] = [old, new].map(|side| Vec::from_iter(side.iter().filter(|it| !is_broken(&it.id))));
    if new.is_empty() {
        return Ok(Diff { result, gone: Vec::new() });
    }

    let named = |owner: &BenchResult, metric: &Metric| {
        let name = if is_single { metric.name.clone() } else { format!("{}/{}", owner.title(), metric.name) };
        sampled(name, metric)
    };
    let mut gone = Vec::new();
    for new in &new {
        let old = old.iter().find(|old| is_single || old.id == new.id);
        let mut metrics: Vec<_> = new.metrics.iter().map(|metric| named(new, metric)).collect();
        if let Some(old) = old {
            result.warnings.extend(differences(old, new));
            for (earlier, heir) in
                old.metrics.iter().zip(judge::successors(&old.metrics, &new.metrics, &Masker::default()))
            {
                match heir {
                    Some(heir) => set_baseline(&mut metrics[heir], named(old, earlier)),
                    None => gone.push(named(old, earlier)),
                }
            }
        }
        result.metrics.extend(metrics);
    }
    for old in old.iter().filter(|old| !is_single && new.iter().all(|new| new.id != old.id)) {
        gone.extend(old.metrics.iter().map(|metric| named(old, metric)));
    }
    if !gone.is_empty() {
        result.warnings.push(format!("only the old side has {}", text::quoted_list(gone.iter().map(Metric::title))));
    }
    result.gone = gone.iter().filter(|metric| metric.gate).map(Metric::title).collect();
    judge_all(&mut result, choices)?;
    Ok(Diff { result, gone })
}

/// Returns the metric as its samples alone, without what an earlier comparison said of it.
fn sampled(name: String, metric: &Metric) -> Metric {
    let samples = if metric.samples.is_empty() { vec![metric.value] } else { metric.samples.clone() };
    let Metric { origin, case, unit, better, gate, threshold, .. } = metric.clone();
    Metric {
        name,
        origin,
        case,
        unit,
        better,
        gate,
        threshold,
        value: median(&samples),
        samples,
        verdict: Some(Verdict::New),
        ..Metric::default()
    }
}

fn set_baseline(metric: &mut Metric, old: Metric) {
    if old.unit == metric.unit {
        metric.baseline = Some(Baseline { from: Source::Unpaired, value: old.value, samples: old.samples });
        metric.verdict = None;
    } else {
        metric.verdict = Some(Verdict::Incomparable);
        metric.note = Some(Reason::UnitChanged { from: old.unit, to: metric.unit.clone() }.to_string());
    }
}

/// Says what else differs between two results, which may be just what the user is comparing.
fn differences(old: &BenchResult, new: &BenchResult) -> Option<String> {
    if !new.workload.is_empty() && old.started == new.started {
        return Some(format!("both sides have one and the same run of `{}`, so it cannot differ", new.title()));
    }
    let is_known = !old.workload.is_empty() && !new.workload.is_empty();
    let differing = [("workload", old.workload != new.workload), ("machine", old.machine != new.machine)];
    let differing: Vec<_> = differing.into_iter().filter_map(|(what, differs)| differs.then_some(what)).collect();
    (is_known && !differing.is_empty())
        .then(|| format!("the two sides of `{}` differ in {}", new.title(), differing.join(" and ")))
}

fn judge_all(result: &mut BenchResult, choices: &Choices) -> Result<()> {
    let is_gating = matcher("--metric", &choices.gating, &result.metrics)?;
    let is_exact = matcher("--exact", &choices.exact, &result.metrics)?;
    // Only an exact metric can have been given 0%.
    let is_exact = |metric: &Metric| is_exact(metric) || choices.threshold.is_none() && metric.threshold == Some(0.0);
    for metric in &mut result.metrics {
        metric.threshold = Some(choices.threshold.unwrap_or_else(|| Threshold::of(metric)).fraction());
        metric.gate =
            metric.better.is_some() && if choices.gating.is_empty() { metric.gate } else { is_gating(metric) };
        ensure!(
            !metric.gate || metric.threshold != Some(0.0) || is_exact(metric),
            "noise alone crosses a threshold of 0%; raise it, or name `{}` with `--exact` if it has none",
            metric.name
        );
    }
    let has_too_few = judge::judge_unpaired(&mut result.metrics, is_exact);
    result.verdict = judge::overall(&result.metrics);
    let gating = || result.metrics.iter().filter(|metric| metric.gate);
    result.not_compared = if gating().next().is_none() {
        Some(NotCompared::NothingGates)
    } else if gating().any(|metric| metric.verdict == Some(Verdict::Incomparable)) {
        Some(NotCompared::Incomparable)
    } else if gating().all(|metric| metric.baseline.is_none()) {
        Some(NotCompared::NothingInCommon)
    } else {
        has_too_few.then_some(NotCompared::TooFewSamples)
    };
    Ok(())
}

/// Returns a test for whether one of `globs` names a metric, as a key of `metrics:` would. Each must name one.
fn matcher(flag: &str, globs: &[String], metrics: &[Metric]) -> Result<impl Fn(&Metric) -> bool + use<>> {
    let mut all = Vec::new();
    for glob in globs {
        let rule = IndexMap::from([(glob.clone(), Rule { exact: Some(true), ..Rule::default() })]);
        let rules = Rules::new(&rule, None).map_err(|mistake| anyhow!(mistake))?;
        let known = || metrics.iter().take(20).map(|metric| metric.name.as_str());
        ensure!(
            metrics.iter().any(|metric| rules.is_exact(metric)),
            "`{flag} {glob}` names no metric; {}",
            text::suggest(glob, known())
        );
        all.push(rules);
    }
    Ok(move |metric: &Metric| all.iter().any(|rules| rules.is_exact(metric)))
}
