//! A transcript's records as `session/update`s. A field that is null here is left out when the update is written.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::api::display::with_hint;
use crate::api::wire::{CallStatus, Ended, Entry, PlanEntry, Prompt, Record, Shell, Tool};
use crate::base::text;
use crate::core::reply::hide_sentinels;

/// A line that is longer than this is no sentinel, and is not held back.
const SENTINEL_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Translator {
    /// The tool calls that the editor has been told of.
    calls: BTreeSet<String>,
    /// The id of the reply's present message.
    message: String,
    /// The end of the reply, while that is an unfinished line which may be a sentinel.
    held: String,
    is_mid_line: bool,
    /// The last update was a chunk of the reply, so the next message needs a gap before it.
    follows_reply: bool,
}

impl Translator {
    pub fn translate(&mut self, record: Record) -> Vec<Value> {
        let (seq, continues) = (record.seq, record.continues);
        let mut updates = Vec::new();
        if !continues && !matches!(record.entry, Entry::Thought { .. } | Entry::Subagent { .. }) {
            let follows_reply = self.follows_reply;
            updates = self.finish_reply();
            self.follows_reply = follows_reply;
        }
        let update = match record.entry {
            Entry::Reply { text } => {
                updates.extend(self.reply(&text, seq, continues));
                return updates;
            }
            Entry::Prompt(prompt) | Entry::Steer(prompt) => user_message(prompt, seq),
            Entry::Thought { text } | Entry::Subagent { text } => chunk("agent_thought_chunk", None, &text),
            Entry::Notice { text } => chunk("agent_message_chunk", None, &format!("\n\n{text}\n\n")),
            Entry::Tool(tool) => self.call(&tool.id.clone(), continues, tool_fields(tool)),
            Entry::Shell(shell) => self.call(&shell.id.clone(), continues, shell_fields(shell)),
            Entry::Plan { entries } => {
                json!({ "sessionUpdate": "plan", "entries": Value::from_iter(entries.iter().map(step)) })
            }
            Entry::Result(Ended { error: Some(error), status, .. }) => {
                remark(&format!("{status}: {}", with_hint(&error)))
            }
            Entry::Result(Ended { summary: Some(summary), status, .. }) => remark(&format!("{status}: {summary}")),
            Entry::Result(_) | Entry::Permission(_) | Entry::Note { .. } | Entry::Unknown => return updates,
        };
        self.follows_reply = false;
        updates.push(update);
        updates
    }

    fn reply(&mut self, text: &str, seq: u64, continues: bool) -> Option<Value> {
        let mut shown = String::new();
        if !continues || self.message.is_empty() {
            self.message = format!("r{seq}");
            // Not every editor tells messages apart by their ids.
            shown += if self.follows_reply { "\n\n" } else { "" };
        }
        for piece in text.split_inclusive('\n') {
            let may_be_sentinel = !self.held.is_empty() || (!self.is_mid_line && piece.starts_with('{'));
            self.is_mid_line = !piece.ends_with('\n');
            if !may_be_sentinel {
                shown += piece;
                continue;
            }
            self.held += piece;
            if !self.is_mid_line || self.held.len() > SENTINEL_BYTES {
                shown += &self.release();
            }
        }
        self.follows_reply = true;
        self.reply_chunk(&shown)
    }

    /// The reply's message has ended. Gives what was held back of it.
    pub fn finish_reply(&mut self) -> Vec<Value> {
        self.is_mid_line = false;
        self.follows_reply = false;
        let rest = self.release();
        Vec::from_iter(self.reply_chunk(&rest))
    }

    fn release(&mut self) -> String {
        let line = std::mem::take(&mut self.held);
        if hide_sentinels(&line, false).is_empty() { String::new() } else { line }
    }

    fn reply_chunk(&self, text: &str) -> Option<Value> {
        (!text.is_empty()).then(|| chunk("agent_message_chunk", Some(&self.message), text))
    }

    fn call(&mut self, id: &str, continues: bool, mut fields: Value) -> Value {
        let is_new = self.calls.insert(id.into()) || !continues;
        fields["sessionUpdate"] = if is_new { "tool_call" } else { "tool_call_update" }.into();
        fields["toolCallId"] = id.into();
        fields
    }
}

fn chunk(kind: &str, message: Option<&str>, text: &str) -> Value {
    json!({ "sessionUpdate": kind, "messageId": message, "content": { "type": "text", "text": text } })
}

/// A note from lanemux itself. ACP has no update for that, so it goes out as a marked message of the agent's.
pub fn remark(text: &str) -> Value {
    chunk("agent_message_chunk", None, &format!("\n\n[lanemux] {text}\n\n"))
}

/// Whether the update is part of the user's message or the agent's. It is `None` if it is neither.
pub fn is_from_user(update: &Value) -> Option<bool> {
    match update["sessionUpdate"].as_str()? {
        "user_message_chunk" => Some(true),
        "agent_message_chunk" => Some(false),
        _ => None,
    }
}

fn user_message(Prompt { from, text, attachments, .. }: Prompt, seq: u64) -> Value {
    let mut text = from.map(|sender| format!("[from {sender}]\n")).unwrap_or_default() + &text;
    for uri in attachments {
        text += &format!("\n[attached: {uri}]");
    }
    chunk("user_message_chunk", Some(&format!("p{seq}")), &text)
}

pub fn text_content(text: &str) -> Value {
    json!({ "type": "content", "content": { "type": "text", "text": text } })
}

/// The word, if it is one of ACP's kinds of tool.
pub fn tool_kind(word: &str) -> &'static str {
    let kinds = ["read", "edit", "delete", "move", "search", "execute", "think", "fetch", "switch_mode"];
    kinds.into_iter().find(|kind| *kind == word).unwrap_or("other")
}

fn status(status: CallStatus) -> &'static str {
    match status {
        CallStatus::Running => "in_progress",
        CallStatus::Completed => "completed",
        CallStatus::Failed | CallStatus::Cancelled | CallStatus::Unknown => "failed",
    }
}

fn tool_fields(tool: Tool) -> Value {
    let mut content = Vec::new();
    for edit in &tool.edits {
        content.push(json!({ "type": "diff", "path": edit.path, "oldText": edit.old_text, "newText": edit.new_text }));
    }
    if let Some(diff) = tool.diff.as_ref().filter(|_| tool.edits.is_empty()) {
        content.push(text_content(&text::fenced("diff", diff)));
    }
    if !tool.text.is_empty() {
        content.push(text_content(&tool.text));
    }
    json!({
        "title": tool.title,
        "kind": tool_kind(&tool.tool_kind),
        "status": status(tool.status),
        "content": content,
        "locations": tool.locations,
        "rawInput": tool.arguments.and_then(|arguments| serde_json::from_str::<Value>(&arguments).ok()),
    })
}

fn shell_fields(shell: Shell) -> Value {
    let output = [shell.stdout.trim_end(), shell.stderr.trim_end()].join("\n");
    let output = text::inert(output.trim_matches('\n'));
    let content = if output.is_empty() { Vec::new() } else { vec![text_content(&text::fenced("", &output))] };
    json!({
        "title": shell.command,
        "kind": "execute",
        "status": status(shell.status),
        "content": content,
        "rawInput": { "command": shell.command },
        "rawOutput": shell.exit_code.map(|code| json!({ "exitCode": code })),
    })
}

/// Unknown words are replaced with defaults, since an editor may refuse a whole plan for one of them.
fn step(entry: &PlanEntry) -> Value {
    let status = Some(&*entry.status).filter(|status| matches!(*status, "in_progress" | "completed"));
    let priority = entry.priority.as_deref().filter(|priority| matches!(*priority, "high" | "low"));
    json!({ "content": entry.content, "status": status.unwrap_or("pending"), "priority": priority.unwrap_or("medium") })
}
