//! The files of one revision: a folder on disk, or a commit that need not be checked out.

mod commit;

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, anyhow};

use self::commit::CommitFiles;
use super::{
    diagnostic::{Diagnostic, MAX_FILE_BYTES, Mistakes, Place, Source},
    remote::Fetched,
    yaml::{self, Node},
};
use crate::clients::{files, git::Git};

/// Where the files of one revision are read from.
pub enum Tree {
    Folder(PathBuf),
    Commit(Box<CommitFiles>),
    /// A folder, and its commit for the files that it leaves out.
    Sparse {
        folder: Box<Self>,
        commit: Box<Self>,
        left_out: BTreeSet<String>,
    },
    /// A revision, and files from elsewhere.
    With(Box<Self>, Fetched),
}

impl Tree {
    /// Opens the working tree. Files that a sparse checkout leaves out are read from the commit.
    pub fn checkout(git: &Git) -> Self {
        Self::checkout_in(git.folder(), git, "HEAD")
    }

    /// Opens a second checkout, of `commit`. Only the repository at `git` can fetch what a partial clone lacks.
    pub fn checkout_in(root: &Path, git: &Git, commit: &str) -> Self {
        let folder = Self::Folder(root.to_owned());
        let left_out = git.at(root).left_out();
        match (!left_out.is_empty()).then(|| Self::commit(git, commit)) {
            Some(Ok(commit)) => Self::Sparse { folder: folder.into(), commit: commit.into(), left_out },
            _ => folder,
        }
    }

    pub fn commit(git: &Git, commit: &str) -> Result<Self> {
        Ok(Self::Commit(Box::new(CommitFiles::open(git, commit)?)))
    }

    pub fn with(self, fetched: Fetched) -> Self {
        Self::With(Box::new(self), fetched)
    }

    /// Lists every file at or below `prefix`, in order, by its path from the root.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>> {
        match self {
            Self::Folder(root) => files::list_below(root, Path::new(prefix), |_| true),
            Self::Commit(objects) => objects.list(prefix),
            Self::Sparse { folder, left_out, .. } => {
                let absent = left_out.iter().filter(|path| Path::new(path).starts_with(prefix)).cloned();
                Ok(Vec::from_iter(folder.list(prefix)?.into_iter().chain(absent).collect::<BTreeSet<_>>()))
            }
            Self::With(_, fetched) if fetched.get(prefix).is_some() => Ok(vec![prefix.to_owned()]),
            Self::With(tree, _) => tree.list(prefix),
        }
    }

    pub fn contains(&self, path: &str) -> bool {
        match self {
            Self::Folder(root) => root.join(path).symlink_metadata().is_ok(),
            Self::Commit(objects) => objects.contains(path),
            Self::Sparse { folder, left_out, .. } => left_out.contains(path) || folder.contains(path),
            Self::With(tree, fetched) => fetched.get(path).is_some() || tree.contains(path),
        }
    }

    /// Returns where `path` really is, if a symbolic link is on the way to it.
    pub fn link_target(&self, path: &str) -> Option<String> {
        let root = match self {
            Self::Folder(root) => root,
            Self::Commit(objects) => return objects.link_target(path),
            Self::Sparse { folder: tree, .. } | Self::With(tree, _) => return tree.link_target(path),
        };
        Path::new(path)
            .ancestors()
            .take_while(|part| part.parent().is_some())
            .find(|part| root.join(part).is_symlink())?;
        Some(
            root.join(path)
                .canonicalize()
                .ok()?
                .strip_prefix(root.canonicalize().ok()?)
                .ok()?
                .to_string_lossy()
                .into_owned(),
        )
    }

    /// Says which files are about to be read. If that fails, reading each will say why.
    pub fn read_ahead(&self, paths: &[String]) {
        match self {
            Self::Folder(_) | Self::Sparse { .. } => {}
            Self::Commit(objects) => _ = objects.read_ahead(paths, MAX_FILE_BYTES),
            Self::With(tree, _) => tree.read_ahead(paths),
        }
    }

    /// Reads a file's text. A failure is reported at `asked_at`.
    pub fn source(&self, path: &str, asked_at: Option<&Place>) -> Result<Arc<Source>, Diagnostic> {
        let bytes = match self {
            Self::Folder(root) => files::resolve_inside(root, Path::new(path))
                .and_then(|full| files::read_limited(&full, MAX_FILE_BYTES).map_err(|error| anyhow!(error))),
            Self::Commit(objects) => objects.read(path, MAX_FILE_BYTES),
            Self::Sparse { folder, commit, left_out } => {
                return if left_out.contains(path) { commit } else { folder }.source(path, asked_at);
            }
            Self::With(tree, fetched) => {
                return fetched.get(path).cloned().map_or_else(|| tree.source(path, asked_at), Ok);
            }
        };
        let read_or_report = |error| {
            asked_at.cloned().unwrap_or_else(|| Place::file(path)).error(format!("cannot read `{path}`: {error:#}"))
        };
        bytes.map(|bytes| Source::decode(path, &bytes)).map_err(read_or_report)
    }

    /// Parses a YAML or JSON file as a tree.
    pub fn document(&self, path: &str, asked_at: Option<&Place>, mistakes: &mut Mistakes) -> Option<Node> {
        let source = mistakes.keep(self.source(path, asked_at))?;
        yaml::parse(&source, mistakes)
    }
}
