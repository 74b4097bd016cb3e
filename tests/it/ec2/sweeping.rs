//! What a sweep ends, and what it must not.

use serde_json::json;

use super::scene::{NEW, Runner, Scene};
use crate::support::{Exits, github::Reply};

#[test]
fn it_ends_what_is_past_its_deadline_or_whose_run_is_over() {
    let scene = Scene::new(NEW);
    let runs = [
        (1, Some(("completed", 1)), "terminated"),
        (2, Some(("in_progress", 2)), "terminated"),
        (3, Some(("in_progress", 1)), "running"),
        (4, None, "running"),
        (5, None, "terminated"),
    ];
    for (run, known, _) in runs {
        scene.start(&["a:gpu"]).env("GITHUB_RUN_ID", run.to_string()).exits(0);
        scene.world().runs.extend(known.map(|known| (run, known)));
    }
    let overdue = [("bench-action:run", "1"), ("bench-action:deadline", "2020-01-01T00:00:00Z")];
    let mut world = scene.world();
    world.cloud.instances[4].tags.insert(overdue[1].0.into(), overdue[1].1.into());
    world.cloud.add("running", &overdue).tags.insert("bench-action:repository".into(), "acme/other".into());
    world.cloud.add("running", &overdue);
    let theirs = "bench-00000000-1-1-000000000000";
    world.runners.push(Runner { id: 1, name: theirs.into(), labels: Vec::new(), scope: "repos".into() });
    drop(world);

    let writes = scene.github.writes();
    scene.sweep().arg("--dry-run").exits(0).says("Would terminate i-a00").says("Would remove the runner");
    assert_eq!((scene.world().cloud.states(), scene.github.writes()), (vec!["running"; 7], writes));

    scene.sweep().exits(0).says("cannot tell whether run 4 is over").says("its deadline was 2020-01-01");
    assert_eq!(scene.world().cloud.states()[..5], runs.map(|(.., state)| state));
    assert_eq!(scene.world().cloud.states()[5..], ["running"; 2]);
    let left: Vec<_> = scene.world().runners.iter().map(|runner| runner.id).collect();
    assert_eq!(left, [103, 104, 105, 1]);
}

#[test]
fn the_end_of_an_earlier_attempt_does_not_end_a_later_ones_machine() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).env("GITHUB_RUN_ATTEMPT", "2").exits(0);
    scene.world().runs.insert(7, ("completed", 1));
    scene.sweep().exits(0).says("Nothing to sweep");
}

#[test]
fn on_a_laptop_with_no_token_deadlines_decide() {
    let scene = Scene::new(NEW);
    let tags = [("bench-action:repository", "acme/demo"), ("bench-action:run", "1")];
    scene
        .world()
        .cloud
        .add("stopped", &tags)
        .tags
        .insert("bench-action:deadline".into(), "2020-01-01T00:00:00Z".into());
    let mut sweep = scene.sweep();
    ["GITHUB_ACTIONS", "GITHUB_EVENT_NAME", "GITHUB_TOKEN"].iter().for_each(|name| _ = sweep.env_remove(name));
    sweep.exits(0);
    assert_eq!(scene.world().cloud.states(), ["terminated"]);
}

#[test]
fn a_run_that_only_waits_for_a_dead_machine_is_cancelled() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).exits(0);
    let label = scene.plan().matrix.include[0].runs_on.clone();
    scene.world().runs.insert(7, ("queued", 1));
    scene.github.mount("POST", "/repos/acme/demo/actions/runs/7/cancel", |_| Reply::new(202, json!({})));
    let sweep_beside = |status: &str| {
        let jobs = vec![json!({"status": "queued", "labels": label}), json!({"status": status, "labels": ["cpu"]})];
        scene
            .github
            .mount("GET", "/repos/acme/demo/actions/runs/7/jobs", move |request| request.page_in("jobs", jobs.clone()));
        scene.sweep().exits(0);
        scene.github.writes().iter().any(|write| write.ends_with("/runs/7/cancel"))
    };
    assert!(!sweep_beside("completed"), "its machine is up");
    scene.world().cloud.instances[0].state = "terminated";
    assert!(!sweep_beside("in_progress"), "another benchmark is still running");
    assert!(sweep_beside("completed"));
    // The part of GitHub's description that we have lacks this one route.
    assert!(scene.github.take_violations().iter().all(|violation| violation.contains("/cancel")));
}
