//! The Slack message, against a stand-in for an incoming webhook.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex},
};

use axum::{Json, Router, http::StatusCode, routing::post};
use serde_json::{Value, json};

use super::{
    job::{Job, has, lacks},
    samples::{self, failed, judged, with},
};
use crate::support::Exits;

const SECRET_PATH: &str = "/services/T000/B000/abcdefghijklmnop";

pub struct Webhook {
    pub url: String,
    accepted: Arc<Mutex<Vec<Value>>>,
    _runtime: tokio::runtime::Runtime,
}

impl Webhook {
    /// Answers with `refusals` first, quoting its own path as a proxy might.
    pub fn start(refusals: &[u16]) -> Self {
        let accepted = Arc::<Mutex<Vec<Value>>>::default();
        let (inbox, refusals) = (accepted.clone(), Arc::new(Mutex::new(VecDeque::from(refusals.to_vec()))));
        let handler = async move |Json(message): Json<Value>| {
            let status = refusals.lock().unwrap().pop_front().unwrap_or(200);
            inbox.lock().unwrap().extend((status == 200).then_some(message));
            (StatusCode::from_u16(status).unwrap(), [("retry-after", "0")], format!("no_service at {SECRET_PATH}"))
        };
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}{SECRET_PATH}", listener.local_addr().unwrap());
        runtime.spawn(axum::serve(listener, Router::new().route(SECRET_PATH, post(handler))).into_future());
        Self { url, accepted, _runtime: runtime }
    }

    pub fn texts(&self) -> Vec<String> {
        let text = |message: &Value| message["blocks"][0]["text"]["text"].as_str().unwrap().to_owned();
        self.accepted.lock().unwrap().iter().map(text).collect()
    }
}

fn project(more: &str) -> Job {
    Job::with_project(&format!("notify: {{slack: {{webhook-env: HOOK, {more}}}}}\n"))
}

#[test]
fn the_message_has_the_outcome_the_worst_rows_and_a_link() {
    let (job, hook) = (project(""), Webhook::start(&[429, 503]));
    job.results(&samples::mixed())
        .nightly(&[])
        .env("HOOK", &hook.url)
        .exits(1)
        .says("Told Slack.")
        .never_says(SECRET_PATH);
    insta::assert_snapshot!(hook.texts().join("\n").replace(&job.repo.head()[..7], "e83c516"));
}

#[test]
fn a_huge_and_awkward_report_stays_within_slacks_rules() {
    let (job, hook) = (project(""), Webhook::start(&[]));
    let awkward = |number| json!({"name": "<!channel> @here & *b*", "problems": [format!("{number} {} {}", hook.url, "<".repeat(5000))]});
    let results: Vec<_> = (0..40).map(|number| with(failed(&format!("b{number}")), awkward(number))).collect();
    job.results(&results).nightly(&[]).env("HOOK", &hook.url).exits(1);
    let text = hook.texts().remove(0);
    assert!(text.chars().count() <= 3000);
    has(&text, "*&lt;!channel&gt; @\u{2060}here &amp; ∗b∗* failed");
    has(&text, " more.\n<https://github.example.test/acme/demo/actions/runs/7|Logs and full results>");
    lacks(&text, SECRET_PATH);
}

#[test]
fn on_decides_which_runs_are_told_of() {
    let runs =
        [(judged("a", "unchanged"), 0), (failed("a"), 1), (failed("a"), 1), (failed("b"), 1), (judged("b", "new"), 0)];
    for (on, told) in [("failure", [0, 1, 2, 3, 3]), ("change", [0, 1, 1, 2, 3]), ("always", [1, 2, 3, 4, 5])] {
        let (job, hook) = (project(&format!("on: {on}")), Webhook::start(&[]));
        let counts = runs.clone().map(|(result, code)| {
            job.results(&[result]).nightly(&[]).env("HOOK", &hook.url).exits(code);
            hook.texts().len()
        });
        assert_eq!(counts, told, "on: {on}");
        assert_eq!(hook.texts().last().unwrap().contains("Benchmarks recovered"), on == "change");
    }
}

#[test]
fn other_events_are_told_of_only_when_asked() {
    let hook = Webhook::start(&[]);
    for (settings, flags, told) in [
        ("", &[][..], 0),
        ("events: pull_request", &["--notify=none"], 0),
        ("events: pull_request", &[], 1),
        ("", &["--notify=slack"], 2),
    ] {
        project(settings).results(&[failed("a")]).on_pull_request(flags).env("HOOK", &hook.url).exits(1);
        assert_eq!(hook.texts().len(), told, "{settings} {flags:?}");
    }
}

#[test]
fn a_refusal_fails_alone_hides_the_secret_and_leaves_the_change_to_be_told() {
    let (job, hook) = (Job::with_project("notify: {slack: {on: change}, issue: {}}\n"), Webhook::start(&[404]));
    let night = || job.results(&[failed("a")]).nightly(&["--fail-on=never"]);
    night().exits(2).says("SLACK_WEBHOOK_URL is not set");
    night()
        .env("SLACK_WEBHOOK_URL", &hook.url)
        .exits(3)
        .says("404 Not Found: no_service at ***")
        .never_says(SECRET_PATH);
    assert_eq!((job.github.issues().len(), hook.texts().len()), (1, 0));
    night()
        .arg("--dry-run")
        .env("SLACK_WEBHOOK_URL", &hook.url)
        .exits(0)
        .says("Would post to the Slack webhook")
        .never_says(SECRET_PATH);
    night().env("SLACK_WEBHOOK_URL", &hook.url).exits(0);
    assert_eq!(hook.texts().len(), 1);
}

#[test]
fn a_nightly_that_cannot_be_planned_or_whose_failure_cancels_the_rest_is_still_told() {
    let webhook = Webhook::start(&[]);
    let repo =
        crate::support::Repo::with(&[(".github/bench.yaml", "notify: {slack: {}}"), ("benchmarks/a.yaml", "runn: x")]);
    let step = |command, code| {
        repo.step("schedule", &json!({}), &[command, "--record", "none"])
            .env("SLACK_WEBHOOK_URL", &webhook.url)
            .exits(code)
    };
    step("ci", 2).says("did you mean `run`?");
    assert_eq!(webhook.accepted.lock().unwrap().len(), 1);
    repo.write(
        "bench-results/a/result.json",
        r#"{"version": 1, "id": "a", "status": "passed", "verdict": "regressed"}"#,
    );
    repo.write("bench-results/b/result.json", r#"{"version": 1, "id": "b", "status": "cancelled"}"#);
    step("report", 1);
    assert_eq!(webhook.accepted.lock().unwrap().len(), 2);

    repo.write(".github/bench.yaml", "notify: {issue: {}}");
    repo.bench(&["report", "--notify", "issue", "--dry-run"]).exits(1).says("Would open the issue");
    repo.write(".github/bench.yaml", "notify:\n  issue:\n");
    repo.bench(&["check"]).exits(2).says("write `issue: {}`");
}

#[test]
fn a_night_in_which_nothing_can_run_is_told_with_the_reason() {
    let hook = Webhook::start(&[]);
    let job = Job::with_project("notify: {slack: {}}\nrunners: {gpu: {skip: it is being repaired}}");
    let night = |flags: &[&str]| {
        job.repo.step("schedule", &json!({}), &["ci"]).args(flags).env("SLACK_WEBHOOK_URL", &hook.url).exits(0);
        hook.texts()
    };
    has(&night(&[])[0], "No benchmark file was found");
    job.commit(&[("benchmarks/a.yaml", "runner: gpu\nrun: 'true'")], "Add a benchmark");
    has(&night(&[])[1], "a skipped: it needs the runner gpu (it is being repaired)");
    assert_eq!(night(&["--base=HEAD"]).len(), 2, "nothing changed, so nothing was due");
}
