//! An image's manifest, or an index of several.

use anyhow::{Context, Result};
use bytes::Bytes;
use serde_json::Value;

use crate::{clients::actions::commands::random_token, model::text};

pub const MEDIA_TYPES: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

const COPY_OF: &str = "bench-action.copy-of";
const NONCE: &str = "bench-action.nonce";

#[derive(Debug, Clone)]
pub struct Manifest {
    pub media_type: String,
    /// Exactly as the registry has them, since the digest is their hash.
    pub bytes: Bytes,
    pub digest: String,
    json: Value,
}

impl Manifest {
    pub fn new(media_type: &str, bytes: Bytes) -> Result<Self> {
        let json = serde_json::from_slice::<Value>(&bytes).ok().filter(|json| json.get("schemaVersion").is_some());
        let json = json.context("the answer is not a manifest")?;
        let media_type = json["mediaType"].as_str().unwrap_or(media_type).to_owned();
        Ok(Self { media_type, digest: format!("sha256:{}", text::sha256(&bytes)), bytes, json })
    }

    /// Lists the digest of each manifest that an index lists, and whether that is an index itself.
    pub fn children(&self) -> impl Iterator<Item = (&str, bool)> {
        self.json["manifests"].as_array().into_iter().flatten().filter_map(|child| {
            let kind = child["mediaType"].as_str().unwrap_or_default();
            Some((child["digest"].as_str()?, kind.contains(".index.") || kind.contains(".list.")))
        })
    }

    /// Returns a copy of the same image under a digest that nothing else has, or ever will.
    pub fn throwaway(&self) -> Result<Self> {
        let mut json = self.json.clone();
        json["annotations"] = serde_json::json!({COPY_OF: self.image(), NONCE: random_token()});
        Self::new(&self.media_type, serde_json::to_vec(&json)?.into())
    }

    /// Returns its digest; for a throwaway copy that an interrupted command left behind, the original's.
    pub fn image(&self) -> &str {
        self.json["annotations"][COPY_OF].as_str().unwrap_or(&self.digest)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_throwaway_copy_has_a_digest_of_its_own_and_knows_its_original() {
        let original = Manifest::new("kind", r#"{"schemaVersion": 2, "layers": []}"#.into()).unwrap();
        let (one, other) = (original.throwaway().unwrap(), original.throwaway().unwrap());
        assert!(one.digest != other.digest && one.digest != original.digest);
        assert_eq!(one.throwaway().unwrap().image(), original.digest);
    }
}
