use std::time::Duration;

use super::{Invocation, output};
use crate::error::{Code, Result};
use crate::text::{count, one_line};
use crate::time::{Time, brief, parse_duration};
use crate::wire::{Delivery, Digest, InboxQuery, MessageId, MessageView, Request};

/// Read a session's unread messages
///
/// They are marked read only when their owner reads them. Anyone else's look changes nothing.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux inbox --wait --timeout 10m
  lanemux inbox lead --digest
  lanemux inbox lead --message m13")]
pub struct Args {
    /// The session [default: the caller]
    name: Option<String>,
    /// Only this thread
    #[arg(long)]
    thread: Option<String>,
    /// Only this message, read or not
    #[arg(long, value_name = "ID")]
    message: Option<MessageId>,
    /// Messages that have been read, too
    #[arg(long)]
    all: bool,
    /// Leave them unread
    #[arg(long)]
    peek: bool,
    /// Wait until there is one
    #[arg(long)]
    wait: bool,
    /// Stop waiting after this long
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Fold them into one text: printed for their owner, sent as one prompt by the person or an ancestor
    #[arg(long, conflicts_with_all = ["all", "message"])]
    digest: bool,
    /// Print the digest, and change nothing
    #[arg(long, requires = "digest")]
    dry_run: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let Self { name, thread, message, all, peek, .. } = self;
        let until = self.timeout.map(|timeout| Time::now() + timeout);
        let query =
            InboxQuery { name, thread, message, after: None, all, peek, wait: self.wait || until.is_some(), until };
        let outcome = if self.digest { digest(cx, query, self.dry_run || peek) } else { list(cx, query) };
        if cx.json && !self.digest && outcome.as_ref().is_err_and(|error| error.code == Code::Timeout) {
            output::verbatim("[]\n")?;
        }
        outcome?;
        Ok(0)
    }
}

fn list(cx: &Invocation, query: InboxQuery) -> Result<()> {
    let until = query.until;
    let what = if query.all { "messages" } else { "unread messages" };
    let mut call = cx.client.open(Request::Inbox(query))?.until(until);
    // The pages are printed as they come, so a JSON array is written piece by piece.
    let (opening, separator) = if cx.json { ("[", ",") } else { ("", "\n") };
    let mut has_shown_any = false;
    while let Some(page) = call.next_mail()? {
        let mut text = String::new();
        for message in &page {
            text += if has_shown_any { separator } else { opening };
            text += &if cx.json { output::to_json(message)? } else { describe(message) };
            has_shown_any = true;
        }
        output::text(&text)?;
    }
    if cx.json {
        output::verbatim(if has_shown_any { "]\n" } else { "[]\n" })?;
    } else if !has_shown_any {
        output::note(&format!("No {what}."));
    }
    call.confirm()
}

/// The text is quoted, so that it cannot forge the heading of another sender's message.
fn describe(message: &MessageView) -> String {
    let MessageView { id, class, .. } = message;
    let from = message.from.as_deref().unwrap_or("the person");
    let thread = if message.thread == from { String::new() } else { format!(", thread {}", one_line(&message.thread)) };
    let text: String = message.text.lines().map(|line| format!("> {line}\n")).collect();
    format!("{id} from {from} ({class}{thread}), {} ago\n{text}", brief(Time::now().since(message.at)))
}

fn digest(cx: &Invocation, query: InboxQuery, dry_run: bool) -> Result<()> {
    let name = query.name.clone();
    let thread = query.thread.clone();
    // This call stays open until the end, which keeps a notice from taking the mail first.
    let mut waiting_call;
    if query.wait {
        let until = query.until;
        waiting_call = cx.client.open(Request::Inbox(query))?.until(until);
        waiting_call.next_mail()?;
    }
    let mut call = cx.client.open(Request::Digest { name, thread, dry_run })?;
    let digest: Digest = call.next()?;
    cx.show(&digest, |digest| match digest.delivery {
        Delivery::Printed => digest.text.clone(),
        delivery => format!("a digest of {} {delivery}", count(digest.messages.len(), "message")),
    })?;
    if digest.messages.is_empty() && !cx.json {
        output::note("No unread messages.");
    }
    call.confirm()
}
