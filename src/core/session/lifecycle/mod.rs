//! Creating, tagging, resetting, stopping and removing a session. These shapes are stored.

pub mod creation;
pub mod editors;
pub mod inheritance;
pub mod stopping;
pub mod tags;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::is_default;
use crate::api::wire::{Equipment, LaneId, SessionId, Transport, Worktree};
use crate::base::time::Time;

/// What is fixed when a session is created.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub harness: String,
    /// The command line of a one-off harness.
    #[serde(default, skip_serializing_if = "is_default")]
    pub argv: Vec<String>,
    pub transport: Transport,
    pub cwd: PathBuf,
    #[serde(default, skip_serializing_if = "is_default")]
    pub worktree: Option<Worktree>,
    /// It stops by itself once its work is done.
    #[serde(default, skip_serializing_if = "is_default")]
    pub single_use: bool,
    /// The top of the person's checkout, whose `.lanemux.toml` applies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub project: Option<PathBuf>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub equipment: Equipment,
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_made_by_editor: bool,
    /// Its agent runs in the sandbox, as every agent does whose directory is in an enclosed folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_confined: bool,
    /// The id of that folder's enclosure. A later folder at the same path has another.
    #[serde(default, skip_serializing_if = "is_default")]
    pub enclosure: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tag {
    pub value: String,
    pub expires: Option<Time>,
}

/// A session's part in a lane. This shape is stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Membership {
    pub lane: LaneId,
    pub role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Role {
    Worker,
    /// Its lane has landed.
    RetiredWorker,
    /// What it spends counts for the worker's budget. It is not the worker's child, which would give that a say over it.
    Reviewer {
        worker: SessionId,
    },
}
