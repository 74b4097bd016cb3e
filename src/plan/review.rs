//! Holds the head's definitions against the base's: what is gone, and what was loosened.

use std::{collections::HashSet, slice};

use anyhow::Result;
use indexmap::IndexMap;

use super::{Request, loosened, range::Base, select::ChangedFiles};
use crate::{
    clients::git::Git,
    config::{
        benchmark::{Benchmark, Case},
        load::{self, Loaded, Survey},
        project,
        tree::Tree,
    },
    model::{
        notice::{Notice, NoticeKind},
        vars,
    },
};

/// The base's definitions that a change concerns.
pub struct BaseDefinitions {
    tree: Tree,
    /// Those in the changed files, or all if the project file is among them.
    changed: Loaded,
}

impl BaseDefinitions {
    /// Needs nothing of the head, so it can be read meanwhile.
    pub fn read(git: &Git, base: &Base, changed: &[String], request: &Request) -> Result<Option<Self>> {
        let Some(base) = base.commit.as_ref().ok().filter(|_| !changed.is_empty()) else { return Ok(None) };
        let (tree, change) = (Tree::commit(git, base)?, ChangedFiles::new(changed));
        let is_project_changed = has_project_file(changed);
        let is_wanted = |path: &str| is_project_changed || change.touches(path);
        let (changed, _) = load::load_where(&tree, &request.paths, &request.overrides, is_wanted);
        Ok(Some(Self { tree, changed }))
    }
}

pub fn has_project_file(changed: &[String]) -> bool {
    changed.iter().any(|path| project::PATHS.contains(&path.as_str()))
}

/// Reviews the `changed` files.
pub fn notices(base: BaseDefinitions, changed: &[String], head: &Survey, request: &Request) -> Vec<Notice> {
    let (change, is_project_changed) = (ChangedFiles::new(changed), has_project_file(changed));
    let after =
        head.expand(head.outlines.iter().filter(|it| is_project_changed || change.first_of(it.files()).is_some()));
    let mut before = base.changed;
    // Only the head knows which unchanged files build on a changed one.
    let mut dependents: HashSet<_> = after.iter().map(|it| it.config.as_str()).collect();
    dependents.retain(|path| !change.touches(path));
    if !is_project_changed && !dependents.is_empty() {
        let is_wanted = |path: &str| dependents.contains(path);
        before
            .benchmarks
            .extend(load::load_where(&base.tree, &request.paths, &request.overrides, is_wanted).0.benchmarks);
        before.benchmarks.sort_by(|one, other| one.config.cmp(&other.config));
    }
    let is_tagged = |it: &Benchmark| request.tags.iter().any(|tag| it.definition.tags.contains(tag));
    before.benchmarks.retain(|it| request.tags.is_empty() || !request.paths.is_empty() || is_tagged(it));

    let of_project = loosened::watch(&before.project.watch, &head.project.watch).map(|text| Notice {
        kind: NoticeKind::Loosened,
        title: "the project file".to_owned(),
        text,
        ..Notice::default()
    });
    of_project.into_iter().chain(compare(&before.benchmarks, &after)).collect()
}

fn compare(before: &[Benchmark], after: &[Benchmark]) -> Vec<Notice> {
    let mut by_name: IndexMap<_, Vec<_>> = IndexMap::new();
    after.iter().for_each(|benchmark| by_name.entry(&benchmark.name).or_default().push(benchmark));
    let old_names: HashSet<_> = before.iter().map(|benchmark| &benchmark.name).collect();
    let mut newcomers: Vec<_> = after.iter().filter(|it| !old_names.contains(&it.name)).collect();

    let mut notices = Vec::new();
    for old in before {
        let namesakes = by_name.get(&old.name).map_or(&[][..], Vec::as_slice);
        let successor = match namesakes {
            [] => newcomers.iter().position(|new| is_renamed(old, new)).map(|place| newcomers.remove(place)),
            _ => namesakes
                .iter()
                .find(|new| new.id == old.id)
                .or(namesakes.iter().find(|new| succeeds(old, new)))
                .copied(),
        };
        let about = |benchmark: &Benchmark, kind, text| Notice {
            kind,
            id: benchmark.id.clone(),
            title: benchmark.title(),
            text,
        };
        let Some(new) = successor else {
            let text = match namesakes {
                [] => format!("the base defines it in `{}`, and this change does not", old.config),
                _ => "its `matrix` no longer has this combination".to_owned(),
            };
            notices.push(about(old, NoticeKind::Gone, text));
            continue;
        };
        let lost = old.measured_cases().filter(|case| !new.measured_cases().any(|kept| is_kept(case, kept)));
        notices.extend(lost.map(|case| Notice {
            title: format!("{} at {}", new.title(), case.label()),
            ..about(new, NoticeKind::Gone, "its `cases` no longer have this one".to_owned())
        }));
        notices.extend(loosened::benchmark(old, new).into_iter().map(|text| about(new, NoticeKind::Loosened, text)));
    }
    notices
}

/// Returns whether `new` is `old`, or what became of it when its matrix gained an axis.
fn succeeds(old: &Benchmark, new: &Benchmark) -> bool {
    new.counterpart(slice::from_ref(old)).is_some() || vars::includes(&new.vars, &old.lasting_vars())
}

/// Returns whether `new` is the case `old`, perhaps with another axis or under an axis's new name.
fn is_kept(old: &Case, new: &Case) -> bool {
    new.phase == old.phase && vars::includes(&new.vars, &old.vars)
        || vars::have_same_values(&new.vars, &old.vars) && new.workload == old.workload
}

/// Returns whether `new` does the work of `old` under another name.
fn is_renamed(old: &Benchmark, new: &Benchmark) -> bool {
    vars::includes(&new.vars, &old.lasting_vars()) && new.shares_work_with(old)
}
