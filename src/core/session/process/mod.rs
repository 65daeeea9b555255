//! The life of an agent's process: starting it, ending it, and what its death means for the messages.

mod context;
pub mod env;
pub mod exit;
pub mod kill;
pub mod parking;
mod run;
pub mod start;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::is_default;
use super::turns::Turn;
use crate::api::wire::{Pending, State};
use crate::base::error::Error;
pub use context::{Context, Inheritance};
pub use run::{Answer, Fate, Phase, Request, Rest, Run, Steer, Transition, Wake};

/// An agent that ignores a cancel, a steer or a setting for this long is killed.
pub const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Process {
    pub agent: Agent,
    /// Why the latest start or change of settings failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub error: Option<Error>,
    /// The session is removed as soon as its agent is gone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub leaving: bool,
    /// The agent is parked as soon as it is idle, because its lane has no work for it or its editor has closed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub parks_at_once: bool,
    /// Its lane has given up its place among `max_lanes`. Until it has one again, the agent gets no task and no answer.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lacks_place: bool,
    /// A request of this worker's has timed out, and nobody has answered or written to it since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_unattended: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Agent {
    #[default]
    External,
    Stopped(Rest),
    Live(Box<Run>),
}

impl Process {
    pub fn run(&self) -> Option<&Run> {
        if let Agent::Live(run) = &self.agent { Some(run) } else { None }
    }

    pub fn run_mut(&mut self) -> Option<&mut Run> {
        if let Agent::Live(run) = &mut self.agent { Some(run) } else { None }
    }

    pub fn turn_mut(&mut self) -> Option<&mut Turn> {
        if let Phase::Turn(turn) = &mut self.run_mut()?.phase { Some(turn) } else { None }
    }

    pub fn wake(&self) -> Option<&Wake> {
        if let Phase::Awake(wake) = &self.run()?.phase { Some(wake) } else { None }
    }

    pub fn requests(&self) -> impl Iterator<Item = &Pending> {
        self.run().into_iter().flat_map(|run| &run.requests).map(|request| &request.pending)
    }

    pub fn state(&self) -> State {
        match &self.agent {
            Agent::External | Agent::Stopped(Rest::Parked) => State::Idle,
            Agent::Stopped(_) => State::Stopped,
            Agent::Live(run) if !run.requests.is_empty() => State::Blocked,
            Agent::Live(run) => match run.phase {
                Phase::Starting { .. } => State::Starting,
                Phase::Replaying { .. } | Phase::Idle { .. } => State::Idle,
                Phase::Awake(_) | Phase::Turn(_) => State::Running,
            },
        }
    }

    pub fn failed_start(&self) -> Option<&Error> {
        if self.run().is_none() { self.error.as_ref() } else { None }
    }

    /// The agent runs, and has not been told to exit.
    pub fn can_go_on(&self) -> bool {
        self.run().is_some_and(|run| !run.is_exiting())
    }

    /// The agent has been told to exit, or to give up its work, and has yet to do so.
    pub fn is_being_interrupted(&self) -> bool {
        self.run().is_some_and(|run| run.is_exiting() || run.turn().is_some_and(|turn| turn.cancel.is_some()))
            || self.wake().is_some_and(|wake| wake.cancelled_at.is_some())
    }

    pub fn is_parked(&self) -> bool {
        self.agent == Agent::Stopped(Rest::Parked)
    }

    /// The person has stopped the agent, though it may not be gone yet.
    pub fn is_dormant(&self) -> bool {
        self.agent == Agent::Stopped(Rest::Dormant)
            || self.run().is_some_and(|run| run.fate() == Some(&Fate::Rest(Rest::Dormant)))
    }

    /// The agent runs, is about to or is only parked, so it counts towards its parent's `max_children`.
    pub fn is_live(&self) -> bool {
        matches!(self.agent, Agent::Live(_) | Agent::Stopped(Rest::Wanted | Rest::Parked))
    }

    /// Gives up the change of settings that is under way, if there is one. Whoever asked for it gets this error.
    fn abandon_settings(&mut self, error: Error) {
        if let Some((_, Some(_))) = self.run_mut().and_then(Run::end_configuring) {
            self.error = Some(error);
        }
    }
}
