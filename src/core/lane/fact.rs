//! The facts that a lane keeps for the report, beside the history that it writes for a reader.

use serde::{Deserialize, Serialize};

use crate::api::wire::{Denial, LaneStage, ReviewNote};
use crate::base::time::Time;

/// This shape is stored: add, and never rename.
#[derive(Clone, Serialize, Deserialize)]
pub enum Fact {
    Stage(LaneStage),
    Review(ReviewNote),
    /// Lanes that share a check note the same flake, with the same time.
    Flake {
        at: Time,
        command: String,
        output: String,
    },
    Denial(Denial),
    /// The end of the output of a set-up, a hook or a check that the change has failed.
    Failure(String),
}
