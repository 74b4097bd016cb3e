//! The e-mail, against a real Mailpit.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
};

use serde_json::json;

use super::{
    job::{Job, has, lacks},
    mailpit::{Mailpit, PASSWORD, USERNAME},
    samples::{self, failed, with},
};
use crate::support::{Exits, github::TOKEN, rig};

#[test]
#[ignore = "needs mailpit"]
fn it_has_text_html_and_the_attachments_that_fit() {
    rig::require("mailpit");
    let mailpit = Mailpit::with_starttls();
    let job = Job::with_project(
        "notify:\n  email:\n    to: [perf@example.test, Release <release@example.test>]\n    max-size: 20kB\n    \
         attach: [summary.md, manifest.txt, '*.log', golden.yaml, gone.txt]\n",
    );
    job.commit(&[("golden.yaml", "min: 3\n")], "Add golden numbers");
    job.results(
        &[samples::mixed(), vec![with(failed("odd"), json!({"name": "<b>é</b>", "problems": [TOKEN]}))]].concat(),
    );
    job.repo.write("bench-results/image/manifest.txt", format!("torch 2.9 from {TOKEN}"));
    job.repo.write("bench-results/bench-gzip/gzip/run.log", "x".repeat(30_000));
    job.repo.write("bench-results/bench-gzip/summary.md", "one job's");
    job.nightly(&["--dry-run"]).exits(1).says("| Attached: summary.md");
    job.nightly(&["--title=Nächtlich\nBcc: x@example.test"]).envs(mailpit.env()).exits(1).never_says(PASSWORD);

    let [message] = &mailpit.messages()[..] else { panic!("expected one message") };
    let field = |name: &str| message[name].as_str().unwrap();
    has(
        field("Subject"),
        "Nächtlich Bcc: x@example.test: 2 failed, 1 regressed, 1 inconclusive, 1 improved in acme/demo on main",
    );
    assert_eq!((&message["From"]["Address"], &message["To"][1]["Name"]), (&json!(USERNAME), &json!("Release")));
    assert_eq!(message["Bcc"], json!([]));
    insta::assert_snapshot!(field("Text").replace('\r', "").replace(&job.repo.head()[..7], "e83c516"));
    has(field("HTML"), "<b>&lt;b&gt;é&lt;&#x2f;b&gt;</b> failed: ***");
    has(field("HTML"), "1.52k tok");
    lacks(&message.to_string(), TOKEN);
    let attachments = mailpit.attachments(message);
    assert_eq!(Vec::from_iter(attachments.iter().map(|(name, _)| name)), ["manifest.txt", "summary.md", "golden.yaml"]);
    assert_eq!(attachments[0].1, "torch 2.9 from ***");
}

#[test]
#[ignore = "needs mailpit"]
fn implicit_tls_works_and_a_wrong_login_or_certificate_does_not() {
    rig::require("mailpit");
    let mailpit = Mailpit::with_implicit_tls();
    let job = Job::with_project("notify: {email: {to: perf@example.test, tls: implicit}}\n");
    let night = || {
        let mut step = job.results(&[failed("a")]).nightly(&["--fail-on=never"]);
        step.envs(mailpit.env());
        step
    };
    night().env("SMTP_PASSWORD", "not-the-password").exits(3).says("535").never_says("not-the-password");
    night().env_remove("SSL_CERT_FILE").exits(3).says("certificate");
    night().arg("--dry-run").exits(0).says("Would e-mail perf@example.test through 127.0.0.1:");
    assert!(mailpit.messages().is_empty());
    night().exits(0).says("E-mailed perf@example.test.");
    assert_eq!(mailpit.messages().len(), 1);
}

#[test]
fn settings_that_cannot_work_say_what_is_missing() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let job = Job::with_project(&format!("notify: {{email: {{to: perf@example.test, tls: none, port: {port}}}}}\n"));
    let night = || job.results(&[failed("a")]).nightly(&["--fail-on=never"]);
    night().exits(2).says("set `notify.email.host` or SMTP_HOST");
    let login = [("SMTP_HOST", "127.0.0.1"), ("SMTP_USERNAME", USERNAME), ("SMTP_PASSWORD", PASSWORD)];
    night().envs(login).exits(2).says("would send the password in the clear");
    night().envs(login).env("SMTP_PASSWORD", "").exits(2).says("takes both SMTP_USERNAME and SMTP_PASSWORD");
    night().arg("--notify=slack").exits(2).says("`notify.slack` is not in the project file");
}

#[test]
fn a_busy_server_is_tried_again() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let relay = std::thread::spawn(move || {
        server.accept().unwrap().0.write_all(b"421 busy\r\n").unwrap();
        let (mut client, mut is_data, mut message) = (server.accept().unwrap().0, false, String::new());
        client.write_all(b"220 ready\r\n").unwrap();
        for line in BufReader::new(client.try_clone().unwrap()).lines().map_while(Result::ok) {
            if is_data && line != "." {
                message.push_str(&line);
                continue;
            }
            is_data = line == "DATA";
            client.write_all(if is_data { b"354 go\r\n" } else { b"250 ok\r\n" }).ok();
        }
        message
    });
    let job = Job::with_project(&format!(
        "notify: {{email: {{to: a@example.test, host: 127.0.0.1, port: {port}, tls: none}}}}\n"
    ));
    job.results(&[failed("a")]).nightly(&[]).exits(1).says("E-mailed");
    has(&relay.join().unwrap(), "Subject: Benchmarks: 1 failed");
}
