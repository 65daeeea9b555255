//! Which outcome a reply states. A success stands only if nothing after it says otherwise.

use super::line::{Line, Voice};
use super::parts::Part;
use super::{Occasion, Stated, contradiction, prefix};
use crate::api::wire::{Channel, Status};

pub struct OutcomeReader<'a> {
    occasion: Occasion,
    sentinel: Option<Stated>,
    prefix: Option<StatedPrefix<'a>>,
    /// A `FAILED:` line, which counts only if no paragraph follows its own.
    failure: Option<StatedPrefix<'a>>,
    follows_blank: bool,
    /// The reply has a sentinel or a prefix, whether or not that stands.
    pub has_statement: bool,
}

/// A prefix without its summary. A summary may run to the end of the reply, so only the winning prefix gets one.
struct StatedPrefix<'a> {
    status: Status,
    text: &'a str,
    rest_of_reply: &'a str,
}

impl<'a> OutcomeReader<'a> {
    pub fn new(occasion: Occasion) -> Self {
        Self { occasion, sentinel: None, prefix: None, failure: None, follows_blank: false, has_statement: false }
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
        let Some(prefix) = &line.prefix else { return };
        self.has_statement |= prefix.status != Status::Failed;
        let is_void_success = prefix.status.is_success() && (line.continues_quote || is_contradiction);
        if self.occasion.is_doubted || is_void_success {
            return;
        }
        let stated = StatedPrefix { status: prefix.status, text: prefix.text, rest_of_reply: line.rest };
        if prefix.status != Status::Failed {
            self.prefix = Some(stated);
            self.failure = None;
        } else if self.occasion.nonce.is_some() {
            self.failure = Some(stated);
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
        let StatedPrefix { status, text, rest_of_reply } = self.failure.or(self.prefix)?;
        Some((Channel::Prefix, Stated { status, summary: prefix::summary(text, rest_of_reply), verdict: None }))
    }
}
