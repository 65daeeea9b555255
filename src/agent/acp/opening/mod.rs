//! Taking an agent from its start to its first prompt. This file has what is remembered on the way.

pub mod handshake;
mod inheritance;
mod login;
mod resume;
pub mod servers;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::api::wire::{McpServers, Policy, Takes};
use crate::config::Sign;
use crate::config::values::Pattern;

/// What is fixed for the life of one agent process.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    pub cwd: PathBuf,
    pub mcp_server: OwnServer,
    pub approval_forms: bool,
    /// The harness's own modes for the policies, if it has any, and then other agents' to fall back on.
    pub modes: BTreeMap<Policy, String>,
    pub known_modes: Vec<BTreeMap<Policy, String>>,
    pub login: Option<String>,
    /// The context to resume.
    pub resume: Option<String>,
    /// The agent's running total of its cost, if it resumes that context.
    pub cost_when_resumed: f64,
    /// The harness's signs, apart from those that the built-ins have.
    pub signs: Vec<Sign>,
    pub counts_last_request_only: bool,
    /// The agent may ask questions with forms under the policy `all` too.
    pub questions: bool,
    /// The harness's modes that run commands unasked, apart from those that the built-ins name.
    pub unasked_modes: Vec<String>,
    /// The directories that the session may work in besides `cwd`.
    pub added_directories: Vec<PathBuf>,
    pub auth_method: Option<String>,
    /// The agent's time zone, as a value for `TZ`.
    pub zone: Option<String>,
    /// The MCP servers that the session needs. It fails to start if the agent cannot use one.
    #[serde(skip_serializing_if = "McpServers::is_empty")]
    pub servers: McpServers,
    /// An editor gives all of its servers to every agent, so one of these that the agent cannot use is left out.
    #[serde(skip_serializing_if = "McpServers::is_empty")]
    pub editors_servers: McpServers,
    pub resume_as: Resumption,
    pub exit_line: Option<Pattern>,
}

impl Setup {
    /// Under `all` there may be nobody to answer, and a script would wait for ever.
    pub(super) fn takes_questions(&self, policy: Policy) -> bool {
        self.questions || policy != Policy::All
    }
}

/// Where the context in [`Setup::resume`] comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Resumption {
    #[default]
    Own,
    /// It is a conversation that the person named. The start fails if the agent does not know it.
    Adopted,
    /// It is another session's. The agent copies it, or begins a new one if it cannot.
    Copy,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OwnServer {
    pub command: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    pub steer: bool,
    pub resume: bool,
    pub load: bool,
    close: bool,
    add_directories: bool,
    fork: bool,
    pub list: bool,
    pub takes: Takes,
    /// The method of `authenticate` that needs no person, until it has been tried.
    pub login_method: Option<String>,
}

/// The ways to get a session, from the best to the last resort.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Opening {
    Fork,
    Resume,
    Load,
    New,
}

impl Opening {
    fn method(self) -> &'static str {
        match self {
            Self::Fork => "session/fork",
            Self::Resume => "session/resume",
            Self::Load => "session/load",
            Self::New => "session/new",
        }
    }
}
