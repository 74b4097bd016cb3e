//! `gate.comment`

use serde_json::json;

use super::{GATE, HOME, Scene, changed_gpu, chosen, comment};
use crate::support::{Exits, github::Fault};

const EVENT: &str = "issue_comment";

#[test]
fn the_command_measures_the_pull_requests_commit_and_not_the_default_branch() {
    let scene = Scene::new(GATE, HOME, &[]);
    let base = scene.origin.head();
    scene.origin.commit(&[("speed", "7")]);
    let checkout = scene.checkout(EVENT);
    scene.step(&checkout, EVENT, &comment("write", "/bench cpu factor=2\r\nthanks"), &["ci"]).exits(0);

    let result = checkout.result("cpu");
    assert_eq!(result["metrics"][0]["value"], 500.0);
    assert_eq!([&result["commit"], &result["base"], &result["branch"]], [&scene.head, &base, "feature"]);
    assert_eq!(checkout.read("speed"), "7");
    assert_eq!(scene.reactions(), ["rocket"]);
    assert!(matches!(&scene.github.comments(1)[..], [report] if report.contains(&scene.head[..7])));
}

#[test]
fn a_commands_matrix_runs_on_the_head_and_reports_to_the_pull_request() {
    let scene = Scene::new(GATE, HOME, &[]);
    let event = comment("admin", "/bench heavy factor=3");
    let plan = scene.on(EVENT, &event, &[]);
    let entry = &plan["matrix"]["include"][0];
    assert_eq!(entry["head"], scene.head);
    let (run, report) = (scene.origin.checkout(&scene.head), scene.checkout(EVENT));
    scene.step(&run, EVENT, &event, &["run", "--job", &entry.to_string()]).exits(0);
    assert_eq!(run.result("gpu")["metrics"][0]["value"], 750.0);
    let results = run.root.join("bench-results");
    scene.step(&report, EVENT, &event, &["report", "--plan", &plan.to_string(), results.to_str().unwrap()]).exits(0);
    assert!(scene.github.comments(1)[0].contains("750"));
    assert_eq!(scene.reactions(), ["rocket"]);
}

#[test]
fn the_bare_command_runs_what_changed_or_else_everything() {
    let changed = Scene::new(GATE, HOME, &[("benchmarks/gpu.yaml", &changed_gpu())]);
    assert_eq!(chosen(&changed.on(EVENT, &comment("write", "/bench"), &[])), ["gpu"]);
    assert_eq!(chosen(&changed.on(EVENT, &comment("write", "/bench cpu heavy"), &[])), ["cpu", "gpu"]);
    assert_eq!(chosen(&Scene::new(GATE, HOME, &[]).on(EVENT, &comment("write", "/bench"), &[])), ["cpu", "gpu"]);
}

#[test]
fn without_write_access_nothing_runs_and_the_reply_says_why() {
    let scene = Scene::new(GATE, HOME, &[]);
    for author in ["read", "none", "stranger"] {
        assert_eq!(scene.on(EVENT, &comment(author, "/bench"), &[])["idle"], true);
    }
    assert_eq!(scene.reactions(), ["confused"; 3]);
    assert!(scene.github.comments(1)[0].contains("write access"));
    scene.nothing_gets_through(EVENT, &comment("read", "/bench"), "write access");
}

#[test]
fn a_comment_that_is_no_command_costs_no_request() {
    let scene = Scene::new(GATE, HOME, &[]);
    let (mut edited, mut on_issue) = (comment("write", "/bench"), comment("write", "/bench"));
    (edited["action"], on_issue["issue"]) = ("edited".into(), json!({"number": 2}));
    for event in [comment("write", "/benchmarks look good"), edited, on_issue] {
        assert_eq!(scene.on(EVENT, &event, &["--all"])["idle"], true);
    }
    scene.nothing_gets_through(EVENT, &comment("write", "thanks"), "does not start with `/bench`");
    assert!(scene.github.requests().is_empty());
}

#[test]
fn the_settings_are_the_default_branchs_whatever_is_checked_out() {
    let scene = Scene::new("{}", HOME, &[(".github/bench.yaml", GATE)]);
    scene.nothing_gets_through(EVENT, &comment("write", "/bench"), "sets no `gate.comment`");
    let off = Scene::new("gate: {comment: /bench, enabled: false}", HOME, &[(".github/bench.yaml", GATE)]);
    off.nothing_gets_through(EVENT, &comment("write", "/bench"), "switched off");
}

#[test]
fn a_closed_pull_request_does_not_run() {
    let scene = Scene::new(GATE, HOME, &[]);
    scene.github.data().pulls[0]["state"] = "closed".into();
    assert_eq!(scene.on(EVENT, &comment("write", "/bench"), &[])["idle"], true);
    assert!(scene.github.comments(1)[0].contains("is closed"));
}

#[test]
fn wrong_arguments_run_nothing_and_come_back_as_text() {
    let scene = Scene::new(GATE, HOME, &[]);
    let checkout = scene.checkout(EVENT);
    for (arguments, flags, complaint) in [
        ("heavvy", "--all", "did you mean `heavy`?"),
        ("cpu", "--tag=heavy", "no benchmark has the name or tag `cpu`"),
        ("facter=2", "--all", "did you mean `factor`?"),
        ("cpu 'factor=$(touch made)'", "--all", "must be a plain word"),
        ("--all @everyone", "--all", "name or tag `--all`"),
    ] {
        scene.step(&checkout, EVENT, &comment("write", &format!("/bench {arguments}")), &["ci", flags]).exits(2);
        let reply = scene.github.comments(1).pop().unwrap();
        assert!(reply.contains("```text\n") && reply.contains(complaint), "{reply}");
    }
    assert_eq!(scene.reactions(), ["confused"; 5]);
    assert!(!checkout.root.join("bench-results").exists());
}

#[test]
fn when_github_will_not_say_who_may_write_nobody_may() {
    let scene = Scene::new(GATE, HOME, &[]);
    scene.github.fail("GET", "/permission", 1, Fault::Status(403));
    let checkout = scene.checkout(EVENT);
    scene.step(&checkout, EVENT, &comment("write", "/bench"), &["ci"]).exits(3).says("cannot tell whether");
    assert!(!checkout.root.join("bench-results").exists());
}

#[test]
fn a_receipt_that_the_token_may_not_give_is_a_warning() {
    let scene = Scene::new(GATE, HOME, &[]);
    scene.github.read_only();
    let checkout = scene.checkout(EVENT);
    scene.step(&checkout, EVENT, &comment("write", "/bench"), &["plan"]).exits(0).says("pull-requests: write");
    assert_eq!(checkout.outputs()["has-benchmarks"], "true");
}
