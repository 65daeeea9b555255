//! Changing a session that exists: its tags, its settings, and its context.

use std::collections::BTreeMap;
use std::time::Duration;

use super::protocol::{Offer, Order};
use super::state::{Agent, Cancel, Context, Phase, Tag};
use super::{Caller, Step};
use crate::error::{Code, Error, Result};
use crate::wire::{EventKind, Policy, SessionId};

const MAX_TAGS: usize = 256;
const MAX_KEY_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;

impl Step<'_> {
    pub fn tag(
        &mut self,
        caller: Caller,
        id: SessionId,
        (set, ttl): (&BTreeMap<String, String>, Option<Duration>),
        remove: &[String],
    ) -> Result<()> {
        self.require_authority_outside_review(caller, id, "tag")?;
        self.edit(id).tags.retain(|key, _| !remove.contains(key));
        self.set_tags(id, set, ttl)?;
        self.emit(id, EventKind::Tagged, None).map(drop)
    }

    pub(super) fn set_tags(
        &mut self,
        id: SessionId,
        set: &BTreeMap<String, String>,
        ttl: Option<Duration>,
    ) -> Result<()> {
        let expires = ttl.map(|ttl| self.now + ttl);
        let tags = &mut self.edit(id).tags;
        tags.extend(set.iter().map(|(key, value)| (key.clone(), Tag { value: value.clone(), expires })));
        let fits = |(key, value): (&String, &String)| {
            (1..=MAX_KEY_BYTES).contains(&key.len()) && value.len() <= MAX_VALUE_BYTES
        };
        if tags.len() <= MAX_TAGS && set.iter().all(fits) {
            return Ok(());
        }
        Err(Error::limit(format!(
            "a session has at most {MAX_TAGS} tags, with keys of 1 to {MAX_KEY_BYTES} bytes and values of up to {MAX_VALUE_BYTES}"
        )))
    }

    /// A live agent is asked at once, and if it refuses the old settings come back.
    pub fn set(&mut self, caller: Caller, id: SessionId, changes: &BTreeMap<String, String>) -> Result<()> {
        self.require_authority_outside_review(caller, id, "change the settings of")?;
        let session = self.agent_session(id)?;
        let mut options = changes.clone();
        let policy = options.remove("policy").map(|word| word.parse::<Policy>()).transpose();
        let policy = policy.map_err(|why| Error::new(Code::SettingInvalid, why))?;
        if let Some(policy) = policy {
            self.core.require_reach(caller, policy, &format!("give a session the policy `{policy}`"))?;
        }
        options.iter().try_for_each(|(key, value)| Offer::find(&session.offers, key, value).map(drop))?;
        self.core.require_reach_for(caller, &options, &session.rules, &session.offers)?;
        if session.is_changing() {
            let name = session.name();
            return Err(Error::new(Code::SessionBusy, format!("`{name}` is still starting, or being changed"))
                .hint("try again"));
        }

        let now = self.now;
        let session = self.edit(id);
        let old = session.settings.clone();
        if let Some(policy) = policy {
            // A mode that was chosen under the old policy might be wider than the new one.
            session.settings.options.remove("mode");
            session.settings.policy = policy;
        }
        session.settings.options.extend(options);
        session.error = None;
        let settings = session.settings.clone();
        if let Some(run) = session.run_mut() {
            run.reverting_to = Some(old);
            if let Phase::Idle { since, .. } = &mut run.phase {
                *since = now;
            }
        }
        self.order(id, Order::Configure(settings));
        let changes: Vec<_> = changes.iter().map(|(key, value)| format!("{key}={value}")).collect();
        self.note(id, format!("{} set {}", self.core.name_of(caller), changes.join(" ")))?;
        self.apply_policy(id)
    }

    /// The context is discarded here and now. `advance` has the agent follow, once its turn has ended.
    pub fn reset(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.require_authority_outside_review(caller, id, "reset")?;
        self.agent_session(id)?;
        self.cancel_turn(id, Cancel::Asked)?;
        self.close_unsettled_tasks(id)?;
        let session = self.edit(id);
        (session.context, session.error) = (Context::default(), None);
        session.run_mut().into_iter().for_each(|run| run.stale = true);
        session.task.iter_mut().for_each(|task| task.unstated = false);
        self.withdraw_requests(id, |request| request.pending.answerable)?;
        self.note(id, format!("{} reset the context", self.core.name_of(caller)))
    }

    fn agent_session(&self, id: SessionId) -> Result<&super::Session> {
        let session = self.core.session(id)?;
        if session.agent == Agent::External {
            return Err(Error::usage(format!("`{}` is external: lanemux runs no agent for it", session.name())));
        }
        Ok(session)
    }
}
