//! DJL Serving's benchmark templates, translated into the trees that benchmark files become.
//!
//! Every value keeps its place in the template, so mistakes found later still point at the template's lines.

mod client;
mod parsed;
mod sections;
mod test;
mod text;

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use self::test::Test;
pub use self::{parsed::is_parsed_form, sections::is_template};
use super::{
    diagnostic::{Mistakes, Source},
    values::RepoPath,
    yaml::{self, Node, NodeKind},
};

/// The order in which people expect a benchmark file's keys.
const KEY_ORDER: [&str; 13] = [
    "name", "runner", "tags", "watch", "vars", "matrix", "cases", "secrets", "files", "setup", "service", "run",
    "results",
];

/// Settings for DJL Serving's templates.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Djl {
    /// A benchmark file that every test builds on, for what a template cannot say: a runner, secrets, thresholds.
    pub extends: Option<RepoPath>,
}

/// Parses a template into one tree for each test, without the defaults.
pub fn tests_of_text(source: &Arc<Source>, mistakes: &mut Mistakes) -> Vec<Node> {
    sections::read(source, mistakes).into_iter().map(Test::into_node).collect()
}

/// Does the same for the JSON that DJL's own tooling makes of a template.
pub fn tests_of_json(file: &Node, mistakes: &mut Mistakes) -> Vec<Node> {
    parsed::read(file, mistakes).into_iter().map(Test::into_node).collect()
}

/// Makes `test` a whole benchmark, on top of the project's `shared` settings and the defaults. `image` replaces its
/// own.
pub fn complete(test: Node, shared: Option<Node>, image: Option<&str>, mistakes: &mut Mistakes) -> Option<Node> {
    let defaults = Source::decode("the defaults for DJL templates", include_bytes!("defaults.yaml"));
    let layers = shared.into_iter().chain(yaml::parse(&defaults, mistakes));
    let mut node = layers.fold(test, Node::over);
    if let Some(image) = image {
        node = test::with_image(Node::new(NodeKind::Text(text::literal(image).into()), &node.place)).over(node);
    }
    if node.get("service").and_then(|service| service.get("container")?.get("image")).is_none() {
        mistakes.push(node.place.error("this test names no image").help("add `[container]` to it, or pass `--image`"));
        return None;
    }
    if let NodeKind::Map(entries) = &mut node.kind {
        entries
            .make_mut()
            .sort_by_key(|entry| KEY_ORDER.iter().position(|key| *key == entry.key).unwrap_or(KEY_ORDER.len()));
    }
    Some(node)
}
