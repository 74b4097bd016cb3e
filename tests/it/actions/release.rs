//! `scripts/release`, against a real registry, a real git remote and a file server.

use std::{collections::BTreeSet, process::Command};

use super::{copy, copy_action, host, path_with, write_script};
use crate::support::{
    Exits, Ran, Repo,
    rig::{self, BUSYBOX_IMAGE, Server},
};

/// A copy of this project under another owner's name, whose binary is a script that says what it is.
struct Project {
    repo: Repo,
    registry: String,
    server: String,
    _servers: [Server; 2],
}

const REPOSITORY: &str = "Some-Team/Bench";

impl Project {
    fn new() -> Self {
        let repo = Repo::new();
        copy_action(&repo.root);
        copy(&["scripts/release", "LICENSE-APACHE", "LICENSE-MIT"], &repo.root);
        repo.write(".gitignore", "dist\nprebuilt\n");
        repo.write("Dockerfile", format!("FROM {BUSYBOX_IMAGE}\nCOPY prebuilt /\nENTRYPOINT [\"/bench-action\"]\n"));
        repo.git(&["init", "--quiet", "--bare", "../origin"]);
        repo.git(&["remote", "add", "origin", "../origin"]);
        repo.write(repo.beside("www/index.html"), "");
        let gh = r#"assets=../www/$GITHUB_REPOSITORY/releases/download/$3
            [ "$2" = view ] && exec test -d "$assets"
            echo "$3 $6" >>../releases && shift 6 && mkdir -p "$assets" && cp "$@" "$assets""#;
        write_script(&repo.beside("bin/gh"), gh);

        let (registry_port, server_port) = (rig::free_port(), rig::free_port());
        let registry = format!("127.0.0.1:{registry_port}");
        let settings = format!("{{version: 0.1, storage: {{inmemory: {{}}}}, http: {{addr: '{registry}'}}}}");
        repo.write(repo.beside("registry.yml"), settings);
        let files = ["-m", "http.server", "--bind", "127.0.0.1", "--directory", "../www", &server_port.to_string()];
        let _servers = [
            Server::start(repo.program("docker-registry").args(["serve", "../registry.yml"]), registry_port),
            Server::start(repo.program("python3").args(files), server_port),
        ];
        Self { repo, registry, server: format!("http://127.0.0.1:{server_port}"), _servers }
    }

    fn script(&self, args: &[&str]) -> Command {
        let mut script = self.repo.program("bash");
        script.arg("scripts/release").args(args).env("PATH", path_with(&self.repo.beside("bin")));
        script.envs([
            ("GITHUB_REPOSITORY", REPOSITORY),
            ("GITHUB_SERVER_URL", &self.server),
            ("REGISTRY", &self.registry),
        ]);
        script
    }

    /// Commits `version`, and does all that comes before `publish`. Returns the image.
    fn prepare(&self, version: &str) -> String {
        self.repo.commit(&[("Cargo.toml", &format!("[package]\nversion = \"{version}\"\n"))]);
        self.script(&["check", version]).exits(0);
        for target in ["x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu", "aarch64-apple-darwin"] {
            let binary = format!("[ $# = 0 ] && echo {version} for {target} || echo bench-action {version}");
            write_script(&self.repo.root.join("prebuilt/bench-action"), &binary);
            self.script(&["pack", target]).exits(0);
        }
        self.script(&["push"]).exits(0).stdout.trim().to_owned()
    }

    fn origin(&self, args: &[&str]) -> String {
        self.repo.git(&[&["-C", "../origin"], args].concat())
    }

    /// The host action at `tag`, on a new runner.
    fn use_host_action(&self, tag: &str, code: i32) -> Ran {
        let runner = Repo::new();
        runner.git(&["fetch", "--quiet", self.repo.beside("origin").to_str().unwrap(), tag]);
        runner.git(&["checkout", "--quiet", "FETCH_HEAD"]);
        let first = host::step(&runner, &runner.root).exits(code).says("Downloading");
        let second = host::step(&runner, &runner.root).exits(code);
        assert_eq!(second.log().contains("Downloading"), code != 0, "only a good download is kept");
        first
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        let docker = |args: &[&str]| Ran::from(self.repo.program("docker").args(args).output().unwrap()).stdout;
        let label = format!("label=org.opencontainers.image.source={}/{REPOSITORY}", self.server);
        let images = docker(&["images", "--quiet", "--filter", &label]);
        docker(&["rmi", "--force"].into_iter().chain(images.lines()).collect::<Vec<_>>());
    }
}

#[test]
#[ignore = "needs docker, registry, tools"]
fn a_release_pins_both_actions_and_a_wrong_checksum_stops_the_host_action() {
    rig::require("docker");
    rig::require("registry");
    rig::require("tools");
    let project = Project::new();
    let repo = &project.repo;
    let image = project.prepare("1.2.3");
    assert!(image.starts_with(&format!("{}/some-team/bench@sha256:", project.registry)), "{image}");
    project.script(&["publish", &image]).exits(0).says("v1 is now v1.2.3");

    let release = project.origin(&["rev-parse", "v1.2.3"]);
    assert_eq!(project.origin(&["rev-parse", "v1", "v1^"]), format!("{release}\n{}", repo.head()));
    assert_eq!(project.origin(&["diff", "--name-only", "v1^", "v1"]), "action.yml\nhost/release.txt");
    assert!(project.origin(&["show", "v1:action.yml"]).contains(&format!("\n  image: docker://{image}\n")));
    assert_eq!(repo.git(&["status", "--porcelain"]), "");

    let inspect = ["inspect", "--raw", "--tls-verify=false", &format!("docker://{image}")];
    let index = repo.program("skopeo").args(inspect).exits(0).json();
    let entries = index["manifests"].as_array().unwrap().iter();
    let mut platforms: Vec<_> = entries.map(|entry| entry["platform"]["architecture"].as_str().unwrap()).collect();
    // `docker manifest` lists them by digest.
    platforms.sort_unstable();
    assert_eq!(platforms, ["amd64", "arm64"]);
    let ours = format!("1.2.3 for {}-unknown-linux-gnu", std::env::consts::ARCH);
    repo.program("docker").args(["run", "--rm", "--network=none", &image]).exits(0).says(&ours);
    project.use_host_action("v1", 0).says(&ours);

    project.script(&["publish", &image]).exits(0);
    assert_eq!(project.origin(&["rev-parse", "v1"]), release);
    project.script(&["check", "1.2.3"]).exits(1).says("v1.2.3 is released already");
    project.script(&["check", "1.2.4"]).exits(1).says("Cargo.toml has the version 1.2.3");

    // Another working archive takes the place of ours.
    let asset =
        |target: &str| repo.beside(&format!("www/{REPOSITORY}/releases/download/v1.2.3/bench-action-{target}.tar.gz"));
    let linux = asset(&format!("{}-unknown-linux-gnu", std::env::consts::ARCH));
    std::fs::copy(asset("aarch64-apple-darwin"), &linux).unwrap();
    project.use_host_action("v1", 3).says("instead of the release's").never_says("1.2.3 for");
    project.script(&["publish", &image]).exits(1).says("is not the file that v1.2.3 expects");
    std::fs::remove_file(linux).unwrap();
    project.use_host_action("v1", 3).says("::error::cannot download");
}

#[test]
#[ignore = "needs docker, registry, tools"]
fn only_the_newest_stable_release_moves_the_major_tag() {
    rig::require("docker");
    rig::require("registry");
    rig::require("tools");
    let project = Project::new();
    for version in ["1.10.0", "1.9.1", "1.11.0-rc.1"] {
        project.script(&["publish", &project.prepare(version)]).exits(0);
        assert_eq!(project.origin(&["rev-parse", "v1"]), project.origin(&["rev-parse", "v1.10.0"]));
    }
    let kinds = project.repo.read(project.repo.beside("releases"));
    assert_eq!(kinds, "v1.10.0 --latest\nv1.9.1 --latest=false\nv1.11.0-rc.1 --prerelease\n");

    let unknown = format!("{}/some-team/bench@sha256:{}", project.registry, "0".repeat(64));
    project.script(&["publish", &unknown]).exits(1).says("with no login, which failed");
}

#[test]
#[ignore = "needs docker, registry, tools"]
fn an_engine_that_pushes_each_image_as_an_index_makes_a_release_too() {
    rig::require("docker");
    rig::require("registry");
    rig::require("tools");
    let project = Project::new();
    let docker = r#"PATH=${PATH#*:}
        docker "$@" || exit
        [ "$1" = push ] || exit 0
        docker manifest create --insecure "$2" "$2" && docker manifest push --insecure --purge "$2""#;
    write_script(&project.repo.beside("bin/docker"), docker);
    let image = project.prepare("1.2.3");
    let entries = |image: &str| {
        let inspect = ["inspect", "--raw", "--tls-verify=false", &format!("docker://{image}")];
        project.repo.program("skopeo").args(inspect).exits(0).json()["manifests"].as_array().unwrap().clone()
    };
    let own = |architecture| entries(&format!("{}/some-team/bench:1.2.3-{architecture}", project.registry)).remove(0);
    let digests = BTreeSet::from_iter(entries(&image).into_iter().map(|entry| entry["digest"].to_string()));
    assert_eq!(digests, ["amd64", "arm64"].map(|architecture| own(architecture)["digest"].to_string()).into());
}
