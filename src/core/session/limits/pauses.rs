//! What a usage limit does to one session: which work waits for its account, and how a turn that was cut short goes on.
//!
//! Such a turn is stored with its message, which goes back to the front of the queue. It keeps its number and its nonce,
//! and goes on with a prompt of lanemux's own, so a task is never sent as a task twice.

use super::{Window, accounts};
use crate::api::wire::{EventKind, Limited, OnLimit, Seq, SessionId, TurnResult};
use crate::base::error::{Error, Result, UsageLimit};
use crate::base::time::{Time, brief};
use crate::core::session::handoff::switching;
use crate::core::session::mail::{CutShort, Kind, Message, Place, Priority, queue};
use crate::core::session::protocol::{Ending, Resets};
use crate::core::session::turns::{CutBy, Turn};
use crate::core::session::{Core, Effect, Session, Step};

/// Whether an idle agent may be given its next work.
pub enum Clearance {
    Go,
    Wait,
    /// The session is being handed to its fallback, which will do the work.
    HandedOff,
}

impl Session {
    /// A harness with a fallback waits by default, since falling back is what it does in place of waiting.
    pub fn on_limit(&self) -> OnLimit {
        let settings = &self.settings.harness.limits;
        let default = if settings.fallbacks.is_empty() { OnLimit::Fail } else { OnLimit::Wait };
        self.limit.choice.or(settings.on_limit).unwrap_or(default)
    }

    /// It is `None` where nothing has been chosen for this session, which leaves the choice to the child's harness.
    pub fn on_limit_for_children(&self) -> Option<OnLimit> {
        let is_chosen =
            self.limit.choice.or(self.settings.harness.limits.on_limit).is_some() || self.on_limit() == OnLimit::Wait;
        if is_chosen { Some(self.on_limit()) } else { None }
    }
}

impl Core {
    /// The pause that this message waits for, if it waits for one.
    pub fn limit_ahead_of(&self, message: &Message) -> Option<Limited> {
        if message.place != Place::Queued {
            return None;
        }
        let session = self.sessions.get(&message.session)?;
        Some(Limited { session: session.name().into(), why: session.waiting.clone()?, until: session.limit.until? })
    }

    pub fn pause_wording(&self, session: &Session) -> String {
        match self.pause_of(session) {
            Some((account, pause)) if pause.is_outage => format!("the provider of `{account}` has an outage"),
            Some((account, _)) => format!("`{account}` is at its usage limit"),
            None => format!("`{}` is at its usage limit", session.account()),
        }
    }
}

/// The running turn has ended at a usage limit. Gives the error for it.
pub fn meet_limit(step: &mut Step, id: SessionId, mut error: Error, resets: Resets) -> Result<Error> {
    let name = step.get(id).name().to_owned();
    if resets == Resets::Never {
        error.message = format!("a limit that does not reset by itself: {}", error.message);
        error.usage_limit = Some(UsageLimit { until: None });
        return Ok(error.hint(format!("see to the account, then: lanemux retry {name}; lanemux resume {name}")));
    }
    let until = begin_pause(step, id, &error, resets, false)?;
    error.message = format!("usage limit until {until}: {}", error.message);
    error.usage_limit = Some(UsageLimit { until: Some(until) });
    Ok(error.hint(format!(
        "to go on after the pause: lanemux set {name} --on-limit wait; lanemux retry {name} --no-wait; lanemux resume {name}"
    )))
}

/// Pauses the session's account because of this error, and tells of that. Gives when the pause ends.
pub(super) fn begin_pause(
    step: &mut Step,
    id: SessionId,
    error: &Error,
    resets: Resets,
    is_outage: bool,
) -> Result<Time> {
    let (until, is_news) = accounts::pause(step, id, resets, is_outage);
    let pause =
        format!("{} for {}, until {until}", step.core.pause_wording(step.get(id)), brief(until.since(step.now)));
    step.note(id, format!("{pause}: {error}"))?;
    announce(step, id, until)?;
    if is_news {
        step.notify(id, "limited", &pause);
    }
    Ok(until)
}

fn announce(step: &mut Step, id: SessionId, until: Time) -> Result<()> {
    if step.get(id).limit.announced_until == Some(until) {
        return Ok(());
    }
    step.edit(id).limit.announced_until = Some(until);
    step.emit(id, EventKind::Limited, None)
}

/// Whether a turn with this result stays open, to go on after the pause.
pub fn waits_out_limit(step: &Step, id: SessionId, turn: &Turn, result: &TurnResult) -> bool {
    let will_reset = result.error.as_ref().and_then(|error| error.usage_limit?.until).is_some();
    let session = step.get(id);
    let can_go_on = !turn.is_command && session.process.can_go_on();
    will_reset && can_go_on && session.on_limit() == OnLimit::Wait
}

pub fn set_turn_aside(step: &mut Step, id: SessionId, mut turn: Turn, progress: Seq, cause: CutBy) -> Result<()> {
    turn.cut_by = cause;
    if let Some(nonce) = turn.nonce {
        step.effects.push(Effect::SignalRead { session: step.get(id).name().into(), nonce, reopen: false });
    }
    let mut message = step.ledger.message(turn.message)?;
    message.priority = Priority::Interrupt;
    message.cut_short = Some(Box::new(CutShort { turn, progress }));
    step.edit(id).turns.cut_short.push(message.id);
    queue::place(step, &mut message, Place::Queued)
}

/// Tells the account how a turn's prompt has ended.
pub fn note_end_of_try(step: &mut Step, id: SessionId, turn: &Turn, ending: &Ending, has_failed: bool) {
    if *ending == Ending::Finished && turn.cancel.is_none() && !turn.is_command && !has_failed {
        accounts::model_answered(step, id);
    }
    accounts::end_try(step, id);
}

/// `queued` is the message that would run next. It is `None` if a notice would.
pub fn clearance(step: &mut Step, id: SessionId, queued: Option<&Message>) -> Result<Clearance> {
    let session = step.get(id);
    let is_asked_for = queued.is_some_and(|message| message.cut_short.is_none() && message.kind != Kind::Notice);
    let is_persons = queued.is_some_and(Message::is_from_person);
    let tries_at_once = is_asked_for && session.on_limit() == OnLimit::Fail;
    if !tries_at_once && let Some((account, pause)) = step.core.pause_of(session) {
        if pause.until > step.now {
            let until = pause.until;
            if switching::fall_back(step, id)? {
                return Ok(Clearance::HandedOff);
            }
            return wait_until(step, id, until, step.core.pause_wording(step.get(id)));
        }
        if pause.ends_at.is_some() {
            let why = format!("the pause of `{account}` is over, and another session tries first");
            step.edit(id).waiting = Some(why);
            return Ok(Clearance::Wait);
        }
    }

    let reserve = session.settings.harness.limits.reserve;
    let is_low = |window: &&Window| window.percent_left < reserve.into() && window.expires > step.now;
    let low = step
        .core
        .accounts_of(session)
        .find_map(|(name, account)| Some((name, account.window.as_ref().filter(is_low)?)));
    match low {
        _ if is_persons || session.mail.counts.persons > 0 => Ok(Clearance::Go),
        Some((account, window)) => {
            let left = window.percent_left.floor();
            let why = format!("`{account}` has {left}% of its usage limit left, and {reserve}% is in reserve");
            wait_until(step, id, window.expires, why)
        }
        None => Ok(Clearance::Go),
    }
}

fn wait_until(step: &mut Step, id: SessionId, until: Time, why: String) -> Result<Clearance> {
    step.set_alarm(id, until);
    let session = step.edit(id);
    session.waiting = Some(why);
    session.limit.until = Some(until);
    announce(step, id, until)?;
    Ok(Clearance::Wait)
}
