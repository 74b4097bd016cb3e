//! The templates in a benchmark file's strings.

mod data;
mod explain;
mod names;
mod numeric_text;
mod plain;
mod scope;
mod watchdog;

use std::{collections::HashSet, io, sync::LazyLock};

use ecow::EcoString;
use foldhash::HashMap;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value, syntax::SyntaxConfig, value::ValueKind};

use self::explain::explain;
pub use self::{
    data::{DataFiles, ReadFiles},
    scope::Scope,
};
use super::{
    diagnostic::{Mistakes, Place},
    yaml::{MapEntry, Node, NodeKind},
};
use crate::model::text;

/// Our own limits on the engine's steps and output, for one template and for one file. They end a runaway loop.
const MAX_STEPS: u64 = 200_000;
const MAX_STEPS_PER_FILE: u64 = 10_000_000;
const MAX_BYTES: usize = 1 << 20;
const MAX_BYTES_PER_FILE: usize = 256 << 20;

pub fn is_template(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| matches!(pair, b"{{" | b"{%"))
}

/// Returns whether any key or text in `node` is a template.
fn has_template(node: &Node) -> bool {
    match &node.kind {
        NodeKind::List(items) => items.iter().any(has_template),
        NodeKind::Map(entries) => entries.iter().any(|entry| is_template(&entry.key) || has_template(&entry.value)),
        _ => node.text().is_some_and(is_template),
    }
}

/// Whether rendered text will be executed, or only used as a value.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TextUse {
    Script,
    Setting,
}

/// Templates, each compiled once for all the files that have it, under a budget for each file.
pub struct Templates {
    environment: Environment<'static>,
    /// The names that each compiled template uses.
    names: HashMap<String, HashSet<String>>,
    data: DataFiles,
    steps: u64,
    bytes: usize,
}

impl Default for Templates {
    fn default() -> Self {
        static ENVIRONMENT: LazyLock<Environment<'static>> = LazyLock::new(environment);
        Self {
            environment: ENVIRONMENT.clone(),
            names: HashMap::default(),
            data: DataFiles::default(),
            steps: 0,
            bytes: 0,
        }
    }
}

fn environment() -> Environment<'static> {
    let mut environment = Environment::new();
    // No comments, so that the shell's `${#list[@]}` passes through.
    let syntax = SyntaxConfig::builder().comment_delimiters("\0#", "#\0").keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("distinct delimiters"));
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_fuel(Some(MAX_STEPS));
    environment.set_recursion_limit(50);
    environment.set_debug(true);
    environment.set_formatter(|out, state, value| match value.kind() {
        // As the file spelled it, not as Python would.
        ValueKind::Bool => Ok(write!(out, "{}", value.is_true())?),
        _ => minijinja::escape_formatter(out, state, value),
    });
    environment.add_filter("quote", |word: String| text::single_quoted(&word));
    environment
}

impl Templates {
    pub fn sharing(data: &DataFiles) -> Self {
        Self { data: data.clone(), ..Self::default() }
    }

    pub fn begin_file(&mut self) {
        (self.steps, self.bytes) = (0, 0);
    }

    /// Returns `node` with its templates rendered. One that fails becomes [`NodeKind::Broken`].
    pub fn render(&mut self, node: &Node, scope: &Scope, usage: TextUse, mistakes: &mut Mistakes) -> Node {
        let kind = match &node.kind {
            NodeKind::Plain(source) | NodeKind::Text(source) if is_template(source) => {
                self.render_text(source, &node.place, scope, usage, mistakes).map_or(NodeKind::Broken, NodeKind::Plain)
            }
            NodeKind::List(items) if has_template(node) => {
                NodeKind::List(items.iter().map(|item| self.render(item, scope, usage, mistakes)).collect())
            }
            NodeKind::Map(entries) if has_template(node) => {
                NodeKind::Map(entries.iter().map(|entry| self.render_entry(entry, scope, usage, mistakes)).collect())
            }
            other => other.clone(),
        };
        Node::new(kind, &node.place)
    }

    pub fn render_entry(
        &mut self,
        entry: &MapEntry,
        scope: &Scope,
        usage: TextUse,
        mistakes: &mut Mistakes,
    ) -> MapEntry {
        let usage = if matches!(entry.key.as_str(), "run" | "setup" | "reset" | "teardown" | "files" | "entrypoint") {
            TextUse::Script
        } else {
            usage
        };
        let key = match is_template(&entry.key) {
            true => self.render_text(&entry.key, &entry.key_place, scope, usage, mistakes),
            false => Some(entry.key.clone()),
        };
        let value = if key.is_some() {
            self.render(&entry.value, scope, usage, mistakes)
        } else {
            Node::new(NodeKind::Broken, &entry.value.place)
        };
        MapEntry { key: key.unwrap_or_default(), key_place: entry.key_place.clone(), value }
    }

    /// Adds `vars` to `scope`, each after those that it uses.
    pub fn define(&mut self, vars: &[MapEntry], scope: &mut Scope, mistakes: &mut Mistakes) {
        let mut vars = Vec::from_iter(vars.iter().map(|entry| (Scope::spelling(&entry.key), entry)));
        vars.retain(|(name, _)| !scope.has(name));
        if !vars.iter().any(|(_, entry)| has_template(&entry.value)) {
            return vars.into_iter().for_each(|(name, entry)| scope.define(name, &entry.value));
        }
        let mut waiting: Vec<_> =
            vars.into_iter().map(|(name, entry)| (name, self.names_in(&entry.value), entry)).collect();
        let mut undefined: HashSet<_> = waiting.iter().map(|(name, ..)| name.clone()).collect();
        while !waiting.is_empty() {
            let (ready, rest): (Vec<_>, _) = waiting.into_iter().partition(|(_, uses, _)| uses.is_disjoint(&undefined));
            waiting = rest;
            if ready.is_empty() {
                mistakes.push(
                    waiting[0]
                        .2
                        .key_place
                        .error("these variables are defined through each other")
                        .help("give one of them a plain value"),
                );
                return scope.broken.extend(undefined);
            }
            for (name, uses, entry) in ready {
                let value = self.render(&entry.value, scope, TextUse::Setting, mistakes);
                if let Some(origin) = uses.iter().find_map(|used| scope.unsafe_in_scripts.get(used)) {
                    scope.unsafe_in_scripts.insert(name.clone(), origin.clone());
                }
                undefined.remove(&name);
                scope.define(name, &value);
            }
        }
    }

    /// Returns the names that the templates in `node` use.
    pub fn names_in(&mut self, node: &Node) -> HashSet<String> {
        match &node.kind {
            NodeKind::Plain(source) | NodeKind::Text(source) if is_template(source) => {
                self.compile(source).cloned().unwrap_or_default()
            }
            NodeKind::List(items) => items.iter().flat_map(|item| self.names_in(item)).collect(),
            _ => node.entries().iter().flat_map(|entry| self.names_in(&entry.value)).collect(),
        }
    }

    fn compile(&mut self, source: &str) -> Result<&HashSet<String>, minijinja::Error> {
        if !self.names.contains_key(source) {
            self.environment.add_template_owned(source.to_owned(), source.to_owned())?;
            self.names.insert(source.to_owned(), names::used_by(&self.environment.get_template(source)?));
        }
        Ok(&self.names[source])
    }

    fn render_text(
        &mut self,
        source: &str,
        place: &Place,
        scope: &Scope,
        usage: TextUse,
        mistakes: &mut Mistakes,
    ) -> Option<EcoString> {
        let is_spent = self.is_spent();
        watchdog::guard(place, || {
            let names = mistakes.keep(self.compile(source).map_err(|error| explain(&error, source, place, scope)))?;
            if !names.is_disjoint(&scope.broken) {
                return None;
            }
            if let Some(key) =
                names.iter().find_map(|name| scope.unsafe_in_scripts.get(name)).filter(|_| usage == TextUse::Script)
            {
                let refusal =
                    place.error(format!("the value set for `{key}` would enter a script, so it must be a plain word"));
                mistakes.push(
                    refusal.help("use only letters, digits and `_.,:/@+=-`, or hand it to the script through `env`"),
                );
                return None;
            }
            let values: Vec<_> =
                names.iter().filter_map(|name| Some((name.as_str(), scope.values.get(name)?.clone()))).collect();
            if !is_spent && let Some((text, steps)) = plain::fill(source, &values, MAX_BYTES) {
                self.steps += steps;
                self.bytes += text.len();
                return Some(text.into());
            }
            mistakes.keep(numeric_text::misused(source, place, &values).map_or(Ok(()), Err))?;
            let values = Value::from_pairs(values);
            mistakes.keep(self.evaluate(source, values).map_err(|error| explain(&error, source, place, scope)))
        })
    }

    /// Returns whether the file has used up its budget.
    fn is_spent(&self) -> bool {
        self.steps > MAX_STEPS_PER_FILE || self.bytes > MAX_BYTES_PER_FILE
    }

    fn evaluate(&mut self, source: &str, values: Value) -> Result<EcoString, minijinja::Error> {
        if self.is_spent() {
            return Err(ErrorKind::OutOfFuel.into());
        }
        let mut output = Capped(Vec::with_capacity(2 * source.len()));
        let rendered = self.environment.get_template(source)?.render_captured_to(values, &mut output)?;
        self.steps += rendered.state().fuel_levels().map_or(0, |(used, _)| used);
        self.bytes += output.0.len();
        Ok(String::from_utf8_lossy(&output.0).into())
    }
}

struct Capped(Vec<u8>);

impl io::Write for Capped {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            Err(io::ErrorKind::FileTooLarge.into())
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
