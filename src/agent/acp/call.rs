//! One tool call, pieced together from its updates and its permission request.
//!
//! Agents fill in different fields at different moments, and some with the wrong type. Each field is therefore read
//! on its own from plain JSON: a typed parse would lose a whole update to one odd value.

mod action;
pub mod content;
mod identity;
mod input;
#[cfg(test)]
pub mod tests;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::shell_output::{STREAM_BYTES, ShellOutput};
use crate::api::wire::{CallStatus, Edit, Entry, Location, Tool};
use crate::base::text::clip;
use identity::Identity;
use input::{Input, TEXT_BYTES, command_in};

const TITLE_BYTES: usize = 4 * 1024;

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
    #[serde(flatten)]
    input: Input,
    /// A command that only reads may come as a `read` or `search`, but it still has a terminal.
    has_terminal: bool,
    status: CallStatus,
    output: ShellOutput,
    text: String,
    diff: Option<String>,
    edits: Vec<Edit>,
    locations: Vec<Location>,
}

impl ToolCall {
    /// Takes a `tool_call`, a `tool_call_update`, or the `toolCall` of a permission request.
    pub fn update(&mut self, update: &Value) {
        self.describe(update);
        let end = end_status(update);
        let mut blocks = content::texts(&update["content"]);

        let shows_arguments = end.is_none() && self.take_shown_arguments(update, &blocks);
        if self.is_shell() || self.kind.is_none() {
            if end.is_none() && (shows_arguments || precedes_the_run(update, &blocks)) {
                blocks.clear();
            }
            let command = self.input.command.as_deref().unwrap_or(&self.title);
            self.output.update(update, command, &blocks, end.is_some());
        }
        if !self.is_shell() {
            self.take_result(update, &blocks);
        }
        if let Some(diff) = content::diff(&update["content"]) {
            self.diff = Some(diff);
            self.edits = content::edits(&update["content"]);
        }
        if update["locations"].is_array() {
            self.locations = content::locations(&update["locations"]);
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
        if self.is_shell() {
            return Entry::Shell(self.output.entry(id, self.title(), self.status));
        }
        Entry::Tool(Tool {
            id,
            title: self.title(),
            tool_kind: self.kind().to_owned(),
            status: self.status,
            text: self.text.clone(),
            diff: self.diff.clone(),
            edits: self.edits.clone(),
            locations: self.locations.clone(),
            arguments: Some(self.input.shown.clone()).filter(|shown| shown.starts_with('{')),
        })
    }

    /// Gives the person these words to read in place of the call's arguments.
    pub fn show(&mut self, words: &str) {
        self.input.shown = clip(words, TEXT_BYTES).into();
    }

    /// Notes that the call may act on things that its arguments do not show.
    pub fn mark_partial(&mut self) {
        self.input.is_partial = true;
    }

    /// The ACP tool kind that a policy judges.
    pub fn kind(&self) -> &str {
        self.kind.as_deref().unwrap_or("other")
    }

    /// What a person is asked to approve. A shell call's own title may be a summary, or cut short.
    pub fn title(&self) -> String {
        match &self.input.command {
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
        let runs_a_command = self.kind() == "execute" || (self.has_terminal && self.input.command.is_some());
        runs_a_command && !self.identity.is_no_command()
    }

    /// Takes the fields that say what the call is: its tool, kind, command, paths and title.
    fn describe(&mut self, update: &Value) {
        self.identity.update(update);
        // Before an edit outside their directory, some agents first ask for access to the folder of its file. That
        // request is still judged as the edit.
        let arguments = &update["rawInput"];
        let is_before_edit = self.kind() == "edit" && arguments["filepath"].is_string();
        let folder_of_edit = arguments["parentDir"].as_str().filter(|_| is_before_edit);
        if let Some(kind) = update["kind"].as_str()
            && folder_of_edit.is_none()
        {
            let kind = if KINDS.contains(&kind) { kind } else { "other" };
            self.kind = Some(kind.to_owned());
        }
        self.take_arguments(arguments);
        for path in content::paths(update).filter(|path| Some(*path) != folder_of_edit) {
            self.input.add_path(path);
        }
        self.has_terminal |= update["_meta"]["terminal_info"].is_object();
        if let Some(title) = update["title"].as_str().filter(|title| !title.is_empty()) {
            let may_be_the_command = self.input.command.is_none() && self.is_shell();
            self.title = clip(title, if may_be_the_command { STREAM_BYTES } else { TITLE_BYTES }).into();
        }
    }

    fn take_arguments(&mut self, arguments: &Value) {
        self.input.take_arguments(arguments);
        // For a patch in its own syntax, an agent may name only the first file that it deletes or moves.
        if matches!(self.kind(), "delete" | "move" | "edit") && arguments["input"].is_string() {
            self.mark_partial();
        }
        if !self.is_shell() {
            self.input.show_arguments(arguments);
        }
    }

    /// Returns whether the content is the call's arguments, and takes them if they are not yet known. They are all that
    /// some agents show before they ask permission.
    fn take_shown_arguments(&mut self, update: &Value, blocks: &[&str]) -> bool {
        let [text] = blocks else { return false };
        if !text.starts_with('{') {
            return false;
        }
        let arguments = serde_json::from_str(text).unwrap_or_default();
        if let Some(known) = &self.input.command {
            return command_in(&arguments).is_some_and(|stated| clip(&stated, STREAM_BYTES) == *known);
        }
        let is_titled_by_tool = !self.title.contains(' ');
        if is_titled_by_tool && update["rawInput"].is_null() {
            self.take_arguments(&arguments);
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

/// The final status in an update, if it has one. Any other status is ignored, so that no update reopens a call.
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
