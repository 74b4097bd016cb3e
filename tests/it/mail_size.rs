//! An alert's attachments, and the limits of mail servers.

use crate::{
    report::{job::Job, mailpit::Mailpit, samples::failed},
    support::{Exits, rig},
};

/// Sends an alert with a file of each of these sizes, and returns the message.
fn send(mailpit: &Mailpit, settings: &str, sizes: &[usize]) -> serde_json::Value {
    let job = Job::with_project(&format!("notify: {{email: {{to: perf@example.test, attach: '*.bin', {settings}}}}}"));
    job.results(&[failed("a")]);
    for (index, size) in sizes.iter().enumerate() {
        job.repo.write(format!("bench-results/{index}.bin"), vec![0xff; *size]);
    }
    job.nightly(&["--fail-on=never"]).envs(mailpit.env()).exits(0);
    let [message] = mailpit.messages().try_into().unwrap();
    message
}

#[test]
#[ignore = "needs mailpit"]
fn by_default_the_encoded_message_fits_postfix() {
    rig::require("mailpit");
    let message = send(&Mailpit::with_starttls(), "", &[7_000_000, 500_000]);
    assert!((9_000_000..10_240_000).contains(&message["Size"].as_u64().unwrap()), "{}", message["Size"]);
    assert!(message["Text"].as_str().unwrap().contains("1.bin would make the message too large"));
}

#[test]
#[ignore = "needs mailpit"]
fn a_server_that_refuses_the_attachments_still_gets_the_alert() {
    rig::require("mailpit");
    // Mailpit takes 50 MB.
    let message = send(&Mailpit::with_starttls(), "max-size: 45MB", &[40_000_000]);
    assert_eq!(message["Attachments"], serde_json::json!([]));
    assert!(message["Text"].as_str().unwrap().contains("0.bin would make the message too large"));
}
