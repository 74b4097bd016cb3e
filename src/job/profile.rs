//! After a regression, profiles both sides and says where they differ. Whatever goes wrong is only a warning.

use anyhow::{Context, anyhow};

use super::revisions::Base;
use crate::{
    clients::{console, files},
    config::{case::Case, profile::Profiler},
    model::{
        failure::{Failure, Outcome},
        metric::Metric,
        profile::{FLAME_GRAPH, FOLDER, Profile},
        result::BenchResult,
        verdict::{Status, Verdict},
    },
    profile::{CallTree, Difference, flame_graph},
    run::{Profiling, Side, Site},
};

/// Our own timings of a script, which does the same work each time.
const TIMINGS: [&str; 4] = ["time", "cpu-time", "peak-memory", "time-to-ready"];

/// Gives `result` its `profile`, if a case that has a profiler regressed.
pub async fn explain(result: &mut BenchResult, site: &Site, head: &mut Side<'_>, base: &mut Base<'_, '_>) {
    let regressed = result.metrics.iter().filter(|metric| metric.gate && metric.verdict == Some(Verdict::Regressed));
    let with_case = regressed.filter_map(|metric| Some((metric, head.case(&metric.case_label())?)));
    // As ratios, half the rate is as bad as twice the time.
    let size = |metric: &Metric| metric.change.map_or(f64::INFINITY, |change| change.ln_1p().abs());
    let worst = with_case.filter(|(_, case)| case.profile.is_some()).max_by(|a, b| size(a.0).total_cmp(&size(b.0)));
    let Some((metric, case)) = worst.filter(|_| result.status == Status::Passed) else { return };

    let (case, mut warnings) = (case.clone(), Vec::new());
    console::info(format!("Profiling both sides, since {} regressed", metric.title()));
    let explanation = Explanation { result, metric, site, warnings: &mut warnings };
    match explanation.profile(&case, head, base).await {
        Ok(profile) => result.profile = Some(profile),
        Err(failure) => warnings.push(format!("there is no profile: {}", failure.summary())),
    }
    warnings.dedup();
    result.warnings.extend(warnings);
}

struct Explanation<'a> {
    result: &'a BenchResult,
    /// The one that regressed most.
    metric: &'a Metric,
    site: &'a Site,
    warnings: &'a mut Vec<String>,
}

impl Explanation<'_> {
    async fn profile(mut self, case: &Case, head: &mut Side<'_>, base: &mut Base<'_, '_>) -> Outcome<Profile> {
        if self.result.base.is_none() {
            return Err(anyhow!("this run has no base to profile; give it one with `--base`").into());
        }
        let (own, pace) = (self.at_heads_load(case)?, head.pace_of_a_case());
        let profiler = own.profile.as_ref().context("the case has no `profile` at this load")?;
        let metric = self.metric.without_phase(&self.metric.name);
        let mut tree = CallTree::new(console::masker());
        // The head is first, so that the base is not built for a profiler that does not work.
        let profiled = head.profile(Profiling { case: &own, profiler, metric, pace }, &mut tree).await;
        self.note(profiled, "profile.log")?;

        let base = base.side().await.map_err(on_the_base)?;
        let other = base.case(&case.label()).filter(|other| case.workload.continues(&other.workload));
        let other = self.at_heads_load(other.context("the base does not do the same work in this case")?)?;
        let profiler = profiler_of_base(&own, &other).unwrap_or(profiler);
        let profiled = base.profile(Profiling { case: &other, profiler, metric, pace }, &mut tree).await;
        self.note(profiled, "base/profile.log").map_err(on_the_base)?;

        let is_of_tool = |metric: &&Metric| {
            !case.results.is_empty() && !TIMINGS.contains(&metric.without_phase(&metric.name)) && case.search.is_none()
        };
        let difference = Difference::new(tree, &Vec::from_iter(self.metrics_of(case).filter(is_of_tool)))?;
        let page = flame_graph::page(&difference, &format!("{}: {}", self.result.title(), self.metric.title()));
        files::write(&self.site.results.join(&self.result.id).join(FOLDER).join(FLAME_GRAPH), page)?;
        Ok(difference.profile(self.metric.title()))
    }

    fn metrics_of(&self, case: &Case) -> impl Iterator<Item = &Metric> {
        let label = case.label();
        self.result.metrics.iter().filter(move |metric| metric.case_label() == label)
    }

    /// Returns a `search` at the highest load that the head bore, so that both sides do the same work.
    fn at_heads_load(&self, case: &Case) -> Outcome<Case> {
        let Some(search) = &case.search else { return Ok(case.clone()) };
        let found = self.metrics_of(case).find(|metric| metric.without_phase(&metric.name) == search.metric_name());
        let most = found.context("the search found no load")?.value;
        // The median of several searches may lie between two loads.
        let load = (0..search.loads()).map(|step| search.load(step)).take_while(|load| *load <= most).last();
        Ok(case.at_load(load.unwrap_or(most))?)
    }

    /// Keeps a side's warning, or points from its failure to its `log`.
    fn note(&mut self, profiled: Outcome<Option<&str>>, log: &str) -> Outcome<()> {
        let warning = profiled.map_err(|mut failure| {
            let has_output = failure.log_tail.is_some() && failure.status != Status::Cancelled;
            if let Some(last) = failure.problems.last_mut().filter(|_| has_output) {
                *last += &format!(". Its output is in `{}/{log}`", self.result.id);
            }
            failure
        })?;
        self.warnings.extend(warning.map(str::to_owned));
        Ok(())
    }
}

/// Returns the base's own profiler where the head's would not do: a script stands for `run`, and the two `run`s differ.
fn profiler_of_base<'a>(head: &Case, base: &'a Case) -> Option<&'a Profiler> {
    let is_script = |case: &Case| matches!(case.profile, Some(Profiler::Script { .. }));
    base.profile.as_ref().filter(|_| head.run != base.run && is_script(head) && is_script(base))
}

fn on_the_base(mut failure: Box<Failure>) -> Box<Failure> {
    failure.problems = vec![format!("on the base, {}", failure.summary())];
    failure
}
