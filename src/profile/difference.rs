//! The difference between the two sides' profiles, function by function.

use anyhow::{Result, ensure};

use super::{
    blame,
    cost::Costs,
    tree::{CallTree, ROOT, Step},
    work,
};
use crate::model::{
    metric::Metric,
    profile::{Profile, Row},
};

/// Our choice.
const MAX_ROWS: usize = 30;

/// A difference under this share of the total is left out even where it is exact: a longer path makes one. Our choice.
const MIN_SHARE: f64 = 0.001;

/// Both sides' costs, for equal work.
pub struct Difference {
    pub(super) tree: CallTree,
    /// By node.
    pub(super) inclusive: Vec<Costs>,
    pub(super) is_scaled: bool,
}

#[derive(Clone, Copy, Default)]
struct FunctionCosts {
    own: Costs,
    inclusive: Costs,
}

impl Difference {
    /// `metrics` are those that the benchmark's tool reported for the profiled case, as they were judged.
    pub fn new(mut tree: CallTree, metrics: &[&Metric]) -> Result<Self> {
        let is_scaled = work::equalize(&mut tree, metrics);
        let inclusive = tree.inclusive();
        for (side, total) in [("base", inclusive[ROOT].base), ("head", inclusive[ROOT].head)] {
            ensure!(total.weight > 0.0, "the {side}'s profile has no samples; profile a longer run");
        }
        Ok(Self { tree, inclusive, is_scaled })
    }

    /// Returns the functions that differ most. `metric` is the title of the one that regressed.
    pub fn profile(&self, metric: String) -> Profile {
        let (floor, total) = (self.floor(), self.inclusive[ROOT]);
        let blame = blame::by_function(&self.tree, &self.inclusive, floor);
        let size = |costs: Costs| if costs.differ(floor) { costs.difference().abs() } else { 0.0 };
        let functions = self.by_function();
        let mut ranked: Vec<_> = (self.tree.names.iter().zip(&functions).zip(blame))
            .map(|((name, costs), blame)| (size(costs.own).max(size(costs.inclusive).min(blame.abs())), name, costs))
            .filter(|(size, ..)| *size > floor)
            .collect();
        ranked.sort_by(|one, other| other.0.total_cmp(&one.0).then(one.1.cmp(other.1)));

        let row = |(_, name, FunctionCosts { own, inclusive }): (f64, &str, &FunctionCosts)| Row {
            name: name.to_owned(),
            base: rounded(own.base.weight),
            head: rounded(own.head.weight),
            noise: rounded(own.noise().max(floor)),
            base_inclusive: rounded(inclusive.base.weight),
            head_inclusive: rounded(inclusive.head.weight),
            noise_inclusive: rounded(inclusive.noise().max(floor)),
        };
        Profile {
            unit: self.tree.unit().to_owned(),
            metric,
            base: rounded(total.base.weight),
            head: rounded(total.head.weight),
            scaled: self.is_scaled,
            rows: ranked.into_iter().take(MAX_ROWS).map(row).collect(),
        }
    }

    pub(super) fn floor(&self) -> f64 {
        MIN_SHARE * self.inclusive[ROOT].larger()
    }

    fn by_function(&self) -> Vec<FunctionCosts> {
        let mut functions = vec![FunctionCosts::default(); self.tree.names.iter().len()];
        // A function that is on a stack twice has that stack's cost once.
        let mut times_on_stack = vec![0_u32; functions.len()];
        self.tree.walk(|step| match step {
            Step::Enter(node) => {
                let function = self.tree.function(node) as usize;
                functions[function].own += self.tree.own(node);
                if times_on_stack[function] == 0 {
                    functions[function].inclusive += self.inclusive[node];
                }
                times_on_stack[function] += 1;
            }
            Step::Leave(node) => times_on_stack[self.tree.function(node) as usize] -= 1,
        });
        functions
    }
}

/// Keeps twelve digits, which drops the error of adding up many fractions.
pub(super) fn rounded(value: f64) -> f64 {
    format!("{value:.11e}").parse().unwrap_or(value)
}
