//! The files of a commit, with those of its submodules at the commits that it pins.

use std::{path::Path, sync::OnceLock};

use anyhow::{Result, anyhow, ensure};

use crate::{
    clients::git::{Git, objects::Objects},
    model::text,
};

pub struct CommitFiles {
    git: Git,
    objects: Objects,
    submodules: Vec<Submodule>,
}

struct Submodule {
    path: String,
    commit: String,
    /// Opened when first needed, as that may take a fetch. `None` if it is not checked out, and so holds nothing.
    files: OnceLock<Result<Option<CommitFiles>>>,
}

/// A path that lies in a submodule.
struct Inside<'a> {
    submodule: &'a str,
    files: &'a CommitFiles,
    /// From the submodule's root.
    path: String,
}

impl CommitFiles {
    pub fn open(git: &Git, commit: &str) -> Result<Self> {
        let objects = Objects::open(git, commit)?;
        let folders = match objects.contains(".gitmodules") {
            true => git.names(&["ls-tree", "-r", "-d", "-z", commit])?,
            false => Vec::new(),
        };
        let submodule = |entry: &String| {
            let (commit, path) = entry.strip_prefix("160000 commit ")?.split_once('\t')?;
            Some(Submodule { path: path.to_owned(), commit: commit.to_owned(), files: OnceLock::new() })
        };
        Ok(Self { git: git.clone(), objects, submodules: folders.iter().filter_map(submodule).collect() })
    }

    /// Lists every file at or below `prefix`.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        if let Some(Inside { files, path, .. }) = self.inside(prefix)? {
            let as_asked = |file: &String| joined(prefix, file.get(path.len()..).unwrap_or_default());
            return Ok(files.list(&path)?.iter().map(as_asked).collect());
        }
        let mut all = Vec::new();
        for file in self.objects.list(prefix)? {
            match self.inside(&file)? {
                Some(_) => all.extend(self.list(&file)?),
                None => all.push(file),
            }
        }
        Ok(all)
    }

    pub fn contains(&self, path: &str) -> bool {
        match self.inside(path) {
            Ok(Some(Inside { files, path, .. })) => files.contains(&path),
            Ok(None) => self.objects.contains(path),
            // So that reading it says what is wrong.
            Err(_) => true,
        }
    }

    /// Returns where `path` really is, if a symbolic link is on the way to it.
    pub fn link_target(&self, path: &str) -> Option<String> {
        let within = |inside: Inside| Some(joined(inside.submodule, &inside.files.link_target(&inside.path)?));
        self.inside(path).ok().flatten().and_then(within).or_else(|| self.objects.link_target(path))
    }

    pub fn read_ahead(&self, paths: &[String], max_bytes: u64) -> Result<()> {
        self.objects.read_ahead(paths, max_bytes)
    }

    pub fn read(&self, path: &str, max_bytes: u64) -> Result<Vec<u8>> {
        match self.inside(path)? {
            Some(Inside { files, path, .. }) => files.read(&path, max_bytes),
            None => self.objects.read(path, max_bytes),
        }
    }

    fn inside(&self, path: &str) -> Result<Option<Inside<'_>>> {
        if self.submodules.is_empty() {
            return Ok(None);
        }
        let real = self.objects.link_target(path).unwrap_or_else(|| path.to_owned());
        let found = self.submodules.iter().find_map(|it| Some((it, Path::new(&real).strip_prefix(&it.path).ok()?)));
        let Some((submodule, below)) = found else { return Ok(None) };
        let files = submodule.files.get_or_init(|| submodule.open(&self.git)).as_ref();
        let files = files.map_err(|error| anyhow!("cannot read the submodule `{}`: {error:#}", submodule.path))?;
        let path = below.to_string_lossy().into_owned();
        Ok(files.as_ref().map(|files| Inside { submodule: &submodule.path, files, path }))
    }
}

impl Submodule {
    fn open(&self, superproject: &Git) -> Result<Option<CommitFiles>> {
        let git = superproject.at(superproject.folder().join(&self.path));
        if !git.folder().join(".git").exists() {
            return Ok(None);
        }
        let commit = text::short_commit(&self.commit);
        ensure!(git.ensure_commit(&self.commit)?, "its commit {commit} is neither here nor on its origin; push it");
        CommitFiles::open(&git, &self.commit).map(Some)
    }
}

fn joined(folder: &str, below: &str) -> String {
    format!("{folder}/{}", below.trim_start_matches('/')).trim_end_matches('/').to_owned()
}
