//! Results to report on, as `result.json` holds them.

use bench_action::model::result::BenchResult;
use serde_json::{Value, json};

pub const HEAD: &str = "e83c5163316f89bfbde7d9ab23ca2e25604af290";
pub const BASE: &str = "9fceb02d0ae598e95dc970b74767f19372d61af8";

/// `value` with these fields replaced.
pub fn with(mut value: Value, fields: Value) -> Value {
    value.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    value
}

/// A gating metric that moved by `change` in a paired run.
pub fn metric(name: &str, base: f64, unit: &str, change: f64, verdict: &str) -> Value {
    json!({"name": name, "unit": unit, "gate": true, "value": base * (1.0 + change), "verdict": verdict,
           "baseline": {"from": "paired", "value": base}, "change": change, "interval": [change - 0.021, change + 0.018]})
}

/// A benchmark that passed, with one metric and this verdict.
pub fn judged(id: &str, verdict: &str) -> Value {
    let change = match verdict {
        "regressed" | "suspect" => 0.11,
        "improved" => -0.2,
        _ => 0.004,
    };
    json!({"version": 1, "id": id, "name": id, "status": "passed", "verdict": verdict, "base": BASE, "runner": "default",
           "started": "2026-12-25T10:00:00Z", "seconds": 6.1, "runs": 14, "workload": "w",
           "machine": {"cpu": "AMD EPYC 7763", "cores": 4, "memory": 16_000_000_000_u64},
           "metrics": [metric("time", 0.371, "s", change, verdict)]})
}

pub fn failed(id: &str) -> Value {
    json!({"version": 1, "id": id, "name": id, "status": "failed", "started": "2026-12-25T10:00:00Z",
           "problems": ["`run` exited with code 101"],
           "log_tail": "loading 2,000,000 rows\nthread 'main' panicked at src/index.rs:88:14:\nindex out of bounds: the len is 4096 but the index is 4096"})
}

/// A serving benchmark with three cases, of which the last regressed.
pub fn sweep() -> Value {
    let cases = [(1, 96.0, 0.004, 0.041, 0.01), (8, 702.0, -0.008, 0.118, 0.02), (32, 1750.0, -0.131, 0.43, 0.03)];
    let metrics = cases.into_iter().flat_map(|(clients, tokens, drop, wait, rise)| {
        let case = json!({"case": {"clients": clients}});
        let past = [1.0, 1.01, 0.99, 1.0, 1.02, 1.0, 1.01].map(|share| tokens * share);
        let throughput =
            metric("output-throughput", tokens, "tok/s", drop, if clients == 32 { "regressed" } else { "unchanged" });
        [with(throughput, json!({"trend": past})), metric("p99-ttft", wait, "s", rise, "unchanged")]
            .map(|metric| with(metric, case.clone()))
    });
    let machine = json!({"cpu": "AMD EPYC 7R32", "cores": 48, "memory": 192_000_000_000_u64,
                         "accelerators": ["NVIDIA A10G", "NVIDIA A10G"], "driver": "570.86"});
    let fields = json!({"name": "llama", "vars": {"tp": 2}, "runner": "a10g", "machine": machine, "seconds": 1260,
                        "metrics": metrics.collect::<Vec<_>>()});
    with(judged("llama-tp-2", "regressed"), fields)
}

/// A bit of everything.
pub fn mixed() -> Vec<Value> {
    let memory = with(metric("peak-memory", 4.8e7, "B", 0.002, "unchanged"), json!({"gate": false}));
    let faster = with(
        metric("time", 0.0182, "s", -0.214, "improved"),
        json!({"trend": [0.0178, 0.0181, 0.018, 0.0184, 0.0181, 0.0183, 0.0182]}),
    );
    let note = "the interval spans the 5% threshold after 12 pairs; a `budget` of about 25m would settle it";
    let noisy = with(
        metric("time", 2.41, "s", 0.046, "inconclusive"),
        json!({"note": note, "trend": [2.38, 2.5, 2.35, 2.46, 2.4, 2.52, 2.41]}),
    );
    vec![
        with(judged("gzip", "unchanged"), json!({"metrics": [metric("time", 0.371, "s", 0.004, "unchanged"), memory]})),
        with(judged("parse", "improved"), json!({"metrics": [faster]})),
        with(judged("startup", "inconclusive"), json!({"metrics": [noisy]})),
        judged("sort", "unchanged"),
        sweep(),
        failed("index-build"),
    ]
}

pub fn typed(results: &[Value]) -> Vec<BenchResult> {
    results.iter().map(|result| serde_json::from_value(result.clone()).unwrap()).collect()
}
