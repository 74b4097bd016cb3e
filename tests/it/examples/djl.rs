//! `examples/djl`, with moto as AWS.

use bench_action::model::text::short_hash;
use serde_json::json;

use super::account::{self, REGION};
use crate::{
    actions::act::{self, Act},
    adopt::{example, plan},
    ec2::{moto::Moto, scene::Services},
    support::{Exits, Repo, rig},
};

const TEMPLATE: &str = "templates/small.txt";
const TYPE: &str = "g5.12xlarge";

/// Like the real one, it exits with 0 however many requests failed.
const AWSCURL: &str = r#"#!/bin/sh
echo "{\"totalRequests\": 20, \"failedRequests\": ${FAILED_REQUESTS:-0}, \"tps\": $2}" > result.json"#;

/// The engine has no registry to pull from, and its ports cannot be reached from the test's namespace.
const SERVER: &str = "run: cat /opt/ml/model/test/*; sleep 600\n  ready: {http: null, log: batch_size}";

/// The example, with local stand-ins for what it downloads.
fn repository() -> Repo {
    let repo = example("djl");
    repo.write(repo.beside("awscurl"), AWSCURL);
    let awscurl = format!("file://{}", repo.beside("awscurl").display());
    for (path, real, local) in [
        (".github/bench.yaml", "https://publish.djl.ai/awscurl/awscurl", &*awscurl),
        (".github/bench/djl.yaml", "container: {pull: always}", SERVER),
    ] {
        assert!(repo.read(path).contains(real), "{path} has no {real}");
        repo.commit(&[(path, &repo.read(path).replace(real, local))]);
    }
    repo
}

/// Makes what the example's project file names.
fn furnish(moto: &Moto) {
    let image = json!({"Name": "/benchmarks/ami", "Type": "String", "Value": moto.image(REGION)});
    moto.json("ssm", "AmazonSSM.PutParameter", &image);
    moto.post("iam", REGION, &[], "Version=2010-05-08&Action=CreateInstanceProfile&InstanceProfileName=benchmarks");
    moto.create_table("Benchmarks", &[("id", "S")]);
}

#[test]
#[ignore = "needs docker, act, moto"]
fn a_dispatch_records_where_it_is_told_and_its_machine_always_ends_up_terminated() {
    rig::require("docker");
    rig::require("moto");
    act::isolated(|| {
        let (repo, moto) = (repository(), Moto::start());
        furnish(&moto);
        let act = Act::new(&repo).with_program("java", "");
        let services = Services::start(&act.github);
        services.world().moto = Some(moto.url.clone());

        let entry = plan(&repo, &[TEMPLATE])["matrix"]["include"][0]["id"].as_str().unwrap().to_owned();
        let dispatch = |record: &str| {
            let inputs =
                json!({"template": TEMPLATE, "instance-type": TYPE, "image": rig::DEBIAN_IMAGE, "record": record});
            let mut run = account::run(&act, &act.on_main("workflow_dispatch", json!({"inputs": inputs})), &moto.url);
            // act must know the label of the run's own machine beforehand, and skips a job that asks for another.
            let label = format!("bench-{}-{}-1-{}", short_hash("acme/demo", 8), act.run_id(), short_hash(&entry, 12));
            run.arg(format!("--platform={label}=-self-hosted"));
            run
        };
        let left = || {
            let [running, terminated] = ["running", "terminated"].map(|state| moto.instances(REGION, state).len());
            format!("{running} running, {terminated} terminated, {} registered", services.world().runners.len())
        };

        dispatch("table").exits(0).says("Recorded 2 items");
        assert_eq!(left(), "0 running, 1 terminated, 0 registered");
        assert_eq!(moto.ec2(REGION, "DescribeInstances", "instanceType"), [TYPE]);
        let items = moto.items("Benchmarks");
        assert_eq!(Vec::from_iter(items.iter().map(|item| &item["instance_type"]["S"])), [TYPE; 2]);
        assert!(moto.series("Benchmarks").is_empty());

        dispatch("table").arg("--env=FAILED_REQUESTS=20").exits(1).says("2 invalid");
        assert_eq!(left(), "0 running, 2 terminated, 0 registered");
        assert_eq!(moto.items("Benchmarks"), items);

        dispatch("cloudwatch").exits(0);
        assert!(moto.series("Benchmarks").iter().any(|series| series["MetricName"] == "request-throughput"));
        dispatch("history").exits(0).says("2 new runs");
        assert!(repo.git(&["branch"]).contains("bench-data"));

        dispatch("none").arg("--job=start").exits(0);
        assert_eq!(left(), "1 running, 4 terminated, 1 registered");
        account::sweep(&act, &services, &moto.url);
        assert_eq!(left(), "0 running, 5 terminated, 0 registered");
        account::assert_runners_were_managed_with_their_own_token(&act);
    });
}
