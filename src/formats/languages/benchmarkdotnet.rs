//! BenchmarkDotNet's JSON exporters. A benchmark's value is its mean.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("benchmarkdotnet", read, "the JSON of `--exporters json`, with `Benchmarks`")
    .clues(&["\"Benchmarks\""])
    .other_forms(&["BenchmarkDotNet v", "BenchmarkDotNet=v", "| Method ", " Method |", "Method,Job,", "Method;Job;"]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"Benchmarks\"", findings) {
        for benchmark in document["Benchmarks"].items() {
            findings.qualify([("job", job(benchmark)), ("parameters", benchmark["Parameters"].text())]);
            let name = findings.distinct(full_name(benchmark));
            match benchmark["Statistics"].get("Mean").filter(|_| benchmark["Statistics"]["N"] != 0) {
                Some(mean) => {
                    findings.add(Metric::new(&name, mean.number_or_nan(), "ns").headline());
                    findings.add_timings(benchmark["Statistics"]["OriginalValues"].items(), "ns");
                }
                None => findings.problem(format!("`{name}` failed: it has no statistics")),
            }
            let bytes = benchmark["Memory"]["BytesAllocatedPerOperation"].number();
            findings.extend(bytes.map(|bytes| Metric::new(format!("{name}:memory"), bytes, "B")));
        }
    }
}

/// Returns the job that ran it, such as `.NET 8.0`. One without a name of its own has a random one, and its settings.
fn job(benchmark: &Value) -> &str {
    let job = pattern!(r"^[^:]*: (?:Job-[A-Z]{6}\((.*?)\)(?: \[|$)|([^(\[]*))");
    groups(job, benchmark["DisplayInfo"].text())
        .map_or("", |[settings, name]| if name.is_empty() { settings } else { name.trim() })
}

/// Returns the benchmark's name. Old versions have no `FullName`.
fn full_name(benchmark: &Value) -> String {
    if let Some(name) = benchmark["FullName"].as_str() {
        return name.to_owned();
    }
    let path = ["Namespace", "Type", "Method"].iter().filter_map(|key| benchmark[key].as_str());
    let path = path.collect::<Vec<_>>().join(".");
    match benchmark["Parameters"].text() {
        "" => path,
        parameters => format!("{path}({parameters})"),
    }
}
