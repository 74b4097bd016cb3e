//! A second checkout that leaves the user's working tree, index and refs alone.

use std::{fs, path::Path};

use anyhow::{Context, Result, bail};

use super::{Git, stdout_of};
use crate::model::text;

impl Git {
    /// Checks `commit` out in `folder`, with the submodules that are checked out here.
    pub fn check_out_into(&self, commit: &str, folder: &Path) -> Result<()> {
        if !self.ensure_commit(commit)? {
            bail!("the commit {} is neither here nor on origin", text::short_commit(commit));
        }
        fs::create_dir_all(folder)?;
        let own = folder.join(".git");
        self.borrow_objects(commit, folder).context("cannot make a repository")?;
        // Run from the user's repository, so that its filters and its promisor remote apply.
        let args = ["read-tree", "--reset", "-u", "--no-recurse-submodules", commit];
        let git = self.clone().with_setting("core.splitIndex", "false").with_setting("core.fsmonitor", "false");
        stdout_of(
            &args,
            git.command(args).env("GIT_INDEX_FILE", own.join("index")).env("GIT_WORK_TREE", folder).output(),
        )?;

        if !folder.join(".gitmodules").exists() {
            return Ok(());
        }
        for entry in self.names(&["ls-tree", "-r", "-d", "-z", commit])? {
            let Some((pinned, path)) = entry.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t'))
            else {
                continue;
            };
            let here = self.folder().join(path);
            if here.join(".git").exists() {
                self.at(here)
                    .check_out_into(pinned, &folder.join(path))
                    .with_context(|| format!("cannot check out the submodule `{path}`"))?;
            }
        }
        Ok(())
    }

    /// Makes `folder` a repository at `commit`, for build scripts that ask git where they are.
    fn borrow_objects(&self, commit: &str, folder: &Path) -> Result<()> {
        let init = ["init", "--quiet", "--template=", "--object-format=sha256"];
        self.at(folder).run(if commit.len() == 64 { &init } else { &init[..3] })?;
        if self.is_sparse() {
            self.at(folder).run(&["config", "core.sparseCheckout", "true"])?;
        }
        let theirs = self.folder().join(self.run(&["rev-parse", "--git-common-dir"])?);
        let own = folder.join(".git");
        fs::write(own.join("objects/info/alternates"), theirs.join("objects").as_os_str().as_encoded_bytes())?;
        if theirs.join("shallow").exists() {
            fs::copy(theirs.join("shallow"), own.join("shallow"))?;
        }
        fs::write(
            own.join("packed-refs"),
            self.bytes(&["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"])?,
        )?;
        Ok(fs::write(own.join("HEAD"), format!("{commit}\n"))?)
    }
}
