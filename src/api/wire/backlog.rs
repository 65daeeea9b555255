//! The requests that prepare a night: importing tickets, and rehearsing a lane.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{AddedLane, NewLane, NewSession, words};

/// One import holds at most this many tickets.
pub const MAX_TICKETS: usize = 10_000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaneImport {
    /// What all of the lanes share. Its name and its ticket are empty.
    pub common: NewLane,
    pub tickets: Vec<ImportedTicket>,
    /// What was wrong with the files. The hub adds what it finds, so that the person learns of all faults at once.
    pub faults: Vec<Fault>,
    pub dry_run: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ImportedTicket {
    pub name: String,
    /// It is `None` if the ticket could not be read. Other tickets may still name it.
    pub text: Option<String>,
    /// The lanes that must land first, as they were written.
    pub after: Vec<String>,
    pub priority: Option<i32>,
    pub hold: bool,
    /// Where the ticket is named, and where it has `after`.
    pub origin: Origin,
    pub line_of_after: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Origin {
    pub file: String,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fault {
    pub origin: Origin,
    pub what: String,
}

impl Origin {
    pub fn at_line(&self, line: usize) -> Self {
        Self { file: self.file.clone(), line }
    }

    pub fn fault(&self, what: impl Into<String>) -> Fault {
        Fault { origin: self.clone(), what: what.into() }
    }
}

impl std::fmt::Display for Origin {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Imported {
    /// Each lane comes after those that it has to wait for.
    pub lanes: Vec<AddedLane>,
    #[serde(deserialize_with = "super::from_host::hints")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct LaneRehearse {
    /// Its name and its ticket are empty.
    pub lane: NewLane,
    /// The text of a `.lanemux.toml` that is to count as if it were there, and trusted.
    pub project_file: Option<String>,
}

/// What the hub has found. The command then starts the agents, as it would any session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rehearsal {
    pub steps: Vec<RehearsedStep>,
    /// The requests that start the worker and the reviewers, each with the name of its step.
    pub agents: Vec<(String, NewSession)>,
}

words!(open StepStatus { Passed = "ok", Warning = "warning", Failed = "failed" });

#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RehearsedStep {
    /// Such as `set-up`, `check` or `worker`.
    pub step: String,
    /// With `warning`, a lane could still land.
    pub status: StepStatus,
    pub seconds: Option<f64>,
    pub message: String,
    /// What to mend.
    #[serde(default, deserialize_with = "super::from_host::hints")]
    pub hint: Option<String>,
    /// What a command that failed has printed.
    pub output: Option<String>,
}

impl RehearsedStep {
    pub fn new(step: &str, status: StepStatus, message: impl Into<String>) -> Self {
        Self { step: step.into(), status, seconds: None, message: message.into(), hint: None, output: None }
    }

    pub fn of_error(step: &str, status: StepStatus, error: crate::base::error::Error) -> Self {
        Self { hint: error.hint, ..Self::new(step, status, error.message) }
    }

    pub fn taking(self, took: Duration) -> Self {
        Self { seconds: Some(took.as_millis() as f64 / 1000.0), ..self }
    }
}
