//! Templates that only put values in their places, as most do. Starting the engine takes ten times as long.

use std::fmt::Write;

use minijinja::Value;

/// Our choice: longer ones are left to the engine, whose limits then hold.
const MAX_SOURCE_BYTES: usize = 1024;

/// Returns what the engine would make of `source`, if each `{` opens a tag with just the name of a text or a whole
/// number among `values`, and the result has no more than `max_bytes`.
pub fn fill(source: &str, values: &[(&str, Value)], max_bytes: usize) -> Option<String> {
    if source.len() > MAX_SOURCE_BYTES {
        return None;
    }
    let (mut text, mut rest) = (String::with_capacity(source.len()), source);
    // A NUL may start a comment.
    while let Some(at) = memchr::memchr2(b'{', b'\0', rest.as_bytes()) {
        let (name, after) = rest[at..].strip_prefix("{{")?.split_once('}')?;
        let (_, value) = values.iter().find(|(known, _)| *known == name.trim_matches(' '))?;
        text.push_str(&rest[..at]);
        match value.as_str() {
            Some(value) => text.push_str(value),
            None => write!(text, "{}", value.is_integer().then_some(value)?).ok()?,
        }
        rest = after.strip_prefix('}').filter(|_| text.len() <= max_bytes)?;
    }
    Some(text + rest).filter(|text| text.len() <= max_bytes)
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
