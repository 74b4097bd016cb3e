//! hyperfine. A command's value is its mean.

use crate::formats::prelude::*;

pub const FORMAT: Format = Format::new("hyperfine", read, "the JSON of `--export-json`, or a `Time (mean ± σ):` line")
    .clues(&["\"command\"", "Time (mean", "Time (abs"]);

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"command\"", findings) {
        for result in document["results"].items().iter().filter(|result| result.get("mean").is_some()) {
            let name = findings.distinct(result["command"].text());
            findings.add(Metric::new(&name, result["mean"].number_or_nan(), "s").headline());
            for (key, aspect) in [("median", "median"), ("user", "user-time"), ("system", "system-time")] {
                findings.extend(result[key].number().map(|time| Metric::new(format!("{name}:{aspect}"), time, "s")));
            }
            let memory = result["memory_usage_byte"].items().iter().filter_map(Json::number).reduce(f64::max);
            findings.extend(memory.map(|bytes| Metric::new(format!("{name}:memory"), bytes, "B")));
            let codes = result["exit_codes"].items();
            if !codes.is_empty() {
                let failed = codes.iter().filter(|code| **code != 0).count();
                findings.failures(failed as f64, codes.len() as f64, &format!("runs of `{name}`"));
            }
        }
    }
    if findings.is_empty() {
        read_text(output, findings);
    }
}

fn read_text(output: &Output, findings: &mut Findings) {
    let times = pattern!(r"^Time \((?:mean|abs)[^)]*\): +([^ ]+ [^ ]+)(?:.*\[User: ([^,]+), System: ([^\]]+)\])?");
    let mut name = String::new();
    for line in output.lines() {
        if let Some([command]) = groups(pattern!(r"^Benchmark #?[0-9]+: (.+)"), line) {
            name = findings.distinct(command);
        } else if let Some([mean, user, system]) = groups(times, line).filter(|_| !name.is_empty()) {
            findings.add(time(&name, mean).headline());
            for (aspect, text) in [("user-time", user), ("system-time", system)] {
                findings.extend((!text.is_empty()).then(|| time(format!("{name}:{aspect}"), text)));
            }
        } else if pattern!(r"^(?:Warning: Ignoring non-zero exit|Error: Command terminated)").is_match(line) {
            findings.problem(format!("`{name}` exited with an error"));
        }
    }
}
