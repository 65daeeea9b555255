//! What the hub shows of its sessions and messages.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::from_host::{mark_name, restate};
use super::{Budget, MessageId, OnLimit, Policy, Status, TurnResult, Usage, Verdict, words};
use crate::base::time::Time;

words!(#[derive(Default)] open Transport { #[default] Acp = "acp", Pty = "pty", External = "external" });
words! {
    #[derive(Default)]
    open State { Starting = "starting", Idle = "idle", Running = "running", Blocked = "blocked", #[default] Stopped = "stopped" }
}
words!(open Delivery { Started = "started", Queued = "queued", Steered = "steered", Inbox = "inbox", Printed = "printed" });

words! {
    /// Ordered from the most urgent to the least.
    #[derive(Default)]
    open Class {
        /// The sender cannot go on
        Block = "block",
        /// The sender needs an answer
        Question = "question",
        /// Work is finished
        #[default]
        Result = "result",
        /// Wakes nobody; goes with the next notice
        Fyi = "fyi",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    #[serde(deserialize_with = "super::from_host::names")]
    pub name: String,
    /// It is `None` for a session of this machine.
    #[serde(skip_deserializing, default = "super::from_host::host")]
    pub host: Option<String>,
    pub harness: String,
    /// `external` is an inbox with no agent.
    pub transport: Transport,
    pub state: State,
    pub review_box: bool,
    /// That of its latest task, as are `summary` and `verdict`.
    pub status: Status,
    pub summary: Option<String>,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub verdict: Option<Verdict>,
    pub updated_at: Time,
    /// When it entered its state.
    pub since: Time,
    /// When a running turn last showed anything.
    pub heard_at: Option<Time>,
    /// Waiting messages, held ones included.
    pub queued: usize,
    pub held: usize,
    pub unread: usize,
    /// Why the session, or its mail, is waiting.
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub waiting: Option<String>,
    pub tags: BTreeMap<String, String>,
    pub cwd: PathBuf,
    #[serde(default, deserialize_with = "super::from_host::names")]
    pub parent: Option<String>,
    pub pid: Option<u32>,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub policy: Option<Policy>,
    pub model: Option<String>,
    pub mode: Option<String>,
    pub branch: Option<String>,
    pub usage: Option<Usage>,
    /// What `lanemux review` last said of its work.
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub last_review: Option<Verdict>,
    /// For a reviewer, the session whose work it was given.
    #[serde(default, deserialize_with = "super::from_host::names")]
    pub subject: Option<String>,
    /// When the pause of its account ends.
    pub limited_until: Option<Time>,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub on_limit: Option<OnLimit>,
    pub budget: Option<Budget>,
    /// It is idle with no process, and its next message resumes it.
    #[serde(default)]
    pub parked: bool,
    /// Its agent is confined.
    #[serde(default)]
    pub sandbox: bool,
}

impl SessionView {
    /// Sorts those that need someone first.
    pub fn urgency(&self) -> u8 {
        match self.state {
            State::Blocked => 0,
            _ if self.held > 0 || self.waiting.is_some() => 1,
            State::Running | State::Starting => 3,
            _ if self.status.needs_answer() => 1,
            _ if matches!(self.status, Status::Failed | Status::Stalled) => 2,
            _ if [self.verdict, self.last_review].contains(&Some(Verdict::Block)) => 2,
            State::Idle | State::Unknown => 4,
            State::Stopped => 5,
        }
    }

    pub fn needs_someone(&self) -> bool {
        self.urgency() <= 2
    }
}

/// Which sessions `ls` shows.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionFilter {
    /// Stopped review boxes too, and the workers of lanes that have landed.
    pub all: bool,
    /// Only review boxes, or none.
    pub review_box: Option<bool>,
    /// Any of these, unless there are none.
    pub states: Vec<State>,
    pub tags: Vec<TagFilter>,
}

impl SessionFilter {
    pub fn matches(&self, session: &SessionView) -> bool {
        self.review_box.is_none_or(|wanted| wanted == session.review_box)
            && (self.all || !session.review_box || session.state != State::Stopped)
            && (self.states.is_empty() || self.states.contains(&session.state))
            && self.tags.iter().all(|tag| tag.matches(&session.tags))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Listing<T> {
    /// Those that need someone first.
    pub sessions: T,
    pub shown: usize,
    pub hidden: usize,
}

/// A tag filter: `KEY`, or `KEY=VALUE`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TagFilter {
    pub key: String,
    pub value: Option<String>,
}

impl TagFilter {
    pub fn matches(&self, tags: &BTreeMap<String, String>) -> bool {
        tags.get(&self.key).is_some_and(|value| self.value.as_ref().is_none_or(|wanted| wanted == value))
    }
}

/// A message in an inbox or a queue.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(remote = "Self")]
pub struct MessageView {
    pub id: MessageId,
    /// It is `None` for the person.
    pub from: Option<String>,
    pub class: Class,
    pub thread: String,
    pub text: String,
    pub at: Time,
    /// In a report, the result that it tells of.
    pub result: Option<TurnResult>,
    pub read: bool,
    pub held: bool,
}

impl Serialize for MessageView {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Self::serialize(self, serializer)
    }
}

/// A message with no thread of its own is in the one named after its sender, so a host's name goes before both.
impl<'de> Deserialize<'de> for MessageView {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut message = Self::deserialize(deserializer)?;
        if message.from.as_ref() == Some(&message.thread) {
            message.thread = restate(message.thread, mark_name);
        }
        Ok(Self { from: restate(message.from, mark_name), ..message })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Digest {
    pub text: String,
    pub messages: Vec<MessageId>,
    pub delivery: Delivery,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HubStatus {
    pub running: bool,
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub socket: PathBuf,
}

impl HubStatus {
    pub fn stopped(socket: PathBuf) -> Self {
        Self { running: false, pid: None, version: None, socket }
    }
}

/// A git worktree that lanemux made for a session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Worktree {
    /// The repository's common git directory.
    pub repository: PathBuf,
    pub path: PathBuf,
    /// `None` for a review's snapshot.
    pub branch: Option<String>,
    /// The base as it was named, and the commit that it was then.
    pub base: String,
    pub base_commit: String,
    /// It is a private clone, as a lane's is, and no linked worktree.
    #[serde(default, rename = "isClone", skip_serializing_if = "std::ops::Not::not")]
    pub is_clone: bool,
}
