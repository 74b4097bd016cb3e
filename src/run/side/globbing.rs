//! The files that a pattern finds in a folder.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::{
    clients::files,
    config::patterns::{Matcher, Pattern},
};

/// Returns each file below `folder` that `patterns` match, by its path from there and in full.
/// One that leads out of `root` is an error, and none in `ignored` counts.
pub fn matching(root: &Path, folder: &Path, patterns: &[Pattern], ignored: &Path) -> Result<Vec<(String, PathBuf)>> {
    let (matcher, below) = (Matcher::new(patterns), folder.strip_prefix(root)?);
    let mut found = Vec::new();
    for pattern in patterns.iter().filter(|pattern| !pattern.excludes()) {
        // This is done around every run, and `*.json` should not mean a walk through the build folder.
        let may_hold_one = |path: &Path| {
            let name = path.strip_prefix(below).unwrap_or(path);
            pattern.depth().is_none_or(|depth| name.iter().count() < depth) || matcher.matches(&name.to_string_lossy())
        };
        for path in files::list_below(root, &below.join(pattern.prefix()), may_hold_one)? {
            let name = Path::new(&path).strip_prefix(below)?.to_string_lossy().into_owned();
            if matcher.matches(&name) && !root.join(&path).starts_with(ignored) {
                found.push((name, files::resolve_inside(root, Path::new(&path))?));
            }
        }
    }
    found.sort();
    found.dedup();
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_reaches_as_deep_as_it_says_and_all_through_a_folder_that_it_names() {
        let root = tempfile::tempdir().unwrap();
        let (root, work) = (root.path(), root.path().join("work"));
        for name in ["a.json", "out/b.json", "out/deep/c.json", "target/x/d.json"] {
            files::write(&work.join(name), "").unwrap();
        }
        for (pattern, expected) in [
            ("*.json", "a.json"),
            ("*/*.json", "out/b.json"),
            ("o*", "out/b.json out/deep/c.json"),
            ("out", "out/b.json out/deep/c.json"),
            ("**/[cd].json", "out/deep/c.json target/x/d.json"),
            ("{a.json,target/x/*}", "a.json target/x/d.json"),
        ] {
            let found = matching(root, &work, &[pattern.to_owned().try_into().unwrap()], &root.join("results"));
            let names: Vec<_> = found.unwrap().into_iter().map(|(name, _)| name).collect();
            assert_eq!(names.join(" "), expected, "{pattern}");
        }
    }
}
