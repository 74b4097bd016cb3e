//! New machines, when all goes well or the user errs.

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::scene::{NEW, Scene};
use crate::support::{
    Exits, Ran,
    github::{self, Fault, Reply},
};

#[test]
fn each_entry_gets_a_runner_that_no_other_job_can_take() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu", "b:cpu", "c:gpu"]).exits(0);

    let outputs = scene.repo.outputs();
    assert_eq!((&*outputs["count"], &*outputs["attempt"], &*outputs["has-benchmarks"]), ("3", "1", "true"));
    let matrix: Value = serde_json::from_str(&outputs["matrix"]).unwrap();
    let runs_on = |index: usize| matrix["include"][index]["runs-on"].clone();
    assert_eq!(runs_on(1), json!(["lab"]));
    let labels: Vec<_> = scene.world().runners.iter().map(|runner| json!(runner.labels)).collect();
    assert!(labels.len() == 2 && labels.contains(&runs_on(0)) && labels.contains(&runs_on(2)), "{labels:?}");
    assert_ne!(runs_on(0), runs_on(2));
    let machines = scene.plan().machines;
    let machines: Vec<_> =
        machines.iter().map(|rental| [&rental.entry, &rental.instance_type, &rental.market]).collect();
    assert_eq!(machines, [["a", "g5.xlarge", "on-demand"], ["c", "g5.xlarge", "on-demand"]]);

    scene.stop().exits(0).says("Terminated i-a00 (g5.xlarge, 1 min)");
    scene.assert_nothing_is_left();
    scene.stop().exits(0).says("Run 7 has no machine left in us-east-1");
}

#[test]
fn the_launch_itself_carries_the_tags_and_all_that_lets_the_machine_end() {
    let scene = Scene::new(
        "runners: {gpu: {ec2: {types: g5.xlarge, ami: ami-0abc, disk: 200g, subnets: subnet-1, security-groups: [sg-1],
            instance-profile: bench, tags: {team: 7}, spot: true}}}",
    );
    let before = Timestamp::now();
    let ran = scene.start(&["a:gpu"]).exits(0);
    assert!(ran.log().lines().all(|line| !line.contains("jit-secret") || line.starts_with("::add-mask::")));

    let instance = scene.world().cloud.instances[0].clone();
    for (field, value) in [
        ("InstanceInitiatedShutdownBehavior", "terminate"),
        ("InstanceMarketOptions.SpotOptions.SpotInstanceType", "one-time"),
        ("MetadataOptions.HttpTokens", "required"),
        ("BlockDeviceMapping.1.Ebs.VolumeSize", "200"),
        ("BlockDeviceMapping.2.Ebs.DeleteOnTermination", "true"),
        ("TagSpecification.2.ResourceType", "volume"),
        ("IamInstanceProfile.Name", "bench"),
        ("SecurityGroupId.1", "sg-1"),
        ("SubnetId", "subnet-1"),
    ] {
        assert_eq!(instance.launch[field], value, "{field}");
    }
    assert!(!instance.launch.contains_key("BlockDeviceMapping.2.Ebs.VolumeSize"));
    assert_eq!((&*instance.tags["bench-action:repository"], &*instance.tags["team"]), ("acme/demo", "7"));
    // Ten minutes each to start, to idle and to spare, and the job's sixty.
    let born = instance.tags["bench-action:deadline"].parse::<Timestamp>().unwrap() - SignedDuration::from_mins(90);
    assert!((before.as_second()..=Timestamp::now().as_second()).contains(&born.as_second()));
    assert!(!instance.user_data().contains(github::TOKEN));
}

#[test]
fn a_public_address_moves_the_subnet_and_groups_to_the_interface() {
    let scene = Scene::new(&NEW.replace("ami:", "public-ip: true, subnets: subnet-1, security-groups: sg-1, ami:"));
    scene.start(&["a:gpu"]).exits(0);
    let launch = scene.world().cloud.instances[0].launch.clone();
    assert_eq!(launch["NetworkInterface.1.AssociatePublicIpAddress"], "true");
    assert_eq!(launch["NetworkInterface.1.SecurityGroupId.1"], "sg-1");
    assert!(!launch.contains_key("SubnetId") && !launch.contains_key("SecurityGroupId.1"));
}

#[test]
fn a_dispatch_can_choose_the_instance_type() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).args(["--instance-type", "g5; reboot"]).exits(2).says("is not an instance type");
    scene.start(&["a:gpu"]).args(["--instance-type", "p4d.24xlarge"]).exits(0);
    assert_eq!(scene.plan().machines[0].instance_type, "p4d.24xlarge");
}

#[test]
fn stop_ends_earlier_attempts_and_nothing_of_another_run_or_repository() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).exits(0);
    scene.start(&["a:gpu"]).env("GITHUB_RUN_ATTEMPT", "2").exits(0);
    scene.start(&["a:gpu"]).env("GITHUB_RUN_ID", "77").exits(0);
    scene.world().cloud.add("running", &[("bench-action:repository", "acme/other"), ("bench-action:run", "7")]);
    scene.world().cloud.add("running", &[]);

    scene.stop().env("GITHUB_RUN_ATTEMPT", "3").exits(0);
    assert_eq!(scene.world().cloud.states(), ["terminated", "terminated", "running", "running", "running"]);
    let names: Vec<_> = scene.world().runners.iter().map(|runner| runner.name.clone()).collect();
    assert!(matches!(&names[..], [name] if name.contains("-77-1-")), "{names:?}");
}

#[test]
fn a_runner_group_is_the_organisations_by_id_or_by_name() {
    for group in ["5", "Benchmarks"] {
        let scene = Scene::new(&NEW.replace("ami:", &format!("runner-group: {group}, ami:")));
        let groups = vec![json!({"id": 1, "name": "Default"}), json!({"id": 5, "name": "benchmarks"})];
        scene.github.mount("GET", "/orgs/acme/actions/runner-groups", move |request| {
            request.page_in("runner_groups", groups.clone())
        });
        scene.start(&["a:gpu"]).exits(0);
        let registration = scene.github.requests().into_iter().find(|request| request.method == "POST").unwrap();
        assert_eq!(registration.path, "/orgs/acme/actions/runners/generate-jitconfig");
        assert_eq!(registration.body["runner_group_id"], 5);

        // Even with no project file, the machine's tags say where its runner is.
        std::fs::remove_file(scene.repo.root.join(".github/bench.yaml")).unwrap();
        scene.stop().exits(0).says("is the repository checked out?");
        scene.assert_nothing_is_left();
        // The part of GitHub's description that we have lacks this one route.
        assert!(scene.github.take_violations().iter().all(|violation| violation.contains("runner-groups")));
    }
}

#[test]
fn the_workflows_own_token_is_refused_before_anything_is_launched() {
    let scene = Scene::new(NEW);
    scene.github.fail("GET", "/runners", 1, Fault::Status(403));
    scene.start(&["a:gpu"]).exits(2).says("`github.token` cannot manage runners").says("GitHub App");
    assert!(scene.world().cloud.requests.is_empty());
    assert_eq!(scene.repo.outputs()["has-benchmarks"], "false");
}

#[test]
fn start_without_a_checkout_lets_no_job_queue() {
    let scene = Scene::new("{}");
    scene.start(&["a:gpu"]).exits(2).says("check the repository out");
    scene.start(&[]).exits(0);
    assert!(scene.world().cloud.requests.is_empty());
}

#[test]
fn machines_that_no_job_will_hear_of_are_ended() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).env("GITHUB_OUTPUT", &scene.repo.root).exits(2).says("cannot write to GITHUB_OUTPUT");
    assert_eq!(scene.world().cloud.states(), ["terminated"]);
    scene.assert_nothing_is_left();
}

#[test]
fn neither_a_broken_project_file_nor_github_keeps_a_machine_running() {
    type Spoil = fn(&Scene, &mut std::process::Command);
    let troubles: [(Spoil, i32); 4] = [
        (|scene, _| scene.repo.write(".github/bench.yaml", "runners: [oops"), 2),
        (|_, stop| _ = stop.env_remove("GITHUB_TOKEN"), 2),
        (|_, stop| _ = stop.env("GITHUB_TOKEN", "two words"), 2),
        (|scene, _| scene.github.fail("GET", "/runners", 1, Fault::RateLimit(3600)), 3),
    ];
    for (spoil, code) in troubles {
        let scene = Scene::new(NEW);
        scene.start(&["a:gpu"]).exits(0);
        let mut stop = scene.stop();
        spoil(&scene, &mut stop);
        stop.exits(code);
        assert_eq!(scene.world().cloud.states(), ["terminated"]);
    }
}

#[test]
fn a_run_that_gets_no_secrets_launches_nothing_and_stops_cleanly() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).env("GITHUB_TOKEN", "").exits(2).says("there is no token");
    scene.stop().env("GITHUB_TOKEN", "").exits(0).says("has no machine left");
    assert!(scene.world().cloud.instances.is_empty());
}

#[test]
fn a_profile_for_single_sign_on_is_understood() {
    let scene = Scene::new(NEW);
    let profile = "[default]\nsso_start_url = http://127.0.0.1:1/start\nsso_region = us-east-1\n\
                   sso_account_id = 111122223333\nsso_role_name = bench\n";
    scene.repo.write(scene.repo.beside(".aws/config"), profile);
    let mut sweep = scene.sweep();
    // Nobody has logged in, so the search for credentials ends at the cache of tokens.
    let ran: Ran = sweep.env_remove("AWS_ACCESS_KEY_ID").env_remove("AWS_SECRET_ACCESS_KEY").output().unwrap().into();
    ran.says(".aws/sso/cache").says("`aws sso login`").never_says("cargo feature");
}

#[test]
fn a_runner_that_still_looks_busy_is_removed_once_it_is_not() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).exits(0);
    scene.github.fail("DELETE", "/runners/", 3, Fault::Status(422));
    scene.stop().exits(0);
    scene.assert_nothing_is_left();
}

#[test]
fn an_image_with_a_runner_needs_no_download() {
    let scene = Scene::new(NEW);
    scene.github.mount("GET", "/repos/acme/demo/actions/runners/downloads", |_| Reply::not_found());
    scene.start(&["a:gpu"]).exits(0).says("only an image that has a runner will come online");
}

#[test]
fn requests_to_aws_go_through_the_proxy() {
    let scene = Scene::new(NEW);
    let mut start = scene.start(&["a:gpu"]);
    let (_, stand_in) = start.get_envs().find(|(name, _)| *name == "AWS_ENDPOINT_URL").unwrap();
    let stand_in = stand_in.unwrap().to_owned();
    // Nothing listens there, so only the proxy can answer.
    start.env("AWS_ENDPOINT_URL", "http://127.0.0.2:1").env("HTTP_PROXY", stand_in).env("NO_PROXY", "127.0.0.1");
    start.exits(0);
    assert_eq!(scene.world().cloud.states(), ["running"]);
}

#[test]
fn missing_credentials_and_a_missing_region_are_named() {
    let scene = Scene::new(NEW);
    scene.start(&["a:gpu"]).env_remove("AWS_ACCESS_KEY_ID").exits(3).says("give this job valid AWS credentials");
    scene.start(&["a:gpu"]).env_remove("AWS_REGION").exits(2).says("no AWS region is set");
    scene.assert_nothing_is_left();
}
