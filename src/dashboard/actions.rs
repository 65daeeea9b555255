//! What the person can ask of the hub. Each action runs off the screen's thread, and its answer comes back as news.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::mpsc::{Sender, SyncSender, channel};

use super::feeds::{self, News};
use crate::client::Client;
use crate::display::Ink;
use crate::error::{Context, Error, Result};
use crate::text::{count, one_line};
use crate::wire::*;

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
    New {
        name: String,
        harness: Option<String>,
        text: Option<String>,
    },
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

pub struct Actions {
    client: Client,
    news: SyncSender<News>,
    /// One thread sends the plain messages, to keep their order. Every other action has a thread of its own.
    messages: Sender<Action>,
    pub unanswered: usize,
}

impl Actions {
    pub fn new(client: Client, news: SyncSender<News>) -> Result<Self> {
        let (messages, waiting) = channel::<Action>();
        let sender_client = client.clone();
        let sender_news = news.clone();
        feeds::spawn(move || {
            for action in waiting {
                action.perform_and_report(&sender_client, &sender_news);
            }
        })?;
        Ok(Self { client, news, messages, unanswered: 0 })
    }

    pub fn start(&mut self, action: Action) -> Result<()> {
        if matches!(action, Action::Send { manner: Manner::Plain, .. }) {
            self.messages.send(action).context("send the message")?;
        } else {
            let client = self.client.clone();
            let news = self.news.clone();
            feeds::spawn(move || action.perform_and_report(&client, &news))?;
        }
        self.unanswered += 1;
        Ok(())
    }
}

impl Action {
    fn perform_and_report(self, client: &Client, news: &SyncSender<News>) {
        let answer = self.perform(client).map(|answer| one_line(&answer));
        let _ = news.send(News::Answered(self, answer));
    }

    /// Returns a line that tells the person what happened.
    fn perform(&self, client: &Client) -> Result<String> {
        Ok(match self {
            Self::Send { name, text, manner } => {
                let send =
                    SendMessage { name: name.clone(), text: text.clone(), manner: *manner, ..SendMessage::default() };
                let (sent, _) = client.send(send, |_| Ok(ControlFlow::Continue(())))?;
                delivered(&sent.message.to_string(), sent.delivery, name)
            }
            Self::SendNow { name, message } => {
                let delivery = client.ask(Request::SendNow { name: name.clone(), message: *message })?;
                delivered(&message.to_string(), delivery, name)
            }
            Self::Answer { name, id, choice, reason } => {
                let request: Pending = client.ask(Request::Answer {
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
                let question: Pending = client.ask(Request::Choose { name: name.clone(), id: Some(*id), choices })?;
                format!("answered {id}: {}", question.action.title)
            }
            Self::Digest(name) => {
                let Digest { messages, delivery, .. } =
                    client.ask(Request::Digest { name: Some(name.clone()), thread: None, dry_run: false })?;
                if messages.is_empty() {
                    format!("{name} has no unread mail")
                } else {
                    delivered(&format!("a digest of {}", count(messages.len(), "message")), delivery, name)
                }
            }
            Self::Cancel(name) => {
                let cancelled: bool = client.ask(Request::Cancel { name: name.clone() })?;
                if cancelled { format!("cancelled the turn of {name}") } else { format!("{name} has no running turn") }
            }
            Self::Resume(name) => {
                client.ask::<Vec<SessionView>>(Request::Resume { names: vec![name.clone()] })?;
                format!("resumed {name}")
            }
            Self::Wake(name) => {
                client.ask::<PathBuf>(Request::Terminal { name: name.clone(), access: Access::Type })?;
                format!("{name} is ready to attach")
            }
            Self::New { name, harness, text } => {
                let new = NewSession {
                    name: name.clone(),
                    program: Program::harness_or_default(harness.clone()),
                    text: text.clone(),
                    cwd: ".".into(),
                    ..NewSession::default()
                };
                let mut said = format!("started {name}");
                client.new_session(new, None, |note| said += &format!("; {note}"))?;
                said
            }
        })
    }
}

fn delivered(what: &str, delivery: Delivery, name: &str) -> String {
    match delivery {
        Delivery::Started => format!("{what} started a turn of {name}"),
        Delivery::Queued => format!("{what} is queued for {name}"),
        Delivery::Steered => format!("{what} was steered into the turn of {name}"),
        Delivery::Inbox | Delivery::Printed | Delivery::Unknown => format!("{what} is in the inbox of {name}"),
    }
}
