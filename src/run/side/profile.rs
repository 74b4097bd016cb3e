//! Runs one case of an open side under a profiler, and leaves all that was measured as it was.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use tokio_util::sync::CancellationToken;

use super::{Role, Side, artifacts, ledger::Ledger, preserved::Preserved, readings::Readings, session::Session};
use crate::{
    clients::files,
    config::{case::Case, profile::Profiler},
    formats::Reading,
    model::{
        failure::{Failure, Outcome},
        profile::FOLDER,
        shorthand::Short,
        verdict::Status,
    },
    profile::{self, CallTree, Format, MAX_BYTES},
    run::{executor::Script, profiler, uploadable},
};

/// What to profile on one side.
pub struct Profiling<'a> {
    /// At one load, if it has a `search`.
    pub case: &'a Case,
    pub profiler: &'a Profiler,
    /// The name of the one that regressed most, without its phase.
    pub metric: &'a str,
    /// About how long the case takes. The same on both sides, so that they are sampled alike.
    pub pace: Duration,
}

impl Side<'_> {
    pub fn case(&self, label: &str) -> Option<&Case> {
        self.benchmark.measured_cases().find(|case| case.label() == label)
    }

    /// Returns about how long one of its cases took.
    pub fn pace_of_a_case(&self) -> Duration {
        self.pace / self.benchmark.cases.len().max(1) as u32
    }

    /// Adds this side's profile to `tree`, and keeps its files among the results. Returns any warning.
    pub async fn profile(&mut self, profiling: Profiling<'_>, tree: &mut CallTree) -> Outcome<Option<&'static str>> {
        self.is_quiet = !self.site.is_verbose;
        // What fails from here on is no failure of a case.
        let ledger = self.ledger.replace(Ledger::of(&self.benchmark.cases));
        let profiled = self.profile_preserving(&profiling, tree).await;
        self.ledger.replace(ledger);
        self.is_quiet = false;
        profiled
    }

    async fn profile_preserving(
        &self,
        profiling: &Profiling<'_>,
        tree: &mut CallTree,
    ) -> Outcome<Option<&'static str>> {
        self.probe_profiler(profiling.profiler).await?;
        self.take_ownership().await?;
        let preserved = Preserved::copy(&self.folders, &self.benchmark.definition, &self.site.results)?;
        let (mut script, folder) = self.run_script(profiling.case)?;
        script.env.push(("BENCH_METRIC".to_owned(), profiling.metric.to_owned()));
        let profiled = self.execute_and_read_profile(profiling, script, &folder, tree).await;
        if profiled.is_err() {
            self.take_ownership().await?;
        }
        let _ = files::remove_folder(&folder);
        preserved.restore()?;
        profiled
    }

    async fn probe_profiler(&self, profiler: &Profiler) -> Outcome<()> {
        let Profiler::BuiltIn(tool) = profiler else { return Ok(()) };
        let (log, stop) = (self.log("profile")?, &self.site.cancellation.stop);
        for probe in profiler::probes(*tool, self.benchmark.definition.container.is_some()) {
            match self.execute(&self.script("probe", &probe.script), &log, stop).await {
                Err(failure) if failure.status == Status::Failed && !failure.is_service_error => {
                    return Err(Failure::new(Status::Failed, probe.advice));
                }
                probed => probed.map(drop)?,
            }
        }
        Ok(())
    }

    async fn execute_and_read_profile(
        &self,
        &Profiling { case, profiler, pace, .. }: &Profiling<'_>,
        run: Script,
        case_output: &Path,
        tree: &mut CallTree,
    ) -> Outcome<Option<&'static str>> {
        let (text, glob, format) = match profiler {
            Profiler::BuiltIn(tool) => {
                let run = run.within_limits(&self.folders.scratch, &self.reach.scratch)?;
                let (glob, format) = profiler::output(*tool);
                (profiler::wrap(*tool, &run, &self.reach, pace).text, glob, Some(format))
            }
            Profiler::Script { run, file, format } => (run.to_string(), &**file, *format),
        };
        let (script, log) = (Script { name: "profile", text, ..run }, self.log("profile")?);
        let stop = &self.site.cancellation.stop;
        let wanted = [Short(Reading { file: Some(glob.to_owned()), ..Reading::default() })];

        let mut session = Session::new(self, stop);
        let executed = async {
            let interrupted = session.prepare_for(case).await?;
            // Only now, since a warm-up may write such a file too.
            let readings = Readings::prepare(&wanted, &self.folders, case_output, self.site, &log)?;
            self.execute(&script, &log, &interrupted).await.map(|_| readings)
        }
        .await;
        let stopped = session.stop_services().await;
        let readings = stopped.and(executed)?;
        if let Profiler::BuiltIn(tool) = profiler
            && let Some(text) = profiler::finish(*tool, case_output)?
        {
            self.execute(&Script { text: text.to_owned(), is_measured: false, ..script }, &log, stop).await?;
        }
        self.take_ownership().await?;

        let found = readings.fresh_files(glob)?;
        let read = self.keep_and_read(glob, &found, format, tree);
        // They would be among the results twice.
        found.iter().filter(|(_, path)| path.starts_with(&self.folders.output)).for_each(|it| _ = files::remove(&it.1));
        read?;
        Ok(match profiler {
            Profiler::BuiltIn(tool) => profiler::complaint(*tool, &log.tail().unwrap_or_default()),
            Profiler::Script { .. } => None,
        })
    }

    fn keep_and_read(
        &self,
        glob: &str,
        found: &[(String, PathBuf)],
        format: Option<Format>,
        tree: &mut CallTree,
    ) -> Result<()> {
        ensure!(!found.is_empty(), "`profile` wrote no file matching `{glob}`");
        let bytes: u64 = found.iter().filter_map(|(_, path)| Some(fs::metadata(path).ok()?.len())).sum();
        ensure!(
            bytes <= MAX_BYTES,
            "the profile is larger than the limit of {} GB; profile less work",
            MAX_BYTES >> 30
        );
        let kept = self.site.results.join(&self.benchmark.id).join(FOLDER).join(self.role.name());
        // A run that is resumed may have left some.
        files::remove(&kept)?;
        let side = if self.role == Role::Base { profile::Side::Base } else { profile::Side::Head };
        for (name, path) in found {
            let open = || File::open(path).map(|file| Stoppable { file, stop: &self.site.cancellation.stop });
            // Reading comes first, as it is what refuses a file that unpacks without end.
            let read =
                open().map_err(|error| anyhow!(error)).and_then(|mut it| profile::read(&mut it, format, side, tree));
            let copied = artifacts::copy_profile(open()?, &uploadable::place(&kept, name.as_ref()));
            read.with_context(|| format!("cannot read `{name}`"))?;
            copied.with_context(|| format!("cannot keep `{name}`"))?;
        }
        Ok(())
    }

    /// Makes what root wrote in a container ours to read and to replace.
    async fn take_ownership(&self) -> Result<()> {
        match &self.containers {
            Some(containers) => containers.restore_ownership().await,
            None => Ok(()),
        }
    }
}

/// A file that is too large to finish with after a signal.
struct Stoppable<'a> {
    file: File,
    stop: &'a CancellationToken,
}

impl Read for Stoppable<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.stop.is_cancelled() { Err(io::Error::other("the run was cancelled")) } else { self.file.read(buffer) }
    }
}

impl Seek for Stoppable<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file.seek(to)
    }
}
