//! From a tree back to YAML, as a person would lay it out.

use std::{fmt::Write, sync::LazyLock};

use regex::Regex;

use super::{Node, NodeKind};
use crate::model::vars;

/// Writes YAML that reads back as the mapping `node`.
pub fn write(node: &Node) -> String {
    let mut text = String::new();
    block(node, "", &mut text);
    text
}

fn block(node: &Node, indent: &str, out: &mut String) {
    let keyed = node.entries().iter().map(|entry| (format!("{}:", string(&entry.key)), &entry.value));
    let listed =
        node.items().iter().filter(|_| matches!(node.kind, NodeKind::List(_))).map(|item| ("-".to_owned(), item));
    let deeper = format!("{indent}  ");
    for (lead, value) in keyed.chain(listed) {
        *out += &format!("{indent}{lead}");
        match (value.text().filter(|text| suits_a_block(text)), inline(value, lead == "-")) {
            (Some(text), _) => {
                *out += " |\n";
                text.lines()
                    .for_each(|line| *out += &format!("{}{line}\n", if line.is_empty() { "" } else { &deeper }));
            }
            (_, Some(line)) => *out += &format!(" {line}\n"),
            _ => {
                out.push('\n');
                block(value, &deeper, out);
            }
        }
    }
}

/// Writes on one line a scalar, a list of scalars, or where `flat_mappings` says so a mapping of them.
fn inline(node: &Node, flat_mappings: bool) -> Option<String> {
    let joined = |parts: Option<Vec<String>>| Some(parts?.join(", "));
    match &node.kind {
        NodeKind::List(items) => Some(format!("[{}]", joined(items.iter().map(scalar).collect())?)),
        NodeKind::Map(entries) if flat_mappings || entries.is_empty() => {
            let pairs = entries.iter().map(|entry| Some(format!("{}: {}", string(&entry.key), scalar(&entry.value)?)));
            Some(format!("{{{}}}", joined(pairs.collect())?))
        }
        _ => scalar(node),
    }
}

fn scalar(node: &Node) -> Option<String> {
    match &node.kind {
        NodeKind::Null | NodeKind::Broken => Some("null".to_owned()),
        NodeKind::Plain(text) if !vars::parse_scalar(text).is_string() => Some(text.into()),
        NodeKind::Plain(text) | NodeKind::Text(text) => Some(string(text)),
        NodeKind::List(_) | NodeKind::Map(_) => None,
    }
}

/// Writes a string, unquoted only where no reader, in any context, would take it for anything else.
fn string(text: &str) -> String {
    static BARE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([A-Za-z_/]([A-Za-z0-9_./@*=+:-]*[A-Za-z0-9_/*])?|[1-9][0-9]*[a-z]+)$").expect("a valid pattern")
    });
    let is_keyword = ["true", "false", "null", "yes", "no", "on", "off"].contains(&text.to_lowercase().as_str());
    if BARE.is_match(text) && !is_keyword {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for letter in text.chars() {
        let _ = match letter {
            '"' | '\\' => write!(quoted, "\\{letter}"),
            '\n' => write!(quoted, "\\n"),
            _ if is_unprintable(letter) => write!(quoted, "\\u{:04x}", u32::from(letter)),
            _ => write!(quoted, "{letter}"),
        };
    }
    quoted + "\""
}

fn suits_a_block(text: &str) -> bool {
    text.ends_with('\n')
        && !text.ends_with("\n\n")
        && !text.starts_with(char::is_whitespace)
        && !text.contains(|letter| letter != '\n' && is_unprintable(letter))
}

fn is_unprintable(letter: char) -> bool {
    letter.is_control() || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;
    use crate::config::{
        diagnostic::{Mistakes, Place, Source},
        yaml::parse,
    };

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..ProptestConfig::default() })]

        #[test]
        fn any_text_reads_back_as_a_key_a_value_and_an_item(text in "([a1 :#,\\[\\]{}'\"\\\\*|\t\n\u{85}é-]|true|null){0,6}\n?") {
            let place = Place::file("a.yaml");
            let value = Node::new(NodeKind::Text(text.as_str().into()), &place);
            let mut node = Node::empty_map(&place);
            node.insert(&text, value.clone());
            node.insert("list", Node::new(NodeKind::List([node.clone(), value.clone()].into()), &place));
            node.insert("flat", Node::new(NodeKind::List([value].into()), &place));
            let read = parse(&Source::decode("a.yaml", write(&node).as_bytes()), &mut Mistakes::default());
            prop_assert_eq!(read.map(|read| read.to_json()), Some(node.to_json()));
        }
    }
}
