//! Which verdict a whole reply gives. One clear BLOCK decides it, and a SHIP stands only if it is all that was said.
//!
//! No list of phrases could find every condition or doubt beside a SHIP. So such a reply gives no verdict, and the
//! reviewer is asked [`super::footer::question`].

use super::line::{Line, Voice};
use super::markdown::{has_words, is_decoration};
use super::parts::Part;
use super::verdict_line::{Says, classify};
use super::{Nonce, Occasion, Stated};
use crate::api::wire::{Status, Verdict};

/// The words with which a SHIP is spelt, as a line or as a sentinel.
const SHIP_WORDS: [&str; 10] =
    ["final", "overall", "verdict", "ship", "mc", "signal", "done", "nonce", "summary", "null"];

/// The marks that may stand around those words. A `?`, a `~`, a `>` or a bracket would change their meaning.
const SHIP_MARKS: &str = "{}:：,.!#|-–—`\"'“”";

#[derive(Default)]
pub struct VerdictReader {
    occasion: Occasion,
    has_block: bool,
    has_bare_block: bool,
    /// A SHIP that is this turn's and the agent's own.
    has_own_ship: bool,
    /// A SHIP in any form, whether or not it could count.
    pub has_any_ship: bool,
    /// Something has been said or shown that is not a SHIP.
    has_other_words: bool,
    /// The line above, if it was a label with no value.
    label: Option<String>,
}

impl VerdictReader {
    pub fn new(reply: &str, occasion: Occasion, signal: Option<&Stated>) -> Self {
        let mut reader = Self { occasion, has_other_words: says_more(reply, occasion.nonce), ..Self::default() };
        if let Some(signal) = signal {
            reader.take_stated(signal);
        }
        reader
    }

    /// Whether the reply has a SHIP or a BLOCK, whether or not that stands.
    pub fn has_statement(&self) -> bool {
        self.has_block || self.has_bare_block || self.has_any_ship
    }

    pub fn take(&mut self, part: &Part) {
        match part {
            Part::Blank | Part::EndOfThinking => {}
            Part::Sentinel(stated) => {
                self.take_summary(stated.summary.as_deref().unwrap_or_default());
                self.take_stated(stated);
            }
            Part::Line(line) => self.take_line(line),
        }
    }

    /// Takes a signal or a sentinel.
    fn take_stated(&mut self, stated: &Stated) {
        self.label = None;
        self.has_block |= stated.verdict == Some(Verdict::Block);
        self.has_own_ship |= stated.verdict == Some(Verdict::Ship);
        self.has_any_ship |= self.has_own_ship;
        self.has_other_words |= stated.status != Status::Done;
        self.has_other_words |= stated.summary.as_deref().is_some_and(|summary| says_more(summary, None));
    }

    /// An outcome's summary can block, as in `DONE: VERDICT: BLOCK`, but it cannot ship.
    fn take_summary(&mut self, summary: &str) {
        let says = classify(summary);
        self.has_block |= says == Says::Block;
        self.has_bare_block |= says == Says::BareBlock;
    }

    fn take_line(&mut self, line: &Line) {
        let is_own = line.voice == Voice::Own;
        let is_garbled_sentinel = is_own && line.source.trim_start().starts_with(['{', '"']);
        self.has_block |= is_garbled_sentinel && line.remnant.as_ref().is_some_and(|remnant| remnant.has_block);
        self.has_other_words |= !is_own || line.source.contains('{');
        if !has_words(line.source) {
            return;
        }
        let label = self.label.take();
        if let Some(prefix) = line.prefix.as_ref().filter(|prefix| prefix.status.is_success()) {
            return self.take_summary(prefix.text);
        }
        let says = match (classify(&line.text), label) {
            (Says::BareBlock | Says::Nothing, Some(label)) => classify(&format!("{label} : {}", line.text)),
            (says, _) => says,
        };
        match says {
            Says::Ship => {
                self.has_any_ship |= line.voice != Voice::Quoted;
                self.has_own_ship |= is_own && !self.occasion.is_doubted;
            }
            Says::Block => self.has_block |= is_own,
            Says::BareBlock => self.has_bare_block |= is_own,
            Says::Label if is_own => self.label = Some(line.text.to_string()),
            Says::Label | Says::Nothing => {}
        }
    }

    pub fn finish(self) -> Option<Verdict> {
        if self.has_block || (self.has_bare_block && !self.has_any_ship) {
            Some(Verdict::Block)
        } else if self.has_own_ship && !self.has_other_words {
            Some(Verdict::Ship)
        } else {
            None
        }
    }
}

/// Whether the text has any word or mark besides those that spell a SHIP.
fn says_more(text: &str, nonce: Option<Nonce>) -> bool {
    let is_known_mark = |c: char| is_decoration(c) || SHIP_MARKS.contains(c);
    let is_known_word = |word: &str| {
        SHIP_WORDS.iter().any(|known| word.eq_ignore_ascii_case(known))
            || nonce.is_some_and(|nonce| word.parse() == Ok(nonce))
    };
    !text.split(is_known_mark).all(|word| word.is_empty() || is_known_word(word))
}
