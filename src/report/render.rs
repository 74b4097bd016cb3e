//! The templates, which hold all of a report's wording and escape whatever they are given.

use anyhow::{Result, anyhow};
use minijinja::{
    AutoEscape, Environment, Error, ErrorKind, Output, State, Value, escape_formatter, syntax::SyntaxConfig,
};

use super::{escape, figures};
use crate::model::{text, unit};

/// Our own limit on a user's template, in steps: a hundred times what a large report needs, and over in seconds.
const MAX_TEMPLATE_STEPS: u64 = 200_000_000;

/// The name of a user's own template, which is Markdown whatever its file is called.
const CUSTOM: &str = "template";

macro_rules! templates {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("templates/", $name)))),*] };
}

const TEMPLATES: &[(&str, &str)] = &templates![
    "words.txt",
    "parts.md",
    "report.md",
    "plan.md",
    "cut.md",
    "bisection.md",
    "bisection.txt",
    "curve.svg",
    "junit.xml",
    "terminal.txt",
    "subject.txt",
    "message.txt",
    "message.html",
    "message.slack",
    "issue-title.txt",
    "issue.md",
    "issue-comment.md"
];

fn environment<'a>() -> Environment<'a> {
    let mut environment = Environment::new();
    environment.set_loader(|name| {
        Ok(TEMPLATES.iter().find(|(known, _)| *known == name).map(|(_, source)| (*source).to_owned()))
    });
    environment.set_auto_escape_callback(|name| match name.rsplit('.').next() {
        Some("txt") => AutoEscape::None,
        Some("html" | "svg" | "xml") => AutoEscape::Html,
        Some("slack") => AutoEscape::Custom("slack".into()),
        _ => AutoEscape::Custom("markdown".into()),
    });
    environment.set_formatter(format);
    environment.add_filter("prose", prose);
    environment.add_filter("code", |text: &str| Value::from_safe_string(escape::markdown_code(text)));
    environment.add_filter("fenced", |text: &str| Value::from_safe_string(escape::fenced(text)));
    environment.add_filter("short", |commit: Option<&str>| text::short_commit(commit.unwrap_or_default()).to_owned());
    environment.add_filter("percent", |fraction: Option<f64>| fraction.map(figures::percent).unwrap_or_default());
    environment.add_filter("quantity", |value: f64, unit: Option<&str>| unit::display(value, unit.unwrap_or_default()));
    environment.add_filter("counted", text::count);
    environment
}

/// Implements the `prose` filter: in Markdown, `backticks` in a message mark code. Elsewhere it is text like any other.
fn prose(state: &State, text: &str) -> Value {
    match state.auto_escape() {
        AutoEscape::Custom(language) if language == "markdown" => Value::from_safe_string(escape::markdown_prose(text)),
        _ => text.into(),
    }
}

fn format(out: &mut Output, state: &mut State, value: &Value) -> Result<(), Error> {
    let escape = match state.auto_escape() {
        _ if value.is_none() => return Ok(()),
        AutoEscape::Custom(_) if value.is_safe() => str::to_owned,
        AutoEscape::Custom(language) if language == "slack" => escape::slack,
        AutoEscape::Custom(_) => escape::markdown,
        _ => return escape_formatter(out, state, value),
    };
    let escaped = value.as_str().map_or_else(|| escape(&value.to_string()), escape);
    out.write_str(&escaped).map_err(|_| ErrorKind::WriteFailure.into())
}

/// Renders a built-in template.
pub fn built_in(name: &str, context: Value) -> String {
    let mut environment = environment();
    environment.set_syntax(line_by_line());
    let rendered = environment.get_template(name).and_then(|template| template.render(context));
    tidied(&rendered.unwrap_or_else(|error| panic!("the built-in template {name} is broken: {error:#}")))
}

/// Renders a user's template, which may include the built-in ones.
pub fn custom(source: &str, context: Value) -> Result<String> {
    let mut environment = environment();
    // The built-in templates are compiled first, under their own rules for white space.
    environment.set_syntax(line_by_line());
    for (name, source) in TEMPLATES {
        environment.add_template(name, source)?;
    }
    environment.set_syntax(SyntaxConfig::default());
    environment.set_fuel(Some(MAX_TEMPLATE_STEPS));
    environment.render_named_str(CUSTOM, source, context).map_err(|error| {
        let place = error.line().map(|line| format!("line {line}: ")).unwrap_or_default();
        match (error.kind(), error.detail()) {
            (ErrorKind::OutOfFuel, _) => anyhow!("{place}it does too much work; look for a loop that runs away"),
            (kind, Some(detail)) => anyhow!("{place}{kind}: {detail}"),
            (kind, None) => anyhow!("{place}{kind}"),
        }
    })
}

/// Returns the syntax in which a line that holds only a tag leaves nothing behind.
fn line_by_line() -> SyntaxConfig {
    SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().expect("the default delimiters")
}

fn tidied(text: &str) -> String {
    format!("{}\n", text.trim())
}

/// Renders with room for fewer and fewer items until the text has at most `limit` bytes.
pub fn fitted(limit: usize, mut max_items: usize, render: impl Fn(usize) -> String) -> String {
    loop {
        let text = render(max_items);
        if text.len() <= limit {
            return text;
        }
        if max_items <= 1 {
            return cut(&text, limit).to_owned();
        }
        max_items = (max_items * limit / text.len() * 9 / 10).max(1);
    }
}

/// Returns the whole lines of `text` that fit in `limit` bytes, or else as much of the first.
pub fn cut(text: &str, limit: usize) -> &str {
    if text.len() <= limit {
        return text;
    }
    let start = &text[..text.floor_char_boundary(limit)];
    start.rfind('\n').map_or(start, |end| &start[..end])
}
