//! examples/jetstream and examples/nightly-image, under `act`.

use std::{
    fs, io,
    os::unix::process::parent_id,
    path::{Path, PathBuf},
};

use serde_json::json;
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    runtime::Runtime,
};
use walkdir::WalkDir;

use super::{
    Project, dockerfile,
    login::store_login,
    registry::{Api, NAME, PASSWORD, Registry, USER},
    require_engine_and_registry,
};
use crate::{
    actions::{
        act::{self, Act},
        project,
    },
    report::mailpit::{self, Mailpit},
    support::{Exits, Repo, rig},
};

/// Stands in for Python, MaxText and the TPU. Its client needs its server, in this very image.
const PYTHON: &str = r#"#!/bin/sh
case "$*" in
  *maxengine_server*) exec httpd -f -p 127.0.0.1:PORT -h /stack ;;
  *microbenchmark*) printf 'PREFILL_BUCKET_SIZE_TO_MS = {1024: 60.0}\nSYSTEM_TIME_PER_DECODE_TOKEN_MS = 0.3\n' ;;
  *benchmark_serving*)
    wget -q -O - http://127.0.0.1:PORT/manifest.txt | cmp - /stack/manifest.txt || exit 1
    printf 'Successful requests: 1000\nOutput token throughput: %s tokens/s\n' "$(cat /stack/manifest.txt)"
    echo "{'rouge1': 45.0}" ;;
esac
"#;

/// The engine is outside the test's network namespace, and must find the registry at the same address as the steps
/// do. So the registry runs outside, and a socket in this folder carries the steps' requests to it.
fn meeting_place(outer_process: u32) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{outer_process}", std::thread::current().name().unwrap()))
}

async fn carry_to_registry(listener: UnixListener, host: String) -> io::Result<()> {
    loop {
        let (mut near, mut far) = (listener.accept().await?.0, TcpStream::connect(&host).await?);
        tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
    }
}

async fn carry_to_socket(listener: TcpListener, socket: PathBuf) -> io::Result<()> {
    loop {
        let (mut near, mut far) = (listener.accept().await?.0, UnixStream::connect(&socket).await?);
        tokio::spawn(async move { copy_bidirectional(&mut near, &mut far).await });
    }
}

/// The example's files, with each of `swaps` made at least once.
fn example(name: &str, swaps: &[(&str, &str)]) -> Repo {
    let (repo, folder) = (Repo::with(&[]), project().join("examples").join(name));
    let mut unused = swaps.to_vec();
    for file in WalkDir::new(&folder).into_iter().flatten().filter(|entry| entry.file_type().is_file()) {
        let text = fs::read_to_string(file.path()).unwrap();
        unused.retain(|(real, _)| !text.contains(real));
        let text = swaps.iter().fold(text, |text, (real, local)| text.replace(real, local));
        repo.write(file.path().strip_prefix(&folder).unwrap(), text);
    }
    assert_eq!(unused, []);
    repo
}

#[test]
fn the_examples_are_valid_as_they_stand() {
    for (name, count) in [("jetstream", 5), ("nightly-image", 1)] {
        let repo = example(name, &[]);
        repo.commit(&[]);
        let plan = repo.bench(&["plan", "--all", "--json"]).exits(0).json();
        assert_eq!(plan["benchmarks"].as_array().unwrap().len(), count);
    }
}

#[test]
#[ignore = "needs docker, act, mailpit, registry"]
fn one_job_promotes_a_good_night_and_reports_a_bad_one() {
    isolated_with_a_registry(two_nights_in_one_job);
}

#[test]
#[ignore = "needs docker, act, mailpit, registry"]
fn several_jobs_promote_a_good_night_and_report_a_bad_one() {
    isolated_with_a_registry(|registry, _| two_nights_in_several_jobs(registry));
}

/// `test` also gets a port that is free on the engine's network.
fn isolated_with_a_registry(test: impl FnOnce(&Api, &str)) {
    require_engine_and_registry();
    rig::require("mailpit");
    let runtime = Runtime::new().unwrap();
    let outside = (!meeting_place(parent_id()).exists()).then(|| {
        let (registry, place) = (Registry::start(), meeting_place(std::process::id()));
        fs::create_dir_all(&place).unwrap();
        let socket = registry.folder.path().join("socket");
        fs::write(place.join("addresses"), json!([registry.host, socket, rig::free_port().to_string()]).to_string())
            .unwrap();
        let listener = runtime.block_on(async { UnixListener::bind(socket) }).unwrap();
        runtime.spawn(carry_to_registry(listener, registry.host.clone()));
        (registry, place)
    });
    act::isolated(|| {
        let addresses = fs::read(meeting_place(parent_id()).join("addresses")).unwrap();
        let [host, socket, port]: [String; 3] = serde_json::from_slice(&addresses).unwrap();
        runtime.spawn(carry_to_socket(runtime.block_on(TcpListener::bind(&host)).unwrap(), socket.into()));
        test(&Api { host }, &port);
    });
    if let Some((_, place)) = outside {
        fs::remove_dir_all(place).unwrap();
    }
}

fn two_nights_in_one_job(registry: &Api, port: &str) {
    let (mailpit, bucket) = (Mailpit::with_implicit_tls(), tempfile::tempdir().unwrap());
    let [_, (_, smtp_port), _, _, (_, certificate)] = mailpit.env();
    let repository = format!("{}/{NAME}", registry.host);
    let repo = example(
        "jetstream",
        &[
            ("us-docker.pkg.dev/my-project/inference/stack", &repository),
            ("gs://my-bucket/stack", &bucket.path().to_string_lossy()),
            ("smtp.example.com", "127.0.0.1"),
            ("port: 465", &format!("port: {smtp_port}\n    tls: implicit")),
            ("  pull: true\n", "  build-network: none\n"),
            ("devices: tpu", "network: host"),
            ("100g", "1m"),
            // The steps cannot see the host's ports from their namespace, so the client's container asks.
            ("tcp: 9000", &format!("run: 'wget -q -O /dev/null http://127.0.0.1:{port}/manifest.txt'")),
        ],
    );
    let steps = "COPY python /bin/\nCOPY manifest.txt /stack/\nRUN chmod +x /bin/python";
    repo.write("stack/Dockerfile", dockerfile(&registry.host, steps));
    repo.write("stack/python", PYTHON.replace("PORT", port));
    store_login(&repo, &registry.host, PASSWORD);
    let project = Project { repo, repository };
    let act = Act::new(&project.repo);
    let night = |throughput: &str, exit| {
        project.repo.commit(&[("stack/manifest.txt", throughput)]);
        let secrets = [("SMTP_USERNAME", mailpit::USERNAME), ("SMTP_PASSWORD", mailpit::PASSWORD)];
        let mut command = act.command(&act.on_main("schedule", json!({})));
        command.args(secrets.map(|(name, value)| format!("--secret={name}={value}")));
        command.arg(format!("--env=SSL_CERT_FILE={certificate}")).exits(exit);
        (registry.tags(), registry.digest("nightly"))
    };

    let promoted = night("1500", 0);
    assert!(promoted.0.len() == 2 && promoted.1.is_some() && act.github.issues().is_empty(), "{promoted:?}");
    let attached = Vec::from_iter(mailpit.attachments(&mailpit.messages()[0]).into_iter().map(|(name, _)| name));
    assert_eq!(attached.iter().filter(|name| name.ends_with("report.txt")).count(), 5, "{attached:?}");
    assert!(
        ["manifest.txt", "_golden.yaml"].iter().all(|end| attached.iter().any(|name| name.ends_with(end))),
        "{attached:?}"
    );

    assert_eq!(night("1200", 1), promoted);
    let [issue] = act.github.issues().try_into().unwrap();
    assert!(issue["body"].as_str().unwrap().contains("below the minimum of 1.40k tok/s"), "{issue}");
    assert_eq!(mailpit.messages().len(), 2);
    assert_eq!(fs::read_to_string(bucket.path().join("manifest.txt")).unwrap(), "1500");
}

fn two_nights_in_several_jobs(registry: &Api) {
    let (mailpit, bucket) = (Mailpit::with_starttls(), tempfile::tempdir().unwrap());
    let [_, (_, smtp_port), _, _, (_, certificate)] = mailpit.env();
    let repository = format!("{}/{NAME}", registry.host);
    let repo = example(
        "nightly-image",
        &[
            ("registry.example.com/team/stack", &repository),
            ("nightly-robot", USER),
            ("s3://reports/stack", &bucket.path().to_string_lossy()),
            ("smtp.example.com", "127.0.0.1"),
            ("  context: stack\n", "  context: stack\n  build-network: none\n"),
            ("python -c 'import stack'", "test -x /bin/stack-bench"),
            ("run: nvidia-smi", "run: 'true'"),
            (", devices: nvidia", ""),
        ],
    );
    let steps = "ARG VERSION\nCOPY stack-bench /bin/\nCOPY versions.txt /opt/\nRUN chmod +x /bin/stack-bench";
    repo.write("stack/Dockerfile", dockerfile(&registry.host, steps));
    let figure = r#"[{\"name\": \"throughput\", \"value\": $(cat /opt/versions.txt), \"unit\": \"tok/s\"}]"#;
    repo.write("stack/stack-bench", format!("#!/bin/sh\necho \"{figure}\""));
    let project = Project { repo, repository };
    let act = Act::new(&project.repo).with_label("gpu");
    let night = |throughput: &str, exit| {
        project.repo.commit(&[("stack/versions.txt", throughput)]);
        let secrets = [
            ("REGISTRY_PASSWORD", PASSWORD),
            ("SMTP_USERNAME", mailpit::USERNAME),
            ("SMTP_PASSWORD", mailpit::PASSWORD),
        ];
        let mut command = act.command(&act.on_main("schedule", json!({})));
        command.args(secrets.map(|(name, value)| format!("--secret={name}={value}")));
        command.args([format!("--env=SSL_CERT_FILE={certificate}"), format!("--env=SMTP_PORT={smtp_port}")]);
        // Nothing here asks AWS: a folder stands for the bucket.
        command.args(["--var=BENCH_AWS_ROLE=role", "--env=AWS_ENDPOINT_URL=http://127.0.0.1:1"]).exits(exit);
        (registry.tags(), registry.digest("nightly"))
    };

    let promoted = night("1500", 0);
    assert!(promoted.0.len() == 2 && promoted.1.is_some() && act.github.issues().is_empty(), "{promoted:?}");
    assert!(bucket.path().join(project.repo.head()).is_dir());
    project.repo.git(&["rev-parse", "--verify", "bench-data"]);

    assert_eq!(night("1200", 1), promoted, "the bad night's image is discarded");
    let [issue] = act.github.issues().try_into().unwrap();
    assert!(issue["body"].as_str().unwrap().contains("below the minimum of 1.50k tok/s"), "{issue}");
    assert_eq!(mailpit.messages().len(), 2);
}
