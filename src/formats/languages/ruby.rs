//! Ruby's `Benchmark.bm` and `bmbm`, whose value is the real time, and benchmark-ips.

use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("ruby", read, "rows below `user  system  total  real`, or benchmark-ips's `i/s` rows")
        .clues(&["total        real", ") i/s"]);

fn read(output: &Output, findings: &mut Findings) {
    let times = pattern!(r"^(.*?) *[0-9]+\.[0-9]{6} +[0-9.]+ +([0-9.]+) \( *([0-9.]+)\)$");
    let rate = pattern!(r"^(?:(.+?) +)?([0-9.]+[kMBT]?) +\(± *[^ %]+%\) i/s");
    let (mut rehearsing, mut above) = (false, "");
    for line in output.lines() {
        if line.starts_with("Rehearsal -") || line.starts_with("---") {
            rehearsing = line.starts_with('R');
        } else if let Some([label, cpu, real]) = groups(times, line) {
            // `>total:` and `>avg:` sum up the rows above them.
            if !rehearsing && !label.starts_with('>') {
                let name = findings.distinct(if label.is_empty() { "time" } else { label });
                findings.add(Metric::new(&name, number_or_nan(real), "s").headline());
                findings.add(Metric::new(format!("{}:cpu-time", name.trim_end_matches(':')), number_or_nan(cpu), "s"));
            }
        } else if let Some([label, rate]) = groups(rate, line) {
            // A long label stands on a line of its own.
            let name = findings.distinct(if label.is_empty() { above } else { label });
            let rate = with_suffix(&rate.replace('B', "G"), 1e3);
            findings.add(Metric::new(name, rate.unwrap_or(f64::NAN), "op/s").headline());
        }
        above = line;
    }
}
