//! `review`: frame the question, take a snapshot for each reviewer that needs one, and start all of them or none.
//!
//! A question that is asked again gets a new box, `NAME.2` and so on, and only the last one counts. That way nobody
//! needs authority over a box that another agent started, and no command loses the review that it is waiting for.

use serde::{Deserialize, Serialize};

use super::moves::{Answer, Move, Scene};
use crate::api::wire::{
    GateRequest, MessageId, NewSession, Panel, Program, Review, State, Status, Target, Workplace, Worktree,
};
use crate::base::error::Result;
use crate::core::job::{Job, JobResult, Question, Seat, SnapshotRequest};
use crate::core::session::{self, Core, Session, Step};

/// The operation that starts a panel of reviewers. Its answer is [`Panel`].
#[derive(Clone, Serialize, Deserialize)]
pub struct ConvenePanel {
    pub request: GateRequest,
    /// It is `None` until the first job has ended.
    question: Option<Question>,
    /// The seats' snapshots that have been taken, or are being taken.
    pub(super) snapshots: Vec<Worktree>,
}

impl ConvenePanel {
    pub fn new(request: GateRequest) -> Self {
        Self { request, question: None, snapshots: Vec::new() }
    }

    /// `result` is that of the last job, if there has been one.
    pub(super) fn advance(&mut self, scene: &mut Scene, result: Option<Result<JobResult>>) -> Result<Move> {
        let framed = if let Some(JobResult::Frame(question)) = result.transpose()? { Some(question) } else { None };
        let Some(question) = self.question.take().or(framed) else {
            return Ok(Move::Run(Job::Frame(self.request.clone())));
        };
        let chosen = self.convene(scene, &question)?;
        self.question = Some(question);
        Ok(chosen)
    }

    /// The boxes are looked at afresh after each job, since an identical command may have got there first.
    fn convene(&mut self, scene: &mut Scene, question: &Question) -> Result<Move> {
        let mut found = Vec::new();
        let mut missing_snapshots = Vec::new();
        for seat in &question.seats {
            let review = if self.request.fresh { None } else { rejoin(scene.step, question, seat)? };
            if review.is_none() && !self.snapshots.contains(&seat.snapshot) {
                missing_snapshots.push(seat.snapshot.clone());
            }
            found.push(review);
        }
        if !missing_snapshots.is_empty() {
            self.snapshots.extend(missing_snapshots.clone());
            let request = SnapshotRequest { brief: question.brief.clone(), snapshots: missing_snapshots };
            return Ok(Move::Run(Job::TakeSnapshots(request)));
        }

        let Question { change, summary, .. } = question.clone();
        let mut panel = Panel { change, summary, notes: Vec::new(), reviews: Vec::new() };
        let mut surplus = self.snapshots.clone();
        for (seat, review) in question.seats.iter().zip(found) {
            match review {
                Some(review) => panel.reviews.push(review),
                None => {
                    start(scene, &self.request, question, seat, &mut panel)?;
                    surplus.retain(|snapshot| *snapshot != seat.snapshot);
                }
            }
        }
        if let Some(subject) = question.session.as_ref().and_then(|name| scene.step.core().lookup(name)) {
            let tasks: Vec<_> = panel.reviews.iter().filter_map(|review| review.target.message).collect();
            session::note_review(scene.step, subject.id, &tasks)?;
        }
        Ok(Move::End { outcome: Ok(Answer::Panel(panel)), surplus })
    }
}

/// The last review of this question, if it has a verdict or may yet get one. A failed review is never reused.
fn rejoin(step: &Step, question: &Question, seat: &Seat) -> Result<Option<Review>> {
    let Some((_, last)) = attempts(step.core(), seat).pop() else { return Ok(None) };
    if !is_box_for(last, question, seat) {
        return Ok(None);
    }
    let Some(task) = session::first_task(step, last.id)? else { return Ok(None) };
    let result = step.result_of(task)?;
    let is_usable = match result.status {
        Status::Queued | Status::Running | Status::Blocked => step.view(last).waiting.is_none(),
        _ => result.verdict.is_some(),
    };
    Ok(if is_usable { Some(review(seat, last.name(), Some(task), true)) } else { None })
}

/// Creates the seat's next box, and removes the stopped ones that it supersedes.
fn start(scene: &mut Scene, request: &GateRequest, question: &Question, seat: &Seat, panel: &mut Panel) -> Result<()> {
    let core = scene.step.core();
    let earlier = attempts(core, seat);
    let name = match earlier.last() {
        None => seat.stem.clone(),
        Some((last, _)) => format!("{}.{}", seat.stem, u64::from(*last) + 1),
    };
    let mut superseded = Vec::new();
    for (_, old) in earlier {
        // A box that belongs to another agent is left alone.
        let may_remove = core.require_removable(scene.caller, old.id, true).is_ok();
        if old.state() == State::Stopped && is_box_for(old, question, seat) && may_remove {
            superseded.push(old.id);
        }
    }

    let new =
        NewSession { rules: request.rules.clone(), origin: request.origin.clone(), ..new_box(question, seat, &name) };
    let admitted = scene.services.admit(scene.step, scene.caller, &new)?;
    panel.notes.extend(admitted.note.filter(|note| !panel.notes.contains(note)));
    panel.reviews.push(review(seat, &name, admitted.first_task, false));
    for id in superseded {
        session::remove(scene.step, scene.caller, id, true)?;
    }
    Ok(())
}

/// The sessions that have the seat's name, each with its attempt's number, in that order.
fn attempts<'a>(core: &'a Core, seat: &Seat) -> Vec<(u32, &'a Session)> {
    let number = |session: &Session| match session.name().strip_prefix(&seat.stem)? {
        "" => Some(1),
        rest => rest.strip_prefix('.')?.parse().ok(),
    };
    let mut found: Vec<_> = core.sessions().filter_map(|session| Some((number(session)?, session))).collect();
    found.sort_by_key(|(number, _)| *number);
    found
}

/// Anyone can give a session the name of a review, so the name alone proves nothing.
fn is_box_for(session: &Session, question: &Question, seat: &Seat) -> bool {
    session.require_same_as(&new_box(question, seat, session.name()), Some(&seat.snapshot.repository)).is_ok()
}

fn new_box(question: &Question, seat: &Seat, name: &str) -> NewSession {
    NewSession {
        name: name.into(),
        program: Program::Harness(seat.harness.clone()),
        is_review_box: true,
        sandbox: seat.snapshot.is_clone,
        settings: seat.model.iter().map(|model| ("model".into(), model.clone())).collect(),
        cwd: seat.snapshot.path.clone(),
        workplace: Workplace::Snapshot(seat.snapshot.clone()),
        text: Some(question.brief.prompt.clone()),
        ..NewSession::default()
    }
}

fn review(seat: &Seat, name: &str, task: Option<MessageId>, reused: bool) -> Review {
    let harness = seat.model.as_ref().map_or(seat.harness.clone(), |model| format!("{}:{model}", seat.harness));
    Review { harness, target: Target { name: name.into(), message: task, worktree: None }, reused }
}
