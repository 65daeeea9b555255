//! From a process that has just started to one that can be prompted: the handshake, a session, and its settings.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Connection, Purpose};
use crate::error::{Code, Error, Result};
use crate::session::protocol::{Exchange, Offer, Report, Settings};
use crate::wire::Policy;

/// Agents that accept version 2 lose steering with it.
const PROTOCOL_VERSION: u64 = 1;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Capabilities {
    steer: bool,
    resume: bool,
    pub load: bool,
    close: bool,
}

/// The ways to get a session, from the best to the last resort.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Opening {
    Resume,
    Load,
    New,
}

/// Settings go one at a time, since the choice of a model can change what else is offered.
#[derive(Debug, Serialize, Deserialize)]
pub struct Applying {
    /// The last is next, or in flight.
    left: Vec<(String, String)>,
    /// `None` for a change to a session that is already open.
    opening: Option<Opening>,
}

impl Connection {
    pub(super) fn initialize(&mut self, out: &mut Exchange) {
        let mut capabilities = json!({ "session": { "notices": {} }, "_meta": { "terminal_output": true } });
        // Other agents would take this as leave to put questions that nobody is there to answer.
        if self.setup.approval_forms {
            capabilities["elicitation"] = json!({ "form": {} });
        }
        let params = json!({
            "protocolVersion": PROTOCOL_VERSION,
            "clientCapabilities": capabilities,
            "clientInfo": { "name": "lanemux", "version": env!("CARGO_PKG_VERSION") },
        });
        self.await_step("initialize", params, Purpose::Initialize, out);
    }

    fn await_step(&mut self, method: &str, params: Value, purpose: Purpose, out: &mut Exchange) {
        out.report(Report::Awaiting(format!("its answer to `{method}`")));
        self.request(method, params, purpose, out);
    }

    pub(super) fn initialized(&mut self, result: Result<Value>, out: &mut Exchange) {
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
        };
        self.open_session(Opening::Resume, out);
    }

    /// Uses `best`, or the next way that the agent has.
    pub(super) fn open_session(&mut self, best: Opening, out: &mut Exchange) {
        let (opening, method) = match best {
            Opening::Resume if self.can.resume && self.setup.resume.is_some() => (Opening::Resume, "session/resume"),
            Opening::Resume | Opening::Load if self.can.load && self.setup.resume.is_some() => {
                (Opening::Load, "session/load")
            }
            _ => (Opening::New, "session/new"),
        };
        let server = &self.setup.mcp_server;
        let env: Vec<_> = server.env.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
        let server =
            json!({ "name": "lanemux", "command": server.command.to_string_lossy(), "args": ["mcp"], "env": env });
        let mut params = json!({ "cwd": self.setup.cwd.to_string_lossy(), "mcpServers": [server] });
        if let Some(meta) = &self.setup.session_meta {
            params["_meta"] = meta.clone();
        }
        if opening != Opening::New {
            params["sessionId"] = json!(self.setup.resume);
        }
        self.stream.replaying = opening != Opening::New;
        self.stream.load = (opening == Opening::Load).then(Default::default);
        self.await_step(method, params, Purpose::Open(opening), out);
    }

    pub(super) fn opened(&mut self, opening: Opening, result: &Value, out: &mut Exchange) {
        self.stream.cost_before = if opening == Opening::New { 0.0 } else { self.setup.cost_when_resumed };
        self.wake = Default::default();
        let session = if opening == Opening::New {
            result["sessionId"].as_str().map(String::from)
        } else {
            self.setup.resume.clone()
        };
        let Some(session) = session else {
            return out.report(Report::Refused(Error::new(
                Code::AgentProtocol,
                "the agent's `session/new` gave no session id",
            )));
        };
        if let Some(old) = self.session.replace(session.clone()).filter(|old| *old != session) {
            // A new session may count its messages from the start.
            self.stream.ids = Default::default();
            if self.can.close {
                self.request("session/close", json!({ "sessionId": old }), Purpose::Close, out);
            }
        }
        self.loaded(out);
        let offers = offers(result);
        if opening == Opening::New || !offers.is_empty() {
            self.offers = offers;
        }
        self.begin_applying(Some(opening), out);
    }

    pub(super) fn configure(&mut self, settings: Settings, out: &mut Exchange) {
        self.settings = settings;
        self.begin_applying(None, out);
    }

    fn begin_applying(&mut self, opening: Option<Opening>, out: &mut Exchange) {
        let mut wanted = self.settings.options.clone();
        if !wanted.contains_key("mode") {
            match self.mode_for_policy() {
                Ok(mode) => wanted.extend(mode.map(|mode| ("mode".into(), mode))),
                Err(error) => return out.report(Report::Refused(error)),
            }
        }
        let mut left: Vec<_> = wanted.into_iter().collect();
        left.sort_by_key(|(key, _)| key == "model");
        self.apply_next(Applying { left, opening }, out);
    }

    /// An agent left in the mode that it starts in may never ask, so a harness's own mode must exist.
    fn mode_for_policy(&self) -> Result<Option<String>> {
        let (policy, own) = (self.settings.policy, &self.setup.modes);
        let Some(offer) = self.offers.iter().find(|offer| offer.key == "mode") else { return Ok(None) };
        let mode_in =
            |modes: &BTreeMap<Policy, String>| modes.get(&policy).filter(|mode| offer.choices.contains(mode)).cloned();
        let fits = |modes: &&BTreeMap<Policy, String>| modes.values().all(|mode| offer.choices.contains(mode));
        let known = &self.setup.known_modes;
        let found = mode_in(own)
            .or_else(|| known.iter().find(fits).and_then(mode_in))
            .or_else(|| known.iter().find_map(mode_in));
        match own.get(&policy) {
            Some(mode) if found.is_none() => Offer::find(&self.offers, "mode", mode)
                .map(|_| None)
                .map_err(|error| error.hint("pick one with --mode, or set `modes` for the harness in config.toml")),
            _ => Ok(found),
        }
    }

    fn apply_next(&mut self, mut applying: Applying, out: &mut Exchange) {
        // Some agents forget their settings on a resume, whatever they say of them.
        let trusted = applying.opening.is_none_or(|opening| opening == Opening::New);
        while let Some((key, value)) = applying.left.last() {
            let offer = match Offer::find(&self.offers, key, value) {
                Ok(offer) if trusted && offer.current == *value => {
                    applying.left.pop();
                    continue;
                }
                Ok(offer) => offer,
                Err(error) => return out.report(Report::Refused(error)),
            };
            let (method, mut params) = match &offer.id {
                Some(id) => ("session/set_config_option", json!({ "configId": id, "value": value })),
                None if key == "mode" => ("session/set_mode", json!({ "modeId": value })),
                None => ("session/set_model", json!({ "modelId": value })),
            };
            params["sessionId"] = json!(self.session);
            return self.await_step(method, params, Purpose::Apply(applying), out);
        }
        out.report(Report::Offers(self.offers.clone()));
        match applying.opening.zip(self.session.clone()) {
            Some((opening, session)) => {
                out.report(Report::Context(session));
                out.report(Report::Ready { steers: self.can.steer, resumed: opening != Opening::New });
            }
            None => out.report(Report::Configured),
        }
    }

    pub(super) fn applied(&mut self, mut applying: Applying, result: Result<Value>, out: &mut Exchange) {
        let (key, value) = applying.left.pop().unwrap_or_default();
        match result {
            Ok(result) => {
                self.note_current(&key, &value);
                self.note_offers(&result);
                self.apply_next(applying, out);
            }
            Err(error) => {
                out.report(Report::Offers(self.offers.clone()));
                out.report(Report::Refused(during(&format!("setting {key} to `{value}`"), error)));
            }
        }
    }

    pub(super) fn note_current(&mut self, key: &str, value: &str) {
        self.offers.iter_mut().filter(|offer| offer.key == key).for_each(|offer| offer.current = value.into());
    }

    /// Takes in a new list of config options, if this holds one.
    pub(super) fn note_offers(&mut self, holder: &Value) {
        let newer = offers(holder);
        if !newer.is_empty() {
            self.offers.retain(|old| old.id.is_none() && newer.iter().all(|new| new.key != old.key));
            self.offers.extend(newer);
        }
    }
}

pub(super) fn during(step: &str, error: Error) -> Error {
    Error { message: format!("{} (at {step})", error.message), ..error }
}

/// The agent's config options, then its older `modes` and `models` where no option stands for them.
fn offers(result: &Value) -> Vec<Offer> {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let words =
        |list: Vec<Value>, key: &str| list.iter().filter_map(|item| item[key].as_str().map(String::from)).collect();
    let options = items(&result["configOptions"]);
    let mut offers: Vec<Offer> = Vec::new();
    for option in &options {
        let (Some(id), Some(current)) = (option["id"].as_str(), option["currentValue"].as_str()) else { continue };
        let category = option["category"].as_str().unwrap_or(id);
        let taken =
            options.iter().any(|other| other["id"] == category) || offers.iter().any(|offer| offer.key == category);
        let ungrouped = items(&option["options"]).into_iter().flat_map(|choice| match choice.get("options") {
            Some(group) => items(group),
            None => vec![choice],
        });
        offers.push(Offer {
            key: if matches!(category, "mode" | "model") && !taken { category } else { id }.into(),
            current: current.into(),
            choices: words(ungrouped.collect(), "value"),
            harmless: matches!(category, "model" | "thought_level"),
            id: Some(id.into()),
        });
    }
    for (key, holder, current, list, id) in [
        ("mode", &result["modes"], "currentModeId", "availableModes", "id"),
        ("model", &result["models"], "currentModelId", "availableModels", "modelId"),
    ] {
        if let Some(current) = holder[current].as_str().filter(|_| offers.iter().all(|offer| offer.key != key)) {
            let choices = words(items(&holder[list]), id);
            offers.push(Offer {
                key: key.into(),
                current: current.into(),
                choices,
                harmless: key == "model",
                id: None,
            });
        }
    }
    offers
}
