//! Copies the manifest's files out of an image, without running it.

use std::{
    collections::HashMap,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use bollard::query_parameters::DownloadFromContainerOptions;
use futures_util::TryStreamExt;
use tar::{Archive, EntryType};

use crate::{
    clients::{
        console,
        docker::{Engine, engine_error, is_not_found},
        files,
    },
    config::image::PathInImage,
};

/// Our own limit on one path of the manifest, which is held in memory.
const MAX_BYTES: usize = 64 << 20;
/// Our own limit, which ends a cycle of symbolic links.
const MAX_LINK_HOPS: usize = 16;

/// Returns where `path` goes below the manifest's folder: under its own name, or its whole path if another shares that
/// name.
pub fn destination<'a>(path: &'a PathInImage, all: &[PathInImage]) -> &'a Path {
    let name = Path::new(&path.0).file_name().unwrap_or_default();
    let is_shared = all.iter().any(|other| other != path && Path::new(&other.0).file_name() == Some(name));
    if is_shared { Path::new(path.0.trim_start_matches('/')) } else { Path::new(name) }
}

/// Copies the file or folder `path` of `container` to `to`.
pub async fn copy(engine: &Engine, container: &str, path: &str, to: &Path) -> Result<()> {
    let mut path = PathBuf::from(path);
    for _ in 0..MAX_LINK_HOPS {
        match unpack(&download(engine, container, &path).await?, to)? {
            Some(target) => path = path.with_file_name("").join(target),
            None => return Ok(()),
        }
    }
    bail!("its symbolic links go round in a circle")
}

async fn download(engine: &Engine, container: &str, path: &Path) -> Result<Vec<u8>> {
    let options = DownloadFromContainerOptions { path: path.to_string_lossy().into_owned() };
    let mut pieces = std::pin::pin!(engine.api.download_from_container(container, Some(options)));
    let mut archive = Vec::new();
    loop {
        match pieces.try_next().await {
            Ok(Some(piece)) => archive.extend_from_slice(&piece),
            Ok(None) => return Ok(archive),
            Err(error) if is_not_found(&error) => bail!("the image has no {}", path.display()),
            Err(error) => return Err(engine_error(error)),
        }
        ensure!(archive.len() <= MAX_BYTES, "it is larger than the limit of {} MiB", MAX_BYTES >> 20);
    }
}

/// Writes the archive's plain files, and nothing that could lead out of `to`. If it is just a link, returns its target.
fn unpack(archive: &[u8], to: &Path) -> Result<Option<PathBuf>> {
    let masker = console::masker();
    let mut copied = HashMap::new();
    for entry in Archive::new(archive).entries()? {
        let mut entry = entry?;
        let name = files::normalize(&entry.path()?).context("the engine sent a path that leads out of it")?;
        let below: PathBuf = name.components().skip(1).collect();
        let is_top = below.as_os_str().is_empty();
        let place = if is_top { to.to_owned() } else { to.join(below) };
        match (entry.header().entry_type(), entry.link_name()?.map(|target| target.into_owned())) {
            (EntryType::Symlink, target) if is_top => return Ok(target),
            (EntryType::Link, Some(first)) => {
                copied.get(&first).map(|first| files::write(&place, std::fs::read(first)?)).transpose()?;
            }
            (EntryType::Regular, _) => {
                let mut bytes = Vec::new();
                entry.read_to_end(&mut bytes)?;
                files::write(&place, masker.mask_bytes(&bytes))?;
                copied.insert(name, place);
            }
            _ => {}
        }
    }
    ensure!(!copied.is_empty(), "it holds no plain file");
    Ok(None)
}
