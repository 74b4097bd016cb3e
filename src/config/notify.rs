//! The `notify` key of the project file.

use lettre::message::Mailbox;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    patterns::Pattern,
    values::{EnvName, Size},
};
use crate::model::shorthand::List;

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Notify {
    /// One issue for each workflow and branch, open while its benchmarks fail.
    pub issue: Option<Issue>,
    /// A message through a Slack incoming webhook.
    pub slack: Option<Slack>,
    /// A message through an SMTP server.
    pub email: Option<Email>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum On {
    /// Each run in which a benchmark fails or regresses.
    #[default]
    Failure,
    /// A run whose failing benchmarks are not those of the run before, recovery included.
    Change,
    /// Each run.
    Always,
}

/// An event that starts a workflow.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Push,
    Schedule,
    WorkflowDispatch,
    RepositoryDispatch,
    WorkflowRun,
    Release,
    MergeGroup,
    PullRequest,
    PullRequestTarget,
    IssueComment,
}

impl Event {
    /// Returns whether the event called `name` is one of `events`, or where there are none, a push or a schedule.
    pub fn is_among(name: &str, events: &[Self]) -> bool {
        let events = if events.is_empty() { &[Self::Push, Self::Schedule] } else { events };
        Self::deserialize(serde_json::Value::from(name)).is_ok_and(|event| events.contains(&event))
    }
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Issue {
    /// When to write. With `always` the issue stays open and shows the latest run.
    pub on: On,
    /// The events whose runs are told of. By default `push` and `schedule`.
    pub events: List<Event>,
    /// The labels of a new issue.
    pub labels: List<String>,
    /// Who a new issue is assigned to.
    pub assignees: List<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Slack {
    /// When to write.
    pub on: On,
    /// The events whose runs are told of. By default `push` and `schedule`.
    pub events: List<Event>,
    /// The variable that holds the webhook's URL. By default `SLACK_WEBHOOK_URL`.
    pub webhook_env: Option<EnvName>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Email {
    /// When to write.
    #[serde(default)]
    pub on: On,
    /// The events whose runs are told of. By default `push` and `schedule`.
    #[serde(default)]
    pub events: List<Event>,
    /// The recipients.
    pub to: List<Address>,
    /// The sender. By default the variable `SMTP_FROM`, else the login if it is an address, else the first recipient.
    pub from: Option<Address>,
    /// The SMTP server. By default the variable `SMTP_HOST`.
    pub host: Option<String>,
    /// Its port. By default the variable `SMTP_PORT`, else the usual one for `tls`.
    pub port: Option<u16>,
    /// How the connection is encrypted. By default `implicit` on port 465, and `starttls` on any other.
    pub tls: Option<Tls>,
    /// The variable that holds the login. By default `SMTP_USERNAME`.
    pub username_env: Option<EnvName>,
    /// The variable that holds the password. By default `SMTP_PASSWORD`.
    pub password_env: Option<EnvName>,
    /// Files to attach, from the results folder or else the repository.
    #[serde(default)]
    pub attach: List<Pattern>,
    /// The most that the attachments may take together. By default 7 MB.
    pub max_size: Option<Size>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Tls {
    /// TLS from the first byte, usually on port 465.
    Implicit,
    /// An upgrade that the server must offer, usually on port 587.
    Starttls,
    /// No encryption, and so no login: for a relay on your own network.
    None,
}

/// `perf@example.com`, or `Performance <perf@example.com>`.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Address(pub Mailbox);

impl TryFrom<String> for Address {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let wrong =
            || format!("`{text}` is not one e-mail address; write it like `perf@example.com`, and several as a list");
        text.trim().parse().map(Self).map_err(|_| wrong())
    }
}

impl Slack {
    pub fn webhook_variable(&self) -> &str {
        self.webhook_env.as_deref().unwrap_or("SLACK_WEBHOOK_URL")
    }
}

impl Email {
    pub fn username_variable(&self) -> &str {
        self.username_env.as_deref().unwrap_or("SMTP_USERNAME")
    }

    pub fn password_variable(&self) -> &str {
        self.password_env.as_deref().unwrap_or("SMTP_PASSWORD")
    }
}
