//! What a confined agent may ask of the hub. Nothing in its request is believed, and nothing may run outside for it.
//!
//! Its *family* is itself and its confined descendants. It reads and directs only those, and may write to its ancestors.

use std::path::Component;

use super::{Caller, Standing};
use crate::api::request::{Inside, Request};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::Program;
use crate::api::wire::{Beginning, Equipment, Manner, NewSession, SendMessage, SessionId, Workplace};
use crate::base::error::{Error, Result};
use crate::core::sandbox::hosts;
use crate::core::session::{Core, Ledger, Step};

fn refusal(what: &str) -> Error {
    Error::not_permitted(format!("an agent in a sandbox may not {what}"))
}

impl Core {
    /// The caller's session, if that is confined.
    pub fn confined(&self, caller: Caller) -> Option<SessionId> {
        caller.session().filter(|own| self.session(*own).is_ok_and(|own| own.spec.is_confined))
    }

    /// Whether the caller may know of this session.
    pub fn is_visible_to(&self, caller: Caller, id: SessionId) -> bool {
        if caller.session().is_some_and(|own| self.session(own).is_err()) {
            return false;
        }
        self.confined(caller).is_none_or(|own| {
            own == id || (self.standing(caller, id) == Standing::Ancestor && self.confined(Caller::Agent(id)).is_some())
        })
    }

    pub fn require_visible(&self, caller: Caller, id: SessionId) -> Result<()> {
        if self.is_visible_to(caller, id) { Ok(()) } else { Err(refusal("reach a session that it has not started")) }
    }

    /// Fails unless this request is safe to serve for the confined session `own`.
    pub fn require_safe_from_inside(&self, ledger: &dyn Ledger, own: SessionId, request: &mut Request) -> Result<()> {
        let (caller, row) = (Caller::Agent(own), request.row());
        if row.inside == Inside::Refused {
            return Err(refusal(&format!("ask for `{}`", row.word)));
        }
        let is_ancestor = |id| self.ancestors(own).any(|ancestor| ancestor == id);
        for named in request.parts().names.iter().filter_map(|name| self.lookup(name)) {
            if !(row.inside == Inside::AlsoAncestors && is_ancestor(named.id)) {
                self.require_visible(caller, named.id)?;
            }
        }
        match request {
            Request::NewSession(new) => self.require_plain_child(own, new),
            Request::SendMessage(send) => {
                let to = self.find(&send.name)?.id;
                match send.accepted.map(|id| ledger.message(id)).transpose()? {
                    Some(message) if message.session != to || (is_ancestor(to) && !message.is_mail()) => {
                        Err(refusal("follow another's message"))
                    }
                    _ if is_ancestor(to) => require_mere_mail(send),
                    _ => Ok(()),
                }
            }
            Request::HostRefused(refused) if !hosts::is_well_formed(&refused.host) => {
                Err(Error::usage("that is no host"))
            }
            _ => Ok(()),
        }
    }

    /// A child has its parent's folder and harness, and so no file, key or host more. By default it gets that harness.
    fn require_plain_child(&self, own: SessionId, new: &mut NewSession) -> Result<()> {
        let harness = self.session(own)?.spec.harness.trim_end_matches(HARNESS_SUFFIX);
        if matches!(new.program, Program::DefaultHarness) {
            new.program = Program::Harness(harness.into());
        }
        let is_same_harness =
            matches!(&new.program, Program::Harness(name) if name.trim_end_matches(HARNESS_SUFFIX) == harness);
        let folder = &self.session(own)?.spec.cwd;
        let top = self
            .lineage(own)
            .filter_map(|member| member.spec.worktree.as_ref())
            .find(|own| folder.starts_with(&own.path));
        let is_within = new.cwd.starts_with(top.map_or(folder, |top| &top.path))
            && new.cwd.components().all(|part| part != Component::ParentDir);
        let objections = [
            (
                !matches!(new.workplace, Workplace::Directory) || new.sandbox,
                "give a session a worktree; it can share yours",
            ),
            (!is_within || new.origin.is_some(), "start a session outside its own folder"),
            (!is_same_harness, "start another harness than its own"),
            (new.beginning != Beginning::Fresh, "fork a session, or adopt a conversation"),
            (!new.rules.add_dirs.is_empty(), "add a directory"),
            (new.equipment != Equipment::default() || new.is_made_by_editor, "give a session variables or MCP servers"),
        ];
        objections.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, what)| Err(refusal(what)))
    }
}

fn require_mere_mail(send: &SendMessage) -> Result<()> {
    let is_plain = matches!(send.manner, Manner::Plain | Manner::Steer) && send.attachments.is_empty();
    if is_plain && !send.task && !send.raw && send.retry.is_none() {
        Ok(())
    } else {
        Err(refusal("send an ancestor anything but mail"))
    }
}

pub fn note_refused_host(step: &mut Step, id: SessionId, host: &str) -> Result<()> {
    step.note(id, crate::core::job::refusal_of(&[host.into()]))
}

/// Answers `Effect::Export`.
pub fn exported(step: &mut Step, id: SessionId, failure: Option<Error>) -> Result<()> {
    match failure.filter(|_| step.core.session(id).is_ok()) {
        Some(error) => step.note(id, format!("its commits have not reached its branch: {error}")),
        None => Ok(()),
    }
}
