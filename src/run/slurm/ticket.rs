//! The submitting side's record of a job. It is kept in the user's home, where no checkout wipes it.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    copy,
    order::{self, JobFolder, Order},
};
use crate::{
    clients::{
        actions::{self, Actions},
        console,
        slurm::Cluster,
    },
    model::duration::HumanDuration,
};

/// How long after its limits a job's files are left alone.
const GRACE: Duration = Duration::from_secs(24 * 3600);

/// A later release may collect it, so a new field of it or of its [`Order`] needs a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Ticket {
    /// Slurm's.
    pub id: u64,
    pub name: String,
    pub user: Option<String>,
    pub folder: JobFolder,
    /// See [`repository`].
    pub repository: String,
    pub submitted: Timestamp,
    pub queue_limit: HumanDuration,
    pub time_limit: HumanDuration,
    pub order: Order,
}

/// Whose jobs they are: the repository's in a workflow, and elsewhere the checkout's.
pub fn repository(actions: Option<&Actions>, root: &Path) -> String {
    actions.map_or_else(|| root.to_string_lossy().into_owned(), |actions| actions.repository.clone())
}

/// It holds the tickets, and by default the jobs' folders.
pub fn home() -> Result<PathBuf> {
    let state = actions::variable("XDG_STATE_HOME").map(PathBuf::from).filter(|state| state.is_absolute());
    let state = state.or_else(|| Some(std::env::home_dir()?.join(".local/state"))).context("`HOME` is not set")?;
    Ok(state.join("bench-action/slurm"))
}

impl Ticket {
    /// Oldest first.
    pub fn all() -> Vec<Self> {
        let files = home().into_iter().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
        let read = |path: PathBuf| order::read(&path).map_err(|error| console::warning(format!("{error:#}"))).ok();
        let mut all: Vec<Self> =
            files.filter(|path| path.extension().is_some_and(|kind| kind == "json")).filter_map(read).collect();
        all.sort_by_key(|ticket| ticket.submitted);
        all
    }

    pub fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.submitted).try_into().unwrap_or_default()
    }

    /// Whether its run was killed, and its job is long over.
    pub fn is_abandoned(&self) -> bool {
        !self.order.is_detached && self.age() > self.queue_limit.0 + self.time_limit.0 + GRACE
    }

    pub fn cluster(&self) -> Result<Cluster> {
        Cluster::as_user(self.user.as_deref())
    }

    pub fn keep(&self) -> Result<()> {
        order::write(&self.path()?, self)
    }

    /// Removes the job's folder, and then the ticket, so that what is interrupted can be done again.
    pub fn discard(&self) {
        let folder = &self.folder.0;
        if let Some(error) = copy::remove(folder).err().filter(|_| folder.exists()) {
            console::warning(format!("cannot remove {}: {error}", folder.display()));
            // A later run tries again. A detached job's ticket would instead be collected twice.
            if !self.order.is_detached {
                return;
            }
        }
        let _ = self.path().map(fs::remove_file);
    }

    fn path(&self) -> Result<PathBuf> {
        Ok(home()?.join(self.folder.0.file_name().unwrap_or_default()).with_added_extension("json"))
    }
}
