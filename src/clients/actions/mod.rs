//! GitHub Actions: the job's environment, its event, and the files through which a step answers.

pub mod commands;
pub mod event;

use std::{fs::OpenOptions, io::Write, path::Path};

use anyhow::{Context, Result};

use self::event::Event;
use super::console;
use crate::model::{result::Workflow, text};

const SUMMARY: &str = "GITHUB_STEP_SUMMARY";

/// GitHub drops a step's whole summary above 1 MiB. The rest is for the runner's own masking, which can lengthen it.
const MAX_SUMMARY_BYTES: u64 = 1_000_000;

/// The workflow run that we are part of.
#[derive(Debug, Clone, Default)]
pub struct Actions {
    /// `owner/name`
    pub repository: String,
    pub server_url: String,
    pub api_url: String,
    pub workflow_name: String,
    pub job: String,
    pub workflow: Workflow,
    pub sha: Option<String>,
    /// Such as `refs/heads/main`.
    pub git_ref: Option<String>,
    pub event: Event,
}

/// Reads an environment variable. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

pub fn is_running() -> bool {
    variable("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

impl Actions {
    /// Reads the run from the environment. Returns `None` outside Actions.
    pub fn from_env() -> Result<Option<Self>> {
        if !is_running() && variable("GITHUB_EVENT_NAME").is_none() {
            return Ok(None);
        }
        let mut event = match variable("GITHUB_EVENT_PATH") {
            Some(path) => read_event(Path::new(&path)).with_context(|| format!("cannot read the event in {path}"))?,
            None => Event::default(),
        };
        event.name = variable("GITHUB_EVENT_NAME").unwrap_or_default();
        let url = |name, default: &str| variable(name).as_deref().unwrap_or(default).trim_end_matches('/').to_owned();
        Ok(Some(Self {
            repository: variable("GITHUB_REPOSITORY").unwrap_or_default(),
            server_url: url("GITHUB_SERVER_URL", "https://github.com"),
            api_url: url("GITHUB_API_URL", "https://api.github.com"),
            workflow_name: variable("GITHUB_WORKFLOW").unwrap_or_default(),
            job: variable("GITHUB_JOB").unwrap_or_default(),
            workflow: Workflow {
                run: variable("GITHUB_RUN_ID").and_then(|id| id.parse().ok()).unwrap_or(0),
                attempt: variable("GITHUB_RUN_ATTEMPT").and_then(|attempt| attempt.parse().ok()).unwrap_or(1),
            },
            sha: variable("GITHUB_SHA"),
            git_ref: variable("GITHUB_REF"),
            event,
        }))
    }

    /// Returns the branch that the run is for, if it is for one.
    pub fn branch(&self) -> Option<&str> {
        self.git_ref.as_deref()?.strip_prefix("refs/heads/")
    }

    /// Returns the pull request that a merge queue tests, whose branch is `gh-readonly-queue/BASE/pr-NUMBER-COMMIT`.
    pub fn queued_pull_request(&self) -> Option<u64> {
        let branch = self.event.merge_group.as_ref().map(|group| &group.head_ref).filter(|name| !name.is_empty());
        let (_, queued) = branch.or(self.git_ref.as_ref())?.split_once("gh-readonly-queue/")?;
        queued.rsplit_once("/pr-")?.1.split('-').next()?.parse().ok()
    }

    pub fn run_url(&self) -> String {
        format!("{}/{}/actions/runs/{}", self.server_url, self.repository, self.workflow.run)
    }
}

fn read_event(path: &Path) -> Result<Event> {
    Ok(serde_json::from_str(&text::decode(&std::fs::read(path)?))?)
}

/// Sets one of the step's outputs. Outside Actions it does nothing.
pub fn set_output(name: &str, value: &str) -> Result<()> {
    append("GITHUB_OUTPUT", &commands::record(name, value))
}

/// Adds Markdown to the step's summary, or as many of its lines as fit. Outside Actions it does nothing.
pub fn add_summary(markdown: &str) -> Result<()> {
    let (text, room) = (console::masker().mask(markdown).into_owned(), room_in_summary());
    if text.len() <= room || variable(SUMMARY).is_none() {
        return append(SUMMARY, &format!("{text}\n"));
    }
    console::warning("the step's summary is cut short, since GitHub shows none above 1 MiB");
    let start = &text[..text.floor_char_boundary(room)];
    append(SUMMARY, &start[..start.rfind('\n').map_or(0, |end| end + 1)])
}

/// Returns how many more bytes the step's summary can take.
pub fn room_in_summary() -> usize {
    let written = variable(SUMMARY).and_then(|path| std::fs::metadata(path).ok()).map_or(0, |file| file.len());
    MAX_SUMMARY_BYTES.saturating_sub(written) as usize
}

fn append(file_variable: &str, text: &str) -> Result<()> {
    let Some(path) = variable(file_variable) else { return Ok(()) };
    OpenOptions::new()
        .append(true)
        .create(true)
        .open(&path)
        .and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write to {file_variable} ({path})"))
}
