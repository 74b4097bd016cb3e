//! What `check` knows of a benchmark's metrics and variables before anything is measured.

use crate::support::{Exits, Repo};

const SERVICE: &str = "{run: x, ready: {log: up}}";

#[test]
fn a_rule_that_no_run_could_meet_is_a_mistake() {
    let repo = Repo::new();
    for (keys, rules, says) in [
        ("", "tiem: {max: 1s}", "did you mean `time`?"),
        ("", "memory: {max: 1g}", "did you mean `peak-memory`?"),
        ("", "requests: {min: 5}", "give it `results`"),
        ("", "'p9*': {threshold: 1%}", "no metric `p9*`"),
        ("", "time-to-ready: {max: 1s}", "no metric `time-to-ready`"),
        ("", "time: {max: 12g}", "is in g, but its values are in s"),
        ("", "time: {max: 500}", "needs a unit"),
        ("", "peak-memory: {max: 1h30m}", "is in s, but its values are in B"),
        ("cases: {n: [1, 8]}", "time (m=8): {max: 1s}", "did you mean `time (n=8)`?"),
        ("measure: instructions", "time: {max: 1s}", "it has `instructions`"),
        ("measure: instructions", "instruction: {max: 5}", "did you mean `instructions`?"),
        ("results: vllm", "p99-tfft: {max: 1s}", "did you mean `p99-ttft`?"),
        ("results: vllm", "p50-ttft: {max: 1s}", "did you mean `median-ttft`?"),
        ("results: vllm", "cpu_time: {max: 1s}", "did you mean `cpu-time`?"),
        ("results: sglang", "output_throughput: {}", "did you mean `output-throughput`?"),
        ("results: vllm", "output-throughput: {min: 5 req/s}", "its values are in tok/s"),
        ("results: vllm", "'p99-*': {max: 5 MB}", "its values are in s"),
        ("results: vllm", "'*-tfft': {max: 1s}", "no metric `*-tfft`"),
        ("results: vllm", "duration: {threshold: 5%}", "which way is better"),
        ("results: {format: stream, prefix: cold/}", "triad: {}", "did you mean `cold/triad`?"),
        ("results: [wrk, stream]", "p95-latency: {}", "no metric `p95-latency`"),
        ("results: fio", "'scan:read-iop': {}", "did you mean `scan:read-iops`?"),
        ("results: nccl", "bus-bandwith/1024: {}", "did you mean `bus-bandwidth/1024`?"),
        ("results: {pattern: '(?<load>.+)'}", "laod: {}", "did you mean `load`?"),
        ("results: {pick: {score: /a}}", "scroe: {}", "did you mean `score`?"),
        ("results: json", "wait: {unit: ms, max: 5 MB}", "its values are in s"),
    ] {
        repo.write("benchmarks/a.yaml", format!("run: x\n{keys}\nmetrics:\n  {rules}\n"));
        repo.bench(&["check"]).exits(2).says(says).says("benchmarks/a.yaml:4:3");
    }
    repo.write("benchmarks/a.yaml", "suite: hpl\nmetrics: {flop: {min: 1 Tflop/s}}");
    repo.bench(&["check"]).exits(2).says("did you mean `flops`?");
}

#[test]
fn a_rule_that_some_run_could_meet_is_not() {
    let repo = Repo::new();
    let files = [
        ("", "time: {max: 2m}, cpu-time: {max: 1h30m}, peak-memory: {max: 12g}, 'x*': {gate: false}"),
        ("cases: {n: [1, 8]}", "time (n=8): {max: 1s}, '*time': {max: 1s}"),
        ("measure: instructions", "instructions: {max: 2.5M}"),
        (&format!("service: {SERVICE}"), "time-to-ready: {max: 2m}"),
        (&format!("service: [{SERVICE}, {SERVICE}]"), "2/time-to-ready: {max: 2m}"),
        ("results: vllm", "p99.9-ttft: {max: 1s}, 'p9?-*': {max: 1s}, '*-throughput': {min: 5}, time: {max: 1h}"),
        ("results: vllm", "'median-ttft #2': {}, 'mean-itl (concurrency=8, rate=2)': {}, '*concurrency=8*': {}"),
        ("results: vllm", "duration: {max: 10m}, output-tokens: {better: higher, threshold: 5%}"),
        ("results: vllm\ncases: {c: [8]}", "'mean-itl (rate=2) (c=8)': {max: 1s}"),
        ("results: {format: stream, file: 'out/*.txt'}", "out/cold/triad: {min: 5 GB/s}, triad: {}"),
        ("results: fio", "'scan #2:read-iops': {min: 5}, 'scan:*': {threshold: 3%}"),
        ("results: nccl", "bus-bandwidth/1024/half/sum: {min: 5 GB/s}"),
        ("results: [vllm, json]", "anything: {max: 5 widgets}"),
        ("results: auto", "anything: {}, time: {max: 500}"),
        ("results: {pattern: '(?<name>.+)=(?<value>.+)'}", "anything: {}"),
        ("results: {pattern: '(?<n>.+) (?<time>.+)'}", "time (n=5): {max: 500}"),
    ];
    for (index, (keys, rules)) in files.iter().enumerate() {
        repo.write(format!("benchmarks/{index}.yaml"), format!("run: x\n{keys}\nmetrics: {{{rules}}}\n"));
    }
    repo.bench(&["check"]).exits(0).says("16 benchmarks");
}

#[test]
fn a_timed_benchmark_may_hold_the_rules_for_output_that_is_given() {
    let file = "run: x\nmetrics: {rows: {min: 5}}";
    let repo = Repo::with(&[("benchmarks/a.yaml", file), ("out.json", r#"{"rows": 7}"#)]);
    repo.bench(&["run", "benchmarks/a.yaml", "--from", "out.json"]).exits(0);
}

#[test]
fn a_variable_passes_the_check_only_if_linux_takes_it() {
    let repo = Repo::new();
    let with = |keys: &str, size: usize| {
        repo.write(
            "benchmarks/a.yaml",
            format!("run: 'true'\ncompare: none\n{}", keys.replace('@', &"x".repeat(size))),
        );
    };
    let most = (128 << 10) - "A=\0".len();
    with("env: {A: @}", most);
    repo.bench(&["run", "benchmarks/a.yaml"]).exits(0);
    for keys in [
        "env: {A: @}",
        "cases: {text: [short, @]}\nenv: {A: '{{ text }}'}",
        "service: {run: x, ready: {log: up}, env: {A: @}}",
        "container: {image: x, env: {A: @}}",
    ] {
        with(keys, most + 1);
        repo.bench(&["check"]).exits(2).says("less than 128 KiB");
    }
    with("cases: {text: [short, \"a\\0b\"]}\nenv: {A: '{{ text }}'}", 0);
    repo.bench(&["check"]).exits(2).says("NUL");
}

#[test]
fn nothing_is_measured_for_a_misspelt_metric() {
    let repo = Repo::with(&[("benchmarks/a.yaml", "run: touch ran\nresults: vllm\nmetrics: {p99-tfft: {max: 1s}}")]);
    for command in ["plan", "run"] {
        repo.bench(&[command, "--all"]).exits(2).says("did you mean `p99-ttft`?");
    }
    assert!(!repo.root.join("ran").exists());
}
