//! Putting a message into a turn that is already running.

use super::message::{Kind, Message, Place};
use super::protocol::{Order, SteerOutcome};
use super::run::Steer;
use super::{Step, wording};
use crate::api::wire::{Entry, MessageId, SessionId, Status, TurnResult};
use crate::base::error::{Code, Error, Result};

impl Step<'_> {
    /// Whether a steer may be written now. Every steer passes this in the very step that writes it.
    pub(super) fn check_steer(&self, id: SessionId, by_agent: bool) -> Result<()> {
        let session = self.get(id);
        let name = session.name();
        let refuse = |code, why: &str| {
            Err(Error::new(code, format!("`{name}` {why}")).hint("send it without --steer-only, and it will wait"))
        };
        if by_agent && self.is_review_box(id) {
            return refuse(Code::SteerReviewBox, "is a review box, which no agent may steer")
                .map_err(Error::for_review_box);
        }
        let running =
            session.run().filter(|run| !run.is_exiting() && run.turn().is_some_and(|turn| turn.cancel.is_none()));
        match running {
            None => refuse(Code::SteerNoTurn, "has no running turn to steer"),
            Some(run) if !run.steers || session.unsteerable => refuse(Code::SteerUnsupported, "cannot be steered"),
            Some(run) if !run.requests.is_empty() => refuse(Code::SteerBlocked, "is blocked on a permission request"),
            Some(_) if by_agent && session.counts.persons > 0 => {
                refuse(Code::SteerPersonWaiting, "has a message from the person waiting, which goes first")
            }
            Some(_) => Ok(()),
        }
    }

    /// `back` is where the message goes if the agent declines it.
    pub(super) fn steer(&mut self, message: &Message, back: Place) -> Result<()> {
        let text = wording::for_agent(message, self.ledger.text(message.id)?);
        if let Some(run) = self.edit(message.session).run_mut()
            && let Some(turn) = run.turn()
        {
            run.steering.push(Steer { message: message.id, into: turn.message, back });
        }
        self.order(message.session, Order::Steer { message: message.id, content: self.content(message, text)? });
        Ok(())
    }

    pub(super) fn steered(&mut self, id: SessionId, message: MessageId, outcome: SteerOutcome) -> Result<()> {
        let Some(run) = self.edit(id).run_mut() else { return Ok(()) };
        let Some(position) = run.steering.iter().position(|steer| steer.message == message) else { return Ok(()) };
        let steer = run.steering.remove(position);
        let mut message = self.ledger.message(message)?;
        match outcome {
            SteerOutcome::Taken => self.join(message, steer.into),
            SteerOutcome::Declined => self.put_back(message, &steer),
            SteerOutcome::OwnTurn => {
                self.edit(id).unsteerable = true;
                self.log(id, None, Entry::Steer(self.prompt_record(&message)?))?;
                message.carrier = Some(steer.into);
                let why = "the agent took it as a turn of its own, whose end cannot be told";
                let name = self.get(id).name();
                let error = Some(Error::new(Code::SteerOwnTurn, why).hint(format!("lanemux log {name} --follow")));
                self.conclude(&mut message, TurnResult { error, ..TurnResult::new(name, None, Status::None) })?;
                Ok(())
            }
        }
    }

    /// Adds a message to the turn that took it. That turn may have ended before the agent said so.
    fn join(&mut self, mut message: Message, into: MessageId) -> Result<()> {
        let id = message.session;
        let mut host = self.ledger.message(into)?;
        let at = self.log(id, host.turn, Entry::Steer(self.prompt_record(&message)?))?;
        message.carrier = Some(into);
        message.turn = host.turn;
        message.nonce = host.nonce;
        if let Some(cut_short) = &mut host.cut_short {
            cut_short.turn.joined.push((message.id, at));
            self.ledger.save_message(&host)?;
            return self.place(&mut message, Place::Joined);
        }
        match self.edit(id).turn_mut().filter(|turn| turn.message == into) {
            Some(turn) => {
                turn.joined.push((message.id, at));
                self.place(&mut message, Place::Joined)
            }
            None => {
                let result = self.core.result_of(self.ledger, &host)?;
                self.settle_notice(&message, !result.status.is_failure())?;
                self.assign_result(&mut message, &result)
            }
        }
    }

    /// Ends a steer whose agent has gone without answering it. The agent may have acted on the steer, so it is not run
    /// again. The agent may also never have seen it, so it does not share a turn's success. Mail becomes unread again.
    pub(super) fn abandon_steer(&mut self, steer: &Steer, error: &Error) -> Result<()> {
        let mut message = self.ledger.message(steer.message)?;
        self.recall_mail(&message)?;
        let host = self.core.result_of(self.ledger, &self.ledger.message(steer.into)?)?;
        if message.kind == Kind::Notice && !host.status.has_ended() {
            return self.place(&mut message, Place::Ended);
        }
        if host.status.is_failure() || message.kind == Kind::Notice {
            return self.join(message, steer.into);
        }
        message.carrier = Some(steer.into);
        self.drop_message(&mut message, Some(error.clone()))
    }

    fn put_back(&mut self, mut message: Message, steer: &Steer) -> Result<()> {
        let id = message.session;
        if message.kind == Kind::Notice {
            if let Some(turn) = self.edit(id).turn_mut() {
                turn.declines = true;
            }
            self.recall_mail(&message)?;
            return self.place(&mut message, Place::Ended);
        }
        if message.steer_only {
            let why = format!("the turn of `{}` did not take the steer", self.get(id).name());
            return self.drop_message(&mut message, Some(Error::new(Code::SteerNoTurn, why)));
        }
        match steer.back {
            Place::Ended => self.drop_message(&mut message, None),
            Place::Held => self.hold_message(&mut message),
            back => self.place(&mut message, back),
        }
    }
}
