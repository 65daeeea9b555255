//! The life of an agent's process: starting it, ending it, and what its death means for the messages.

pub mod context;
pub mod env;
pub mod exit;
pub mod kill;
pub mod parking;
pub mod run;
pub mod start;
pub mod unstored;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use run::{Rest, Run};

/// An agent that ignores a cancel, a steer or a setting for this long is killed.
pub const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Agent {
    External,
    Stopped(Rest),
    Live(Box<Run>),
}
