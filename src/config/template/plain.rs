//! Templates that only put values in their places, as most do. Starting the engine takes ten times as long.

use std::fmt::Write;

use minijinja::Value;

/// Our choice: longer ones are left to the engine, whose limits then hold.
const MAX_SOURCE_BYTES: usize = 1024;
/// How much output the engine counts as one step.
const BYTES_PER_STEP: usize = 64;

/// Returns what the engine would make of `source` and in how many steps, if each `{` opens a tag with just the name of
/// a text or a whole number among `values`, and the result has no more than `max_bytes`.
pub fn fill(source: &str, values: &[(&str, Value)], max_bytes: usize) -> Option<(String, u64)> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let (mut text, mut rest, mut steps) = (String::with_capacity(source.len()), source, 0);
    // A NUL may start a comment.
    while let Some(at) = memchr::memchr2(b'{', b'\0', rest.as_bytes()) {
        let (name, after) = rest[at..].strip_prefix("{{")?.split_once('}')?;
        let (_, value) = values.iter().find(|(known, _)| *known == name.trim_matches(' '))?;
        text.push_str(&rest[..at]);
        // One for any text before the tag, one to look its name up, and one to print it.
        steps += u64::from(at > 0) + 2;
        match value.as_str() {
            Some(value) => text.push_str(value),
            None => write!(text, "{}", value.is_integer().then_some(value)?).ok()?,
        }
        rest = after.strip_prefix('}').filter(|_| text.len() <= max_bytes)?;
    }
    text.push_str(rest);
    steps += u64::from(!rest.is_empty()) + text.len().div_ceil(BYTES_PER_STEP) as u64;
    (text.len() <= max_bytes).then_some((text, steps))
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::config::{
        diagnostic::{Mistakes, Place},
        template::{MAX_STEPS_PER_FILE, Scope, Templates, TextUse, environment},
    };

    fn values() -> Vec<(&'static str, Value)> {
        let (text, list) = ("<{{ n }}> & 'é'\n".into(), Value::from(vec![1, 2]));
        vec![("t", text), ("n", (-7).into()), ("f", 2.0.into()), ("b", true.into()), ("l", list)]
    }

    #[test]
    fn names_are_filled_in_up_to_the_limit() {
        assert_eq!(fill("a {{ n }}{{n}} }}\n", &values(), 100).unwrap().0, "a -7-7 }}\n");
        assert_eq!(fill("{{ t }}{{ t }}", &values(), 20), None);
    }

    #[test]
    fn its_steps_count_against_the_files_budget() {
        let mut templates = Templates { steps: MAX_STEPS_PER_FILE, ..Templates::default() };
        let (scope, place) = (Scope::default().with(&[("n".to_owned(), 1.into())].into()), Place::file("a.yaml"));
        let mut render =
            || templates.render_text("{{ n }}", &place, &scope, TextUse::Setting, &mut Mistakes::default());
        assert_eq!([render(), render()], [Some("1".into()), None]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..ProptestConfig::default() })]

        #[test]
        fn the_engine_gives_the_same(source in r"(\{\{ ?[tnfblx] ?\}\}|\{\{ [tn] \}\}|\{\{|\}\}|[{}%#\- tn\n\r\x00]){0,6}") {
            if let Some((text, steps)) = fill(&source, &values(), usize::MAX) {
                let (environment, mut output) = (environment(), Vec::new());
                let template = environment.template_from_str(&source).unwrap();
                let rendered = template.render_captured_to(Value::from_pairs(values()), &mut output).unwrap();
                prop_assert_eq!(rendered.state().fuel_levels().unwrap().0, steps);
                prop_assert_eq!(String::from_utf8(output).unwrap(), text);
            }
        }
    }
}
