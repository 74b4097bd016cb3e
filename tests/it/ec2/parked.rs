//! A machine that is started and stopped, and that runs may share.

use std::process::Command;

use jiff::{SignedDuration, Timestamp};
use nix::sys::signal::Signal;

use super::{
    cloud::Fault::Refuse,
    scene::{PARKED, Scene},
};
use crate::support::{Exits, wait_until};

fn of_run(run: u64, mut command: Command) -> Command {
    command.env("GITHUB_RUN_ID", run.to_string());
    command
}

fn state(scene: &Scene) -> &'static str {
    scene.world().cloud.instances[0].state
}

fn leases(scene: &Scene) -> Vec<String> {
    let tags = scene.world().cloud.instances[0].tags.clone();
    tags.into_iter().filter(|(key, _)| key.starts_with("bench-action:lease:")).map(|(_, value)| value).collect()
}

#[track_caller]
fn assert_parked(scene: &Scene) {
    assert!(matches!(state(scene), "stopping" | "stopped"), "{}", state(scene));
    assert_eq!(leases(scene), [""; 0]);
    assert_eq!(scene.world().runners.len(), 1);
    assert!(scene.world().cloud.sent("TerminateInstances").is_empty());
}

#[test]
fn it_is_started_for_a_run_and_stopped_afterwards() {
    for name in ["lab-a10", "i-a00"] {
        let scene = Scene::parked(&PARKED.replace("lab-a10", name));
        scene.start(&["a:gpu"]).exits(0).says("Started i-a00");
        assert_eq!(state(&scene), "running");
        let plan = scene.plan();
        assert_eq!((&*plan.matrix.include[0].runs_on[0], &*plan.machines[0].market), ("lab", "parked"));
        scene.stop().exits(0).says("Stopped i-a00");
        assert_parked(&scene);
    }
}

#[test]
fn one_that_is_still_stopping_or_finds_no_capacity_is_waited_for() {
    let scene = Scene::parked(PARKED);
    let mut world = scene.world();
    (world.cloud.instances[0].state, world.cloud.instances[0].slow_for) = ("stopping", 6);
    world.cloud.fail(&["StartInstances"], 2, Refuse(500, "InsufficientInstanceCapacity"));
    drop(world);
    scene.start(&["a:gpu"]).exits(0);
    assert_eq!((state(&scene), scene.world().cloud.sent("StartInstances").len()), ("running", 3));
}

#[test]
fn of_overlapping_runs_the_last_one_out_stops_it() {
    let scene = Scene::parked(PARKED);
    scene.start(&["a:gpu"]).exits(0);
    of_run(8, scene.start(&["a:gpu"])).exits(0);
    let until: Vec<Timestamp> = leases(&scene).iter().map(|lease| lease.parse().unwrap()).collect();
    assert!(until[1].duration_since(until[0]) > SignedDuration::from_mins(60), "it queues behind run 7: {until:?}");

    for _ in 0..2 {
        scene.stop().exits(0).says("Left i-a00 running for run 8");
        assert_eq!(state(&scene), "running");
    }
    of_run(8, scene.stop()).exits(0);
    assert_parked(&scene);
}

#[test]
fn a_lease_also_outlasts_that_of_a_run_which_came_during_the_start() {
    let scene = Scene::parked(PARKED);
    scene.world().runners[0].labels.clear();
    let (mut start, theirs) = (scene.start(&["a:gpu"]), "2100-01-01T00:00:00Z");
    std::thread::scope(|scope| {
        scope.spawn(|| start.exits(0));
        wait_until("it has its lease", || !leases(&scene).is_empty());
        scene.world().cloud.instances[0].tags.insert("bench-action:lease:zzzzzzzz:8:1".into(), theirs.into());
        scene.world().runners[0].labels.push("lab".into());
    });
    assert_eq!(leases(&scene), ["2100-01-01T01:20:00Z", theirs]);
}

#[test]
fn runs_that_leave_together_do_not_leave_it_to_each_other() {
    let scene = Scene::parked(PARKED);
    let runs = [7, 8, 9];
    for run in runs {
        of_run(run, scene.start(&["a:gpu"])).exits(0);
    }
    let stops = runs.map(|run| of_run(run, scene.stop()));
    std::thread::scope(|scope| stops.into_iter().for_each(|mut stop| drop(scope.spawn(move || stop.exits(0)))));
    assert!(matches!(state(&scene), "stopping" | "stopped"));
}

#[test]
fn a_newcomer_starts_it_again_if_a_leaving_run_stops_it() {
    let scene = Scene::parked(PARKED);
    scene.world().cloud.instances[0].state = "running";
    // By its second look it has seen the machine running and its runner online.
    scene.world().cloud.after("DescribeInstances", 2, |instance| instance.state = "stopped");
    scene.start(&["a:gpu"]).env("BENCH_EC2_POLL", "1s").exits(0).says("Started i-a00");
    assert_eq!(state(&scene), "running");
}

#[test]
fn a_start_that_arrives_after_the_stop_is_undone() {
    let scene = Scene::parked(PARKED);
    scene.start(&["a:gpu"]).exits(0);
    scene.world().cloud.instances[0].state = "stopped";
    scene.world().cloud.after("StopInstances", 1, |instance| (instance.state, instance.slow_for) = ("pending", 3));
    scene.stop().exits(0);
    assert_parked(&scene);
}

#[test]
fn one_that_cannot_be_stopped_keeps_its_tag_for_the_sweep() {
    let scene = Scene::parked(PARKED);
    scene.start(&["a:gpu"]).exits(0);
    scene.world().cloud.fail(&["StopInstances"], 1, Refuse(403, "UnauthorizedOperation"));
    scene.stop().exits(3).says("cannot stop i-a00");
    scene.sweep().exits(0);
    assert_parked(&scene);
}

#[test]
fn a_lease_holds_until_it_expires_or_its_run_is_over() {
    type End = fn(&Scene);
    let ends: [End; 2] = [
        |scene| _ = scene.world().runs.insert(8, ("completed", 1)),
        |scene| {
            let mut world = scene.world();
            let lease = world.cloud.instances[0].tags.iter_mut().find(|(key, _)| key.ends_with(":8:1"));
            *lease.unwrap().1 = "2020-01-01T00:00:00Z".into();
        },
    ];
    for (end, by_sweep) in ends.into_iter().flat_map(|end| [(end, true), (end, false)]) {
        let scene = Scene::parked(PARKED);
        scene.world().runs.insert(8, ("in_progress", 1));
        of_run(8, scene.start(&["a:gpu"])).exits(0);
        scene.sweep().exits(0).says("Nothing to sweep");
        end(&scene);
        scene.sweep().arg("--dry-run").exits(0).says("Would stop i-a00");
        assert_eq!(state(&scene), "running");
        if by_sweep {
            scene.sweep().exits(0);
        } else {
            scene.start(&["a:gpu"]).exits(0);
            scene.stop().exits(0);
        }
        assert_parked(&scene);
    }
}

#[test]
fn a_machine_that_a_person_or_another_repository_started_is_left_alone() {
    let scene = Scene::parked(PARKED);
    scene.world().cloud.instances[0].state = "running";
    scene.stop().exits(0);
    scene.sweep().exits(0);
    assert_eq!(state(&scene), "running");

    scene.start(&["a:gpu"]).exits(0);
    let theirs = ("bench-action:lease:00000000:7:1".to_owned(), "2999-01-01T00:00:00Z".to_owned());
    scene.world().cloud.instances[0].tags.extend([theirs]);
    scene.stop().exits(0).says("running for another repository");
    scene.sweep().exits(0);
    assert_eq!(state(&scene), "running");
}

#[test]
fn one_whose_runner_stays_offline_is_stopped_again() {
    let scene = Scene::parked(&PARKED.replace("instance:", "start-timeout: 2s, instance:"));
    scene.world().runners[0].labels.clear();
    scene.start(&["a:gpu"]).exits(3).says("within the `start-timeout` of 2s");
    assert_parked(&scene);
}

#[test]
fn it_can_do_without_a_token() {
    let scene = Scene::parked(&PARKED.replace("instance:", "wait-for: instance, instance:"));
    scene.start(&["a:gpu"]).env_remove("GITHUB_TOKEN").exits(0);
    scene.stop().env_remove("GITHUB_TOKEN").exits(0);
    assert_parked(&scene);
}

#[test]
fn a_name_must_mean_exactly_one_machine() {
    let scene = Scene::parked(PARKED);
    scene.world().cloud.add("stopped", &[("Name", "lab-a10")]);
    scene.start(&["a:gpu"]).exits(2).says("both i-a00 and i-a01 are named `lab-a10`");
    scene.world().cloud.instances.iter_mut().for_each(|instance| instance.state = "terminated");
    scene.start(&["a:gpu"]).exits(2).says("us-east-1 has no machine `lab-a10`");
}

#[test]
fn whenever_start_is_killed_stop_parks_it() {
    for requests in 1.. {
        let scene = Scene::parked(PARKED);
        if scene.interrupt(scene.start(&["a:gpu"]), Signal::SIGKILL, requests).is_none() {
            return assert!(requests > 6);
        }
        scene.stop().exits(0);
        assert_parked(&scene);
    }
}

#[test]
fn whenever_stop_is_killed_sweep_parks_it() {
    for requests in 1.. {
        let scene = Scene::parked(PARKED);
        scene.start(&["a:gpu"]).exits(0);
        if scene.interrupt(scene.stop(), Signal::SIGKILL, requests).is_none() {
            return assert!(requests > 5);
        }
        scene.world().runs.insert(7, ("completed", 1));
        scene.sweep().exits(0);
        assert_parked(&scene);
    }
}
