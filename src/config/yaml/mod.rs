//! YAML as a tree that remembers each value's place and exact text.
//!
//! Files are merged and templated as trees, and only then read into types. That is how a mistake
//! is traced to the right file and line, and how `3.10` stays `3.10`.

mod parse;
mod read;
mod write;

use std::hash::{Hash, Hasher};

use ecow::{EcoString, EcoVec};
use serde_json::Value;

pub use self::{parse::parse, read::read, write::write};
use super::diagnostic::Place;
use crate::model::vars;

/// A YAML value, with its place in its file. A copy shares what it does not change, as the combinations of a file do.
#[derive(Debug, Clone)]
pub struct Node {
    pub kind: NodeKind,
    pub place: Place,
}

#[derive(Debug, Clone)]
pub enum NodeKind {
    Null,
    /// Unquoted, so it may be a number or a boolean.
    Plain(EcoString),
    Text(EcoString),
    List(EcoVec<Node>),
    Map(EcoVec<MapEntry>),
    /// Its mistake has been reported; readers pass over it.
    Broken,
}

/// One key of a mapping, with its value.
#[derive(Debug, Clone)]
pub struct MapEntry {
    pub key: EcoString,
    pub key_place: Place,
    pub value: Node,
}

impl Node {
    pub fn new(kind: NodeKind, place: &Place) -> Self {
        Self { kind, place: place.clone() }
    }

    pub fn empty_map(place: &Place) -> Self {
        Self::new(NodeKind::Map(EcoVec::new()), place)
    }

    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Plain(text) | NodeKind::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn entries(&self) -> &[MapEntry] {
        match &self.kind {
            NodeKind::Map(entries) => entries,
            _ => &[],
        }
    }

    /// Returns a list's items; anything else is its own only item.
    pub fn items(&self) -> &[Self] {
        match &self.kind {
            NodeKind::List(items) => items,
            NodeKind::Null => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entry(&self, key: &str) -> Option<&MapEntry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    /// Returns the value under `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<&Self> {
        self.entry(key).map(|entry| &entry.value).filter(|value| !matches!(value.kind, NodeKind::Null))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let NodeKind::Map(entries) = &mut self.kind else { return None };
        let index = entries.iter().position(|entry| entry.key == key)?;
        Some(&mut entries.make_mut()[index].value)
    }

    /// Returns the place of the value at `path`, or of as much of the path as exists.
    pub fn place_of(&self, path: &[&str]) -> &Place {
        let Some((key, rest)) = path.split_first() else { return &self.place };
        let item = key.parse().ok().and_then(|index: usize| self.items().get(index));
        self.get(key).or(item).map_or(&self.place, |value| value.place_of(rest))
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        let NodeKind::Map(entries) = &mut self.kind else { return None };
        let index = entries.iter().position(|entry| entry.key == key)?;
        Some(entries.remove(index).value)
    }

    /// Sets `key`, if this is a mapping.
    pub fn insert(&mut self, key: &str, value: Self) {
        self.remove(key);
        if let NodeKind::Map(entries) = &mut self.kind {
            entries.push(MapEntry { key: key.into(), key_place: value.place.clone(), value });
        }
    }

    /// Merges `self` over `base`: mappings merge, and anything else replaces.
    pub fn over(self, base: Self) -> Self {
        match (self.kind, base.kind) {
            (NodeKind::Map(entries), NodeKind::Map(mut merged)) => {
                for mut entry in entries {
                    match merged.make_mut().iter_mut().find(|below| below.key == entry.key) {
                        Some(below) => {
                            entry.value = entry.value.over(below.value.clone());
                            *below = entry;
                        }
                        None => merged.push(entry),
                    }
                }
                Self { kind: NodeKind::Map(merged), place: self.place }
            }
            (kind, _) => Self { kind, place: self.place },
        }
    }

    /// Makes a tree of `value`, all of which stands at `place`.
    pub fn from_json(value: &Value, place: &Place) -> Self {
        let entry = |(key, value): (&String, _)| MapEntry {
            key: key.into(),
            key_place: place.clone(),
            value: Self::from_json(value, place),
        };
        let kind = match value {
            Value::Null => NodeKind::Null,
            Value::String(text) => NodeKind::Text(text.into()),
            Value::Array(items) => NodeKind::List(items.iter().map(|item| Self::from_json(item, place)).collect()),
            Value::Object(fields) => NodeKind::Map(fields.iter().map(entry).collect()),
            Value::Bool(_) | Value::Number(_) => NodeKind::Plain(value.to_string().into()),
        };
        Self::new(kind, place)
    }

    /// Converts it to JSON, without the keys that are null.
    pub fn to_json(&self) -> Value {
        match &self.kind {
            NodeKind::Null | NodeKind::Broken => Value::Null,
            NodeKind::Plain(text) => vars::parse_scalar(text),
            NodeKind::Text(text) => text.as_str().into(),
            NodeKind::List(items) => items.iter().map(Self::to_json).collect(),
            NodeKind::Map(entries) => entries
                .iter()
                .map(|entry| (entry.key.as_str(), entry.value.to_json()))
                .filter(|(_, value)| !value.is_null())
                .collect(),
        }
    }

    /// Returns JSON that is the same however the file was laid out: sorted keys, and scalars as trimmed text.
    pub fn canonical(&self) -> Value {
        match &self.kind {
            NodeKind::Null | NodeKind::Broken => Value::Null,
            NodeKind::Plain(text) | NodeKind::Text(text) => text.trim().into(),
            NodeKind::List(items) => items.iter().map(Self::canonical).collect(),
            NodeKind::Map(entries) => {
                let mut fields: Vec<_> =
                    entries.iter().map(|entry| (entry.key.as_str(), entry.value.canonical())).collect();
                fields.sort_by_key(|(key, _)| *key);
                fields.into_iter().filter(|(_, value)| !value.is_null()).collect()
            }
        }
    }

    /// Hashes what [`canonical`](Self::canonical) would hold, but for the keys `ignored` at the top.
    pub fn hash_contents(&self, hasher: &mut impl Hasher, ignored: &[&str]) {
        self.text().map(str::trim).hash(hasher);
        if let NodeKind::List(items) = &self.kind {
            items.len().hash(hasher);
            items.iter().for_each(|item| item.hash_contents(hasher, &[]));
        }
        let is_kept =
            |entry: &&MapEntry| !matches!(entry.value.kind, NodeKind::Null) && !ignored.contains(&entry.key.as_str());
        let mut entries: Vec<_> = self.entries().iter().filter(is_kept).collect();
        entries.sort_unstable_by_key(|entry| &entry.key);
        entries.len().hash(hasher);
        for entry in entries {
            entry.key.hash(hasher);
            entry.value.hash_contents(hasher, &[]);
        }
    }

    /// Returns help if this is text only because its colon lacks an ordinary space. Web pages give no-break ones.
    pub fn missing_space(&self) -> Option<&'static str> {
        let (key, _) = self.text()?.split_once(':')?;
        (!key.contains(' ')).then_some("put an ordinary space after the colon")
    }

    /// Describes the value for an error message.
    pub fn describe(&self) -> String {
        match &self.kind {
            NodeKind::Null | NodeKind::Broken => "nothing".to_owned(),
            NodeKind::Plain(text) | NodeKind::Text(text) => format!("`{:.60}`", text.lines().next().unwrap_or("")),
            NodeKind::List(_) => "a list".to_owned(),
            NodeKind::Map(_) => "a mapping".to_owned(),
        }
    }
}
