//! The container action: its image built by the real engine, and started as the runner starts it.

use std::{
    fs,
    os::unix::fs::{MetadataExt, lchown, symlink},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::{Pid, geteuid},
};
use serde_json::{Value, json};
use walkdir::WalkDir;

use super::{copy, project};
use crate::support::{
    BINARY, Exits, Ran, Repo,
    repo::pull_request,
    rig::{self, BUSYBOX_IMAGE, SLIM_IMAGE},
    wait_until,
};

/// The runner's user, when the tests run as root.
const RUNNER: u32 = 1001;

fn docker(args: &[&str]) -> Ran {
    Command::new("docker").args(args).output().unwrap().into()
}

fn paths_below(folder: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path())
}

fn owner(path: &Path) -> u32 {
    path.symlink_metadata().unwrap().uid()
}

/// The Dockerfile, built around the binary under test.
struct Image(String);

impl Image {
    fn build() -> Self {
        let context = tempfile::tempdir().unwrap();
        copy(&["Dockerfile", ".dockerignore", "LICENSE-APACHE", "LICENSE-MIT"], context.path());
        fs::create_dir(context.path().join("prebuilt")).unwrap();
        fs::copy(BINARY, context.path().join("prebuilt/bench-action")).unwrap();
        let image = Self(format!("bench-test/action:{}", rig::unique()));
        // The stage gets a name only so that it can be removed.
        for options in [vec!["--target=build", "--tag", &format!("{}-build", image.0)], vec!["--tag", &image.0]] {
            let mut build = Command::new("docker");
            build.args(["build", "--network=none", "--force-rm", "--build-arg=BUILD_IMAGE=runtime"]).args(options);
            build.arg(format!("--build-arg=BASE_IMAGE={SLIM_IMAGE}")).arg(context.path()).exits(0);
        }
        image
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        docker(&["rmi", &self.0, &format!("{}-build", self.0)]);
    }
}

/// A job for a pull request, after its checkout, on a runner that is not root.
struct Job<'a> {
    image: &'a Image,
    workspace: Repo,
    temp: PathBuf,
    run: String,
    merge: String,
}

impl<'a> Job<'a> {
    fn new(image: &'a Image, on_main: &[(&str, &str)], in_pull_request: &[(&str, &str)]) -> Self {
        let origin = Repo::with(on_main);
        let base = origin.head();
        origin.git(&["switch", "--quiet", "--create", "feature"]);
        let head = origin.commit(in_pull_request);
        origin.git(&["switch", "--quiet", "--create", "merged", "main"]);
        origin.git(&["merge", "--quiet", "--no-ff", "--no-edit", "feature"]);

        let workspace = origin.checkout("merged");
        let temp = workspace.beside("_temp");
        workspace.write(temp.join("_github_workflow/event.json"), pull_request(&base, &head, "acme/demo").to_string());
        for file in ["_github_home/.keep", "_runner_file_commands/output", "_runner_file_commands/summary"] {
            workspace.write(temp.join(file), "");
        }
        // The remote has to be somewhere that the container sees.
        fs::rename(origin.root.join(".git"), temp.join("origin")).unwrap();
        workspace.git(&["remote", "set-url", "origin", "file:///github/runner_temp/origin"]);
        let merge = workspace.head();
        if geteuid().is_root() {
            for path in paths_below(&workspace.root).chain(paths_below(&temp)) {
                lchown(path, Some(RUNNER), Some(RUNNER)).unwrap();
            }
        }
        Self { image, workspace, temp, run: rig::unique(), merge }
    }

    fn step(&self, inputs: &[(&str, &str)]) -> Command {
        self.stage(&[], inputs)
    }

    fn post_step(&self, inputs: &[(&str, &str)]) -> Command {
        let metadata = fs::read_to_string(project().join("action.yml")).unwrap();
        let entrypoint = metadata.lines().find_map(|line| line.strip_prefix("  post-entrypoint: ")).unwrap();
        self.stage(&["--entrypoint", entrypoint], inputs)
    }

    fn stage(&self, options: &[&str], inputs: &[(&str, &str)]) -> Command {
        let mut docker = self.workspace.program("docker");
        docker.args(["run", "--rm", "--label", &format!("test-{}", self.run), "--workdir", "/github/workspace"]);
        for (source, destination) in [
            ("/var/run/docker.sock".into(), "/var/run/docker.sock"),
            (self.temp.clone(), "/github/runner_temp"),
            (self.temp.join("_github_home"), "/github/home"),
            (self.temp.join("_github_workflow"), "/github/workflow"),
            (self.temp.join("_runner_file_commands"), "/github/file_commands"),
            (self.workspace.root.clone(), "/github/workspace"),
        ] {
            docker.arg(format!("--volume={}:{destination}", source.display()));
        }
        let variables = [
            ("HOME", "/github/home"),
            ("CI", "true"),
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_API_URL", "http://127.0.0.1:1"),
            ("GITHUB_SERVER_URL", "https://github.example.test"),
            ("GITHUB_REPOSITORY", "acme/demo"),
            ("GITHUB_WORKFLOW", "bench"),
            ("GITHUB_JOB", "bench"),
            ("GITHUB_RUN_ID", &self.run),
            ("GITHUB_RUN_ATTEMPT", "1"),
            ("GITHUB_EVENT_NAME", "pull_request"),
            ("GITHUB_REF", "refs/pull/1/merge"),
            ("GITHUB_SHA", &self.merge),
            ("GITHUB_WORKSPACE", "/github/workspace"),
            ("GITHUB_EVENT_PATH", "/github/workflow/event.json"),
            ("GITHUB_OUTPUT", "/github/file_commands/output"),
            ("GITHUB_STEP_SUMMARY", "/github/file_commands/summary"),
            ("RUNNER_TEMP", "/github/runner_temp"),
            ("AWS_EC2_METADATA_DISABLED", "true"),
        ];
        docker.args(variables.map(|(name, value)| format!("--env={name}={value}")));
        // The runner passes every declared input, set or not.
        let metadata = fs::read_to_string(project().join("action.yml")).unwrap();
        let declared = metadata.lines().skip_while(|line| *line != "inputs:").take_while(|line| *line != "outputs:");
        for name in declared.filter_map(|line| line.strip_prefix("  ")?.strip_suffix(':')) {
            let value = inputs.iter().find(|(given, _)| *given == name).map_or("", |(_, value)| value);
            docker.arg(format!("--env=INPUT_{}={value}", name.to_uppercase()));
        }
        docker.args(options).arg(&self.image.0).stdin(Stdio::null());
        docker
    }

    fn output(&self, name: &str) -> String {
        let records = self.workspace.read(self.temp.join("_runner_file_commands/output"));
        records.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
    }

    fn containers(&self, filter: &str) -> Vec<String> {
        docker(&["ps", "--all", "--quiet", "--filter", filter]).stdout.lines().map(str::to_owned).collect()
    }

    fn own_containers(&self) -> Vec<String> {
        self.containers(&format!("label=test-{}", self.run))
    }

    /// The id of the container in which the benchmark `name`, made by [`waiting`], is running.
    fn wait_for(&self, name: &str) -> String {
        let file = self.workspace.root.join(format!("{name}.started"));
        wait_until("the benchmark starts", || fs::read_to_string(&file).is_ok_and(|id| id.ends_with('\n')));
        self.workspace.read(file).trim().to_owned()
    }

    fn exists(&self, container: &str) -> bool {
        !self.containers(&format!("id={container}")).is_empty()
    }

    fn owned_by_root(&self) -> Vec<PathBuf> {
        paths_below(&self.workspace.root).chain(paths_below(&self.temp)).filter(|path| owner(path) == 0).collect()
    }
}

impl Drop for Job<'_> {
    fn drop(&mut self) {
        for container in self.own_containers() {
            docker(&["rm", "--force", &container]);
        }
    }
}

/// A benchmark that writes its container's id to `NAME.started`, and waits.
fn waiting(name: &str) -> String {
    format!("container: {BUSYBOX_IMAGE}\ncompare: none\nrun: hostname > {name}.started; sleep 300")
}

/// One test, because the image takes a while to build.
#[test]
#[ignore = "needs docker"]
fn the_image_works_as_the_runner_starts_it() {
    rig::require("docker");
    let image = Image::build();
    a_sibling_container_reads_the_workspace_and_its_files_go_back_to_the_runner(&image);
    a_missing_host_program_points_at_the_ways_out(&image);
    a_client_reaches_its_service_on_loopback_wherever_each_runs(&image);
    an_interrupt_reaches_the_binary(&image);
    the_post_step_removes_what_a_killed_run_left_and_nothing_of_another_entry(&image);
}

fn a_sibling_container_reads_the_workspace_and_its_files_go_back_to_the_runner(image: &Image) {
    let benchmark = format!(
        "container: {BUSYBOX_IMAGE}\nwatch: [size.json]\nresults: json\nbudget: 5s\n\
         run: mkdir -p made/here && touch made/here/file && cat size.json"
    );
    let size = |bytes| json!([{"name": "size", "value": bytes, "unit": "B", "better": "lower"}]).to_string();
    let on_main = [("benchmarks/size.yaml", benchmark.as_str()), ("size.json", &size(100))];
    let job = Job::new(image, &on_main, &[("size.json", &size(150))]);
    let objects = || paths_below(&job.workspace.root.join(".git/objects")).count();
    let objects_before = objects();

    job.step(&[("command", "run"), ("fail-on", "failure")]).exits(0);
    let metric = &job.workspace.result("size")["metrics"][0];
    assert_eq!((metric["baseline"]["value"].as_f64(), metric["value"].as_f64()), (Some(100.0), Some(150.0)));
    assert_eq!(job.output("status"), "passed");
    // Later steps are outside the container.
    assert!(job.workspace.root.join(job.output("results")).join("size/result.json").exists());
    assert!(job.workspace.root.join("made/here/file").exists() && objects() > objects_before);
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
    job.post_step(&[("command", "run"), ("fail-on", "failure")]).exits(0);
}

fn a_missing_host_program_points_at_the_ways_out(image: &Image) {
    let job = Job::new(image, &[], &[("benchmarks/a.yaml", "run: cargo bench")]);
    job.step(&[("command", "run")]).exits(1).says("`container`").says("host action");
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);

    job.step(&[("command", "plan"), ("fail-on", "never")]).exits(2).says("::error::`plan` does not take the input");
    assert_eq!(job.post_step(&[("command", "plan"), ("fail-on", "never")]).exits(0).log(), "");
}

fn a_client_reaches_its_service_on_loopback_wherever_each_runs(image: &Image) {
    let benchmark = |network: &str, client: &str| {
        let port = rig::free_port();
        format!(
            "service:\n  container: {{image: '{BUSYBOX_IMAGE}'{network}}}\n  run: httpd -f -p 127.0.0.1:{port}\n  \
             ready: {{http: 'http://127.0.0.1:{port}/answer.json'}}\nresults: json\n{}",
            client.replace("PORT", &port.to_string())
        )
    };
    let in_container = format!("container: {BUSYBOX_IMAGE}\nrun: wget -qO- http://127.0.0.1:PORT/answer.json");
    let in_action =
        r"run: exec 3<>/dev/tcp/127.0.0.1/PORT; printf 'GET /answer.json HTTP/1.0\r\n\r\n' >&3; tail -n 1 <&3";
    let benchmarks = [
        ("containers", benchmark("", &in_container)),
        ("containers-on-host-network", benchmark(", network: host", &in_container)),
        ("action", benchmark("", in_action)),
        ("action-and-host-network", benchmark(", network: host", in_action)),
    ];
    let paths = benchmarks.each_ref().map(|(name, _)| format!("benchmarks/{name}.yaml"));
    let files: Vec<_> = paths.iter().zip(&benchmarks).map(|(path, (_, text))| (path.as_str(), text.as_str())).collect();
    let job = Job::new(image, &[("answer.json", r#"{"answer": 42}"#)], &files);

    job.step(&[("command", "run")]).exits(0);
    for (name, _) in benchmarks {
        let result = job.workspace.result(name);
        let answer = result["metrics"].as_array().unwrap().iter().find(|metric| metric["name"] == "answer");
        assert_eq!(answer.unwrap()["value"].as_f64(), Some(42.0), "{name}");
    }
}

fn an_interrupt_reaches_the_binary(image: &Image) {
    let job = Job::new(image, &[], &[("benchmarks/a.yaml", &waiting("a"))]);
    let mut client = job.step(&[("command", "run")]).stdout(Stdio::null()).spawn().unwrap();
    let sibling = job.wait_for("a");
    kill(Pid::from_raw(client.id() as i32), Signal::SIGINT).unwrap();
    client.wait().unwrap();
    assert_eq!(job.workspace.result("a")["status"], "cancelled");
    assert!(!job.exists(&sibling));
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
}

fn the_post_step_removes_what_a_killed_run_left_and_nothing_of_another_entry(image: &Image) {
    let job = Job::new(image, &[], &[("benchmarks/a.yaml", &waiting("a")), ("benchmarks/b.yaml", &waiting("b"))]);
    job.step(&[("command", "plan")]).exits(0);
    let matrix: Value = serde_json::from_str(&job.output("matrix")).unwrap();
    let entries = [0, 1].map(|place| format!("{:#}", matrix["include"][place]));
    let inputs = entries.each_ref().map(|entry| [("command", "run"), ("job", entry.as_str())]);

    // The first entry's container dies. The second's outlives its `docker run`, which is all that the runner kills.
    let siblings = [(&inputs[0], "a"), (&inputs[1], "b")].map(|(inputs, name)| {
        let mut client = job.step(inputs).stdout(Stdio::null()).spawn().unwrap();
        let sibling = job.wait_for(name);
        match name {
            "a" => drop(docker(&["kill", &job.own_containers()[0]])),
            _ => client.kill().unwrap(),
        }
        client.wait().unwrap();
        sibling
    });
    assert!(siblings.iter().all(|sibling| job.exists(sibling)) && !job.owned_by_root().is_empty());

    job.post_step(&inputs[0]).exits(0);
    assert_eq!(siblings.each_ref().map(|sibling| job.exists(sibling)), [false, true]);
    job.post_step(&inputs[1]).exits(0);
    assert!(!job.exists(&siblings[1]));
    wait_until("the action's own container is gone", || job.own_containers().is_empty());
    assert_eq!(job.workspace.result("b")["status"], "cancelled");
    assert_eq!(job.owned_by_root(), [] as [PathBuf; 0]);
}

#[test]
#[ignore = "needs root"]
fn only_roots_files_in_the_runners_folders_change_hands_even_after_an_error() {
    rig::require("root");
    let repo = Repo::new();
    for file in ["written/deep", "someone-elses", "../outside/file", "../temp/written"] {
        repo.write(file, "");
    }
    symlink("../outside", repo.root.join("folder-link")).unwrap();
    symlink("../outside/file", repo.root.join("file-link")).unwrap();
    for (path, user) in [(".", RUNNER), ("../temp", RUNNER), ("someone-elses", 7)] {
        lchown(repo.root.join(path), Some(user), Some(user)).unwrap();
    }
    let owners = |paths: &[&str]| paths.iter().map(|path| owner(&repo.root.join(path))).collect::<Vec<_>>();
    let mut step = repo.bench(&[]);
    step.env("INPUT_COMMAND", "typo").env("GITHUB_WORKSPACE", &repo.root).env("RUNNER_TEMP", repo.beside("temp"));

    step.exits(2);
    assert_eq!(owners(&["written/deep"]), [0], "outside the container nothing changes");
    step.env("BENCH_ACTION_CONTAINER", "1").exits(2);
    assert_eq!(owners(&["written", "written/deep", ".git/HEAD", "file-link", "../temp/written"]), [RUNNER; 5]);
    assert_eq!(owners(&["someone-elses", "../outside", "../outside/file"]), [7, 0, 0]);
}
