//! `examples/deepsquare`, under act.

use std::fs;

use serde_json::json;

use super::{Cluster, suites::LOOPBACK};
use crate::{
    actions::{
        act::{self, Act},
        project,
    },
    ssh::FarSide,
    support::{Exits, Repo},
};

#[test]
#[ignore = "needs act, slurm, sshd, root"]
fn the_cluster_measures_itself_on_demand() {
    act::isolated(|| {
        let cluster = Cluster::start();
        let far = FarSide::login_node_of(&cluster);
        let (repo, example) = (Repo::with(&[]), project().join("examples/deepsquare"));
        for file in walkdir::WalkDir::new(&example).into_iter().flatten().filter(|file| file.file_type().is_file()) {
            repo.write(file.path().strip_prefix(&example).unwrap(), fs::read(file.path()).unwrap());
        }
        let host = format!("host: root@127.0.0.1\n      port: {}", far.port);
        repo.write(
            ".github/bench.yaml",
            repo.read(".github/bench.yaml").replace("host: bench@login.example.com", &host),
        );
        repo.write(".github/known_hosts", far.known_host());
        // This cluster has no GPUs, so no use for NVIDIA's image either.
        let hpl = repo.read("benchmarks/hpl.yaml");
        let hpl: Vec<_> = hpl.lines().filter(|line| !line.starts_with("container:")).chain([LOOPBACK]).collect();
        repo.commit(&[("benchmarks/hpl.yaml", &hpl.join("\n"))]);

        let act = Act::new(&repo);
        let inputs = json!({"inputs": {"suite": "hpl", "memory": "0.01%", "block-size": "32"}});
        let mut run = act.command(&act.on_main("workflow_dispatch", inputs));
        run.arg("--secret=CLUSTER_KEY").env("CLUSTER_KEY", far.read("../key"));
        run.exits(0).says("HPL_N=192").says("flop/s");
        assert_eq!(cluster.states(), "COMPLETED");
    });
}
