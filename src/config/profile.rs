//! One `[harness.NAME]` table: everything that lanemux knows about an agent.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::folder_trust::FolderTrust;
use super::handover::{DenyFile, DenyMeta};
use super::sign::Sign;
use super::values::{Pattern, Percentage, SpanOrNever};
use crate::api::wire::{Effect, OnLimit, Policy, Rules, Transport};
use crate::base::keys::Key;
use crate::base::time::Span;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Profile {
    /// The harness whose keys this one has, where it gives none of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extends: Option<String>,
    /// What a session has unless it is given its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The names of `[mcp.NAME]` tables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mcp: Vec<String>,
    /// They go before the first prompt of each context.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instructions: Option<String>,

    #[serde(deserialize_with = "super::values::runnable_transport")]
    pub transport: Transport,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// For each variable that holds a JSON object of settings, the fields that are added unless it has them.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub env_fields: BTreeMap<String, serde_json::Map<String, serde_json::Value>>,
    pub policy: Option<Policy>,
    /// Added to the configuration's own `[rules]`.
    #[serde(skip_serializing_if = "Rules::is_empty")]
    pub rules: Rules,
    pub stall_timeout: Span,
    pub start_timeout: Span,
    pub footer: bool,
    /// A reply that matches is a failure.
    pub error: Option<Pattern>,
    /// The command that installs the agent.
    pub install: Option<String>,
    /// The command that logs it in.
    pub login: Option<String>,
    /// The command line that opens a conversation in the agent's own interface. `{id}` stands for its id.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub open: Vec<String>,

    /// The harnesses that name the same account pause together. The default is the harness's own name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// The harness that takes a session over, in place of its waiting for a usage limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fallback: Option<String>,
    /// How much of the plan's window is kept for the person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve: Option<Percentage>,
    /// These four override the configuration's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub on_limit: Option<OnLimit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_margin: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_retry: Option<Span>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub park_after: Option<SpanOrNever>,

    /// The npm package of an ACP adapter, to run through `npx` when it is not installed.
    pub npx: Option<String>,
    /// The program that the adapter wraps. Finding it on PATH shows that the person uses this agent.
    pub wraps: Option<String>,
    /// The agent's mode for each policy.
    pub modes: BTreeMap<Policy, String>,
    /// Its modes that run commands unasked outside a sandbox. The built-in harnesses' lists hold for every agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unasked_modes: Vec<String>,
    /// The agent may ask questions with forms under the policy `all` too.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub questions: bool,
    /// Sent as `_meta` whenever an ACP session is opened.
    pub session_meta: Option<serde_json::Value>,
    /// The agent asks about some of its tools with a form, and not with a permission request.
    pub approval_forms: bool,
    /// How to make it ask about what a deny rule names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deny_meta: Option<DenyMeta>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deny_file: Option<DenyFile>,
    /// Words for the commands that it runs unasked in every mode. It is refused deny rules for commands, but for those
    /// that `asks_before` covers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runs_unasked: Option<String>,
    /// The widest policy under which it asks before a command has such an effect.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub asks_before: BTreeMap<Effect, Policy>,
    /// Added to `argv` for each `--add-dir`, which `{dir}` stands for, if the protocol cannot tell the agent of it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub add_dir_args: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folder_trust: Option<FolderTrust>,
    /// The method of ACP's `authenticate` that takes up its saved login.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub auth_method: Option<String>,
    /// How its frames mark what ACP has no field for. The built-in harnesses' signs hold for every agent.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub signs: Vec<Sign>,
    /// The tokens that it reports for a turn are only those of the turn's last model request.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub counts_last_request_only: bool,
    /// It saves its running total of the cost only when it exits in order.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub saves_cost_at_exit: bool,
    /// It asks for no permission, so it can keep no policy but `all`, and no deny rule.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub never_asks: bool,
    /// It starts none of the MCP servers that it is given.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub ignores_mcp: bool,
    /// Added to `argv` if it starts no MCP server that ACP names. `{file}` stands for a file like `.mcp.json`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mcp_args: Vec<String>,
    /// The words that it adds to a command's output, with the exit code as the first group.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_line: Option<Pattern>,

    /// The files and folders in a project that instruct it. A reviewer gets the base's version of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instruction_files: Vec<String>,
    /// The files and folders that give it settings, hooks, plugins or MCP servers. A reviewer gets none of them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub settings_files: Vec<String>,
    /// Added to `argv` and to `session_meta` in a review's snapshot. `{empty}` stands for an empty folder.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snapshot_args: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub snapshot_meta: Option<serde_json::Value>,

    /// Patterns over a terminal's visible screen.
    pub ready: Option<Pattern>,
    pub busy: Option<Pattern>,
    pub dialog: Option<Pattern>,
    /// The input box, with what is typed in it as the group `text`. Nothing from there down is part of a reply.
    pub input: Option<Pattern>,
    /// The dialogs that `allow`, `deny` and a policy can answer. The first that matches counts.
    pub permission: Vec<Permission>,
    /// Its first group is the id that `resume_args` takes.
    pub context: Option<Pattern>,
    /// A resumed program is not ready until it has shown this, on the screen or above it.
    pub resumed: Option<Pattern>,
    /// Rows that are never part of a reply.
    pub chrome: Vec<Pattern>,
    /// What starts each of the agent's messages. Only those rows, and the indented ones under them, are the reply.
    pub bullet: Option<Pattern>,
    /// The column at which the program wraps text, if that is not the edge of the screen.
    pub wrap_at: Option<usize>,

    /// The program runs `lanemux hook` when a turn ends.
    pub hook: bool,
    /// It also runs `lanemux hook` with the input of each permission request, so rules can judge its dialogs.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub hook_gives_requests: bool,
    /// Enter during a turn puts the text into that turn.
    pub steers: bool,
    /// The program is not ready until it has switched bracketed paste on.
    pub bracketed_paste: bool,
    /// Nothing is typed for this long after the start, when many programs throw their input away.
    pub warm_up: Span,
    /// Typed before a long paste, for a program that would not take the paste alone for the person's words.
    pub paste_lead: Option<String>,
    pub cancel_keys: Vec<Key>,
    /// The keys that empty an input box which has text in it.
    pub clear_keys: Vec<Key>,

    /// Added to `argv` in this order. `{id}` stands for the conversation's id, and `{model}` for the model.
    pub resume_args: Vec<String>,
    pub new_args: Vec<String>,
    pub run_args: Vec<String>,
    pub policy_args: BTreeMap<Policy, Vec<String>>,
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
    pub fn is_chrome(&self, row: &str) -> bool {
        self.chrome.iter().any(|chrome| chrome.0.is_match(row) || chrome.0.is_match(row.trim_end()))
    }
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            extends: None,
            model: None,
            effort: None,
            mcp: Vec::new(),
            instructions: None,
            transport: Transport::Acp,
            argv: Vec::new(),
            env: BTreeMap::new(),
            env_fields: BTreeMap::new(),
            policy: None,
            rules: Rules::default(),
            stall_timeout: Span(Duration::from_secs(30 * 60)),
            start_timeout: Span(Duration::from_secs(2 * 60)),
            footer: true,
            error: None,
            install: None,
            login: None,
            open: Vec::new(),
            account: None,
            fallback: None,
            reserve: None,
            on_limit: None,
            limit_margin: None,
            limit_retry: None,
            park_after: None,
            npx: None,
            wraps: None,
            modes: BTreeMap::new(),
            unasked_modes: Vec::new(),
            questions: false,
            session_meta: None,
            approval_forms: false,
            deny_meta: None,
            deny_file: None,
            runs_unasked: None,
            asks_before: BTreeMap::new(),
            add_dir_args: Vec::new(),
            folder_trust: None,
            auth_method: None,
            signs: Vec::new(),
            counts_last_request_only: false,
            saves_cost_at_exit: false,
            never_asks: false,
            ignores_mcp: false,
            mcp_args: Vec::new(),
            exit_line: None,
            instruction_files: Vec::new(),
            settings_files: Vec::new(),
            snapshot_args: Vec::new(),
            snapshot_meta: None,
            ready: None,
            busy: None,
            dialog: None,
            input: None,
            permission: Vec::new(),
            context: None,
            resumed: None,
            chrome: Vec::new(),
            bullet: None,
            wrap_at: None,
            hook: false,
            hook_gives_requests: false,
            steers: false,
            bracketed_paste: false,
            warm_up: Span(Duration::from_secs(3)),
            paste_lead: None,
            cancel_keys: vec![Key::control(b'c')],
            clear_keys: vec![Key::control(b'u')],
            resume_args: Vec::new(),
            new_args: Vec::new(),
            run_args: Vec::new(),
            policy_args: BTreeMap::new(),
            model_args: Vec::new(),
        }
    }
}
