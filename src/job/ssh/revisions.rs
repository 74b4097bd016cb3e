//! The commits and trees that a job needs on the far side.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::{
    clients::git::{Git, checkout::ObjectFiles, staging::Staging},
    config::benchmark::Benchmark,
    job::Request,
    model::text,
    remote::{ssh::message::Revision, task::Task},
};

pub struct Revisions {
    /// It has every object, for as long as the staging lasts.
    pub git: Git,
    pub _staging: Staging,
    pub head: Revision,
    pub base: Option<Result<Revision, String>>,
    pub commits: Vec<String>,
    /// The commits and the two trees.
    pub roots: Vec<String>,
}

impl Revisions {
    /// Takes the checkout `head` as it stands, and the commit `base`.
    pub fn stage(
        benchmark: &Benchmark,
        base: Option<&str>,
        request: &Request,
        head: &Path,
        scratch: &Path,
    ) -> Result<Self> {
        let (git, mut staging) = (request.git, Staging::new_in(scratch)?);
        let shared = Vec::from_iter(benchmark.definition.shared.iter().map(|path| &**path));
        let tree = staging.tree_of(&git.at(head), &shared).context("cannot gather the checkout's files for SSH")?;
        staging.borrow_objects_of(git)?;
        let head = Revision { tree, commit: request.resolved.plan.head.clone() };
        let base =
            base.map(|commit| of_commit(git, commit, &mut staging, scratch).map_err(|error| format!("{error:#}")));
        let old = match request.task {
            Some(Task::Bisect(task)) => task.graph.ids(),
            Some(Task::Measure(commit)) => std::slice::from_ref(commit),
            None => &[],
        };
        ensure!(
            old.is_empty() || staging.is_plain,
            "over SSH, old commits cannot have their submodules or LFS files; run this on the machine itself"
        );
        let sides = || base.iter().flatten().chain([&head]);
        let commits = Vec::from_iter(sides().filter_map(|side| side.commit.clone()).chain(old.iter().cloned()));
        let roots = sides().map(|side| side.tree.clone()).chain(commits.iter().cloned()).collect();
        Ok(Self { git: staging.with_objects(git), _staging: staging, head, base, commits, roots })
    }
}

fn of_commit(git: &Git, commit: &str, staging: &mut Staging, scratch: &Path) -> Result<Revision> {
    ensure!(git.ensure_commit(commit)?, "the commit {} is neither here nor on origin", text::short_commit(commit));
    let tree = if staging.is_plain {
        git.run(&["rev-parse", &format!("{commit}^{{tree}}")])?
    } else {
        // It goes with the job's scratch, since the staging borrows its objects.
        let folder = tempfile::tempdir_in(scratch)?.keep();
        git.check_out_into(commit, &folder, ObjectFiles::Linked)?;
        staging.tree_of(&git.at(folder), &[])?
    };
    Ok(Revision { tree, commit: Some(commit.to_owned()) })
}
