//! What reports look like.

use bench_action::{
    model::plan::Plan,
    report::{
        Origin, Report,
        markdown::{self, Destination},
        terminal,
    },
};
use serde_json::{Value, json};

use super::{
    job::{has, lacks},
    samples::{self, BASE, HEAD},
};

pub fn plan(plan: Value) -> Plan {
    serde_json::from_value(plan).unwrap()
}

pub fn comment(results: &[Value], plan: &Plan) -> String {
    let origin = Origin {
        commit: Some(HEAD.into()),
        repository_url: Some("https://github.example.test/acme/demo".into()),
        run_url: Some("https://github.example.test/acme/demo/actions/runs/7".into()),
        ..Origin::default()
    };
    markdown::report(
        &Report { results: &samples::typed(results), plan: Some(plan), origin, ..Report::default() },
        Destination::Comment,
    )
}

pub fn skipping() -> Plan {
    plan(json!({"skipped": [
        {"id": "mixtral", "reason": "there is no `mi300x` runner yet"},
        {"id": "zstd", "reason": "nothing that it watches changed", "unaffected": true},
    ]}))
}

#[test]
fn the_comment_leads_with_the_outcome_and_folds_the_rest() {
    insta::assert_snapshot!(comment(&samples::mixed(), &skipping()));
}

#[test]
fn the_terminal_table_has_a_row_for_each_metric_and_the_reasons_below() {
    insta::assert_snapshot!(terminal::table(&samples::typed(&samples::mixed())));
}

#[test]
fn a_regression_is_repeated_below_a_long_terminal_table() {
    let table = |unchanged| {
        let others = (0..unchanged).map(|number| samples::metric(&format!("m{number}"), 1.0, "s", 0.0, "unchanged"));
        let metrics = Vec::from_iter([samples::metric("slow", 1.0, "s", 0.5, "regressed")].into_iter().chain(others));
        let result = samples::with(samples::judged("suite", "regressed"), json!({"metrics": metrics}));
        terminal::table(&samples::typed(&[result]))
    };
    let line = "suite: slow regressed from 1.00 s to 1.50 s (+50.0%)";
    assert!(table(15).contains(line) && !table(14).contains(line), "{}", table(15));
}

#[test]
fn the_plan_says_why_each_benchmark_was_chosen_or_skipped() {
    let chosen = plan(json!({"head": HEAD, "base": BASE, "matrix": {"include": [{"id": "gzip"}]},
    "notes": ["`src/lib.rs` changed, and nothing watches it; see `watch`"], "overrides": {"set": {"level": "9"}},
    "benchmarks": [
        {"id": "gzip", "name": "gzip", "vars": {"level": 9}, "runner": "default", "reason": "`benchmarks/gzip.yaml` changed"},
        {"id": "a-b", "name": "a|b", "runner": "a10g", "reason": "named", "problem": "no capacity"},
    ]}));
    insta::assert_snapshot!(markdown::plan_summary(&Plan { skipped: skipping().skipped, ..chosen }));
    assert_eq!(markdown::plan_summary(&Plan::default()), "### Plan: no benchmarks to run\n");
}

#[test]
fn a_huge_plan_fits_the_summary() {
    let benchmarks: Vec<_> =
        (0..10_000).map(|number| json!({"id": format!("b{number}"), "reason": "x".repeat(400)})).collect();
    let summary = markdown::plan_summary(&plan(json!({"benchmarks": benchmarks})));
    assert!((500_000..1 << 20).contains(&summary.len()), "{}", summary.len());
    assert!(summary.starts_with("### Plan: 10000 benchmarks") && summary.contains("more, which `plan --json` lists"));
}

#[test]
fn too_long_a_report_keeps_its_worst_rows_and_links_to_the_rest() {
    let metrics = |benchmark| {
        (0..100).map(move |number| match (benchmark, number) {
            (77, 93) => samples::metric("needle", 1.0, "s", 0.5, "regressed"),
            _ => samples::metric(&format!("m{number}"), 1.0, "s", 0.001, "unchanged"),
        })
    };
    let result = |number| {
        let fields = json!({"metrics": metrics(number).collect::<Vec<_>>(), "report": "words ".repeat(2000)});
        samples::with(
            samples::judged(&format!("b{number}"), if number == 77 { "regressed" } else { "unchanged" }),
            fields,
        )
    };
    let crash = |number| {
        samples::with(
            samples::failed(&format!("c{number}")),
            json!({"log_tail": format!("{number:200}\n").repeat(500)}),
        )
    };
    let results: Vec<_> = (0..100).map(result).chain((0..100).map(crash)).collect();
    let comment = comment(&results, &Plan::default());
    assert!((40_000..65_000).contains(&comment.len()), "{}", comment.len());
    for part in [
        "🔴&nbsp;**b77** | needle |",
        "**c99** failed",
        "least notable metrics are left out.** The rest is in [the run's summary",
    ] {
        has(&comment, part);
    }
    assert_eq!(comment.matches("<details").count(), comment.matches("</details>").count());
    assert!(markdown::summary(&samples::typed(&results)).len() < 1 << 20);
}

#[test]
fn a_sweep_with_many_metrics_is_turned_on_its_side() {
    let metric = |(clients, number)| {
        samples::with(
            samples::metric(&format!("m{number}"), 1.0, "s", 0.0, "unchanged"),
            json!({"case": {"clients": clients}}),
        )
    };
    let metrics: Vec<_> =
        [1, 8].into_iter().flat_map(|clients| (0..9).map(move |number| (clients, number))).map(metric).collect();
    let comment =
        comment(&[samples::with(samples::judged("a", "unchanged"), json!({"metrics": metrics}))], &Plan::default());
    has(&comment, "| a | clients=1 | clients=8 |\n|:--|--:|--:|\n| m0 |");
}

#[test]
fn the_numbers_of_a_broken_run_are_not_shown_and_its_own_markdown_is() {
    let fields = json!({"status": "invalid", "verdict": null, "problems": ["every request failed"], "warnings": ["the base did not build"], "report": "**Bold**\n```"});
    let comment = comment(&[samples::with(samples::judged("a", "improved"), fields)], &Plan::default());
    for part in
        ["**a** invalid: every request failed", "**a**: the base did not build", "\n\n**Bold**\n```\n```\n\n</details>"]
    {
        has(&comment, part);
    }
    lacks(&comment, " ms");
}

#[test]
fn a_benchmark_with_many_regressions_does_not_hide_anothers() {
    let metrics: Vec<_> =
        (0..40).map(|number| samples::metric(&format!("m{number}"), 1.0, "s", 0.9, "regressed")).collect();
    let loud = samples::with(samples::judged("loud", "regressed"), json!({"metrics": metrics}));
    let comment = comment(&[loud, samples::judged("quiet", "regressed")], &Plan::default());
    let (unfolded, _) = comment.split_once("<details").unwrap();
    has(unfolded, "**quiet**");
    has(unfolded, "And 26 more like these");
}

#[test]
fn a_benchmarks_own_markdown_stays_inside_its_fold() {
    let own = "**Ask** @team\n\n</details>\n\n<!-- bench-action {} -->\n\n<table><tr><td>\n\n<!-- cut";
    let comment = comment(&[samples::with(samples::judged("a", "new"), json!({"report": own}))], &Plan::default());
    has(&comment, "**Ask** @\u{2060}team\n\n&lt;/details>");
    has(&comment, "&lt;!-- cut\n\n</td></tr></table>\n\n</details>\n\n<sub>[Logs and full results]");
    lacks(&comment, "<!--");
}

#[test]
fn a_machine_is_counted_once_and_only_for_as_long_as_it_was_needed() {
    let jobs = [("short", "i-1", "spot"), ("long", "i-2", "spot"), ("a", "i-3", "parked"), ("b", "i-3", "parked")];
    let plan = plan(json!({
        "matrix": {"include": jobs.map(|(id, ..)| json!({"id": id, "benchmarks": [id]}))},
        "machines": jobs.map(|(id, instance, market)| {
            json!({"entry": id, "instance": instance, "type": "g5", "market": market, "started": "2026-12-25T09:58:00Z"})
        }),
    }));
    let minutes_when = |long: Value| {
        let [short, a, b] = ["short", "a", "b"].map(|id| samples::judged(id, "new"));
        let results = samples::typed(&[short, samples::with(samples::judged("long", "new"), long), a, b]);
        let origin = Origin { time: "2026-12-25T15:00:00Z".parse().unwrap(), ..Origin::default() };
        markdown::report(
            &Report { results: &results, plan: Some(&plan), origin, ..Report::default() },
            Destination::Comment,
        )
    };
    for (long, minutes) in [(json!({"seconds": 3600}), 62), (json!({"status": "missing", "seconds": 0}), 302)] {
        let rows = format!(
            "| short | i-1 | g5 | spot | 3 |\n| long | i-2 | g5 | spot | {minutes} |\n| a, b | i-3 | g5 | parked | {minutes} |"
        );
        has(&minutes_when(long), &rows);
    }
}

#[test]
fn all_doubts_fold_into_one_line_with_the_worst_case_and_the_cost_is_told() {
    let doubt = |index: u32| {
        let metric = samples::metric(&format!("m{index}"), 1.0, "s", f64::from(index % 7) / 100.0, "inconclusive");
        samples::with(metric, json!({"better": "lower", "note": format!("doubt {index}")}))
    };
    let result = |id, metrics: Vec<Value>| {
        let fields = json!({"metrics": metrics, "method": "duet", "conditions": {"cpu_wait_share": 0.35}});
        samples::with(samples::judged(id, "inconclusive"), fields)
    };
    let results = [result("a", (0..5).map(doubt).collect()), result("b", (5..12).map(doubt).collect())];
    let text = comment(&results, &Plan::default());
    let (top, folded) = text.split_once("<details>").unwrap();
    has(top, "**b, a** inconclusive in 12 metrics, the worst being m6 (+6.0%): doubt 6");
    has(top, "by duets, in 28 runs and 12 s, which waited for a CPU up to 35% of the time");
    assert_eq!((top.matches('🟡').count(), folded.matches("doubt ").count()), (1, 2), "{text}");
    assert_eq!(terminal::table(&samples::typed(&results)).matches("doubt ").count(), 2);
}

#[test]
fn a_sweep_that_is_no_grid_shows_every_value_in_a_row_of_its_own() {
    let metric =
        |name: String, level: usize, unit| json!({"name": name, "case": {"level": level}, "value": 7, "unit": unit});
    let named_after_cases = (0..3000).map(|level| metric(format!("gzip -{level}"), level, "s")).collect();
    let alike_but_for_units = vec![metric("m".into(), 1, "s"), metric("m".into(), 1, "B")];
    for metrics in [named_after_cases, alike_but_for_units] {
        let results = samples::typed(&[samples::with(samples::judged("a", "new"), json!({"metrics": metrics}))]);
        let summary = markdown::summary(&results);
        assert_eq!(summary.lines().filter(|line| line.contains("| 7")).count(), results[0].metrics.len());
        assert!(summary.len() < 1000 + 100 * results[0].metrics.len());
    }
}
