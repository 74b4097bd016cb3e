//! The flame graph, in a real browser.

use bench_action::profile::flame_graph;
use serde_json::json;

use super::difference;
use crate::support::{Repo, browser, rig};

#[test]
#[ignore = "needs chromium"]
fn the_flame_graph_works_from_a_file_and_keeps_names_as_text() {
    rig::require("chromium");
    let name = "</script><img src=x>{{script}}";
    let base = format!("main;{name};leaf 1000\nmain;same 1000\nmain;gone 2000");
    let head = format!("main;{name};leaf 3000\nmain;same 1000");
    let repo = Repo::new();
    repo.write("graph.html", flame_graph::page(&difference(base.as_bytes(), head.as_bytes(), &[]).unwrap(), "<b>a"));
    repo.write("probe.html", include_str!("probe.html"));
    let seen = browser::seen_by(&repo, "probe.html");

    let expected = json!({
        "title": "<b>a", "requests": 0, "injected": 0, "overflows": false,
        "head": ["all 100% ", "main 100% ", format!("{name} 75% worse"), "same 25% ", "leaf 75% worse"],
        "found": ["same"],
        "base": ["all 100% ", "main 100% ", format!("{name} 25% worse"), "gone 50% better", "same 25% ", "leaf 25% worse"],
        "zoomed": ["all 100% ", "main 100% ", format!("{name} 100% worse"), "leaf 100% worse"],
    });
    assert_eq!(seen, expected);
}
