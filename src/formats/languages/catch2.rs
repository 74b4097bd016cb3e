//! Catch2's console and XML reporters, versions 2 and 3. A benchmark is named `case/section/name`, and its value is its mean.

use super::catch2_xml;
use crate::formats::prelude::*;

pub const FORMAT: Format =
    Format::new("catch2", read, "a table headed `benchmark name  samples  iterations`, or the XML of `--reporter xml`")
        .clues(&["benchmark name  ", "<BenchmarkResults "])
        .exact_with("--reporter xml");

/// The width of the names' column. Catch2 breaks a word that fills it with a hyphen of its own.
const COLUMN: usize = 34;

fn read(output: &Output, findings: &mut Findings) {
    match output.text.contains("<BenchmarkResults ") {
        true => catch2_xml::read(output, findings),
        false => read_console(output, findings),
    }
}

fn read_console(output: &Output, findings: &mut Findings) {
    let first_row = pattern!(r"^(.*?) +[0-9]+ +[0-9]+ +([^ ]+ (?:[nuµμm]?s|m))$");
    let is_rule = |line: &str, mark: u8| line.len() > 20 && line.bytes().all(|byte| byte == mark);
    // The lines between the last two rules of dashes, and those since.
    let (mut between, mut since) = (Vec::new(), Vec::new());
    let (mut case, mut analysed) = (String::new(), None);
    let mut wrapped = Vec::<&str>::new();
    let mut lines = output.text.lines();
    while let Some(padded) = lines.next() {
        let line = padded.trim_end();
        let above = std::mem::take(&mut wrapped);
        if is_rule(line, b'-') {
            between = std::mem::take(&mut since);
        } else if is_rule(line, b'.') {
            (case, analysed) = (case_path(&between), None);
        } else if line.starts_with("benchmark name ") {
            // `--benchmark-no-analysis` prints the mean in place of the estimate, and nothing below.
            analysed = Some(!line.ends_with(" mean"));
        } else if let Some(analysed) = analysed
            && let Some([name, mean]) = groups(first_row, line)
        {
            // Catch2 pads its cells with spaces, which tells the start of a name from a line of the log.
            let is_padded = |line: &str| line.ends_with(' ');
            let parts = above.into_iter().filter(|part| is_padded(part) == is_padded(padded)).chain([name]);
            let mut name = String::new();
            parts.for_each(|part| unwrap_onto(&mut name, part.trim()));
            let mean = if analysed { rest_of_row(&mut name, &mut lines) } else { Some(mean) };
            let name = if case.is_empty() { name } else { format!("{case}/{name}") };
            let name = findings.distinct(name);
            match mean {
                Some(mean) => findings.add(time(name, mean).headline()),
                None => findings.problem(format!("`{name}` has no result")),
            }
        } else if pattern!(r"Benchmark failed \(|^test cases:.* [1-9][0-9]* failed(?:$| \|)").is_match(line) {
            findings.problem(format!("Catch2 reports: {line}"));
        } else {
            since.extend((since.len() < 32).then_some(line));
            if (1..=COLUMN + 2).contains(&line.chars().count()) {
                wrapped = above;
                wrapped.push(padded);
            }
        }
    }
}

/// Joins a case's heading into `case/section`. Sections are indented below their case, and a long case wraps without an
/// indent.
fn case_path(lines: &[&str]) -> String {
    let mut path = String::new();
    for line in lines {
        match line.starts_with(' ') {
            true => path.extend(["/", line.trim()]),
            false => unwrap_onto(&mut path, line),
        }
    }
    path
}

/// Finds the mean, and any more of the name beside it.
fn rest_of_row<'a>(name: &mut String, lines: &mut impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let figures = pattern!(r"^(?:(.*?) +)??([^ ]+ (?:[nuµμm]?s|m))(?: +[^ ]+ (?:[nuµμm]?s|m)){2}$");
    let rows = lines.map(str::trim).take_while(|line| !line.is_empty() && !line.contains("Benchmark failed"));
    // The second row holds the standard deviation.
    let rows: Vec<[&str; 2]> = rows.filter_map(|line| groups(figures, line)).take(2).collect();
    rows.iter().for_each(|[more, _]| unwrap_onto(name, more));
    rows.first().map(|[_, mean]| *mean)
}

fn unwrap_onto(name: &mut String, more: &str) {
    if more.is_empty() {
        return;
    }
    if name.ends_with('-') && name.rsplit(' ').next().is_some_and(|word| word.len() >= COLUMN) {
        name.pop();
    } else if !name.is_empty() && !name.ends_with(['-', '/']) {
        name.push(' ');
    }
    name.push_str(more);
}
