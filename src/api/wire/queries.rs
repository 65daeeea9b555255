//! Looking back: transcripts, events, searches, and what has been spent.

use std::marker::PhantomData;

use serde::de::value::SeqAccessDeserializer;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use super::lanes::LaneView;
use super::result::{TurnResult, Usage};
use super::view::{State, TagFilter};
use super::{MessageId, Seq, words};
use crate::base::time::Time;

pub const MAX_QUERY_BYTES: usize = 4096;
pub const MAX_HITS: usize = 1000;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Search {
    /// Words, all of which a record must have.
    pub text: String,
    pub session: Option<String>,
    pub limit: usize,
}

/// A record that has the words.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    #[serde(deserialize_with = "super::from_host::names")]
    pub session: String,
    pub turn: Option<u64>,
    pub seq: Seq,
    pub at: Time,
    /// The record's `kind`, as `log --json` gives it.
    pub kind: String,
    pub excerpt: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogQuery {
    pub name: String,
    pub since: Option<Seq>,
    pub turn: Option<u64>,
    /// Start this many turns from the end.
    pub last_turns: Option<u64>,
    pub follow: bool,
}

words! {
    open EventKind {
        Created = "created",
        State = "state",
        Message = "message",
        Blocked = "blocked",
        Held = "held",
        Result = "result",
        Tagged = "tagged",
        Throttled = "throttled",
        Limited = "limited",
        HandedOff = "handoff",
        Parked = "parked",
        Lane = "lane",
        Removed = "removed",
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub seq: Seq,
    pub at: Time,
    #[serde(deserialize_with = "super::from_host::names")]
    pub session: String,
    pub event: EventKind,
    pub state: State,
    pub message: Option<MessageId>,
    pub result: Option<TurnResult>,
    /// When the pause ends that a `limited` event tells of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limited_until: Option<Time>,
    /// The lane that a `lane` event tells of, which has reached a new stage.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lane: Option<Box<LaneView>>,
}

/// A frame of a transcript or of the events.
#[derive(Serialize)]
#[serde(untagged)]
pub enum Page<T> {
    Items(Vec<T>),
    /// The items that follow come after this position.
    Reached(Seq),
}

/// Deriving this would copy each page once more, to find out which variant it is.
impl<'de, T: Deserialize<'de>> Deserialize<'de> for Page<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PageVisitor(PhantomData))
    }
}

struct PageVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for PageVisitor<T> {
    type Value = Page<T>;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a list or a position")
    }

    fn visit_u64<E>(self, position: Seq) -> Result<Page<T>, E> {
        Ok(Page::Reached(position))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Page<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Page::Items)
    }
}

words!(Grouping { Session = "session", Harness = "harness", Day = "day", Lane = "lane" });

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageQuery {
    pub since: Option<Time>,
    pub tags: Vec<TagFilter>,
    pub by: Grouping,
}

/// What one session, harness, day or lane has used. One that has costs in several currencies has a row for each.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageRow {
    #[serde(flatten)]
    pub group: Group,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Group {
    Session(#[serde(deserialize_with = "super::from_host::names")] String),
    Harness(String),
    /// A date in UTC.
    Day(String),
    /// A lane's worker and reviewers, with the sessions that those have started.
    Lane(#[serde(deserialize_with = "super::from_host::names")] String),
}
