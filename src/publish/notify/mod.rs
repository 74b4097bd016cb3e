//! Tells people how a run went: an issue, Slack and e-mail.

mod email;
mod issue;
mod memory;
mod slack;
mod standing;

use anyhow::{Context, anyhow};

use self::{memory::Memory, standing::Standing};
use super::{Delivery, alone};
use crate::{
    clients::{actions, console},
    config::notify::{Event, Notify, On},
    model::{error::Exit, verdict::FailOn},
    report::messages::Message,
};

/// Our own limit: masking a shorter secret would hide ordinary words. None is ever printed.
const SHORTEST_MASKED: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Channel {
    Issue,
    Slack,
    Email,
    None,
}

impl Channel {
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
    secrets.filter(|secret| secret.len() >= SHORTEST_MASKED).for_each(|secret| console::mask_here(&secret));
}

/// Writes to the `chosen` channels, or if none is, to those that are set up for this event. Each fails alone.
pub async fn tell(delivery: &Delivery<'_>, settings: &Notify, chosen: &[Channel], fail_on: FailOn) -> Exit {
    let Delivery { report, occasion, .. } = delivery;
    if chosen.contains(&Channel::None) && chosen.iter().any(|channel| *channel != Channel::None) {
        return alone(Err(anyhow!("`notify` names both `none` and a channel, so nobody is told; remove one of them")));
    }
    let mut exit = Exit::Success;
    let mut due = Vec::new();
    for channel in [Channel::Issue, Channel::Slack, Channel::Email] {
        match (channel.rule(settings), chosen.contains(&channel)) {
            (Some((on, _)), true) => due.push((channel, on)),
            (Some((on, events)), false) if chosen.is_empty() && Event::is_among(&occasion.event, events) => {
                due.push((channel, on))
            }
            (Some(_), false) => hold_back(delivery, channel, "it is not chosen for this event"),
            (None, true) => {
                exit = alone(Err(anyhow!("`{}` is not in the project file; set it up there", channel.key())))
            }
            (None, false) => {}
        }
    }
    if let Some(why) = standing::reason_for_silence(report, occasion) {
        due.into_iter().for_each(|(channel, _)| console::info(format!("Nothing goes to `{}`: {why}.", channel.key())));
        return exit;
    }

    let needs_memory = due.iter().any(|(channel, on)| *channel == Channel::Issue || *on == On::Change);
    let before = if needs_memory { Memory::recall(delivery) } else { Memory::default() };
    let standing = Standing::of(report, fail_on, &before.failing);
    let mut change_is_told = true;
    for (channel, on) in due {
        let message = Message { report, news: standing.news() };
        let told = match (channel, settings) {
            // The issue knows its own past, and must hear of a recovery.
            (Channel::Issue, Notify { issue: Some(issue), .. }) => {
                issue::keep(delivery, issue, fail_on, &before).await.context("cannot keep the issue")
            }
            _ if !standing.is_worth_telling(on) || (on == On::Change && before.run > occasion.run) => {
                hold_back(delivery, channel, "this outcome is not one that its `on` asks for");
                continue;
            }
            (Channel::Slack, Notify { slack: Some(slack), .. }) => {
                slack::send(delivery, slack, &message).await.context("cannot tell Slack")
            }
            (Channel::Email, Notify { email: Some(email), .. }) => {
                email::send(delivery, email, message).await.context("cannot send the e-mail")
            }
            _ => continue,
        };
        change_is_told &= told.is_ok() || on != On::Change;
        exit = exit.and(alone(told));
    }
    if needs_memory && !delivery.dry_run && before.run <= occasion.run {
        let commit = report.commit().filter(|_| standing.failing.is_empty()).map(str::to_owned);
        // A change that nobody heard of is still one next time.
        let failing = if change_is_told { standing.failing } else { before.failing };
        Memory { run: occasion.run, failing, last_good: commit.or(before.last_good) }.keep(delivery);
    }
    exit
}

fn hold_back(delivery: &Delivery, channel: Channel, why: &str) {
    if delivery.dry_run {
        console::print(format!("Would send nothing to `{}`: {why}.", channel.key()));
    }
}
