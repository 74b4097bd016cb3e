//! `history import`, `export` and `changes`.

use bench_action::model::verdict::Verdict;
use serde_json::{Value, json};

use super::*;

/// A `data.js` with one run a day for each of `values`, in the suite `Parser`. The nth commit is n, repeated.
pub fn data_js(name: &str, values: &[f64]) -> String {
    let run = |(value, day): (&f64, i64)| {
        let (id, date) = (format!("{day:02}").repeat(20), 1_704_067_200_000 + day * 86_400_000);
        let commit = json!({"id": id, "timestamp": Timestamp::from_millisecond(date).unwrap(),
                            "url": format!("https://git.example.test/acme/demo/commit/{id}")});
        json!({"commit": commit, "date": date + 60_000, "tool": "customSmallerIsBetter",
               "benches": [{"name": name, "value": value, "unit": "ms"}]})
    };
    let runs: Vec<_> = values.iter().zip(1..).map(run).collect();
    format!("window.BENCHMARK_DATA = {:#}", json!({"lastUpdate": 1, "entries": {"Parser": runs}}))
}

/// Ten runs near 100 ms, and then ten near 130 ms.
pub fn stepped() -> Vec<f64> {
    (0..20).map(|day| f64::from(100 + day / 10 * 30 + day % 3 - 1)).collect()
}

pub fn imported(data: &str) -> Repo {
    let repo = Repo::with(&[]);
    repo.write(repo.beside("data.js"), data);
    repo.bench(&["history", "import", "../data.js"]).exits(0).says("--name Parser");
    repo
}

fn exported(repo: &Repo) -> String {
    repo.bench(&["history", "export"]).exits(0).stdout
}

#[test]
fn an_import_is_in_our_units_and_the_same_however_the_file_was_saved() {
    let data = data_js("parse", &[250.0, 260.0]);
    let repo = imported(&data);
    let first: Value = serde_json::from_str(exported(&repo).lines().next().unwrap()).unwrap();
    let metric = &first["metrics"][0];
    assert_eq!(json!([first["name"], first["branch"], first["commit"]]), json!(["Parser", "main", "01".repeat(20)]));
    assert_eq!(
        json!([metric["name"], metric["value"], metric["unit"], metric["better"]]),
        json!(["parse", 0.25, "s", "lower"])
    );

    let windows = format!("\u{feff}{};\n", data).replace('\n', "\r\n");
    let plain = data.trim_start_matches("window.BENCHMARK_DATA = ");
    for saved in [windows.encode_utf16().flat_map(u16::to_le_bytes).collect(), windows.into_bytes(), plain.into()] {
        repo.write("again", saved);
        repo.bench(&["history", "import", "again"]).exits(0).says("0 new runs (2 recorded before)");
    }
}

#[test]
fn a_file_that_cannot_be_imported_whole_records_nothing() {
    let (repo, data) = (Repo::with(&[]), data_js("parse", &[1.0, 2.0]));
    repo.write("good.js", &data);
    for (contents, says) in [
        (&data[..data.len() - 40], "cut short"),
        (&data.replace("customSmallerIsBetter", "abacus"), "there is no format `abacus`"),
        ("<html>", "it is not github-action-benchmark's"),
        ("", "it is not github-action-benchmark's"),
    ] {
        repo.write("bad.js", contents);
        repo.bench(&["history", "import", "good.js", "bad.js"]).exits(2).says("bad.js").says(says);
    }
    repo.bench(&["history", "changes"]).exits(0).says("No run is recorded");
}

#[test]
fn an_export_moves_the_whole_history_to_another_repository() {
    let (old, new) = (imported(&data_js("parse", &stepped())), Repo::with(&[]));
    record(&old, &[BenchResult { branch: Some("next".into()), ..run(&old.head(), 1.0) }]);
    let file = new.beside("runs.jsonl");
    old.bench(&["history", "export", "--output", file.to_str().unwrap()]).exits(0).says("21 runs");
    new.bench(&["history", "import", "../runs.jsonl"]).exits(0);
    assert_eq!((records(&new), exported(&new)), (records(&old), exported(&old)));
    assert_eq!(new.bench(&["history", "export", "--branch", "next"]).exits(0).stdout.lines().count(), 1);
}

#[test]
fn csv_keeps_text_as_text_and_numbers_as_numbers() {
    let repo = imported(&data_js("=SUM(A1,\"x\")", &[-250.0]));
    let csv = repo.bench(&["history", "export", "--to", "csv"]).exits(0).stdout;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!((rows.len(), rows[0]["metric"].as_str(), rows[0]["value"].as_str()), (1, "'=SUM(A1,\"x\")", "-0.25"));
}

#[test]
fn a_step_is_listed_with_the_commits_on_either_side() {
    let repo = imported(&data_js("parse", &stepped()));
    let table = repo.bench(&["history", "changes"]).exits(0).stdout;
    let row: Vec<_> = table.lines().skip(1).flat_map(str::split_whitespace).collect();
    assert_eq!(row.join(" "), "2024-01-12 Parser parse 100 ms 130 ms +30.0% regressed 1010101..1111111");
    let steps = repo.bench(&["history", "changes", "--json"]).exits(0).json();
    assert_eq!(json!([steps[0]["from"], steps[0]["to"]]), json!(["10".repeat(20), "11".repeat(20)]));
    repo.bench(&["history", "changes", "--threshold", "50%"]).exits(0).says("No series has a step");
}

#[test]
fn imports_are_the_baseline_until_the_series_has_carried_on_elsewhere() {
    let repo = imported(&data_js("time", &[100.0, 101.0]));
    let from = BenchResult { name: "Parser".into(), workload: String::new(), ..run(&repo.head(), 0.2) };
    assert_eq!(judged(&store(&repo), from.clone(), Some(&repo.head())).trend, [0.1, 0.101]);

    record(&repo, std::slice::from_ref(&from));
    assert_eq!(judged(&store(&repo), from.clone(), None).trend, [0.1, 0.101, 0.2]);
    let elsewhere = BenchResult { runner: "lab".into(), ..from };
    assert_eq!(judged(&store(&repo), elsewhere, None).verdict, Some(Verdict::Incomparable));
}

#[test]
fn an_imported_series_carries_on_under_run_from() {
    let origin = imported(&data_js("parse", &stepped()));
    let job = origin.checkout("main");
    let measure = |milliseconds: f64, code| {
        job.write(job.beside("out.json"), json!([{"name": "parse", "value": milliseconds, "unit": "ms"}]).to_string());
        let args = ["run", "--from", "../out.json", "--name", "Parser", "--fail-on", "suspect"];
        job.step("schedule", &json!({}), &args).exits(code)
    };
    measure(160.0, 1).says("suspect").says("130 ms");
    measure(131.0, 0).says("unchanged");
    job.step("schedule", &json!({}), &["report", "--record", "history"]).exits(0);

    assert_eq!(records(&origin).len(), 21);
    origin.bench(&["history", "site", "site"]).exits(0);
    assert_eq!(origin.read("site/index.html").matches(r#""title":"Parser""#).count(), 1, "one series, not two");
}

#[test]
fn a_series_that_was_stored_without_its_package_or_case_carries_on() {
    let catch2 = include_str!("../../fixtures/formats/catch2/no-analysis.txt").replace("46.304 ns", "160 ms");
    for (tool, stored, output, name) in [
        ("go", "BenchmarkA", "pkg: app\nBenchmarkA-4 9 160000000 ns/op", "BenchmarkA (app)"),
        ("catch2", "fill", &catch2, "Strings/fill"),
    ] {
        let (scale, unit) = if tool == "go" { (1e6, "\"ns/op\"") } else { (1.0, "\"ms\"") };
        let values: Vec<_> = stepped().iter().map(|milliseconds| milliseconds * scale).collect();
        let repo = imported(&data_js(stored, &values).replace("customSmallerIsBetter", tool).replace("\"ms\"", unit));
        repo.write(repo.beside("out.txt"), output);
        repo.bench(&["run", "--from", "../out.txt", "--name", "Parser"]).exits(0).says("suspect").says("130 ms");
        repo.bench(&["report", "--record", "history"]).exits(0);
        let steps = repo.bench(&["history", "changes", "--json"]).exits(0).json();
        assert_eq!(steps[0]["metric"], name);
    }
}
