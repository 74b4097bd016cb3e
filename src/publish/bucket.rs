//! Copies of the results folder in S3, Google Cloud Storage or another folder.

use std::{path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{
    Attribute, Attributes, ClientConfigKey, ObjectStore, RetryConfig, aws::AmazonS3ConfigKey, buffered::BufWriter,
    gcp::GoogleConfigKey, local::LocalFileSystem, path::Path as Key,
};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Publication, files, preview};
use crate::{
    clients::{
        buckets::{google_from_env, s3_from_env},
        console, workspace,
    },
    config::record::{Bucket, Location},
    model::{
        error::OrServiceError,
        result::FILE_NAME,
        secrets::{Masker, StreamMasker},
        text,
    },
};

/// Our choices, which bound the memory of an upload.
const MAX_CONCURRENT_UPLOADS: usize = 8;
const CHUNK_BYTES: usize = 256 << 10;

/// Our choice for one request, which carries at most 10 MiB.
const TIMEOUT: &str = "120s";

pub async fn record(publication: &Publication<'_>, bucket: &Bucket) -> Result<()> {
    let root = publication.git.folder();
    if let Location::Folder(folder) = &bucket.url {
        workspace::ensure_shared(&root.join(folder)).context("cannot record to `record.bucket`")?;
    }
    let all = files::all(publication)?;
    let (files, below) = match &bucket.files[..] {
        [] => (all, format!("/{}", run_folder(publication))),
        patterns => {
            let (chosen, unmatched) = files::chosen(&all, patterns, root);
            for pattern in unmatched {
                console::warning(format!("no file matches `{pattern}`, so none is copied to {}", bucket.url));
            }
            (chosen, String::new())
        }
    };
    let what = format!("{} to {}{below}", text::count(files.len(), "file"), bucket.url);
    if publication.dry_run {
        preview(format!("copy {what}"), &files.keys().map(String::as_str).collect::<Vec<_>>().join("\n"));
        return Ok(());
    }
    let copy_all = async {
        let (store, prefix) = open(&bucket.url, root, publication.folder)?;
        let copy_one = async |(name, path): (&String, &std::path::PathBuf)| {
            let writer = BufWriter::new(store.clone(), key(&format!("{prefix}{below}/{name}"))).with_max_concurrency(2);
            let writer = match bucket.url {
                // A folder has nowhere to keep a media type.
                Location::Folder(_) => writer,
                _ => writer.with_attributes(Attributes::from_iter([(Attribute::ContentType, files::media_type(name))])),
            };
            copy(path, writer).await.with_context(|| name.clone())
        };
        stream::iter(&files)
            .map(copy_one)
            .buffer_unordered(MAX_CONCURRENT_UPLOADS)
            .try_collect::<()>()
            .await
            .or_service_error()
    };
    copy_all.await.with_context(|| format!("cannot copy {what}"))?;
    console::info(format!("Copied {what}"));
    Ok(())
}

/// Returns `<commit>/<run>-<attempt>`; outside Actions, the time of the first result stands for the run.
fn run_folder(publication: &Publication) -> String {
    let Publication { report, target, .. } = publication;
    let started = report.results.iter().map(|result| result.started).filter(|started| started.as_second() > 0).min();
    let run = match target.run {
        0 => started.unwrap_or(target.origin.time).strftime("%Y%m%dT%H%M%SZ").to_string(),
        run => format!("{run}-{}", target.attempt),
    };
    format!("{}/{run}", report.commit().unwrap_or("no-commit"))
}

/// Returns `path` as it is, or percent-encoded if a part of it, such as `..`, could mean something else.
fn key(path: &str) -> Key {
    Key::parse(path).unwrap_or_else(|_| Key::from(path))
}

async fn copy(path: &Path, mut writer: BufWriter) -> Result<()> {
    let mut file = tokio::fs::File::open(path).await?;
    // A result was masked string by string as it was written. Masking its bytes could break its JSON.
    let mut masker = StreamMasker::new(if path.ends_with(FILE_NAME) { Masker::default() } else { console::masker() });
    let mut piece = vec![0; CHUNK_BYTES];
    let written: std::io::Result<()> = async {
        while let length @ 1.. = file.read(&mut piece).await? {
            writer.write_all(&masker.push(&piece[..length])).await?;
        }
        writer.write_all(&masker.finish()).await
    }
    .await;
    if written.is_err() {
        // The parts of an unfinished upload are billed until they are removed.
        writer.abort().await.ok();
    }
    written?;
    Ok(writer.shutdown().await?)
}

fn open<'a>(location: &'a Location, root: &Path, results: &Path) -> Result<(Arc<dyn ObjectStore>, &'a str)> {
    let retry = RetryConfig { max_retries: 4, retry_timeout: Duration::from_secs(120), ..RetryConfig::default() };
    match location {
        Location::S3 { bucket, prefix } => {
            let builder = s3_from_env()?.with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT);
            Ok((Arc::new(builder.with_bucket_name(bucket).with_retry(retry).build()?), prefix))
        }
        Location::Google { bucket, prefix } => {
            let builder = google_from_env().with_config(GoogleConfigKey::Client(ClientConfigKey::Timeout), TIMEOUT);
            let store = builder.with_bucket_name(bucket).with_retry(retry).build();
            Ok((
                Arc::new(store.context("cannot use Google's credentials; put an access token in GOOGLE_BEARER_TOKEN")?),
                prefix,
            ))
        }
        Location::Folder(path) => {
            let path = root.join(path);
            std::fs::create_dir_all(&path).or_service_error()?;
            let is_inside = results
                .canonicalize()
                .is_ok_and(|results| path.canonicalize().is_ok_and(|path| path.starts_with(results)));
            ensure!(!is_inside, "it is inside the results folder, and would be copied into itself; choose another");
            Ok((Arc::new(LocalFileSystem::new_with_prefix(path)?), ""))
        }
    }
}
