//! One tool call, pieced together from its updates and its permission request.
//!
//! Agents fill in different fields at different moments, and some with the wrong type. Each field is therefore read
//! on its own from plain JSON: a typed parse would lose a whole update to one odd value.

mod content;
mod identity;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shell_output::{CallUpdate, STREAM_BYTES, ShellOutput};
use crate::text::{self, clip};
use crate::wire::{Action, CallStatus, Entry, Shell, Tool, ToolKind};
use identity::Identity;

const TITLE_BYTES: usize = 4 * 1024;
const MAX_PATHS: usize = 256;
const TEXT_BYTES: usize = 64 * 1024;

/// Anything else that an agent calls a kind is `other`.
const KINDS: [&str; 10] =
    ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode", "other"];

/// A call is stored between updates, so every field is bounded.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ToolCall {
    identity: Identity,
    kind: Option<String>,
    title: String,
    /// From the call's arguments. Some agents give it only as the title.
    command: Option<String>,
    /// A command that only reads may come as a `read` or `search`, but it still has a terminal.
    has_terminal: bool,
    status: CallStatus,
    output: ShellOutput,
    text: String,
    diff: Option<String>,
    paths: BTreeSet<PathBuf>,
}

impl ToolCall {
    /// Takes a `tool_call`, a `tool_call_update`, or the `toolCall` of a permission request.
    pub fn update(&mut self, update: &Value) {
        self.describe(update);
        let end = end_status(update);
        let mut blocks = content::texts(&update["content"]);

        if self.is_shell() || self.kind.is_none() {
            if end.is_none() && (self.take_arguments(&blocks) || precedes_the_run(update, &blocks)) {
                blocks.clear();
            }
            let command = self.command.as_deref().unwrap_or(&self.title);
            self.output.update(&CallUpdate {
                command,
                meta: &update["_meta"],
                raw: &update["rawOutput"],
                content: &blocks,
                is_last: end.is_some(),
            });
        }
        if !self.is_shell() {
            self.take_result(update, &blocks);
        }
        if let Some(diff) = content::diff(&update["content"]) {
            self.diff = Some(diff);
        }
        if let Some(status) = end {
            self.status = status;
        }
    }

    /// Marks an open call as cancelled. A late update may still say how it really ended.
    pub fn cancel(&mut self) {
        if self.is_open() {
            self.status = CallStatus::Cancelled;
        }
    }

    pub fn is_open(&self) -> bool {
        self.status == CallStatus::Running
    }

    pub fn entry(&self, id: &str) -> Entry {
        let id = id.to_owned();
        if !self.is_shell() {
            return Entry::Tool(Tool {
                id,
                title: self.title(),
                tool_kind: self.kind().to_owned(),
                status: self.status,
                text: self.text.clone(),
                diff: self.diff.clone(),
            });
        }
        let command = self.title();
        let output = self.output.finish(&command, self.status);
        let status = match (self.status, output.exit_code) {
            (CallStatus::Completed, Some(code)) if code != 0 => CallStatus::Failed,
            (status, _) => status,
        };
        Entry::Shell(Shell {
            id,
            command,
            stdout: output.stdout,
            stderr: output.stderr,
            exit_code: output.exit_code,
            status,
            truncated: output.truncated,
        })
    }

    pub fn action(&self) -> Action {
        Action {
            kind: ToolKind::from_word(self.kind()),
            title: self.title(),
            tool: self.identity.full_name(),
            command: if self.is_shell() { self.command.clone() } else { None },
            paths: self.paths.iter().cloned().collect(),
            ..Action::default()
        }
    }

    /// The ACP tool kind that a policy judges.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("other")
    }

    /// What a person is asked to approve. A shell call's own title may be a summary, or cut short.
    pub fn title(&self) -> String {
        match &self.command {
            Some(command) if self.is_shell() => command.clone(),
            // A title that is only the call's arguments does not say what they are for.
            _ if self.title.is_empty() || (self.title.starts_with('{') && !self.is_shell()) => {
                format!("{} {}", self.identity.name().unwrap_or(self.kind()), self.title).trim_end().into()
            }
            _ => self.title.clone(),
        }
    }

    /// Whether this calls lanemux's own MCP server.
    pub fn is_own_tool(&self) -> bool {
        !self.is_shell() && self.identity.is_own_tool()
    }

    fn is_shell(&self) -> bool {
        let runs_a_command = self.kind() == "execute" || (self.has_terminal && self.command.is_some());
        runs_a_command && !self.identity.is_no_command()
    }

    /// Takes the fields that say what the call is: its tool, kind, command, paths and title.
    fn describe(&mut self, update: &Value) {
        self.identity.update(update);
        if let Some(kind) = update["kind"].as_str() {
            let kind = if KINDS.contains(&kind) { kind } else { "other" };
            self.kind = Some(kind.to_owned());
        }
        let input = &update["rawInput"];
        if let Some(command) = command_in(input) {
            self.command = Some(command);
        }
        for path in content::paths(update) {
            if self.paths.len() < MAX_PATHS {
                self.paths.insert(text::head(path, TITLE_BYTES).into());
            }
        }
        self.has_terminal |= update["_meta"]["terminal_info"].is_object();
        if let Some(title) = update["title"].as_str().filter(|title| !title.is_empty()) {
            let may_be_the_command = self.command.is_none() && self.is_shell();
            self.title = clip(title, if may_be_the_command { STREAM_BYTES } else { TITLE_BYTES }).into();
        }
    }

    /// Returns whether the content is the call's arguments, and takes the command from them if it is not yet known.
    /// The arguments are all that some agents show before they ask permission.
    fn take_arguments(&mut self, blocks: &[&str]) -> bool {
        let [text] = blocks else { return false };
        let stated = serde_json::from_str(text).ok().and_then(|arguments| command_in(&arguments));
        if self.command.is_some() {
            return stated == self.command;
        }
        let is_titled_by_tool = !self.title.contains(' ') && text.starts_with('{');
        if is_titled_by_tool {
            self.command = stated;
        }
        is_titled_by_tool
    }

    fn take_result(&mut self, update: &Value, blocks: &[&str]) {
        // A request with this wording has only the tool's name as its title, so the question is a better one.
        if update["sessionUpdate"].is_null()
            && let [question] = blocks
            && let Some(action) = question.strip_prefix("Requesting approval to ")
        {
            self.title = clip(action, TITLE_BYTES).into();
            return;
        }
        let result = if blocks.is_empty() { content::result(&update["rawOutput"]) } else { Some(blocks.join("\n")) };
        if let Some(result) = result {
            self.text = clip(&result, TEXT_BYTES).into();
        }
    }
}

/// How the update says that the call ended. No update reopens a call.
fn end_status(update: &Value) -> Option<CallStatus> {
    match update["status"].as_str() {
        Some("completed") => Some(CallStatus::Completed),
        Some("failed") => Some(CallStatus::Failed),
        Some("cancelled") => Some(CallStatus::Cancelled),
        _ => None,
    }
}

/// Content that explains a command, or asks about it, is not its output.
fn precedes_the_run(update: &Value, blocks: &[&str]) -> bool {
    let is_permission_request = update["sessionUpdate"].is_null() && update["status"].is_null();
    let names_the_directory = update["sessionUpdate"] == "tool_call"
        && matches!(blocks, [note] if note.starts_with("[current working directory ") || note.starts_with("[in "));
    update["status"] == "pending" || is_permission_request || names_the_directory
}

fn command_in(arguments: &Value) -> Option<String> {
    let command = match arguments.get("command").or(arguments.get("cmd"))? {
        Value::String(line) => line.clone(),
        Value::Array(words) => {
            let words: Option<Vec<_>> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect();
            text::command_line(&words?)
        }
        _ => return None,
    };
    if command.is_empty() { None } else { Some(clip(&command, STREAM_BYTES).into()) }
}
