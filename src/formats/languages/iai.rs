//! Iai, which counts instructions under Cachegrind.

use super::cargo;
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("iai", read, "a name with an `Instructions:` count below it").clues(&["Instructions: "]);

fn read(output: &Output, findings: &mut Findings) {
    let count = pattern!(
        r"^(Instructions|L[12] [A-Za-z ]+|RAM [A-Za-z]+|Total read\+write|Estimated Cycles): +([0-9]+)(?: +\(.*\))?$"
    );
    let (mut above, mut name) = ("", None);
    for line in output.lines().filter(|line| !line.is_empty()) {
        match (groups(count, line), &name) {
            (Some(["Instructions", value]), _) => {
                let name = name.insert(findings.distinct(above));
                findings.add(Metric::new(&*name, number_or_nan(value), "instructions").lower().headline());
            }
            (Some([label, value]), Some(name)) => {
                findings.add(Metric::new(format!("{name}:{}", kebab(label)), number_or_nan(value), "").lower());
            }
            _ => cargo::check_line(line, findings),
        }
        above = line;
    }
}
