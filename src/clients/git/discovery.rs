//! Finds the repository that a folder is in, and tells its absence from git's refusal to work there.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::Git;

/// The first whose `rev-parse` takes `--end-of-options`. Debian 11 has it.
const MIN_VERSION: (u32, u32) = (2, 30);

impl Git {
    /// Returns the root of the working tree, or `None` outside one. Fails with git's own words if it will not say.
    pub fn discover(&self) -> Result<Option<PathBuf>> {
        let error = match self.run(&["rev-parse", "--show-toplevel"]) {
            Ok(root) => return Ok(Some(root.into())),
            Err(error) => error,
        };
        let says = |words| error.to_string().contains(words);
        if says("must be run in a work tree") {
            return Ok(None);
        }
        if !says("not a git repository (or any") {
            return Err(error);
        }
        // git passes over a damaged repository without a word.
        let own = self.folder.join(".git");
        if own.exists() { Err(error).with_context(|| format!("{} is damaged", own.display())) } else { Ok(None) }
    }

    /// Fails if git is too old. One whose version cannot be read gets the benefit of the doubt.
    pub fn check_version(&self) -> Result<()> {
        let Some(found @ (major, minor)) = parse_version(&self.run(&["version"])?) else { return Ok(()) };
        ensure!(
            found >= MIN_VERSION,
            "the git on the PATH is {major}.{minor}, and bench-action needs {}.{} or later; install a newer one",
            MIN_VERSION.0,
            MIN_VERSION.1
        );
        Ok(())
    }
}

fn parse_version(line: &str) -> Option<(u32, u32)> {
    let mut numbers = line.strip_prefix("git version ")?.split(['.', ' ']).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
