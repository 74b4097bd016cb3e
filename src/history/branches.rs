//! Which branches' records make up a baseline, where the base's own branch has too few. No I/O.

use super::{layout, listing::Listed};

/// Keeps the records of the branch in the folder `own`, and before them those of one other branch at a time, the nearest
/// first. So a branch that was merged along the way never mixes its runs in. `listed` is oldest first.
pub(super) fn chain(mut listed: Vec<Listed>, own: Option<&str>) -> Vec<Listed> {
    let branch_of = |listed: &Listed| layout::branch_of(&listed.file.path).to_owned();
    let mut own = own.filter(|own| listed.iter().any(|listed| branch_of(listed) == *own)).map(str::to_owned);
    let mut kept = Vec::new();
    while let Some(branch) = own.take().or_else(|| listed.last().map(branch_of)) {
        let first = listed.iter().position(|listed| branch_of(listed) == branch).unwrap_or_default();
        kept.extend(listed.split_off(first).into_iter().rev().filter(|listed| branch_of(listed) == branch));
    }
    kept.reverse();
    kept
}
