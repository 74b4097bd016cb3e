//! The NVIDIA GPUs that one side can use, and who else is on them.

use std::{
    collections::HashSet,
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

use super::{host::processes, progress::Progress};
use crate::{
    clients::{actions, nvml::Gpu},
    config::{
        container::{self, Container, Device},
        definition::Definition,
        values::Env,
    },
};

/// The memory that may stay in use after a server has gone, such as the driver's own. Our choice.
const MEMORY_MARGIN_BYTES: u64 = 256 << 20;

/// A driver can take this long to free a large model. Our choice.
const MIN_RELEASE_TIMEOUT: Duration = Duration::from_secs(60);

const POLL_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Debug, Clone, Default)]
pub struct Gpus {
    /// Empty without NVML.
    pub devices: Vec<Gpu>,
    /// The processes that were on them before the side was opened.
    earlier: HashSet<u32>,
}

impl Gpus {
    pub fn of(definition: &Definition) -> Self {
        let of_services = definition.service.iter().map(|service| (service.container.as_deref(), &service.env));
        let scripts: Vec<_> = of_services.chain([(definition.container.as_deref(), &definition.env)]).collect();
        // Where a service has been given some, its client is taken to need no others.
        let given = scripts.iter().filter_map(|(container, env)| chosen(*container, env, definition));
        let given: Vec<_> = given.filter(|ids| !ids.is_empty()).collect();
        let can_see_all = scripts.iter().any(|(container, env)| chosen(*container, env, definition).is_none());
        let is_used = |gpu: &Gpu| given.is_empty() && can_see_all || given.iter().flatten().any(|id| gpu.is_called(id));
        let devices = Vec::from_iter(Gpu::all().filter(is_used));
        let earlier =
            devices.iter().flat_map(|gpu| gpu.processes()).filter(|pid| processes::is_ours(*pid) != Some(true));
        Self { earlier: earlier.collect(), devices }
    }

    pub fn used_bytes(&self) -> Option<u64> {
        self.devices.iter().filter_map(|gpu| gpu.used_bytes()).reduce(|sum, more| sum + more)
    }

    pub fn processes(&self) -> HashSet<u32> {
        self.devices.iter().flat_map(|gpu| gpu.processes()).collect()
    }

    /// Whether the process `pid`, which is on one of them, is surely none of the benchmark's.
    pub fn is_stranger(&self, pid: u32) -> bool {
        self.earlier.contains(&pid) || processes::is_ours(pid) == Some(false)
    }

    /// Notes what is on them, before services start.
    pub fn occupancy(&self) -> Occupancy {
        Occupancy { gpus: self.clone(), used_bytes: self.used_bytes(), processes: self.processes() }
    }
}

/// Returns the ids of the GPUs that a script is confined to, or `None` if it sees them all.
fn chosen(container: Option<&Container>, env: &Env, definition: &Definition) -> Option<Vec<String>> {
    const VARIABLE: &str = "CUDA_VISIBLE_DEVICES";
    let ids = |device: &Device| match device {
        Device::Nvidia(container::Gpus::Ids(ids)) => Some(ids.clone()),
        Device::Nvidia(container::Gpus::Count(count)) => Some((0..*count).map(|index| index.to_string()).collect()),
        Device::Cdi(name) => name
            .strip_prefix("nvidia.com/gpu=")
            .map_or(Some(Vec::new()), |id| (id != "all").then(|| vec![id.to_owned()])),
        Device::Nvidia(container::Gpus::All) | Device::Auto => None,
        _ => Some(Vec::new()),
    };
    let of_file = || {
        let all = container.iter().flat_map(|it| &it.env).chain(env).chain(&definition.env);
        all.into_iter().find(|(name, _)| &***name == VARIABLE).map(|(_, value)| value.to_string())
    };
    let listed = match container.filter(|_| definition.slurm.is_none()) {
        Some(container) => match container.devices.iter().map(ids).collect::<Option<Vec<_>>>() {
            Some(each) => return Some(each.concat()),
            None => of_file(),
        },
        None => of_file().or_else(|| actions::variable(VARIABLE)),
    };
    Some(listed?.split(',').map(|id| id.trim().to_owned()).collect())
}

#[derive(Default)]
pub struct Occupancy {
    gpus: Gpus,
    used_bytes: Option<u64>,
    processes: HashSet<u32>,
}

impl Occupancy {
    /// Waits until the services that have been stopped no longer hold the GPUs. Returns whether that came about.
    pub async fn wait_for_release(&self, timeout: Duration, stop: &CancellationToken) -> bool {
        let (started, mut progress) = (Instant::now(), None);
        while self.is_exceeded() && !stop.is_cancelled() {
            if started.elapsed() > timeout.max(MIN_RELEASE_TIMEOUT) {
                return false;
            }
            progress.get_or_insert_with(|| Progress::start("waiting for the GPU's memory to be freed".to_owned()));
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        true
    }

    fn is_exceeded(&self) -> bool {
        let (strangers, own): (Vec<_>, Vec<_>) =
            (&self.gpus.processes() - &self.processes).into_iter().partition(|pid| self.gpus.is_stranger(*pid));
        let has_grown =
            || self.gpus.used_bytes().zip(self.used_bytes).is_some_and(|(now, then)| now > then + MEMORY_MARGIN_BYTES);
        // With a newcomer there, the memory says nothing of ours.
        !own.is_empty() || strangers.is_empty() && has_grown()
    }
}
