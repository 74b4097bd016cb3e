//! What a run would submit and execute, as text.

use std::fmt::Write;

use anyhow::{Context, Result};

use super::{
    batch::{Batch, Occasion},
    order::JobFolder,
    quote, submit, suites,
};
use crate::{
    config::{benchmark::Benchmark, values::Env},
    model::vars,
    plan::ResolvedPlan,
    run::job::JobId,
};

pub async fn describe(job: &JobId, resolved: &ResolvedPlan, is_detached: bool) -> Result<String> {
    let occasion = Occasion { has_base: resolved.plan.base.is_some(), is_detached, is_dry: true };
    let mut text = String::new();
    for benchmark in &resolved.benchmarks {
        let parts = parts(job, benchmark.clone(), occasion).await.with_context(|| benchmark.title())?;
        for (name, contents) in parts.iter().filter(|(_, contents)| !contents.is_empty()) {
            writeln!(text, "# ==> {}: {name} <==\n{}\n", benchmark.id, contents.trim_end())?;
        }
    }
    Ok(text.trim_end().to_owned())
}

async fn parts(job: &JobId, mut benchmark: Benchmark, occasion: Occasion) -> Result<Vec<(String, String)>> {
    let mut parts = Vec::new();
    if let Some(told) = &benchmark.definition.slurm {
        let batch = Batch::plan(job, &benchmark, told, occasion).await?;
        let folder = JobFolder(submit::parent(told)?.join(format!("{}-XXXXXX", batch.name)));
        parts.push(("job.sh".to_owned(), batch.script(&folder)));
        batch.shape.map(|shape| suites::fill_in(&mut benchmark, &shape)).transpose()?;
    }
    let definition = &benchmark.definition;
    let exports = |env: &Env| env.iter().map(|(name, value)| format!("export {name}={}\n", quote(value))).collect();
    let script = |name: &str, text: Option<&str>| (name.to_owned(), text.unwrap_or_default().to_owned());
    parts.push(script("container", definition.container.as_ref().map(|container| &*container.image)));
    parts.push(("env".to_owned(), exports(&definition.env)));
    parts.extend(definition.files.iter().map(|(path, contents)| script(path, Some(contents))));
    parts.push(script("setup", definition.setup.as_deref()));
    parts.extend(definition.service.iter().map(|service| script("service", service.run.as_deref())));
    parts.extend(benchmark.cases.iter().map(|case| (vars::titled("run", &case.vars), exports(&case.env) + &case.run)));
    parts.push(script("teardown", definition.teardown.as_deref()));
    Ok(parts)
}
