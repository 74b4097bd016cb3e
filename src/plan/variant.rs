//! `--set-head`: the head as a variant of the base.

use anyhow::{Context, Result, bail};

use super::range::Base;
use crate::{
    config::{
        load::{self, Survey},
        tree::Tree,
    },
    model::plan::Overrides,
};

/// Returns whether `--set-head` changes each benchmark of `survey`. It fails if they would have nothing to be compared with.
pub fn differing(
    tree: &Tree,
    paths: &[String],
    overrides: &Overrides,
    survey: &Survey,
    base: &Base,
) -> Result<Vec<bool>> {
    if base.commit.is_err() {
        bail!("`--set-head` needs a base to differ from; add `--base HEAD`, or use `--set`");
    }
    let benchmarks = survey.expand(&survey.outlines);
    let plain = load::without_set_head(tree, paths, overrides, &benchmarks).with_context(|| {
        let unset = overrides.set_head.keys().filter(|key| !overrides.set.contains_key(*key));
        let flags: Vec<_> = unset.map(|key| format!("`--set {key}=VALUE`")).collect();
        match &flags[..] {
            [] => "`--set-head` leaves the sides different combinations or cases; pin the others with `--set`".into(),
            _ => format!("`--set-head` picks among several values, so pick the base's with {}", flags.join(" or ")),
        }
    })?;
    Ok(benchmarks.iter().zip(plain).map(|(benchmark, plain)| benchmark.differs_from(&plain)).collect())
}
