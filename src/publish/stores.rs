//! Chooses the stores for a run's results, and records to each.

use anyhow::{Context, Result, anyhow};
use indexmap::IndexSet;

use super::{Publication, bucket, preview, report_step};
use crate::{
    clients::console,
    config::project::Project,
    history,
    model::{error::Exit, result::BenchResult, text},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, clap::ValueEnum)]
pub enum StoreKind {
    History,
    Bucket,
    Cloudwatch,
    #[value(alias = "table")]
    Dynamodb,
    None,
}

/// Records to the `chosen` stores, or if none is, to those that apply by default. Each fails alone.
pub async fn record(publication: &Publication<'_>, project: &Project, chosen: &[StoreKind]) -> Exit {
    if chosen.contains(&StoreKind::None) && chosen.iter().any(|store| *store != StoreKind::None) {
        return report_step(Err(anyhow!(
            "`record` names both `none` and a store, so nothing is recorded; remove one of them"
        )));
    }
    let stores = if chosen.is_empty() { default_stores(publication, project) } else { chosen.to_vec() };
    let stores: IndexSet<_> = stores.into_iter().filter(|store| *store != StoreKind::None).collect();
    if stores.is_empty() {
        if publication.dry_run {
            preview("record nothing", "");
        }
        return Exit::Success;
    }
    if publication.target.foreign {
        console::warning("nothing is recorded, since the results are of code from outside this repository");
        return Exit::Success;
    }
    let passed = recordable(publication);
    let mut exit = Exit::Success;
    for store in stores {
        match store {
            StoreKind::History => exit = exit.and(report_step(to_history(publication, project, &passed))),
            StoreKind::Bucket if project.record.bucket.is_empty() => {
                exit = exit.and(report_step(Err(not_set_up("bucket"))))
            }
            StoreKind::Bucket => {
                for settings in &project.record.bucket {
                    exit = exit.and(report_step(bucket::record(publication, settings).await));
                }
            }
            _ => exit = exit.and(report_step(to_aws(publication, project, store, &passed).await)),
        }
    }
    exit
}

/// Returns the default stores. A push or a scheduled run of the files as they are goes to history and every store that
/// is set up.
fn default_stores(publication: &Publication, project: &Project) -> Vec<StoreKind> {
    let Publication { report, target, .. } = publication;
    let mut overrides =
        report.results.iter().map(|result| &result.overrides).chain(report.plan.map(|plan| &plan.overrides));
    if !target.is_routine()
        || publication.folders.is_empty()
        || overrides.any(|overrides| overrides.changes_measurement())
    {
        return Vec::new();
    }
    let set_up = [
        // A tag has no branch to be recorded under.
        (StoreKind::History, target.origin.branch.is_some()),
        (StoreKind::Bucket, !project.record.bucket.is_empty()),
        (StoreKind::Cloudwatch, project.record.cloudwatch.is_some()),
        (StoreKind::Dynamodb, project.record.dynamodb.is_some()),
    ];
    set_up.into_iter().filter_map(|(store, is_set_up)| is_set_up.then_some(store)).collect()
}

/// Returns the results that passed. A job checks out a bare commit, and so may not have known its branch.
fn recordable(publication: &Publication) -> Vec<BenchResult> {
    let on_branch = |result: &BenchResult| BenchResult {
        branch: result.branch.clone().or_else(|| publication.target.origin.branch.clone()),
        ..result.clone()
    };
    publication.report.results.iter().filter(|result| result.has_sound_metrics()).map(on_branch).collect()
}

fn not_set_up(key: &str) -> anyhow::Error {
    anyhow!("cannot record to `{key}`: `record.{key}` is not in the project file; set it up there")
}

fn to_history(publication: &Publication, project: &Project, results: &[BenchResult]) -> Result<()> {
    let failed = publication.report.results.len() - results.len();
    if failed > 0 {
        console::info(format!("History leaves out {} that did not pass.", text::count(failed, "result")));
    }
    if results.is_empty() {
        return Ok(());
    }
    let server_url = publication.actions.map(|actions| actions.server_url.as_str());
    let store = history::Store::open(publication.git, &project.history, server_url)?;
    if publication.dry_run {
        preview(format!("record {} to {}", text::count(results.len(), "result"), store.place()), "");
        return Ok(());
    }
    console::info(format!("Recorded {} to {}", store.record(results)?, store.place()));
    Ok(())
}

#[cfg(feature = "aws")]
async fn to_aws(
    publication: &Publication<'_>,
    project: &Project,
    store: StoreKind,
    results: &[BenchResult],
) -> Result<()> {
    use super::aws::{Batch, cloudwatch, dynamodb};

    let repository = publication.target.origin.repository.as_deref().unwrap_or_default();
    let batch = Batch { results, repository, plan: publication.report.plan };
    let (place, noun, recording) = if store == StoreKind::Cloudwatch {
        let settings = project.record.cloudwatch.as_ref().ok_or_else(|| not_set_up("cloudwatch"))?;
        let recording = futures_util::future::Either::Left(cloudwatch::record(settings, batch));
        (format!("the CloudWatch namespace {}", &*settings.namespace), "data point", recording)
    } else {
        let settings = project.record.dynamodb.as_ref().ok_or_else(|| not_set_up("dynamodb"))?;
        let recording = futures_util::future::Either::Right(dynamodb::record(settings, batch));
        (format!("the DynamoDB table {}", &*settings.table), "item", recording)
    };
    if publication.dry_run {
        preview(format!("record {} to {place}", text::count(results.len(), "result")), "");
        return Ok(());
    }
    let count = recording.await.with_context(|| format!("cannot record to {place}"))?;
    console::info(format!("Recorded {} to {place}", text::count(count, noun)));
    Ok(())
}

#[cfg(not(feature = "aws"))]
async fn to_aws(_: &Publication<'_>, _: &Project, store: StoreKind, _: &[BenchResult]) -> Result<()> {
    Err(anyhow!("this build has no AWS support; use a release, or build without `--no-default-features`"))
        .with_context(|| format!("cannot record to `{store:?}`").to_lowercase())
}
