//! Which tool a call is for.
//!
//! lanemux's own tools are approved under every policy, so nothing that a model writes may decide this. ACP has no
//! field for it that all agents fill in: the evidence is ranked, and only the best that an agent gives is used.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::wire::{McpTool, OWN_SERVER};
use crate::base::text::head;

const TOOLS: [&str; 19] = [
    "signal",
    "send",
    "inbox",
    "list",
    "new",
    "harvest",
    "answer",
    "review",
    "diff",
    "log",
    "more",
    "cancel",
    "stop",
    "rm",
    "retry",
    "lane_add",
    "lane_wait",
    "lane_retry",
    "lane_cancel",
];

/// Longer than any of lanemux's own names, so another tool's name cannot be cut down to one of them.
const NAME_BYTES: usize = 256;

/// The variants are in order, from the weakest evidence to the strongest.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Identity {
    #[default]
    Unknown,
    /// The title under which a call of no particular kind first appeared. Later ones are made of its arguments.
    Titled(String),
    /// A tool's name, in a field that the agent fills in.
    Named(String),
    /// A tool that the agent runs when the model writes to its `xd://` address.
    Mounted(String),
    /// An MCP call, with its server and tool stated apart.
    Mcp { server: String, tool: String },
}

impl Identity {
    pub fn update(&mut self, update: &Value) {
        let short = |name: &str| head(name, NAME_BYTES).to_owned();
        if let Some((server, tool)) = server_and_tool(update) {
            *self = Self::Mcp { server: short(server), tool: short(tool) };
        } else if matches!(self, Self::Unknown)
            && let Some(name) = mounted_name(update)
        {
            *self = Self::Mounted(short(name));
        } else if matches!(self, Self::Unknown | Self::Titled(_) | Self::Named(_))
            && let Some(name) = stated_name(update)
        {
            // A name can change: a call through a dispatching tool later names the one that it reached.
            *self = Self::Named(short(name));
        } else if matches!(self, Self::Unknown)
            && let Some(title) = update["title"].as_str()
        {
            // Some agents title a call with one of its arguments, which the model has written.
            let is_an_argument =
                update["rawInput"].as_object().is_some_and(|input| input.values().any(|value| value == title));
            *self =
                Self::Titled(if update["kind"] == "other" && !is_an_argument { short(title) } else { String::new() });
        }
    }

    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Unknown | Self::Titled(_) => None,
            Self::Named(name) | Self::Mounted(name) | Self::Mcp { tool: name, .. } => Some(name),
        }
    }

    /// The name, with an MCP tool's server before it.
    pub fn full_name(&self) -> Option<String> {
        match self {
            Self::Mcp { server, tool } => Some(format!("{server}/{tool}")),
            _ => self.name().map(String::from),
        }
    }

    /// The MCP tool that this is, if any. Each agent joins the server's name and the tool's in its own way.
    pub fn mcp_tool(&self) -> Option<McpTool> {
        let named = |server: &str, tool: &str| McpTool::Named { server: server.into(), tool: tool.into() };
        let name = match self {
            Self::Unknown => return None,
            Self::Mcp { server, tool } => return Some(named(server, tool)),
            Self::Titled(name) | Self::Named(name) | Self::Mounted(name) => name,
        };
        let is_one_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.'));
        let joined = match (self, name.strip_prefix("mcp__")) {
            (Self::Mounted(_), rest) => rest?,
            (_, Some(rest)) => match rest.split_once("__") {
                Some((server, tool)) => return Some(named(server, tool)),
                None => rest,
            },
            (Self::Titled(_), None) if is_one_word && name.contains(['_', '-']) => name,
            (_, None) => name.strip_prefix("mcp_")?,
        };
        Some(McpTool::Joined { joined: joined.into() })
    }

    /// Whether the call is known not to be a shell command, even though some agents give it the kind `execute`.
    pub fn is_no_command(&self) -> bool {
        matches!(self, Self::Mounted(_) | Self::Mcp { .. })
    }

    pub fn is_own_tool(&self) -> bool {
        // Each agent has its way of joining the server's name and the tool's.
        let joined = |name: &str, before: &str, between: &str| {
            TOOLS.iter().any(|tool| name == format!("{before}{OWN_SERVER}{between}{tool}"))
        };
        match self {
            Self::Unknown => false,
            Self::Titled(title) => joined(title, "mcp__", "__") || joined(title, "", "_"),
            Self::Named(name) => joined(name, "mcp__", "__") || joined(name, "mcp_", "_"),
            Self::Mounted(name) => joined(name, "mcp__", "_"),
            Self::Mcp { server, tool } => server == OWN_SERVER && TOOLS.contains(&tool.as_str()),
        }
    }
}

/// `_meta` itself, and each vendor's section of it.
fn meta_sections(update: &Value) -> impl Iterator<Item = &Value> {
    let meta = &update["_meta"];
    [meta].into_iter().chain(meta.as_object().into_iter().flat_map(|sections| sections.values()))
}

fn server_and_tool(update: &Value) -> Option<(&str, &str)> {
    // `rawInput` is trusted only with this flag. Otherwise the model could have written anything there.
    if update["_meta"]["is_mcp_tool_call"] == true {
        return update["rawInput"]["server"].as_str().zip(update["rawInput"]["tool"].as_str());
    }
    meta_sections(update).find_map(|meta| meta["mcp"]["server_name"].as_str().zip(meta["mcp"]["tool_name"].as_str()))
}

fn mounted_name(update: &Value) -> Option<&str> {
    let input = &update["rawInput"];
    let is_a_write = update["title"] == input["path"] && input["command"].is_null() && input["cmd"].is_null();
    if is_a_write { input["path"].as_str()?.strip_prefix("xd://") } else { None }
}

fn stated_name(update: &Value) -> Option<&str> {
    let in_meta = meta_sections(update).find_map(|meta| meta["toolName"].as_str());
    in_meta.or(update["name"].as_str()).or_else(|| name_in_id(update["toolCallId"].as_str()?))
}

/// The name in an id of the form `NAME__…`. A random id can hold two underscores as well, so the name must start with
/// `mcp_` or be repeated after them.
fn name_in_id(id: &str) -> Option<&str> {
    let (name, rest) = id.split_once("__")?;
    if name.starts_with("mcp_") || rest.starts_with(name) { Some(name) } else { None }
}
