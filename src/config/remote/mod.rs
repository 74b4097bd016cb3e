//! Benchmark files at a URL. They are code, so they come only from allowed places and are pinned by checksum.

mod fetch;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use schemars::JsonSchema;
use serde::Deserialize;

use super::diagnostic::Source;
use crate::model::{shorthand::List, text};

const PIN: &str = "#sha256=";

/// Where benchmark files may come from, besides the repository.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Remote {
    /// `https://`, `http://` or `s3://` prefixes. Whoever can write below one can run code on your runners.
    pub allow: List<Prefix>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Prefix(Url);

impl TryFrom<String> for Prefix {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let url = normal(&text)?;
        if url.query().is_some() || url.fragment().is_some() || text.contains('*') {
            return Err("a prefix has no `*`, `?` or `#`; write it like `https://example.com/templates/`".to_owned());
        }
        Ok(Self(url))
    }
}

impl Prefix {
    fn covers(&self, url: &Url) -> bool {
        let Self(prefix) = self;
        let is_same_server = (url.scheme(), url.authority()) == (prefix.scheme(), prefix.authority());
        let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/')).map(str::to_lowercase);
        // Some servers decode these before they resolve `..`.
        let may_climb = |rest: &str| ["%2f", "%5c", "%25", "\\", ".;", "%2e;"].iter().any(|trick| rest.contains(trick));
        is_same_server && rest.is_some_and(|rest| (rest.is_empty() || rest.starts_with('/')) && !may_climb(&rest))
    }
}

pub fn is_url(path: &str) -> bool {
    path.split_once("://").is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.chars().all(char::is_alphanumeric))
}

/// Parses a URL of a supported scheme, normalising its case, port and dot segments.
fn normal(text: &str) -> Result<Url, String> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "https" | "http" | "s3") && url.has_host());
    let url = url.ok_or("this is not an http(s) or `s3://` URL; write it like `https://example.com/templates/`")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL with a user name or password would show in logs; use `s3://` for a private file".to_owned());
    }
    Ok(url)
}

/// The files that were fetched, by their URL.
#[derive(Debug, Clone, Default)]
pub struct Fetched(BTreeMap<String, File>);

#[derive(Debug, Clone)]
struct File {
    source: Arc<Source>,
    checksum: String,
}

impl Fetched {
    pub fn insert(&mut self, name: &str, bytes: &[u8]) {
        self.0.insert(name.to_owned(), File { source: Source::decode(name, bytes), checksum: text::sha256(bytes) });
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Source>> {
        self.0.get(name).map(|file| &file.source)
    }

    /// Returns `path` with the checksum of the bytes that were fetched, so that no others are accepted later.
    pub fn pinned(&self, path: &str) -> String {
        self.0.get(path).map_or_else(|| path.to_owned(), |file| format!("{path}{PIN}{}", file.checksum))
    }
}

impl Remote {
    fn allows(&self, url: &Url) -> bool {
        self.allow.iter().any(|prefix| prefix.covers(url))
    }

    /// Fetches the URLs among `paths`, and leaves each there without its pin.
    pub async fn fetch(&self, paths: &mut [String]) -> Result<Fetched> {
        let mut fetched = Fetched::default();
        for path in paths.iter_mut().filter(|path| is_url(path)) {
            let (address, pin) = path.split_once(PIN).map_or((path.as_str(), None), |(url, pin)| (url, Some(pin)));
            let mut url = normal(address).map_err(anyhow::Error::msg).context("cannot fetch a benchmark file")?;
            url.set_fragment(None);
            ensure!(
                self.allows(&url),
                "{url} is not below a prefix that the project file allows; a benchmark file is code, so list the places that you trust under `remote.allow`"
            );
            let bytes = fetch::bytes(&url, self).await.with_context(|| format!("cannot fetch {url}"))?;
            let found = text::sha256(&bytes);
            ensure!(
                pin.is_none_or(|pin| pin.eq_ignore_ascii_case(&found)),
                "{url} has changed since it was pinned: its checksum is {found}, not {}; plan again to use it as it is now",
                pin.unwrap_or_default()
            );
            *path = url.into();
            fetched.insert(path, &bytes);
        }
        Ok(fetched)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_only_what_lies_below_it() {
        let prefixes =
            ["https://a.test/team", "s3://store/team/"].map(|text| Prefix::try_from(text.to_owned()).unwrap());
        let remote = Remote { allow: List(prefixes.to_vec()) };
        let allows = |text: &str| normal(text).is_ok_and(|url| remote.allows(&url));
        for url in ["https://a.test/team/x.txt", "HTTPS://A.test:443/other/../team/x?v=1", "s3://store/team/a b.txt"] {
            assert!(allows(url), "{url}");
        }
        for url in [
            "https://a.test/team-b/x",
            "https://a.test/team/../x",
            "https://a.test/team/%2e%2E/x",
            "https://a.test/team/..%2Fx",
            "https://a.test/team/..;/x",
            "https://a.test/team/..\\x",
            "https://a.test.b.test/team/x",
            "https://a.test@b.test/team/x",
            "https://me:word@a.test/team/x",
            "https://a.test:8443/team/x",
            "http://a.test/team/x",
            "s3://store-b/team/x",
            "s3://store/team/../x",
            "file:///team/x",
        ] {
            assert!(!allows(url), "{url}");
        }
    }
}
