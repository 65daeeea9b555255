//! `session/update`: words, tool calls and plans, each credited to the turn that caused it or to none.

use serde::Deserialize;
use serde_json::Value;

use super::{Origin, Part, Stream, ToolCallStore, Tracked};
use crate::agent::acp::Connection;
use crate::agent::acp::call::ToolCall;
use crate::api::wire::{CallStatus, Entry, Shell};
use crate::base::error::Result;
use crate::core::session::protocol::{Exchange, Piece, Report};

/// Past this many calls left open, the oldest are no longer closed by a cancel.
const MAX_OPEN_CALLS: usize = 1024;

impl Stream {
    /// The index in `changed` of the call that `update` is about. If it is not there yet, it is loaded or created.
    fn changed_call(&mut self, update: &Value, turn: Option<u64>, calls: &dyn ToolCallStore) -> Result<usize> {
        let id = update["toolCallId"].as_str().unwrap_or_default();
        if let Some(index) = self.changed.iter().position(|(changed, _)| changed == id) {
            return Ok(index);
        }
        // Some agents count their calls from the start in every turn, so an id from another turn may mean a new call.
        let is_update = update["sessionUpdate"] == "tool_call_update";
        let tracked = match calls.load(id)? {
            Some(known) if is_update || known.turn == turn => known,
            _ => {
                self.strands = self.strands.wrapping_add(1);
                Tracked { call: ToolCall::default(), turn, strand: self.strands, recorded: false }
            }
        };
        self.changed.push((id.into(), tracked));
        Ok(self.changed.len() - 1)
    }
}

impl Connection {
    /// The running turn, if this frame is about its session.
    pub fn turn_of(&self, params: &Value) -> Option<u64> {
        self.turn_in(params["sessionId"].as_str())
    }

    pub fn turn_in(&self, session: Option<&str>) -> Option<u64> {
        if self.is_own_session(session) { self.turn() } else { None }
    }

    pub fn is_own_session(&self, session: Option<&str>) -> bool {
        session.is_none_or(|id| self.session.as_deref() == Some(id))
    }

    pub fn update(&mut self, params: &Value, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        let update = &params["update"];
        let turn = self.turn_of(params);
        let kind = update["sessionUpdate"].as_str().unwrap_or_default();
        if matches!(kind, "tool_call" | "tool_call_update") && !self.stream.replaying {
            self.track(update, turn, calls, out)?;
            return Ok(());
        }
        self.flush_calls(calls, out)?;
        let origin = Origin { id: update["messageId"].as_str(), turn };
        match kind {
            "agent_thought_chunk" | "plan" | "tool_call" | "tool_call_update" if self.stream.replaying => {
                self.replayed(Part::Other, out)
            }
            "user_message_chunk" => self.user_said(&words(&update["content"]), out),
            "agent_message_chunk" => self.message_chunk(words(&update["content"]), origin, params, out),
            "notice" if !self.stream.replaying => {
                let parts = ["title", "description"].map(|key| update[key].as_str().unwrap_or_default());
                self.notice(&parts.join("\n"), turn, out);
            }
            "agent_thought_chunk" => {
                let text = words(&update["content"]);
                if let Some(id) = origin.id {
                    self.stream.ids.note(id);
                }
                if !text.is_empty() {
                    self.wake.has_unreported_work |= turn.is_none();
                    self.stream.record_chunk(Entry::Thought { text }, origin, out);
                }
            }
            "plan" => {
                let entries = Deserialize::deserialize(&update["entries"]).unwrap_or_default();
                out.report(Report::Record(Piece::whole(turn, Entry::Plan { entries })));
            }
            "available_commands_update" => self.report_commands(params, out),
            _ if self.is_own_session(params["sessionId"].as_str()) => self.note_state(kind, update, out),
            _ => {}
        }
        Ok(())
    }

    fn note_state(&mut self, kind: &str, update: &Value, out: &mut Exchange) {
        match kind {
            "usage_update" => {
                self.report_cost(&update["cost"], out);
                self.count_context(&update["used"], out);
                if let Ok(size) = Deserialize::deserialize(update) {
                    out.report(Report::ContextSize(size));
                }
            }
            "current_mode_update" | "config_option_update" => {
                self.note_offers(update);
                if let Some(mode) = update["currentModeId"].as_str() {
                    self.note_current("mode", mode);
                }
                self.options_changed(out);
            }
            "session_info_update" => {
                if let Some(flight) = self.written_prompt() {
                    flight.flagged |= flags_system_error(update);
                }
            }
            _ => {}
        }
    }

    /// Applies an update to its call. A late one corrects the record in the turn that the call began in.
    pub fn track(
        &mut self,
        update: &Value,
        turn: Option<u64>,
        calls: &dyn ToolCallStore,
        out: &mut Exchange,
    ) -> Result<&mut ToolCall> {
        let stream = &mut self.stream;
        let index = stream.changed_call(update, turn, calls)?;
        if stream.changed[index].1.turn == turn {
            stream.end_message(out);
            match (&mut self.prompt, turn) {
                (Some(flight), Some(_)) => {
                    flight.has_called_tools = true;
                    if update["status"] == "completed" || update["status"] == "failed" {
                        // The next size of the context will be that of another model request.
                        let latest = std::mem::take(&mut flight.latest_context);
                        flight.earlier_contexts = flight.earlier_contexts.saturating_add(latest);
                    }
                }
                _ => self.wake.has_unreported_work = true,
            }
        }
        let tracked = &mut stream.changed[index].1;
        tracked.call.update(update);
        Ok(&mut tracked.call)
    }

    /// Records and stores each call that has changed.
    pub fn flush_calls(&mut self, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        for (id, mut tracked) in std::mem::take(&mut self.stream.changed) {
            let continues = std::mem::replace(&mut tracked.recorded, true);
            let mut entry = tracked.call.entry(&id);
            if let (Entry::Shell(shell), Some(exit_line)) = (&mut entry, &self.setup.exit_line) {
                take_exit_line(shell, &exit_line.0);
            }
            out.report(Report::Record(Piece { turn: tracked.turn, strand: Some(tracked.strand), continues, entry }));
            calls.save(&id, &tracked)?;
            if !tracked.call.is_open() {
                self.call_ended(&id, out);
            }
            if tracked.turn.is_none() && tracked.call.is_open() && self.wake.open_calls.len() < MAX_OPEN_CALLS {
                self.wake.open_calls.insert(id.clone());
            } else {
                self.wake.open_calls.remove(&id);
            }
            let open = &mut self.stream.open_calls;
            open.retain(|other| *other != id);
            if tracked.call.is_open() {
                open.push(id);
            }
            open.drain(..open.len().saturating_sub(MAX_OPEN_CALLS));
        }
        Ok(())
    }

    pub fn cancel_calls(&mut self, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        for id in std::mem::take(&mut self.stream.open_calls) {
            if let Some(mut tracked) = calls.load(&id)? {
                tracked.call.cancel();
                self.stream.changed.push((id, tracked));
            }
        }
        self.flush_calls(calls, out)
    }
}

/// Moves the exit code out of the last words of a command's output, where some agents put it.
fn take_exit_line(shell: &mut Shell, exit_line: &regex::Regex) {
    if matches!(shell.status, CallStatus::Running | CallStatus::Cancelled) {
        return;
    }
    let Some(found) = exit_line.captures_iter(&shell.stdout).last() else { return };
    let Some(code) = found.get(1).and_then(|digits| digits.as_str().parse().ok()) else { return };
    let start = found.get_match().start();
    shell.stdout.truncate(start);
    shell.exit_code = Some(code);
    shell.status = if code == 0 { CallStatus::Completed } else { CallStatus::Failed };
}

/// A content block as text. What is not text leaves a mark, so that it is not taken for silence.
fn words(content: &Value) -> String {
    match (content["text"].as_str(), content["type"].as_str()) {
        (Some(text), _) => text.into(),
        (None, Some(kind)) if kind != "text" => format!("[{}]", content["uri"].as_str().unwrap_or(kind)),
        _ => String::new(),
    }
}

/// Whether `_meta.VENDOR.threadStatus.type` flags an error. Such a turn still ends with a plain `end_turn`.
fn flags_system_error(update: &Value) -> bool {
    let mut vendors = update["_meta"].as_object().into_iter().flat_map(|meta| meta.values());
    vendors.any(|vendor| vendor["threadStatus"]["type"] == "systemError")
}
