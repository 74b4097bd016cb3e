//! A second checkout's own `.git`, for scripts that ask git where they are. It is whole, since a container sees nothing
//! outside the checkout.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use walkdir::WalkDir;

use super::{Setting, lfs};
use crate::clients::git::{Git, stdout_of};

/// How a second repository gets the files that hold the first's objects.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ObjectFiles {
    /// As hard links, where the file system allows.
    Linked,
    /// For a checkout that is given to another user, as a link shares its owner with the original.
    Copied,
}

/// The starts of the repository's settings that are carried over. Others may hold a credential, or name its own folders.
const CARRIED_SETTINGS: [&str; 9] = [
    "core.abbrev",
    "core.attributesfile",
    "core.excludesfile",
    "core.filemode",
    "core.sparsecheckout",
    "filter.lfs.",
    "lfs.fetch",
    "user.email",
    "user.name",
];

const CARRIED_FILES: [&str; 4] = ["shallow", "info/attributes", "info/exclude", "info/sparse-checkout"];

/// Makes an empty repository whose `HEAD` is `commit`, in the formats that [`fill`] writes, whatever the user's defaults.
pub fn init(copy: &Git, commit: &str) -> Result<()> {
    let args = ["init", "--quiet", "--template="];
    let hash = if commit.len() == 64 { "sha256" } else { "sha1" };
    stdout_of(
        &args,
        copy.command(args).envs([("GIT_DEFAULT_HASH", hash), ("GIT_DEFAULT_REF_FORMAT", "files")]).output(),
    )?;
    Ok(fs::write(copy.folder().join(".git/HEAD"), format!("{commit}\n"))?)
}

/// Gives `copy` the objects, refs and settings of `original`, and `conversions`.
pub fn fill(original: &Git, copy: &Git, objects: ObjectFiles, conversions: Vec<Setting>) -> Result<()> {
    let own = copy.folder().join(".git");
    copy_objects(&original.git_path("objects")?, &own.join("objects"), objects)?;
    fs::create_dir_all(own.join("info"))?;
    for name in CARRIED_FILES {
        let file = original.git_path(name)?;
        if file.exists() {
            fs::copy(file, own.join(name))?;
        }
    }
    let refs = ["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/remotes", "refs/tags"];
    fs::write(own.join("packed-refs"), original.bytes(&refs)?)?;
    for (key, value) in carried_settings(original)?.into_iter().chain(conversions) {
        copy.run(&["config", "--local", "--", &key, &value])?;
    }
    Ok(())
}

fn copy_objects(from: &Path, to: &Path, objects: ObjectFiles) -> Result<()> {
    let is_wanted = |name: &str| name != "alternates" && !name.starts_with("tmp_") && !name.ends_with(".lock");
    for entry in WalkDir::new(from).into_iter().filter_entry(|entry| is_wanted(&entry.file_name().to_string_lossy())) {
        let entry = entry?;
        let target = to.join(entry.path().strip_prefix(from)?);
        if entry.path().is_dir() {
            fs::create_dir_all(target)?;
        } else if objects == ObjectFiles::Copied || fs::hard_link(entry.path(), &target).is_err() {
            fs::copy(entry.path(), target)?;
        }
    }
    let borrowed: String = alternates(from).iter().map(|folder| format!("{}\n", folder.display())).collect();
    if !borrowed.is_empty() {
        fs::write(to.join("info/alternates"), borrowed)?;
    }
    Ok(())
}

fn carried_settings(original: &Git) -> Result<Vec<Setting>> {
    let listed = original.names(&["config", "--list", "-z", "--show-scope"])?;
    let own = listed.chunks_exact(2).filter(|pair| matches!(&*pair[0], "local" | "worktree"));
    let mut settings: Vec<_> = own
        .map(|pair| pair[1].split_once('\n').unwrap_or((&pair[1], "true")))
        .filter(|(key, _)| CARRIED_SETTINGS.iter().any(|start| key.starts_with(start)))
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .collect();
    settings.extend(original.remote().map(|url| ("remote.origin.url".to_owned(), without_login(&url))));
    // For a `setup` that runs `git lfs pull`.
    let storage = Some(lfs::storage(original)?).filter(|storage| storage.exists());
    settings.extend(storage.map(|storage| ("lfs.storage".to_owned(), storage.to_string_lossy().into_owned())));
    Ok(settings)
}

fn without_login(url: &str) -> String {
    match url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) {
        Some((scheme, rest)) => format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest)),
        None => url.to_owned(),
    }
}

/// Lists the folders from which the folder `objects` borrows.
fn alternates(objects: &Path) -> Vec<PathBuf> {
    let listed = fs::read_to_string(objects.join("info/alternates")).unwrap_or_default();
    listed.lines().filter(|line| !line.is_empty()).map(|line| objects.join(line)).filter(|it| it.is_dir()).collect()
}

/// Lists the folders outside the checkout at `root` that git needs there: a linked worktree's repository, and those from
/// which objects are borrowed.
pub fn outside_folders(root: &Path) -> Vec<PathBuf> {
    let line = |file: PathBuf| Some(fs::read_to_string(file).ok()?.trim_end().to_owned());
    let linked = line(root.join(".git")).and_then(|line| Some(root.join(line.strip_prefix("gitdir: ")?)));
    let common =
        linked.map_or_else(|| root.join(".git"), |own| own.join(line(own.join("commondir")).unwrap_or_default()));
    let folders = alternates(&common.join("objects")).into_iter().chain([common]);
    // What a script may have written there must not bring any other folder into a later container.
    let is_gits = |folder: &PathBuf| folder.join("pack").is_dir() || folder.join("objects/pack").is_dir();
    folders.filter_map(|folder| folder.canonicalize().ok()).filter(|it| !it.starts_with(root) && is_gits(it)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_in_the_remotes_address_is_left_behind() {
        for (url, carried) in [
            ("https://x-access-token:s3cret@git.example.test/a/b", "https://git.example.test/a/b"),
            ("https://git.example.test/a/b", "https://git.example.test/a/b"),
            ("ssh://git@git.example.test/a/b", "ssh://git@git.example.test/a/b"),
            ("git@git.example.test:a/b", "git@git.example.test:a/b"),
        ] {
            assert_eq!(without_login(url), carried);
        }
    }
}
