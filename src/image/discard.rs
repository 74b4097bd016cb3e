//! `image discard`: removes the run's image, or only its tag if anything else holds the image.

use std::collections::HashSet;

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::{
    RunTag, local,
    registry::{Deletion, Registry},
    untag::{untag, warn_of_leftover},
};
use crate::{clients::console, config::image::RUN_TAG_PREFIX};

/// Our choice: quick over many tags, without flooding the registry.
const MAX_CONCURRENT_REQUESTS: usize = 8;

/// Removes the run's image or tag. With a `digest`, nothing is removed unless the run's tag is on it.
pub async fn discard(run_tag: &RunTag<'_>, digest: Option<&str>, dry_run: bool) -> Result<()> {
    let registry = run_tag.registry().await?;
    let tagged = run_tag.tagged();
    let Some(manifest) = registry.manifest(&run_tag.tag).await? else {
        if !dry_run {
            local::remove_unless_pushed(run_tag).await;
        }
        console::info(format!("Nothing to discard: the registry has no {tagged}"));
        return Ok(());
    };
    let image = run_tag.pinned(&manifest.digest);
    if digest.is_some_and(|digest| digest != manifest.image()) {
        console::warning(format!("nothing is discarded: {tagged} is on another image by now, {image}"));
        return Ok(());
    }
    if !dry_run {
        local::remove_run_tag(run_tag).await;
    }

    let reason_to_keep = match other_holder(&registry, &run_tag.tag, &manifest.digest).await {
        Ok(holder) => holder.map(|tag| format!("`{tag}` holds it too")),
        Err(error) => Some(format!("it is not known whether another tag holds it ({error:#})")),
    };
    if dry_run {
        console::info(match reason_to_keep {
            Some(why) => format!("Would remove {tagged}, and keep the image: {why}"),
            None => format!("Would delete {image}"),
        });
        return Ok(());
    }
    let delete_image = async || match reason_to_keep {
        Some(_) => Ok(false),
        None => registry.delete(&manifest.digest).await.map(|deletion| matches!(deletion, Deletion::Done)),
    };
    let mut is_deleted = delete_image().await?;
    if !is_deleted {
        if let Deletion::Refused(why) = untag(&registry, &run_tag.tag, &manifest).await? {
            warn_of_leftover(&tagged, &why);
            return Ok(());
        }
        // A registry that deletes nothing with a tag may agree now.
        is_deleted = delete_image().await?;
    }
    console::info(match is_deleted {
        true => format!("Deleted {image}"),
        false => {
            format!(
                "Removed {tagged}, and kept the image: {}",
                reason_to_keep.as_deref().unwrap_or("the registry wants it")
            )
        }
    });
    Ok(())
}

/// Finds a tag besides `own` that is on `digest`, or on an index that needs it.
///
/// Another run may be promoting the same digest meanwhile. It sets its new tags before it drops its own, so runs' tags
/// are read first and the others listed after that: one of the two is bound to be seen. Last come tags that are new.
async fn other_holder(registry: &Registry, own: &str, digest: &str) -> Result<Option<String>> {
    let mut seen = HashSet::from([own.to_owned()]);
    let mut only_runs = true;
    loop {
        let mut tags = registry.tags().await?;
        tags.retain(|tag| (!only_runs || tag.starts_with(RUN_TAG_PREFIX)) && seen.insert(tag.clone()));
        if tags.is_empty() && !only_runs {
            return Ok(None);
        }
        let check = async |tag: String| anyhow::Ok(holds(registry, &tag, digest).await?.then_some(tag));
        let mut checks = stream::iter(tags).map(check).buffered(MAX_CONCURRENT_REQUESTS);
        while let Some(holder) = checks.try_next().await? {
            if holder.is_some() {
                return Ok(holder);
            }
        }
        only_runs = false;
    }
}

async fn holds(registry: &Registry, tag: &str, digest: &str) -> Result<bool> {
    let mut references = vec![tag.to_owned()];
    while let Some(reference) = references.pop() {
        let Some(manifest) = registry.manifest(&reference).await? else { continue };
        if manifest.image() == digest
            || manifest.digest == digest
            || manifest.children().any(|(child, _)| child == digest)
        {
            return Ok(true);
        }
        references.extend(manifest.children().filter(|(_, is_index)| *is_index).map(|(child, _)| child.to_owned()));
    }
    Ok(false)
}
