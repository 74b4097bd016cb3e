//! The issue, the Slack message and the e-mail.

use minijinja::{Value, context, value::Serde};
use serde::Serialize;

use super::{Report, escape, markdown::MAX_COMMENT_BYTES, render, view};

/// Slack refuses a section above 3,000 characters.
const MAX_SLACK_BYTES: usize = 3000;
/// Our choice: what a chat message shows at a glance.
const MAX_SLACK_ROWS: usize = 10;

/// Gmail clips a message above about 100 kB.
const MAX_EMAIL_BYTES: usize = 90_000;
/// Our choice: where fitting starts. Rows are dropped until the message fits.
const MAX_EMAIL_ROWS: usize = 200;

/// Our choice: a longer list of suspects is better read on GitHub.
const MAX_COMMITS: usize = 30;

/// Our choice of how much of an issue's body is kept free for the ids in its marker.
pub const MAX_MARKER_ID_BYTES: usize = 15_000;

/// What a message says beyond the report itself.
#[derive(Debug, Clone, Default, Serialize)]
pub struct MessageDetails {
    /// The run before failed, and this one does not.
    pub recovered: bool,
    /// What failed in the run before no longer does, but was not shown to be fixed.
    pub unproven: bool,
    /// What failed in the run before was not fixed, but accepted.
    pub accepted: bool,
    /// The ids of the benchmarks that failed when they last ran, and did not run now.
    pub still_failing: Vec<String>,
    pub since: Option<CommitsSincePass>,
    /// The issue stays open whatever the outcome.
    pub stays_open: bool,
    pub unattached: Vec<Unattached>,
}

/// What happened after the last good run.
#[derive(Debug, Clone, Default, Serialize)]
pub struct CommitsSincePass {
    commit: String,
    /// Absent if GitHub could not tell.
    count: Option<usize>,
    /// Each commit's id and subject, newest first.
    commits: Vec<(String, String)>,
}

impl CommitsSincePass {
    /// Summarises `commits`, which holds ids and messages, oldest first.
    pub fn new(commit: String, count: Option<usize>, commits: Vec<(String, String)>) -> Self {
        let subject =
            |(id, message): (String, String)| (id, escape::line(message.lines().next().unwrap_or_default(), 120));
        Self { commit, count, commits: commits.into_iter().rev().take(MAX_COMMITS).map(subject).collect() }
    }
}

/// A file that the e-mail was to carry.
#[derive(Debug, Clone, Serialize)]
pub struct Unattached {
    pub name: String,
    pub why: UnattachedReason,
}

#[derive(Debug, Clone, Copy, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum UnattachedReason {
    Missing,
    TooLarge,
    Unreadable,
}

/// A report with its news, ready to be put in any words.
pub struct Message<'a> {
    pub report: &'a Report<'a>,
    pub news: MessageDetails,
}

impl<'a> Message<'a> {
    pub fn of(report: &'a Report<'a>) -> Self {
        Self { report, news: MessageDetails::default() }
    }

    fn context(&self, max_items: usize) -> Value {
        context! { news => Serde(&self.news), place => "comment", ..view::of(self.report, max_items) }
    }

    fn fitted(&self, template: &str, limit: usize, max_items: usize) -> String {
        let subject = self.subject();
        render::fitted(limit, max_items, |max_items| {
            render::built_in(template, context! { subject => &subject, ..self.context(max_items) })
        })
    }

    fn line(&self, template: &str) -> String {
        escape::line(render::built_in(template, self.context(1)).trim_end(), 200)
    }

    /// Renders the outcome in one line of plain text.
    pub fn subject(&self) -> String {
        self.line("subject.txt")
    }

    /// Renders the outcome and what needs attention, in plain text.
    pub fn text(&self) -> String {
        self.fitted("message.txt", MAX_EMAIL_BYTES, MAX_EMAIL_ROWS)
    }

    pub fn html(&self) -> String {
        self.fitted("message.html", MAX_EMAIL_BYTES, MAX_EMAIL_ROWS)
    }

    /// Renders the body of a request to an incoming webhook.
    pub fn slack(&self) -> serde_json::Value {
        let text = self.fitted("message.slack", MAX_SLACK_BYTES, MAX_SLACK_ROWS);
        serde_json::json!({
            "text": escape::slack(&self.subject()),
            "unfurl_links": false,
            "blocks": [{"type": "section", "text": {"type": "mrkdwn", "verbatim": true, "text": text}}],
        })
    }

    pub fn issue_title(&self) -> String {
        self.line("issue-title.txt")
    }

    pub fn issue_body(&self) -> String {
        self.fitted("issue.md", MAX_COMMENT_BYTES - MAX_MARKER_ID_BYTES, 1000)
    }

    /// Renders the comment that tells an issue's watchers of a change, since an edit tells nobody.
    pub fn issue_comment(&self) -> String {
        self.fitted("issue-comment.md", MAX_COMMENT_BYTES, 1)
    }
}
