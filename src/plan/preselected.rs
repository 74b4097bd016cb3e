//! Plans that need no selecting: an entry of a matrix, or a tool's existing output.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};

use super::{
    Request, ResolvedPlan, accept::Sources, add_acceptances, change::Change, gate, planned, range::Revisions, read,
    review,
};
use crate::{
    config::{benchmark::Benchmark, load, project::Project, runner, tree::Tree},
    model::{
        packed,
        plan::{EntryDetails, MatrixEntry, Plan},
        text,
    },
};

/// Resolves the benchmarks of `entry`, as the checkout defines them. An entry is only text, so the gate is asked again.
pub async fn from_matrix_entry(sources: Sources<'_>, entry: &MatrixEntry) -> Result<ResolvedPlan> {
    let Sources { git, actions, token } = sources;
    let checked_out = git.commit("HEAD");
    if let Some(head) = entry.head.as_ref().filter(|head| checked_out.as_ref() != Some(head)) {
        let found = checked_out.as_deref().map_or("no commit", text::short_commit);
        bail!(
            "this job was planned for {}, and the checkout is {found}; give actions/checkout `ref: ${{{{ matrix.head }}}}`",
            text::short_commit(head)
        );
    }
    let details = match entry.details.as_str() {
        "" => EntryDetails { configs: vec![entry.config.clone()], ..EntryDetails::default() },
        details => {
            packed::unpack(details).context("the entry's `details` are damaged; pass `toJSON(matrix)` as it is")?
        }
    };
    let admission = gate::admit(git, actions, token).await?;
    let (loaded, _) = read(Tree::checkout(git), &details.configs, &details.overrides).await?;
    let mut by_id: HashMap<_, _> =
        loaded.benchmarks.into_iter().map(|benchmark| (benchmark.id.clone(), benchmark)).collect();
    let mut plan = Plan {
        head: checked_out,
        base: entry.base.clone(),
        pull_request: details.pull_request,
        overrides: details.overrides,
        check_size: details.check_size.max(entry.benchmarks.len()),
        acceptances: details.acceptances,
        notices: details.notices,
        ..Plan::default()
    };
    sources.update_label(admission.pull_request.as_ref(), &mut plan.acceptances).await;
    let mut benchmarks = Vec::new();
    for id in &entry.benchmarks {
        let benchmark = by_id.remove(id).with_context(|| {
            format!("the checkout has no benchmark `{id}`; plan and run with the same files and the same release")
        })?;
        if let Some(refusal) = admission.refusal(&benchmark, gate::is_self_hosted_here()) {
            bail!("`{id}` was not run: {refusal}");
        }
        plan.benchmarks.push(planned(&benchmark, "it is in this entry".to_owned()));
        benchmarks.push(benchmark);
    }
    Ok(ResolvedPlan {
        plan,
        project: loaded.project,
        benchmarks,
        base_branch: details.base_branch,
        head_is_a_commit: false,
    })
}

/// Plans one benchmark for output that exists already. A file named in `request` gives it its name and its limits.
pub async fn from_output(
    sources: Sources<'_>,
    request: &Request,
    name: Option<&str>,
    default_name: &str,
) -> Result<ResolvedPlan> {
    let Sources { git, actions, .. } = sources;
    let revisions = Revisions::new(git, actions);
    let head = revisions.head(request.head.as_deref())?;
    let mut plan = Plan { overrides: request.overrides.clone(), ..Plan::default() };
    let base = revisions.base_if_any(request.base.as_deref(), &head, &mut plan.notes)?;
    let tree = Tree::checkout(git);
    let (project, mut benchmark) = if request.paths.is_empty() {
        let project = Project::load(&tree)?;
        let runner_name = request.overrides.runner.as_deref().unwrap_or(runner::DEFAULT).to_owned();
        let mut benchmark = Benchmark { runner_name, ..Benchmark::default() }.renamed(default_name);
        benchmark.definition.threshold = project.threshold;
        benchmark.definition.apply_overrides(&request.overrides);
        (project, benchmark)
    } else {
        let survey = load::survey(&tree, &request.paths, &request.overrides)?;
        let Change { paths, before, .. } = Change::read(git, &head, base.clone(), request)?;
        plan.notices = before.map(|before| review::notices(before, &paths, &survey, request)).unwrap_or_default();
        match <[_; 1]>::try_from(survey.expand(&survey.outlines)) {
            Ok([benchmark]) => (survey.project, benchmark),
            _ => bail!("`--from` is the output of one benchmark; name one file, and pin its matrix with `--set`"),
        }
    };
    if let Some(name) = name {
        benchmark = benchmark.renamed(name);
    }
    (plan.head, plan.pull_request, plan.base) = (head.commit, head.pull_request, base.commit.ok());
    plan.benchmarks.push(planned(&benchmark, "its output was given".to_owned()));
    plan.suite = benchmark.title();
    add_acceptances(&mut plan, sources, revisions.pull_request, request, [benchmark.names()].into_iter()).await;
    Ok(ResolvedPlan { plan, project, benchmarks: vec![benchmark], base_branch: base.branch, head_is_a_commit: false })
}
