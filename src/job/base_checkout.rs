//! The base's checkout: made when it is first needed, and anew for a benchmark that gives it another harness.

use std::{
    fs,
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow};
use nix::unistd::{Gid, Uid};
use walkdir::WalkDir;

use super::{
    counterpart::Definitions,
    harness,
    snapshot::{Snapshot, Stamp},
};
use crate::{
    clients::{
        files,
        git::{Git, checkout::ObjectFiles},
    },
    config::tree::Tree,
    model::{plan::Plan, text},
};

/// Where its files come from.
pub enum Origin {
    /// The user's repository.
    Repository,
    /// They came with a remote job, or could not for this reason.
    Sent(Result<(), String>),
}

pub struct BaseCheckout<'a> {
    /// git in the user's repository.
    git: &'a Git,
    plan: &'a Plan,
    root: PathBuf,
    origin: Origin,
    /// More than one benchmark may run in it.
    is_reused: bool,
    made: Option<Made>,
}

struct Made {
    /// The files that it has from the head.
    harness: Vec<String>,
    definitions: Definitions,
    snapshot: Option<Snapshot>,
}

impl<'a> BaseCheckout<'a> {
    pub fn new(git: &'a Git, plan: &'a Plan, root: PathBuf, origin: Origin, is_reused: bool) -> Self {
        Self { git, plan, root, origin, is_reused, made: None }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Gets it ready, with the files `harness` from the checkout `head`, and returns its benchmark files.
    pub fn prepare(&mut self, harness: &[String], head: &Path) -> Result<&Definitions> {
        let made = match self.made.take().filter(|made| made.harness == harness) {
            Some(made) => made,
            // Anew, so that nothing that was built from one harness is run for another.
            None => self.make(harness, head)?,
        };
        Ok(&self.made.insert(made).definitions)
    }

    /// Returns its benchmark files, without checking it out.
    pub fn definitions(&self) -> Result<Definitions> {
        let tree = match &self.origin {
            Origin::Repository => Tree::commit(self.git, self.plan.base.as_deref().context("there is no base")?)?,
            Origin::Sent(Err(why)) => return Err(anyhow!("{why}")),
            Origin::Sent(Ok(())) => Tree::checkout(&self.own_git()),
        };
        Ok(Definitions::new(tree, &self.plan.overrides))
    }

    fn own_git(&self) -> Git {
        self.git.at(&self.root).with_setting("safe.directory", "*")
    }

    fn make(&self, harness: &[String], head: &Path) -> Result<Made> {
        let commit = self.plan.base.as_deref().context("there is no base")?;
        let own = self.own_git();
        let tree = match &self.origin {
            Origin::Repository => {
                files::remove(&self.root).context("cannot remove the base's earlier checkout")?;
                let checked_out = self.git.check_out_into(commit, &self.root, ObjectFiles::Linked);
                checked_out.with_context(|| format!("cannot check out {}", text::short_commit(commit)))?;
                Tree::checkout_in(&self.root, self.git, commit)
            }
            Origin::Sent(Err(why)) => return Err(anyhow!("{why}")),
            Origin::Sent(Ok(())) => {
                self.renew_from_spare(!harness.is_empty()).context("cannot copy the base's checkout")?;
                Tree::checkout(&own)
            }
        };
        harness::copy(harness, head, &self.root)?;
        let backup = self.root.with_added_extension("backup");
        let snapshot = self.is_reused.then(|| Snapshot::take(own, harness, backup)).transpose()?;
        Ok(Made { harness: harness.to_vec(), definitions: Definitions::new(tree, &self.plan.overrides), snapshot })
    }

    /// A worker cannot check the base out again, so it keeps the one that was sent if that is `to_be_changed`.
    fn renew_from_spare(&self, to_be_changed: bool) -> Result<()> {
        let spare = self.root.with_added_extension("sent");
        if to_be_changed && !spare.exists() {
            fs::rename(&self.root, &spare)?;
        }
        if spare.exists() {
            files::remove(&self.root)?;
            for entry in WalkDir::new(&spare) {
                let entry = entry?;
                files::copy(entry.path(), &self.root.join(entry.path().strip_prefix(&spare)?))?;
            }
        }
        Ok(())
    }

    /// Undoes what the last benchmark did to tracked files, or else has the next start from a new checkout.
    pub fn restore(&mut self) {
        let is_restored = |snapshot: &Snapshot| {
            snapshot.restore(|name| Ok(files::remove(&self.root.join(name))?)).stuck.is_empty() && !snapshot.has_moved()
        };
        if self.made.take_if(|made| !made.snapshot.as_ref().is_some_and(is_restored)).is_some() {
            let _ = files::remove(&self.root);
        }
    }

    /// Removes the leftovers that git does not ignore and that the checkout `head` lacks.
    pub fn remove_leftovers(&mut self, head: &Path) {
        let snapshot = self.made.as_ref().and_then(|made| made.snapshot.as_ref());
        let leftovers = snapshot.map(|snapshot| snapshot.leftovers(false)).unwrap_or_default();
        let mut one_sided = leftovers.iter().filter(|name| Stamp::of(&head.join(name)).is_none());
        if one_sided.any(|name| files::remove(&self.root.join(name)).is_err()) {
            self.made = None;
        }
    }
}

/// Gives the checkout `root` to the owner of `model`, or else back to us, if we are root: a container's user may count on owning it.
pub fn set_owner(root: &Path, model: Option<&Path>) -> Result<()> {
    let owner = |folder: &Path| folder.metadata().map(|folder| (folder.uid(), folder.gid()));
    let (user, group) = model.map_or(Ok((Uid::effective().as_raw(), Gid::effective().as_raw())), owner)?;
    if !Uid::effective().is_root() || user == 0 && owner(root)?.0 == 0 {
        return Ok(());
    }
    for entry in WalkDir::new(root) {
        let entry = entry?;
        // A hard link shares its owner with the original.
        if entry.file_type().is_dir() || entry.metadata()?.nlink() == 1 {
            lchown(entry.path(), Some(user), Some(group))?;
        }
    }
    Ok(())
}
