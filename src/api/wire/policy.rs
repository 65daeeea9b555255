//! Policies, and the actions that agents ask permission for. `policy/` has the rules.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{PermissionId, words};
use crate::base::time::Time;

words! {
    /// Ordered from the narrowest to the widest.
    Policy {
        /// Reads and searches in its own folders; everything else is denied
        ReadOnly = "read-only",
        /// Reads and searches in its own folders; everything else asks
        Ask = "ask",
        /// Edits too; everything else asks
        Edits = "edits",
        /// Everything is allowed
        All = "all",
    }
}

words! {
    /// What a command needs to do its work.
    Effect { Network = "network", Writing = "writing" }
}

/// An answer to a permission request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Choice {
    Allow,
    AllowAlways,
    Deny,
}

impl Choice {
    /// Reads `y`, `a` or `n`, or the whole word. A denial may have a reason after a colon: `no: use the mirror`.
    pub fn from_typed(typed: &str) -> Option<(Self, Option<String>)> {
        let (word, reason) = match typed.split_once(':') {
            Some((word, reason)) => (word, Some(reason.trim().to_owned())),
            None => (typed, None),
        };
        match (&*word.trim().to_lowercase(), reason) {
            ("y" | "yes", None) => Some((Self::Allow, None)),
            ("a" | "always", None) => Some((Self::AllowAlways, None)),
            ("n" | "no", reason) => Some((Self::Deny, reason)),
            _ => None,
        }
    }
}

/// What an agent asks to be allowed to do.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Action {
    /// An ACP tool kind, such as `read`, `edit` or `fetch`, or else `question`.
    pub kind: ToolKind,
    /// What to show the person. The model may have written it, so go by the next fields.
    pub title: String,
    /// The tool's name, where the agent gives it. An MCP tool is `SERVER/TOOL` where the agent gives those apart.
    pub tool: Option<String>,
    /// The command, from the call's input and never from its title.
    pub command: Option<String>,
    /// The files that the call names.
    pub paths: Vec<PathBuf>,
    /// The directory that the command would run in, where the call names one.
    pub directory: Option<PathBuf>,
    pub mcp: Option<McpTool>,
    /// The addresses that the call would fetch, from its input.
    pub urls: Vec<String>,
    /// The command, the paths or the addresses were too long or too many to keep, so these fields have only a part.
    pub truncated: bool,
    /// More for the person to read: the question, the plan, an edit's diff or a tool's arguments.
    pub text: Option<String>,
    /// What a request of the kind `question` asks. A form may ask several things.
    pub questions: Vec<Question>,
    /// The `id` that the tool call has in the transcript.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub call: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum McpTool {
    Named {
        server: String,
        tool: String,
    },
    /// `SERVER_TOOL` or `SERVER-TOOL`, from an agent that does not show where the server's name ends.
    Joined {
        joined: String,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Question {
    pub text: String,
    /// The labels of its choices.
    pub options: Vec<String>,
    /// More than one of them may be chosen.
    pub multiple: bool,
    /// The answer may be any text.
    pub free_text: bool,
}

/// The kinds of tool that ACP knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToolKind {
    Read,
    Search,
    Edit,
    Move,
    Delete,
    Execute,
    Think,
    Fetch,
    SwitchMode,
    /// Not one of ACP's: the agent asks the person to choose, and no policy or rule can do that.
    Question,
    #[default]
    Other,
    /// A word of a terminal profile's own, or of a newer build.
    #[serde(untagged)]
    Custom(String),
}

impl ToolKind {
    pub fn reads_files(&self) -> bool {
        matches!(self, Self::Read | Self::Search)
    }

    pub fn changes_files(&self) -> bool {
        matches!(self, Self::Edit | Self::Move | Self::Delete)
    }

    pub fn from_word(word: &str) -> Self {
        serde_json::from_value(word.into()).unwrap_or_default()
    }
}

impl std::fmt::Display for ToolKind {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(serde_json::json!(self).as_str().unwrap_or_default())
    }
}

/// A permission request, a question, or a dialog in a terminal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Pending {
    pub id: PermissionId,
    #[serde(deserialize_with = "super::from_host::names")]
    pub session: String,
    #[serde(flatten)]
    pub action: Action,
    /// The labels of the answers that the agent offers.
    #[serde(default)]
    pub options: Vec<String>,
    pub at: Time,
    /// False for a dialog that only the person can deal with, in the terminal.
    pub answerable: bool,
}

impl Pending {
    pub fn how_to_answer(&self) -> String {
        let Self { id, session, .. } = self;
        if !self.answerable {
            format!("lanemux attach {session}")
        } else if self.is_question() {
            format!("lanemux answer {session} {id} CHOICE, or: lanemux deny {session} {id}")
        } else {
            format!("lanemux allow {session} {id}, or: lanemux deny {session} {id}")
        }
    }

    pub fn is_question(&self) -> bool {
        self.action.kind == ToolKind::Question
    }
}
