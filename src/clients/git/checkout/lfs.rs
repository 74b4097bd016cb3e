//! Gives a second checkout the contents of the Git LFS files whose contents the first has, and pointers for the rest.
//!
//! git-lfs itself would go by today's settings, and is not installed everywhere that its files are.

use std::{
    fs::File,
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::LazyLock,
};

use anyhow::{Context, Result};
use regex::Regex;
use sha2::{Digest, Sha256};

use crate::clients::{
    files,
    git::{Git, stdout_of},
};

/// The settings under which git writes pointers as they are.
pub const NO_FILTER: [(&str, &str); 4] =
    [("filter.lfs.process", ""), ("filter.lfs.smudge", ""), ("filter.lfs.clean", ""), ("filter.lfs.required", "false")];

/// The limit in LFS's specification.
const MAX_POINTER_BYTES: u64 = 1024;

/// What git keeps in place of an LFS file.
struct Pointer {
    text: String,
    sha256: String,
    size: u64,
}

impl Pointer {
    fn read(file: &Path) -> Option<Self> {
        static POINTER: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"\Aversion \S+\r?\n(?:ext-.*\n)*oid sha256:([0-9a-f]{64})\r?\nsize (\d+)")
                .expect("a valid pattern")
        });
        let file = Some(file).filter(|file| !file.is_symlink())?;
        let text = String::from_utf8(files::read_limited(file, MAX_POINTER_BYTES).ok()?).ok()?;
        let (_, [sha256, size]) = POINTER.captures(&text)?.extract();
        Some(Self { sha256: sha256.to_owned(), size: size.parse().ok()?, text: text.clone() })
    }

    fn leads_to(&self, file: &Path) -> bool {
        file.metadata().is_ok_and(|file| file.len() == self.size) && sha256(file).is_ok_and(|hash| hash == self.sha256)
    }
}

fn sha256(file: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut piece) = (File::open(file)?, Sha256::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut piece)? {
            0 => return Ok(hex::encode(hasher.finalize())),
            length => hasher.update(&piece[..length]),
        }
    }
}

/// Returns the folder in which git-lfs keeps the contents for `git`'s repository.
pub fn storage(git: &Git) -> Result<PathBuf> {
    let name = git.run(&["config", "lfs.storage"]).unwrap_or_else(|_| "lfs".to_owned());
    Ok(git.common_folder()?.join(name))
}

fn list(git: &Git) -> Result<Vec<String>> {
    git.names(&["ls-files", "-z", "--", ":(attr:filter=lfs)"])
}

/// Replaces the pointers in `copy` whose contents `original` has. Returns their paths.
pub fn replace_pointers(original: &Git, copy: &Git) -> Result<Vec<String>> {
    let pointer = |path: String| Some((Pointer::read(&copy.folder().join(&path))?, path));
    let mut pointers: Vec<_> = list(copy)?.into_iter().filter_map(pointer).collect();
    if pointers.is_empty() {
        return Ok(Vec::new());
    }
    let has_contents = |path: &String| {
        let file = original.folder().join(path);
        file.metadata().is_ok_and(|file| file.len() > 0).then(|| Pointer::read(&file).is_none())
    };
    // A file that the original lacks goes as its others do.
    let usual = list(original)?.iter().filter_map(has_contents).reduce(|any, next| any || next).unwrap_or(true);
    pointers.retain(|(_, path)| has_contents(path).unwrap_or(usual));
    let objects = storage(original)?.join("objects");
    for (pointer, path) in &pointers {
        write_contents(original, &objects, pointer, path, &copy.folder().join(path)).with_context(|| {
            format!("cannot get the LFS file `{path}`; run `git lfs fetch origin` with this commit in an earlier step")
        })?;
    }
    Ok(pointers.into_iter().map(|(_, path)| path).collect())
}

fn write_contents(git: &Git, objects: &Path, pointer: &Pointer, path: &str, to: &Path) -> Result<()> {
    let Pointer { text, sha256, size } = pointer;
    let stored = objects.join(&sha256[..2]).join(&sha256[2..4]).join(sha256);
    let is_stored = stored.metadata().is_ok_and(|file| file.len() == *size) && !text.contains("\next-");
    let checked_out = || Some(git.folder().join(path)).filter(|file| pointer.leads_to(file));
    if let Some(source) = is_stored.then_some(stored).or_else(checked_out) {
        return Ok(io::copy(&mut File::open(source)?, &mut File::create(to)?).map(drop)?);
    }
    let mut input = tempfile::tempfile()?;
    input.write_all(text.as_bytes())?;
    input.rewind()?;
    let everything = [("lfs.fetchinclude", ""), ("lfs.fetchexclude", ""), ("lfs.skipdownloaderrors", "false")];
    let git = everything.into_iter().fold(git.clone(), |git, (key, value)| git.with_setting(key, value));
    let args = ["lfs", "smudge", "--", path];
    // git-lfs would install its hooks in the user's repository.
    let mut smudge = git.with_setting("core.hooksPath", "/dev/null").command(args);
    smudge.env_remove("GIT_LFS_SKIP_SMUDGE").env_remove("GIT_LFS_SKIP_DOWNLOAD_ERRORS");
    stdout_of(&args, smudge.stdin(input).stdout(File::create(to)?).output()).map(drop)
}
