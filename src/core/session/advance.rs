//! What a session does next, given only its state and the time.
//!
//! Commands and drivers' reports change a session's state, and never start an agent or a turn themselves. Every step
//! then calls `advance` on each session that it has touched, so no code path can forget to start waiting work or to set
//! a timeout. Each `act_*` function takes at most one action and returns whether it did, and `advance` repeats them
//! until none does. A function that finds something due only later sets the session's alarm through `is_due`, and the
//! session is advanced again at that time.

use std::time::Duration;

use super::message::{Kind, Message, Place};
use super::protocol::Order;
use super::run::{Cancel, Fate, Phase, Run, Transition};
use super::state::{Agent, Rest};
use super::usage_limit::Clearance;
use super::{Effect, Step};
use crate::api::wire::{EventKind, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::base::time::{Time, brief};

/// An agent that ignores a cancel, a steer or a setting for this long is killed.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// An agent that replays its history is prompted once it has paused for this long, or has gone on for `PATIENCE`.
const REPLAY_PAUSE: Duration = Duration::from_millis(250);

/// The span over which `wake_limit` counts.
const WAKE_WINDOW: Duration = Duration::from_secs(600);

/// What an idle agent can be given.
pub(super) enum NextTurn {
    Queued(Box<Message>),
    /// A turn that tells it of its unread mail.
    Notice,
}

impl Step<'_> {
    pub(super) fn advance(&mut self, id: SessionId) -> Result<()> {
        loop {
            // Each round works out anew when the session is next due, and why it waits.
            self.core.alarms.remove(&id);
            if !self.core.sessions.contains_key(&id) {
                return Ok(());
            }
            let session = self.edit(id);
            session.waiting = None;
            session.limited_until = None;
            self.expire_tags(id)?;
            self.release_reports(id)?;
            self.end_pause_when_due(id);
            let has_held_messages = self.enforce_budget(id)?;
            if has_held_messages {
                continue;
            }
            let has_acted = self.act(id)?;
            if !has_acted {
                break;
            }
        }
        let state = self.get(id).state();
        if self.get(id).published.0 != state {
            self.edit(id).published = (state, self.now);
            self.emit(id, EventKind::State, None)?;
        }
        Ok(())
    }

    /// Whether `at` has come. If it has not, this sets the session's alarm for it.
    pub(super) fn is_due(&mut self, id: SessionId, at: Time) -> bool {
        if at <= self.now {
            return true;
        }
        self.set_alarm(id, at);
        false
    }

    /// The session is advanced again at that time, unless its alarm is set for an earlier one.
    pub(super) fn set_alarm(&mut self, id: SessionId, at: Time) {
        let alarm = self.core.alarms.entry(id).or_insert(at);
        *alarm = at.min(*alarm);
    }

    /// Like `is_due`, for a timeout. Time in which no hub ran, or the machine slept, does not count against the agent.
    pub(super) fn is_overdue(&mut self, id: SessionId, since: Time, limit: Duration) -> bool {
        self.is_due(id, since.max(self.core.watched_from) + limit)
    }

    fn act(&mut self, id: SessionId) -> Result<bool> {
        if self.remove_forgotten_chat(id)? {
            return Ok(true);
        }
        let session = self.get(id);
        match &session.agent {
            Agent::Live(_) => self.act_live(id),
            Agent::External | Agent::Stopped(_) if session.leaving => {
                self.retire_if_single_use(id);
                self.delete(id)?;
                Ok(true)
            }
            Agent::External => Ok(false),
            Agent::Stopped(_) if session.is_used_up() && session.counts.held > 0 => {
                // The session cannot be resumed, so nothing could release them.
                self.drop_all(id, Place::Held)?;
                Ok(true)
            }
            Agent::Stopped(_) if session.is_used_up() => {
                self.retire_if_single_use(id);
                Ok(false)
            }
            Agent::Stopped(rest) => self.act_stopped(id, *rest),
        }
    }

    fn act_live(&mut self, id: SessionId) -> Result<bool> {
        if self.get(id).run().is_none_or(Run::is_exiting) {
            return Ok(false);
        }
        if self.restore_settings(id) || self.deny_overdue_request(id)? {
            return Ok(true);
        }
        let Some(run) = self.get(id).run() else { return Ok(false) };
        let is_blocked = !run.requests.is_empty();
        let owes_an_answer = !run.steering.is_empty() || matches!(run.transition, Some(Transition::Configuring { .. }));
        let awaits_reset = run.transition == Some(Transition::AwaitingReset);
        match run.phase {
            Phase::Turn(_) => self.act_in_turn(id, is_blocked),
            Phase::Awake(_) => self.act_awake(id, is_blocked),
            Phase::Starting { .. } if is_blocked => Ok(false),
            Phase::Starting { retry_at: Some(at), .. } => Ok(self.act_retrying(id, at)),
            Phase::Starting { since, ref awaiting, .. } => self.act_starting(id, since, awaiting.clone()),
            Phase::Replaying { since, heard_at } => Ok(self.act_replaying(id, since, heard_at)),
            Phase::Idle { since } if owes_an_answer => Ok(self.act_unanswered(id, since)),
            Phase::Idle { .. } if awaits_reset => {
                self.begin_reset(id);
                Ok(true)
            }
            Phase::Idle { .. } if is_blocked => Ok(false),
            Phase::Idle { since } => Ok(self.read_stray_words_after_pause(id, since)? || self.act_idle(id)?),
        }
    }

    /// However a single-use session came to its end, its agent stays stopped and its snapshot goes.
    fn retire_if_single_use(&mut self, id: SessionId) {
        let session = self.edit(id);
        if !session.spec.single_use {
            return;
        }
        session.agent = Agent::Stopped(Rest::Dormant);
        if let Some(snapshot) = session.spec.worktree.clone() {
            self.effects.push(Effect::Retired(snapshot));
        }
        self.forget_env(id);
    }

    fn act_stopped(&mut self, id: SessionId, rest: Rest) -> Result<bool> {
        if rest != Rest::Wanted && self.get(id).handoff.is_some() {
            self.undo_handoff(id, Error::new(Code::SessionStopped, "the session was stopped"), Some(rest))?;
            return Ok(true);
        }
        let is_needed = match rest {
            Rest::Wanted => true,
            Rest::Wakeable | Rest::Parked => self.choose_next_turn(id)?.is_some(),
            Rest::Dormant => {
                self.get(id).counts.queued > 0 && matches!(self.choose_next_turn(id)?, Some(NextTurn::Queued(_)))
            }
        };
        if !is_needed {
            return Ok(false);
        }
        if let Err(no_room) = self.core.require_room_to_start(id) {
            self.edit(id).waiting = Some(no_room.message);
            return Ok(false);
        }
        let Some(env) = self.core.env(id).cloned() else {
            let session = self.edit(id);
            let name = session.name();
            session.waiting = Some(format!("no environment is left to start it in; run `lanemux resume {name}`"));
            return Ok(false);
        };
        self.launch(id, env)?;
        Ok(true)
    }

    fn act_starting(&mut self, id: SessionId, since: Time, awaiting: Option<String>) -> Result<bool> {
        let limit = self.get(id).harness.start_timeout;
        if !self.is_overdue(id, since, limit) {
            return Ok(false);
        }
        let step = awaiting.map(|step| format!(": still waiting for {step}")).unwrap_or_default();
        let error = Error::new(Code::AgentStartTimeout, format!("the agent was not ready in {}{step}", brief(limit)));
        self.refused(id, error.hint("raise start_timeout for its harness in config.toml"))?;
        Ok(true)
    }

    fn act_retrying(&mut self, id: SessionId, at: Time) -> bool {
        if !self.is_due(id, at) {
            return false;
        }
        if let Some(Run { phase: Phase::Starting { retry_at, .. }, .. }) = self.edit(id).run_mut() {
            *retry_at = None;
        }
        self.order(id, Order::ResumeAgain);
        true
    }

    fn act_replaying(&mut self, id: SessionId, since: Time, heard_at: Time) -> bool {
        let is_over = self.is_overdue(id, heard_at, REPLAY_PAUSE) || self.is_overdue(id, since, PATIENCE);
        if is_over {
            self.set_phase(id, Phase::Idle { since: self.now });
        }
        is_over
    }

    fn act_unanswered(&mut self, id: SessionId, since: Time) -> bool {
        let is_overdue = self.is_overdue(id, since, PATIENCE);
        if is_overdue {
            self.kill(id, Fate::Fail(Error::new(Code::AgentUnresponsive, "the agent stopped answering")));
        }
        is_overdue
    }

    fn begin_reset(&mut self, id: SessionId) {
        let now = self.now;
        if let Some(run) = self.edit(id).run_mut() {
            run.phase = Phase::starting(now, true);
            run.transition = None;
        }
        self.order(id, Order::Reset(self.get(id).settings.clone()));
    }

    fn act_idle(&mut self, id: SessionId) -> Result<bool> {
        let session = self.get(id);
        let has_served_its_use =
            session.spec.single_use && session.task.as_ref().is_some_and(|task| task.status.has_ended());
        let Some(next) = self.choose_next_turn(id)? else {
            if has_served_its_use {
                self.kill(id, Fate::Rest(Rest::Dormant));
            } else {
                self.offer_for_parking(id);
            }
            return Ok(has_served_its_use);
        };
        match self.clearance(id, &next)? {
            Clearance::Go if self.restart_for_deny_rules(id) => {}
            Clearance::Go if !self.wait_for_survey(id) => self.begin_next_turn(id, next)?,
            Clearance::Go | Clearance::Wait => return Ok(false),
            Clearance::HandedOff => {}
        }
        Ok(true)
    }

    fn begin_next_turn(&mut self, id: SessionId, next: NextTurn) -> Result<()> {
        let is_by_peer = match next {
            NextTurn::Queued(mut message) => {
                if let Some(refusal) = self.refusal_of_attachments(&message)? {
                    return self.drop_message(&mut message, Some(refusal));
                }
                if let Some(cut_short) = self.take_cut_short(&mut message) {
                    return self.continue_turn(&mut message, cut_short.turn);
                }
                let mut continued_task = None;
                // A digest stands in for a notice, so it too may bring what the latest task was waiting for.
                if message.kind == Kind::Digest {
                    continued_task = self.task_continued_by(id, &self.ledger.carried_by(message.id)?)?;
                }
                self.begin_turn(&mut message, continued_task)?;
                message.is_from_peer()
            }
            NextTurn::Notice => {
                let has_mail_from_above = self.get(id).counts.waking_from_above > 0;
                self.begin_notice(id)?;
                !has_mail_from_above
            }
        };
        if is_by_peer {
            let now = self.now;
            self.edit(id).waking.by_peers.push_back(now);
        }
        Ok(())
    }

    fn act_in_turn(&mut self, id: SessionId, is_blocked: bool) -> Result<bool> {
        let is_review_box = self.is_review_box(id);
        let stall_timeout = self.get(id).harness.stall_timeout;
        let Some(turn) = self.edit(id).turn_mut() else { return Ok(false) };
        // A tag can make the session a review box in the middle of a task.
        if is_review_box && turn.kind == Kind::Task {
            turn.review = true;
        }
        let heard_at = turn.heard_at;
        if let Some((_, cancelled_at)) = turn.cancel {
            return self.act_cancelled(id, cancelled_at);
        }
        // The agent is not to blame for waiting on a permission request, or on a lanemux command of its own.
        let is_held_up = is_blocked || self.core.is_in_waiting_command(id);
        if !is_held_up && self.is_overdue(id, heard_at, stall_timeout) {
            self.cancel_turn(id, Cancel::Stalled)?;
            return Ok(true);
        }
        if self.steer_explanations(id)? {
            return Ok(true);
        }
        if self.get(id).counts.waking > 0 && self.can_steer_notice(id) {
            self.steer_notice(id)?;
            return Ok(true);
        }
        Ok(false)
    }

    fn act_cancelled(&mut self, id: SessionId, cancelled_at: Time) -> Result<bool> {
        if !self.is_overdue(id, cancelled_at, PATIENCE) {
            return Ok(false);
        }
        // A reset promises a running agent, so then it is started again at once.
        let is_resetting = self.get(id).run().is_some_and(Run::is_context_discarded);
        self.kill(id, Fate::Rest(if is_resetting { Rest::Wanted } else { Rest::Wakeable }));
        self.note(id, format!("killed: the agent ignored a cancel for {}", brief(PATIENCE)))?;
        Ok(true)
    }

    /// The queue comes before mail. Past `wake_limit`, what peers sent is left waiting, and the person is told so once.
    /// This starts nothing, but it sets the alarm for mail that is due later.
    fn choose_next_turn(&mut self, id: SessionId) -> Result<Option<NextTurn>> {
        if self.core.exceeded_budget(id).is_some() {
            return Ok(None);
        }
        let now = self.now;
        let limit = self.core.limits.wake_limit;
        let session = self.edit(id);
        session.waking.by_peers.retain(|at| *at + WAKE_WINDOW > now);
        let shuts_out_peers = session.waking.by_peers.len() >= limit;
        if !shuts_out_peers {
            session.waking.throttled = false;
        }
        let counts = session.counts.clone();
        let notice_due_at = session.waking.at;

        if counts.queued > 0
            && let Some(message) = self.ledger.first_queued(id, shuts_out_peers)?
        {
            return Ok(Some(NextTurn::Queued(Box::new(message))));
        }
        // A notice of mail from above takes the peers' mail with it, but not their tasks.
        let has_mail = if shuts_out_peers { counts.waking_from_above > 0 } else { counts.waking > 0 };
        let leaves_peers_waiting = counts.queued > 0 || (counts.waking > 0 && !has_mail);
        if leaves_peers_waiting {
            self.throttle(id)?;
        }
        if has_mail && !self.core.is_reading_mail(id) && self.is_due(id, notice_due_at) {
            return Ok(Some(NextTurn::Notice));
        }
        Ok(None)
    }

    /// Says why the peers' messages wait, and sets the alarm for when `wake_limit` lets the next one in.
    fn throttle(&mut self, id: SessionId) -> Result<()> {
        let limit = self.core.limits.wake_limit;
        let why = format!("other agents caused {limit} turns in 10 minutes (wake_limit); write to it to go on");
        if let Some(&oldest) = self.get(id).waking.by_peers.front() {
            self.set_alarm(id, oldest + WAKE_WINDOW);
        }
        if !self.get(id).waking.throttled {
            self.edit(id).waking.throttled = true;
            self.emit(id, EventKind::Throttled, None)?;
            self.notify(id, "throttled", &why);
        }
        self.edit(id).waiting = Some(why);
        Ok(())
    }

    fn expire_tags(&mut self, id: SessionId) -> Result<()> {
        let now = self.now;
        let tags = &mut self.edit(id).tags;
        let count_before = tags.len();
        tags.retain(|_, tag| tag.expires.is_none_or(|at| at > now));
        let has_expired_any = tags.len() < count_before;
        if let Some(next_expiry) = tags.values().filter_map(|tag| tag.expires).min() {
            self.set_alarm(id, next_expiry);
        }
        if has_expired_any {
            self.emit(id, EventKind::Tagged, None)?;
        }
        Ok(())
    }
}
