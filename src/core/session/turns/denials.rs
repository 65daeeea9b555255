//! Telling the model why it was denied something, since ACP's answer to a request has no room for a reason.
//!
//! The explanation is steered into the turn where the agent allows that. Otherwise, and when the denial ends the prompt,
//! it goes in a further prompt of the same turn.

use super::judge::Judgement;
use super::{Explanation, Turn, prompts, steering};
use crate::api::wire::{SessionId, Status, Verdict};
use crate::base::error::Result;
use crate::core::reply::footer::{self, MARK};
use crate::core::session::Step;
use crate::core::session::mail::{Kind, Message, Place, Priority, queue};
use crate::core::session::process::Phase;
use crate::core::session::protocol::{Ending, Order};

/// A turn is prompted again this many times at most, so that a stubborn agent cannot go on for ever.
const MAX_FOLLOW_UPS: u8 = 3;

/// A turn holds this many explanations that the model has yet to get.
const MAX_LISTED: usize = 20;

impl Turn {
    /// `why` is `None` for a denial that needs no explanation, such as a bare `deny`, which may be meant to stop the agent.
    pub fn note_denial(&mut self, why: Option<Explanation>) {
        self.is_silent_since_denial = true;
        self.is_last_denial_explained = why.is_some();
        if let Some(why) = why {
            if self.explanations.len() == MAX_LISTED {
                let least_needed = self.explanations.iter().position(|old| !old.is_reason).unwrap_or(0);
                self.explanations.remove(least_needed);
            }
            self.explanations.push(why);
        }
    }

    /// Whether the agent stopped at a denial that it ought to hear the cause of.
    pub fn has_stopped_at_explained_denial(&self, ending: &Ending) -> bool {
        let has_stopped = self.is_silent_since_denial && matches!(ending, Ending::Finished | Ending::Cancelled);
        has_stopped && self.is_last_denial_explained && self.cancel.is_none()
    }

    /// Those that no steer has brought to the model.
    fn untold_explanations(&self) -> impl Iterator<Item = &Explanation> {
        self.explanations.iter().filter(|one| !self.joined.iter().any(|(joined, _)| Some(*joined) == one.steer))
    }

    /// Whether to prompt the agent again, with the explanations, in place of ending its turn with this judgement.
    pub fn needs_follow_up(&self, ending: &Ending, judgement: &Judgement) -> bool {
        if self.follow_ups >= MAX_FOLLOW_UPS || self.cancel.is_some() {
            return false;
        }
        let is_unfinished = match judgement {
            Judgement::Question(_) => true,
            Judgement::Over(result) if result.verdict == Some(Verdict::Block) => return false,
            Judgement::Over(result) => result.outcome_asked && !matches!(result.status, Status::Done | Status::Review),
        };
        let has_gone_on = *ending == Ending::Finished && !self.is_silent_since_denial;
        self.has_stopped_at_explained_denial(ending)
            || (has_gone_on && is_unfinished && self.untold_explanations().next().is_some())
    }
}

/// Says whether it has steered any.
pub fn steer_explanations(step: &mut Step, id: SessionId) -> Result<bool> {
    let Some(turn) = step.get(id).turn() else { return Ok(false) };
    let new: Vec<_> = turn.explanations.iter().filter(|one| one.steer.is_none()).collect();
    if new.is_empty() || !steering::can_steer_notice(step, id) {
        return Ok(false);
    }
    let text = wording(new);
    let notice = Message { place: Place::Steering, ..queue::compose(step, id, Kind::Notice, None, &text)? };
    let notice = queue::accept(step, notice, &text, None)?;
    for explanation in step.turn_mut(id).into_iter().flat_map(|turn| &mut turn.explanations) {
        explanation.steer.get_or_insert(notice.id);
    }
    steering::steer(step, &notice, Place::Ended)?;
    Ok(true)
}

/// An agent that stops at a denial drops what was steered in just then, so this repeats that too.
pub(super) fn follow_up(step: &mut Step, id: SessionId, mut turn: Turn) -> Result<()> {
    let text = wording(&std::mem::take(&mut turn.explanations));
    prompts::record_further_prompt(step, id, &mut turn, text.clone())?;
    turn.follow_ups += 1;
    let footer = turn.nonce.map(if turn.review { footer::for_review } else { footer::for_task });
    step.order(id, Order::Prompt { turn: turn.number, content: text.into(), footer, nonce: turn.nonce });
    step.set_phase(id, Phase::Turn(Box::new(turn)));
    Ok(())
}

/// A reason that someone gave always reaches the model. If the turn is over, it gets a turn of its own.
pub(super) fn queue_untold_reasons(step: &mut Step, id: SessionId, turn: &Turn) -> Result<()> {
    let reasons: Vec<_> = turn.untold_explanations().filter(|one| one.is_reason).collect();
    let session = step.get(id);
    let will_go_on = !session.spec.single_use && session.process.can_go_on();
    if reasons.is_empty() || turn.cancel.is_some() || !will_go_on {
        return Ok(());
    }
    let text = wording(reasons);
    let notice = Message { priority: Priority::Digest, ..queue::compose(step, id, Kind::Notice, None, &text)? };
    queue::accept(step, notice, &text, None)?;
    Ok(())
}

fn wording<'a>(explanations: impl IntoIterator<Item = &'a Explanation>) -> String {
    let lines: Vec<_> = explanations.into_iter().map(|one| one.text.as_str()).collect();
    format!("{MARK} {}\nGo on with your work without that, and do not try to get around it.", lines.join("\n"))
}
