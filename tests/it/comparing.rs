//! Verdicts through `run`: in pairs with the base, and against history.

use serde_json::{Value, json};

use crate::{
    running::metric,
    support::{
        Exits, Repo,
        clock::{self, Timeline},
        repo::pull_request,
        rig::{self, BUSYBOX_IMAGE},
    },
};

/// Reports the number in the file `cost` as a time, so that no verdict here depends on the machine's load.
pub const COSTED: &str = "watch: [cost]\nresults: json\nrun: |\n  echo $BENCH_SIDE >> $HOME/order\n  printf '[{\"name\": \"cost\", \"value\": %s, \"unit\": \"ms\"}]' $(cat cost)\n";

pub fn costed(keys: &str) -> Repo {
    Repo::with(&[("benchmarks/a.yaml", &format!("{COSTED}{keys}")), ("cost", "100")])
}

pub fn judged(repo: &Repo, code: i32) -> Value {
    repo.bench(&["run", "--all", "--base", "main"]).exits(code);
    repo.result("a")
}

pub fn on_a_branch(repo: &Repo, files: &[(&str, &str)]) {
    repo.git(&["switch", "--quiet", "--force-create", "feature", "main"]);
    repo.commit(files);
}

#[test]
fn a_slowdown_of_15_percent_amid_noise_is_regressed_and_an_unrelated_edit_is_not() {
    // A fake clock: each reading is the cost, give or take up to 1%.
    let clock = "echo $(($(cat cost) + $(wc -l < $HOME/order) * 8 % 21 - 10))";
    let repo = Repo::with(&[("benchmarks/a.yaml", &COSTED.replace("cat cost", clock)), ("cost", "1000")]);
    on_a_branch(&repo, &[("cost", "1150")]);
    let slower = judged(&repo, 1);
    let cost = metric(&slower, "cost");
    assert_eq!([&slower["verdict"], &cost["baseline"]["from"]], ["regressed", "paired"]);
    let [low, change, high] =
        [&cost["interval"][0], &cost["change"], &cost["interval"][1]].map(|n| n.as_f64().unwrap());
    assert!(low <= change && change <= high && (0.12..0.18).contains(&change), "{cost}");
    on_a_branch(&repo, &[("unrelated", "edit")]);
    assert_eq!(judged(&repo, 0)["verdict"], "unchanged");
}

#[test]
fn each_side_of_a_pair_is_judged_by_the_time_that_it_really_took() {
    // One pair is enough for an exact metric, so the verdict follows from the two times, whatever they are.
    let file = clock::timed("sh work.sh") + "\nwatch: ['*.sh']\nmetrics: {time: {exact: true, threshold: 0%}}";
    let repo = Repo::with(&[("benchmarks/a.yaml", &file), ("work.sh", "true")]);
    on_a_branch(&repo, &[("work.sh", "head -c 20000000 /dev/urandom | cksum")]);
    repo.bench(&["run", "--all", "--base", "main", "--fail-on", "failure"]).exits(0);
    let (result, timeline) = (repo.result("a"), Timeline::of(&repo));
    let time = metric(&result, "time");
    let [head, base] = [&time["value"], &time["baseline"]["value"]].map(|seconds| seconds.as_f64().unwrap());
    assert!(timeline.bounds("head-starts").contains(&head) && timeline.bounds("base-starts").contains(&base), "{time}");
    let verdict = if head > base { "regressed" } else { "improved" };
    assert_eq!([&result["verdict"], &time["baseline"]["from"]], [verdict, "paired"]);
}

#[test]
fn pairs_leave_the_users_repository_alone_and_set_each_side_up_once() {
    let repo = costed(
        "setup: echo $BENCH_SIDE $BENCH_COMMIT $(git rev-parse HEAD) $(git status --porcelain | wc -l) >> $HOME/setups",
    );
    repo.write("cost", "80");
    repo.git(&["add", "cost"]);
    let state = || {
        (
            std::fs::read(repo.root.join(".git/index")).unwrap(),
            repo.git(&["worktree", "list"]),
            repo.git(&["for-each-ref"]),
            repo.read("cost"),
        )
    };
    let before = state();
    let result = judged(&repo, 0);
    assert_eq!((&result["verdict"], &result["dirty"]), (&json!("improved"), &json!(true)));
    assert!((metric(&result, "cost")["change"].as_f64().unwrap() + 0.2).abs() < 1e-9);
    assert_eq!(repo.read("../setups"), format!("head {0} {0} 1\nbase {0} {0} 0\n", repo.head()));
    assert_eq!(state(), before);
}

#[test]
fn the_order_within_a_pair_is_tossed_for() {
    let repo = costed("compare: paired");
    let mut firsts = std::collections::HashSet::new();
    // Thirty tosses that all fall alike happen once in half a billion.
    for _ in 0..5 {
        judged(&repo, 0);
        firsts.extend(repo.read("../order").lines().step_by(2).map(str::to_owned));
    }
    assert_eq!(firsts.len(), 2);
}

#[test]
fn each_side_runs_its_own_definition_unless_the_workload_changed() {
    let repo = costed("env: {FLAG: 100}\nsetup: echo $FLAG > cost");
    on_a_branch(&repo, &[("benchmarks/a.yaml", &format!("{COSTED}env: {{FLAG: 150}}\nsetup: echo $FLAG > cost"))]);
    assert_eq!(judged(&repo, 1)["verdict"], "regressed");
    repo.git(&["checkout", "cost"]);
    on_a_branch(&repo, &[("benchmarks/a.yaml", &COSTED.replace("$(cat cost)", "900"))]);
    let result = judged(&repo, 0);
    let cost = metric(&result, "cost");
    assert_eq!(
        [&result["verdict"], &cost["value"], &cost["baseline"]["value"]],
        [&json!("incomparable"), &json!(0.9), &json!(0.1)]
    );
    assert!(cost["note"].as_str().unwrap().contains("`run`"));
}

#[test]
fn a_benchmark_that_the_base_lacks_is_compared_as_is_one_that_moved() {
    let repo = costed("name: a");
    on_a_branch(&repo, &[("benchmarks/b.yaml", COSTED)]);
    repo.git(&["mv", "benchmarks/a.yaml", "benchmarks/moved.yaml"]);
    assert_eq!([&judged(&repo, 0)["verdict"], &repo.result("b")["verdict"]], ["unchanged", "unchanged"]);
}

#[test]
fn a_value_that_include_attaches_is_measured_like_any_flag_and_one_on_an_axis_is_the_same_on_both_sides() {
    let keys = |sizes, flag| {
        let matrix =
            format!("matrix: {{size: {sizes}, include: [{{size: 1, flag: {flag}}}, {{size: 9, flag: {flag}}}]}}");
        format!("{matrix}\nsetup: echo {{{{ flag | default(100) }}}} > cost")
    };
    let repo = costed(&keys("[1, 2]", 100));
    on_a_branch(&repo, &[("benchmarks/a.yaml", &format!("{COSTED}{}", keys("[1, 3]", 150)))]);
    repo.bench(&["run", "--base", "main"]).exits(1);
    let verdicts = ["a-size-1-flag-150", "a-size-3", "a-size-9-flag-150"].map(|id| repo.result(id)["verdict"].clone());
    assert_eq!(verdicts, ["regressed", "unchanged", "unchanged"]);
}

#[test]
fn a_base_that_fails_is_a_warning() {
    for broken in ["setup: test $BENCH_SIDE = head", "timout: 1s"] {
        let repo = costed(broken);
        on_a_branch(&repo, &[("benchmarks/a.yaml", COSTED)]);
        let result = judged(&repo, 0);
        assert!(
            result["status"] == "passed"
                && result["warnings"][0].as_str().unwrap().contains("the base could not be measured"),
            "{result}"
        );
        assert_eq!((&metric(&result, "cost")["value"], &result["verdict"]), (&json!(0.1), &Value::Null));
    }
}

#[test]
fn the_two_sides_never_share_a_build_but_do_share_data() {
    let repo = costed(
        "shared: [data]\nsetup: echo $CARGO_TARGET_DIR ${XDG_CACHE_HOME:-default} $(cat data/input) $(ls data | wc -l) >> $HOME/setups; touch data/built",
    );
    repo.write("data/input", "corpus");
    repo.bench(&["run", "--all", "--base", "main"]).env("CARGO_TARGET_DIR", repo.beside("target")).exits(0);
    let setups = repo.read("../setups");
    let [head, base] =
        setups.lines().map(|line| line.split(' ').collect::<Vec<_>>()).collect::<Vec<_>>().try_into().unwrap();
    assert!(
        head[0] != base[0] && head[1] != base[1] && head[2..] == ["corpus", "1"] && base[2..] == head[2..],
        "{setups}"
    );
}

#[test]
fn the_base_gets_neither_what_an_earlier_benchmark_built_nor_what_the_change_adds() {
    let cached = "shared: [data]\nsetup: test -e data/built || cp cost data/built; cat data/added 2>/dev/null || true";
    let file = |keys: &str| format!("{}{cached}\n{keys}", COSTED.replace("cat cost", "cat data/built"));
    for first in ["compare: none", "name: fresh"] {
        let repo = Repo::with(&[("benchmarks/a.yaml", &file("")), ("cost", "100")]);
        on_a_branch(&repo, &[("benchmarks/0.yaml", &file(first)), ("cost", "200"), ("data/added", "tracked\n")]);
        repo.write("data/input", "");
        assert_eq!(metric(&judged(&repo, 1), "cost")["change"], 1.0, "{first}");
        assert_eq!(
            [repo.read("bench-results/a/setup.log"), repo.read("bench-results/a/base/setup.log")],
            ["tracked\n", ""]
        );
    }
}

#[test]
fn what_one_benchmark_shares_or_cannot_share_is_nothing_to_another() {
    let cached = COSTED.replace("cat cost", "cat build/app") + "setup: test -e build/app || install -D cost build/app";
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", &cached),
        ("benchmarks/b.yaml", "run: 'true'\nshared: [build, door/models]"),
        ("cost", "100"),
    ]);
    std::os::unix::fs::symlink("..", repo.root.join("door")).unwrap();
    ["cost", "build/app"].into_iter().for_each(|path| repo.write(path, "200"));
    assert_eq!(judged(&repo, 1)["verdict"], "regressed");
    assert!(repo.result("b")["warnings"][0].as_str().unwrap().contains("symbolic link"));
}

#[test]
fn a_rule_for_a_case_that_is_pinned_out_is_no_mistake_and_the_others_hold() {
    let repo = costed("cases: {n: [1, 8]}\nmetrics: {cost (n=8): {max: 1ms}}");
    repo.bench(&["run", "--set", "n=1"]).exits(0);
    repo.bench(&["run", "--set", "n=8"]).exits(1);
    assert_eq!(repo.result("a")["verdict"], "out-of-bounds");
}

/// Checks that each side reads its own build from the folder in the variable `name`, which `keys` set.
fn assert_builds_are_apart(name: &str, keys: &str) {
    let file = COSTED.replace("cat cost", &format!("cat ${name}/built"));
    let setup = format!("setup: mkdir -p ${name}; cp cost ${name}/built; chmod -R a+rwX ${name} || true");
    let file = format!("{file}metrics: {{cost: {{exact: true}}}}\n{keys}\n{setup}");
    let repo = Repo::with(&[("benchmarks/a.yaml", &file), ("cost", "100")]);
    repo.write("cost", "200");
    assert_eq!(metric(&judged(&repo, 1), "cost")["change"], 1.0, "{keys}");
}

#[test]
fn a_build_folder_that_the_file_names_is_each_sides_own() {
    let outside = tempfile::tempdir().unwrap();
    for name in ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "XDG_CACHE_HOME"] {
        assert_builds_are_apart(name, &format!("env: {{{name}: {}}}", outside.path().display()));
    }
}

#[test]
#[ignore = "needs docker"]
fn a_build_folder_that_a_container_mounts_is_each_sides_own() {
    rig::require("docker");
    let outside = tempfile::tempdir().unwrap();
    let outside = outside.path().display();
    let container = format!("image: '{BUSYBOX_IMAGE}', env: {{CARGO_TARGET_DIR: /t}}, mounts: '{outside}:/t'");
    assert_builds_are_apart("CARGO_TARGET_DIR", &format!("container: {{{container}}}"));
}

#[test]
fn a_rule_that_the_change_adds_for_time_has_the_base_timed_too() {
    let repo = costed("");
    on_a_branch(&repo, &[("benchmarks/a.yaml", &format!("{COSTED}metrics: {{time: {{gate: false}}}}"))]);
    assert_eq!(metric(&judged(&repo, 0), "time")["baseline"]["from"], "paired");
}

#[test]
fn the_base_has_its_own_submodules() {
    let library = Repo::with(&[("cost", "100")]);
    let file = COSTED.replace("cat cost", "cat lib/cost") + "shared: [lib]\nsetup: cat lib/weights";
    let repo = Repo::with(&[("benchmarks/a.yaml", &file)]);
    repo.git(&[
        "-c",
        "protocol.file.allow=always",
        "submodule",
        "add",
        "--quiet",
        library.root.to_str().unwrap(),
        "lib",
    ]);
    repo.commit(&[]);
    library.commit(&[("cost", "200")]);
    repo.git(&["-C", "lib", "pull", "--quiet"]);
    repo.write("lib/weights", "untracked");
    assert_eq!(metric(&judged(&repo, 1), "cost")["change"], 1.0);
}

#[test]
fn an_exact_metric_needs_one_run_a_side() {
    let repo = costed("metrics: {cost: {exact: true, threshold: 0%}}");
    repo.write("cost", "101");
    let result = judged(&repo, 1);
    assert_eq!(
        (&result["verdict"], &result["runs"], repo.read("../order")),
        (&json!("regressed"), &json!(2), "head\nbase\n".into())
    );
}

#[test]
fn golden_numbers_need_no_baseline_and_thresholds_come_from_the_nearest_place() {
    let repo = costed("metrics: {cost: {max: 0.05 s}}");
    repo.bench(&["run", "--fail-on", "failure"]).exits(1);
    assert_eq!(repo.result("a")["verdict"], "out-of-bounds");
    for (keys, verdict, code) in [
        ("", "unchanged", 0),
        ("threshold: 2%", "regressed", 1),
        ("threshold: 2%\nmetrics: {cost: {threshold: 40%}}", "unchanged", 0),
    ] {
        let repo = costed(keys);
        repo.commit(&[(".github/bench.yaml", "threshold: 50%")]);
        repo.write("cost", "110");
        assert_eq!(judged(&repo, code)["verdict"], verdict, "{keys}");
    }
}

/// Pushes to `main` that are measured and recorded, as a workflow would.
fn recorded(keys: &str, costs: &[u32]) -> Repo {
    let origin = costed(keys);
    for cost in costs {
        let before = origin.head();
        origin.commit(&[("cost", &cost.to_string())]);
        origin
            .checkout("main")
            .step("push", &json!({"before": before}), &["ci", "--all", "--fail-on", "never"])
            .exits(0);
    }
    origin
}

fn pull_request_costing(origin: &Repo, cost: u32, args: &[&str], code: i32) -> Value {
    on_a_branch(origin, &[("cost", &cost.to_string())]);
    let (checkout, payload) =
        (origin.checkout("feature"), pull_request(&origin.git(&["rev-parse", "main"]), &origin.head(), "acme/demo"));
    checkout.write("output.json", format!(r#"[{{"name": "cost", "value": {cost}, "unit": "ms"}}]"#));
    checkout
        .step("pull_request", &payload, &["ci", "--all"])
        .args(args)
        .env("GITHUB_REF", "refs/pull/1/merge")
        .exits(code);
    origin.git(&["switch", "--quiet", "--detach"]);
    checkout.result("a")
}

#[test]
fn what_cannot_be_paired_is_judged_by_history_and_a_suspect_is_confirmed_beside_the_base() {
    let origin = recorded("budget: 1ms", &[100, 101, 99, 100, 100, 101]);
    let slower = pull_request_costing(&origin, 150, &[], 1);
    assert_eq!(
        [&slower["verdict"], &slower["runs"], &metric(&slower, "cost")["baseline"]["from"]],
        [&json!("regressed"), &json!(5), &json!("paired")]
    );
    let same = pull_request_costing(&origin, 100, &[], 0);
    assert_eq!((&same["verdict"], &same["runs"]), (&json!("unchanged"), &json!(1)));
    assert_eq!(pull_request_costing(&origin, 150, &["--runner", "ubuntu-24.04-arm"], 0)["verdict"], "incomparable");
}

#[test]
fn a_step_that_landed_on_the_base_is_not_the_pull_requests() {
    let origin = recorded("compare: history", &[100, 100, 100, 100, 100, 150]);
    assert_ne!(pull_request_costing(&origin, 150, &[], 0)["verdict"], "regressed");
}

#[test]
fn existing_output_cannot_be_measured_again_so_it_stays_suspect() {
    let repo = Repo::with(&[]);
    let judge = |cost: u32, args: &[&str], code| {
        repo.commit(&[("out.json", &format!(r#"[{{"name": "cost", "value": {cost}, "unit": "ms"}}]"#))]);
        repo.bench(&["run", "--from", "out.json", "--name", "a"]).args(args).exits(code);
        repo.result("a")["verdict"].clone()
    };
    for _ in 0..5 {
        judge(100, &[], 0);
        repo.bench(&["report", "--record", "history"]).exits(0);
    }
    assert_eq!(
        [judge(100, &[], 0), judge(200, &[], 0), judge(200, &["--fail-on", "suspect"], 1)],
        ["unchanged", "suspect", "suspect"]
    );
}

#[test]
fn a_shared_link_leads_to_the_bases_own_file_or_to_the_same_outside_one() {
    let repo = Repo::with(&[
        (
            "benchmarks/a.yaml",
            &format!("{}shared: [env, data]\nsetup: cat data", COSTED.replace("cat cost", "cat env")),
        ),
        ("cost", "100"),
    ]);
    repo.write("../outside", "");
    std::os::unix::fs::symlink(repo.root.join("cost"), repo.root.join("env")).unwrap();
    std::os::unix::fs::symlink("../outside", repo.root.join("data")).unwrap();
    repo.write("cost", "200");
    assert_eq!(judged(&repo, 1)["verdict"], "regressed");
}

#[test]
fn what_could_make_a_verdict_hollow_is_a_warning() {
    let warning = |repo: &Repo| judged(repo, 0)["warnings"][0].as_str().unwrap().to_owned();
    assert!(warning(&costed("setup: sleep 600 &")).contains("`service`"));
    assert!(warning(&costed("budget: 1ms")).contains("`budget`"));
    let repo = Repo::with(&[
        ("benchmarks/a.yaml", "run: cat out\nresults: json\nmetrics: {'*': {better: lower, gate: true}}"),
        ("out", r#"{"kept": 1, "gone": 2}"#),
    ]);
    repo.write("out", r#"{"kept": 1}"#);
    assert!(warning(&repo).contains("`gone`"));
    repo.commit(&[
        ("benchmarks/a.yaml", &format!("{}\ncompare: history", repo.read("benchmarks/a.yaml"))),
        ("out", r#"{"kept": 1, "gone": 2}"#),
    ]);
    repo.bench(&["ci", "--record", "history"]).exits(0);
    repo.write("out", r#"{"kept": 1}"#);
    assert!(warning(&repo).contains("`gone`"));
}

#[test]
fn a_head_that_is_named_is_measured_without_the_working_trees_edits() {
    let repo = costed("shared: [data]\nsetup: cat data");
    repo.write("data", "untracked");
    repo.write("cost", "200");
    for definition in [repo.read("benchmarks/a.yaml"), "run: 'false'".to_owned()] {
        repo.write("benchmarks/a.yaml", definition);
        repo.bench(&["run", "--all", "--base", "main", "--head", "main"]).exits(0);
        assert_eq!(repo.result("a")["verdict"], "unchanged");
    }
}

#[test]
fn a_base_named_by_its_commit_has_the_default_branchs_history() {
    let repo = costed("compare: history\nmetrics: {cost: {exact: true}}");
    repo.bench(&["ci", "--record", "history"]).exits(0);
    on_a_branch(&repo, &[("cost", "200")]);
    repo.bench(&["run", "--base", "HEAD~1"]).exits(1);
}
