//! What a session does next, given only its state and the time. Since every step ends here, no path can forget to
//! start waiting work or to arm a timeout.

use std::time::Duration;

use super::message::{Kind, Message, Place};
use super::protocol::Order;
use super::state::{Agent, Cancel, Fate, Phase, Rest, Run};
use super::{Effect, Step};
use crate::error::{Code, Error, Result};
use crate::time::{Time, brief};
use crate::wire::{EventKind, SessionId};

/// An agent that ignores a cancel, a steer or a setting for this long is killed.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// An agent that replays its history is prompted once it has paused for this long, or has gone on for `PATIENCE`.
const REPLAY_PAUSE: Duration = Duration::from_millis(250);

/// The span over which `wake_limit` counts.
const WAKE_WINDOW: Duration = Duration::from_secs(600);

enum Work {
    Queued(Box<Message>),
    Notice,
}

impl Step<'_> {
    pub(super) fn advance(&mut self, id: SessionId) -> Result<()> {
        loop {
            self.core.alarms.remove(&id);
            if !self.core.sessions.contains_key(&id) {
                return Ok(());
            }
            self.edit(id).waiting = None;
            self.expire_tags(id)?;
            self.release_reports(id)?;
            if !self.act(id)? {
                break;
            }
        }
        let (now, state) = (self.now, self.get(id).state());
        if self.get(id).published.0 != state {
            self.edit(id).published = (state, now);
            self.emit(id, EventKind::State, None)?;
        }
        Ok(())
    }

    /// Whether `at` has come. If not, the session is advanced again when it does.
    pub(super) fn is_due(&mut self, id: SessionId, at: Time) -> bool {
        if at > self.now {
            self.core.alarms.entry(id).and_modify(|alarm| *alarm = at.min(*alarm)).or_insert(at);
        }
        at <= self.now
    }

    pub(super) fn is_overdue(&mut self, id: SessionId, since: Time, limit: Duration) -> bool {
        self.is_due(id, since.max(self.core.watched_from) + limit)
    }

    /// Does at most one thing, and says whether it did.
    fn act(&mut self, id: SessionId) -> Result<bool> {
        let session = self.get(id);
        let run = match &session.agent {
            Agent::External | Agent::Stopped(_) if session.leaving => {
                self.retire(id);
                return self.delete(id).map(|()| true);
            }
            // Nothing could release them any more.
            Agent::Stopped(_) if session.is_used_up() && session.counts.held > 0 => {
                return self.drop_all(id, Place::Held).map(|()| true);
            }
            Agent::Stopped(_) if session.is_used_up() => {
                self.retire(id);
                return Ok(false);
            }
            Agent::External => return Ok(false),
            Agent::Stopped(rest) => return self.act_stopped(id, *rest),
            Agent::Live(run) if run.fate.is_some() => return Ok(false),
            Agent::Live(run) => run,
        };
        let blocked = !run.requests.is_empty();
        match run.phase {
            Phase::Turn(_) => self.act_in_turn(id, blocked),
            Phase::Starting { .. } if blocked => Ok(false),
            Phase::Starting { retry_at: Some(at), .. } => Ok(self.act_retrying(id, at)),
            Phase::Starting { since, ref awaiting, .. } => self.act_starting(id, since, awaiting.clone()),
            Phase::Idle { since, .. } if !run.steering.is_empty() || run.reverting_to.is_some() => {
                let unanswered = self.is_overdue(id, since, PATIENCE);
                if unanswered {
                    self.kill(id, Fate::Fail(Error::new(Code::AgentUnresponsive, "the agent stopped answering")));
                }
                Ok(unanswered)
            }
            Phase::Idle { wake: Some(_), .. } => self.act_awake(id, blocked),
            Phase::Idle { .. } if run.stale => {
                let phase = Phase::starting(self.now, true);
                if let Some(run) = self.edit(id).run_mut() {
                    (run.phase, run.stale) = (phase, false);
                }
                self.order(id, Order::Reset);
                Ok(true)
            }
            Phase::Idle { since, .. } if run.replayed_at.is_some() => Ok(self.act_replaying(id, since)),
            Phase::Idle { .. } if blocked => Ok(false),
            Phase::Idle { since, .. } => Ok(self.read_stray_words_after_pause(id, since)? || self.act_idle(id)?),
        }
    }

    /// However a single-use session came to its end, its agent stays stopped and its worktree goes.
    fn retire(&mut self, id: SessionId) {
        let session = self.edit(id);
        if session.spec.single_use {
            session.agent = Agent::Stopped(Rest::Dormant);
            self.effects.extend(self.get(id).spec.worktree.clone().map(Effect::Retired));
        }
    }

    fn act_stopped(&mut self, id: SessionId, rest: Rest) -> Result<bool> {
        let is_needed = match rest {
            Rest::Wanted => true,
            Rest::Wakeable => self.next_work(id)?.is_some(),
            Rest::Dormant => self.get(id).counts.queued > 0 && matches!(self.next_work(id)?, Some(Work::Queued(_))),
        };
        if !is_needed {
            return Ok(false);
        }
        if let Some(env) = self.core.env(id).cloned() {
            return self.launch(id, env).map(|()| true);
        }
        let session = self.edit(id);
        session.waiting =
            Some(format!("no environment is left to start it in; run `lanemux resume {}`", session.name()));
        Ok(false)
    }

    fn act_starting(&mut self, id: SessionId, since: Time, awaiting: Option<String>) -> Result<bool> {
        let limit = self.get(id).rules.start_timeout;
        if !self.is_overdue(id, since, limit) {
            return Ok(false);
        }
        let step = awaiting.map(|step| format!(": still waiting for {step}")).unwrap_or_default();
        let error = Error::new(Code::AgentStartTimeout, format!("the agent was not ready in {}{step}", brief(limit)));
        self.refused(id, error.hint("raise start_timeout for its harness in config.toml")).map(|()| true)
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

    fn act_replaying(&mut self, id: SessionId, since: Time) -> bool {
        let heard_at = self.get(id).run().and_then(|run| run.replayed_at).unwrap_or(since);
        let is_over = self.is_overdue(id, heard_at, REPLAY_PAUSE) || self.is_overdue(id, since, PATIENCE);
        self.edit(id).run_mut().and_then(|run| run.replayed_at.take_if(|_| is_over)).is_some()
    }

    fn act_idle(&mut self, id: SessionId) -> Result<bool> {
        let (now, session) = (self.now, self.get(id));
        let from_above = session.counts.waking_from_above > 0;
        let finished = session.spec.single_use && session.task.as_ref().is_some_and(|task| task.status.has_ended());
        let by_peer = match self.next_work(id)? {
            Some(Work::Queued(mut message)) => {
                // A digest stands in for a notice, so it too may bring what the latest task was waiting for.
                let mail = (message.kind == Kind::Digest).then(|| self.ledger.carried_by(message.id)).transpose()?;
                let continues = mail.map(|mail| self.open_task(id, &mail)).transpose()?.flatten();
                self.begin_turn(&mut message, continues)?;
                message.is_from_peer()
            }
            Some(Work::Notice) => self.begin_notice(id).map(|()| !from_above)?,
            None if finished => {
                self.kill(id, Fate::Rest(Rest::Dormant));
                false
            }
            None => return Ok(false),
        };
        self.edit(id).waking.by_peers.extend(by_peer.then_some(now));
        Ok(true)
    }

    fn act_in_turn(&mut self, id: SessionId, blocked: bool) -> Result<bool> {
        let (is_box, stall_timeout) = (self.is_box(id), self.get(id).rules.stall_timeout);
        let Some(turn) = self.edit(id).turn_mut() else { return Ok(false) };
        turn.review |= is_box && turn.kind == Kind::Task;
        let (cancel, heard_at) = (turn.cancel, turn.heard_at);
        if let Some((_, since)) = cancel {
            if !self.is_overdue(id, since, PATIENCE) {
                return Ok(false);
            }
            let stale = self.get(id).run().is_some_and(|run| run.stale);
            self.kill(id, Fate::Rest(if stale { Rest::Wanted } else { Rest::Wakeable }));
            return self.note(id, format!("killed: the agent ignored a cancel for {}", brief(PATIENCE))).map(|()| true);
        }
        if !blocked && !self.core.is_waiting(id) && self.is_overdue(id, heard_at, stall_timeout) {
            return self.cancel_turn(id, Cancel::Stalled).map(|()| true);
        }
        if self.get(id).counts.waking > 0 && self.can_steer_notice(id) {
            return self.steer_notice(id).map(|()| true);
        }
        Ok(false)
    }

    /// The queue comes before mail. Past `wake_limit`, what peers sent is left waiting.
    fn next_work(&mut self, id: SessionId) -> Result<Option<Work>> {
        let (now, limit) = (self.now, self.core.limits.wake_limit);
        let session = self.edit(id);
        session.waking.by_peers.retain(|at| *at + WAKE_WINDOW > now);
        let (counts, wake_at) = (session.counts.clone(), session.waking.at);
        let is_over_limit = session.waking.by_peers.len() >= limit;
        session.waking.throttled &= is_over_limit;

        if counts.queued > 0
            && let Some(message) = self.ledger.first_queued(id, is_over_limit)?
        {
            return Ok(Some(Work::Queued(Box::new(message))));
        }
        // A notice of mail from above takes the peers' mail with it, but not their tasks.
        let has_mail = if is_over_limit { counts.waking_from_above } else { counts.waking } > 0;
        if counts.queued > 0 || (counts.waking > 0 && !has_mail) {
            self.throttle(id)?;
        }
        Ok((has_mail && !self.core.is_reading_mail(id) && self.is_due(id, wake_at)).then_some(Work::Notice))
    }

    /// Says why the peers' messages wait, and comes back when `wake_limit` lets the next one in.
    fn throttle(&mut self, id: SessionId) -> Result<()> {
        let limit = self.core.limits.wake_limit;
        let why = format!("other agents caused {limit} turns in 10 minutes (wake_limit); write to it to go on");
        if let Some(&oldest) = self.get(id).waking.by_peers.front() {
            self.is_due(id, oldest + WAKE_WINDOW);
        }
        if !std::mem::replace(&mut self.edit(id).waking.throttled, true) {
            self.emit(id, EventKind::Throttled, None)?;
            self.notify(id, "throttled", &why);
        }
        self.edit(id).waiting = Some(why);
        Ok(())
    }

    fn expire_tags(&mut self, id: SessionId) -> Result<()> {
        let now = self.now;
        let tags = &mut self.edit(id).tags;
        let before = tags.len();
        tags.retain(|_, tag| tag.expires.is_none_or(|at| at > now));
        let (expired, next) = (tags.len() < before, tags.values().filter_map(|tag| tag.expires).min());
        if let Some(next) = next {
            self.is_due(id, next);
        }
        if expired {
            self.emit(id, EventKind::Tagged, None)?;
        }
        Ok(())
    }
}
