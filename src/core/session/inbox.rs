//! Mail: telling an agent of it, knowing when it has been read, and the reports that answer senders.

use std::time::Duration;

use super::message::{About, Kind, Message, Place};
use super::state::Agent;
use super::{Caller, Step, wording};
use crate::api::wire::{Class, MessageId, SessionId, Status, TurnResult};
use crate::base::error::Result;

/// The pause after a notice that never reached the model. It doubles each time, up to about twenty minutes.
const RETRY_PAUSE: Duration = Duration::from_secs(5);

/// How long after a restart a waiting command has to come back for its result, before that goes out as a report.
const RECONNECT_GRACE: Duration = Duration::from_secs(3);

impl Step<'_> {
    pub(super) fn can_steer_notice(&self, id: SessionId) -> bool {
        let willing = self
            .get(id)
            .run()
            .is_some_and(|run| run.steering.is_empty() && run.turn().is_some_and(|turn| !turn.declines));
        willing && !self.core.is_reading_mail(id) && self.check_steer(id, true).is_ok()
    }

    pub(super) fn steer_notice(&mut self, id: SessionId) -> Result<()> {
        let fresh = self.ledger.messages_in(id, Place::Fresh)?;
        let mut notice = self.write_notice(id, fresh)?;
        self.place(&mut notice, Place::Steering)?;
        self.steer(&notice, Place::Ended)
    }

    pub(super) fn begin_notice(&mut self, id: SessionId) -> Result<()> {
        let fresh = self.ledger.messages_in(id, Place::Fresh)?;
        let continues = self.task_continued_by(id, &fresh)?;
        let mut notice = self.write_notice(id, fresh)?;
        self.begin_turn(&mut notice, continues)
    }

    /// The latest task, if this mail may be what it was waiting for.
    pub(super) fn task_continued_by(&self, id: SessionId, mail: &[Message]) -> Result<Option<MessageId>> {
        let Some(task) = &self.get(id).task else { return Ok(None) };
        if task.review || self.is_review_box(id) {
            return Ok(None);
        }
        let is_open = match task.status {
            Status::Replied => task.unstated,
            Status::Question | Status::Review => {
                let asker = self.ledger.message(task.message)?.from.map(|sender| sender.id);
                mail.iter().any(|message| message.from.as_ref().map(|sender| sender.id) == asker)
            }
            _ => false,
        };
        Ok(if is_open { Some(task.message) } else { None })
    }

    fn write_notice(&mut self, id: SessionId, mut fresh: Vec<Message>) -> Result<Message> {
        fresh.sort_by_key(|message| (message.class, message.id));
        let (text, shown) = wording::notice(&fresh, |message| self.ledger.text(message))?;
        let notice = self.accept(self.compose(id, Kind::Notice, None, &text)?, &text, None)?;
        for message in &mut fresh {
            message.carrier = Some(notice.id);
            self.place(message, if shown.contains(&message.id) { Place::Read } else { Place::Announced })?;
        }
        Ok(notice)
    }

    /// The turn that a message was part of has ended. If that was a notice or digest that the model never got, it
    /// announced nothing.
    pub(super) fn settle_notice(&mut self, message: &Message, has_reached_model: bool) -> Result<()> {
        if !matches!(message.kind, Kind::Notice | Kind::Digest) {
            return Ok(());
        }
        if has_reached_model {
            self.edit(message.session).waking.failures = 0;
            return Ok(());
        }
        self.recall_mail(message)?;
        self.postpone_waking(message.session);
        Ok(())
    }

    /// Makes the mail that a notice or digest carried unread again.
    pub(super) fn recall_mail(&mut self, carrier: &Message) -> Result<()> {
        for mut mail in self.ledger.carried_by(carrier.id)?.into_iter().filter(Message::is_mail) {
            mail.carrier = None;
            self.place(&mut mail, Place::Fresh)?;
        }
        Ok(())
    }

    pub(super) fn postpone_waking(&mut self, id: SessionId) {
        let now = self.now;
        let waking = &mut self.edit(id).waking;
        waking.at = now + RETRY_PAUSE * (1 << waking.failures.min(8));
        waking.failures = waking.failures.saturating_add(1);
    }

    /// Marks messages as read once the caller has printed them. Ids that are not its own mail or reports change
    /// nothing.
    pub fn mark_read(&mut self, caller: Caller, messages: &[MessageId]) -> Result<()> {
        for id in messages {
            if let Some(mut message) = self.ledger.find_message(*id)?
                && caller == Caller::Agent(message.session)
                && self.core.sessions.contains_key(&message.session)
            {
                self.mark_message_read(&mut message)?;
            }
        }
        Ok(())
    }

    fn mark_message_read(&mut self, message: &mut Message) -> Result<()> {
        let waiting_report =
            (message.about.is_some() || message.result_elsewhere.is_some()) && message.is_queued_or_held();
        if !(message.is_mail() || waiting_report) {
            return Ok(());
        }
        message.kind = Kind::Mail;
        message.carrier = None;
        self.place(message, Place::Read)
    }

    /// The message is no longer `blocked` or `held`. This marks the reports that said so as read, so that they wake
    /// nobody.
    pub(super) fn retract_reports(&mut self, about: MessageId) -> Result<()> {
        for mut report in self.ledger.reports_about(about)? {
            if report.about.is_some_and(|about| !about.ended) && self.core.sessions.contains_key(&report.session) {
                self.mark_message_read(&mut report)?;
            }
        }
        Ok(())
    }

    /// Sends a result to the agent whose message it answers. A report causes no report, and neither does a steer.
    pub(super) fn report(&mut self, message: &Message, result: &TurnResult) -> Result<()> {
        let Some(sender) = &message.from else { return Ok(()) };
        let Some(seq) = result.seq else { return Ok(()) };
        let to = sender.id;
        if message.about.is_some() || message.steer_only || !self.core.sessions.contains_key(&to) {
            return Ok(());
        }
        self.retract_reports(message.id)?;
        let text = wording::report(result);
        let ended = !matches!(result.status, Status::Blocked | Status::Held);
        let report = Message {
            class: match result.status {
                status if status.needs_answer() => Class::Question,
                Status::Failed | Status::Stalled => Class::Block,
                _ => Class::Result,
            },
            about: Some(About { message: message.id, result: seq, ended }),
            place: Place::Withheld,
            ..self.compose(to, Kind::Mail, self.core.sender(Caller::Agent(message.session), to), &text)?
        };
        self.accept(report, &text, None)?;
        Ok(())
    }

    /// Puts in the inbox each withheld report that no waiting command is about to hand over.
    pub(super) fn release_reports(&mut self, id: SessionId) -> Result<()> {
        if self.get(id).counts.withheld == 0 {
            return Ok(());
        }
        // A review box takes a report as a turn of its own instead, unless that would start an agent that was stopped.
        let gets_own_turn =
            self.is_review_box(id) && self.get(id).agent != Agent::External && !self.get(id).is_dormant();
        for mut report in self.ledger.messages_in(id, Place::Withheld)? {
            if let Some(about) = report.about
                && self.wait_for_collector(id, about.message)?
            {
                continue;
            }
            if gets_own_turn {
                report.kind = Kind::Talk;
                self.place(&mut report, Place::Queued)?;
            } else {
                self.place(&mut report, Place::Fresh)?;
            }
        }
        Ok(())
    }

    /// Returns whether a command may still collect this message's result. One that was waiting when the last hub died
    /// may not be back yet, so this sets the alarm for when it is given up.
    fn wait_for_collector(&mut self, id: SessionId, message: MessageId) -> Result<bool> {
        if self.core.awaits(id, message) {
            return Ok(true);
        }
        let restarted = self.core.watched_from;
        let is_inherited = self.ledger.find_message(message)?.is_none_or(|sent| sent.at < restarted);
        Ok(is_inherited && !self.is_due(id, restarted + RECONNECT_GRACE))
    }
}
