//! Gives a unique name and an [`Origin`] to metrics that their tool names alike.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::Path,
};

use indexmap::IndexMap;

use super::scan::{pattern, with_parameters};
use crate::model::{
    metric::Metric,
    origin::{Origin, Qualifiers},
};

/// A metric as its format found it.
pub struct Found {
    /// Under the name that its format gave it, which may be numbered or the same as another's.
    pub metric: Metric,
    pub plain_name: String,
    pub qualifiers: Qualifiers,
    /// Whether its name has a number, such as ` #2`, for its place in the output.
    pub is_numbered: bool,
    /// Whether it is part of a report, of which an output may hold several.
    pub is_reported: bool,
}

/// Names namesakes by the qualifiers in which they differ: `send (target=queue)`. Others keep their names.
pub fn tell_apart(found: Vec<Found>) -> Vec<Metric> {
    let mut families = HashMap::<&str, Vec<&Found>>::new();
    found.iter().for_each(|one| families.entry(&one.plain_name).or_default().push(one));
    // A figure that only one report has is still named after that report.
    let of_reports = differing_keys(found.iter().filter(|one| one.is_reported));
    let naming: HashMap<_, _> =
        families.iter().map(|(name, family)| (*name, Naming::of(family, &of_reports))).collect();
    let mut places = HashMap::<_, usize>::new();
    let origins: Vec<_> = found
        .iter()
        .map(|one| {
            let Naming { differs_by, counts, is_renamed } = &naming[one.plain_name.as_str()];
            let place = places.entry((&one.plain_name, &one.qualifiers)).or_default();
            *place += 1;
            let origin = Origin {
                name: one.plain_name.clone(),
                qualifiers: one.qualifiers.clone(),
                differs_by: differs_by.clone(),
                position: Some([*place, counts[&one.qualifiers]]).filter(|[_, count]| *count > 1),
                former_name: None,
            };
            (origin, *is_renamed)
        })
        .collect();

    let mut taken = HashSet::new();
    let name = |(Found { mut metric, .. }, (mut origin, is_renamed)): (Found, (Origin, bool))| {
        let shown = origin.qualifiers.iter().filter(|(key, _)| origin.differs_by.contains(key));
        let mut name = match is_renamed {
            true => with_parameters(&origin.name, shown.map(|(key, value)| (key.as_str(), value))),
            false => metric.name.clone(),
        };
        // Another benchmark may really have that name.
        while !taken.insert(name.clone()) {
            name.push('\'');
        }
        if name != metric.name {
            origin.former_name = Some(std::mem::replace(&mut metric.name, name));
        }
        Metric { origin: Some(origin).filter(|origin| *origin != Origin::named(&metric.name)), ..metric }
    };
    found.into_iter().zip(origins).map(name).collect()
}

/// How the metrics with one plain name are named.
struct Naming<'a> {
    differs_by: Vec<String>,
    /// How many of them have each set of qualifiers.
    counts: HashMap<&'a Qualifiers, usize>,
    is_renamed: bool,
}

impl<'a> Naming<'a> {
    fn of(family: &[&'a Found], of_reports: &[String]) -> Self {
        let is_reported = family[0].is_reported;
        let differs_by = if is_reported { of_reports.to_vec() } else { differing_keys(family.iter().copied()) };
        let mut counts = HashMap::new();
        family.iter().for_each(|one| *counts.entry(&one.qualifiers).or_default() += 1);
        let names: HashSet<_> = family.iter().map(|one| &one.metric.name).collect();
        let is_told_apart = !differs_by.is_empty()
            && counts.len() == family.len()
            && family.iter().all(|one| differs_by.iter().all(|key| one.qualifiers.contains_key(key)));
        let is_by_order = is_reported || family.iter().any(|one| one.is_numbered);
        Self { is_renamed: names.len() < family.len() || is_by_order && is_told_apart, differs_by, counts }
    }
}

fn differing_keys<'a>(found: impl Iterator<Item = &'a Found> + Clone) -> Vec<String> {
    let Some(first) = found.clone().next() else { return Vec::new() };
    let keys: BTreeSet<_> = found.clone().flat_map(|one| one.qualifiers.keys()).collect();
    let differs = |key: &&String| found.clone().any(|one| one.qualifiers.get(*key) != first.qualifiers.get(*key));
    keys.into_iter().filter(differs).cloned().collect()
}

/// Joins the metrics of the files that one glob matched. If two files share a name, every name starts with its file's.
pub fn join_files(files: Vec<(&str, Vec<Metric>)>) -> Vec<Metric> {
    const KEY: &str = "results-file";
    let stems: Vec<_> =
        files.iter().map(|(path, _)| Path::new(path).with_extension("").display().to_string()).collect();
    let labels = [stems.iter().map(|stem| without_time(stem)).collect(), stems.clone()].into_iter().find(|labels| {
        labels.iter().collect::<HashSet<_>>().len() == labels.len() && !labels.iter().any(String::is_empty)
    });
    let labels: Vec<String> = labels.unwrap_or_else(|| files.iter().map(|(path, _)| (*path).to_owned()).collect());

    let mut holders = IndexMap::<String, HashSet<usize>>::new();
    let (mut names, mut is_prefixed) = (HashSet::new(), false);
    for (index, (_, metrics)) in files.iter().enumerate() {
        for metric in metrics {
            holders.entry(metric.plain_name().to_owned()).or_default().insert(index);
            is_prefixed |= !names.insert(metric.name.clone());
        }
    }
    let mut joined = Vec::new();
    for ((_, metrics), label) in files.into_iter().zip(labels) {
        for mut metric in metrics {
            let origin = metric.origin.get_or_insert_with(|| Origin::named(&metric.name));
            origin.qualifiers.insert(KEY.to_owned(), label.clone());
            if holders[&origin.name].len() > 1 {
                origin.differs_by.push(KEY.to_owned());
            }
            if is_prefixed {
                for name in std::iter::once(&mut metric.name).chain(&mut origin.former_name) {
                    name.insert_str(0, &format!("{label}/"));
                }
            }
            joined.push(metric);
        }
    }
    joined
}

/// Removes a date and time of day, which some tools put in the name of each file that they write.
fn without_time(stem: &str) -> String {
    let time = pattern!(r"[-_.]?20[0-9]{2}-?[01][0-9]-?[0-3][0-9](?:[-_T ]?[0-9]{2}(?:[-:._]?[0-9]{2}){1,2}Z?)?");
    time.replace_all(stem, "").trim_start_matches(['-', '_', '/']).to_owned()
}

/// Puts `label` for `folder` in every name, since each side of a comparison runs in a folder of its own.
pub fn replace_folder(metrics: &mut [Metric], folder: &str, label: &str) {
    for metric in metrics {
        let name = metric.name.replace(folder, label);
        let former_name = metric.former_name().to_owned();
        if name != metric.name {
            metric.origin.get_or_insert_with(|| Origin::named(&name));
        }
        if let Some(origin) = &mut metric.origin {
            origin.texts_mut().for_each(|text| *text = text.replace(folder, label));
            origin.former_name = Some(former_name).filter(|former_name| *former_name != name);
        }
        metric.name = name;
    }
}

/// Takes the namesakes that only their order tells apart as samples of one metric. Returns the names of those.
pub fn pool_repeats(metrics: &mut Vec<Metric>) -> Vec<String> {
    let mut pooled = IndexMap::<(String, Qualifiers), Metric>::new();
    let mut repeated = indexmap::IndexSet::new();
    for mut metric in metrics.drain(..) {
        let mut origin = metric.origin.take().unwrap_or_else(|| Origin::named(&metric.name));
        if origin.position.take().is_some() {
            let shown = origin.qualifiers.iter().filter(|(key, _)| origin.differs_by.contains(key));
            metric.name = with_parameters(&origin.name, shown.map(|(key, value)| (key.as_str(), value)));
            repeated.insert(metric.name.clone());
        }
        let samples = std::mem::take(&mut metric.samples);
        let key = (origin.name.clone(), origin.qualifiers.clone());
        pooled.entry(key).or_insert(Metric { origin: Some(origin), ..metric }).samples.extend(samples);
    }
    metrics.extend(pooled.into_values());
    repeated.into_iter().collect()
}
