//! Gungraun, once called Iai-Callgrind, as text or JSON.

use indexmap::IndexMap;

use super::cargo;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("gungraun", read, "a name with counts like `Instructions: 1734|1650` below it")
    .aliases(&["iai-callgrind"])
    .clues(&["Instructions: ", "|N/A", "======= DHAT", "======= CA", "======= PERF", "\"benchmark_exe\""]);

/// One benchmark's counts, each with any unit. A total follows the threads that it sums, and so replaces them.
type Counts<'a> = IndexMap<String, (f64, &'a str)>;

fn read(output: &Output, findings: &mut Findings) {
    for summary in output.documents("\"benchmark_exe\"", findings) {
        read_summary(&summary, findings);
    }
    let title = pattern!(r"^[A-Za-z_][A-Za-z0-9_]*(?:::[A-Za-z0-9_]+)+(?: |$)");
    let count = pattern!(r"^([A-Za-z][^:|]*?)(?: \[([^\]]+)\])?: +([0-9][0-9.]*)\|");
    for mut lines in output.sections(|line| title.is_match(line)) {
        let (mut name, mut tool, mut counts) = (lines.next().unwrap_or_default().to_owned(), "", Counts::new());
        let mut in_name = true;
        for line in lines.take_while(|line| !line.starts_with("Comparison with ")) {
            if let Some([label, unit, value]) = groups(count, line) {
                counts.insert(aspect(tool, &kebab(label)), (number_or_nan(value), unit));
            } else if let Some([heading]) = groups(pattern!(r"^=+ ([A-Z-]+) =+$"), line) {
                tool = heading;
            } else if in_name && !pattern!(r"^$|^##|^(?:Baselines|Command|Details):|^- end of").is_match(line) {
                // An argument's text may hold line breaks.
                name.extend([" ", line]);
                continue;
            }
            in_name = false;
        }
        finish(&name, counts, findings);
    }
    output.lines().for_each(|line| cargo::check_line(line, findings));
}

fn read_summary(summary: &Value, findings: &mut Findings) {
    let mut name = summary["module_path"].text().to_owned();
    let arguments = summary.get("description").unwrap_or(&summary["details"]);
    for (separator, part) in [(" ", &summary["id"]), (":", arguments)] {
        name.extend(part.as_str().into_iter().flat_map(|part| [separator, part]));
    }
    let mut counts = Counts::new();
    for profile in summary["profiles"].items() {
        for (key, now) in totals(profile) {
            let label = match key {
                "Ir" => "instructions".to_owned(),
                "L1hits" | "LLhits" => kebab(&key.replace("hits", " hits")),
                "TotalRW" => "total-read-write".to_owned(),
                _ => kebab(&pattern!(r"([A-Z][a-z])").replace_all(key, " $1")),
            };
            let value = now.number().or(["Int", "Float", "value"].iter().find_map(|key| now[key].number()));
            counts.extend(value.map(|value| (aspect(profile["tool"].text(), &label), (value, now["unit"].text()))));
        }
    }
    finish(&name, counts, findings);
}

/// Returns one tool's counts in this run, without those of the run before.
fn totals(profile: &Value) -> Vec<(&str, &Value)> {
    let Some(data) = profile.get("data") else {
        // Up to the summary's version 6, this run is on the left.
        let totals = profile["summaries"]["total"]["summary"].entries().flat_map(|(_, totals)| totals.entries());
        let sides = totals.map(|(key, figures)| (key, &figures["metrics"]));
        return sides.map(|(key, sides)| (key, sides.get("Left").unwrap_or(&sides["Both"][0]))).collect();
    };
    // perf has no total.
    let whole = if let [only] = data["parts"].items() { only } else { &data["total"] };
    whole["metrics"].entries().map(|(key, figures)| (key, &figures["values"]["new"])).collect()
}

fn aspect(tool: &str, label: &str) -> String {
    match kebab(tool).as_str() {
        "" | "callgrind" => label.to_owned(),
        tool => format!("{tool}-{label}"),
    }
}

fn finish(name: &str, counts: Counts, findings: &mut Findings) {
    if counts.is_empty() {
        return;
    }
    let name = findings.distinct(name);
    // Without Callgrind, another tool's main count stands in.
    let mains = ["instructions", "cachegrind-instructions", "perf-instructions-u", "dhat-total-bytes"];
    let main = mains.iter().find_map(|main| counts.get_index_of(*main)).unwrap_or(0);
    for (index, (aspect, (value, unit))) in counts.into_iter().enumerate() {
        let metric = match aspect.as_str() {
            "instructions" => Metric::new(&name, value, "instructions"),
            _ => Metric::new(format!("{name}:{aspect}"), value, if aspect.ends_with("bytes") { "B" } else { unit }),
        };
        let metric = if aspect.ends_with("l1-hit-rate") { metric.higher() } else { metric.lower() };
        findings.add(metric.headline_if(index == main));
    }
}
