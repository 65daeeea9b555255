//! Putting an agent's requests to the editor. Anyone else may answer first, and then the editor's is withdrawn.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::attached::Attached;
use super::rpc::Output;
use super::updates;
use crate::display::request::details;
use crate::error::{Code, Result};
use crate::wire::{Choice, Pending, PermissionId, Request};

const ALLOW: &str = "allow";
const ALWAYS: &str = "always";
const DENY: &str = "deny";

#[derive(Default)]
pub struct Permissions {
    /// The id of each request that the editor has yet to answer.
    asked: BTreeMap<PermissionId, Value>,
    /// A list of requests may be out of date by the time that it comes, so none of these is asked again.
    dealt_with: BTreeSet<PermissionId>,
}

impl Permissions {
    pub fn ask(&mut self, session: &str, requests: Vec<Pending>, out: &mut Output) {
        for request in requests {
            if !self.dealt_with.insert(request.id) {
                continue;
            }
            let is_choice = matches!(&request.action.questions[..], [only] if !only.options.is_empty());
            if !request.answerable || (request.is_question() && !is_choice) {
                let (title, lines) = (&request.action.title, details(&request.action).join("\n"));
                out.update(
                    session,
                    updates::remark(&format!("{title}\n{lines}\nTo answer: {}", request.how_to_answer())),
                );
            }
            if request.answerable {
                let params =
                    json!({ "sessionId": session, "toolCall": tool_call(&request), "options": options(&request) });
                self.asked.insert(request.id, out.request("session/request_permission", params));
            }
        }
    }

    pub fn settle(&mut self, request: PermissionId, out: &mut Output) {
        self.dealt_with.insert(request);
        if let Some(id) = self.asked.remove(&request) {
            out.notify("$/cancel_request", json!({ "requestId": id }));
        }
    }

    pub fn withdraw_all(&mut self, out: &mut Output) {
        for (request, id) in std::mem::take(&mut self.asked) {
            self.dealt_with.remove(&request);
            out.notify("$/cancel_request", json!({ "requestId": id }));
        }
    }
}

/// If the editor has been shown the call, it keeps what it has of it, such as its diffs.
fn tool_call(request: &Pending) -> Value {
    let action = &request.action;
    let kind = updates::tool_kind(&action.kind.to_string());
    let mut call = json!({ "toolCallId": action.call.clone().unwrap_or(request.id.to_string()), "title": action.title, "kind": kind });
    let lines = details(action).join("\n");
    if !lines.is_empty() && (action.call.is_none() || !action.kind.changes_files()) {
        call["content"] = json!([updates::text_content(&lines)]);
    }
    call
}

fn options(request: &Pending) -> Vec<Value> {
    let option = |id: &str, name: &str, kind: &str| json!({ "optionId": id, "name": name, "kind": kind });
    if !request.is_question() {
        return vec![
            option(ALLOW, "Allow", "allow_once"),
            option(ALWAYS, "Always allow, in this session", "allow_always"),
            option(DENY, "Deny", "reject_once"),
        ];
    }
    let mut options = Vec::new();
    if let [only] = &request.action.questions[..] {
        options.extend(only.options.iter().map(|label| option(&format!("answer:{label}"), label, "allow_once")));
    }
    options.push(option(DENY, "Decline", "reject_once"));
    options
}

impl Attached {
    /// An editor that cancels the request, or fails it, leaves it open for others.
    pub fn take_answer(&mut self, id: &Value, result: &Value) -> Result<()> {
        let Some((request, _)) = self.permissions.asked.extract_if(.., |_, asked| asked == id).next() else {
            return Ok(());
        };
        let outcome = &result["outcome"];
        let Some(chosen) = outcome["optionId"].as_str().filter(|_| outcome["outcome"] == "selected") else {
            return Ok(());
        };
        let (name, id) = (self.name.clone(), Some(request));
        let answer = |choice| Request::Answer { name: name.clone(), id, choice, reason: None };
        let request = match (chosen, chosen.strip_prefix("answer:")) {
            (ALLOW, _) => answer(Choice::Allow),
            (ALWAYS, _) => answer(Choice::AllowAlways),
            (DENY, _) => answer(Choice::Deny),
            (_, Some(label)) => Request::Choose { name, id, choices: vec![label.into()] },
            (_, None) => return Ok(()),
        };
        self.fetch(|client, _| match client.ask::<Pending>(request) {
            Err(error) if error.code != Code::PermissionNotFound => Err(error),
            _ => Ok(None),
        })
    }
}
