//! Sending a message, waiting for its result, and reading mail.

use serde::{Deserialize, Serialize};

use super::attachment::Attachment;
use super::from_host::Strings;
use super::policy::Pending;
use super::result::TurnResult;
use super::spending::Limited;
use super::view::{Class, Delivery, TagFilter, Worktree};
use super::{MessageId, Seq};
use crate::base::time::Time;

/// How a message asks to be delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Manner {
    #[default]
    Plain,
    Steer,
    SteerOnly,
    Interrupt,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SendMessage {
    pub name: String,
    pub text: String,
    pub manner: Manner,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// In place of `text`, the task to run again.
    pub retry: Option<Retry>,
    pub task: bool,
    pub class: Option<Class>,
    pub thread: Option<String>,
    pub raw: bool,
    /// The sender's own key for this message.
    pub id: Option<String>,
    pub wait: bool,
    /// Send the reply as it is written.
    pub stream: bool,
    /// What an earlier attempt at this request was accepted as.
    pub accepted: Option<MessageId>,
    pub until: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Retry {
    LastEnded,
    Message(MessageId),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Accepted {
        message: MessageId,
        delivery: Delivery,
    },
    /// More of the reply. A repeated request starts from the beginning.
    Text(String),
    /// The message is `blocked` or `held`; more follows if someone deals with that.
    Stuck(Box<TurnResult>),
    /// The message is queued behind a turn that waits on this request.
    Behind(Box<Pending>),
    Limited(Limited),
    Ended(Option<Box<TurnResult>>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitFor {
    #[default]
    Nothing,
    All,
    Any,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Harvest {
    pub names: Vec<String>,
    pub tags: Vec<TagFilter>,
    pub message: Option<MessageId>,
    /// What an earlier attempt at this request settled on.
    pub targets: Option<Vec<Target>>,
    pub wait: WaitFor,
    pub since: Option<Seq>,
    pub stated: bool,
    pub wait_blocked: bool,
    pub until: Option<Time>,
}

/// A session, and the task that was its latest when the harvest began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    #[serde(deserialize_with = "super::from_host::names")]
    pub name: String,
    pub message: Option<MessageId>,
    pub worktree: Option<Worktree>,
}

impl Strings for Target {
    fn strings(&mut self) -> Vec<&mut String> {
        vec![&mut self.name]
    }
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Harvesting {
    Targets(Vec<Target>),
    /// The sessions still being waited for.
    Waiting(#[serde(deserialize_with = "super::from_host::names")] Vec<String>),
    Limited(Limited),
    /// Each result with its target.
    Results(Vec<Target>, Vec<TurnResult>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InboxQuery {
    pub name: Option<String>,
    pub thread: Option<String>,
    pub message: Option<MessageId>,
    /// The last message that an earlier attempt at this request was given.
    pub after: Option<MessageId>,
    /// Messages already read, too.
    pub all: bool,
    pub peek: bool,
    pub wait: bool,
    pub until: Option<Time>,
}
