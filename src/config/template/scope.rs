//! The names that a template can see, and which of them may not enter a script.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use minijinja::{
    Value,
    value::{Object, ObjectRepr, Serde},
};

use crate::{
    config::yaml::{Node, NodeKind},
    model::vars::{self, Vars},
};

/// The variables that a template can use.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    pub(super) values: BTreeMap<String, Value>,
    /// The names whose value came from outside the repository and is no plain word, with the flag's key.
    pub(super) unsafe_in_scripts: HashMap<String, String>,
    /// The names whose own template failed. Using one is no second mistake.
    pub(super) broken: HashSet<String>,
    /// A team's own file, which a wrapper sees as `config`.
    pub(super) wrapped: Option<Arc<Node>>,
}

impl Scope {
    /// Returns the name that templates use: `batch_size` for `batch-size`, which they cannot spell.
    pub fn spelling(name: &str) -> String {
        name.replace('-', "_")
    }

    pub fn wrapping(file: Arc<Node>) -> Self {
        let mut scope = Self::default();
        scope.set("config", &file.to_json());
        scope.set("path", &file.place.source.path.as_str().into());
        Self { wrapped: Some(file), ..scope }
    }

    pub fn set(&mut self, name: &str, value: &serde_json::Value) {
        self.values.insert(Self::spelling(name), for_templates(value));
    }

    /// Sets one of `vars`, whose `name` is spelled for templates and whose `value` is rendered.
    pub(super) fn define(&mut self, name: String, value: &Node) {
        match value.kind {
            NodeKind::Broken => drop(self.broken.insert(name)),
            NodeKind::Null => drop(self.values.insert(name, "".into())),
            _ => drop(self.values.insert(name, for_templates(&value.to_json()))),
        }
    }

    pub fn has(&self, name: &str) -> bool {
        self.values.contains_key(name)
    }

    pub fn set_number(&mut self, name: &str, number: f64) {
        self.values.insert(name.to_owned(), number.into());
    }

    pub fn set_override(&mut self, name: &str, text: &str) {
        self.set(name, &vars::parse_scalar(text));
        if !is_plain_word(text) {
            self.unsafe_in_scripts.insert(Self::spelling(name), name.to_owned());
        }
    }

    /// Makes the names that could not be defined plainly undefined.
    pub fn forget_broken(&mut self) {
        self.broken.clear();
    }

    pub fn with(&self, vars: &Vars) -> Self {
        let mut scope = self.clone();
        vars.iter().for_each(|(name, value)| scope.set(name, value));
        scope
    }
}

fn for_templates(value: &serde_json::Value) -> Value {
    match value.as_str() {
        Some(text) if text.eq_ignore_ascii_case("false") => Value::from_object(SpelledFalse(text.to_owned())),
        _ => Serde(value).into(),
    }
}

fn is_plain_word(text: &str) -> bool {
    text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_.,:/@+=-".contains(letter))
}

/// `False`, which prints as it was written and must still be false in a condition.
#[derive(Debug)]
struct SpelledFalse(String);

impl Object for SpelledFalse {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        false
    }

    fn render(self: &Arc<Self>, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}
