//! The verdict that a session's work was last given, which `ls` shows beside that session.

use super::Opinion;
use crate::api::wire::{MessageId, SessionId, Verdict};
use crate::base::error::Result;
use crate::core::session::mail::Message;
use crate::core::session::{Session, Step};

/// Records that these reviews, which may have ended already, are about the work of the session `id`.
pub fn note_review(step: &mut Step, id: SessionId, reviews: &[MessageId]) -> Result<()> {
    let subject = step.core.session(id)?.name().to_owned();
    let mut opinions = Vec::new();
    for &review in reviews {
        let message = step.ledger.message(review)?;
        let verdict = step.core.result_of(step.ledger, &message)?.verdict;
        opinions.push(Opinion { review, verdict });
        if step.core.session(message.session).is_ok() {
            step.edit(message.session).reviews.subject = Some(subject.clone());
        }
    }
    step.edit(id).reviews.last = opinions;
    Ok(())
}

/// Passes a review's verdict on to each session that it is about.
pub(super) fn note_verdict(step: &mut Step, review: &Message, verdict: Option<Verdict>) {
    if verdict.is_none() {
        return;
    }
    let is_about = |session: &Session| session.reviews.last.iter().any(|opinion| opinion.review == review.id);
    for subject in step.core.ids_where(is_about) {
        for opinion in &mut step.edit(subject).reviews.last {
            if opinion.review == review.id {
                opinion.verdict = verdict;
            }
        }
    }
}
