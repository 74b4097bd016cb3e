//! How much of a cluster a suite takes, and the sizes that follow from that. No I/O.

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{
    clients::slurm::Node,
    config::{slurm::Slurm, suite::Name},
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub nodes: u32,
    pub tasks_per_node: u32,
    pub cpus_per_task: Option<u32>,
    pub gpus_per_node: u32,
    pub megabytes_per_node: Option<u64>,
}

impl Shape {
    /// Whether `settings` leaves nothing for the partition to say.
    pub fn is_fully_specified(suite: Name, settings: &Slurm) -> bool {
        let has_cpus = settings.cpus_per_node.or(settings.cpus_per_task).is_some();
        let has_gpus = settings.gpus_per_node.is_some();
        let has_the_rest = match suite {
            Name::Hpl => has_cpus && has_gpus && settings.memory_per_node.is_some(),
            Name::Nccl => has_cpus && has_gpus,
            Name::Ior | Name::Osu | Name::Speedtest | Name::Network => true,
        };
        has_the_rest && Self::of(suite, settings, &[]).is_ok()
    }

    /// Takes what `settings` say, and otherwise the least that any of `nodes` has.
    pub fn of(suite: Name, settings: &Slurm, nodes: &[Node]) -> Result<Self> {
        let missing = |key: &str| format!("the `{}` suite needs `slurm.{key}`, or a partition to ask", suite.as_str());
        let least = |of: &dyn Fn(&Node) -> u32| nodes.iter().map(of).min();
        let gpus_of = |node: &Node| {
            let is_wanted = |kind: &str| settings.gpu_type.as_ref().is_none_or(|wanted| wanted.0 == kind);
            node.gpus.iter().filter(|(kind, _)| is_wanted(kind)).map(|(_, count)| count).sum()
        };
        let usual = match suite {
            Name::Speedtest => Some(1),
            Name::Network => Some(2),
            _ => None,
        };
        let all = NonZeroU32::new(nodes.len() as u32).map(u32::from);
        let count = usual.or(settings.nodes.map(u32::from)).or(all).with_context(|| missing("nodes"))?;
        ensure!(suite != Name::Osu || count >= 2, "the `osu` suite needs two nodes or more");

        let computes = matches!(suite, Name::Hpl | Name::Nccl);
        let gpus = settings.gpus_per_node.or_else(|| least(&gpus_of).filter(|_| computes)).unwrap_or_default();
        ensure!(
            suite != Name::Nccl || gpus > 0,
            "the `nccl` suite needs GPUs on every node; choose such a `slurm.partition`, or set `slurm.gpus-per-node`"
        );
        let cpus = settings.cpus_per_node.map(u32::from).or_else(|| least(&|node| node.cpus));
        let cores =
            settings.cpus_per_node.map(u32::from).or_else(|| least(&|node| node.cpus / node.threads_per_core.max(1)));
        let filling = settings.cpus_per_task.map_or(cores, |each| cpus.map(|cpus| cpus / each.get()));
        let tasks = match suite {
            Name::Osu | Name::Speedtest | Name::Network => Some(1),
            _ => settings.tasks_on_each(count).or((computes && gpus > 0).then_some(gpus)).or(filling),
        };
        let tasks = tasks.with_context(|| missing("cpus-per-node"))?.max(1);
        ensure!(count.checked_mul(tasks).is_some(), "{count} nodes of {tasks} tasks are too many");
        let megabytes =
            settings.memory_per_node.map(|memory| memory.0).or(nodes.iter().map(|node| node.megabytes).min());
        ensure!(suite != Name::Hpl || megabytes.is_some(), missing("memory-per-node"));
        Ok(Self {
            nodes: count,
            tasks_per_node: tasks,
            cpus_per_task: settings.cpus_per_task.map(u32::from).or(cpus.map(|cpus| (cpus / tasks).max(1))),
            gpus_per_node: gpus,
            megabytes_per_node: megabytes,
        })
    }

    pub fn tasks(&self) -> u32 {
        self.nodes * self.tasks_per_node
    }

    /// Returns `settings`, asking for exactly this shape.
    pub fn asked_with(&self, settings: &Slurm) -> Slurm {
        Slurm {
            nodes: NonZeroU32::new(self.nodes),
            tasks: None,
            tasks_per_node: NonZeroU32::new(self.tasks_per_node),
            cpus_per_task: self.cpus_per_task.and_then(NonZeroU32::new),
            cpus_per_node: None,
            gpus_per_node: Some(self.gpus_per_node),
            exclusive: settings.exclusive.or(Some(true)),
            ..settings.clone()
        }
    }

    /// Returns HPL's P and Q: as square as the tasks allow, with P the larger.
    pub fn grid(&self) -> (u32, u32) {
        let tasks = self.tasks();
        let columns = (1..=tasks.isqrt()).rev().find(|divisor| tasks.is_multiple_of(*divisor)).unwrap_or(1);
        (tasks / columns, columns)
    }

    /// Returns HPL's N: the largest multiple of `block` whose matrix of doubles fits `share` of memory.
    pub fn problem_size(&self, share: f64, block: u32) -> u64 {
        let bytes = self.megabytes_per_node.unwrap_or_default() as f64 * 1e6 * f64::from(self.nodes);
        (bytes * share / 8.0).sqrt() as u64 / u64::from(block) * u64::from(block)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn node(cpus: u32, megabytes: u64, gpus: u32) -> Node {
        Node { cpus, threads_per_core: 2, megabytes, gpus: vec![("a100".to_owned(), gpus)] }
    }

    #[test]
    fn the_grid_is_as_square_as_the_tasks_allow() {
        for (tasks, grid) in [(1, (1, 1)), (2, (2, 1)), (4, (2, 2)), (7, (7, 1)), (15, (5, 3))] {
            assert_eq!(Shape { nodes: 1, tasks_per_node: tasks, ..Shape::default() }.grid(), grid);
        }
    }

    #[test]
    fn a_quarter_of_memory_gives_the_worked_sizes() {
        for (nodes, size) in [(1, 62_976), (2, 89_600)] {
            let shape = Shape { nodes, megabytes_per_node: Some(128_460), ..Shape::default() };
            assert_eq!(shape.problem_size(0.25, 512), size);
        }
    }

    #[test]
    fn the_smallest_node_decides_with_a_task_for_each_gpu_or_else_each_core() {
        let shape = |nodes: &[Node]| Shape::of(Name::Hpl, &Slurm::default(), nodes).unwrap();
        let expected = Shape {
            nodes: 2,
            tasks_per_node: 4,
            cpus_per_task: Some(8),
            gpus_per_node: 4,
            megabytes_per_node: Some(1000),
        };
        assert_eq!(shape(&[node(64, 1000, 4), node(32, 2000, 8)]), expected);
        assert_eq!(
            shape(&[node(64, 1000, 0), node(32, 2000, 8)]),
            Shape { tasks_per_node: 16, cpus_per_task: Some(2), gpus_per_node: 0, ..expected }
        );
    }

    #[test]
    fn a_suite_that_cannot_work_there_is_refused() {
        let refusal = |suite| Shape::of(suite, &Slurm::default(), &[node(8, 1000, 0)]).unwrap_err().to_string();
        assert!(refusal(Name::Nccl).contains("needs GPUs"));
        assert!(refusal(Name::Osu).contains("two nodes"));
    }
}
