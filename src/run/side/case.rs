//! One execution of one case: its folder, its script, its monitors and its metrics.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;

use super::{
    Role, Side, artifacts, ledger,
    readings::{self, CaseOutput, Readings},
};
use crate::{
    clients::files,
    config::{case::Case, derived},
    model::{
        failure::{Failure, Outcome},
        metric::Metric,
    },
    run::{
        docker,
        duet::Part,
        environment,
        executor::Script,
        log::Log,
        monitor::{GpuMonitor, Observation},
    },
};

impl Side<'_> {
    /// Executes `case` for its effect alone. `log` names the file for its output.
    pub(super) async fn run_unmeasured(&self, case: &Case, log: &str, stop: &CancellationToken) -> Outcome<()> {
        let (script, folder) = self.run_script(case)?;
        let executed = self.execute(&script, &self.case_log(case, log)?, stop).await;
        let kept = if case.is_unmeasured { self.keep_case_output(case, &folder).await } else { Ok(()) };
        executed?;
        Ok(kept?)
    }

    /// Returns what `case` gave, as it was read. What makes that invalid is among its problems.
    pub(super) async fn run_case(
        &self,
        case: &Case,
        stop: &CancellationToken,
        part: Option<&mut Part>,
    ) -> Outcome<CaseOutput> {
        let ((script, folder), log) = (self.run_script(case)?, self.case_log(case, "run")?);
        let output = self.execute_and_read(case, &script, &folder, &log, stop, part).await;
        let kept = self.keep_case_output(case, &folder).await;
        let output = CaseOutput { log_tail: log.tail(), ..output? };
        Ok(kept.map(|()| output)?)
    }

    async fn execute_and_read(
        &self,
        case: &Case,
        script: &Script,
        folder: &Path,
        log: &Log,
        stop: &CancellationToken,
        part: Option<&mut Part>,
    ) -> Outcome<CaseOutput> {
        if let Some(counter) = &self.counter {
            let (count, recounts) = self.count(counter, script, case, log, stop).await?;
            return Ok(CaseOutput { metrics: vec![count], recounts, ..CaseOutput::default() });
        }
        let readings = Readings::prepare(&case.results, &self.folders, folder, self.site, log)?;
        let mut monitors = self.site.backend.monitors();
        monitors.extend(GpuMonitor::of(&self.gpus).map(|monitor| Box::new(monitor) as _));
        monitors.iter_mut().try_for_each(|monitor| monitor.start(&self.folders.kept))?;
        let executed = match part {
            Some(part) => self.play_script(part, script, log, stop).await,
            None => self.execute(script, log, stop).await,
        };
        let observations: Vec<_> = monitors.iter_mut().map(|monitor| monitor.stop()).collect();
        let usage = executed?;

        if let Some(containers) = self.containers.as_ref().filter(|_| readings.has_unreadable_file()) {
            containers.restore_ownership().await?;
        }
        let mut output = CaseOutput { usage, ..readings.read() };
        if self.benchmark.is_sweep() {
            readings.copy_files_to(folder).context("cannot keep a case's results file")?;
        }
        let is_new = |timing: &Metric| output.metrics.iter().all(|metric| metric.plain_name() != timing.name);
        let timings: Vec<_> =
            readings::timings(usage).filter(|it| self.wants_timing(case, &it.name) && is_new(it)).collect();
        output.metrics.extend(timings);
        for Observation { metrics, problems, gpu } in observations {
            self.gpu_conditions.borrow_mut().add(gpu);
            if !problems.is_empty() {
                return Err(Failure::invalid(problems, Vec::new()));
            }
            output.metrics.extend(metrics);
        }
        Ok(output)
    }

    /// A case that reads a tool's output is timed too if anything asks for that.
    fn wants_timing(&self, case: &Case, name: &str) -> bool {
        case.results.is_empty()
            || self.rules.names(name)
            || case.phase.as_ref().is_some_and(|phase| self.rules.names(&format!("{phase}/{name}")))
            || case.search.as_ref().is_some_and(|search| search.within.contains_key(name))
            || derived::uses(&self.rules, name)
    }

    /// Gives the metrics of `output` their case and their rules, and adds those that are derived from them.
    pub(super) fn interpret(&self, case: &Case, mut output: CaseOutput) -> Outcome<CaseOutput> {
        let in_case = |metric: Metric| metric.in_case(case.phase.as_deref(), &case.vars);
        let mut metrics: Vec<_> = output.metrics.into_iter().map(in_case).collect();
        let mut broken_rules =
            indexmap::IndexSet::<_>::from_iter(metrics.iter_mut().flat_map(|it| self.rules.apply_to(it)));
        if output.problems.is_empty() {
            broken_rules.extend(derived::add(&mut metrics, case, &self.rules, self.benchmark.runner.price));
            // The rules are the head's, so what only the base breaks is no fault.
            output.problems.extend(broken_rules.into_iter().filter(|_| self.role == Role::Head));
        }
        match output.problems.is_empty() {
            true => Ok(CaseOutput { metrics, ..output }),
            false => Err(Failure::invalid(output.problems, metrics).with_tail(output.log_tail)),
        }
    }

    fn case_folder(&self, case: &Case) -> PathBuf {
        self.folders.kept.join("cases").join(ledger::folder_name(case))
    }

    /// Opens the side's log of this `name`, and in a sweep the case's own too.
    pub(super) fn case_log(&self, case: &Case, name: &str) -> Result<Log> {
        let log = self.log(name)?;
        if self.benchmark.is_sweep() {
            log.copied_to(&self.case_folder(case).join(format!("{name}.log")))
        } else {
            Ok(log)
        }
    }

    /// Returns the script of `case`, and the new folder that is its `BENCH_CASE_OUTPUT`.
    pub(super) fn run_script(&self, case: &Case) -> Result<(Script, PathBuf)> {
        // Of one length, since each byte of a variable costs a shell some instructions.
        let name = format!("case-{:08}", self.executions.replace(self.executions.get() + 1));
        let folder = self.folders.scratch.join(&name);
        let made = fs::create_dir_all(&folder).and_then(|()| docker::open_to_all(&folder));
        made.with_context(|| format!("cannot make {}", folder.display()))?;
        let own = ("BENCH_CASE_OUTPUT".to_owned(), self.reach.scratch.join(name).to_string_lossy().into_owned());
        let env = [self.env.clone(), vec![own], environment::variables(&case.env)].concat();
        Ok((Script { env, is_measured: true, ..self.script("run", &case.run) }, folder))
    }

    /// Moves what is in `folder` to the case's next numbered folder among the results, masked.
    async fn keep_case_output(&self, case: &Case, folder: &Path) -> Result<()> {
        if fs::remove_dir(folder).is_ok() {
            return Ok(());
        }
        let numbered = (1..).map(|number: u32| self.case_folder(case).join(number.to_string()));
        let kept = numbered.into_iter().find(|place| !place.exists()).unwrap_or_default();
        let is_denied = |error: &anyhow::Error| {
            error
                .root_cause()
                .downcast_ref()
                .is_some_and(|it: &std::io::Error| it.kind() == ErrorKind::PermissionDenied)
        };
        let mut copied = artifacts::keep_folder(folder, &kept);
        if let Some(containers) = self.containers.as_ref().filter(|_| copied.as_ref().is_err_and(is_denied)) {
            containers.restore_ownership().await?;
            copied = artifacts::keep_folder(folder, &kept);
        }
        let _ = files::remove_folder(folder);
        copied.context("cannot keep `BENCH_CASE_OUTPUT`")
    }
}
