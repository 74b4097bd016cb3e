//! Files on their way to a job and back.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::{PermissionsExt, lchown, symlink},
    path::Path,
};

use anyhow::{Context, Result};
use nix::unistd::{Uid, User};
use walkdir::{DirEntry, WalkDir};

/// A larger file is linked rather than copied, where the file system allows.
const LARGEST_COPY: u64 = 64 << 20;

/// Copies a checkout as it stands, with what earlier steps built, but not `skipped` or git's credentials.
/// Nothing is linked unless `may_link`, as a link shares its owner with the original.
pub fn checkout(from: &Path, to: &Path, skipped: &Path, may_link: bool) -> Result<()> {
    for entry in WalkDir::new(from).into_iter().filter_entry(|entry| entry.depth() == 0 || entry.path() != skipped) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(from)?;
        let target = to.join(relative);
        let is_gits = relative.iter().any(|part| part == ".git");
        let copied = if is_gits && entry.file_name() == "config" && entry.file_type().is_file() {
            fs::read(entry.path()).and_then(|text| fs::write(target, essentials(&String::from_utf8_lossy(&text))))
        } else {
            copy(&entry, &target, may_link)
        };
        copied.with_context(|| format!("cannot copy {} for the job", relative.display()))?;
    }
    Ok(())
}

fn copy(entry: &DirEntry, target: &Path, may_link: bool) -> std::io::Result<()> {
    let (source, facts) = (entry.path(), entry.metadata()?);
    if facts.is_dir() {
        fs::create_dir_all(target)?;
    } else if facts.is_symlink() {
        symlink(fs::read_link(source)?, target)?;
    } else if facts.is_file() && !(may_link && facts.len() > LARGEST_COPY && fs::hard_link(source, target).is_ok()) {
        fs::copy(source, target)?;
        // Or `make` would build everything again.
        File::open(target)?.set_modified(facts.modified()?)?;
    }
    Ok(())
}

/// The sections of git's configuration that it needs to read a repository. The others may hold a token.
fn essentials(config: &str) -> String {
    let mut is_kept = false;
    let keep = |line: &&str| {
        if line.trim_start().starts_with('[') {
            is_kept = matches!(line.trim(), "[core]" | "[extensions]");
        }
        is_kept
    };
    config.split_inclusive('\n').filter(keep).collect()
}

/// Points the base's repository at the objects of the head's copy, which outlive the workspace.
pub fn borrow_objects(base: &Path, head: &Path) -> Result<()> {
    let objects = head.join(".git/objects");
    if objects.is_dir() {
        fs::write(base.join(".git/objects/info/alternates"), objects.as_os_str().as_encoded_bytes())?;
    }
    Ok(())
}

/// Lets `user` work in `folder`, through that user's group, and nobody else.
pub fn share_with(user: &User, folder: &Path) -> Result<()> {
    let owner = Uid::effective().is_root().then_some(user.uid.as_raw());
    // The folder itself comes last, so that the user cannot change what we are still walking through.
    for entry in WalkDir::new(folder).contents_first(true) {
        let entry = entry?;
        lchown(entry.path(), owner, Some(user.gid.as_raw())).with_context(|| {
            format!("cannot hand the job's folder to `{}`; the runner's user must be in that user's group", user.name)
        })?;
        if !entry.path_is_symlink() {
            let mode = entry.metadata()?.permissions().mode();
            let inherited = if entry.file_type().is_dir() { 0o2000 } else { 0 };
            fs::set_permissions(entry.path(), Permissions::from_mode(mode | (mode & 0o700) >> 3 | inherited))?;
        }
    }
    Ok(())
}

/// Copies a benchmark's results. Of a job that was cut short only the logs are masked, so only they are taken.
pub fn results(from: &Path, to: &Path, is_whole: bool) -> Result<()> {
    let is_log = |path: &Path| {
        path.extension().is_some_and(|kind| kind == "log")
            && path.parent().is_some_and(|folder| folder == Path::new("") || folder == Path::new("base"))
    };
    for entry in WalkDir::new(from).follow_root_links(false).into_iter().filter(|_| from.exists()) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(from)?;
        if entry.file_type().is_file() && (is_whole || is_log(relative)) {
            let target = to.join(relative);
            fs::create_dir_all(target.parent().unwrap_or(to))?;
            fs::copy(entry.path(), &target).with_context(|| format!("cannot bring back {}", relative.display()))?;
        }
    }
    Ok(())
}

/// Removes a job's folder, even if a script made parts of it read-only, as Go does its modules.
pub fn remove(folder: &Path) -> std::io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        let walk = WalkDir::new(folder).follow_root_links(false).into_iter().flatten();
        for inner in walk.filter(|entry| entry.file_type().is_dir()) {
            let _ = fs::set_permissions(inner.path(), Permissions::from_mode(0o700));
        }
        fs::remove_dir_all(folder)
    })
}
