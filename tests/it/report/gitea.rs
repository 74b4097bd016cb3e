//! The comment and the issue against a real Gitea.

use std::{fs, os::unix::process::CommandExt, process::Command};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{
    job::{Job, has, lacks},
    samples::{self, failed, judged, with},
    service::Service,
};
use crate::support::{Exits, rig};

const NOBODY: u32 = 65534;

struct Gitea {
    service: Service,
    token: String,
    _folder: TempDir,
}

impl Gitea {
    /// With the repository `acme/demo` and its pull request 1.
    fn start() -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), rig::free_port());
        let home = folder.path();
        let settings = format!(
            "WORK_PATH = {}\n[server]\nHTTP_ADDR = 127.0.0.1\nHTTP_PORT = {port}\nROOT_URL = http://127.0.0.1:{port}/\n\
             DISABLE_SSH = true\nOFFLINE_MODE = true\n[database]\nDB_TYPE = sqlite3\n[security]\nINSTALL_LOCK = true\n\
             [cron.update_checker]\nENABLED = false\n",
            home.display()
        );
        fs::write(home.join("app.ini"), settings).unwrap();
        // Gitea refuses root, and another user may not reach the place where it is installed.
        let is_root = nix::unistd::geteuid().is_root();
        let path = std::env::var_os("PATH").unwrap();
        let installed =
            std::env::split_paths(&path).map(|folder| folder.join("gitea")).find(|file| file.exists()).unwrap();
        Command::new("cp").arg(installed).arg(home.join("gitea")).exits(0);
        if is_root {
            Command::new("chown").args(["-R", &NOBODY.to_string()]).arg(home).exits(0);
        }
        let gitea = |words: &str| {
            let mut command = Command::new(home.join("gitea"));
            command.args(["-c", "app.ini"]).args(words.split(' ')).current_dir(home);
            command.env_clear().env("PATH", &path).env("HOME", home).env("USER", "nobody");
            if is_root {
                command.uid(NOBODY).gid(NOBODY);
            }
            command
        };
        gitea("migrate").exits(0);
        gitea("admin user create --username acme --password testtest1 --email a@example.test --must-change-password=false").exits(0);
        let printed = gitea("admin user generate-access-token -u acme --scopes all --raw").exits(0).stdout;
        let token = printed.lines().last().unwrap().to_owned();
        let gitea =
            Self { service: Service::start(&mut gitea("web"), port, "/api/v1/version"), token, _folder: folder };
        gitea.call("POST", "user/repos", json!({"name": "demo", "auto_init": true}));
        gitea.call("POST", "repos/acme/demo/contents/new.txt", json!({"content": "aGk=", "new_branch": "feature"}));
        gitea.call("POST", "repos/acme/demo/pulls", json!({"title": "Change", "head": "feature", "base": "main"}));
        gitea
    }

    fn text(&self, method: &str, route: &str, body: Value) -> String {
        let login = format!("Bearer {}", self.token);
        let body = Some(&body).filter(|body| !body.is_null());
        let reply = self.service.request(method, &format!("/api/v1/{route}"), &[("authorization", &login)], body);
        String::from_utf8(reply.unwrap()).unwrap()
    }

    fn call(&self, method: &str, route: &str, body: Value) -> Value {
        serde_json::from_str(&self.text(method, route, body)).unwrap()
    }

    fn list(&self, route: &str) -> Vec<Value> {
        self.call("GET", &format!("repos/acme/demo/{route}"), Value::Null).as_array().unwrap().clone()
    }

    fn env(&self) -> [(&'static str, String); 2] {
        [("GITHUB_API_URL", format!("{}/api/v1", self.service.url)), ("GITHUB_TOKEN", self.token.clone())]
    }
}

#[test]
#[ignore = "needs gitea"]
fn gitea_keeps_one_comment_shows_names_as_text_and_has_its_issue_closed() {
    rig::require("gitea");
    let gitea = Gitea::start();
    let job = Job::with_project("notify: {issue: {labels: [benchmark]}}\n");
    gitea.call("POST", "repos/acme/demo/issues/1/comments", json!({"body": "Looks slow."}));
    job.results(&samples::mixed()).on_pull_request(&[]).envs(gitea.env()).exits(1).says("Posted the comment");

    job.commit(&[], "Mend it");
    let awkward = "@acme #1 a|b <h1>*c*</h1> [d](e) https://f.example.test";
    let results = [
        with(judged("a", "regressed"), json!({"name": awkward})),
        with(failed("b"), json!({"log_tail": "```\n@acme"})),
    ];
    job.results(&results)
        .on_pull_request(&[])
        .envs(gitea.env())
        .env("GITHUB_RUN_ID", "8")
        .exits(1)
        .says("Updated the comment");
    let comments = gitea.list("issues/1/comments");
    assert_eq!(comments.len(), 2);
    let html = gitea.text(
        "POST",
        "markdown",
        json!({"Text": comments[1]["body"], "Mode": "comment", "Context": "/acme/demo"}),
    );
    has(&html.replace('\u{2060}', ""), "<strong>@acme #1 a|b &lt;h1&gt;*c*&lt;/h1&gt; [d](e) ");
    for markup in ["mention", "ref-issue", "<h1", "href=\"https://f.", "bench-action {"] {
        lacks(&html, markup);
    }

    for _ in 0..2 {
        job.nightly(&[]).envs(gitea.env()).exits(1);
        assert_eq!(gitea.list("issues?type=issues").len(), 1);
    }
    job.results(&[judged("a", "unchanged")]).nightly(&[]).envs(gitea.env()).exits(0).says("Closed the issue");
    assert_eq!(gitea.list("issues?type=issues").len(), 0);
}
