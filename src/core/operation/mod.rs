//! Operations. An operation is a stored state machine over jobs, for a command or a lane that changes both sessions and files.
//!
//! They make a worktree for a new session, remove sessions, start a panel of reviewers, survey a session's work for a
//! handoff, and run one job for a lane. They touch no process, file or clock. Each move is made within a [`Step`], and
//! stored in the same transaction, so a hub may be killed between any two, and the next hub goes on.
//!
//! An operation is always waiting for one thing, its [`Next`]. When that has come, the hub calls
//! [`Operation::advance`]. If that fails, the hub undoes the step and calls [`Operation::fail`], which takes back
//! whatever has been made.
//!
//! These shapes are stored: add, with a default, and never rename.

#![allow(clippy::large_enum_variant, reason = "there are few operations, and each is stored at every move")]

mod gate;

mod moves;
mod prepare;
mod remove;

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::api::wire::{RunId, SessionId, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::core::job::{Job, JobResult, SurveyRequest};
use crate::core::session::{self, Caller, Core, Step};
pub use gate::ConvenePanel;
pub use moves::{Admitted, Answer, OperationServices, Outcome};
use moves::{Move, Scene};
pub use prepare::Prepare;
pub use remove::Remove;

/// How many times a job that keeps being killed is started, before that is an error.
const ATTEMPTS: u32 = 3;

#[derive(Clone, Serialize, Deserialize)]
pub struct Operation {
    pub caller: Caller,
    #[serde(rename = "purpose")]
    kind: OperationKind,
    pub next: Next,
    /// Whether a lane has begun the operation, so that no command waits for it.
    #[serde(default)]
    pub is_unattended: bool,
    /// If this is set, the commands that the jobs run have this caller's authority instead of that of `caller`.
    pub caller_of_jobs: Option<Caller>,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum OperationKind {
    Prepare(Box<Prepare>),
    Remove(Remove),
    Gate(Box<ConvenePanel>),
    /// Asks git what has been done in this session's directory, for the brief of a handoff.
    Survey(SessionId),
    /// Brings the commits of this confined session's clone to its branch.
    Export(SessionId, Worktree),
    /// Runs one job. Its answer is the job's result.
    #[serde(rename = "ForLane")]
    OneJob(Box<Job>),
    /// The outcome is settled, and a job is deleting the worktrees or snapshots that no session uses.
    TakeBack {
        worktrees: Vec<Worktree>,
        outcome: Outcome,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Next {
    /// It waits for this job to end.
    Job(Box<JobRun>),
    /// It waits until [`Operation::is_ready`], with no job running.
    Readiness,
    /// It has ended.
    Ended(Outcome),
}

/// One try at a job.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobRun {
    pub run: RunId,
    #[serde(rename = "task")]
    pub job: Job,
    attempt: u32,
}

/// What an operation was waiting for.
#[derive(Clone)]
pub enum Happened {
    /// The operation can go on without a job's result, as it can at its beginning.
    Ready,
    JobEnded(Result<JobResult>),
    /// The job ended without a result, for this reason.
    JobLost(String),
}

impl Operation {
    /// Makes the first move. If that fails, there is nothing to take back.
    pub fn begin(
        step: &mut Step,
        services: &dyn OperationServices,
        caller: Caller,
        kind: OperationKind,
    ) -> Result<Self> {
        let mut operation = Self { caller, kind, next: Next::Readiness, is_unattended: false, caller_of_jobs: None };
        operation.advance(step, services, Happened::Ready)?;
        Ok(operation)
    }

    pub fn advance(&mut self, step: &mut Step, services: &dyn OperationServices, happened: Happened) -> Result<()> {
        let result = match (happened, &mut self.next) {
            (Happened::JobEnded(result), _) => Some(result),
            (Happened::JobLost(_), Next::Job(last)) if last.job.is_repeatable() && last.attempt < ATTEMPTS => {
                last.run = step.new_run_id()?;
                last.attempt += 1;
                return Ok(());
            }
            // A job that is lost for good counts as one that failed, with git's code whatever it was running.
            (Happened::JobLost(why), Next::Job(last)) => {
                Some(Err(Error::new(Code::GitFailed, format!("cannot {}: {why}", last.job.action()))))
            }
            (Happened::Ready | Happened::JobLost(_), _) => None,
        };
        let scene = &mut Scene { step, services, caller: self.caller };
        let chosen = match &mut self.kind {
            OperationKind::Prepare(prepare) => prepare.advance(scene, result)?,
            OperationKind::Remove(remove) => remove.advance(scene, result)?,
            OperationKind::Gate(gate) => gate.advance(scene, result)?,
            OperationKind::Survey(id) => survey(*id, scene, result)?,
            OperationKind::Export(id, clone) => match result {
                None => Move::Run(Job::Export(clone.clone())),
                Some(result) => Move::end(session::exported(scene.step, *id, result.err()).map(|()| Answer::Nothing)),
            },
            OperationKind::OneJob(job) => match result {
                None => Move::Run(Job::clone(job)),
                Some(result) => Move::end(result.map(Answer::Job)),
            },
            OperationKind::TakeBack { worktrees, outcome } => after_taking_back(worktrees, outcome.clone(), result),
        };
        self.apply(step, chosen)
    }

    /// Ends the operation with this error, after deleting what it has made. None of its jobs may be running.
    pub fn fail(&mut self, step: &mut Step, error: Error) -> Result<()> {
        let surplus = match &self.kind {
            OperationKind::Prepare(prepare) => prepare.to_take_back(),
            OperationKind::Gate(gate) => gate.snapshots.clone(),
            _ => Vec::new(),
        };
        self.apply(step, Move::End { outcome: Err(error), surplus })
    }

    /// Like [`Self::fail`], for an operation that a reboot has cut short. The person may have worked in its worktree
    /// since, so any commits there are kept.
    pub fn fail_after_reboot(&mut self, step: &mut Step, error: Error) -> Result<()> {
        self.fail(step, error)?;
        if let Next::Job(next) = &mut self.next
            && let Job::TakeBack(worktrees) = &next.job
            && let [worktree] = &worktrees[..]
        {
            next.job = Job::Dismantle(worktree.clone());
        }
        Ok(())
    }

    fn apply(&mut self, step: &mut Step, chosen: Move) -> Result<()> {
        let run = |job| step.new_run_id().map(|run| Next::Job(Box::new(JobRun { run, job, attempt: 1 })));
        self.next = match chosen {
            Move::Run(job) => run(job)?,
            Move::Wait => Next::Readiness,
            Move::End { outcome, surplus } if surplus.is_empty() => Next::Ended(outcome),
            Move::End { outcome, surplus } => {
                self.kind = OperationKind::TakeBack { worktrees: surplus.clone(), outcome };
                run(Job::TakeBack(surplus))?
            }
        };
        Ok(())
    }

    /// Whether an operation that runs no job can make its next move.
    pub fn is_ready(&self, core: &Core, services: &dyn OperationServices) -> bool {
        match &self.kind {
            OperationKind::Prepare(prepare) => prepare.is_ready(services),
            OperationKind::Remove(remove) => remove.next_gone(core, services).is_some(),
            _ => true,
        }
    }

    /// Whether it can be given up. Work that removes things always runs to its end.
    pub fn can_be_abandoned(&self) -> bool {
        !self.removes_things() && !matches!(&self.next, Next::Job(next) if !next.job.can_be_abandoned())
    }

    pub fn is_export_of(&self, session: SessionId) -> bool {
        matches!(self.kind, OperationKind::Export(id, _) if id == session)
    }

    pub fn removes_things(&self) -> bool {
        matches!(self.kind, OperationKind::Remove(_) | OperationKind::TakeBack { .. })
    }

    /// Whether it is given up when its command goes away. A review goes on without one.
    pub fn needs_its_command(&self) -> bool {
        matches!(self.kind, OperationKind::Prepare(_)) && !self.is_unattended
    }

    /// Whether it is making or removing the worktree of this name. Only one operation at a time may make it.
    pub fn claims(&self, name: &str) -> bool {
        if matches!(self.next, Next::Ended(_)) {
            return false;
        }
        match &self.kind {
            OperationKind::Prepare(prepare) => prepare.claims(name),
            OperationKind::Remove(remove) => remove.claims(name),
            OperationKind::Gate(_)
            | OperationKind::Survey(_)
            | OperationKind::Export(..)
            | OperationKind::OneJob(_) => false,
            OperationKind::TakeBack { worktrees, .. } => worktrees.iter().any(|worktree| worktree.path.ends_with(name)),
        }
    }

    /// Whether this snapshot is one that it is taking for a reviewer.
    pub fn has_snapshot(&self, path: &Path) -> bool {
        matches!(&self.kind, OperationKind::Gate(gate) if gate.snapshots.iter().any(|own| own.path == path))
    }
}

/// Adds a failure to delete to the operation's error. A successful operation leaves only snapshots, which the hub
/// sweeps.
fn after_taking_back(worktrees: &[Worktree], mut outcome: Outcome, result: Option<Result<JobResult>>) -> Move {
    if let (Err(error), Some(Err(trouble)), Some(left)) = (&mut outcome, result, worktrees.first()) {
        error.message += &format!("; {} may be left, since {trouble}", left.path.display());
    }
    Move::end(outcome)
}

/// Outside a repository the job fails, and the brief then says nothing of git.
fn survey(id: SessionId, scene: &mut Scene, result: Option<Result<JobResult>>) -> Result<Move> {
    let Some(result) = result else {
        let spec = &scene.step.core().session(id)?.spec;
        return Ok(Move::Run(Job::Survey(SurveyRequest { cwd: spec.cwd.clone(), worktree: spec.worktree.clone() })));
    };
    let work = if let Ok(JobResult::Survey(work)) = result { work } else { String::new() };
    session::surveyed(scene.step, id, &work);
    Ok(Move::end(Ok(Answer::Nothing)))
}
