//! What `BenchmarkTools.save` writes: estimates, or whole trials, whose value is their median.

use crate::{formats::prelude::*, model::metric::median};

pub const FORMAT: Format =
    Format::new("julia", read, "the JSON that `BenchmarkTools.save` writes").clues(&["\"BenchmarkTools\""]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"BenchmarkTools\"", findings) {
        for saved in document[1].items() {
            read_node("", saved, findings);
        }
    }
}

fn read_node(path: &str, node: &Value, findings: &mut Findings) {
    let fields = &node[1];
    let nanoseconds = match node[0].text() {
        "TrialEstimate" => fields["time"].number_or_nan(),
        "Trial" => median(&fields["times"].items().iter().map(Json::number_or_nan).collect::<Vec<_>>()),
        "BenchmarkGroup" => {
            for (key, child) in fields["data"].entries() {
                read_node(&if path.is_empty() { key.to_owned() } else { format!("{path}/{key}") }, child, findings);
            }
            return;
        }
        _ => return,
    };
    let name = findings.distinct(if path.is_empty() { "time" } else { path });
    // The least that BenchmarkTools reports, after it has taken off its own overhead.
    if nanoseconds == 0.001 {
        findings.problem(format!("`{name}` took no time: the compiler has removed its work"));
    }
    findings.add(Metric::new(&name, nanoseconds, "ns").headline());
    findings.add_timings(fields["times"].items(), "ns");
    for (key, aspect, unit) in [("memory", "memory", "B"), ("allocs", "allocations", "allocs/op")] {
        findings.extend(fields[key].number().map(|value| Metric::new(format!("{name}:{aspect}"), value, unit).lower()));
    }
}
