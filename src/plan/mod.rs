//! From an event and a diff to a plan: what runs, where, and what does not.

pub mod accept;
mod change;
pub mod commit_range;
mod divide;
pub mod gate;
mod links;
mod loosened;
mod pack;
mod preselected;
mod range;
mod review;
mod select;
mod variant;

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use indexmap::IndexMap;

use self::{
    accept::Sources,
    change::Change,
    gate::{Admission, Decision},
    range::Revisions,
    select::Choice,
};
pub use self::{
    preselected::{from_matrix_entry, from_output},
    range::own_branch,
    select::unmatched_watches,
};
use crate::{
    clients::{actions::event::PullRequest, console, git::Git},
    config::{
        benchmark::Benchmark,
        foresight,
        load::{self, Loaded, Outline, Survey},
        project::Project,
        remote::{self, Fetched, Remote},
        tree::Tree,
    },
    judge::Compare,
    model::{
        acceptance::{self, Acceptance, Names},
        packed, parallel,
        plan::{EntryDetails, Matrix, MatrixEntry, Overrides, Plan, PlannedBenchmark, SkippedBenchmark},
        text,
    },
};

/// Our choice: a suite's name stands in a comment's second line.
const MAX_SUITE_BYTES: usize = 100;

/// What the flags ask for.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// Files and folders, from the repository's root, and URLs.
    pub paths: Vec<String>,
    pub all: bool,
    pub tags: Vec<String>,
    pub base: Option<String>,
    pub head: Option<String>,
    pub overrides: Overrides,
    pub accept: Vec<Acceptance>,
    /// The benchmarks are to run in this very job, and it is on a self-hosted runner.
    pub self_hosted_here: bool,
}

/// A plan, with what running it needs.
#[derive(Debug, Default)]
pub struct ResolvedPlan {
    pub plan: Plan,
    pub project: Project,
    /// Those of `plan.benchmarks`, in the same order.
    pub benchmarks: Vec<Benchmark>,
    pub base_branch: Option<String>,
    /// The benchmarks must not run in a working tree that differs from the head's commit.
    pub head_is_a_commit: bool,
}

pub async fn make(sources: Sources<'_>, admission: &Admission, mut request: Request) -> Result<ResolvedPlan> {
    let Sources { git, actions, .. } = sources;
    if actions.is_some_and(|actions| actions.event.deleted == Some(true)) {
        return Ok(idle("The push deleted its branch or tag, so there is nothing to measure.".to_owned()));
    }
    if let Decision::Idle(why) | Decision::Refused(why) = &admission.decision {
        return Ok(idle(format!("No run was started: {why}.")));
    }
    let command = admission.command().cloned().unwrap_or_default();
    let set_by_flags = request.overrides.set.clone();
    request.overrides.set.extend(command.set);
    let request = &request;
    let mut revisions = Revisions::new(git, actions);
    revisions.pull_request = admission.pull_request.as_ref();
    let head = revisions.head(request.head.as_deref())?;
    let tree = match &head.commit {
        Some(commit) if head.is_a_commit => Tree::commit(git, commit)?,
        _ => Tree::checkout(git),
    };
    let (paths, fetched) = fetch_remote(&tree, &request.paths).await?;
    let tree = tree.with(fetched.clone());
    let mut notes = Vec::new();
    let change = || {
        let base = match request.names_its_benchmarks() {
            true => revisions.base_if_any(request.base.as_deref(), &head, &mut notes)?,
            false => revisions.base(request.base.as_deref(), &head, &mut notes)?,
        };
        Change::read(git, &head, base, request)
    };
    // Reading the change is mostly waiting for git, and perhaps for a fetch.
    let (change, survey) = parallel::join(change, || load::survey(&tree, &paths, &request.overrides));
    let survey = survey?;
    check_request(request, &survey)?;
    let mut change = change?;
    let (before, base) = (change.before.take(), &change.base);
    let mut plan = Plan {
        notes,
        suite: request.suite(&set_by_flags, &survey.outlines),
        head: head.commit,
        base: base.commit.clone().ok(),
        pull_request: head.pull_request,
        overrides: request.overrides.clone(),
        ..Plan::default()
    };
    let select = || {
        let mut choices = match &command.words[..] {
            [] => choose(git, request, &survey, &change, &mut plan.notes)?,
            words => select::by_words(words, &survey.outlines, &request.tags)?,
        };
        if !request.overrides.set_head.is_empty() {
            let differing = variant::differing(&tree, &paths, &request.overrides, &survey, base)?;
            let may_choose = !request.names_its_benchmarks() && command.words.is_empty();
            for (choice, _) in choices.iter_mut().zip(differing).filter(|(_, differs)| *differs && may_choose) {
                *choice = Choice::Chosen("`--set-head` changes it".to_owned());
            }
        }
        // Someone asked for a run, and an empty one would be no answer.
        if admission.trigger.is_some() && !choices.iter().any(Choice::is_chosen) && !request.names_its_benchmarks() {
            choices.fill(Choice::Chosen("a run was asked for, and the change selects no benchmark".to_owned()));
            plan.notes.clear();
        }
        anyhow::Ok(add_to_plan(&mut plan, &survey, choices, admission, request))
    };
    let review = || before.map(|before| review::notices(before, &change.paths, &survey, request));
    let (notices, benchmarks) = parallel::join(review, select);
    let benchmarks = benchmarks?;
    plan.notices = notices.unwrap_or_default();
    if survey.outlines.is_empty() {
        let globs = text::quoted_list(survey.project.file_sets().iter().map(|set| &set.files));
        plan.notes.push(format!("No benchmark file was found at {globs}. `bench-action init` writes a first one."));
    }
    if !plan.benchmarks.is_empty() {
        let known = survey.outlines.iter().map(Outline::names);
        add_acceptances(&mut plan, sources, admission.pull_request.as_ref(), request, known).await;
    }
    // Freeing thousands takes as long as all that is left to do.
    std::mem::forget(survey.outlines);
    plan.notes.extend(ineffective_overrides(&plan.overrides, &benchmarks));
    plan.check_size = benchmarks.iter().filter(|benchmark| benchmark.definition.compare != Compare::None).count();
    let (foreseen, entries) =
        parallel::join(|| foresee(&benchmarks), || pack::entries(&benchmarks, &plan, &paths, base.branch.as_deref()));
    plan.matrix = Matrix { include: foreseen.and(entries)? };
    if request.paths.iter().any(|path| remote::is_url(path)) {
        plan.matrix.include.iter_mut().try_for_each(|entry| pin(entry, &fetched))?;
    }
    Ok(ResolvedPlan {
        plan,
        project: survey.project,
        benchmarks,
        base_branch: change.base.branch,
        head_is_a_commit: head.is_a_commit,
    })
}

/// Refuses rules and flags that no run of `benchmarks` could meet.
fn foresee(benchmarks: &[Benchmark]) -> Result<()> {
    foresight::check(benchmarks)?;
    match benchmarks {
        [only] => foresight::check_metric_flag(only).map_err(anyhow::Error::msg),
        _ => Ok(()),
    }
}

/// Adds what the flags and the change accept, with a notice for each line that names none of the `known` benchmarks.
async fn add_acceptances(
    plan: &mut Plan,
    sources: Sources<'_>,
    pull_request: Option<&PullRequest>,
    request: &Request,
    known: impl Iterator<Item = Names> + Clone,
) {
    let gathered = sources.of_change(plan, pull_request).await;
    // Not yet a warning: it matters only if something regresses, and the report then looks again.
    gathered.failure.inspect(|why| console::info(format!("Not all acceptances could be read: {why}")));
    plan.acceptances = [sources.of_flags(&request.accept), gathered.acceptances].concat();
    plan.notices.extend(gathered.notices.into_iter().chain(acceptance::unknown(&plan.acceptances, known)));
}

fn idle(note: String) -> ResolvedPlan {
    ResolvedPlan { plan: Plan { notes: vec![note], idle: true, ..Plan::default() }, ..ResolvedPlan::default() }
}

/// Loads the benchmarks in `paths`, of which the URLs are fetched first.
pub async fn read(tree: Tree, paths: &[String], overrides: &Overrides) -> Result<(Loaded, Fetched)> {
    let (paths, fetched) = fetch_remote(&tree, paths).await?;
    Ok((load::load(&tree.with(fetched.clone()), &paths, overrides)?, fetched))
}

/// Fetches the URLs among `paths`. Returns the paths to load, and the fetched files.
async fn fetch_remote(tree: &Tree, paths: &[String]) -> Result<(Vec<String>, Fetched)> {
    let mut paths = paths.to_vec();
    let fetched = match paths.iter().any(|path| remote::is_url(path)) {
        true => Project::part::<Remote>(tree, "remote")?.fetch(&mut paths).await?,
        false => Fetched::default(),
    };
    Ok((paths, fetched))
}

/// Holds the job to the remote files as they were planned.
fn pin(entry: &mut MatrixEntry, fetched: &Fetched) -> Result<()> {
    let mut details: EntryDetails = packed::unpack(&entry.details)?;
    details.configs.iter_mut().for_each(|config| *config = fetched.pinned(config));
    entry.details = packed::pack(&details)?;
    Ok(())
}

impl Request {
    fn names_its_benchmarks(&self) -> bool {
        !self.paths.is_empty() || self.all || !self.tags.is_empty()
    }

    /// Names the selection. Of what was `set`, only an axis of a matrix chooses other benchmarks.
    fn suite(&self, set: &IndexMap<String, String>, benchmarks: &[Outline]) -> String {
        let pinned = set.iter().filter(|(key, _)| benchmarks.iter().any(|it| it.axes.contains(key)));
        let pinned = pinned.map(|(key, value)| format!("{key}={value}"));
        let paths = self.paths.iter().map(|path| path.split(['?', '#']).next().unwrap_or(path).to_owned());
        let parts: BTreeSet<_> = paths.chain(self.tags.iter().cloned()).chain(pinned).collect();
        let suite = Vec::from_iter(parts).join(", ");
        match suite.len() <= MAX_SUITE_BYTES {
            true => suite,
            false => format!("{suite:.60}… {}", text::short_hash(&suite, 8)),
        }
    }
}

/// Rejects a misspelled tag or variable, which would otherwise quietly measure something else.
fn check_request(request: &Request, survey: &Survey) -> Result<()> {
    let mut settable: Vec<_> = survey.settable.iter().map(String::as_str).collect();
    settable.sort_unstable();
    let Overrides { set, set_head, .. } = &request.overrides;
    let mut keys = set.keys().map(|key| ("set", key)).chain(set_head.keys().map(|key| ("set-head", key)));
    if let Some((flag, key)) = keys.find(|(_, key)| !survey.settable.contains(*key)) {
        bail!("`--{flag} {key}` names no variable or axis of these benchmarks; {}", text::suggest(key, settable));
    }
    let tags: indexmap::IndexSet<_> =
        survey.outlines.iter().flat_map(|outline| &outline.tags).map(String::as_str).collect();
    if let Some(tag) = request.tags.iter().find(|tag| request.paths.is_empty() && !tags.contains(tag.as_str())) {
        bail!("no benchmark has the tag `{tag}`; {}", text::suggest(tag, tags));
    }
    Ok(())
}

/// Returns a note for each override that changes none of `benchmarks`.
fn ineffective_overrides(overrides: &Overrides, benchmarks: &[Benchmark]) -> impl Iterator<Item = String> {
    let none_has = |has: fn(&Benchmark) -> bool| !benchmarks.is_empty() && !benchmarks.iter().any(has);
    let image = overrides.image.is_some()
        && none_has(|it| it.definition.containers().next().is_some() || it.definition.suite.is_some());
    let instance_type = overrides.instance_type.is_some() && none_has(|it| it.runner.ec2.is_some());
    let idle = [(image, "image", "a `container`"), (instance_type, "instance-type", "a runner with `ec2`")];
    idle.into_iter()
        .filter(|(is_idle, ..)| *is_idle)
        .map(|(_, flag, what)| format!("`--{flag}` changes nothing: none of the selected benchmarks has {what}."))
}

/// Returns a choice for each benchmark, in order.
fn choose(
    git: &Git,
    request: &Request,
    survey: &Survey,
    change: &Change,
    notes: &mut Vec<String>,
) -> Result<Vec<Choice>> {
    let everything = |why: &str| Ok(vec![Choice::Chosen(why.to_owned()); survey.outlines.len()]);
    let by_tag = |outline: &Outline| match request.tags.iter().find(|tag| outline.tags.contains(tag)) {
        Some(tag) => Choice::Chosen(format!("it has the tag {tag}")),
        None => Choice::Unaffected(format!("it lacks the tag {}", request.tags.join(" or "))),
    };
    match &change.base.commit {
        _ if !request.paths.is_empty() => everything("it was named"),
        _ if !request.tags.is_empty() => Ok(survey.outlines.iter().map(by_tag).collect()),
        _ if request.all => everything("all were asked for"),
        Err(why) => everything(why),
        Ok(base) => change.choose(git, base, survey, &request.overrides, notes),
    }
}

/// Lists every benchmark in the plan, and returns those that are to run.
fn add_to_plan(
    plan: &mut Plan,
    survey: &Survey,
    choices: Vec<Choice>,
    admission: &Admission,
    request: &Request,
) -> Vec<Benchmark> {
    let chosen = survey.outlines.iter().zip(&choices).filter(|(_, choice)| choice.is_chosen());
    let mut chosen = survey.expand(chosen.map(|(outline, _)| outline)).into_iter();
    let mut to_run = Vec::new();
    for (outline, choice) in survey.outlines.iter().zip(choices) {
        let skipped = |reason, unaffected| SkippedBenchmark {
            id: outline.id.clone(),
            config: outline.config().to_owned(),
            reason,
            unaffected,
        };
        let (benchmark, reason) = match choice {
            Choice::Chosen(reason) => (chosen.next().expect("one for each outline"), reason),
            Choice::Unaffected(reason) => {
                plan.skipped.push(skipped(reason, true));
                continue;
            }
        };
        if let Some(refusal) = admission.refusal(&benchmark, request.self_hosted_here) {
            plan.skipped.push(skipped(format!("validated, but not run: {refusal}"), false));
        } else if let Some(why) = &benchmark.runner.skip {
            plan.skipped.push(skipped(format!("it needs the runner {} ({why})", benchmark.runner_name), false));
        } else {
            plan.benchmarks.push(planned(&benchmark, reason));
            to_run.push(benchmark);
        }
    }
    to_run
}

fn planned(benchmark: &Benchmark, reason: String) -> PlannedBenchmark {
    let Benchmark { id, name, config, runner_name, vars, .. } = benchmark;
    let [id, name, config, runner] = [id, name, config, runner_name].map(String::clone);
    PlannedBenchmark { id, name, config, runner, vars: vars.clone(), reason, problem: None }
}
