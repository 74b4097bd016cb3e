//! hyperfine 1 and 2. A command's value is its mean wall time.

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("hyperfine", read, "the JSON of `--export-json`, or `Benchmark 1:` and a time below it")
        .clues(&["\"command\"", "Time (mean", "Time (abs", "Wall Time "])
        .exact_with("--export-json")
        .other_forms(&["command,mean,stddev", "| Command | Mean ["]);

/// What follows the command in a metric's name, its unit, and where versions 1 and 2 keep it.
const FIGURES: [(&str, &str, [&str; 2]); 5] = [
    ("", "s", ["/mean", "/summary/time_wall_clock/mean"]),
    (":median", "s", ["/median", "/summary/time_wall_clock/median"]),
    (":user-time", "s", ["/user", "/summary/time_user/mean"]),
    (":system-time", "s", ["/system", "/summary/time_system/mean"]),
    (":memory", "B", ["/memory_usage_byte", "/summary/memory_peak_resident/mean"]),
];

fn read(output: &Output, findings: &mut Findings) {
    for document in output.documents("\"command\"", findings) {
        let is_timed = |result: &&Value| FIGURES[0].2.iter().any(|path| result.pointer(path).is_some());
        document["results"].items().iter().filter(is_timed).for_each(|result| read_result(result, findings));
    }
    if findings.is_empty() {
        read_text(output, findings);
    }
}

fn read_result(result: &Value, findings: &mut Findings) {
    let parameters =
        result["parameters"].entries().map(|(key, value)| (key, value.get("value").unwrap_or(value).plain()));
    let mut qualifiers: Vec<_> = parameters.collect();
    if qualifiers.is_empty() && result["name"].is_string() {
        qualifiers.push(("command", result["command"].plain()));
    }
    findings.qualify(qualifiers);
    let name = findings.distinct(result["name"].as_str().unwrap_or(result["command"].text()));
    for (aspect, unit, paths) in FIGURES {
        if let Some(runs) = paths.iter().find_map(|path| result.pointer(path)).map(Json::one_or_many) {
            let mean = runs.iter().map(Json::number_or_nan).sum::<f64>() / runs.len() as f64;
            findings.add(Metric::new(format!("{name}{aspect}"), mean, unit).headline_if(aspect.is_empty()));
            if aspect.is_empty() {
                let measured = result["measurements"].items().iter().map(|run| &run["time_wall_clock"]);
                let measured = measured.map(|time| time.get("value").unwrap_or(time));
                findings.add_timings(result["times"].items().iter().chain(measured), unit);
            }
        }
    }
    let measured = result["measurements"].items().iter().filter_map(|run| run.get("exit_code"));
    let codes: Vec<_> = result["exit_codes"].items().iter().chain(measured).collect();
    if !codes.is_empty() {
        let failed = codes.iter().filter(|code| ***code != 0).count();
        findings.failures(failed as f64, codes.len() as f64, &format!("runs of `{name}`"));
    }
}

fn read_text(output: &Output, findings: &mut Findings) {
    let times = pattern!(
        r"^(?:Time \((?:mean|abs)[^)]*\):|Wall Time) +([^ ]+ [^ ]+)(?:.*\[User: ([^,]+), System: ([^\]]+)\])?"
    );
    let (mut name, mut is_timed) = (String::new(), true);
    for line in output.lines() {
        if let Some([command]) = groups(pattern!(r"^Benchmark #?[0-9]+: (.+?)(?: \([0-9]+ runs?\))?$"), line) {
            if !is_timed && findings.has_metrics() {
                findings.parse_error(format!("`{name}` has no time"));
            }
            (name, is_timed) = (findings.distinct(command), false);
        } else if let Some([mean, user, system]) = groups(times, line).filter(|_| !name.is_empty()) {
            findings.add(time(&name, mean).headline());
            is_timed = true;
            for (aspect, text) in [("user-time", user), ("system-time", system)] {
                findings.extend((!text.is_empty()).then(|| time(format!("{name}:{aspect}"), text)));
            }
        } else if pattern!(r"^(?:Warning: Ignoring non-zero exit|Error: Command terminated)").is_match(line) {
            findings.problem(format!("`{name}` exited with an error"));
        }
    }
    if !is_timed && findings.has_metrics() {
        findings.parse_error(format!("`{name}` has no time"));
    }
}
