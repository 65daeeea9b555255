//! Changing a session that exists: its tags and its context.

use std::collections::BTreeMap;
use std::time::Duration;

use super::run::Cancel;
use super::state::{Agent, Context, Tag};
use super::{Caller, Step};
use crate::api::wire::{EventKind, SessionId};
use crate::base::error::{Error, Result};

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
        self.emit(id, EventKind::Tagged, None)?;
        Ok(())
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

    /// Discards the context at once. `advance` tells the agent when its turn has ended.
    pub fn reset(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.require_authority_outside_review(caller, id, "reset")?;
        self.agent_session(id)?.require_no_handoff()?;
        self.cancel_turn(id, Cancel::Asked)?;
        self.close_unsettled_tasks(id)?;
        let begins_after = self.ledger.before_last_records(id, 0)?;
        let session = self.edit(id);
        session.context = Context { begins_after, ..Context::default() };
        session.brief = None;
        session.error = None;
        if let Some(run) = session.run_mut() {
            run.discard_context();
        }
        if let Some(task) = &mut session.task {
            task.unstated = false;
        }
        self.withdraw_requests(id, |request| request.pending.answerable)?;
        self.note(id, format!("{} reset the context", self.core.name_of(caller)))
    }

    pub(super) fn agent_session(&self, id: SessionId) -> Result<&super::Session> {
        let session = self.core.session(id)?;
        if session.agent == Agent::External {
            return Err(Error::usage(format!("`{}` is external: lanemux runs no agent for it", session.name())));
        }
        Ok(session)
    }
}
