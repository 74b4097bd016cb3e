//! Reads a template's `[section]`s into tests.

use std::{collections::HashMap, sync::Arc};

use super::{
    client,
    test::{Axis, Client, Line, Test, settings},
    text::references,
};
use crate::{
    config::{
        diagnostic::{Diagnostic, Mistakes, Place, Source},
        sweep::MAX_COMBINATIONS,
        values::EnvName,
    },
    model::text,
};

const SECTIONS: [&str; 9] = [
    "test_name",
    "container",
    "serving_properties",
    "requirements",
    "env",
    "info",
    "vars",
    "benchmark_vars",
    "aws_curl",
];

/// What templates or sweeps would read as something other than a variable.
const RESERVED: [&str; 11] =
    ["true", "True", "false", "False", "none", "None", "not", "self", "loop", "include", "exclude"];

/// Returns whether `text` opens with one of a template's sections.
pub fn is_template(text: &str) -> bool {
    let first = text.lines().map(str::trim).find(|line| !line.is_empty() && !line.starts_with('#'));
    first.and_then(heading).is_some_and(|name| text::closest(name, SECTIONS).is_some())
}

/// Returns the section's name if `line` is a heading. A line such as `[1, 2]` or `["a"]` is part of a request's body.
fn heading(line: &str) -> Option<&str> {
    let (name, rest) = line.strip_prefix('[')?.split_once(']')?;
    let is_alone = rest.is_empty() || rest.trim_start().starts_with('#');
    let is_word = name.contains(char::is_alphabetic) && name.chars().all(|it| it.is_alphabetic() || "_- ".contains(it));
    (is_word && is_alone).then_some(name)
}

/// One test's lines, by section.
struct Sections {
    start: Place,
    lines: HashMap<&'static str, Vec<Line>>,
}

/// Reads the tests that have no mistake.
pub fn read(source: &Arc<Source>, mistakes: &mut Mistakes) -> Vec<Test> {
    let (mut tests, mut current, mut offset) = (Vec::<Sections>::new(), None, 0);
    for raw in source.text.split_inclusive('\n') {
        let (text, start) = (raw.trim(), offset + raw.len() - raw.trim_start().len());
        let place = Place::new(source, start..start + text.len());
        offset += raw.len();
        if let Some(name) = heading(text) {
            current = SECTIONS.into_iter().find(|known| *known == name);
            let Some(section) = current else {
                mistakes.push(place.error(format!("unknown section `{text}`")).help(text::suggest(name, SECTIONS)));
                continue;
            };
            if tests.last().is_none_or(|test| section == "test_name" && test.lines.contains_key(section)) {
                tests.push(Sections { start: place, lines: HashMap::new() });
            } else if section == "aws_curl" && tests.last().is_some_and(|test| test.lines.contains_key(section)) {
                let second = place.error("a test has one `[aws_curl]`, and this is a second");
                mistakes.push(
                    second.help("open another test with `[test_name]`, or sweep one command with `[benchmark_vars]`"),
                );
            }
        }
        if let (Some(section), Some(test)) = (current, tests.last_mut()) {
            let is_content = !text.is_empty() && heading(text).is_none();
            let line = Line { text: text.to_owned(), place: Place::new(source, start..start + text.len()) };
            test.lines.entry(section).or_default().extend(is_content.then_some(line));
        }
    }
    let valid = |sections: &Sections| {
        let before = mistakes.len();
        sections.test(mistakes).filter(|_| mistakes.len() == before)
    };
    tests.iter().filter_map(valid).collect()
}

impl Sections {
    fn of(&self, section: &str) -> &[Line] {
        self.lines.get(section).map_or(&[], Vec::as_slice)
    }

    fn test(&self, mistakes: &mut Mistakes) -> Option<Test> {
        let name = self.one_line("test_name", mistakes);
        let image = self.one_line("container", mistakes);
        let vars = self.axes("vars", mistakes);
        let cases = self.axes("benchmark_vars", mistakes);
        let env = settings(self.of("env"), mistakes);
        let info = settings(self.of("info"), mistakes);
        self.check_case_variables(&cases, mistakes);
        let Some(name) = name else {
            mistakes.push(self.start.error("this test has no name").help("put it on the line after `[test_name]`"));
            return None;
        };
        let Some(first) = self.of("aws_curl").iter().find(|line| !line.is_comment()) else {
            let unfinished = name.place.error(format!("the test `{}` has no command", name.text));
            mistakes.push(unfinished.help("add `[aws_curl]` with the command that measures it"));
            return None;
        };
        let text = client::join(self.of("aws_curl").iter().map(|line| line.text.as_str()));
        let client = Client::Swept(Line { text, place: first.place.clone() }, cases);
        let (properties, requirements) = (self.of("serving_properties").to_vec(), self.of("requirements").to_vec());
        Some(Test { name, image, properties, requirements, env, info, vars, client })
    }

    fn one_line(&self, section: &str, mistakes: &mut Mistakes) -> Option<Line> {
        let mut lines = self.of(section).iter().filter(|line| !line.is_comment());
        let first = lines.next().cloned();
        if let Some(second) = lines.next() {
            let extra = second.place.error(format!("`[{section}]` holds one line, and this is a second"));
            mistakes.push(extra.help("remove it, or open another test with `[test_name]`"));
        }
        first
    }

    fn axes(&self, section: &str, mistakes: &mut Mistakes) -> Vec<Axis> {
        let mut axes = Vec::<Axis>::new();
        for line in self.of(section).iter().filter(|line| !line.is_comment()) {
            match mistakes.keep(axis(line)) {
                Some(Axis { name, .. }) if axes.iter().any(|axis| axis.name.text == name.text) => {
                    mistakes
                        .push(name.place.error(format!("`{}` is given twice", name.text)).help("remove one of them"));
                }
                axis => axes.extend(axis),
            }
        }
        axes
    }

    /// Reports a case's variable outside `[aws_curl]`. All cases share one server, so a case's variable in its settings
    /// would reach it as the text `$NAME`.
    fn check_case_variables(&self, cases: &[Axis], mistakes: &mut Mistakes) {
        let of_server = ["container", "serving_properties", "requirements", "env", "info"];
        for line in of_server.into_iter().flat_map(|section| self.of(section)).filter(|line| !line.is_comment()) {
            for (reference, name) in references(&line.text) {
                if cases.iter().any(|axis| axis.name.text == name) {
                    let message = format!("`{name}` is in `[benchmark_vars]`, which reach only `[aws_curl]`");
                    let help = "move it to `[vars]` to start a server for each value";
                    mistakes.push(line.place.narrowed_to(reference.as_str()).error(message).help(help));
                }
            }
        }
    }
}

/// Parses `K={a,b}`, or `K=[1..4]` with the end excluded.
fn axis(line: &Line) -> Result<Axis, Diagnostic> {
    let setting = line.setting()?;
    let name = variable(&setting.key, &line.place)?;
    let between = |open, close| setting.value.text.strip_prefix(open)?.strip_suffix(close);
    let bounds = |range: &str| {
        let (start, end) = range.split_once("..")?;
        Some(start.trim().parse::<i64>().ok()?..end.trim().parse().ok()?)
    };
    let values = match (between('{', '}'), between('[', ']').and_then(bounds)) {
        (Some(list), _) if !list.trim().is_empty() => list.split(',').map(|value| value.trim().to_owned()).collect(),
        // One more than the limit is enough for the sweep to refuse it.
        (_, Some(range)) if !range.is_empty() => range.take(MAX_COMBINATIONS + 1).map(|it| it.to_string()).collect(),
        _ => {
            let help = format!("write `{0}={{a,b}}`, or `{0}=[1..4]` for 1, 2 and 3", name.text);
            return Err(line.place.error(format!("this gives `{}` no values", name.text)).help(help));
        }
    };
    Ok(Axis { name, values })
}

pub fn variable(name: &str, place: &Place) -> Result<Line, Diagnostic> {
    if RESERVED.contains(&name) || EnvName::try_from(name.to_owned()).is_err() {
        let help = "use capital letters, digits and `_`, with no digit first";
        return Err(place.narrowed_to(name).error(format!("`{name}` cannot name a variable")).help(help));
    }
    Ok(Line { text: name.to_owned(), place: place.clone() })
}
