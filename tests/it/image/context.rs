//! What reaches the engine as the build context. The `docker` program is the judge.

use std::os::unix::fs::{PermissionsExt, symlink};

use super::{Project, dockerfile, registry::Registry, require_engine_and_registry};
use crate::support::{Exits, rig};

const FILES: &str = "a.md README.md README-secret.md .env key[1] {a,b} a.b axb temp1 temp12 sub/temp1 sub/a.md \
    sub/deep/a.md sub/deep/b.go sub/keep/x.txt sub/keep/y.log build/out build/keep/me é.txt #note";
const LIST: &str = "cd /context && find . | sort | xargs stat -c '%N %a %u'";

#[test]
#[ignore = "needs docker"]
fn the_context_is_the_one_that_docker_build_sends() {
    rig::require("docker");
    let host = format!("127.0.0.1:{}", rig::free_port());
    let project = Project::new(&host, &format!("context: stack\ntest: {:?}", LIST), &[]);
    let (repo, theirs) = (&project.repo, format!("{}:theirs", project.repository));
    FILES.split_whitespace().for_each(|name| repo.write(format!("stack/{name}"), name));
    repo.write(format!("stack/{}/long", "x".repeat(120)), "");
    repo.write("stack/Dockerfile", dockerfile(&host, "COPY . /context"));
    std::fs::set_permissions(repo.root.join("stack/a.b"), PermissionsExt::from_mode(0o750)).unwrap();
    symlink("../nowhere", repo.root.join("stack/sub/link")).unwrap();

    for rules in [
        "\u{feff}*.md\r\n!README*.md\r\n README-secret.md \r\n#note\r\n\r\n/temp?\r\n./sub/../.env\r\nbuild/\r\n!build/keep",
        "**/*.md\n*/temp*\nsub/**/*.go\nkey\\[1\\]\na.b\n[à-ÿ].txt\nbuild/**\n.dockerignore\nDockerfile",
        "*\n!sub/keep\nsub/keep/*.log\n!temp[^2]\n! a.md",
    ] {
        repo.write("stack/.dockerignore", rules);
        project.step(7, &["image", "stage", "--dry-run"]).exits(0).says("Would push");
        project.docker(&["build", "--quiet", "--tag", &theirs, "stack"]);
        let expected = project.docker(&["run", "--rm", "--network=none", &theirs, "sh", "-c", LIST]);
        assert_eq!(repo.read("bench-results/_image/test-1.log").trim(), expected, "{rules}");
        project.clear_engine();
    }
}

#[test]
#[ignore = "needs docker, registry"]
fn a_dockerfile_elsewhere_has_its_own_ignore_file_and_the_results_stay_out() {
    require_engine_and_registry();
    let registry = Registry::start();
    let files = [
        ("ci/Nightly", &*dockerfile(&registry.host, "COPY . /context")),
        ("ci/Nightly.dockerignore", ".git*\nci\nsecret"),
        ("secret", ""),
        ("wanted", ""),
    ];
    let project = Project::new(&registry.host, "dockerfile: ci/Nightly\ntest: ls -A /context", &files);
    let first = project.stage(7, &[]);
    assert_eq!(project.repo.read("bench-results/_image/test-1.log"), "wanted\n");
    assert_eq!(project.stage(8, &[]), first);
}
