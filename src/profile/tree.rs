//! The call stacks of both sides in one tree, so that memory grows with the distinct stacks and not with the samples.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::{
    cost::{Cost, Costs, Side},
    names::{Function, Names},
};
use crate::model::secrets::Masker;

/// Our limit, at which the tree takes 60 MB.
const MAX_NODES: usize = 900_000;

/// Our limit on one cost, at which sums and squares are still finite.
const MAX_WEIGHT: f64 = 1e30;

/// One function, reached through one chain of callers. Its index is above its caller's.
pub type Node = usize;

pub const ROOT: Node = 0;

pub struct CallTree {
    pub(super) names: Names,
    /// Each node's caller and function, with its own costs.
    nodes: IndexMap<(u32, Function), Costs>,
    unit: Option<String>,
    /// The one that is being read.
    pub(super) side: Side,
}

pub enum Step {
    Enter(Node),
    Leave(Node),
}

impl CallTree {
    /// `masker` is applied to every name before anything else.
    pub fn new(masker: Masker) -> Self {
        let nodes = IndexMap::from([((ROOT as u32, 0), Costs::default())]);
        Self { names: Names::new(masker), nodes, unit: None, side: Side::Base }
    }

    pub(super) fn unit(&self) -> &str {
        self.unit.as_deref().unwrap_or_default()
    }

    pub(super) fn set_unit(&mut self, unit: &str) -> Result<()> {
        let unit: String = self.names.mask(unit).chars().take(40).collect();
        let earlier = self.unit.get_or_insert_with(|| unit.clone());
        ensure!(*earlier == unit, "it counts `{unit}`, and an earlier one `{earlier}`; have `file` match one kind");
        Ok(())
    }

    /// Returns the node for a call of `function`. One that calls itself stays one node, whatever the depth.
    pub(super) fn callee(&mut self, caller: Node, function: Function) -> Result<Node> {
        if self.function(caller) == function {
            return Ok(caller);
        }
        let entry = self.nodes.entry((caller as u32, function));
        let node = entry.index();
        ensure!(node < MAX_NODES, "the profiles have over {MAX_NODES} distinct call paths; profile less work");
        entry.or_default();
        Ok(node)
    }

    pub(super) fn add(&mut self, node: Node, cost: Cost) -> Result<()> {
        let is_sound = (0.0..MAX_WEIGHT).contains(&cost.weight) && (0.0..MAX_WEIGHT.powi(2)).contains(&cost.variance);
        ensure!(is_sound, "it has a cost of {}, which no run can have", cost.weight);
        match self.side {
            Side::Base => self.nodes[node].base += cost,
            Side::Head => self.nodes[node].head += cost,
        }
        Ok(())
    }

    /// Adds `cost` to the last function of `stack`, which starts with the outermost.
    pub(super) fn add_stack(&mut self, stack: impl IntoIterator<Item = Function>, cost: Cost) -> Result<()> {
        let mut node = stack.into_iter().try_fold(ROOT, |caller, function| self.callee(caller, function))?;
        if node == ROOT {
            let unknown = self.names.intern(super::names::UNKNOWN)?;
            node = self.callee(ROOT, unknown)?;
        }
        self.add(node, cost)
    }

    pub(super) fn scale_head(&mut self, node: Node, factor: f64) {
        self.nodes[node] = self.nodes[node].with_head_scaled(factor);
    }

    /// Returns every node but the root, each after its caller.
    pub(super) fn nodes(&self) -> std::ops::Range<Node> {
        ROOT + 1..self.nodes.len()
    }

    pub(super) fn caller(&self, node: Node) -> Node {
        self.key(node).0 as Node
    }

    pub(super) fn function(&self, node: Node) -> Function {
        self.key(node).1
    }

    fn key(&self, node: Node) -> (u32, Function) {
        *self.nodes.get_index(node).expect("a node of this tree").0
    }

    pub(super) fn own(&self, node: Node) -> Costs {
        self.nodes[node]
    }

    /// Returns each node's costs with those of all below it.
    pub(super) fn inclusive(&self) -> Vec<Costs> {
        let mut inclusive: Vec<_> = self.nodes.values().copied().collect();
        for node in self.nodes().rev() {
            let costs = inclusive[node];
            inclusive[self.caller(node)] += costs;
        }
        inclusive
    }

    /// Visits the tree depth first. It does not recurse, since a stack can be of any depth.
    pub(super) fn walk(&self, mut visit: impl FnMut(Step)) {
        let (mut next_callee, mut sibling) = (vec![ROOT as u32; self.nodes.len()], vec![ROOT as u32; self.nodes.len()]);
        for node in self.nodes() {
            sibling[node] = std::mem::replace(&mut next_callee[self.caller(node)], node as u32);
        }
        let mut node = ROOT;
        loop {
            match next_callee[node] as Node {
                ROOT if node == ROOT => return,
                ROOT => {
                    visit(Step::Leave(node));
                    node = self.caller(node);
                }
                callee => {
                    next_callee[node] = sibling[callee];
                    visit(Step::Enter(callee));
                    node = callee;
                }
            }
        }
    }
}
