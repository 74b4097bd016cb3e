//! What a DJL template resolves to, and its mistakes.

use bench_action::config::{benchmark::Benchmark, container::Device};
use serde_json::json;

use super::{TEMPLATE, each, plan, resolved};
use crate::support::{Exits, Repo};

fn files(benchmark: &Benchmark) -> Vec<(&str, &str)> {
    benchmark.definition.files.iter().map(|(path, text)| (&**path, &**text)).collect()
}

#[test]
fn every_section_reaches_the_benchmark_and_a_variable_rewrites_only_itself() {
    let repo = Repo::with(&[("t.txt", TEMPLATE)]);
    let all = resolved(&repo.root, &["t.txt"]);
    assert_eq!(
        all.iter().map(Benchmark::title).collect::<Vec<_>>(),
        ["chat (A=one, AB=1)", "chat (A=one, AB=2)", "chat (A=two, AB=1)", "chat (A=two, AB=2)", "plain"]
    );
    assert_eq!(
        files(&all[1]),
        [
            (
                "models/test/serving.properties",
                "option.batch=one\noption.degree=2\noption.format={{ message }}{% raw %}{2}\n"
            ),
            ("models/test/requirements.txt", "# pinned\ntokens==2.0\n")
        ]
    );
    let service = &all[1].definition.service[0];
    let container = service.container.as_ref().unwrap();
    assert_eq!(container.image, "example.test/serving:one");
    assert_eq!((&container.devices[..], container.shm.unwrap().0), (&[Device::Auto][..], 12 << 30));
    assert_eq!(service.ready.http.as_ref().unwrap().url.as_str(), "http://127.0.0.1:8080/ping");
    assert_eq!(service.env.iter().map(|(name, value)| format!("{name} {value}")).collect::<Vec<_>>(), ["MODE a=one"]);
    assert_eq!(all[1].definition.info["owner"], "serving");
}

#[test]
fn the_command_keeps_its_backslashes_and_the_shells_own_variables() {
    let repo = Repo::with(&[("t.txt", TEMPLATE)]);
    let all = resolved(&repo.root, &["t.txt"]);
    let case = &all[1].cases[1];
    let script = case.run.replace("./awscurl", "printf '%s\\n'");
    let words = repo.program("bash").env("HOME", "here").args(["-c", &script]).exits(0).stdout;
    let body = r#"{"inputs": "a\nb \"c\"", "n": {"m":2}}"#;
    assert_eq!(
        words.lines().collect::<Vec<_>>(),
        ["-c", "8", "-H", "Home: here", "--json-path", "result.json", "-d", body]
    );
    assert_eq!((case.results[0].file.as_deref(), &all[4].cases[0].results[0].file), (Some("result.json"), &None));
}

#[test]
fn a_template_is_found_by_name_by_folder_and_by_glob_however_it_was_saved() {
    let repo = Repo::with(&[("templates/notes.txt", "not a template"), ("templates/t.txt", TEMPLATE)]);
    let by_name = plan(&repo, &["templates/t.txt"])["benchmarks"].clone();
    let saved = format!("\u{feff}{}", TEMPLATE.replace('\n', " \r\n"));
    repo.write("templates/t.txt", saved.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(plan(&repo, &["templates"])["benchmarks"], by_name);
    repo.commit(&[(".github/bench.yaml", "benchmarks: [templates/t*.txt]")]);
    assert!(each(&plan(&repo, &["--base=HEAD"])["benchmarks"], "id").is_empty());
    assert_eq!(each(&plan(&repo, &["--base=HEAD~1"])["benchmarks"], "id"), each(&by_name, "id"));
}

#[test]
fn the_projects_settings_lie_between_the_template_and_the_defaults() {
    let shared = "runner: gpu\nservice: {ready: {timeout: 1h}, container: {image: other, shm: 1g}}\n";
    let project = "benchmarks: [t.txt]\ndjl: {extends: shared.yaml}";
    let repo = Repo::with(&[("t.txt", TEMPLATE), (".github/bench.yaml", project), ("shared.yaml", shared)]);
    let plain = resolved(&repo.root, &[]).pop().unwrap();
    let container = plain.definition.service[0].container.as_ref().unwrap();
    assert_eq!((&*container.image, container.shm.unwrap().0), ("example.test/serving:latest", 1 << 30));
    assert_eq!((&*plain.runner_name, container.mounts.len()), ("gpu", 2));
    repo.write("shared.yaml", "runner: other");
    assert_eq!(each(&plan(&repo, &["--base=HEAD"])["benchmarks"], "runner"), ["other"; 5]);
}

#[test]
fn inputs_pin_variables_and_supply_the_image_but_never_reach_the_shell() {
    let repo = Repo::with(&[("t.txt", TEMPLATE), ("bare.txt", "[test_name]\nbare\n[aws_curl]\n./awscurl\n")]);
    assert_eq!(
        plan(&repo, &["t.txt", "--set=A=three", "--set=AB=9"])["benchmarks"][0]["vars"],
        json!({"A": "three", "AB": 9})
    );
    repo.bench(&["plan", "t.txt", "--set=CLIENTS=1;id"]).exits(2).says("must be a plain word").says("t.txt:23:");
    repo.bench(&["plan", "bare.txt"]).exits(2).says("names no image").says("bare.txt:2:");
    assert_eq!(each(&plan(&repo, &["bare.txt", "--image=a{{b"])["benchmarks"], "id"), ["bare"]);
}

#[test]
fn each_mistake_is_shown_at_the_templates_own_line() {
    let repo = Repo::new();
    for (more, line, complaint) in [
        ("[test_name]\nunfinished\n[container]\nx", 8, "the test `unfinished` has no command"),
        ("[test_name]\n[aws_curl]\nx", 7, "has no name"),
        ("[serving_propertys]", 7, "did you mean `serving_properties`?"),
        ("[container]\nsecond", 8, "holds one line"),
        ("[aws_curl]\n./awscurl -c 2", 7, "has one `[aws_curl]`"),
        ("[vars]\nK=1", 8, "gives `K` no values"),
        ("[vars]\nK=[4..4]", 8, "gives `K` no values"),
        ("[vars]\nK=[0..9000000000000]", 8, "limit of 10,000"),
        ("[vars]\nK={1}\nK={2}", 9, "given twice"),
        ("[vars]\nnone={1}", 8, "cannot name a variable"),
        ("[vars]\nK={1}\n[benchmark_vars]\nK={2}", 10, "in both"),
        ("[benchmark_vars]\nK={1}\n[env]\nA=$K", 10, "reach only `[aws_curl]`"),
        ("[env]\nHF_TOKEN", 8, "KEY=value"),
        ("[env]\nA-B=1", 8, "cannot name an environment variable"),
    ] {
        repo.write("t.txt", format!("[test_name]\nfirst\n[container]\nimage\n[aws_curl]\n./awscurl\n{more}\n"));
        repo.bench(&["check", "t.txt"]).exits(2).says(complaint).says(&format!("t.txt:{line}:")).says("1 mistake");
    }
}

#[test]
fn the_parsed_form_gives_the_same_server_and_commands() {
    let hex = |command: &str| command.bytes().map(|byte| format!("{byte:02x}")).collect::<String>();
    let job = |awscurl| json!({"properties": ["a={{1}}"], "requirements": [], "env": ["E=1"], "container": "i", "awscurl": awscurl});
    let runs = json!({"[C=1,N=a]": hex("./awscurl -c 1 --json-path r.json"), "[C=8,N=a]": hex("./awscurl -c 8 '{{' --json-path r.json")});
    let form = json!({"old[K=v]": job(json!(hex("./awscurl -P"))), "one": job(json!({"": hex("./awscurl")})), "swept": job(runs)});
    let repo =
        Repo::with(&[("t.json", &form.to_string()), ("bad.json", &json!({"a": job(json!("./awscurl"))}).to_string())]);
    let all = resolved(&repo.root, &["t.json"]);
    assert_eq!(all.iter().map(Benchmark::title).collect::<Vec<_>>(), ["old[K=v]", "one", "swept"]);
    assert_eq!(files(&all[0]), [("models/test/serving.properties", "a={{1}}\n")]);
    let commands: Vec<_> = all.iter().flat_map(|benchmark| &benchmark.cases).map(|case| &*case.run).collect();
    assert_eq!(
        commands,
        ["./awscurl -P", "./awscurl", "./awscurl -c 1 --json-path r.json", "./awscurl -c 8 '{{' --json-path r.json"]
    );
    assert_eq!(json!(all[2].cases[1].vars), json!({"C": 8, "N": "a"}));
    repo.bench(&["plan", "t.json", "--set=C=16"]).exits(2);
    repo.bench(&["check", "bad.json"]).exits(2).says("not a command in hex");
}
