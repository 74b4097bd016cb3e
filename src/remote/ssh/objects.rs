//! Finds the objects that the far side lacks. It has all that is below any that it has, so the search goes down
//! only where something has changed, and needs no commit that both sides know.

use std::collections::HashSet;

use anyhow::{Context, Result};

use crate::clients::git::Git;

/// Returns the objects at and below the commits and trees `roots` that `lacking` says the far side lacks.
pub fn lacked(
    git: &Git,
    roots: &[String],
    lacking: impl Fn(Vec<String>) -> Result<Vec<String>>,
) -> Result<Vec<String>> {
    let (mut seen, mut wanted) = (HashSet::new(), Vec::new());
    let mut level = Vec::from_iter(roots.iter().map(|id| Entry { id: id.clone(), has_children: true }));
    while !level.is_empty() {
        level.retain(|entry| seen.insert(entry.id.clone()));
        let absent = HashSet::<_>::from_iter(lacking(level.iter().map(|entry| entry.id.clone()).collect())?);
        level.retain(|entry| absent.contains(&entry.id));
        wanted.extend(level.iter().map(|entry| entry.id.clone()));
        let parents = String::from_iter(level.iter().filter(|it| it.has_children).flat_map(|it| [&it.id, "\n"]));
        level = match parents.is_empty() {
            true => Vec::new(),
            false => children(&git.feed(&["cat-file", "--batch", "--buffer"], parents.as_bytes())?)
                .context("git lacks an object")?,
        };
    }
    Ok(wanted)
}

struct Entry {
    id: String,
    has_children: bool,
}

/// Reads what `cat-file --batch` prints for commits and trees.
fn children(mut batch: &[u8]) -> Option<Vec<Entry>> {
    let mut entries = Vec::new();
    while !batch.is_empty() {
        let header = std::str::from_utf8(until(&mut batch, b'\n')?).ok()?;
        let [id, kind, size] = Vec::from_iter(header.split(' '))[..] else { return None };
        let mut body = batch.split_off(..size.parse::<usize>().ok()?)?;
        batch.split_off_first()?;
        if kind == "commit" {
            let tree = until(&mut body, b'\n')?.strip_prefix(b"tree ")?;
            entries.push(Entry { id: String::from_utf8(tree.to_vec()).ok()?, has_children: true });
            continue;
        }
        while !body.is_empty() {
            let (mode_and_name, id) = (until(&mut body, 0)?, hex::encode(body.split_off(..id.len() / 2)?));
            if !mode_and_name.starts_with(b"160000 ") {
                entries.push(Entry {
                    id,
                    has_children: mode_and_name.starts_with(b"40000 ") || mode_and_name.starts_with(b"040000 "),
                });
            }
        }
    }
    Some(entries)
}

/// Takes what is before `end` off `bytes`, and `end` too.
fn until<'a>(bytes: &mut &'a [u8], end: u8) -> Option<&'a [u8]> {
    bytes.split_off(..=memchr::memchr(end, bytes)?)?.strip_suffix(&[end])
}
