//! The conversation between a client and the hub: one [`Envelope`] as a line of JSON, then [`Frame`]s in answer.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::*;
use crate::base::error::Error;
use crate::base::time::Time;

pub const MAX_MESSAGE_BYTES: usize = 4 << 20;

pub fn message_too_long() -> Error {
    Error::limit("a message holds at most 4 MiB of text")
}

/// The largest message with every byte escaped, its attachments in Base64, and room for an environment.
pub const MAX_REQUEST_BYTES: usize = 6 * MAX_MESSAGE_BYTES + MAX_ATTACHED_BYTES / 5 * 7 + (12 << 20);

/// A request's key. Keys sort by time, so that old ones can be forgotten together.
pub fn request_key_at(at: Time, random: u64) -> String {
    format!("{:012x}{random:016x}", at.0.max(0))
}

/// Which binary a process runs. Its shape must never change: builds read each other's before anything else.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Build {
    pub version: String,
    pub path: PathBuf,
    /// The file's modification time, in nanoseconds.
    pub modified: u64,
}

impl Build {
    /// A higher version, or the same version rebuilt in the same place.
    pub fn supersedes(&self, other: &Self) -> bool {
        match version_numbers(&self.version).cmp(&version_numbers(&other.version)) {
            std::cmp::Ordering::Equal => self.path == other.path && self.modified > other.modified,
            order => order.is_gt(),
        }
    }
}

/// A version in the form in which two are compared.
pub fn version_numbers(version: &str) -> Vec<u64> {
    version.split(['.', '-']).map_while(|number| number.parse().ok()).collect()
}

/// What a command knows about who is running it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    /// The session of this home that the command runs inside.
    pub session: Option<String>,
    /// `--from`, or `LANEMUX_FROM`.
    pub from: Option<String>,
    /// A name implied by a known agent's marker, or by a session of another home.
    pub implied: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Envelope<R = Request> {
    pub build: Build,
    /// Stored with the change, so that a repeat after a crash changes nothing.
    pub key: String,
    pub claim: Claim,
    /// For an agent or a job that this request may have to start.
    pub env: Option<Env>,
    pub request: R,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Frame<T> {
    Data(T),
    Error(Error),
    /// Inbox messages for the client to confirm with [`Request::MarkRead`] once it has written the data out.
    Unread(Vec<MessageId>),
    /// The hub is stopping on purpose; do not start another.
    Closed,
}

/// Each variant names the data that answers it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Request {
    /// [`Starting`], until it is `Ready`.
    Create(Box<NewSession>),
    /// `Vec<Removed>`. All of the sessions are removed or none, and then their worktrees.
    Delete {
        names: Vec<String>,
        force: bool,
        /// Nobody has asked for this removal, so an ignored file that an agent has written counts as work too.
        #[serde(default, rename = "isUnasked")]
        is_unasked: bool,
    },
    /// `Vec<Removed>`. It fails where `Delete` would, and removes nothing.
    RehearseDelete {
        names: Vec<String>,
        force: bool,
    },
    /// [`Convening`], until it is `Convened`.
    Gate(Box<GateRequest>),
    Lane(LaneRequest),
    /// `Vec<SessionView>`; with `watch`, again after every change.
    List {
        watch: bool,
    },
    /// A [`Listing`] of `Vec<SessionView>`; with `as_lines`, of the text that a pipe gets. The hub writes that text,
    /// since a process that has only just started is several times slower at it.
    Ls {
        filter: SessionFilter,
        as_lines: bool,
    },
    /// `Option<String>`: the caller's session, or none for the person.
    Identify,
    /// [`Details`].
    Show {
        name: String,
    },
    /// [`Progress`], until it is `Ended`.
    Send(SendMessage),
    /// [`Harvesting`], until it is `Results`.
    Harvest(Harvest),
    /// `Vec<MessageView>` in pages, until an empty one.
    Inbox(InboxQuery),
    /// [`Digest`].
    Digest {
        name: Option<String>,
        thread: Option<String>,
        dry_run: bool,
    },
    MarkRead {
        messages: Vec<MessageId>,
    },
    /// Says that a signal for this session has been written, which may settle a task whose turn is over.
    Signalled {
        name: String,
    },
    /// `Vec<Record>` in pages, until an empty one. With `follow`, then the `Seq` reached, and pages of pieces.
    Log(LogQuery),
    /// `Vec<Hit>`, the newest first.
    Search(Search),
    /// `Vec<Event>` in pages, after a first `Seq` that says where they start.
    Events {
        since: Option<Seq>,
    },
    /// `Vec<MessageView>` in pages, until an empty one.
    Queue {
        name: String,
    },
    /// [`Delivery`].
    SendNow {
        name: String,
        message: MessageId,
    },
    Withdraw {
        name: String,
        message: MessageId,
    },
    /// `Vec<Pending>`.
    Pending {
        name: Option<String>,
    },
    /// [`Pending`], the request that was answered.
    Answer {
        name: String,
        id: Option<PermissionId>,
        choice: Choice,
        /// Why it is denied, for the model.
        #[serde(default)]
        reason: Option<String>,
    },
    /// [`Pending`], the question that was answered.
    Choose {
        name: String,
        id: Option<PermissionId>,
        /// Labels, their numbers, or free text.
        choices: Vec<String>,
    },
    /// `bool`: whether a turn was running.
    Cancel {
        name: String,
    },
    /// Withdraws the message if it is waiting, or cancels its turn if that is running.
    CancelMessage {
        name: String,
        message: MessageId,
    },
    /// [`EditorView`], and again after every change. While the connection lasts, an editor has the session open.
    OpenChat {
        name: String,
        chat: ChatId,
    },
    /// Says at once what the end of that connection would.
    CloseChat {
        name: String,
        chat: ChatId,
    },
    /// Replaces the MCP servers that an editor has given the session, if an editor made it.
    Equip {
        name: String,
        servers: McpServers,
    },
    /// `Vec<UsageRow>`.
    Usage(UsageQuery),
    /// [`SessionView`], like `Handoff`, `Tag` and `Set`.
    Reset {
        name: String,
    },
    Handoff {
        name: String,
        harness: String,
    },
    Tag {
        name: String,
        set: BTreeMap<String, String>,
        remove: Vec<String>,
        ttl: Option<Duration>,
    },
    Set {
        name: String,
        settings: BTreeMap<String, String>,
        #[serde(default)]
        rules: RuleChange,
    },
    /// `Vec<SessionView>`, like `Resume`.
    Stop {
        names: Vec<String>,
    },
    Resume {
        names: Vec<String>,
        /// What `--env` gives.
        #[serde(default)]
        variables: Env,
    },
    /// `PathBuf`: the socket of a terminal session's keeper.
    Terminal {
        name: String,
        access: Access,
    },
    /// [`HubStatus`], like `HubRestart` and `HubStop`.
    HubStatus,
    HubRestart,
    HubStop,
    /// When this connection closes, the hub stops everything and deletes its home.
    Lifeline,
    /// Whatever answers the request inside it.
    Relayed(Box<Relayed>),
    /// `Option<Visitor>`: the caller as this host is to know it, or none for the person. The hub then collects the
    /// caller's mail there. While the connection lasts, the caller counts as waiting.
    Depart {
        host: String,
    },
    /// `Vec<String>`: the hosts on which the caller has asked for anything.
    VisitedHosts,
    /// [`Collected`].
    Collect(Collect),
    /// Marks as read the copies that this hub has collected of the caller's messages on a host.
    MarkCopiesRead {
        host: String,
        messages: Vec<MessageId>,
    },
}

/// What a client wants to do with a session's terminal.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Access {
    Look,
    PressKeys,
    Type,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Details {
    pub session: SessionView,
    pub worktree: Option<Worktree>,
    /// All that are in force, wherever they come from.
    #[serde(default)]
    pub rules: Rules,
    /// The top of the person's checkout, whose `.lanemux.toml` applies.
    #[serde(default)]
    pub project: Option<PathBuf>,
    /// The settings that an editor may change. It is `None` for a session that editors only look at and write to.
    #[serde(default, rename = "optionsForEditors")]
    pub options_for_editors: Option<Vec<OptionView>>,
    #[serde(flatten)]
    pub agent: AgentDetails,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AgentDetails {
    /// The agent's own id for its conversation.
    pub agent_session: Option<String>,
    /// The shell command that opens that conversation in the agent's own interface.
    pub open_command: Option<String>,
    pub options: Vec<OptionView>,
    /// The names of its MCP servers, and of the variables that `--env` gave it.
    pub mcp: Vec<String>,
    pub env: Vec<String>,
    pub add_dirs: Vec<PathBuf>,
}

/// One of the options that an agent offers, as `set` takes it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OptionView {
    pub key: String,
    pub value: String,
    /// Empty where any value may be tried.
    pub choices: Vec<String>,
    pub is_effort: bool,
}

/// How a message asks to be delivered.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Manner {
    #[default]
    Plain,
    Steer,
    SteerOnly,
    Interrupt,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SendMessage {
    pub name: String,
    pub text: String,
    pub manner: Manner,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// In place of `text`, the task to run again.
    pub retry: Option<Retry>,
    pub task: bool,
    pub class: Option<Class>,
    pub thread: Option<String>,
    pub raw: bool,
    /// The sender's own key for this message.
    pub id: Option<String>,
    pub wait: bool,
    /// Send the reply as it is written.
    pub stream: bool,
    /// What an earlier attempt at this request was accepted as.
    pub accepted: Option<MessageId>,
    pub until: Option<Time>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Retry {
    LastEnded,
    Message(MessageId),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Progress {
    Accepted {
        message: MessageId,
        delivery: Delivery,
    },
    /// More of the reply. A repeated request starts from the beginning.
    Text(String),
    /// The message is `blocked` or `held`; more follows if someone deals with that.
    Stuck(Box<TurnResult>),
    /// The message is queued behind a turn that waits on this request.
    Behind(Box<Pending>),
    Limited(Limited),
    Ended(Option<Box<TurnResult>>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WaitFor {
    #[default]
    Nothing,
    All,
    Any,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Harvest {
    pub names: Vec<String>,
    pub tags: Vec<TagFilter>,
    pub message: Option<MessageId>,
    /// What an earlier attempt at this request settled on.
    pub targets: Option<Vec<Target>>,
    pub wait: WaitFor,
    pub since: Option<Seq>,
    pub stated: bool,
    pub wait_blocked: bool,
    pub until: Option<Time>,
}

/// A session, and the task that was its latest when the harvest began.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    pub message: Option<MessageId>,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Harvesting {
    Targets(Vec<Target>),
    /// The sessions still being waited for.
    Waiting(Vec<String>),
    Limited(Limited),
    /// Each result with its target.
    Results(Vec<Target>, Vec<TurnResult>),
    /// A step that a newer hub tells of. A client passes over it.
    #[serde(untagged)]
    Unknown(serde_json::Value),
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct InboxQuery {
    pub name: Option<String>,
    pub thread: Option<String>,
    pub message: Option<MessageId>,
    /// The last message that an earlier attempt at this request was given.
    pub after: Option<MessageId>,
    /// Messages already read, too.
    pub all: bool,
    pub peek: bool,
    pub wait: bool,
    pub until: Option<Time>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LogQuery {
    pub name: String,
    pub since: Option<Seq>,
    pub turn: Option<u64>,
    /// Start this many turns from the end.
    pub last_turns: Option<u64>,
    pub follow: bool,
}
