//! What differs between the base and the head, and which benchmarks that concerns.

use std::collections::HashMap;

use anyhow::Result;
use indexmap::IndexSet;

use super::{
    Request,
    links::Links,
    range::{Base, Head},
    review::{self, BaseDefinitions},
    select::{ChangedFiles, Choice},
};
use crate::{
    clients::git::Git,
    config::{
        benchmark::Benchmark,
        load::{self, Outline, Survey},
        project::Select,
        tree::Tree,
    },
    model::plan::Overrides,
};

pub struct Change {
    pub base: Base,
    pub paths: Vec<String>,
    links: Links,
    /// The base's definitions that it concerns.
    pub before: Option<BaseDefinitions>,
}

impl Change {
    /// Needs none of the head's definitions, so those can be read meanwhile.
    pub fn read(git: &Git, head: &Head, base: Base, request: &Request) -> Result<Self> {
        let paths = match &base.commit {
            Ok(base) => git.changed(base, head.commit.as_deref().filter(|_| !head.is_working_tree))?,
            Err(_) => Vec::new(),
        };
        // A link that is not committed is a change itself.
        let commit = head.commit.as_ref().filter(|_| !paths.is_empty() && !request.names_its_benchmarks());
        let links = commit.map_or_else(|| Ok(Links::default()), |commit| Links::of(git, commit))?;
        Ok(Self { before: BaseDefinitions::read(git, &base, &paths, request)?, base, paths, links })
    }

    /// Returns a choice for each benchmark, in order.
    pub fn choose(
        &self,
        git: &Git,
        base: &str,
        survey: &Survey,
        overrides: &Overrides,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Choice>> {
        let Survey { project, outlines, .. } = survey;
        let mut change = ChangedFiles::new(&self.paths).through(&self.links);
        // What the base lacks or cannot read counts as changed.
        let at_base = |paths: &[String]| -> Result<HashMap<String, Benchmark>> {
            let (loaded, _) = load::load_partial(&Tree::commit(git, base)?, paths, overrides);
            Ok(loaded.benchmarks.into_iter().map(|benchmark| (benchmark.id.clone(), benchmark)).collect())
        };
        // A file that a template reads holds many benchmarks, of which an edit seldom concerns all.
        let goes_by_definition = |outline: &&Outline| {
            let is_always = project.select == Select::Definition;
            (is_always || !outline.reads.is_empty())
                && change
                    .first_of(outline.files())
                    .is_some_and(|path| is_always || outline.reads.iter().any(|it| it == path))
        };
        let redefined: IndexSet<_> =
            outlines.iter().filter(goes_by_definition).map(|it| it.config().to_owned()).collect();
        let mut same = IndexSet::new();
        if !redefined.is_empty() {
            let after = survey.expand(outlines.iter().filter(|it| redefined.contains(it.config())));
            let before = at_base(&Vec::from_iter(redefined))?;
            let is_same = |it: &Benchmark| before.get(&it.id).is_some_and(|before| !it.differs_from(before));
            same.extend(after.into_iter().filter(is_same).map(|it| it.id));
        }
        let mut choices: Vec<_> = outlines.iter().map(|it| change.choose(it, project, same.contains(&it.id))).collect();
        if review::has_project_file(&self.paths) {
            let before = at_base(&[])?;
            for (benchmark, choice) in survey.expand(outlines).iter().zip(&mut choices) {
                let is_moved = before.get(&benchmark.id).is_none_or(|before| before.runner != benchmark.runner);
                if is_moved && !choice.is_chosen() {
                    *choice = Choice::Chosen("the project file now includes it, or changed its runner".to_owned());
                }
            }
        }
        notes.extend(change.unwatched_note(survey));
        Ok(choices)
    }
}
