//! From the template engine's errors to a cause and a way out.

use std::sync::LazyLock;

use minijinja::ErrorKind;
use regex::Regex;

use super::{Scope, environment};
use crate::{
    config::{
        diagnostic::{Diagnostic, Place},
        yaml::Node,
    },
    model::text,
};

static SUBSCRIPTED: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"\bconfig(\.\w+)*\[["'][^"'.]+["']\](\.\w+|\[["'][^"'.]+["']\])*"#).expect("a valid pattern")
});

pub fn explain(error: &minijinja::Error, source: &str, place: &Place, scope: &Scope) -> Diagnostic {
    let start = error.range().map_or(0, |range| range.start);
    let opening = source.get(..start).and_then(|before| before.rfind("{{").max(before.rfind("{%"))).unwrap_or(0);
    let tag = source[opening..].split_inclusive(['}', '\n']).take(2).collect::<String>();
    let tag = if tag.ends_with("}}") { &tag } else { tag.split_inclusive(['}', '\n']).next().unwrap_or("").trim_end() };
    let here = place.narrowed_to(tag);
    match error.kind() {
        ErrorKind::OutOfFuel | ErrorKind::WriteFailure => place
            .error("this template runs away: it is past the limit of steps, or of 1 MiB of text")
            .help("generate large data in `setup`"),
        _ if source[..opening].ends_with('$') => here
            .error("GitHub's `${{ }}` expressions do not work in a benchmark file")
            .help("write `{{ name }}` for a variable; for a secret, list it in `secrets` and write `$NAME`"),
        ErrorKind::SyntaxError => here
            .error(format!("this template has a syntax error: {}", error.detail().unwrap_or("it cannot be read")))
            .help("to keep text such as `{{.Id}}` as it is, put it between `{% raw %}` and `{% endraw %}`"),
        ErrorKind::InvalidOperation if error.detail().is_some_and(mixes_text_and_number) => here
            .error("this calculates with text")
            .help("a number such as `0.50` is kept as text, so write `NAME | float` here; to join text, use `~`"),
        _ => undefined_name(tag, &here, scope).unwrap_or_else(|| {
            here.error(format!(
                "this template fails: {}",
                error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
            ))
        }),
    }
}

fn mixes_text_and_number(detail: &str) -> bool {
    detail.ends_with("string and number") || detail.ends_with("number and string")
}

/// Says which of the names in `tag` has no value, if one has none.
fn undefined_name(tag: &str, place: &Place, scope: &Scope) -> Option<Diagnostic> {
    let inner = tag.trim_matches(['{', '}', '%', '-', ' ']);
    let expression = ["if ", "elif ", " in ", " = "]
        .iter()
        .find_map(|word| Some(inner.split_once(word).filter(|_| tag.starts_with("{%"))?.1))
        .unwrap_or(inner);
    // The engine does not follow `config["a-b"]`, which is the only way to spell such a key.
    let subscripted = SUBSCRIPTED.find_iter(expression).find_map(|path| {
        let keys = path.as_str()["config".len()..].replace(['[', ']', '"', '\''], ".");
        missing_key(scope.wrapped.as_ref()?, &keys, place)
    });
    if subscripted.is_some() {
        return subscripted;
    }
    let environment = environment();
    let mut paths: Vec<_> =
        environment.compile_expression(expression).ok()?.undeclared_variables(true).into_iter().collect();
    paths.sort_by_key(|path| tag.find(path.as_str()));
    paths.iter().filter(|path| environment.globals().all(|(global, _)| global != *path)).find_map(|path| {
        let (name, rest) = path.split_once('.').unwrap_or((path, ""));
        match (scope.values.get(name), &scope.wrapped) {
            (None, _) => Some(place.error(format!("`{name}` is not defined")).help(help(name, rest, tag, scope))),
            (Some(_), Some(file)) if name == "config" => missing_key(file, rest, place),
            (Some(value), _) => {
                let found = rest.split('.').filter(|key| !key.is_empty()).try_fold(value.clone(), |value, key| {
                    value.get_attr(key).ok().filter(|value| !value.is_undefined())
                });
                found.is_none().then(|| place.error(format!("`{path}` is not defined")))
            }
        }
    })
}

fn help(name: &str, rest: &str, tag: &str, scope: &Scope) -> String {
    let known = || scope.values.keys().map(String::as_str);
    let hyphenated = known().find(|known| known.contains('_') && tag.contains(&known.replace('_', "-")));
    let unprefixed = known().find(|known| *known == rest);
    match hyphenated.or(unprefixed).or_else(|| text::closest(name, known())) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => {
            "define it in `vars` or `matrix`; the names in `cases` reach only `run`, `results` and `env`".to_owned()
        }
    }
}

/// Points into the team's own file, since that is where the key must go.
fn missing_key(file: &Node, path: &str, used_at: &Place) -> Option<Diagnostic> {
    let (mut node, mut place) = (file, &file.place);
    let keys: Vec<_> = path.split('.').filter(|key| !key.is_empty()).collect();
    for (depth, key) in keys.iter().enumerate() {
        let Some((entry, value)) = node.entry(key).zip(node.get(key)) else {
            let help = format!("add it; {}:{} needs it", used_at.source.path, used_at.position().0);
            return Some(place.error(format!("`{}` is missing", keys[..=depth].join("."))).help(help));
        };
        (node, place) = (value, &entry.key_place);
    }
    None
}
