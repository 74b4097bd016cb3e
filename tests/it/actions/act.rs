//! Runs a repository's workflows under `act`, with this build as the action.
//!
//! ```ignore
//! act::isolated(|| {
//!     let repo = Repo::with(FILES);
//!     let act = Act::new(&repo);
//!     let event = act.open_pull_request(&[("benchmarks/gzip.yaml", "run: gzip < data")]);
//!     act.command(&event).exits(0);
//!     assert_eq!(act.github.comments(1).len(), 1);
//! });
//! ```
//!
//! Jobs run on this machine, whatever their labels, and the host action answers for the container action too, unless
//! they are put [`in_containers`](Act::in_containers). Other actions are the stand-ins in `tests/rig/actions`.
//! Another repository, `OWNER/NAME`, is the folder `repo.beside("github/OWNER/NAME")`.

use std::{
    cell::Cell,
    collections::BTreeSet,
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use regex::Regex;
use serde_json::{Value, json};

use super::{copy_action, docker, path_with, project, write_script};
use crate::support::{
    BINARY, Exits, Repo,
    github::{FakeGitHub, TOKEN},
    repo::pull_request,
    rig::{self, BUSYBOX_IMAGE, DEBIAN_IMAGE},
};

const IS_ISOLATED: &str = "BENCH_TEST_ISOLATED";
/// The container whose network namespace the test is in.
const NAMESPACE_OWNER: &str = "BENCH_TEST_NAMESPACE_OWNER";

/// Runs `test` in a network namespace with only loopback, where act, which looks for updates and for the machine's
/// address, reaches nothing but the test's own servers. The calling test is started again in there, by its name.
pub fn isolated(test: impl FnOnce()) {
    if env::var_os(IS_ISOLATED).is_some() {
        return test();
    }
    rig::require("act");
    start_again(&mut Command::new(project().join("tests/rig/loopback-only")));
}

/// As [`isolated`], in a namespace that containers can join too, since it is that of an idle one.
pub fn isolated_with_containers(test: impl FnOnce()) {
    struct Idle(String);
    impl Drop for Idle {
        fn drop(&mut self) {
            docker(&["rm", "--force", &self.0]);
        }
    }

    if env::var_os(IS_ISOLATED).is_some() {
        return test();
    }
    ["act", "docker", "root"].into_iter().for_each(rig::require);
    let docker = |args: &[&str]| Command::new("docker").args(args).exits(0).stdout.trim().to_owned();
    let idle = Idle(docker(&["run", "--detach", "--rm", "--network=none", BUSYBOX_IMAGE, "sleep", "3600"]));
    let process = docker(&["inspect", "--format={{.State.Pid}}", &idle.0]);
    let mut enter = Command::new("nsenter");
    // The address is there for the same reason as in tests/rig/loopback-only.
    enter.args(["--net", "--target", &process, "sh", "-c", r#"ip address add 127.0.0.2/8 dev lo && exec "$@""#, "sh"]);
    start_again(enter.env(NAMESPACE_OWNER, &idle.0));
}

/// Runs the calling test as the arguments of `again`.
fn start_again(again: &mut Command) {
    again.arg(env::current_exe().unwrap()).args([
        "--include-ignored",
        "--exact",
        std::thread::current().name().unwrap(),
    ]);
    again.env(IS_ISOLATED, "1").exits(0).says("test result: ok. 1 passed");
}

/// What starts a run.
#[derive(Debug, Clone)]
pub struct Event {
    pub name: &'static str,
    pub git_ref: String,
    pub sha: String,
    pub payload: Value,
}

/// GitHub, as one repository sees it. `repo` is the remote, and its workflows are those on its current branch.
pub struct Act<'a> {
    pub github: FakeGitHub,
    repo: &'a Repo,
    folder: PathBuf,
    labels: Vec<String>,
    runs: Cell<u64>,
    /// The options of `docker run`, if jobs are in containers.
    container_options: Option<String>,
}

impl<'a> Act<'a> {
    pub fn new(repo: &'a Repo) -> Self {
        assert!(env::var_os(IS_ISOLATED).is_some(), "act only runs inside `act::isolated`");
        let folder = repo.beside("act");
        let action = folder.join("action");
        copy_action(&action);
        let host = fs::read_to_string(action.join("host/action.yml")).unwrap();
        fs::write(action.join("action.yml"), host.replace("ACTION_PATH/", "ACTION_PATH/host/")).unwrap();
        fs::create_dir(folder.join("bin")).unwrap();
        symlink(BINARY, folder.join("bin/bench-action")).unwrap();
        let others = format!("url.file://{}/.insteadOf", repo.beside("github").display());
        repo.git(&["config", "--global", &others, "https://github.com/"]);
        for setting in ["uploadpack.allowAnySHA1InWant", "uploadpack.allowFilter"] {
            repo.git(&["config", setting, "true"]);
        }
        let labels = ["ubuntu-latest", "self-hosted"].map(String::from).to_vec();
        // Containers are labelled with the run's id, and tests share one engine.
        let runs = Cell::new(rig::unique().parse().unwrap());
        Self { github: FakeGitHub::start(), repo, folder, labels, runs, container_options: None }
    }

    /// Runs each job in a container, with `options`, and the container action as it is, on `image`.
    pub fn in_containers(mut self, image: &str, options: &str) -> Self {
        let owner = env::var(NAMESPACE_OWNER).expect("containers only run inside `act::isolated_with_containers`");
        let action = self.folder.join("action");
        copy_action(&action);
        // act cannot pass the Dockerfile the arguments that name local base images.
        fs::write(action.join("Dockerfile"), format!("FROM {image}\n")).unwrap();
        let (origin, artifacts) = (self.repo.root.display(), self.folder.join("artifacts"));
        // On another's network, only its cgroup tells a container which one it is.
        self.container_options = Some(format!(
            "--network=container:{owner} --cgroupns=host --volume={origin}:/origin --volume={0}:{0} {options}",
            artifacts.display()
        ));
        self
    }

    /// Also takes jobs with this label. One matching label is enough for act.
    pub fn with_label(mut self, label: &str) -> Self {
        self.labels.push(label.to_owned());
        self
    }

    /// Puts a shell script on every job's PATH, in place of a program that needs hardware or the network.
    pub fn with_program(self, name: &str, script: &str) -> Self {
        write_script(&self.folder.join("bin").join(name), script);
        self
    }

    /// The id of the latest run.
    pub fn run_id(&self) -> u64 {
        self.runs.get()
    }

    /// An event at the tip of `main`, such as `schedule` or `workflow_dispatch`.
    pub fn on_main(&self, name: &'static str, payload: Value) -> Event {
        Event { name, git_ref: "refs/heads/main".into(), sha: self.repo.git(&["rev-parse", "main"]), payload }
    }

    /// Commits `files` to `main`.
    pub fn push(&self, files: &[(&str, &str)]) -> Event {
        let before = self.repo.head();
        let after = self.repo.commit(files);
        self.on_main("push", json!({"ref": "refs/heads/main", "before": before, "after": after}))
    }

    /// Opens pull request 1 with a commit of `files`.
    pub fn open_pull_request(&self, files: &[(&str, &str)]) -> Event {
        self.repo.git(&["branch", "feature", "main"]);
        let mut event = self.update_pull_request(files);
        event.payload["action"] = "opened".into();
        event
    }

    /// Pushes a commit of `files` to pull request 1, and makes the merge commit that GitHub would.
    pub fn update_pull_request(&self, files: &[(&str, &str)]) -> Event {
        let repo = self.repo;
        repo.git(&["switch", "--quiet", "feature"]);
        let head = repo.commit(files);
        repo.git(&["switch", "--quiet", "--detach", "main"]);
        let base = repo.head();
        repo.git(&["merge", "--quiet", "--no-ff", "--no-edit", "feature"]);
        let (git_ref, sha) = ("refs/pull/1/merge".to_owned(), repo.head());
        repo.git(&["update-ref", &git_ref, &sha]);
        repo.git(&["update-ref", "refs/pull/1/head", &head]);
        repo.git(&["switch", "--quiet", "main"]);
        let payload = pull_request(&base, &head, "acme/demo");
        self.github.data().set_pull_request(&payload);
        Event { name: "pull_request", git_ref, sha, payload }
    }

    /// `act`, ready for a new run of every workflow that `event` starts.
    /// Add `--env NAME=VALUE`, `--secret NAME=VALUE`, `--var NAME=VALUE` or `--workflows FILE` as needed.
    pub fn command(&self, event: &Event) -> Command {
        self.runs.set(self.run_id() + 1);
        let mut payload = event.payload.clone();
        payload["repository"] = json!({"full_name": "acme/demo", "default_branch": "main"});
        let event_file = self.folder.join("event.json");
        fs::write(&event_file, payload.to_string()).unwrap();

        let mut act = self.repo.program("act");
        act.env("PATH", path_with(&self.folder.join("bin"))).env("ACT_DISABLE_VERSION_CHECK", "1");
        act.env("XDG_CONFIG_HOME", &self.folder).env("XDG_CACHE_HOME", self.folder.join("cache"));
        act.arg(event.name).arg("--eventpath").arg(event_file).args(["--secret", &format!("GITHUB_TOKEN={TOKEN}")]);
        act.args(["--action-offline-mode", "--no-cache-server", "--no-skip-checkout"]);
        act.args(["--artifact-server-addr=127.0.0.1", "--cache-server-addr=127.0.0.1"]);
        let (platform, origin) = match &self.container_options {
            Some(options) => {
                act.args(["--pull=false", "--rm", "--network=none", &format!("--container-options={options}")]);
                (DEBIAN_IMAGE, Path::new("/origin"))
            }
            None => {
                act.arg("--container-daemon-socket=-");
                ("-self-hosted", &*self.repo.root)
            }
        };
        act.args(self.labels.iter().map(|label| format!("--platform={label}={platform}")));
        act.args(self.actions().iter().map(|(name, folder)| format!("--local-repository={name}={}", folder.display())));
        let variables = [
            ("GITHUB_API_URL", self.github.url.clone()),
            ("GITHUB_REPOSITORY", "acme/demo".into()),
            ("GITHUB_RUN_ID", self.run_id().to_string()),
            ("GITHUB_REF", event.git_ref.clone()),
            ("SHA_REF", event.sha.clone()),
            ("STAND_IN_ORIGIN", format!("file://{}", origin.display())),
            ("STAND_IN_ARTIFACTS", self.folder.join("artifacts").display().to_string()),
        ];
        act.args(variables.map(|(name, value)| format!("--env={name}={value}")));
        act
    }

    /// The folder of an artifact of the latest run.
    pub fn artifact(&self, name: &str) -> PathBuf {
        self.folder.join(format!("artifacts/{}/{name}", self.run_id()))
    }

    /// Each action that the workflows use, with the folder that answers for it.
    fn actions(&self) -> BTreeSet<(String, PathBuf)> {
        let uses = Regex::new(r"uses: *([\w-]+)/([\w-]+)[\w/-]*@([\w.-]+)").unwrap();
        let mut actions = BTreeSet::new();
        for workflow in fs::read_dir(self.repo.root.join(".github/workflows")).unwrap() {
            let text = self.repo.read(workflow.unwrap().path());
            for (_, [owner, name, git_ref]) in uses.captures_iter(&text).map(|found| found.extract()) {
                let folder = match name {
                    "bench-action" => self.folder.join("action"),
                    "login-action" | "auth" => project().join("tests/rig/actions/nothing"),
                    _ => project().join("tests/rig/actions").join(name),
                };
                assert!(folder.exists(), "tests/rig/actions has no stand-in for {owner}/{name}");
                actions.insert((format!("{owner}/{name}@{git_ref}"), folder));
            }
        }
        actions
    }
}
