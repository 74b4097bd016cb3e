//! The examples' own workflows under act. Only hardware, outside services and the measured programs are swapped.

use regex::Regex;
use serde_json::json;

use super::{MAGPIE, example, write_program};
use crate::{
    actions::act::{self, Act},
    support::{Exits, Repo, github::Reply, rig},
};

const WORKFLOW: &str = ".github/workflows/bench.yml";

/// Replaces what `pattern` matches in one of the example's files.
fn swap(repo: &Repo, path: &str, pattern: &str, with: &str) {
    let (text, pattern) = (repo.read(path), Regex::new(pattern).unwrap());
    assert!(pattern.is_match(&text), "{path} has no {pattern}");
    repo.write(path, &*pattern.replace_all(&text, regex::NoExpand(with)));
}

/// A second `plan` gives the outputs of `runner start`, and `check` takes the place of `runner stop`.
fn without_ec2(repo: &Repo, inputs: &str) {
    swap(repo, WORKFLOW, "command: runner start.*", &format!("command: plan, {inputs}}}"));
    swap(repo, WORKFLOW, "command: runner stop.*", "command: check}}");
}

#[test]
fn magpie_runs_a_changed_file_once_the_variable_opts_in() {
    act::isolated(|| {
        let repo = example("magpie");
        write_program(&repo, "stand-in", MAGPIE);
        swap(&repo, ".github/bench/magpie.yaml", "python3", "./stand-in");
        repo.commit(&[]);
        let act = Act::new(&repo);
        let event = act.open_pull_request(&[("examples/benchmarks/new.yml", "benchmark: {framework: vllm, model: m}")]);
        act.command(&event).exits(0).says("switched off");
        assert!(!act.artifact("bench-new").exists());
        act.command(&event).args(["--var", "BENCH_PULL_REQUESTS=true"]).exits(0);
        assert!(act.artifact("bench-new").join("new/result.json").exists());
        assert!(matches!(&act.github.comments(1)[..], [only] if only.contains("output-throughput")));
    });
}

#[test]
fn deep_lake_fails_a_labelled_regression_and_ignores_other_labels() {
    act::isolated(|| {
        let repo = example("deep-lake");
        swap(&repo, ".github/bench.yaml", r"(?m)^ *(ec2|history|notify|slack):.*\n", "");
        swap(&repo, WORKFLOW, r" *- uses: actions/checkout.*\n.*repository: acme/benchmarks.*\n", "");
        without_ec2(&repo, "all: true");
        let measure = r#"run: echo "{\"latency\":$(cat latency)}"
results: json
metrics: {latency: {better: lower}}
"#;
        swap(&repo, "benchmarks/suite.yaml", r"setup:.*\nrun:.*\nresults:.*\n", measure);
        repo.commit(&[("latency", "100")]);
        let act = Act::new(&repo);
        act.github.mount("DELETE", "/repos/{owner}/{repo}/issues/{number}/labels/{name}", |_| Reply::ok(json!([])));
        let mut event = act.open_pull_request(&[("latency", "150")]);
        let mut add = |label: &str| {
            (event.payload["action"], event.payload["label"]) = ("labeled".into(), json!({"name": label}));
            act.command(&event)
        };
        add("docs").exits(0);
        assert!(act.github.writes().is_empty());
        add("run-benchmarks").exits(1);
        assert_eq!(act.github.writes()[0], "DELETE /repos/acme/demo/issues/1/labels/run-benchmarks");
        assert!(matches!(&act.github.comments(1)[..], [only] if only.contains("1 regressed")));
    });
}

#[test]
fn djl_runs_a_dispatched_template_on_the_chosen_image_and_records_it() {
    if !rig::has("docker") {
        return;
    }
    act::isolated(|| {
        let repo = example("djl");
        swap(&repo, ".github/bench.yaml", r"(?s)    ec2:.*", "    max-jobs: 1\n");
        // The server's port cannot be reached from this namespace, so its log says when it is ready.
        let service = "  run: cat /opt/ml/model/test/*; sleep 600\n  ready: {http: null, log: batch_size}";
        swap(&repo, ".github/bench/djl.yaml", "  container:.*", service);
        without_ec2(&repo, r#"paths: "${{ inputs.template }}", image: "${{ inputs.image }}""#);
        write_program(&repo, "awscurl", r#"echo '{"totalRequests": 9, "tps": 4}' > result.json"#);
        repo.commit(&[]);
        let act = Act::new(&repo);
        let inputs = json!({"template": "templates/small.txt", "image": rig::DEBIAN_IMAGE, "record": "history"});
        act.command(&act.on_main("workflow_dispatch", json!({"inputs": inputs}))).exits(0).says("2 new runs");
        assert!(repo.git(&["branch"]).contains("bench-data"));
    });
}
