//! git's tree objects. No I/O.

/// A file or folder in a git tree.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct TreeEntry {
    /// From the root.
    pub path: String,
    pub id: String,
    pub is_folder: bool,
}

impl TreeEntry {
    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

/// Parses a tree object. A tree object is a run of `MODE NAME\0ID`, with the id in binary.
pub(super) fn entries_of(folder: &TreeEntry, mut tree: &[u8]) -> Vec<TreeEntry> {
    let prefix = if folder.path.is_empty() { String::new() } else { format!("{}/", folder.path) };
    let next = || {
        let (mode, rest) = split_at_byte(tree, b' ')?;
        let (name, rest) = split_at_byte(rest, 0)?;
        let id;
        (id, tree) = rest.split_at_checked(folder.id.len() / 2)?;

        Some(TreeEntry {
            path: format!("{prefix}{}", String::from_utf8_lossy(name)),
            id: hex::encode(id),
            is_folder: mode == b"40000",
        })
    };
    std::iter::from_fn(next).collect()
}

pub(super) fn split_at_byte(bytes: &[u8], byte: u8) -> Option<(&[u8], &[u8])> {
    memchr::memchr(byte, bytes).map(|at| (&bytes[..at], &bytes[at + 1..]))
}
