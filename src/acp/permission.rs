//! The agent's permission requests. Options are chosen by their kind, since ids and order differ between agents.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::call::ToolCall;
use super::{Connection, ToolCallStore, form};
use crate::error::Result;
use crate::session::protocol::{Ask, Exchange, Piece, Report};
use crate::text;
use crate::wire::{Choice, Entry};

const MAX_OPTIONS: usize = 32;
const MAX_LABEL_BYTES: usize = 1024;

/// How a request that waits is to be answered.
#[derive(Debug, Serialize, Deserialize)]
pub enum Waiting {
    /// With one of these options' ids, by kind.
    Options(BTreeMap<String, String>),
    Form,
}

impl Connection {
    pub(super) fn asked(
        &mut self,
        id: &Value,
        params: &Value,
        calls: &dyn ToolCallStore,
        out: &mut Exchange,
    ) -> Result<()> {
        let offered = params["options"].as_array().map(Vec::as_slice).unwrap_or_default();
        // A request may lack the title or kind that its tool call has, or come before that call.
        let mut ask = ask_about(id, self.track(&params["toolCall"], self.turn_of(params), calls, out)?);
        self.flush_calls(calls, out)?;
        self.report_wake(out);
        if let Some(ask) = &mut ask {
            let labels = offered.iter().take(MAX_OPTIONS).filter_map(|option| option["name"].as_str());
            ask.options = labels.map(|label| text::clip(label, MAX_LABEL_BYTES).into()).collect();
        }
        self.ask_or_allow(id, Waiting::Options(ids_by_kind(offered)), ask, out);
        Ok(())
    }

    /// Nobody can fill in a form that is not an approval, so it is declined and its question goes to the transcript.
    pub(super) fn shown_form(&mut self, id: &Value, params: &Value, out: &mut Exchange) {
        if let Some(call) = form::approval(params) {
            self.ask_or_allow(id, Waiting::Form, ask_about(id, &call), out);
            return;
        }
        let question = text::clip(params["message"].as_str().unwrap_or_default(), 4096);
        let text = format!("lanemux declined a form in which the agent asked: {question}");
        out.report(Report::Record(Piece::whole(self.turn_of(params), Entry::Note { text })));
        respond(id, json!({ "action": "decline" }), out);
    }

    /// Reports the request to the core, or allows it at once if there is nothing to ask.
    fn ask_or_allow(&mut self, id: &Value, waiting: Waiting, ask: Option<Ask>, out: &mut Exchange) {
        let request = id.to_string();
        self.permissions.insert(request.clone(), waiting);
        match ask {
            Some(ask) => out.report(Report::Asked(ask)),
            None => self.answer_permission(&request, Some(Choice::Allow), out),
        }
    }

    pub(super) fn answer_permission(&mut self, request: &str, choice: Option<Choice>, out: &mut Exchange) {
        let result = match self.permissions.remove(request) {
            Some(Waiting::Options(options)) => json!({ "outcome": outcome(&options, choice) }),
            Some(Waiting::Form) => form::answer(choice),
            None => return,
        };
        respond(&serde_json::from_str(request).unwrap_or_default(), result, out);
    }

    pub(super) fn withdrawn(&mut self, id: &Value, out: &mut Exchange) {
        let request = id.to_string();
        if self.permissions.contains_key(&request) {
            self.answer_permission(&request, None, out);
            out.report(Report::Withdrawn { request });
        }
    }
}

/// The id of the first option of each kind.
fn ids_by_kind(options: &[Value]) -> BTreeMap<String, String> {
    let mut ids = BTreeMap::new();
    for option in options {
        if let Some(kind) = option["kind"].as_str()
            && let Some(id) = option["optionId"].as_str()
        {
            ids.entry(kind.to_owned()).or_insert_with(|| id.to_owned());
        }
    }
    ids
}

/// `None` for one of lanemux's own tools, which need nobody's approval.
fn ask_about(id: &Value, call: &ToolCall) -> Option<Ask> {
    if call.is_own_tool() {
        return None;
    }
    Some(Ask { request: id.to_string(), action: call.action(), options: Vec::new(), answerable: true })
}

fn outcome(options: &BTreeMap<String, String>, choice: Option<Choice>) -> Value {
    let kinds: &[&str] = match choice {
        Some(Choice::Allow) => &["allow_once", "allow_always"],
        Some(Choice::AllowAlways) => &["allow_always", "allow_once"],
        Some(Choice::Deny) => &["reject_once", "reject_always"],
        None => &[],
    };
    match kinds.iter().find_map(|kind| options.get(*kind)) {
        Some(option) => json!({ "outcome": "selected", "optionId": option }),
        None => json!({ "outcome": "cancelled" }),
    }
}

fn respond(id: &Value, result: Value, out: &mut Exchange) {
    out.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }).to_string());
}
