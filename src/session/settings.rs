//! Changing a session's policy, model and other options.
//!
//! The core alone owns the settings, and each order that applies them carries them. A change becomes the session's when
//! its agent has confirmed it, so one that the agent refuses has granted nothing.

use std::collections::BTreeMap;

use super::protocol::{Offer, Order, Settings};
use super::run::{Phase, Transition};
use super::{Caller, Session, Step};
use crate::error::{Code, Error, Result};
use crate::wire::{Policy, SessionId};

impl Step<'_> {
    pub fn set(&mut self, caller: Caller, id: SessionId, changes: &BTreeMap<String, String>) -> Result<()> {
        self.require_authority_outside_review(caller, id, "change the settings of")?;
        let wanted = self.checked_settings(caller, self.agent_session(id)?, changes)?;
        let changes: Vec<_> = changes.iter().map(|(key, value)| format!("{key}={value}")).collect();
        self.note(id, format!("{} set {}", self.core.name_of(caller), changes.join(" ")))?;

        let now = self.now;
        let session = self.edit(id);
        session.error = None;
        let Some(run) = session.run_mut() else {
            session.settings = wanted;
            return Ok(());
        };
        run.transition = Some(Transition::Configuring { wanted: wanted.clone(), then_reset: false });
        // The agent's time to answer counts from now.
        if let Phase::Idle { since } = &mut run.phase {
            *since = now;
        }
        self.order(id, Order::Configure(wanted));
        self.apply_policy(id)
    }

    /// The session's settings with these changes, if the caller may make them and the agent offers them.
    fn checked_settings(
        &self,
        caller: Caller,
        session: &Session,
        changes: &BTreeMap<String, String>,
    ) -> Result<Settings> {
        let mut wanted = session.settings.clone();
        let mut options = changes.clone();
        if let Some(word) = options.remove("policy") {
            let policy: Policy = word.parse().map_err(|why| Error::new(Code::SettingInvalid, why))?;
            self.core.require_reach(caller, policy, &format!("give a session the policy `{policy}`"))?;
            wanted.policy = policy;
            // A mode that was chosen under the old policy might be wider than the new one.
            if wanted.options.remove("mode").is_some() && !options.contains_key("mode") {
                require_mode_to_return_to(session, policy)?;
            }
        }
        for (key, value) in &options {
            Offer::find(&session.offers, key, value)?;
        }
        self.core.require_reach_for(caller, &options, &session.harness, &session.offers)?;
        if session.is_changing() {
            let busy = format!("`{}` is still starting, or being changed", session.name());
            return Err(Error::new(Code::SessionBusy, busy).hint("try again"));
        }
        wanted.options.extend(options);
        Ok(wanted)
    }

    pub(super) fn settings_confirmed(&mut self, id: SessionId) -> Result<()> {
        let session = self.edit(id);
        if let Some(wanted) = session.run_mut().and_then(|run| run.end_configuring()) {
            session.settings = wanted;
            self.apply_policy(id)?;
        }
        Ok(())
    }

    /// Gives up the change of settings that is under way, if there is one.
    pub(super) fn settings_refused(&mut self, id: SessionId, error: Error) {
        let session = self.edit(id);
        if session.run_mut().and_then(|run| run.end_configuring()).is_some() {
            session.error = Some(error);
        }
    }
}

/// Without a mode for the policy, the agent goes back to the one that it opened in. Release 0.1.0 did not record that.
fn require_mode_to_return_to(session: &Session, policy: Policy) -> Result<()> {
    let has_opening_mode = session.offers.iter().any(|offer| offer.key == "mode" && offer.opened_with.is_some());
    if has_opening_mode || session.harness.modes.contains_key(&policy) {
        return Ok(());
    }
    let name = session.name();
    Err(Error::new(Code::SettingInvalid, format!("the mode of `{name}` was chosen by hand, and `{policy}` has none"))
        .hint(format!("name one too: lanemux set {name} policy={policy} mode=MODE")))
}
