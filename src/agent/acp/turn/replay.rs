//! The history that `session/load` replays.
//!
//! It should all come before the response, but some agents answer first, and nothing marks its end. So the first
//! prompt waits for a pause, which keeps the history out of its reply. A pause proves nothing, though: unless the agent
//! kept to the protocol, that prompt's turn is in doubt as well.

use super::Part;
use crate::agent::acp::Connection;
use crate::core::session::protocol::{Exchange, Report};

impl Connection {
    pub fn replayed(&mut self, part: Part, out: &mut Exchange) {
        let Some(load) = &mut self.stream.load else { return };
        load.is_whole = match part {
            _ if load.answered => false,
            Part::Prompt => false,
            Part::Reply => true,
            Part::Other => load.is_whole,
        };
        if load.answered && out.reports.last() != Some(&Report::Replaying) {
            out.report(Report::Replaying);
        }
    }

    /// Words of the user's are history, unless they echo the prompt in flight.
    pub fn user_said(&mut self, text: &str, out: &mut Exchange) {
        let nonce = self.prompt.as_ref().and_then(|flight| flight.nonce);
        if nonce.is_none_or(|nonce| !text.contains(&nonce.to_string())) {
            self.replayed(Part::Prompt, out);
        }
    }
}
