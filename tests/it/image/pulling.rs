//! `run` with an image in a private registry.

use super::{
    Project, dockerfile,
    login::{install_helper, store_login},
    registry::{PASSWORD, Registry},
    require_engine_and_registry,
};
use crate::support::Exits;

/// A project with one benchmark, and the image that only the registry has.
fn start() -> (Registry, Project, String) {
    require_engine_and_registry();
    let registry = Registry::start();
    let files = [
        ("Dockerfile", &*dockerfile(&registry.host, "COPY .gitignore /mark")),
        ("benchmarks/a.yaml", "container: unused\nrun: test -f /mark\nwarmup: 0\nrepeat: 1\ncompare: none"),
    ];
    let project = Project::new(&registry.host, "", &files);
    project.repo.commit(&[(".gitignore", &format!("bench-results\n# {}", registry.host))]);
    let image = format!("{}@{}", project.repository, project.stage(7, &[]));
    project.clear_engine();
    (registry, project, image)
}

#[test]
#[ignore = "needs docker, registry"]
fn a_private_image_is_pulled_with_the_projects_login_a_stored_one_or_a_helper() {
    let (registry, project, image) = start();
    let pulls_with = |variable: &str, value: &str| {
        project
            .repo
            .bench(&["run", "--image", &image])
            .env(variable, value)
            .exits(0)
            .says("Pulling")
            .never_says(PASSWORD);
        assert_eq!(project.repo.result("a")["image"], image);
        project.clear_engine();
    };
    pulls_with("REGISTRY_PASSWORD", PASSWORD);
    store_login(&project.repo, &registry.host, PASSWORD);
    pulls_with("REGISTRY_PASSWORD", "");
    pulls_with("PATH", &install_helper(&project.repo, &registry.host));
}

#[test]
#[ignore = "needs docker, registry"]
fn a_pull_that_fails_is_a_clear_error_and_no_pass() {
    let (registry, project, image) = start();
    let fails = |image: &str, words: &str| {
        project.repo.bench(&["run", "--image", image]).exits(1).says("cannot pull").says(words);
        let result = project.repo.result("a");
        assert!(result["status"] == "failed" && result["problems"][0].as_str().unwrap().contains(words), "{result}");
        assert!(result.get("image").is_none(), "{result}");
    };
    fails(&image, "`docker login`");
    store_login(&project.repo, &registry.host, "wrong");
    fails(&image, "unauthorized");
    store_login(&project.repo, &registry.host, PASSWORD);
    fails(&format!("{}:gone", project.repository), "not found");

    // The engine has answered 200 by the time it finds that a layer is not what the manifest says.
    let manifest = registry.manifest("bench-run-7");
    let layer = manifest["layers"].as_array().unwrap().last().unwrap()["digest"].as_str().unwrap();
    let blob = format!("data/docker/registry/v2/blobs/sha256/{}/{}/data", &layer[7..9], &layer[7..]);
    std::fs::write(registry.folder.path().join(blob), "rotten").unwrap();
    fails(&image, "verification failed");
}
