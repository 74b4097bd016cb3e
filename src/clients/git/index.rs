//! Reads symbolic links from git's index, in versions 2 and 3 of gitformat-index(5).

use std::io::{self, Read};

use super::links::Link;

const LINK_MODE: u32 = 0o120_000;
/// What a sparse index has in place of a folder's files.
const FOLDER_MODE: u32 = 0o040_000;

/// The bytes of an entry before its id, and where its mode is among them.
const STAT_BYTES: usize = 40;
const MODE_AT: usize = 24;
/// An entry's flags: whether two more bytes of them follow, and its path's length, which is all ones if it is too long.
const EXTENDED: u16 = 0x4000;
const LENGTH: u16 = 0x0fff;

/// Returns the links in `index`, if its cache tree says that it holds just the `tree` of this id. `None` also stands for
/// every form that is not read here.
pub fn links(mut index: impl Read, tree: &[u8]) -> Option<Vec<Link>> {
    matches!(&take(&mut index)?, b"DIRC\0\0\0\x02" | b"DIRC\0\0\0\x03").then_some(())?;
    let count = u32::from_be_bytes(take(&mut index)?);
    let (mut links, mut start, mut rest) = (Vec::new(), vec![0; STAT_BYTES + tree.len() + 2], Vec::new());
    for _ in 0..count {
        index.read_exact(&mut start).ok()?;
        let mode = u32::from_be_bytes(*start[MODE_AT..].first_chunk()?);
        let (id, flags) = start[STAT_BYTES..].split_last_chunk().map(|(id, flags)| (id, u16::from_be_bytes(*flags)))?;
        if mode == FOLDER_MODE || flags & LENGTH == LENGTH {
            return None;
        }
        let path_start = if flags & EXTENDED == 0 { 0 } else { 2 };
        let path_end = path_start + usize::from(flags & LENGTH);
        // At least one NUL pads it.
        rest.resize((start.len() + path_end + 1).next_multiple_of(8) - start.len(), 0);
        index.read_exact(&mut rest).ok()?;
        if mode == LINK_MODE {
            let path = String::from_utf8_lossy(&rest[path_start..path_end]).into_owned();
            links.push(Link { path, id: hex::encode(id) });
        }
    }
    (cached_root(index, count)?.starts_with(tree)).then_some(links)
}

/// Finds the cache tree among the `extensions`, and returns it from the root's id on, if that covers `count` entries.
fn cached_root(mut extensions: impl Read, count: u32) -> Option<Vec<u8>> {
    loop {
        let (name, size) = (take::<4>(&mut extensions)?, u32::from_be_bytes(take(&mut extensions)?));
        let mut contents = extensions.by_ref().take(size.into());
        match &name {
            b"TREE" => {
                let mut cache = Vec::new();
                contents.read_to_end(&mut cache).ok()?;
                // "NUL ENTRIES SUBTREES\n", with -1 entries once any has changed.
                let rest = cache.strip_prefix(format!("\0{count} ").as_bytes())?;
                return Some(rest[memchr::memchr(b'\n', rest)? + 1..].to_vec());
            }
            [b'A'..=b'Z', ..] => _ = io::copy(&mut contents, &mut io::sink()).ok()?,
            // The others change what the entries mean.
            _ => return None,
        }
    }
}

fn take<const N: usize>(from: &mut impl Read) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).ok().map(|()| bytes)
}
