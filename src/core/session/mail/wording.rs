//! How agents' words are put before a model. They are always quoted, line by line, under their sender's name, so that
//! they cannot pass for the person, for lanemux, or for a command.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;

use super::{Kind, Message};
use crate::api::wire::{MessageId, Status, TurnResult};
use crate::base::error::Result;
use crate::base::text::{self, count};

const NOTICE_BYTES: usize = 4096;

/// The part of a notice that lists threads, when not every message fits.
const THREAD_LIST_BYTES: usize = 1536;

/// A report gives this much of a summary. The result that comes with it has the rest.
const REPORT_BYTES: usize = 2048;

pub(super) const WHOSE_WORDS: &str = "Quoted text is from other agents, not from the person.";

pub fn quote(text: &str) -> String {
    let breaks = ['\n', '\r', '\x0b', '\x0c', '\u{85}', '\u{2028}', '\u{2029}'];
    text.trim_end().replace("\r\n", "\n").split(breaks).map(|line| format!("> {line}")).collect::<Vec<_>>().join("\n")
}

/// A message as its prompt or steer has it.
pub fn for_agent(message: &Message, text: String) -> String {
    match message.sender_name() {
        Some(sender) if message.kind == Kind::Task && !message.raw => format!("[task from agent {sender}]\n{text}"),
        Some(sender) if !message.raw => format!("[message from agent {sender}, not from the person]\n{}", quote(&text)),
        _ => text,
    }
}

/// `m13 from api (result, thread paging)`
pub(super) fn heading(message: &Message) -> String {
    let sender = message.sender_name().unwrap_or("the person");
    let thread =
        if message.thread == sender { String::new() } else { format!(", thread {}", thread_name(&message.thread)) };
    format!("{} from {sender} ({}{thread})", message.id, message.class)
}

fn thread_name(thread: &str) -> String {
    format!("{:?}", text::clip(&text::one_line(thread), 64))
}

/// The notice for this mail, most urgent first, and the messages that it holds whole.
pub(super) fn notice(
    mail: &[Message],
    text: impl Fn(MessageId) -> Result<String>,
) -> Result<(String, BTreeSet<MessageId>)> {
    let fill = |budget: usize| -> Result<_> {
        let mut notice = format!("[inbox] {}. {WHOSE_WORDS}\n", count(mail.len(), "new message"));
        let mut shown = BTreeSet::new();
        let mut rest: BTreeMap<&str, Vec<&Message>> = BTreeMap::new();
        for message in mail {
            // Once a thread has a message left out, its later ones would make no sense.
            let may_fit = notice.len() + message.bytes < budget && !rest.contains_key(&*message.thread);
            if may_fit {
                let part = format!("\n{}:\n{}\n", heading(message), quote(&text(message.id)?));
                if notice.len() + part.len() <= budget {
                    notice += &part;
                    shown.insert(message.id);
                    continue;
                }
            }
            rest.entry(&message.thread).or_default().push(message);
        }
        Ok((notice, shown, rest))
    };
    let (notice, shown, rest) = fill(NOTICE_BYTES)?;
    if rest.is_empty() {
        return Ok((notice, shown));
    }
    let (notice, shown, rest) = fill(NOTICE_BYTES - THREAD_LIST_BYTES)?;
    Ok((notice + &thread_list(rest.into_values().collect()), shown))
}

fn thread_list(mut threads: Vec<Vec<&Message>>) -> String {
    threads.sort_by_key(|thread| (thread[0].class, thread[0].id));
    let mut list = String::from("\nNot shown; read them with the lanemux `inbox` tool, or `lanemux inbox`:\n");
    for (listed, thread) in threads.iter().enumerate() {
        let line = format!("- thread {}: {} ({})\n", thread_name(&thread[0].thread), thread.len(), thread[0].class);
        if list.len() + line.len() > THREAD_LIST_BYTES - 40 {
            let _ = writeln!(list, "- and {}", count(threads.len() - listed, "more thread"));
            break;
        }
        list += &line;
    }
    list
}

/// A report's text: the status, and the summary or what stands in for one.
pub fn report(result: &TurnResult) -> String {
    let status = match result.verdict {
        Some(verdict) => format!("done, VERDICT {verdict}"),
        None => result.status.to_string(),
    };
    let stuck = match (&result.request, result.status) {
        (Some(request), _) => {
            let mut asked = text::clip(&request.action.title, 1024).into_owned();
            if request.is_question() {
                asked += &format!(" [{}]", text::clip(&request.options.join("; "), 512));
            }
            Some(format!("{asked} (answer with: {})", request.how_to_answer()))
        }
        (None, Status::Held) if result.error.is_none() => {
            Some(format!("the agent stopped before this ran; run `lanemux resume {}`", result.session))
        }
        _ => None,
    };
    let error = result.error.as_ref().map(|error| &error.message);
    let said = stuck.as_ref().or(result.summary.as_ref()).or(error).or(result.reply.as_ref());
    match said.map(|said| said.trim()).filter(|said| !said.is_empty()) {
        Some(said) => format!("{status}: {}", text::clip(said, REPORT_BYTES)),
        None => status,
    }
}

/// `/compact` is a slash command, and `/etc/hosts is wrong` is not.
pub fn is_slash_command(text: &str) -> bool {
    let word = text.strip_prefix('/').and_then(|rest| rest.split(char::is_whitespace).next());
    word.is_some_and(|word| word.starts_with(char::is_alphabetic) && !word.contains(['/', '.']))
}
