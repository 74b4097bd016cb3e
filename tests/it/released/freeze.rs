//! Has a released binary write the folder that the other tests here read. `tests/released/freeze` starts it.

use std::{
    collections::BTreeMap,
    env, fs,
    path::{Path, PathBuf},
};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Release,
    calls::Calls,
    demo::{Answer, Call, Demo, HOME, SLURM_STATE},
    files_below,
    interface::{ACTIONS, SCHEMAS, help_pages},
    plans, posts, tickets,
};
use crate::{
    slurm::cluster::Cluster,
    support::{Exits, Repo, github::FakeGitHub, rig},
};

/// Milliseconds at each commit of `main`, with one step.
const COSTS: [u32; 11] = [100, 101, 99, 100, 100, 150, 151, 149, 150, 150, 151];

/// What is run and recorded at each of those commits.
const SERIES: [(&str, &str); 5] = [
    ("plain", "run benchmarks/plain.yaml"),
    ("matrix", "run benchmarks/grid.yaml"),
    ("cases", "run benchmarks/cases.yaml"),
    ("set", "run benchmarks/plain.yaml --set level=3"),
    ("from", "run --from cost.json --name output"),
];

const COSTED: &str = "run: cat cost.json\nresults: json";

/// Reports the names of the variables that scripts get, and the values of those that hold no path.
const VARIABLES: &str = r#"report: variables.md
setup: |
  env | sed -n 's/^\(BENCH_[A-Z_]*\)=.*/\1/p' | sort > variables.md
  echo "$BENCH_ID $BENCH_SIDE $BENCH_COMMIT $BENCH_PULL_REQUEST" >> variables.md
  echo kept > "$BENCH_OUTPUT/file""#;

fn cost(milliseconds: u32) -> String {
    json!([{"name": "cost", "value": milliseconds, "unit": "ms"}]).to_string()
}

/// A benchmark for each series, status and verdict. `feature` then doubles the cost.
fn benchmarks() -> Vec<(&'static str, String)> {
    let recorded = |keys: &str| format!("tags: recorded\ncompare: history\n{COSTED}\n{keys}");
    let judged = |keys: &str| format!("tags: outcomes\n{keys}");
    let on_slurm = |keys: &str| format!("tags: cluster\nslurm: {{}}\n{keys}");
    vec![
        ("plain", recorded(&format!("vars: {{level: 1}}\ninfo: {{level: '{{{{ level }}}}'}}\n{VARIABLES}"))),
        ("grid", recorded("matrix: {size: [1, 2], mode: [fast]}")),
        ("cases", recorded("cases: {clients: [1, 8]}\nrepeat: 2")),
        ("slower", judged(COSTED)),
        ("better", judged(&format!("{COSTED}\nmetrics: {{cost: {{better: higher}}}}"))),
        ("steady", judged(&format!("run: echo '{}'\nresults: json\nsetup: sleep 600 &", cost(5)))),
        ("rewritten", judged(COSTED)),
        ("hurried", judged(&format!("{COSTED}\ncompare: paired\nbudget: 1ms"))),
        ("bounded", judged(&format!("{COSTED}\ncompare: none\nmetrics: {{cost: {{max: 1ms}}}}"))),
        ("timed", judged("run: 'true'\ncompare: none")),
        ("failing", judged("run: echo why; false\ncompare: none")),
        ("garbled", judged("run: echo no numbers\nresults: json\ncompare: none")),
        ("endless", judged("run: sleep 600\ntimeout: 1s\ncompare: none")),
        ("interrupted", "run: kill -TERM $PPID; sleep 600\ncompare: none".to_owned()),
        ("alarm", "run: test ! -e broken\ncompare: none".to_owned()),
        ("cluster-history", on_slurm(&format!("{COSTED}\ncompare: history\n{VARIABLES}"))),
        ("cluster-paired", on_slurm(&format!("{COSTED}\ncompare: paired"))),
        ("cluster-failing", on_slurm("run: echo why; false\ncompare: none")),
    ]
}

struct Freezer {
    release: Release,
    demo: Demo,
    calls: Calls,
    plans: BTreeMap<String, String>,
}

#[test]
#[ignore = "needs docker, slurm; it writes a new release's folder"]
fn freeze_a_release() {
    let [binary, source, folder] = ["BINARY", "SOURCE", "FOLDER"]
        .map(|name| PathBuf::from(env::var_os(format!("BENCH_FREEZE_{name}")).expect("run tests/released/freeze")));
    fs::create_dir(&folder).expect("a release is frozen only once");
    let (cluster, mut repo) = (Cluster::start(), Repo::new());
    repo.binary.clone_from(&binary);
    let plans = [("runner-start".to_owned(), plans::with_a_machine(&binary))].into();
    let mut freezer = Freezer { release: Release(folder), demo: Demo::new(repo), calls: Calls::new(), plans };

    freezer.interface(&source);
    freezer.history(&cluster);
    freezer.pull_request();
    freezer.exit_codes();
    freezer.container();
    freezer.tickets(&cluster);
    freezer.posts();
    freezer.keep_json("calls.json", &freezer.calls);
    freezer.keep_json("plans.json", &freezer.plans);
    freezer.keep("repository.fast-export", &freezer.demo.program("git").args(["fast-export", "--all"]).exits(0).stdout);
}

impl Freezer {
    fn keep(&self, path: impl AsRef<Path>, text: &str) {
        let path = self.release.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text.replace(self.demo.home(), HOME)).unwrap();
    }

    fn keep_json(&self, path: &str, value: &impl Serialize) {
        self.keep(path, &(serde_json::to_string_pretty(value).unwrap() + "\n"));
    }

    fn keep_results(&self, folder: &str) {
        let results = self.demo.root.join("bench-results");
        for path in files_below(&results).iter().filter(|path| path.ends_with("result.json")) {
            self.keep(Path::new(folder).join(path), &self.demo.read(results.join(path)));
        }
    }

    /// Keeps `call` with all that came of it. `code` guards against freezing a mistake in the call.
    #[track_caller]
    fn call(&mut self, name: &str, call: Call, code: i32) -> Answer {
        let answer = self.demo.answer(&call);
        assert_eq!(answer.code, code, "{name}");
        self.keep_results(&format!("results/{name}"));
        self.plans.extend(answer.outputs.get("plan").map(|plan| (name.to_owned(), plan.clone())));
        self.calls.insert(name.to_owned(), (call, answer.clone()));
        answer
    }

    fn interface(&self, source: &Path) {
        self.keep_json("interface/help.json", &help_pages(&self.demo, "bench-action"));
        for (action, frozen) in ACTIONS {
            self.keep(frozen, &self.demo.read(source.join(action)));
        }
        for file in SCHEMAS {
            let schema = self.demo.bench(&["schema", file]).exits(0).json();
            self.keep(format!("interface/{file}.json"), &format!("{schema}\n"));
        }
    }

    fn commit(&self, day: usize, milliseconds: u32) {
        self.demo.write("cost.json", cost(milliseconds));
        self.demo.git(&["add", "--all"]);
        let date = format!("2025-01-{day:02}T12:00:00Z");
        let mut commit = self.demo.program("git");
        commit.args(["commit", "--quiet", "--allow-empty", "--message", &format!("Cost {milliseconds} ms")]);
        commit.envs([("GIT_AUTHOR_DATE", &date), ("GIT_COMMITTER_DATE", &date)]).exits(0);
    }

    fn history(&mut self, cluster: &Cluster) {
        let demo = &self.demo;
        demo.write(".gitignore", "bench-results\nvariables.md\n");
        demo.write(".github/bench.yaml", "notify: {issue: {labels: benchmark}}\n");
        benchmarks().iter().for_each(|(name, text)| demo.write(format!("benchmarks/{name}.yaml"), format!("{text}\n")));
        for (day, milliseconds) in (1..).zip(COSTS) {
            self.commit(day, milliseconds);
            for line in SERIES.map(|(_, line)| line).into_iter().chain(["run benchmarks/cluster-history.yaml"]) {
                demo.command_on(cluster, &Call::on("main", &format!("{line} --fail-on never"))).exits(0);
                demo.bench(&["report", "--record", "history", "--fail-on", "never"]).exits(0);
            }
        }
        let runs = (1..).zip(&COSTS[..5]).map(|(day, milliseconds): (u64, _)| {
            let commit = json!({"id": day.to_string().repeat(40), "timestamp": format!("2024-01-0{day}T12:00:00Z")});
            let benches: Value = cost(*milliseconds).parse().unwrap();
            let date = 1_704_024_000_000 + day * 86_400_000;
            json!({"commit": commit, "date": date, "tool": "customSmallerIsBetter", "benches": benches})
        });
        demo.write("../data.json", json!({"entries": {"Legacy": Vec::from_iter(runs)}}).to_string());
        demo.bench(&["history", "import", "../data.json"]).exits(0);
        self.keep("history.csv", &demo.bench(&["history", "export", "--to", "csv"]).exits(0).stdout);

        for (name, line) in SERIES {
            self.call(&format!("series-{name}"), Call::on("main", line), 0);
        }
        self.call("history-changes", Call::on("main", "history changes --json"), 0);
    }

    fn pull_request(&mut self) {
        self.demo.git(&["switch", "--quiet", "--create", "feature"]);
        self.demo.write("benchmarks/added.yaml", format!("tags: outcomes\n{COSTED}\n"));
        self.demo.write("benchmarks/rewritten.yaml", "tags: outcomes\nrun: cat ./cost.json\nresults: json\n");
        self.commit(COSTS.len() + 1, 300);
        let step = self.demo.on_pull_request("");
        let on = |line: &str| Call { args: shlex::split(line).unwrap(), ..step.clone() };

        self.call("outcomes", on("run --all --tag outcomes"), 1);
        self.call("cancelled", on("run benchmarks/interrupted.yaml"), 1);
        self.call("against-history", on("run --all --tag recorded"), 1);
        self.call("imported", on("run --from cost.json --name Legacy"), 0);
        self.call("from", on("run --from cost.json --name output"), 0);
        let in_other_ways = "run benchmarks/plain.yaml --runner gpu --image example.test/app:1";
        self.call("overridden", on(in_other_ways).with_file("cost.json", &cost(7)), 0);

        self.call("plan-json", on("plan --json"), 0);
        self.call("plan-on-a-laptop", Call::on("feature", "plan --json --tag recorded"), 0);
        let overridden = on("plan --json benchmarks/plain.yaml --runner gpu --instance-type g5.2xlarge --image app:1");
        self.call("plan-overridden", overridden.with_file(".github/bench.yaml", crate::ec2::scene::NEW), 0);
        let mut labeled = on("plan").with_file(".github/bench.yaml", "gate: {label: benchmark}");
        if let Some((_, payload)) = &mut labeled.event {
            (payload["action"], payload["label"]) = (json!("labeled"), json!({"name": "docs"}));
        }
        self.call("plan-idle", labeled, 0);
        let outputs = self.call("plan-output", on("plan benchmarks/plain.yaml --set level=3"), 0).outputs;
        let entry = outputs["matrix"].parse::<Value>().unwrap()["include"][0].to_string();
        self.call("matrix-entry", Call { args: vec!["run".into(), "--job".into(), entry], ..on("") }, 1);
        self.call("missing", on(&format!("report --plan {}", outputs["plan"])), 1);
    }

    /// Each exit code, and the spellings that neither the help nor the schemas list.
    fn exit_codes(&mut self) {
        let on = |line: &str| Call::on("feature", line);
        let check = |text: &str| on("check benchmarks/a.yaml").with_file("benchmarks/a.yaml", text);
        let closed_port = "remote: {allow: 'http://127.0.0.1:1/'}";
        let failed_requests = "Running 1s test @ http://127.0.0.1/\n  1 threads and 1 connections\n  \
                               Thread Stats   Avg      Stdev     Max   +/- Stdev\n    \
                               Latency     1.00ms    1.00ms   2.00ms   90.00%\n  \
                               100 requests in 1.00s, 1.00KB read\n  Non-2xx or 3xx responses: 90\n\
                               Requests/sec:    100.00\nTransfer/sec:      1.00KB\n";
        for (name, call, code) in [
            ("parse-valid", on("parse cost.json"), 0),
            ("parse-invalid", on("parse --format wrk wrk.txt").with_file("wrk.txt", failed_requests), 1),
            ("parse-nothing", on("parse .gitignore"), 2),
            ("fail-on-never", on("run benchmarks/failing.yaml --fail-on never"), 0),
            ("fail-on-failure", on("run benchmarks/slower.yaml --base main --fail-on failure"), 0),
            ("fail-on-regression", on("run benchmarks/slower.yaml --base main"), 1),
            ("fail-on-suspect", on("run --from cost.json --name Legacy --base main --fail-on suspect"), 1),
            ("unknown-flag", on("run --no-such-flag"), 2),
            ("unknown-key", check("run: 'true'\ntimout: 1s"), 2),
            ("service-down", on("check http://127.0.0.1:1/a.yaml").with_file(".github/bench.yaml", closed_port), 3),
            ("alias-cap-add", check("run: 'true'\ncontainer: {image: debian, cap-add: SYS_NICE}\nx-note: free"), 0),
            ("alias-json", on("history export --to json"), 0),
            ("alias-table", on("report --record table --help"), 0),
        ] {
            self.call(name, call, code);
        }
    }

    /// Apart from the other calls, which need no engine.
    fn container(&self) {
        rig::require("docker");
        let call = Call::on("feature", &format!("run benchmarks/boxed.yaml --image {}", rig::BUSYBOX_IMAGE));
        let call = call
            .with_file("benchmarks/boxed.yaml", &format!("container: unused\n{COSTED}\ncompare: none\n{VARIABLES}"));
        self.demo.command(&call).exits(0);
        self.keep_json("container/call.json", &call);
        self.keep_results("container");
    }

    fn tickets(&mut self, cluster: &Cluster) {
        let (demo, state) = (&self.demo, self.demo.beside(SLURM_STATE));
        demo.command_on(cluster, &demo.on_pull_request(tickets::DETACH)).exits(0);
        crate::support::wait_until("the jobs have ended", || cluster.ask("squeue", &["-h"]).is_empty());
        // All but the job's copies of the binary and of the two checkouts.
        let is_copy = |path: &Path| {
            path.iter().nth(1).is_some_and(|name| ["bench-action", "head", "base"].iter().any(|copy| name == *copy))
        };
        for path in files_below(&state).iter().filter(|path| !is_copy(path)) {
            self.keep(Path::new("slurm/state").join(path), &demo.read(state.join(path)));
        }
        demo.command_on(cluster, &demo.on_pull_request(tickets::COLLECT)).exits(0);
        self.keep_results("slurm/collected");
        self.plans.insert("collect".to_owned(), demo.outputs()["plan"].clone());
    }

    fn posts(&self) {
        let (demo, github) = (&self.demo, FakeGitHub::start());
        for line in posts::REPORTS {
            let report = demo.on_pull_request(line).with_results(&self.release, "results/outcomes");
            demo.command(&report).envs(github.env()).exits(0);
        }
        self.keep_json("comments.json", &github.comments(1));
        posts::night(demo, &github, "main~1", 5, false);
        posts::night(demo, &github, "main", 7, true);
        self.keep_json("issue.json", &github.issues()[0]);
    }
}
