//! A session's transcript, as `log` prints it.

use serde::{Deserialize, Serialize};

use super::{Channel, MessageId, PermissionId, Seq, Status, Usage, Verdict, words};
use crate::base::error::Error;
use crate::base::time::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub seq: Seq,
    pub turn: Option<u64>,
    pub at: Time,
    #[serde(flatten)]
    pub entry: Entry,
    /// It extends the last reply or thought, or is a newer form of a tool call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub continues: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum Entry {
    Prompt(Prompt),
    Steer(Prompt),
    Reply {
        text: String,
    },
    Thought {
        text: String,
    },
    /// Words of a subagent, which are not the agent's own.
    Subagent {
        text: String,
    },
    /// Words of the agent's adapter, or of one of its hooks.
    Notice {
        text: String,
    },
    Tool(Tool),
    Shell(Shell),
    Plan {
        entries: Vec<PlanEntry>,
    },
    Permission(Permission),
    Result(Ended),
    Note {
        text: String,
    },
    /// A kind that a newer build has added.
    #[serde(other)]
    Unknown,
}

impl Entry {
    /// Its `kind`, and all of its words that a person might look for.
    pub fn kind_and_words(&self) -> (&'static str, String) {
        match self {
            Self::Prompt(prompt) => ("prompt", prompt.text.clone()),
            Self::Steer(prompt) => ("steer", prompt.text.clone()),
            // The result's record has what a sentinel says.
            Self::Reply { text } => {
                ("reply", text.split_inclusive('\n').filter(|line| !line.contains("\"mc_signal\"")).collect())
            }
            Self::Thought { text } => ("thought", text.clone()),
            Self::Subagent { text } => ("subagent", text.clone()),
            Self::Notice { text } => ("notice", text.clone()),
            Self::Note { text } => ("note", text.clone()),
            Self::Tool(Tool { title, text, diff, arguments, .. }) => {
                let input = diff.as_deref().or(arguments.as_deref()).unwrap_or_default();
                ("tool", [title, input, text].join("\n"))
            }
            Self::Shell(shell) => ("shell", [&*shell.command, &shell.stdout, &shell.stderr].join("\n")),
            Self::Plan { entries } => ("plan", entries.iter().flat_map(|entry| [&*entry.content, "\n"]).collect()),
            Self::Permission(request) => {
                ("permission", [&request.title, request.said.as_deref().unwrap_or_default()].join("\n"))
            }
            Self::Result(Ended { summary, error, .. }) => {
                let reason = error.as_ref().map(|error| error.message.clone());
                ("result", reason.or(summary.clone()).unwrap_or_default())
            }
            Self::Unknown => ("unknown", String::new()),
        }
    }

    /// The text of an entry that arrives in chunks.
    pub fn streamed_text(&mut self) -> Option<&mut String> {
        match self {
            Self::Reply { text } | Self::Thought { text } | Self::Subagent { text } => Some(text),
            _ => None,
        }
    }

    /// Takes in a later piece of the same thing: more of a text, or a newer form of a tool call.
    pub fn continue_with(&mut self, mut later: Self) {
        match (self.streamed_text(), later.streamed_text()) {
            (Some(text), Some(more)) => text.push_str(more),
            _ => *self = later,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub message: MessageId,
    /// `None` is the person; lanemux's own notices and questions are from `lanemux`.
    pub from: Option<String>,
    pub text: String,
    /// The addresses of the files that went with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<String>,
}

words! {
    #[derive(Default)]
    open CallStatus {
        #[default]
        Running = "running",
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    pub id: String,
    pub title: String,
    pub tool_kind: String,
    pub status: CallStatus,
    pub text: String,
    /// A unified diff of the edits that the call makes.
    pub diff: Option<String>,
    /// The same edits as the agent gave them, unless they are very large.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub edits: Vec<Edit>,
    /// The files that it names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub locations: Vec<Location>,
    /// Its arguments as JSON, cut off if they are very large.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub arguments: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Edit {
    pub path: String,
    /// It is `None` for a new file.
    pub old_text: Option<String>,
    pub new_text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Location {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shell {
    pub id: String,
    pub command: String,
    pub stdout: String,
    pub stderr: String,
    pub exit_code: Option<i64>,
    pub status: CallStatus,
    pub truncated: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct PlanEntry {
    pub content: String,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<String>,
}

words!(open Decision { Asked = "asked", Allowed = "allowed", Denied = "denied", Answered = "answered", Withdrawn = "withdrawn" });

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission {
    pub id: PermissionId,
    pub tool_kind: String,
    pub title: String,
    pub decision: Decision,
    /// Who or what decided: `policy`, `rule`, `timeout`, `person`, or a session's name.
    pub by: Option<String>,
    /// The policy or the rule that decided. Several rules are joined by commas.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rule: Option<String>,
    /// What was said with the decision: the reason for a denial, or the answer to a question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub said: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ended {
    pub message: Option<MessageId>,
    pub status: Status,
    pub channel: Option<Channel>,
    pub summary: Option<String>,
    #[serde(default, deserialize_with = "super::known_or_none")]
    pub verdict: Option<Verdict>,
    pub error: Option<Error>,
    pub usage: Option<Usage>,
}
