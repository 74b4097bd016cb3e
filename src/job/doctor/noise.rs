//! How much equal work varies here, why, and what follows for a comparison.

use std::{
    collections::HashMap,
    fs,
    hint::black_box,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};

use super::Check;
use crate::{
    config::{benchmark::Benchmark, measure},
    model::{metric::median, result::BenchResult, verdict::Status},
};

/// The runs of a benchmark from which its noise is told.
pub const RUNS: u32 = 7;

const PROBE_TIME: Duration = Duration::from_secs(5);
const SAMPLE_TIME: Duration = Duration::from_millis(100);

/// In percent. The threshold that is advised is the first that is at least twice the noise. Our choice.
const THRESHOLDS: [u32; 7] = [1, 2, 3, 5, 10, 20, 50];
const USUAL_THRESHOLD: u32 = 5;

/// A smaller share of the time is not worth naming.
const NOTABLE_SHARE: f64 = 0.02;

/// Times a fixed piece of work over and over.
pub fn of_machine() -> Check {
    let mut table = vec![1_u64; 1 << 17];
    let mut round = || {
        black_box(&mut table).iter_mut().fold(1_u64, |state, it| {
            *it = (state ^ *it).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            *it
        })
    };
    let (before, started) = (Load::now(), Instant::now());
    let rounds = std::iter::repeat_with(&mut round).take_while(|_| started.elapsed() < SAMPLE_TIME).count().max(1);
    let mut sample = || {
        let began = Instant::now();
        (0..rounds).for_each(|_| _ = black_box(round()));
        began.elapsed().as_secs_f64()
    };
    let samples = Vec::from_iter(std::iter::repeat_with(&mut sample).take_while(|_| started.elapsed() < PROBE_TIME));
    let causes = Load::now().disturbances_since(&before, started.elapsed());
    let told = spread(&samples).context("it is too busy to tell; try again when it is quieter");
    Check::of(
        "noise",
        told.map(|noise| {
            format!("equal work varies by {:.1}%{causes}; {}", noise * 100.0, advice(noise, cfg!(target_os = "linux")))
        }),
    )
}

/// Tells from `result`, which has several runs of `benchmark`.
pub fn of_benchmark(benchmark: &Benchmark, result: &BenchResult) -> Check {
    Check::of(format!("noise: {}", benchmark.title()), describe(benchmark, result))
        .or_advise("`bench-action run` shows its output")
}

fn describe(benchmark: &Benchmark, result: &BenchResult) -> Result<String> {
    ensure!(result.status == Status::Passed, "{}: {}", result.status, result.problems.join(", "));
    let spreads = result.metrics.iter().filter(|metric| metric.gate).filter_map(|it| Some((it, spread(&it.samples)?)));
    let worst = spreads.max_by(|one, other| one.1.total_cmp(&other.1));
    let (metric, noise) = worst.context("no metric gates; give one `gate: true` under `metrics`")?;
    let waited = result.conditions.as_ref().and_then(|it| it.cpu_wait_share).filter(|share| *share >= NOTABLE_SHARE);
    let cause =
        waited.map(|share| format!(", and waited for a CPU {:.0}% of the time", share * 100.0)).unwrap_or_default();
    let Benchmark { definition, cases, runner_name, runner, .. } = benchmark;
    let may_duet = measure::obstacle_to_duet(definition, cases, runner_name, runner).is_none();
    Ok(format!("`{}` varies by {:.1}%{cause}; {}", metric.title(), noise * 100.0, advice(noise, may_duet)))
}

/// Returns the standard deviation as a share of the median, from the median deviation, which outliers do not move.
fn spread(samples: &[f64]) -> Option<f64> {
    const DEVIATIONS_PER_MAD: f64 = 1.4826;
    let middle = median(samples);
    let deviation = median(&Vec::from_iter(samples.iter().map(|sample| (sample - middle).abs())));
    (samples.len() >= 3).then(|| if deviation == 0.0 { 0.0 } else { DEVIATIONS_PER_MAD * deviation / middle.abs() })
}

fn advice(noise: f64, may_duet: bool) -> String {
    match THRESHOLDS.into_iter().find(|percent| f64::from(*percent) >= 200.0 * noise) {
        Some(percent) if percent <= USUAL_THRESHOLD => {
            format!("keep `compare: auto`, with a `threshold` of {percent}% or more")
        }
        _ if may_duet => {
            format!(
                "use `compare: duet` with `threshold: {USUAL_THRESHOLD}%`, or `measure: instructions` with `threshold: 1%`"
            )
        }
        Some(percent) => format!("use `compare: auto` with `threshold: {percent}%`, or longer runs"),
        None => "no comparison will decide, so use longer runs or a quieter machine".to_owned(),
    }
}

/// Linux's counters of what competes for the processors. Elsewhere they are empty.
#[derive(Default)]
struct Load {
    /// In nanoseconds, for this thread.
    waited: f64,
    /// In ticks, over all processors.
    stolen: f64,
    total: f64,
    /// Each other process's name and ticks.
    processes: HashMap<u32, (String, f64)>,
}

impl Load {
    fn now() -> Self {
        let numbers = |text: &str| Vec::from_iter(text.split_whitespace().map(|word| word.parse().unwrap_or(0.0)));
        let first_line =
            |path| numbers(fs::read_to_string(path).unwrap_or_default().lines().next().unwrap_or_default());
        let (own, all) = (first_line("/proc/thread-self/schedstat"), first_line("/proc/stat"));
        let process = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok().filter(|pid| *pid != std::process::id())?;
            let status = fs::read_to_string(entry.path().join("stat")).ok()?;
            let (name, rest) = status.split_once('(')?.1.rsplit_once(')')?;
            Some((pid, (name.to_owned(), numbers(rest).get(11..13)?.iter().sum())))
        };
        Self {
            waited: own.get(1).copied().unwrap_or_default(),
            stolen: all.get(8).copied().unwrap_or_default(),
            total: all.iter().take(9).sum(),
            processes: fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(process).collect(),
        }
    }

    /// Returns them as the end of a sentence.
    fn disturbances_since(&self, before: &Self, elapsed: Duration) -> String {
        let ticks = self.total - before.total;
        let share = |part: f64, whole: f64| {
            Some(part / whole).filter(|it| it.is_finite() && *it >= NOTABLE_SHARE).map(|it| it * 100.0)
        };
        let used = |(pid, (name, now)): (&u32, &(String, f64))| {
            (name.clone(), now - before.processes.get(pid).map_or(0.0, |it| it.1))
        };
        let busiest = self.processes.iter().map(used).max_by(|one, other| one.1.total_cmp(&other.1));
        let governor = fs::read_to_string("/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor").ok();
        let causes = [
            share(self.waited - before.waited, elapsed.as_nanos() as f64)
                .map(|it| format!("it waited for a CPU {it:.0}% of the time")),
            busiest.and_then(|(name, used)| Some(format!("`{name}` used {:.0}% of the machine", share(used, ticks)?))),
            share(self.stolen - before.stolen, ticks).map(|it| format!("other virtual machines took {it:.0}%")),
            governor
                .filter(|it| it.trim() != "performance")
                .map(|it| format!("the clock's governor is `{}`", it.trim())),
        ];
        let causes = Vec::from_iter(causes.into_iter().flatten());
        if causes.is_empty() { String::new() } else { format!(": {}", causes.join(", ")) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_outlier_is_no_noise_and_the_advice_follows_the_rest() {
        let noise = spread(&[99.0, 100.0, 101.0, 100.0, 900.0]).unwrap();
        assert!(advice(noise, true).ends_with("`threshold` of 3% or more"));
        assert!(advice(0.04, true).starts_with("use `compare: duet`"));
        assert!(advice(0.04, false).contains("`threshold: 10%`"));
    }
}
