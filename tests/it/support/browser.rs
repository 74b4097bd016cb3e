//! Pages in a real browser.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use super::{Exits, Repo};

/// Opens the page `probe` of `repo`, and returns what it says that it saw.
pub fn seen_by(repo: &Repo, probe: &str) -> Value {
    let mut chromium = repo.program("chromium");
    chromium.args(["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]);
    // The browser's own background requests go nowhere.
    chromium.args([
        "--disable-background-networking",
        "--proxy-server=127.0.0.1:1",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]);
    let page = chromium.arg(format!("file://{}/{probe}", repo.root.display())).exits(0).stdout;
    let seen = page.split_once("<pre id=\"seen\">").unwrap().1.split_once('<').unwrap().0;
    serde_json::from_slice(&BASE64_STANDARD.decode(seen).unwrap()).expect("the page failed")
}
