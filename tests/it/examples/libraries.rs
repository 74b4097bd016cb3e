//! The small libraries, and the tutorial that starts from one.

use std::{fs, os::unix::fs::symlink};

use crate::{
    actions::{path_with, project},
    adopt::example,
    support::{BINARY, Exits, Ran, Repo, rig},
};

#[test]
fn each_library_has_the_benchmark_that_init_writes() {
    for (library, name) in [("go", "go"), ("python", "pytest"), ("rust", "cargo")] {
        let (repo, path) = (example(library), format!("benchmarks/{name}.yaml"));
        let committed = repo.read(&path);
        repo.bench(&["init", "--force", "--action", "org/bench-action@v1"]).exits(0);
        assert_eq!(repo.read(&path), committed, "examples/{library}/{path} is stale");
    }
}

/// Each command of the tutorial, with the output that it shows.
fn transcript() -> Vec<(String, String)> {
    let page = fs::read_to_string(project().join("docs/tutorial.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("console"));
    let steps = blocks.flat_map(|block| block.split("\n$ ").skip(1));
    steps
        .map(|step| step.split_once('\n').unwrap_or((step, "")))
        .map(|(typed, shown)| (typed.into(), shown.into()))
        .collect()
}

#[test]
#[ignore = "needs go"]
fn the_tutorial_catches_the_slowdown_and_names_its_function_and_its_commit() {
    rig::require("go");
    let home = Repo::new();
    fs::create_dir(home.beside("bin")).unwrap();
    symlink(BINARY, home.beside("bin/bench-action")).unwrap();
    symlink(project(), home.beside("bench-action")).unwrap();

    // Each command's exit code, and what both the page and the command must say.
    let mut expected = [
        (0, &["Wrote benchmarks/go.yaml", "Wrote .github/workflows/bench.yml"][..]),
        (0, &["noise"]),
        (1, &["regressed", "slug.isSeparator", "flamegraph.html", "Bench-Accept: go:BenchmarkMake (slug) +"]),
        (0, &["changed `BenchmarkMake (slug)` by +", "Keep accents in their words"]),
        (0, &["regressed", "accepted"]),
    ]
    .into_iter();
    let mut folder = home.beside("");
    for (typed, shown) in transcript() {
        let mut shell = home.program("bash");
        shell.args(["-ec", &format!("{typed}\npwd > \"$HOME/folder\"")]).current_dir(&folder);
        shell.env("PATH", path_with(&home.beside("bin"))).envs([("GOPROXY", "off"), ("GOTOOLCHAIN", "local")]);
        let ran = Ran::from(shell.output().unwrap());
        let (code, phrases) = if typed.starts_with("bench-action") { expected.next().unwrap() } else { (0, &[][..]) };
        assert_eq!(ran.code, Some(code), "{typed}\n{}", ran.log());
        for phrase in phrases {
            assert!(shown.contains(phrase) && ran.log().contains(phrase), "{phrase:?} after {typed}\n{}", ran.log());
        }
        folder = home.read("../folder").trim_end().into();
    }
    assert_eq!(expected.next(), None);
}
