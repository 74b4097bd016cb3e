//! What Slurm's programs print.

use std::{
    collections::{HashMap, HashSet},
    sync::LazyLock,
    time::Duration,
};

use regex::Regex;

pub const NODE_FORMAT: &str = "%P|%N|%T|%c|%Z|%m|%l|%G";
pub const QUEUE_FORMAT: &str = "%A|%u|%j";

const FINAL_STATES: [&str; 9] =
    ["COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "OUT_OF_MEMORY", "NODE_FAIL", "PREEMPTED", "BOOT_FAIL", "DEADLINE"];

/// How the states of nodes that take no jobs begin.
const UNUSABLE_NODE_STATES: [&str; 7] = ["down", "drain", "fail", "maint", "future", "inval", "unk"];

/// Where a job stands.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct State {
    /// Such as `PENDING`.
    pub name: String,
    /// Why it waits, or why it ended.
    pub reason: Option<String>,
    /// It asked for several partitions or qualities of service, and `reason` is about the last one tried.
    pub has_alternatives: bool,
    pub nodes: Option<String>,
    pub exit_code: i32,
    pub signal: i32,
}

impl State {
    pub fn is_final(&self) -> bool {
        FINAL_STATES.contains(&&*self.name)
    }

    pub fn is_pending(&self) -> bool {
        self.name == "PENDING"
    }

    fn new(name: &str, exit: &str) -> Self {
        let (code, signal) = exit.split_once(':').unwrap_or((exit, ""));
        let number = |text: &str| text.trim().parse().unwrap_or_default();
        Self { name: name.to_owned(), exit_code: number(code), signal: number(signal), ..Self::default() }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Partition {
    /// Those that can take a job, now or once they are free.
    pub nodes: Vec<Node>,
    pub time_limit: Option<Duration>,
}

/// What a job can have of a node.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Node {
    pub cpus: u32,
    pub threads_per_core: u32,
    pub megabytes: u64,
    /// How many of each type; the type may be empty.
    pub gpus: Vec<(String, u32)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct QueuedJob {
    pub id: u64,
    pub user: String,
    pub name: String,
}

/// Parses the job id that `sbatch --parsable` prints, below whatever a site's plugins print.
pub fn job_id(printed: &str) -> Option<u64> {
    printed.lines().rev().find_map(|line| line.split(';').next()?.trim().parse().ok())
}

/// Returns the value of `KEY=VALUE` in what `scontrol` shows.
fn field<'a>(shown: &'a str, key: &str) -> Option<&'a str> {
    shown.split_whitespace().find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// Parses the name and state in `scontrol show job`.
pub fn scontrol_job(printed: &str) -> Option<(&str, State)> {
    let field = |key| field(printed, key);
    let optional_field = |key| field(key).filter(|value| !matches!(*value, "" | "None" | "(null)")).map(str::to_owned);
    let state = State {
        reason: optional_field("Reason"),
        has_alternatives: ["Partition", "QOS"].into_iter().filter_map(field).any(|names| names.contains(',')),
        nodes: optional_field("NodeList"),
        ..State::new(field("JobState")?, field("ExitCode").unwrap_or_default())
    };
    Some((field("JobName")?, state))
}

/// Parses the final state of the job `name` from `sacct`. Records that never ended are ignored.
pub fn sacct_job(printed: &str, name: &str) -> Option<State> {
    let read = |line: &str| {
        let (state, exit) = line.strip_prefix(name)?.strip_prefix('|')?.split_once('|')?;
        let (state, by) = state.split_once(' ').map_or((state, None), |(state, by)| (state, Some(by.to_owned())));
        Some(State { reason: by, ..State::new(state, exit) })
    };
    printed.lines().rev().filter_map(read).find(State::is_final)
}

pub fn queue(printed: &str) -> Vec<QueuedJob> {
    let read = |line: &str| {
        let [id, user, name] = line.trim().splitn(3, '|').collect::<Vec<_>>()[..] else { return None };
        Some(QueuedJob { id: id.parse().ok()?, user: user.to_owned(), name: name.to_owned() })
    };
    printed.lines().filter_map(read).collect()
}

/// Parses `sinfo`'s list of nodes, with the `details` from `scontrol show nodes`.
pub fn partition(printed: &str, details: &str, only_default: bool) -> Partition {
    let details: HashMap<_, _> = details.lines().filter_map(|line| Some((field(line, "NodeName")?, line))).collect();
    let (mut found, mut seen) = (Partition::default(), HashSet::new());
    for line in printed.lines() {
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        let [partition, name, state, cpus, threads, megabytes, limit, resources] = cells[..] else { continue };
        if only_default && !partition.ends_with('*') {
            continue;
        }
        found.time_limit = found.time_limit.into_iter().chain(duration(limit)).min();
        let is_usable = !state.ends_with('*') && !UNUSABLE_NODE_STATES.iter().any(|start| state.starts_with(start));
        if let (true, Ok(cpus), Ok(megabytes)) = (is_usable && seen.insert(name), cpus.parse(), megabytes.parse()) {
            let threads_per_core = threads.parse().unwrap_or(1);
            let detail = |key| field(details.get(name)?, key)?.parse::<u32>().ok();
            let cpus = detail("CPUEfctv").unwrap_or(cpus);
            let megabytes = u64::saturating_sub(megabytes, detail("MemSpecLimit").unwrap_or_default().into());
            found.nodes.push(Node { cpus, threads_per_core, megabytes, gpus: gpus(resources) });
        }
    }
    found
}

/// Parses the GPUs among generic resources like `gpu:a100:4(S:0,1),mps:400`.
fn gpus(resources: &str) -> Vec<(String, u32)> {
    static SOCKETS: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\([^)]*\)").expect("a valid pattern"));
    let read = |resource: &str| {
        let rest = resource.strip_prefix("gpu:")?;
        let (kind, count) = rest.rsplit_once(':').unwrap_or(("", rest));
        Some((kind.to_owned(), count.parse().ok()?))
    };
    SOCKETS.replace_all(resources, "").split(',').filter_map(read).collect()
}

/// Parses `[DAYS-][HOURS:]MINUTES:SECONDS`.
fn duration(text: &str) -> Option<Duration> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let seconds = clock.split(':').try_fold(0, |sum, part| Some(sum * 60 + part.parse::<u64>().ok()?))?;
    Some(Duration::from_secs(days.parse::<u64>().ok()? * 86_400 + seconds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_default_partitions_usable_nodes_count() {
        let printed = "gpu*|a|idle~|64|2|250000|1-00:30:00|gpu:a100:4(S:0,1),gpu:1g.5gb:7,mps:400\n\
            gpu*|b|drained|8|1|1000|1-00:30:00|(null)\n\
            gpu*|c|idle*|8|1|1000|1-00:30:00|(null)\n\
            gpu*|d|allocated|32|1|128460|1-00:30:00|gpu:2\n\
            cpu|e|idle|4|1|2000|30:00|(null)\n";
        let found = partition(printed, "", true);
        assert_eq!(found.time_limit, Some(Duration::from_secs(88_200)));
        let gpus: Vec<_> = found.nodes.iter().map(|node| node.gpus.clone()).collect();
        assert_eq!(gpus, [vec![("a100".to_owned(), 4), ("1g.5gb".to_owned(), 7)], vec![(String::new(), 2)]]);
        assert_eq!(partition("cpu|e|idle|4|1|2000|infinite|(null)", "", false).time_limit, None);
    }

    #[test]
    fn the_accounts_are_read_for_our_job_alone() {
        let state = sacct_job("ours|CANCELLED by 1000|0:15\ntheirs|COMPLETED|0:0\n", "ours").unwrap();
        assert_eq!((&*state.name, state.reason.as_deref(), state.signal), ("CANCELLED", Some("by 1000"), 15));
        assert_eq!(sacct_job("ours|RUNNING|0:0\n", "ours"), None);
    }

    #[test]
    fn an_id_is_found_below_a_sites_banner() {
        assert_eq!(job_id("Welcome; read the news\n42;cluster\n"), Some(42));
    }
}
