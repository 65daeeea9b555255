//! Changing a session's rules, and making the change hold for its open requests and its descendants.

use std::rc::Rc;

use super::{Caller, ConfiguredRules, SessionRules, deny_rules, permits, requests};
use crate::api::wire::{Policy, Rule, RuleChange, Rules, SessionId};
use crate::base::error::Result;
use crate::core::policy::Grant;
use crate::core::session::{Session, Step};

/// Gives a session that is being created what it takes from its creator, and what was asked for it.
pub fn give_first(step: &mut Step, caller: Caller, id: SessionId, change: &RuleChange) -> Result<()> {
    permits::require_may_change_rules(step, caller, id, change)?;
    let mut rules = SessionRules::default();
    if let Caller::Agent(parent) = caller {
        rules.ask_timeout = step.get(parent).rules.ask_timeout;
    }
    let spec = &step.get(id).spec;
    if let Some(creator) = permits::of_caller(step, caller) {
        rules.is_guest = creator.policy < Policy::All && spec.worktree.is_none() && !creator.bounds.contains(&spec.cwd);
    }
    rules.apply(change);
    step.edit(id).rules = Rc::new(rules);
    Ok(())
}

/// Takes what the configuration says for a start. A child gets only the allow rules that its parent has too.
pub fn take_configured(step: &mut Step, id: SessionId, mut configured: ConfiguredRules) -> Result<()> {
    if let Some(parent) = step.get(id).parent.and_then(|parent| permits::of_caller(step, Caller::Agent(parent))) {
        configured.allow.retain(|rule| parent.include(rule));
        configured.allow_in_review.retain(|rule| parent.include(rule));
    }
    let known = &step.get(id).rules.configured;
    if *known != configured {
        let has_new_deny_rule = configured.deny.iter().any(|rule| !known.deny.contains(rule));
        Rc::make_mut(&mut step.edit(id).rules).configured = configured;
        if has_new_deny_rule {
            // Its own agent has yet to start.
            let descendants = step.core.family(id).into_iter().filter(|member| *member != id);
            descendants.for_each(|descendant| deny_rules::impose(step, descendant));
        }
        spread(step, id)?;
    }
    let must_ask = step.core.has_deny_rules(id);
    step.edit(id).settings.confirmed.must_ask = must_ask;
    step.get(id).require_can_keep_deny_rules(&step.core.deny_rules(id), &step.get(id).settings.confirmed)
}

/// A session's rules have changed. They answer its open requests, and its deny rules hold for its descendants.
pub fn spread(step: &mut Step, id: SessionId) -> Result<()> {
    for affected in step.core.family(id) {
        requests::reconsider(step, affected)?;
    }
    Ok(())
}

/// The deny rules that the session would have after this change.
pub fn deny_rules_after(step: &Step, id: SessionId, change: &RuleChange) -> Vec<Rule> {
    let session = step.get(id);
    let mut rules = SessionRules::clone(&session.rules);
    rules.apply(change);
    let inherited = session.parent.into_iter().flat_map(|parent| step.core.deny_rules(parent));
    rules.deny().chain(inherited).cloned().collect()
}

/// The children of a session that is being removed keep the deny rules that they had from it.
pub fn bequeath_deny_rules(step: &mut Step, parent: &Session, child: SessionId) {
    if parent.rules.has_deny_rules() {
        let inherited = Rules { allow: Vec::new(), deny: parent.rules.deny().cloned().collect() };
        Rc::make_mut(&mut step.edit(child).rules).own.add(&inherited);
    }
}

/// Lets the session run exactly this command line, in its directory or at the top of its worktree.
pub fn grant_command(step: &mut Step, id: SessionId, line: &str) -> Result<()> {
    let spec = &step.core.session(id)?.spec;
    let top = spec.worktree.as_ref().map_or(&spec.cwd, |worktree| &worktree.path);
    for directory in [spec.cwd.clone(), top.clone()] {
        let grant = Grant::Command { line: line.into(), directory };
        if !step.get(id).rules.grants.contains(&grant) {
            Rc::make_mut(&mut step.edit(id).rules).grants.push(grant);
        }
    }
    Ok(())
}
