//! Records of commits that the branch no longer has: which of them a rewrite only gave new ids.

use std::collections::{HashMap, HashSet};

use super::{
    ancestry::{self, Ancestry, Commit, MAX_ANCESTORS},
    listing::Listed,
    scratch::ScratchRepo,
};
use crate::clients::git::Git;

/// What git still knows of commits that are no ancestors of the base.
#[derive(Debug, Clone, Default)]
pub(super) struct Unreachable {
    asked_for: HashSet<String>,
    commits: HashMap<String, Commit>,
    /// Those that come after the base, whatever their dates say.
    pub descendants: HashSet<String>,
}

impl Unreachable {
    /// Asks the checkout, and then its origin. Either may have dropped the commits by now.
    pub fn look_up(&mut self, checkout: &Git, ids: &[&str], base: &str) {
        let mut ids = ids.to_vec();
        ids.retain(|id| self.asked_for.insert((*id).to_owned()));
        if ids.is_empty() {
            return;
        }
        self.add_from(checkout, &ids, base);
        let is_shallow = checkout.is_shallow();
        ids.retain(|id| is_shallow || !self.commits.contains_key(*id));
        if !ids.is_empty()
            && let Some(scratch) = ancestry::origin(checkout).and_then(|url| ScratchRepo::new(checkout, &url).ok())
            && scratch.fetch_commits(&ids, MAX_ANCESTORS).is_ok()
        {
            self.add_from(&scratch.git, &ids, base);
        }
    }

    fn add_from(&mut self, git: &Git, ids: &[&str], base: &str) {
        let list = |options: &[&str]| Commit::list(git, &[&["--ignore-missing"], options, ids].concat());
        self.commits.extend(list(&["--no-walk"]).into_iter().flatten().map(|commit| (commit.id.clone(), commit)));
        let after_base = list(&["--ancestry-path", &format!("^{base}")]);
        self.descendants.extend(after_base.into_iter().flatten().map(|commit| commit.id));
    }

    /// Returns the ancestor that a rewrite made of the commit `id`, whose record is `listed`: one with the same files,
    /// or else the only one with its author, author's date and subject. Of a commit that is gone, only the date is left.
    pub fn successor<'a>(&self, id: &str, listed: &Listed, ancestry: &'a Ancestry) -> Option<&'a Commit> {
        let only = |is_alike: &dyn Fn(&Commit) -> bool| {
            let mut alike = ancestry.commits.iter().filter(|ancestor| is_alike(ancestor));
            alike.next().filter(|_| alike.next().is_none())
        };
        let Some(commit) = self.commits.get(id) else { return only(&|ancestor| ancestor.time == listed.name.time) };
        let same_files = ancestry.commits.iter().filter(|ancestor| ancestor.tree == commit.tree);
        let nearest = same_files.min_by_key(|ancestor| ancestor.time.duration_since(commit.time).abs());
        nearest.or_else(|| only(&|ancestor| ancestor.authorship == commit.authorship))
    }
}
