//! The request for a new session, and its answer.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{
    Attachment, Env, EnvSource, JobOutput, McpServers, MessageId, Policy, RuleChange, SessionView, Transport, Worktree,
};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::base::time::Time;

/// The harness of a session that runs a command line of its own.
pub const ONE_OFF: &str = "custom";

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NewSession {
    pub name: String,
    pub program: Program,
    pub is_review_box: bool,
    pub is_made_by_editor: bool,
    pub cwd: PathBuf,
    pub workplace: Workplace,
    /// Its new worktree is to be confined. A session in a folder that is confined already needs no such word.
    pub sandbox: bool,
    pub policy: Option<Policy>,
    pub rules: RuleChange,
    /// The directory whose `.lanemux.toml` applies, where `cwd` has become a worktree or a snapshot of that.
    pub origin: Option<PathBuf>,
    /// `model`, `mode` and the agent's other options.
    pub settings: BTreeMap<String, String>,
    pub tags: BTreeMap<String, String>,
    /// Its first task.
    pub text: Option<String>,
    /// What goes with that task.
    pub attachments: Vec<Attachment>,
    pub beginning: Beginning,
    pub equipment: Equipment,
    /// What `--env` gives. The hub takes it out of the request before it stores any of that.
    pub variables: Env,
    pub if_exists: IfExists,
    pub answer_when: AnswerWhen,
    pub env_source: EnvSource,
}

/// What the agent remembers at first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Beginning {
    #[default]
    Fresh,
    /// The conversation that the agent knows by this id.
    Adopt(String),
    /// A copy of this session's context. The hub fills in the rest of the request from that session.
    Fork(String),
}

/// What a session gives its agent besides what its harness does. This shape is stored: add, and never rename.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Equipment {
    /// The names of `[mcp.NAME]` tables.
    pub mcp: Vec<String>,
    /// The session's environment holds their values, and these have placeholders.
    pub editors_servers: McpServers,
    /// The names of the variables that `--env` gave.
    pub variable_names: Vec<String>,
    /// A digest of the value of each of those variables, and of each that it has from its parent's `--env`.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub variable_digests: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Program {
    #[default]
    DefaultHarness,
    Harness(String),
    CommandLine {
        argv: Vec<String>,
        transport: Transport,
    },
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Workplace {
    /// The session works in `cwd`, which is not lanemux's.
    #[default]
    Directory,
    /// A worktree is to be made of the repository around `cwd`. `base` is by default what is checked out there, and
    /// `setup` is a shell command to run in the worktree.
    NewWorktree { base: Option<String>, setup: Option<String> },
    /// `cwd` lies in this worktree, which has been made for the session.
    Worktree { worktree: Worktree, ran_setup: bool },
    /// `cwd` is a review's snapshot. The session is stopped, and the snapshot erased, when its first task ends.
    Snapshot(Worktree),
}

/// What happens if a session has the name already.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum IfExists {
    #[default]
    Fail,
    /// The existing session is kept, if it is like the one that was asked for.
    Keep,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum AnswerWhen {
    #[default]
    Created,
    /// If the agent is not ready by `deadline`, the start is given up.
    Ready { deadline: Option<Time> },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Starting {
    /// A line from making the worktree.
    Output(JobOutput),
    /// The worktree is made, and the session exists.
    Prepared,
    Note(#[serde(deserialize_with = "super::from_host::hints")] String),
    Ready(Box<Started>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Started {
    pub session: SessionView,
    pub message: Option<MessageId>,
    pub created: bool,
}

impl NewSession {
    pub fn is_single_use(&self) -> bool {
        matches!(self.workplace, Workplace::Snapshot(_))
    }

    pub fn setup(&self) -> Option<&str> {
        if let Workplace::NewWorktree { setup, .. } = &self.workplace { setup.as_deref() } else { None }
    }

    /// Whether making it runs a command that the caller wrote, and no harness names.
    pub fn runs_callers_command(&self) -> bool {
        let has_setup = match &self.workplace {
            Workplace::NewWorktree { setup, .. } => setup.is_some(),
            Workplace::Worktree { ran_setup, .. } => *ran_setup,
            Workplace::Directory | Workplace::Snapshot(_) => false,
        };
        has_setup || matches!(self.program, Program::CommandLine { .. }) || !self.equipment.editors_servers.is_empty()
    }

    /// The session's worktree, once that exists.
    pub fn worktree(&self) -> Option<&Worktree> {
        match &self.workplace {
            Workplace::Worktree { worktree, .. } | Workplace::Snapshot(worktree) => Some(worktree),
            Workplace::Directory | Workplace::NewWorktree { .. } => None,
        }
    }

    /// The name under which this session runs `harness`, which for a review box is that of its review variant.
    pub fn harness_named(&self, harness: &str) -> String {
        if self.is_review_box && !harness.ends_with(HARNESS_SUFFIX) {
            format!("{harness}{HARNESS_SUFFIX}")
        } else {
            harness.into()
        }
    }
}

impl Program {
    pub fn harness_or_default(harness: Option<String>) -> Self {
        harness.map_or(Self::DefaultHarness, Self::Harness)
    }

    /// What a harness's name, a command line and `--pty` amount to, of which at most one of the first two is given.
    pub fn from_arguments(harness: Option<String>, argv: Vec<String>, pty: bool) -> Self {
        if argv.is_empty() {
            return Self::harness_or_default(harness);
        }
        Self::CommandLine { argv, transport: if pty { Transport::Pty } else { Transport::Acp } }
    }

    /// It is `None` where the configuration decides.
    pub fn harness_name(&self) -> Option<&str> {
        match self {
            Self::DefaultHarness => None,
            Self::Harness(name) => Some(name),
            Self::CommandLine { .. } => Some(ONE_OFF),
        }
    }

    pub fn argv(&self) -> &[String] {
        match self {
            Self::CommandLine { argv, .. } => argv,
            Self::DefaultHarness | Self::Harness(_) => &[],
        }
    }
}
