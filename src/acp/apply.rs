//! Applying settings to a session. They go one at a time, since the choice of a model can change what else is offered.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::setup::{Opening, during};
use super::{Connection, Purpose};
use crate::error::{Error, Result};
use crate::session::protocol::{Exchange, Offer, Report, Settings};
use crate::wire::Policy;

#[derive(Debug, Serialize, Deserialize)]
pub struct Applying {
    /// Keys and values. The last is next, or in flight.
    left: Vec<(String, String)>,
    /// `None` for a change to a session that is already open.
    opening: Option<Opening>,
    /// The earlier values of what has been changed so far.
    #[serde(default)]
    undo: Vec<(String, String)>,
    /// The agent has refused a setting, and `left` now puts the others back.
    #[serde(default)]
    refusal: Option<Error>,
}

impl Connection {
    pub(super) fn begin_applying(&mut self, settings: Settings, opening: Option<Opening>, out: &mut Exchange) {
        let mut wanted = settings.options;
        if !wanted.contains_key("mode") {
            match self.mode_for(settings.policy) {
                Ok(Some(mode)) => {
                    wanted.insert("mode".into(), mode);
                }
                Ok(None) => {}
                Err(error) => return out.report(Report::Refused(error)),
            }
        }
        // The model goes first. The mode goes last, so that a wider one is never in force for a change that then fails.
        let mut left: Vec<_> = wanted.into_iter().collect();
        left.sort_by_key(|(key, _)| (key != "mode", key == "model"));
        self.apply_next(Applying { left, opening, undo: Vec::new(), refusal: None }, out);
    }

    /// The harness's own mode for the policy, else a built-in's that the agent has, else the one that it opened in.
    fn mode_for(&self, policy: Policy) -> Result<Option<String>> {
        let Some(offer) = self.offers.iter().find(|offer| offer.key == "mode") else { return Ok(None) };
        let is_offered = |mode: &&String| offer.choices.contains(mode);
        let mode_in = |modes: &BTreeMap<Policy, String>| modes.get(&policy).filter(is_offered).cloned();
        let known = &self.setup.known_modes;
        let wholly_offered = known.iter().find(|modes| modes.values().all(|mode| is_offered(&mode)));
        let found = mode_in(&self.setup.modes).or(wholly_offered.and_then(mode_in)).or(known.iter().find_map(mode_in));
        if found.is_some() {
            return Ok(found);
        }
        // An agent that is left in the mode that it starts in may never ask, so a harness's own mode must exist.
        if let Some(mode) = self.setup.modes.get(&policy) {
            let hint = "pick one with --mode, or set `modes` for the harness in config.toml";
            Offer::find(&self.offers, "mode", mode).map_err(|error| error.hint(hint))?;
        }
        Ok(offer.opened_with.clone().filter(|mode| *mode != offer.current))
    }

    fn apply_next(&mut self, mut applying: Applying, out: &mut Exchange) {
        // Some agents forget their settings on a resume, whatever they say of them.
        let trusts_current = applying.opening.is_none_or(|opening| opening == Opening::New);
        while let Some((key, value)) = applying.left.last() {
            let offer = match Offer::find(&self.offers, key, value) {
                Ok(offer) => offer,
                Err(error) => return self.give_up(applying, error, out),
            };
            if trusts_current && offer.current == *value {
                applying.left.pop();
                continue;
            }
            let (method, mut params) = match &offer.id {
                Some(id) => ("session/set_config_option", json!({ "configId": id, "value": value })),
                None if key == "mode" => ("session/set_mode", json!({ "modeId": value })),
                None => ("session/set_model", json!({ "modelId": value })),
            };
            params["sessionId"] = json!(self.session);
            return self.await_step(method, params, Purpose::Apply(applying), out);
        }

        out.report(Report::Offers(self.offers.clone()));
        match (applying.refusal, applying.opening, self.session.clone()) {
            (Some(refusal), ..) => out.report(Report::Refused(refusal)),
            (None, Some(opening), Some(session)) => {
                out.report(Report::Context(session));
                out.report(Report::Ready { steers: self.can.steer, resumed: opening != Opening::New });
            }
            (None, ..) => out.report(Report::Configured),
        }
    }

    pub(super) fn applied(&mut self, mut applying: Applying, result: Result<Value>, out: &mut Exchange) {
        let (key, value) = applying.left.last().cloned().unwrap_or_default();
        let result = match result {
            Ok(result) => result,
            Err(error) => return self.give_up(applying, during(&format!("setting {key} to `{value}`"), error), out),
        };
        applying.left.pop();
        if let Some(offer) = self.offers.iter().find(|offer| offer.key == key) {
            applying.undo.insert(0, (key.clone(), offer.current.clone()));
        }
        self.note_current(&key, &value);
        self.note_offers(&result);
        self.apply_next(applying, out);
    }

    /// Puts back what has been changed in an open session, and then reports the error. A value that cannot be put back
    /// is passed over.
    fn give_up(&mut self, mut applying: Applying, error: Error, out: &mut Exchange) {
        if applying.refusal.is_some() {
            applying.left.pop();
        } else {
            applying.refusal = Some(error);
            applying.left = if applying.opening.is_none() { std::mem::take(&mut applying.undo) } else { Vec::new() };
        }
        self.apply_next(applying, out);
    }
}
