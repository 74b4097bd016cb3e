//! The history branch that a release wrote.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    demo::{Call, Demo},
    json::{assert_keeps_values, assert_same_outcomes},
    releases, results_below,
};
use crate::support::Exits;

const BRANCH: &str = "bench-data";

fn record_paths(demo: &Demo) -> BTreeSet<String> {
    let paths = demo.git(&["ls-tree", "-r", "--name-only", BRANCH]);
    paths.lines().filter(|path| path.ends_with(".json")).map(str::to_owned).collect()
}

/// The part of each path that names its series: `BRANCH/BENCHMARK/SETUP`, without the month.
fn series_of<'a>(paths: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a str> {
    paths.into_iter().map(|path| path.rsplitn(3, '/').last().unwrap().rsplit_once('_').unwrap().0).collect()
}

#[test]
fn each_record_is_exported_whole_and_known_when_it_comes_back() {
    for release in releases() {
        let demo = Demo::of(&release);
        let paths = record_paths(&demo);
        let stored = paths.iter().map(|path| demo.git(&["show", &format!("{BRANCH}:{path}")]).parse().unwrap());
        let in_order = |mut records: Vec<Value>| {
            records.sort_by_key(|record| format!("{} {}", record["id"], record["started"]));
            Value::from(records)
        };
        assert_keeps_values(&in_order(stored.collect()), &in_order(demo.export()));

        demo.bench(&["history", "export", "--output", "../records.jsonl"]).exits(0);
        demo.bench(&["history", "import", "../records.jsonl"]).exits(0);
        assert_eq!(record_paths(&demo), paths);
    }
}

#[test]
fn the_csv_has_the_same_rows_and_any_new_column_comes_last() {
    for release in releases() {
        let released = release.text("history.csv");
        let today = Demo::of(&release).bench(&["history", "export", "--to", "csv"]).exits(0).stdout;
        assert_eq!(today.lines().count(), released.lines().count());
        for (released, today) in released.lines().zip(today.lines()) {
            assert!(format!("{today},").starts_with(&format!("{released},")), "{released}\nis now\n{today}");
        }
    }
}

#[test]
fn the_same_steps_are_found() {
    for release in releases() {
        let (call, released) = &release.calls()["history-changes"];
        assert!(!released.printed.as_array().unwrap().is_empty());
        assert_keeps_values(&released.printed, &Demo::of(&release).answer(call).printed);
    }
}

#[test]
fn a_run_of_today_is_recorded_in_the_releases_series() {
    for release in releases() {
        let (demo, mut results) = (Demo::of(&release), Vec::new());
        let machine = results_below(&release.0.join("results/series-plain"))[0]["machine"].clone();
        for (_, (call, _)) in release.calls().iter().filter(|(name, _)| name.starts_with("series-")) {
            demo.answer(call);
            results.extend(demo.results());
        }
        // All but the machine is today's, so that this holds on any.
        let before = record_paths(&demo);
        for result in &mut results {
            result["machine"] = machine.clone();
            let report = Call::on("main", "report --record history --fail-on never");
            demo.command(&report.with_file("bench-results/a/result.json", &result.to_string())).exits(0);
        }
        let after = record_paths(&demo);
        let continued = series_of(after.difference(&before));
        assert!(!continued.is_empty() && continued.is_subset(&series_of(&before)), "{continued:#?} in {before:#?}");
        assert_eq!(continued.len(), results.len());
    }
}

/// Imported runs count on any machine, so this verdict comes from the release's very records.
#[test]
fn imported_runs_are_still_the_baseline() {
    for release in releases() {
        let demo = Demo::of(&release);
        demo.answer(&release.calls()["imported"].0);
        assert_same_outcomes(&results_below(&release.0.join("results/imported")), &demo.results());
        assert_eq!(demo.results()[0]["metrics"][0]["baseline"]["from"], "history");
    }
}
