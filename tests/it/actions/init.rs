//! `init`

use std::{collections::BTreeSet, fs};

use regex::Regex;
use serde_json::Value;

use super::{
    project,
    workflows::{JOB_FOR_EACH, WORKFLOW},
};
use crate::support::{Exits, Repo, rig};

const PARTS: [&str; 4] = ["--self-hosted", "--ec2", "--nightly", "--forks"];

/// A repository for each combination of the parts.
fn every_variant() -> impl Iterator<Item = Repo> {
    (0..1 << PARTS.len()).map(|bits| {
        let manifest = ["README", "go.mod", "pytest.ini", "Cargo.toml"][(bits + bits / 4) % 4];
        let repo = Repo::with(&[(manifest, "")]);
        let parts = PARTS.iter().enumerate().filter(|(place, _)| bits >> place & 1 == 1).map(|(_, part)| part);
        repo.bench(&["init"]).args(parts).exits(0);
        repo
    })
}

#[test]
fn the_first_benchmark_fits_the_repository() {
    let criterion =
        [("Cargo.toml", ""), ("core/Cargo.lock", ""), ("core/Cargo.toml", "[dev-dependencies]\ncriterion = \"0.7\"")];
    let pytest = [("pyproject.toml", "[project]"), ("tests/test_a.py", "def test_a(tmp_path, benchmark):")];
    let wrapped = [("requirements-dev.txt", ""), ("test_a.py", "def test_a(\n    benchmark,\n):\n    benchmark(f)")];
    let cases: [(&[_], _, &[_]); 9] = [
        (&wrapped, "pytest", &["  - requirements-dev.txt\n"]),
        (
            &criterion,
            "cargo",
            &[
                "workdir: core\n",
                "--measurement-time 0.03",
                "compare: duet",
                "- \"**/*.rs\"\n  - \"**/Cargo.toml\"\n  - core/Cargo.lock\n",
            ],
        ),
        (&[("Cargo.toml", "")], "tests", &["run: cargo test", "Cargo.toml\"\n\n"]),
        (&[("go.mod", ""), ("a/a_test.go", "func BenchmarkA(b *testing.B) {}")], "go", &["BENCHMARKS: a\n", "**/*.go"]),
        (&[("go.mod", "")], "tests", &["run: go test -count 1"]),
        (
            &pytest,
            "pytest",
            &["install --quiet -e . pytest-benchmark\n", "format: pytest", "\"*:median\": {gate: true}", "**/*.py"],
        ),
        (&[("requirements.txt", "pytest")], "tests", &["install --quiet -r requirements.txt pytest\n"]),
        (&[("src/main.c", ""), ("tools/x/Cargo.toml", "")], "example", &["- src/**\n"]),
        (&[], "example", &["- \"**\"\n"]),
    ];
    for (files, name, expected) in cases {
        let repo = Repo::with(files);
        let path = format!("benchmarks/{name}.yaml");
        repo.bench(&["init"]).exits(0).says(&format!("bench-action run {path}"));
        let benchmark = repo.read(path);
        assert!(expected.iter().all(|text| benchmark.contains(text)), "expected {expected:?} in:\n{benchmark}");
        repo.bench(&["check"]).exits(0);
    }
}

#[test]
fn benchmarks_are_found_where_they_really_are_and_the_workflow_sets_up_their_toolchain() {
    let (go, python) = ("func BenchmarkA(b *testing.B) {}", "def test_a(benchmark):\n    benchmark(f)");
    let tagged = format!("//go:build integration\n{go}");
    let module = [
        ("package.json", ""),
        ("v4/go.mod", ""),
        ("v4/a_test.go", go),
        ("v4/b/b_test.go", go),
        ("v4/c/c_test.go", ""),
        ("v4/vendor/d/d_test.go", go),
        ("v4/e/e_test.go", &tagged),
        ("v4/{{ f/f_test.go", go),
    ];
    let package = [
        ("Cargo.toml", ""),
        ("py/pyproject.toml", "[project]"),
        ("py/.python-version", "3.12"),
        ("py/benchmarks/test_a.py", python),
        ("py/perf/bench_b.py", python),
        ("py/tests/test_c.py", ""),
        ("py/finance.py", "def excess(\n    benchmark,\n):\n    benchmark(1)"),
    ];
    let workspace = [("Cargo.toml", "[workspace]"), ("a/Cargo.toml", "criterion = \"0.3\"")];
    let cases: [(&[_], _, &[_], _); 3] = [
        (&module, "go", &["BENCHMARKS: \"v4 v4/b\"\n", "- v4/go.mod\n", "budget: 1m30s\n"], "actions/setup-go@"),
        (
            &package,
            "pytest",
            &["workdir: py\n", "BENCHMARKS: \"benchmarks perf/bench_b.py\"\n", " -e . "],
            "python-version-file: py/.python-version\n",
        ),
        (&workspace, "cargo", &["Cargo.toml\"\n\n# `setup`", "--measurement-time 1\n"], "rustup toolchain install"),
    ];
    for (files, name, expected, step) in cases {
        for flags in [&[][..], &["--self-hosted"]] {
            let repo = Repo::with(files);
            let ran = repo.bench(&["init"]).args(flags).exits(0);
            assert_eq!(ran.stdout.contains("need quoting: v4/{{ f\n"), name == "go");
            let benchmark = repo.read(format!("benchmarks/{name}.yaml"));
            assert!(
                flags.len() == 1 || expected.iter().all(|text| benchmark.contains(text)),
                "expected {expected:?} in:\n{benchmark}"
            );
            assert_eq!(repo.read(WORKFLOW).matches(step).count(), 1);
            repo.bench(&["check"]).exits(0);
        }
    }
}

#[test]
#[ignore = "needs go"]
fn a_go_librarys_check_fails_on_one_more_allocation_and_its_base_shares_the_build_cache() {
    rig::require("go");
    let benchmark = "package a\nimport \"testing\"\nfunc BenchmarkMake(b *testing.B) { for b.Loop() { Make() } }";
    let library = |count| {
        format!("package a\nvar Kept []byte\nfunc Make() {{ for range {count} {{ Kept = make([]byte, 64) }} }}")
    };
    let repo = Repo::with(&[
        ("go.mod", "module example.test/a\ngo 1.24"),
        ("a/a_test.go", benchmark),
        ("a/a.go", &library(60)),
    ]);
    repo.bench(&["init"]).exits(0);
    let file =
        repo.read("benchmarks/go.yaml").replace("setup: ", "setup: realpath -m $(go env GOCACHE) >> $HOME/caches; ");
    repo.commit(&[("benchmarks/go.yaml", &file)]);
    repo.write("a/a.go", library(61));
    repo.bench(&["run", "--all", "--base", "HEAD", "--metric", "*:allocations"])
        .envs([("GOPROXY", "off"), ("GOTOOLCHAIN", "local")])
        .exits(1);
    let result = repo.result("go");
    assert_eq!(crate::running::metric(&result, "BenchmarkMake (example.test/a/a):allocations")["verdict"], "regressed");
    assert_eq!(repo.read("../caches").lines().collect::<BTreeSet<_>>().len(), 1);
    assert!(repo.beside(".cache/go-build/README").exists());
    assert_eq!(repo.git(&["status", "--porcelain"]), " M a/a.go");
}

#[test]
fn nothing_is_replaced_without_force() {
    let repo = Repo::with(&[(WORKFLOW, "mine"), (".github/bench.yml", "{}")]);
    repo.bench(&["init", "--nightly"]).exits(2).says(WORKFLOW).says(".github/bench.yml").says("--force");
    assert_eq!(repo.git(&["status", "--porcelain"]), "");

    repo.bench(&["init", "--nightly", "--force"]).exits(0);
    assert!(repo.read(WORKFLOW).contains("schedule:") && !repo.root.join(".github/bench.yaml").exists());
    repo.bench(&["init", "--nightly"]).exits(0);
}

#[test]
fn it_writes_at_the_root_and_nowhere_outside_the_repository() {
    let repo = Repo::with(&[("src/main.c", "")]);
    repo.bench(&["init"]).current_dir(repo.root.join("src")).exits(0);
    assert!(repo.read("benchmarks/example.yaml").contains("src/**"));

    let repo = Repo::new();
    fs::create_dir(repo.beside("elsewhere")).unwrap();
    repo.bench(&["init"]).current_dir(repo.beside("elsewhere")).exits(2).says("git init");
    std::os::unix::fs::symlink("../elsewhere", repo.root.join(".github")).unwrap();
    repo.bench(&["init", "--force"]).exits(2).says("leaves the repository");
    assert_eq!(fs::read_dir(repo.beside("elsewhere")).unwrap().count(), 0);
}

#[test]
fn pushes_are_watched_on_the_default_branch_whatever_is_checked_out() {
    let repo = Repo::with(&[]);
    repo.git(&["switch", "--quiet", "--create", "add-benchmarks"]);
    repo.bench(&["init"]).exits(0);
    assert!(repo.read(WORKFLOW).contains("branches: [main]"));
    repo.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/1.10"]);
    repo.bench(&["init", "--force"]).exits(0);
    assert!(repo.read(WORKFLOW).contains("branches: [\"1.10\"]"));
}

#[test]
fn the_action_and_its_schemas_come_from_the_repository_that_is_named() {
    let repo = Repo::new();
    let commit = "0123456789".repeat(4);
    repo.bench(&["init", "--self-hosted", "--action", &format!("acme/fork@{commit}")]).exits(0).never_says("org/");
    let workflow = repo.read(WORKFLOW);
    assert!(workflow.contains(&format!("uses: acme/fork/host@{commit}\n")) && !workflow.contains("zizmor"));
    for (path, schema) in
        [("benchmarks/example.yaml", "schema/benchmark.json"), (".github/bench.yaml", "schema/project.json")]
    {
        let line =
            format!("# yaml-language-server: $schema=https://raw.githubusercontent.com/acme/fork/{commit}/{schema}\n");
        assert!(repo.read(path).starts_with(&line));
        assert!(project().join(schema).exists());
    }
    repo.bench(&["init", "--action", "acme/fork@v1\nrun: x"]).exits(2).says("such as acme/bench-action@v1");
}

#[test]
fn every_variant_is_valid_and_gives_each_command_only_its_own_inputs() {
    let step = Regex::new(r"(?m)^ +command: (.+)\n((?: {10}\S.*\n)*)").unwrap();
    let mut uses = BTreeSet::new();
    for repo in every_variant() {
        repo.bench(&["check"]).exits(0);
        for workflow in fs::read_dir(repo.root.join(".github/workflows")).unwrap() {
            let text = repo.read(workflow.unwrap().path());
            let mut scripts = text.lines().filter_map(|line| Some(line.split_once(" run: ")?.1));
            assert!(scripts.all(|script| !script.starts_with(['|', '>']) && !script.contains("${{")), "{text}");
            for (_, [command, inputs]) in step.captures_iter(&text).map(|found| found.extract()) {
                let names = inputs.lines().map(|line| line.trim().split_once(':').unwrap().0);
                uses.extend(
                    names
                        .filter(|name| !["paths", "token"].contains(name))
                        .map(|name| (command.to_owned(), format!("--{name} "))),
                );
            }
        }
    }
    assert!(uses.contains(&("run".into(), "--job ".into())));
    let repo = Repo::new();
    for (command, flag) in uses {
        repo.bench(&[]).args(command.split(' ')).arg("--help").exits(0).says(&flag);
    }
}

#[test]
fn every_upload_of_results_keeps_hidden_files() {
    let upload = Regex::new(r"(?s)actions/upload-artifact@.*?(?:\n\s*- |\n\n|\z)").unwrap();
    let written = every_variant().map(|repo| repo.read(WORKFLOW));
    let examples =
        walkdir::WalkDir::new(project().join("examples")).into_iter().map(|entry| entry.unwrap().into_path());
    let pages = [project().join(JOB_FOR_EACH)];
    let shown = examples.filter(|path| path.is_file()).chain(pages).map(|path| fs::read_to_string(path).unwrap());
    let mut count = 0;
    for text in written.chain(shown) {
        for step in upload.find_iter(&text).map(|step| step.as_str()).filter(|step| step.contains("bench-results")) {
            assert!(step.contains("include-hidden-files: true"), "{step}");
            count += 1;
        }
    }
    assert!(count > 20, "{count}");
}

#[test]
fn the_documented_role_trusts_both_kinds_of_subject_and_may_read_the_image_that_init_names() {
    let page = fs::read_to_string(project().join("docs/guides/ec2.md")).unwrap();
    let parse = |block: &str| serde_json::from_str::<Value>(block.split("```").next().unwrap()).unwrap();
    let [trust, permissions] = Vec::from_iter(page.split("```json").skip(1).map(parse)).try_into().unwrap();
    let allows = |patterns: &Value, text: &str| {
        let matches =
            |pattern: &Value| globset::Glob::new(pattern.as_str().unwrap()).unwrap().compile_matcher().is_match(text);
        patterns.as_array().unwrap().iter().any(matches)
    };
    let subjects = &trust["Statement"][0]["Condition"]["StringLike"]["token.actions.githubusercontent.com:sub"];
    for (repository, is_ours) in
        [("acme/demo", true), ("acme@12/demo@34", true), ("acme@12/demo-2@34", false), ("acme2@12/demo@34", false)]
    {
        assert_eq!(allows(subjects, &format!("repo:{repository}:ref:refs/heads/main")), is_ours, "{repository}");
    }

    let repo = Repo::new();
    repo.bench(&["init", "--ec2"]).exits(0);
    let settings = repo.read(".github/bench.yaml");
    let parameter = settings.lines().find_map(|line| line.trim().strip_prefix("ami: ")).unwrap();
    let reading = permissions["Statement"].as_array().unwrap().iter().find(|it| it["Action"] == "ssm:GetParameter");
    assert!(allows(&reading.unwrap()["Resource"], &format!("arn:aws:ssm:us-east-1::parameter{parameter}")));
}

#[test]
#[ignore = "needs linters"]
fn every_variant_passes_actionlint_and_zizmor() {
    rig::require("linters");
    let all = Repo::new();
    for (number, variant) in every_variant().enumerate() {
        for workflow in fs::read_dir(variant.root.join(".github/workflows")).unwrap().map(Result::unwrap) {
            all.write(
                format!(".github/workflows/{number}-{}", workflow.file_name().display()),
                variant.read(workflow.path()),
            );
        }
    }
    all.program("actionlint").exits(0);
    all.program("zizmor").args(["--offline", "--no-config", "--strict-collection", "."]).exits(0).says("No findings");
}
