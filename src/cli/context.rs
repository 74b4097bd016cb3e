//! What every command starts from.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use secrecy::SecretString;

use super::action;
use crate::{
    clients::{
        actions::{self, Actions},
        console, files,
        git::Git,
        workspace,
    },
    config::{project::Project, tree::Tree},
    job,
    model::{
        packed,
        plan::{MatrixEntry, Plan},
        text,
    },
    plan::{ResolvedPlan, accept::Sources},
    run::job_id::JobId,
};

/// Our own limit, the same as on an unpacked plan.
const MAX_PLAN_BYTES: u64 = 64 << 20;

pub struct Context {
    /// The repository's root; outside a repository, the current folder.
    pub root: PathBuf,
    /// git in `root`, with the token for GitHub's server.
    pub git: Git,
    /// Whether `root` is a repository's, or why git would not say.
    pub(super) repository: Result<bool>,
    pub actions: Option<Actions>,
    pub token: Option<SecretString>,
}

impl Context {
    pub fn from_env() -> Result<Self> {
        let token = ["INPUT_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"].into_iter().find_map(actions::variable);
        let token = token.inspect(|token| console::mask_locally(token)).map(|token| SecretString::from(token.trim()));
        let actions = Actions::from_env()?;
        let here = std::env::current_dir().context("the current folder is gone")?;
        let mut git = Git::new(&here);
        if let Some(actions) = &actions {
            // In the container action we are root, and the workspace is the runner's.
            git = git.with_setting("safe.directory", "*");
            if let Some(token) = &token {
                git = git.with_token(&actions.server_url, token);
            }
            if workspace::is_container_step() {
                git = action::ssh::adapt(git, token.is_some().then_some(&actions.server_url));
            }
        }
        let (root, repository) = match git.discover() {
            Ok(Some(root)) => (root, Ok(true)),
            other => (here, other.map(|_| false)),
        };
        Ok(Self { git: git.at(&root), root, repository, actions, token })
    }

    pub fn sources(&self) -> Sources<'_> {
        Sources { git: &self.git, actions: self.actions.as_ref(), token: self.token.as_ref() }
    }

    /// Returns the request to run `resolved`, or one `entry` of its matrix, with no flag given.
    pub fn request<'a>(
        &'a self,
        resolved: &'a ResolvedPlan,
        entry: Option<&MatrixEntry>,
        output: &'a Path,
    ) -> job::Request<'a> {
        let (git, actions, token) = (&self.git, self.actions.as_ref(), self.token.as_ref());
        let id = JobId::new(actions, entry, &self.root);
        job::Request {
            id,
            git,
            actions,
            token,
            resolved,
            output,
            detach: false,
            verbose: false,
            resume: false,
            task: None,
        }
    }

    /// Loads the project file, or the defaults where there is none.
    pub fn project(&self) -> Result<Project> {
        Ok(Project::load(&Tree::checkout(&self.git))?)
    }
}

/// Sets the outputs that `plan` and `runner start` share.
pub fn set_plan_outputs(context: &Context, plan: &Plan) -> Result<()> {
    let Some(run) = &context.actions else { return Ok(()) };
    let any = (!plan.matrix.include.is_empty()).to_string();
    let count = plan.benchmarks.iter().filter(|planned| planned.problem.is_none()).count();
    [
        ("matrix", serde_json::to_string(&plan.matrix)?),
        ("has-benchmarks", any.clone()),
        ("has_benchmarks", any),
        ("count", count.to_string()),
        ("attempt", run.workflow.attempt.to_string()),
        ("plan", plan.pack()?),
    ]
    .iter()
    .try_for_each(|(name, value)| actions::set_output(name, value))
}

/// Reads the plan that `--plan` gives: the `plan` output itself, or a file.
pub fn read_plan(argument: &str) -> Result<Plan> {
    if packed::is_packed(argument) || argument.trim_start().starts_with('{') {
        return Plan::parse(argument);
    }
    let bytes = files::read_limited(Path::new(argument), MAX_PLAN_BYTES).with_context(|| {
        format!("cannot read the plan `{argument:.80}`; pass the `plan` output, or a file from `plan --json`")
    })?;
    Plan::parse(&text::decode(&bytes))
}
