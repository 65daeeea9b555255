//! Works out a turn's result from how it ended and what the agent said. Nothing is assumed in the agent's favour.

use regex::Regex;

use super::{Aside, AsideSource, Cancel, Turn, Unconfirmed};
use crate::api::wire::{Channel, Status, TurnResult, Usage, Verdict};
use crate::base::error::{Code, Error};
use crate::base::{text, time};
use crate::core::reply::{self, Occasion, Stated};
use crate::core::session::Session;
use crate::core::session::protocol::Ending;

#[derive(Debug, PartialEq)]
pub enum Judgement {
    /// A review has no verdict yet, or a SHIP to confirm.
    Question(Option<Unconfirmed>),
    Over(Box<TurnResult>),
}

/// Why a turn did not end well.
struct Trouble {
    status: Status,
    error: Option<Error>,
    /// A denied request ended the turn. A reviewer may still be able to decide on what it has read.
    is_denial: bool,
}

impl Trouble {
    fn failure(error: Error) -> Self {
        Self { status: Status::Failed, error: Some(error), is_denial: false }
    }
}

pub(super) fn judge(session: &Session, turn: &Turn, ending: &Ending, reply: &str, signal: Option<Stated>) -> Judgement {
    let blank = TurnResult {
        turn: Some(turn.number),
        context_lost: turn.context_lost,
        outcome_asked: turn.nonce.is_some() || turn.review,
        usage: usage(turn),
        denied: turn.denials.clone(),
        ..TurnResult::new(session.name(), Some(turn.message), Status::Replied)
    };
    let over = |result| Judgement::Over(Box::new(result));
    if matches!(turn.cancel, Some((Cancel::Asked, _))) {
        return over(TurnResult { status: Status::Cancelled, ..blank });
    }

    if matches!(turn.cancel, Some((Cancel::OverBudget, _))) {
        return over(over_budget(session, turn, ending, reply, signal, blank));
    }

    let trouble = trouble(session, turn, ending, reply, signal.is_some());
    // Words may have been cut short, but a signal was a deliberate act.
    let signal_outlasts_trouble = signal.as_ref().is_some_and(|signal| signal.verdict != Some(Verdict::Ship));
    let occasion = Occasion { nonce: turn.nonce, is_doubted: turn.doubted };
    let reading = reply::read(reply, occasion, signal);
    let mut stated = blank.clone();
    if let Some((channel, outcome)) = reading.outcome {
        outcome.apply_to(&mut stated, channel);
    }
    let troubled = |trouble: Trouble| over(TurnResult { status: trouble.status, error: trouble.error, ..blank });

    if !turn.review {
        return match trouble {
            Some(trouble) if !signal_outlasts_trouble => troubled(trouble),
            _ => over(stated),
        };
    }
    // Words before an earlier prompt of this turn are beside the SHIP too.
    let is_whole_answer = turn.is_answering || turn.first_prompted.is_none();
    // An answer with no SHIP in it is not worth asking for again.
    let may_ask = turn.questions == 0 || (turn.questions == 1 && reading.has_ship);
    let decided = |verdict, stated: TurnResult| {
        let channel = stated.channel.or(Some(Channel::Prefix));
        over(TurnResult { status: Status::Done, verdict: Some(verdict), channel, error: None, ..stated })
    };
    match (reading.verdict, trouble) {
        (Some(Verdict::Block), _) => decided(Verdict::Block, stated),
        (Some(Verdict::Ship), None) if is_whole_answer => match turn.unconfirmed.clone() {
            Some(Unconfirmed { channel, summary }) => decided(Verdict::Ship, TurnResult { channel, summary, ..stated }),
            None => decided(Verdict::Ship, stated),
        },
        (_, Some(trouble)) if !trouble.is_denial => troubled(trouble),
        _ if may_ask && session.process.can_go_on() => {
            let TurnResult { channel, summary, .. } = stated;
            Judgement::Question(reading.has_ship.then_some(Unconfirmed { channel, summary }))
        }
        _ => {
            let error = Error::new(Code::ReviewNoVerdict, "the review gave no clear verdict, even when asked")
                .hint(format!("lanemux log {} --turn {}", session.name(), turn.number));
            over(TurnResult { status: Status::Failed, error: Some(error), ..stated })
        }
    }
}

/// Many agents report their cost just before a turn's end, so the cancel may have come too late to cut anything short.
/// A task that has stated its outcome then keeps it.
fn over_budget(
    session: &Session,
    turn: &Turn,
    ending: &Ending,
    reply: &str,
    signal: Option<Stated>,
    blank: TurnResult,
) -> TurnResult {
    if *ending == Ending::Finished && !turn.review {
        let uncancelled = Turn { cancel: None, ..turn.clone() };
        if let Judgement::Over(result) = judge(session, &uncancelled, ending, reply, signal)
            && result.channel.is_some()
        {
            return *result;
        }
    }
    let error =
        session.spending.over_budget.clone().unwrap_or(Error::new(Code::BudgetExceeded, "the budget was exceeded"));
    TurnResult { status: Status::Cancelled, error: Some(error), ..blank }
}

/// A count of tokens is the whole turn's, or there is none.
fn usage(turn: &Turn) -> Option<Usage> {
    let mut usage = turn.usage.clone()?;
    if turn.has_uncounted_tokens {
        usage.tokens = None;
    }
    if usage == Usage::default() { None } else { Some(usage) }
}

/// Whether the reply seems to state an outcome that was ignored, because the words may not be this turn's.
pub(super) fn has_ignored_outcome(turn: &Turn, reply: &str, judgement: &Judgement) -> bool {
    if !turn.doubted || matches!(judgement, Judgement::Over(result) if result.channel.is_some()) {
        return false;
    }
    let reading = reply::read(reply, Occasion::default(), None);
    if turn.review { reading.verdict.is_some() || reading.has_ship } else { reading.outcome.is_some() }
}

fn trouble(session: &Session, turn: &Turn, ending: &Ending, reply: &str, is_signalled: bool) -> Option<Trouble> {
    if turn.cancel.is_some() {
        let why = format!("the agent showed nothing new for {}", time::brief(session.settings.harness.stall_timeout));
        return Some(Trouble { status: Status::Stalled, ..Trouble::failure(Error::new(Code::TurnStalled, why)) });
    }
    match ending {
        Ending::Cancelled if turn.has_stopped_at_explained_denial(ending) => {}
        Ending::Cancelled => return Some(Trouble { status: Status::Cancelled, error: None, is_denial: turn.denied }),
        Ending::Failed(error) | Ending::Limited(error, _) | Ending::Outage(error) => {
            return Some(Trouble::failure(error.clone()));
        }
        Ending::Finished => {}
    }

    let is_empty = reply.trim().is_empty() && !is_signalled;
    if turn.is_silent_since_denial || (is_empty && !turn.denials.is_empty()) {
        let request = turn.denials.last().map_or("", String::as_str);
        let error = Error::new(Code::AgentDenied, format!("the agent's turn ended when it was denied: {request}"))
            .hint(format!("tell it how to go on, or let it: lanemux set {} policy=POLICY", session.name()));
        return Some(Trouble { is_denial: true, ..Trouble::failure(error) });
    }
    if is_empty && !turn.is_answering {
        return silence(turn).map(Trouble::failure);
    }
    let pattern = Regex::new(session.settings.harness.error.as_ref()?).ok()?;
    let words = reply[pattern.find(reply)?.start()..].trim();
    Some(Trouble::failure(Error::new(Code::AgentError, text::clip(words, 2048))))
}

/// Why a turn with no reply has failed. One that has run its tools in silence has not.
fn silence(turn: &Turn) -> Option<Error> {
    let has_acted = turn.acted != 0;
    let why = match &turn.aside {
        Some(Aside { source: AsideSource::Notice, .. }) if turn.is_command => return None,
        Some(Aside { source: AsideSource::Notice, text }) => {
            format!("the agent itself said nothing; a hook or its adapter said: {}", text.trim())
        }
        Some(Aside { source: AsideSource::Subagent, text }) => {
            format!("the agent itself said nothing; a subagent said: {}", text.trim())
        }
        _ if has_acted => return None,
        Some(Aside { source: AsideSource::Thought, text }) => {
            format!("the agent ended its turn having said and done nothing; it only thought: {}", text.trim())
        }
        None => "the agent ended its turn having said and done nothing".into(),
    };
    Some(Error::new(Code::AgentEmptyTurn, why))
}
