//! A benchmark's keys as they were rendered, kept for the questions that only the selected benchmarks are asked.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use super::{case::Case, digests, yaml::Node};

#[derive(Debug)]
pub struct Rendered {
    pub(super) node: Node,
    /// One for each case.
    pub(super) case_nodes: Vec<Node>,
    /// The team's own file, if `node` is its wrapper.
    wrapped: Option<Arc<Node>>,
    /// Each case's label, and whether it is unmeasured. A benchmark's own cases may be relabelled later.
    cases: Vec<(String, bool)>,
    shared: digests::Shared,
    digests: OnceLock<BTreeMap<String, String>>,
}

impl Rendered {
    pub(super) fn new(
        node: Node,
        (cases, case_nodes): (&[Case], Vec<Node>),
        wrapped: Option<Arc<Node>>,
        shared: digests::Shared,
    ) -> Self {
        let cases = cases.iter().map(|case| (case.label(), case.is_unmeasured)).collect();
        Self { node, case_nodes, wrapped, cases, shared, digests: OnceLock::new() }
    }

    pub(super) fn digests(&self) -> &BTreeMap<String, String> {
        self.digests
            .get_or_init(|| self.shared.digests(&self.node, &self.cases, &self.case_nodes, self.wrapped.as_deref()))
    }
}
