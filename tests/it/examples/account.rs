//! The variables and secrets that the READMEs of the examples on EC2 ask for.

use std::process::Command;

use serde_json::json;

use crate::{
    actions::act::{Act, Event},
    ec2::scene::Services,
    support::Exits,
};

pub const REGION: &str = "us-east-1";
const RUNNER_TOKEN: &str = "github_pat_for0runners0only";

/// A new run, with `aws_url` as all of AWS. A job has keys only once it has asked for them.
pub fn run(act: &Act, event: &Event, aws_url: &str) -> Command {
    let mut command = act.command(event);
    command.args([
        "--var=BENCH_AWS_ROLE=arn:aws:iam::123456789012:role/bench",
        &format!("--var=BENCH_AWS_REGION={REGION}"),
        &format!("--secret=BENCH_RUNNER_TOKEN={RUNNER_TOKEN}"),
        &format!("--env=AWS_ENDPOINT_URL={aws_url}"),
        "--env=AWS_EC2_METADATA_DISABLED=true",
        "--env=BENCH_EC2_POLL=20ms",
    ]);
    command
}

/// Ends the latest run as GitHub sees it, and lets the hourly workflow look for what it left.
pub fn sweep(act: &Act, services: &Services, aws_url: &str) {
    services.world().runs.insert(act.run_id(), ("completed", 1));
    run(act, &act.on_main("schedule", json!({})), aws_url).exits(0);
}

/// GitHub tells a workflow's own token nothing about runners, and these workflows do not let it read runs.
#[track_caller]
pub fn assert_runners_were_managed_with_their_own_token(act: &Act) {
    let requests = act.github.requests().into_iter().filter(|request| request.path.contains("/actions/run"));
    let mut tokens: Vec<_> = requests.map(|request| request.token.unwrap()).collect();
    tokens.dedup();
    assert_eq!(tokens, [RUNNER_TOKEN]);
}
