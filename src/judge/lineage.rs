//! Finds a metric in earlier runs, where it may have had another name.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use regex::Regex;

use super::runs::Key;
use crate::model::{metric::Metric, origin::Origin, secrets::Masker};

/// Gives the metrics of `runs`, which are oldest first, the names that they have in `current`.
///
/// Each run is matched with the next, so that what a later run knows of a metric's origin also serves those before it.
/// Records hold names as `masker` wrote them.
pub fn carry_on(runs: &mut [&mut Vec<Metric>], current: &[Metric], masker: &Masker) {
    // The following run as it was recorded, and as it is named now.
    let mut later = (Vec::new(), Vec::new());
    for run in runs.iter_mut().rev() {
        let recorded = run.clone();
        let in_later = successors(&recorded, &later.0, &Masker::default());
        let in_current = successors(&recorded, current, masker);
        let taken: HashSet<_> = in_later.iter().flatten().map(|at| &later.1[*at]).map(Metric::title).collect();
        number_by_name(run);
        for (at, metric) in run.iter_mut().enumerate() {
            let direct = in_current[at].map(|at| &current[at]).filter(|heir| !taken.contains(&heir.title()));
            if let Some(heir) = in_later[at].map(|at| &later.1[at]).or(direct) {
                (metric.name, metric.origin) = (heir.name.clone(), heir.origin.clone());
                if masker.mask(&heir.unit) == metric.unit {
                    metric.unit.clone_from(&heir.unit);
                }
            }
        }
        later = (recorded, run.clone());
    }
}

/// Returns, for each of `earlier`, the index of the same metric in `later`.
pub fn successors(earlier: &[Metric], later: &[Metric], masker: &Masker) -> Vec<Option<usize>> {
    let mut numbered = earlier.to_vec();
    number_by_name(&mut numbered);
    let mut found = vec![None; earlier.len()];
    let mut taken = HashSet::new();
    let mut link = |from: &[Key], to: Vec<Key>, is_open: &dyn Fn(usize) -> bool| {
        let to: HashMap<_, _> = to.into_iter().zip(0..).collect();
        for (at, key) in from.iter().enumerate().filter(|(at, _)| is_open(*at)) {
            if found[at].is_none() {
                found[at] = to.get(key).copied().filter(|heir: &usize| taken.insert(*heir));
            }
        }
        found.iter().all(Option::is_some)
    };
    let keys = Key::all(&numbered);
    for masker in [&Masker::default(), masker] {
        let later: Vec<_> = later.iter().map(|metric| masked(metric, masker)).collect();
        // A record that has no origins has the former names. Those of a sweep's rows are all one, and lead nowhere.
        let mut former: Vec<_> =
            later.iter().map(|it| Metric { name: it.former_name().to_owned(), origin: None, ..it.clone() }).collect();
        let mut uses = HashMap::<String, usize>::new();
        former.iter().for_each(|metric| *uses.entry(metric.title()).or_default() += 1);
        for (metric, own) in former.iter_mut().zip(&later).filter(|(metric, _)| uses[&metric.title()] > 1) {
            metric.name.clone_from(&own.name);
        }
        number_by_name(&mut former);
        if link(&keys, Key::all(&former), &|at| is_known_by_name(&earlier[at]))
            || link(&keys, Key::all(&later), &|_| true)
        {
            return found;
        }
    }
    link_by_wildcard(earlier, later, &mut found);
    found
}

/// Whether only its name, with any number in it, tells it from others.
fn is_known_by_name(metric: &Metric) -> bool {
    metric.origin.as_ref().is_none_or(|origin| origin.position.is_some())
}

fn masked(metric: &Metric, masker: &Masker) -> Metric {
    let Metric { name, origin, case, .. } = metric;
    let mut metric = Metric { name: name.clone(), origin: origin.clone(), case: case.clone(), ..Metric::default() };
    let texts = std::iter::once(&mut metric.name).chain(metric.origin.iter_mut().flat_map(Origin::texts_mut));
    texts.for_each(|text| *text = masker.mask(text).into_owned());
    metric
}

/// Gives an origin to the namesakes that have only their numbers, as in `send`, `send #2` and `send #2:throughput`.
fn number_by_name(metrics: &mut [Metric]) {
    let plain = |name: &str| {
        let (before, after) = name.rsplit_once(" #")?;
        let rest = after.trim_start_matches(|digit: char| digit.is_ascii_digit());
        (rest.len() < after.len() && (rest.is_empty() || rest.starts_with(':'))).then(|| format!("{before}{rest}"))
    };
    if !metrics.iter().any(|metric| metric.origin.is_none() && metric.name.contains(" #")) {
        return;
    }
    let mut families = IndexMap::<String, Vec<&mut Metric>>::new();
    for metric in metrics.iter_mut().filter(|metric| metric.origin.is_none()) {
        let name = plain(&metric.name).unwrap_or_else(|| metric.name.clone());
        families.entry(crate::model::vars::titled(&name, &metric.case)).or_default().push(metric);
    }
    for family in families.into_values().filter(|family| family.len() > 1 && plain(&family[0].name).is_none()) {
        let (name, count) = (family[0].name.clone(), family.len());
        for (metric, place) in family.into_iter().zip(1..) {
            metric.origin = Some(Origin { position: Some([place, count]), ..Origin::named(&name) });
        }
    }
}

/// Links a name that holds `***` for a secret which this run does not know, if only one new metric fits it.
fn link_by_wildcard(earlier: &[Metric], later: &[Metric], found: &mut [Option<usize>]) {
    for (at, metric) in earlier.iter().enumerate().filter(|(_, metric)| metric.name.contains("***")) {
        let parts: Vec<_> = metric.name.split("***").map(regex::escape).collect();
        let Ok(pattern) = Regex::new(&format!("^{}$", parts.join(".+"))) else { continue };
        let fits = |heir: &usize| {
            later[*heir].case == metric.case && pattern.is_match(&later[*heir].name) && !found.contains(&Some(*heir))
        };
        if let (None, [heir]) = (found[at], (0..later.len()).filter(fits).collect::<Vec<_>>().as_slice()) {
            found[at] = Some(*heir);
        }
    }
}
