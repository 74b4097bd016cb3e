//! The GitHub client, and the stand-in that the other tests rely on.

use std::time::Duration;

use bench_action::clients::{
    actions::Actions,
    github::{Failure, GitHub, RetryPolicy},
};
use serde_json::{Value, json};

use crate::support::github::{FakeGitHub, Fault, Reply, TOKEN};

fn client(server: &FakeGitHub, timeout: Duration) -> GitHub {
    let actions = Actions { repository: "acme/demo".into(), api_url: server.url.clone(), ..Actions::default() };
    let patience = RetryPolicy { timeout, first_pause: Duration::from_millis(1), ..RetryPolicy::default() };
    GitHub::with_retry_policy(&actions, &TOKEN.into(), patience).unwrap()
}

fn start() -> (FakeGitHub, GitHub) {
    let server = FakeGitHub::start();
    let github = client(&server, Duration::from_secs(60));
    (server, github)
}

#[tokio::test]
async fn lists_are_read_to_their_last_page() {
    let (server, github) = start();
    server.mount("GET", "/repos/{owner}/{repo}/actions/runners", |request| {
        request.page_in("runners", (0..250).map(|id| json!({"id": id, "name": request.query["name"]})).collect())
    });
    let runners: Vec<Value> = github.list_in(&github.route("actions/runners?name=a%20b"), "runners").await.unwrap();
    assert_eq!((runners.len(), &runners[249]["id"], &runners[249]["name"]), (250, &json!(249), &json!("a b")));
    assert_eq!(server.requests().len(), 3);
    assert_eq!(server.requests()[2].token.as_deref(), Some(TOKEN));
}

#[tokio::test]
async fn a_read_is_repeated_and_a_post_that_may_have_arrived_is_not() {
    let (server, github) = start();
    server.fail("GET", "/comments", 1, Fault::Status(502));
    server.fail("GET", "/comments", 1, Fault::LostReply);
    assert!(github.comments(1).await.unwrap().is_empty());
    for fault in [Fault::LostReply, Fault::StatusAfter(502)] {
        server.fail("POST", "/comments", 1, fault);
        assert!(github.add_comment(1, "once").await.unwrap_err().may_have_happened());
    }
    assert_eq!(server.comments(1), ["once", "once"]);
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out_and_a_long_one_fails_at_once() {
    let (server, github) = start();
    server.fail("POST", "/comments", 1, Fault::RateLimit(1));
    let started = std::time::Instant::now();
    github.add_comment(1, "late").await.unwrap();
    assert!(started.elapsed() >= Duration::from_secs(1));
    server.fail("GET", "/comments", 1, Fault::RateLimit(3000));
    let error = github.comments(1).await.unwrap_err();
    assert!(!error.is_forbidden());
    assert_eq!(
        error.to_string(),
        "GET /repos/acme/demo/issues/1/comments: GitHub's rate limit is reached for another 3000 s"
    );
}

#[tokio::test]
async fn a_server_that_never_answers_is_given_up_on() {
    let server = FakeGitHub::start();
    server.fail("GET", "/comments", usize::MAX, Fault::Hang);
    let error = client(&server, Duration::from_millis(50)).comments(1).await.unwrap_err();
    assert!(matches!(error.failure, Failure::NoReply(_) | Failure::Unreachable(_)), "{error}");
}

#[tokio::test]
#[ignore = "needs GitHub's OpenAPI description"]
async fn the_stand_in_notices_what_github_would_not_say_or_take() {
    assert!(FakeGitHub::is_checked(), "GitHub's OpenAPI description is missing");
    let (server, github) = start();
    server.mount("POST", "/repos/{owner}/{repo}/issues", |_| Reply::created(json!({"number": "one", "colour": "red"})));
    github.post::<Value>(&github.route("issues?loud=1"), &json!({"body": "no title"})).await.unwrap();
    github.get::<Value>(&github.route("nothing")).await.unwrap_err();
    let violations = server.take_violations().join("\n");
    for part in ["`loud`", "\"title\" is a required", "reply/number", "'colour'", "no such route"] {
        assert!(violations.contains(part), "{part} in {violations}");
    }
}
