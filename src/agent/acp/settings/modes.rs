//! Choosing the agent's mode for a session's settings.

use std::collections::BTreeMap;

use crate::agent::acp::Connection;
use crate::api::wire::Policy;
use crate::base::error::{Code, Error, Result};
use crate::config;
use crate::core::session::protocol::{Exchange, Offer, Settings};

/// What agents call the mode in which they only plan.
pub const PLAN: &str = "plan";

const WIDEST_FIRST: [Policy; 4] = [Policy::All, Policy::Edits, Policy::Ask, Policy::ReadOnly];

impl Connection {
    pub fn mode_offer(&self) -> Option<&Offer> {
        self.offers.iter().find(|offer| offer.key == "mode")
    }

    /// `None` leaves the agent in the mode that it is in.
    pub fn mode_for(&self, settings: &Settings, out: &mut Exchange) -> Result<Option<String>> {
        let picked = settings.options.get("mode");
        let Some(offer) = self.mode_offer() else { return Ok(picked.cloned()) };
        match picked {
            None if settings.must_ask => Ok(Some(self.widest_asking_mode(offer, settings.policy)?)),
            None => self.mode_of_policy(offer, settings.policy),
            Some(picked) if settings.must_ask && offer.choices.contains(picked) && !self.is_known_to_ask(picked) => {
                let mode = self.widest_asking_mode(offer, settings.policy)?;
                let text = format!("deny rules would not hold in the mode `{picked}`, so the agent is in `{mode}`");
                out.note(None, text);
                Ok(Some(mode))
            }
            Some(picked) => Ok(Some(picked.clone())),
        }
    }

    /// The mode that a map gives for the policy, else the one that the agent opened in.
    fn mode_of_policy(&self, offer: &Offer, policy: Policy) -> Result<Option<String>> {
        if let Some(mode) = self.mapped_mode(offer, policy) {
            return Ok(Some(mode));
        }
        // An agent that is left in the mode that it starts in may never ask, so a harness's own mode must exist.
        if let Some(mode) = self.setup.modes.get(&policy) {
            let hint = "pick one with --mode, or set `modes` for the harness in config.toml";
            Offer::find(&self.offers, "mode", mode).map_err(|error| error.hint(hint))?;
        }
        Ok(offer.opened_with.clone().filter(|mode| *mode != offer.current))
    }

    /// The harness's own mode for the policy, else a built-in's that the agent has.
    fn mapped_mode(&self, offer: &Offer, policy: Policy) -> Option<String> {
        let is_offered = |mode: &&String| offer.choices.contains(mode);
        let mode_in = |modes: &BTreeMap<Policy, String>| modes.get(&policy).filter(is_offered).cloned();
        let known = &self.setup.known_modes;
        let wholly_offered = known.iter().find(|modes| modes.values().all(|mode| is_offered(&mode)));
        mode_in(&self.setup.modes).or(wholly_offered.and_then(mode_in)).or(known.iter().find_map(mode_in))
    }

    /// The mode of the widest policy, up to this one, in which no command runs unasked outside a sandbox.
    fn widest_asking_mode(&self, offer: &Offer, policy: Policy) -> Result<String> {
        let policies = WIDEST_FIRST.into_iter().filter(|narrower| *narrower <= policy);
        let mut mapped = policies.filter_map(|policy| self.mapped_mode(offer, policy));
        if let Some(mode) = mapped.find(|mode| self.is_known_to_ask(mode)) {
            return Ok(mode);
        }
        let why = format!(
            "the session has deny rules, but none of the agent's modes is known to ask before it runs a command: {}",
            offer.choices.join(", ")
        );
        let hint = "name one that does in config.toml, as the harness's `modes = { read-only = \"MODE\" }`";
        Err(Error::new(Code::SettingInvalid, why).hint(hint))
    }

    fn is_known_to_ask(&self, mode: &str) -> bool {
        let mut unasked = self.setup.unasked_modes.iter().chain(config::known_unasked_modes());
        if unasked.any(|unasked| unasked == mode) {
            return false;
        }
        let mut mapped = self.setup.known_modes.iter().chain([&self.setup.modes]).flat_map(BTreeMap::values);
        mode == PLAN || mapped.any(|mapped| mapped == mode)
    }
}
