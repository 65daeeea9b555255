//! The agent's requests that wait for an answer, and the responses to them.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Waiting, question};
use crate::agent::acp::Connection;
use crate::api::wire::{Action, Choice};
use crate::core::session::protocol::{Ask, Exchange, Report};

impl Connection {
    pub fn ask(&mut self, id: &Value, waiting: Waiting, action: Action, options: Vec<String>, out: &mut Exchange) {
        let request = id.to_string();
        self.permissions.insert(request.clone(), waiting);
        out.report(Report::Asked(Ask { request, action, options, answerable: true }));
    }

    /// Asks for the approval of `action`. Without one, the call is to lanemux's own tool, and is allowed at once.
    pub fn ask_to_approve(&mut self, id: &Value, waiting: Waiting, action: Option<Action>, out: &mut Exchange) {
        if let Some(action) = action {
            return self.ask(id, waiting, action, Vec::new(), out);
        }
        self.permissions.insert(id.to_string(), waiting);
        self.answer_permission(&id.to_string(), Some(Choice::Allow), out);
    }

    pub fn answer_permission(&mut self, request: &str, choice: Option<Choice>, out: &mut Exchange) {
        let Some(waiting) = self.permissions.remove(request) else { return };
        let is_allowed = matches!(choice, Some(Choice::Allow | Choice::AllowAlways));
        let is_denied = choice == Some(Choice::Deny);
        let result = match waiting {
            Waiting::Options(options) if is_allowed => self.allow_once(&options, out),
            Waiting::Plan { options, call } if is_allowed => {
                if options.contains_key("allow_once") {
                    self.mode_watch.approved_plan = Some(call);
                }
                self.allow_once(&options, out)
            }
            Waiting::Options(options)
            | Waiting::Plan { options, .. }
            | Waiting::Choices { options, .. }
            | Waiting::Listed(options) => {
                let rejection = options.get("reject_once").or(options.get("reject_always"));
                outcome(if is_denied { rejection } else { None })
            }
            Waiting::Form if is_allowed => accepted(json!({ "value": "Approve" })),
            Waiting::Form if is_denied => accepted(json!({ "value": "Deny" })),
            Waiting::Confirmation(content) if is_allowed => accepted(content),
            Waiting::Form | Waiting::Confirmation(_) | Waiting::Fields(_) => {
                json!({ "action": if is_denied { "decline" } else { "cancel" } })
            }
        };
        respond(request, result, out);
    }

    /// The agent's own "always" writes settings that other sessions read, or changes its mode, so it is never chosen.
    fn allow_once(&self, options: &BTreeMap<String, String>, out: &mut Exchange) -> Value {
        let option = options.get("allow_once");
        if option.is_none() {
            let text = "the agent offered no way to allow its request just once, so lanemux cancelled it".into();
            out.note(self.turn(), text);
        }
        outcome(option)
    }

    pub fn answer_question(&mut self, request: &str, answers: &[Vec<String>], out: &mut Exchange) {
        let result = match self.permissions.get(request) {
            Some(Waiting::Fields(fields)) => accepted(question::fill_in(fields, answers)),
            Some(Waiting::Choices { answers: offered, .. }) => {
                let given = answers.first().and_then(|answer| answer.first());
                outcome(offered.iter().find(|(label, _)| Some(label) == given).map(|(_, id)| id))
            }
            Some(Waiting::Listed(options)) => {
                let numbered = answers.iter().enumerate().map(|(index, answer)| (index.to_string(), answer.join(", ")));
                let mut result = outcome(options.get("allow_once"));
                result["answers"] = numbered.collect();
                result
            }
            _ => return self.answer_permission(request, None, out),
        };
        self.permissions.remove(request);
        respond(request, result, out);
    }

    pub fn withdrawn(&mut self, id: &Value, out: &mut Exchange) {
        let request = id.to_string();
        if self.permissions.contains_key(&request) {
            self.answer_permission(&request, None, out);
            out.report(Report::Withdrawn { request });
        }
    }
}

fn outcome(option: Option<&String>) -> Value {
    match option {
        Some(option) => json!({ "outcome": { "outcome": "selected", "optionId": option } }),
        None => json!({ "outcome": { "outcome": "cancelled" } }),
    }
}

fn accepted(content: Value) -> Value {
    json!({ "action": "accept", "content": content })
}

/// `request` is the JSON-RPC id, as JSON text.
fn respond(request: &str, result: Value, out: &mut Exchange) {
    out.send(crate::base::json_rpc::response(&serde_json::from_str(request).unwrap_or_default(), result));
}
