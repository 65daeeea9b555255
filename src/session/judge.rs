//! From how a turn ended, and what the agent said in it, to its result. Nothing here is assumed in the agent's favour.

use regex::Regex;

use super::Session;
use super::protocol::Ending;
use super::state::{Cancel, Turn};
use crate::error::Error;
use crate::harvest::{self, Reading, Stated};
use crate::wire::{Channel, Status, TurnResult, Verdict};
use crate::{text, time};

#[derive(Debug, PartialEq)]
pub enum Judgement {
    /// A review has no verdict yet, and is asked once more.
    Remind,
    Over(Box<TurnResult>),
}

pub fn judge(session: &Session, turn: &Turn, ending: &Ending, reply: &str, signal: Option<Stated>) -> Judgement {
    let blank = TurnResult {
        turn: Some(turn.number),
        context_lost: turn.context_lost,
        outcome_asked: turn.nonce.is_some() || turn.review,
        usage: turn.usage.clone(),
        ..TurnResult::new(session.name(), Some(turn.message), Status::Replied)
    };
    if matches!(turn.cancel, Some((Cancel::Asked, _))) {
        return Judgement::Over(Box::new(TurnResult { status: Status::Cancelled, ..blank }));
    }

    let trouble = trouble(session, turn, ending, reply, signal.is_some());
    let Reading { outcome, verdict, wavers } = read(turn, reply, signal);
    let stated = match &outcome {
        Some((channel, Stated { status, summary, .. })) => {
            let why = || Error::new("agent.failed", summary.as_deref().unwrap_or("the agent says that it failed"));
            let error = (*status == Status::Failed).then(why);
            TurnResult { status: *status, channel: Some(*channel), summary: summary.clone(), error, ..blank.clone() }
        }
        None => blank.clone(),
    };
    let troubled = |(status, error)| TurnResult { status, error, ..blank };

    if !turn.review {
        // Words may have been cut short, but a signal was a deliberate act.
        let signal_stands = stated.channel == Some(Channel::Signal) && verdict != Some(Verdict::Ship);
        return Judgement::Over(Box::new(trouble.filter(|_| !signal_stands).map_or(stated, troubled)));
    }

    let ship_counts = trouble.is_none() && !wavers;
    let verdict = verdict.filter(|verdict| *verdict == Verdict::Block || ship_counts);
    let gave_up = *ending == Ending::Cancelled && turn.denied && turn.cancel.is_none();
    let can_remind = !turn.reminded && session.run().is_some_and(|run| run.fate.is_none());
    Judgement::Over(Box::new(match trouble.filter(|_| !gave_up) {
        _ if verdict.is_some() => {
            let channel = stated.channel.or(Some(Channel::Prefix));
            TurnResult { status: Status::Done, verdict, channel, error: None, ..stated }
        }
        Some(trouble) => troubled(trouble),
        None if can_remind => return Judgement::Remind,
        None => {
            let error = Error::new("review.no_verdict", "the review ended without a verdict, even when asked again")
                .hint(format!("lanemux log {} --turn {}", session.name(), turn.number));
            TurnResult { status: Status::Failed, error: Some(error), ..stated }
        }
    }))
}

/// Of a reply that may hold an earlier turn's words, only a BLOCK counts, and what bears this turn's nonce.
fn read(turn: &Turn, reply: &str, signal: Option<Stated>) -> Reading {
    let mut reading = harvest::read(reply, turn.nonce, signal.clone());
    if turn.doubted {
        reading.outcome.take_if(|(channel, _)| *channel == Channel::Prefix);
        // The fences stay, so that what they hide is still hidden.
        let nonce = turn.nonce.map(|nonce| nonce.to_string());
        let is_kept = |line: &&str| nonce.as_deref().into_iter().chain(["```", "~~~"]).any(|mark| line.contains(mark));
        let own: String = reply.split_inclusive('\n').filter(is_kept).collect();
        let own_verdict = harvest::read(&own, turn.nonce, signal).verdict;
        reading.verdict.take_if(|verdict| *verdict == Verdict::Ship && own_verdict != Some(Verdict::Ship));
    }
    reading
}

/// The reply seems to state an outcome, and has none for being in doubt.
pub fn is_passed_over(turn: &Turn, reply: &str, judgement: &Judgement) -> bool {
    if !turn.doubted || matches!(judgement, Judgement::Over(result) if result.channel.is_some()) {
        return false;
    }
    let Reading { outcome, verdict, .. } = harvest::read(reply, None, None);
    if turn.review { verdict.is_some() } else { outcome.is_some() }
}

/// Why the turn did not end well, if it did not.
fn trouble(
    session: &Session,
    turn: &Turn,
    ending: &Ending,
    reply: &str,
    signalled: bool,
) -> Option<(Status, Option<Error>)> {
    let failed = |error| Some((Status::Failed, Some(error)));
    if turn.cancel.is_some() {
        let why = format!("the agent showed nothing new for {}", time::brief(session.rules.stall_timeout));
        return Some((Status::Stalled, Some(Error::new("turn.stalled", why))));
    }
    match ending {
        Ending::Cancelled => Some((Status::Cancelled, None)),
        Ending::Failed(error) => failed(error.clone()),
        Ending::Finished if reply.trim().is_empty() && turn.acted == 0 && !signalled && !turn.reminded => {
            failed(Error::new("agent.empty_turn", "the agent ended its turn having said and done nothing"))
        }
        Ending::Finished => {
            let pattern = Regex::new(session.rules.error.as_ref()?).ok()?;
            failed(Error::new("agent.error", text::clip(reply[pattern.find(reply)?.start()..].trim(), 2048)))
        }
    }
}
