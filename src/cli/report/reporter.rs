//! The steps of a report, in order. Once the results are read, no step's failure stops another.

use std::path::Path;

use anyhow::{Context as _, Result};
use indexmap::IndexSet;

use super::{Publishing, accepting, set_outputs};
use crate::{
    cli::{Context, read_plan},
    clients::{
        actions::{self, Actions, event::WorkflowRun},
        console, files,
        github::GitHub,
    },
    image::stage,
    model::{acceptance::Acceptance, error::Exit, packed, plan::Plan, result::BenchResult, text, verdict::Status},
    publish::{
        Publication, check_run,
        comment::{self, Comment, CommentPolicy},
        job_timeouts::{self, ReportedFrom},
        notify, report_step,
        report_target::{self, ReportTarget},
        stores,
    },
    report::{
        Origin, Report, findings,
        folder::{self, FoundResult, Trust},
        markdown::{self, Destination},
        merge,
        messages::Message,
        notices::{self, KeptNotices},
        pivot::svg,
    },
};

/// Our own limit, the same as on a benchmark file.
const MAX_TEMPLATE_BYTES: u64 = 1 << 20;

pub struct Reporter<'a> {
    pub context: &'a Context,
    pub flags: &'a Publishing,
    pub accept: &'a [Acceptance],
    pub folder: &'a Path,
    pub dry_run: bool,
    /// Outside Actions, the report goes to standard output.
    pub prints: bool,
    pub from: ReportedFrom,
}

impl Reporter<'_> {
    /// Reports on those of this run's results that are `wanted`.
    pub async fn own(&self, plan: Option<&Plan>, wanted: impl Fn(&FoundResult) -> bool) -> Result<Exit> {
        let Context { actions, git, .. } = self.context;
        let mut target = ReportTarget::of(actions.as_ref(), git, plan, self.flags.title.clone());
        let mut found = folder::read(self.folder, if target.origin.untrusted { Trust::Foreign } else { Trust::Own })?;
        found.retain(wanted);
        target.suite = match plan {
            Some(plan) => Some(plan.suite.clone()),
            // An image that failed to be staged has a result, and says nothing of what was to run on it.
            None => found.iter().any(|found| found.result.id != stage::FOLDER).then(|| suite_in(self.folder)),
        };
        self.report(found, plan, &target).await
    }

    /// Brings the results of a pull request's finished run to that pull request.
    pub async fn relay(&self, actions: &Actions, run: &WorkflowRun, plan: Option<&str>) -> Result<Exit> {
        if matches!(run.conclusion.as_deref(), Some("cancelled" | "skipped")) {
            console::info("That run was cancelled or skipped, so there is nothing to report.");
            return Ok(Exit::Success);
        }
        let usable = plan.filter(|plan| packed::is_packed(plan) || folder::is_plain_file(Path::new(plan)));
        if usable != plan {
            console::info("The plan is missing or is not a plain file, so the report goes without it.");
        }
        let plan = usable.map(read_plan).transpose()?;
        let found = folder::read(self.folder, Trust::Foreign)?;
        if found.is_empty()
            && plan.is_none()
            && notices::read(self.folder).is_empty()
            && run.conclusion.as_deref() == Some("success")
        {
            console::info("That run passed without running a benchmark, so there is nothing to report.");
            return Ok(Exit::Success);
        }
        let mut target = ReportTarget::relayed(actions, &self.context.git, run, self.flags.title.clone());
        let token = self.context.token.as_ref().context("finding the pull request takes a token; set GITHUB_TOKEN")?;
        let claimed = plan.as_ref().and_then(|plan| Some(plan.pull_request.as_ref()?.number));
        let number = report_target::pull_request_of(&GitHub::new(actions, token)?, run, claimed).await;
        let exit = report_step(number.map(|number| target.pull_request = number));
        Ok(exit.and(self.report(found, plan.as_ref(), &target).await?))
    }

    async fn report(&self, found: Vec<FoundResult>, plan: Option<&Plan>, target: &ReportTarget) -> Result<Exit> {
        let Self { context, flags, folder, dry_run, .. } = *self;
        if plan.is_some_and(|plan| asks_for_no_run(plan, context.actions.as_ref()))
            && let Some(url) = comment::of_failed_run(context.actions.as_ref(), context.token.as_ref(), target).await?
        {
            console::error(format!("nothing ran this time, and the last run of this commit failed: {url}"));
            return set_outputs(Some(Status::Failed), &[], folder).map(|()| Exit::Check);
        }
        if plan.is_some_and(|plan| plan.idle) {
            console::info("The event asked for no run, so there is nothing to report.");
            return set_outputs(Some(Status::Passed), &[], folder).map(|()| Exit::Success);
        }
        let project = context.project();
        if let Ok(project) = &project {
            notify::mask_secrets(&project.notify);
        }
        let mut kept = if plan.is_none() { notices::read(folder) } else { Vec::new() };
        let commits = notices::retain_current(&mut kept, &found, &target.commits, &target.runs);
        let mut merged = merge::merge(found, plan, &commits, &target.runs);
        let run_went_on = match context.actions.as_ref().zip(context.token.as_ref()) {
            Some((actions, token)) => job_timeouts::mark(actions, token, self.from, plan, &mut merged.results).await,
            None => false,
        };
        mask(&mut merged.results);
        let settled = accepting::settle(context, target, plan, self.accept, &mut merged.results).await;
        let nothing_due = Plan::default();
        let is_nothing_due = merged.results.is_empty() && !kept.is_empty() && kept.iter().all(|kept| kept.nothing_due);
        let of_runs = kept.into_iter().flat_map(|KeptNotices { notices, .. }| notices);
        let of_plan = plan.iter().flat_map(|plan| plan.notices.clone());
        let notices: IndexSet<_> = of_plan.chain(of_runs).chain(settled.notices).collect();
        let report = Report {
            results: &merged.results,
            plan: plan.or(is_nothing_due.then_some(&nothing_due)),
            notices: &Vec::from_iter(notices),
            views: &project.as_ref().map(|project| project.views.to_vec()).unwrap_or_default(),
            stale: merged.stale,
            origin: Origin { run_went_on, ..target.origin_of(&merged.results) },
            fail_on: flags.fail_on,
            accepting_label: settled.label,
        };
        let publication = Publication {
            report: &report,
            target,
            folder,
            folders: &merged.folders,
            git: &context.git,
            actions: context.actions.as_ref(),
            token: context.token.as_ref(),
            dry_run,
        };

        let mut exit = if report.fails(flags.fail_on) { Exit::Check } else { Exit::Success };
        exit = exit.and(report_step(set_outputs(Some(report.status()), report.results, folder)));
        exit = exit.and(self.show(&publication).await);
        if let Some(file) = flags.junit.as_ref().filter(|_| !dry_run) {
            exit = exit.and(report_step(files::write(file, findings::junit(&report))));
        }
        if flags.check_run {
            exit = exit.and(report_step(check_run::publish(&publication).await));
        }
        let was_asked_for = target.is_routine() || !flags.record.is_empty() || !flags.notify.is_empty();
        match project.context("nothing is recorded and nobody is told, since the project file has mistakes") {
            Ok(project) => {
                exit = exit.and(stores::record(&publication, &project, &flags.record).await);
                exit = exit.and(notify::send_all(&publication, &project.notify, &flags.notify, flags.fail_on).await);
            }
            Err(error) if was_asked_for => exit = exit.and(report_step(Err(error))),
            Err(error) => console::warning(format!("{error:#}")),
        }
        Ok(exit)
    }

    /// Writes the summary and the comment. A template that fails gives way to the usual layout.
    async fn show(&self, publication: &Publication<'_>) -> Exit {
        let Publication { report, target, .. } = *publication;
        let pull_request = target.pull_request.filter(|_| self.flags.comment != CommentPolicy::Never);
        let mut exit = Exit::Success;
        let mut template = self.flags.template.as_deref();
        let mut render = |place| match template.map(|path| custom(report, place, path)) {
            Some(Ok(text)) => text,
            failure => {
                exit = exit.and(report_step(failure.transpose().map(drop)));
                template = None;
                markdown::report(report, place)
            }
        };
        let summary = render(Destination::Summary);
        let body = pull_request.map(|number| (number, render(Destination::Comment)));

        exit = exit.and(report_step(actions::add_summary(&summary)));
        self.keep(&summary, report);
        if let Some((pull_request, body)) = body {
            let comment = Comment { pull_request, body: &body, may_be_new: self.flags.comment.allows_new(report) };
            exit = exit.and(report_step(comment::publish(publication, &comment).await));
        }
        exit
    }

    fn keep(&self, summary: &str, report: &Report) {
        if self.prints && self.context.actions.is_none() {
            console::print(summary.trim_end());
        } else {
            console::info(Message::of(report).subject());
        }
        if self.folder.is_dir()
            && !self.dry_run
            && let Err(error) = files::write(&self.folder.join("summary.md"), summary)
                .and_then(|()| svg::write_all(report.results, report.views, self.folder))
        {
            console::warning(format!("{error:#}"));
        }
    }
}

/// Names the suite of a report that has no plan, by its folder.
fn suite_in(folder: &Path) -> String {
    let name = folder.file_name().filter(|name| *name != "bench-results");
    name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default()
}

/// Returns whether the gate let nothing run on an event that brings no new commit. Its check replaces the last run's.
fn asks_for_no_run(plan: &Plan, actions: Option<&Actions>) -> bool {
    let is_held = plan.benchmarks.is_empty() && plan.skipped.iter().any(|skipped| !skipped.unaffected);
    let action = actions.filter(|it| it.event.pull_request.is_some()).and_then(|it| it.event.action.as_deref());
    (plan.idle || is_held) && action.is_some_and(|action| !matches!(action, "opened" | "synchronize"))
}

fn custom(report: &Report, place: Destination, template: &Path) -> Result<String> {
    let render = || markdown::custom(report, place, &text::decode(&files::read_limited(template, MAX_TEMPLATE_BYTES)?));
    render().with_context(|| format!("cannot use the template {}", template.display()))
}

/// Masks the report's own secrets, before any escape can disguise them. A benchmark's were masked as it ran.
fn mask(results: &mut [BenchResult]) {
    let masker = console::masker();
    for BenchResult { problems, warnings, gone, log_tail, report, .. } in results {
        for text in problems.iter_mut().chain(warnings).chain(gone).chain(log_tail).chain(report) {
            *text = masker.mask(text).into_owned();
        }
    }
}
