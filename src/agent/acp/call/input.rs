//! What a call would act on, read from its arguments.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::agent::acp::frame::as_text;
use crate::agent::acp::shell_output::STREAM_BYTES;
use crate::base::text::{self, clip};

pub const TEXT_BYTES: usize = 64 * 1024;
const MAX_ITEMS: usize = 256;
const ITEM_BYTES: usize = 4 * 1024;

const DIRECTORY_KEYS: [&str; 4] = ["workdir", "directory", "dir_path", "cwd"];
const PATH_KEYS: [&str; 13] = [
    "path",
    "paths",
    "file_path",
    "filePath",
    "filepath",
    "notebook_path",
    "oldPath",
    "newPath",
    "movePath",
    "move_path",
    "rename",
    "source",
    "destination",
];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Input {
    /// Some agents give it only as the title.
    pub command: Option<String>,
    pub paths: BTreeSet<PathBuf>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub directory: Option<PathBuf>,
    /// The arguments under any key that, as a path or a glob, might lead out of the working directory.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub outward: BTreeSet<PathBuf>,
    /// The variables that the call sets for its command, as a shell would set them.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub exports: String,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub urls: BTreeSet<String>,
    /// The plan, or else all the arguments as JSON, for a call that runs no command.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub shown: String,
    /// Something was too long to keep, or is written so that only the agent knows what it means.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

impl Input {
    pub fn take_arguments(&mut self, arguments: &Value) {
        if let Some(command) = command_in(arguments) {
            self.set_command(&command);
        }
        if let Some(directory) = DIRECTORY_KEYS.iter().find_map(|key| arguments[key].as_str()) {
            self.set_directory(directory);
        }
        let values = arguments.as_object().into_iter().flat_map(|fields| fields.values()).flat_map(strings);
        let outward = values.filter(|value| leads_outward(value) && value.len() <= ITEM_BYTES);
        self.outward.extend(outward.take(MAX_ITEMS - self.outward.len()).map(PathBuf::from));
        if let Some(variables) = arguments["env"].as_object() {
            let exports: String = variables.iter().map(|(name, value)| export(name, value)).collect();
            self.exports = self.bounded(&exports, TEXT_BYTES);
        }
        // A patch lists its files or its edits, each with keys of its own.
        let parts = ["files", "edits"].into_iter().filter_map(|list| arguments[list].as_array()).flatten();
        for holder in parts.chain([arguments]) {
            for path in PATH_KEYS.iter().flat_map(|key| strings(&holder[key])) {
                self.add_path(path);
            }
        }
        for url in ["url", "urls"].iter().flat_map(|key| strings(&arguments[key])) {
            let url = self.bounded(url, ITEM_BYTES);
            if self.urls.len() < MAX_ITEMS {
                self.urls.insert(url);
            } else if !self.urls.contains(&url) {
                self.is_partial = true;
            }
        }
    }

    pub fn show_arguments(&mut self, arguments: &Value) {
        if let Some(plan) = arguments["plan"].as_str() {
            self.shown = clip(plan, TEXT_BYTES).into();
        } else if arguments.as_object().is_some_and(|fields| !fields.is_empty()) {
            self.shown = clip(&arguments.to_string(), TEXT_BYTES).into();
        }
    }

    pub fn set_command(&mut self, command: &str) {
        self.command = Some(self.bounded(command, STREAM_BYTES));
    }

    pub fn set_directory(&mut self, directory: &str) {
        if !directory.is_empty() {
            self.is_partial |= may_be_expanded(directory);
            self.directory = Some(self.bounded(directory, ITEM_BYTES).into());
        }
    }

    pub fn add_path(&mut self, path: &str) {
        self.is_partial |= may_be_expanded(path);
        let path = PathBuf::from(self.bounded(path, ITEM_BYTES));
        if self.paths.len() < MAX_ITEMS {
            self.paths.insert(path);
        } else if !self.paths.contains(&path) {
            self.is_partial = true;
        }
    }

    fn bounded(&mut self, text: &str, bytes: usize) -> String {
        self.is_partial |= text.len() > bytes;
        clip(text, bytes).into()
    }
}

pub fn command_in(arguments: &Value) -> Option<String> {
    let command = match arguments.get("command").or(arguments.get("cmd"))? {
        Value::String(line) => line.clone(),
        Value::Array(words) => {
            let words: Option<Vec<_>> = words.iter().map(|word| word.as_str().map(str::to_owned)).collect();
            text::command_line(&words?)
        }
        _ => return None,
    };
    if command.is_empty() { None } else { Some(command) }
}

pub fn leads_outward(path: &str) -> bool {
    path.starts_with(['/', '~', '$']) || path == ".." || path.contains("../")
}

/// Whether a path that looks relative may not be. Agents read `~/x`, `@/x`, `"/x"` and `file:///x` as other places.
fn may_be_expanded(path: &str) -> bool {
    let has_odd_start = path.starts_with(['~', '@', ':', '[', '"', '\'']) || path.starts_with(char::is_whitespace);
    has_odd_start || path.contains("://")
}

fn export(name: &str, value: &Value) -> String {
    format!("export {}={}; ", text::command_line(&[name.into()]), text::command_line(&[as_text(value)]))
}

/// A string, or those of a list.
fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}
