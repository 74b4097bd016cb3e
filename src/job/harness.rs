//! A benchmark's own source, which the base gets from the head.

use std::{fs, path::Path};

use anyhow::{Context, Result};

use crate::{
    clients::{files, git::Git},
    config::{
        benchmark::Benchmark,
        load::Catalogue,
        patterns::Matcher,
        project::{self, Project},
    },
};

/// Lists the files that differ between `base` and the commit `head`, or else the working tree, where `root` has the head.
/// Benchmark files are left out, as each side keeps its own definitions.
pub fn changed_files(git: &Git, base: &str, head: Option<&str>, root: &Path, project: &Project) -> Result<Vec<String>> {
    git.ensure_commit(base)?;
    let mut paths = Vec::new();
    for path in git.changed(base, head)? {
        let folder = root.join(&path);
        // git names only the folder of a submodule.
        if !folder.is_symlink() && folder.join(".git").exists() {
            paths.extend(git.at(folder).files()?.iter().map(|file| format!("{}/{file}", path.trim_end_matches('/'))));
        } else {
            paths.push(path);
        }
    }
    let catalogue = Catalogue::new(project);
    paths.retain(|path| !catalogue.contains(path) && !project::PATHS.contains(&path.as_str()));
    Ok(paths)
}

/// Returns those of the `changed` files that are in the `harness` of `benchmark`.
pub fn of(benchmark: &Benchmark, changed: &[String]) -> Vec<String> {
    let matcher = Matcher::new(&benchmark.definition.harness);
    let defines = |path: &String| {
        *path == benchmark.config || benchmark.depends_on.contains(path) || benchmark.reads.contains(path)
    };
    changed.iter().filter(|path| matcher.matches(path) && !defines(path)).cloned().collect()
}

/// Makes `paths` in the checkout `base` what they are in `head`.
pub fn copy(paths: &[String], head: &Path, base: &Path) -> Result<()> {
    let failed = |path: &str| format!("cannot give the base `{path}` of the `harness`");
    // All go first, since a file may have become a folder.
    for path in paths {
        remove(path, base).with_context(|| failed(path))?;
    }
    for path in paths.iter().filter(|path| !files::has_link_above(head, Path::new(path))) {
        add(path, head, base).with_context(|| failed(path))?;
    }
    Ok(())
}

fn remove(path: &str, base: &Path) -> Result<()> {
    if !files::has_link_above(base, Path::new(path)) {
        files::remove(&base.join(path))?;
        let _ = Path::new(path).ancestors().skip(1).try_for_each(|folder| fs::remove_dir(base.join(folder)));
    }
    Ok(())
}

fn add(path: &str, head: &Path, base: &Path) -> Result<()> {
    let source = head.join(path);
    let Some(metadata) = source.symlink_metadata().ok().filter(|metadata| !metadata.is_dir()) else { return Ok(()) };
    let target = files::resolve_inside(base, Path::new(path))?;
    files::copy(&source, &target)?;
    // A program that an earlier run built there must look older than the base's code, or `make` would keep it.
    if metadata.is_file() {
        fs::File::open(target)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}
