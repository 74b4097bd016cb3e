//! Benchmark files: as people save them, and as they get them wrong.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Exits, Ran, Repo};

fn refusal(files: &[(&str, &str)]) -> Ran {
    Repo::with(files).bench(&["check"]).exits(2)
}

fn planned(repo: &Repo, key: &str) -> Value {
    let plan = repo.bench(&["plan", "--json"]).exits(0).json();
    plan["benchmarks"].as_array().unwrap().iter().map(|planned| planned[key].clone()).collect()
}

#[test]
fn every_mistake_in_every_file_is_shown_at_once() {
    let ran = refusal(&[
        (".github/bench.yaml", "runners:\n  a10g: {lables: [gpu]}\n"),
        (
            "benchmarks/a.yaml",
            "run: echo {{ modle }}\nvars: {model: x}\nmatrix: {n: [1, 2, 3]}\ntimout: 5m\nbudget: 10\nrunner: a10\n",
        ),
        ("benchmarks/b.yaml", "run: [\n"),
        (
            "benchmarks/c.yaml",
            "setup: docker inspect -f '{{.Id}}' x\ncontainer: {imag: x}\nenv:\n  A: ${{ secrets.A }}\nservice: {run: x}\n",
        ),
    ]);
    insta::assert_snapshot!(ran.stderr);
}

#[test]
fn in_actions_a_mistake_is_also_an_annotation_and_in_the_summary() {
    let repo = Repo::with(&[("benchmarks/a, b.yaml", "run: 'true'\ntimout: 5m\n")]);
    repo.step("schedule", &json!({}), &["plan"])
        .exits(2)
        .says("::error file=benchmarks/a%2C b.yaml,line=2,col=1::unknown key `timout`%0Adid you mean `timeout`?");
    assert!(repo.summary().contains("did you mean `timeout`?"));
    assert!(!repo.outputs().contains_key("matrix"));
}

#[test]
fn a_file_as_people_save_it_gives_the_same_result_as_a_clean_one() {
    let clean = "x-shared: &shared {PY: 3.10, ON: true}\nenv: {<<: *shared, N: 007}\nmatrix: {py: [3.10]}\ntimeout: 30 min\nrun: |\n  echo \"$PY $ON $N\" \\\n    {{ py }} é > seen\n";
    let wide = |text: &str, unit: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(unit).collect::<Vec<_>>();
    let saved = [
        ("a.yaml", clean.as_bytes().to_vec()),
        ("a.YML", format!("---\n{clean}").into()),
        ("a.yaml", format!("\u{feff}{}", clean.replace('\n', "\r\n")).into()),
        ("a.yaml", wide(&format!("\u{feff}{clean}").replace('\n', "\r\n"), u16::to_le_bytes)),
        ("a.yaml", wide(clean, u16::to_be_bytes)),
    ];
    let workloads = saved.map(|(name, bytes)| {
        let repo = Repo::new();
        repo.write(format!("benchmarks/{name}"), bytes);
        repo.bench(&["run"]).exits(0);
        assert_eq!(repo.read("seen"), "3.10 true 007 3.10 é\n");
        repo.result("a-py-3.10")["workload"].clone()
    });
    assert!(workloads.iter().all(|workload| *workload == workloads[0]));
}

#[test]
fn the_workload_of_a_released_file_keeps_its_hash() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: ./w.sh 1\n"), ("w.sh", "")]);
    repo.bench(&["run"]).exits(1);
    assert_eq!(repo.result("a")["workload"], "88a2fa146479d513");
}

#[test]
fn shell_text_passes_through_templates_untouched() {
    let script = "vars: {flag: true, slow: False, batch-size: 4, twice: '{{ batch_size * 2 }}'}\nrun: |\n  list=(a b); echo ${#list[@]} ${X:-y} {{ flag }} {{ 'wrong' if slow else slow }} {{ twice + 1 }} {% raw %}{{.Id}}{% endraw %} {{ \"it's\" | quote }} > seen\n";
    let repo = Repo::with(&[("benchmarks/a.yaml", script)]);
    repo.bench(&["run"]).exits(0);
    assert_eq!(repo.read("seen"), "2 y true False 9 {{.Id}} it's\n");
}

#[test]
fn a_template_can_take_part_of_a_value() {
    let file = "vars: {short: '{{ sha[:7] }}', sha: 0123abc789}\nname: at-{{ short }}\nrun: echo {{ sha[1:] }}";
    let repo = Repo::with(&[("benchmarks/a.yaml", file)]);
    assert_eq!(planned(&repo, "id"), json!(["at-0123abc"]));
    repo.bench(&["plan", "--set", "sha=a;b"]).exits(2).says("must be a plain word");
}

#[test]
fn each_use_of_an_anchor_has_its_own_mistakes() {
    refusal(&[("benchmarks/a.yaml", "run: x\nshared: &list [../x]\nsecrets: *list")]).says("2 mistakes");
}

#[test]
fn a_plan_checks_the_files_that_it_does_not_select() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: x\nmatrix: {limit: [5m, soon]}\ntimeout: '{{ limit }}'")]);
    repo.commit(&[("benchmarks/b.yaml", "run: x")]);
    repo.bench(&["plan", "--base", "HEAD~1"]).exits(2).says("`soon` is not a duration");
}

#[test]
fn extends_merges_mappings_and_replaces_the_rest() {
    let repo = Repo::with(&[
        (
            "benchmarks/_root.yaml",
            "env: {A: root, B: root}\ntags: [root]\ncontainer: none-such\nrun: echo $A $B {{ v }} > seen\n",
        ),
        ("benchmarks/sub/_mid.yaml", "extends: ../_root.yaml\nenv: {B: mid}\nvars: {v: mid}\n"),
        ("benchmarks/sub/leaf.yaml", "extends: _mid.yaml\ntags: [leaf]\ncontainer:\nvars: {v: leaf}\n"),
    ]);
    repo.bench(&["run", "--tag", "leaf"]).exits(0);
    assert_eq!(repo.read("seen"), "root mid leaf\n");
    repo.bench(&["run", "--tag", "root"]).exits(2).says("no benchmark has the tag `root`");
}

#[test]
fn a_mistake_in_a_fragment_is_shown_there_and_once() {
    let user = "extends: _base.yaml\nrun: 'true'\n";
    refusal(&[("benchmarks/_base.yaml", "repeat: often\n"), ("benchmarks/a.yaml", user), ("benchmarks/b.yaml", user)])
        .says("benchmarks/_base.yaml:1:9")
        .says("1 mistake to fix");
}

#[test]
fn habits_from_other_files_get_a_way_out() {
    for (text, help) in [
        ("run: [make, ./app]", "write `|`"),
        ("run: x\nenv: [A=1]", "without `-`"),
        ("run:\u{a0}x", "ordinary space"),
        ("run: x\nenv:\n  A:1", "ordinary space"),
        ("run: x\nruns-on: gpu", "did you mean `runner`?"),
        ("run: x\ncontainer: {image: x, volumes: []}", "did you mean `mounts`?"),
        ("run: x\nwatch: '!docs/**'", "only excludes"),
        ("run: x\nshared: [data/*]", "not globs"),
    ] {
        refusal(&[("benchmarks/a.yaml", text)]).says(help);
    }
}

#[test]
fn a_number_that_is_kept_as_text_is_never_repeated_or_ranked_as_text() {
    let file = |script| format!("vars: {{share: 0.50, of: {{rate: 1e-3}}}}\nrun: |\n  echo {script} > out");
    for script in ["{{ share * 2 }}", "{{ 2*(share) }}", "{{ share + 1 }}", "{% if of.rate > 0.9 %}x{% endif %}"] {
        refusal(&[("benchmarks/a.yaml", &file(script))]).says("| float` here");
    }
    let sound = "{{ share | float * 2 }} {{ 4 * share | float }} {{- share -}} {{ share + share }} {{ share }}*1";
    let repo = Repo::with(&[("benchmarks/a.yaml", &file(sound))]);
    repo.bench(&["run"]).exits(0);
    assert_eq!(repo.read("out"), "1.0 2.00.500.500.50 0.50*1\n");
}

#[test]
fn check_points_out_a_watch_that_matches_nothing() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: x\nwatch: [scr/**, src, '!src/*.md']"), ("src/a.c", "")]);
    let warnings = repo.bench(&["check"]).exits(0).stderr;
    assert_eq!(
        warnings,
        "warning: benchmarks/a.yaml watches `scr/**`, which matches no file from the repository's root\n"
    );
    symlink("src", repo.root.join("scr")).unwrap();
    repo.bench(&["check"]).exits(0).never_says("warning");
}

#[test]
fn past_a_limit_comes_a_refusal() {
    let aliases: String =
        (1..30).map(|level| format!("x-{level}: &a{level} [*a{0}, *a{0}, *a{0}]\n", level - 1)).collect();
    let axes: String = (0..5).map(|axis| format!("  a{axis}: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]\n")).collect();
    for (text, cause) in [
        (format!("run: x\n#{}", "x".repeat(1 << 20)), "limit of 1 MiB"),
        (format!("run: x\nmatrix:\n{axes}"), "10,000 combinations"),
        (format!("run: x\nx-0: &a0 x\n{aliases}"), "aliases expand"),
        ("run: '{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}'".into(), "runs away"),
        ("run: \"{{ 'x' * 9999999 }}\"".into(), "runs away"),
        (format!("run: \"{{% set a = 'xx' %}}{}{{{{ a }}}}\"", "{% set a = a ~ a %}".repeat(50)), "runs away"),
        ("run: x\nextends: a.yaml".into(), "cycle"),
        ("run: x\nvars: {a: '{{ b }}', b: '{{ a }}'}".into(), "through each other"),
    ] {
        refusal(&[("benchmarks/a.yaml", &text)]).says(cause);
    }
}

#[test]
fn no_path_leaves_the_repository() {
    for key in [
        "extends: ../../outside.yaml",
        "files: {../outside: x}",
        "files: {/outside: x}",
        "artifacts: ['../*']",
        "workdir: ..",
        "results: {file: ../x}",
    ] {
        refusal(&[("benchmarks/a.yaml", &format!("run: x\n{key}"))]).says("leaves the repository");
    }
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: 'true'")]);
    std::fs::create_dir(repo.beside("outside")).unwrap();
    repo.write("../outside/b.yaml", "run: 'true'");
    repo.bench(&["check", "../outside/b.yaml"]).exits(2).says("outside the repository");
    symlink("../outside", repo.root.join("door")).unwrap();
    for (key, code) in [("extends: ../door/b.yaml", 2), ("files: {door/new: x}", 1), ("artifacts: [door/*]", 1)] {
        repo.write("benchmarks/a.yaml", format!("run: 'true'\n{key}"));
        repo.bench(&["run"]).exits(code).says("leaves the repository");
    }
    assert!(!repo.beside("outside/new").exists() && !repo.root.join("bench-results/a/artifacts").exists());
    symlink("../../outside/b.yaml", repo.root.join("benchmarks/b.yaml")).unwrap();
    repo.bench(&["check", "benchmarks/b.yaml"]).exits(2).says("leaves the repository");
}

#[test]
fn ids_differ_where_names_do_and_one_name_twice_is_a_mistake() {
    let repo = Repo::with(&[("benchmarks/a/b.yaml", "run: x"), ("benchmarks/a-b.yml", "run: x")]);
    assert_eq!(planned(&repo, "name"), json!(["a-b", "a/b"]));
    let ids = planned(&repo, "id");
    assert!(ids[0] == "a-b" && ids[1].as_str().unwrap().starts_with("a-b-"), "{ids}");
    repo.write("benchmarks/c.yaml", "run: x\nname: a-b");
    repo.bench(&["check"]).exits(2).says("both named `a-b`");
}

#[test]
fn outside_text_reaches_a_script_only_as_a_plain_word() {
    let repo = Repo::with(&[
        ("benchmarks/direct.yaml", "vars: {a: x, b: '{{ a }}!'}\nrun: echo {{ b }}"),
        ("benchmarks/axis.yaml", "matrix: {a: [x]}\nrun: 'true'\nsetup: echo {{ a }}"),
        ("benchmarks/env.yaml", "vars: {a: x}\nenv: {A: '{{ a }}'}\nrun: echo \"$A\" > seen"),
    ]);
    let set = ["--set", "a=$(touch hit); {{ 7 * 7 }}"];
    for file in ["benchmarks/direct.yaml", "benchmarks/axis.yaml"] {
        repo.bench(&["run", file]).args(set).exits(2).says("must be a plain word");
    }
    repo.bench(&["run", "benchmarks/env.yaml"]).args(set).exits(0);
    assert_eq!(repo.read("seen"), "$(touch hit); {{ 7 * 7 }}\n");
    repo.bench(&["run", "benchmarks/direct.yaml", "--set", "a=org/model:v1.2"]).exits(0).says("org/model:v1.2!");
    repo.bench(&["plan", "--set", "c=1"]).exits(2).says("names no variable");
}

#[test]
fn a_misspelled_path_gets_a_suggestion() {
    Repo::with(&[("benchmarks/gzip.yaml", "run: x")])
        .bench(&["run", "gzip"])
        .exits(2)
        .says("did you mean `benchmarks/gzip.yaml`?");
}

#[test]
fn hundreds_of_files_keep_their_order_and_all_their_mistakes() {
    let repo = Repo::new();
    let names: Vec<_> = (0..450).map(|number| format!("b{number:03}")).collect();
    repo.write("benchmarks/_base.yaml", "run: x");
    names.iter().for_each(|name| repo.write(format!("benchmarks/{name}.yaml"), "extends: _base.yaml"));
    assert_eq!(planned(&repo, "id"), json!(names));
    repo.write("benchmarks/_base.yaml", "run: x\nrepeat: often");
    repo.write("benchmarks/b449.yaml", "runn: x");
    repo.bench(&["check"]).exits(2).says("2 mistakes to fix");
}
