//! What a report accepts, beyond what its results say.

use crate::{
    cli::Context,
    model::{
        acceptance::{self, Acceptance},
        notice::Notice,
        plan::Plan,
        result::BenchResult,
    },
    publish::report_target::ReportTarget,
};

#[derive(Default)]
pub struct Settled {
    /// The label that would accept, if there is a regression and the base names one.
    pub label: Option<String>,
    pub notices: Vec<Notice>,
}

/// Marks the regressions in `results` that `flags`, the plan or the pull request accept.
pub async fn settle(
    context: &Context,
    target: &ReportTarget,
    plan: Option<&Plan>,
    flags: &[Acceptance],
    results: &mut [BenchResult],
) -> Settled {
    let (sources, is_untrusted) = (context.sources(), target.origin.untrusted);
    let mut acceptances = sources.of_flags(flags);
    let mut notices = acceptance::unknown(&acceptances, results.iter().map(BenchResult::names));
    if is_untrusted {
        acceptance::withdraw(results, |_| true);
    } else {
        acceptances.extend(plan.iter().flat_map(|plan| &plan.acceptances).cloned());
    }
    notices.extend(acceptance::unmatched(&acceptances, results));
    results.iter_mut().for_each(|result| acceptance::apply(&acceptances, result));

    let worse =
        || results.iter().flat_map(|it| it.metrics.iter().filter(|it| it.is_worse()).map(move |worse| (it, worse)));
    let mut label = None;
    match (target.pull_request, context.actions.as_ref()) {
        (Some(number), Some(actions)) if worse().next().is_some() => {
            let pull_request = match &actions.event.pull_request {
                Some(of_event) => Some(of_event.clone()),
                None => sources.pull_request(number).await,
            };
            let Some(pull_request) = pull_request else { return Settled { label, notices } };
            if is_untrusted && !pull_request.is_from_fork(&actions.repository) {
                let (base, head) = (&pull_request.base.sha, &pull_request.head.sha);
                acceptances.extend(sources.of_pull_request(&pull_request, base, head).or_warn());
            }
            if let Some(now) = sources.label_on(&pull_request).await {
                now.update(&mut acceptances);
                acceptance::withdraw(results, |it| {
                    now.is_on == Some(false) && it.is_some_and(Acceptance::is_own_label)
                });
                label = Some(now.name);
            }
        }
        // The job that planned may not have been allowed to ask.
        (None, Some(_)) if !is_untrusted && matches!(target.event.as_str(), "push" | "merge_group") => {
            let unaccepted = worse().find(|(_, metric)| metric.gate && !metric.accepted);
            if let Some((base, head)) = unaccepted.and_then(|(it, _)| it.base.as_ref().zip(it.commit.as_ref())) {
                acceptances.extend(sources.landed(base, head, base).await.or_warn());
            }
        }
        _ => {}
    }
    results.iter_mut().for_each(|result| acceptance::apply(&acceptances, result));
    Settled { label, notices }
}
