//! Takes one tag away, in a registry that may only know how to delete a digest with all its tags.

use anyhow::Result;

use super::registry::{Deletion, Manifest, Registry};
use crate::clients::console;

/// Removes `tag`, which is on `manifest`, and nothing else. Where that cannot be done, the tag stays as it is.
///
/// The tag is first moved to a throwaway copy, so that no deletion can reach the image, however the registry reads it.
pub async fn untag(registry: &Registry, tag: &str, manifest: &Manifest) -> Result<Deletion> {
    let copy = manifest.throwaway()?;
    // Deleting what is not there yet shows whether the registry deletes at all, and leaves no litter if it does not.
    if let refused @ Deletion::Refused(_) = registry.delete(&copy.digest).await? {
        return Ok(refused);
    }
    if let Err(error) = registry.put(tag, &copy).await {
        return Ok(Deletion::Refused(format!("{error:#}")));
    }
    let outcome = delete_copy(registry, tag, &copy).await;
    if !matches!(outcome, Ok(Deletion::Done)) {
        registry.put(tag, manifest).await?;
    }
    outcome
}

async fn delete_copy(registry: &Registry, tag: &str, copy: &Manifest) -> Result<Deletion> {
    let is_on_copy =
        async || anyhow::Ok(registry.manifest(tag).await?.is_some_and(|found| found.digest == copy.digest));
    let mut deletion = registry.delete(&copy.digest).await?;
    // Some registries delete no manifest that has a tag, but do delete tags.
    if matches!(deletion, Deletion::Refused(_)) && is_on_copy().await? {
        deletion = registry.delete(tag).await?;
        registry.delete(&copy.digest).await?;
    }
    Ok(match (registry.manifest(tag).await?, deletion) {
        (None, _) => Deletion::Done,
        (Some(_), Deletion::Done) => Deletion::Refused("it is still there after its deletion".to_owned()),
        (Some(_), refused) => refused,
    })
}

pub fn warn_of_leftover(tagged: &str, why: &str) {
    console::warning(format!(
        "{tagged} is left in place, as the registry does not let it be removed safely: {why}. \
         Let a retention rule expire the tags of runs"
    ));
}
