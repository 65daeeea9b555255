//! What each kind of operation is handed for a move, and what it gives back.

use serde::{Deserialize, Serialize};

use crate::api::wire::{MessageId, NewSession, Panel, Removed, SessionId, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::core::job::{Job, JobKind, JobResult};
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
    /// A line for the person about how it is run.
    pub note: Option<String>,
    #[serde(default)]
    pub existed: bool,
}

pub(super) enum Move {
    Run(Job),
    Wait,
    /// It is over, once the worktrees or snapshots in `surplus` have been taken back.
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

/// It is stored as the bare value, which a waiting command reads as the type that it expects.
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
    /// For an operation that was one job of the kind `J`.
    pub fn result_of<J: JobKind>(self) -> Result<J::Result> {
        let own = if let Self::Job(result) = self { J::result_in(result) } else { None };
        own.ok_or_else(|| Error::new(Code::Io, "an operation has given the result of another kind of job"))
    }
}
