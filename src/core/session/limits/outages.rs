//! An outage is a failure of the provider that passes by itself. It pauses the account as a limit with no known reset does.

use regex::Regex;

use super::pauses;
use crate::api::wire::{OnLimit, SessionId, TurnResult};
use crate::base::error::{Code, Error, Result};
use crate::core::session::protocol::{Ending, Resets};
use crate::core::session::turns::Turn;
use crate::core::session::{Session, Step};

/// A turn fails at this many outages in a row, since the cause is then unlikely to pass.
const MOST_IN_A_ROW: u8 = 6;

/// Whether a turn with this result stays open, to go on after a pause. If so, the account has been paused.
pub fn waits_out(
    step: &mut Step,
    id: SessionId,
    turn: &mut Turn,
    ending: &Ending,
    result: &mut TurnResult,
) -> Result<bool> {
    let session = step.get(id);
    let can_wait =
        session.on_limit() == OnLimit::Wait && session.process.can_go_on() && !turn.is_command && turn.cancel.is_none();
    let Some(error) = result.error.as_mut().filter(|error| can_wait && is_outage(session, ending, error)) else {
        return Ok(false);
    };
    let has_got_further = turn.acted > turn.prompted;
    turn.outages = if has_got_further { 1 } else { turn.outages + 1 };
    if turn.outages >= MOST_IN_A_ROW {
        error.message = format!("the provider has failed {MOST_IN_A_ROW} times in a row: {}", error.message);
        return Ok(false);
    }
    pauses::begin_pause(step, id, error, Resets::Unknown, true).map(|_| true)
}

/// Some agents pass their provider's error on as a reply, which no driver reads.
fn is_outage(session: &Session, ending: &Ending, error: &Error) -> bool {
    let is_said = |pattern: &String| Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&error.message));
    match ending {
        Ending::Outage(_) => true,
        Ending::Finished => error.code == Code::AgentError && session.settings.harness.outages.iter().any(is_said),
        _ => false,
    }
}
