//! Files that teams have already: DJL templates, JSON, files at a URL, and YAML of their own.

mod convert;
mod djl;
mod djl_run;
mod examples;
mod json;
mod remote;
mod wrappers;

use std::{fs, os::unix::fs::PermissionsExt, path::Path};

use bench_action::{
    config::{benchmark::Benchmark, load, tree::Tree},
    model::plan::Overrides,
};
use serde_json::Value;

use crate::support::{Exits, Repo};

/// Two tests that use every section between them.
const TEMPLATE: &str = r#"
[test_name]
chat
[vars]
A={one,two}
AB=[1..3]
[benchmark_vars]
CLIENTS={1,8}
[container]
example.test/serving:$A
[serving_properties]
  option.batch=$A
option.degree=$AB
option.format={{ message }}{% raw %}{$AB}
[requirements]
# pinned
tokens==${AB}.0
[env] # of the server
MODE=a=$A
[info]
owner=serving
[aws_curl]
./awscurl -c $CLIENTS -H "Home: $HOME" \
--json-path result.json \
-d '{"inputs": "a\nb \"c\"", \
"n": {"m":$AB}}'

[test_name]
plain
[aws_curl]
./awscurl -c 2
[container]
example.test/serving:latest
"#;

/// The benchmarks in `paths`, as `run` would get them.
fn resolved(root: &Path, paths: &[&str]) -> Vec<Benchmark> {
    let paths: Vec<_> = paths.iter().map(|path| (*path).to_owned()).collect();
    let loaded = load::load(&Tree::Folder(root.to_owned()), &paths, &Overrides::default());
    loaded.unwrap_or_else(|mistakes| panic!("{mistakes}")).benchmarks
}

#[track_caller]
pub fn plan(repo: &Repo, args: &[&str]) -> Value {
    repo.bench(&["plan", "--json"]).args(args).exits(0).json()
}

/// One field of each item of a list.
fn each<'a>(list: &'a Value, field: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap()).collect()
}

/// In place of `python3 -m Magpie benchmark --benchmark-config FILE --output-dir DIR`.
pub const MAGPIE: &str = r#"#!/bin/sh
test -f "$5" && mkdir "$7/benchmark_1" && echo '{"success": true, "framework": "vllm",
  "throughput": {"output_throughput": 1750, "completed_requests": 9}}' > "$7/benchmark_1/benchmark_report.json""#;

fn write_program(repo: &Repo, path: &str, script: &str) {
    repo.write(path, script);
    fs::set_permissions(repo.root.join(path), fs::Permissions::from_mode(0o755)).unwrap();
}

/// A repository with the files of one of the examples.
pub fn example(name: &str) -> Repo {
    let (repo, folder) = (Repo::new(), Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(name));
    repo.program("cp").arg("-R").arg(folder.join(".")).arg(".").exits(0);
    repo.commit(&[(".gitignore", "bench-results\n")]);
    repo
}
