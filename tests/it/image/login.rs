//! The ways of reaching a registry and logging in to it.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    Project,
    front::Front,
    registry::{Answer, PASSWORD, Registry, USER},
};
use crate::support::{Exits, Repo, rig};

const DISCARD: [&str; 2] = ["image", "discard"];

fn write_docker_config(repo: &Repo, config: &Value) {
    repo.write(repo.beside(".docker/config.json"), config.to_string());
}

/// Does what `docker login` does.
pub fn store_login(repo: &Repo, host: &str, password: &str) {
    write_docker_config(
        repo,
        &json!({"auths": {host: {"auth": BASE64_STANDARD.encode(format!("{USER}:{password}"))}}}),
    );
}

/// Sets up a credential helper, and returns the `PATH` that has it.
pub fn install_helper(repo: &Repo, host: &str) -> String {
    let helper = repo.beside("bin/docker-credential-test");
    let login = json!({"Username": USER, "Secret": PASSWORD});
    repo.write(&helper, format!("#!/bin/sh\n[ \"$1 $(cat)\" = 'get {host}' ] && echo '{login}'\n"));
    fs::set_permissions(&helper, fs::Permissions::from_mode(0o755)).unwrap();
    write_docker_config(repo, &json!({"credHelpers": {host: "test"}}));
    format!("{}:{}", repo.beside("bin").display(), std::env::var("PATH").unwrap())
}

#[test]
#[ignore = "needs registry"]
fn a_missing_or_wrong_login_says_what_to_do() {
    rig::require("registry");
    let registry = Registry::start();
    let project = Project::new(&registry.host, "", &[]);
    let discard = || project.step(7, &DISCARD);
    discard()
        .env("REGISTRY_PASSWORD", "")
        .exits(2)
        .says("REGISTRY_PASSWORD, which `image.password-env` names, is not set");
    discard().env("REGISTRY_PASSWORD", "wrong").exits(3).says("401").says("check the password");
    discard().env("REGISTRY_PASSWORD", format!("{PASSWORD}\n")).exits(0);
    project.configure("username: robot");
    discard().exits(2).says("go together");
    project.configure("");
    discard().exits(3).says("run `docker login`");
    store_login(&project.repo, &registry.host, PASSWORD);
    discard().exits(0).never_says(PASSWORD);
    discard().env("PATH", install_helper(&project.repo, &registry.host)).exits(0);
    drop(registry);
    discard().exits(3).says("cannot reach the registry");
}

#[test]
#[ignore = "needs registry"]
fn a_token_is_fetched_for_each_scope_with_a_password_or_an_identity_token() {
    rig::require("registry");
    let registry = Registry::start();
    let front = Front::start(&registry, |asked, _| {
        if asked.path.starts_with("/token") {
            let query = format!("{}{}", asked.path, String::from_utf8_lossy(&asked.body));
            let is_known = match asked.method.as_str() {
                "POST" => query.contains("refresh_token=my-identity"),
                _ => {
                    asked.header("authorization")
                        == format!("Basic {}", BASE64_STANDARD.encode(format!("{USER}:{PASSWORD}")))
                }
            };
            let action = ["PUT", "DELETE"].into_iter().find(|action| query.contains(action)).unwrap_or("GET");
            let grant = Answer::json(&json!({"access_token": format!("may-{action}")}));
            return Some(if is_known && query.contains("service=front") { grant } else { Answer::new(401) });
        }
        let (host, action) = (asked.header("host"), &asked.method);
        let challenge =
            format!(r#"Bearer realm="http://{host}/token",service="front",scope="repository:a:pull,{action}""#);
        (asked.header("authorization") != format!("Bearer may-{action}"))
            .then(|| Answer::new(401).with("www-authenticate", &challenge))
    });
    let project = Project::new(&front.host, "", &[]);
    let digest = registry.image(Some("bench-run-7"), "good");
    project.promote(7, 9, &digest).env("REGISTRY_PASSWORD", "wrong").exits(3).says("check the password");
    project.promote(7, 9, &digest).exits(0);

    project.configure("");
    write_docker_config(&project.repo, &json!({"auths": {&front.host: {"identitytoken": "my-identity"}}}));
    registry.image(Some("bench-run-8"), "bad");
    project.step(8, &DISCARD).exits(0).says("Deleted");
    assert_eq!(registry.tags(), ["nightly", "nightly-20200309"]);
}

#[test]
#[ignore = "needs registry"]
fn a_registry_on_loopback_may_speak_tls_with_its_own_certificate() {
    rig::require("registry");
    let folder = tempfile::tempdir().unwrap();
    let [key, certificate] = ["key.pem", "cert.pem"].map(|name| folder.path().join(name).display().to_string());
    let request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost".split(' ');
    Command::new("openssl").args(request).args(["-keyout", &key, "-out", &certificate]).exits(0);
    let registry = Registry::with(&[("REGISTRY_HTTP_TLS_KEY", &key), ("REGISTRY_HTTP_TLS_CERTIFICATE", &certificate)]);
    Project::new(&registry.host, "", &[]).step(7, &DISCARD).exits(0).says("Nothing to discard");
}

#[test]
fn mistakes_in_the_settings_are_shown_at_their_lines() {
    Repo::with(&[]).bench(&DISCARD).exits(2).says("the project file has no `image`");
    let project = Project::new("https://127.0.0.1:1", "promote: [a/b, 'n-{{ day }}']\nmanifest: versions.txt", &[]);
    let ran = project.repo.bench(&DISCARD).exits(2).says("bench.yaml:2").says("write `127.0.0.1:1/team/stack`");
    ran.says("`a/b` is not a tag").says("it may use `date`").says("names no file or folder of the image");
}
