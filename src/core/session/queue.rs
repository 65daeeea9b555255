//! The life of a message: accepted once, moved from place to place, and given exactly one fate.

use super::message::{Kind, Message, Place, Priority, Sender};
use super::state::LatestTask;
use super::usage_limit::CutShort;
use super::{Caller, Counter, Step, fingerprint};
use crate::api::wire::{Class, Delivery, EventKind, MessageId, SessionId, Status, TurnResult};
use crate::base::error::{Code, Error, Result};
use crate::base::text;

/// `ls` gives this much of a summary; `harvest` gives it whole.
const SUMMARY_BYTES: usize = 4096;

impl Step<'_> {
    pub(super) fn compose(&self, session: SessionId, kind: Kind, from: Option<Sender>, text: &str) -> Result<Message> {
        Ok(Message {
            id: MessageId(self.ledger.next_id(Counter::Message)?),
            session,
            kind,
            place: if kind == Kind::Mail { Place::Fresh } else { Place::Queued },
            priority: match kind {
                Kind::Digest => Priority::Digest,
                Kind::Task if from.is_none() => Priority::Person,
                _ => Priority::Agents,
            },
            class: Class::Result,
            thread: from.as_ref().map_or("person", |sender| &sender.name).into(),
            from,
            at: self.now,
            bytes: text.len(),
            fingerprint: fingerprint(text),
            raw: false,
            review: kind == Kind::Task && self.is_review_box(session),
            steer_only: false,
            about: None,
            carrier: None,
            turn: None,
            nonce: None,
            result: None,
            cut_short: None,
            is_held_by_budget: false,
            is_from_lane: false,
            result_elsewhere: None,
            has_attachments: false,
        })
    }

    pub(super) fn accept(&mut self, message: Message, text: &str, key: Option<&str>) -> Result<Message> {
        self.ledger.add_message(&message, text, key)?;
        self.count_arrival(&message);
        if message.kind != Kind::Notice {
            self.emit(message.session, EventKind::Message, Some(message.id))?;
        }
        Ok(message)
    }

    /// This is the only way that a stored message changes place, so the counts cannot drift.
    pub(super) fn place(&mut self, message: &mut Message, place: Place) -> Result<()> {
        self.edit(message.session).counts.tally(message, -1);
        message.place = place;
        message.is_held_by_budget &= place == Place::Held;
        self.count_arrival(message);
        self.ledger.save_message(message)
    }

    /// Updates the counts and the latest task of a session for a message that has come to a new place.
    fn count_arrival(&mut self, message: &Message) {
        let due = self.now + self.core.limits.wake_delay;
        let session = self.edit(message.session);
        let had_waking_mail = session.counts.waking > 0;
        session.counts.tally(message, 1);
        if !had_waking_mail && session.counts.waking > 0 {
            session.waking.at = due;
        }

        let status = match message.place {
            Place::Queued => Status::Queued,
            Place::Held => Status::Held,
            Place::Running | Place::Steering | Place::Joined => Status::Running,
            _ => return,
        };
        // A steer becomes a task only if it has to wait for a turn of its own.
        let is_task = message.kind == Kind::Task && (message.is_queued_or_held() || message.place == Place::Running);
        match &mut session.task {
            Some(task) if task.message == message.id => task.status = status,
            Some(task) if task.message > message.id => {}
            task if is_task => {
                let review = message.review;
                *task = Some(LatestTask {
                    message: message.id,
                    review,
                    status,
                    unstated: false,
                    summary: None,
                    verdict: None,
                });
            }
            _ => {}
        }
    }

    /// Stores the message's result and tells everyone who should know. Gives the result with its sequence number.
    pub(super) fn conclude(&mut self, message: &mut Message, mut result: TurnResult) -> Result<TurnResult> {
        result.message = Some(message.id);
        result.seq = Some(self.emit_with(message.session, EventKind::Result, result.message, Some(result.clone()))?);
        let said = result.summary.as_deref().or(result.error.as_ref().map(|error| &*error.message)).unwrap_or_default();
        let is_unawaited_task = message.kind == Kind::Task && !self.core.is_awaited(message.id);
        match result.status {
            Status::Failed | Status::Stalled if !message.steer_only => self.notify(message.session, "failed", said),
            Status::Question if message.kind == Kind::Task => self.notify(message.session, "question", said),
            Status::Done | Status::Review | Status::Replied if is_unawaited_task => {
                self.notify(message.session, "finished", said)
            }
            _ => {}
        }
        self.assign_result(message, &result)?;
        Ok(result)
    }

    /// Gives the message a result that is already stored: its own, or that of the turn which it joined.
    pub(super) fn assign_result(&mut self, message: &mut Message, result: &TurnResult) -> Result<()> {
        message.result = result.seq;
        self.place(message, Place::Ended)?;
        if let Some(task) = self.edit(message.session).task.as_mut().filter(|task| task.message == message.id) {
            task.status = result.status;
            task.unstated = result.is_unstated();
            task.summary = result.summary.as_deref().map(|summary| text::clip(summary, SUMMARY_BYTES).into());
            task.verdict = result.verdict;
        }
        self.note_verdict(message, result.verdict);
        self.report(message, result)
    }

    /// Ends a message that no turn will run.
    pub(super) fn drop_message(&mut self, message: &mut Message, error: Option<Error>) -> Result<()> {
        let status = if error.is_some() { Status::Failed } else { Status::Cancelled };
        let result =
            TurnResult { error, ..TurnResult::new(self.get(message.session).name(), Some(message.id), status) };
        if let Some(CutShort { turn, progress }) = self.take_cut_short(message) {
            let result = TurnResult { turn: Some(turn.number), usage: turn.usage.clone(), ..result };
            return self.conclude_turn(message, turn, result, progress);
        }
        self.recall_mail(message)?;
        self.conclude(message, result)?;
        Ok(())
    }

    /// Each message is read afresh when its turn comes, since moving one can retract a report that is further down the list.
    pub(super) fn for_each_in(
        &mut self,
        id: SessionId,
        place: Place,
        apply: impl Fn(&mut Self, &mut Message) -> Result<()>,
    ) -> Result<()> {
        for listed in self.ledger.messages_in(id, place)? {
            let mut message = self.ledger.message(listed.id)?;
            if message.place == place {
                apply(self, &mut message)?;
            }
        }
        Ok(())
    }

    pub(super) fn drop_all(&mut self, id: SessionId, place: Place) -> Result<()> {
        self.for_each_in(id, place, |step, message| step.drop_message(message, None))
    }

    /// Keeps queued messages from running until `resume`.
    pub(super) fn hold(&mut self, id: SessionId, which: impl Fn(&Message) -> bool) -> Result<()> {
        self.for_each_in(
            id,
            Place::Queued,
            |step, message| if which(message) { step.hold_message(message) } else { Ok(()) },
        )
    }

    pub(super) fn hold_message(&mut self, message: &mut Message) -> Result<()> {
        self.place(message, Place::Held)?;
        self.announce_blocked_or_held(message, EventKind::Held)
    }

    /// Tells the events, and the message's sender, that it is `blocked` or `held`.
    pub(super) fn announce_blocked_or_held(&mut self, message: &Message, event: EventKind) -> Result<()> {
        let mut result = self.core.result_of(self.ledger, message)?;
        result.seq = Some(self.emit_with(message.session, event, Some(message.id), Some(result.clone()))?);
        self.report(message, &result)
    }

    pub fn withdraw(&mut self, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
        let mut message = self.waiting_message(id, message)?;
        if message.from.as_ref().is_none_or(|sender| caller != Caller::Agent(sender.id)) {
            self.require_authority_outside_review(caller, id, "withdraw another's message to")?;
        }
        self.drop_message(&mut message, None)
    }

    /// Puts a waiting message into the running turn if that can be steered, and otherwise at the front of the queue.
    pub fn send_now(&mut self, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
        self.core.require_person(caller, "use Send now")?;
        let mut message = self.waiting_message(id, message)?;
        self.edit(id).waking.by_peers.clear();
        self.retract_reports(message.id)?;
        // A review needs a verdict, which a turn that is mere conversation does not give.
        let suits_turn = !message.review || self.get(id).turn().is_some_and(|turn| turn.review);
        if suits_turn && message.cut_short.is_none() && self.check_steer(id, false).is_ok() {
            let back = message.place;
            self.place(&mut message, Place::Steering)?;
            return self.steer(&message, back);
        }
        message.priority = Priority::Interrupt;
        self.place(&mut message, Place::Queued)
    }

    fn waiting_message(&self, id: SessionId, message: MessageId) -> Result<Message> {
        let name = self.core.session(id)?.name();
        let found = self.ledger.find_message(message)?.filter(|found| found.session == id);
        let why = match found {
            Some(found) if found.is_queued_or_held() => return Ok(found),
            Some(found) if found.delivery() == Some(Delivery::Inbox) => "is in the inbox, not the queue, of",
            Some(_) => "is no longer waiting in",
            None => "is not a message to",
        };
        Err(Error::new(Code::MessageNotFound, format!("{message} {why} `{name}`"))
            .hint(format!("lanemux queue {name}")))
    }
}
