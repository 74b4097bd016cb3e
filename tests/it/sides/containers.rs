//! git as a container sees it, on both sides.

use super::{AGAINST_MAIN, branched, compare, costing, costs};
use crate::{
    slurm::cluster::Cluster,
    support::{
        Exits, Repo,
        rig::{self, DEBIAN_IMAGE},
    },
};

/// Its `setup` asks git for the version, and writes that to the checkout. The change raises the cost from 1 to 2.
fn versioned(container: &str) -> Repo {
    let keys = format!("container: {container}\nsetup: git describe --tags --dirty > version; grep ^v1 version");
    let repo = branched(&[("benchmarks/a.yaml", &(costing("cat cost") + &keys)), ("cost", "1")]);
    repo.git(&["tag", "v1"]);
    repo.commit(&[("cost", "2")]);
    repo
}

#[test]
#[ignore = "needs docker"]
fn git_answers_for_the_base_a_named_head_and_a_linked_worktree() {
    rig::require("docker");
    let mut repo = versioned(&format!("{{image: '{DEBIAN_IMAGE}', network: none}}"));
    compare(&repo);
    assert_eq!(costs(&repo, "a"), [1.0, 2.0]);

    repo.git(&["switch", "--quiet", "main"]);
    repo.bench(&AGAINST_MAIN).args(["--head", "feature"]).exits(0);
    assert_eq!(costs(&repo, "a"), [1.0, 2.0]);

    repo.git(&["worktree", "add", "--quiet", "../linked", "feature"]);
    repo.root = repo.beside("linked");
    compare(&repo);
    assert_eq!(costs(&repo, "a"), [1.0, 2.0]);
}

#[test]
#[ignore = "needs docker, root"]
fn both_sides_are_alike_to_a_user_who_owns_the_checkout_and_to_one_who_does_not() {
    rig::require("docker");
    rig::require("root");
    for user in ["4321", "0"] {
        let repo = versioned(&format!("{{image: '{DEBIAN_IMAGE}', network: none, user: '{user}'}}"));
        repo.git(&["config", "--global", "safe.directory", repo.root.to_str().unwrap()]);
        repo.program("chown").args(["-R", "4321:4321", "."]).exits(0);
        compare(&repo);
        assert_eq!(costs(&repo, "a"), [1.0, 2.0], "{user}");
    }
}

#[test]
#[ignore = "needs slurm"]
fn on_slurm_the_bases_repository_needs_nothing_that_a_container_does_not_mount() {
    let cluster = Cluster::start();
    // It hides the head's repository from the base, as a container would.
    cluster.install(
        "apptainer",
        r#"cd "$6"
[[ $6 != */base ]] || { mv "$HOME/repo/.git" "$HOME/hidden" && trap 'mv "$HOME/hidden" "$HOME/repo/.git"' EXIT; }
"${@:8}""#,
    );
    let repo = versioned("/tools.sif\nslurm: {}");
    cluster.bench(&repo, &AGAINST_MAIN).exits(0);
    assert_eq!(costs(&repo, "a"), [1.0, 2.0]);
}
