//! Any commit of the repository as a revision: one checkout and one build, apart from the user's and from each other.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::{
    base_checkout, cases,
    counterpart::{Definitions, Sides},
    harness,
    shared::SharedFiles,
};
use crate::{
    clients::{
        console,
        git::{Git, checkout::ObjectFiles},
    },
    compare::Revision,
    config::{benchmark::Benchmark, definition::Definition, project::Project, tree::Tree},
    judge::{Counterpart, Measurement, Rules},
    model::{failure::Outcome, plan::Overrides, text, verdict::Status},
    run::{Checkout, Closed, Role, Runs, Side, Site, duet::Part},
};

/// What all of one benchmark's old commits are made from.
pub struct Today<'a> {
    benchmark: &'a Benchmark,
    rules: Rules,
    overrides: &'a Overrides,
    site: &'a Site,
    /// git in the checkout that defines the benchmark, which is only read.
    git: Git,
    definitions: Definitions,
    shared: SharedFiles,
}

pub struct OldCommit<'a> {
    today: &'a Today<'a>,
    id: String,
    side: Option<Box<Side<'a>>>,
}

impl<'a> Today<'a> {
    pub fn new(benchmark: &'a Benchmark, rules: Rules, overrides: &'a Overrides, site: &'a Site, git: Git) -> Self {
        let definitions = Definitions::of_head(Tree::checkout(&git), std::slice::from_ref(benchmark), overrides);
        Self { benchmark, rules, overrides, site, shared: SharedFiles::list(&git, [benchmark]), definitions, git }
    }

    /// Touches nothing yet.
    pub fn commit(&'a self, id: &str) -> OldCommit<'a> {
        OldCommit { today: self, id: id.to_owned(), side: None }
    }

    /// Every checkout's path is equally long, since even that can change a measurement.
    fn folder_of(&self, commit: &str) -> PathBuf {
        self.site.scratch.join(format!("{commit:.12}"))
    }

    fn check_out(&self, commit: &str) -> Result<Side<'a>> {
        let (root, today) = (self.folder_of(commit), self.git.folder());
        self.git.check_out_into(commit, &root, ObjectFiles::Linked).context("cannot check it out")?;
        if !self.benchmark.definition.harness.is_empty() {
            let changed =
                harness::changed_files(&self.git, commit, None, today, &Project::load(&Tree::checkout(&self.git))?)?;
            harness::copy(&harness::of(self.benchmark, &changed), today, &root)?;
        }
        self.shared.copy(self.benchmark, &root)?;

        let own = self.own_definition(commit, &root);
        let whose = if own.is_some() { "" } else { ", with today's definition" };
        console::info(format!("Building {}{whose}", text::short_commit(commit)));
        let benchmark = own.unwrap_or_else(|| self.benchmark.clone());
        if benchmark.definition.containers().next().is_some() {
            base_checkout::set_owner(&root, Some(today)).context("cannot give it the checkout's owner")?;
        }
        let checkout = Checkout { role: Role::Old, root, commit: Some(commit.to_owned()) };
        Side::new(self.site, benchmark, checkout, self.rules.clone())
    }

    /// Returns the commit's own definition, with the cases that do today's work, if it has any.
    fn own_definition(&self, commit: &str, root: &Path) -> Option<Benchmark> {
        let of_commit = Definitions::new(Tree::checkout_in(root, &self.git, commit), self.overrides);
        let sides = Sides { base: &of_commit, head: &self.definitions, overrides: self.overrides };
        let own = sides.counterpart(self.benchmark).ok()?.filter(|found| !found.is_borrowed)?.benchmark;
        let cases::MatchedCases { mut cases, counterpart, .. } = cases::match_cases(self.benchmark, &own);
        let Counterpart::Comparable { except } = counterpart else { return None };
        cases.retain(|case| except.iter().all(|(label, _)| *label != case.label()));
        let Definition { compare, measure, .. } = *self.benchmark.definition;
        Some(Benchmark { cases, definition: Box::new(Definition { compare, measure, ..*own.definition }), ..own })
    }
}

impl<'a> OldCommit<'a> {
    fn side(&mut self) -> Result<&mut Side<'a>> {
        self.side.as_deref_mut().context("the commit is not built")
    }

    /// Returns `None` if it was never opened.
    pub async fn close(self) -> Option<Closed> {
        Some(self.side?.close(Status::Passed).await)
    }
}

#[async_trait(?Send)]
impl Revision for OldCommit<'_> {
    async fn open(&mut self) -> Outcome<Counterpart> {
        let side = self.side.insert(Box::new(self.today.check_out(&self.id)?));
        side.open().await.map(|()| Counterpart::SAME)
    }

    async fn measure(&mut self, runs: Runs) -> Outcome<Option<Measurement>> {
        self.side()?.measure(runs).await
    }

    async fn play(&mut self, part: Part) -> Outcome<Measurement> {
        self.side()?.play(part).await
    }
}
