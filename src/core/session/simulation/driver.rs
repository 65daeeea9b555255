//! The answers that a driver gives by itself, inside the step that gave the order. The agent never sees such an order,
//! and the answer overtakes whatever is still in the agent's spool.

use super::agent::failure;
use crate::core::session::Session;
use crate::core::session::protocol::{Order, Report, SteerOutcome};

/// What the drivers of a session answer at once.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Driver {
    /// Passes every order on to the agent.
    #[default]
    Forwarding,
    /// Confirms every change of settings.
    Confirming,
    /// Refuses every change of settings and every reset, and declines every steer.
    Refusing,
    /// Needs a new process for a reset or for new settings, as a terminal's driver does. It refuses settings in a turn.
    Restarting,
    /// Cannot start its agent, as when the harness has gone from the configuration.
    Unlaunchable,
}

impl Driver {
    /// `None` if the order goes to the agent.
    pub fn answer(self, session: &Session, order: &Order) -> Option<Vec<Report>> {
        match (self, order) {
            (Self::Confirming, Order::Configure(_)) => Some(vec![Report::Configured]),
            (Self::Restarting, Order::Configure(_)) if session.turn().is_none() => {
                Some(vec![Report::Configured, Report::Restart { could_not_resume: false }])
            }
            (Self::Refusing | Self::Restarting, Order::Configure(_) | Order::Reset(_)) => {
                Some(vec![Report::Refused(failure())])
            }
            (Self::Refusing, Order::Steer { message, .. }) => {
                Some(vec![Report::Steered { message: *message, outcome: SteerOutcome::Declined }])
            }
            _ => None,
        }
    }
}
