//! The `image` key of the project file.

use std::{fmt, ops::Deref};

use bollard::auth::DockerCredentials;
use indexmap::IndexMap;
use jiff::civil::Date;
use minijinja::{Environment, UndefinedBehavior, Value};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    container::Device,
    values::{Env, EnvName, RepoPath, Size, Text},
};
use crate::{
    clients::{
        actions, console,
        docker::{images::repository_of, login},
    },
    model::{
        duration::HumanDuration,
        shorthand::{List, Short, Shorthand},
    },
};

/// How the tag of every run starts. No other tag may, since these are removed.
pub const RUN_TAG_PREFIX: &str = "bench-run-";

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Image {
    /// Where the image is pushed, such as `registry.example.com/team/stack`.
    pub repository: Repository,
    /// The name to log in to the registry with. By default the login is that of `docker login`.
    pub username: Option<String>,
    /// The variable that holds the password or token of `username`.
    pub password_env: Option<EnvName>,
    /// Lets the registry speak plain HTTP or have a certificate that nobody vouches for, as one on loopback may.
    #[serde(default)]
    pub insecure: bool,
    /// The folder to build in. By default the repository's root.
    pub context: Option<RepoPath>,
    /// The Dockerfile, from the repository's root. By default `Dockerfile` in `context`.
    pub dockerfile: Option<RepoPath>,
    /// Build arguments. A value may use `date`, `commit` and `run`.
    #[serde(default)]
    pub build_args: IndexMap<String, Template>,
    /// The stage of the Dockerfile to build. By default the last.
    pub target: Option<String>,
    /// The network of `RUN` steps, such as `host`.
    pub build_network: Option<String>,
    /// Pulls base images even if the engine has them.
    #[serde(default)]
    pub pull: bool,
    /// Builds without the cache, so that no package stays at an old version.
    #[serde(default)]
    pub no_cache: bool,
    /// Smoke tests, which must all pass before the image is pushed.
    #[serde(default)]
    pub test: List<Short<SmokeTest>>,
    /// Files and folders to copy out of the image, such as a list of its versions.
    #[serde(default)]
    pub manifest: List<PathInImage>,
    /// The tags that the image gets once its benchmarks pass. Each may use `date`, `commit` and `run`. By default `nightly` and `nightly-{{ date }}`.
    pub promote: Option<List<Tag>>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct SmokeTest {
    /// A shell script, which passes by exiting with 0.
    pub run: Text,
    /// What messages call it. By default the script's first line.
    pub name: Option<String>,
    /// Devices, as in a benchmark's `container`.
    #[serde(default)]
    pub devices: List<Device>,
    /// Environment variables.
    #[serde(default)]
    pub env: Env,
    /// Variables that it gets from the job's environment, and that are masked.
    #[serde(default)]
    pub secrets: List<EnvName>,
    /// `host`, `bridge`, `none` or a network's name.
    pub network: Option<String>,
    /// The size of `/dev/shm`.
    pub shm: Option<Size>,
    /// Gives it every capability and device.
    #[serde(default)]
    pub privileged: bool,
    /// The most time that it may take. By default 10 minutes.
    pub timeout: Option<HumanDuration>,
}

impl Shorthand for SmokeTest {
    const KEY: &'static str = "run";
}

impl Image {
    pub fn tags(&self) -> Vec<Tag> {
        match &self.promote {
            None => ["nightly", "nightly-{{ date }}"].map(|source| Tag(Template(source.to_owned()))).to_vec(),
            Some(tags) => tags.to_vec(),
        }
    }

    /// Returns the login that `username` and `password-env` give, where that variable is set.
    pub fn login(&self) -> Option<DockerCredentials> {
        let password = actions::variable(self.password_env.as_deref()?)?.trim().to_owned();
        console::mask(&password);
        Some(DockerCredentials {
            username: Some(self.username.clone()?),
            password: Some(password),
            serveraddress: Some(login::server_of(&self.repository).to_owned()),
            ..DockerCredentials::default()
        })
    }
}

fn is_like(pattern: &str, text: &str) -> bool {
    Regex::new(&format!("^(?-u:{pattern})$")).expect("a fixed pattern").is_match(text)
}

/// An image's name, without a tag or digest.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Repository(String);

impl TryFrom<String> for Repository {
    type Error = String;

    fn try_from(name: String) -> Result<Self, String> {
        let part = r"[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*";
        let pattern = format!(r"(([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?/)?{part}(/{part})*");
        let bare = name.split_once("://").map_or(name.as_str(), |(_, rest)| rest);
        let bare = repository_of(bare).trim_end_matches('/').to_lowercase();
        match is_like(&pattern, &bare) && bare.len() <= 255 {
            true if bare == name => Ok(Self(name)),
            true => Err(format!("a repository is in lower case, with no scheme, tag or digest; write `{bare}`")),
            false => Err(format!("`{name}` is not a repository; write it like `registry.example.com/team/stack`")),
        }
    }
}

impl Deref for Repository {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(out)
    }
}

/// The values that a tag or a build argument may use.
#[derive(Debug, Clone)]
pub struct TemplateValues {
    pub date: Date,
    pub commit: String,
    /// The workflow run's id; 0 outside Actions.
    pub run: u64,
}

impl TemplateValues {
    fn example() -> Self {
        Self { date: Date::constant(2030, 1, 1), commit: "0".repeat(40), run: 1 }
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "Text")]
pub struct Template(String);

impl Template {
    pub fn render(&self, values: &TemplateValues) -> Result<String, String> {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_fuel(Some(10_000));
        let names = Value::from_pairs([
            ("date", Value::from(values.date.strftime("%Y%m%d").to_string())),
            ("commit", Value::from(values.commit.as_str())),
            ("run", Value::from(values.run)),
        ]);
        environment.render_str(&self.0, names).map_err(|error| {
            format!("`{}` cannot be filled in ({}); it may use `date`, `commit` and `run`", self.0, error.kind())
        })
    }
}

impl TryFrom<Text> for Template {
    type Error = String;

    fn try_from(source: Text) -> Result<Self, String> {
        let template = Self(source.0);
        template.render(&TemplateValues::example()).map(|_| template)
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "Text")]
#[schemars(with = "Text")]
pub struct Tag(Template);

impl Tag {
    pub fn render(&self, values: &TemplateValues) -> Result<String, String> {
        match self.0.render(values)? {
            tag if tag.starts_with(RUN_TAG_PREFIX) => {
                Err(format!("tags that start with `{RUN_TAG_PREFIX}` belong to runs, and are removed; choose another"))
            }
            tag if is_like(r"\w[\w.-]{0,127}", &tag) => Ok(tag),
            tag => Err(format!(
                "`{tag}` is not a tag; use up to 128 letters, digits, `_`, `.` and `-`, with no `.` or `-` first"
            )),
        }
    }
}

impl TryFrom<Text> for Tag {
    type Error = String;

    fn try_from(source: Text) -> Result<Self, String> {
        let tag = Self(Template(source.0));
        tag.render(&TemplateValues::example()).map(|_| tag)
    }
}

/// An absolute path in the image.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct PathInImage(pub String);

impl TryFrom<String> for PathInImage {
    type Error = String;

    fn try_from(path: String) -> Result<Self, String> {
        match path.starts_with('/') && std::path::Path::new(&path).file_name().is_some() {
            true => Ok(Self(path)),
            false => Err(format!("`{path}` names no file or folder of the image; write it like `/opt/versions.txt`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repository_with_a_tag_or_a_scheme_is_told_its_right_spelling() {
        for name in ["stack", "team/stack", "localhost:5000/a/b_c", "[::1]:5000/a", "ghcr.io/a--b/c.d"] {
            assert!(Repository::try_from(name.to_owned()).is_ok(), "{name}");
        }
        for name in ["https://ghcr.io/a/b", "ghcr.io/a/b:nightly", "ghcr.io/A/b/"] {
            assert!(Repository::try_from(name.to_owned()).unwrap_err().ends_with("write `ghcr.io/a/b`"), "{name}");
        }
        for name in ["", "a b", "ghcr.io/a/../b", "ghcr.io/a?b"] {
            assert!(Repository::try_from(name.to_owned()).unwrap_err().contains("is not a repository"), "{name}");
        }
    }

    #[test]
    fn a_tag_is_checked_when_it_is_read() {
        let tag = |source: &str| Tag::try_from(Text(source.to_owned()));
        let values = TemplateValues { date: Date::constant(2026, 3, 9), commit: "9fceb02d0ae5".to_owned(), run: 7 };
        assert_eq!(
            tag("n-{{ date }}-{{ commit[:7] }}.{{ run }}").unwrap().render(&values).unwrap(),
            "n-20260309-9fceb02.7"
        );
        for source in ["", "a/b", "-a", "é", "{{ day }}", "n-{{ date", "bench-run-1", &"a".repeat(129)] {
            assert!(tag(source).is_err(), "{source}");
        }
    }
}
