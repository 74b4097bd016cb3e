//! The life cycle against moto, which knows EC2's protocol independently of us.

use std::process::{Child, Command, Stdio};

use nix::sys::signal::Signal;
use regex::Regex;
use serde_json::{Value, json};

use super::scene::{PARKED, Scene, aws_env};
use crate::support::{Exits, rig, wait_until};

pub struct Moto {
    pub url: String,
    server: Child,
}

impl Moto {
    pub fn start() -> Self {
        rig::require("moto");
        let port = rig::free_port();
        let url = format!("http://127.0.0.1:{port}");
        let mut command = Command::new("moto_server");
        command.args(["-H", "127.0.0.1", "-p", &port.to_string()]).envs(aws_env(&url));
        command.envs([("MOTO_EC2_ENABLE_INSTANCE_TYPE_VALIDATION", "true"), ("MOTO_ENABLE_AMI_VALIDATION", "true")]);
        let server = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        let moto = Self { url, server };
        wait_until("moto listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        moto
    }

    pub fn post(&self, service: &str, region: &str, headers: &[String], body: &str) -> String {
        let signature =
            format!("Credential=test/20260101/{region}/{service}/aws4_request, SignedHeaders=host, Signature=0");
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--fail-with-body", "--noproxy", "*", "--data-raw", body, &self.url]);
        curl.args(["--header", &format!("Authorization: AWS4-HMAC-SHA256 {signature}")]);
        curl.args(headers.iter().flat_map(|header| ["--header", header])).exits(0).stdout
    }

    /// Each `<element>`'s text in the reply to a form.
    pub fn ec2(&self, region: &str, form: &str, element: &str) -> Vec<String> {
        let reply = self.post("ec2", region, &[], &format!("Version=2016-11-15&Action={form}"));
        let texts = Regex::new(&format!("<{element}>([^<]*)<")).unwrap();
        texts.captures_iter(&reply).map(|found| found[1].to_owned()).collect()
    }

    pub fn json(&self, service: &str, target: &str, body: &Value) -> Value {
        let headers = [format!("X-Amz-Target: {target}"), "Content-Type: application/x-amz-json-1.0".to_owned()];
        serde_json::from_str(&self.post(service, "us-east-1", &headers, &body.to_string())).unwrap()
    }

    pub fn image(&self, region: &str) -> String {
        let linux = "DescribeImages&Filter.1.Name=name&Filter.1.Value.1=*ubuntu*";
        self.ec2(region, linux, "imageId").remove(0)
    }

    pub fn instances(&self, region: &str, state: &str) -> Vec<String> {
        let form = format!("DescribeInstances&Filter.1.Name=instance-state-name&Filter.1.Value.1={state}");
        self.ec2(region, &form, "instanceId")
    }

    fn behind(&self, scene: Scene) -> Scene {
        scene.world().moto = Some(self.url.clone());
        scene
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs moto"]
fn the_whole_life_cycle_passes_against_moto() {
    let moto = Moto::start();
    new_machines_are_stopped_and_swept_in_every_region(&moto);
    a_parked_machine_is_shared(&moto);
    a_killed_start_leaves_nothing_after_stop(&moto);
}

fn new_machines_are_stopped_and_swept_in_every_region(moto: &Moto) {
    let (home, away) = ("us-east-1", "eu-west-1");
    let parameter = json!({"Name": "/images/gpu", "Type": "String", "Value": moto.image(home)});
    moto.json("ssm", "AmazonSSM.PutParameter", &parameter);
    let subnet = moto.ec2(home, "DescribeSubnets", "subnetId").remove(0);
    let group = moto.ec2(home, "DescribeSecurityGroups", "groupId").remove(0);
    let scene = moto.behind(Scene::new(&format!(
        "runners:
          gpu: {{ec2: {{types: g5.xlarge, ami: /images/gpu, subnets: {subnet}, security-groups: {group}, disk: 77g, spot: true}}}}
          arm: {{ec2: {{types: c7g.large, ami: {}, region: {away}}}}}
          typo: {{ec2: {{types: g5.xlarg, ami: /images/gpu}}}}
          lost: {{ec2: {{types: g5.xlarge, ami: /images/none}}}}",
        moto.image(away)
    )));
    let running = || [home, away].map(|region| moto.instances(region, "running").len());
    let big_volumes = || moto.ec2(home, "DescribeVolumes", "size").iter().filter(|size| *size == "77").count();

    let ran = scene.start(&["a:gpu", "b:arm", "c:typo", "d:lost"]).exits(0);
    ran.says("cannot launch on-demand g5.xlarg").says("ParameterNotFound").never_says("b got no machine");
    let markets: Vec<_> = scene.plan().machines.into_iter().map(|rental| rental.market).collect();
    assert_eq!((running(), big_volumes()), ([1, 1], 1));
    assert_eq!(markets, ["spot", "on-demand"]);
    scene.stop().exits(0);
    assert_eq!((running(), big_volumes(), scene.world().runners.len()), ([0, 0], 0, 0));

    scene.start(&["a:gpu", "b:arm"]).env("GITHUB_RUN_ID", "8").exits(0);
    scene.world().runs.insert(8, ("in_progress", 1));
    scene.sweep().exits(0).says("Nothing to sweep in us-east-1, eu-west-1");
    scene.world().runs.insert(8, ("completed", 1));
    scene.repo.write(".github/bench.yaml", "{}");
    scene.sweep().args(["--region", home, "--region", away]).exits(0);
    assert_eq!((running(), scene.world().runners.len()), ([0, 0], 0));
}

fn a_parked_machine_is_shared(moto: &Moto) {
    let region = "us-east-1";
    let name = "TagSpecification.1.ResourceType=instance&TagSpecification.1.Tag.1.Key=Name&TagSpecification.1.Tag.1.Value=lab-a10";
    let launch =
        format!("RunInstances&MinCount=1&MaxCount=1&InstanceType=g5.xlarge&ImageId={}&{name}", moto.image(region));
    let id = moto.ec2(region, &launch, "instanceId");
    moto.ec2(region, &format!("StopInstances&InstanceId.1={}", id[0]), "instanceId");
    let scene = moto.behind(Scene::parked(PARKED));

    scene.start(&["a:gpu"]).exits(0);
    scene.start(&["a:gpu"]).env("GITHUB_RUN_ID", "8").exits(0);
    scene.stop().exits(0);
    assert_eq!(moto.instances(region, "running"), id);
    scene.stop().env("GITHUB_RUN_ID", "8").exits(0);
    assert_eq!(moto.instances(region, "stopped"), id);
    assert_eq!(moto.ec2(region, &format!("DescribeInstances&InstanceId.1={}", id[0]), "key"), ["Name"]);
}

fn a_killed_start_leaves_nothing_after_stop(moto: &Moto) {
    let scene = moto.behind(Scene::new("runners: {gpu: {ec2: {types: g5.xlarge, ami: /images/gpu}}}"));
    for requests in 1.. {
        let run = (100 + requests).to_string();
        let mut start = scene.start(&["a:gpu"]);
        start.env("GITHUB_RUN_ID", &run);
        let was_killed = scene.interrupt(start, Signal::SIGKILL, requests).is_some();
        scene.stop().env("GITHUB_RUN_ID", &run).exits(0);
        assert_eq!((moto.instances("us-east-1", "running").len(), scene.world().runners.len()), (0, 0));
        if !was_killed {
            return assert!(requests > 8);
        }
    }
}
