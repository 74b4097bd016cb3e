//! Carries out a case's `search`.

use std::collections::HashMap;

use anyhow::anyhow;

use super::{
    readings::CaseOutput,
    session::{Purpose, Session},
};
use crate::{
    clients::console,
    config::search::Search,
    judge::{
        self, Rules,
        search::{LoadSearch, Step},
    },
    model::{
        failure::{Failure, Outcome},
        metric::{Better, Metric},
        unit,
        verdict::{Status, Verdict},
    },
};

/// Returns the highest load within the limits as a metric, and the other metrics at that load.
pub async fn run(session: &mut Session<'_, '_>, index: usize, search: &Search) -> Outcome<CaseOutput> {
    let (side, limits) = (session.side, search.limits().map_err(|mistake| anyhow!(mistake))?);
    let (case, mut state) = (&side.benchmark.cases[index], LoadSearch::among(search.loads()));
    let (mut passed, mut refusal, mut seconds) = (HashMap::<_, Vec<_>>::new(), None, 0.0);
    let at = |load| format!("{}={}", search.vary, search.load(load));
    let found = loop {
        let load = match state.next() {
            Step::Probe(load) => load,
            Step::Found(found) => break found,
        };
        let answer = match session.execute(index, Purpose::Probe(search.load(load))).await {
            Err(failure) if failure.status == Status::Cancelled || session.is_broken() => return Err(failure),
            Err(failure) => {
                side.ledger.borrow_mut().note_setback(case, &failure, &format!("{} counts as too high", at(load)));
                Err(failure)
            }
            Ok(output) => {
                seconds += output.usage.seconds;
                missed_limit(&limits, &output.metrics)?
                    .map_or(Ok(output.metrics), |why| Err(Failure::new(Status::Failed, why)))
            }
        };
        if !side.is_quiet {
            console::info(format!(
                "{}: {}",
                at(load),
                answer.as_ref().map_or_else(|it| it.summary(), |_| "within the limits".into())
            ));
        }
        state.observe(load, answer.is_ok());
        match answer {
            Ok(metrics) => passed.entry(load).or_default().push(metrics),
            Err(failure) if load == 0 => refusal = Some(failure),
            Err(_) => {}
        }
    };
    let Some(highest) = found else {
        let mut failure = refusal.unwrap_or_default();
        failure.problems = vec![format!("even the lowest load, {}, fails: {}", at(0), failure.summary())];
        return Err(failure);
    };
    if highest + 1 == search.loads() {
        let warning = format!("the highest load, {}, is within the limits, so more may be; raise `to`", at(highest));
        side.ledger.borrow_mut().warn(case, &warning);
    }
    let most = Metric::new(search.metric_name(), search.load(highest), "").better(Better::Higher).headline();
    // They are from another load whenever the search ends elsewhere, so they gate only if a rule says so.
    let at_that_load = judge::merge(&passed.remove(&highest).unwrap_or_default());
    let mut metrics = vec![most.in_case(case.phase.as_deref(), &case.vars)];
    metrics.extend(at_that_load.into_iter().map(|metric| Metric { gate: false, ..metric }));
    let mut output = CaseOutput { metrics, ..CaseOutput::default() };
    output.usage.seconds = seconds;
    Ok(output)
}

/// Says which of the `limits` a probe's `metrics` miss. It fails if the limits do not fit them.
fn missed_limit(limits: &Rules, metrics: &[Metric]) -> Outcome<Option<String>> {
    let mut metrics: Vec<_> = metrics.iter().map(|metric| Metric { gate: false, ..metric.clone() }).collect();
    let problems = limits.apply(&mut metrics);
    if !problems.is_empty() {
        return Err(Failure::invalid(
            problems.iter().map(|it| it.replace("`metrics`", "`within`")).collect(),
            Vec::new(),
        ));
    }
    limits.check_bounds(&mut metrics);
    let missed = metrics.iter().find(|metric| metric.verdict == Some(Verdict::OutOfBounds));
    Ok(missed.map(|it| {
        format!("`{}` is {}, {}", it.name, unit::display(it.value, &it.unit), it.note.as_deref().unwrap_or_default())
    }))
}
