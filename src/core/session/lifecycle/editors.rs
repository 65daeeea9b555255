//! What an editor may do to a session by opening and closing it.
//!
//! Editors send their saved settings and MCP servers to every session that they open, without being asked to. So only a
//! session that an editor made takes those, and only such a session gives up its agent when its last chat is closed.

use std::time::Duration;

use super::stopping;
use crate::api::wire::{ChatId, EditorView, OptionView, Policy, SessionId};
use crate::base::error::Result;
use crate::base::time::Time;
use crate::core::session::process::parking;
use crate::core::session::waits::WaitId;
use crate::core::session::{Caller, Core, Session, Step, view};

/// How long an editor has to come back, after the link to it has broken or a hub has gone.
pub const EDITOR_RETURN_TIME: Duration = Duration::from_secs(600);

impl Session {
    pub fn belongs_to_editors(&self, now: Time) -> bool {
        self.spec.is_made_by_editor && self.membership.is_none() && !self.is_review_box(now)
    }

    /// An editor made it, and nobody has sent it anything.
    pub fn is_empty_chat(&self) -> bool {
        self.spec.is_made_by_editor && !self.mail.written_to && !self.process.leaving
    }

    /// The agent's options and the policy, if an editor may change them.
    pub fn options_for_editors(&self, now: Time) -> Option<Vec<OptionView>> {
        if !self.belongs_to_editors(now) {
            return None;
        }
        let policy = OptionView {
            key: "policy".into(),
            value: self.policy_in_force().to_string(),
            choices: [Policy::ReadOnly, Policy::Ask, Policy::Edits, Policy::All].map(|it| it.to_string()).into(),
            is_effort: false,
        };
        Some(view::option_views(self).into_iter().chain([policy]).collect())
    }

    /// The hub adds the commands, which the ledger has.
    pub fn editor_view(&self, now: Time) -> EditorView {
        EditorView {
            options: self.options_for_editors(now).unwrap_or_default(),
            commands: None,
            context: self.context.size,
            cost: self.spending.usage.as_ref().and_then(|usage| usage.cost.zip(usage.currency.clone())),
            last_ended_turn: self.turn().map_or(self.turns.count, |turn| turn.number.saturating_sub(1)),
        }
    }
}

impl Core {
    /// Whether this is the latest connection of a chat that is still open.
    pub fn is_chat_on(&self, id: SessionId, chat: ChatId, connection: WaitId) -> bool {
        self.chats.get(&(id, chat)) == Some(&connection)
    }

    fn has_open_chat(&self, id: SessionId) -> bool {
        self.chats.keys().any(|(session, _)| *session == id)
    }
}

/// Chats are not stored or undone, like waits. An editor opens its chats again with each new hub.
pub fn open_chat(step: &mut Step, id: SessionId, chat: ChatId, connection: WaitId) -> Result<()> {
    if step.core.session(id)?.belongs_to_editors(step.now) {
        parking::park_at_once(step, id, false);
    }
    step.core.chats.insert((id, chat), connection);
    Ok(())
}

pub fn close_chat(step: &mut Step, caller: Caller, id: SessionId, chat: ChatId) -> Result<()> {
    step.core.chats.remove(&(id, chat));
    release_from_editors(step, caller, id)
}

/// If no editor has it open, an empty chat is removed, and any other is parked once its work is done.
pub fn release_from_editors(step: &mut Step, caller: Caller, id: SessionId) -> Result<()> {
    let Ok(session) = step.core.session(id) else { return Ok(()) };
    if step.core.has_open_chat(id) || step.core.require_authority(caller, id, "close").is_err() {
        return Ok(());
    }
    if session.is_empty_chat() {
        return stopping::remove(step, caller, id, true);
    }
    if session.belongs_to_editors(step.now) {
        parking::park_at_once(step, id, true);
    }
    Ok(())
}

/// Removes an empty chat whose editor closed while no hub was running. Returns whether it has.
pub fn remove_forgotten_chat(step: &mut Step, id: SessionId) -> Result<bool> {
    let session = step.get(id);
    let is_unattended = session.is_empty_chat() && !step.core.has_open_chat(id);
    let is_forgotten = is_unattended && step.is_overdue(id, session.published.1, EDITOR_RETURN_TIME);
    if is_forgotten {
        stopping::remove(step, Caller::Person, id, true)?;
    }
    Ok(is_forgotten)
}
