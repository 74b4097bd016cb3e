//! Tables, curves and dollars.

use crate::support::{Exits, Repo};

const SWEEP: &str = r#"
matrix: {engine: [vllm, '<b>&co'], tp: [2]}
env: {SPEED: "{{ 1 if engine == 'vllm' else 2 }}"}
phases:
  - name: speed
    cases: {clients: [16, 4]}
    run: echo rate=$(({{ clients }} * SPEED * $(cat pace))) wait={{ clients }}ms other=1
    results: {pattern: 'rate=(?<rate>\S+) wait=(?<wait>\S+) other=(?<other>\S+)'}
metrics:
  rate: {unit: tok/s, exact: true, gate: true}
views:
  - table: {metric: speed/rate, rows: clients, columns: engine, relative-to: vllm}
  - curve: {x: speed/wait, y: speed/rate, along: clients, lines: [engine, tp]}
"#;

#[test]
fn a_table_takes_the_place_of_the_long_ones_and_a_curve_is_among_the_results_and_in_the_dashboard() {
    let repo = Repo::with(&[("benchmarks/a.yaml", SWEEP), ("pace", "100")]);
    repo.commit(&[("pace", "101")]);
    repo.bench(&["run", "--all", "--base=HEAD~1"]).exits(0).never_says("speed/other (");
    let summary = repo.read("bench-results/summary.md");
    let table = Vec::from_iter(summary.lines().skip_while(|line| !line.starts_with("**a**: ")).take(8)).join("\n");
    insta::assert_snapshot!(table);
    assert!(!summary.contains("speed/other"), "{summary}");

    let svg = repo.read("bench-results/a-speed-rate-against-speed-wait.svg");
    assert!(svg.contains("vllm, tp=2, base, clients=4: 400 tok&#x2f;s at 4.00 ms") && !svg.contains("<b>"), "{svg}");
    repo.program("python3")
        .args(["-c", "import sys, xml.dom.minidom as xml; xml.parseString(sys.argv[1])", &svg])
        .exits(0);

    repo.bench(&["report", "--record=history"]).exits(0).says("(2.00×)");
    repo.bench(&["history", "site", "site"]).exits(0);
    assert_eq!(repo.read("site/index.html").matches("data:image/svg+xml;base64,").count(), 1);
}

#[test]
fn a_view_of_the_project_spans_benchmarks_and_no_value_hides_another() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "views: [{table: {metric: t, columns: runner}}]"),
        (
            "benchmarks/a.yaml",
            "runner: big\ncases: {n: [1, 2]}\nrun: echo t={{ n }}s\nresults: {pattern: 't=(?<t>.+)'}",
        ),
        ("benchmarks/b.yaml", "runner: small\nrun: echo t=9s\nresults: {pattern: 't=(?<t>.+)'}"),
    ]);
    repo.bench(&["run"]).exits(0);
    let rows = "| n | big | small |\n|:--|--:|--:|\n| 1 | 1.00 s |  |\n| 2 | 2.00 s |  |\n| – |  | 9.00 s |";
    repo.bench(&["report"]).exits(0).says(rows);
}

#[test]
fn a_mistake_in_a_view_is_found_before_anything_runs() {
    for (from, to, words) in [
        ("rows: clients", "rows: client", "did you mean `clients`?"),
        ("x: speed/wait", "x: speed/waid", "did you mean `wait`?"),
        ("  - curve", "    curve", "one `table` or one `curve`"),
        ("relative-to", "relativ-to", "did you mean `relative-to`?"),
    ] {
        crate::running::one(&SWEEP.replace(from, to)).bench(&["check"]).exits(2).says(words);
    }
}

#[test]
fn a_price_gives_the_cost_of_a_check_and_from_history_that_of_a_plan() {
    let repo = Repo::with(&[
        (".github/bench.yaml", "runners: {default: {price: $7200/h}}"),
        ("benchmarks/a.yaml", "run: sleep 0.1\nmetrics: {dollars: {value: '{{ price * time / 3600 }}'}}"),
    ]);
    repo.bench(&["plan"]).exits(0).says("No recorded run tells");
    let log = repo.bench(&["run"]).exits(0).log();
    let result = repo.result("a");
    let [cost, seconds] = ["cost", "seconds"].map(|key| result[key].as_f64().unwrap());
    let [time, dollars] =
        ["time", "dollars"].map(|name| super::of_metrics(&result, name, "value")[0].as_f64().unwrap());
    assert!((cost / seconds - 2.0).abs() < 1e-9 && (dollars / time - 2.0).abs() < 1e-9);
    assert!(log.contains(&format!("The check cost ${cost:.2}.")), "{log}");
    repo.bench(&["report", "--record=history"]).exits(0).says("The check cost $");
    repo.bench(&["plan"]).exits(0).says(&format!("likely to cost ${cost:.2}."));
}
