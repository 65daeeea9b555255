//! What a tool call shows: text, and edits as a unified diff.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::Value;
use similar::TextDiff;

use crate::api::wire::{Edit, Location};
use crate::base::text::{clip, head};

const DIFF_BYTES: usize = 256 * 1024;
const MAX_LOCATIONS: usize = 64;
const PATH_BYTES: usize = 4096;

/// After this long, the rest of a diff is coarser but still correct. The hub serves nobody while it computes one.
const DIFF_TIME: Duration = Duration::from_millis(100);

/// The text blocks of a call's `content`, or of an MCP result's.
pub fn texts(content: &Value) -> Vec<&str> {
    let blocks = content.as_array().into_iter().flatten();
    blocks.filter_map(|block| block["content"]["text"].as_str().or(block["text"].as_str())).collect()
}

/// The text of a `rawOutput`, for a tool that showed no content.
pub fn result(raw: &Value) -> Option<String> {
    let plain = [raw, &raw["error"]["message"], &raw["formatted_output"], &raw["output"]];
    if let Some(text) = plain.into_iter().find_map(Value::as_str) {
        return Some(text.into());
    }
    let block_lists = [raw, &raw["content"], &raw["result"]["content"]];
    block_lists.into_iter().map(|blocks| texts(blocks).join("\n")).find(|text| !text.is_empty())
}

/// The files that an update names as its locations, or in its diffs.
pub fn paths(update: &Value) -> impl Iterator<Item = &str> {
    let items = ["locations", "content"].into_iter().filter_map(|list| update[list].as_array()).flatten();
    items.filter_map(|item| item["path"].as_str())
}

pub fn locations(list: &Value) -> Vec<Location> {
    let given = list.as_array().into_iter().flatten().filter_map(|item| Location::deserialize(item).ok());
    given.filter(|location| location.path.len() <= PATH_BYTES).take(MAX_LOCATIONS).collect()
}

/// The edits in a call's content. If they are too large, all are dropped, since a cut text would show a false edit.
pub fn edits(content: &Value) -> Vec<Edit> {
    let blocks = content.as_array().into_iter().flatten().filter(|block| block["type"] == "diff");
    let edits: Vec<_> = blocks.filter_map(|block| Edit::deserialize(block).ok()).collect();
    let size = |edit: &Edit| edit.path.len() + edit.old_text.as_ref().map_or(0, String::len) + edit.new_text.len();
    if edits.iter().map(size).sum::<usize>() > DIFF_BYTES { Vec::new() } else { edits }
}

pub fn diff(content: &Value) -> Option<String> {
    let deadline = Instant::now() + DIFF_TIME;
    let mut diff = String::new();
    for edit in content.as_array()?.iter().filter(|block| block["type"] == "diff") {
        let path = head(edit["path"].as_str().unwrap_or("?"), PATH_BYTES);
        let old = edit["oldText"].as_str();
        let new = edit["newText"].as_str();
        let name = |text: Option<&str>| if text.is_some() { path } else { "/dev/null" };
        let lines = TextDiff::configure().deadline(deadline).diff_lines(old.unwrap_or(""), new.unwrap_or(""));
        // An edit often holds a fragment of the file, whose end says nothing about the file's.
        diff += &lines.unified_diff().missing_newline_hint(false).header(name(old), name(new)).to_string();
        if diff.len() > DIFF_BYTES {
            break;
        }
    }
    if diff.is_empty() { None } else { Some(clip(&diff, DIFF_BYTES).into()) }
}
