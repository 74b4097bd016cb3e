//! The differential flame graph, as a page that needs nothing but itself.

use std::collections::HashMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use indexmap::IndexSet;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::{
    difference::{Difference, rounded},
    tree::ROOT,
};

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Our choices: a frame under this share of the total is left out, and so are all but this many of the widest.
const MIN_SHARE: f64 = 2e-4;
const MAX_FRAMES: usize = 20_000;

pub fn page(difference: &Difference, title: &str) -> String {
    let Difference { tree, inclusive, is_scaled } = difference;
    let width = |node: &usize| inclusive[*node].larger();
    let mut nodes: Vec<_> = (ROOT..tree.nodes().end).filter(|node| width(node) >= MIN_SHARE * width(&ROOT)).collect();
    // No callee is wider than its caller, or comes before it.
    nodes.sort_by(|one, other| width(other).total_cmp(&width(one)));
    nodes.truncate(MAX_FRAMES);

    let places: HashMap<_, _> = nodes.iter().enumerate().map(|(place, node)| (*node, place)).collect();
    let mut names = IndexSet::new();
    let frame = |&node: &usize| {
        let (costs, own) = (inclusive[node], tree.own(node));
        let name = names.insert_full(tree.names.get(tree.function(node))).0;
        let weights = [costs.base, costs.head, own.base, own.head].map(|cost| rounded(cost.weight));
        json!([places.get(&tree.caller(node)), name, weights, costs.differ(difference.floor())])
    };
    let frames: Vec<_> = nodes.iter().map(frame).collect();
    let data = json!({
        "title": tree.names.mask(title), "unit": tree.unit(), "scaled": is_scaled, "names": names, "frames": frames,
    });

    // Names reach the page only as JSON, in which no tag can start.
    let data = data.to_string().replace('<', "\\u003c");
    let allow = |code: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(code)));
    let policy = format!("default-src 'none'; img-src data:; style-src {}; script-src {}", allow(STYLE), allow(SCRIPT));
    let parts = [("policy", &*policy), ("style", STYLE), ("script", SCRIPT), ("data", &data)];
    parts.into_iter().fold(PAGE.to_owned(), |page, (name, part)| page.replacen(&format!("{{{{{name}}}}}"), part, 1))
}
