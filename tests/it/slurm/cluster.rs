//! A real Slurm of two nodes on loopback, for one test.

use std::{
    fs::{self, File, Permissions},
    os::unix::fs::PermissionsExt,
    path::PathBuf,
    process::{Child, Command},
};

use tempfile::TempDir;

use crate::support::{Exits, Ran, Repo, rig, wait_until};

pub struct Cluster {
    folder: TempDir,
    /// The controller is last.
    daemons: Vec<Child>,
}

impl Cluster {
    pub fn start() -> Self {
        Self::with("", 0)
    }

    /// With more `settings`, and this many make-believe GPUs on each node.
    pub fn with(settings: &str, gpus: u32) -> Self {
        Self::of_nodes("CPUs=2", settings, gpus)
    }

    /// Likewise, with nodes whose processors are as `node` says.
    pub fn of_nodes(node: &str, settings: &str, gpus: u32) -> Self {
        rig::require("slurm");
        let folder = tempfile::Builder::new().permissions(Permissions::from_mode(0o755)).tempdir().unwrap();
        let mut cluster = Self { folder, daemons: Vec::new() };
        for name in ["state", "n1", "n2", "bin", "login-only", "shared"] {
            fs::create_dir(cluster.path(name)).unwrap();
        }
        cluster.configure(node, settings, gpus);
        let [key, socket] = ["munge.key", "munge.sock"].map(|name| cluster.path(name));
        Command::new("mungekey").arg("--create").arg("--keyfile").arg(&key).exits(0);
        cluster.daemon(
            "munged",
            r#"munged -F -S "$PWD/munge.sock" --key-file "$PWD/munge.key" --pid-file "$PWD/munged.pid" --seed-file "$PWD/munge.seed" --origin 127.0.0.1"#,
        );
        wait_until("munge listens", || socket.exists());
        cluster.daemon("n1", "slurmd -D -N n1");
        cluster.daemon("n2", "slurmd -D -N n2");
        cluster.start_controller();
        wait_until("both nodes are idle", || cluster.ask("sinfo", &["-h", "-p", "main", "-o", "%D %t"]) == "2 idle");
        cluster
    }

    fn configure(&self, node: &str, settings: &str, gpus: u32) {
        let dir = self.folder.path().display();
        let [controller, first, second] = std::array::from_fn(|_| rig::free_port());
        let mut node = format!("NodeHostname=localhost NodeAddr=127.0.0.1 RealMemory=2000 {node}");
        if gpus > 0 {
            node += &format!(" Gres=gpu:{gpus}");
            (0..gpus).for_each(|gpu| drop(File::create(self.path(&format!("gpu{gpu}"))).unwrap()));
            let devices: String = (0..gpus).map(|gpu| format!("Name=gpu File={dir}/gpu{gpu}\n")).collect();
            fs::write(self.path("gres.conf"), devices).unwrap();
        }
        let configuration = format!(
            "ClusterName=test\nSlurmctldHost=localhost(127.0.0.1)\nSlurmctldPort={controller}\nSlurmUser=root
            AuthInfo=socket={dir}/munge.sock\nCommunicationParameters=NoCtldInAddrAny,NoInAddrAny
            StateSaveLocation={dir}/state\nSlurmdSpoolDir={dir}/%n\nSlurmctldPidFile={dir}/ctld.pid\nSlurmdPidFile={dir}/%n.pid
            ProctrackType=proctrack/linuxproc\nTaskPlugin=task/none\nSelectType=select/cons_tres\nSelectTypeParameters=CR_CPU
            SlurmdParameters=config_overrides\nSchedulerParameters=batch_sched_delay=0,sched_interval=1\nGresTypes=gpu
            TmpFS={dir}/%n\nMailProg=/bin/true\nReturnToService=2\nKillWait=10
            NodeName=n1 Port={first} {node}\nNodeName=n2 Port={second} {node}
            PartitionName=main Nodes=n1,n2 Default=YES MaxTime=INFINITE State=UP
            PartitionName=brief Nodes=n1,n2 MaxTime=20 State=UP
            PartitionName=paused Nodes=n1,n2 State=DOWN
            {settings}\n"
        );
        fs::write(self.path("slurm.conf"), configuration).unwrap();
    }

    /// Daemons listen on their host name's address, so that is `localhost`. And none sees into `login-only`.
    fn daemon(&mut self, name: &str, command: &str) {
        let log = File::create(self.path(&format!("{name}.log"))).unwrap();
        let script = format!("hostname localhost && mount -t tmpfs none login-only && exec {command}");
        let mut daemon = Command::new("unshare");
        daemon.args(["--mount", "--uts", "sh", "-c", &script]).current_dir(self.folder.path());
        daemon.env("SLURM_CONF", self.path("slurm.conf")).stdout(log.try_clone().unwrap()).stderr(log);
        self.daemons.push(daemon.spawn().unwrap());
    }

    pub fn start_controller(&mut self) {
        self.daemon("controller", "slurmctld -D");
    }

    /// It saves its state first.
    pub fn stop_controller(&mut self) {
        self.program("scontrol").args(["shutdown", "slurmctld"]).exits(0);
        self.daemons.pop().unwrap().wait().unwrap();
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Puts a script on the PATH of what [`reach`](Self::reach) is given.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.path("bin").join(name);
        fs::write(&path, format!("#!/usr/bin/env bash\nset -e\n{script}\n")).unwrap();
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
    }

    /// `command`, as on this cluster's login node.
    pub fn reach(&self, mut command: Command) -> Command {
        let path = format!("{}:{}", self.path("bin").display(), std::env::var("PATH").unwrap());
        command.env("SLURM_CONF", self.path("slurm.conf")).env("PATH", path);
        command
    }

    pub fn bench(&self, repo: &Repo, args: &[&str]) -> Command {
        self.reach(repo.bench(args))
    }

    pub fn program(&self, name: &str) -> Command {
        self.reach(Command::new(name))
    }

    pub fn ask(&self, program: &str, args: &[&str]) -> String {
        Ran::from(self.program(program).args(args).output().unwrap()).stdout.trim().to_owned()
    }

    /// The states of all jobs that it remembers, oldest first.
    pub fn states(&self) -> String {
        self.ask("squeue", &["-h", "-t", "all", "-S", "i", "-o", "%T"]).replace('\n', " ")
    }

    #[track_caller]
    pub fn wait_for(&self, states: &str) {
        wait_until(&format!("the jobs are {states}"), || self.states() == states);
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        // A step outlives its slurmd, so jobs are ended first.
        for _ in 0..100 {
            let jobs = self.ask("squeue", &["-h", "-o", "%i"]);
            if jobs.is_empty() {
                break;
            }
            let _ = self.program("scancel").args(jobs.lines()).output();
            std::thread::sleep(std::time::Duration::from_millis(200));
        }
        for daemon in &mut self.daemons {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}
