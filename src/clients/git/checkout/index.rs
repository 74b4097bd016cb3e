//! The entries of a checkout's index.

use std::collections::BTreeMap;

use anyhow::Result;

use crate::clients::git::Git;

#[derive(Debug, PartialEq, Eq)]
pub struct IndexEntry {
    /// `H`, unless it is unmerged, left out by a sparse checkout, or assumed to be unchanged.
    tag: String,
    mode: String,
    id: String,
}

impl IndexEntry {
    /// Returns whether it is a regular file whose edits git would notice.
    pub fn is_watched_file(&self) -> bool {
        self.tag == "H" && self.mode.starts_with("100")
    }

    pub fn is_link(&self) -> bool {
        self.mode == "120000"
    }
}

/// The entries by path.
pub struct Index(pub BTreeMap<String, IndexEntry>);

impl Index {
    pub fn of(git: &Git) -> Result<Self> {
        let entry = |line: &String| {
            let (fields, path) = line.split_once('\t')?;
            let mut fields = fields.split(' ').map(str::to_owned);
            Some((path.to_owned(), IndexEntry { tag: fields.next()?, mode: fields.next()?, id: fields.next()? }))
        };
        Ok(Self(git.names(&["ls-files", "-z", "-v", "--stage"])?.iter().filter_map(entry).collect()))
    }

    /// Lists each submodule's path and commit.
    pub fn submodules(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter(|(_, entry)| entry.mode == "160000").map(|(path, entry)| (&**path, &*entry.id))
    }

    pub fn attribute_files(&self) -> impl Iterator<Item = (&String, &IndexEntry)> {
        self.0.iter().filter(|(path, _)| path.ends_with(".gitattributes"))
    }
}
