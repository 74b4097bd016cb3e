//! Benchmark files at a URL.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{Arc, Mutex},
};

use super::{TEMPLATE, each, plan};
use crate::support::{Exits, Repo, rig};

/// A web server whose pages a test sets. It notes each path that is asked for.
#[derive(Clone, Default)]
struct Site {
    url: String,
    replies: Arc<Mutex<HashMap<String, String>>>,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { url: format!("http://{}", listener.local_addr().unwrap()), ..Self::default() };
        let Self { replies, asked, .. } = site.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<_> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap().to_owned();
                let reply = replies.lock().unwrap().get(&path).cloned().unwrap_or("404 Not Found\r\n\r\n".to_owned());
                asked.lock().unwrap().push(path);
                let _ = write!(stream, "HTTP/1.0 {reply}");
            }
        });
        site
    }

    fn put(&self, path: &str, status: &str, body: &str) -> String {
        self.replies.lock().unwrap().insert(path.to_owned(), format!("{status}\r\n\r\n{body}"));
        format!("{}{path}", self.url)
    }

    fn allowed_in_a_repo(&self) -> Repo {
        Repo::with(&[(".github/bench.yaml", &format!("remote: {{allow: ['{}/team']}}", self.url))])
    }
}

#[test]
fn a_template_at_an_allowed_url_is_planned_checked_and_converted() {
    let site = Site::start();
    let (repo, url) = (site.allowed_in_a_repo(), site.put("/team/t.txt", "200 OK", TEMPLATE));
    assert_eq!(each(&plan(&repo, &[&url])["benchmarks"], "config"), [&url; 5]);
    repo.bench(&["convert", &url]).exits(0).says("name: plain");
    let moved = site.put("/team/old.txt", "302 Found\r\nLocation: t.txt", "");
    repo.bench(&["check", &moved]).exits(0).says("5 benchmarks");
}

#[test]
fn a_job_runs_only_the_bytes_that_were_planned() {
    let site = Site::start();
    let (repo, url) = (site.allowed_in_a_repo(), site.put("/team/a.yaml?v=1", "200 OK", "run: touch planned"));
    let entry = plan(&repo, &[&url])["matrix"]["include"][0].to_string();
    repo.bench(&["run", "--job", &entry]).exits(0);
    assert_eq!(repo.result("a")["config"], url);
    site.put("/team/a.yaml?v=1", "200 OK", "run: touch swapped");
    repo.bench(&["run", "--job", &entry]).exits(2).says("has changed since it was pinned");
    assert!(repo.root.join("planned").exists() && !repo.root.join("swapped").exists());
}

#[test]
fn nothing_outside_the_prefix_is_even_asked_for() {
    let site = Site::start();
    let repo = site.allowed_in_a_repo();
    for path in ["/team-b/t.txt", "/team/../t.txt", "/team/%2e%2e/t.txt", "/team/..%2ft.txt"] {
        repo.bench(&["plan", &format!("{}{path}", site.url)]).exits(2).says("remote.allow");
    }
    let url = site.put("/team/away.txt", "302 Found\r\nLocation: /t.txt", "");
    Repo::new().bench(&["plan", &url]).exits(2).says("remote.allow");
    repo.bench(&["plan", &url.replace("//", "//me:hunter2@")]).exits(2).never_says("hunter2");
    repo.bench(&["plan", &url]).exits(2).says("it redirects to");
    assert_eq!(*site.asked.lock().unwrap(), ["/team/away.txt"]);
}

#[test]
fn what_cannot_be_had_says_whose_fault_it_is() {
    let site = Site::start();
    let repo = site.allowed_in_a_repo();
    for (status, body, code, complaint) in [
        ("404 Not Found", "", 2, "404"),
        ("503 Service Unavailable", "", 3, "503"),
        ("200 OK", &*"#".repeat((1 << 20) + 1), 2, "limit of 1 MiB"),
        ("302 Found\r\nLocation: t.txt", "", 2, "more than 5 times"),
        ("200 OK", "extends: ../../secret.yaml\nrun: x", 2, "only between files of the repository"),
    ] {
        repo.bench(&["plan", &site.put("/team/t.txt", status, body)]).exits(code).says(complaint);
    }
}

#[test]
#[ignore = "needs moto"]
fn a_template_comes_from_s3() {
    rig::require("moto");
    let repo = Repo::with(&[(".github/bench.yaml", "remote: {allow: 's3://store/team/'}"), ("t.txt", TEMPLATE)]);
    let port = rig::free_port();
    let _moto =
        rig::Server::start(repo.program("moto_server").args(["-H", "127.0.0.1", "-p", &port.to_string()]), port);
    let endpoint = format!("http://127.0.0.1:{port}");
    for (path, data) in [("store", ""), ("store/team/my%20tests.txt", "@t.txt")] {
        let signed = [
            "-fsS",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "--user",
            "test:test",
            "-X",
            "PUT",
            "-H",
            "Content-Type: text/plain",
        ];
        repo.program("curl").args(signed).args(["--data-binary", data, &format!("{endpoint}/{path}")]).exits(0);
    }
    let aws = [
        ("AWS_ENDPOINT_URL", &*endpoint),
        ("AWS_ACCESS_KEY_ID", "test"),
        ("AWS_SECRET_ACCESS_KEY", "test"),
        ("AWS_SESSION_TOKEN", ""),
    ];
    repo.bench(&["check", "s3://store/team/my tests.txt"]).envs(aws).exits(0).says("5 benchmarks");
    repo.bench(&["check", "s3://store/team/other.txt"]).envs(aws).exits(2).says("no such object");
}
