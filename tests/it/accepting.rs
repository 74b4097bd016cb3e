//! Accepting a slowdown: the commit line, the flag and the label, before and after a merge.

use std::process::Command;

use serde_json::{Value, json};

use crate::{
    report::job::{has, lacks},
    support::{
        Exits, Repo,
        github::{FakeGitHub, Fault},
        repo::pull_request,
    },
};

const HOME: &str = "acme/demo";
const FORK: &str = "outside/demo";
const LABEL: &str = "accept: {label: Slower}\n";

/// Reports the number in the file `size`, and a constant.
const MEASURE: &str = r#"
watch: [size]
run: |
  echo "{\"size\": $(cat size), \"calls\": 1}"
results: json
metrics:
  "*": {exact: true, better: lower, gate: true}
"#;

fn project(file: &str, more: &str) -> Repo {
    Repo::with(&[(".github/bench.yaml", file), ("benchmarks/a.yaml", &format!("{MEASURE}{more}")), ("size", "100")])
}

fn commit(repo: &Repo, size: u32, message: &str) -> String {
    repo.write("size", size.to_string());
    repo.git(&["commit", "--quiet", "--all", "--allow-empty", "--author=Dev <dev@example.test>", "--message", message]);
    repo.head()
}

/// Pull request 1, which makes `size` 150. Its first commit has `message`, and `main` has moved on since.
struct Scene {
    origin: Repo,
    github: FakeGitHub,
    event: Value,
}

impl Scene {
    fn new(project_file: &str, from: &str, message: &str) -> Self {
        let origin = project(project_file, "");
        commit(&origin, 100, "An old slowdown\n\nBench-Accept: *");
        origin.git(&["switch", "--quiet", "--create", "feature"]);
        let first = commit(&origin, 150, message);
        let tip = commit(&origin, 150, "Tidy");
        origin.git(&["switch", "--quiet", "main"]);
        let base = origin.commit(&[("notes", "")]);
        origin.git(&["switch", "--quiet", "--create", "merged"]);
        origin.git(&["merge", "--quiet", "--no-ff", "--message=merge", "feature"]);
        origin.git(&["switch", "--quiet", "main"]);

        let (github, event) = (FakeGitHub::start(), pull_request(&base, &tip, from));
        github.data().set_pull_request(&event);
        github.data().commits = vec![(base, String::new()), (first, message.to_owned()), (tip, "Tidy".to_owned())];
        Self { origin, github, event }
    }

    /// Sets the labels on GitHub, and leaves the event as it was.
    fn set_labels(&self, names: &[&str]) {
        self.github.data().pulls[0]["labels"] = names.iter().map(|name| json!({"name": name})).collect();
    }

    fn label_event(&self, action: &str, name: &str) -> Value {
        let mut event = self.event.clone();
        (event["action"], event["label"], event["sender"]) =
            (action.into(), json!({"name": name}), json!({"login": "triager"}));
        event
    }

    fn step(&self, checkout: &Repo, name: &str, event: &Value, args: &[&str]) -> Command {
        let mut step = checkout.step(name, event, args);
        step.envs(self.github.env());
        step
    }

    /// Runs `ci` on the pull request, in a checkout of one commit, and returns the comment.
    #[track_caller]
    fn ci(&self, event: &Value, code: i32) -> String {
        self.step(&self.origin.checkout("merged"), "pull_request", event, &["ci"]).exits(code);
        self.github.comments(1).concat()
    }

    /// Squashes it onto `main` with `message`, and returns the push's event.
    fn squash(&self, message: &str) -> Value {
        let before = self.origin.head();
        let squashed = commit(&self.origin, 150, message);
        let pull = &mut self.github.data().pulls[0];
        (pull["merge_commit_sha"], pull["merged_at"]) = (squashed.into(), "2026-12-25T10:00:00Z".into());
        json!({"before": before})
    }

    #[track_caller]
    fn on_main(&self, name: &str, event: &Value, code: i32) -> String {
        let checkout = self.origin.checkout("main");
        self.step(&checkout, name, event, &["ci", "--record=none"]).exits(code);
        checkout.summary()
    }
}

#[test]
fn a_line_accepts_what_it_names_up_to_its_size_and_no_limit() {
    for (line, more, code) in [
        ("a", "", 0),
        ("a:size +50%", "", 0),
        ("a:size +49%", "", 1),
        ("a:calls", "", 1),
        ("a", "  size: {max: 120}\n", 1),
    ] {
        let repo = project("{}", more);
        commit(&repo, 150, &format!("Mend a race\n\nBench-Accept: {line}\n\nMore words."));
        commit(&repo, 150, "Tidy");
        repo.bench(&["run", "--base=HEAD~2"]).exits(code);
        repo.bench(&["report"]).exits(code);
        assert_eq!(repo.result("a")["metrics"][0]["accepted"] == true, code == 0, "{line} {more}");
    }
}

#[test]
fn the_report_shows_the_regression_with_who_accepted_it() {
    let repo = project("{}", "");
    let slow = commit(&repo, 150, "Mend a race\n\nBench-Accept: a:size +60%");
    repo.bench(&["run", "--base=HEAD~1"]).exits(0).says("regressed (accepted)");
    let result = repo.result("a");
    assert_eq!(result["verdict"], "regressed");
    assert_eq!(
        result["metrics"][0]["acceptance"],
        json!({"names": "a:size", "up_to": 0.6, "by": "Dev", "via": "commit", "source": slow})
    );
    let report = repo.bench(&["report"]).exits(0).stdout;
    for part in
        ["1 regressed (accepted)", "**+50.0%**", &format!("accepted up to +60% by Dev in commit {}", &slow[..7])]
    {
        has(&report, part);
    }
    lacks(&report, "Bench-Accept");
}

#[test]
fn a_red_report_offers_a_line_that_works_as_it_is_pasted() {
    let repo = project("{}", "name: 'std::sort big'\nmatrix: {n: [1, 2]}\ncases: {load: ['a b']}\n");
    commit(&repo, 150, "Mend a race");
    repo.bench(&["run", "--base=HEAD~1"]).exits(1);
    let report = repo.bench(&["report"]).exits(1).stdout;
    let lines: Vec<_> = report.lines().filter(|line| line.starts_with("Bench-Accept")).collect();
    assert_eq!(lines[0], "Bench-Accept: std::sort big (n=1):size (load=a b) +65%");
    commit(&repo, 150, &format!("Accept one\n\n{}", lines[0]));
    repo.bench(&["run", "--base=HEAD~2"]).exits(1);
    commit(&repo, 150, &format!("Accept the other\n\n{}", lines[1]));
    repo.bench(&["run", "--base=HEAD~3"]).exits(0);
}

#[test]
fn a_line_that_is_malformed_or_matches_nothing_gets_a_warning() {
    let repo = project("{}", "");
    commit(&repo, 150, "Slow\n\nBench-Accept: a +50\nBench-Accept: b\nBench-Accept: a:speed");
    let (run, report) = (repo.bench(&["run", "--base=HEAD~1"]).exits(1).log(), repo.bench(&["report"]).exits(1).stdout);
    for why in ["is not a size", "no benchmark here has that name", "no metric has that name"] {
        has(&run, why);
        has(&report, why);
    }
    repo.bench(&["run", "--accept=a +50"]).exits(2).says("write it like `+20%`");
}

#[test]
fn the_flag_works_on_each_command_and_travels_with_the_plan() {
    let repo = project("{}", "");
    commit(&repo, 150, "Slow");
    let entry = |flags: &[&str]| {
        repo.bench(&["plan", "--json", "--base=HEAD~1"]).args(flags).exits(0).json()["matrix"]["include"][0].to_string()
    };
    repo.bench(&["run", "--job", &entry(&["--accept=a"])]).exits(0);
    repo.bench(&["run", "--job", &entry(&[]), "--accept=a"]).exits(0);
    repo.bench(&["ci", "--base=HEAD~1", "--accept=*:size"]).exits(0);
    repo.bench(&["run", "--base=HEAD~1", "--accept=a +10%"]).exits(1);
    repo.step("workflow_dispatch", &json!({}), &["report", "--accept=a"]).env("GITHUB_ACTOR", "starter").exits(0);
    has(&repo.summary(), "accepted with <code>--accept</code>, in a run that starter started");
    assert_eq!([&repo.outputs()["verdict"], &repo.outputs()["accepted"]], ["regressed", "1"]);
}

#[test]
fn a_checkout_of_one_commit_finds_the_lines_of_the_pull_request_and_no_older_ones() {
    let scene = Scene::new("{}", HOME, "Slow\n\nBench-Accept: a");
    has(&scene.ci(&scene.event, 0), "accepted by Dev in commit");
    let scene = Scene::new("{}", HOME, "Slow");
    has(&scene.ci(&scene.event, 1), "Bench-Accept: a:size +65%");
}

#[test]
fn a_forks_line_counts_once_it_is_merged_even_if_the_squash_drops_it() {
    let scene = Scene::new("{}", FORK, "Slow\n\nBench-Accept: a");
    has(&scene.ci(&scene.event, 1), "accepts nothing: a fork's lines count only once merged");
    has(&scene.on_main("push", &scene.squash("Slow (#1)"), 0), "of pull request 1");
}

#[test]
fn a_squash_that_keeps_the_line_needs_no_answer_from_github() {
    let scene = Scene::new("{}", HOME, "Slow");
    scene.github.fail("GET", "/pulls", usize::MAX, Fault::Status(403));
    scene.on_main("push", &scene.squash("Slow (#1)\n\n* Slow\n\nBench-Accept: a\n\n* Tidy"), 0);

    let before = scene.origin.head();
    commit(&scene.origin, 300, "Slower still");
    let checkout = scene.origin.checkout("main");
    let mut push = scene.step(&checkout, "push", &json!({"before": before}), &["ci", "--record=none"]);
    push.exits(1).says("may have been missed: give the job `pull-requests: read`");
}

#[test]
fn the_label_is_asked_for_afresh_and_survives_the_queue_and_the_merge() {
    let scene = Scene::new(LABEL, FORK, "Slow");
    let added = scene.label_event("labeled", "slower");
    has(&scene.ci(&added, 1), "accept it with the label <code>Slower</code>");
    scene.set_labels(&["slower"]);
    has(&scene.ci(&added, 0), "accepted by triager with the label <code>Slower</code>");
    scene.ci(&scene.event, 0);

    let base = scene.origin.head();
    scene.origin.git(&["switch", "--quiet", "--create", "queue"]);
    let head = commit(&scene.origin, 150, "Slow (#1)");
    scene.origin.git(&["switch", "--quiet", "main"]);
    for (number, code) in [(1, 0), (2, 1)] {
        let head_ref = format!("refs/heads/gh-readonly-queue/main/pr-{number}-{base}");
        let group = json!({"base_sha": base, "base_ref": "refs/heads/main", "head_sha": head, "head_ref": head_ref});
        scene.step(&scene.origin.checkout("queue"), "merge_group", &json!({"merge_group": group}), &["ci"]).exits(code);
    }
    has(&scene.on_main("push", &scene.squash("Slow (#1)"), 0), "<code>Slower</code> of pull request 1");
}

#[test]
fn a_rerun_of_the_later_jobs_follows_the_label() {
    let scene = Scene::new(LABEL, HOME, "Slow");
    let checkout = scene.origin.checkout("merged");
    let step = |args: &[&str]| scene.step(&checkout, "pull_request", &scene.event, args);
    let plan = step(&["plan", "--json"]).exits(0).json();
    let (run, report) = (format!("--job={}", plan["matrix"]["include"][0]), format!("--plan={plan}"));
    step(&["run", &run]).exits(1);
    scene.set_labels(&["Slower"]);
    step(&["report", &report]).exits(0);
    step(&["run", &run]).exits(0);
    scene.set_labels(&[]);
    step(&["report", &report]).exits(1);
}

#[test]
fn a_pull_request_cannot_name_its_own_label() {
    let scene = Scene::new("{}", HOME, "Slow");
    let checkout = scene.origin.checkout("merged");
    checkout.write(".github/bench.yaml", LABEL);
    scene.set_labels(&["Slower"]);
    scene.step(&checkout, "pull_request", &scene.event, &["ci"]).exits(1);

    checkout.write(".github/bench.yaml", format!("{LABEL}gate: {{label: slower}}"));
    checkout.bench(&["check"]).exits(2).says("also `gate.label`");
}

#[test]
fn behind_a_gate_only_the_accepting_label_turns_a_red_check_green() {
    let scene = Scene::new(&format!("{LABEL}gate: {{label: run}}"), HOME, "Slow");
    scene.ci(&scene.label_event("labeled", "docs"), 0);
    let red = scene.ci(&scene.label_event("labeled", "run"), 1);
    for (action, label) in [("labeled", "docs"), ("unlabeled", "run"), ("reopened", "")] {
        assert_eq!(scene.ci(&scene.label_event(action, label), 1), red, "{action}");
    }
    scene.set_labels(&["Slower"]);
    has(&scene.ci(&scene.label_event("labeled", "Slower"), 0), "1 regressed (accepted)");
    scene.ci(&scene.label_event("labeled", "docs"), 0);
    assert!(scene.github.writes().iter().all(|write| !write.contains("labels/Slower")));
    scene.set_labels(&[]);
    scene.ci(&scene.label_event("unlabeled", "Slower"), 1);
}

#[test]
fn relayed_results_cannot_accept_themselves_but_the_label_can() {
    let scene = Scene::new(LABEL, FORK, "Slow\n\nBench-Accept: a");
    let theirs = scene.origin.checkout("merged");
    let mut plan = scene.step(&theirs, "pull_request", &scene.event, &["plan", "--json", "--accept=*"]);
    let plan = plan.exits(0).stdout;
    scene.step(&theirs, "pull_request", &scene.event, &["run", "--accept=*"]).exits(0);

    let ours = scene.origin.checkout("main");
    ours.write("bench-results/a/result.json", theirs.result("a").to_string());
    ours.write("plan.json", plan);
    let event = json!({"workflow_run": {"id": 7, "name": "bench", "event": "pull_request", "conclusion": "success",
        "head_sha": scene.event["pull_request"]["head"]["sha"], "head_branch": "feature", "head_repository": {"full_name": FORK}}});
    scene.step(&ours, "workflow_run", &event, &["report", "--plan=plan.json"]).exits(1);
    scene.set_labels(&["Slower"]);
    scene.step(&ours, "workflow_run", &event, &["report", "--plan=plan.json"]).exits(0);
}

#[test]
fn the_nightly_that_first_sees_it_passes_and_a_later_slowdown_does_not() {
    let origin = project("notify: {issue: {}}", "compare: history\n");
    let github = FakeGitHub::start();
    let night = |code| origin.checkout("main").step("schedule", &json!({}), &["ci"]).envs(github.env()).exits(code);
    for _ in 0..3 {
        commit(&origin, 100, "Steady");
        night(0);
    }
    commit(&origin, 150, "Slow\n\nBench-Accept: a");
    commit(&origin, 150, "Tidy");
    night(0).says("1 regressed (accepted)");
    assert!(github.issues().is_empty());
    commit(&origin, 400, "Slower still");
    night(1);
}
