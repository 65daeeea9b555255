//! The permission requests that an agent's hook announces, and which of them a dialog is about.
//!
//! The hook runs while the dialog is drawn, several requests can wait behind one dialog, and some never get one. So
//! their order proves nothing. A request counts for a dialog only if the dialog shows what it acts on, and no different
//! request fits as well.

mod fit;
mod payload;

use std::time::{Duration, Instant};

use super::look::Subject;
use crate::api::wire::{Action, ToolKind};
pub use fit::Fit;
pub use payload::Request;

const MAX_WAITING: usize = 64;

/// A request outlives its dialog by this long, since a resize or a repaint makes the same dialog look like a new one.
const AFTER_DIALOG: Duration = Duration::from_secs(3);

/// A request with nothing to recognise it by is forgotten after this long.
const UNRECOGNISABLE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Requests {
    /// Each with the time at which it is forgotten, if that is before its turn ends.
    waiting: Vec<(Request, Option<Instant>)>,
}

/// The waiting requests that fit a dialog equally well, and that all act on the same thing.
pub struct Matched {
    indices: Vec<usize>,
    pub fit: Fit,
}

impl Requests {
    pub fn add(&mut self, request: Request, now: Instant) {
        let expiry = if request.is_recognisable() { None } else { Some(now + UNRECOGNISABLE) };
        self.push(request, expiry);
    }

    /// Takes back the request of a dialog that went away without an answer from lanemux.
    pub fn give_back(&mut self, request: Request, now: Instant) {
        self.push(request, Some(now + AFTER_DIALOG));
    }

    fn push(&mut self, request: Request, expiry: Option<Instant>) {
        if self.waiting.len() == MAX_WAITING {
            self.waiting.remove(0);
        }
        self.waiting.push((request, expiry));
    }

    pub fn forget_expired(&mut self, now: Instant) {
        self.waiting.retain(|(_, expiry)| expiry.is_none_or(|expiry| now < expiry));
    }

    pub fn find(&self, kind: &ToolKind, subject: Option<&Subject>) -> Option<Matched> {
        let fit_of = |(request, _): &(Request, _)| fit::of(request, kind, subject?);
        let mut fits: Vec<Option<Fit>> = self.waiting.iter().map(fit_of).collect();
        // A dialog for some other tool is known only by there being nothing else that it could be for.
        if *kind == ToolKind::Other && !self.waiting.iter().any(|(request, _)| request.is_recognisable()) {
            fits.fill(Some(Fit::Partial));
        }
        let fit = fits.iter().flatten().copied().max()?;
        let indices: Vec<usize> = (0..fits.len()).filter(|index| fits[*index] == Some(fit)).collect();
        let request = |index: usize| &self.waiting[index].0;
        let all_agree = indices.windows(2).all(|pair| request(pair[0]).acts_like(request(pair[1])));
        if all_agree { Some(Matched { indices, fit }) } else { None }
    }

    /// Removes one of the matched requests. Details that differ are erased, since any could be the one shown.
    pub fn take(&mut self, matched: &Matched) -> Option<Request> {
        let last = *matched.indices.last()?;
        let action = |index: usize| &self.waiting[index].0.action;
        if matched.indices.iter().any(|index| action(*index) != action(last)) {
            for index in &matched.indices {
                let Action { text, tool, .. } = &mut self.waiting[*index].0.action;
                (*text, *tool) = (None, None);
            }
        }
        Some(self.waiting.remove(last).0)
    }
}
