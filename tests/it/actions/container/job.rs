//! The action's image, and a job that starts it with the mounts and variables of GitHub's runner.

use std::{
    fs,
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use nix::unistd::geteuid;
use walkdir::WalkDir;

use crate::{
    actions::{copy, docker, project},
    support::{
        BINARY, Exits, Repo,
        repo::pull_request,
        rig::{self, SLIM_IMAGE},
        wait_until,
    },
};

/// The runner's user, when the tests run as root.
pub const RUNNER: u32 = 1001;

pub fn paths_below(folder: &Path) -> impl Iterator<Item = PathBuf> {
    WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path())
}

pub fn owner(path: &Path) -> u32 {
    path.symlink_metadata().unwrap().uid()
}

/// The Dockerfile, built around the binary under test.
pub struct Image(pub String);

impl Image {
    /// Returns the image that another test is using, or else builds one, which takes a while.
    pub fn shared() -> Arc<Self> {
        static IN_USE: Mutex<Weak<Image>> = Mutex::new(Weak::new());
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let image = in_use.upgrade().unwrap_or_else(|| Arc::new(Self::build()));
        *in_use = Arc::downgrade(&image);
        image
    }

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
pub struct Job<'a> {
    image: &'a Image,
    /// The checkout.
    pub workspace: Repo,
    /// What the runner calls the workspace.
    pub mounted: PathBuf,
    pub temp: PathBuf,
    run: String,
    merge: String,
}

impl<'a> Job<'a> {
    pub fn new(image: &'a Image, on_main: &[(&str, &str)], in_pull_request: &[(&str, &str)]) -> Self {
        Self::prepared(image, Repo::with(on_main), in_pull_request, |_| ())
    }

    /// `prepare` does to the checkout what further inputs of `actions/checkout` would.
    pub fn prepared(image: &'a Image, origin: Repo, in_pull_request: &[(&str, &str)], prepare: impl Fn(&Repo)) -> Self {
        let base = origin.head();
        origin.git(&["switch", "--quiet", "--create", "feature"]);
        let head = origin.commit(in_pull_request);
        origin.git(&["switch", "--quiet", "--create", "merged", "main"]);
        origin.git(&["merge", "--quiet", "--no-ff", "--no-edit", "feature"]);

        let workspace = origin.checkout("merged");
        prepare(&workspace);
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
        Self { image, mounted: workspace.root.clone(), workspace, temp, run: rig::unique(), merge }
    }

    /// Moves the checkout to where the input `path` puts it.
    pub fn with_checkout_in(mut self, path: &str) -> Self {
        self.mounted = self.workspace.beside("workspace");
        fs::create_dir(&self.mounted).unwrap();
        lchown(&self.mounted, Some(owner(&self.temp)), None).unwrap();
        fs::rename(&self.workspace.root, self.mounted.join(path)).unwrap();
        self.workspace.root = self.mounted.join(path);
        self
    }

    /// git on the runner, in the checkout.
    pub fn git(&self, args: &[&str]) -> String {
        self.workspace.git(&[&["-c", "safe.directory=*"], args].concat())
    }

    pub fn step(&self, inputs: &[(&str, &str)]) -> Command {
        self.stage(&[], inputs)
    }

    pub fn post_step(&self, inputs: &[(&str, &str)]) -> Command {
        let metadata = fs::read_to_string(project().join("action.yml")).unwrap();
        let entrypoint = metadata.lines().find_map(|line| line.strip_prefix("  post-entrypoint: ")).unwrap();
        self.stage(&["--entrypoint", entrypoint], inputs)
    }

    /// A step with further options of `docker run`.
    pub fn stage(&self, options: &[&str], inputs: &[(&str, &str)]) -> Command {
        let mut docker = self.workspace.program("docker");
        docker.args(["run", "--rm", "--label", &format!("test-{}", self.run), "--workdir", "/github/workspace"]);
        for (source, destination) in [
            ("/var/run/docker.sock".into(), "/var/run/docker.sock"),
            (self.temp.clone(), "/github/runner_temp"),
            (self.temp.join("_github_home"), "/github/home"),
            (self.temp.join("_github_workflow"), "/github/workflow"),
            (self.temp.join("_runner_file_commands"), "/github/file_commands"),
            (self.mounted.clone(), "/github/workspace"),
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

    /// `bench-action ARGS` in a job with `container:`, which has the runner's whole work folder at `/__w`.
    pub fn in_job_container(&self, args: &[&str]) -> Command {
        let mut docker = self.workspace.program("docker");
        docker.args(["run", "--rm", "--network=none", "--volume=/var/run/docker.sock:/var/run/docker.sock"]);
        docker.arg(format!("--volume={}:/__w", self.temp.parent().unwrap().display()));
        docker.args(["--workdir=/__w/repo", "--env=GITHUB_WORKSPACE=/__w/repo", "--env=RUNNER_TEMP=/__w/_temp"]);
        // Without its mark, the action's image is like any other that has git and the binary.
        docker
            .args(["--env=BENCH_ACTION_CONTAINER=", "--env=AWS_EC2_METADATA_DISABLED=true", &self.image.0])
            .args(args);
        docker
    }

    pub fn output(&self, name: &str) -> String {
        let records = self.workspace.read(self.temp.join("_runner_file_commands/output"));
        records.lines().rev().find_map(|line| line.strip_prefix(name)?.strip_prefix('=')).unwrap().to_owned()
    }

    fn containers(&self, filter: &str) -> Vec<String> {
        docker(&["ps", "--all", "--quiet", "--filter", filter]).stdout.lines().map(str::to_owned).collect()
    }

    pub fn own_containers(&self) -> Vec<String> {
        self.containers(&format!("label=test-{}", self.run))
    }

    /// The id of the container in which the benchmark `name`, made by `waiting`, is running.
    pub fn wait_for(&self, name: &str) -> String {
        let file = self.workspace.root.join(format!("{name}.started"));
        wait_until("the benchmark starts", || fs::read_to_string(&file).is_ok_and(|id| id.ends_with('\n')));
        self.workspace.read(file).trim().to_owned()
    }

    pub fn exists(&self, container: &str) -> bool {
        !self.containers(&format!("id={container}")).is_empty()
    }

    pub fn owned_by_root(&self) -> Vec<PathBuf> {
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
