//! From the parser's events to a tree, with anchors and merge keys resolved within limits.

use std::{collections::HashMap, sync::Arc, vec::Drain};

use ecow::EcoVec;
use foldhash::{HashSet, HashSetExt};
use granit_parser::{Event, Parser, ScalarStyle, ScanError, Span};

use super::{MapEntry, Node, NodeKind};
use crate::config::diagnostic::{Diagnostic, Mistakes, Place, Source};

/// Our own limit on nesting, which keeps recursion over the tree within the stack.
const MAX_DEPTH: usize = 64;

/// Our own limit on the memory that anchors and aliases may copy in one file, against a "billion laughs" file.
const MAX_COPIED_BYTES: usize = 32 << 20;

/// Parses the file's one document. Mistakes that leave it readable are added to `mistakes`.
pub fn parse(source: &Arc<Source>, mistakes: &mut Mistakes) -> Option<Node> {
    let (open, children, anchors) = (Vec::new(), Vec::new(), HashMap::new());
    let mut builder = Builder { source, mistakes, open, children, anchors, copied: 0, document: None };
    let outcome = Parser::new_from_str(&source.text).try_for_each(|step| match step {
        Ok((event, span)) => builder.take(event, span),
        Err(error) => Err(syntax_error(source, &error)),
    });
    let document = builder.document.unwrap_or_else(|| Node::new(NodeKind::Null, &Place::new(source, 0..0)));
    mistakes.keep(outcome).map(|()| document)
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    mistakes: &'a mut Mistakes,
    open: Vec<Collection>,
    /// Those of all the `open` collections. A mapping's are keys and values in turn.
    children: Vec<Node>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    document: Option<Node>,
}

/// A list or mapping that has not ended yet.
struct Collection {
    anchor: usize,
    start: usize,
    first_child: usize,
}

impl Builder<'_> {
    fn take(&mut self, event: Event<'_>, span: Span) -> Result<(), Diagnostic> {
        let place = Place::new(self.source, span.byte_range().unwrap_or(0..0));
        if let Some(tag) = event.tag().filter(|tag| !tag.is_yaml_core_schema()) {
            self.mistakes.push(
                place
                    .error(format!("the tag `{}` means nothing here", tag.original()))
                    .help("put text that starts with `!` in quotes"),
            );
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_key = self.source.text[place.range.end..].starts_with(':');
                if matches!(style, ScalarStyle::Plain { .. }) && !value.is_ascii() && is_misspaced(&value, is_key) {
                    return Err(no_break_space(&place));
                }
                let kind = match &*value {
                    _ if !matches!(style, ScalarStyle::Plain { .. })
                        || tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str")) =>
                    {
                        NodeKind::Text(value.into())
                    }
                    "" | "~" | "null" | "Null" | "NULL" => NodeKind::Null,
                    _ => NodeKind::Plain(value.into()),
                };
                self.add(Node { kind, place }, anchor_id)
            }
            Event::Alias { anchor_id, .. } => {
                let node = self
                    .anchors
                    .get(&anchor_id)
                    .map(unshared)
                    .ok_or_else(|| place.error("this alias is inside the value that it names"))?;
                self.charge(&node, &place)?;
                self.add(node, 0)
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() >= MAX_DEPTH {
                    return Err(too_deep(&place));
                }
                self.open.push(Collection {
                    anchor: anchor_id,
                    start: place.range.start,
                    first_child: self.children.len(),
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(Collection { anchor, start, first_child }) = self.open.pop() else { return Ok(()) };
                let children = self.children.drain(first_child..);
                let kind = if matches!(event, Event::SequenceEnd { .. }) {
                    NodeKind::List(children.collect())
                } else {
                    mapping(children, self.mistakes)
                };
                self.add(Node { kind, place: Place { range: start..place.range.end.max(start), ..place } }, anchor)
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, node: Node, anchor: usize) -> Result<(), Diagnostic> {
        if anchor != 0 {
            self.charge(&node, &node.place)?;
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last() {
            Some(_) => self.children.push(node),
            // A `---` at the end of a file opens an empty document.
            None if matches!(node.kind, NodeKind::Null) => {}
            None if self.document.is_some() => {
                return Err(node
                    .place
                    .error("a second document starts here")
                    .help("give each its own file, or use `matrix`"));
            }
            None => self.document = Some(node),
        }
        Ok(())
    }

    fn charge(&mut self, copy: &Node, place: &Place) -> Result<(), Diagnostic> {
        let (size, depth) = extent(copy);
        self.copied += size;
        if self.open.len() + depth > MAX_DEPTH {
            return Err(too_deep(place));
        }
        if self.copied > MAX_COPIED_BYTES {
            return Err(place
                .error(format!("aliases expand this file past the limit of {} MiB", MAX_COPIED_BYTES >> 20))
                .help("use fewer aliases of aliases"));
        }
        Ok(())
    }
}

fn mapping(mut children: Drain<Node>, mistakes: &mut Mistakes) -> NodeKind {
    let count = children.len() / 2;
    let (mut entries, mut inherited, mut seen) =
        (EcoVec::with_capacity(count), Vec::new(), HashSet::with_capacity(count));
    while let (Some(key), Some(value)) = (children.next(), children.next()) {
        match key.kind {
            NodeKind::Plain(name) if name == "<<" => {
                match value.items().iter().find(|item| !matches!(item.kind, NodeKind::Map(_))) {
                    Some(item) => {
                        mistakes.push(key.place.error(format!("`<<` merges mappings, and this is {}", item.describe())))
                    }
                    None => inherited.extend(value.items().iter().flat_map(Node::entries).cloned()),
                }
            }
            NodeKind::Plain(name) | NodeKind::Text(name) => match seen.insert(name.clone()) {
                true => entries.push(MapEntry { key: name, key_place: key.place, value }),
                false => mistakes.push(key.place.error(format!("`{name}` is given twice")).help("remove one of them")),
            },
            _ => {
                let mistake = key.place.error(format!("a key must be text, and this is {}", key.describe()));
                mistakes.push(mistake.help(QUOTE_TEMPLATES));
                return NodeKind::Broken;
            }
        }
    }
    inherited.retain(|entry| seen.insert(entry.key.clone()));
    NodeKind::Map(if inherited.is_empty() { entries } else { inherited.into_iter().chain(entries).collect() })
}

/// Copies every part of `node`. Reading sets a faulty part aside by its address, and another use of it may be sound.
fn unshared(node: &Node) -> Node {
    let entry = |entry: &MapEntry| MapEntry { value: unshared(&entry.value), ..entry.clone() };
    let kind = match &node.kind {
        NodeKind::List(items) => NodeKind::List(items.iter().map(unshared).collect()),
        NodeKind::Map(entries) => NodeKind::Map(entries.iter().map(entry).collect()),
        scalar => scalar.clone(),
    };
    Node::new(kind, &node.place)
}

/// Returns roughly how many bytes `node` takes, and its depth.
fn extent(node: &Node) -> (usize, usize) {
    let children: Vec<_> = match &node.kind {
        NodeKind::List(items) => items.iter().map(|item| (0, item)).collect(),
        _ => node.entries().iter().map(|entry| (entry.key.len(), &entry.value)).collect(),
    };
    children.into_iter().fold(
        (size_of::<MapEntry>() + node.text().map_or(0, str::len), 0),
        |(size, depth), (key, child)| {
            let (child_size, child_depth) = extent(child);
            (size + key + child_size, depth.max(child_depth + 1))
        },
    )
}

fn too_deep(place: &Place) -> Diagnostic {
    place.error(format!("values nest past the limit of {MAX_DEPTH} levels"))
}

const QUOTE_TEMPLATES: &str =
    "a value that starts with `{{`, or has one inside `[ ]` or `{ }`, needs quotes: \"{{ name }}\"";

/// Text that is copied from a web page has these, and YAML takes them for letters.
const NO_BREAK_SPACE: char = '\u{a0}';

/// Returns whether `text` has a no-break space as a key's indent, or after what would be a key's `:` or an item's `-`.
fn is_misspaced(text: &str, is_key: bool) -> bool {
    let Some((before, _)) = text.split_once(NO_BREAK_SPACE) else { return false };
    let is_word = |word: &str| word.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_'));
    before.is_empty() && is_key || before == "-" || before.strip_suffix(':').is_some_and(is_word)
}

fn no_break_space(around: &Place) -> Diagnostic {
    let place = around.narrowed_to(&NO_BREAK_SPACE.to_string());
    place
        .error("this is a no-break space (U+00A0), which YAML does not take for a space")
        .help("type an ordinary space")
}

fn syntax_error(source: &Arc<Source>, error: &ScanError) -> Diagnostic {
    let offset = source.text.char_indices().nth(error.marker().index()).map_or(source.text.len(), |(offset, _)| offset);
    // The parser may stumble only on the line after.
    for line in source
        .text
        .split_inclusive('\n')
        .scan(0, |end, line| Some(std::mem::replace(end, *end + line.len())..*end))
        .skip(error.marker().line().saturating_sub(2))
        .take(2)
    {
        let line = Place::new(source, line);
        if is_misspaced(line.text().trim_start_matches(' '), true) {
            return no_break_space(&line);
        }
    }
    let line = source.text.lines().nth(error.marker().line().saturating_sub(1)).unwrap_or("");
    let help = if line.trim_start_matches(' ').starts_with('\t') {
        "indent with spaces; YAML does not allow tabs there"
    } else if line.matches(": ").count() > 1 && !line.contains(": {") {
        "text that contains `: ` needs quotes, or a line of its own after `|`"
    } else if line.contains("{{") {
        QUOTE_TEMPLATES
    } else {
        "check the indentation, quotes and brackets here and on the line before"
    };
    Place::new(source, offset..offset + 1).error(format!("this is not valid YAML: {}", error.info())).help(help)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn parsed(text: &str) -> Result<serde_json::Value, String> {
        let mut mistakes = Mistakes::default();
        let node = parse(&Source::decode("a.yaml", text.as_bytes()), &mut mistakes);
        mistakes.or(node).map(|node| node.unwrap().to_json()).map_err(|mistakes| mistakes.to_string())
    }

    #[test]
    fn own_keys_win_over_merged_ones_and_earlier_merges_over_later() {
        let merged = parsed("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}").unwrap();
        assert_eq!(merged["c"], json!({"x": 3, "y": 1, "z": 2}));
    }

    #[test]
    fn document_markers_change_nothing() {
        assert_eq!(parsed("%YAML 1.2\n---\na: 3.10\n...\n---\n"), Ok(json!({"a": "3.10"})));
    }

    #[test]
    fn each_refusal_names_its_cause() {
        let bomb: String =
            (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{},", level - 1).repeat(9))).collect();
        for (text, cause) in [
            (&*format!("a0: &a0 x\n{bomb}"), "aliases expand"),
            (&("[".repeat(100) + &"]".repeat(100)), "64 levels"),
            ("a: &a [*a]", "inside the value"),
            ("a: 1\na: 2", "given twice"),
            ("a: 1\n---\na: 2", "second document"),
            ("a: {{ b }}", "needs quotes"),
            ("run: echo a: b", "contains `: `"),
            ("a:\n\tb: 1", "tabs"),
            ("a: 1\nb:\u{a0}2\nc: 3", "no-break space"),
            ("a:\u{a0}1", "no-break space"),
            ("a:\n\u{a0}\u{a0}b: 1", "no-break space"),
            ("a:\n  -\u{a0}b", "no-break space"),
        ] {
            let error = parsed(text).unwrap_err();
            assert!(error.contains(cause), "{error}");
        }
    }
}
