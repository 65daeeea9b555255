//! An agent's process: starting it, hearing from it, and what its death means for the messages.

use std::rc::Rc;
use std::time::Duration;

use super::message::{Counts, Kind};
use super::protocol::{Ending, Order, Report};
use super::state::{Agent, Context, Fate, Phase, Rest, Run};
use super::{Caller, Counter, Effect, HarnessSettings, Session, Step};
use crate::error::{Error, Result};
use crate::wire::{Env, RunId, SessionId, State};

/// The pause before an agent is asked again to resume its context.
const RESUME_PAUSE: Duration = Duration::from_secs(1);

impl Step<'_> {
    /// A keeper has handed back its agent's environment.
    pub fn set_env(&mut self, id: SessionId, env: Env) {
        if !self.core.sessions.contains_key(&id) {
            return;
        }
        self.touch(id);
        self.core.envs.insert(id, Rc::new(env));
        let stranded = self.core.sessions().filter(|session| session.run().is_none() && session.waiting.is_some());
        stranded.map(|session| session.id).collect::<Vec<_>>().into_iter().for_each(|id| self.touch(id));
    }

    /// Lends a command's environment to a session that has none. One from inside another session will not do: it may
    /// hold that agent's secrets, or have been stripped by its sandbox.
    pub fn offer_env(&mut self, caller: Caller, id: SessionId, env: Option<&Env>) {
        let outside = caller.session().is_none_or(|id| self.core.session(id).is_ok_and(|own| own.policy().is_none()));
        // A hub that died in a start may have taken the environment with it. If a keeper has that, it will prevail.
        let is_down = |session: &Session| matches!(session.state(), State::Stopped | State::Starting);
        let lacks_one = self.core.session(id).is_ok_and(is_down) && self.core.env(id).is_none();
        if let Some(env) = env.filter(|_| outside && lacks_one) {
            self.set_env(id, env.clone());
        }
    }

    pub(super) fn launch(&mut self, id: SessionId, env: Rc<Env>) -> Result<()> {
        let run = RunId(self.ledger.next_id(Counter::Run)?);
        let phase = Phase::starting(self.now, false);
        let session = self.edit(id);
        session.error = None;
        session.agent = Agent::Live(Box::new(Run {
            id: run,
            pid: None,
            phase,
            steers: false,
            prompted: false,
            replayed_at: None,
            stray_words_after: None,
            steering: Vec::new(),
            requests: Vec::new(),
            reverting_to: None,
            stale: false,
            fate: None,
        }));
        self.effects.push(Effect::Launch { session: id, run, env });
        Ok(())
    }

    /// The configuration has been read for this start.
    pub fn launched(&mut self, id: SessionId, rules: HarnessSettings) {
        self.edit(id).rules = rules;
    }

    pub(super) fn kill(&mut self, id: SessionId, fate: Fate) {
        if self.edit(id).run_mut().is_some_and(|run| run.fate.replace(fate).is_none()) {
            self.order(id, Order::Kill);
        }
    }

    /// A report from any run but the session's present one changes nothing.
    pub fn hear(&mut self, id: SessionId, from: RunId, report: Report) -> Result<()> {
        if self.core.sessions.get(&id).and_then(|session| session.run()).is_none_or(|run| run.id != from) {
            return Ok(());
        }
        let now = self.now;
        let session = self.edit(id);
        let Agent::Live(run) = &mut session.agent else { return Ok(()) };
        match report {
            Report::Spawned { pid } => run.pid = Some(pid),
            Report::Awaiting(step) => {
                if let Phase::Starting { awaiting, .. } = &mut run.phase {
                    *awaiting = Some(step);
                }
            }
            Report::Replaying if matches!(run.phase, Phase::Turn(_)) => {}
            Report::Replaying => run.replayed_at = Some(now),
            Report::Context(_) if run.stale => {}
            Report::Context(context) => session.context.id = Some(context),
            Report::Offers(offers) => session.offers = offers,
            Report::Configured => run.reverting_to = None,
            Report::Active => session.turn_mut().into_iter().for_each(|turn| turn.heard_at = now),
            Report::Ready { steers, resumed } => self.ready(id, steers, resumed)?,
            Report::Refused(error) => self.refused(id, error)?,
            Report::Restart { .. } if run.fate.is_some() => {}
            Report::ResumeFailed => {
                if let Phase::Starting { retry_at, .. } = &mut run.phase {
                    *retry_at = Some(now + RESUME_PAUSE);
                }
            }
            Report::Restart { could_not_resume } => {
                // A program that exits gives no reason, and one failure may be a passing one.
                if could_not_resume && session.context.failed_to_resume {
                    session.context.id = None;
                }
                session.context.failed_to_resume |= could_not_resume;
                self.kill(id, Fate::Rest(Rest::Wanted));
            }
            Report::Record(piece) => self.record(id, &piece)?,
            Report::Typed(text) => self.typed(id, text)?,
            Report::Asked(ask) => self.asked(id, ask)?,
            Report::Withdrawn { request } => self.forget_requests(id, |open| open.key == request)?,
            Report::Steered { message, outcome } => self.steered(id, message, outcome)?,
            Report::Doubted => session.turn_mut().into_iter().for_each(|turn| turn.doubted = true),
            Report::Awake { is_surely_busy } => self.woke(id, is_surely_busy),
            Report::WakeEnded => self.wake_ended(id)?,
            Report::Spent(spending) => self.add_spending(id, spending),
            Report::Ended { turn, ending } => self.ended(id, turn, ending)?,
            Report::Exited(error) => self.exited(id, error)?,
        }
        Ok(())
    }

    /// The keeper was never started, or is gone without a trace. A start is simply tried again.
    pub fn vanished(&mut self, id: SessionId, from: RunId, error: Error) -> Result<()> {
        let run = self.core.sessions.get(&id).and_then(|session| session.run());
        if run.is_some_and(|run| run.id == from && run.fate.is_none() && matches!(run.phase, Phase::Starting { .. })) {
            self.edit(id).run_mut().into_iter().for_each(|run| run.fate = Some(Fate::Rest(Rest::Wanted)));
        }
        self.hear(id, from, Report::Exited(error))
    }

    fn ready(&mut self, id: SessionId, steers: bool, resumed: bool) -> Result<()> {
        let since = self.now;
        let session = self.edit(id);
        let Some(run) = session.run_mut().filter(|run| matches!(run.phase, Phase::Starting { .. })) else {
            return Ok(());
        };
        (run.phase, run.steers) = (Phase::idle(since), steers);
        session.context.failed_to_resume = false;
        if !session.context.used || resumed {
            return Ok(());
        }
        session.context = Context { id: session.context.id.take(), lost: true, ..Context::default() };
        self.note(id, "context lost: the agent could not resume, and began afresh")
    }

    pub(super) fn refused(&mut self, id: SessionId, error: Error) -> Result<()> {
        let session = self.edit(id);
        let Some(run) = session.run_mut().filter(|run| run.fate.is_none()) else { return Ok(()) };
        match run.phase {
            Phase::Starting { resetting: true, .. } => {
                self.kill(id, Fate::Rest(Rest::Wanted));
                self.note(id, format!("restarting the agent to reset it: {error}"))?;
            }
            Phase::Starting { .. } => self.kill(id, Fate::Fail(error)),
            _ => {
                if let Some(settings) = run.reverting_to.take() {
                    (session.settings, session.error) = (settings, Some(error));
                }
            }
        }
        Ok(())
    }

    fn exited(&mut self, id: SessionId, error: Error) -> Result<()> {
        self.forget_requests(id, |_| true)?;
        let session = self.edit(id);
        let Agent::Live(run) = std::mem::replace(&mut session.agent, Agent::Stopped(Rest::Wakeable)) else {
            return Ok(());
        };
        let run = *run;
        let resetting = run.stale || matches!(run.phase, Phase::Starting { resetting: true, .. });
        let (rest, error, unexpected) = match run.fate {
            Some(Fate::Rest(rest)) => (rest, error, false),
            _ if resetting => (Rest::Wanted, error, false),
            Some(Fate::Fail(cause)) => (Rest::Wakeable, cause, true),
            None => (Rest::Wakeable, error, true),
        };
        session.agent = Agent::Stopped(rest);
        if let Some(settings) = run.reverting_to {
            (session.settings, session.error) = (settings, Some(error.clone()));
        }
        if unexpected {
            self.note(id, &error.message)?;
        } else {
            let context = &mut self.edit(id).context;
            context.cost_at_orderly_exit = context.cost;
        }

        let Counts { queued, waking, .. } = self.get(id).counts;
        let cut_short = match run.phase {
            Phase::Turn(turn) => {
                let cancelled = turn.cancel.is_some();
                self.close_turn(id, *turn, &Ending::Failed(error.clone()))?;
                unexpected && !cancelled
            }
            // An agent that dies between being ready and its first turn would otherwise be started without end.
            Phase::Idle { .. } if run.prompted || queued + waking == 0 => false,
            Phase::Starting { .. } | Phase::Idle { .. } if unexpected => self.fail_start(id, &error).map(|()| true)?,
            Phase::Starting { .. } | Phase::Idle { .. } => false,
        };
        run.steering.iter().try_for_each(|steer| self.abandon_steer(steer, &error))?;
        if cut_short {
            // They may depend on the one that was cut short.
            self.hold(id, |queued| queued.kind == Kind::Task)?;
        }
        Ok(())
    }

    /// The message that the start was for fails, so that its sender learns why and no start is tried for ever.
    fn fail_start(&mut self, id: SessionId, error: &Error) -> Result<()> {
        self.edit(id).error = Some(error.clone());
        self.postpone_waking(id);
        match self.ledger.first_queued(id, false)? {
            Some(mut first) => self.drop_message(&mut first, Some(error.clone())),
            None => {
                self.notify(id, "failed", &error.message);
                Ok(())
            }
        }
    }
}
