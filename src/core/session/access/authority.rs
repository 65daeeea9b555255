//! Who is asking, and what they may do. This guards against accidents among one user's processes.
//! `confinement.rs` has the rules that also hold against attack.

use std::collections::BTreeMap;

use super::{Caller, Standing};
use crate::api::wire::{Claim, Policy, SessionId};
use crate::base::error::{Error, Result};
use crate::core::session::mail::Sender;
use crate::core::session::process::Agent;
use crate::core::session::protocol::{EFFORT, Offer};
use crate::core::session::settings::HarnessSettings;
use crate::core::session::{Core, Session, Step};

impl Session {
    pub fn require_own_agent(&self) -> Result<&Self> {
        if self.process.agent == Agent::External {
            return Err(Error::usage(format!("`{}` is external: lanemux runs no agent for it", self.name())));
        }
        Ok(self)
    }

    /// The policy that bounds what it may ask of others. Nothing bounds an agent that no lanemux runs.
    pub fn bounding_policy(&self) -> Option<Policy> {
        match &self.remote.visitor {
            Some(visitor) => visitor.policy,
            None => self.policy(),
        }
    }
}

impl Core {
    /// `inside` is the session whose process tree the command runs in, where the system can tell. The inner error is
    /// the name of an outside agent that has no session yet.
    pub fn identify(&self, inside: Option<SessionId>, claim: &Claim) -> Result<Result<Caller, String>> {
        let own = inside.and_then(|id| self.session(id).ok()).or_else(|| self.lookup(claim.session.as_ref()?));
        if let Some(own) = own {
            return match claim.from.as_deref().filter(|from| *from != own.name()) {
                Some(from) => Err(Error::not_permitted(format!("`{}` cannot speak as `{from}`", own.name()))
                    .hint("leave out --from and LANEMUX_FROM")),
                None => Ok(Ok(Caller::Agent(own.id))),
            };
        }
        // Nobody chose an implied name, so it must not take over a session that happens to have it.
        let implied =
            claim.implied.as_ref().map(|name| match self.lookup(name).and_then(|namesake| namesake.policy()) {
                Some(_) => format!("{}.outside", crate::base::text::head(name, 56)),
                None => name.clone(),
            });
        Ok(match claim.from.clone().or(claim.session.clone()).or(implied) {
            Some(name) => self.lookup(&name).map(|known| Caller::Agent(known.id)).ok_or(name),
            None => Ok(Caller::Person),
        })
    }

    pub fn standing(&self, caller: Caller, id: SessionId) -> Standing {
        match caller {
            Caller::Person => Standing::Person,
            Caller::Agent(agent) if self.ancestors(id).any(|ancestor| ancestor == agent) => Standing::Ancestor,
            Caller::Agent(_) => Standing::Peer,
        }
    }

    /// The widest policy that a caller may grant. The person, and agents that no lanemux runs, may grant any.
    pub fn reach(&self, caller: Caller) -> Policy {
        caller.session().and_then(|id| self.sessions.get(&id)?.bounding_policy()).unwrap_or(Policy::All)
    }

    pub fn name_of(&self, caller: Caller) -> &str {
        caller.session().and_then(|id| self.sessions.get(&id)).map_or("person", |session| session.name())
    }

    pub fn sender(&self, caller: Caller, to: SessionId) -> Option<Sender> {
        let ancestor = self.standing(caller, to) == Standing::Ancestor;
        caller.session().map(|id| Sender { id, name: self.name_of(caller).into(), ancestor })
    }

    pub fn require_person(&self, caller: Caller, doing: &str) -> Result<()> {
        if caller == Caller::Person {
            return Ok(());
        }
        let name = self.name_of(caller);
        Err(Error::not_permitted(format!("only the person may {doing}, and this command runs as the agent `{name}`")))
    }

    pub fn require_authority(&self, caller: Caller, id: SessionId, doing: &str) -> Result<()> {
        let name = self.session(id)?.name();
        if self.standing(caller, id) != Standing::Peer {
            return Ok(());
        }
        Err(self.lack_of_authority(caller, name, doing))
    }

    pub fn lack_of_authority(&self, caller: Caller, name: &str, doing: &str) -> Error {
        let asker = self.name_of(caller);
        Error::not_permitted(format!(
            "only the person or an ancestor may {doing} `{name}`, and this command runs as the agent `{asker}`"
        ))
    }

    /// An agent may stop the hub only if that stops nothing but itself and its descendants.
    pub fn require_may_stop_hub(&self, caller: Caller) -> Result<()> {
        let is_anothers = |session: &&Session| {
            session.run().is_some()
                && caller != Caller::Agent(session.id)
                && self.standing(caller, session.id) == Standing::Peer
        };
        match self.sessions().find(is_anothers) {
            Some(other) => self.require_person(caller, &format!("stop a hub that runs `{}`", other.name())),
            None => Ok(()),
        }
    }

    pub fn require_reach(&self, caller: Caller, needed: Policy, doing: &str) -> Result<()> {
        let reach = self.reach(caller);
        if needed <= reach {
            return Ok(());
        }
        let name = self.name_of(caller);
        Err(Error::not_permitted(format!("`{name}` has the policy `{reach}`, so it may not {doing}")))
    }

    /// A mode reaches as far as the narrowest policy that selects it. Any other option might reach anywhere.
    pub fn require_reach_for(
        &self,
        caller: Caller,
        options: &BTreeMap<String, String>,
        harness: &HarnessSettings,
        offers: &[Offer],
    ) -> Result<()> {
        for (key, value) in options {
            let needed = match &**key {
                "model" | EFFORT => Policy::ReadOnly,
                "mode" => harness.modes.iter().find(|(_, mode)| *mode == value).map_or(Policy::All, |(own, _)| *own),
                _ if offers.iter().any(|offer| offer.key == *key && offer.harmless) => Policy::ReadOnly,
                _ => Policy::All,
            };
            self.require_reach(caller, needed, &format!("set {key} to `{value}`"))?;
        }
        Ok(())
    }
}

/// Guards the commands that would disturb a review. During a review, an agent that started the reviewer may only
/// answer its requests or abandon the review.
pub fn require_authority_outside_review(step: &Step, caller: Caller, id: SessionId, doing: &str) -> Result<()> {
    step.core.require_authority(caller, id, doing)?;
    let session = step.get(id);
    if caller == Caller::Person || !session.is_reviewing(step.now) {
        return Ok(());
    }
    let name = session.name();
    Err(Error::not_permitted(format!("only the person may {doing} `{name}` while it is reviewing"))
        .hint(format!("lanemux harvest {name} --wait"))
        .for_review_box())
}
