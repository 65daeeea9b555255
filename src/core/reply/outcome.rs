//! Which outcome a reply states. A success stands only if nothing after it says otherwise.

use super::line::{Line, Voice};
use super::parts::Part;
use super::prefix::Prefix;
use super::{Occasion, Stated, contradiction};
use crate::api::wire::{Channel, Status};

#[derive(Default)]
pub struct OutcomeReader<'a> {
    occasion: Occasion,
    sentinel: Option<Stated>,
    prefix: Option<Prefix<'a>>,
    /// A `FAILED:` line, which counts only if no paragraph follows its own.
    failure: Option<Prefix<'a>>,
    follows_blank: bool,
    /// The reply has a sentinel or a prefix, whether or not that stands.
    pub has_statement: bool,
}

impl<'a> OutcomeReader<'a> {
    pub fn new(occasion: Occasion) -> Self {
        Self { occasion, ..Self::default() }
    }

    pub fn take(&mut self, part: &Part<'a>) {
        match part {
            Part::Blank => {}
            Part::EndOfThinking => self.void_success(|_| true),
            Part::Sentinel(stated) => {
                self.has_statement = true;
                self.sentinel = Some(stated.clone());
            }
            Part::Line(line) => self.take_line(line),
        }
        self.follows_blank = matches!(part, Part::Blank);
    }

    fn take_line(&mut self, line: &Line<'a>) {
        if self.follows_blank {
            self.failure = None;
        }
        if let Some(remnant) = &line.remnant {
            self.void_success(|status| remnant.has_status_besides(status));
        }
        let has_unsuccessful_prefix = line.prefix.as_ref().is_some_and(|prefix| !prefix.status.is_success());
        let is_contradiction = has_unsuccessful_prefix || line.is_contradiction;
        if is_contradiction {
            self.void_success(|_| true);
        }

        self.has_statement |= line.voice == Voice::Own && contradiction::is_denied_done(&line.text);
        let Some(prefix) = line.prefix else { return };
        self.has_statement |= prefix.status != Status::Failed;
        let is_void_success = prefix.status.is_success() && (line.continues_quote || is_contradiction);
        if self.occasion.is_doubted || is_void_success {
            return;
        }
        if prefix.status != Status::Failed {
            self.prefix = Some(prefix);
            self.failure = None;
        } else if self.occasion.nonce.is_some() {
            self.failure = Some(prefix);
        }
    }

    fn void_success(&mut self, is_contradicted: impl Fn(Status) -> bool) {
        let is_void = |status: Status| status.is_success() && is_contradicted(status);
        if self.sentinel.as_ref().is_some_and(|sentinel| is_void(sentinel.status)) {
            self.sentinel = None;
            // A prefix from before the sentinel must not take its place.
            self.prefix = None;
        }
        if self.prefix.as_ref().is_some_and(|prefix| is_void(prefix.status)) {
            self.prefix = None;
        }
    }

    /// A sentinel outranks a prefix.
    pub fn finish(self) -> Option<(Channel, Stated)> {
        if let Some(sentinel) = self.sentinel {
            return Some((Channel::Sentinel, sentinel));
        }
        let prefix = self.failure.or(self.prefix)?;
        Some((Channel::Prefix, Stated { status: prefix.status, summary: prefix.summary(), verdict: None }))
    }
}
