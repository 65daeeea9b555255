//! The handshake with an agent, and the request that opens its session.

use serde_json::{Value, json};

use super::{Capabilities, Opening, Resumption};
use crate::agent::acp::{Awaited, Connection};
use crate::api::wire::Takes;
use crate::base::error::{Code, Error, Result};
use crate::core::session::protocol::{Exchange, Report};

/// Version 2 is not offered, since the agents that accept it cannot be steered under it.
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

    /// Takes the response to `initialize`.
    pub fn take_capabilities(&mut self, result: Result<Value>, out: &mut Exchange) -> Result<()> {
        let result = result.map_err(|error| during("initialize", error))?;
        let version = &result["protocolVersion"];
        if *version != PROTOCOL_VERSION {
            let why = format!("the agent speaks ACP version {version}, and lanemux speaks {PROTOCOL_VERSION}");
            return Err(Error::new(Code::AgentProtocol, why));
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
        self.sort_out_servers(agent["mcpCapabilities"]["http"] == true, out)?;
        out.report(Report::Takes(self.can.takes));
        if self.can.resume || self.can.load {
            out.report(Report::Resumable);
        }
        Ok(())
    }

    /// Opens a session in the way `best`, or else in the next best way that the agent supports.
    pub fn open_session(&mut self, best: Opening, out: &mut Exchange) {
        let has_context = self.setup.resume.is_some();
        let is_copy = has_context && self.setup.resume_as == Resumption::Copy;
        let opening = match best {
            Opening::Fork | Opening::Resume if is_copy && self.can.fork => Opening::Fork,
            _ if is_copy => Opening::New,
            Opening::Resume if has_context && self.can.resume => Opening::Resume,
            Opening::Resume | Opening::Load if has_context && self.can.load => Opening::Load,
            _ if self.setup.resume_as == Resumption::Adopted => return self.give_up_adoption(out),
            _ => Opening::New,
        };
        let params = self.opening_params(opening);
        self.stream.replaying = opening != Opening::New;
        self.stream.load = (opening == Opening::Load).then(Default::default);
        self.await_step(opening.method(), params, Awaited::Open(opening), out);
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
        let is_new = opening == Opening::New;
        let broken_protocol = |why| Report::Refused(Error::new(Code::AgentProtocol, why));
        self.stream.cost_before = if is_new { 0.0 } else { self.setup.cost_when_resumed };
        self.wake = Default::default();
        self.mode_watch = Default::default();
        let session = if is_new { result["sessionId"].as_str().map(String::from) } else { self.setup.resume.clone() };
        let Some(session) = session else {
            return out.report(broken_protocol("the agent's `session/new` gave no session id"));
        };
        if let Some(old) = self.session.replace(session.clone()).filter(|old| *old != session) {
            // A new session may count its messages from the start.
            self.stream.ids = Default::default();
            if self.can.close {
                self.request("session/close", json!({ "sessionId": old }), Awaited::Close, out);
            }
        }
        if let Some(load) = &mut self.stream.load {
            load.answered = true;
            out.report(Report::Replaying);
        }
        self.take_opening_offers(result, opening);
        match self.opening_settings.take() {
            Some(settings) => self.begin_applying(settings, Some(opening), out),
            None => out.report(broken_protocol("a session opened that nobody asked for")),
        }
    }
}

pub fn during(step: &str, error: Error) -> Error {
    Error { message: format!("{} (at {step})", error.message), ..error }
}
