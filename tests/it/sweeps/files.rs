//! A team's own files as the matrix.

use serde_json::{Value, json};

use crate::support::{Exits, Repo};

/// Shaped as vLLM's nightly suite is: a list of tests, with defaults that they share.
fn serving_tests(second_tp: u32) -> String {
    json!({
        "defaults": {"qps_list": [1, "inf"], "server_parameters": {"dtype": "bfloat16", "tensor_parallel_size": 1}},
        "tests": [
            {"test_name": "small", "server_parameters": {"model": "it's small"}},
            {"test_name": "large", "qps_list": [4], "server_parameters": {"model": "large", "tensor_parallel_size": second_tp}},
        ],
    })
    .to_string()
}

const OF_A_LIST: &str = r#"
matrix:
  include: |
    {% set file = read("nightly/serving-tests.json") %}
    {% for test in file.tests %}
    - test: {{ test.test_name }}
      rates: {{ test.qps_list | default(file.defaults.qps_list) | tojson }}
      server: {{ dict(file.defaults.server_parameters, **test.server_parameters) | tojson }}
    {% endfor %}
identity: test
cases: {rate: "{{ rates }}"}
run: echo {% for key, value in server | items %}{{ key }}={{ value | string | quote }} {% endfor %}{{ rate }}
"#;

const NESTED: &str = "
model-fp8:
  image: engine:1
  lengths:
    - {input: 1024, space: [{tp: 4, from: 4, to: 16}, {tp: 8, from: 4, to: 4}]}
    - {input: 8192, space: [{tp: 8, from: 8, to: 16}]}
";

const OF_THREE_LEVELS: &str = r#"
matrix:
  include: |
    {% for name, config in read("configs.yaml") | items %}{% for length in config.lengths %}{% for point in length.space %}
    - {{ dict(point, model=name, image=config.image, input=length.input) | tojson }}
    {% endfor %}{% endfor %}{% endfor %}
identity: [model, input, tp]
cases: {clients: "{{ [4, 8, 16, 32] | select('ge', from) | select('le', to) | list }}"}
run: echo {{ image }} {{ clients }}
"#;

fn planned(repo: &Repo, flags: &[&str]) -> Value {
    let plan = repo.bench(&["plan", "--json"]).args(flags).exits(0).json();
    plan["benchmarks"].as_array().unwrap().iter().map(|it| it["id"].clone()).collect()
}

#[test]
fn a_list_with_defaults_takes_one_wrapper_and_an_edit_selects_only_its_entry() {
    let repo = Repo::with(&[("benchmarks/a.yaml", OF_A_LIST), ("nightly/serving-tests.json", &serving_tests(4))]);
    repo.bench(&["run"])
        .exits(0)
        .says("dtype=bfloat16 tensor_parallel_size=1 model=it's small inf")
        .says("size=4 model=large 4");
    repo.commit(&[("nightly/serving-tests.json", &serving_tests(8))]);
    assert_eq!(planned(&repo, &["--base=HEAD~1"]), json!(["a-test-large"]));
    assert_eq!(planned(&repo, &["--base=HEAD~1", "--head=HEAD"]), json!(["a-test-large"]));
}

#[test]
fn three_levels_take_one_wrapper_and_an_edit_selects_only_its_entry() {
    let repo = Repo::with(&[("benchmarks/a.yaml", OF_THREE_LEVELS), ("configs.yaml", NESTED)]);
    assert_eq!(planned(&repo, &[]).as_array().unwrap().len(), 3);
    repo.commit(&[("configs.yaml", &NESTED.replace("from: 8, to: 16", "from: 8, to: 32"))]);
    let [chosen] = &planned(&repo, &["--base=HEAD~1"]).as_array().unwrap().clone()[..] else { panic!() };
    assert!(chosen.as_str().unwrap().contains("8192"));
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    for (path, words) in
        [("absent.json", "cannot read `absent.json`"), ("../x", "leaves the repository"), ("bad.yaml", "bad.yaml")]
    {
        let benchmark = format!("matrix: {{include: \"{{{{ read('{path}') }}}}\"}}\nrun: x");
        Repo::with(&[("benchmarks/a.yaml", &benchmark), ("bad.yaml", "a: [")]).bench(&["check"]).exits(2).says(words);
    }
}
