//! Watches the GPUs through a run: their energy and memory, throttling, and other processes on them.

use std::{
    collections::HashSet,
    path::Path,
    sync::mpsc::{self, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use anyhow::Result;
use indexmap::IndexSet;

use super::{Monitor, Observation};
use crate::{
    model::{
        metric::{Better, Metric},
        result::Conditions,
        text,
    },
    run::{gpus::Gpus, host::processes},
};

const MIN_INTERVAL: Duration = Duration::from_millis(100);

/// The pause after a sample is at least this many times what it took, so that sampling stays under 1% of a core.
const PAUSE_FACTOR: u32 = 200;

/// Throttling in a smaller share of the samples is recorded, and gets no warning. Our choice.
const NOTABLE_THROTTLING: f64 = 0.05;

type Sampler = JoinHandle<(u64, GpuConditions)>;

pub struct GpuMonitor {
    gpus: Gpus,
    joules_before: Option<f64>,
    /// Dropping the sender ends the thread.
    sampler: Option<(mpsc::Sender<()>, Sampler)>,
}

/// What the samples of one run or several have shown.
#[derive(Debug, Clone, Default)]
pub struct GpuConditions {
    samples: u32,
    throttled_samples: u32,
    causes: IndexSet<&'static str>,
    strangers: IndexSet<String>,
}

impl GpuMonitor {
    pub fn of(gpus: &Gpus) -> Option<Self> {
        (!gpus.devices.is_empty()).then(|| Self { gpus: gpus.clone(), joules_before: None, sampler: None })
    }

    fn joules(&self) -> Option<f64> {
        self.gpus.devices.iter().map(|gpu| gpu.joules()).sum()
    }
}

impl Monitor for GpuMonitor {
    fn start(&mut self, _: &Path) -> Result<()> {
        let (gpus, (running, ended)) = (self.gpus.clone(), mpsc::channel());
        self.sampler = Some((running, thread::spawn(move || sample_until(&gpus, &ended))));
        self.joules_before = self.joules();
        Ok(())
    }

    fn stop(&mut self) -> Observation {
        let energy = self.joules().zip(self.joules_before).map(|(after, before)| after - before);
        let sampler = self.sampler.take().map(|(_running, thread)| thread);
        let (peak, gpu) = sampler.and_then(|thread| thread.join().ok()).unwrap_or_default();
        let energy = energy.map(|joules| Metric::new("gpu-energy", joules, "J").better(Better::Lower));
        let memory = (peak > 0).then(|| Metric::new("gpu-peak-memory", peak as f64, "B"));
        Observation { metrics: energy.into_iter().chain(memory).collect(), gpu, ..Observation::default() }
    }
}

/// Returns the most memory that was in use at once, and the conditions.
fn sample_until(gpus: &Gpus, ended: &mpsc::Receiver<()>) -> (u64, GpuConditions) {
    let (mut peak, mut conditions, mut seen) = (0, GpuConditions::default(), HashSet::new());
    loop {
        let started = Instant::now();
        peak = peak.max(gpus.used_bytes().unwrap_or(0));
        let cause = gpus.devices.iter().find_map(|gpu| gpu.throttled_by());
        conditions.samples += 1;
        conditions.throttled_samples += u32::from(cause.is_some());
        conditions.causes.extend(cause);
        let strangers = gpus.processes().into_iter().filter(|pid| seen.insert(*pid) && gpus.is_stranger(*pid));
        conditions.strangers.extend(strangers.map(|pid| match processes::name_and_parent(pid) {
            Some((name, _)) => format!("{name} (process {pid})"),
            None => format!("process {pid}"),
        }));
        if ended.recv_timeout(MIN_INTERVAL.max(started.elapsed() * PAUSE_FACTOR)) != Err(RecvTimeoutError::Timeout) {
            return (peak.max(gpus.used_bytes().unwrap_or(0)), conditions);
        }
    }
}

impl GpuConditions {
    pub fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.throttled_samples += other.throttled_samples;
        self.causes.extend(other.causes);
        self.strangers.extend(other.strangers);
    }

    fn throttled_share(&self) -> Option<f64> {
        (self.samples > 0).then(|| f64::from(self.throttled_samples) / f64::from(self.samples))
    }

    /// Returns `conditions` with these.
    pub fn beside(&self, conditions: Option<Conditions>) -> Option<Conditions> {
        let Some(share) = self.throttled_share() else { return conditions };
        Some(Conditions {
            gpu_throttled_share: Some(share),
            gpu_throttled_by: self.causes.iter().map(|cause| (*cause).to_owned()).collect(),
            gpu_other_processes: self.strangers.iter().cloned().collect(),
            ..conditions.unwrap_or_default()
        })
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let throttled = self.throttled_share().filter(|share| *share >= NOTABLE_THROTTLING).map(|share| {
            let causes = Vec::from_iter(self.causes.iter().copied()).join(" and ");
            format!("a GPU was throttled by {causes} for {:.0}% of the time", share * 100.0)
        });
        let shared = (!self.strangers.is_empty()).then(|| {
            let names = text::first_few(&Vec::from_iter(&self.strangers));
            format!(
                "another process was on a GPU, and counts in its figures: {names}; a `lock` makes benchmarks take turns"
            )
        });
        throttled.into_iter().chain(shared)
    }
}
