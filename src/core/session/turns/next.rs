//! Choosing what an idle agent is given next, and keeping agents from waking each other without end.

use std::time::Duration;

use super::{prompts, results};
use crate::api::wire::{EventKind, SessionId};
use crate::base::error::Result;
use crate::core::session::Step;
use crate::core::session::mail::{Kind, Message, attachments, notices};

/// The span over which `wake_limit` counts.
const WAKE_WINDOW: Duration = Duration::from_secs(600);

pub const NO_PLACE: &str = "its lane waits for a place among max_lanes";

/// What an idle agent can be given.
pub enum NextTurn {
    Queued(Box<Message>),
    /// A turn that tells it of its unread mail.
    Notice,
}

/// The queue comes before mail. Past `wake_limit`, what peers sent is left waiting, and the person is told so once.
/// This starts nothing, but it sets the alarm for mail that is due later.
pub fn choose(step: &mut Step, id: SessionId) -> Result<Option<NextTurn>> {
    if step.core.exceeded_budget(id).is_some() {
        return Ok(None);
    }
    let now = step.now;
    let limit = step.core.limits.wake_limit;
    let session = step.edit(id);
    session.mail.waking.by_peers.retain(|at| *at + WAKE_WINDOW > now);
    let shuts_out_peers = session.mail.waking.by_peers.len() >= limit;
    if !shuts_out_peers {
        session.mail.waking.throttled = false;
    }
    let counts = session.mail.counts.clone();
    let notice_due_at = session.mail.waking.at;

    if counts.queued > 0
        && let Some(message) = step.ledger.first_queued(id, shuts_out_peers)?
    {
        if message.kind == Kind::Task && step.get(id).process.lacks_place {
            step.edit(id).waiting = Some(NO_PLACE.into());
            return Ok(None);
        }
        return Ok(Some(NextTurn::Queued(Box::new(message))));
    }
    // A notice of mail from above takes the peers' mail with it, but not their tasks.
    let has_mail = if shuts_out_peers { counts.waking_from_above > 0 } else { counts.waking > 0 };
    let leaves_peers_waiting = counts.queued > 0 || (counts.waking > 0 && !has_mail);
    if leaves_peers_waiting {
        throttle(step, id)?;
    }
    if has_mail && !step.core.waits.is_reading_mail(id) && step.is_due(id, notice_due_at) {
        return Ok(Some(NextTurn::Notice));
    }
    Ok(None)
}

/// Says why the peers' messages wait, and sets the alarm for when `wake_limit` lets the next one in.
fn throttle(step: &mut Step, id: SessionId) -> Result<()> {
    let limit = step.core.limits.wake_limit;
    let why = format!("other agents caused {limit} turns in 10 minutes (wake_limit); write to it to go on");
    if let Some(&oldest) = step.get(id).mail.waking.by_peers.front() {
        step.set_alarm(id, oldest + WAKE_WINDOW);
    }
    if !step.get(id).mail.waking.throttled {
        step.edit(id).mail.waking.throttled = true;
        step.emit(id, EventKind::Throttled, None)?;
        step.notify(id, "throttled", &why);
    }
    step.edit(id).waiting = Some(why);
    Ok(())
}

pub fn begin(step: &mut Step, id: SessionId, next: NextTurn) -> Result<()> {
    let is_by_peer = match next {
        NextTurn::Queued(mut message) => {
            if let Some(refusal) = attachments::refusal(step, &message)? {
                return results::drop_message(step, &mut message, Some(refusal));
            }
            if let Some(cut_short) = results::take_cut_short(step, &mut message) {
                return prompts::continue_turn(step, &mut message, cut_short.turn);
            }
            let mut continued_task = None;
            // A digest stands in for a notice, so it too may bring what the latest task was waiting for.
            if message.kind == Kind::Digest {
                continued_task = notices::task_continued_by(step, id, &step.ledger.carried_by(message.id)?)?;
            }
            prompts::begin_turn(step, &mut message, continued_task)?;
            message.is_from_peer()
        }
        NextTurn::Notice => {
            let has_mail_from_above = step.get(id).mail.counts.waking_from_above > 0;
            notices::begin(step, id)?;
            !has_mail_from_above
        }
    };
    if is_by_peer {
        let now = step.now;
        step.edit(id).mail.waking.by_peers.push_back(now);
    }
    Ok(())
}
