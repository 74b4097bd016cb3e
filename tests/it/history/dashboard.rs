//! `history site`, in a real browser.

use serde_json::json;

use super::{
    commands::{data_js, imported, stepped},
    *,
};
use crate::support::{browser, rig};

#[test]
#[ignore = "needs chromium"]
fn the_dashboard_works_from_a_file_on_a_phone_and_keeps_names_as_text() {
    rig::require("chromium");
    let name = format!("</script><img src=x><b>{{{{script}}}}{}", "long".repeat(30));
    let repo = imported(&data_js(&name, &stepped()));
    record(&repo, &[BenchResult { name: "zip".into(), ..run(&repo.head(), 1.0) }]);
    repo.bench(&["history", "site", "site"]).exits(0);
    repo.write("site/probe.html", include_str!("probe.html"));
    let seen = browser::seen_by(&repo, "site/probe.html");

    let commit = |day: &str| format!("https://git.example.test/acme/demo/commit/{}", day.repeat(20));
    let expected = json!({
        "moved": ["+30.0% regressed"], "titles": [name, "time"], "drawn": [3, 1],
        "overflows": false, "requests": 0, "injected": 0,
        "latest": ["130 ms", commit("20")], "hovered": ["99.0 ms", commit("01")], "next": "100 ms",
        "filtered": [1, 0, 2], "themes": 2,
    });
    assert_eq!(seen, expected);
}

#[test]
fn a_site_is_built_over_itself_and_never_over_another_page() {
    let repo = Repo::with(&[("docs/index.html", "mine")]);
    repo.bench(&["history", "site", "docs"]).exits(2).says("some other page");
    assert_eq!(repo.read("docs/index.html"), "mine");
    for _ in 0..2 {
        repo.bench(&["history", "site", "site"]).exits(0).says("No run is recorded");
    }
}
