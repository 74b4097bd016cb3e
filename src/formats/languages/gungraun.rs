//! Gungraun, once called Iai-Callgrind, as text or JSON.

use indexmap::IndexMap;

use super::cargo;
use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("gungraun", read, "a name with counts like `Instructions: 1734|1650` below it")
    .aliases(&["iai-callgrind"])
    .clues(&["Instructions: ", "|N/A", "======= DHAT", "======= CA", "\"benchmark_exe\""]);

/// One benchmark's counts. A total follows the threads that it sums, and so replaces them.
type Counts = IndexMap<String, f64>;

fn read(output: &Output, findings: &mut Findings) {
    for summary in output.documents("\"benchmark_exe\"", findings) {
        read_summary(&summary, findings);
    }
    let title = pattern!(r"^[A-Za-z_][A-Za-z0-9_]*(?:::[A-Za-z0-9_]+)+(?: |$)");
    let count = pattern!(r"^([A-Za-z][^:|]*): +([0-9][0-9.]*)\|");
    for mut lines in output.sections(|line| title.is_match(line)) {
        let (mut name, mut tool, mut counts) = (lines.next().unwrap_or_default().to_owned(), "", Counts::new());
        let mut in_name = true;
        for line in lines.take_while(|line| !line.starts_with("Comparison with ")) {
            if let Some([label, value]) = groups(count, line) {
                counts.insert(aspect(tool, &kebab(label)), number_or_nan(value));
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
    for (separator, part) in [(" ", &summary["id"]), (":", &summary["details"])] {
        name.extend(part.as_str().into_iter().flat_map(|part| [separator, part]));
    }
    let mut counts = Counts::new();
    for profile in summary["profiles"].items() {
        let totals = profile["summaries"]["total"]["summary"].entries().flat_map(|(_, totals)| totals.entries());
        for (key, figures) in totals {
            // "Left" is this run, and "Right" the one before.
            let now = figures["metrics"].get("Left").unwrap_or(&figures["metrics"]["Both"][0]);
            let label = match key {
                "Ir" => "instructions".to_owned(),
                "L1hits" | "LLhits" => kebab(&key.replace("hits", " hits")),
                "TotalRW" => "total-read-write".to_owned(),
                _ => kebab(&pattern!(r"([A-Z][a-z])").replace_all(key, " $1")),
            };
            let value = now.number().or(now["Int"].number()).or(now["Float"].number());
            counts.extend(value.map(|value| (aspect(profile["tool"].text(), &label), value)));
        }
    }
    finish(&name, counts, findings);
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
    // Under DHAT or Cachegrind alone, the tool's first count is its main one.
    let main = counts.get_index_of("instructions").unwrap_or(0);
    for (index, (aspect, value)) in counts.into_iter().enumerate() {
        let metric = match aspect.as_str() {
            "instructions" => Metric::new(&name, value, "instructions"),
            _ => Metric::new(format!("{name}:{aspect}"), value, if aspect.ends_with("bytes") { "B" } else { "" }),
        };
        let metric = if aspect.ends_with("l1-hit-rate") { metric.higher() } else { metric.lower() };
        findings.add(metric.headline_if(index == main));
    }
}
