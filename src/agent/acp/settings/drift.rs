//! Noticing that the agent has left the mode that it was put in.

use super::modes::PLAN;
use crate::agent::acp::{Awaited, Connection};
use crate::core::session::protocol::{Exchange, Report};

/// An agent that leaves a mode as soon as it is put in it would otherwise be put back for ever.
const MAX_DRIFTS: u32 = 8;

impl Connection {
    /// The agent has said what its options are now.
    pub fn options_changed(&mut self, out: &mut Exchange) {
        out.report(Report::Offers(self.offers.clone()));
        if self.awaited.values().any(|purpose| matches!(purpose, Awaited::Apply(_) | Awaited::Open(_))) {
            return;
        }
        let watch = &self.mode_watch;
        let has_left_plan = |key: &String| self.offers.iter().any(|offer| offer.key == *key && offer.current != PLAN);
        let has_left_mode = match (self.mode_offer(), &watch.mode) {
            (Some(offer), Some(mode)) => offer.current != *mode && offer.current != PLAN,
            _ => false,
        };
        if has_left_mode || watch.planning.iter().any(has_left_plan) {
            self.report_drift(out);
        }
    }

    /// Some agents leave plan mode without saying so, at the end of the call whose plan was approved.
    pub fn call_ended(&mut self, id: &str, out: &mut Exchange) {
        if self.mode_watch.approved_plan.as_deref() == Some(id) {
            self.report_drift(out);
        }
    }

    fn report_drift(&mut self, out: &mut Exchange) {
        let watch = &mut self.mode_watch;
        let is_approved = watch.approved_plan.take().is_some();
        if is_approved || watch.drifts < MAX_DRIFTS {
            watch.drifts = watch.drifts.saturating_add(1);
            let ended = if is_approved { std::mem::take(&mut watch.planning) } else { Vec::new() };
            out.report(Report::Drifted { ended });
        }
    }
}
