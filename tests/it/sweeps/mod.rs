//! Sweeps against a server.

mod confirming;
mod files;
#[cfg(target_os = "linux")]
mod gpus;
mod phases;
mod search;
mod sharing;
mod surviving;
mod views;

use serde_json::Value;

use crate::support::Repo;

/// The start of a benchmark file whose service is `server.py`. It ends inside `service`, so more keys can follow.
const SERVICE: &str = r#"
results: {pattern: 'latency=(?<latency>\S+) rate=(?<rate>\S+)'}
env: {GET: 'curl -fsS --noproxy 127.0.0.1'}
service:
  run: exec python3 server.py $BENCH_PORT
  ready: {http: "http://127.0.0.1:$BENCH_PORT/health"}
"#;

const CLIENT: &str = "$GET 127.0.0.1:$BENCH_PORT/load/{{ clients }}";

/// A repository with a benchmark `a`, in whose `keys` the word `CLIENT` asks for one load.
fn serving(keys: &str) -> Repo {
    let benchmark = format!("{SERVICE}{}", keys.replace("CLIENT", CLIENT));
    Repo::with(&[("benchmarks/a.yaml", &benchmark), ("server.py", include_str!("server.py"))])
}

fn upset(repo: &Repo, event: &str) {
    repo.write(repo.beside(event), "");
}

/// Returns what the servers of `side` have been asked, with spaces between.
fn trace(repo: &Repo, side: &str) -> String {
    let all = repo.read("../trace");
    Vec::from_iter(all.lines().filter_map(|line| line.strip_prefix(side)?.strip_prefix(' '))).join(" ")
}

/// Returns each case's status and attempts, like `passed:1`.
fn outcomes(result: &Value) -> String {
    let each = |case: &Value| format!("{}:{}", case["status"].as_str().unwrap(), case["attempts"]);
    Vec::from_iter(result["cases"].as_array().unwrap().iter().map(each)).join(" ")
}

/// Returns `field` of each metric of this name.
fn of_metrics(result: &Value, name: &str, field: &str) -> Value {
    result["metrics"].as_array().unwrap().iter().filter(|it| it["name"] == name).map(|it| it[field].clone()).collect()
}
