//! Closes a side: runs `teardown`, removes its containers and keeps its files.

use anyhow::Result;

use super::{Role, Side, artifacts};
use crate::{
    clients::files,
    model::{case::CaseResult, failure::Failure, verdict::Status},
    run::{journal::Note, monitor::GpuConditions},
};

/// What is left of a side.
#[derive(Debug)]
pub struct Closed {
    /// The image under test.
    pub image: Option<String>,
    /// The benchmark's own Markdown.
    pub report: Option<String>,
    pub warnings: Vec<String>,
    /// How each case of a sweep ended.
    pub cases: Vec<CaseResult>,
    /// The failure of some of them, if others passed.
    pub failed_cases: Option<Box<Failure>>,
    pub gpu: GpuConditions,
    /// An error if a container or a generated file is left, or a file could not be kept.
    pub cleanup: Result<()>,
}

impl Side<'_> {
    /// `status` is how the measuring ended: a run that broke off is not expected to have written its files.
    pub async fn close(mut self, status: Status) -> Closed {
        let ledger = self.ledger.take();
        let cases = if self.benchmark.is_sweep() { ledger.results(status.max(Status::Cancelled)) } else { Vec::new() };
        let failed_cases = ledger.failure().filter(|_| ledger.has_any_passed());
        let mut warnings = ledger.warnings;
        let gpu = self.gpu_conditions.take();
        warnings.extend(gpu.warnings());
        warnings.extend(self.tear_down().await);
        let mut removed = Ok(());
        if let Some(containers) = &self.containers {
            removed = containers.remove_all().await;
            if removed.is_ok() {
                warnings.extend(containers.hand_back().await.err().map(|error| format!("{error:#}")));
            }
        }
        let report = self.report(status).transpose().unwrap_or_else(|error| {
            warnings.push(format!("{error:#}"));
            None
        });
        let kept = self.keep_files();
        self.output_note.iter().for_each(Note::strike);
        if self.role == Role::Head && status == Status::Passed {
            warnings.extend(kept.iter().flatten().cloned());
        }
        let restored = self.generated.undo();
        let _ = files::remove_folder(&self.folders.scratch);
        let image = self.image.filter(|_| self.executor.is_some());
        Closed { image, report, warnings, cases, failed_cases, gpu, cleanup: removed.and(kept).and(restored) }
    }

    /// Runs `teardown`, and returns a warning if that fails.
    async fn tear_down(&self) -> Option<String> {
        let teardown = self.benchmark.definition.teardown.as_ref().filter(|_| self.executor.is_some())?;
        let (script, stop) = (self.script("teardown", teardown), &self.site.cancellation.stop_teardown);
        let failure = async { self.execute(&script, &self.log("teardown")?, stop).await }.await.err()?;
        Some(match failure.status {
            Status::Cancelled => "`teardown` was cut short, since a cancelled job has only seconds left".to_owned(),
            _ => failure.summary(),
        })
    }

    /// Keeps `BENCH_OUTPUT` and the artifacts. Returns a warning for each pattern that matched nothing.
    fn keep_files(&self) -> Result<Vec<String>> {
        if self.executor.is_none() {
            return Ok(Vec::new());
        }
        artifacts::keep_output(&self.folders)?;
        artifacts::keep(&self.folders, &self.benchmark.definition.artifacts, &self.site.results)
    }

    fn report(&self, status: Status) -> Option<Result<String>> {
        let is_expected = self.role == Role::Head && matches!(status, Status::Passed | Status::Invalid);
        let name = self.benchmark.definition.report.as_ref().filter(|_| is_expected)?;
        Some(artifacts::read_report(&self.folders, name, self.started))
    }
}
