//! Callgrind's format: <https://valgrind.org/docs/manual/cl-format.html>
//!
//! It has each function's own cost and the cost of each call, but no stacks. Those are estimated by dividing a
//! function's cost among its callers in proportion.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::{Input, lines};
use crate::profile::{
    cost::Cost,
    names::{self, Function, UNKNOWN},
    tree::{CallTree, Node, ROOT},
};

/// Our limit on calls, and on the numbers that stand for names.
const MAX_ENTRIES: usize = 900_000;

/// Our choices: a path under this share of a file's total is not followed, nor one of more functions than this.
const MIN_SHARE: f64 = 2e-5;
const MAX_DEPTH: usize = 200;

pub fn read(input: &mut Input, tree: &mut CallTree) -> Result<()> {
    let mut reader = Reader { positions: 1, ..Reader::default() };
    lines::for_each(input, |line| reader.line(line, tree))?;
    // A process that is killed leaves an empty file.
    ensure!(reader.has_events || reader.graph.own.is_empty(), "it has no line `events:`");
    reader.graph.add_to(tree)
}

#[derive(Default)]
struct Reader {
    graph: Graph,
    has_events: bool,
    /// How many columns come before the costs.
    positions: usize,
    /// By the numbers that stand for them. A function is `None` if it has only an address.
    functions: HashMap<u64, Option<Function>>,
    objects: HashMap<u64, Option<Function>>,
    object: Option<Function>,
    callee_object: Option<Function>,
    function: Option<Function>,
    callee: Option<Function>,
    /// The next cost is that of a call.
    is_call: bool,
}

impl Reader {
    fn line(&mut self, line: &str, tree: &mut CallTree) -> Result<()> {
        if line.starts_with(|first: char| first.is_ascii_digit() || matches!(first, '+' | '-' | '*')) {
            return self.cost(line);
        }
        let Some(at) = line.find(['=', ':']) else { return Ok(()) };
        let value = line[at + 1..].trim_ascii_start();
        match &line[..=at] {
            "events:" => {
                let event = value.split_ascii_whitespace().next().context("it names no event")?;
                tree.set_unit(if event == "Ir" { "instructions" } else { event })?;
                self.has_events = true;
            }
            "positions:" => self.positions = value.split_ascii_whitespace().count(),
            "ob=" => self.object = self.object_named(value, tree)?,
            "cob=" => self.callee_object = self.object_named(value, tree)?,
            "fn=" => self.function = Some(self.function_named(value, self.object, tree)?),
            "cfn=" => {
                let object = self.callee_object.take().or(self.object);
                self.callee = Some(self.function_named(value, object, tree)?);
            }
            "jfn=" => _ = self.function_named(value, None, tree)?,
            "calls=" => self.is_call = true,
            _ => {}
        }
        Ok(())
    }

    fn cost(&mut self, line: &str) -> Result<()> {
        let cost = line.split_ascii_whitespace().nth(self.positions).map_or(Ok(0), str::parse::<u64>);
        let cost = cost.ok().context("its cost is not a whole number")? as f64;
        let function = self.function.context("this cost belongs to no function")?;
        if std::mem::take(&mut self.is_call) {
            let callee = self.callee.context("this call names no function")?;
            ensure!(self.graph.calls.len() < MAX_ENTRIES, "it has over {MAX_ENTRIES} distinct calls");
            *self.graph.calls.entry((function, callee)).or_default() += cost;
        } else {
            *self.graph.own.entry(function).or_default() += cost;
        }
        Ok(())
    }

    fn object_named(&mut self, value: &str, tree: &mut CallTree) -> Result<Option<Function>> {
        expand(value, &mut self.objects, |path| match path {
            "???" => Ok(None),
            _ => tree.names.intern(&names::of_object(&tree.names.mask(path))).map(Some),
        })
    }

    fn function_named(&mut self, value: &str, object: Option<Function>, tree: &mut CallTree) -> Result<Function> {
        let function = expand(value, &mut self.functions, |name| {
            // `parse'2` is `parse`, called by itself.
            let name = name.rsplit_once('\'').filter(|(_, depth)| depth.parse::<u32>().is_ok()).map_or(name, |it| it.0);
            if name.starts_with("0x") { Ok(None) } else { tree.names.intern(name).map(Some) }
        })?;
        function.or(object).map_or_else(|| tree.names.intern(UNKNOWN), Ok)
    }
}

/// Reads `NAME`, or `(7) NAME`, after which `(7)` stands for it.
fn expand(
    value: &str,
    known: &mut HashMap<u64, Option<Function>>,
    read: impl FnOnce(&str) -> Result<Option<Function>>,
) -> Result<Option<Function>> {
    let numbered = value.strip_prefix('(').and_then(|rest| rest.split_once(')'));
    match numbered.and_then(|(number, name)| Some((number.parse().ok()?, name.trim_ascii_start()))) {
        None => read(value),
        Some((number, "")) => known.get(&number).copied().with_context(|| format!("({number}) stands for no name")),
        Some((number, name)) => {
            ensure!(known.len() < MAX_ENTRIES, "it has over {MAX_ENTRIES} names");
            let function = read(name)?;
            known.insert(number, function);
            Ok(function)
        }
    }
}

#[derive(Default)]
struct Graph {
    own: IndexMap<Function, f64>,
    /// Inclusive, by caller and callee.
    calls: IndexMap<(Function, Function), f64>,
}

/// A graph on its way to a tree.
struct Unfolding<'a> {
    own: &'a IndexMap<Function, f64>,
    callees: HashMap<Function, Vec<(Function, f64)>>,
    min_cost: f64,
    path: Vec<Function>,
    /// The estimate of each node's own cost.
    estimates: IndexMap<Node, f64>,
}

impl Graph {
    fn add_to(self, tree: &mut CallTree) -> Result<()> {
        // What a function costs beyond what its callers account for starts at the root.
        let mut uncalled = self.own.clone();
        let mut callees: HashMap<_, Vec<_>> = HashMap::new();
        for ((caller, callee), cost) in self.calls {
            *uncalled.entry(caller).or_default() += cost;
            *uncalled.entry(callee).or_default() -= cost;
            callees.entry(caller).or_default().push((callee, cost));
        }
        let total: f64 = uncalled.values().filter(|cost| **cost > 0.0).sum();
        let (own, min_cost) = (&self.own, total * MIN_SHARE);
        let mut unfolding = Unfolding { own, callees, min_cost, path: Vec::new(), estimates: IndexMap::new() };
        uncalled.into_iter().try_for_each(|(function, cost)| unfolding.call(ROOT, function, cost, tree))?;

        // Own costs are known exactly, so the estimates only say how each is divided.
        let mut estimated: HashMap<Function, f64> = HashMap::new();
        for (node, estimate) in &unfolding.estimates {
            *estimated.entry(tree.function(*node)).or_default() += estimate;
        }
        for (node, estimate) in unfolding.estimates {
            let function = tree.function(node);
            tree.add(node, Cost::exact(own[&function] * (estimate / estimated[&function])))?;
        }
        let mut unplaced = own.iter().filter(|(function, _)| !estimated.contains_key(function));
        unplaced.try_for_each(|(function, cost)| tree.add_stack([*function], Cost::exact(*cost)))
    }
}

impl Unfolding<'_> {
    /// Divides `cost` between `function` and its callees. A call back into the path is already in that cost.
    fn call(&mut self, caller: Node, function: Function, cost: f64, tree: &mut CallTree) -> Result<()> {
        if cost <= self.min_cost || self.path.len() == MAX_DEPTH {
            return Ok(());
        }
        self.path.push(function);
        let node = tree.callee(caller, function)?;
        let own = self.own.get(&function).copied().unwrap_or_default();
        let all = self.callees.get(&function).into_iter().flatten();
        let callees: Vec<_> = all.filter(|(callee, _)| !self.path.contains(callee)).copied().collect();
        let share = cost / (own + callees.iter().map(|(_, cost)| cost).sum::<f64>()).max(1.0);
        if own > 0.0 {
            *self.estimates.entry(node).or_default() += own * share;
        }
        callees.into_iter().try_for_each(|(callee, cost)| self.call(node, callee, cost * share, tree))?;
        self.path.pop();
        Ok(())
    }
}
