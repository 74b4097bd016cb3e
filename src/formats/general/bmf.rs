//! Bencher Metric Format: `{benchmark: {measure: {"value": …}}}`, or `{benchmark: [{"parameters": …, "measures": …}]}`.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("bmf", read, r#"JSON like {"parse": {"latency": {"value": 88.0}}}"#)
    .aliases(&["bencher"])
    .weak_clues(&["\"value\""])
    .general();

fn read(output: &Output, findings: &mut Findings) {
    let has_values = |measures: &Value| {
        measures.entries().next().is_some() && measures.entries().all(|(_, measure)| measure.get("value").is_some())
    };
    for document in output.documents("\"value\"", findings) {
        let benchmarks: Vec<_> = document.entries().flat_map(|(name, benchmark)| variants(name, benchmark)).collect();
        if !benchmarks.iter().all(|(_, measures)| has_values(measures)) {
            continue;
        }
        for (benchmark, measures) in benchmarks {
            for (measure, figures) in measures.entries() {
                findings.add(metric(&benchmark, &kebab(measure), figures["value"].number_or_nan()).headline());
            }
        }
    }
}

/// Returns the name and the measures for each set of parameters.
fn variants<'a>(name: &str, benchmark: &'a Value) -> Vec<(String, &'a Value)> {
    let Some(variants) = benchmark.as_array() else { return vec![(name.to_owned(), benchmark)] };
    let named = |variant: &'a Value| {
        let parameters = variant["parameters"].entries().map(|(key, value)| (key, value.plain()));
        (with_parameters(name, parameters), &variant["measures"])
    };
    variants.iter().map(named).collect()
}

/// Makes the metric for one measure. The file holds no units; these are the ones of Bencher's built-in measures.
fn metric(benchmark: &str, measure: &str, value: f64) -> Metric {
    let name = format!("{benchmark}:{measure}");
    match measure {
        "latency" => Metric::new(benchmark, value, "ns"),
        "throughput" => Metric::new(name, value, "op/s"),
        "build-time" => Metric::new(name, value, "s"),
        _ if measure == "file-size" || measure.ends_with("bytes") => Metric::new(name, value, "B"),
        _ if ["instructions", "cycles", "accesses", "blocks"].iter().any(|cost| measure.ends_with(cost)) => {
            Metric::new(name, value, "").lower()
        }
        _ => Metric::new(name, value, ""),
    }
}
