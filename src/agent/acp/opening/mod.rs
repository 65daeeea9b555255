//! From a process that has just started to one that can be prompted.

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
    #[serde(default)]
    pub cost_when_resumed: f64,
    /// The harness's signs, apart from those that the built-ins have.
    #[serde(default)]
    pub signs: Vec<Sign>,
    #[serde(default)]
    pub counts_last_request_only: bool,
    /// The agent may ask questions with forms under the policy `all` too.
    #[serde(default)]
    pub questions: bool,
    /// The harness's modes that run commands unasked, apart from those that the built-ins name.
    #[serde(default)]
    pub unasked_modes: Vec<String>,
    /// The directories that the session may work in besides `cwd`.
    #[serde(default)]
    pub added_directories: Vec<PathBuf>,
    #[serde(default)]
    pub auth_method: Option<String>,
    /// The agent's time zone, as a value for `TZ`.
    #[serde(default)]
    pub zone: Option<String>,
    /// The session cannot do without these.
    #[serde(default, skip_serializing_if = "McpServers::is_empty")]
    pub servers: McpServers,
    /// An editor gives all of its servers to every agent, so one of these that the agent cannot use is left out.
    #[serde(default, skip_serializing_if = "McpServers::is_empty")]
    pub editors_servers: McpServers,
    #[serde(default)]
    pub resume_as: Resumption,
    #[serde(default)]
    pub exit_line: Option<Pattern>,
}

impl Setup {
    /// Under `all` there may be nobody to answer, and a script would wait for ever.
    pub(super) fn takes_questions(&self, policy: Policy) -> bool {
        self.questions || policy != Policy::All
    }
}

/// What the context in [`Setup::resume`] is to the session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Resumption {
    #[default]
    Own,
    /// The start fails if the agent does not know it.
    Adopted,
    /// It is another session's, so it must be copied, or else left alone.
    Copy,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OwnServer {
    pub command: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Capabilities {
    pub steer: bool,
    pub resume: bool,
    pub load: bool,
    close: bool,
    #[serde(default)]
    add_directories: bool,
    #[serde(default)]
    fork: bool,
    #[serde(default)]
    pub list: bool,
    #[serde(default)]
    pub takes: Takes,
    /// The method of `authenticate` that needs no person, until it has been tried.
    #[serde(default)]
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
