//! One `[harness.NAME]` table: everything that lanemux knows about an agent.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::deny_rules::{DenyFile, DenyMeta};
use super::folder_trust::FolderTrust;
use super::sandbox::AgentSandbox;
use super::sign::Sign;
use super::values::{Pattern, Percentage, SpanOrNever};
use crate::api::wire::{Effect, OnLimit, Policy, Rules, Transport};
use crate::base::keys::Key;
use crate::base::time::Span;

/// The doc comments of the keys are their reference in `docs/configuration.md` and `docs/terminal.md`.
#[derive(Clone, Debug, SmartDefault, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    // The keys that any harness may want.
    /// Another harness, whose keys this one has unless it gives its own. They share an account.
    pub extends: Option<String>,
    /// The command line.
    pub argv: Vec<String>,
    /// A table of variables.
    pub env: BTreeMap<String, String>,
    /// Or `pty`, which has [more keys](terminal.md#writing-a-profile).
    #[default(Transport::Acp)]
    #[serde(deserialize_with = "super::values::runnable_transport")]
    pub transport: Transport,
    /// The model, unless a flag names another. [default: the agent's own]
    pub model: Option<String>,
    /// The reasoning effort, unless a flag gives another. [default: the agent's own]
    pub effort: Option<String>,
    /// A list of names from `[mcp.NAME]`.
    pub mcp: Vec<String>,
    /// Text of up to 64 KiB that goes before the first prompt of each context.
    pub instructions: Option<String>,
    /// Its sessions' [policy](permissions.md#policies). [default: `ask`]
    pub policy: Option<Policy>,
    /// `rules.allow` and `rules.deny` are added to the top-level rules.
    pub rules: Rules,
    /// A turn that shows nothing for this long is cancelled.
    #[default(Span(Duration::from_secs(30 * 60)))]
    pub stall_timeout: Span,
    /// The time that it has to get ready.
    #[default(Span(Duration::from_secs(2 * 60)))]
    pub start_timeout: Span,
    /// Whether tasks ask it to state an outcome.
    #[default(true)]
    pub footer: bool,
    /// [default: the top-level key]
    pub on_limit: Option<OnLimit>,
    /// [default: the top-level key]
    pub limit_margin: Option<Span>,
    /// [default: the top-level key]
    pub limit_retry: Option<Span>,
    /// [default: the top-level key]
    pub park_after: Option<SpanOrNever>,
    /// Harnesses that name the same account pause together at a [usage limit](limits.md). [default: the harness's name]
    pub account: Option<String>,
    /// The harness that takes a session over, so that it need not wait for a usage limit.
    pub fallback: Option<String>,
    /// The percentage of the plan's window that is kept for the person.
    pub reserve: Option<Percentage>,
    /// [What it needs in the sandbox](#what-an-agent-needs-in-the-sandbox). Without this table it cannot be confined.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, schemars(with = "Option<DenyFile>"))]
    pub sandbox: Option<AgentSandbox>,

    // How one agent behaves.
    /// For an agent that reads settings as a JSON object from a variable, `env_fields.VARIABLE` has fields to add to
    /// it. Those that it already has stay.
    pub env_fields: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
    /// [Its mode for each policy](#modes).
    pub modes: BTreeMap<Policy, String>,
    /// A regular expression. A reply that matches is a failure.
    pub error: Option<Pattern>,
    /// A regular expression for the words that it adds to a command's output, with the exit code as the first group.
    pub exit_line: Option<Pattern>,
    /// It asks for no permission, so it is refused any deny rule, and any policy but `all`.
    pub never_asks: bool,
    /// It starts no MCP server, so it is refused `--mcp`.
    pub ignores_mcp: bool,
    /// Added to `argv` if it takes MCP servers only from a file like `.mcp.json`, which `{file}` stands for. Values are
    /// written there as `${VARIABLE}`, for the agent to expand.
    pub mcp_args: Vec<String>,
    /// The command line that opens a conversation in its own interface, for `show`. `{id}` stands for the conversation.
    pub open: Vec<String>,
    /// The command to suggest for installing it.
    pub install: Option<String>,
    /// The command to suggest for logging in.
    pub login: Option<String>,
    /// The adapter's package, to run through `npx` when it is not installed.
    pub npx: Option<String>,
    /// The program that the adapter wraps. Its presence makes this harness the default.
    pub wraps: Option<String>,
    /// Sent as `_meta` when a session opens.
    pub session_meta: Option<serde_json::Value>,
    /// Its modes that run commands unasked outside a sandbox. The built-ins' lists hold for every agent.
    pub unasked_modes: Vec<String>,
    /// The agent asks for permission with Approve/Deny forms, so it is offered forms under every policy.
    pub approval_forms: bool,
    /// The agent may ask questions with forms under `all` too.
    pub questions: bool,
    /// How to [hand it the deny rules](#handing-over-deny-rules) in `session_meta`.
    pub deny_meta: Option<DenyMeta>,
    /// How to hand it the deny rules in a file.
    pub deny_file: Option<DenyFile>,
    /// Words for the commands that it runs unasked in every mode. It is refused deny rules for commands, but for those
    /// that `asks_before` covers.
    pub runs_unasked: Option<String>,
    /// The widest policy under which it asks before a command that needs the network or writes, as in `{ network =
    /// "all", writing = "ask" }`.
    pub asks_before: BTreeMap<Effect, Policy>,
    /// Added to `argv` for each `--add-dir`, which `{dir}` stands for. An agent that takes ACP's
    /// `additionalDirectories` needs none.
    pub add_dir_args: Vec<String>,
    /// `files` says where it lists its trusted folders, in Gemini's format; the first whose leading `$VARIABLE` is set
    /// counts. `variable` is set to `true` in a worktree of a trusted repository, and never in a review's snapshot.
    pub folder_trust: Option<FolderTrust>,
    /// The method of ACP's `authenticate` to try once, if it will not open a session without a login. The default is
    /// one whose name or description says `cached`, `existing`, `saved` or `stored`.
    pub auth_method: Option<String>,
    /// The tokens that it reports for a turn are only the last model request's.
    pub counts_last_request_only: bool,
    /// After a kill, its running total of the cost goes back to that of its last orderly exit.
    pub saves_cost_at_exit: bool,
    /// The files and folders in a project that instruct it. [A
    /// reviewer](git.md#the-change-cannot-configure-its-reviewer) gets the base's version. A name that starts with `/`
    /// matches only at the top.
    pub instruction_files: Vec<String>,
    /// Likewise those that give it settings, hooks, plugins or MCP servers. A reviewer gets none of them.
    pub settings_files: Vec<String>,
    /// Added to `argv` for `lanemux review`. `{empty}` stands for an empty folder.
    pub snapshot_args: Vec<String>,
    /// Added to `session_meta` in the same way.
    pub snapshot_meta: Option<serde_json::Value>,
    /// [How its frames mark](#signs) what ACP has no field for.
    pub signs: Vec<Sign>,

    // How to drive a program in a terminal. The patterns are matched against its visible screen.
    /// The program takes input. [default: a settled screen]
    pub ready: Option<Pattern>,
    /// The program is in a turn.
    pub busy: Option<Pattern>,
    /// A dialog for the person. A group `text` marks what `pending` shows; otherwise that is the rows around the match.
    pub dialog: Option<Pattern>,
    /// Dialogs that can be answered; the first match counts. Each has `pattern`, the `kind` that a policy judges
    /// (`read`, `edit`, `execute`, …), and the keys `allow` and `deny`. `always` is accepted, and never pressed. The
    /// pattern may have the groups below.
    pub permission: Vec<Permission>,
    /// The input box, with its contents as the group `text`. Faint contents count as a hint. With it, drafts and
    /// submissions are seen; without it, they are inferred from keys and the cursor.
    pub input: Option<Pattern>,
    /// Patterns for single rows that are never part of a reply. With `bullet`, such a row also ends its message.
    pub chrome: Vec<Pattern>,
    /// What starts each of the agent's messages. Only that row and the indented ones under it are the reply. A message
    /// whose first row has faint words or is all italic is a tool call or a thought, and is left out.
    pub bullet: Option<Pattern>,
    /// The column at which the program wraps text. [default: the screen's width]
    pub wrap_at: Option<usize>,
    /// Its first group is the conversation's id.
    pub context: Option<Pattern>,
    /// A resumed program is not ready until it has shown this, such as its earlier replies.
    pub resumed: Option<Pattern>,
    /// The program runs `lanemux hook` when a turn ends, with JSON on stdin or as the last argument:
    /// `last_assistant_message`, and optionally `session_id` and `error`.
    pub hook: bool,
    /// The program runs `lanemux hook` for each permission request, with `"hook_event_name": "PermissionRequest"`,
    /// `tool_name`, `tool_input` and `cwd`. lanemux reads `command`, `url`, `file_path` or `notebook_path` from the
    /// input, and takes a name `mcp__SERVER__TOOL` for an MCP tool.
    pub hook_gives_requests: bool,
    /// Enter during a turn puts the text into that turn. Needs `busy`.
    pub steers: bool,
    /// The program is not ready until it has switched bracketed paste on.
    pub bracketed_paste: bool,
    /// Nothing is typed this soon after the start, when programs often discard their input.
    #[default(Span(Duration::from_secs(3)))]
    pub warm_up: Span,
    /// Words typed before a paste of 4 lines or 800 bytes and more.
    pub paste_lead: Option<String>,
    /// The keys that end a turn.
    #[default(vec![Key::control(b'c')])]
    pub cancel_keys: Vec<Key>,
    /// The keys that empty the input box.
    #[default(vec![Key::control(b'u')])]
    pub clear_keys: Vec<Key>,
    /// Arguments for a resumed conversation. `{id}` is its id.
    pub resume_args: Vec<String>,
    /// Arguments for a new conversation. `{id}` is an id that lanemux makes up.
    pub new_args: Vec<String>,
    /// Arguments for every start.
    pub run_args: Vec<String>,
    /// `policy_args.POLICY` has the arguments for that policy.
    pub policy_args: BTreeMap<Policy, Vec<String>>,
    /// Arguments for `--model`; `{model}` is its value.
    pub model_args: Vec<String>,
}

/// A terminal program's dialog that asks whether it may do something.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Permission {
    pub pattern: Pattern,
    /// What a policy judges: `read`, `edit`, `execute` or any other ACP tool kind.
    pub kind: String,
    pub allow: Vec<Key>,
    #[serde(default)]
    pub always: Vec<Key>,
    pub deny: Vec<Key>,
}

impl Profile {
    pub fn one_off(argv: Vec<String>, transport: Transport, review: bool) -> Self {
        let policy = if review { Some(Policy::ReadOnly) } else { None };
        Self { argv, transport, policy, ..Self::default() }
    }

    pub fn is_chrome(&self, row: &str) -> bool {
        self.chrome.iter().any(|chrome| chrome.0.is_match(row) || chrome.0.is_match(row.trim_end()))
    }
}
