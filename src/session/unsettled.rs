//! Tasks that ended with no outcome. The agent may still be waiting for work of its own, so a later signal or sentinel
//! with such a task's nonce settles it. A prefix cannot, since nothing says which task it is about.

use super::protocol::Piece;
use super::state::UnsettledTask;
use super::turn::ended_record;
use super::{Effect, Step};
use crate::error::Result;
use crate::harvest::{self, Occasion, ReplyFilter, Stated};
use crate::wire::{Channel, Entry, MessageId, SessionId, Usage};

/// A session keeps this many nonces open. Past it, the oldest task stays `replied`.
const MAX_UNSETTLED: usize = 8;

/// Where a late sentinel was found.
pub enum Source {
    /// In words that belong to no turn. They and their cost are added to the task's result.
    BetweenTurns(Option<Usage>),
    LaterTurn,
}

impl Step<'_> {
    pub(super) fn leave_unsettled(&mut self, id: SessionId, task: UnsettledTask) -> Result<()> {
        if !self.ledger.message(task.message)?.result.map_or(Ok(true), |seq| self.stands_at_replied(seq))? {
            self.close_nonce(id, task);
            return Ok(());
        }
        self.edit(id).unsettled.push(task);
        if self.get(id).unsettled.len() > MAX_UNSETTLED {
            let oldest = self.get(id).unsettled[0];
            self.give_up_on(id, oldest)?;
        }
        Ok(())
    }

    fn stands_at_replied(&self, result: u64) -> Result<bool> {
        Ok(self.ledger.result(result)?.is_some_and(|result| result.is_unstated()))
    }

    /// For a context that is going, and with it all knowledge of the nonces.
    pub(super) fn close_unsettled_tasks(&mut self, id: SessionId) -> Result<()> {
        while let Some(&task) = self.get(id).unsettled.first() {
            self.give_up_on(id, task)?;
        }
        Ok(())
    }

    /// A signal that was accepted before this moment still counts.
    fn give_up_on(&mut self, id: SessionId, task: UnsettledTask) -> Result<()> {
        match self.ledger.claim_signal(self.get(id).name(), task.nonce) {
            Some(stated) => self.settle_task(id, task, Channel::Signal, stated, "", None),
            None => {
                self.close_nonce(id, task);
                Ok(())
            }
        }
    }

    fn close_nonce(&mut self, id: SessionId, task: UnsettledTask) {
        let session = self.edit(id);
        session.unsettled.retain(|other| *other != task);
        let session = session.name().to_owned();
        self.effects.push(Effect::SignalRead { session, nonce: task.nonce, reopen: false });
    }

    /// Closes every nonce of the task. It has several if later turns have continued it.
    pub(super) fn stop_awaiting_outcome(&mut self, id: SessionId, message: MessageId) {
        for task in self.get(id).unsettled.clone() {
            if task.message == message {
                self.close_nonce(id, task);
            }
        }
    }

    /// Takes in the signals that have come for unsettled tasks, and says whether there were any.
    pub fn settle_by_signal(&mut self, id: SessionId) -> Result<bool> {
        let mut has_settled = false;
        for task in self.core.session(id)?.unsettled.clone() {
            let session = self.get(id);
            if session.unsettled.contains(&task) && self.ledger.has_signal(session.name(), task.nonce) {
                self.give_up_on(id, task)?;
                has_settled = true;
            }
        }
        // The running turn's words may be about that task too.
        if let (true, Some(turn)) = (has_settled, self.edit(id).turn_mut()) {
            turn.doubted = true;
        }
        Ok(has_settled)
    }

    /// Reads what the agent has said outside any turn since that was last done. `usage` is what saying it cost.
    pub(super) fn read_stray_words(&mut self, id: SessionId, usage: Option<Usage>) -> Result<()> {
        self.settle_by_signal(id)?;
        let Some(after) = self.edit(id).run_mut().and_then(|run| run.stray_words_after.take()) else { return Ok(()) };
        if !self.get(id).unsettled.is_empty() {
            let words = self.ledger.reply(id, None, after)?;
            self.settle_by_sentinel(id, &words, Source::BetweenTurns(usage))?;
        }
        Ok(())
    }

    /// Says whether the words have the nonce of an unsettled task, whether or not they settle it.
    pub(super) fn settle_by_sentinel(&mut self, id: SessionId, words: &str, source: Source) -> Result<bool> {
        let (own_words, mut usage) = match source {
            Source::BetweenTurns(usage) => (words, usage),
            Source::LaterTurn => ("", None),
        };
        let mut has_nonce = false;
        for task in self.get(id).unsettled.clone() {
            if !self.get(id).unsettled.contains(&task) || !words.contains(&task.nonce.to_string()) {
                continue;
            }
            has_nonce = true;
            let occasion = Occasion { nonce: Some(task.nonce), is_doubted: true, is_reminder: false };
            if let Some((channel, stated)) = harvest::read(words, occasion, None).outcome {
                self.settle_task(id, task, channel, stated, own_words, usage.take())?;
            }
        }
        Ok(has_nonce)
    }

    fn settle_task(
        &mut self,
        id: SessionId,
        task: UnsettledTask,
        channel: Channel,
        stated: Stated,
        words: &str,
        usage: Option<Usage>,
    ) -> Result<()> {
        self.stop_awaiting_outcome(id, task.message);
        let mut message = self.ledger.message(task.message)?;
        let mut result = self.core.stored_result(self.ledger, &message)?;
        result.turn = Some(task.turn);
        stated.apply_to(&mut result, channel);
        let words = ReplyFilter::apply(Some(task.nonce), words);
        if !words.is_empty() {
            result.reply = Some(format!("{}\n{words}", result.reply.unwrap_or_default()));
        }
        if let Some(usage) = usage {
            result.usage.get_or_insert_default().add(&usage);
        }
        let record = Piece::whole(result.turn, Entry::Result(ended_record(&result)));
        self.ledger.add_record(id, None, self.now, &record)?;
        self.conclude(&mut message, result).map(drop)
    }
}
