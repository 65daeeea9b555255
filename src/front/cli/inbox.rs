use std::num::NonZeroUsize;
use std::time::Duration;

use super::{Invocation, candidates, output};
use crate::api::display::tool_output;
use crate::api::request;
use crate::api::wire::{AGENT_MARKERS, Delivery, InboxQuery, MessageId, MessageView};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{command_line, count, inert, one_line};
use crate::base::time::{Time, brief, parse_duration};

/// Read a session's unread messages
///
/// They are marked read only when their owner reads them. Anyone else's look changes nothing. In an agent's shell, it prints
/// as much as the agent passes on to its model, and the rest stays unread.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux inbox --wait --timeout 10m
  lanemux inbox lead --digest
  lanemux inbox lead --message m13")]
pub struct Args {
    /// The session [default: the caller]
    #[arg(add = candidates::sessions())]
    name: Option<String>,
    /// Only this thread
    #[arg(long)]
    thread: Option<String>,
    /// Only this message, read or not
    #[arg(long, value_name = "ID")]
    message: Option<MessageId>,
    /// Only this part of a long message's text; it is read with its last part
    #[arg(long, value_name = "N", requires = "message")]
    part: Option<NonZeroUsize>,
    /// Only the messages after this one
    #[arg(long, value_name = "ID", conflicts_with_all = ["message", "digest", "wait", "timeout"], add = candidates::lanes())]
    after: Option<MessageId>,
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
    /// Join them into one text. Their owner gets it printed; the person or an ancestor sends it as a prompt
    #[arg(long, conflicts_with_all = ["all", "message"])]
    digest: bool,
    /// Print the digest, and change nothing
    #[arg(long, requires = "digest")]
    dry_run: bool,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let Self { name, thread, message, after, all, peek, .. } = self;
        let until = self.timeout.map(|timeout| Time::now() + timeout);
        let query = InboxQuery { name, thread, message, after, all, peek, wait: self.wait || until.is_some(), until };
        let outcome = if self.digest {
            digest(cx, query, self.dry_run || peek)
        } else if is_for_model(cx) || (self.part.is_some() && !cx.json) {
            show_page(cx, query, self.part.map_or(1, NonZeroUsize::get))
        } else {
            list(cx, query)
        };
        if cx.json && !self.digest && outcome.as_ref().is_err_and(|error| error.code == Code::Timeout) {
            output::verbatim("[]\n")?;
        }
        outcome
    }
}

/// Whether the output is likely to go through an agent's shell tool, which cuts it if it is long. JSON is for programs.
fn is_for_model(cx: &Invocation) -> bool {
    let is_set = |variable: &str| std::env::var_os(variable).is_some_and(|value| !value.is_empty());
    !cx.json && (is_set("LANEMUX_SESSION") || AGENT_MARKERS.iter().any(|(marker, _)| is_set(marker)))
}

/// Prints the first messages that fit a tool's output, or one part of the first if it is too long by itself.
fn show_page(cx: &Invocation, query: InboxQuery, part: usize) -> Result<()> {
    let mut answers = cx.client.open(query.clone())?;
    let Some(messages) = answers.next_mail()? else {
        output::note(no_messages(&query));
        return Ok(());
    };
    let mut described = messages.iter().map(describe_in_parts);
    let parts = described.next().unwrap_or_default();
    let (first, part_count) = (messages[0].id, parts.len());
    let Some(mut page) = parts.into_iter().nth(part - 1) else {
        return Err(Error::usage(format!("{first} has {}", count(part_count, "part"))));
    };
    if part < part_count {
        output::verbatim(&page)?;
        let next = command(cx, &query, &format!("--message {first} --part {}", part + 1));
        output::note(&format!("This is part {part} of {part_count}. For the rest, run `{next}`."));
        return Ok(());
    }
    let mut shown = 1;
    for parts in described {
        let longer = format!("{page}\n{}", parts.concat());
        if !tool_output::fits(&longer) {
            break;
        }
        (page, shown) = (longer, shown + 1);
    }
    output::verbatim(&page)?;
    let last = messages[shown - 1].id;
    let next = command(cx, &query, &format!("--after {last}"));
    if shown < messages.len() || answers.next_mail()?.is_some() {
        output::note(&format!("There is more: run `{next}`."));
    } else if part > 1 {
        output::note(&format!("That was its last part. For any later messages, run `{next}`."));
    }
    answers.call.unread.retain(|id| *id <= last);
    answers.call.confirm()
}

/// The command that prints the next page. It always differs from this one, since some agents end a turn in which the
/// model repeats itself.
fn command(cx: &Invocation, query: &InboxQuery, position: &str) -> String {
    let mut words = vec!["lanemux".to_owned(), "inbox".into()];
    words.extend(query.name.clone());
    for (flag, value) in [("host", &cx.client.host), ("from", &cx.client.claim.from), ("thread", &query.thread)] {
        words.extend(value.iter().flat_map(|value| [format!("--{flag}"), value.clone()]));
    }
    for (flag, is_on) in [("--all", query.all), ("--peek", query.peek)] {
        words.extend(is_on.then(|| flag.into()));
    }
    format!("{} {position}", command_line(&words))
}

fn no_messages(query: &InboxQuery) -> &'static str {
    if query.all { "No messages." } else { "No unread messages." }
}

fn list(cx: &Invocation, query: InboxQuery) -> Result<()> {
    let none = no_messages(&query);
    let mut answers = cx.client.open(query)?;
    // The pages are printed as they come, so a JSON array is written piece by piece.
    let (opening, separator) = if cx.json { ("[", ",") } else { ("", "\n") };
    let mut has_shown_any = false;
    while let Some(page) = answers.next_mail()? {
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
        output::note(none);
    }
    answers.call.confirm()
}

fn describe(message: &MessageView) -> String {
    quote(message, &format!(", {} ago", brief(Time::now().since(message.at))))
}

/// A message that takes several parts is shown without its age, which would move the breaks between two commands.
fn describe_in_parts(message: &MessageView) -> Vec<String> {
    let parts = tool_output::pages(&inert(&describe(message)));
    if parts.len() == 1 { parts } else { tool_output::pages(&inert(&quote(message, ""))) }
}

/// The text is quoted, so that it cannot forge the heading of another sender's message.
fn quote(message: &MessageView, age: &str) -> String {
    let MessageView { id, class, .. } = message;
    let from = message.from.as_deref().unwrap_or("the person");
    let thread = if message.thread == from { String::new() } else { format!(", thread {}", one_line(&message.thread)) };
    let text: String = message.text.lines().map(|line| format!("> {line}\n")).collect();
    format!("{id} from {from} ({class}{thread}){age}\n{text}")
}

fn digest(cx: &Invocation, query: InboxQuery, dry_run: bool) -> Result<()> {
    let name = query.name.clone();
    let thread = query.thread.clone();
    // While this call is open, the hub does not deliver the mail as a notice before the digest can take it.
    let mut waiting_call;
    if query.wait {
        waiting_call = cx.client.open(query.clone())?;
        waiting_call.next_mail()?;
    }
    let mut answers = cx.client.open(request::Digest { name, thread, dry_run })?;
    let digest = answers.next()?;
    if is_for_model(cx) && !answers.call.unread.is_empty() && !tool_output::fits(&digest.text) {
        output::note("The digest is too long for your shell. These are its first messages.");
        return show_page(cx, InboxQuery { wait: false, until: None, ..query }, 1);
    }
    cx.show(&digest, |digest| match digest.delivery {
        Delivery::Printed => digest.text.clone(),
        delivery => format!("a digest of {} {delivery}", count(digest.messages.len(), "message")),
    })?;
    if digest.messages.is_empty() {
        cx.note("No unread messages.");
    }
    answers.call.confirm()
}
