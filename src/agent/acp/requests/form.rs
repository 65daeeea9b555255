//! Forms (`elicitation/create`): telling an approval from a question.
//!
//! Some agents ask about commands in the usual way, and about writes and every other tool only with a form. Offered
//! no forms, they either refuse those tools or run them unasked, and in both cases the policy would decide nothing.

use serde_json::{Value, json};

use super::permission::action_unless_own;
use super::{Waiting, question};
use crate::agent::acp::call::ToolCall;
use crate::agent::acp::{Connection, ToolCallStore};
use crate::api::wire::Action;
use crate::base::error::Result;
use crate::base::{json_rpc, text};
use crate::config::Meaning;
use crate::core::session::protocol::Exchange;

impl Connection {
    pub fn shown_form(
        &mut self,
        id: &Value,
        params: &Value,
        calls: &dyn ToolCallStore,
        out: &mut Exchange,
    ) -> Result<()> {
        self.report_wake(out);
        let message = text::clip(params["message"].as_str().unwrap_or_default(), 4096);
        if let Some(call) = described_call(params) {
            self.ask_to_approve(id, Waiting::Form, action_unless_own(&call), out);
        } else if self.signs().has(Meaning::ToolApproval, "elicitation/create", params, "") {
            let action = if params["toolCallId"].is_string() {
                let update = json!({ "toolCallId": params["toolCallId"] });
                action_unless_own(self.track(&update, self.turn_of(params), calls, out)?)
            } else {
                Some(Action { title: message.into(), ..Action::default() })
            };
            self.flush_calls(calls, out)?;
            self.report_wake(out);
            let asks_how_long = params["requestedSchema"]["properties"]["persist"].is_object();
            let content = if asks_how_long { json!({ "persist": "once" }) } else { json!({}) };
            self.ask_to_approve(id, Waiting::Confirmation(content), action, out);
        } else if self.takes_questions
            && let Some((action, fields)) = question::read_form(params)
        {
            let labels = question::labels(&action);
            self.ask(id, Waiting::Fields(fields), action, labels, out);
        } else {
            out.note(self.turn_of(params), format!("lanemux declined a form in which the agent asked: {message}"));
            out.send(json_rpc::response(id, json!({ "action": "decline" })));
        }
        Ok(())
    }
}

/// The call that an Approve/Deny form asks about, or `None` for any other form.
///
/// The form names no call and can come before it, so its text is all there is: `Allow tool: NAME`, then lines of
/// detail. The agent writes the name and the start of the next line; the rest is the model's.
fn described_call(params: &Value) -> Option<ToolCall> {
    let is_yes_or_no = params["requestedSchema"]["properties"]["value"]["enum"] == json!(["Approve", "Deny"]);
    let question = params["message"].as_str().filter(|_| is_yes_or_no)?.strip_prefix("Allow tool: ")?;
    let (tool, details) = question.split_once('\n').unwrap_or((question, ""));
    let first_detail = details.lines().next().unwrap_or_default();
    let path = if tool == "write" { first_detail.strip_prefix("Path: ") } else { None };

    let mounted = |address: &str| json!({ "title": address, "rawInput": { "path": address } });
    let edits_a_file = tool == "edit" || path.is_some_and(|path| !path.trim().is_empty());
    // An address with a scheme is another tool, or another machine.
    let has_scheme = details.lines().take_while(|line| *line != "Content:").any(|line| line.contains("://"));
    let mut call = ToolCall::default();
    match path {
        Some(address) if address.starts_with("xd://") => call.update(&mounted(address)),
        _ if tool.starts_with("mcp__") => call.update(&mounted(&format!("xd://{tool}"))),
        _ if edits_a_file && !has_scheme => match edited_paths(tool, details) {
            Some(paths) => call.update(&json!({ "kind": "edit", "rawInput": { "paths": paths } })),
            None => {
                call.update(&json!({ "kind": "edit" }));
                call.mark_partial();
            }
        },
        _ if tool == "bash" => call.update(&json!({ "kind": "execute" })),
        _ => {}
    }
    call.update(&json!({ "title": question }));
    call.show(details);
    Some(call)
}

/// The files that a write or an edit names, each on a line of the form `Label: PATH`. `None` if a path is cut short, or
/// may have a line break in it.
fn edited_paths<'a>(tool: &str, details: &'a str) -> Option<Vec<&'a str>> {
    let heading = match details.split_once("\nContent:\n") {
        Some((heading, content)) if tool == "write" && !content.contains("Content:\n") => heading,
        _ => details,
    };
    let mut paths = Vec::new();
    for line in heading.split('\n') {
        let (label, path) = line.split_once(": ")?;
        if !label.chars().all(char::is_alphabetic) || path.contains('…') || path == "(unknown)" {
            return None;
        }
        paths.push(path);
    }
    Some(paths)
}
