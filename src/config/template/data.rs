//! Templates that give data rather than text: the lists of a sweep, and the value of a derived metric.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, PoisonError},
};

use minijinja::{Error, ErrorKind, Value, value::Serde};

use super::{Scope, Templates, TextUse, explain::explain, has_template, is_template};
use crate::{
    clients::files,
    config::{
        diagnostic::{Diagnostic, Mistakes, Source},
        tree::Tree,
        yaml::{self, MapEntry, Node, NodeKind},
    },
};

/// Our own limit on the files that one benchmark file reads. Each costs one more rendering.
const MAX_FILES_READ: usize = 200;

/// The files of one tree that templates have read, each parsed once. Copies share them.
#[derive(Clone, Default)]
pub struct DataFiles(Arc<Mutex<HashMap<String, Value>>>);

impl DataFiles {
    fn get(&self, path: &str, tree: &Tree, asked_by: &Node, mistakes: &mut Mistakes) -> Option<Value> {
        let mut parsed = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(value) = parsed.get(path) {
            return Some(value.clone());
        }
        let before = mistakes.len();
        let value = Value::from(Serde(tree.document(path, Some(&asked_by.place), mistakes)?.to_json()));
        // Its mistakes count against each benchmark that reads it.
        if mistakes.len() == before {
            parsed.insert(path.to_owned(), value.clone());
        }
        Some(value)
    }
}

/// What `read(PATH)` has given one file. A template cannot reach the tree, so a file that is missing here is
/// fetched for it, and it is rendered again.
#[derive(Default)]
pub struct ReadFiles(Arc<Mutex<HashMap<String, Option<Value>>>>);

impl ReadFiles {
    pub fn paths(&self) -> Vec<String> {
        let mut paths = Vec::from_iter(self.0.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned());
        paths.sort();
        paths
    }

    fn function(&self) -> Value {
        let known = self.0.clone();
        Value::from_function(move |path: String| {
            let refusal = |why: &str| Error::new(ErrorKind::InvalidOperation, format!("`{path}` {why}"));
            let normal = files::normalize(Path::new(&path)).ok_or_else(|| refusal("leaves the repository"))?;
            let mut known = known.lock().unwrap_or_else(PoisonError::into_inner);
            if known.len() > MAX_FILES_READ {
                return Err(refusal(&format!("is past the limit of {MAX_FILES_READ} files read")));
            }
            known
                .entry(normal.to_string_lossy().into_owned())
                .or_default()
                .clone()
                .ok_or_else(|| refusal("was not read"))
        })
    }

    /// Reads the file that a template has just asked for. Returns whether there was one.
    fn fetch(&self, read: impl FnOnce(&str) -> Option<Value>) -> Option<bool> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let Some((path, slot)) = known.iter_mut().find(|(_, slot)| slot.is_none()) else { return Some(false) };
        *slot = Some(read(path)?);
        Some(true)
    }
}

impl Templates {
    /// Renders a `matrix` or `cases`, in which a template may stand for a list, and may `read` the files of `tree`.
    pub fn render_sweep(
        &mut self,
        node: &Node,
        scope: &Scope,
        (tree, read): (&Tree, &ReadFiles),
        mistakes: &mut Mistakes,
    ) -> Option<Node> {
        if !has_template(node) {
            return Some(node.clone());
        }
        let mut scope = scope.clone();
        scope.values.entry("read".to_owned()).or_insert_with(|| read.function());
        loop {
            let mut found = Mistakes::default();
            let rendered = self.render_lists(node, &scope, &mut found);
            if found.is_empty() {
                return Some(rendered);
            }
            if !read.fetch(|path| self.data.get(path, tree, node, mistakes))? {
                mistakes.append(found);
                return None;
            }
        }
    }

    fn render_lists(&mut self, node: &Node, scope: &Scope, mistakes: &mut Mistakes) -> Node {
        let NodeKind::Map(entries) = &node.kind else { return self.render_data(node, true, scope, mistakes) };
        let render = |entry: &MapEntry| match entry.value.text().is_some_and(is_template) {
            true => {
                let value =
                    self.render_data(&entry.value, matches!(&*entry.key, "include" | "exclude"), scope, mistakes);
                let keyed = MapEntry { value: Node::new(NodeKind::Null, &value.place), ..entry.clone() };
                MapEntry { value, ..self.render_entry(&keyed, scope, TextUse::Script, mistakes) }
            }
            false => self.render_entry(entry, scope, TextUse::Script, mistakes),
        };
        Node::new(NodeKind::Map(entries.iter().map(render).collect()), &node.place)
    }

    /// A lone `{{ … }}` gives its list or mapping as it is. Other text is read as YAML if it `is_structure`.
    fn render_data(&mut self, node: &Node, is_structure: bool, scope: &Scope, mistakes: &mut Mistakes) -> Node {
        let rendered = self.render(node, scope, TextUse::Script, mistakes);
        let (Some(source), Some(text)) = (node.text().filter(|it| is_template(it)), rendered.text()) else {
            return rendered;
        };
        let expression = source.trim().strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let evaluate = |expression| {
            let value =
                self.environment.compile_expression(expression).ok()?.eval(Value::from_pairs(scope.values.clone()));
            serde_json::to_value(value.ok()?).ok().filter(|data| data.is_array() || data.is_object())
        };
        match expression.and_then(evaluate) {
            Some(data) => Node::from_json(&data, &node.place),
            None if is_structure => {
                let source = Source::decode(&format!("{}, as rendered", node.place.source.path), text.as_bytes());
                yaml::parse(&source, mistakes).unwrap_or(rendered)
            }
            None => rendered,
        }
    }

    pub fn check_formula(&mut self, formula: &Node) -> Result<(), Diagnostic> {
        let Some(source) = formula.text().filter(|text| is_template(text)) else {
            let help = "write it like `value: \"{{ output_throughput / tp }}\"`, in quotes";
            return Err(formula.place.error("a `value` is a template").help(help));
        };
        self.compile(source).map(drop).map_err(|error| explain(&error, source, &formula.place, &Scope::default()))
    }

    /// Returns the names in `formula` that `scope` lacks.
    pub fn undefined_in(&mut self, formula: &str, scope: &Scope) -> Vec<String> {
        let mut names = Vec::from_iter(self.compile(formula).cloned().unwrap_or_default());
        names.retain(|name| !scope.values.contains_key(name) && self.environment.globals().all(|(it, _)| it != name));
        names.sort();
        names
    }

    /// Returns the number that `formula` gives, or `None` if it uses a name that `scope` lacks.
    pub fn calculate(&mut self, formula: &str, scope: &Scope) -> Result<Option<f64>, String> {
        if !self.undefined_in(formula, scope).is_empty() {
            return Ok(None);
        }
        let text = self.evaluate(formula, Value::from_pairs(scope.values.clone()));
        let text = text.map_err(|error| format!("fails: {}", error.detail().unwrap_or("it cannot be worked out")))?;
        let number = text.trim().parse().ok().filter(|number: &f64| number.is_finite());
        number.map(Some).ok_or_else(|| format!("is `{:.40}`, which is not a number", text.trim()))
    }
}
