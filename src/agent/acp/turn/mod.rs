//! Prompts, and all that the agent streams, within a turn or outside one. This file has the state that is kept for them.

mod late;
mod limit;
mod prompt;
mod replay;
mod signs;
mod updates;
mod usage;
mod wake;
mod words;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::call::ToolCall;
use crate::base::error::{Error, Result};
use crate::core::reply::Nonce;
use crate::core::reply::thinking::ThinkingSplitter;

/// What is known about the prompt that has been sent and has no response yet.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Flight {
    turn: u64,
    /// The input that carries the prompt. Until the keeper writes it, no output is this turn's.
    unwritten: Option<u64>,
    cancelled: bool,
    /// The turn has failed, whatever its response will say.
    failure: Option<Error>,
    /// The agent has flagged an error, and gives the reason as ordinary words.
    pub flagged: bool,
    /// The end of the reply so far, which is the reason for a flagged error.
    pub last_words: String,
    pub nonce: Option<Nonce>,
    /// Its reply has a message with an id that no earlier turn used.
    pub has_new_id: bool,
    /// Its reply has words with an id that an earlier turn used.
    pub doubted: bool,
    pub last_notice: String,
    /// The agent has marked the end of its answer, although the response has yet to come.
    pub is_answered: bool,
    pub has_called_tools: bool,
    /// The sum of the counts that came with its model requests.
    pub tokens: Option<u64>,
    /// Words have come since the last such count.
    pub has_uncounted_words: bool,
    /// The sum of the context's sizes at the turn's earlier model requests. Each ended with a tool call.
    pub earlier_contexts: u64,
    /// The context's size at the current model request, or zero if that has not been given yet.
    pub latest_context: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stream {
    /// An earlier context is being taken up, so what comes before the next prompt is history.
    pub replaying: bool,
    pub load: Option<Load>,
    /// The number of the latest strand. A strand is one message or tool call, which several records may continue.
    pub strands: u32,
    pub reply: Option<OpenMessage>,
    pub thought: Option<OpenMessage>,
    pub subagent: Option<OpenMessage>,
    pub message_start: Option<MessageStart>,
    #[serde(flatten)]
    pub ids: Ids,
    open_calls: Vec<String>,
    /// The context's running total of its cost, as far as the core has been told of it.
    pub cost_before: f64,
    /// Calls whose updates are being gathered, so that a burst of them makes one record.
    #[serde(skip)]
    changed: Vec<(String, Tracked)>,
}

/// A tool call, and its place in the transcript.
#[derive(Debug, Serialize, Deserialize)]
pub struct Tracked {
    pub(super) call: ToolCall,
    turn: Option<u64>,
    strand: u32,
    recorded: bool,
}

/// Where tool calls are kept between updates. They can be large and many, so they are not part of the connection.
pub trait ToolCallStore {
    fn load(&self, id: &str) -> Result<Option<Tracked>>;
    fn save(&self, id: &str, call: &Tracked) -> Result<()>;
}

/// Where a chunk of text belongs: the id of its message, and the turn in which it came.
#[derive(Clone, Copy)]
pub struct Origin<'a> {
    pub id: Option<&'a str>,
    pub turn: Option<u64>,
}

/// A message that more chunks may continue.
#[derive(Debug, Serialize, Deserialize)]
pub struct OpenMessage {
    strand: u32,
    id: Option<String>,
    turn: Option<u64>,
}

/// The start of one of the agent's messages, while it is or may become a `<think>` block.
#[derive(Debug, Serialize, Deserialize)]
pub struct MessageStart {
    id: Option<String>,
    turn: Option<u64>,
    splitter: ThinkingSplitter,
}

/// The message ids that have been seen, by which `late.rs` tells late words from new ones.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Ids {
    /// The ids that were first seen before the latest prompt.
    earlier: Vec<String>,
    /// The ids that were first seen since then.
    fresh: Vec<String>,
    /// Words that are held until it is known which turn they belong to.
    #[serde(rename = "doubtful")]
    held: String,
    /// The id of the last of the held words.
    #[serde(rename = "previous_id")]
    held_id: Option<String>,
    /// The agent's latest reply had an earlier id, so the next such reply is streamed rather than held. It still puts
    /// its turn in doubt.
    repeats_ids: bool,
    /// The id of the latest words that came during a turn.
    spoken_in_turn: Option<String>,
}

/// The progress of a `session/load`. It is kept from that request until a prompt has finished normally.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Load {
    pub answered: bool,
    /// The history came as far as a reply to its last prompt, and none of it came after the response.
    pub is_whole: bool,
}

/// A piece of history.
pub enum Part {
    Prompt,
    Reply,
    Other,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Wakefulness {
    /// The agent has said that it is busy, and has not taken that back.
    says_busy: bool,
    /// The open tool calls that no prompt caused.
    pub open_calls: BTreeSet<String>,
    /// The agent has done something outside a turn that has not yet been reported to the core.
    #[serde(skip)]
    pub has_unreported_work: bool,
}
