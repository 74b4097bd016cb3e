//! Whole workflows, under `act`.

use serde_json::json;

use super::{
    act::{self, Act},
    project,
};
use crate::support::{
    Exits, Repo,
    github::{FakeGitHub, Reply},
};

pub const WORKFLOW: &str = ".github/workflows/bench.yml";

pub const ONE_JOB: &str = "README.md";
pub const JOB_FOR_EACH: &str = "docs/guides/workflows.md";

/// The first workflow on a `page` of the docs, just as a reader would copy it.
pub fn documented(page: &str) -> String {
    let page = std::fs::read_to_string(project().join(page)).unwrap();
    page.split("```").filter_map(|block| block.strip_prefix("yaml\n")).find(|it| it.contains("jobs:")).unwrap().into()
}

pub fn size(bytes: u32) -> String {
    format!(r#"[{{"name": "size", "value": {bytes}, "unit": "B", "better": "lower"}}]"#)
}

/// A benchmark that reports the figure in `NAME.json`.
pub fn benchmark(name: &str) -> String {
    format!("watch: [{name}.json]\nrun: cat {name}.json\nresults: json\n")
}

#[track_caller]
pub fn only_comment(act: &Act) -> String {
    let [comment] = act.github.comments(1).try_into().expect("exactly one comment");
    comment
}

#[test]
#[ignore = "needs act"]
fn two_pushes_to_a_pull_request_leave_one_comment() {
    act::isolated(|| {
        let repo = Repo::with(&[
            (WORKFLOW, &documented(JOB_FOR_EACH)),
            (".github/bench.yaml", "runners: {gpu: {labels: [a10g]}}"),
            ("benchmarks/parser.yaml", &benchmark("parser")),
            ("benchmarks/kernel.yaml", &(benchmark("kernel") + "runner: gpu")),
            ("benchmarks/untouched.yaml", "run: exit 1"),
            ("parser.json", &size(100)),
            ("kernel.json", &size(100)),
        ]);
        let act = Act::new(&repo).with_label("a10g");
        let head = |event: &act::Event| event.payload["pull_request"]["head"]["sha"].as_str().unwrap()[..7].to_owned();

        let first = act.open_pull_request(&[("parser.json", &size(150)), ("kernel.json", &size(101))]);
        act.command(&first).exits(1);
        assert!(act.artifact("bench-kernel/kernel/result.json").exists() && !act.artifact("bench-untouched").exists());
        assert!(act.artifact("bench-kernel/.gitignore").exists(), "hidden files are uploaded too");
        let comment = only_comment(&act);
        for expected in [head(&first).as_str(), "regressed", "parser", "kernel", "+50"] {
            assert!(comment.contains(expected), "expected {expected:?} in:\n{comment}");
        }

        let second = act.update_pull_request(&[("parser.json", &size(50))]);
        act.command(&second).exits(0);
        let comment = only_comment(&act);
        assert!(
            comment.contains(&head(&second)) && comment.contains("improved") && !comment.contains("regressed"),
            "{comment}"
        );
        let methods: Vec<_> =
            act.github.writes().iter().map(|write| write.split(' ').next().unwrap().to_owned()).collect();
        assert_eq!(methods, ["POST", "PATCH"]);
    });
}

#[test]
#[ignore = "needs act"]
fn doctor_runs_as_a_step_and_fails_it_for_a_secret_that_is_not_set() {
    act::isolated(|| {
        let workflow = documented(ONE_JOB) + "        with: {command: doctor}\n";
        let repo = Repo::with(&[(WORKFLOW, &workflow), ("benchmarks/a.yaml", "run: exit 0")]);
        let act = Act::new(&repo);
        act.github.mount("POST", "/repos/{owner}/{repo}/labels", |_| Reply::error(422, "Validation Failed"));
        act.command(&act.push(&[("a", "")])).exits(0).says("equal work varies by");
        let push = act.push(&[("benchmarks/a.yaml", "run: exit 0\nsecrets: MODEL_TOKEN")]);
        act.command(&push).exits(1).says("FAILED").says("MODEL_TOKEN");
        // The request for a label is wrong on purpose.
        assert!(act.github.take_violations().iter().all(|violation| violation.contains("labels")));
    });
}

#[test]
#[ignore = "needs act"]
fn a_pull_request_that_selects_nothing_is_green() {
    act::isolated(|| {
        let repo = Repo::with(&[(WORKFLOW, &documented(JOB_FOR_EACH)), ("benchmarks/a.yaml", "run: exit 1")]);
        let act = Act::new(&repo);
        act.command(&act.open_pull_request(&[("README.md", "words")])).exits(0);
        assert!(!act.artifact("bench-a").exists());
    });
}

#[test]
#[ignore = "needs act"]
fn the_one_job_workflow_records_a_push_in_the_history_branch() {
    act::isolated(|| {
        let repo = Repo::with(&[(WORKFLOW, &documented(ONE_JOB)), ("benchmarks/parser.yaml", &benchmark("parser"))]);
        let act = Act::new(&repo);
        act.command(&act.push(&[("parser.json", &size(100))])).exits(0);
        assert!(repo.git(&["ls-tree", "-r", "--name-only", "bench-data"]).contains("parser"));
    });
}

#[test]
#[ignore = "needs act"]
fn what_init_writes_runs_unchanged() {
    act::isolated(|| {
        for parts in [&[][..], &["--self-hosted"]] {
            let repo = Repo::with(&[]);
            repo.bench(&["init"]).args(parts).exits(0);
            let example = repo.read("benchmarks/example.yaml");
            std::fs::remove_dir_all(repo.root.join("benchmarks")).unwrap();
            repo.commit(&[]);
            let act = Act::new(&repo);
            act.command(&act.open_pull_request(&[("benchmarks/example.yaml", &example)])).exits(0);
            let comment = only_comment(&act);
            assert!(comment.contains("example") && comment.contains("time"), "{comment}");
        }
    });
}

/// A repository with the workflows of `init PARTS`, and `parser` as its one benchmark.
fn initialised(parts: &[&str]) -> Repo {
    let repo = Repo::with(&[]);
    repo.bench(&["init"]).args(parts).exits(0);
    std::fs::remove_dir_all(repo.root.join("benchmarks")).unwrap();
    repo.commit(&[("benchmarks/parser.yaml", &benchmark("parser")), ("parser.json", &size(100))]);
    repo
}

#[test]
#[ignore = "needs act"]
fn with_nightly_a_bad_night_opens_an_issue_and_a_good_one_closes_it() {
    act::isolated(|| {
        let repo = initialised(&["--nightly"]);
        let act = Act::new(&repo);
        for (figures, code, state) in [("broken", 1, "open"), (&size(100), 0, "closed")] {
            repo.commit(&[("parser.json", figures)]);
            act.command(&act.on_main("schedule", json!({"schedule": "23 3 * * *"}))).exits(code);
            let states: Vec<_> = act.github.issues().iter().map(|issue| issue["state"].clone()).collect();
            assert_eq!(states, [state]);
        }
    });
}

#[test]
#[ignore = "needs act"]
fn with_nightly_a_regression_is_bisected_and_its_issue_gets_the_culprit() {
    act::isolated(|| {
        for flags in [&["--nightly"][..], &["--nightly", "--self-hosted"]] {
            let repo = initialised(flags);
            let act = Act::new(&repo);
            let night = |code| act.command(&act.on_main("schedule", json!({"schedule": "23 3 * * *"}))).exits(code);
            night(0).never_says("Bisecting");
            let commits = [100, 150, 150].map(|bytes| repo.commit(&[("parser.json", &size(bytes))]));
            let log = night(1).log();
            let comments = act.github.comments(1001).concat();
            assert!(comments.contains(&format!("{:.7} changed", commits[1])), "{comments}\n{log}");
        }
    });
}

#[test]
#[ignore = "needs act"]
fn with_forks_a_second_workflow_posts_the_comment_that_a_forks_run_may_not() {
    act::isolated(|| {
        let comment = comment_for_a_fork(&initialised(&["--forks"]));
        assert!(comment.contains("parser") && comment.contains("improved"), "{comment}");
    });
}

#[test]
#[ignore = "needs act"]
fn with_forks_and_ec2_a_fork_gets_its_comment_and_no_machine() {
    act::isolated(|| {
        let repo = initialised(&["--forks", "--ec2"]);
        repo.commit(&[("benchmarks/kernel.yaml", &(benchmark("parser") + "runner: cloud"))]);
        let comment = comment_for_a_fork(&repo);
        assert!(["improved", "kernel", "fork"].iter().all(|word| comment.contains(word)), "{comment}");
    });
}

fn comment_for_a_fork(repo: &Repo) -> String {
    let mut act = Act::new(repo);
    let mut event = act.open_pull_request(&[("parser.json", &size(50))]);
    event.payload["pull_request"]["head"]["repo"]["full_name"] = "stranger/demo".into();
    act.github.read_only();
    act.command(&event).exits(0).never_says("Main aws-actions");
    assert!(act.github.comments(1).is_empty());

    act.github = FakeGitHub::start();
    act.github.data().set_pull_request(&event.payload);
    let head = &event.payload["pull_request"]["head"];
    let finished = json!({"action": "completed", "workflow_run": {
        "id": act.run_id(), "name": "Benchmarks", "event": "pull_request", "conclusion": "success",
        "head_sha": head["sha"], "head_branch": head["ref"], "head_repository": head["repo"],
    }});
    act.command(&act.on_main("workflow_run", finished)).exits(0);
    only_comment(&act)
}
