//! Finishes the results of jobs that were detached.

use std::{collections::HashSet, path::Path};

use anyhow::Result;

use super::{
    ending::End,
    follow::Follower,
    ticket::{self, Ticket},
};
use crate::{
    clients::{actions::Actions, console, git::Git},
    config::project::Project,
    model::{
        plan::{MatrixEntry, Plan, PlannedBenchmark},
        result::BenchResult,
        text,
        verdict::Status,
    },
    plan::ResolvedPlan,
    run::{Finished, compare, folder::ResultsFolder, interrupt, job::Job, scratch::Scratch},
};

pub struct Collection<'a> {
    pub git: &'a Git,
    pub actions: Option<&'a Actions>,
    pub project: &'a Project,
    pub output: &'a Path,
    /// Only this entry's benchmarks, as this workflow run detached them.
    pub entry: Option<&'a MatrixEntry>,
    /// The jobs of every run and branch.
    pub all: bool,
}

impl Collection<'_> {
    /// Waits for each job in turn. Being stopped, or losing sight of Slurm, leaves jobs as they are, to be collected later.
    /// The plan is that of the results, if they are of one commit.
    pub async fn finish(&self) -> Result<(Finished, Option<Plan>)> {
        let (folder, stop) = (ResultsFolder::claim(self.output)?, interrupt::listen());
        let (mut finished, tickets) = (Finished::default(), self.tickets());
        let plan = plan_of(&tickets);
        for ticket in tickets {
            let order = &ticket.order;
            let mut result = order.result.clone();
            console::info(format!("Collecting {} from Slurm job {}", result.title(), ticket.id));
            folder.clear(&result.id)?;
            let problems = vec![format!("Slurm job {} had not ended; `collect` it again", ticket.id)];
            let mut unfinished = BenchResult { status: Status::Cancelled, problems, ..result.clone() };
            folder.write(&mut unfinished)?;

            // The job's copy lends the benchmark's limits, but does not get to say where our token goes.
            let own = order.resolved().unwrap_or_default();
            let resolved = ResolvedPlan { project: self.project.clone(), ..own };
            let job = Job {
                actions: self.actions,
                output: folder.path.clone(),
                ..Job::new(
                    order.job.clone(),
                    self.git,
                    &resolved,
                    Scratch::make(&order.job, self.git.folder())?,
                    stop.clone(),
                )
            };
            let mut follower = Follower::new(&job, &ticket)?;
            let end = match follower.wait().await {
                Some(End::Silence(why)) => {
                    unfinished.problems.push(why);
                    finished.service_failed = true;
                    None
                }
                end => end,
            };
            if end.is_none() {
                folder.write(&mut unfinished)?;
                finished.results.push(unfinished);
                continue;
            }
            let outcome = follower.finish(end, &mut result).await;
            let is_brought_back = outcome.is_ok();
            finished.service_failed |= outcome.unwrap_or_else(|failure| compare::fail(*failure, &mut result));
            folder.write(&mut result)?;
            if is_brought_back {
                ticket.discard();
            }
            finished.results.push(result);
        }
        Ok((finished, plan))
    }

    /// The newest job of each benchmark: of this workflow run if it has any, or else of this branch's newest commit that has.
    fn tickets(&self) -> Vec<Ticket> {
        let repository = ticket::repository(self.actions, self.git.folder());
        let mut tickets = Ticket::all();
        tickets.retain(|ticket| ticket.order.is_detached && ticket.repository == repository);
        let waiting = tickets.len();
        if let Some(actions) = self.actions.filter(|_| !self.all) {
            let is_this_run =
                |ticket: &Ticket| ticket.order.result.workflow.is_some_and(|its| its.run == actions.workflow.run);
            if self.entry.is_some() || tickets.iter().any(is_this_run) {
                tickets.retain(is_this_run);
            } else {
                tickets.retain(|ticket| {
                    ticket.order.plan.pull_request.is_none()
                        && ticket.order.result.branch.as_deref() == actions.branch()
                });
                // A report is on one commit, and would drop the results of any other.
                let newest = tickets.last().map(|ticket| ticket.order.plan.head.clone());
                tickets.retain(|ticket| Some(&ticket.order.plan.head) == newest.as_ref());
            }
        }
        tickets.retain(|ticket| self.entry.is_none_or(|entry| entry.benchmarks.contains(&ticket.order.result.id)));
        let mut seen = HashSet::new();
        tickets.reverse();
        tickets.retain(|ticket| seen.insert(ticket.order.result.id.clone()));
        tickets.reverse();
        if waiting > tickets.len() && self.entry.is_none() {
            let others = text::count(waiting - tickets.len(), "detached job");
            console::info(format!("Leaving {others} of other or earlier runs, for `collect --all`"));
        }
        tickets
    }
}

fn plan_of(tickets: &[Ticket]) -> Option<Plan> {
    let plan = &tickets.last()?.order.plan;
    let planned = |ticket: &Ticket| {
        let BenchResult { id, name, config, runner, vars, .. } = ticket.order.result.clone();
        PlannedBenchmark { id, name, config, runner, vars, reason: "it was detached".to_owned(), problem: None }
    };
    let is_one_commit = tickets.iter().all(|ticket| ticket.order.plan.head == plan.head);
    is_one_commit.then(|| Plan { benchmarks: tickets.iter().map(planned).collect(), collected: true, ..plan.clone() })
}
