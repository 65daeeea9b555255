//! What a usage limit does to one session: which work waits for its account, and how a turn that was cut short goes on.
//!
//! Such a turn is stored with its message, which goes back to the front of the queue. It keeps its number and its nonce,
//! and goes on with a prompt of lanemux's own, so a task is never sent as a task twice.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::account::Window;
use super::advance::NextTurn;
use super::handoff::Destination;
use super::message::{Kind, Message, Place, Priority};
use super::protocol::{Ending, Order, Resets};
use super::run::Turn;
use super::turn::LANEMUX;
use super::{Core, Effect, Session, Step, wording};
use crate::api::wire::{Entry, EventKind, Limited, OnLimit, Prompt, Seq, SessionId, TurnResult};
use crate::base::error::{Error, Result, UsageLimit};
use crate::base::time::{Time, brief};
use crate::core::reply::footer::MARK;

/// What a harness says about usage limits and parking. This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct LimitSettings {
    /// `None` is the harness's own name.
    pub account: Option<String>,
    pub on_limit: Option<OnLimit>,
    pub margin: Duration,
    pub retry: Duration,
    /// The percentage of the plan's window that is kept for the person.
    pub reserve: u8,
    /// The harness's fallback, that one's fallback, and so on.
    pub fallbacks: Vec<Destination>,
    pub park_after: Option<Duration>,
}

impl Default for LimitSettings {
    fn default() -> Self {
        Self {
            account: None,
            on_limit: None,
            margin: Duration::from_secs(2 * 60),
            retry: Duration::from_secs(5 * 60),
            reserve: 0,
            fallbacks: Vec::new(),
            park_after: Some(Duration::from_secs(3600)),
        }
    }
}

/// A turn that a usage limit has cut short. This shape is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CutShort {
    pub turn: Turn,
    /// How far into the transcript the model is known to have got.
    pub progress: Seq,
}

/// Whether an idle agent may be given its next work.
pub(super) enum Clearance {
    Go,
    Wait,
    /// The session is being handed to its fallback, which will do the work.
    HandedOff,
}

impl Session {
    /// A harness with a fallback waits by default, since falling back is what it does in place of waiting.
    pub fn on_limit(&self) -> OnLimit {
        let settings = &self.harness.limits;
        let default = if settings.fallbacks.is_empty() { OnLimit::Fail } else { OnLimit::Wait };
        self.on_limit.or(settings.on_limit).unwrap_or(default)
    }

    /// It is `None` where nothing has been chosen for this session, which leaves the choice to the child's harness.
    pub(super) fn on_limit_for_children(&self) -> Option<OnLimit> {
        let is_chosen = self.on_limit.or(self.harness.limits.on_limit).is_some() || self.on_limit() == OnLimit::Wait;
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
        Some(Limited { session: session.name().into(), why: session.waiting.clone()?, until: session.limited_until? })
    }

    pub(super) fn pause_wording(&self, session: &Session) -> String {
        let account = self.pause_of(session).map_or(session.account(), |(name, _)| name);
        format!("`{account}` is at its usage limit")
    }
}

impl Step<'_> {
    /// The running turn has ended at a usage limit. Gives the error for it.
    pub(super) fn meet_limit(&mut self, id: SessionId, mut error: Error, resets: Resets) -> Result<Error> {
        let name = self.get(id).name().to_owned();
        if resets == Resets::Never {
            error.message = format!("a limit that does not reset by itself: {}", error.message);
            error.usage_limit = Some(UsageLimit { until: None });
            return Ok(error.hint(format!("see to the account, then: lanemux retry {name}; lanemux resume {name}")));
        }
        let (until, is_news) = self.pause_account(id, resets);
        let pause =
            format!("{} for {}, until {until}", self.core.pause_wording(self.get(id)), brief(until.since(self.now)));
        self.note(id, format!("{pause}: {error}"))?;
        self.announce_pause(id, until)?;
        if is_news {
            self.notify(id, "limited", &pause);
        }
        error.message = format!("usage limit until {until}: {}", error.message);
        error.usage_limit = Some(UsageLimit { until: Some(until) });
        Ok(error.hint(format!(
            "to go on after the pause: lanemux set {name} --on-limit wait; lanemux retry {name} --no-wait; lanemux resume {name}"
        )))
    }

    pub(super) fn announce_pause(&mut self, id: SessionId, until: Time) -> Result<()> {
        if self.get(id).announced_pause == Some(until) {
            return Ok(());
        }
        self.edit(id).announced_pause = Some(until);
        self.emit(id, EventKind::Limited, None)?;
        Ok(())
    }

    /// Whether a turn with this result stays open, to go on after the pause.
    pub(super) fn waits_out_limit(&self, id: SessionId, turn: &Turn, result: &TurnResult) -> bool {
        let will_reset = result.error.as_ref().and_then(|error| error.usage_limit?.until).is_some();
        let session = self.get(id);
        let can_go_on = !turn.is_command && session.run().is_some_and(|run| !run.is_exiting());
        will_reset && can_go_on && session.on_limit() == OnLimit::Wait
    }

    pub(super) fn set_turn_aside(&mut self, id: SessionId, turn: Turn, progress: Seq) -> Result<()> {
        if let Some(nonce) = turn.nonce {
            self.effects.push(Effect::SignalRead { session: self.get(id).name().into(), nonce, reopen: false });
        }
        let mut message = self.ledger.message(turn.message)?;
        message.priority = Priority::Interrupt;
        message.cut_short = Some(Box::new(CutShort { turn, progress }));
        self.edit(id).cut_short.push(message.id);
        self.place(&mut message, Place::Queued)
    }

    /// Takes back the turn that the message was set aside with, if it was.
    pub(super) fn take_cut_short(&mut self, message: &mut Message) -> Option<CutShort> {
        let cut_short = message.cut_short.take()?;
        self.edit(message.session).cut_short.retain(|other| *other != message.id);
        Some(*cut_short)
    }

    /// A turn that waits out a pause is cancelled like one that runs. Gives its number.
    pub(super) fn cancel_cut_short_turns(&mut self, id: SessionId) -> Result<Option<u64>> {
        let mut cancelled = None;
        for message in self.get(id).cut_short.clone() {
            let mut message = self.ledger.message(message)?;
            if message.place == Place::Queued {
                cancelled = message.turn;
                self.drop_message(&mut message, None)?;
            }
        }
        Ok(cancelled)
    }

    pub(super) fn continue_turn(&mut self, message: &mut Message, mut turn: Turn) -> Result<()> {
        let id = message.session;
        if let Some(nonce) = turn.nonce {
            self.ledger.open_signal(self.get(id).name(), nonce)?;
        }
        let mut text = format!(
            "{MARK} A usage limit cut your work short. You had been given this:\n\n{}",
            wording::quote(&wording::for_agent(message, self.ledger.text(message.id)?))
        );
        for (joined, _) in &turn.joined {
            let steer = wording::for_agent(&self.ledger.message(*joined)?, self.ledger.text(*joined)?);
            text += &format!("\n\nAnd then this:\n\n{}", wording::quote(&steer));
        }
        text += "\n\nGo on from where the work stands. Check what is done already, and do not do that again.";

        let briefed = self.with_briefing(id, text.clone())?;
        let content = self.content(message, briefed)?;
        let record = Prompt { message: message.id, from: Some(LANEMUX.into()), text, attachments: Vec::new() };
        let prompted = self.log(id, Some(turn.number), Entry::Prompt(record))?;
        turn.prompt_again(prompted, self.now);
        turn.questions = 0;
        turn.context_lost |= self.get(id).context.lost;
        self.place(message, Place::Running)?;
        let order = Order::Prompt { turn: turn.number, content, footer: self.footer(id, &turn), nonce: turn.nonce };
        self.enter_turn(id, turn);
        self.order(id, order);
        Ok(())
    }

    /// Tells the account how a turn's prompt has ended.
    pub(super) fn note_end_of_try(&mut self, id: SessionId, turn: &Turn, ending: &Ending, has_failed: bool) {
        if *ending == Ending::Finished && turn.cancel.is_none() && !turn.is_command && !has_failed {
            self.model_answered(id);
        }
        self.end_try(id);
    }

    pub(super) fn clearance(&mut self, id: SessionId, next: &NextTurn) -> Result<Clearance> {
        let session = self.get(id);
        let (is_asked_for, is_persons) = match next {
            NextTurn::Queued(message) => {
                (message.cut_short.is_none() && message.kind != Kind::Notice, message.is_from_person())
            }
            NextTurn::Notice => (false, false),
        };
        let tries_at_once = is_asked_for && session.on_limit() == OnLimit::Fail;
        if !tries_at_once && let Some((account, pause)) = self.core.pause_of(session) {
            if pause.until > self.now {
                let until = pause.until;
                if self.fall_back(id)? {
                    return Ok(Clearance::HandedOff);
                }
                return self.wait_until(id, until, self.core.pause_wording(self.get(id)));
            }
            if pause.ends_at.is_some() {
                let why = format!("the pause of `{account}` is over, and another session tries first");
                self.edit(id).waiting = Some(why);
                return Ok(Clearance::Wait);
            }
        }

        let reserve = session.harness.limits.reserve;
        let is_low = |window: &&Window| window.percent_left < reserve.into() && window.expires > self.now;
        let low = self
            .core
            .accounts_of(session)
            .find_map(|(name, account)| Some((name, account.window.as_ref().filter(is_low)?)));
        match low {
            _ if is_persons || session.counts.persons > 0 => Ok(Clearance::Go),
            Some((account, window)) => {
                let left = window.percent_left.floor();
                let why = format!("`{account}` has {left}% of its usage limit left, and {reserve}% is in reserve");
                self.wait_until(id, window.expires, why)
            }
            None => Ok(Clearance::Go),
        }
    }

    fn wait_until(&mut self, id: SessionId, until: Time, why: String) -> Result<Clearance> {
        self.set_alarm(id, until);
        let session = self.edit(id);
        session.waiting = Some(why);
        session.limited_until = Some(until);
        self.announce_pause(id, until)?;
        Ok(Clearance::Wait)
    }
}
