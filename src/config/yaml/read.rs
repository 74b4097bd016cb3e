//! From a tree to a type, finding every mistake rather than the first.
//!
//! Serde stops at an error, so the value at fault is set aside and the reading starts again.

use std::{cell::RefCell, collections::HashSet, fmt, ptr};

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Visitor};

use super::{MapEntry, Node, NodeKind};
use crate::{
    config::diagnostic::{Diagnostic, Mistakes},
    model::{shorthand, text, vars},
};

/// Our own limit: each mistake costs one more pass over the tree.
const MAX_MISTAKES: usize = 100;

/// What workflows and compose files call our keys.
const FOREIGN_KEYS: [(&[&str], &str); 9] = [
    (&["command", "cmd", "script", "steps"], "run"),
    (&["runs-on"], "runner"),
    (&["image", "docker"], "container"),
    (&["paths"], "watch"),
    (&["strategy"], "matrix"),
    (&["environment"], "env"),
    (&["volumes"], "mounts"),
    (&["timeout-minutes"], "timeout"),
    (&["working-directory", "working_dir"], "workdir"),
];

/// Deserializes as much of `node` as can be read. It is whole only if nothing was added to `mistakes`.
pub fn read<T: DeserializeOwned>(node: &Node, mistakes: &mut Mistakes) -> Option<T> {
    let state = State::default();
    let mut value = None;
    while value.is_none() && !state.is_skipped(node) && state.skipped.borrow().len() < MAX_MISTAKES {
        value = Reader { node, state: &state }.read_or_report(T::deserialize).ok();
    }
    mistakes.append(state.mistakes.into_inner());
    value
}

#[derive(Default)]
struct State {
    skipped: RefCell<HashSet<*const Node>>,
    mistakes: RefCell<Mistakes>,
}

impl State {
    fn is_skipped(&self, node: &Node) -> bool {
        matches!(node.kind, NodeKind::Broken) || self.skipped.borrow().contains(&ptr::from_ref(node))
    }

    /// Sets `node` aside, and reports it unless its fault follows from another.
    fn reject(&self, node: &Node, diagnostic: Option<Diagnostic>) {
        if self.skipped.borrow_mut().insert(node)
            && let Some(diagnostic) = diagnostic
        {
            self.mistakes.borrow_mut().push(diagnostic);
        }
    }
}

#[derive(Debug, thiserror::Error)]
enum ReadError {
    #[error("{0}")]
    Wrong(String, Option<String>),
    #[error("`{0}` is missing")]
    Missing(&'static str),
    #[error("reported already")]
    Reported,
}

impl de::Error for ReadError {
    fn custom<T: fmt::Display>(message: T) -> Self {
        // Messages of our own types read "the cause; the way out".
        let message = message.to_string();
        match message.split_once("; ") {
            Some((cause, help)) => Self::Wrong(cause.to_owned(), Some(help.to_owned())),
            None => Self::Wrong(message, None),
        }
    }

    fn unknown_variant(word: &str, known: &'static [&'static str]) -> Self {
        Self::Wrong(format!("`{word}` is not a choice here"), Some(text::suggest(word, known.iter().copied())))
    }

    fn missing_field(key: &'static str) -> Self {
        Self::Missing(key)
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    state: &'a State,
}

impl<'a> Reader<'a> {
    /// Reads this node, and reports at it any error that no child has reported.
    fn read_or_report<T>(self, read: impl FnOnce(Self) -> Result<T, ReadError>) -> Result<T, ReadError> {
        let Self { node, state } = self;
        let error = match read(self) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        let mut rejected =
            node.entries().iter().filter(|entry| state.is_skipped(&entry.value)).map(|entry| entry.key.as_str());
        match error {
            ReadError::Reported => {}
            ReadError::Missing(key) if text::closest(key, rejected.clone()).is_some() => state.reject(node, None),
            ReadError::Missing(key) => {
                state.reject(node, Some(node.place.error(error.to_string()).help(format!("add `{key}:` here"))))
            }
            ReadError::Wrong(..) if rejected.next().is_some() => state.reject(node, None),
            ReadError::Wrong(message, help) => {
                state.reject(node, Some(Diagnostic { help, ..node.place.error(message) }))
            }
        }
        Err(ReadError::Reported)
    }

    fn expected(self, what: &str) -> ReadError {
        ReadError::Wrong(format!("expected {what}, found {}", self.node.describe()), None)
    }

    fn parsed<T: std::str::FromStr>(self, what: &str) -> Result<T, ReadError> {
        self.node.text().and_then(|text| text.trim().replace('_', "").parse().ok()).ok_or_else(|| self.expected(what))
    }

    fn visit_items<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        let items = self.node.items().iter().filter(|node| !self.state.is_skipped(node));
        visitor.visit_seq(Items(items.map(|node| Self { node, ..self })))
    }

    fn visit_entries<'de, V: Visitor<'de>>(
        self,
        wanted: impl Fn(&MapEntry) -> bool,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        if !matches!(self.node.kind, NodeKind::Map(_) | NodeKind::Null) {
            let found = self.node.describe();
            let help = self.node.missing_space().unwrap_or("write one `key: value` a line, without `-` before it");
            return Err(ReadError::Wrong(
                format!("expected a mapping of `key: value`, found {found}"),
                Some(help.into()),
            ));
        }
        let entries = self.node.entries().iter().filter(|entry| wanted(entry) && !self.state.is_skipped(&entry.value));
        visitor.visit_map(Entries { entries, current: None, state: self.state })
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $what:literal,)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
            visitor.$visit(self.parsed($what)?)
        }
    )*};
}

impl<'de> de::Deserializer<'de> for Reader<'_> {
    type Error = ReadError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match &self.node.kind {
            NodeKind::Null | NodeKind::Broken => visitor.visit_unit(),
            NodeKind::Plain(text) => vars::parse_scalar(text).deserialize_any(visitor).map_err(de::Error::custom),
            NodeKind::Text(text) => visitor.visit_str(text),
            NodeKind::List(_) => self.visit_items(visitor),
            NodeKind::Map(_) => self.visit_entries(|_| true, visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match self.node.text().map(str::to_lowercase).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => Err(self.expected("`true` or `false`")),
        }
    }

    numbers! {
        deserialize_u8 visit_u8 "a whole number from 0 to 255",
        deserialize_u16 visit_u16 "a whole number from 0 to 65535",
        deserialize_u32 visit_u32 "a whole number, zero or more",
        deserialize_u64 visit_u64 "a whole number, zero or more",
        deserialize_i32 visit_i32 "a whole number",
        deserialize_i64 visit_i64 "a whole number",
        deserialize_f64 visit_f64 "a number",
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        match &self.node.kind {
            NodeKind::Null => visitor.visit_str(""),
            NodeKind::Map(_) => {
                Err(de::Error::custom("expected text, found a mapping; text that contains `: ` needs quotes"))
            }
            NodeKind::List(_) => Err(de::Error::custom(
                "expected text, found a list; for several lines, write `|` and indent them below it",
            )),
            _ => visitor.visit_str(self.node.text().ok_or_else(|| self.expected("text"))?),
        }
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.deserialize_str(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        if matches!(self.node.kind, NodeKind::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        match name {
            shorthand::LIST => self.visit_items(visitor),
            shorthand::SHORT if !matches!(self.node.kind, NodeKind::Map(_)) => visitor.visit_enum(self),
            _ => visitor.visit_newtype_struct(self),
        }
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.visit_items(visitor)
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, ReadError> {
        self.visit_entries(|_| true, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let is_known = |entry: &MapEntry| keys.contains(&entry.key.as_str());
        // `x-` keys hold anchors, and `$schema` is for editors.
        let is_spare = |entry: &MapEntry| entry.key.starts_with("x-") || entry.key == "$schema";
        for entry in self.node.entries().iter().filter(|entry| !is_known(entry) && !is_spare(entry)) {
            let unknown = entry.key_place.error(format!("unknown key `{}`", entry.key));
            let ours = FOREIGN_KEYS.iter().find(|(theirs, ours)| theirs.contains(&&*entry.key) && keys.contains(ours));
            let meant = ours.map_or(&*entry.key, |(_, ours)| ours);
            self.state.reject(&entry.value, Some(unknown.help(text::suggest(meant, keys.iter().copied()))));
        }
        self.visit_entries(|entry| is_known(entry) && !matches!(entry.value.kind, NodeKind::Null), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        choices: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, ReadError> {
        let word = self.node.text().ok_or_else(|| self.expected(&format!("one of {}", text::quoted_list(choices))))?;
        visitor.visit_enum(word.into_deserializer())
    }

    serde::forward_to_deserialize_any! {
        i8 i16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}

/// How the short spelling of a [`shorthand::Short`] is handed over.
impl<'de> de::EnumAccess<'de> for Reader<'_> {
    type Error = ReadError;
    type Variant = <de::value::StrDeserializer<'static, ReadError> as de::EnumAccess<'de>>::Variant;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self::Variant), ReadError> {
        let (de::IgnoredAny, rest) = de::EnumAccess::variant(de::value::StrDeserializer::<ReadError>::new(""))?;
        Ok((seed.deserialize(self)?, rest))
    }
}

struct Items<I>(I);

impl<'de, 'a, I: Iterator<Item = Reader<'a>>> de::SeqAccess<'de> for Items<I> {
    type Error = ReadError;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ReadError> {
        self.0.next().map(|item| item.read_or_report(|item| seed.deserialize(item))).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.0.size_hint().1
    }
}

struct Entries<'a, I> {
    entries: I,
    current: Option<&'a MapEntry>,
    state: &'a State,
}

impl<'de, 'a, I: Iterator<Item = &'a MapEntry>> de::MapAccess<'de> for Entries<'a, I> {
    type Error = ReadError;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<Option<S::Value>, ReadError> {
        self.current = self.entries.next();
        let Some(entry) = self.current else { return Ok(None) };
        seed.deserialize(entry.key.as_str().into_deserializer()).map(Some).map_err(|error| {
            let help = if let ReadError::Wrong(_, help) = &error { help.clone() } else { None };
            self.state.reject(&entry.value, Some(Diagnostic { help, ..entry.key_place.error(error.to_string()) }));
            ReadError::Reported
        })
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, ReadError> {
        let entry = self.current.take().ok_or_else(|| de::Error::custom("a value has no key"))?;
        Reader { node: &entry.value, state: self.state }.read_or_report(|value| seed.deserialize(value))
    }
}
