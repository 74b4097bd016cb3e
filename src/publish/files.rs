//! The files that go with a report, under names that do not depend on how artifacts were downloaded.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use indexmap::IndexMap;
use walkdir::{DirEntry, WalkDir};

use super::Publication;
use crate::{
    clients::files,
    config::patterns::{Matcher, Pattern},
    image::stage,
    model::result::FILE_NAME,
};

const SUMMARY: &str = "summary.md";

/// Where each file is, by its name: `<id>/…` for a benchmark's, `_image/…` for the image's, else its path in the results folder.
pub type Files = IndexMap<String, PathBuf>;

/// Lists every file of the report. Symbolic links, and the folders of results that do not count, are left out.
pub fn all(publication: &Publication) -> Result<Files> {
    let mut files = Files::new();
    if !publication.folder.exists() {
        return Ok(files);
    }
    let is_shared = |entry: &DirEntry| entry.file_name() != ".git" && !entry.path().join(FILE_NAME).exists();
    add(&mut files, "", publication.folder, is_shared)?;
    files = files.into_iter().filter_map(|(name, path)| Some((shared_name(&name)?.to_owned(), path))).collect();
    let summary = publication.folder.join(SUMMARY);
    // A dry run has not written it.
    if publication.dry_run || summary.symlink_metadata().is_ok_and(|summary| summary.is_file()) {
        files.insert(SUMMARY.to_owned(), summary);
    }
    for result in publication.report.results {
        if let Some(folder) = publication.folders.get(&result.id) {
            add(&mut files, &format!("{}/", result.id), folder, |_| true)?;
        }
    }
    Ok(files)
}

/// Returns the name of a file that is no benchmark's. Each job leaves a summary of its own part, which the report's
/// replaces.
fn shared_name(path: &str) -> Option<&str> {
    let of_image = suffixes(path).filter(|tail| Path::new(tail).starts_with(stage::FOLDER)).last();
    of_image.or(suffixes(path).next().filter(|name| ![SUMMARY, ".gitignore"].contains(name)).and(Some(path)))
}

fn add(files: &mut Files, prefix: &str, folder: &Path, wanted: impl FnMut(&DirEntry) -> bool) -> Result<()> {
    for entry in WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(wanted) {
        let entry = entry.with_context(|| format!("cannot list {}", folder.display()))?;
        if entry.file_type().is_file() {
            let name = format!("{prefix}{}", entry.path().strip_prefix(folder)?.to_string_lossy());
            files.insert(name, entry.into_path());
        }
    }
    Ok(())
}

/// Returns the files that `patterns` choose, and the patterns that chose none.
///
/// A pattern matches at any depth, and a file is named by the part that matched unless another would share that name.
/// What the results lack may be a file of the repository at `root`.
pub fn chosen(files: &Files, patterns: &[Pattern], root: &Path) -> (Files, Vec<String>) {
    let matcher = Matcher::new(patterns.iter().filter(|pattern| !pattern.excludes()));
    let with_exclusions = Matcher::new(patterns);
    let is_excluded = |tail: &str| matcher.matches(tail) && !with_exclusions.matches(tail);
    let matches: Vec<_> = files
        .iter()
        .filter(|(name, _)| !suffixes(name).any(is_excluded))
        .filter_map(|(name, path)| Some((suffixes(name).find(|tail| matcher.matches(tail))?, name, path)))
        .collect();
    let mut uses = HashMap::<_, usize>::new();
    matches.iter().for_each(|(tail, ..)| *uses.entry(*tail).or_default() += 1);
    let named = |(tail, name, path): &(&str, &String, &PathBuf)| {
        (if uses[tail] == 1 { tail } else { name.as_str() }.to_owned(), (*path).clone())
    };
    let mut chosen: Files = matches.iter().map(named).collect();

    let mut unmatched = Vec::new();
    for pattern in patterns.iter().filter(|pattern| !pattern.excludes()) {
        let report_step = Matcher::new([pattern]);
        if files.keys().any(|name| suffixes(name).any(|tail| report_step.matches(tail))) {
            continue;
        }
        match files::resolve_inside(root, Path::new(&pattern.to_string())) {
            Ok(path) if path.is_file() => drop(chosen.insert(pattern.to_string(), path)),
            _ => unmatched.push(pattern.to_string()),
        }
    }
    (chosen, unmatched)
}

/// Returns the suffixes of a path: `c`, `b/c` and `a/b/c`.
fn suffixes(name: &str) -> impl Iterator<Item = &str> {
    name.rmatch_indices('/').map(|(slash, _)| &name[slash + 1..]).chain([name])
}

/// Returns the media type that lets a browser or a mail program show the file.
pub fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next().unwrap_or_default() {
        "json" => "application/json",
        "txt" | "log" | "md" | "yaml" | "yml" => "text/plain; charset=utf-8",
        "csv" => "text/csv; charset=utf-8",
        "png" => "image/png",
        "pdf" => "application/pdf",
        _ => "application/octet-stream",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_file_keeps_as_much_of_its_path_as_tells_it_apart() {
        let names = ["image/manifest/versions.txt", "a/result.json", "b/result.json", "a/run.log", "b/setup.log"];
        let files = names.into_iter().map(|name| (name.to_owned(), name.into())).collect();
        let patterns = ["versions.txt", "result.json", "*.log", "!setup.log", "gone"];
        let patterns = patterns.map(|text| Pattern::try_from(text.to_owned()).unwrap());
        let (chosen, unmatched) = chosen(&files, &patterns, Path::new("src"));
        assert_eq!(Vec::from_iter(chosen.keys()), ["versions.txt", "a/result.json", "b/result.json", "run.log"]);
        assert_eq!(unmatched, ["gone"]);
    }
}
