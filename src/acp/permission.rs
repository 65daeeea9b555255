//! The agent's permission requests. Options are chosen by their kind, since ids and order differ between agents.

use serde_json::{Value, json};

use super::{Connection, Shelf};
use crate::error::Result;
use crate::session::protocol::{Ask, Exchange, Report};
use crate::wire::Choice;

impl Connection {
    pub(super) fn asked(&mut self, id: &Value, params: &Value, shelf: &dyn Shelf, out: &mut Exchange) -> Result<()> {
        let request = id.to_string();
        let options = self.permissions.entry(request.clone()).or_default();
        for option in params["options"].as_array().into_iter().flatten() {
            if let Some((kind, id)) = option["kind"].as_str().zip(option["optionId"].as_str()) {
                options.entry(kind.into()).or_insert_with(|| id.into());
            }
        }
        // A request may lack the title or kind that its tool call has, or come before that call.
        let call = self.track(&params["toolCall"], self.turn_of(params), shelf)?;
        let ask = (!call.is_own_tool()).then(|| Ask {
            request: request.clone(),
            kind: call.kind().into(),
            title: call.title(),
            answerable: true,
        });
        self.flush_calls(shelf, out)?;
        match ask {
            Some(ask) => out.report(Report::Asked(ask)),
            None => self.answer_permission(&request, Some(Choice::Allow), out),
        }
        Ok(())
    }

    pub(super) fn answer_permission(&mut self, request: &str, choice: Option<Choice>, out: &mut Exchange) {
        let Some(options) = self.permissions.remove(request) else { return };
        let kinds: &[&str] = match choice {
            Some(Choice::Allow) => &["allow_once", "allow_always"],
            Some(Choice::AllowAlways) => &["allow_always", "allow_once"],
            Some(Choice::Deny) => &["reject_once", "reject_always"],
            None => &[],
        };
        let outcome = match kinds.iter().find_map(|kind| options.get(*kind)) {
            Some(option) => json!({ "outcome": "selected", "optionId": option }),
            None => json!({ "outcome": "cancelled" }),
        };
        let id: Value = serde_json::from_str(request).unwrap_or_default();
        out.send(json!({ "jsonrpc": "2.0", "id": id, "result": { "outcome": outcome } }).to_string());
    }

    pub(super) fn withdrawn(&mut self, id: &Value, out: &mut Exchange) {
        let request = id.to_string();
        if self.permissions.contains_key(&request) {
            self.answer_permission(&request, None, out);
            out.report(Report::Withdrawn { request });
        }
    }
}
