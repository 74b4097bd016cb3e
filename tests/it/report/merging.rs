//! Which results count, and what the step makes of them.

use serde_json::json;

use super::{
    job::{Job, has, lacks},
    samples::{BASE, failed, judged, with},
};
use crate::support::Exits;

fn outcome(job: &Job) -> [String; 2] {
    ["status", "verdict"].map(|name| job.repo.outputs()[name].clone())
}

#[test]
fn results_at_any_depth_give_one_summary_and_the_outputs() {
    let job = Job::new();
    job.put("a", &judged("a", "unchanged"));
    job.put("deep/er/b", &judged("b", "regressed"));
    job.nightly(&[]).exits(1).says("Benchmarks: 1 regressed in acme/demo on main");
    assert_eq!(outcome(&job), ["passed", "regressed"]);
    assert_eq!(job.repo.outputs()["results"], "bench-results");
    has(&job.repo.summary(), "2 benchmarks against");
    assert_eq!(job.repo.read("bench-results/summary.md").trim(), job.repo.summary().trim());
    assert!(job.github.requests().is_empty());
}

#[test]
fn fail_on_decides_the_exit_code() {
    let job = Job::new();
    for (result, codes) in
        [(failed("a"), [0, 1, 1, 1]), (judged("a", "regressed"), [0, 0, 1, 1]), (judged("a", "suspect"), [0, 0, 0, 1])]
    {
        job.results(&[result]);
        for (level, code) in ["never", "failure", "regression", "suspect"].into_iter().zip(codes) {
            job.repo.bench(&["report", "--fail-on", level]).exits(code);
        }
    }
}

#[test]
fn an_artifact_another_commit_and_an_earlier_attempt_do_not_count() {
    let job = Job::new();
    let attempt = |attempt: u32| json!({"workflow": {"run": 7, "attempt": attempt}});
    job.put("first/a", &with(failed("a"), attempt(1)));
    job.put("again/a", &with(judged("a", "unchanged"), attempt(2)));
    job.put("again/a/artifacts/x", &failed("x"));
    job.put("old/b", &with(failed("b"), json!({"commit": BASE})));
    job.nightly(&[]).exits(0);
    assert_eq!(outcome(&job), ["passed", "unchanged"]);
    has(&job.repo.summary(), "Left out 1 result from another commit.");

    job.put("killed/c/artifacts/c", &judged("c", "unchanged"));
    job.nightly(&[&job.plan(&["a", "c"], json!({}))]).exits(1);
    has(&job.repo.summary(), "**c** missing");
}

#[test]
fn what_another_run_left_at_the_same_commit_stands_in_for_nothing() {
    let job = Job::new();
    let of_run = |run: u64, result| with(result, json!({"workflow": {"run": run, "attempt": 1}}));
    job.put("left/a", &of_run(6, judged("a", "unchanged")));
    job.nightly(&[&job.plan(&["a"], json!({}))]).exits(1);
    has(&job.repo.summary(), "**a** missing");
    job.nightly(&[]).exits(1).says("nothing reported");

    job.put("later/a", &of_run(9, judged("a", "unchanged")));
    job.put("own/a", &of_run(7, judged("a", "regressed")));
    job.nightly(&[]).exits(1).says("1 regressed");
    has(&job.repo.summary(), "Left out 2 results from another workflow run.");
}

#[test]
fn another_runs_results_count_when_it_is_followed_or_they_are_collected() {
    let job = Job::new();
    let earlier = with(judged("a", "unchanged"), json!({"workflow": {"run": 6, "attempt": 1}}));
    job.results(std::slice::from_ref(&earlier));
    for (followed, code) in [(6, 0), (5, 1)] {
        let run = json!({"id": followed, "event": "push", "head_repository": {"full_name": "acme/demo"}});
        job.on("workflow_run", &json!({"workflow_run": run}), &[]).exits(code);
    }
    job.results(&[with(earlier, json!({"executor": "slurm"}))]).nightly(&[]).exits(0);
    job.nightly(&[&job.plan(&["a"], json!({}))]).exits(1);
}

#[test]
fn the_name_of_the_results_folder_does_not_matter() {
    let job = Job::new();
    job.put("a/output/a", &judged("a", "unchanged"));
    job.nightly(&["bench-results/a/output", &job.plan(&["a"], json!({}))]).exits(0);
}

#[test]
fn on_a_laptop_the_latest_runs_commit_counts() {
    let job = Job::new();
    job.put("old", &with(failed("old"), json!({"commit": BASE, "started": "2020-01-01T00:00:00Z"})));
    job.put("new", &judged("new", "improved"));
    let printed = job.repo.bench(&["report"]).exits(0).stdout;
    assert!(printed.starts_with(&format!("### ✅ Benchmarks: 1 improved at `{}`", &job.repo.head()[..7])), "{printed}");
    job.repo.bench(&["report", "typo"]).exits(2).says("there is no folder `typo`");
}

#[test]
fn of_two_jobs_with_one_name_the_worse_is_shown() {
    let job = Job::new();
    let at = |started: &str| json!({"workflow": {"run": 7, "attempt": 1}, "started": started});
    job.put("linux/a", &with(failed("a"), at("2026-01-01T00:00:00Z")));
    job.put("macos/a", &with(judged("a", "unchanged"), at("2026-01-01T00:05:00Z")));
    job.nightly(&[]).exits(1);
    has(&job.repo.summary(), "several jobs reported under this name");
}

#[test]
fn a_result_that_cannot_be_read_is_never_a_pass() {
    let job = Job::new();
    job.results(&[judged("good", "unchanged")]);
    for broken in ["", "{\"version\": 1, \"id\": \"cut", "[]", "{\"passed\": true}"] {
        job.repo.write("bench-results/cut/result.json", broken);
        job.nightly(&[]).exits(1);
        assert_eq!(outcome(&job), ["invalid", "unchanged"]);
        has(&job.repo.summary(), "**cut** invalid: cannot read <code>bench-results/cut/result.json</code>");
    }
}

#[test]
fn a_result_saved_by_windows_reads_the_same() {
    let job = Job::new();
    let text = format!("\u{feff}{:#}", judged("a", "regressed")).replace('\n', "\r\n");
    job.repo.write("bench-results/a/result.json", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    job.nightly(&[]).exits(1);
    assert_eq!(outcome(&job), ["passed", "regressed"]);
}

#[test]
fn the_plan_names_what_never_came_back_and_what_was_skipped() {
    let job = Job::new();
    job.results(&[judged("ran", "unchanged"), judged("stuck", "unchanged")]);
    let plan = json!({
        "benchmarks": [{"id": "ran"}, {"id": "lost"}, {"id": "stuck", "problem": "no g5 capacity"}],
        "skipped": [{"id": "held", "reason": "no runner yet"}, {"id": "far", "reason": "untouched", "unaffected": true}],
        "machines": [{"entry": "ran", "instance": "i-0abc", "type": "g5.xlarge", "market": "spot",
                      "started": jiff::Timestamp::now() - std::time::Duration::from_secs(7 * 3600)}],
    });
    job.nightly(&[&job.plan(&[], plan)]).exits(1);
    assert_eq!(outcome(&job), ["missing", "unchanged"]);
    let summary = job.repo.summary();
    for part in [
        "**lost** missing: planned, but",
        "**stuck** missing: no g5 capacity",
        "**held** skipped: no runner yet",
        "1 not affected",
        "| i-0abc | g5.xlarge | spot | 42",
    ] {
        has(&summary, part);
    }
    lacks(&summary, "untouched");
}

#[test]
fn silence_fails_unless_the_plan_was_empty() {
    let job = Job::new();
    job.nightly(&[]).exits(1);
    assert_eq!(outcome(&job), ["missing", ""]);
    has(&job.repo.summary(), "nothing reported");
    job.nightly(&[&job.plan(&[], json!({}))]).exits(0);
    assert_eq!(outcome(&job), ["passed", ""]);
    has(&job.repo.summary(), "none to run");
}

#[test]
fn an_idle_plan_publishes_nothing() {
    let job = Job::new();
    job.results(&[failed("a")]).on_pull_request(&[&job.plan(&[], json!({"idle": true}))]).exits(0);
    assert_eq!((job.repo.summary().as_str(), job.github.requests().len()), ("", 0));
}

#[test]
fn a_template_replaces_the_layout_and_keeps_names_as_text() {
    let job = Job::new();
    job.results(&[with(judged("a", "regressed"), json!({"name": "a|b"}))]);
    let template = "{% for r in results %}{% set m = r.metrics[0] %}\n{{ r.name }} {{ r.verdict }} {{ m.value | quantity(m.unit) }} {{ m.change | percent }}\n{% endfor %}";
    job.repo.write("mine.j2", format!("\u{feff}{template}"));
    job.on_pull_request(&["--template=mine.j2"]).exits(1);
    assert_eq!(job.repo.summary().trim(), "a&#124;b regressed 412 ms +11.0%");
    assert!(job.comment().trim_start().starts_with("a&#124;b regressed"));

    job.repo.write("more.md", "{% include 'report.md' %}\n\nAsk in the chat.");
    job.on_pull_request(&["--template=more.md"]).exits(1);
    has(
        &job.comment(),
        "| Benchmark | Metric | Value | Change | Verdict |\n|:--|:--|--:|--:|:--|\n| 🔴&nbsp;**a&#124;b** |",
    );
    has(&job.comment(), "\n\nAsk in the chat.");

    job.repo.write("long.md", "{% for _ in range(9000) %}ten letters\n{% endfor %}");
    job.on_pull_request(&["--template=long.md"]).exits(1);
    has(&job.comment(), "ten letters\n\n**This report was cut to fit.**");
}

#[test]
fn a_broken_template_or_project_file_does_not_cost_the_comment() {
    let job = Job::with_project("notfy: {}\n");
    job.results(&[judged("a", "unchanged")]).repo.write("bad.md", "fine\n{{ results | colour }}");
    job.on_pull_request(&["--template=bad.md"]).exits(2).says("cannot use the template bad.md: line 2: unknown filter");
    has(&job.comment(), "1 unchanged");
    job.on_pull_request(&[]).exits(0).says("did you mean `notify`?");
    job.on("push", &json!({}), &[]).exits(2).says("nothing is recorded");
    has(&job.repo.summary(), "1 unchanged");
}

#[test]
fn ci_reports_only_on_what_it_ran() {
    let job = Job::new();
    job.commit(&[("benchmarks/quick.yaml", "run: 'true'\n")], "Add a benchmark");
    job.put("earlier", &failed("earlier"));
    job.repo.step("schedule", &json!({}), &["ci", "--record=none"]).exits(0);
    assert_eq!(job.repo.summary().matches(" Benchmarks: 1 ").count(), 1, "{}", job.repo.summary());
}
