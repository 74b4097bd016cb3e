//! Careful reading and writing of files.

use std::{
    fs,
    io::{self, Read, Write},
    os::unix::fs::PermissionsExt,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use walkdir::{DirEntry, WalkDir};

/// A larger file is linked rather than copied, where the file system allows: it is data, which no build rewrites.
pub const MAX_COPY_BYTES: u64 = 64 << 20;

/// Reads a file of at most `max_bytes` bytes, and refuses a larger one without reading it.
pub fn read_limited(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    let too_large = || {
        io::Error::new(io::ErrorKind::FileTooLarge, format!("it is larger than the limit of {} MiB", max_bytes >> 20))
    };
    let file = fs::File::open(path)?;
    let size = file.metadata()?.len();
    if size > max_bytes {
        return Err(too_large());
    }
    let mut bytes = Vec::with_capacity(size as usize);
    // A pipe has no size to check beforehand.
    if file.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 > max_bytes {
        return Err(too_large());
    }
    Ok(bytes)
}

/// Returns the file that an argument names, where `-` is standard input.
pub fn or_stdin(path: &Path) -> &Path {
    if path == Path::new("-") { Path::new("/dev/stdin") } else { path }
}

/// Writes a whole file or leaves the old one, making its folder if need be.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let attempt = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new(""));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
        file.write_all(contents.as_ref())?;
        file.persist(path).map(drop).map_err(|failure| failure.error)
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Removes a folder, even if a script made parts of it read-only, as Go does its modules.
pub fn remove_folder(folder: &Path) -> io::Result<()> {
    fs::remove_dir_all(folder).or_else(|_| {
        open_to_owner(folder);
        fs::remove_dir_all(folder)
    })
}

/// Lets the owner change every folder and read every file at or below `path`, as far as that is ours to allow.
pub fn open_to_owner(path: &Path) {
    let mut waiting = vec![path.to_owned()];
    while let Some(path) = waiting.pop() {
        let Some(found) = path.symlink_metadata().ok().filter(|found| !found.is_symlink()) else { continue };
        let (mode, needed) = (found.permissions().mode(), if found.is_dir() { 0o700 } else { 0o400 });
        if mode & needed != needed {
            let _ = fs::set_permissions(&path, fs::Permissions::from_mode(mode | needed));
        }
        if found.is_dir() {
            waiting.extend(fs::read_dir(&path).into_iter().flatten().flatten().map(|entry| entry.path()));
        }
    }
}

/// Removes the file, link or folder at `path`, if there is one.
pub fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => remove_folder(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Copies a file, a link as it is written, or a folder without its contents, making the folders above it.
pub fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let kind = from.symlink_metadata()?.file_type();
    fs::create_dir_all(to.parent().filter(|_| !kind.is_dir()).unwrap_or(to))?;
    if kind.is_symlink() {
        std::os::unix::fs::symlink(fs::read_link(from)?, to)?;
    } else if kind.is_file() {
        fs::copy(from, to)?;
    }
    Ok(())
}

/// Returns whether a folder on the way from `root` to `path` is a symbolic link.
pub fn has_link_above(root: &Path, path: &Path) -> bool {
    path.ancestors().skip(1).any(|folder| folder.parent().is_some() && root.join(folder).is_symlink())
}

/// Makes a folder whose contents git ignores. One that exists is the user's, and is left as it is.
pub fn make_ignored_folder(path: &Path) -> Result<()> {
    if path.exists() { Ok(()) } else { write(&path.join(".gitignore"), "*\n") }
}

/// Returns `path` without `.` and `..`, or `None` if it is absolute or climbs above its start.
pub fn normalize(path: &Path) -> Option<PathBuf> {
    let mut normal = PathBuf::with_capacity(path.as_os_str().len());
    for component in path.components() {
        match component {
            Component::Normal(name) => normal.push(name),
            Component::CurDir => {}
            Component::ParentDir if normal.pop() => {}
            _ => return None,
        }
    }
    Some(normal)
}

/// Joins `path` to `root`, and fails if `..` or a symbolic link leads out of `root`. The path need not exist.
pub fn resolve_inside(root: &Path, path: &Path) -> Result<PathBuf> {
    let Some(normal) = normalize(path) else {
        bail!("`{}` leaves the repository", path.display());
    };
    let mut full = root.to_owned();
    for name in &normal {
        full.push(name);
        if full.is_symlink()
            && !full.canonicalize().is_ok_and(|real| root.canonicalize().is_ok_and(|root| real.starts_with(root)))
        {
            bail!("`{}` follows a symbolic link that is broken or leaves the repository", path.display());
        }
    }
    Ok(full)
}

/// Lists every file at or below `root/start`, in order, by its path from `root`.
/// Only the folders that `enters` accepts are looked into, and no link to a folder outside `root`.
pub fn list_below(root: &Path, start: &Path, enters: impl Fn(&Path) -> bool) -> Result<Vec<String>> {
    let relative = |path: &Path| path.strip_prefix(root).unwrap_or(path).to_owned();
    let is_pruned = |folder: &DirEntry| {
        let path = relative(folder.path());
        !enters(&path) || (folder.path_is_symlink() && resolve_inside(root, &path).is_err())
    };
    let is_wanted = |entry: &DirEntry| entry.file_name() != ".git" && !(entry.file_type().is_dir() && is_pruned(entry));
    let walk = WalkDir::new(resolve_inside(root, start)?).follow_links(true).sort_by_file_name().into_iter();
    let paths = walk.filter_entry(is_wanted).filter_map(|entry| match entry {
        Ok(entry) => entry.file_type().is_file().then(|| relative(entry.path())),
        // A broken link is listed, so that reading it says what is wrong.
        Err(error) => error.path().filter(|path| path.is_symlink()).map(relative),
    });
    Ok(paths.map(|path| path.to_string_lossy().into_owned()).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::os::unix::fs::symlink;

    #[test]
    fn no_path_leads_out_of_the_root() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path();
        fs::create_dir(root.join("real")).unwrap();
        symlink("real", root.join("near")).unwrap();
        symlink("..", root.join("far")).unwrap();
        symlink("../not-there-yet", root.join("dangling")).unwrap();
        assert_eq!(resolve_inside(root, Path::new("a/../near/new")).unwrap(), root.join("near/new"));
        for path in ["../x", "a/../../x", "/x", "far/x", "dangling"] {
            assert!(resolve_inside(root, Path::new(path)).is_err(), "{path}");
        }
    }
}
