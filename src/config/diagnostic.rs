//! Mistakes in people's files: where each is, and the way out.

use std::{fmt, ops::Range, sync::Arc};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::model::text;

/// Our own limit on a benchmark or project file, far above any that is written by hand.
pub const MAX_FILE_BYTES: u64 = 1 << 20;

/// A file's text, with its path as people know it.
#[derive(Debug, PartialEq)]
pub struct Source {
    pub path: String,
    pub text: String,
}

impl Source {
    /// Decodes a file from any supported encoding, and normalises its line endings.
    pub fn decode(path: &str, bytes: &[u8]) -> Arc<Self> {
        let mut text = text::decode(bytes).into_owned();
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        Arc::new(Self { path: path.to_owned(), text })
    }
}

/// A stretch of a file.
#[derive(Debug, Clone)]
pub struct Place {
    pub source: Arc<Source>,
    pub range: Range<usize>,
}

impl Place {
    pub fn new(source: &Arc<Source>, range: Range<usize>) -> Self {
        let start = source.text.floor_char_boundary(range.start);
        let end = source.text.ceil_char_boundary(range.end).max(start);
        Self { source: source.clone(), range: start..end }
    }

    /// Returns a place that stands for a whole file.
    pub fn file(path: &str) -> Self {
        Self::new(&Source::decode(path, b""), 0..0)
    }

    /// Returns the line and column, from 1.
    pub fn position(&self) -> (usize, usize) {
        let before = &self.source.text[..self.range.start];
        (before.matches('\n').count() + 1, before.rsplit('\n').next().unwrap_or("").chars().count() + 1)
    }

    pub fn text(&self) -> &str {
        &self.source.text[self.range.clone()]
    }

    /// Returns the first appearance of `text` in here, or else all of this.
    pub fn narrowed_to(&self, text: &str) -> Self {
        match self.text().find(text) {
            Some(offset) => Self::new(&self.source, self.range.start + offset..self.range.start + offset + text.len()),
            None => self.clone(),
        }
    }

    pub fn contains(&self, other: &Self) -> bool {
        self.source.path == other.source.path
            && self.range.start <= other.range.start
            && other.range.end <= self.range.end
    }

    /// Makes an error at this place.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        Diagnostic { message: message.into(), place: self.clone(), help: None }
    }
}

#[derive(Debug, Clone)]
pub struct Diagnostic {
    pub message: String,
    pub place: Place,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Renders it in the style of rustc.
    pub fn render(&self) -> String {
        let Place { source, range } = &self.place;
        let mut group = Group::with_title(Level::ERROR.primary_title(&self.message));
        if source.text.is_empty() {
            group = group.element(annotate_snippets::Origin::path(&source.path));
        } else {
            let first_line = source.text[range.clone()].find('\n').map_or(range.end, |length| range.start + length);
            group = group.element(
                Snippet::source(&source.text)
                    .path(&source.path)
                    .annotation(AnnotationKind::Primary.span(range.start..first_line)),
            );
        }
        Renderer::plain().render(&[group.elements(self.help.iter().map(|help| Level::HELP.message(help)))])
    }

    fn order(&self) -> (&str, usize, &str) {
        (&self.place.source.path, self.place.range.start, &self.message)
    }
}

/// Every mistake found, so that one never hides another.
#[derive(Debug, Clone, Default)]
pub struct Mistakes(Vec<Diagnostic>);

impl Mistakes {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        self.0.push(diagnostic);
    }

    pub fn append(&mut self, mut other: Self) {
        self.0.append(&mut other.0);
    }

    /// Returns the value, or records the mistake and returns `None`.
    pub fn keep<T>(&mut self, result: Result<T, Diagnostic>) -> Option<T> {
        result.map_err(|diagnostic| self.push(diagnostic)).ok()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Returns the mistakes after the first `count`.
    pub fn since(&mut self, count: usize) -> &mut [Diagnostic] {
        &mut self.0[count..]
    }

    /// Returns the mistakes in order of file and line, each once although many combinations share it.
    pub fn distinct(&self) -> Vec<&Diagnostic> {
        let mut all: Vec<_> = self.0.iter().collect();
        all.sort_by_key(|diagnostic| diagnostic.order());
        all.dedup_by_key(|diagnostic| diagnostic.order());
        all
    }

    /// Returns `value` if there is no mistake, and else the mistakes.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Diagnostic> for Mistakes {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl fmt::Display for Mistakes {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let all = self.distinct();
        all.iter().try_for_each(|diagnostic| write!(out, "{}\n\n", diagnostic.render()))?;
        write!(out, "{} to fix", text::count(all.len(), "mistake"))
    }
}

impl std::error::Error for Mistakes {}
