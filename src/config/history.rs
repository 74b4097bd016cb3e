//! The `history` key of the project file.

use serde::Deserialize;

use super::values::EnvName;

/// Where runs are recorded, and which of them are the baseline.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct History {
    /// The branch that holds the records, made on first use. Default: `bench-data`.
    pub branch: Option<Branch>,
    /// Another repository to hold that branch: `owner/name`, or a URL. Default: `origin`.
    pub repository: Option<String>,
    /// The environment variable with a token for `repository`.
    pub token_env: Option<EnvName>,
    /// The branch whose runs every run is compared with. Default: the base branch.
    pub baseline: Option<Branch>,
}

impl History {
    pub fn branch(&self) -> &str {
        self.branch.as_ref().map_or("bench-data", Branch::as_str)
    }

    pub fn baseline(&self) -> Option<&str> {
        self.baseline.as_ref().map(Branch::as_str)
    }
}

/// The name of a git branch.
#[derive(Debug, Clone, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Branch(String);

impl Branch {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Branch {
    type Error = String;

    /// Applies the rules of `git check-ref-format --branch`.
    fn try_from(text: String) -> Result<Self, String> {
        let name = text.strip_prefix("refs/heads/").unwrap_or(&text);
        let is_bad = name.starts_with('-')
            || name.ends_with('.')
            || ["..", "@{"].iter().any(|bad| name.contains(bad))
            || name.contains(|letter: char| letter.is_ascii_control() || " ~^:?*[\\".contains(letter))
            || name.split('/').any(|part| part.is_empty() || part.starts_with('.') || part.ends_with(".lock"));
        if is_bad {
            return Err(format!("git allows no branch named `{text}`; use letters, digits, `-` and `/`"));
        }
        Ok(Self(name.to_owned()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_git_would_misread_is_refused() {
        for name in ["", "a b", "a:b", "-f", "a*", "a//b", "a/.b", "a..b", "a\nb"] {
            assert!(Branch::try_from(name.to_owned()).is_err(), "{name:?}");
        }
        assert_eq!(Branch::try_from("refs/heads/perf/data".to_owned()).unwrap().as_str(), "perf/data");
    }
}
