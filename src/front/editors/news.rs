//! The threads that wait for the hub, and the news that they send to the main thread.

use std::sync::mpsc::SyncSender;

use serde_json::Value;

use super::habits::Habits;
use super::rpc::Malformed;
use crate::api::wire::{ChatId, EditorView, MessageId, Pending, Record, TurnResult};
use crate::base::error::{Error, Result};
use crate::base::json_rpc::Frame;
use crate::base::threads;
use crate::client::Client;

pub enum News {
    Frame(Result<Frame, Malformed>),
    InputEnded,
    /// The hub has done what the editor's request with this id asked for.
    Finished(Value, Result<Outcome>),
    Session(ChatId, SessionNews),
}

pub enum Outcome {
    /// The response to a request that needs nothing more.
    Response(Value),
    /// A session has been made or found, and is to be followed from now on.
    Made {
        name: String,
        warnings: Vec<String>,
    },
    Found {
        chat: ChatId,
        shows_history: bool,
    },
}

pub enum SessionNews {
    /// From the follower with this number. An empty page marks the present, and an error the follower's end.
    Page(u64, Result<Vec<Record>>),
    Prompt(Value, PromptNews),
    Requests(Vec<Pending>),
    /// `None` says that the chat's connection has ended.
    View(Option<EditorView>),
    RepeatCommands,
    /// Something that the editor asked for with a notification or a response has failed.
    Failed(Error),
}

pub enum PromptNews {
    Accepted(MessageId),
    /// Why it does not run yet.
    Delayed(String),
    /// The result is `None` if the message went to the inbox as mail.
    Ended(Result<Option<Box<TurnResult>>>),
}

/// Starts the threads that wait for the hub.
#[derive(Clone)]
pub struct Background {
    pub client: Client,
    pub news: SyncSender<News>,
}

impl Background {
    /// Runs `work` on a thread of its own, for the editor's request with this id.
    pub fn serve(&self, id: &Value, work: impl FnOnce(&Client) -> Result<Outcome> + Send + 'static) -> Result<()> {
        let (own, id) = (self.clone(), id.clone());
        threads::spawn(move || own.tell(News::Finished(id, work(&own.client))))
    }

    /// Sending can fail only when the process is about to end.
    pub fn tell(&self, news: News) {
        let _ = self.news.send(news);
    }
}

/// Starts the threads that wait for the hub on behalf of one open session.
#[derive(Clone)]
pub struct Link {
    pub chat: ChatId,
    pub name: String,
    pub habits: Habits,
    pub background: Background,
}

impl Link {
    pub fn client(&self) -> &Client {
        &self.background.client
    }

    /// Runs `work` on a thread of its own. If it fails, the editor is shown the error.
    pub fn run(&self, work: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<()> {
        let own = self.clone();
        threads::spawn(move || work(&own).unwrap_or_else(|error| own.tell(SessionNews::Failed(error))))
    }

    pub fn tell(&self, news: SessionNews) {
        self.background.tell(News::Session(self.chat, news));
    }
}
