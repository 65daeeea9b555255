//! A tool call as the action that rules, policies and people judge.

use serde_json::Value;

use super::input::leads_outward;
use super::{TEXT_BYTES, ToolCall, content};
use crate::api::wire::{Action, ToolKind};
use crate::base::text::clip;

impl ToolCall {
    pub fn action(&self) -> Action {
        let input = &self.input;
        let mut action = Action {
            kind: ToolKind::from_word(self.kind()),
            title: self.title(),
            tool: self.identity.full_name(),
            paths: input.paths.iter().cloned().collect(),
            mcp: self.identity.mcp_tool(),
            ..Action::default()
        };
        if action.mcp.is_some() {
            // What an MCP tool's arguments mean is up to its server, and so is the kind that it claims.
            action.kind = ToolKind::Other;
        } else {
            action.urls = input.urls.iter().cloned().collect();
            action.truncated = input.is_partial;
        }
        if action.kind.reads_files() && !self.is_shell() {
            let more = input.directory.iter().chain(&input.outward).filter(|path| !input.paths.contains(*path));
            action.paths.extend(more.cloned());
            if action.paths.is_empty() {
                // The model writes the title, so its paths are used only to require more permission.
                let words = action.title.split([' ', '`', '\'', '"']);
                action.paths = words.filter(|word| leads_outward(word)).map(Into::into).collect();
            }
        }
        if action.mcp.is_none() && self.is_shell() {
            // An agent may call a command a read, but it asks because the command would leave its sandbox.
            action.kind = ToolKind::Execute;
            action.command = input.command.as_ref().map(|command| format!("{}{command}", input.exports));
            action.directory = input.directory.clone();
            if let Some(command) = &action.command {
                action.title.clone_from(command);
            }
        } else {
            let text = self.diff.as_ref().unwrap_or(&input.shown);
            action.text = (!text.is_empty()).then(|| clip(text, TEXT_BYTES - '…'.len_utf8()).into());
        }
        action
    }

    /// For a request that a sign marks as a shell command. If it has no input, its title is the exact command.
    pub fn take_as_command(&mut self, request: &Value) {
        self.kind = Some("execute".into());
        if self.input.command.is_some() {
            return;
        }
        if let Some(title) = request["title"].as_str() {
            self.input.set_command(title);
        }
        let notes = content::texts(&request["content"]);
        let Some(note) = notes.first().and_then(|note| note.strip_prefix("[in ")) else { return };
        // The model's description follows the directory, so a second bracket leaves it unclear where that ends.
        match note.trim_end_matches(" [background]").split_once(']') {
            Some((directory, description)) if !description.contains(']') => self.input.set_directory(directory),
            _ => self.input.is_partial = true,
        }
    }
}
