//! What a session's rules and policy permit, and how far they let its agent reach into other sessions.

use std::path::{Path, PathBuf};

use super::Caller;
use crate::api::wire::{Action, Policy, Rule, RuleChange, Rules, SessionId, ToolKind};
use crate::base::error::{Code, Error, Result};
use crate::core::policy::{self, Bounds, Permits, Ruling};
use crate::core::session::{Core, Session, Step};

/// A session has at most this many rules and directories of its own.
const MAX_OWN_RULES: usize = 10_000;

impl Core {
    /// The session's own, and those of all its ancestors.
    pub fn deny_rules(&self, id: SessionId) -> Vec<&Rule> {
        self.lineage(id).flat_map(|session| session.rules.deny()).collect()
    }

    pub fn has_deny_rules(&self, id: SessionId) -> bool {
        self.lineage(id).any(|session| session.rules.has_deny_rules())
    }

    pub fn rules_in_force(&self, session: &Session, is_review_box: bool) -> Rules {
        let all = Rules {
            allow: session.rules.allow(is_review_box).cloned().collect(),
            deny: self.deny_rules(session.id).into_iter().cloned().collect(),
        };
        let mut distinct = Rules::default();
        distinct.add(&all);
        distinct
    }
}

pub(super) fn of_session<'s>(step: &'s Step, id: SessionId) -> Permits<'s> {
    let session = step.get(id);
    Permits {
        policy: session.policy_in_force(),
        allow: session.rules.allow(step.is_review_box(id)).collect(),
        deny: step.core.deny_rules(id),
        grants: &session.rules.grants,
        bounds: bounds(step, session),
    }
}

fn bounds<'s>(step: &'s Step, session: &'s Session) -> Bounds<'s> {
    let variable = |name| step.core.env(session.id)?.get(name).map(Path::new).filter(|path| path.is_absolute());
    let main_checkout = session.spec.worktree.as_ref().map(|worktree| match worktree.repository.parent() {
        Some(top) if worktree.repository.ends_with(".git") => top,
        _ => &worktree.repository,
    });
    Bounds {
        files: step.ledger,
        cwd: &session.spec.cwd,
        workplaces: if session.rules.is_guest { Vec::new() } else { vec![&session.spec.cwd] },
        added: session.rules.add_dirs.iter().map(PathBuf::as_path).collect(),
        temporary: variable("TMPDIR").unwrap_or(Path::new("/tmp")),
        not_temporary: [variable("HOME"), main_checkout, session.spec.project.as_deref()]
            .into_iter()
            .flatten()
            .collect(),
        lanemux: &step.core.limits.own_paths,
        settings: &step.core.limits.settings_files,
    }
}

/// What bounds a caller. Nothing bounds the person, or an agent that lanemux does not run.
pub(super) fn of_caller<'s>(step: &'s Step, caller: Caller) -> Option<Permits<'s>> {
    let session = step.core.sessions.get(&caller.session()?)?;
    session.bounding_policy().map(|_| of_session(step, session.id))
}

pub fn require_may_change_rules(step: &Step, caller: Caller, id: SessionId, change: &RuleChange) -> Result<()> {
    let session = step.get(id);
    let Rules { allow, deny } = &session.rules.own;
    let added = change.add.allow.len() + change.add.deny.len() + change.add_dirs.len();
    if allow.len() + deny.len() + session.rules.add_dirs.len() + added > MAX_OWN_RULES {
        return Err(Error::limit(format!("a session has at most {MAX_OWN_RULES} rules and directories")));
    }
    if let Some(rule) = change.remove.iter().find(|rule| !allow.contains(rule) && !deny.contains(rule)) {
        let name = session.name();
        return Err(Error::new(Code::SettingInvalid, format!("`{name}` has no rule `{rule}` of its own"))
            .hint("a rule from the configuration or from an ancestor is changed there"));
    }

    let Some(own) = of_caller(step, caller) else { return Ok(()) };
    let name = step.core.name_of(caller);
    if let Some(rule) = change.add.allow.iter().find(|rule| !own.include(rule)) {
        return Err(Error::not_permitted(format!("`{name}` is not allowed `{rule}`, so it may not allow that")));
    }
    let is_beyond = |directory: &&PathBuf| !own.bounds.contains(directory);
    if own.policy < Policy::All
        && let Some(directory) = change.add_dirs.iter().find(is_beyond)
    {
        let directory = directory.display();
        return Err(Error::not_permitted(format!("`{name}` may not edit in {directory}, so it may not add that")));
    }
    Ok(())
}

/// An agent may allow another's request only if it could do the same itself, here or in the other's directories.
pub(super) fn require_may_allow(step: &Step, caller: Caller, id: SessionId, action: &Action) -> Result<()> {
    let Some(mut own) = of_caller(step, caller) else { return Ok(()) };
    let asker = bounds(step, step.get(id));
    own.bounds.cwd = asker.cwd;
    own.bounds.workplaces.extend(asker.workplaces);
    own.bounds.added.extend(asker.added);
    if matches!(own.judge(action), Ruling::Allow(_)) {
        return Ok(());
    }
    let name = step.core.name_of(caller);
    Err(Error::not_permitted(format!(
        "`{name}` has the policy `{}`, so it may not allow a request of the kind `{}` that its own rules do not",
        own.policy, action.kind
    )))
}

/// An agent may not have a peer do what it may not do itself.
pub fn require_rules_reach_peer(step: &Step, caller: Caller, id: SessionId) -> Result<()> {
    if step.core.confined(caller).is_some() {
        return Err(Error::not_permitted("an agent in a sandbox may give tasks only to those that it has started"));
    }
    let Some(own) = of_caller(step, caller) else { return Ok(()) };
    let peer = of_session(step, id);
    let can_act = peer.policy > Policy::ReadOnly || !peer.allow.is_empty() || !peer.grants.is_empty();
    let peer_denies = |rule: &Rule| peer.deny.iter().any(|other| policy::covers(other, rule));
    let difference = if let Some(rule) = peer.allow.iter().find(|rule| !own.include(rule)) {
        format!("is allowed `{rule}`")
    } else if let Some(rule) = own.deny.iter().find(|rule| can_act && !peer_denies(rule)) {
        format!("is not denied `{rule}`")
    } else if own.policy < Policy::All && peer.grants.iter().any(|grant| !own.grants.contains(grant)) {
        "has been allowed something for good".into()
    } else {
        return Ok(());
    };
    let (name, peer) = (step.core.name_of(caller), step.get(id).name());
    Err(Error::not_permitted(format!("`{name}` may not give a task to `{peer}`, which unlike it {difference}")))
}

/// For a command that lanemux would run on an agent's behalf.
pub fn require_not_denied(step: &Step, caller: Caller, command: &str) -> Result<()> {
    let action = Action { kind: ToolKind::Execute, command: Some(command.into()), ..Action::default() };
    if of_caller(step, caller).is_none_or(|own| matches!(own.judge(&action), Ruling::Allow(_))) {
        return Ok(());
    }
    let name = step.core.name_of(caller);
    Err(Error::not_permitted(format!("the deny rules of `{name}` do not let it run that command")))
}

/// Fails unless the caller could run this check itself. It runs with the user's rights, outside any sandbox.
pub fn require_may_run(step: &Step, caller: Caller, check: &str) -> Result<()> {
    step.core.require_reach(caller, crate::api::wire::Policy::All, "give a check of its own")?;
    require_not_denied(step, caller, check)
}
