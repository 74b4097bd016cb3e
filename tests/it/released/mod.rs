//! Holds today's binary to each release in `tests/released`. Today's may add to what a release had, and nothing else.

mod calls;
mod demo;
#[cfg(feature = "aws")]
mod freeze;
mod history;
mod interface;
mod json;
mod plans;
mod posts;
mod tickets;

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use serde_json::Value;
use walkdir::WalkDir;

/// The folder of one release, as `tests/released/freeze` made it.
struct Release(PathBuf);

fn project() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
}

/// Every release. A failing test's output names the one that it had got to.
fn releases() -> impl Iterator<Item = Release> {
    let entries = fs::read_dir(project().join("tests/released")).unwrap().map(|entry| entry.unwrap().path());
    let folders: Vec<_> = entries.filter(|path| path.is_dir()).collect();
    assert!(!folders.is_empty(), "no release is frozen");
    folders.into_iter().inspect(|folder| println!("release {}", folder.display())).map(Release)
}

impl Release {
    #[track_caller]
    fn text(&self, path: impl AsRef<Path>) -> String {
        let path = self.0.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    #[track_caller]
    fn json<T: DeserializeOwned>(&self, path: &str) -> T {
        serde_json::from_str(&self.text(path)).unwrap()
    }
}

/// Each file below `folder`, by its path from there, in order.
fn files_below(folder: &Path) -> Vec<PathBuf> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter().flatten().filter(|entry| entry.path().is_file());
    files.map(|entry| entry.path().strip_prefix(folder).unwrap().to_owned()).collect()
}

/// Each `result.json` below `folder`, in order.
fn results_below(folder: &Path) -> Vec<Value> {
    let paths = files_below(folder).into_iter().filter(|path| path.ends_with("result.json"));
    paths.map(|path| serde_json::from_slice(&fs::read(folder.join(path)).unwrap()).unwrap()).collect()
}
