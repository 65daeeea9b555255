//! From a process that has just started to one that can be prompted: the handshake, and a session.

use serde_json::{Value, json};

use super::{Capabilities, Opening, Resumption};
use crate::agent::acp::{Awaited, Connection};
use crate::api::wire::Takes;
use crate::base::error::{Code, Error, Result};
use crate::core::session::protocol::{Exchange, Report};

/// Agents that accept version 2 lose steering with it.
const PROTOCOL_VERSION: u64 = 1;

impl Connection {
    pub fn initialize(&mut self, out: &mut Exchange) {
        let mut capabilities = json!({ "session": { "notices": {} }, "_meta": { "terminal_output": true } });
        if self.takes_questions || self.setup.approval_forms {
            capabilities["elicitation"] = json!({ "form": {} });
        }
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": capabilities,
            "clientInfo": { "name": "lanemux", "version": env!("CARGO_PKG_VERSION") },
        });
        self.await_step("initialize", params, Awaited::Initialize, out);
    }

    pub(in crate::agent::acp) fn await_step(
        &mut self,
        method: &str,
        params: Value,
        purpose: Awaited,
        out: &mut Exchange,
    ) {
        out.report(Report::Awaiting(format!("its answer to `{method}`")));
        self.request(method, params, purpose, out);
    }

    pub fn initialized(&mut self, result: Result<Value>, out: &mut Exchange) {
        let result = match result {
            Ok(result) => result,
            Err(error) => return out.report(Report::Refused(during("initialize", error))),
        };
        let version = &result["protocolVersion"];
        if *version != PROTOCOL_VERSION {
            let why = format!("the agent speaks ACP version {version}, and lanemux speaks {PROTOCOL_VERSION}");
            return out.report(Report::Refused(Error::new(Code::AgentProtocol, why)));
        }
        let agent = &result["agentCapabilities"];
        let has = |name: &str| !matches!(agent["sessionCapabilities"][name], Value::Null | Value::Bool(false));
        self.can = Capabilities {
            steer: result["_meta"]["steering"]["supported"] == true,
            resume: has("resume"),
            load: agent["loadSession"] == true,
            close: has("close"),
            add_directories: has("additionalDirectories"),
            fork: has("fork"),
            list: has("list"),
            takes: Takes {
                images: agent["promptCapabilities"]["image"] == true,
                files: agent["promptCapabilities"]["embeddedContext"] == true,
            },
            login_method: self.silent_login_method(&result["authMethods"]),
        };
        if let Err(error) = self.sort_out_servers(agent["mcpCapabilities"]["http"] == true, out) {
            return out.report(Report::Refused(error));
        }
        out.report(Report::Takes(self.can.takes));
        if self.can.resume || self.can.load {
            out.report(Report::Resumable);
        }
        self.open_session(Opening::Resume, out);
    }

    /// Opens a session in the way `best`, or else in the next best way that the agent supports.
    pub fn open_session(&mut self, best: Opening, out: &mut Exchange) {
        let is_copy = self.setup.resume_as == Resumption::Copy && self.setup.resume.is_some();
        let (opening, method) = match best {
            Opening::Fork | Opening::Resume if is_copy && self.can.fork => (Opening::Fork, "session/fork"),
            _ if is_copy => (Opening::New, "session/new"),
            Opening::Resume if self.can.resume && self.setup.resume.is_some() => (Opening::Resume, "session/resume"),
            Opening::Resume | Opening::Load if self.can.load && self.setup.resume.is_some() => {
                (Opening::Load, "session/load")
            }
            _ if self.setup.resume_as == Resumption::Adopted => return self.give_up_adoption(out),
            _ => (Opening::New, "session/new"),
        };
        let params = self.opening_params(opening);
        self.stream.replaying = opening != Opening::New;
        self.stream.load = (opening == Opening::Load).then(Default::default);
        self.await_step(method, params, Awaited::Open(opening), out);
    }

    fn opening_params(&self, opening: Opening) -> Value {
        let mut params = json!({ "cwd": self.setup.cwd.to_string_lossy(), "mcpServers": self.server_list() });
        if let Some(meta) = &self.session_meta {
            params["_meta"] = meta.clone();
        }
        if self.can.add_directories && !self.setup.added_directories.is_empty() {
            let directories = self.setup.added_directories.iter().map(|directory| directory.to_string_lossy());
            params["additionalDirectories"] = directories.collect();
        }
        if opening != Opening::New {
            params["sessionId"] = json!(self.setup.resume);
        }
        params
    }

    pub fn opened(&mut self, opening: Opening, result: &Value, out: &mut Exchange) {
        if opening == Opening::Fork {
            return self.forked(result, out);
        }
        self.stream.cost_before = if opening == Opening::New { 0.0 } else { self.setup.cost_when_resumed };
        self.wake = Default::default();
        self.mode_watch = Default::default();
        let session = if opening == Opening::New {
            result["sessionId"].as_str().map(String::from)
        } else {
            self.setup.resume.clone()
        };
        let Some(session) = session else {
            let error = Error::new(Code::AgentProtocol, "the agent's `session/new` gave no session id");
            return out.report(Report::Refused(error));
        };
        let previous = self.session.replace(session.clone());
        if let Some(old) = previous
            && old != session
        {
            // A new session may count its messages from the start.
            self.stream.ids = Default::default();
            if self.can.close {
                self.request("session/close", json!({ "sessionId": old }), Awaited::Close, out);
            }
        }
        self.loaded(out);
        self.take_opening_offers(result, opening);
        match self.opening_settings.take() {
            Some(settings) => self.begin_applying(settings, Some(opening), out),
            None => {
                out.report(Report::Refused(Error::new(Code::AgentProtocol, "a session opened that nobody asked for")))
            }
        }
    }
}

pub fn during(step: &str, error: Error) -> Error {
    Error { message: format!("{} (at {step})", error.message), ..error }
}
