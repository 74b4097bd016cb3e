//! Catch2's XML reporter. It escapes every `<` in text, so its tags can be picked out of a log.

use crate::formats::prelude::*;

pub fn read(output: &Output, findings: &mut Findings) {
    let tag = pattern!(r#"<(/?[A-Za-z0-9]+)((?:\s+[\w-]+="[^"]*")*)\s*(/?)>"#);
    // The case and its open sections, and the benchmark whose mean is yet to come.
    let (mut path, mut awaited, mut is_whole) = (Vec::new(), None, false);
    for found in tag.captures_iter(output.text) {
        let (_, [element, attributes, closed]) = found.extract();
        let value = |key: &str| attribute(attributes, key);
        match element {
            "TestCase" => (path, is_whole) = (vec![value("name")], false),
            "Section" if closed.is_empty() => path.push(value("name")),
            "/Section" => _ = path.pop(),
            "BenchmarkResults" => awaited = Some(findings.distinct([&path[..], &[value("name")]].concat().join("/"))),
            "mean" => findings
                .extend(awaited.take().map(|name| Metric::new(name, number_or_nan(&value("value")), "ns").headline())),
            "failed" => {
                findings.problem(format!("`{}` failed: {}", awaited.take().unwrap_or_default(), value("message")))
            }
            "/BenchmarkResults" => {
                awaited.take().into_iter().for_each(|name| findings.problem(format!("`{name}` has no result")))
            }
            "OverallResult" if value("success") == "false" => {
                findings.problem(format!("the case `{}` failed", path.join("/")))
            }
            "/Catch" | "/Catch2TestRun" => is_whole = true,
            _ => {}
        }
    }
    if !is_whole {
        findings.problem("the XML breaks off");
    }
}

fn attribute(attributes: &str, key: &str) -> String {
    let mut all = pattern!(r#"([\w-]+)="([^"]*)""#).captures_iter(attributes);
    let Some(found) = all.find(|found| &found[1] == key) else { return String::new() };
    let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&apos;", "'"), ("&amp;", "&")];
    entities.iter().fold(found[2].to_owned(), |text, (entity, letter)| text.replace(entity, letter))
}
