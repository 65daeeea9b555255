//! Whether a dialog shows what a request acts on.

use std::path::{Component, Path, PathBuf};

use super::Request;
use crate::agent::terminal::fingerprint::letters_and_digits;
use crate::agent::terminal::look::Subject;
use crate::api::wire::{McpTool, ToolKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Fit {
    /// Another request could look the same: only a part shows, or a row's end may or may not be a newline.
    Partial,
    Exact,
}

pub fn of(request: &Request, kind: &ToolKind, subject: &Subject) -> Option<Fit> {
    let (shown, is_whole) = match subject {
        Subject::Tool(shown) => return of_tool(request, shown),
        Subject::Whole(shown) => (shown, true),
        Subject::End(shown) => (shown, false),
    };
    let rows: Vec<&str> = shown.lines().map(without_gutter).filter(|row| !row.is_empty()).collect();
    let is_shown = |spelling: &String| before_rows(spelling, &rows).is_some_and(|rest| !is_whole || rest.is_empty());
    if rows.is_empty() || !spellings(request, kind).iter().any(is_shown) {
        return None;
    }
    Some(if is_whole && rows.len() == 1 { Fit::Exact } else { Fit::Partial })
}

/// The ways in which a dialog of this kind could show the request.
fn spellings(request: &Request, kind: &ToolKind) -> Vec<String> {
    let action = &request.action;
    match kind {
        ToolKind::Execute | ToolKind::Other => action.command.iter().cloned().collect(),
        // An address without a path may be shown with a slash at its end.
        ToolKind::Fetch => action.urls.iter().flat_map(|url| [url.clone(), format!("{url}/")]).collect(),
        _ => {
            let Some(path) = action.paths.first() else { return Vec::new() };
            let paths = [Some(path.clone()), request.cwd.as_ref().map(|cwd| relative(path, cwd))];
            paths.iter().flatten().map(|path| path.to_string_lossy().into()).collect()
        }
    }
}

/// A dialog shows the server's name, and then the tool's name or a title that the server chose for it.
fn of_tool(request: &Request, shown: &str) -> Option<Fit> {
    let Some(McpTool::Named { tool, .. }) = &request.action.mcp else { return None };
    let title = shown.strip_prefix(request.server.as_ref()?)?.strip_prefix(' ')?;
    let is_its_name = letters_and_digits(title).eq_ignore_ascii_case(&letters_and_digits(tool));
    Some(if is_its_name { Fit::Exact } else { Fit::Partial })
}

fn without_gutter(row: &str) -> &str {
    let row = row.trim();
    row.strip_prefix('│').unwrap_or(row).trim_start()
}

/// If the text ends with these rows, the part of it before them. A row may end anywhere in a line.
fn before_rows<'a>(text: &'a str, rows: &[&str]) -> Option<&'a str> {
    let mut rest = text;
    for row in rows.iter().rev() {
        rest = rest.trim_end();
        for (index, word) in row.split_whitespace().rev().enumerate() {
            if index > 0 {
                rest = rest.strip_suffix([' ', '\t'])?.trim_end_matches([' ', '\t']);
            }
            rest = rest.strip_suffix(word)?;
        }
    }
    Some(rest.trim_end())
}

fn relative(path: &Path, base: &Path) -> PathBuf {
    let shared = path.components().zip(base.components()).take_while(|(own, other)| own == other).count();
    let up = base.components().skip(shared).map(|_| Component::ParentDir);
    up.chain(path.components().skip(shared)).collect()
}
