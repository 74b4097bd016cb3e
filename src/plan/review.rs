//! Holds the head's definitions against the base's: what is gone, and what was loosened.

use std::{collections::HashSet, path::Path, slice};

use anyhow::Result;
use indexmap::IndexMap;

use super::{Request, loosened, range::Base, select::ChangedFiles};
use crate::{
    clients::git::Git,
    config::{
        benchmark::{Benchmark, Case},
        load::{self, Catalogue, Loaded},
        project,
        tree::Tree,
    },
    model::{
        notice::{Notice, NoticeKind},
        vars,
    },
};

/// Reviews the `changed` files. Of the base, only the definitions that they concern are read.
pub fn notices(git: &Git, base: &Base, changed: &[String], head: &Loaded, request: &Request) -> Result<Vec<Notice>> {
    let Ok(base) = &base.commit else { return Ok(Vec::new()) };
    let (change, catalogue) = (ChangedFiles::new(changed), Catalogue::new(&head.project));
    let is_project_changed = changed.iter().any(|path| project::PATHS.contains(&path.as_str()));
    let after: Vec<_> =
        head.benchmarks.iter().filter(|it| is_project_changed || change.defining(it).is_some()).collect();
    let is_named = |path: &&String| {
        request.paths.is_empty() || request.paths.iter().any(|named| Path::new(path).starts_with(named))
    };
    let own_files = changed.iter().filter(|path| catalogue.contains(path)).filter(is_named);
    let files: HashSet<_> = own_files.chain(after.iter().map(|it| &it.config)).map(String::as_str).collect();
    if files.is_empty() && !is_project_changed {
        return Ok(Vec::new());
    }
    let is_wanted = |path: &str| is_project_changed || files.contains(path);
    let (mut before, _) = load::load_where(&Tree::commit(git, base)?, &request.paths, &request.overrides, is_wanted);
    let is_tagged = |it: &Benchmark| request.tags.iter().any(|tag| it.definition.tags.contains(tag));
    before.benchmarks.retain(|it| request.tags.is_empty() || !request.paths.is_empty() || is_tagged(it));

    let of_project = loosened::watch(&before.project.watch, &head.project.watch).map(|text| Notice {
        kind: NoticeKind::Loosened,
        title: "the project file".to_owned(),
        text,
        ..Notice::default()
    });
    Ok(of_project.into_iter().chain(compare(&before.benchmarks, &after)).collect())
}

fn compare(before: &[Benchmark], after: &[&Benchmark]) -> Vec<Notice> {
    let mut by_name: IndexMap<_, Vec<_>> = IndexMap::new();
    after.iter().for_each(|benchmark| by_name.entry(&benchmark.name).or_default().push(*benchmark));
    let old_names: HashSet<_> = before.iter().map(|benchmark| &benchmark.name).collect();
    let mut newcomers: Vec<_> = after.iter().copied().filter(|it| !old_names.contains(&it.name)).collect();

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
        let lost = old.cases.iter().filter(|case| !new.cases.iter().any(|kept| is_kept(case, kept)));
        notices.extend(lost.map(|case| Notice {
            title: format!("{} at {}", new.title(), vars::label(&case.vars)),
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
    vars::includes(&new.vars, &old.vars) || vars::have_same_values(&new.vars, &old.vars) && new.workload == old.workload
}

/// Returns whether `new` does the work of `old` under another name.
fn is_renamed(old: &Benchmark, new: &Benchmark) -> bool {
    vars::includes(&new.vars, &old.lasting_vars()) && new.shares_work_with(old)
}
