//! The commits between the two ends, and the lines through them that a search can follow.

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

/// A commit's place in a [`CommitGraph`].
pub type CommitIndex = usize;

/// Every commit comes after its parents, so the good end is the first and the bad end the last.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommitGraph {
    ids: Vec<String>,
    parents: Vec<Vec<CommitIndex>>,
}

impl CommitGraph {
    /// Reads what `git rev-list --parents --topo-order --reverse GOOD..BAD` prints. Returns `None` unless the bad end
    /// descends from `good`.
    pub fn parse(good: &str, listing: &str) -> Option<Self> {
        let (mut ids, mut parents) = (IndexSet::from([good]), Vec::new());
        for line in listing.lines() {
            let mut words = line.split(' ');
            let id = words.next()?;
            let own = words.map(|parent| ids.insert_full(parent).0).collect();
            parents.resize(ids.len(), Vec::new());
            parents.push(own);
            ids.insert(id);
        }
        let graph = Self { ids: ids.into_iter().map(str::to_owned).collect(), parents };
        (graph.mainline().len() > 1).then_some(graph)
    }

    pub fn ids(&self) -> &[String] {
        &self.ids
    }

    /// Returns the good end and the bad one.
    pub fn ends(&self) -> [CommitIndex; 2] {
        [0, self.ids.len() - 1]
    }

    /// Returns the line from the good end to the bad one, which takes the first parent wherever that leads there.
    pub fn mainline(&self) -> Vec<CommitIndex> {
        let mut is_descendant = vec![true];
        for parents in self.parents.iter().skip(1) {
            is_descendant.push(parents.iter().any(|parent| is_descendant[*parent]));
        }
        self.line_to(self.ends()[1], |commit| self.parents.get(commit)?.iter().copied().find(|it| is_descendant[*it]))
    }

    /// Returns each branch that `merge` brought in, from where it left the history of the `cleared` commits.
    pub fn branches(&self, merge: CommitIndex, cleared: &[CommitIndex]) -> Vec<Vec<CommitIndex>> {
        let mut is_cleared: Vec<_> = (0..self.ids.len()).map(|commit| cleared.contains(&commit)).collect();
        for (commit, parents) in self.parents.iter().enumerate().rev() {
            if is_cleared[commit] {
                parents.iter().for_each(|parent| is_cleared[*parent] = true);
            }
        }
        let first_parent = |commit: CommitIndex| self.parents[commit].first().copied().filter(|_| !is_cleared[commit]);
        self.parents[merge].iter().map(|tip| self.line_to(*tip, first_parent)).filter(|line| line.len() > 1).collect()
    }

    fn line_to(&self, tip: CommitIndex, parent: impl Fn(CommitIndex) -> Option<CommitIndex>) -> Vec<CommitIndex> {
        let mut line: Vec<_> = std::iter::successors(Some(tip), |commit| parent(*commit)).collect();
        line.reverse();
        line
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(graph: &CommitGraph, line: &[CommitIndex]) -> String {
        line.iter().map(|commit| graph.ids[*commit].as_str()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn a_branch_starts_where_it_left_even_before_the_good_end() {
        let graph = CommitGraph::parse("good", "a good\nx old\ny x a\nm a y\nbad m").unwrap();
        let at = |id: &str| graph.ids.iter().position(|it| it == id).unwrap();
        assert_eq!(names(&graph, &graph.mainline()), "good a m bad");
        assert_eq!(names(&graph, &graph.branches(at("m"), &[at("a")]).concat()), "old x y");
        assert!(graph.branches(at("y"), &[at("a"), at("x")]).is_empty());
    }

    #[test]
    fn a_good_end_on_a_merged_branch_is_reached_through_its_merge() {
        let graph = CommitGraph::parse("good", "a old\nx good\nm a x").unwrap();
        assert_eq!(names(&graph, &graph.mainline()), "good x m");
    }

    #[test]
    fn ends_that_are_not_in_line_have_no_graph() {
        assert_eq!((CommitGraph::parse("good", ""), CommitGraph::parse("good", "a old\nbad a")), (None, None));
    }
}
