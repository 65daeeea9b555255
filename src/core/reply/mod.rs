//! From an agent's words to an outcome and a verdict. `docs/replies.md` gives the rules.
//!
//! `parts` takes a reply apart once, and `outcome` and `verdict` each read those parts. The two possible mistakes are
//! not equal: a missed success costs a turn, and a false one merges a bug. So whatever is unclear is no success.

mod contradiction;
mod fences;
mod filter;
pub mod footer;
mod line;
mod markdown;
mod outcome;
mod parts;
mod prefix;
mod remnant;
mod sentinel;
mod stated;
#[cfg(test)]
mod tests;
pub mod thinking;
mod verdict;
mod verdict_line;

use crate::api::wire::{Channel, Verdict};
pub use filter::{ReplyFilter, hide_sentinels};
use outcome::OutcomeReader;
use parts::{Part, Parts};
pub use stated::{Nonce, Occasion, Stated};
use verdict::VerdictReader;
use verdict_line::Says;

/// What a turn's signal and reply say about how it went.
#[derive(Debug, Default, PartialEq)]
pub struct Reading {
    /// The outcome from the first channel that has one: the signal, then a sentinel, then a prefix.
    pub outcome: Option<(Channel, Stated)>,
    /// `None` if there is none, and also for a SHIP that has other words beside it.
    pub verdict: Option<Verdict>,
    /// The agent has said SHIP, whether or not that counts.
    pub has_ship: bool,
    /// The agent has tried to state an outcome or a verdict, whether or not that counts.
    pub has_statement: bool,
}

impl Reading {
    /// Whether the outcome is a success, or the verdict is SHIP.
    pub fn has_success(&self) -> bool {
        let has_successful_outcome = self.outcome.as_ref().is_some_and(|(_, stated)| stated.status.is_success());
        has_successful_outcome || self.verdict == Some(Verdict::Ship)
    }
}

pub fn read(reply: &str, occasion: Occasion, signal: Option<Stated>) -> Reading {
    let mut outcome_reader = OutcomeReader::new(occasion);
    let mut verdict_reader = VerdictReader::new(reply, occasion, signal.as_ref());
    for part in Parts::new(reply, occasion.nonce) {
        outcome_reader.take(&part);
        verdict_reader.take(&part);
    }
    let has_statement = outcome_reader.has_statement || verdict_reader.has_statement();
    let outcome = signal.map(|signal| (Channel::Signal, signal)).or(outcome_reader.finish());
    Reading {
        has_statement: has_statement || outcome.is_some(),
        has_ship: verdict_reader.has_any_ship,
        verdict: verdict_reader.finish(),
        outcome,
    }
}

/// Whether this line would take back an earlier success, or is a BLOCK.
pub fn speaks_against_success(line: &str) -> bool {
    let Some(Part::Line(line)) = Parts::new(line, None).next() else { return false };
    line.is_contradiction || matches!(verdict_line::classify(&line.text), Says::Block | Says::BareBlock)
}

/// Whether this line could state a success in some reply, if the marks before its first word were taken off.
pub fn may_state_success(line: &str) -> bool {
    read(markdown::from_first_word(line), Occasion::default(), None).has_success()
}
