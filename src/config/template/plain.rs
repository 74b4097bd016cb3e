//! Templates that only put values in their places, as most do. Starting the engine takes ten times as long.

use std::fmt::Write;

use minijinja::Value;

/// Returns what the engine would make of `source`, if each tag is just the name of a text or a whole number among
/// `values`, and the result has no more than `max_bytes`.
pub fn fill(source: &str, values: &[(&str, Value)], max_bytes: usize) -> Option<String> {
    if source.contains("{%") || source.contains('\0') {
        return None;
    }
    let mut pieces = source.split("{{");
    let mut text = pieces.next()?.to_owned();
    for piece in pieces {
        let (tag, after) = piece.split_once("}}")?;
        let (_, value) = values.iter().find(|(name, _)| *name == tag.trim_matches(' '))?;
        (value.as_str().is_some() || value.is_integer()).then(|| write!(text, "{value}{after}"))?.ok()?;
        if text.len() > max_bytes {
            return None;
        }
    }
    Some(text)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::config::template::environment;

    fn values() -> Vec<(&'static str, Value)> {
        let (text, list) = ("<{{ n }}> & 'é'\n".into(), Value::from(vec![1, 2]));
        vec![("t", text), ("n", (-7).into()), ("f", 2.0.into()), ("b", true.into()), ("l", list)]
    }

    #[test]
    fn names_are_filled_in_up_to_the_limit() {
        assert_eq!(fill("a {{ n }}{{n}} }}\n", &values(), 100).unwrap(), "a -7-7 }}\n");
        assert_eq!(fill("{{ t }}{{ t }}", &values(), 20), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 5000, ..ProptestConfig::default() })]

        #[test]
        fn the_engine_gives_the_same(source in r"(\{\{ ?[tnfblx] ?\}\}|\{\{ [tn] \}\}|\{\{|\}\}|[{}%#\- tn\n\r\x00]){0,6}") {
            if let Some(text) = fill(&source, &values(), usize::MAX) {
                prop_assert_eq!(environment().render_str(&source, Value::from_pairs(values())).ok(), Some(text));
            }
        }
    }
}
