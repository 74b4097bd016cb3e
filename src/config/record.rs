//! The `record` key of the project file.

use std::{fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    aws::{CloudWatch, DynamoDb},
    patterns::Pattern,
};
use crate::model::shorthand::{List, Short, Shorthand};

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Record {
    /// Metrics in CloudWatch.
    pub cloudwatch: Option<CloudWatch>,
    /// Items in a DynamoDB table.
    pub dynamodb: Option<DynamoDb>,
    /// Where to keep copies of the results folder.
    pub bucket: List<Short<Bucket>>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Bucket {
    /// `s3://bucket/prefix`, `gs://bucket/prefix` or a folder. Each run goes below it, under its commit and its id.
    pub url: Location,
    /// Copy only these files, straight to `url`, over those of the last run.
    #[serde(default)]
    pub files: List<Pattern>,
}

impl Shorthand for Bucket {
    const KEY: &'static str = "url";
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Location {
    S3 { bucket: String, prefix: String },
    Google { bucket: String, prefix: String },
    Folder(PathBuf),
}

impl TryFrom<String> for Location {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong = |why: &str| format!("`{text}` {why}; write `s3://bucket/prefix`, `gs://bucket/prefix` or a folder");
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("file", text.trim()));
        let (bucket, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        let (bucket, prefix) = (bucket.to_owned(), prefix.trim_matches('/').to_owned());
        let is_named =
            !bucket.is_empty() && bucket.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
        match scheme.to_lowercase().as_str() {
            "file" if rest.is_empty() => Err(wrong("names no folder")),
            "file" if rest.starts_with("s3:") || rest.starts_with("gs:") => Err(wrong("lacks a slash")),
            "file" => Ok(Self::Folder(rest.into())),
            "s3" | "gs" if !is_named => Err(wrong("names no bucket")),
            "s3" => Ok(Self::S3 { bucket, prefix }),
            "gs" => Ok(Self::Google { bucket, prefix }),
            _ => Err(wrong("is not a kind of store that is known")),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::S3 { bucket, prefix } => format!("s3://{bucket}/{prefix}"),
            Self::Google { bucket, prefix } => format!("gs://{bucket}/{prefix}"),
            Self::Folder(path) => path.display().to_string(),
        };
        out.write_str(text.trim_end_matches('/'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_bucket_is_not_taken_for_a_folder() {
        for text in ["s3://b/p/q", "gs://b", "/srv/reports", "reports"] {
            assert_eq!(Location::try_from(format!("{text}/")).unwrap().to_string(), text);
        }
        for text in ["s3:/b", "s3://", "s3://a b", "az://b", ""] {
            assert!(Location::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
