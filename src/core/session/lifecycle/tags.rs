//! Setting a session's tags, and letting them expire.

use std::collections::BTreeMap;
use std::time::Duration;

use super::Tag;
use crate::api::wire::{EventKind, SessionId};
use crate::base::error::{Error, Result};
use crate::core::session::access::authority;
use crate::core::session::{Caller, Step};

const MAX_TAGS: usize = 256;
const MAX_KEY_BYTES: usize = 256;
const MAX_VALUE_BYTES: usize = 4096;

pub fn tag(
    step: &mut Step,
    caller: Caller,
    id: SessionId,
    (set, ttl): (&BTreeMap<String, String>, Option<Duration>),
    remove: &[String],
) -> Result<()> {
    authority::require_authority_outside_review(step, caller, id, "tag")?;
    step.edit(id).tags.retain(|key, _| !remove.contains(key));
    add(step, id, set, ttl)?;
    step.emit(id, EventKind::Tagged, None)
}

pub(super) fn add(step: &mut Step, id: SessionId, set: &BTreeMap<String, String>, ttl: Option<Duration>) -> Result<()> {
    let expires = ttl.map(|ttl| step.now + ttl);
    let tags = &mut step.edit(id).tags;
    tags.extend(set.iter().map(|(key, value)| (key.clone(), Tag { value: value.clone(), expires })));
    let fits =
        |(key, value): (&String, &String)| (1..=MAX_KEY_BYTES).contains(&key.len()) && value.len() <= MAX_VALUE_BYTES;
    if tags.len() <= MAX_TAGS && set.iter().all(fits) {
        return Ok(());
    }
    Err(Error::limit(format!(
        "a session has at most {MAX_TAGS} tags, with keys of 1 to {MAX_KEY_BYTES} bytes and values of up to {MAX_VALUE_BYTES}"
    )))
}

pub fn expire(step: &mut Step, id: SessionId) -> Result<()> {
    let now = step.now;
    let tags = &mut step.edit(id).tags;
    let count_before = tags.len();
    tags.retain(|_, tag| tag.expires.is_none_or(|at| at > now));
    let has_expired_any = tags.len() < count_before;
    if let Some(next_expiry) = tags.values().filter_map(|tag| tag.expires).min() {
        step.set_alarm(id, next_expiry);
    }
    if has_expired_any {
        step.emit(id, EventKind::Tagged, None)?;
    }
    Ok(())
}
