//! A message in text and HTML, with attachments, through an SMTP server.

use std::{io::ErrorKind, time::Duration};

use anyhow::{Context, Result, bail};
use backon::{ExponentialBuilder, Retryable};
use lettre::{
    AsyncSmtpTransport, AsyncTransport, Tokio1Executor,
    message::{Attachment, Mailbox, MultiPart, header::ContentType},
    transport::smtp::{self, authentication::Credentials, response::Category},
};

use crate::{
    clients::{self, actions, console},
    config::notify::{Email, Tls},
    model::error::OrServiceError,
    publish::{Publication, files, preview},
    report::messages::{Message, Unattached, UnattachedReason},
};

/// Encoding makes 9.6 MB of it, which leaves room for the text within Postfix's default limit of 10,240,000 bytes.
const DEFAULT_MAX_SIZE: u64 = 7_000_000;

/// Our choice, for all tries together: lettre limits only the time to connect.
const TIMEOUT: Duration = Duration::from_secs(120);

type Transport = AsyncSmtpTransport<Tokio1Executor>;

pub async fn send(publication: &Publication<'_>, settings: &Email, mut message: Message<'_>) -> Result<()> {
    let first = settings.to.first().context("`notify.email.to` is empty; name a recipient")?;
    let recipients = settings.to.iter().map(|address| address.0.to_string()).collect::<Vec<_>>().join(", ");
    let attachments = attachments(publication, settings, &mut message.news.unattached)?;
    if publication.dry_run {
        let names: String = attachments.iter().map(|(name, _)| format!("\nAttached: {name}")).collect();
        let server = host(settings).unwrap_or_else(|| "SMTP_HOST, which is not set".to_owned());
        preview(format!("e-mail {recipients} through {server}"), &format!("{}{names}", message.text()));
        return Ok(());
    }

    let from = sender(settings)?.unwrap_or_else(|| first.0.clone());
    let transport = transport(settings)?;
    let mut sent = deliver(&transport, compose(&from, settings, &message, &attachments)?).await?;
    // Servers differ in their limits and in the code that they give (552, 554), and the news matters more than its files.
    let is_refused = |error: &&smtp::Error| {
        error.is_permanent() && error.status().is_some_and(|code| code.category == Category::MailSystem)
    };
    if let Some(error) = sent.as_ref().err().filter(is_refused).filter(|_| !attachments.is_empty()) {
        console::warning(format!("trying the e-mail without attachments; lower `notify.email.max-size`: {error}"));
        let notes = attachments.into_iter().map(|(name, _)| Unattached { name, why: UnattachedReason::TooLarge });
        message.news.unattached.extend(notes);
        sent = deliver(&transport, compose(&from, settings, &message, &[])?).await?;
    }
    // lettre's message includes its causes already.
    sent.map_err(|error| anyhow::anyhow!("{error}")).or_service_error()?;
    console::info(format!("E-mailed {recipients}."));
    Ok(())
}

fn compose(
    from: &Mailbox,
    settings: &Email,
    message: &Message,
    attachments: &[(String, Vec<u8>)],
) -> Result<lettre::Message> {
    let mut body = MultiPart::alternative_plain_html(message.text(), message.html());
    if !attachments.is_empty() {
        body = MultiPart::mixed().multipart(body);
    }
    for (name, contents) in attachments {
        let media_type = ContentType::parse(files::media_type(name))?;
        body = body.singlepart(Attachment::new(name.clone()).body(contents.clone(), media_type));
    }
    // With one id for all tries, a mail program shows a message that arrived twice only once.
    let header = lettre::Message::builder().from(from.clone()).message_id(None);
    let header = settings.to.iter().fold(header, |header, address| header.to(address.0.clone()));
    Ok(header.subject(message.subject()).multipart(body)?)
}

/// Returns how the last try went, unless the time ran out.
async fn deliver(transport: &Transport, email: lettre::Message) -> Result<Result<(), smtp::Error>> {
    let sending = (|| transport.send(email.clone()))
        .retry(ExponentialBuilder::new().with_min_delay(Duration::from_millis(500)))
        .when(|error| !(error.is_permanent() || error.is_client() || error.is_tls()));
    let sent = tokio::time::timeout(TIMEOUT, sending).await;
    Ok(sent.context("the server stopped answering; check that `tls` fits the port").or_service_error()?.map(drop))
}

/// Reads the names and contents of the files that fit, in the order of `attach`'s matches. The others become notes.
fn attachments(
    publication: &Publication,
    settings: &Email,
    notes: &mut Vec<Unattached>,
) -> Result<Vec<(String, Vec<u8>)>> {
    if settings.attach.is_empty() {
        return Ok(Vec::new());
    }
    let (chosen, unmatched) = files::chosen(&files::all(publication)?, &settings.attach, publication.git.folder());
    notes.extend(unmatched.into_iter().map(|name| Unattached { name, why: UnattachedReason::Missing }));
    let masker = console::masker();
    let mut room = settings.max_size.map_or(DEFAULT_MAX_SIZE, |size| size.0);
    let mut attached = Vec::new();
    for (name, path) in chosen {
        match clients::files::read_limited(&path, room) {
            Ok(contents) => {
                room -= contents.len() as u64;
                attached.push((name.replace('/', "-"), masker.mask_bytes(&contents).into_owned()));
            }
            Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                notes.push(Unattached { name, why: UnattachedReason::TooLarge })
            }
            // The summary, which only a real run writes.
            Err(error) if error.kind() == ErrorKind::NotFound && publication.dry_run => {
                attached.push((name, Vec::new()))
            }
            Err(_) => notes.push(Unattached { name, why: UnattachedReason::Unreadable }),
        }
    }
    Ok(attached)
}

fn host(settings: &Email) -> Option<String> {
    settings.host.clone().or_else(|| actions::variable("SMTP_HOST")).map(|host| host.trim().to_owned())
}

fn sender(settings: &Email) -> Result<Option<Mailbox>> {
    match (&settings.from, actions::variable("SMTP_FROM")) {
        (Some(address), _) => Ok(Some(address.0.clone())),
        (None, Some(address)) => address.trim().parse().map(Some).context("SMTP_FROM is not an e-mail address"),
        (None, None) => Ok(actions::variable(settings.username_variable()).and_then(|login| login.trim().parse().ok())),
    }
}

fn transport(settings: &Email) -> Result<Transport> {
    let host = host(settings).context("there is no server; set `notify.email.host` or SMTP_HOST")?;
    let port = match (settings.port, actions::variable("SMTP_PORT")) {
        (None, Some(port)) => Some(port.trim().parse().context("SMTP_PORT is not a port number")?),
        (port, _) => port,
    };
    let tls = settings.tls.unwrap_or(if port == Some(465) { Tls::Implicit } else { Tls::Starttls });
    let mut builder = match tls {
        Tls::Implicit => Transport::relay(&host)?,
        Tls::Starttls => Transport::starttls_relay(&host)?,
        Tls::None => Transport::builder_dangerous(&host),
    };
    if let Some(port) = port {
        builder = builder.port(port);
    }
    let (username, password) = (settings.username_variable(), settings.password_variable());
    match (actions::variable(username), actions::variable(password)) {
        (None, None) => {}
        (Some(_), Some(_)) if tls == Tls::None => {
            bail!("`tls: none` would send the password in the clear; use TLS, or unset {password}")
        }
        (Some(login), Some(secret)) => {
            builder = builder
                .credentials(Credentials::new(login.trim().into(), secret.trim_end_matches(['\r', '\n']).into()));
        }
        _ => bail!("a login takes both {username} and {password}; pass them to this step from secrets"),
    }
    Ok(builder.timeout(Some(Duration::from_secs(15))).build())
}
