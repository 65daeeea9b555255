//! Whether an agent can keep a session's deny rules. Rules judge only what it asks about, so a rule that would not hold is
//! refused, and never merely warned of.

use crate::api::wire::{Policy, Rule, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::policy::effect_of;
use crate::core::session::process::{Fate, Rest, kill};
use crate::core::session::protocol::Settings;
use crate::core::session::{Session, Step};

impl Session {
    pub fn require_can_keep(&self, policy: Policy) -> Result<()> {
        if !self.settings.harness.never_asks || policy == Policy::All {
            return Ok(());
        }
        let why = format!("`{}` never asks for permission, so it cannot keep the policy `{policy}`", self.spec.harness);
        Err(Error::new(Code::SettingInvalid, why).hint("give it --policy all, if it may do anything"))
    }

    pub fn require_can_keep_deny_rules(&self, rules: &[&Rule], settings: &Settings) -> Result<()> {
        if rules.is_empty() {
            return Ok(());
        }
        let harness = &self.spec.harness;
        let refusal = |why: String, hint: &str| Err(Error::new(Code::SettingInvalid, why).hint(hint));
        if self.settings.harness.never_asks {
            let why = format!("`{harness}` never asks for permission, so it cannot keep deny rules");
            return refusal(why, "use another harness, or no deny rules");
        }
        if self.settings.harness.hides_requests {
            let why = format!(
                "`{harness}` cannot keep deny rules: no hook tells lanemux what its terminal's dialogs would run"
            );
            return refusal(why, "run the agent over ACP, or without deny rules");
        }
        let Some(unasked) = &self.settings.harness.runs_unasked else { return Ok(()) };
        // A mode that was chosen by hand may be as wide as any.
        let policy = if settings.options.contains_key("mode") { Policy::All } else { settings.policy };
        for rule in rules.iter().filter(|rule| matches!(rule, Rule::Command(_))) {
            let hint = match effect_of(rule).and_then(|effect| self.settings.harness.asks_before.get(&effect)) {
                Some(widest) if policy <= *widest => continue,
                Some(widest) => {
                    format!("it holds with --policy {widest} and no --mode; or use another harness, or drop the rule")
                }
                None => "use another harness, or drop the rule".into(),
            };
            return refusal(
                format!("`{harness}` cannot keep the deny rule `{rule}`: it does not ask about {unasked}"),
                &hint,
            );
        }
        Ok(())
    }
}

/// The session, or an ancestor, has new deny rules.
pub fn impose(step: &mut Step, id: SessionId) {
    let session = step.get(id);
    if session.run().is_none() {
        return;
    }
    match session.require_can_keep_deny_rules(&step.core.deny_rules(id), &session.settings.confirmed) {
        Err(error) => kill::kill(step, id, Fate::Fail(error)),
        Ok(()) if session.settings.harness.takes_deny_rules => {
            step.run_mut(id).into_iter().for_each(|run| run.lacks_deny_rules = true);
        }
        Ok(()) => {}
    }
}

/// Starts an idle agent again if it has yet to be handed some deny rules, and says whether it does.
pub fn restart_if_lacking(step: &mut Step, id: SessionId) -> bool {
    let lacks_rules = step.get(id).run().is_some_and(|run| run.lacks_deny_rules);
    if lacks_rules {
        kill::kill(step, id, Fate::Rest(Rest::Wanted));
    }
    lacks_rules
}
