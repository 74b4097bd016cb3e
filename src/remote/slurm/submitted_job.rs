//! The submitting side's record of a job, its ticket. It is kept in the user's home, where no checkout wipes it.

use std::{fs, path::PathBuf, time::Duration};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    clients::console,
    model::duration::HumanDuration,
    remote::{
        job_folder::{self, JobFolder},
        spec::{self, JobSpec},
        transport::{self, Transport},
    },
};

/// How long after its limits a job's files are left alone.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// A later release may collect it, so a new field of it or of its [`JobSpec`] needs a default.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SubmittedJob {
    /// Slurm's.
    pub id: u64,
    pub name: String,
    pub user: Option<String>,
    pub folder: JobFolder,
    /// Whose job it is: the repository's in a workflow, and elsewhere the checkout's.
    pub repository: String,
    pub submitted: Timestamp,
    pub queue_limit: HumanDuration,
    pub time_limit: HumanDuration,
    #[serde(rename = "order")]
    pub spec: JobSpec,
}

impl SubmittedJob {
    /// Returns every job that is noted, oldest first.
    pub fn all() -> Vec<Self> {
        let files = job_folder::default_parent()
            .into_iter()
            .flat_map(fs::read_dir)
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let read = |path: PathBuf| spec::read(&path).map_err(|error| console::warning(format!("{error:#}"))).ok();
        let mut all: Vec<Self> =
            files.filter(|path| path.extension().is_some_and(|kind| kind == "json")).filter_map(read).collect();
        all.sort_by_key(|job| job.submitted);
        all
    }

    pub fn age(&self) -> Duration {
        Timestamp::now().duration_since(self.submitted).try_into().unwrap_or_default()
    }

    /// Whether its run was killed, and its job is long over.
    pub fn is_abandoned(&self) -> bool {
        !self.spec.is_detached && self.age() > self.queue_limit.0 + self.time_limit.0 + ABANDONED_AFTER
    }

    pub fn transport(&self) -> Result<Box<dyn Transport>> {
        transport::connect(self.user.as_deref())
    }

    pub async fn cancel(&self) -> Result<()> {
        self.transport()?.cluster().cancel(self.id, &self.name).await
    }

    pub fn save(&self) -> Result<()> {
        spec::write(&self.path()?, self)
    }

    /// Removes the job's folder, and then the ticket, so that what is interrupted can be done again.
    pub fn discard(&self) {
        // The job's user may be gone by now, and removing needs none.
        if let Err(error) = transport::connect(None).and_then(|transport| transport.remove(&self.folder)) {
            console::warning(format!("{error:#}"));
            // A later run tries again. A detached job's ticket would instead be collected twice.
            if !self.spec.is_detached {
                return;
            }
        }
        let _ = self.path().map(fs::remove_file);
    }

    fn path(&self) -> Result<PathBuf> {
        Ok(job_folder::default_parent()?
            .join(self.folder.0.file_name().unwrap_or_default())
            .with_added_extension("json"))
    }
}
