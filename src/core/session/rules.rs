//! A session's rules: where they come from, who may change them, and how far they let an agent reach.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::{Caller, Core, Session, Step};
use crate::api::wire::{Action, AskTimeout, Policy, Rule, RuleChange, Rules, SessionId, ToolKind};
use crate::base::error::{Code, Error, Result};
use crate::core::policy::{self, Bounds, Grant, Permits, Ruling};

/// A session has at most this many rules and directories of its own.
const MAX_OWN_RULES: usize = 10_000;

/// This shape is stored: add, with a default, and never rename.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct SessionRules {
    /// What the configuration said when the agent last started.
    pub configured: ConfiguredRules,
    /// What `new` and `set` gave it.
    pub own: Rules,
    pub grants: Vec<Grant>,
    pub add_dirs: Vec<PathBuf>,
    pub ask_timeout: AskTimeout,
    /// The agent that created it may not edit in its directory, so `edits` does not reach there for it either.
    pub is_guest: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ConfiguredRules {
    pub deny: Vec<Rule>,
    pub allow: Vec<Rule>,
    /// In place of `allow`, while the session is a review box.
    pub allow_in_review: Vec<Rule>,
}

impl SessionRules {
    fn deny(&self) -> impl Iterator<Item = &Rule> {
        self.own.deny.iter().chain(&self.configured.deny)
    }

    fn allow(&self, is_review_box: bool) -> impl Iterator<Item = &Rule> {
        let configured = if is_review_box { &self.configured.allow_in_review } else { &self.configured.allow };
        self.own.allow.iter().chain(configured)
    }

    pub(super) fn apply(&mut self, change: &RuleChange) {
        self.own.allow.retain(|rule| !change.clears_allow && !change.remove.contains(rule));
        self.own.deny.retain(|rule| !change.clears_deny && !change.remove.contains(rule));
        self.own.add(&change.add);
        for directory in &change.add_dirs {
            if !self.add_dirs.contains(directory) {
                self.add_dirs.push(directory.clone());
            }
        }
        if let Some(timeout) = change.ask_timeout {
            self.ask_timeout = timeout;
        }
    }

    pub(super) fn has_deny_rules(&self) -> bool {
        self.deny().next().is_some()
    }
}

impl Session {
    pub fn add_dirs(&self) -> &[PathBuf] {
        &self.rules.add_dirs
    }
}

impl Core {
    /// The session's own, and those of all its ancestors.
    pub fn deny_rules(&self, id: SessionId) -> Vec<&Rule> {
        self.lineage(id).flat_map(|session| session.rules.deny()).collect()
    }

    pub(super) fn has_deny_rules(&self, id: SessionId) -> bool {
        self.lineage(id).any(|session| session.rules.has_deny_rules())
    }

    /// The session, then its ancestors.
    pub(super) fn lineage(&self, id: SessionId) -> impl Iterator<Item = &Session> {
        std::iter::once(id).chain(self.ancestors(id)).filter_map(|id| self.sessions.get(&id).map(Rc::as_ref))
    }

    pub(super) fn rules_in_force(&self, session: &Session, is_review_box: bool) -> Rules {
        let all = Rules {
            allow: session.rules.allow(is_review_box).cloned().collect(),
            deny: self.deny_rules(session.id).into_iter().cloned().collect(),
        };
        let mut distinct = Rules::default();
        distinct.add(&all);
        distinct
    }
}

impl Step<'_> {
    pub(super) fn permits(&self, id: SessionId) -> Permits<'_> {
        let session = self.get(id);
        Permits {
            policy: session.policy_in_force(),
            allow: session.rules.allow(self.is_review_box(id)).collect(),
            deny: self.core.deny_rules(id),
            grants: &session.rules.grants,
            bounds: self.bounds(session),
        }
    }

    fn bounds<'s>(&'s self, session: &'s Session) -> Bounds<'s> {
        let variable = |name| self.core.env(session.id)?.get(name).map(Path::new).filter(|path| path.is_absolute());
        let main_checkout = session.spec.worktree.as_ref().map(|worktree| match worktree.repository.parent() {
            Some(top) if worktree.repository.ends_with(".git") => top,
            _ => &worktree.repository,
        });
        Bounds {
            files: self.ledger,
            cwd: &session.spec.cwd,
            workplaces: if session.rules.is_guest { Vec::new() } else { vec![&session.spec.cwd] },
            added: session.rules.add_dirs.iter().map(PathBuf::as_path).collect(),
            temporary: variable("TMPDIR").unwrap_or(Path::new("/tmp")),
            not_temporary: [variable("HOME"), main_checkout, session.spec.project.as_deref()]
                .into_iter()
                .flatten()
                .collect(),
            lanemux: &self.core.limits.own_paths,
            settings: &self.core.limits.settings_files,
        }
    }

    /// What bounds a caller. Nothing bounds the person, or an agent that lanemux does not run.
    fn permits_of(&self, caller: Caller) -> Option<Permits<'_>> {
        let session = self.core.sessions.get(&caller.session()?)?;
        session.bounding_policy().map(|_| self.permits(session.id))
    }

    /// Gives a session that is being created what it takes from its creator, and what was asked for it.
    pub(super) fn give_first_rules(&mut self, caller: Caller, id: SessionId, change: &RuleChange) -> Result<()> {
        self.require_may_change_rules(caller, id, change)?;
        let mut rules = SessionRules::default();
        if let Caller::Agent(parent) = caller {
            rules.ask_timeout = self.get(parent).rules.ask_timeout;
        }
        let spec = &self.get(id).spec;
        if let Some(creator) = self.permits_of(caller) {
            rules.is_guest =
                creator.policy < Policy::All && spec.worktree.is_none() && !creator.bounds.contains(&spec.cwd);
        }
        rules.apply(change);
        self.edit(id).rules = Rc::new(rules);
        Ok(())
    }

    /// Takes what the configuration says for a start. A child gets only the allow rules that its parent has too.
    pub(super) fn take_configured_rules(&mut self, id: SessionId, mut configured: ConfiguredRules) -> Result<()> {
        if let Some(parent) = self.get(id).parent.and_then(|parent| self.permits_of(Caller::Agent(parent))) {
            configured.allow.retain(|rule| parent.include(rule));
            configured.allow_in_review.retain(|rule| parent.include(rule));
        }
        let known = &self.get(id).rules.configured;
        if *known != configured {
            let has_new_deny_rule = configured.deny.iter().any(|rule| !known.deny.contains(rule));
            Rc::make_mut(&mut self.edit(id).rules).configured = configured;
            if has_new_deny_rule {
                // Its own agent has yet to start.
                let descendants = self.core.family(id).into_iter().filter(|member| *member != id);
                descendants.for_each(|descendant| self.impose_deny_rules(descendant));
            }
            self.spread_rules(id)?;
        }
        let must_ask = self.core.has_deny_rules(id);
        self.edit(id).settings.must_ask = must_ask;
        self.get(id).require_can_keep_deny_rules(&self.core.deny_rules(id), &self.get(id).settings)
    }

    pub(super) fn require_may_change_rules(&self, caller: Caller, id: SessionId, change: &RuleChange) -> Result<()> {
        let session = self.get(id);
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

        let Some(own) = self.permits_of(caller) else { return Ok(()) };
        let name = self.core.name_of(caller);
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

    /// A session's rules have changed. They answer its open requests, and its deny rules hold for its descendants.
    pub(super) fn spread_rules(&mut self, id: SessionId) -> Result<()> {
        for affected in self.core.family(id) {
            self.reconsider_requests(affected)?;
        }
        Ok(())
    }

    /// The deny rules that the session would have after this change.
    pub(super) fn deny_rules_after(&self, id: SessionId, change: &RuleChange) -> Vec<Rule> {
        let session = self.get(id);
        let mut rules = SessionRules::clone(&session.rules);
        rules.apply(change);
        let inherited = session.parent.into_iter().flat_map(|parent| self.core.deny_rules(parent));
        rules.deny().chain(inherited).cloned().collect()
    }

    /// The children of a session that is being removed keep the deny rules that they had from it.
    pub(super) fn bequeath_deny_rules(&mut self, parent: &Session, child: SessionId) {
        if parent.rules.has_deny_rules() {
            let inherited = Rules { allow: Vec::new(), deny: parent.rules.deny().cloned().collect() };
            Rc::make_mut(&mut self.edit(child).rules).own.add(&inherited);
        }
    }

    /// An agent may allow another's request only if it could do the same itself, here or in the other's directories.
    pub(super) fn require_may_allow(&self, caller: Caller, id: SessionId, action: &Action) -> Result<()> {
        let Some(mut own) = self.permits_of(caller) else { return Ok(()) };
        let asker = self.bounds(self.get(id));
        own.bounds.cwd = asker.cwd;
        own.bounds.workplaces.extend(asker.workplaces);
        own.bounds.added.extend(asker.added);
        if matches!(own.judge(action), Ruling::Allow(_)) {
            return Ok(());
        }
        let name = self.core.name_of(caller);
        Err(Error::not_permitted(format!(
            "`{name}` has the policy `{}`, so it may not allow a request of the kind `{}` that its own rules do not",
            own.policy, action.kind
        )))
    }

    /// An agent may not have a peer do what it may not do itself.
    pub(super) fn require_rules_reach_peer(&self, caller: Caller, id: SessionId) -> Result<()> {
        let Some(own) = self.permits_of(caller) else { return Ok(()) };
        let peer = self.permits(id);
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
        let (name, peer) = (self.core.name_of(caller), self.get(id).name());
        Err(Error::not_permitted(format!("`{name}` may not give a task to `{peer}`, which unlike it {difference}")))
    }

    /// For a command that lanemux would run on an agent's behalf.
    pub(super) fn require_not_denied(&self, caller: Caller, command: &str) -> Result<()> {
        let action = Action { kind: ToolKind::Execute, command: Some(command.into()), ..Action::default() };
        if self.permits_of(caller).is_none_or(|own| matches!(own.judge(&action), Ruling::Allow(_))) {
            return Ok(());
        }
        let name = self.core.name_of(caller);
        Err(Error::not_permitted(format!("the deny rules of `{name}` do not let it run that command")))
    }
}

impl Session {
    pub(super) fn require_can_keep(&self, policy: Policy) -> Result<()> {
        if !self.harness.never_asks || policy == Policy::All {
            return Ok(());
        }
        let why = format!("`{}` never asks for permission, so it cannot keep the policy `{policy}`", self.spec.harness);
        Err(Error::new(Code::SettingInvalid, why).hint("give it --policy all, if it may do anything"))
    }
}
