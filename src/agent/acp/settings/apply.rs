//! Applying settings to a session. They go one at a time, since the choice of a model can change what else is offered.

use serde_json::{Value, json};

use super::Applying;
use super::modes::PLAN;
use crate::agent::acp::opening::Opening;
use crate::agent::acp::opening::handshake::during;
use crate::agent::acp::{Awaited, Connection};
use crate::base::error::{Error, Result};
use crate::core::session::protocol::{EFFORT, Exchange, Offer, Report, Settings};

impl Connection {
    pub fn begin_applying(&mut self, settings: Settings, opening: Option<Opening>, out: &mut Exchange) {
        let mut wanted = settings.options.clone();
        match self.mode_for(&settings, out) {
            Ok(mode) => wanted.extend(mode.map(|mode| ("mode".into(), mode))),
            Err(error) => return out.report(Report::Refused(error)),
        }
        // The model goes first. The mode goes last, so that a wider one is never in force for a change that then fails.
        let mut left: Vec<_> = wanted.into_iter().collect();
        left.sort_by_key(|(key, _)| (key != "mode", key == "model", key == EFFORT));
        self.apply_next(Applying { left, opening, undo: Vec::new(), refusal: None, settings: Some(settings) }, out);
    }

    fn apply_next(&mut self, mut applying: Applying, out: &mut Exchange) {
        while let Some((key, value)) = applying.left.last_mut() {
            let offer = match Offer::find(&self.offers, key, value) {
                Ok(offer) => offer,
                Err(error) => return self.give_up(applying, error, out),
            };
            key.clone_from(&offer.key);
            let trusts_current = match applying.opening {
                // Some agents forget their settings on a resume, whatever they say of them.
                Some(opening) => opening == Opening::New,
                // An agent may have changed its mode without saying so.
                None => key != "mode",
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
            return self.await_step(method, params, Awaited::Apply(applying), out);
        }

        if let Some(settings) = applying.settings
            && applying.refusal.is_none()
        {
            self.takes_questions = self.setup.takes_questions(settings.policy);
            let planning = settings.options.into_iter().filter(|(_, value)| value == PLAN);
            self.mode_watch.planning = planning.map(|(key, _)| key).collect();
            self.mode_watch.mode = self.mode_offer().map(|offer| offer.current.clone());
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

    pub fn applied(&mut self, mut applying: Applying, result: Result<Value>, out: &mut Exchange) {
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
