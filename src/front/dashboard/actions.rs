//! What the person can ask of the hub. Each action runs off the screen's thread, and its answer comes back as news.

use std::ops::ControlFlow;

use super::form::Form;
use crate::api::display::Ink;
use crate::api::request;
use crate::api::wire::*;
use crate::base::error::{Error, Result};
use crate::base::text::{count, one_line};
use crate::client::Client;

#[derive(Clone)]
pub enum Action {
    Send {
        name: String,
        text: String,
        manner: Manner,
    },
    SendNow {
        name: String,
        message: MessageId,
    },
    Answer {
        name: String,
        id: PermissionId,
        choice: Choice,
        reason: Option<String>,
    },
    /// Answers a question, with one line of the text for each thing that it asks.
    Choose {
        name: String,
        id: PermissionId,
        text: String,
    },
    Digest(String),
    Cancel(String),
    Resume(String),
    /// Has a terminal session's program running, so that attaching need not wait.
    Wake(String),
    New(Box<Form>),
    Stop(String),
    Remove {
        name: String,
        force: bool,
    },
    Retry(String),
    Handoff {
        name: String,
        harness: String,
    },
    Review {
        name: String,
        harness: String,
    },
    Budget {
        name: String,
        spending: SpendingChange,
    },
    Land(String),
    RetryLane(Box<LaneRetry>),
    CancelLane(String),
    RemoveLane {
        name: String,
        force: bool,
    },
}

/// An action that the person has asked for.
pub struct Asked {
    pub action: Action,
    /// How many keys had been pressed when it began. Once the person presses another, its outcome leaves the view alone.
    pub key_count: u64,
}

pub struct Done {
    /// What to tell the person.
    pub line: String,
    /// The session that the action has started.
    pub started: Option<String>,
}

/// A line about the last thing that the person did.
pub struct Notice {
    pub text: String,
    pub ink: Ink,
}

impl From<Error> for Notice {
    fn from(error: Error) -> Self {
        let hint = error.hint.map(|hint| format!(" (hint: {hint})")).unwrap_or_default();
        Self { text: one_line(&format!("{}{hint}", error.message)), ink: Ink::BAD }
    }
}

impl Asked {
    pub fn perform(&self, client: &Client) -> Result<Done> {
        let mut started = None;
        self.action.perform(client, &mut started).map(|line| Done { line: one_line(&line), started })
    }
}

impl Action {
    /// Returns a line that tells the person what happened.
    fn perform(&self, client: &Client, started: &mut Option<String>) -> Result<String> {
        Ok(match self {
            Self::Send { name, text, manner } => {
                let send =
                    SendMessage { name: name.clone(), text: text.clone(), manner: *manner, ..SendMessage::default() };
                let (sent, _) = client.send(send, |_| Ok(ControlFlow::Continue(())))?;
                delivered(&sent.message.to_string(), sent.delivery, name)
            }
            Self::SendNow { name, message } => {
                let delivery = client.ask(request::SendNow { name: name.clone(), message: *message })?;
                delivered(&message.to_string(), delivery, name)
            }
            Self::Answer { name, id, choice, reason } => {
                let request = client.ask(request::Answer {
                    name: name.clone(),
                    id: Some(*id),
                    choice: *choice,
                    reason: reason.clone(),
                })?;
                let verb = if *choice == Choice::Deny { "denied" } else { "allowed" };
                format!("{verb} {id}: {}", request.action.title)
            }
            Self::Choose { name, id, text } => {
                let choices = text.lines().map(String::from).collect();
                let question = client.ask(request::Choose { name: name.clone(), id: Some(*id), choices })?;
                format!("answered {id}: {}", question.action.title)
            }
            Self::Digest(name) => {
                let Digest { messages, delivery, .. } =
                    client.ask(request::Digest { name: Some(name.clone()), thread: None, dry_run: false })?;
                if messages.is_empty() {
                    format!("{name} has no unread mail")
                } else {
                    delivered(&format!("a digest of {}", count(messages.len(), "message")), delivery, name)
                }
            }
            Self::Cancel(name) => {
                let cancelled = client.ask(request::Cancel { name: name.clone() })?;
                if cancelled { format!("cancelled the turn of {name}") } else { format!("{name} has no running turn") }
            }
            Self::Resume(name) => {
                client.ask(request::Resume { names: vec![name.clone()], variables: Env::default() })?;
                format!("resumed {name}")
            }
            Self::Wake(name) => {
                client.ask(request::Terminal { name: name.clone(), access: Access::Type })?;
                format!("{name} is ready to attach")
            }
            Self::New(form) => {
                let mut last_note = String::new();
                let new = client.new_session(form.session()?, None, |note| last_note = format!("; {note}"))?;
                format!("started {}{last_note}", started.insert(new.session.name))
            }
            Self::Stop(name) => {
                client.ask(request::Stop { names: vec![name.clone()] })?;
                format!("stopped {name}")
            }
            Self::Remove { name, force } => removed(name, client.remove(std::slice::from_ref(name), *force)?)?,
            Self::Retry(name) => {
                let retry = Some(Retry::LastEnded);
                let send = SendMessage { name: name.clone(), retry, task: true, ..SendMessage::default() };
                let (sent, _) = client.send(send, |_| Ok(ControlFlow::Continue(())))?;
                delivered(&format!("the retry, {},", sent.message), sent.delivery, name)
            }
            Self::Handoff { name, harness } => {
                client.ask(request::Handoff { name: name.clone(), harness: harness.clone() })?;
                format!("{name} runs {harness} now")
            }
            Self::Review { name, harness } => {
                let (files, origin) = client.files_of(name)?;
                let request = GateRequest::plain(files, Some(name.clone()), origin, vec![harness.clone()]);
                let panel = client.convene(request, |_| {})?;
                *started = panel.reviews.into_iter().next().map(|review| review.target.name);
                format!("{harness} has the work of {name} to review")
            }
            Self::Budget { name, spending } => {
                let rules = RuleChange { spending: *spending, ..RuleChange::default() };
                client.ask(request::Set { name: name.clone(), settings: Default::default(), rules })?;
                format!("{name} has its new budget")
            }
            Self::Land(name) => {
                client.ask(request::LaneLand { names: vec![name.clone()] })?;
                format!("sent {name} to the landing queue")
            }
            Self::RetryLane(retry) => {
                client.ask(LaneRetry::clone(retry))?;
                format!("retried {}", retry.name.as_deref().unwrap_or_default())
            }
            Self::CancelLane(name) => {
                client.ask(request::LaneCancel { names: vec![name.clone()] })?;
                format!("cancelled {name}")
            }
            Self::RemoveLane { name, force } => {
                let request = request::LaneRemove { names: vec![name.clone()], force: *force };
                removed(name, client.ask(request)?.sessions)?
            }
        })
    }
}

fn removed(name: &str, sessions: Vec<Removed>) -> Result<String> {
    let mut line = format!("removed {name}");
    for session in sessions {
        if let Some(error) = session.error {
            return Err(Error { message: format!("{line}, but its worktree is left: {error}"), ..error });
        }
        line.extend(session.kept_branches.iter().map(|branch| format!("; the branch {branch} is kept")));
    }
    Ok(line)
}

fn delivered(what: &str, delivery: Delivery, name: &str) -> String {
    match delivery {
        Delivery::Started => format!("{what} started a turn of {name}"),
        Delivery::Queued => format!("{what} is queued for {name}"),
        Delivery::Steered => format!("{what} was steered into the turn of {name}"),
        Delivery::Inbox | Delivery::Printed | Delivery::Unknown => format!("{what} is in the inbox of {name}"),
    }
}
