//! When to stop waiting for a job, and what its end means for its result. No I/O.

use std::time::Duration;

use crate::{
    clients::slurm::State,
    model::{duration::HumanDuration, failure::Failure, verdict::Status},
    remote::transport::FolderState,
};

/// How long a controller may be away while a job waits. A job that runs does not need it.
const CONTROLLER_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// How long Slurm gets to confirm the end of a job that has delivered its result.
const EPILOG_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a job that delivered nothing may be `COMPLETING`, which lasts for as long as a node does not answer.
const COMPLETING_TIMEOUT: Duration = Duration::from_secs(10 * 60);

/// How far Slurm may be behind in ending a job at its time limit.
const MAX_OVERRUN: Duration = Duration::from_secs(15 * 60);

/// The reasons which say that a job asks for what it may not have, besides the limits on a single job.
/// `InvalidAccount` and `InvalidQOS` are not among them: `sbatch` refuses a name that is really unknown, and a
/// controller without slurmdbd may show them until it starts the job.
const PERMANENT_REASONS: [&str; 8] = [
    "PartitionConfig",
    "PartitionNodeLimit",
    "PartitionTimeLimit",
    "BadConstraints",
    "AccountNotAllowed",
    "QOSNotAllowed",
    "DependencyNeverSatisfied",
    "MaxMemPerLimit",
];

/// What one look at Slurm showed: the job, that it is unknown, or why there was no answer.
pub type Poll = Result<Option<State>, String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    Final(State),
    /// Neither the controller nor the accounts know it any more.
    Forgotten,
    /// Its result is here, and Slurm is slow to say so.
    Delivered,
    CannotStart(String),
    QueuedTooLong(Option<String>),
    Overdue,
    Stuck,
    Unreachable(String),
}

/// When to give up on each state of a job, so that waiting always ends. Times count from the submission.
pub struct Deadlines {
    queue_limit: HumanDuration,
    time_limit: HumanDuration,
    started: Option<Duration>,
    delivered: Option<Duration>,
    completing_since: Option<Duration>,
    unreachable_since: Option<Duration>,
}

/// Returns the end of a pending job that can never start.
pub fn cannot_start(state: &State) -> Option<End> {
    state.reason.clone().filter(|reason| !state.has_alternatives && is_permanent(reason)).map(End::CannotStart)
}

fn is_permanent(reason: &str) -> bool {
    let is_limit = reason.starts_with("QOSMax") || reason.starts_with("AssocMax");
    PERMANENT_REASONS.contains(&reason)
        || reason.starts_with("QOSMin")
        || reason.starts_with("Job's_QOS_not_permitted")
        || reason.starts_with("Job's_account_not_permitted")
        || is_limit && (reason.contains("PerJob") || reason.contains("PerNode"))
}

impl Deadlines {
    pub fn new(queue_limit: HumanDuration, time_limit: HumanDuration) -> Self {
        Self {
            queue_limit,
            time_limit,
            started: None,
            delivered: None,
            completing_since: None,
            unreachable_since: None,
        }
    }

    pub fn end(&mut self, poll: &Poll, folder: FolderState, now: Duration) -> Option<End> {
        let is_running = matches!(poll, Ok(Some(state)) if !state.is_pending());
        let note = |since: Option<Duration>, is_so: bool| since.or(is_so.then_some(now));
        self.started = note(self.started, is_running || folder.has_started);
        self.delivered = note(self.delivered, folder.has_outcome);
        let is_completing = matches!(poll, Ok(Some(state)) if state.name == "COMPLETING");
        self.completing_since = note(self.completing_since, true).filter(|_| is_completing);
        self.unreachable_since = note(self.unreachable_since, true).filter(|_| poll.is_err());
        let exceeds = |since: Option<Duration>, limit| since.is_some_and(|since| now.saturating_sub(since) > limit);
        match poll {
            Ok(None) => Some(End::Forgotten),
            Ok(Some(state)) if state.is_final() => Some(End::Final(state.clone())),
            _ if exceeds(self.delivered, EPILOG_TIMEOUT) => Some(End::Delivered),
            _ if exceeds(self.completing_since, COMPLETING_TIMEOUT) => Some(End::Stuck),
            _ if exceeds(self.started, self.time_limit.0 + MAX_OVERRUN) => Some(End::Overdue),
            Ok(Some(state)) if state.is_pending() => {
                cannot_start(state).or((now > self.queue_limit.0).then(|| End::QueuedTooLong(state.reason.clone())))
            }
            Err(why) if self.started.is_none() && exceeds(self.unreachable_since, CONTROLLER_TIMEOUT) => {
                Some(End::Unreachable(why.clone()))
            }
            _ => None,
        }
    }

    /// Returns why the job's end overrules whatever it delivered, if it does. `delivered` is the status of that.
    pub fn failure(&self, id: u64, end: &End, delivered: Option<Status>) -> Option<Box<Failure>> {
        let (queue_limit, time_limit) = (self.queue_limit, self.time_limit);
        let because = |reason: &Option<String>| reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default();
        let queued = |reason| {
            let why = because(reason);
            (Status::TimedOut, format!("did not start within {queue_limit}{why}; raise `slurm.queue-timeout`"), false)
        };
        let overran = || {
            (
                Status::TimedOut,
                format!("reached its time limit of {time_limit} (TIMEOUT); raise `slurm.time-limit`"),
                false,
            )
        };
        let failed = |what: &str, is_service_error| (Status::Failed, what.to_owned(), is_service_error);
        let (status, what, is_service_error) = match end {
            End::Delivered | End::Forgotten if delivered.is_some() => return None,
            End::Delivered | End::Forgotten => failed("left no result, and Slurm has forgotten how it ended", true),
            // The time limit is named, as by default it is in no file.
            End::CannotStart(reason) => failed(
                &format!(
                    "can never start ({reason}); ask for what the partition and the account allow. Its `slurm.time-limit` is {time_limit}"
                ),
                false,
            ),
            End::QueuedTooLong(reason) => queued(reason),
            End::Overdue => overran(),
            End::Stuck => {
                failed("left no result, and is stuck in COMPLETING; `sinfo -R` may show a node that is down", true)
            }
            End::Unreachable(why) => failed(&format!("was given up, as Slurm has not answered for long: {why}"), true),
            End::Final(state) => match (&*state.name, state.exit_code, state.signal, delivered) {
                ("COMPLETED", 0, 0, Some(_)) => return None,
                // The job exits with 1 for a benchmark that did not pass, and its result says why.
                ("FAILED", 1, 0, Some(status)) if status != Status::Passed => return None,
                ("TIMEOUT", ..) => overran(),
                ("DEADLINE", ..) => queued(&None),
                ("CANCELLED", ..) => {
                    (Status::Cancelled, format!("was cancelled from outside this run{}", because(&state.reason)), false)
                }
                ("OUT_OF_MEMORY", ..) => {
                    failed("ran out of memory (OUT_OF_MEMORY); raise `slurm.memory-per-node`", false)
                }
                ("NODE_FAIL" | "BOOT_FAIL", ..) => failed(&format!("lost a node ({}); run it again", state.name), true),
                ("PREEMPTED", ..) => {
                    failed("was preempted (PREEMPTED); run it again, or use another `slurm.qos`", true)
                }
                (_, 126, 0, None) => failed(
                    "could not run bench-action on its node, which may have another architecture; name a build for it in `slurm.program`",
                    false,
                ),
                (name, code, signal, _) => {
                    let left = if delivered.is_some() { "" } else { ", and left no result" };
                    failed(&format!("ended {name}{} with {code}:{signal}{left}", because(&state.reason)), false)
                }
            },
        };
        Some(Box::new(Failure { is_service_error, ..*Failure::new(status, format!("Slurm job {id} {what}")) }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn state(name: &str, reason: Option<&str>) -> State {
        State { name: name.to_owned(), reason: reason.map(str::to_owned), ..State::default() }
    }

    fn deadlines() -> Deadlines {
        Deadlines::new(HumanDuration::minutes(60), HumanDuration::minutes(120))
    }

    /// The minute at which the same poll, over and over, ends the wait.
    fn ends(poll: Poll, folder: FolderState) -> (u64, End) {
        let mut deadlines = deadlines();
        let at = |minute: u64| Some((minute, deadlines.end(&poll, folder, Duration::from_secs(minute * 60))?));
        (0..1000).find_map(at).unwrap()
    }

    #[test]
    fn waiting_ends_whatever_slurm_keeps_saying() {
        let none = FolderState::default();
        let (started, delivered) =
            (FolderState { has_started: true, ..none }, FolderState { has_started: true, has_outcome: true });
        let pending = |reason| Ok(Some(state("PENDING", Some(reason))));
        for reason in ["Resources", "QOSMaxJobsPerUserLimit", "AssocGrpCpuLimit", "InvalidAccount", "InvalidQOS"] {
            assert_eq!(ends(pending(reason), none), (61, End::QueuedTooLong(Some(reason.to_owned()))));
        }
        for reason in ["PartitionConfig", "QOSMaxWallDurationPerJobLimit", "QOSMinGRES"] {
            assert_eq!(ends(pending(reason), none), (0, End::CannotStart(reason.to_owned())));
            let with_alternatives = State { has_alternatives: true, ..state("PENDING", Some(reason)) };
            assert_eq!(ends(Ok(Some(with_alternatives)), none).0, 61);
        }
        for name in ["RUNNING", "SUSPENDED", "A_STATE_OF_THE_FUTURE"] {
            assert_eq!(ends(Ok(Some(state(name, None))), none), (136, End::Overdue));
        }
        assert_eq!(ends(Ok(Some(state("COMPLETING", None))), none), (11, End::Stuck));
        assert_eq!(ends(Err("down".to_owned()), none), (16, End::Unreachable("down".to_owned())));
        assert_eq!(ends(Err("down".to_owned()), started), (136, End::Overdue));
        assert_eq!(ends(Err("down".to_owned()), delivered), (2, End::Delivered));
        assert_eq!(ends(Ok(None), none), (0, End::Forgotten));
    }

    #[test]
    fn the_state_overrules_a_result_that_passed_and_a_clean_exit_code() {
        for (name, status, words, is_service_error) in [
            ("TIMEOUT", Status::TimedOut, "time limit of 2h", false),
            ("DEADLINE", Status::TimedOut, "did not start within 1h", false),
            ("OUT_OF_MEMORY", Status::Failed, "ran out of memory", false),
            ("NODE_FAIL", Status::Failed, "lost a node", true),
            ("BOOT_FAIL", Status::Failed, "lost a node", true),
            ("PREEMPTED", Status::Failed, "was preempted", true),
            ("CANCELLED", Status::Cancelled, "cancelled from outside", false),
            ("FAILED", Status::Failed, "ended FAILED", false),
        ] {
            let failure = deadlines().failure(7, &End::Final(state(name, None)), Some(Status::Passed)).unwrap();
            assert_eq!((failure.status, failure.is_service_error), (status, is_service_error), "{name}");
            assert!(failure.problems[0].contains(words), "{failure:?}");
        }
    }

    #[test]
    fn nothing_passes_without_a_result() {
        for end in [End::Final(state("COMPLETED", None)), End::Forgotten] {
            assert!(deadlines().failure(7, &end, Some(Status::Passed)).is_none());
            assert!(deadlines().failure(7, &end, None).unwrap().problems[0].contains("left no result"));
        }
    }
}
