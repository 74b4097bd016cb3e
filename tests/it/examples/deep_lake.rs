//! `examples/deep-lake`, with every file as it stands.

use std::{fs, process::Command};

use serde_json::json;

use super::account;
use crate::{
    actions::act::{self, Act, Event},
    adopt::example,
    ec2::{cloud::Fault::Refuse, scene::Services},
    report::slack::Webhook,
    support::{Exits, Repo, github::Reply},
};

/// In place of `python3 -m venv .venv`. Its pytest is the one in the suite's repository.
const PYTHON: &str = r#"mkdir -p .venv/bin
echo 'test -f "$4"' > .venv/bin/pip
echo 'exec sh -e "$1/measure.sh" "$3"' > .venv/bin/pytest
chmod +x .venv/bin/*"#;

/// Reports the time in the checkout's file `seconds`, unless the machine is off.
const SUITE: &str = r#"curl -fsS -d Action=DescribeInstances "$AWS_ENDPOINT_URL" | grep -q running
seconds=$(grep -x '[0-9]*' seconds)
echo "{\"benchmarks\": [{\"fullname\": \"test_read\", \"stats\": {\"mean\": $seconds}}]}" > "$1""#;

struct Pipeline<'a> {
    act: Act<'a>,
    services: Services,
    slack: Webhook,
    reports: Repo,
    _suite: Repo,
}

impl<'a> Pipeline<'a> {
    fn new(repo: &'a Repo) -> Self {
        repo.commit(&[("seconds", "100")]);
        let (suite, reports) = (Repo::with(&[("requirements.txt", ""), ("measure.sh", SUITE)]), Repo::with(&[]));
        fs::create_dir_all(repo.beside("github/acme")).unwrap();
        for (name, other) in [("benchmarks", &suite), ("benchmark-reports", &reports)] {
            other.git(&["config", "uploadpack.allowFilter", "true"]);
            std::os::unix::fs::symlink(&other.root, repo.beside("github/acme").join(name)).unwrap();
        }
        let act = Act::new(repo).with_program("python3", PYTHON);
        act.github.mount("DELETE", "/repos/{owner}/{repo}/issues/{number}/labels/{name}", |_| Reply::ok(json!([])));
        let services = Services::start(&act.github);
        services.park("benchmarks-a10", &["self-hosted", "linux_gpu_a10"]);
        Self { act, services, slack: Webhook::start(&[]), reports, _suite: suite }
    }

    fn run(&self, event: &Event) -> Command {
        let mut command = account::run(&self.act, event, &self.services.aws_url);
        command.args(["--secret=SUITE_TOKEN=reads-the-suite", "--secret=REPORTS_TOKEN=writes-the-reports"]);
        command.arg(format!("--secret=SLACK_WEBHOOK_URL={}", self.slack.url));
        command
    }

    fn label(&self, pull_request: &Event, label: &str) -> Command {
        let mut event = pull_request.clone();
        (event.payload["action"], event.payload["label"]) = ("labeled".into(), json!({"name": label}));
        self.run(&event)
    }

    #[track_caller]
    fn assert_stopped_after(&self, starts: usize) {
        let mut world = self.services.world();
        assert_eq!(world.cloud.sent("StartInstances").len(), starts);
        let machine = &mut world.cloud.instances[0];
        assert!(matches!(machine.state, "stopping" | "stopped"), "{machine:?}");
        (machine.state, machine.slow_for) = ("stopped", 0);
    }
}

#[test]
#[ignore = "needs act"]
fn the_label_reports_whatever_goes_wrong_and_the_machine_always_ends_up_stopped() {
    act::isolated(|| {
        let repo = example("deep-lake");
        let pipeline = Pipeline::new(&repo);
        let Pipeline { act, services, slack, reports, .. } = &pipeline;

        let slower = act.open_pull_request(&[("seconds", "150")]);
        pipeline.label(&slower, "docs").exits(0);
        assert!(
            act.github.writes().is_empty() && slack.texts().is_empty() && services.world().cloud.requests.is_empty()
        );

        let log = pipeline.label(&slower, "run-benchmarks").exits(1).log();
        assert_eq!(act.github.writes()[0], "DELETE /repos/acme/demo/issues/1/labels/run-benchmarks");
        assert!(matches!(&act.github.comments(1)[..], [only] if only.contains("1 regressed")), "{log}");
        assert!(matches!(&slack.texts()[..], [only] if only.contains("1 regressed")), "{log}");
        pipeline.assert_stopped_after(1);

        let broken = act.update_pull_request(&[("seconds", "broken")]);
        let log = pipeline.label(&broken, "run-benchmarks").exits(1).log();
        assert!(matches!(&act.github.comments(1)[..], [only] if only.contains("1 failed")), "{log}");
        assert!(matches!(&slack.texts()[..], [_, last] if last.contains("1 failed")), "{log}");
        pipeline.assert_stopped_after(2);
        assert_eq!(reports.git(&["branch", "--list", "bench-data"]), "");

        pipeline.label(&broken, "run-benchmarks").arg("--job=start").exits(0);
        assert_eq!(services.world().cloud.states(), ["running"]);
        account::sweep(act, services, &services.aws_url);
        pipeline.assert_stopped_after(3);

        services.world().cloud.fail(&["StartInstances"], 1, Refuse(403, "UnauthorizedOperation"));
        let log = pipeline.label(&broken, "run-benchmarks").exits(1).log();
        assert!(matches!(&act.github.comments(1)[..], [only] if only.contains("got no machine")), "{log}");
        pipeline.assert_stopped_after(4);
        account::assert_runners_were_managed_with_their_own_token(act);
    });
}

#[test]
#[ignore = "needs act"]
fn a_push_to_a_release_branch_is_recorded_in_the_reports_repository() {
    act::isolated(|| {
        let repo = example("deep-lake");
        let pipeline = Pipeline::new(&repo);
        repo.git(&["switch", "--quiet", "--create", "release/1.0"]);
        let (git_ref, before, sha) = ("refs/heads/release/1.0", repo.head(), repo.commit(&[("seconds", "50")]));
        let payload = json!({"ref": git_ref, "before": before, "after": sha});

        let log = pipeline.run(&Event { name: "push", git_ref: git_ref.into(), sha, payload }).exits(0).log();
        assert!(matches!(&pipeline.slack.texts()[..], [only] if only.contains("1 improved")), "{log}");
        let recorded = pipeline.reports.git(&["grep", "--no-color", "-h", "test_read", "bench-data"]);
        assert!(recorded.contains("release/1.0") && recorded.contains(&repo.head()), "{recorded}");
        assert_eq!(repo.git(&["branch", "--list", "bench-data"]), "");
        pipeline.assert_stopped_after(1);
    });
}
