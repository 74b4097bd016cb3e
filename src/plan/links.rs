//! The symbolic links of a commit, through which a changed file has further paths.

use std::{collections::HashMap, path::Path};

use anyhow::{Context, Result};
use indexmap::IndexSet;

use crate::clients::{files, git::Git};

/// Our own limit for one file, which only links that form cycles reach.
const MAX_ALIASES: usize = 1000;

#[derive(Debug, Default)]
pub struct Links {
    /// The links by what they point at, as a path from the root.
    by_target: HashMap<String, Vec<String>>,
    /// The links by each folder on the way to their targets.
    by_way: HashMap<String, Vec<String>>,
}

impl Links {
    pub fn of(git: &Git, commit: &str) -> Result<Self> {
        let (ids, paths): (Vec<_>, Vec<_>) = git.links(commit)?.into_iter().map(|link| (link.id, link.path)).unzip();
        let mut all = Self::default();
        if ids.is_empty() {
            return Ok(all);
        }
        let output = git.feed(&["cat-file", "--batch=%(objectsize)"], (ids.join("\n") + "\n").as_bytes())?;
        let mut rest = output.as_slice();
        for path in paths {
            let target = next_object(&mut rest).with_context(|| format!("git cannot read the link `{path}`"))?;
            all.add(&path, &String::from_utf8_lossy(target));
        }
        Ok(all)
    }

    /// One that leaves the repository leads to no change.
    fn add(&mut self, link: &str, written: &str) {
        let Some(target) = files::normalize(&Path::new(link).with_file_name(written)) else { return };
        for (steps, path) in target.ancestors().enumerate() {
            let links = if steps == 0 { &mut self.by_target } else { &mut self.by_way };
            links.entry(path.to_string_lossy().into_owned()).or_default().push(link.to_owned());
        }
    }

    /// Returns the other paths at which a change to `path` shows, those through the fewest links first.
    pub fn aliases(&self, path: &str) -> Vec<String> {
        let (mut found, mut next) = (IndexSet::from([path.to_owned()]), 0);
        while let Some(path) = found.get_index(next).filter(|_| found.len() <= MAX_ALIASES).cloned() {
            // It is a submodule or another link that these go through.
            found.extend(self.by_way.get(&path).into_iter().flatten().cloned());
            for target in Path::new(&path).ancestors().filter_map(Path::to_str) {
                let below = path[target.len()..].trim_start_matches('/');
                let links = self.by_target.get(target).into_iter().flatten();
                let unvisited = links.filter(|link| !Path::new(&path).starts_with(link));
                found.extend(unvisited.map(|link| format!("{link}/{below}").trim_end_matches('/').to_owned()));
            }
            next += 1;
        }
        found.into_iter().skip(1).collect()
    }
}

/// Takes `SIZE\nCONTENTS\n` off `output`, and returns the contents.
fn next_object<'a>(output: &mut &'a [u8]) -> Option<&'a [u8]> {
    let line = output.split_off(..=memchr::memchr(b'\n', output)?)?;
    let size: usize = str::from_utf8(line).ok()?.trim_end().parse().ok()?;
    output.split_off(..=size)?.get(..size)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn links(all: &[(&str, &str)]) -> Links {
        let mut links = Links::default();
        all.iter().for_each(|(link, written)| links.add(link, written));
        links
    }

    #[test]
    fn a_change_shows_through_every_chain_of_links() {
        let links = links(&[("app/lib", "../lib"), ("lib/a.h", "../vendor/x/a.h"), ("out", "/usr"), ("up", "../..")]);
        assert_eq!(links.aliases("lib/b.c"), ["app/lib/b.c"]);
        assert_eq!(links.aliases("vendor/x/a.h"), ["lib/a.h", "app/lib/a.h"]);
        assert_eq!(links.aliases("vendor/x"), ["lib/a.h", "app/lib/a.h"]);
        assert!(links.aliases("library/b.c").is_empty());
    }

    #[test]
    fn a_cycle_ends() {
        assert_eq!(links(&[("pkg/self", "..")]).aliases("a.c"), ["pkg/self/a.c"]);
        assert!(links(&[("a/b", "../b"), ("b/a", "../a")]).aliases("a/x").len() <= MAX_ALIASES);
    }
}
