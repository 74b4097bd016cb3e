//! What `promote` and `discard` do to tags. Neither needs an engine.

use crate::support::github::{FakeGitHub, Reply};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use super::{
    Project,
    front::{Asked, Front},
    registry::{Answer, Api, NAME, Registry},
};
use crate::support::{Exits, rig};

const DISCARD: [&str; 2] = ["image", "discard"];

fn start() -> (Registry, Project) {
    rig::require("registry");
    let registry = Registry::start();
    let project = Project::new(&registry.host, "", &[]);
    (registry, project)
}

fn behind(habit: impl Fn(&Asked, &Api) -> Option<Answer> + Send + Sync + 'static) -> (Registry, Front, Project) {
    rig::require("registry");
    let registry = Registry::start();
    let front = Front::start(&registry, habit);
    let project = Project::new(&front.host, "", &[]);
    (registry, front, project)
}

#[test]
#[ignore = "needs registry"]
fn a_promotion_keeps_the_digest_of_an_index_and_is_safe_to_repeat() {
    let (registry, project) = start();
    let old = registry.image(Some("nightly"), "old");
    let (amd, arm) = (registry.image(None, "amd"), registry.image(None, "arm"));
    let index = registry.index("bench-run-7", &[("amd64", &amd), ("arm64", &arm)]);

    project.promote(7, 9, &index).arg("--dry-run").exits(0).says("Would tag").says("Would remove");
    assert_eq!(registry.digest("nightly"), Some(old.clone()));
    assert_eq!(registry.tags(), ["bench-run-7", "nightly"]);

    for attempt in ["1", "1", "2"] {
        project.promote(7, 9, &index).env("GITHUB_RUN_ATTEMPT", attempt).exits(0).never_says("::warning");
        assert!(project.repo.summary().contains("to `nightly`, `nightly-20200309`: it passed 1 benchmark"));
        project.step(7, &DISCARD).exits(0).says("Nothing to discard");
        assert_eq!(registry.tags(), ["nightly", "nightly-20200309"]);
        assert!(registry.tags().iter().all(|tag| registry.digest(tag) == Some(index.clone())));
    }
    assert!([old, amd, arm].iter().all(|digest| registry.digest(digest).is_some()));
}

#[test]
#[ignore = "needs registry"]
fn an_image_that_has_not_earned_it_gets_no_tag() {
    let (registry, project) = start();
    let (digest, other) = (registry.image(Some("bench-run-7"), "new"), registry.image(None, "other"));
    let mut from_last_night = project.promote(6, 9, &digest);
    from_last_night.env("GITHUB_RUN_ID", "7").exits(1).says("`a` has no result from this commit and run");
    let other = format!("{}@{other}", project.repository);
    project.promote(7, 9, &digest).args(["--image", &other]).exits(1).says("`a` ran on another image");
    project.promote(7, 9, &digest).arg("no-such-folder").exits(1).says("`a` has no result");
    assert!(project.repo.summary().starts_with("**The image is not promoted:**\n\n- <code>a</code> has no result"));
    project.promote(7, 9, &digest).args(["--image", "stack:nightly"]).exits(2).says("not an image by digest");
    project.promote(7, 9, &digest).args(["--image", &format!("stack@{digest}")]).exits(2).says("is not in");
    assert_eq!(registry.tags(), ["bench-run-7"]);
}

#[test]
#[ignore = "needs registry"]
fn an_older_night_never_takes_nightly_back() {
    let (registry, project) = start();
    let (slow, quick) = (registry.image(Some("bench-run-7"), "slow"), registry.image(Some("bench-run-8"), "quick"));
    project.promote(8, 10, &quick).exits(0);
    project.promote(7, 9, &slow).exits(0).says("a later night was promoted already, as `nightly-20200310`");
    assert_eq!(registry.digest("nightly"), Some(quick.clone()));
    assert_eq!(registry.digest("nightly-20200309"), Some(slow));

    project.configure("username: robot\npassword-env: REGISTRY_PASSWORD\npromote: nightly");
    let newest = registry.image(Some("bench-run-9"), "newest");
    project.promote(9, 10, &newest).exits(0);
    project.promote(8, 10, &quick).env("GITHUB_RUN_ATTEMPT", "2").exits(0).says("promoted or discarded before");
    assert_eq!(registry.digest("nightly"), Some(newest));
}

#[test]
#[ignore = "needs registry"]
fn a_later_attempt_finds_the_runs_tag_or_is_told_to_stage_again() {
    let (registry, project) = start();
    registry.image(Some("nightly"), "old");
    let (kept, dropped) = (registry.image(Some("bench-run-7"), "kept"), registry.image(Some("bench-run-8"), "dropped"));
    project.promote(7, 9, &kept).env("GITHUB_RUN_ATTEMPT", "2").exits(0);
    project.step(8, &DISCARD).env("GITHUB_RUN_ATTEMPT", "3").exits(0).says("Deleted");
    project.promote(8, 10, &dropped).env("GITHUB_RUN_ATTEMPT", "4").exits(2).says("re-run all jobs");
    assert_eq!(registry.digest("nightly"), Some(kept));
    assert_eq!(registry.tags(), ["nightly", "nightly-20200309"]);
}

#[test]
#[ignore = "needs registry"]
fn an_image_is_deleted_only_when_nothing_else_holds_it() {
    let (registry, project) = start();
    project.step(7, &DISCARD).exits(0).says("Nothing to discard");
    let (shared, part) = (registry.image(Some("bench-run-7"), "shared"), registry.image(Some("bench-run-9"), "part"));
    registry.tag("bench-run-8", &shared);
    registry.index("v1", &[("amd64", &part)]);

    project
        .step(7, &DISCARD)
        .args(["--image", &format!("{}@{part}", project.repository)])
        .exits(0)
        .says("another image");
    project.step(7, &DISCARD).arg("--dry-run").exits(0).says("Would remove");
    assert_eq!(registry.tags(), ["bench-run-7", "bench-run-8", "bench-run-9", "v1"]);
    project.step(7, &DISCARD).exits(0).says("`bench-run-8` holds it too");
    assert_eq!(registry.digest("bench-run-8"), Some(shared.clone()));
    project.step(8, &DISCARD).exits(0).says("Deleted");
    project.step(9, &DISCARD).exits(0).says("`v1` holds it too");
    assert_eq!((registry.digest(&shared), registry.digest(&part)), (None, Some(part)));
    assert_eq!(registry.tags(), ["v1"]);
}

#[test]
#[ignore = "needs registry"]
fn a_registry_that_deletes_nothing_keeps_the_tag_and_says_so() {
    rig::require("registry");
    let registry = Registry::with(&[("REGISTRY_STORAGE_DELETE_ENABLED", "false")]);
    let project = Project::new(&registry.host, "", &[]);
    let (good, bad) = (registry.image(Some("bench-run-7"), "good"), registry.image(Some("bench-run-8"), "bad"));
    project.promote(7, 9, &good).exits(0).says("bench-run-7 is left in place").says("405");
    project.step(8, &DISCARD).exits(0).says("bench-run-8 is left in place");
    let digests = ["nightly", "bench-run-7", "bench-run-8"].map(|tag| registry.digest(tag).unwrap());
    assert_eq!(digests, [good.clone(), good, bad]);
}

#[test]
#[ignore = "needs registry"]
fn a_registry_that_takes_a_tag_for_its_digest_and_deletes_nothing_tagged_loses_no_other_tag() {
    let (registry, _front, project) = behind(|asked, api| {
        let reference = asked.manifest("DELETE")?;
        let digest = api.digest(reference)?;
        Some(match reference == digest && api.tags().iter().any(|tag| api.digest(tag) == Some(digest.clone())) {
            true => Answer::new(400),
            false => api.send("DELETE", &format!("/v2/{NAME}/manifests/{digest}"), "", &[]),
        })
    });
    let (good, bad) = (registry.image(Some("bench-run-7"), "good"), registry.image(Some("bench-run-8"), "bad"));
    project.promote(7, 9, &good).exits(0).never_says("::warning");
    project.step(8, &DISCARD).exits(0).says("Deleted");
    assert_eq!(registry.tags(), ["nightly", "nightly-20200309"]);
    assert_eq!(registry.digest(&bad), None);
}

#[test]
#[ignore = "needs registry"]
fn a_tag_that_cannot_be_removed_after_all_is_put_back() {
    let refuse = |asked: &Asked, api: &Api| api.digest(asked.manifest("DELETE")?).map(|_| Answer::new(403));
    let (registry, _front, project) = behind(refuse);
    let digest = registry.image(Some("bench-run-7"), "good");
    project.promote(7, 9, &digest).exits(0).says("left in place").says("403");
    assert_eq!(registry.digest("bench-run-7"), Some(digest));
}

#[test]
#[ignore = "needs registry"]
fn a_promotion_that_was_killed_with_the_tag_on_a_copy_is_finished_by_its_repeat() {
    let (registry, project) = start();
    let digest = registry.image(Some("nightly"), "good");
    let mut copy = registry.manifest(&digest);
    copy["annotations"] = json!({"bench-action.copy-of": digest});
    registry.put("bench-run-7", "application/vnd.oci.image.manifest.v1+json", copy.to_string().as_bytes());
    project.promote(7, 9, &digest).exits(0);
    assert_eq!(registry.tags(), ["nightly", "nightly-20200309"]);
}

#[test]
#[ignore = "needs registry"]
fn a_promotion_of_the_same_digest_in_the_middle_of_a_discard_keeps_its_tags() {
    // The other run's whole promotion falls before each request of the discard in turn.
    for moment in 0..6 {
        let count = AtomicUsize::new(0);
        let (registry, _front, project) = behind(move |_, api| {
            if count.fetch_add(1, SeqCst) == moment {
                let digest = api.digest("bench-run-8")?;
                api.tag("nightly", &digest);
                let copy = api.image(Some("bench-run-8"), "copy");
                api.send("DELETE", &format!("/v2/{NAME}/manifests/{copy}"), "", &[]);
            }
            None
        });
        let digest = registry.image(Some("bench-run-7"), "same");
        registry.tag("bench-run-8", &digest);
        project.step(7, &DISCARD).exits(0);
        assert_eq!(
            (registry.digest("nightly"), registry.tags()),
            (Some(digest), vec!["nightly".to_owned()]),
            "{moment}"
        );
    }
}

#[test]
#[ignore = "needs registry"]
fn every_page_of_tags_is_read_and_a_passing_failure_is_retried() {
    let has_failed = AtomicBool::new(false);
    let (registry, _front, project) = behind(move |asked, _| match asked.path.split_once("/tags/list")?.1 {
        "" => Some(Answer::json(&json!({"tags": ["bench-run-7"]})).with("link", r#"<?last=b>; rel="next""#)),
        _ if !has_failed.swap(true, SeqCst) => Some(Answer::new(503)),
        _ => Some(Answer::json(&json!({"tags": ["v1"]}))),
    });
    let digest = registry.image(Some("bench-run-7"), "same");
    registry.tag("v1", &digest);
    project.step(7, &DISCARD).exits(0).says("`v1` holds it too");
    assert_eq!(registry.tags(), ["v1"]);
}

#[test]
#[ignore = "needs registry"]
fn an_image_stays_when_the_other_tags_cannot_be_read() {
    let refuse = |asked: &Asked, _: &Api| asked.path.ends_with("/tags/list").then(|| Answer::new(403));
    let (registry, _front, project) = behind(refuse);
    let digest = registry.image(Some("bench-run-7"), "same");
    registry.tag("v1", &digest);
    project.step(7, &DISCARD).exits(0).says("it is not known whether another tag holds it");
    assert_eq!(registry.tags(), ["v1"]);
}

#[test]
#[ignore = "needs registry"]
fn an_old_night_that_is_staged_again_takes_no_tag_from_a_newer_one() {
    let (registry, project) = start();
    let newer = registry.image(Some("bench-run-9"), "newer");
    project.promote(9, 10, &newer).exits(0);
    let rebuilt = registry.image(Some("bench-run-7"), "rebuilt");
    project.promote(7, 10, &rebuilt).env("GITHUB_RUN_ATTEMPT", "2").exits(0).says("this is a re-run");
    assert_eq!(["nightly", "nightly-20200310"].map(|tag| registry.digest(tag)), [Some(newer.clone()), Some(newer)]);

    let github = FakeGitHub::start();
    github.mount("GET", "/repos/{owner}/{repo}/actions/runs/{run_id}", |_| {
        Reply::ok(serde_json::json!({"status": "in_progress", "created_at": "2020-03-08T02:00:00Z"}))
    });
    let rebuilt = registry.image(Some("bench-run-7"), "rebuilt");
    project
        .promote(7, 11, &rebuilt)
        .envs(github.env())
        .env("GITHUB_RUN_ATTEMPT", "3")
        .exits(0)
        .says("a later night was promoted");
    assert_eq!(registry.tags(), ["nightly", "nightly-20200308", "nightly-20200310"]);
}

#[test]
#[ignore = "needs registry"]
fn a_promotion_that_fails_makes_the_report_fail_until_one_succeeds() {
    let (registry, project) = start();
    let image = registry.image(Some("bench-run-7"), "good");
    project.promote(7, 9, &image).env("REGISTRY_PASSWORD", "wrong").output().unwrap();
    project.step(7, &["report", "--record", "none"]).exits(1);
    project.promote(7, 9, &image).exits(0);
    project.step(7, &["report", "--record", "none"]).exits(0);
}

#[test]
#[ignore = "needs registry"]
fn a_refusal_reaches_a_report_that_would_pass_by_itself() {
    let (registry, project) = start();
    let image = registry.image(Some("bench-run-7"), "doubtful");
    let (mut promote, path) = (project.promote(7, 9, &image), "bench-results/bench-a/a/result.json");
    project.repo.write(path, project.repo.read(path).replace(r#""passed""#, r#""passed","verdict":"suspect""#));
    promote.exits(1);
    project.step(7, &["report", "--record", "none"]).exits(1);
    assert!(project.repo.summary().contains("**image promote** failed: <code>a</code> is suspect"));
}

#[test]
#[ignore = "needs registry"]
fn a_report_in_another_job_hears_of_a_refusal_through_the_plan() {
    let (registry, project) = start();
    let image = registry.image(Some("bench-run-7"), "good");
    let report = || {
        // That job has only the benchmarks' results.
        std::fs::remove_dir_all(project.repo.root.join("bench-results/_image")).ok();
        let plan = project.repo.outputs().remove("plan").unwrap();
        project.step(7, &["report", "--record", "none", "--plan", &plan])
    };
    project.promote(7, 9, &image).env("REGISTRY_PASSWORD", "wrong").exits(3);
    report().exits(1);
    let summary = project.repo.summary();
    assert!(summary.contains("image promote") && summary.contains("check the password"), "{summary}");
    project.promote(7, 9, &image).exits(0);
    report().exits(0);
}
