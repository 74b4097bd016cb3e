//! History as people read it: a list of its steps, and a page of charts that needs nothing but itself.

pub mod changes;
mod curves;
mod data;

use anyhow::Result;
use base64::{Engine, prelude::BASE64_STANDARD};
use sha2::{Digest, Sha256};

pub use self::curves::Curves;
use crate::{history::series::Timeline, judge::Threshold};

/// Marks a page as one that may be built over.
pub const MARK: &str = r#"<meta name="generator" content="bench-action">"#;

const PAGE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(include_str!("figures.js"), include_str!("chart.js"), include_str!("page.js"));

/// The project whose history it is.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ProjectLink {
    pub name: String,
    /// Its page on the web, below which `commit/ID` leads to a commit.
    pub url: Option<String>,
}

impl ProjectLink {
    /// Derives it from a git remote on a server, leaving out any credentials.
    pub fn of_remote(remote: &str) -> Option<Self> {
        let ssh = || format!("ssh://{}", remote.replacen(':', "/", 1));
        let url =
            reqwest::Url::parse(&if remote.contains("://") || !remote.contains(':') { remote.into() } else { ssh() });
        let url = url.ok()?;
        let name = url.path().trim_matches('/').trim_end_matches(".git");
        let server = match url.scheme() {
            "http" | "https" => url.origin().ascii_serialization(),
            _ => format!("https://{}", url.host_str()?),
        };
        Some(Self { name: name.to_owned(), url: Some(format!("{server}/{name}")) })
    }
}

/// Renders the whole dashboard as one HTML file. `threshold` replaces each metric's own.
pub fn page(timeline: &Timeline, curves: &Curves, home: &ProjectLink, threshold: Option<Threshold>) -> Result<String> {
    // Users' text reaches the page only as JSON, in which no tag can start.
    let data = serde_json::to_string(&data::Site::of(timeline, curves, home, threshold))?.replace('<', "\\u003c");
    let allow = |code: &str| format!("'sha256-{}'", BASE64_STANDARD.encode(Sha256::digest(code)));
    let policy = format!("default-src 'none'; img-src data:; style-src {}; script-src {}", allow(STYLE), allow(SCRIPT));
    let parts = [("mark", MARK), ("policy", &policy), ("style", STYLE), ("script", SCRIPT), ("data", &data)];
    Ok(parts.into_iter().fold(PAGE.to_owned(), |page, (name, part)| page.replacen(&format!("{{{{{name}}}}}"), part, 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_remote_gives_its_page_without_credentials() {
        for remote in [
            "https://me:secret@git.example.test/acme/demo.git",
            "git@git.example.test:acme/demo",
            "ssh://git@git.example.test:22/acme/demo.git",
        ] {
            assert_eq!(ProjectLink::of_remote(remote).unwrap().url.unwrap(), "https://git.example.test/acme/demo");
        }
        assert_eq!([ProjectLink::of_remote("/srv/demo.git"), ProjectLink::of_remote("file:///srv/demo")], [None, None]);
    }
}
