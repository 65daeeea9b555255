//! The verdict that a session's work was last given, which `ls` shows beside that session.

use super::state::Opinion;
use super::{Message, Session, Step};
use crate::api::wire::{MessageId, SessionId, Verdict};
use crate::base::error::Result;

impl Step<'_> {
    /// Records that these reviews, which may have ended already, are about the work of the session `id`.
    pub fn note_review(&mut self, id: SessionId, reviews: &[MessageId]) -> Result<()> {
        let subject = self.core.session(id)?.name().to_owned();
        let mut opinions = Vec::new();
        for &review in reviews {
            let message = self.ledger.message(review)?;
            let verdict = self.core.result_of(self.ledger, &message)?.verdict;
            opinions.push(Opinion { review, verdict });
            if self.core.session(message.session).is_ok() {
                self.edit(message.session).subject = Some(subject.clone());
            }
        }
        self.edit(id).last_review = opinions;
        Ok(())
    }

    /// Passes a review's verdict on to each session that it is about.
    pub(super) fn note_verdict(&mut self, review: &Message, verdict: Option<Verdict>) {
        if verdict.is_none() {
            return;
        }
        let is_about = |session: &&Session| session.last_review.iter().any(|opinion| opinion.review == review.id);
        let subjects: Vec<_> = self.core.sessions().filter(is_about).map(|session| session.id).collect();
        for subject in subjects {
            for opinion in &mut self.edit(subject).last_review {
                if opinion.review == review.id {
                    opinion.verdict = verdict;
                }
            }
        }
    }
}

impl Session {
    pub fn last_verdict(&self) -> Option<Verdict> {
        Verdict::of_panel(self.last_review.iter().map(|opinion| opinion.verdict))
    }

    /// The agent is going on with its work, which a SHIP then no longer covers. A BLOCK stands until the next review.
    pub(super) fn forget_ship(&mut self) {
        if self.last_verdict() != Some(Verdict::Block) {
            self.last_review.clear();
        }
    }
}
