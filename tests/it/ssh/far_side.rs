//! An sshd with a home of its own.

use std::{
    fs,
    path::PathBuf,
    process::Command,
    sync::{Arc, Mutex, MutexGuard},
};

use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};

use super::relay::{self, State};
use crate::{
    slurm::cluster::Cluster,
    support::{
        BINARY, Exits, Repo,
        rig::{self, Server},
    },
};

pub struct FarSide {
    folder: tempfile::TempDir,
    pub port: u16,
    network: Arc<Mutex<State>>,
    _sshd: Server,
}

impl FarSide {
    pub fn start() -> Self {
        Self::with_variables("")
    }

    pub fn login_node_of(cluster: &Cluster) -> Self {
        let path = format!("{}:{}", cluster.path("bin").display(), std::env::var("PATH").unwrap());
        Self::with_variables(&format!("SLURM_CONF={} PATH={path}", cluster.path("slurm.conf").display()))
    }

    /// A login gets `variables`, written like `A=1 B=2`.
    pub fn with_variables(variables: &str) -> Self {
        rig::require("sshd");
        rig::require("root");
        let (folder, port) = (tempfile::tempdir().unwrap(), rig::free_port());
        let [key, host_key, home] =
            ["key", "host_key", "home"].map(|name| folder.path().join(name).display().to_string());
        for file in [&key, &host_key] {
            Command::new("ssh-keygen").args(["-q", "-t", "ed25519", "-N", "", "-f", file]).exits(0);
        }
        fs::create_dir(&home).unwrap();
        let mut sshd = Command::new(which::which("sshd").unwrap());
        sshd.args(["-D", "-f", "/dev/null", "-p", &port.to_string(), "-h", &host_key, "-oListenAddress=127.0.0.1"]);
        sshd.args(["-oPidFile=none", "-oUsePAM=no", "-oStrictModes=no", &format!("-oAuthorizedKeysFile={key}.pub")]);
        sshd.arg(format!("-oSetEnv=HOME={home} TMPDIR={home} {variables}"));
        let (sshd, network) = (Server::start(&mut sshd, port), Arc::default());
        Self { folder, port: relay::start(port, &network), network, _sshd: sshd }
    }

    /// Returns the files of a project whose default runner is here, with the further keys `runner`.
    pub fn project(&self, runner: &str) -> [(&'static str, String); 3] {
        let ssh = format!(
            "{{host: root@127.0.0.1, port: {}, key-env: BOX_KEY, known-hosts: known hosts, config: none}}",
            self.port
        );
        let project = format!("runners: {{default: {{ssh: {ssh}, {runner}}}}}");
        [(".github/bench.yaml", project), ("known hosts", self.known_host()), ("none", String::new())]
    }

    pub fn known_host(&self) -> String {
        format!("[127.0.0.1]:{} {}", self.port, self.read("../host_key.pub"))
    }

    /// Returns such a project, whose benchmark is `a`.
    pub fn repo(&self, runner: &str, benchmark: &str) -> Repo {
        let project = self.project(runner);
        Repo::with(&Vec::from_iter(
            project.iter().map(|(path, text)| (*path, &**text)).chain([("benchmarks/a.yaml", benchmark)]),
        ))
    }

    /// `bench-action ARGS` with the key, where the far side's home is hidden.
    pub fn bench(&self, repo: &Repo, args: &[&str]) -> Command {
        let mut command = repo.program("unshare");
        command.args(["--mount", "sh", "-c", r#"mount -t tmpfs none "$0" && exec "$@""#]).arg(self.folder.path());
        command.arg(BINARY).args(args).env("BOX_KEY", self.read("../key").trim());
        command
    }

    /// A path from its home.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join("home").join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn network(&self) -> MutexGuard<'_, State> {
        self.network.lock().unwrap()
    }

    /// Counts the entries of one part of its cache.
    pub fn cached(&self, part: &str) -> usize {
        fs::read_dir(self.path(".cache/bench-action/ssh").join(part)).map_or(0, Iterator::count)
    }

    /// Returns the ids and the command lines of all that its logins are running.
    pub fn processes(&self) -> Vec<(i32, String)> {
        let mark = format!("TMPDIR={}", self.folder.path().join("home").display());
        let of_login = |entry: fs::DirEntry| {
            let read =
                |name| Some(String::from_utf8_lossy(&fs::read(entry.path().join(name)).ok()?).replace('\0', " "));
            read("environ")?.contains(&mark).then_some((entry.file_name().to_str()?.parse().ok()?, read("cmdline")?))
        };
        fs::read_dir("/proc").unwrap().flatten().filter_map(of_login).collect()
    }

    /// Kills the one of them whose command line has `words`.
    pub fn kill(&self, words: &str) {
        let (pid, _) = self.processes().into_iter().find(|(_, line)| line.contains(words)).unwrap();
        kill(Pid::from_raw(pid), Signal::SIGKILL).unwrap();
    }
}
