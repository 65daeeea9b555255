//! A turn, from its prompt to its result.

use super::judge::{Judgement, has_ignored_outcome, judge};
use super::message::{Kind, Message, Place};
use super::protocol::{Content, Ending, Order, Piece};
use super::routing::is_slash_command;
use super::run::{Aside, AsideSource, Cancel, Phase, Turn, Unconfirmed};
use super::state::UnsettledTask;
use super::{Caller, Effect, Step, wording};
use crate::api::wire::{Ended, Entry, MessageId, Prompt, Seq, SessionId, Status, TurnResult};
use crate::base::error::{Code, Result};
use crate::base::text;
use crate::base::time::Time;
use crate::core::reply::{ReplyFilter, footer};

/// The sender of lanemux's own prompts, in a transcript.
pub(super) const LANEMUX: &str = "lanemux";

/// An error quotes this much of words that were not the agent's own.
const ASIDE_BYTES: usize = 1024;

impl Step<'_> {
    pub(super) fn log(&mut self, id: SessionId, turn: Option<u64>, entry: Entry) -> Result<Seq> {
        self.touch(id);
        self.ledger.add_record(id, None, self.now, &Piece::whole(turn, entry))
    }

    pub(super) fn note(&mut self, id: SessionId, text: impl Into<String>) -> Result<()> {
        let turn = self.get(id).turn().map(|turn| turn.number);
        self.log(id, turn, Entry::Note { text: text.into() })?;
        Ok(())
    }

    pub(super) fn prompt_record(&self, message: &Message) -> Result<Prompt> {
        let from = match message.sender_name() {
            Some(sender) => Some(sender.into()),
            None if message.is_from_lane || matches!(message.kind, Kind::Notice | Kind::Digest) => Some(LANEMUX.into()),
            None => None,
        };
        let attachments = self.ledger.attachments(message)?.into_iter().map(|attachment| attachment.uri).collect();
        Ok(Prompt { message: message.id, from, text: self.ledger.text(message.id)?, attachments })
    }

    /// `continues` is the task whose outcome a notice's turn may state.
    pub(super) fn begin_turn(&mut self, message: &mut Message, continues: Option<MessageId>) -> Result<()> {
        let id = message.session;
        let mut text = wording::for_agent(message, self.ledger.text(message.id)?);
        if !(message.raw && is_slash_command(&text)) {
            text = self.with_briefing(id, text)?;
        }
        let turn = self.open_turn(message, continues)?;
        let (content, footer) = (self.content(message, text)?, self.footer(id, &turn));
        self.order(id, Order::Prompt { turn: turn.number, content, footer, nonce: turn.nonce });
        Ok(())
    }

    pub(super) fn footer(&self, id: SessionId, turn: &Turn) -> Option<String> {
        let footer = if turn.review { footer::for_review(turn.nonce?) } else { footer::for_task(turn.nonce?) };
        Some(footer + &self.warning_of_deny_rules(id))
    }

    /// A turn that the person started in the agent's own interface is a task without a footer.
    pub(super) fn typed(&mut self, id: SessionId, text: String) -> Result<()> {
        if !self.get(id).run().is_some_and(|run| matches!(run.phase, Phase::Idle { .. }) && !run.is_exiting()) {
            return self.note(id, format!("the person typed: {text}"));
        }
        let message = Message { raw: true, ..self.compose(id, Kind::Task, None, &text)? };
        let mut message = self.accept(message, &text, None)?;
        let session = self.edit(id);
        session.written_to = true;
        session.waking.by_peers.clear();
        let turn = self.open_turn(&mut message, None)?;
        self.order(id, Order::Prompt { turn: turn.number, content: Content::default(), footer: None, nonce: None });
        Ok(())
    }

    fn open_turn(&mut self, message: &mut Message, continues: Option<MessageId>) -> Result<Turn> {
        let id = message.session;
        let now = self.now;
        let is_task = message.kind == Kind::Task;
        let wants_footer = self.get(id).harness.footer && !message.raw && (is_task || continues.is_some());
        let nonce = if wants_footer { Some(self.nonce()) } else { None };
        if let Some(nonce) = nonce {
            self.ledger.open_signal(self.get(id).name(), nonce)?;
        }
        let number = self.get(id).turns + 1;
        let record = self.prompt_record(message)?;
        let is_command = message.raw && is_slash_command(&record.text);
        let prompted = self.log(id, Some(number), Entry::Prompt(record))?;
        message.turn = Some(number);
        message.nonce = nonce;
        self.place(message, Place::Running)?;

        let review = message.review || (is_task && self.is_review_box(id));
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
            questions: 0,
            is_answering: false,
            unconfirmed: None,
            first_prompted: None,
            tokens_so_far: 0,
            doubted: false,
            wake_ended: None,
            denied: false,
            denials: Vec::new(),
            is_silent_since_denial: false,
            explanations: Vec::new(),
            is_last_denial_explained: false,
            follow_ups: 0,
            aside: None,
            is_command,
            has_uncounted_tokens: false,
            declines: false,
            joined: Vec::new(),
            cancel: None,
            usage: None,
        };
        session.turns = number;
        self.enter_turn(id, turn.clone());
        Ok(turn)
    }

    /// Makes it the session's running turn, whether it is new or goes on after a usage limit.
    pub(super) fn enter_turn(&mut self, id: SessionId, turn: Turn) {
        let asks_the_model = !turn.is_command;
        let session = self.edit(id);
        session.forget_ship();
        session.failed_handoffs.clear();
        session.context.used = true;
        if turn.kind == Kind::Task {
            session.context.lost = false;
        }
        if let Some(run) = session.run_mut() {
            run.phase = Phase::Turn(Box::new(turn));
            run.prompted = true;
        }
        if asks_the_model {
            self.begin_try(id);
        }
    }

    pub(super) fn record(&mut self, id: SessionId, piece: &Piece) -> Result<()> {
        let now = self.now;
        let seq = self.ledger.add_record(id, self.get(id).run().map(|run| run.id), now, piece)?;
        let Some(run) = self.edit(id).run_mut() else { return Ok(()) };
        match &mut run.phase {
            Phase::Turn(turn) if piece.turn == Some(turn.number) => {
                turn.hear(piece, seq, now);
                self.watch_try(id, &piece.entry);
            }
            _ if piece.turn.is_none() && matches!(piece.entry, Entry::Reply { .. }) => {
                run.stray_words_after.get_or_insert(seq - 1);
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the turn that was running, if one was. Work that the agent woke for counts as more of its last turn.
    pub fn cancel(&mut self, caller: Caller, id: SessionId) -> Result<Option<u64>> {
        self.core.require_authority(caller, id, "cancel a turn of")?;
        let paused = self.cancel_cut_short_turns(id)?;
        self.cancel_turn(id, Cancel::Asked)?;
        Ok(self.get(id).turn_at_work().or(paused))
    }

    /// Ends this message whether it waits or runs, and never another's turn.
    pub fn cancel_message(&mut self, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
        if self.ledger.message(message)?.is_queued_or_held() {
            return self.withdraw(caller, id, message);
        }
        if self.core.session(id)?.turn().is_some_and(|turn| turn.message == message) {
            self.cancel(caller, id)?;
        }
        Ok(())
    }

    pub(super) fn cancel_turn(&mut self, id: SessionId, why: Cancel) -> Result<()> {
        if why == Cancel::Asked {
            self.cancel_cut_short_turns(id)?;
        }
        let now = self.now;
        match self.edit(id).run_mut().map(|run| &mut run.phase) {
            Some(Phase::Turn(turn)) if turn.cancel.is_none() => turn.cancel = Some((why, now)),
            Some(Phase::Awake(wake)) if wake.cancelled_at.is_none() => wake.cancelled_at = Some(now),
            _ => return Ok(()),
        }
        self.order(id, Order::Cancel);
        self.withdraw_requests(id, |request| request.pending.answerable)
    }

    pub(super) fn ended(&mut self, id: SessionId, number: u64, ending: Ending) -> Result<()> {
        if self.get(id).turn().is_none_or(|turn| turn.number != number) {
            return Ok(());
        }
        self.withdraw_requests(id, |request| request.pending.answerable)?;
        let ending = match ending {
            Ending::Limited(error, resets) => Ending::Failed(self.meet_limit(id, error, resets)?),
            other => other,
        };
        let since = self.now;
        let Some(run) = self.edit(id).run_mut() else { return Ok(()) };
        let Phase::Turn(turn) = std::mem::replace(&mut run.phase, Phase::Idle { since }) else { return Ok(()) };
        self.close_turn(id, *turn, &ending)
    }

    /// Gives a turn its result, prompts the agent again for a verdict or after a denial, or sets the turn aside at a usage
    /// limit. The caller has taken the turn out of its run.
    pub(super) fn close_turn(&mut self, id: SessionId, mut turn: Turn, ending: &Ending) -> Result<()> {
        let name = self.get(id).name().to_owned();
        let signal = turn.nonce.and_then(|nonce| self.ledger.claim_signal(&name, nonce));
        let mut reply = self.ledger.reply(id, Some(turn.number), turn.prompted)?;
        let ended_well = *ending == Ending::Finished && turn.cancel.is_none();
        let mut is_about_other_work = self.settle_by_signal(id)? || turn.wake_ended.is_some();
        if ended_well {
            self.read_stray_words(id)?;
            is_about_other_work |= self.settle_by_sentinel(id, &reply, "")?;
        }
        match self.reply_since_wake(id, &turn, &reply)? {
            Some(own) => reply = own,
            None => turn.doubted |= is_about_other_work,
        }

        let judgement = judge(self.get(id), &turn, ending, &reply, signal);
        if has_ignored_outcome(&turn, &reply, &judgement) {
            let text =
                "these words may be an earlier turn's or a hook's, so only a signal or a sentinel states an outcome";
            self.log(id, Some(turn.number), Entry::Note { text: text.into() })?;
        }
        let has_failed = matches!(&judgement, Judgement::Over(result) if result.error.is_some());
        self.note_end_of_try(id, &turn, ending, has_failed);
        let can_go_on = self.get(id).run().is_some_and(|run| !run.is_exiting());
        let needs_follow_up = can_go_on && turn.needs_follow_up(ending, &judgement);
        let mut result = match judgement {
            Judgement::Over(result) if !needs_follow_up => result,
            judgement => {
                if let Some(nonce) = turn.nonce {
                    self.effects.push(Effect::SignalRead { session: name, nonce, reopen: true });
                }
                return match judgement {
                    Judgement::Question(ship) if !needs_follow_up => self.ask_for_verdict(id, turn, ship),
                    _ => self.follow_up(id, turn),
                };
            }
        };
        let progress = progress(&turn, ending, &result);
        if self.waits_out_limit(id, &turn, &result) {
            return self.set_turn_aside(id, turn, progress);
        }
        self.queue_untold_reasons(id, &turn)?;
        if let Some(nonce) = turn.nonce {
            let reopen = result.is_unstated();
            self.effects.push(Effect::SignalRead { session: name, nonce, reopen });
            if reopen {
                let message = turn.continues.unwrap_or(turn.message);
                self.leave_unsettled(id, UnsettledTask { message, nonce, later_usage: None, turn: turn.number })?;
            }
        }

        if turn.first_prompted.is_some() {
            reply = self.ledger.reply(id, Some(turn.number), 0)?;
        }
        result.reply = Some(ReplyFilter::apply(turn.nonce, &reply));
        if ended_well && !has_failed {
            result.warning = self.warn_of_missing_cost(id, &turn)?;
        }
        let has_failed_at_limit = result.error.as_ref().is_some_and(|error| error.usage_limit.is_some());
        let mut message = self.ledger.message(turn.message)?;
        self.conclude_turn(&mut message, turn, *result, progress)?;
        if has_failed_at_limit && message.kind == Kind::Task {
            // Each would only fail in its turn.
            self.hold(id, |queued| queued.kind == Kind::Task)?;
        }
        Ok(())
    }

    /// Gives the result to the turn's message, to those that joined it, and to the task that it continues. `progress` is
    /// how far into the transcript the model is known to have got.
    pub(super) fn conclude_turn(
        &mut self,
        message: &mut Message,
        turn: Turn,
        result: TurnResult,
        progress: Seq,
    ) -> Result<()> {
        let id = message.session;
        self.log(id, Some(turn.number), Entry::Result(ended_record(&result)))?;
        if let Some(task) = self.edit(id).task.as_mut().filter(|task| task.message == turn.message) {
            task.review = turn.review;
        }

        let first_prompted = turn.first_prompted.unwrap_or(turn.prompted);
        self.settle_notice(message, progress > first_prompted || result.channel.is_some())?;
        let result = self.conclude(message, result)?;
        for (joined, at) in turn.joined {
            let mut joined = self.ledger.message(joined)?;
            self.settle_notice(&joined, progress > at)?;
            self.assign_result(&mut joined, &result)?;
        }
        match turn.continues {
            Some(task) if result.channel.is_some() && self.is_open_to_outcome(task)? => {
                self.stop_awaiting_outcome(id, task);
                self.conclude(&mut self.ledger.message(task)?, result)?;
                Ok(())
            }
            Some(task) => self.retract_reports(task),
            None => Ok(()),
        }
    }

    /// A signal may have settled the task while the turn that continues it was running.
    fn is_open_to_outcome(&self, task: MessageId) -> Result<bool> {
        let Some(seq) = self.ledger.message(task)?.result else { return Ok(true) };
        let status = self.ledger.result(seq)?.map(|result| result.status);
        Ok(matches!(status, Some(Status::Replied | Status::Question | Status::Review)))
    }

    /// If the prompt had to wait for work that the agent had woken for, what it said after that is its own reply. The
    /// reply stays whole in a review, so that no BLOCK is lost, and if the turn's own nonce came before that point.
    fn reply_since_wake(&self, id: SessionId, turn: &Turn, whole: &str) -> Result<Option<String>> {
        if turn.review {
            return Ok(None);
        }
        let Some(wake_ended) = turn.wake_ended else { return Ok(None) };
        let own = self.ledger.reply(id, Some(turn.number), wake_ended)?;
        let nonces_in = |text: &str| turn.nonce.map(|nonce| text.matches(&nonce.to_string()).count());
        Ok(if own.trim().is_empty() || nonces_in(&own) < nonces_in(whole) { None } else { Some(own) })
    }

    /// The question is part of the same turn, so nothing that is queued can come between.
    fn ask_for_verdict(&mut self, id: SessionId, mut turn: Turn, ship: Option<Unconfirmed>) -> Result<()> {
        let text = if turn.questions == 0 { footer::question() } else { footer::repeated_question(turn.nonce) };
        let record =
            Prompt { message: turn.message, from: Some(LANEMUX.into()), text: text.clone(), attachments: Vec::new() };
        let prompted = self.log(id, Some(turn.number), Entry::Prompt(record))?;
        turn.prompt_again(prompted, self.now);
        turn.questions += 1;
        turn.is_answering = true;
        turn.unconfirmed = turn.unconfirmed.or(ship);
        let order = Order::Prompt { turn: turn.number, content: text.into(), footer: None, nonce: turn.nonce };
        self.set_phase(id, Phase::Turn(Box::new(turn)));
        self.order(id, order);
        Ok(())
    }
}

impl Turn {
    /// The answer to a further prompt, which is at this position in the transcript, is judged apart from what came before.
    pub(super) fn prompt_again(&mut self, prompted: Seq, now: Time) {
        self.first_prompted.get_or_insert(self.prompted);
        self.prompted = prompted;
        self.tokens_so_far = 0;
        self.heard_at = now;
        self.is_answering = false;
        self.doubted = false;
        self.denied = false;
        self.is_silent_since_denial = false;
        self.wake_ended = None;
        self.aside = None;
    }

    fn hear(&mut self, piece: &Piece, seq: Seq, now: Time) {
        self.heard_at = now;
        match &piece.entry {
            Entry::Reply { text } if !text.trim().is_empty() => {
                self.heard = seq;
                self.is_silent_since_denial = false;
            }
            Entry::Thought { text } => {
                self.heard = seq;
                self.keep_aside(AsideSource::Thought, text, piece.continues);
            }
            Entry::Subagent { text } => self.keep_aside(AsideSource::Subagent, text, piece.continues),
            Entry::Notice { text } => self.keep_aside(AsideSource::Notice, text, false),
            Entry::Tool(_) | Entry::Shell(_) | Entry::Plan { .. } => {
                self.heard = seq;
                self.acted = seq;
                if !piece.continues {
                    self.is_silent_since_denial = false;
                }
            }
            _ => {}
        }
    }

    fn keep_aside(&mut self, source: AsideSource, words: &str, continues: bool) {
        match &mut self.aside {
            Some(aside) if aside.source > source => {}
            Some(aside) if aside.source == source && continues => {
                aside.text += text::head(words, ASIDE_BYTES.saturating_sub(aside.text.len()));
            }
            _ => self.aside = Some(Aside { source, text: text::head(words, ASIDE_BYTES).into() }),
        }
    }
}

/// How far into the transcript the model is known to have got.
fn progress(turn: &Turn, ending: &Ending, result: &TurnResult) -> Seq {
    let broke_off = *ending != Ending::Finished || turn.cancel.is_some();
    match &result.error {
        // An agent may pass its model's error on as words.
        Some(error) if error.code == Code::AgentError => turn.acted,
        _ if broke_off || (result.channel.is_none() && result.status.is_failure()) => turn.heard,
        _ => Seq::MAX,
    }
}

pub(super) fn ended_record(result: &TurnResult) -> Ended {
    let TurnResult { message, status, channel, verdict, .. } = *result;
    Ended {
        message,
        status,
        channel,
        summary: result.summary.clone(),
        verdict,
        error: result.error.clone(),
        usage: result.usage.clone(),
    }
}
