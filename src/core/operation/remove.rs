//! `rm`: see that no work would be lost, remove all of the sessions or none, and then remove each one's worktree as
//! soon as its agent is gone.

use serde::{Deserialize, Serialize};

use super::moves::{Answer, Move, OperationServices, Scene};
use crate::api::wire::{Removed, SessionId, State, Worktree};
use crate::base::error::{Code, Error, Result};
use crate::core::job::{Job, JobResult};
use crate::core::session::{self, Core, Session, Step};

/// A refusal names this many of the things that would be lost.
const LISTED: usize = 20;

/// The operation that removes sessions. Its answer is `Vec<Removed>`.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remove {
    care: Care,
    leavers: Vec<Leaver>,
    stage: Stage,
    /// A rehearsal only checks that the sessions could be removed.
    #[serde(default)]
    pub is_rehearsal: bool,
    /// The removal is automatic, so the ignored files that an agent has written count as unsaved work too.
    #[serde(default)]
    pub is_unasked: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Care {
    /// The removal fails if it would lose any work.
    Careful,
    /// Commits are kept on branches, and all other work is lost.
    Forced,
    /// The session's agent never started, so its branch goes too.
    AfterFailedStart,
}

/// A session to remove. It is known by its id, since its name may be another's before the operation ends.
#[derive(Clone, Serialize, Deserialize)]
struct Leaver {
    id: SessionId,
    worktree: Option<Worktree>,
    /// Another `rm` got to it first, and that one removes the worktree.
    has_earlier_remover: bool,
    is_done: bool,
    report: Removed,
}

/// Each number is an index into `leavers`.
#[derive(Clone, Copy, Serialize, Deserialize)]
enum Stage {
    Starting,
    /// A job is looking for unsaved work in all of the worktrees. Nothing has been removed yet.
    Inspecting,
    /// It waits for one more session to be gone.
    Waiting,
    /// A job is looking for unsaved work again, since the agent could write until it was gone.
    InspectingAgain(usize),
    Dismantling(usize),
    TakingBack(usize),
}

impl Remove {
    pub fn named(step: &Step, names: &[String], force: bool) -> Result<Self> {
        let mut leavers: Vec<Leaver> = Vec::new();
        for name in names {
            let session = step.core().find(name)?;
            if leavers.iter().all(|other| other.id != session.id) {
                leavers.push(Leaver::new(step, session));
            }
        }
        Ok(Self::new(if force { Care::Forced } else { Care::Careful }, leavers))
    }

    pub fn after_failed_start(step: &Step, id: SessionId) -> Result<Self> {
        Ok(Self::new(Care::AfterFailedStart, vec![Leaver::new(step, step.core().session(id)?)]))
    }

    fn new(care: Care, leavers: Vec<Leaver>) -> Self {
        Self { care, leavers, stage: Stage::Starting, is_rehearsal: false, is_unasked: false }
    }

    fn inspection(&self, worktrees: Vec<Worktree>) -> Job {
        if self.is_unasked { Job::InspectWithIgnored(worktrees) } else { Job::Inspect(worktrees) }
    }

    /// `result` is that of the job that the stage has run, if it has run one.
    pub(super) fn advance(&mut self, scene: &mut Scene, result: Option<Result<JobResult>>) -> Result<Move> {
        match (self.stage, result) {
            (Stage::Starting, _) => {
                let worktrees: Vec<_> = self.leavers.iter().filter_map(|leaver| leaver.worktree.clone()).collect();
                if self.care == Care::Careful && !worktrees.is_empty() {
                    for leaver in &self.leavers {
                        scene.step.core().require_removable(scene.caller, leaver.id, false)?;
                    }
                    self.stage = Stage::Inspecting;
                    return Ok(Move::Run(self.inspection(worktrees)));
                }
                self.remove_sessions(scene)?;
            }
            (Stage::Inspecting, Some(Ok(JobResult::Inspect(unsaved) | JobResult::InspectWithIgnored(unsaved)))) => {
                self.require_nothing_lost(scene.step.core(), unsaved)?;
                self.remove_sessions(scene)?;
            }
            (Stage::Inspecting, Some(Err(error))) => return Err(error),
            (Stage::InspectingAgain(at), Some(Ok(JobResult::Inspect(late) | JobResult::InspectWithIgnored(late)))) => {
                let worktree = self.leavers[at].worktree.clone().unwrap_or_default();
                let Some(late) = late.concat().pop() else {
                    self.stage = Stage::Dismantling(at);
                    return Ok(Move::Run(Job::Dismantle(worktree)));
                };
                let path = worktree.path.display();
                let why = format!("the worktree {path} is kept, since it has just got new work: {late}");
                self.leavers[at].finish(Err(Error::new(Code::GitKept, why)));
            }
            (Stage::InspectingAgain(at) | Stage::Dismantling(at) | Stage::TakingBack(at), Some(result)) => {
                let kept_branches = |result| if let JobResult::Dismantle(kept) = result { kept } else { Vec::new() };
                self.leavers[at].finish(result.map(kept_branches));
            }
            _ => {}
        }
        Ok(self.go_on(scene))
    }

    /// `unsaved` has a list for each leaver that has a worktree.
    fn require_nothing_lost(&self, core: &Core, unsaved: Vec<Vec<String>>) -> Result<()> {
        let owners = self.leavers.iter().filter_map(|leaver| Some((leaver.name(), leaver.worktree.as_ref()?)));
        for ((name, worktree), unsaved) in owners.zip(unsaved) {
            require_all_saved(name, unsaved)?;
            let is_guest = |other: &&Session| {
                other.state() != State::Stopped
                    && other.spec.cwd.starts_with(&worktree.path)
                    && self.leavers.iter().all(|leaver| leaver.id != other.id)
            };
            if let Some(guest) = core.sessions().find(is_guest).map(Session::name) {
                let why = format!("`{guest}` is running in the worktree of `{name}`");
                return Err(Error::new(Code::RmNeedsForce, why).hint(format!("lanemux rm {name} {guest}")));
            }
        }
        Ok(())
    }

    fn remove_sessions(&mut self, scene: &mut Scene) -> Result<()> {
        for leaver in &mut self.leavers {
            if self.is_rehearsal {
                scene.step.core().require_removable(scene.caller, leaver.id, self.care != Care::Careful)?;
                leaver.finish(Ok(Vec::new()));
                continue;
            }
            leaver.has_earlier_remover = scene.step.core().session(leaver.id)?.process.leaving;
            session::remove(scene.step, scene.caller, leaver.id, self.care != Care::Careful)?;
        }
        Ok(())
    }

    /// Turns to the next session that is gone, or else waits for one.
    fn go_on(&mut self, scene: &Scene) -> Move {
        while let Some(place) = self.next_gone(scene.step.core(), scene.services) {
            let leaver = &mut self.leavers[place];
            let Some(worktree) = leaver.worktree.clone() else {
                leaver.finish(Ok(Vec::new()));
                continue;
            };
            if leaver.has_earlier_remover {
                // If a new session has taken the name, the folder belongs to that session.
                let is_kept = scene.services.exists(&worktree) && scene.step.core().lookup(leaver.name()).is_none();
                let kept = format!("the worktree {} was kept by an earlier `rm`", worktree.path.display());
                leaver.finish(if is_kept { Err(Error::new(Code::GitKept, kept)) } else { Ok(Vec::new()) });
                continue;
            }
            let (stage, job) = match self.care {
                Care::Careful => (Stage::InspectingAgain(place), self.inspection(vec![worktree])),
                Care::Forced => (Stage::Dismantling(place), Job::Dismantle(worktree)),
                Care::AfterFailedStart => (Stage::TakingBack(place), Job::TakeBack(vec![worktree])),
            };
            self.stage = stage;
            return Move::Run(job);
        }
        if self.leavers.iter().all(|leaver| leaver.is_done) {
            return Move::end(Ok(Answer::Removed(self.leavers.iter().map(|leaver| leaver.report.clone()).collect())));
        }
        self.stage = Stage::Waiting;
        Move::Wait
    }

    pub(super) fn next_gone(&self, core: &Core, services: &dyn OperationServices) -> Option<usize> {
        self.leavers.iter().position(|leaver| {
            let is_another_at_work = leaver.has_earlier_remover && services.is_claimed(leaver.name());
            !leaver.is_done && core.session(leaver.id).is_err() && !is_another_at_work
        })
    }

    pub(super) fn claims(&self, name: &str) -> bool {
        let has_begun = !matches!(self.stage, Stage::Starting | Stage::Inspecting);
        has_begun
            && self.leavers.iter().any(|leaver| leaver.name() == name && !leaver.is_done && !leaver.has_earlier_remover)
    }
}

impl Leaver {
    fn new(step: &Step, session: &Session) -> Self {
        let report = Removed { session: step.view(session), kept_branches: Vec::new(), error: None };
        let worktree = session.spec.worktree.clone();
        Self { id: session.id, worktree, has_earlier_remover: false, is_done: false, report }
    }

    fn name(&self) -> &str {
        &self.report.session.name
    }

    fn finish(&mut self, kept_branches: Result<Vec<String>>) {
        self.is_done = true;
        match kept_branches {
            Ok(branches) => self.report.kept_branches = branches,
            Err(error) => self.report.error = Some(error),
        }
    }
}

fn require_all_saved(name: &str, mut unsaved: Vec<String>) -> Result<()> {
    if unsaved.is_empty() {
        return Ok(());
    }
    if unsaved.len() > LISTED {
        let more = unsaved.drain(LISTED..).count();
        unsaved.push(format!("and {more} more"));
    }
    let why = format!("`{name}` holds work that is found nowhere else:\n  {}", unsaved.join("\n  "));
    Err(Error::new(Code::RmNeedsForce, why).hint(format!(
        "merge it, or keep its commits and lose the rest, submodules included: lanemux rm --force {name}"
    )))
}
