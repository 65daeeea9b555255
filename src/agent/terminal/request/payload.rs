//! A `PermissionRequest` hook's payload, read by the shape of the tool's input.

use std::path::PathBuf;

use serde::Deserialize;
use serde_json::Value;

use crate::api::wire::{Action, McpTool};
use crate::base::text;

/// As much of a command, path or address as a rule can judge.
const SUBJECT_BYTES: usize = 256 << 10;
const TEXT_BYTES: usize = 16 << 10;

pub struct Request {
    /// It has no kind and no title, which come from the dialog.
    pub action: Action,
    /// The agent's directory, which a dialog may show paths relative to.
    pub cwd: Option<PathBuf>,
    /// The MCP server's name as a dialog shows it.
    pub server: Option<String>,
}

#[derive(Deserialize)]
struct Payload {
    hook_event_name: String,
    tool_name: String,
    tool_input: Value,
    cwd: Option<PathBuf>,
    #[serde(default)]
    mcp_server: Value,
}

impl Request {
    pub fn read(payload: &str) -> Option<Self> {
        let Payload { hook_event_name, tool_name, tool_input: input, cwd, mcp_server } =
            serde_json::from_str(payload).ok()?;
        if hook_event_name != "PermissionRequest" {
            return None;
        }
        let mut action = Action { tool: Some(text::head(&tool_name, TEXT_BYTES).into()), ..Action::default() };
        let mut server = None;
        let mut field = |key: &str| {
            let value = input[key].as_str()?;
            action.truncated = value.len() > SUBJECT_BYTES;
            Some(text::head(value, SUBJECT_BYTES).to_owned())
        };
        // What an MCP tool's arguments mean is up to its server, so they are only shown.
        if let Some(name) = tool_name.strip_prefix("mcp__") {
            let (named_server, tool) = name.split_once("__")?;
            server = Some(mcp_server["name"].as_str().unwrap_or(named_server).to_owned());
            action.tool = Some(format!("{named_server}/{tool}"));
            action.mcp = Some(McpTool::Named { server: named_server.into(), tool: tool.into() });
        } else if let Some(command) = field("command") {
            action.command = Some(command);
            action.directory.clone_from(&cwd);
        } else if let Some(url) = field("url") {
            action.urls.push(url);
        } else if let Some(path) = field("file_path").or_else(|| field("notebook_path")) {
            action.paths.push(cwd.clone().unwrap_or_default().join(path));
        }
        if action.command.is_none() {
            action.text = Some(text::clip(&details(&input, &action), TEXT_BYTES).into());
        }
        Some(Self { action, cwd, server })
    }

    /// Whether it has something that a dialog could be seen to show.
    pub fn is_recognisable(&self) -> bool {
        let Action { command, paths, urls, mcp, .. } = &self.action;
        command.is_some() || mcp.is_some() || !paths.is_empty() || !urls.is_empty()
    }

    /// Whether every rule and policy would judge the two alike.
    pub fn acts_like(&self, other: &Self) -> bool {
        let (own, other) = (&self.action, &other.action);
        (&own.command, &own.directory, &own.paths, &own.urls, &own.mcp, own.truncated)
            == (&other.command, &other.directory, &other.paths, &other.urls, &other.mcp, other.truncated)
    }
}

/// An edit as removed and added lines, and any other input as JSON.
fn details(input: &Value, action: &Action) -> String {
    let new = ["new_string", "content", "new_source"].into_iter().find_map(|key| input[key].as_str());
    let Some(new) = new.filter(|_| !action.paths.is_empty()) else { return input.to_string() };
    let old = input["old_string"].as_str().unwrap_or_default();
    let removed = text::head(old, TEXT_BYTES).lines().map(|line| format!("-{line}"));
    let added = text::head(new, TEXT_BYTES).lines().map(|line| format!("+{line}"));
    removed.chain(added).collect::<Vec<_>>().join("\n")
}
