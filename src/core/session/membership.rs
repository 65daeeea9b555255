//! What the lanes' core may do to sessions beyond what a caller can, and how a lane's sessions differ from others.
//!
//! A lane creates its worker and its reviewers with the person's authority, since whoever added it was checked then.

use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::message::{Kind, Message, Place, Priority, Sender};
use super::{Caller, Core, Session, Step};
use crate::api::wire::{Class, Event, EventKind, LaneId, LaneView, MessageId, SessionId, State, Usage};
use crate::base::error::Result;
use crate::core::policy::Grant;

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

impl Session {
    /// The worker of a lane that has landed, unless someone has started it again.
    pub fn is_retired(&self) -> bool {
        self.membership.is_some_and(|own| own.role == Role::RetiredWorker) && self.state() == State::Stopped
    }

    /// Its lane tells the person how its work has ended, so it need not.
    pub(super) fn is_in_open_lane(&self) -> bool {
        self.membership.is_some_and(|own| own.role != Role::RetiredWorker)
    }

    /// What it and its descendants have used, and for a worker its reviewers too.
    pub fn total_usage(&self) -> Usage {
        let mut total = Usage::default();
        for usage in [&self.usage, &self.descendants_usage].into_iter().flatten() {
            total.add(usage);
        }
        total
    }
}

impl Core {
    /// The session, and every other whose budget covers it.
    pub(super) fn budget_holders(&self, id: SessionId) -> impl Iterator<Item = &Session> {
        std::iter::successors(self.session(id).ok(), |session| match session.membership.map(|own| own.role) {
            Some(Role::Reviewer { worker }) => self.session(worker).ok(),
            _ => self.session(session.parent?).ok(),
        })
    }

    /// The sessions that this one's budget covers.
    pub(super) fn covered_by_budget_of(&self, id: SessionId) -> Vec<SessionId> {
        let is_covered = |other: &SessionId| self.budget_holders(*other).any(|holder| holder.id == id);
        self.sessions.keys().copied().filter(is_covered).collect()
    }

    /// Whether the session has children that will yet report to it.
    pub fn has_busy_children(&self, id: SessionId) -> bool {
        self.sessions().any(|child| child.parent == Some(id) && child.membership.is_none() && !child.is_quiet())
    }
}

impl Step<'_> {
    /// Call it in the step that created the session, before that has been advanced.
    pub fn enlist(&mut self, id: SessionId, membership: Membership, parent: Option<SessionId>) -> Result<()> {
        self.core.session(id)?;
        let parent = parent.filter(|parent| self.core.session(*parent).is_ok());
        let session = self.edit(id);
        session.membership = Some(membership);
        session.parent = parent;
        self.for_each_in(id, Place::Queued, |step, message| {
            step.edit(id).counts.tally(message, -1);
            message.is_from_lane = true;
            step.edit(id).counts.tally(message, 1);
            step.ledger.save_message(message)
        })
    }

    /// Gives a session a task from its lane. It runs after the person's own messages, and nobody gets a report of it.
    pub fn instruct(&mut self, id: SessionId, text: &str) -> Result<MessageId> {
        self.core.session(id)?;
        let task =
            Message { is_from_lane: true, priority: Priority::Agents, ..self.compose(id, Kind::Task, None, text)? };
        self.edit(id).written_to = true;
        Ok(self.accept(task, text, None)?.id)
    }

    fn lane_worked_on(&self, id: SessionId) -> Option<LaneId> {
        self.get(id).membership.filter(|own| own.role == Role::Worker).map(|own| own.lane)
    }

    /// The ticket and its terms, for a worker whose agent starts with an empty context after another has had a turn.
    pub(super) fn assignment_owed(&self, id: SessionId, prompt: &str) -> Result<Option<String>> {
        let is_new_agent = self.get(id).turns > 0 && !self.get(id).context.used;
        let Some(lane) = self.lane_worked_on(id).filter(|_| is_new_agent) else { return Ok(None) };
        Ok(self.ledger.assignment(lane)?.filter(|assignment| !prompt.contains(assignment)))
    }

    /// Notes a message or an answer, if it is for a lane's worker.
    pub(super) fn note_words_for(&mut self, id: SessionId, caller: Caller, text: &str) {
        if let Some(lane) = self.lane_worked_on(id) {
            self.words_for_workers.push((lane, caller, text.into()));
        }
    }

    /// What has been said to workers in this step, each with its lane and its speaker.
    pub fn take_words_for_workers(&mut self) -> Vec<(LaneId, Caller, String)> {
        std::mem::take(&mut self.words_for_workers)
    }

    /// Lets the session run exactly this command line, in its directory or at the top of its worktree.
    pub fn grant_command(&mut self, id: SessionId, line: &str) -> Result<()> {
        let spec = &self.core.session(id)?.spec;
        let top = spec.worktree.as_ref().map_or(&spec.cwd, |worktree| &worktree.path);
        for directory in [spec.cwd.clone(), top.clone()] {
            let grant = Grant::Command { line: line.into(), directory };
            if !self.get(id).rules.grants.contains(&grant) {
                Rc::make_mut(&mut self.edit(id).rules).grants.push(grant);
            }
        }
        Ok(())
    }

    /// Marks a stopped worker as one whose lane has landed. Its worktree may be gone by now.
    pub fn retire(&mut self, id: SessionId, is_worktree_gone: bool) {
        let session = self.edit(id);
        if let Some(membership) = &mut session.membership {
            membership.role = Role::RetiredWorker;
        }
        if is_worktree_gone {
            session.spec.worktree = None;
            self.forget_env(id);
        }
    }

    /// Tells the agent that added a lane how that stands. It arrives as the report of a task would.
    pub fn report_lane(&mut self, to: SessionId, lane: &str, class: Class, text: &str) -> Result<()> {
        if self.core.session(to).is_err() {
            return Ok(());
        }
        // No session has the id 0.
        let sender = Sender { id: SessionId(0), name: lane.into(), ancestor: false };
        let report = Message { class, place: Place::Withheld, ..self.compose(to, Kind::Mail, Some(sender), text)? };
        self.accept(report, text, None)?;
        Ok(())
    }

    pub fn emit_lane(&mut self, worker: Option<SessionId>, lane: LaneView) -> Result<()> {
        let worker = worker.and_then(|worker| self.core.session(worker).ok());
        let event = Event {
            seq: 0,
            at: self.now,
            session: lane.name.clone(),
            event: EventKind::Lane,
            state: worker.map_or(State::Stopped, Session::state),
            message: None,
            result: None,
            limited_until: None,
            lane: Some(Box::new(lane)),
        };
        self.ledger.add_event(worker.map_or(SessionId(0), |worker| worker.id), event)?;
        Ok(())
    }

    /// Fails unless the caller could run this check itself. It runs with the user's rights, outside any sandbox.
    pub fn require_may_run(&self, caller: Caller, check: &str) -> Result<()> {
        self.core.require_reach(caller, crate::api::wire::Policy::All, "give a check of its own")?;
        self.require_not_denied(caller, check)
    }
}
