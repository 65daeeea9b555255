//! What `allow --always` remembers. This shape is stored: add, and never rename.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Bounds;
use crate::wire::{Action, McpTool, ToolKind};

/// Unlike a rule, a grant is for one exact thing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Grant {
    Command { line: String, directory: PathBuf },
    File(PathBuf),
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
        match action.kind {
            ToolKind::Edit | ToolKind::Move | ToolKind::Delete => {
                let files: Option<_> = action.paths.iter().map(|path| bounds.real_path(path).map(Self::File)).collect();
                files.unwrap_or_default()
            }
            ToolKind::Execute | ToolKind::SwitchMode | ToolKind::Question => Vec::new(),
            _ if !action.urls.is_empty() => action.urls.iter().cloned().map(Self::Url).collect(),
            _ => Vec::from_iter(action.tool.clone().map(Self::Tool)),
        }
    }
}
