//! Operations: commands that change both sessions and files, as state machines over jobs.
//!
//! They make a worktree for a new session, remove sessions, start a panel of reviewers, survey a session's work for a
//! handoff, and run one job for a lane. Like the core, they touch no process, file or clock. Each move is made within a
//! [`Step`], and stored in the same transaction, so a hub may be killed between any two, and the next hub goes on.
//!
//! An operation is always waiting for one thing, its [`Next`]. When that has come, the hub calls
//! [`Operation::advance`]. If that fails, the hub undoes the step and calls [`Operation::fail`], which takes back
//! whatever has been made.
//!
//! These shapes are stored: add, with a default, and never rename.

mod gate;
mod prepare;
mod remove;
mod survey;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::api::wire::{MessageId, NewSession, RunId, SessionId, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::core::session::{Caller, Core, Step};
use crate::work::job::lane_task::LaneTask;
use crate::work::job::{Product, Task};
pub use gate::Gate;
pub use prepare::Prepare;
pub use remove::Remove;

/// How many times a job that keeps being killed is started, before that is an error.
const ATTEMPTS: u32 = 3;

/// What an operation needs to know, or to have done, that lies outside the core.
pub trait Host {
    /// Creates a session as today's configuration describes it.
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Operation {
    pub caller: Caller,
    purpose: Purpose,
    pub next: Next,
    /// A lane has begun it, so no command waits for it.
    #[serde(default)]
    pub is_unattended: bool,
    /// Whose standing the commands have that its jobs run, if not that of `caller`.
    #[serde(default)]
    pub caller_of_jobs: Option<Caller>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Purpose {
    Prepare(Box<Prepare>),
    Remove(Remove),
    Gate(Box<Gate>),
    Survey(SessionId),
    /// One job for a lane. Its answer is the job's product.
    ForLane(Box<LaneTask>),
    /// The outcome is settled, and a job is deleting the worktrees or snapshots that no session has come to have.
    TakeBack {
        worktrees: Vec<Worktree>,
        outcome: Outcome,
    },
}

/// The answer for the command, as JSON of the type that its purpose names.
pub type Outcome = Result<serde_json::Value>;

#[derive(Clone, Serialize, Deserialize)]
pub enum Next {
    /// It waits for this job to end.
    Job(Box<Job>),
    /// It waits until [`Operation::is_ready`], with no job running.
    Readiness,
    /// It has ended.
    Ended(Outcome),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub run: RunId,
    pub task: Task,
    attempt: u32,
}

/// What an operation was waiting for.
#[derive(Clone)]
pub enum Happened {
    /// It can go on without a job's result, as it can at its beginning.
    Ready,
    JobEnded(Result<Product>),
    /// The job ended without a result, for this reason.
    JobLost(String),
}

/// What a purpose asks for after a move.
enum Move {
    Run(Box<Task>),
    Wait,
    /// It is over, once the worktrees or snapshots in `surplus` have been taken back.
    End {
        outcome: Outcome,
        surplus: Vec<Worktree>,
    },
}

impl Move {
    fn run(task: Task) -> Self {
        Self::Run(Box::new(task))
    }

    fn succeed(answer: impl Serialize, surplus: Vec<Worktree>) -> Self {
        let outcome = serde_json::to_value(answer).map_err(|error| Error::new(Code::Io, error.to_string()));
        Self::End { outcome, surplus }
    }
}

/// What a purpose is handed for a move.
struct Scene<'a, 'step> {
    step: &'a mut Step<'step>,
    host: &'a dyn Host,
    caller: Caller,
}

impl Operation {
    /// Makes the first move. If that fails, there is nothing to take back.
    pub fn begin(step: &mut Step, host: &dyn Host, caller: Caller, purpose: Purpose) -> Result<Self> {
        let mut operation = Self { caller, purpose, next: Next::Readiness, is_unattended: false, caller_of_jobs: None };
        operation.advance(step, host, Happened::Ready)?;
        Ok(operation)
    }

    pub fn advance(&mut self, step: &mut Step, host: &dyn Host, happened: Happened) -> Result<()> {
        let result = match (happened, &mut self.next) {
            (Happened::JobEnded(result), _) => Some(result),
            (Happened::JobLost(_), Next::Job(job)) if job.task.is_repeatable() && job.attempt < ATTEMPTS => {
                job.run = step.new_run_id()?;
                job.attempt += 1;
                return Ok(());
            }
            // A job that is lost for good counts as one that failed, with git's code whatever it was running.
            (Happened::JobLost(why), Next::Job(job)) => {
                Some(Err(Error::new(Code::GitFailed, format!("cannot {}: {why}", job.task.purpose()))))
            }
            (Happened::Ready | Happened::JobLost(_), _) => None,
        };
        let scene = &mut Scene { step, host, caller: self.caller };
        let chosen = match &mut self.purpose {
            Purpose::Prepare(prepare) => prepare.advance(scene, result)?,
            Purpose::Remove(remove) => remove.advance(scene, result)?,
            Purpose::Gate(gate) => gate.advance(scene, result)?,
            Purpose::Survey(id) => survey::advance(*id, scene, result)?,
            Purpose::ForLane(task) => match result {
                None => Move::run(Task::Lane(task.clone())),
                Some(result) => Move::End { outcome: result.map(|product| product.0), surplus: Vec::new() },
            },
            Purpose::TakeBack { worktrees, outcome } => after_taking_back(worktrees, outcome.clone(), result),
        };
        self.apply(step, chosen)
    }

    /// Ends it with this error, once what it has made is taken back. No job of it may be running.
    pub fn fail(&mut self, step: &mut Step, error: Error) -> Result<()> {
        let surplus = match &self.purpose {
            Purpose::Prepare(prepare) => prepare.to_take_back(),
            Purpose::Gate(gate) => gate.to_take_back(),
            Purpose::Remove(_) | Purpose::Survey(_) | Purpose::ForLane(_) | Purpose::TakeBack { .. } => Vec::new(),
        };
        self.apply(step, Move::End { outcome: Err(error), surplus })
    }

    /// Like [`Self::fail`], for one that has stood still since a reboot. The person may have gone on in its worktree by
    /// hand, so commits that are found there are kept.
    pub fn fail_after_reboot(&mut self, step: &mut Step, error: Error) -> Result<()> {
        self.fail(step, error)?;
        if let Next::Job(job) = &mut self.next
            && let Task::TakeBack(worktrees) = &job.task
            && let [worktree] = &worktrees[..]
        {
            job.task = Task::Dismantle(worktree.clone());
        }
        Ok(())
    }

    fn apply(&mut self, step: &mut Step, chosen: Move) -> Result<()> {
        let task = match chosen {
            Move::Run(task) => *task,
            Move::Wait => {
                self.next = Next::Readiness;
                return Ok(());
            }
            Move::End { outcome, surplus } if surplus.is_empty() => {
                self.next = Next::Ended(outcome);
                return Ok(());
            }
            Move::End { outcome, surplus } => {
                self.purpose = Purpose::TakeBack { worktrees: surplus.clone(), outcome };
                Task::TakeBack(surplus)
            }
        };
        self.next = Next::Job(Box::new(Job { run: step.new_run_id()?, task, attempt: 1 }));
        Ok(())
    }

    /// Whether an operation that runs no job can make its next move.
    pub fn is_ready(&self, core: &Core, host: &dyn Host) -> bool {
        match &self.purpose {
            Purpose::Prepare(prepare) => prepare.is_ready(host),
            Purpose::Remove(remove) => remove.is_ready(core, host),
            Purpose::Gate(_) | Purpose::Survey(_) | Purpose::ForLane(_) | Purpose::TakeBack { .. } => true,
        }
    }

    /// Whether it can be given up. Work that removes things always runs to its end.
    pub fn can_be_abandoned(&self) -> bool {
        match &self.purpose {
            Purpose::Prepare(_) | Purpose::Gate(_) | Purpose::Survey(_) => true,
            Purpose::ForLane(task) => task.can_be_abandoned(),
            Purpose::Remove(_) | Purpose::TakeBack { .. } => false,
        }
    }

    pub fn removes_things(&self) -> bool {
        matches!(self.purpose, Purpose::Remove(_) | Purpose::TakeBack { .. })
    }

    /// Whether it is given up when its command goes away. A review goes on without one.
    pub fn needs_its_command(&self) -> bool {
        matches!(self.purpose, Purpose::Prepare(_)) && !self.is_unattended
    }

    /// Whether it is making or removing the worktree of this name. Only one operation at a time may make it.
    pub fn claims(&self, name: &str) -> bool {
        if matches!(self.next, Next::Ended(_)) {
            return false;
        }
        match &self.purpose {
            Purpose::Prepare(prepare) => prepare.claims(name),
            Purpose::Remove(remove) => remove.claims(name),
            Purpose::Gate(_) | Purpose::Survey(_) | Purpose::ForLane(_) => false,
            Purpose::TakeBack { worktrees, .. } => worktrees.iter().any(|worktree| worktree.path.ends_with(name)),
        }
    }

    /// Whether this snapshot is one that it is taking for a reviewer.
    pub fn has_snapshot(&self, path: &Path) -> bool {
        match &self.purpose {
            Purpose::Gate(gate) => gate.to_take_back().iter().any(|snapshot| snapshot.path == path),
            Purpose::Prepare(_)
            | Purpose::Remove(_)
            | Purpose::Survey(_)
            | Purpose::ForLane(_)
            | Purpose::TakeBack { .. } => false,
        }
    }
}

/// An error says what could not be taken back. A success leaves only snapshots, which the hub's next sweep erases.
fn after_taking_back(worktrees: &[Worktree], mut outcome: Outcome, result: Option<Result<Product>>) -> Move {
    if let (Err(error), Some(Err(trouble)), Some(left)) = (&mut outcome, result, worktrees.first()) {
        error.message += &format!("; {} may be left, since {trouble}", left.path.display());
    }
    Move::End { outcome, surplus: Vec::new() }
}
