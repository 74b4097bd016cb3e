//! New machines, when EC2, GitHub or the job itself fails.

use nix::sys::signal::Signal;

use super::{
    cloud::Fault::{LoseReply, Refuse},
    scene::{NEW, Scene},
};
use crate::support::{Exits, github};

const CHOICES: &str =
    "runners: {gpu: {ec2: {types: [g5.xlarge, g6.xlarge], ami: ami-0abc, subnets: [subnet-1, subnet-2], spot: true}}}";
const ALWAYS: usize = usize::MAX;

/// Each launch that was asked for, as `MARKET TYPE SUBNET`.
fn tried(scene: &Scene) -> Vec<String> {
    let launches = scene.world().cloud.sent("RunInstances");
    let place = |form: &super::cloud::Form| {
        let market = form.get("InstanceMarketOptions.MarketType").map_or("on-demand", String::as_str);
        format!("{market} {} {}", form["InstanceType"], form["SubnetId"])
    };
    launches.iter().map(place).collect()
}

fn problem(scene: &Scene, index: usize) -> String {
    scene.plan().benchmarks[index].problem.clone().unwrap()
}

#[test]
fn it_falls_back_over_subnets_then_types_then_markets() {
    let scene = Scene::new(CHOICES);
    scene.world().cloud.fail(&["spot", "g6.xlarge"], ALWAYS, Refuse(400, "MaxSpotInstanceCountExceeded"));
    scene.world().cloud.fail(&["spot"], ALWAYS, Refuse(500, "InsufficientInstanceCapacity"));
    scene.world().cloud.fail(&["subnet-1"], ALWAYS, Refuse(400, "Unsupported"));
    scene.start(&["a:gpu"]).exits(0);
    assert_eq!(
        tried(&scene),
        [
            "spot g5.xlarge subnet-1",
            "spot g5.xlarge subnet-2",
            "spot g6.xlarge subnet-1",
            "on-demand g5.xlarge subnet-1",
            "on-demand g5.xlarge subnet-2"
        ]
    );
    assert_eq!(scene.plan().machines[0].market, "on-demand");
}

#[test]
fn capacity_quota_and_permission_are_told_apart() {
    for (fault, launches, said) in [
        (Refuse(500, "InsufficientInstanceCapacity"), 8, "EC2 has no capacity for spot g5.xlarge"),
        (Refuse(400, "VcpuLimitExceeded"), 4, "the account's quota does not allow spot g5.xlarge (VcpuLimitExceeded)"),
        (Refuse(403, "UnauthorizedOperation"), 1, "check that its policy allows `ec2:RunInstances`"),
    ] {
        let scene = Scene::new(CHOICES);
        scene.world().cloud.fail(&["RunInstances"], ALWAYS, fault);
        scene.start(&["a:gpu"]).exits(3);
        let problem = problem(&scene, 0);
        assert!(
            problem.contains(said) && !problem.contains("123456789012") && !problem.contains("Encoded"),
            "{problem}"
        );
        assert_eq!(tried(&scene).len(), launches);
        scene.assert_nothing_is_left();
    }
}

#[test]
fn throttling_is_waited_out_in_place() {
    let scene = Scene::new(CHOICES);
    for action in ["RunInstances", "DescribeInstances", "TerminateInstances"] {
        scene.world().cloud.fail(&[action], 3, Refuse(503, "RequestLimitExceeded"));
    }
    scene.start(&["a:gpu"]).exits(0);
    assert_eq!(tried(&scene), ["spot g5.xlarge subnet-1"; 4]);
    scene.stop().exits(0);
    scene.assert_nothing_is_left();
}

#[test]
fn a_reply_lost_after_the_launch_launches_nothing_more() {
    for lag in [0, 5] {
        let scene = Scene::new(CHOICES);
        scene.world().cloud.lag = lag;
        scene.world().cloud.fail(&["RunInstances"], 2, LoseReply);
        scene.start(&["a:gpu"]).exits(0);
        assert_eq!(scene.world().cloud.states(), ["running"], "lag {lag}");
        assert_eq!(scene.plan().machines[0].market, "spot");
    }
}

#[test]
fn a_launch_in_doubt_never_moves_to_another_zone() {
    let scene = Scene::new(CHOICES);
    scene.world().cloud.lag = 3;
    scene.world().cloud.fail(&["RunInstances"], 1, LoseReply);
    scene.world().cloud.fail(&["subnet-1"], ALWAYS, Refuse(500, "InsufficientInstanceCapacity"));
    scene.start(&["a:gpu"]).exits(3).says("cannot tell whether spot g5.xlarge in subnet-1 was launched");
    scene.stop().exits(0);
    assert_eq!(scene.world().cloud.states(), ["terminated"]);
}

#[test]
fn a_registration_whose_reply_is_lost_is_made_again() {
    let scene = Scene::new(NEW);
    scene.github.fail("POST", "/generate-jitconfig", 1, github::Fault::LostReply);
    scene.start(&["a:gpu"]).exits(0);
    let world = scene.world();
    assert_eq!(world.runners.len(), 1);
    assert!(world.cloud.instances[0].user_data().contains(&format!("jit-secret-{}-", world.runners[0].id)));
}

#[test]
fn a_runner_that_stays_offline_costs_only_its_own_entry() {
    let scene = Scene::new(
        "runners: {gpu: {ec2: {types: g5.xlarge, ami: ami-0abc}}, bad: {ec2: {types: p5.bad, ami: ami-0abc, start-timeout: 1s}}}",
    );
    scene.world().broken_types.push("p5.bad");
    let log = scene.start(&["a:gpu", "b:bad"]).exits(0).log();
    assert!(log.find("::stop-commands::").unwrap() < log.find("booting\n::error::no route to host").unwrap(), "{log}");
    assert!(problem(&scene, 1).contains("was not online within the `start-timeout` of 1s"));
    assert_eq!(scene.plan().matrix.include.iter().map(|entry| &entry.id).collect::<Vec<_>>(), ["a"]);
    let mut states = scene.world().cloud.states();
    states.sort_unstable();
    assert_eq!((states, scene.world().runners.len()), (vec!["running", "terminated"], 1));
}

#[test]
fn a_machine_that_is_not_found_yet_is_terminated_all_the_same() {
    let scene = Scene::new(&NEW.replace("ami:", "start-timeout: 1ms, ami:"));
    scene.world().cloud.lag = 4;
    scene.start(&["a:gpu"]).exits(3);
    assert_eq!(scene.world().cloud.sent("TerminateInstances").len(), 4);
    scene.assert_nothing_is_left();
}

#[test]
fn a_machine_that_dies_while_starting_is_not_waited_for() {
    let scene = Scene::new(NEW);
    scene.world().cloud.dies_at_boot = true;
    scene.start(&["a:gpu"]).exits(3).says("i-a00 ended before it got its job").says("no route to host");
    scene.assert_nothing_is_left();

    scene.world().cloud.dies_at_boot = false;
    scene.start(&["a:gpu"]).exits(0);
    assert_eq!(scene.world().cloud.states(), ["terminated", "running"]);
}

#[test]
fn one_machine_that_cannot_be_terminated_does_not_save_the_others() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu", "b:gpu"]).exits(0);
    scene.world().cloud.fail(&["TerminateInstances", "i-a00"], ALWAYS, Refuse(400, "OperationNotPermitted"));
    scene.stop().exits(3).says("cannot terminate i-a00");
    assert_eq!(scene.world().cloud.states(), ["running", "terminated"]);
}

/// Interrupts a `start` of two machines after each of its requests in turn, then calls `afterwards`.
fn after_each_request(signal: Signal, lag: u32, afterwards: impl Fn(&Scene, Option<i32>)) {
    let scene = Scene::new(CHOICES);
    for requests in 1.. {
        let mut world = scene.world();
        (world.cloud, world.runners) = Default::default();
        world.cloud.lag = lag;
        world.cloud.fail(&["subnet-1"], ALWAYS, Refuse(500, "InsufficientInstanceCapacity"));
        drop(world);
        let Some(ran) = scene.interrupt(scene.start(&["a:gpu", "b:gpu"]), signal, requests) else {
            return assert!(requests > 12, "only {requests} requests");
        };
        afterwards(&scene, ran.code);
    }
}

#[test]
fn whenever_start_is_killed_stop_leaves_nothing() {
    after_each_request(Signal::SIGKILL, 3, |scene, _| {
        scene.stop().exits(0);
        scene.assert_nothing_is_left();
    });
}

#[test]
fn whenever_start_is_killed_a_retry_launches_nothing_twice() {
    after_each_request(Signal::SIGKILL, 3, |scene, _| {
        scene.start(&["a:gpu", "b:gpu"]).exits(0);
        assert_eq!(scene.world().cloud.states(), ["running"; 2]);
        assert_eq!(scene.plan().machines.len(), 2);
    });
}

#[test]
fn a_cancelled_start_cleans_up_by_itself() {
    after_each_request(Signal::SIGINT, 1, |scene, code| {
        // The last request's reply may win against the signal, and then the outputs are set.
        if code != Some(0) {
            assert_eq!(code, Some(3));
            scene.assert_nothing_is_left();
        }
    });
}

#[test]
fn the_report_gives_each_machine_and_fails_the_benchmark_that_got_none() {
    let scene = Scene::new(
        "runners: {gpu: {ec2: {types: g5.xlarge, ami: ami-0abc, spot: true}}, big: {ec2: {types: p5.48xlarge, ami: ami-0abc}}}",
    );
    let file = |runner| format!("runner: {runner}\nrun: 'true'\n");
    let (gpu, big) = (file("gpu"), file("big"));
    scene.repo.commit(&[("benchmarks/a.yaml", &gpu), ("benchmarks/b.yaml", &gpu), ("benchmarks/c.yaml", &big)]);
    scene.world().cloud.fail(&["p5.48xlarge"], ALWAYS, Refuse(400, "VcpuLimitExceeded"));

    scene.step(&["plan", "--all"]).exits(0);
    let planned = scene.repo.outputs().remove("plan").unwrap();
    scene.step(&["runner", "start", "--plan", &planned]).exits(0);
    let (started, matrix) = (scene.repo.outputs().remove("plan").unwrap(), scene.plan().matrix.include);
    let [entry] = &matrix[..] else { panic!("two benchmarks should share one machine: {matrix:?}") };
    scene.step(&["run", "--job", &serde_json::to_string(entry).unwrap()]).exits(0);
    scene.step(&["report", "--plan", &started]).exits(1);
    let summary = scene.repo.summary();
    for said in ["quota does not allow", "g5.xlarge", "spot", "1 rented"] {
        assert!(summary.contains(said), "{said} is not in:\n{summary}");
    }
    scene.stop().exits(0);
    scene.assert_nothing_is_left();
}
