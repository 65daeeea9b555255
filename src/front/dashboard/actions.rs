//! What the person can ask of the hub. Each action runs off the screen's thread, and its answer comes back as news.

use std::ops::ControlFlow;

use super::form::Form;
use super::list::Item;
use crate::api::display::{Ink, with_hint};
use crate::api::request::{self, Ask, Request};
use crate::api::wire::*;
use crate::base::error::{Code, Error, Result};
use crate::base::text::{count, one_line};
use crate::base::time::Time;
use crate::client::Client;

pub enum Action {
    Send {
        name: String,
        text: String,
        manner: Manner,
    },
    SendNow(request::SendNow),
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
    /// Starts a terminal session's program if need be, so that attaching does not have to wait.
    Wake(String),
    New(Box<Form>),
    Remove {
        item: Item,
        force: bool,
    },
    Retry(String),
    Review {
        name: String,
        harness: String,
    },
    RetryLane(Box<LaneRetry>),
    TogglePause,
    /// Any other request, with the line to show when it has succeeded. See [`Action::request`].
    Other(Box<Asking>, String),
}

type Asking = dyn Fn(&Client) -> Result<()> + Send;

/// An action that the person has asked for.
pub struct Asked {
    pub action: Action,
    /// How many keys had been pressed when it began. Once the person presses another, its outcome leaves the view alone.
    pub key_count: u64,
}

pub struct Done {
    /// What to tell the person.
    pub line: String,
    /// The session or the lane that the action has started.
    pub started: Option<String>,
}

/// A line about the last thing that the person did.
pub struct Notice {
    pub text: String,
    pub ink: Ink,
}

impl From<Error> for Notice {
    fn from(error: Error) -> Self {
        Self { text: one_line(&with_hint(&error)), ink: Ink::BAD }
    }
}

impl Action {
    /// Makes a request whose answer is not needed. `done` tells the person that it has succeeded.
    pub fn request<R: Ask + Into<Request> + Send + 'static>(request: R, done: String) -> Self {
        Self::Other(Box::new(move |client| client.ask(request.clone()).map(drop)), done)
    }

    pub fn perform(&self, client: &Client) -> Result<Done> {
        let mut started = None;
        let line = match self {
            Self::Send { name, text, manner } => {
                let send =
                    SendMessage { name: name.clone(), text: text.clone(), manner: *manner, ..SendMessage::default() };
                let (sent, _) = client.send(send, |_| Ok(ControlFlow::Continue(())))?;
                delivered(&sent.message.to_string(), sent.delivery, name)
            }
            Self::SendNow(send) => delivered(&send.message.to_string(), client.ask(send.clone())?, &send.name),
            Self::Answer { name, id, choice, reason } => {
                let answer =
                    request::Answer { name: name.clone(), id: Some(*id), choice: *choice, reason: reason.clone() };
                let verb = if *choice == Choice::Deny { "denied" } else { "allowed" };
                format!("{verb} {id}: {}", client.ask(answer)?.action.title)
            }
            Self::Choose { name, id, text } => {
                let choices = text.lines().map(String::from).collect();
                let question = client.ask(request::Choose { name: name.clone(), id: Some(*id), choices })?;
                format!("answered {id}: {}", question.action.title)
            }
            Self::Digest(name) => {
                let digest = client.ask(request::Digest { name: Some(name.clone()), thread: None, dry_run: false })?;
                match digest.messages.len() {
                    0 => format!("{name} has no unread mail"),
                    number => delivered(&format!("a digest of {}", count(number, "message")), digest.delivery, name),
                }
            }
            Self::Cancel(name) => {
                let cancelled = client.ask(request::Cancel { name: name.clone() })?;
                if cancelled { format!("cancelled the turn of {name}") } else { format!("{name} has no running turn") }
            }
            Self::Wake(name) => {
                client.ask(request::Terminal { name: name.clone(), access: Access::Type })?;
                format!("{name} is ready to attach")
            }
            Self::New(form) if form.is_lane => {
                let AddedLane { lane, warnings, .. } = client.ask(form.lane()?)?;
                let warnings = String::from_iter(warnings.iter().map(|warning| format!("; {warning}")));
                format!("added the lane {}{warnings}", started.insert(lane.name))
            }
            Self::TogglePause => {
                let pause = client.ask(request::LaneReport { since: Some(Time::now()) })?.pause;
                if pause.reason.is_some_and(|reason| reason.code == Code::LanePaused) {
                    client
                        .ask(request::LaneResume)?
                        .reason
                        .map_or("the lanes go on".into(), |reason| with_hint(&reason))
                } else {
                    client.ask(request::LanePause { at: None }).map(|_| "the lanes are paused".into())?
                }
            }
            Self::New(form) => {
                let mut last_note = String::new();
                let new = client.new_session(form.session()?, None, |note| last_note = format!("; {note}"))?;
                format!("started {}{last_note}", started.insert(new.session.name))
            }
            Self::Remove { item, force } => remove(client, item, *force)?,
            Self::Retry(name) => {
                let retry = Some(Retry::LastEnded);
                let send = SendMessage { name: name.clone(), retry, task: true, ..SendMessage::default() };
                let (sent, _) = client.send(send, |_| Ok(ControlFlow::Continue(())))?;
                delivered(&format!("the retry, {},", sent.message), sent.delivery, name)
            }
            Self::Review { name, harness } => {
                let panel = client.convene(client.review_of(name, vec![harness.clone()])?, |_| {})?;
                started = panel.reviews.into_iter().next().map(|review| review.target.name);
                format!("{harness} has the work of {name} to review")
            }
            Self::RetryLane(retry) => {
                client.ask(LaneRetry::clone(retry))?;
                format!("retried {}", retry.name.as_deref().unwrap_or_default())
            }
            Self::Other(ask, done) => ask(client).map(|()| done.clone())?,
        };
        Ok(Done { line: one_line(&line), started })
    }
}

fn remove(client: &Client, item: &Item, force: bool) -> Result<String> {
    let names = vec![item.name().to_owned()];
    let sessions = match item {
        Item::Session(_) => client.remove(&names, force)?,
        Item::Lane(_) => client.ask(request::LaneRemove { names, force })?.sessions,
    };
    let mut line = format!("removed {}", item.name());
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
