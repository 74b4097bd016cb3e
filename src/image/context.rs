//! The build context: a folder less what `.dockerignore` names, as a tar stream.

use std::{
    fs,
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context as _, Result, ensure};
use bytes::Bytes;
use futures_util::{Stream, stream};
use tar::{Builder, Header, HeaderMode};
use tokio::{sync::mpsc, task::JoinHandle};
use walkdir::WalkDir;

use super::ignore::Ignore;
use crate::{clients::files, config::image::Image, model::text};

const IGNORE_FILE: &str = ".dockerignore";
/// The name of a Dockerfile that is not among the context's own files.
const EXTRA_DOCKERFILE: &str = ".bench-action.Dockerfile";
/// Our own limit on a Dockerfile or an ignore file, which are held in memory.
const MAX_TEXT_BYTES: u64 = 16 << 20;

pub struct BuildContext {
    folder: PathBuf,
    ignore: Ignore,
    /// A folder that is left out whatever `ignore` says.
    results: Option<PathBuf>,
    /// The Dockerfile's name in the stream.
    pub dockerfile_name: String,
    pub dockerfile: String,
}

impl BuildContext {
    /// Finds the context, its Dockerfile and its ignore rules. `results` must exist. It is left out, or else each
    /// build's log would change the next one's context.
    pub fn open(root: &Path, settings: &Image, results: &Path) -> Result<Self> {
        let context = Path::new(settings.context.as_deref().unwrap_or_default());
        let folder = files::resolve_inside(root, context)?.canonicalize().ok().filter(|folder| folder.is_dir());
        let folder =
            folder.with_context(|| format!("there is no folder `{}`; check `image.context`", context.display()))?;
        let name = settings.dockerfile.as_deref().map_or_else(|| context.join("Dockerfile"), PathBuf::from);
        let path = files::resolve_inside(root, &name)?;
        ensure!(
            path.is_file(),
            "there is no `{}`; set `image.context` or `image.dockerfile`, both from the repository's root, \
             or name an image that is built already with `--image`",
            name.display()
        );
        let ignore_files = [path.with_added_extension("dockerignore"), folder.join(IGNORE_FILE)];
        let ignore = match ignore_files.iter().find(|file| file.exists()) {
            Some(file) => {
                Ignore::parse(&text::decode(&read(file)?)).with_context(|| format!("in {}", file.display()))?
            }
            None => Ignore::default(),
        };
        let bytes = read(&path)?;
        let dockerfile = text::decode(&bytes).into_owned();
        let real = path.canonicalize()?;
        let own_name = real.strip_prefix(&folder).ok().and_then(Path::to_str);
        // The engine reads only UTF-8.
        let own_name =
            own_name.filter(|name| !ignore.excludes(name) && str::from_utf8(&bytes).is_ok() && !bytes.contains(&0));
        let dockerfile_name = own_name.unwrap_or(EXTRA_DOCKERFILE).to_owned();
        Ok(Self { folder, ignore, results: results.canonicalize().ok(), dockerfile_name, dockerfile })
    }

    /// Packs as the stream is read, so that a context of any size needs neither memory nor disk.
    ///
    /// The task says why a stream ended in an error. It ends without one if the stream is dropped.
    pub fn stream(self) -> (impl Stream<Item = io::Result<Bytes>>, JoinHandle<Result<()>>) {
        let (sender, mut receiver) = mpsc::channel(4);
        let packing = tokio::task::spawn_blocking(move || {
            let mut archive = Builder::new(BufWriter::with_capacity(256 << 10, Pipe(sender.clone())));
            let packed = self.pack(&mut archive);
            // This goes before the archive's end, which dropping it writes: the engine must not build from a part.
            if packed.is_err() && sender.blocking_send(Err(io::Error::other("the context is not whole"))).is_err() {
                return Ok(());
            }
            packed
        });
        (stream::poll_fn(move |waker| receiver.poll_recv(waker)), packing)
    }

    fn pack(&self, archive: &mut Builder<impl Write>) -> Result<()> {
        let has_extra_dockerfile = self.dockerfile_name == EXTRA_DOCKERFILE;
        let name_of = |path: &Path| path.strip_prefix(&self.folder).unwrap_or(path).to_owned();
        let walk = WalkDir::new(&self.folder).min_depth(1).sort_by_file_name().into_iter().filter_entry(|entry| {
            let name = name_of(entry.path());
            let name = name.to_string_lossy();
            let is_wanted =
                !self.ignore.excludes(&name) || entry.file_type().is_dir() && self.ignore.may_keep_below(&name);
            is_wanted && Some(entry.path()) != self.results.as_deref() && !(has_extra_dockerfile && name == IGNORE_FILE)
        });
        for entry in walk {
            let entry = entry.context("cannot list the build context")?;
            let name = name_of(entry.path());
            if !self.ignore.excludes(&name.to_string_lossy()) {
                append(archive, entry.path(), &name).with_context(|| {
                    format!("cannot add {} to the build context; fix it, or name it in {IGNORE_FILE}", name.display())
                })?;
            }
        }
        if has_extra_dockerfile {
            // The engine removes these two once it has read them, provided that they are ignored.
            for (name, text) in
                [(EXTRA_DOCKERFILE, &self.dockerfile), (IGNORE_FILE, &format!("{EXTRA_DOCKERFILE}\n{IGNORE_FILE}\n"))]
            {
                let mut header = Header::new_gnu();
                header.set_mode(0o644);
                header.set_size(text.len() as u64);
                archive.append_data(&mut header, name, text.as_bytes())?;
            }
        }
        archive.finish()?;
        Ok(archive.get_mut().flush()?)
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    files::read_limited(path, MAX_TEXT_BYTES).with_context(|| format!("cannot read {}", path.display()))
}

/// Adds a file, folder or link as root's, as `docker build` does. Sockets and the like are passed over.
fn append(archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(path)?;
    let mut header = Header::new_gnu();
    header.set_metadata_in_mode(&found, HeaderMode::Complete);
    header.set_uid(0);
    header.set_gid(0);
    match found.file_type() {
        kind if kind.is_symlink() => archive.append_link(&mut header, name, fs::read_link(path)?),
        kind if kind.is_dir() => archive.append_data(&mut header, name, io::empty()),
        kind if kind.is_file() => {
            archive.append_data(&mut header, name, io::Read::take(fs::File::open(path)?, found.len()))
        }
        _ => Ok(()),
    }
}

struct Pipe(mpsc::Sender<io::Result<Bytes>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.blocking_send(Ok(Bytes::copy_from_slice(bytes))).map_err(|_| io::ErrorKind::BrokenPipe)?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
