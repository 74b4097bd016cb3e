//! What the launchers of MPI programs say when a task dies, which may leave a table that looks whole.

use crate::formats::prelude::*;

pub fn check_tasks(output: &Output, findings: &mut Findings) {
    let death = pattern!(
        r"(?x) ^(?: MPI_ABORT\ was\ invoked | =\ +BAD\ TERMINATION | (?:mpirun|mpiexec|prterun)\ (?:noticed|detected)\ that
        | srun:\ error:\ .*\ tasks?\ [0-9] | (?:slurmstepd[^\ ]*:\ )?error:\ \*\*\*\ (?:STEP|JOB)\ .*\ CANCELLED )"
    );
    if let Some(line) = output.lines().find(|line| death.is_match(line)).filter(|_| findings.has_metrics()) {
        findings.problem(format!("a task died: {line}"));
    }
}
