//! A real git repository in a temporary folder, and the binary run in it.

use std::{
    collections::HashMap,
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{BINARY, Exits};

pub struct Repo {
    pub root: PathBuf,
    /// The binary under test, except while a release is being frozen.
    pub binary: PathBuf,
    home: TempDir,
}

impl Default for Repo {
    fn default() -> Self {
        Self::new()
    }
}

impl Repo {
    /// An empty repository on the branch `main`.
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        let root = home.path().canonicalize().unwrap().join("repo");
        fs::create_dir(&root).unwrap();
        let repo = Self { root, binary: BINARY.into(), home };
        repo.git(&["init", "--quiet", "--initial-branch=main"]);
        repo
    }

    /// A repository with these files committed.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let repo = Self::new();
        repo.write(".gitignore", "bench-results\n");
        repo.commit(files);
        repo
    }

    /// What `actions/checkout` leaves: one commit of `git_ref`, detached, with this repository as `origin`.
    pub fn checkout(&self, git_ref: &str) -> Self {
        self.git(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
        self.git(&["config", "uploadpack.allowFilter", "true"]);
        let clone = Self::new();
        clone.git(&["remote", "add", "origin", &format!("file://{}", self.root.display())]);
        clone.git(&["fetch", "--quiet", "--depth=1", "origin", git_ref]);
        clone.git(&["checkout", "--quiet", "--detach", "FETCH_HEAD"]);
        clone
    }

    /// A path beside the repository, for what must not be in it.
    pub fn beside(&self, name: &str) -> PathBuf {
        self.root.with_file_name(name)
    }

    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        let path = self.root.join(path);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// Writes `files`, commits everything, and returns the commit's id.
    pub fn commit(&self, files: &[(&str, &str)]) -> String {
        files.iter().for_each(|(path, contents)| self.write(path, contents));
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message=change"]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    #[track_caller]
    pub fn git(&self, args: &[&str]) -> String {
        self.program("git").args(args).exits(0).stdout.trim_end().to_owned()
    }

    /// Any program, run here with none of the surrounding job's variables or credentials.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().env("HOME", self.home.path()).env("TMPDIR", self.home.path());
        command.envs(["PATH", "DOCKER_HOST"].into_iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        command.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("AWS_EC2_METADATA_DISABLED", "true")]);
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test").env(format!("GIT_{role}_EMAIL"), "test@example.test");
        }
        command
    }

    /// `bench-action ARGS`, as on a laptop.
    pub fn bench(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    /// `bench-action ARGS` as a step of run 7 in `acme/demo`. Its API is a closed port until a test sets `GITHUB_API_URL`.
    pub fn step(&self, event: &str, payload: &Value, args: &[&str]) -> Command {
        let mut payload = payload.clone();
        if payload.get("repository").is_none() {
            payload["repository"] = json!({"full_name": "acme/demo", "default_branch": "main"});
        }
        let mut command = self.bench(args);
        for (variable, file, contents) in [
            ("GITHUB_EVENT_PATH", "event.json", payload.to_string()),
            ("GITHUB_OUTPUT", "outputs", String::new()),
            ("GITHUB_STEP_SUMMARY", "summary.md", String::new()),
        ] {
            fs::write(self.beside(file), contents).unwrap();
            command.env(variable, self.beside(file));
        }
        command.envs([
            ("GITHUB_ACTIONS", "true"),
            ("GITHUB_EVENT_NAME", event),
            ("GITHUB_REPOSITORY", "acme/demo"),
            ("GITHUB_WORKFLOW", "bench"),
            ("GITHUB_JOB", "bench"),
            ("GITHUB_RUN_ID", "7"),
            ("GITHUB_RUN_ATTEMPT", "1"),
            ("GITHUB_REF", "refs/heads/main"),
            ("GITHUB_SHA", &self.head()),
            ("GITHUB_API_URL", "http://127.0.0.1:1"),
            ("GITHUB_SERVER_URL", "https://github.example.test"),
        ]);
        command.env("GITHUB_WORKSPACE", &self.root);
        command
    }

    /// The one-line outputs of the last step.
    pub fn outputs(&self) -> HashMap<String, String> {
        let records = self.read(self.beside("outputs"));
        records
            .lines()
            .filter_map(|line| line.split_once('='))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect()
    }

    /// The last step's summary.
    pub fn summary(&self) -> String {
        self.read(self.beside("summary.md"))
    }

    #[track_caller]
    pub fn result(&self, id: &str) -> Value {
        serde_json::from_str(&self.read(format!("bench-results/{id}/result.json"))).unwrap()
    }
}

/// The payload of pull request 1, from the branch `feature` of `from` into `main` of `acme/demo`.
pub fn pull_request(base: &str, head: &str, from: &str) -> Value {
    json!({"action": "synchronize", "number": 1, "pull_request": {
        "number": 1,
        "base": {"ref": "main", "sha": base, "repo": {"full_name": "acme/demo"}},
        "head": {"ref": "feature", "sha": head, "repo": {"full_name": from}},
    }})
}
