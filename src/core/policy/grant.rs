//! What `allow --always` remembers. This shape is stored: add, and never rename.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Bounds;
use crate::api::wire::{Action, McpTool, ToolKind};

/// Unlike a rule, a grant is for one exact thing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grant {
    Command { line: String, directory: PathBuf },
    File(PathBuf),
    Reading(PathBuf),
    Url(String),
    Mcp(McpTool),
    Tool(String),
}

impl Grant {
    /// The grants that together allow this action. There are none if the request does not say exactly what it is.
    pub fn needed_for(action: &Action, bounds: &Bounds) -> Vec<Self> {
        if action.truncated {
            return Vec::new();
        }
        if let Some(mcp) = &action.mcp {
            return vec![Self::Mcp(mcp.clone())];
        }
        if let Some(line) = &action.command {
            let directory = bounds.real_path(action.directory.as_deref().unwrap_or(bounds.cwd));
            return Vec::from_iter(directory.map(|directory| Self::Command { line: line.clone(), directory }));
        }
        let for_each_path = |grant: fn(PathBuf) -> Self| {
            let grants: Option<_> = action.paths.iter().map(|path| bounds.real_path(path).map(grant)).collect();
            grants.unwrap_or_default()
        };
        match action.kind {
            ToolKind::Edit | ToolKind::Move | ToolKind::Delete => for_each_path(Self::File),
            ToolKind::Read | ToolKind::Search if action.urls.is_empty() => for_each_path(Self::Reading),
            ToolKind::Execute | ToolKind::SwitchMode | ToolKind::Question => Vec::new(),
            _ if !action.urls.is_empty() => action.urls.iter().cloned().map(Self::Url).collect(),
            _ => Vec::from_iter(action.tool.clone().map(Self::Tool)),
        }
    }
}
