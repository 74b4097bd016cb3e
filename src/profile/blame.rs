//! Chooses the callers whose inclusive difference says something.
//!
//! Every caller of a slower function differs by as much as it does, up to `main`, and listing them all would bury it.
//! Yet a function that only calls others more often has no difference of its own. So a caller counts where the
//! differences of several callees meet, and at the edge of a subtree that grew evenly, as one that is called more does.

use super::{
    cost::{Costs, NOISE_DEVIATIONS},
    tree::{CallTree, Node, ROOT},
};

/// Our choices. A callee with this share of its caller's difference explains it, and one with this share leads it.
const EXPLAINS: f64 = 0.75;
const LEADS: f64 = 0.25;

/// A node has grown evenly if it is at most this many times as diluted as any below it, or hardly diluted at all.
const EVEN: f64 = 1.5;
const UNDILUTED: f64 = 0.01;

/// The inclusive cost of a node with this share of the profile is only the total again.
const WHOLE: f64 = 0.9;

/// Puts a caller just after the callee that explains it.
const JUST_UNDER: f64 = 0.999;

/// What is known of a node that differs.
#[derive(Clone, Copy, Default)]
struct Finding {
    /// The difference that it ranks by.
    size: f64,
    /// Dilution is the cost that both sides have, over the difference. This is the least, down the leading callees.
    least_dilution: f32,
    is_even: bool,
    is_explained: bool,
    counts: bool,
}

/// Returns, for each function, the inclusive difference that is put down to it.
pub fn by_function(tree: &CallTree, inclusive: &[Costs], floor: f64) -> Vec<f64> {
    let size_of = |node: Node| inclusive[node].difference().abs();
    let mut findings = vec![Finding::default(); inclusive.len()];
    // Of each node's callees that moved its way, the one that moved most.
    let mut largest_callees: Vec<Option<u32>> = vec![None; inclusive.len()];

    for node in tree.nodes().rev().filter(|node| inclusive[*node].differ(floor)) {
        let (costs, size) = (inclusive[node], size_of(node));
        let least_to_lead = (LEADS * size).max(tree.own(node).difference() * costs.difference().signum());
        let leader = largest_callees[node].map(|it| it as Node).filter(|callee| size_of(*callee) > least_to_lead);
        // One standard deviation more, or a callee with few samples would often seem to have grown most.
        let dilution = (costs.larger() - size + costs.noise() / NOISE_DEVIATIONS) / size;
        let least_dilution = dilution as f32;
        let mut finding = Finding { size, least_dilution, is_even: true, is_explained: false, counts: true };

        if let Some(leader) = leader {
            let below = findings[leader];
            let is_whole = costs.larger() >= WHOLE * inclusive[ROOT].larger();
            finding.least_dilution = least_dilution.min(below.least_dilution);
            finding.is_even = dilution <= UNDILUTED.max(EVEN * f64::from(finding.least_dilution));
            finding.is_explained = size_of(leader) >= EXPLAINS * size;
            if finding.is_explained || is_whole {
                finding.size = size.min(below.size * JUST_UNDER);
            }
            let is_edge = below.is_even && !finding.is_even;
            // Where the whole program grew evenly there is no edge, and the nearest caller is the best guess.
            let is_nearest = is_whole && finding.is_even && !below.is_explained;
            finding.counts = !finding.is_explained || is_edge || is_nearest;
            findings[leader].counts |= is_edge;
        }
        let caller = tree.caller(node);
        // It is an edge too where the caller's other work drowns the difference in noise.
        finding.counts |= finding.is_even && !inclusive[caller].differ(floor);
        findings[node] = finding;

        let is_same_way = costs.difference() * inclusive[caller].difference() > 0.0;
        if is_same_way && largest_callees[caller].is_none_or(|other| size > size_of(other as Node)) {
            largest_callees[caller] = Some(node as u32);
        }
    }

    let mut blame = vec![0.0; tree.names.iter().len()];
    for node in tree.nodes().filter(|node| findings[*node].counts) {
        blame[tree.function(node) as usize] += findings[node].size.copysign(inclusive[node].difference());
    }
    blame
}
