//! A turn, from its prompt to its result.

use super::judge::{Judgement, is_passed_over, judge};
use super::message::{Kind, Message, Place};
use super::protocol::{Ending, Order, Piece};
use super::state::{Cancel, Phase, Turn};
use super::{Caller, Effect, Step, wording};
use crate::error::Result;
use crate::harvest::{ReplyFilter, footer};
use crate::wire::{Ended, Entry, MessageId, Prompt, Seq, SessionId, TurnResult, Usage};

/// The sender of lanemux's own prompts, in a transcript.
const LANEMUX: &str = "lanemux";

impl Step<'_> {
    pub(super) fn log(&mut self, id: SessionId, turn: Option<u64>, entry: Entry) -> Result<Seq> {
        self.touch(id);
        self.ledger.add_record(id, None, self.now, &Piece::whole(turn, entry))
    }

    pub(super) fn note(&mut self, id: SessionId, text: impl Into<String>) -> Result<()> {
        let turn = self.get(id).turn().map(|turn| turn.number);
        self.log(id, turn, Entry::Note { text: text.into() }).map(drop)
    }

    pub(super) fn prompt_record(&self, message: &Message) -> Result<Prompt> {
        let own = matches!(message.kind, Kind::Notice | Kind::Digest).then_some(LANEMUX);
        let from = message.sender_name().or(own).map(String::from);
        Ok(Prompt { message: message.id, from, text: self.ledger.text(message.id)? })
    }

    /// `continues` is the task whose outcome a notice's turn may state.
    pub(super) fn begin_turn(&mut self, message: &mut Message, continues: Option<MessageId>) -> Result<()> {
        let (turn, text) = self.open_turn(message, continues)?;
        let footer = turn.nonce.map(if turn.review { footer::for_review } else { footer::for_task });
        let text = wording::for_agent(message, text);
        self.order(message.session, Order::Prompt { turn: turn.number, text, footer, nonce: turn.nonce });
        Ok(())
    }

    /// A turn that the person started in the agent's own interface is a task without a footer.
    pub(super) fn typed(&mut self, id: SessionId, text: String) -> Result<()> {
        if !self.get(id).run().is_some_and(|run| matches!(run.phase, Phase::Idle { .. }) && run.fate.is_none()) {
            return self.note(id, format!("the person typed: {text}"));
        }
        let message = Message { raw: true, ..self.compose(id, Kind::Task, None, &text)? };
        let mut message = self.accept(message, &text, None)?;
        let session = self.edit(id);
        session.written_to = true;
        session.waking.by_peers.clear();
        let (turn, _) = self.open_turn(&mut message, None)?;
        self.order(id, Order::Prompt { turn: turn.number, text: String::new(), footer: None, nonce: None });
        Ok(())
    }

    fn open_turn(&mut self, message: &mut Message, continues: Option<MessageId>) -> Result<(Turn, String)> {
        let (id, now, is_task) = (message.session, self.now, message.kind == Kind::Task);
        let wants_footer = self.get(id).rules.footer && !message.raw && (is_task || continues.is_some());
        let nonce = wants_footer.then(|| self.nonce());
        if let Some(nonce) = nonce {
            self.ledger.open_signal(self.get(id).name(), nonce)?;
        }
        let number = self.get(id).turns + 1;
        let record = self.prompt_record(message)?;
        let text = record.text.clone();
        let prompted = self.log(id, Some(number), Entry::Prompt(record))?;
        (message.turn, message.nonce) = (Some(number), nonce);
        self.place(message, Place::Running)?;

        let review = message.review || (is_task && self.is_box(id));
        let session = self.edit(id);
        let turn = Turn {
            number,
            message: message.id,
            kind: message.kind,
            review,
            nonce,
            continues,
            context_lost: session.context.lost,
            prompted,
            heard: 0,
            acted: 0,
            heard_at: now,
            reminded: false,
            doubted: false,
            denied: false,
            declines: false,
            joined: Vec::new(),
            cancel: None,
            usage: None,
        };
        session.turns = number;
        session.context.used = true;
        session.context.lost &= !is_task;
        if let Some(run) = session.run_mut() {
            (run.phase, run.prompted) = (Phase::Turn(Box::new(turn.clone())), true);
        }
        Ok((turn, text))
    }

    pub(super) fn record(&mut self, id: SessionId, piece: &Piece) -> Result<()> {
        let now = self.now;
        let seq = self.ledger.add_record(id, self.get(id).run().map(|run| run.id), now, piece)?;
        let Some(turn) = self.edit(id).turn_mut().filter(|turn| piece.turn == Some(turn.number)) else { return Ok(()) };
        turn.heard_at = now;
        match &piece.entry {
            Entry::Reply { text } if !text.trim().is_empty() => turn.heard = seq,
            Entry::Thought { .. } => turn.heard = seq,
            Entry::Tool(_) | Entry::Shell(_) | Entry::Plan { .. } => (turn.heard, turn.acted) = (seq, seq),
            _ => {}
        }
        Ok(())
    }

    /// Gives the turn that was running, if one was.
    pub fn cancel(&mut self, caller: Caller, id: SessionId) -> Result<Option<u64>> {
        self.core.require_authority(caller, id, "cancel a turn of")?;
        self.cancel_turn(id, Cancel::Asked)?;
        Ok(self.get(id).turn().map(|turn| turn.number))
    }

    pub(super) fn cancel_turn(&mut self, id: SessionId, why: Cancel) -> Result<()> {
        let now = self.now;
        let Some(turn) = self.edit(id).turn_mut().filter(|turn| turn.cancel.is_none()) else { return Ok(()) };
        turn.cancel = Some((why, now));
        self.order(id, Order::Cancel);
        self.withdraw_requests(id, |request| request.pending.answerable)
    }

    pub(super) fn ended(&mut self, id: SessionId, number: u64, ending: Ending, usage: Option<Usage>) -> Result<()> {
        let session = self.edit(id);
        let Some(turn) = session.turn_mut().filter(|turn| turn.number == number) else { return Ok(()) };
        if let Some(usage) = &usage {
            turn.usage.get_or_insert_default().add(usage);
            session.usage.get_or_insert_default().add(usage);
        }
        self.withdraw_requests(id, |request| request.pending.answerable)?;
        let since = self.now;
        let phase = self.edit(id).run_mut().map(|run| std::mem::replace(&mut run.phase, Phase::Idle { since }));
        let Some(Phase::Turn(turn)) = phase else { return Ok(()) };
        self.close_turn(id, *turn, &ending)
    }

    /// The turn has already been taken out of its run.
    pub(super) fn close_turn(&mut self, id: SessionId, turn: Turn, ending: &Ending) -> Result<()> {
        let name = self.get(id).name().to_owned();
        let signal = turn.nonce.and_then(|nonce| self.ledger.claim_signal(&name, nonce));
        let reply = self.ledger.reply(id, turn.number, turn.prompted)?;
        let judgement = judge(self.get(id), &turn, ending, &reply, signal);
        if is_passed_over(&turn, &reply, &judgement) {
            let text = "these words may be an earlier turn's, so only a signal or a sentinel states an outcome".into();
            self.log(id, Some(turn.number), Entry::Note { text })?;
        }
        let reopen = judgement == Judgement::Remind;
        self.effects.extend(turn.nonce.map(|nonce| Effect::SignalRead { session: name, nonce, reopen }));
        let Judgement::Over(mut result) = judgement else { return self.remind(id, turn) };

        let reply = if turn.reminded { self.ledger.reply(id, turn.number, 0)? } else { reply };
        result.reply = Some(ReplyFilter::apply(turn.nonce, &reply));
        self.log(id, Some(turn.number), Entry::Result(ended_record(&result)))?;
        if let Some(task) = self.edit(id).task.as_mut().filter(|task| task.message == turn.message) {
            task.review = turn.review;
        }

        let progress = progress(&turn, ending, &result);
        let mut message = self.ledger.message(turn.message)?;
        self.settle_notice(&message, progress > turn.prompted || result.channel.is_some())?;
        let result = self.conclude(&mut message, *result)?;
        for (joined, at) in turn.joined {
            let mut joined = self.ledger.message(joined)?;
            self.settle_notice(&joined, progress > at)?;
            self.answer(&mut joined, &result)?;
        }
        match turn.continues {
            Some(task) if result.channel.is_some() => self.conclude(&mut self.ledger.message(task)?, result).map(drop),
            Some(task) => self.retract_reports(task),
            None => Ok(()),
        }
    }

    /// The reminder is part of the same turn, so nothing that is queued can come between.
    fn remind(&mut self, id: SessionId, mut turn: Turn) -> Result<()> {
        let text = footer::reminder(turn.nonce);
        let record = Prompt { message: turn.message, from: Some(LANEMUX.into()), text: text.clone() };
        turn.prompted = self.log(id, Some(turn.number), Entry::Prompt(record))?;
        (turn.reminded, turn.doubted, turn.denied, turn.heard_at) = (true, false, false, self.now);
        let order = Order::Prompt { turn: turn.number, text, footer: None, nonce: turn.nonce };
        if let Some(run) = self.edit(id).run_mut() {
            run.phase = Phase::Turn(Box::new(turn));
        }
        self.order(id, order);
        Ok(())
    }
}

/// How far into the transcript the model is known to have got.
fn progress(turn: &Turn, ending: &Ending, result: &TurnResult) -> Seq {
    let broke_off = *ending != Ending::Finished || turn.cancel.is_some();
    match &result.error {
        // An agent may pass its model's error on as words.
        Some(error) if error.code == "agent.error" => turn.acted,
        _ if broke_off || (result.channel.is_none() && result.status.is_failure()) => turn.heard,
        _ => Seq::MAX,
    }
}

fn ended_record(result: &TurnResult) -> Ended {
    let TurnResult { message, status, channel, verdict, .. } = *result;
    let (summary, error, usage) = (result.summary.clone(), result.error.clone(), result.usage.clone());
    Ended { message, status, channel, summary, verdict, error, usage }
}
