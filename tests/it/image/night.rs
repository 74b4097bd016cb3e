//! Whole nights, job by job as examples/nightly-image has them.

use std::fs;

use serde_json::Value;

use super::{
    Project, dockerfile,
    registry::{PASSWORD, Registry},
    require_engine_and_registry,
};
use crate::{
    report::{mailpit::Mailpit, moto::S3},
    support::{Exits, Repo, github::FakeGitHub, rig},
};

const SETTINGS: &str = "context: stack\ntest: test -s /opt/stack/bench\nmanifest: /opt/stack/versions.txt";
const TELLING: &str = "record: {bucket: 's3://reports/stack'}
notify:
  issue: {labels: benchmark}
  email: {on: always, to: perf@example.test, attach: [summary.md, versions.txt]}
";
const BENCHMARK: &str = "tags: [nightly]
container: stack:nightly
run: sh /opt/stack/bench
results: json
warmup: 0
metrics:
  throughput: {min: 1500 tok/s}
";

struct Team {
    project: Project,
    registry: Registry,
    github: FakeGitHub,
    mailpit: Mailpit,
    s3: S3,
    /// Holds the history branch.
    _origin: Repo,
}

#[derive(Debug)]
struct Night {
    /// `None` if it was never staged.
    digest: Option<String>,
    mail: Value,
}

impl Team {
    fn start() -> Self {
        let (registry, origin) = (Registry::start(), Repo::new());
        let files = [
            ("stack/Dockerfile", &*dockerfile(&registry.host, "COPY bench versions.txt /opt/stack/")),
            ("benchmarks/decode.yaml", BENCHMARK),
        ];
        let project = Project::new(&registry.host, SETTINGS, &files);
        project.repo.commit(&[(".github/bench.yaml", &(project.repo.read(".github/bench.yaml") + TELLING))]);
        origin.git(&["config", "core.bare", "true"]);
        project.repo.git(&["remote", "add", "origin", &origin.root.join(".git").to_string_lossy()]);
        Self {
            project,
            registry,
            github: FakeGitHub::start(),
            mailpit: Mailpit::with_starttls(),
            s3: S3::start(),
            _origin: origin,
        }
    }

    fn release(&self, version: &str, bench: &str) {
        self.project.repo.write("stack/versions.txt", version);
        self.project.repo.write("stack/bench", bench);
        self.project.repo.git(&["add", "--all"]);
        self.project.repo.git(&["commit", "--quiet", "--message", &format!("Release {version}")]);
        self.github.data().commits.push((self.project.repo.head(), format!("Release {version}")));
        self.project.repo.git(&["push", "--quiet", "origin", "main"]);
    }

    /// `exit` is that of each step which judges the image.
    fn night(&self, run: u64, exit: i32) -> Night {
        let (project, repo) = (&self.project, &self.project.repo);
        let (results, artifacts) = (repo.root.join("bench-results"), repo.beside(&format!("artifacts-{run}")));
        fs::create_dir(&artifacts).unwrap();
        let upload = |name: &str| fs::rename(&results, artifacts.join(format!("bench-{name}"))).unwrap();

        let staging = project.step(run, &["image", "stage"]).output().unwrap();
        let image = repo.outputs().remove("image");
        assert_eq!(String::from_utf8_lossy(&staging.stdout).trim_end(), image.as_deref().unwrap_or_default());
        assert_eq!(staging.status.code(), Some(if image.is_some() { 0 } else { exit }), "{staging:?}");
        assert_eq!(repo.git(&["status", "--porcelain"]), "");
        upload("_image");
        let mut with_plan = Vec::new();
        if let Some(image) = &image {
            project.step(run, &["plan", "--tag", "nightly", "--image", image]).exits(0);
            let outputs = repo.outputs();
            with_plan.push(format!("--plan={}", outputs["plan"]));
            for entry in serde_json::from_str::<Value>(&outputs["matrix"]).unwrap()["include"].as_array().unwrap() {
                project.step(run, &["run", "--job", &entry.to_string()]).exits(exit);
                upload(entry["id"].as_str().unwrap());
            }
        }

        fs::rename(&artifacts, &results).unwrap();
        if image.is_some() {
            project.step(run, &["image", "promote"]).args(&with_plan).exits(exit);
        }
        let mut report = project.step(run, &["report", "--record=history", "--record=bucket"]);
        report.args(&with_plan).envs(self.github.env()).envs(self.mailpit.env()).envs(self.s3.env()).exits(exit);
        project.step(run, &["image", "discard"]).exits(0);
        fs::remove_dir_all(&results).unwrap();

        let mut messages = self.mailpit.messages();
        assert_eq!(messages.len() as u64, run, "one e-mail a night");
        Night { digest: image.map(|image| image.split_once('@').unwrap().1.to_owned()), mail: messages.pop().unwrap() }
    }

    fn issues(&self) -> Vec<(String, String)> {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        self.github.issues().iter().map(|issue| (text(&issue["state"]), text(&issue["body"]))).collect()
    }

    #[track_caller]
    fn has_one_open_issue_that_says(&self, parts: &[&str]) {
        let [(state, body)] = &self.issues()[..] else { panic!("{:?}", self.issues()) };
        assert!(state == "open" && parts.iter().all(|part| body.contains(part)), "{state}: {body}");
    }

    /// `nightly` and a dated tag are on the night's image, and no run has left its tag.
    #[track_caller]
    fn has_promoted(&self, night: &Night) {
        let tags = self.registry.tags();
        assert!(night.digest.is_some() && tags.iter().all(|tag| tag.starts_with("nightly")), "{tags:?}");
        let dated = tags.last().filter(|tag| tag.len() == "nightly-YYYYMMDD".len()).unwrap();
        assert_eq!([&self.registry.digest("nightly"), &self.registry.digest(dated)], [&night.digest; 2]);
    }
}

fn measures(throughput: u32) -> String {
    format!(r#"echo '[{{"name": "throughput", "value": {throughput}, "unit": "tok/s", "better": "higher"}}]'"#)
}

#[test]
#[ignore = "needs docker, mailpit, registry, moto"]
fn only_a_good_night_moves_nightly_and_people_hear_of_each() {
    require_engine_and_registry();
    rig::require("mailpit");
    rig::require("moto");
    let team = Team::start();
    let is_gone = |night: &Night| team.registry.digest(night.digest.as_ref().unwrap()).is_none();

    team.release("1.0", &measures(1600));
    let good = team.night(1, 0);
    team.has_promoted(&good);
    let attachments = team.mailpit.attachments(&good.mail);
    assert!(attachments.contains(&("versions.txt".into(), "1.0".into())), "{attachments:?}");
    assert!(
        attachments.iter().any(|(name, text)| name == "summary.md" && text.contains("1.60k tok/s")),
        "{attachments:?}"
    );
    let kept = format!("stack/{}/1-1/", team.project.repo.head());
    let keys = team.s3.keys();
    assert!(keys.contains(&format!("{kept}decode/result.json")), "{keys:?}");
    assert_eq!(team.s3.read(&format!("{kept}_image/manifest/versions.txt")), b"1.0");
    assert_eq!(team.issues(), []);

    team.release("1.1", &measures(1400));
    let slow = team.night(2, 1);
    team.has_promoted(&good);
    assert!(is_gone(&slow) && slow.mail["Subject"].as_str().unwrap().contains("out of bounds"), "{slow:?}");
    team.has_one_open_issue_that_says(&["out of bounds", "Release 1.1"]);

    team.release("1.2", &format!("{}\necho out of memory >&2; exit 137", measures(1600)));
    let crashed = team.night(3, 1);
    team.has_promoted(&good);
    assert!(is_gone(&crashed), "{crashed:?}");
    team.has_one_open_issue_that_says(&["failed", "Release 1.1", "Release 1.2"]);

    team.release("1.3", "");
    assert_eq!(team.night(4, 1).digest, None);
    team.has_promoted(&good);
    team.has_one_open_issue_that_says(&["the smoke test", "Release 1.3"]);

    team.release("1.4", &measures(1610));
    let mended = team.night(5, 0);
    team.has_promoted(&mended);
    assert_ne!(mended.digest, good.digest);
    assert_eq!(Vec::from_iter(team.issues().into_iter().map(|(state, _)| state)), ["closed"]);
    assert!(keys.iter().all(|key| !String::from_utf8_lossy(&team.s3.read(key)).contains(PASSWORD)));

    // Nothing has changed, so the build's cache gives the promoted image again.
    assert_eq!(Some(team.project.stage(6, &[])), mended.digest);
    team.project.step(6, &["image", "discard"]).exits(0).says("kept the image");
    team.has_promoted(&mended);
}
