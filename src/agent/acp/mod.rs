//! The client side of the Agent Client Protocol, version 1.
//!
//! A [`Connection`] is plain data with no I/O. It is stored with every change that it causes, so the next hub takes
//! the conversation up in mid-sentence. What agents send is read leniently: one odd field never costs a whole frame.

mod apply;
mod call;
mod commands;
mod drift;
mod form;
mod frame;
mod inheritance;
mod late;
mod limit;
mod login;
mod modes;
mod offers;
mod permission;
mod prompt;
mod question;
mod replay;
mod resume;
mod servers;
mod setup;
mod shell_output;
mod signs;
#[cfg(test)]
mod tests;
mod updates;
mod usage;
mod waiting;
mod wake;
mod words;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::agent::provider_limit::Reset;
use crate::api::wire::{Entry, McpServers, MessageId, Policy};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::config::Sign;
use crate::config::values::Pattern;
use crate::core::session::protocol::{Exchange, Offer, Order, Piece, Report, Settings};
use frame::Frame;
pub use servers::reveal_servers;
pub use updates::Tracked;

/// After this many lines that are not protocol, no more are logged until the next prompt.
const MAX_STRAY_LINES: u32 = 100;

/// What is fixed for the life of one agent process.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Setup {
    pub cwd: PathBuf,
    pub mcp_server: OwnServer,
    pub approval_forms: bool,
    /// The harness's own modes for the policies, if it has any, and then other agents' to fall back on.
    pub modes: BTreeMap<Policy, String>,
    pub known_modes: Vec<BTreeMap<Policy, String>>,
    pub login: Option<String>,
    /// The context to resume.
    pub resume: Option<String>,
    /// The agent's running total of its cost, if it resumes that context.
    #[serde(default)]
    pub cost_when_resumed: f64,
    /// The harness's signs, apart from those that the built-ins have.
    #[serde(default)]
    pub signs: Vec<Sign>,
    #[serde(default)]
    pub counts_last_request_only: bool,
    /// The agent may ask questions with forms under the policy `all` too.
    #[serde(default)]
    pub questions: bool,
    /// The harness's modes that run commands unasked, apart from those that the built-ins name.
    #[serde(default)]
    pub unasked_modes: Vec<String>,
    /// The directories that the session may work in besides `cwd`.
    #[serde(default)]
    pub added_directories: Vec<PathBuf>,
    #[serde(default)]
    pub auth_method: Option<String>,
    /// The agent's time zone, as a value for `TZ`.
    #[serde(default)]
    pub zone: Option<String>,
    /// The session cannot do without these.
    #[serde(default, skip_serializing_if = "McpServers::is_empty")]
    pub servers: McpServers,
    /// An editor gives all of its servers to every agent, so one of these that the agent cannot use is left out.
    #[serde(default, skip_serializing_if = "McpServers::is_empty")]
    pub editors_servers: McpServers,
    #[serde(default)]
    pub resume_as: Resumption,
    #[serde(default)]
    pub exit_line: Option<Pattern>,
}

/// What the context in [`Setup::resume`] is to the session.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Resumption {
    #[default]
    Own,
    /// The start fails if the agent does not know it.
    Adopted,
    /// It is another session's, so it must be copied, or else left alone.
    Copy,
}

impl Setup {
    /// Under `all` there may be nobody to answer, and a script would wait for ever.
    fn takes_questions(&self, policy: Policy) -> bool {
        self.questions || policy != Policy::All
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OwnServer {
    pub command: PathBuf,
    pub env: BTreeMap<String, String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Connection {
    setup: Setup,
    /// What the core ordered for the session that is being opened. It is taken when that has opened.
    #[serde(rename = "settings")]
    opening_settings: Option<Settings>,
    /// See [`Self::set_session_meta`].
    #[serde(skip)]
    session_meta: Option<Value>,
    offers: Vec<Offer>,
    can: setup::Capabilities,
    session: Option<String>,
    last_request: u64,
    /// Our requests that have no response yet.
    awaited: BTreeMap<u64, Purpose>,
    prompt: Option<prompt::Flight>,
    /// The agent's permission requests, by their JSON-RPC id.
    permissions: BTreeMap<String, waiting::Waiting>,
    stream: updates::Stream,
    stray_lines: u32,
    /// How often the agent has failed to resume the context for a reason that may pass.
    #[serde(default)]
    failed_resumes: u32,
    #[serde(default)]
    wake: wake::Wakefulness,
    /// A form that is no approval is put to someone. Otherwise it is declined.
    #[serde(default)]
    takes_questions: bool,
    #[serde(default)]
    mode_watch: drift::ModeWatch,
    /// The agent has said that its plan is spent until then.
    #[serde(default)]
    announced_reset: Option<Reset>,
}

#[derive(Debug, Serialize, Deserialize)]
enum Purpose {
    Initialize,
    /// The agent has refused to open a session in this way, for want of a login.
    Authenticate {
        opening: setup::Opening,
        refusal: Error,
    },
    Open(setup::Opening),
    Apply(apply::Applying),
    Close,
    /// For the error that says which conversations could be adopted.
    List,
    Prompt,
    Steer(MessageId),
}

/// Where tool calls are kept between updates. They can be large and many, so they are not part of the connection.
pub trait ToolCallStore {
    fn load(&self, id: &str) -> Result<Option<Tracked>>;
    fn save(&self, id: &str, call: &Tracked) -> Result<()>;
}

impl Connection {
    /// `offers` are those of the agent's last run, for a resume whose response names none.
    pub fn open(setup: Setup, settings: Settings, offers: Vec<Offer>, out: &mut Exchange) -> Self {
        let mut connection = Self {
            takes_questions: setup.takes_questions(settings.policy),
            mode_watch: Default::default(),
            setup,
            opening_settings: Some(settings),
            session_meta: None,
            offers,
            can: Default::default(),
            session: None,
            last_request: 0,
            awaited: BTreeMap::new(),
            prompt: None,
            permissions: BTreeMap::new(),
            stream: Default::default(),
            stray_lines: 0,
            failed_resumes: 0,
            announced_reset: None,
            wake: Default::default(),
        };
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
            Order::Prompt { turn, content, footer, nonce } => self.send_prompt(turn, content, footer, nonce, out),
            Order::Steer { message, content } => self.send_steer(message, &content, out),
            Order::Cancel => self.send_cancel(out),
            Order::Answer { request, choice } => self.answer_permission(&request, choice, out),
            Order::Reply { request, answers } => self.answer_question(&request, &answers, out),
            Order::Reset(settings) => {
                self.opening_settings = Some(settings);
                self.setup.resume_as = Resumption::Own;
                self.open_session(setup::Opening::New, out);
            }
            Order::ResumeAgain => self.open_session(setup::Opening::Resume, out),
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
                let turn = self.turn_in(Some(chunk.session_id));
                self.message_chunk(chunk.update.content.text, chunk.update.message_id, turn, &Value::Null, out);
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
            Frame::Request { id, method, params } if method == "session/request_permission" => {
                self.asked(&id, &params, calls, out)?;
            }
            Frame::Request { id, method, params } if method == "elicitation/create" => {
                self.shown_form(&id, &params, calls, out)?;
            }
            Frame::Request { id, method, .. } => {
                let error = json!({ "code": -32601, "message": format!("Method not found: {method}") });
                out.send(json!({ "jsonrpc": "2.0", "id": id, "error": error }).to_string());
            }
            Frame::Response { id, result } => {
                let raw_error = result.as_ref().err().cloned().unwrap_or_default();
                let result = result.map_err(|error| frame::failure(&error, self.setup.login.as_deref()));
                match id.as_u64().and_then(|id| self.awaited.remove(&id)) {
                    Some(Purpose::Initialize) => self.initialized(result, out),
                    Some(Purpose::Authenticate { opening, refusal }) => match result {
                        Ok(_) => self.open_session(opening, out),
                        Err(_) => out.report(Report::Refused(refusal)),
                    },
                    Some(Purpose::Open(opening)) => match result {
                        Ok(result) => self.opened(opening, &result, out),
                        Err(error) => self.failed_to_open(opening, raw_error["code"].as_i64(), error, out),
                    },
                    Some(Purpose::Apply(applying)) => self.applied(applying, result, out),
                    Some(Purpose::List) => self.refuse_adoption(result.ok().as_ref(), out),
                    Some(Purpose::Prompt) => self.prompt_ended(result, &raw_error, calls, out)?,
                    Some(Purpose::Steer(message)) => prompt::steer_answered(message, &result, out),
                    Some(Purpose::Close) | None => {}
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
            out.report(Report::Record(Piece::whole(self.turn(), Entry::Note { text })));
        }
    }

    /// Sends a request, and gives the number of the input that carries it.
    fn request(&mut self, method: &str, params: Value, purpose: Purpose, out: &mut Exchange) -> u64 {
        self.last_request += 1;
        self.awaited.insert(self.last_request, purpose);
        out.send(json!({ "jsonrpc": "2.0", "id": self.last_request, "method": method, "params": params }).to_string())
    }
}
