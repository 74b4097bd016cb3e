//! `image promote`: gives a digest its tags, without pulling it.

use anyhow::{Error, Result, bail, ensure};
use indexmap::IndexSet;
use jiff::{Timestamp, civil::Date, tz::TimeZone};

use super::{
    RunTag,
    registry::Deletion,
    untag::{untag, warn_of_leftover},
};
use crate::{
    clients::console,
    config::image::{Tag, TemplateValues},
};

pub struct Promotion<'a> {
    pub digest: &'a str,
    pub values: TemplateValues,
    /// The workflow run is on its second attempt, or a later one.
    pub is_rerun: bool,
    pub dry_run: bool,
}

/// Returns the tags that the image has for it.
pub async fn promote(run_tag: &RunTag<'_>, promotion: &Promotion<'_>) -> Result<Vec<String>> {
    let Promotion { digest, values, is_rerun, dry_run } = promotion;
    let (image, templates) = (run_tag.pinned(digest), run_tag.settings.tags());
    let tags =
        templates.iter().map(|tag| tag.render(values)).collect::<Result<IndexSet<_>, _>>().map_err(Error::msg)?;
    ensure!(!tags.is_empty(), "`image.promote` names no tag; give one, or leave the key out for the usual two");
    let registry = run_tag.registry().await?;
    let Some(manifest) = registry.manifest(digest).await? else {
        bail!("the registry has no {image}; if a failed attempt discarded it, re-run all jobs to stage it again");
    };
    let staged = registry.manifest(&run_tag.tag).await?.filter(|staged| staged.image() == *digest);
    let mut holders = Vec::new();
    for tag in &tags {
        holders.push(registry.manifest(tag).await?.map(|holder| holder.digest));
    }

    // A tag such as `nightly` must not go back to an older image.
    let is_repeat = staged.is_none() && (*is_rerun || holders.iter().flatten().any(|holder| holder == digest));
    let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
    let day_before = TemplateValues { date: values.date.yesterday()?, ..values.clone() };
    let is_dated = |tag: &String| templates.iter().all(|template| template.render(&day_before).as_ref() != Ok(tag));
    let taken = tags
        .iter()
        .zip(&holders)
        .find(|(tag, holder)| is_dated(tag) && holder.as_ref().is_some_and(|holder| holder != digest));
    let reason_to_stay = match is_repeat {
        true => Some("this run's image was promoted or discarded before".to_owned()),
        false if let Some((tag, _)) = taken.filter(|_| *is_rerun) => {
            Some(format!("this is a re-run, and `{tag}` was given already"))
        }
        false if values.date >= today => None,
        false => {
            let known = registry.tags().await?;
            let later = known.iter().find(|tag| has_later_date(tag, &templates, values, today));
            later.map(|tag| format!("a later night was promoted already, as `{tag}`"))
        }
    };

    let mut given = Vec::new();
    for (tag, holder) in tags.into_iter().zip(holders) {
        match (holder, &reason_to_stay) {
            (Some(holder), _) if holder == *digest => console::info(format!("`{tag}` is on {image} already")),
            (Some(holder), Some(why)) => {
                console::warning(format!("`{tag}` stays on {holder}: {why}"));
                continue;
            }
            _ if *dry_run => console::info(format!("Would tag {image} as `{tag}`")),
            (holder, _) => {
                registry.put(&tag, &manifest).await?;
                let before = holder.map(|holder| format!(", which was on {holder}")).unwrap_or_default();
                console::info(format!("Tagged {image} as `{tag}`{before}"));
            }
        }
        given.push(tag);
    }

    // The run's tag goes last: until the others are set, it alone keeps another run from deleting the same digest.
    match staged {
        None => {}
        Some(_) if *dry_run => console::info(format!("Would remove {}", run_tag.tagged())),
        Some(staged) => match untag(&registry, &run_tag.tag, &staged).await {
            Ok(Deletion::Done) => console::info(format!("Removed {}", run_tag.tagged())),
            Ok(Deletion::Refused(why)) => warn_of_leftover(&run_tag.tagged(), &why),
            Err(error) => warn_of_leftover(&run_tag.tagged(), &format!("{error:#}")),
        },
    }
    Ok(given)
}

/// Returns whether one of `templates` gives `tag` on a day after that of `values`, up to `today`.
fn has_later_date(tag: &str, templates: &[Tag], values: &TemplateValues, today: Date) -> bool {
    let dates = tag.as_bytes().windows(8).filter_map(|digits| Date::strptime("%Y%m%d", digits).ok());
    dates.filter(|date| values.date < *date && *date <= today).any(|date| {
        let later = TemplateValues { date, ..values.clone() };
        let gives_it = |template: &Tag, values| template.render(values).is_ok_and(|rendered| rendered == tag);
        templates.iter().any(|template| gives_it(template, &later) && !gives_it(template, values))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::values::Text;

    #[test]
    fn only_a_tag_of_ours_with_a_later_date_marks_a_later_night() {
        let templates = ["nightly", "v2-{{ date }}"].map(|source| Tag::try_from(Text(source.to_owned())).unwrap());
        let values = TemplateValues { date: Date::constant(2026, 3, 9), commit: String::new(), run: 7 };
        let is_later = |tag| has_later_date(tag, &templates, &values, Date::constant(2026, 3, 11));
        assert!(is_later("v2-20260310"));
        for tag in ["nightly", "v2-20260309", "v2-20260308", "v2-20990101", "release-20260310"] {
            assert!(!is_later(tag), "{tag}");
        }
    }
}
