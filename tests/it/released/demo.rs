//! The repository in which a release was frozen, and in which today's binary carries on.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    ops::Deref,
    os::unix::fs::PermissionsExt,
    process::Command,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Release, results_below};
use crate::{
    slurm::cluster::Cluster,
    support::{Exits, Ran, Repo, repo::pull_request},
};

/// Stands for the home folder in frozen files.
pub const HOME: &str = "@HOME@";

/// Where tickets and jobs' folders lie, below the home folder.
pub const SLURM_STATE: &str = ".local/state/bench-action/slurm";

/// One command, and all that it needs besides the repository.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Call {
    /// What is checked out.
    pub revision: String,
    pub args: Vec<String>,
    /// The event's name and payload, if it is a step of a workflow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub event: Option<(String, Value)>,
    /// Written over the checkout.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

/// What came of a [`Call`], apart from its results.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Answer {
    pub code: i32,
    /// Standard output, if it is JSON.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub printed: Value,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub outputs: BTreeMap<String, String>,
}

pub struct Demo(Repo);

impl Deref for Demo {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.0
    }
}

impl Demo {
    /// `repo`, on a machine that seems to have a GPU, so that results have the fields that describe one.
    pub fn new(repo: Repo) -> Self {
        repo.write("../bin/nvidia-smi", "#!/bin/sh\necho 'Stand-in GPU, GPU-0, 1.2.3'\n");
        fs::set_permissions(repo.beside("bin/nvidia-smi"), fs::Permissions::from_mode(0o755)).unwrap();
        Self(repo)
    }

    /// The repository as `release` left it, on `main`.
    pub fn of(release: &Release) -> Self {
        let repo = Repo::new();
        let stream = File::open(release.0.join("repository.fast-export")).unwrap();
        repo.program("git").args(["fast-import", "--quiet"]).stdin(stream).exits(0);
        repo.git(&["reset", "--quiet", "--hard"]);
        Self::new(repo)
    }

    /// Records each of the release's runs again as this machine's, since no run is compared with another machine's.
    /// On the kind of machine where the release was frozen, it adds nothing.
    pub fn with_history_of_this_machine(self) -> Self {
        self.answer(&Call::on("main", "run benchmarks/plain.yaml"));
        let here = self.result("plain")["machine"].clone();
        let mut lines = String::new();
        for mut record in self.export().into_iter().filter(|record| record["executor"] != "imported") {
            for key in ["cpu", "cores", "accelerators"] {
                record["machine"][key] = here[key].clone();
            }
            lines += &format!("{record}\n");
        }
        self.write("../records.jsonl", lines);
        self.bench(&["history", "import", "../records.jsonl"]).exits(0);
        self
    }

    /// The records that `history export` prints.
    pub fn export(&self) -> Vec<Value> {
        let printed = self.bench(&["history", "export"]).exits(0).stdout;
        printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// `line` as a step for the pull request from `feature` into `main`.
    pub fn on_pull_request(&self, line: &str) -> Call {
        let [base, head] = ["main", "feature"].map(|branch| self.git(&["rev-parse", branch]));
        Call {
            event: Some(("pull_request".into(), pull_request(&base, &head, "acme/demo"))),
            ..Call::on("feature", line)
        }
    }

    /// Makes a clean checkout for `call`, and returns its command.
    pub fn command(&self, call: &Call) -> Command {
        self.git(&["checkout", "--quiet", "--force", &call.revision]);
        self.git(&["clean", "--quiet", "-dfx"]);
        self.write("../outputs", "");
        call.files.iter().for_each(|(path, contents)| self.write(path, contents));
        let mut command = match &call.event {
            Some((name, payload)) => self.step(name, payload, &[]),
            None => self.bench(&[]),
        };
        if call.event.as_ref().is_some_and(|(name, _)| name == "pull_request") {
            command.env("GITHUB_REF", "refs/pull/1/merge");
        }
        command.args(&call.args).env("PATH", self.path());
        command
    }

    /// Likewise, on the login node of `cluster`.
    pub fn command_on(&self, cluster: &Cluster, call: &Call) -> Command {
        let mut command = cluster.reach(self.command(call));
        command.env("PATH", self.path());
        command
    }

    fn path(&self) -> String {
        format!("{}:{}", self.beside("bin").display(), std::env::var("PATH").unwrap())
    }

    pub fn answer(&self, call: &Call) -> Answer {
        let ran = Ran::from(self.command(call).output().unwrap());
        println!("$ {:.200}\n{:.3000}", call.args.join(" "), ran.log());
        let printed = serde_json::from_str(&ran.stdout).unwrap_or_default();
        Answer { code: ran.code.unwrap(), printed, outputs: self.outputs().into_iter().collect() }
    }

    /// What the last call left in the results folder.
    pub fn results(&self) -> Vec<Value> {
        results_below(&self.root.join("bench-results"))
    }

    pub fn home(&self) -> &str {
        self.root.parent().unwrap().to_str().unwrap()
    }
}

impl Call {
    /// `line` on a laptop.
    pub fn on(revision: &str, line: &str) -> Self {
        Self { revision: revision.into(), args: shlex::split(line).unwrap(), ..Self::default() }
    }

    /// `line` as a step of a scheduled run.
    pub fn nightly(revision: &str, line: &str) -> Self {
        Self { event: Some(("schedule".into(), json!({}))), ..Self::on(revision, line) }
    }

    pub fn with_file(mut self, path: &str, contents: &str) -> Self {
        self.files.insert(path.into(), contents.into());
        self
    }

    /// With the results in the release's `folder` as those to report on.
    pub fn with_results(self, release: &Release, folder: &str) -> Self {
        super::files_below(&release.0.join(folder)).iter().fold(self, |call, path| {
            let contents = release.text(format!("{folder}/{}", path.display()));
            call.with_file(&format!("bench-results/{}", path.display()), &contents)
        })
    }
}
