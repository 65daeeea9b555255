//! What a session does next, given only its state and the time.
//!
//! Commands and drivers' reports change a session's state, and never start an agent or a turn themselves. Every step
//! then calls `advance` on each session that it has touched, so no code path can forget to start waiting work or to set
//! a timeout. Each `act_*` function takes at most one action and returns whether it did, and `advance` repeats them
//! until none does. A function that finds something due only later sets the session's alarm through `is_due`, and the
//! session is advanced again at that time.

use std::time::Duration;

use super::access::{deny_rules, requests};
use super::handoff::{briefing, switching};
use super::lifecycle::{editors, stopping, tags};
use super::limits::accounts;
use super::limits::pauses::{self, Clearance};
use super::mail::{Kind, Place, notices, reports};
use super::process::{Agent, Fate, PATIENCE, Phase, Rest, Run, Transition, kill, parking, start};
use super::protocol::Order;
use super::settings::changes;
use super::spending::budget;
use super::turns::next::{self, NextTurn};
use super::turns::{Cancel, cancelling, denials, results, steering, wake};
use super::{Effect, Step};
use crate::api::wire::{EventKind, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::time::{Time, brief};
use crate::core::environments::Owner;

/// An agent that replays its history is prompted once it has paused for this long, or has gone on for `PATIENCE`.
const REPLAY_PAUSE: Duration = Duration::from_millis(250);

/// Lets every touched session do what it now can. Call it until it gives no effects, then [`Step::save`].
pub fn settle(step: &mut Step) -> Result<Vec<Effect>> {
    while let Some(&id) = step.to_advance.first() {
        advance(step, id)?;
        step.to_advance.remove(&id);
    }
    Ok(std::mem::take(&mut step.effects))
}

fn advance(step: &mut Step, id: SessionId) -> Result<()> {
    loop {
        // Each round works out anew when the session is next due, and why it waits.
        step.core.alarms.remove(&id);
        if !step.core.sessions.contains_key(&id) {
            return Ok(());
        }
        let session = step.edit(id);
        session.waiting = None;
        session.limit.until = None;
        tags::expire(step, id)?;
        reports::release(step, id)?;
        accounts::end_pause_when_due(step, id);
        let has_held_messages = budget::enforce(step, id)?;
        if has_held_messages {
            continue;
        }
        let has_acted = act(step, id)?;
        if !has_acted {
            break;
        }
    }
    let state = step.get(id).state();
    if step.get(id).published.0 != state {
        step.edit(id).published = (state, step.now);
        step.emit(id, EventKind::State, None)?;
    }
    Ok(())
}

fn act(step: &mut Step, id: SessionId) -> Result<bool> {
    if editors::remove_forgotten_chat(step, id)? {
        return Ok(true);
    }
    let session = step.get(id);
    match &session.process.agent {
        Agent::Live(_) => act_live(step, id),
        Agent::External | Agent::Stopped(_) if session.process.leaving => {
            retire_if_single_use(step, id);
            stopping::delete(step, id)?;
            Ok(true)
        }
        Agent::External => Ok(false),
        Agent::Stopped(_) if session.is_used_up() && session.mail.counts.held > 0 => {
            // The session cannot be resumed, so nothing could release them.
            results::drop_all(step, id, Place::Held)?;
            Ok(true)
        }
        Agent::Stopped(_) if session.is_used_up() => {
            retire_if_single_use(step, id);
            Ok(false)
        }
        Agent::Stopped(rest) => act_stopped(step, id, *rest),
    }
}

fn act_live(step: &mut Step, id: SessionId) -> Result<bool> {
    if !step.get(id).process.can_go_on() {
        return Ok(false);
    }
    if changes::restore_settings(step, id) || requests::deny_overdue(step, id)? {
        return Ok(true);
    }
    requests::release_answers(step, id);
    let Some(run) = step.get(id).run() else { return Ok(false) };
    if !run.held_answers.is_empty() && !step.get(id).process.is_being_interrupted() {
        step.edit(id).waiting = Some(next::NO_PLACE.into());
        return Ok(false);
    }
    let is_blocked = !run.requests.is_empty();
    let owes_an_answer = !run.steering.is_empty() || matches!(run.transition, Some(Transition::Configuring { .. }));
    let awaits_reset = run.transition == Some(Transition::AwaitingReset);
    match run.phase {
        Phase::Turn(_) => act_in_turn(step, id, is_blocked),
        Phase::Awake(_) => wake::act_awake(step, id, is_blocked),
        Phase::Starting { .. } if is_blocked => Ok(false),
        Phase::Starting { retry_at: Some(at), .. } => Ok(act_retrying(step, id, at)),
        Phase::Starting { since, ref awaiting, .. } => act_starting(step, id, since, awaiting.clone()),
        Phase::Replaying { since, heard_at } => Ok(act_replaying(step, id, since, heard_at)),
        Phase::Idle { since } if owes_an_answer => Ok(act_unanswered(step, id, since)),
        Phase::Idle { .. } if awaits_reset => {
            begin_reset(step, id);
            Ok(true)
        }
        Phase::Idle { .. } if is_blocked => Ok(false),
        Phase::Idle { since } => Ok(wake::read_stray_words_after_pause(step, id, since)? || act_idle(step, id)?),
    }
}

/// However a single-use session came to its end, its agent stays stopped and its snapshot goes.
fn retire_if_single_use(step: &mut Step, id: SessionId) {
    let session = step.edit(id);
    if !session.spec.single_use {
        return;
    }
    session.process.agent = Agent::Stopped(Rest::Dormant);
    if let Some(snapshot) = session.spec.worktree.clone() {
        step.effects.push(Effect::Retired(snapshot));
    }
    step.put_env(Owner::Session(id), None);
}

fn act_stopped(step: &mut Step, id: SessionId, rest: Rest) -> Result<bool> {
    if rest != Rest::Wanted && step.get(id).handoffs.current.is_some() {
        switching::undo(step, id, Error::new(Code::SessionStopped, "the session was stopped"), Some(rest))?;
        return Ok(true);
    }
    let is_needed = match rest {
        Rest::Wanted => true,
        Rest::Wakeable | Rest::Parked => next::choose(step, id)?.is_some(),
        Rest::Dormant => {
            step.get(id).mail.counts.queued > 0 && matches!(next::choose(step, id)?, Some(NextTurn::Queued(_)))
        }
    };
    if !is_needed {
        return Ok(false);
    }
    if let Err(no_room) = step.core.require_room_to_start(id) {
        step.edit(id).waiting = Some(no_room.message);
        return Ok(false);
    }
    let Some(env) = step.core.env(id).cloned() else {
        let session = step.edit(id);
        let name = session.name();
        session.waiting = Some(format!("no environment is left to start it in; run `lanemux resume {name}`"));
        return Ok(false);
    };
    start::launch(step, id, env)?;
    Ok(true)
}

fn act_starting(step: &mut Step, id: SessionId, since: Time, awaiting: Option<String>) -> Result<bool> {
    let limit = step.get(id).settings.harness.start_timeout;
    if !step.is_overdue(id, since, limit) {
        return Ok(false);
    }
    let detail = awaiting.map(|what| format!(": still waiting for {what}")).unwrap_or_default();
    let error = Error::new(Code::AgentStartTimeout, format!("the agent was not ready in {}{detail}", brief(limit)));
    kill::refused(step, id, error.hint("raise start_timeout for its harness in config.toml"))?;
    Ok(true)
}

fn act_retrying(step: &mut Step, id: SessionId, at: Time) -> bool {
    if !step.is_due(id, at) {
        return false;
    }
    if let Some(Run { phase: Phase::Starting { retry_at, .. }, .. }) = step.run_mut(id) {
        *retry_at = None;
    }
    step.order(id, Order::ResumeAgain);
    true
}

fn act_replaying(step: &mut Step, id: SessionId, since: Time, heard_at: Time) -> bool {
    let is_over = step.is_overdue(id, heard_at, REPLAY_PAUSE) || step.is_overdue(id, since, PATIENCE);
    if is_over {
        step.set_phase(id, Phase::Idle { since: step.now });
    }
    is_over
}

fn act_unanswered(step: &mut Step, id: SessionId, since: Time) -> bool {
    let is_overdue = step.is_overdue(id, since, PATIENCE);
    if is_overdue {
        kill::kill(step, id, Fate::Fail(Error::new(Code::AgentUnresponsive, "the agent stopped answering")));
    }
    is_overdue
}

fn begin_reset(step: &mut Step, id: SessionId) {
    let now = step.now;
    if let Some(run) = step.run_mut(id) {
        run.phase = Phase::starting(now, true);
        run.transition = None;
    }
    step.order(id, Order::Reset(step.get(id).settings.confirmed.clone()));
}

fn act_idle(step: &mut Step, id: SessionId) -> Result<bool> {
    let session = step.get(id);
    let has_served_its_use = session.spec.single_use && session.turns.has_task_ended();
    let Some(next) = next::choose(step, id)? else {
        if has_served_its_use {
            kill::kill(step, id, Fate::Rest(Rest::Dormant));
        } else {
            parking::offer(step, id);
        }
        return Ok(has_served_its_use);
    };
    let queued = if let NextTurn::Queued(message) = &next { Some(&**message) } else { None };
    match pauses::clearance(step, id, queued)? {
        Clearance::Go if deny_rules::restart_if_lacking(step, id) => {}
        Clearance::Go if !briefing::wait_for_survey(step, id) => next::begin(step, id, next)?,
        Clearance::Go | Clearance::Wait => return Ok(false),
        Clearance::HandedOff => {}
    }
    Ok(true)
}

fn act_in_turn(step: &mut Step, id: SessionId, is_blocked: bool) -> Result<bool> {
    let is_review_box = step.is_review_box(id);
    let stall_timeout = step.get(id).settings.harness.stall_timeout;
    let Some(turn) = step.turn_mut(id) else { return Ok(false) };
    // A tag can make the session a review box in the middle of a task.
    if is_review_box && turn.kind == Kind::Task {
        turn.review = true;
    }
    let heard_at = turn.heard_at;
    if let Some((_, cancelled_at)) = turn.cancel {
        return act_cancelled(step, id, cancelled_at);
    }
    // The agent is not to blame for waiting on a permission request, or on a lanemux command of its own.
    let is_held_up = is_blocked || step.core.waits.is_in_waiting_command(id);
    if !is_held_up && step.is_overdue(id, heard_at, stall_timeout) {
        cancelling::cancel_turn(step, id, Cancel::Stalled)?;
        return Ok(true);
    }
    if denials::steer_explanations(step, id)? {
        return Ok(true);
    }
    if step.get(id).mail.counts.waking > 0 && steering::can_steer_notice(step, id) {
        notices::steer(step, id)?;
        return Ok(true);
    }
    Ok(false)
}

fn act_cancelled(step: &mut Step, id: SessionId, cancelled_at: Time) -> Result<bool> {
    if !step.is_overdue(id, cancelled_at, PATIENCE) {
        return Ok(false);
    }
    // A reset promises a running agent, so then it is started again at once.
    let is_resetting = step.get(id).run().is_some_and(Run::is_context_discarded);
    kill::kill(step, id, Fate::Rest(if is_resetting { Rest::Wanted } else { Rest::Wakeable }));
    step.note(id, format!("killed: the agent ignored a cancel for {}", brief(PATIENCE)))?;
    Ok(true)
}
