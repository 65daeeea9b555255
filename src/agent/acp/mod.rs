//! The client side of the Agent Client Protocol, version 1.
//!
//! A [`Connection`] is plain data with no I/O. It is stored with every change that it causes, so a new hub can
//! continue from any frame. What agents send is read leniently: one odd field never costs a whole frame.

mod call;
mod frame;
mod opening;
mod requests;
mod settings;
mod shell_output;
#[cfg(test)]
mod tests;
mod turn;

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::provider_limit::Reset;
use crate::api::wire::MessageId;
use crate::base::error::{Error, Result};
use crate::base::json_rpc::{self, Frame};
use crate::base::text;
use crate::core::session::protocol::{Exchange, Offer, Order, Report, Settings};
use opening::Opening;
pub use opening::servers::reveal_servers;
pub use opening::{OwnServer, Resumption, Setup};
pub use turn::{ToolCallStore, Tracked};

/// After this many lines that are not protocol, no more are logged until the next prompt.
const MAX_STRAY_LINES: u32 = 100;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Connection {
    setup: Setup,
    /// What the core ordered for the session that is being opened. It is taken when that has opened.
    #[serde(rename = "settings")]
    opening_settings: Option<Settings>,
    /// See [`Self::set_session_meta`].
    #[serde(skip)]
    session_meta: Option<Value>,
    offers: Vec<Offer>,
    can: opening::Capabilities,
    session: Option<String>,
    last_request: u64,
    /// Our requests that have no response yet.
    awaited: BTreeMap<u64, Awaited>,
    prompt: Option<turn::Flight>,
    /// The agent's permission requests, by their JSON-RPC id.
    permissions: BTreeMap<String, requests::Waiting>,
    stream: turn::Stream,
    stray_lines: u32,
    /// How often the agent has failed to resume the context for a reason that may pass.
    #[serde(default)]
    failed_resumes: u32,
    #[serde(default)]
    wake: turn::Wakefulness,
    /// Whether a form with questions is passed on for an answer. If not, it is declined.
    #[serde(default)]
    takes_questions: bool,
    #[serde(default)]
    mode_watch: settings::ModeWatch,
    /// When the usage limit resets, if the agent has said that the limit is reached.
    announced_reset: Option<Reset>,
}

/// What one of our requests has asked for.
#[derive(Debug, Serialize, Deserialize)]
enum Awaited {
    Initialize,
    /// A login, after the agent refused this `opening` without one.
    Authenticate {
        opening: Opening,
        refusal: Error,
    },
    Open(Opening),
    Apply(settings::Applying),
    Close,
    /// The agent's conversations, for an error that lists those which could be adopted.
    List,
    Prompt,
    Steer(MessageId),
}

impl Connection {
    /// `offers` are those of the agent's last run, for a resume whose response names none.
    pub fn open(setup: Setup, settings: Settings, offers: Vec<Offer>, out: &mut Exchange) -> Self {
        let takes_questions = setup.takes_questions(settings.policy);
        let mut connection =
            Self { setup, opening_settings: Some(settings), offers, takes_questions, ..Self::default() };
        connection.initialize(out);
        connection
    }

    pub fn is_opening_session(&self) -> bool {
        self.opening_settings.is_some()
    }

    /// Gives the `_meta` for the requests that open a session. It can hold a thousand rules, so it is not stored with the
    /// connection, and must be given again before a reset, and before each call while a session is being opened.
    pub fn set_session_meta(&mut self, meta: Option<Value>) {
        self.session_meta = meta;
    }

    pub fn order(&mut self, order: Order, out: &mut Exchange) {
        match order {
            Order::Prompt { turn, mut content, footer, nonce } => {
                content.text.extend(footer.map(|footer| format!("\n\n{footer}")));
                self.send_prompt(turn, &content, nonce, out);
            }
            Order::Steer { message, content } => self.send_steer(message, &content, out),
            Order::Cancel => self.send_cancel(out),
            Order::Answer { request, choice } => self.answer_permission(&request, choice, out),
            Order::Reply { request, answers } => self.answer_question(&request, &answers, out),
            Order::Reset(settings) => {
                self.opening_settings = Some(settings);
                self.setup.resume_as = Resumption::Own;
                self.open_session(Opening::New, out);
            }
            Order::ResumeAgain => self.open_session(Opening::Resume, out),
            Order::Configure(settings) => self.begin_applying(settings, None, out),
            Order::Kill => {}
        }
    }

    /// Takes whole lines of the agent's output.
    pub fn read(&mut self, lines: &[u8], calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        let text = match str::from_utf8(lines) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => String::from_utf8_lossy(lines),
        };
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            if let Some(chunk) = frame::reply_chunk(line) {
                self.flush_calls(calls, out)?;
                let origin = turn::Origin { id: chunk.update.message_id, turn: self.turn_in(Some(chunk.session_id)) };
                self.message_chunk(chunk.update.content.text, origin, &Value::Null, out);
                continue;
            }
            match frame::parse(line) {
                Some(Frame::Notification { method, params }) if method == "session/update" => {
                    self.update(&params, calls, out)?;
                    self.follow_signs(&method, &params, calls, out)?;
                }
                Some(frame) => {
                    self.flush_calls(calls, out)?;
                    if let Frame::Notification { method, params } | Frame::Request { method, params, .. } = &frame {
                        self.follow_signs(method, params, calls, out)?;
                    }
                    self.dispatch(frame, calls, out)?;
                }
                None => self.stray(line, out),
            }
        }
        self.flush_calls(calls, out)?;
        self.report_wake(out);
        Ok(())
    }

    fn dispatch(&mut self, frame: Frame, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        match frame {
            Frame::Notification { method, params } if method == "$/cancel_request" => {
                self.withdrawn(&params["requestId"], out)
            }
            Frame::Notification { .. } => {}
            Frame::Request { id, method, params } => match method.as_str() {
                "session/request_permission" => self.asked(&id, &params, calls, out)?,
                "elicitation/create" => self.shown_form(&id, &params, calls, out)?,
                _ => {
                    let message = format!("Method not found: {method}");
                    let error = json!({ "code": json_rpc::METHOD_NOT_FOUND, "message": message });
                    out.send(json_rpc::error_response(&id, error));
                }
            },
            Frame::Response { id, result } => {
                let raw_error = result.as_ref().err().cloned().unwrap_or_default();
                let result = result.map_err(|error| frame::failure(&error, self.setup.login.as_deref()));
                match id.as_u64().and_then(|id| self.awaited.remove(&id)) {
                    Some(Awaited::Initialize) => match self.take_capabilities(result, out) {
                        Ok(()) => self.open_session(Opening::Resume, out),
                        Err(error) => out.report(Report::Refused(error)),
                    },
                    Some(Awaited::Authenticate { opening, refusal }) => match result {
                        Ok(_) => self.open_session(opening, out),
                        Err(_) => out.report(Report::Refused(refusal)),
                    },
                    Some(Awaited::Open(opening)) => match result {
                        Ok(result) => self.opened(opening, &result, out),
                        Err(error) => self.failed_to_open(opening, raw_error["code"].as_i64(), error, out),
                    },
                    Some(Awaited::Apply(applying)) => self.applied(applying, result, out),
                    Some(Awaited::List) => self.refuse_adoption(result.ok().as_ref(), out),
                    Some(Awaited::Prompt) => self.prompt_ended(result, &raw_error, calls, out)?,
                    Some(Awaited::Steer(message)) => Self::steer_answered(message, &result, out),
                    Some(Awaited::Close) | None => {}
                }
            }
        }
        Ok(())
    }

    /// The agent is gone, so none of its tool calls will finish.
    pub fn closed(&mut self, calls: &dyn ToolCallStore, out: &mut Exchange) -> Result<()> {
        self.release_held(false, out);
        self.stream.end_message_start(out);
        self.report_tokens(&Value::Null, out);
        self.cancel_calls(calls, out)
    }

    fn stray(&mut self, line: &str, out: &mut Exchange) {
        self.stray_lines = self.stray_lines.saturating_add(1);
        if self.stray_lines <= MAX_STRAY_LINES {
            let text = format!("the agent printed something that is not protocol: {}", text::clip(line, 512));
            out.note(self.turn(), text);
        }
    }

    /// Sends a request, and tells the core that the session waits for its answer.
    fn await_step(&mut self, method: &str, params: Value, awaited: Awaited, out: &mut Exchange) {
        out.report(Report::Awaiting(format!("its answer to `{method}`")));
        self.request(method, params, awaited, out);
    }

    /// Sends a request, and gives the number of the input that carries it.
    fn request(&mut self, method: &str, params: Value, awaited: Awaited, out: &mut Exchange) -> u64 {
        self.last_request += 1;
        self.awaited.insert(self.last_request, awaited);
        out.send(json_rpc::request(self.last_request, method, params))
    }
}
