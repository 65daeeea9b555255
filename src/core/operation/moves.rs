//! What each kind of operation is handed for a move, and what it gives back.

use serde::{Deserialize, Serialize};

use crate::api::wire::{MessageId, NewSession, Panel, Removed, SessionId, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::core::job::{Job, JobResult};
use crate::core::session::{Caller, Step};

pub(super) struct Scene<'a, 'step> {
    pub step: &'a mut Step<'step>,
    pub services: &'a dyn OperationServices,
    pub caller: Caller,
}

/// What an operation needs to know, or to have done, that lies outside the core.
pub trait OperationServices {
    /// Creates a session as the present configuration describes it.
    fn admit(&self, step: &mut Step, caller: Caller, new: &NewSession) -> Result<Admitted>;
    /// Whether another operation is working on the worktree of this name.
    fn is_claimed(&self, name: &str) -> bool;
    fn exists(&self, worktree: &Worktree) -> bool;
}

/// A session that has been created, or that was there already and is kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct Admitted {
    pub session: SessionId,
    pub first_task: Option<MessageId>,
    /// A note for the person about how the session is run.
    pub note: Option<String>,
    #[serde(default)]
    pub existed: bool,
}

pub(super) enum Move {
    Run(Job),
    Wait,
    /// The operation ends, once the unused worktrees or snapshots in `surplus` have been deleted.
    End {
        outcome: Outcome,
        surplus: Vec<Worktree>,
    },
}

impl Move {
    pub fn end(outcome: Outcome) -> Self {
        Self::End { outcome, surplus: Vec::new() }
    }
}

/// How an operation has ended.
pub type Outcome = Result<Answer>;

/// An operation's result. It is stored untagged, and the waiting command reads it as the type that it expects.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Answer {
    Nothing,
    Removed(Vec<Removed>),
    Admitted(Admitted),
    Panel(Panel),
    Job(JobResult),
}

impl Answer {
    pub fn of_another_kind() -> Error {
        Error::new(Code::Io, "an operation has given the result of another kind of job")
    }
}
