//! Tasks that ended with no outcome. The agent may still be waiting for work of its own, so a later signal or sentinel
//! with such a task's nonce settles it. A prefix cannot, since nothing says which task it is about.

use super::protocol::Piece;
use super::state::UnsettledTask;
use super::turn::ended_record;
use super::{Effect, Step};
use crate::api::wire::{Channel, Entry, MessageId, SessionId};
use crate::base::error::Result;
use crate::core::reply::{self, Nonce, Occasion, ReplyFilter, Stated};

/// A session keeps this many nonces open. Past it, the oldest task stays `replied`.
const MAX_UNSETTLED: usize = 8;

impl Step<'_> {
    pub(super) fn leave_unsettled(&mut self, id: SessionId, task: UnsettledTask) -> Result<()> {
        // A turn may continue a task that has an outcome already, such as a question.
        let message = self.ledger.message(task.message)?;
        if message.result.is_some() && !self.core.stored_result(self.ledger, &message)?.is_unstated() {
            self.close_nonce(id, task.nonce);
            return Ok(());
        }
        self.edit(id).unsettled.push(task);
        if self.get(id).unsettled.len() > MAX_UNSETTLED {
            self.take_signal_and_close(id, self.get(id).unsettled[0].nonce, "")?;
        }
        Ok(())
    }

    /// Closes every nonce, because the agent is losing the context in which it knew them.
    pub(super) fn close_unsettled_tasks(&mut self, id: SessionId) -> Result<()> {
        while let Some(task) = self.get(id).unsettled.first() {
            self.take_signal_and_close(id, task.nonce, "")?;
        }
        Ok(())
    }

    /// Closes every nonce of the task. It has several if later turns have continued it.
    pub(super) fn stop_awaiting_outcome(&mut self, id: SessionId, message: MessageId) {
        for task in self.get(id).unsettled.clone() {
            if task.message == message {
                self.close_nonce(id, task.nonce);
            }
        }
    }

    /// Takes in the signals that have come for unsettled tasks, and says whether there were any. While the agent is
    /// awake they are left until it has finished, so that the result has all that it said and spent.
    pub fn settle_by_signal(&mut self, id: SessionId) -> Result<bool> {
        if self.core.session(id)?.wake().is_some() {
            return Ok(false);
        }
        self.take_signals(id, "")
    }

    /// Reads what the agent has said outside any turn since that was last done.
    pub(super) fn read_stray_words(&mut self, id: SessionId) -> Result<()> {
        let after = self.edit(id).run_mut().and_then(|run| run.stray_words_after.take());
        let words = match after {
            Some(after) if !self.get(id).unsettled.is_empty() => self.ledger.reply(id, None, after)?,
            _ => String::new(),
        };
        self.take_signals(id, &words)?;
        self.settle_by_sentinel(id, &words, &words)?;
        Ok(())
    }

    /// Says whether `words` have the nonce of an unsettled task, whether or not they settle it. A task that they do
    /// settle gets `added_reply` after its reply.
    pub(super) fn settle_by_sentinel(&mut self, id: SessionId, words: &str, added_reply: &str) -> Result<bool> {
        let mut has_nonce = false;
        for nonce in self.unsettled_nonces(id) {
            if !words.contains(&nonce.to_string()) {
                continue;
            }
            has_nonce = true;
            let occasion = Occasion { nonce: Some(nonce), is_doubted: true };
            if let Some((channel, stated)) = reply::read(words, occasion, None).outcome {
                self.settle_task(id, nonce, channel, stated, added_reply)?;
            }
        }
        Ok(has_nonce)
    }

    fn unsettled_nonces(&self, id: SessionId) -> Vec<Nonce> {
        self.get(id).unsettled.iter().map(|task| task.nonce).collect()
    }

    fn take_signals(&mut self, id: SessionId, added_reply: &str) -> Result<bool> {
        let mut has_settled = false;
        for nonce in self.unsettled_nonces(id) {
            if self.ledger.has_signal(self.get(id).name(), nonce) {
                self.take_signal_and_close(id, nonce, added_reply)?;
                has_settled = true;
            }
        }
        // The running turn's words may be about that task too.
        if has_settled && let Some(turn) = self.edit(id).turn_mut() {
            turn.doubted = true;
        }
        Ok(has_settled)
    }

    /// A signal that was accepted up to this moment still counts.
    fn take_signal_and_close(&mut self, id: SessionId, nonce: Nonce, added_reply: &str) -> Result<()> {
        match self.ledger.claim_signal(self.get(id).name(), nonce) {
            Some(stated) => self.settle_task(id, nonce, Channel::Signal, stated, added_reply)?,
            None => self.close_nonce(id, nonce),
        }
        Ok(())
    }

    fn close_nonce(&mut self, id: SessionId, nonce: Nonce) {
        let session = self.edit(id);
        session.unsettled.retain(|task| task.nonce != nonce);
        let session = session.name().to_owned();
        self.effects.push(Effect::SignalRead { session, nonce, reopen: false });
    }

    /// Does nothing if another of the task's nonces has just settled it.
    fn settle_task(
        &mut self,
        id: SessionId,
        nonce: Nonce,
        channel: Channel,
        stated: Stated,
        added_reply: &str,
    ) -> Result<()> {
        let unsettled = &self.get(id).unsettled;
        let Some(task) = unsettled.iter().find(|task| task.nonce == nonce) else { return Ok(()) };
        let mut message = self.ledger.message(task.message)?;
        let mut result = self.core.stored_result(self.ledger, &message)?;
        result.turn = Some(task.turn);
        stated.apply_to(&mut result, channel);
        let added_reply = ReplyFilter::apply(Some(nonce), added_reply);
        if !added_reply.is_empty() {
            result.reply = Some(format!("{}\n{added_reply}", result.reply.unwrap_or_default()));
        }
        for usage in unsettled.iter().filter(|other| other.message == task.message).flat_map(|task| &task.later_usage) {
            result.usage.get_or_insert_default().add(usage);
        }

        self.stop_awaiting_outcome(id, message.id);
        let record = Piece::whole(result.turn, Entry::Result(ended_record(&result)));
        self.ledger.add_record(id, None, self.now, &record)?;
        self.conclude(&mut message, result)?;
        Ok(())
    }
}
