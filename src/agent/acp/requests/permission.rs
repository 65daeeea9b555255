//! The agent's permission requests. Options are chosen by their kind, since ids and order differ between agents.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Waiting, question};
use crate::agent::acp::call::{ToolCall, content};
use crate::agent::acp::{Connection, ToolCallStore};
use crate::api::wire::{Action, Question, ToolKind};
use crate::base::error::Result;
use crate::base::text;
use crate::config::Meaning;
use crate::core::session::protocol::Exchange;

const METHOD: &str = "session/request_permission";
const MAX_OPTIONS: usize = 32;
const MAX_LABEL_BYTES: usize = 1024;
const MAX_TEXT_BYTES: usize = 60 << 10;

impl Connection {
    pub fn asked(&mut self, id: &Value, params: &Value, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        let request = &params["toolCall"];
        let marked = self.signs().first_meaning(&[Meaning::Command, Meaning::PlanApproval], METHOD, params, "");
        // A request may lack the title or kind that its tool call has, or come before that call.
        let call = self.track(request, self.turn_of(params), calls, out)?;
        if marked == Some(Meaning::Command) {
            call.take_as_command(request);
        }
        let action = action_unless_own(call);
        self.flush_calls(calls, out)?;
        self.report_wake(out);

        let offered = params["options"].as_array().map(Vec::as_slice).unwrap_or_default();
        let options = self.ids_by_kind(offered);
        let Some(mut action) = action else {
            self.ask_to_approve(id, Waiting::Options(options), None, out);
            return Ok(());
        };
        let mut labels: Vec<_> = offered.iter().take(MAX_OPTIONS).filter_map(label).collect();
        let words = content::texts(&request["content"]).join("\n");
        let words = text::clip(&words, MAX_TEXT_BYTES);
        let answers = answers_in(offered);
        let listed = self.signs().values(Meaning::Questions, METHOD, params).into_iter().find_map(Value::as_array);

        let waiting = if marked == Some(Meaning::PlanApproval) || action.kind == ToolKind::SwitchMode {
            action.kind = ToolKind::SwitchMode;
            if !words.is_empty() && request["rawInput"]["plan"].is_null() {
                action.text = Some(words.into());
            }
            Waiting::Plan { options, call: request["toolCallId"].as_str().unwrap_or_default().into() }
        } else if let Some(asked) = listed.and_then(|listed| question::read_list(listed)) {
            labels = question::labels(&asked);
            action = Action { tool: action.tool, ..asked };
            Waiting::Listed(options)
        } else if answers.len() > 1 && acts_on_nothing(&action) {
            labels = answers.iter().map(|(label, _)| label.clone()).collect();
            let text = if words.is_empty() { action.title.clone() } else { words.into() };
            let asked = Question { text: text.clone(), options: labels.clone(), ..Question::default() };
            action = Action { tool: action.tool, ..question::action(vec![asked], &text) };
            Waiting::Choices { answers, options }
        } else {
            Waiting::Options(options)
        };
        action.call = request["toolCallId"].as_str().map(|id| text::head(id, MAX_LABEL_BYTES).into());
        self.ask(id, waiting, action, labels, out);
        Ok(())
    }

    /// The id of the first option of each kind, or of a later one that a sign marks as the one to take.
    fn ids_by_kind(&self, options: &[Value]) -> BTreeMap<String, String> {
        let mut ids = BTreeMap::new();
        for option in options {
            let (Some(kind), Some(id)) = (option["kind"].as_str(), option["optionId"].as_str()) else { continue };
            if !ids.contains_key(kind) || self.signs().has(Meaning::PreferredOption, METHOD, option, "") {
                ids.insert(kind.to_owned(), id.to_owned());
            }
        }
        ids
    }
}

/// `None` for one of lanemux's own tools, which need nobody's approval.
pub fn action_unless_own(call: &ToolCall) -> Option<Action> {
    if call.is_own_tool() { None } else { Some(call.action()) }
}

/// Only such a request can be a question. For a command, an edit or a tool, several options are ways to approve it.
fn acts_on_nothing(action: &Action) -> bool {
    matches!(action.kind, ToolKind::Other | ToolKind::Think) && action.mcp.is_none() && action.paths.is_empty()
}

/// The label and the id of each `allow_once` option.
fn answers_in(options: &[Value]) -> Vec<(String, String)> {
    let answers = options.iter().filter(|option| option["kind"] == "allow_once").take(MAX_OPTIONS);
    answers.filter_map(|option| label(option).zip(option["optionId"].as_str().map(String::from))).collect()
}

fn label(option: &Value) -> Option<String> {
    Some(text::clip(option["name"].as_str()?, MAX_LABEL_BYTES).into())
}
