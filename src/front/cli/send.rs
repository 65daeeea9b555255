use std::ops::ControlFlow;

use super::arguments::{Patience, Text};
use super::attachments::Attachments;
use super::{Invocation, blocked, candidates, output};
use crate::api::wire::{Class, Delivery, Manner, Progress, SendMessage, TurnResult};
use crate::base::error::Result;

/// Deliver a message, stream the reply, and exit by the result
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux send api \"now add tests\"
  lanemux send api --steer \"keep the old parameter working\"
  lanemux send ui \"the pager overlaps the footer\" --attach screenshot.png
  git diff | lanemux send check - --no-wait")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    #[command(flatten)]
    text: Text,
    #[command(flatten)]
    attachments: Attachments,
    /// Return as soon as the message is stored
    #[arg(long)]
    no_wait: bool,
    /// Put it into the running turn, or queue it if that cannot be done
    #[arg(long, group = "manner")]
    steer: bool,
    /// Put it into the running turn, or fail
    #[arg(long, group = "manner", conflicts_with = "task")]
    steer_only: bool,
    /// Cancel the running turn, and run this next
    #[arg(long, group = "manner")]
    interrupt: bool,
    /// For an agent: make it a task, not mail for the inbox
    #[arg(long)]
    task: bool,
    /// How urgent it is, as mail [default: result]
    #[arg(long)]
    class: Option<Class>,
    /// The thread that it belongs to, as mail [default: the sender's name]
    #[arg(long)]
    thread: Option<String>,
    /// Send it as it is, with no footer that asks for an outcome
    #[arg(long)]
    raw: bool,
    /// Make it safe to repeat: the same key gives the first one's result and runs nothing
    #[arg(long, value_name = "KEY")]
    id: Option<String>,
    #[command(flatten)]
    patience: Patience,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<u8> {
        let manner = match self {
            Self { steer: true, .. } => Manner::Steer,
            Self { steer_only: true, .. } => Manner::SteerOnly,
            Self { interrupt: true, .. } => Manner::Interrupt,
            _ => Manner::Plain,
        };
        let Self { name, task, class, thread, raw, id, .. } = self;
        let (text, attachments) = (self.text.require()?, self.attachments.read()?);
        let wait = !self.no_wait;
        let send = SendMessage {
            name,
            text,
            attachments,
            manner,
            task,
            class,
            thread,
            raw,
            id,
            wait,
            ..SendMessage::default()
        };
        deliver(cx, send, self.patience)
    }
}

/// Sends a message, prints the reply and the result, and gives the exit code.
pub fn deliver(cx: &Invocation, send: SendMessage, patience: Patience) -> Result<u8> {
    let name = send.name.clone();
    let until = patience.until();
    let waits = send.wait;
    let mut reply = Reply::default();
    let (sent, mut call) = cx.client.send(SendMessage { stream: !cx.json, until, ..send }, |progress| {
        match progress {
            Progress::Accepted { message, delivery } if waits && !cx.json && *delivery != Delivery::Inbox => {
                output::progress(&format!("{message} {delivery}; waiting for {name}…"));
            }
            Progress::Text(text) => reply.print(text)?,
            Progress::Stuck(result) => {
                reply.end_line()?;
                if patience.wait_blocked {
                    output::note(&format!("{name} is {}", output::outcome(result)));
                    output::advise(result);
                } else if !result.request.as_ref().map_or(Ok(false), |request| blocked::ask(cx, request, until))? {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Progress::Behind(request) => {
                let is_answered = !patience.wait_blocked && blocked::ask(cx, request, until)?;
                if !is_answered {
                    let title = &request.action.title;
                    let hint = request.how_to_answer();
                    output::note(&format!("queued behind a turn that is blocked: {title}\nhint: {hint}"));
                }
            }
            Progress::Limited(limit) if !cx.json => {
                reply.end_line()?;
                output::note_pause(limit);
            }
            _ => {}
        }
        Ok(ControlFlow::Continue(()))
    })?;

    match &sent.result {
        _ if cx.json => output::json(&sent)?,
        None if sent.delivery == Delivery::Inbox => {
            output::lines(&format!("{} is in the inbox of {name}", sent.message))?
        }
        None => output::lines(&format!("{} {}", sent.message, sent.delivery))?,
        Some(result) => {
            reply.finish(result)?;
            output::note(&format!("{name}: {}", output::outcome(result)));
        }
    }
    if let Some(result) = &sent.result
        && (!cx.json || result.status.needs_answer())
    {
        cx.advise(result);
    }
    call.confirm()?;
    Ok(sent.result.as_deref().map_or(0, TurnResult::exit_code))
}

/// Prints a reply as it streams. White space is held back until words follow, since the final reply has none at its
/// end.
#[derive(Default)]
struct Reply {
    /// How many bytes of the reply have been printed.
    printed: usize,
    held: String,
    mid_line: bool,
}

impl Reply {
    fn print(&mut self, text: &str) -> Result<()> {
        let words = text.trim_end();
        if !words.is_empty() {
            if !self.mid_line {
                output::progress("");
            }
            let held = std::mem::take(&mut self.held);
            // If the line was ended early to ask a question, its newline has been printed already.
            let gap = if self.mid_line || self.printed == 0 { &held } else { held.strip_prefix('\n').unwrap_or(&held) };
            output::text(&format!("{gap}{words}"))?;
            self.printed += held.len() + words.len();
            self.mid_line = true;
        }
        self.held += &text[words.len()..];
        Ok(())
    }

    fn end_line(&mut self) -> Result<()> {
        if self.mid_line {
            self.mid_line = false;
            output::text("\n")?;
        }
        Ok(())
    }

    /// Prints the part of the result's reply that was not streamed, or its summary if it has no reply.
    fn finish(&mut self, result: &TurnResult) -> Result<()> {
        self.held.clear();
        let whole = result.reply.as_deref().filter(|reply| !reply.is_empty()).or(result.summary.as_deref());
        let rest = whole.unwrap_or_default().get(self.printed..).unwrap_or_default();
        self.print(rest)?;
        self.end_line()
    }
}
