//! What the lanes' core may do to sessions beyond what a caller can, and how a lane's sessions differ from others.
//!
//! A lane creates its worker and its reviewers with the person's authority, since whoever added it was checked then.

use super::lifecycle::{Membership, Role};
use super::mail::{Kind, Message, Place, Priority, Sender, holding, queue};
use super::{Caller, Core, Session, Step};
use crate::api::wire::{Class, Event, EventKind, LaneId, LaneView, MessageId, SessionId, State};
use crate::base::error::Result;
use crate::core::environments::Owner;

impl Session {
    /// The worker of a lane that has landed, unless someone has started it again.
    pub fn is_retired(&self) -> bool {
        self.membership.is_some_and(|own| own.role == Role::RetiredWorker) && self.state() == State::Stopped
    }

    pub(super) fn lane_worked_on(&self) -> Option<LaneId> {
        self.membership.filter(|own| own.role == Role::Worker).map(|own| own.lane)
    }

    /// Such a session sends no notification when its work ends, because its lane does.
    pub(super) fn is_in_open_lane(&self) -> bool {
        self.membership.is_some_and(|own| own.role != Role::RetiredWorker)
    }
}

impl Core {
    /// The name of the lane that pays for the session: as its worker, as a reviewer, or as a descendant of either.
    pub(super) fn paying_lane(&self, id: SessionId) -> Option<&str> {
        let is_worker =
            |holder: &&Session| holder.membership.is_some_and(|own| !matches!(own.role, Role::Reviewer { .. }));
        self.budget_holders(id).find(is_worker).map(Session::name)
    }

    /// Whether the session has children that will yet report to it.
    pub fn has_busy_children(&self, id: SessionId) -> bool {
        self.sessions().any(|child| child.parent == Some(id) && child.membership.is_none() && !child.is_quiet())
    }
}

/// Call it in the step that created the session, before that has been advanced.
pub fn enlist(step: &mut Step, id: SessionId, membership: Membership, parent: Option<SessionId>) -> Result<()> {
    step.core.session(id)?;
    let parent = parent.filter(|parent| step.core.session(*parent).is_ok());
    let session = step.edit(id);
    session.membership = Some(membership);
    session.parent = parent;
    queue::for_each_in(step, id, Place::Queued, |step, message| {
        step.edit(id).mail.counts.tally(message, -1);
        message.is_from_lane = true;
        step.edit(id).mail.counts.tally(message, 1);
        step.ledger.save_message(message)
    })
}

/// Gives a session a task from its lane. It runs after the person's own messages, and nobody gets a report of it.
pub fn instruct(step: &mut Step, id: SessionId, text: &str) -> Result<MessageId> {
    step.core.session(id)?;
    let task =
        Message { is_from_lane: true, priority: Priority::Agents, ..queue::compose(step, id, Kind::Task, None, text)? };
    step.edit(id).mail.written_to = true;
    Ok(queue::accept(step, task, text, None)?.id)
}

/// Says whether the worker's lane has a place among `max_lanes`.
pub fn set_place(step: &mut Step, id: SessionId, has_place: bool) {
    if step.core.session(id).is_ok_and(|session| session.process.lacks_place == has_place) {
        step.edit(id).process.lacks_place = !has_place;
    }
}

/// Somebody has seen to the worker, so its next request is worth waiting for.
pub fn attend(step: &mut Step, id: SessionId) {
    step.edit(id).process.is_unattended = false;
}

/// Keeps what is queued for the session from running until it is resumed.
pub fn hold_queue(step: &mut Step, id: SessionId) -> Result<()> {
    holding::hold(step, id, |_| true)
}

/// The ticket and its terms, if a worker's agent has to be told them again because its context is empty.
pub(super) fn assignment_owed(step: &Step, id: SessionId, prompt: &str) -> Result<Option<String>> {
    let is_new_agent = step.get(id).turns.count > 0 && !step.get(id).context.used;
    let Some(lane) = step.get(id).lane_worked_on().filter(|_| is_new_agent) else { return Ok(None) };
    Ok(step.ledger.assignment(lane)?.filter(|assignment| !prompt.contains(assignment)))
}

/// Notes a message or an answer, if it is for a lane's worker.
pub(super) fn note_words_for(step: &mut Step, id: SessionId, caller: Caller, text: &str) {
    if let Some(lane) = step.get(id).lane_worked_on() {
        attend(step, id);
        step.words_for_workers.push((lane, caller, text.into()));
    }
}

/// Marks a stopped worker as one whose lane has landed. Its worktree may be gone by now.
pub fn retire(step: &mut Step, id: SessionId, is_worktree_gone: bool) {
    let session = step.edit(id);
    if let Some(membership) = &mut session.membership {
        membership.role = Role::RetiredWorker;
    }
    if is_worktree_gone {
        session.spec.worktree = None;
        step.put_env(Owner::Session(id), None);
    }
}

/// Tells the agent that added a lane how that stands. It arrives as the report of a task would.
pub fn report_lane(step: &mut Step, to: SessionId, lane: &str, class: Class, text: &str) -> Result<()> {
    if step.core.session(to).is_err() {
        return Ok(());
    }
    // No session has the id 0.
    let sender = Sender { id: SessionId(0), name: lane.into(), ancestor: false };
    let report = Message { class, place: Place::Withheld, ..queue::compose(step, to, Kind::Mail, Some(sender), text)? };
    queue::accept(step, report, text, None)?;
    Ok(())
}

pub fn emit_lane(step: &mut Step, worker: Option<SessionId>, lane: LaneView) -> Result<()> {
    let worker = worker.and_then(|worker| step.core.session(worker).ok());
    let event = Event {
        seq: 0,
        at: step.now,
        session: lane.name.clone(),
        event: EventKind::Lane,
        state: worker.map_or(State::Stopped, Session::state),
        message: None,
        result: None,
        limited_until: None,
        lane: Some(Box::new(lane)),
    };
    step.ledger.add_event(worker.map_or(SessionId(0), |worker| worker.id), event)?;
    Ok(())
}
