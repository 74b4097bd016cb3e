//! From an event and a diff to a plan: what runs, where, and what does not.

pub mod accept;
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

use std::{
    collections::{BTreeSet, HashMap},
    panic::resume_unwind,
    thread,
};

use anyhow::{Result, bail};
use indexmap::IndexMap;

use self::{
    accept::Sources,
    gate::{Admission, Decision},
    links::Links,
    range::{Base, Head, Revisions},
    review::BaseDefinitions,
    select::{ChangedFiles, Choice},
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
        load::{self, Catalogue, Loaded},
        project::{Project, Select},
        remote::{self, Fetched, Remote},
        tree::Tree,
    },
    judge::Compare,
    model::{
        acceptance::{self, Acceptance, Names},
        packed,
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
    // Reading the base and the change is mostly waiting for git, and perhaps for a fetch.
    let (loaded, base) = thread::scope(|scope| {
        let base = scope.spawn(|| {
            let base = match request.names_its_benchmarks() {
                true => revisions.base_if_any(request.base.as_deref(), &head, &mut notes)?,
                false => revisions.base(request.base.as_deref(), &head, &mut notes)?,
            };
            let changed = changed_files(git, &head, &base)?;
            // A link that is not committed is a change itself.
            let commit = head.commit.as_ref().filter(|_| !changed.is_empty() && !request.names_its_benchmarks());
            let links = commit.map_or_else(|| Ok(Links::default()), |commit| Links::of(git, commit))?;
            BaseDefinitions::read(git, &base, &changed, request).map(|before| (base, changed, links, before))
        });
        let loaded = load::load(&tree, &paths, &request.overrides);
        (loaded, joined(base))
    });
    let loaded = loaded?;
    check_request(request, &loaded)?;
    let (base, changed, links, before) = base?;
    let (choices, notices) = thread::scope(|scope| {
        let notices = scope.spawn(|| before.map(|before| review::notices(before, &changed, &loaded, request)));
        let choices = match &command.words[..] {
            [] => choose(git, request, &loaded, &changed, &links, &base, &mut notes),
            words => select::by_words(words, &loaded.benchmarks, &request.tags),
        };
        (choices, joined(notices))
    });
    let mut choices = choices?;
    if !request.overrides.set_head.is_empty() {
        let differing = variant::differing(&tree, &paths, &request.overrides, &loaded.benchmarks, &base)?;
        let may_choose = !request.names_its_benchmarks() && command.words.is_empty();
        for (choice, _) in choices.iter_mut().zip(differing).filter(|(_, differs)| *differs && may_choose) {
            *choice = Choice::Chosen("`--set-head` changes it".to_owned());
        }
    }
    // Someone asked for a run, and an empty one would be no answer.
    let is_empty = !choices.iter().any(|choice| matches!(choice, Choice::Chosen(_)));
    if admission.trigger.is_some() && is_empty && !request.names_its_benchmarks() {
        choices.fill(Choice::Chosen("a run was asked for, and the change selects no benchmark".to_owned()));
        notes.clear();
    }
    if loaded.benchmarks.is_empty() {
        let globs = text::quoted_list(loaded.project.file_sets().iter().map(|set| &set.files));
        notes.push(format!("No benchmark file was found at {globs}. `bench-action init` writes a first one."));
    }

    let mut plan = Plan {
        notes,
        notices: notices.unwrap_or_default(),
        suite: request.suite(&set_by_flags, &loaded.benchmarks),
        head: head.commit,
        base: base.commit.ok(),
        pull_request: head.pull_request,
        overrides: request.overrides.clone(),
        ..Plan::default()
    };
    let mut will_run = Vec::new();
    for (benchmark, choice) in loaded.benchmarks.iter().zip(choices) {
        let choice = match (choice, admission.refusal(benchmark, request.self_hosted_here), &benchmark.runner.skip) {
            (Choice::Chosen(_), Some(refusal), _) => Choice::Held(format!("validated, but not run: {refusal}")),
            (Choice::Chosen(_), _, Some(why)) => {
                Choice::Held(format!("it needs the runner {} ({why})", benchmark.runner_name))
            }
            (choice, ..) => choice,
        };
        will_run.push(add_to_plan(&mut plan, benchmark, choice));
    }
    if !plan.benchmarks.is_empty() {
        let known = loaded.benchmarks.iter().map(Benchmark::names);
        add_acceptances(&mut plan, sources, admission.pull_request.as_ref(), request, known).await;
    }
    let (mut rest, mut will_run) = (loaded.benchmarks, will_run.into_iter());
    let benchmarks: Vec<_> = rest.extract_if(.., |_| will_run.next() == Some(true)).collect();
    foresight::check(&benchmarks)?;
    if let [only] = &benchmarks[..] {
        foresight::check_metric_flag(only).map_err(anyhow::Error::msg)?;
    }
    // Freeing thousands takes as long as all that is left to do.
    std::mem::forget(rest);
    plan.notes.extend(ineffective_overrides(&plan.overrides, &benchmarks));
    plan.check_size = benchmarks.iter().filter(|benchmark| benchmark.definition.compare != Compare::None).count();
    plan.matrix = Matrix { include: pack::entries(&benchmarks, &plan, &paths, base.branch.as_deref())? };
    if request.paths.iter().any(|path| remote::is_url(path)) {
        plan.matrix.include.iter_mut().try_for_each(|entry| pin(entry, &fetched))?;
    }
    Ok(ResolvedPlan {
        plan,
        project: loaded.project,
        benchmarks,
        base_branch: base.branch,
        head_is_a_commit: head.is_a_commit,
    })
}

fn joined<T>(thread: thread::ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| resume_unwind(panic))
}

fn changed_files(git: &Git, head: &Head, base: &Base) -> Result<Vec<String>> {
    let Ok(base) = &base.commit else { return Ok(Vec::new()) };
    git.changed(base, head.commit.as_deref().filter(|_| !head.is_working_tree))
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
    fn suite(&self, set: &IndexMap<String, String>, benchmarks: &[Benchmark]) -> String {
        let pinned = set.iter().filter(|(key, _)| benchmarks.iter().any(|it| it.vars.contains_key(*key)));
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
fn check_request(request: &Request, loaded: &Loaded) -> Result<()> {
    let mut settable: Vec<_> = loaded.settable.iter().map(String::as_str).collect();
    settable.sort_unstable();
    let Overrides { set, set_head, .. } = &request.overrides;
    let mut keys = set.keys().map(|key| ("set", key)).chain(set_head.keys().map(|key| ("set-head", key)));
    if let Some((flag, key)) = keys.find(|(_, key)| !loaded.settable.contains(*key)) {
        bail!("`--{flag} {key}` names no variable or axis of these benchmarks; {}", text::suggest(key, settable));
    }
    let tags: indexmap::IndexSet<_> =
        loaded.benchmarks.iter().flat_map(|benchmark| &benchmark.definition.tags).map(String::as_str).collect();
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
    loaded: &Loaded,
    changed: &[String],
    links: &Links,
    base: &Base,
    notes: &mut Vec<String>,
) -> Result<Vec<Choice>> {
    let everything = |why: &str| Ok(vec![Choice::Chosen(why.to_owned()); loaded.benchmarks.len()]);
    let by_tag = |benchmark: &Benchmark| match request.tags.iter().find(|tag| benchmark.definition.tags.contains(tag)) {
        Some(tag) => Choice::Chosen(format!("it has the tag {tag}")),
        None => Choice::Unaffected(format!("it lacks the tag {}", request.tags.join(" or "))),
    };
    match &base.commit {
        _ if !request.paths.is_empty() => everything("it was named"),
        _ if !request.tags.is_empty() => Ok(loaded.benchmarks.iter().map(by_tag).collect()),
        _ if request.all => everything("all were asked for"),
        Err(why) => everything(why),
        Ok(base) => choose_changed(git, base, changed, links, loaded, &request.overrides, notes),
    }
}

fn choose_changed(
    git: &Git,
    base: &str,
    changed: &[String],
    links: &Links,
    loaded: &Loaded,
    overrides: &Overrides,
    notes: &mut Vec<String>,
) -> Result<Vec<Choice>> {
    let mut change = ChangedFiles::new(changed).through(links);
    // A file that a template reads holds many benchmarks, of which an edit seldom concerns all.
    let goes_by_definition = |change: &ChangedFiles, benchmark: &Benchmark| {
        let is_always = loaded.project.select == Select::Definition;
        change.defining(benchmark).is_some_and(|path| is_always || benchmark.reads.contains(path))
    };
    let redefined = loaded.benchmarks.iter().filter(|benchmark| goes_by_definition(&change, benchmark));
    let redefined: indexmap::IndexSet<_> = redefined.map(|benchmark| benchmark.config.clone()).collect();
    // What the base lacks or cannot read counts as changed.
    let at_base = |paths: &[String]| -> Result<HashMap<_, _>> {
        let (loaded, _) = load::load_partial(&Tree::commit(git, base)?, paths, overrides);
        Ok(loaded.benchmarks.into_iter().map(|benchmark| (benchmark.id.clone(), benchmark)).collect())
    };
    let before = if redefined.is_empty() { HashMap::new() } else { at_base(&Vec::from_iter(redefined))? };
    let mut choices: Vec<_> = loaded
        .benchmarks
        .iter()
        .map(|benchmark| change.choose(benchmark, &loaded.project, before.get(&benchmark.id)))
        .collect();
    if review::has_project_file(changed) {
        let before = at_base(&[])?;
        for (benchmark, choice) in loaded.benchmarks.iter().zip(&mut choices) {
            let is_moved = before.get(&benchmark.id).is_none_or(|before| before.runner != benchmark.runner);
            if is_moved && matches!(choice, Choice::Unaffected(_)) {
                *choice = Choice::Chosen("the project file now includes it, or changed its runner".to_owned());
            }
        }
    }
    notes.extend(change.unwatched_note(&loaded.benchmarks, &Catalogue::new(&loaded.project)));
    Ok(choices)
}

/// Lists `benchmark` in the plan, and says whether it is to run.
fn add_to_plan(plan: &mut Plan, benchmark: &Benchmark, choice: Choice) -> bool {
    let (id, config) = (benchmark.id.clone(), benchmark.config.clone());
    let unaffected = matches!(choice, Choice::Unaffected(_));
    match choice {
        Choice::Chosen(reason) => {
            let (name, runner, vars) = (benchmark.name.clone(), benchmark.runner_name.clone(), benchmark.vars.clone());
            plan.benchmarks.push(PlannedBenchmark { id, name, config, runner, vars, reason, problem: None });
            true
        }
        Choice::Unaffected(reason) | Choice::Held(reason) => {
            plan.skipped.push(SkippedBenchmark { id, config, reason, unaffected });
            false
        }
    }
}
