//! What a run would submit and execute, as text.

use std::fmt::Write;

use anyhow::{Context, Result};

use crate::{
    config::{benchmark::Benchmark, case::Case, values::Env},
    model::vars,
    plan::ResolvedPlan,
    remote::{
        job_folder::{self, JobFolder},
        slurm::batch::{Batch, Mode},
    },
    run::{executor::quote, job_id::JobId, srun::suites},
};

pub async fn describe(job: &JobId, resolved: &ResolvedPlan, is_detached: bool) -> Result<String> {
    let mode = Mode { has_base: resolved.plan.base.is_some(), is_detached, is_dry: true, ..Mode::default() };
    let mut text = String::new();
    for benchmark in &resolved.benchmarks {
        let parts = parts(job, benchmark.clone(), mode).await.with_context(|| benchmark.title())?;
        for (name, contents) in parts.iter().filter(|(_, contents)| !contents.is_empty()) {
            writeln!(text, "# ==> {}: {name} <==\n{}\n", benchmark.id, contents.trim_end())?;
        }
    }
    Ok(text.trim_end().to_owned())
}

async fn parts(job: &JobId, mut benchmark: Benchmark, mode: Mode) -> Result<Vec<(String, String)>> {
    let mut parts = Vec::new();
    if let Some(settings) = &benchmark.definition.slurm {
        let batch = Batch::plan(job, &benchmark, settings, mode).await?;
        let parent =
            settings.folder.as_ref().map_or_else(job_folder::default_parent, |folder| Ok((&folder.0).into()))?;
        let folder = JobFolder(parent.join(format!("{}-XXXXXX", batch.name)));
        parts.push(("job.sh".to_owned(), batch.script(&folder)));
        if let Some(shape) = batch.shape {
            benchmark = suites::expand(benchmark, &shape)?;
        }
    }
    let definition = &benchmark.definition;
    let exports = |env: &Env| env.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
    let script = |name: &str, text: Option<&str>| (name.to_owned(), text.unwrap_or_default().to_owned());
    parts.push(script("container", definition.container.as_ref().map(|container| &*container.image)));
    parts.push(("env".to_owned(), exports(&definition.env)));
    parts.extend(definition.files.iter().map(|(path, contents)| script(path, Some(contents))));
    parts.push(script("setup", definition.setup.as_deref()));
    parts.extend(definition.service.iter().map(|service| script("service", service.run.as_deref())));
    parts.extend(definition.service.iter().map(|service| script("reset", service.reset.as_deref())));
    let title = |case: &Case| vars::titled(case.phase.as_deref().unwrap_or("run"), &case.vars);
    parts.extend(benchmark.cases.iter().map(|case| (title(case), exports(&case.env) + &case.run)));
    parts.push(script("teardown", definition.teardown.as_deref()));
    Ok(parts)
}
