//! An agent's process: starting it, hearing from it, and what its death means for the messages.

use std::rc::Rc;
use std::time::Duration;

use super::message::{Counts, Kind};
use super::protocol::{Ending, Order, Report};
use super::run::{Fate, Phase, Run, Transition};
use super::state::{Agent, Context, Rest};
use super::{ConfiguredRules, Counter, Effect, HarnessSettings, Step};
use crate::api::wire::{Env, RunId, SessionId};
use crate::base::error::{Code, Error, Result};

/// The pause before an agent is asked again to resume its context.
const RESUME_PAUSE: Duration = Duration::from_secs(1);

impl Step<'_> {
    pub(super) fn launch(&mut self, id: SessionId, env: Rc<Env>) -> Result<()> {
        if self.core.own_env(id).is_none() {
            self.replace_lost_env(id, env.clone(), "an ancestor")?;
        }
        self.switch_harness(id);
        if self.get(id).handoff.is_some() {
            self.replace_commands(id, &[])?;
        }
        if self.get(id).belongs_to_editors(self.now) {
            // Its editor's closing was meant for the last agent.
            self.park_at_once(id, false);
        }
        let run = RunId(self.ledger.next_id(Counter::Run)?);
        let phase = Phase::starting(self.now, false);
        let session = self.edit(id);
        session.error = None;
        session.agent = Agent::Live(Box::new(Run {
            id: run,
            pid: None,
            phase,
            transition: None,
            steers: false,
            can_resume: false,
            is_attached: false,
            has_timer: false,
            prompted: false,
            has_drifted: false,
            lacks_deny_rules: false,
            stray_words_after: None,
            steering: Vec::new(),
            requests: Vec::new(),
        }));
        self.effects.push(Effect::Launch { session: id, run, env });
        Ok(())
    }

    /// The configuration has been read for this start.
    pub fn launched(&mut self, id: SessionId, harness: HarnessSettings, rules: ConfiguredRules) -> Result<()> {
        let session = self.edit(id);
        for (key, value) in &harness.options {
            session.settings.options.entry(key.clone()).or_insert_with(|| value.clone());
        }
        session.harness = harness;
        session.require_can_keep(session.settings.policy)?;
        self.take_configured_rules(id, rules)
    }

    pub(super) fn set_phase(&mut self, id: SessionId, phase: Phase) {
        if let Some(run) = self.edit(id).run_mut() {
            run.phase = phase;
        }
    }

    /// Tells the process to end. If it has been told already, only its fate changes.
    pub(super) fn kill(&mut self, id: SessionId, fate: Fate) {
        let error = match &fate {
            Fate::Fail(error) => error.clone(),
            Fate::Rest(_) => Error::new(Code::AgentExited, "the agent was stopped before it confirmed the settings"),
        };
        self.settings_refused(id, error);
        let Some(run) = self.edit(id).run_mut() else { return };
        let was_exiting = run.is_exiting();
        run.set_fate(fate);
        if !was_exiting {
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
            Report::ResumeFailed => {
                if let Phase::Starting { retry_at, .. } = &mut run.phase {
                    *retry_at = Some(now + RESUME_PAUSE);
                }
            }
            Report::Replaying => match &mut run.phase {
                Phase::Starting { replays, .. } => *replays = true,
                Phase::Replaying { heard_at, .. } => *heard_at = now,
                Phase::Idle { since } => run.phase = Phase::Replaying { since: *since, heard_at: now },
                Phase::Awake(_) | Phase::Turn(_) => {}
            },
            Report::Context(context) => {
                if !run.is_context_discarded() {
                    session.context.id = Some(context);
                }
            }
            Report::Resumable => run.can_resume = true,
            Report::Takes(takes) => session.takes = Some(takes),
            Report::Attached(is_attached) => {
                run.is_attached = is_attached;
                // Time under someone's eyes is not idle time.
                if let Phase::Idle { since } = &mut run.phase {
                    *since = now;
                }
            }
            Report::Timer(has_timer) => run.has_timer = has_timer,
            Report::Window { fraction_used, resets } => self.read_window(id, fraction_used, resets),
            Report::Offers(offers) => session.offers = offers,
            Report::Commands(commands) => self.replace_commands(id, &commands)?,
            Report::ContextSize(size) => {
                if !run.is_context_discarded() {
                    session.context.size = Some(size);
                }
            }
            Report::Active => {
                if let Phase::Turn(turn) = &mut run.phase {
                    turn.heard_at = now;
                }
            }
            Report::Doubted => {
                if let Phase::Turn(turn) = &mut run.phase {
                    turn.doubted = true;
                }
            }
            Report::Ready { steers, resumed } => self.ready(id, steers, resumed)?,
            Report::Configured => self.settings_confirmed(id)?,
            Report::Drifted { ended } => self.drifted(id, &ended),
            Report::Refused(error) => self.refused(id, error)?,
            Report::Restart { could_not_resume } => self.restart(id, could_not_resume),
            Report::Record(piece) => self.record(id, &piece)?,
            Report::Typed(text) => self.typed(id, text)?,
            Report::Asked(ask) => self.asked(id, ask)?,
            Report::Withdrawn { request } => self.forget_requests(id, |open| open.key == request)?,
            Report::Steered { message, outcome } => self.steered(id, message, outcome)?,
            Report::Awake { is_surely_busy } => self.woke(id, is_surely_busy),
            Report::WakeEnded => self.wake_ended(id)?,
            Report::Spent(spending) => self.add_spending(id, spending)?,
            Report::Ended { turn, ending } => self.ended(id, turn, ending)?,
            Report::Exited(error) => self.exited(id, error)?,
        }
        Ok(())
    }

    /// The keeper was never started, or is gone without a trace. A start is simply tried again.
    pub fn vanished(&mut self, id: SessionId, from: RunId, error: Error) -> Result<()> {
        let run = self.core.sessions.get(&id).and_then(|session| session.run());
        let was_starting =
            run.is_some_and(|run| run.id == from && !run.is_exiting() && matches!(run.phase, Phase::Starting { .. }));
        if was_starting && let Some(run) = self.edit(id).run_mut() {
            run.set_fate(Fate::Rest(Rest::Wanted));
        }
        self.hear(id, from, Report::Exited(error))
    }

    fn ready(&mut self, id: SessionId, steers: bool, resumed: bool) -> Result<()> {
        let Some(Phase::Starting { replays, .. }) = self.get(id).run().map(|run| &run.phase) else { return Ok(()) };
        let (now, replays) = (self.now, *replays);
        if let Some(error) = self.settle_inheritance(id, resumed).or(self.refusal_of_first_task(id)?) {
            return self.refused(id, error);
        }
        let session = self.edit(id);
        let Some(run) = session.run_mut() else { return Ok(()) };
        run.phase = if replays { Phase::Replaying { since: now, heard_at: now } } else { Phase::Idle { since: now } };
        run.steers = steers;
        session.context.failed_to_resume = false;
        if !session.context.used || resumed {
            return self.complete_handoff(id);
        }
        let Context { id: context_id, begins_after, .. } = std::mem::take(&mut session.context);
        session.context = Context { id: context_id, lost: true, begins_after, ..Context::default() };
        self.note(id, "context lost: the agent could not resume, and began afresh")
    }

    fn restart(&mut self, id: SessionId, could_not_resume: bool) {
        let session = self.edit(id);
        if session.run().is_none_or(Run::is_exiting) {
            return;
        }
        if could_not_resume {
            // A program that exits gives no reason, and one failure may be a passing one.
            if session.context.failed_to_resume {
                session.context.id = None;
            }
            session.context.failed_to_resume = true;
        }
        self.kill(id, Fate::Rest(Rest::Wanted));
    }

    /// The start, the reset or the change of settings that was under way has failed.
    pub(super) fn refused(&mut self, id: SessionId, error: Error) -> Result<()> {
        let Some(run) = self.get(id).run().filter(|run| !run.is_exiting()) else { return Ok(()) };
        match run.phase {
            Phase::Starting { resetting: true, .. } => {
                self.kill(id, Fate::Rest(Rest::Wanted));
                self.note(id, format!("restarting the agent to reset it: {error}"))?;
            }
            Phase::Starting { .. } => self.kill(id, Fate::Fail(error)),
            _ if matches!(run.transition, Some(Transition::Configuring { rules: None, .. })) => {
                self.kill(id, Fate::Fail(error))
            }
            _ => self.settings_refused(id, error),
        }
        Ok(())
    }

    fn exited(&mut self, id: SessionId, error: Error) -> Result<()> {
        self.forget_requests(id, |_| true)?;
        self.settings_refused(id, error.clone());
        let session = self.edit(id);
        let Agent::Live(run) = std::mem::replace(&mut session.agent, Agent::Stopped(Rest::Wakeable)) else {
            return Ok(());
        };
        let was_resetting = run.is_context_discarded() || matches!(run.phase, Phase::Starting { resetting: true, .. });
        let (rest, error, is_unexpected) = match run.fate().cloned() {
            Some(Fate::Rest(rest)) => (rest, error, false),
            _ if was_resetting => (Rest::Wanted, error, false),
            Some(Fate::Fail(cause)) => (Rest::Wakeable, cause, true),
            None => (Rest::Wakeable, error, true),
        };
        session.agent = Agent::Stopped(rest);
        if is_unexpected && session.handoff.as_ref().is_some_and(|handoff| handoff.has_switched()) {
            return self.undo_handoff(id, error, None);
        }
        if is_unexpected {
            self.note(id, &error.message)?;
        } else {
            session.context.cost_at_orderly_exit = session.context.cost;
        }
        self.announce_parking(id)?;
        self.settle_by_signal(id)?;

        let Counts { queued, waking, .. } = self.get(id).counts;
        let has_cut_work_short = match run.phase {
            Phase::Turn(turn) => {
                let was_cancelled = turn.cancel.is_some();
                self.close_turn(id, *turn, &Ending::Failed(error.clone()))?;
                is_unexpected && !was_cancelled
            }
            // An agent that dies between being ready and its first turn has failed to start too. Otherwise its work
            // would have it started without end.
            Phase::Replaying { .. } | Phase::Idle { .. } | Phase::Awake(_) if run.prompted || queued + waking == 0 => {
                false
            }
            _ if is_unexpected => {
                self.fail_start(id, &error)?;
                true
            }
            _ => false,
        };
        for steer in &run.steering {
            self.abandon_steer(steer, &error)?;
        }
        if has_cut_work_short {
            // The tasks that are queued may depend on the one that was cut short.
            self.hold(id, |queued| queued.kind == Kind::Task)?;
        }
        // A sibling may have been waiting for this one's place among its parent's children.
        if self.get(id).parent.is_some() {
            self.touch_stopped_sessions_that_wait();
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
