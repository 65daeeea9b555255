//! Which tool a call is for.
//!
//! lanemux's own tools are approved under every policy, so nothing that a model writes may decide this. ACP has no
//! field for it that all agents fill in; the evidence is ranked, and the best that an agent gives is the only one used.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::text::head;

const SERVER: &str = "lanemux";
const TOOLS: [&str; 7] = ["signal", "send", "inbox", "list", "new", "harvest", "answer"];

/// Longer than any name of ours, so cutting another's makes none of them.
const NAME_BYTES: usize = 256;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Identity {
    #[default]
    Unknown,
    /// The title with which the call was announced, before its arguments could shape it.
    Titled(String),
    /// A tool's name, in a field that the agent fills in.
    Named(String),
    /// Marked as an MCP call, with its server and tool stated apart.
    Mcp { server: String, tool: String },
}

impl Identity {
    pub fn update(&mut self, update: &Value) {
        let short = |name: &str| head(name, NAME_BYTES).to_owned();
        let input = &update["rawInput"];
        if update["_meta"]["is_mcp_tool_call"] == true
            && let (Some(server), Some(tool)) = (input["server"].as_str(), input["tool"].as_str())
        {
            *self = Self::Mcp { server: short(server), tool: short(tool) };
        } else if let (Self::Unknown | Self::Titled(_), Some(name)) = (&self, stated_name(update)) {
            *self = Self::Named(short(name));
        } else if let (Self::Unknown, Some(title)) = (&self, update["title"].as_str()) {
            let is_announced = update["sessionUpdate"] == "tool_call" && update["kind"] == "other";
            *self = Self::Titled(if is_announced { short(title) } else { String::new() });
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Unknown | Self::Titled(_) => None,
            Self::Named(name) | Self::Mcp { tool: name, .. } => Some(name),
        }
    }

    pub fn is_marked_mcp(&self) -> bool {
        matches!(self, Self::Mcp { .. })
    }

    pub fn is_own_tool(&self) -> bool {
        match self {
            Self::Unknown => false,
            Self::Titled(name) | Self::Named(name) => own_tool_in(name).is_some_and(|tool| TOOLS.contains(&tool)),
            Self::Mcp { server, tool } => server == SERVER && TOOLS.contains(&tool.as_str()),
        }
    }
}

fn stated_name(update: &Value) -> Option<&str> {
    let meta = &update["_meta"];
    let vendors = meta.as_object().into_iter().flat_map(|meta| meta.values());
    let in_meta = [meta].into_iter().chain(vendors).find_map(|section| section["toolName"].as_str());
    in_meta.or(update["name"].as_str()).or_else(|| name_in_id(update["toolCallId"].as_str()?))
}

/// An id of the form `NAME__…`.
fn name_in_id(id: &str) -> Option<&str> {
    id.split_once("__").map(|(name, _)| name)
}

/// Agents join a server's name and a tool's in several ways.
fn own_tool_in(name: &str) -> Option<&str> {
    let joints = [("mcp__", "__"), ("mcp_", "_"), ("", "_")];
    joints.into_iter().find_map(|(before, after)| name.strip_prefix(before)?.strip_prefix(SERVER)?.strip_prefix(after))
}
