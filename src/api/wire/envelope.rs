//! The conversation between a client and the hub: one [`Envelope`] as a line of JSON, then [`Frame`]s in answer.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Env, MAX_ATTACHED_BYTES, MessageId};
use crate::base::error::Error;
use crate::base::time::Time;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

pub fn message_too_long() -> Error {
    Error::limit("a message holds at most 4 MiB of text")
}

/// The largest message with every byte escaped, its attachments in Base64, and room for an environment.
pub const MAX_REQUEST_BYTES: usize = 6 * MAX_MESSAGE_BYTES + MAX_ATTACHED_BYTES / 5 * 7 + (12 << 20);

/// A request's key. Keys sort by time, so that old ones can be forgotten together.
pub fn request_key_at(at: Time, random: u64) -> String {
    format!("{:012x}{random:016x}", at.0.max(0))
}

/// Which binary a process runs. Its shape must never change: builds read each other's before anything else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    pub path: PathBuf,
    /// The file's modification time, in nanoseconds.
    pub modified: u64,
}

impl Build {
    /// A higher version, or the same version rebuilt in the same place.
    pub fn supersedes(&self, other: &Self) -> bool {
        match version_numbers(&self.version).cmp(&version_numbers(&other.version)) {
            std::cmp::Ordering::Equal => self.path == other.path && self.modified > other.modified,
            order => order.is_gt(),
        }
    }
}

/// A version in the form in which two are compared.
pub fn version_numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
}

/// What a command knows about who is running it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// The session of this home that the command runs inside.
    pub session: Option<String>,
    /// `--from`, or `LANEMUX_FROM`.
    pub from: Option<String>,
    /// A name implied by a known agent's marker, or by a session of another home.
    pub implied: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope<R> {
    pub build: Build,
    /// Stored with the change, so that a repeat after a crash changes nothing.
    pub key: String,
    pub claim: Claim,
    /// For an agent or a job that this request may have to start.
    pub env: Option<Env>,
    pub request: R,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Frame<T> {
    Data(T),
    Error(Error),
    /// Inbox messages for the client to confirm with `MarkRead` once it has written the data out.
    Unread(Vec<MessageId>),
    /// The hub is stopping on purpose; do not start another.
    Closed,
}
