//! What a session may do without asking. Deny rules come first, then allow rules, and last the policy.

mod bounds;
mod commands;
mod effects;
mod file_commands;
mod grant;
mod rules;
pub mod shell;
#[cfg(test)]
mod tests;

use crate::api::wire::{Action, McpTool, Policy, Rule, ToolKind};
pub use bounds::Bounds;
pub use effects::effect_of;
pub use grant::Grant;
pub use rules::covers;
use rules::{Denial, Subject};

/// All that decides one session's requests.
pub struct Permits<'a> {
    pub policy: Policy,
    pub allow: Vec<&'a Rule>,
    pub deny: Vec<&'a Rule>,
    pub grants: &'a [Grant],
    pub bounds: Bounds<'a>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ruling {
    Allow(Basis),
    Deny(Basis),
    /// Someone has to answer.
    Ask,
}

/// What decided a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    Policy(Policy),
    /// A chain of commands may need several.
    Rules(Vec<Rule>),
    Grant,
}

impl Permits<'_> {
    pub fn judge(&self, action: &Action) -> Ruling {
        if action.kind == ToolKind::Question {
            return Ruling::Ask;
        }
        let subject = Subject::new(action);
        let denial = subject.denial(&self.deny);
        if let Denial::By(rule) = denial {
            return Ruling::Deny(Basis::Rules(vec![rule.clone()]));
        }
        if !self.grants.is_empty() && self.has_grants_for(action) {
            return Ruling::Allow(Basis::Grant);
        }
        if denial == Denial::None {
            if let Some(basis) = self.allowance(action, &subject) {
                return Ruling::Allow(basis);
            }
            if self.policy >= self.narrowest_policy_allowing(action) {
                return Ruling::Allow(Basis::Policy(self.policy));
            }
        }
        if self.policy == Policy::ReadOnly { Ruling::Deny(Basis::Policy(self.policy)) } else { Ruling::Ask }
    }

    fn allowance(&self, action: &Action, subject: &Subject) -> Option<Basis> {
        if action.truncated || (self.policy == Policy::All && self.allow.is_empty()) {
            return None;
        }
        match subject.reading().filter(|_| action.mcp.is_none()) {
            Some(reading) => self.allow_line(action, reading.plain()),
            None => subject.allowance(&self.allow).map(Basis::Rules),
        }
    }

    /// The allow rules that would let the session do this unasked. There are none if no rules could.
    pub fn lacking_rules(&self, action: &Action) -> Vec<String> {
        let subject = Subject::new(action);
        let rules = match (&action.mcp, subject.reading()) {
            (Some(McpTool::Named { server, tool }), _) => {
                vec![Rule::Mcp { server: server.clone(), tool: Some(tool.clone()) }]
            }
            (Some(McpTool::Joined { .. }), _) => Vec::new(),
            (None, Some(reading)) => reading.plain().map(|plain| self.rules_for_the_rest(plain)).unwrap_or_default(),
            (None, None) => subject.fetches().unwrap_or_default(),
        };
        let widened = Permits {
            allow: self.allow.iter().copied().chain(&rules).collect(),
            deny: self.deny.clone(),
            bounds: self.bounds.clone(),
            ..*self
        };
        let would_help = matches!(widened.judge(action), Ruling::Allow(_));
        rules.iter().filter(|_| would_help).map(Rule::to_string).collect()
    }

    fn has_grants_for(&self, action: &Action) -> bool {
        let needed = Grant::needed_for(action, &self.bounds);
        !needed.is_empty() && needed.iter().all(|grant| self.grants.contains(grant))
    }

    fn narrowest_policy_allowing(&self, action: &Action) -> Policy {
        match action.kind {
            _ if action.kind.reads_files() && self.reads_within_bounds(action) => Policy::ReadOnly,
            _ if action.kind.changes_files() && self.writes_within_bounds(action) => Policy::Edits,
            _ => Policy::All,
        }
    }

    /// A search that names no path is of the session's directory. A read of an address is a fetch.
    fn reads_within_bounds(&self, action: &Action) -> bool {
        !action.truncated && action.urls.is_empty() && action.paths.iter().all(|path| self.bounds.contains(path))
    }

    /// An edit that names no file could be anywhere.
    fn writes_within_bounds(&self, action: &Action) -> bool {
        !action.truncated && !action.paths.is_empty() && action.paths.iter().all(|path| self.bounds.may_write(path))
    }

    /// Whether these permits allow all that the rule does, apart from what they deny.
    pub fn include(&self, rule: &Rule) -> bool {
        self.policy == Policy::All || self.allow.iter().any(|own| covers(own, rule))
    }
}
