//! A team's own YAML, through the wrapper of the Magpie example.

use std::fs;

use serde_json::json;

use super::{MAGPIE, each, example, plan, write_program};
use crate::support::{Exits, Repo};

fn team_file(more: &str) -> String {
    format!("benchmark:\n  framework: vllm\n  model: acme/small\n{more}")
}

#[test]
fn changed_files_plan_onto_runners_through_aliases_and_the_rest_is_listed() {
    let repo = example("magpie");
    repo.commit(&[
        ("examples/benchmarks/a/b.yaml", &team_file("  gpu_arch: GFX950\n  timeout_seconds: 60\n")),
        ("examples/benchmarks/a-b.yml", &team_file("  runner_type: MI355X\n  gpu_arch: gfx942\n")),
        ("examples/benchmarks/_größe.yaml", &team_file("  runner_type: ''\n  gpu_arch:\n  note: '{{ not ours }}'\n")),
        ("examples/benchmarks/old.yaml", &team_file("  gpu_arch: gfx942\n")),
    ]);
    let plan = plan(&repo, &["--base=HEAD~1"]);
    assert_eq!(each(&plan["benchmarks"], "name"), ["_größe", "a-b", "a/b"]);
    assert_eq!(each(&plan["benchmarks"], "runner"), ["mi355x"; 3]);
    assert_eq!(plan["matrix"]["include"][0]["runs-on"], json!(["self-hosted", "linux", "mi355x"]));
    let old = plan["skipped"].as_array().unwrap().iter().find(|skipped| skipped["id"] == "old").unwrap();
    assert!(old["reason"].as_str().unwrap().contains("needs the runner mi300x"), "{old}");
}

#[test]
fn a_change_to_the_wrapper_or_the_code_selects_every_file() {
    for path in [".github/bench/magpie.yaml", "Magpie/main.py"] {
        let repo = example("magpie");
        repo.write(path, fs::read_to_string(repo.root.join(path)).unwrap_or_default() + "\n");
        assert_eq!(each(&plan(&repo, &["--base=HEAD"])["benchmarks"], "id"), ["sglang-small"]);
    }
}

#[test]
fn a_missing_key_or_unknown_hardware_points_at_the_teams_file() {
    let repo = example("magpie");
    for (text, place, complaint) in [
        ("# mine\nbenchmark:\n  framework: vllm\n", "2:1", "`benchmark.model` is missing"),
        ("benchmark:\n  framework:\n  model: m\n", "1:1", "`benchmark.framework` is missing"),
        ("other: 1\n", "1:1", "`benchmark` is missing"),
        (&team_file("  gpu_arch: gfx90a\n"), "4:13", "no runner named `gfx90a`"),
    ] {
        repo.write("examples/benchmarks/new.yaml", text);
        repo.bench(&["check"])
            .exits(2)
            .says(complaint)
            .says(&format!("examples/benchmarks/new.yaml:{place}"))
            .says("1 mistake");
    }
}

#[test]
fn a_bad_value_names_the_file_that_gave_it_and_the_wrappers_own_mistake_is_shown_once() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "benchmarks: [{files: '*.json', as: wrapper.yaml}]"),
        ("wrapper.yaml", "run: x\ntimeout: '{{ config.seconds }}s'\nbudget: 5"),
        ("a.json", r#"{"seconds": 9}"#),
        ("b.json", r#"{"seconds": 0}"#),
    ]);
    repo.bench(&["check"]).exits(2).says("with the values of b.json").never_says("a.json").says("2 mistakes");
}

#[test]
fn quoted_values_and_subscripted_keys_work_in_any_wrapper() {
    let wrapper = "run: printf %s {{ config['my-args'] | quote }} {{ config.n | quote }} > said\n";
    let project = "benchmarks: [{files: '*.json', as: wrapper.yaml}]";
    let repo = Repo::with(&[
        (".github/bench.yaml", project),
        ("wrapper.yaml", wrapper),
        ("a.json", r#"{"my-args": "it's $(id)", "n": 3.10}"#),
    ]);
    repo.bench(&["run"]).exits(0);
    assert_eq!(repo.read("said"), "it's $(id)3.10");
    for (text, key) in [(r#"{"n": 1}"#, "my-args"), (r#"{"my-args": 1}"#, "n")] {
        repo.write("a.json", text);
        repo.bench(&["check"]).exits(2).says(&format!("`{key}` is missing")).says("a.json:1:");
    }
}

#[test]
fn the_teams_own_command_gets_its_file_and_its_report_is_read() {
    let repo = example("magpie");
    let path = "examples/benchmarks/it's new.yaml";
    write_program(&repo, "bin/python3", MAGPIE);
    repo.commit(&[(path, &team_file(""))]);
    let entry = &plan(&repo, &[path])["matrix"]["include"][0];
    let programs = format!("{}/bin:{}", repo.root.display(), std::env::var("PATH").unwrap());
    repo.bench(&["run", "--job", &entry.to_string()]).env("PATH", programs).exits(0).says("output-throughput");
    assert_eq!(repo.result(entry["id"].as_str().unwrap())["info"], json!({"framework": "vllm", "model": "acme/small"}));
}
