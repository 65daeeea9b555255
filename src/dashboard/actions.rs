//! What the person can ask of the hub. Each is carried out away from the screen's thread, and answered as news.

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
pub struct Notice(pub String, pub Ink);

impl From<Error> for Notice {
    fn from(error: Error) -> Self {
        let hint = error.hint.map(|hint| format!(" (hint: {hint})")).unwrap_or_default();
        Self(one_line(&format!("{}{hint}", error.message)), Ink::BAD)
    }
}

pub struct Actions {
    client: Client,
    news: SyncSender<News>,
    /// Messages go one after another, to keep their order. Nothing else waits for them, nor they for it.
    messages: Sender<Action>,
    pub unanswered: usize,
}

impl Actions {
    pub fn new(client: Client, news: SyncSender<News>) -> Result<Self> {
        let (messages, waiting) = channel::<Action>();
        let courier = (client.clone(), news.clone());
        feeds::spawn(move || waiting.into_iter().for_each(|action| action.report(&courier.0, &courier.1)))?;
        Ok(Self { client, news, messages, unanswered: 0 })
    }

    pub fn start(&mut self, action: Action) -> Result<()> {
        if matches!(action, Action::Send { manner: Manner::Plain, .. }) {
            self.messages.send(action).context("send the message")?;
        } else {
            let (client, news) = (self.client.clone(), self.news.clone());
            feeds::spawn(move || action.report(&client, &news))?;
        }
        self.unanswered += 1;
        Ok(())
    }
}

impl Action {
    fn report(self, client: &Client, news: &SyncSender<News>) {
        let answer = self.perform(client).map(|answer| one_line(&answer));
        let _ = news.send(News::Answered(self, answer));
    }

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
            Self::Answer { name, id, choice } => {
                let request: Pending =
                    client.ask(Request::Answer { name: name.clone(), id: Some(*id), choice: *choice })?;
                format!("{} {id}: {}", if *choice == Choice::Deny { "denied" } else { "allowed" }, request.action.title)
            }
            Self::Digest(name) => {
                match client.ask(Request::Digest { name: Some(name.clone()), thread: None, dry_run: false })? {
                    Digest { messages, .. } if messages.is_empty() => format!("{name} has no unread mail"),
                    Digest { messages, delivery, .. } => {
                        delivered(&format!("a digest of {}", count(messages.len(), "message")), delivery, name)
                    }
                }
            }
            Self::Cancel(name) => match client.ask(Request::Cancel { name: name.clone() })? {
                true => format!("cancelled the turn of {name}"),
                false => format!("{name} has no running turn"),
            },
            Self::Resume(name) => {
                client.ask::<Vec<SessionView>>(Request::Resume { names: vec![name.clone()] })?;
                format!("resumed {name}")
            }
            Self::Wake(name) => {
                client.ask::<PathBuf>(Request::Terminal { name: name.clone(), access: Access::Type })?;
                format!("{name} is ready to attach")
            }
            Self::New { name, harness, text } => {
                let (harness, text, cwd) = (harness.clone(), text.clone(), std::env::current_dir());
                let cwd = cwd.context("find the current directory")?;
                let new = NewSession { name: name.clone(), harness, text, cwd, ..NewSession::default() };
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
