//! Lists the symbolic links of a commit.

use std::{fs::File, io::BufReader};

use anyhow::Result;

use super::{Git, index};

#[derive(Debug, Clone, PartialEq)]
pub struct Link {
    pub path: String,
    /// The blob that says where it leads.
    pub id: String,
}

impl Git {
    pub fn links(&self, commit: &str) -> Result<Vec<Link>> {
        self.links_in_index(commit).map_or_else(|| self.links_in_trees(commit), Ok)
    }

    /// Asks the index, if it holds just `commit`. That takes a tenth of the time that git needs to list every file.
    fn links_in_index(&self, commit: &str) -> Option<Vec<Link>> {
        let answers = self.run(&["rev-parse", "--git-path", "index", &format!("{commit}^{{tree}}")]).ok()?;
        let (path, tree) = answers.rsplit_once('\n')?;
        index::links(
            BufReader::with_capacity(64 << 10, File::open(self.folder.join(path)).ok()?),
            &hex::decode(tree).ok()?,
        )
    }

    fn links_in_trees(&self, commit: &str) -> Result<Vec<Link>> {
        // As bytes, since few of a large tree's entries are links.
        let listing = self.bytes(&["ls-tree", "-r", "-z", commit])?;
        let link = |entry: &[u8]| {
            let entry = String::from_utf8_lossy(entry.strip_prefix(b"120000 blob ")?);
            entry.split_once('\t').map(|(id, path)| Link { path: path.to_owned(), id: id.to_owned() })
        };
        Ok(listing.split(|byte| *byte == 0).filter_map(link).collect())
    }
}

#[cfg(test)]
mod tests {
    use std::{fs, os::unix::fs::symlink};

    use tempfile::TempDir;

    use super::*;

    /// Makes a commit with links whose names end at every offset of the index's padding.
    fn repository(object_format: &str) -> (TempDir, Git) {
        let folder = TempDir::new().unwrap();
        let git = Git::new(folder.path()).with_variable("GIT_CONFIG_GLOBAL", "/dev/null");
        let git = git.with_setting("user.name", "test").with_setting("user.email", "test@example.test");
        for name in ["in", "out"] {
            fs::create_dir(folder.path().join(name)).unwrap();
            fs::write(folder.path().join(name).join("file"), name).unwrap();
            for length in 0..8 {
                symlink("file", folder.path().join(name).join("é\t\n".to_owned() + &"x".repeat(length))).unwrap();
            }
        }
        run(&git, &format!("init --object-format={object_format}; add .; commit --message=one"));
        (folder, git)
    }

    fn run(git: &Git, commands: &str) {
        commands.split("; ").for_each(|command| _ = git.run(&Vec::from_iter(command.split(' '))).unwrap());
    }

    #[test]
    fn the_index_of_a_checkout_has_the_links_of_its_trees() {
        for (object_format, commands) in [
            ("sha1", "status"),
            ("sha256", "status"),
            ("sha1", "update-index --skip-worktree out/file; write-tree"),
            ("sha1", "checkout --orphan=empty; rm -rf .; commit --allow-empty --message=none; checkout --force one"),
            ("sha1", "-c index.threads=2 -c index.recordOffsetTable=true read-tree HEAD"),
        ] {
            let (_folder, git) = repository(object_format);
            run(&git, &format!("tag one; {commands}"));
            let listed = git.links_in_trees("HEAD").unwrap();
            assert_eq!(listed.len(), 16);
            assert_eq!(git.links_in_index("HEAD"), Some(listed), "{commands}");
        }
    }

    #[test]
    fn an_index_that_may_hold_something_else_is_passed_over() {
        for commands in [
            "rm -r --cached out",
            "rm -r out; commit --message=two; reset --soft HEAD~1",
            "mv out moved; write-tree",
            "update-index --index-version 4",
            "update-index --split-index",
            "-c index.sparse=true sparse-checkout set --cone in",
        ] {
            let (_folder, git) = repository("sha1");
            run(&git, commands);
            assert_eq!(git.links_in_index("HEAD"), None, "{commands}");
            assert_eq!(git.links("HEAD").unwrap().len(), 16, "{commands}");
        }
    }
}
