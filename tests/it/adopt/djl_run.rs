//! DJL templates run end to end. A small Python server stands in for DJL Serving, and a shell script for awscurl.

use std::fs;

use serde_json::{Value, json};

use super::write_program;
use crate::support::{Exits, Repo, rig};

/// Answers with the number in the model's properties, plus one from its environment. `/fail` gives 500.
const SERVER: &str = r#"
import http.server, os
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(500 if self.path == "/fail" else 200)
        self.end_headers()
        speed = int(open("/opt/ml/model/test/serving.properties").read().split("=")[1])
        self.wfile.write(b"%d" % (speed + int(os.environ["BONUS"])))
with open("/opt/djl/logs/serving.log", "a") as log:
    log.write("started, writable=%s\n" % os.access("/opt/ml/model", os.W_OK))
http.server.HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
"#;

/// `awscurl CLIENTS URL [--json-path FILE]`. Like the real one, it exits with 0 whatever the server answered.
const CLIENT: &str = r#"#!/bin/bash
speed=$(curl -fs "$2") && failed=0 || failed=10
tps=$(( ${speed:-1} * $1 ))
if [ -z "$4" ]; then
  printf 'Total time: 9.00 ms.\nNon 200 responses: %s, error rate: %s0.00\nTotal requests: 10\n' $failed $failed
  printf 'TPS: %s.00/s\nP50: 900.00 ms.\nTTFB_P50: 30.00 ms.\n' $tps
else
  echo "{\"totalTimeMills\": 9, \"totalRequests\": 10, \"failedRequests\": $failed, \"tps\": $tps,
         \"p50Latency\": 900, \"p50TimeToFirstByte\": 30}" > "$4"
fi
"#;

struct Rig {
    repo: Repo,
    image: String,
    port: u16,
}

impl Rig {
    fn new() -> Self {
        let (image, port) = (format!("bench-test/djl:{}", rig::unique()), rig::free_port());
        let shared = format!("service: {{ready: {{http: 'http://127.0.0.1:{port}/ping'}}, env: {{PORT: {port}}}}}");
        let repo = Repo::with(&[(".github/bench.yaml", "djl: {extends: djl.yaml}"), ("djl.yaml", &shared)]);
        write_program(&repo, "awscurl", CLIENT);
        let container =
            repo.program("docker").args(["create", rig::DEBIAN_IMAGE, "python3", "-c", SERVER]).exits(0).stdout;
        repo.program("docker").args(["commit", container.trim(), &image]).exits(0);
        repo.program("docker").args(["rm", container.trim()]).exits(0);
        Self { repo, image, port }
    }

    fn test(&self, name: &str, path: &str, flags: &str) -> String {
        format!(
            "[test_name]\n{name}\n[vars]\nSPEED={{100}}\n[benchmark_vars]\nCLIENTS=[1..3]\n[container]\nreplaced\n\
             [serving_properties]\nspeed=$SPEED\n[env]\nBONUS=5\n[aws_curl]\n./awscurl $CLIENTS \\\n\
             http://127.0.0.1:{}/{path} {flags}\n",
            self.port
        )
    }

    fn result(&self, name: &str) -> Value {
        let folders = fs::read_dir(self.repo.root.join("bench-results")).unwrap().flatten();
        let id = folders.map(|folder| folder.file_name().into_string().unwrap()).find(|id| id.starts_with(name));
        self.repo.result(&id.unwrap())
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.repo.program("docker").args(["rmi", &self.image]).output();
    }
}

fn values(result: &Value, metric: &str) -> Value {
    let metrics = result["metrics"].as_array().unwrap().iter().filter(|found| found["name"] == metric);
    metrics.map(|found| found["value"].clone()).collect()
}

#[test]
#[ignore = "needs docker"]
fn a_template_runs_its_cases_against_one_server_and_a_run_of_errors_is_invalid() {
    rig::require("docker");
    let rig = Rig::new();
    let tests = [
        rig.test("saved", "invocations", "--json-path benchmark_result.json"),
        rig.test("elsewhere", "invocations", "--json-path \"$TMPDIR/c$CLIENTS.json\""),
        rig.test("printed", "invocations", ""),
        rig.test("errors", "fail", "--json-path benchmark_result.json"),
    ];
    rig.repo.write("t.txt", tests.concat());
    rig.repo.bench(&["run", "t.txt", "--image", &rig.image]).exits(1);

    for result in ["saved", "elsewhere", "printed"].map(|name| rig.result(name)) {
        assert_eq!(result["status"], "passed", "{result}");
        assert_eq!(values(&result, "request-throughput"), json!([105.0, 210.0]));
        assert_eq!(
            [values(&result, "median-latency"), values(&result, "median-ttfb")],
            [json!([0.9, 0.9]), json!([0.03, 0.03])]
        );
    }
    assert_eq!(rig.result("errors")["status"], "invalid");
    let kept = rig.repo.root.join("bench-results").join(rig.result("saved")["id"].as_str().unwrap());
    assert_eq!(rig.repo.read(kept.join("artifacts/logs/serving.log")), "started, writable=False\n");
    assert_eq!(
        rig.repo.program("docker").args(["ps", "-aq", "--filter", &format!("ancestor={}", rig.image)]).exits(0).stdout,
        ""
    );
}
