//! Tells people how a run went: an issue, Slack and e-mail.

mod alert_state;
mod email;
mod issue;
mod last_run;
mod slack;

use anyhow::{Context, anyhow};

use self::{alert_state::AlertState, last_run::LastRun};
use super::{Publication, report_step};
use crate::{
    clients::{actions, console},
    config::notify::{Event, Notify, On},
    model::{error::Exit, verdict::FailOn},
    report::messages::Message,
};

/// Our own limit: masking a shorter secret would hide ordinary words. None is ever printed.
const MIN_MASKED_BYTES: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum NotifyChannel {
    Issue,
    Slack,
    Email,
    None,
}

impl NotifyChannel {
    /// Returns when it writes and for which events, if it is set up.
    fn rule(self, settings: &Notify) -> Option<(On, &[Event])> {
        match self {
            Self::Issue => settings.issue.as_ref().map(|issue| (issue.on, &issue.events[..])),
            Self::Slack => settings.slack.as_ref().map(|slack| (slack.on, &slack.events[..])),
            Self::Email => settings.email.as_ref().map(|email| (email.on, &email.events[..])),
            Self::None => None,
        }
    }

    fn key(self) -> String {
        format!("notify.{self:?}").to_lowercase()
    }
}

/// Masks the channels' secrets in all that is printed, sent or uploaded from now on.
pub fn mask_secrets(settings: &Notify) {
    let slack = settings.slack.iter().map(|slack| slack.webhook_variable());
    let email = settings.email.iter().map(|email| email.password_variable());
    let secrets = slack.chain(email).filter_map(actions::variable);
    secrets.filter(|secret| secret.len() >= MIN_MASKED_BYTES).for_each(|secret| console::mask_locally(&secret));
}

/// Writes to the `chosen` channels, or if none is, to those that are set up for this event. Each fails alone.
pub async fn send_all(
    publication: &Publication<'_>,
    settings: &Notify,
    chosen: &[NotifyChannel],
    fail_on: FailOn,
) -> Exit {
    let Publication { report, target, .. } = publication;
    if chosen.contains(&NotifyChannel::None) && chosen.iter().any(|channel| *channel != NotifyChannel::None) {
        return report_step(Err(anyhow!(
            "`notify` names both `none` and a channel, so nobody is told; remove one of them"
        )));
    }
    let mut exit = Exit::Success;
    let mut due = Vec::new();
    for channel in [NotifyChannel::Issue, NotifyChannel::Slack, NotifyChannel::Email] {
        match (channel.rule(settings), chosen.contains(&channel)) {
            (Some((on, _)), true) => due.push((channel, on)),
            (Some((on, events)), false) if chosen.is_empty() && Event::is_among(&target.event, events) => {
                due.push((channel, on))
            }
            (Some(_), false) => explain_skip(publication, channel, "it is not chosen for this event"),
            (None, true) => {
                exit = report_step(Err(anyhow!("`{}` is not in the project file; set it up there", channel.key())))
            }
            (None, false) => {}
        }
    }
    if let Some(why) = alert_state::reason_for_silence(report, target) {
        due.into_iter().for_each(|(channel, _)| console::info(format!("Nothing goes to `{}`: {why}.", channel.key())));
        return exit;
    }

    let needs_last_run = due.iter().any(|(channel, on)| *channel == NotifyChannel::Issue || *on == On::Change);
    let before = if needs_last_run { LastRun::load(publication) } else { LastRun::default() };
    let state = AlertState::of(report, fail_on, &before.failing);
    let mut change_was_sent = true;
    for (channel, on) in due {
        let message = Message { report, news: state.news() };
        let sent = match (channel, settings) {
            // The issue knows its own past, and must hear of a recovery.
            (NotifyChannel::Issue, Notify { issue: Some(issue), .. }) => {
                issue::sync(publication, issue, fail_on, &before).await.context("cannot keep the issue")
            }
            _ if !state.should_notify(on) || (on == On::Change && before.run > target.run) => {
                explain_skip(publication, channel, "this outcome is not one that its `on` asks for");
                continue;
            }
            (NotifyChannel::Slack, Notify { slack: Some(slack), .. }) => {
                slack::send(publication, slack, &message).await.context("cannot tell Slack")
            }
            (NotifyChannel::Email, Notify { email: Some(email), .. }) => {
                email::send(publication, email, message).await.context("cannot send the e-mail")
            }
            _ => continue,
        };
        change_was_sent &= sent.is_ok() || on != On::Change;
        exit = exit.and(report_step(sent));
    }
    if needs_last_run && !publication.dry_run && before.run <= target.run {
        let commit = report.commit().filter(|_| state.failing.is_empty()).map(str::to_owned);
        // A change that nobody heard of is still one next time.
        let failing = if change_was_sent { state.failing } else { before.failing };
        LastRun { run: target.run, failing, last_good: commit.or(before.last_good), ..before }.save(publication);
    }
    exit
}

fn explain_skip(publication: &Publication, channel: NotifyChannel, why: &str) {
    if publication.dry_run {
        console::print(format!("Would send nothing to `{}`: {why}.", channel.key()));
    }
}
