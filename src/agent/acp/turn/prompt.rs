//! A prompt in flight: sending, steering and cancelling it, and reading how it ended.

use serde_json::{Value, json};

use super::{Flight, ToolCallStore};
use crate::agent::acp::{Awaited, Connection};
use crate::api::wire::{Attached, Attachment, MessageId};
use crate::base::error::{Code, Error, Result};
use crate::core::reply::Nonce;
use crate::core::session::protocol::{Content, Ending, Exchange, Report, SteerOutcome};

impl Connection {
    /// The turn that output now belongs to.
    pub fn turn(&self) -> Option<u64> {
        let flight = self.prompt.as_ref()?;
        if flight.unwritten.is_none() { Some(flight.turn) } else { None }
    }

    /// The prompt in flight, once the keeper has written it.
    pub fn written_prompt(&mut self) -> Option<&mut Flight> {
        self.prompt.as_mut().filter(|flight| flight.unwritten.is_none())
    }

    pub fn send_prompt(&mut self, turn: u64, content: &Content, nonce: Option<Nonce>, out: &mut Exchange) {
        let params = json!({ "sessionId": self.session, "prompt": self.blocks(content) });
        let input = self.request("session/prompt", params, Awaited::Prompt, out);
        self.prompt = Some(Flight { turn, nonce, unwritten: Some(input), ..Flight::default() });
        self.stray_lines = 0;
        self.mode_watch.drifts = 0;
    }

    fn blocks(&self, content: &Content) -> Vec<Value> {
        let mut blocks = Vec::new();
        // Providers reject a block of text that is empty.
        if !content.text.trim().is_empty() || content.attachments.is_empty() {
            blocks.push(json!({ "type": "text", "text": content.text }));
        }
        for attachment in &content.attachments {
            let Attachment { uri, content } = attachment;
            let link = |name: &str| json!({ "type": "resource_link", "uri": uri, "name": name });
            match content {
                Attached::Image { media_type, bytes } => {
                    blocks.push(json!({ "type": "image", "mimeType": media_type, "data": bytes }));
                }
                Attached::Text(bytes) if self.can.takes.files => {
                    let resource = json!({ "uri": uri, "text": String::from_utf8_lossy(&bytes.0) });
                    blocks.push(json!({ "type": "resource", "resource": resource }));
                }
                Attached::Text(_) => blocks.push(json!({ "type": "text", "text": attachment.to_text() })),
                // Some agents silently ignore such bytes. The link lets them open the file anyway.
                Attached::Binary { media_type, bytes } => {
                    let resource = json!({ "uri": uri, "mimeType": media_type, "blob": bytes });
                    blocks.extend([json!({ "type": "resource", "resource": resource }), link(uri)]);
                }
                Attached::Link(name) => blocks.push(link(name)),
            }
        }
        blocks
    }

    /// The keeper is about to write this input.
    pub fn writing(&mut self, input: u64, out: &mut Exchange) {
        if let Some(flight) = &mut self.prompt
            && flight.unwritten == Some(input)
        {
            flight.unwritten = None;
            self.stream.replaying = false;
            self.stream.ids.begin_turn();
            self.stream.end_message(out);
            self.wake.open_calls.clear();
        }
    }

    pub fn send_steer(&mut self, message: MessageId, content: &Content, out: &mut Exchange) {
        let params = json!({
            "sessionId": self.session,
            "prompt": self.blocks(content),
            "_meta": { "steering": { "idleBehavior": "promptRequired" } },
        });
        self.request("_session/steering", params, Awaited::Steer(message), out);
    }

    pub fn send_cancel(&mut self, out: &mut Exchange) {
        if let Some(flight) = &mut self.prompt {
            flight.cancelled = true;
        }
        let params = json!({ "sessionId": self.session });
        out.send(crate::base::json_rpc::notification("session/cancel", params));
    }

    /// A frame was too large to keep. Its ends show whether it was the response, which would then never come.
    pub fn oversize(&mut self, ends: &str, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        let error = Error::limit("the agent sent a frame larger than the limit of 64 MiB");
        let is_response = !ends.contains("\"method\"") && (ends.contains("\"result\"") || ends.contains("\"error\""));
        match self.written_prompt() {
            Some(_) if is_response => {
                self.awaited.retain(|_, purpose| !matches!(purpose, Awaited::Prompt));
                return self.prompt_ended(Err(error), &Value::Null, calls, out);
            }
            Some(flight) => {
                flight.failure = Some(error);
                self.send_cancel(out);
            }
            None => self.stray("(a frame larger than 64 MiB)", out),
        }
        Ok(())
    }

    pub fn prompt_ended(
        &mut self,
        result: Result<Value>,
        raw_error: &Value,
        calls: &dyn ToolCallStore,
        out: &mut Exchange,
    ) -> Result<()> {
        self.release_held(true, out);
        self.stream.end_message_start(out);
        self.report_tokens(result.as_ref().unwrap_or(&Value::Null), out);
        let Some(flight) = self.prompt.take() else { return Ok(()) };
        // If an agent counts tokens as each model request ends, words after the last count did not come from its model.
        let ends_in_foreign_words = flight.tokens.is_some() && flight.has_uncounted_words && !flight.is_answered;
        let may_hold_history = self.stream.load.as_ref().is_some_and(|load| !load.is_whole);
        let Flight { turn, cancelled, .. } = flight;
        if flight.doubted || ends_in_foreign_words || may_hold_history {
            out.report(Report::Doubted);
        }
        let ending = ending(flight, result).unwrap_or_else(|error| self.failed_or_limited(error, raw_error, out.now));
        if ending == Ending::Finished {
            self.stream.load = None;
        }
        if cancelled || ending != Ending::Finished {
            self.cancel_calls(calls, out)?;
        }
        out.report(Report::Ended { turn, ending });
        Ok(())
    }

    /// An answer that is not understood may still have been acted on, so the steer must not be sent again.
    pub fn steer_answered(message: MessageId, result: &Result<Value>, out: &mut Exchange) {
        let outcome = match result.as_ref().map(|result| result["outcome"].as_str()) {
            Ok(Some("injected")) => SteerOutcome::Taken,
            Ok(Some("promptRequired" | "failed")) | Err(_) => SteerOutcome::Declined,
            Ok(_) => SteerOutcome::OwnTurn,
        };
        out.report(Report::Steered { message, outcome });
    }
}

fn ending(flight: Flight, result: Result<Value>) -> Result<Ending> {
    let result = flight.failure.map_or(result, Err)?;
    let stop_reason = &result["stopReason"];
    let (code, why) = match stop_reason.as_str() {
        Some("cancelled") => return Ok(Ending::Cancelled),
        _ if flight.flagged => {
            let reason = if flight.last_words.trim().is_empty() { &flight.last_notice } else { &flight.last_words };
            let message = format!("the agent reported an error: {}", reason.trim());
            (Code::AgentError, message.trim_end_matches([':', ' ']).to_owned())
        }
        Some("end_turn") => return Ok(Ending::Finished),
        Some("refusal") => (Code::AgentRefused, "the agent refused (stop reason `refusal`)".into()),
        Some(limit @ ("max_tokens" | "max_turn_requests")) => {
            (Code::AgentCutOff, format!("the agent was cut off at `{limit}`"))
        }
        _ => (Code::AgentProtocol, format!("the agent ended its turn with the stop reason {stop_reason}")),
    };
    Err(Error::new(code, why))
}
