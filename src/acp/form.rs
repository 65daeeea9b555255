//! Approvals that come as a form (`elicitation/create`) instead of a permission request.
//!
//! Some agents ask about commands in the usual way, and about writes and every other tool only with a form. Offered
//! no forms, they either refuse those tools or run them unasked, and in both cases the policy would decide nothing.

use serde_json::{Value, json};

use super::call::ToolCall;
use crate::wire::Choice;

/// The call that a form asks about, or `None` for a form that is no approval.
///
/// The form names no call and can come before it, so its text is all there is: `Allow tool: NAME`, then lines of
/// detail. The agent writes the name and the start of the next line; the rest is the model's.
pub fn approval(params: &Value) -> Option<ToolCall> {
    let is_yes_or_no = params["requestedSchema"]["properties"]["value"]["enum"] == json!(["Approve", "Deny"]);
    if !is_yes_or_no {
        return None;
    }
    let question = params["message"].as_str()?.strip_prefix("Allow tool: ")?;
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
        _ if edits_a_file && !has_scheme => call.update(&json!({ "kind": "edit" })),
        _ => {}
    }
    call.update(&json!({ "title": question }));
    Some(call)
}

pub fn answer(choice: Option<Choice>) -> Value {
    match choice {
        Some(Choice::Allow | Choice::AllowAlways) => json!({ "action": "accept", "content": { "value": "Approve" } }),
        Some(Choice::Deny) => json!({ "action": "accept", "content": { "value": "Deny" } }),
        None => json!({ "action": "cancel" }),
    }
}
