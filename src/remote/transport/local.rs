//! The transport to machines that share a file system with this one.

use std::{
    fs::{self, File, Permissions},
    io::{Read, Seek, SeekFrom},
    os::unix::fs::{PermissionsExt, lchown, symlink},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use nix::unistd::{Uid, User};
use walkdir::{DirEntry, WalkDir};

use super::{FolderState, Sources, Transport};
use crate::{
    clients::{console, files, git::checkout::ObjectFiles, slurm::Cluster},
    model::{result, text},
    remote::{
        job_folder::{self, JobFolder},
        spec::{self, JobOutcome},
    },
};

/// The most of the log that is passed on at once, so that a flood does not keep us from polling.
const MAX_LOG_PIECE_BYTES: u64 = 4 << 20;

pub struct SharedFileSystem {
    cluster: Cluster,
}

impl SharedFileSystem {
    pub fn new(user: Option<&str>) -> Result<Self> {
        Ok(Self { cluster: Cluster::as_user(user)? })
    }

    /// Whether the job runs as us. Only then may a file be linked, as a link shares its owner with the original.
    fn is_same_user(&self) -> bool {
        self.cluster.other_user().is_none()
    }
}

impl Transport for SharedFileSystem {
    fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    fn make_folder(&self, parent: Option<&Path>, name: &str, sources: &Sources) -> Result<JobFolder> {
        let parent = parent.map_or_else(job_folder::default_parent, |parent| Ok(parent.to_owned()))?;
        let cannot = || format!("cannot make the job's folder in {}; choose another `slurm.folder`", parent.display());
        let parent = fs::create_dir_all(&parent).and_then(|()| parent.canonicalize()).with_context(cannot)?;
        ensure!(
            !parent.starts_with(sources.git.folder().canonicalize()?),
            "the job's folder would be inside the checkout, at {}; choose a `slurm.folder` outside it",
            parent.display()
        );
        let (prefix, private) = (format!("{name}-"), Permissions::from_mode(0o700));
        let made = tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir_in(&parent);
        Ok(JobFolder(made.with_context(cannot)?.keep()))
    }

    fn send_head(&self, folder: &JobFolder, parent: Option<&Path>, sources: &Sources) -> Result<PathBuf> {
        let is_visible = parent.is_none() || folder.0.parent().is_some_and(|shared| sources.head.starts_with(shared));
        if self.is_same_user() && sources.is_head_stable && is_visible {
            return Ok(sources.head.to_owned());
        }
        copy_checkout(sources.head, &folder.head(), sources.results, self.is_same_user())?;
        Ok(folder.head())
    }

    fn send_base(&self, folder: &JobFolder, commit: &str, sources: &Sources) -> Result<()> {
        if let Some(base) = sources.base {
            return copy_checkout(base, &folder.base(), sources.results, self.is_same_user());
        }
        let objects = if self.is_same_user() { ObjectFiles::Linked } else { ObjectFiles::Copied };
        let checked_out = sources.git.check_out_into(commit, &folder.base(), objects);
        checked_out.with_context(|| format!("cannot check out {}", text::short_commit(commit)))
    }

    fn send_program(&self, folder: &JobFolder) -> Result<()> {
        let own = std::env::current_exe().context("cannot find this program")?;
        if !(self.is_same_user() && fs::hard_link(&own, folder.program()).is_ok()) {
            fs::copy(own, folder.program()).context("cannot copy this program for the job")?;
        }
        Ok(())
    }

    /// Not `files::write`, which would bring back a folder that has just been removed.
    fn write(&self, file: &Path, contents: &[u8]) -> Result<()> {
        let fresh = file.with_added_extension(rand::random::<u64>().to_string());
        fs::write(&fresh, contents)
            .and_then(|()| fs::set_permissions(&fresh, Permissions::from_mode(0o644)))
            .and_then(|()| fs::rename(&fresh, file))
            .with_context(|| format!("cannot write {}", file.display()))
    }

    fn hand_over(&self, folder: &JobFolder) -> Result<()> {
        self.cluster.other_user().map_or(Ok(()), |user| share_with(user, &folder.0))
    }

    fn state(&self, folder: &JobFolder) -> FolderState {
        // NFS remembers for a while that a file was missing, unless its folder is opened again.
        let _ = fs::read_dir(&folder.0).map(|mut entries| entries.next());
        FolderState { has_started: folder.log().exists(), has_outcome: folder.outcome().exists() }
    }

    /// Over NFS, only opening a file again shows its growth.
    fn read_log(&self, folder: &JobFolder, offset: u64) -> Vec<u8> {
        let mut piece = Vec::new();
        let _ = File::open(folder.log()).and_then(|mut file| {
            file.seek(SeekFrom::Start(offset))?;
            file.take(MAX_LOG_PIECE_BYTES).read_to_end(&mut piece)
        });
        piece
    }

    fn fetch(&self, folder: &JobFolder, id: &str, to: &Path) -> Result<Option<JobOutcome>> {
        let outcome = self.state(folder).has_outcome.then(|| spec::read(&folder.outcome())).transpose()?;
        copy_results(&folder.results().join(id), to, outcome.is_some())?;
        Ok(outcome)
    }

    fn remove(&self, folder: &JobFolder) -> Result<()> {
        match files::remove_folder(&folder.0) {
            Err(error) if folder.0.exists() => Err(error).context(format!("cannot remove {}", folder.0.display())),
            _ => Ok(()),
        }
    }
}

/// Copies a checkout as it stands, with what earlier steps built, but not `skipped` or git's credentials.
fn copy_checkout(from: &Path, to: &Path, skipped: &Path, may_link: bool) -> Result<()> {
    for entry in WalkDir::new(from).into_iter().filter_entry(|entry| entry.depth() == 0 || entry.path() != skipped) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(from)?;
        let target = to.join(relative);
        let is_gits = relative.iter().any(|part| part == ".git");
        let copied = if is_gits && entry.file_name() == "config" && entry.file_type().is_file() {
            fs::read(entry.path())
                .and_then(|text| fs::write(target, without_credentials(&String::from_utf8_lossy(&text))))
        } else {
            copy(&entry, &target, may_link)
        };
        copied.with_context(|| format!("cannot copy {} for the job", relative.display()))?;
    }
    Ok(())
}

fn copy(entry: &DirEntry, target: &Path, may_link: bool) -> std::io::Result<()> {
    let (source, metadata) = (entry.path(), entry.metadata()?);
    if metadata.is_dir() {
        fs::create_dir_all(target)?;
    } else if metadata.is_symlink() {
        symlink(fs::read_link(source)?, target)?;
    } else if metadata.is_file()
        && !(may_link && metadata.len() > files::MAX_COPY_BYTES && fs::hard_link(source, target).is_ok())
    {
        fs::copy(source, target)?;
        // Or `make` would build everything again.
        File::open(target)?.set_modified(metadata.modified()?)?;
    }
    Ok(())
}

/// Keeps the sections of git's configuration that it needs to read a repository. The others may hold a token.
fn without_credentials(config: &str) -> String {
    let mut is_kept = false;
    let keep = |line: &&str| {
        if line.trim_start().starts_with('[') {
            is_kept = matches!(line.trim(), "[core]" | "[extensions]");
        }
        is_kept
    };
    config.split_inclusive('\n').filter(keep).collect()
}

/// Lets `user` work in `folder`, through that user's group, and nobody else.
fn share_with(user: &User, folder: &Path) -> Result<()> {
    let owner = Uid::effective().is_root().then_some(user.uid.as_raw());
    // The folder itself comes last, so that the user cannot change what we are still walking through.
    for entry in WalkDir::new(folder).contents_first(true) {
        let entry = entry?;
        lchown(entry.path(), owner, Some(user.gid.as_raw())).with_context(|| {
            format!("cannot hand the job's folder to `{}`; the runner's user must be in that user's group", user.name)
        })?;
        if !entry.path_is_symlink() {
            let mode = entry.metadata()?.permissions().mode();
            let inherited = if entry.file_type().is_dir() { 0o2000 } else { 0 };
            fs::set_permissions(entry.path(), Permissions::from_mode(mode | (mode & 0o700) >> 3 | inherited))?;
        }
    }
    Ok(())
}

/// Copies a benchmark's files. Of a job that was cut short only the logs are masked, so only they are taken.
/// The job's own `result.json` stays behind, since Slurm's state may yet overrule it.
pub fn copy_results(from: &Path, to: &Path, is_whole: bool) -> Result<()> {
    let is_log = |path: &Path| {
        path.extension().is_some_and(|kind| kind == "log")
            && path.parent().is_some_and(|folder| ["", "base", "base-harness"].map(Path::new).contains(&folder))
    };
    for entry in WalkDir::new(from).follow_root_links(false).into_iter().filter(|_| from.exists()) {
        let entry = entry?;
        let relative = entry.path().strip_prefix(from)?;
        if entry.file_type().is_file() && (is_whole || is_log(relative)) && relative != Path::new(result::FILE_NAME) {
            let target = to.join(relative);
            fs::create_dir_all(target.parent().unwrap_or(to))?;
            copy_masked(entry.path(), &target).with_context(|| format!("cannot bring back {}", relative.display()))?;
        }
    }
    Ok(())
}

/// The worker masked the benchmark's secrets. Ours it does not know, though a script may come across one.
fn copy_masked(from: &Path, to: &Path) -> std::io::Result<()> {
    let (mut source, mut copy) = (File::open(from)?, File::create(to)?);
    console::copy_masked(&mut source, &mut copy)?;
    copy.set_permissions(source.metadata()?.permissions())
}
