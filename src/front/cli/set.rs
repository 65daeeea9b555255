use std::collections::BTreeMap;

use super::arguments::{RuleFlags, key_value};
use super::{Invocation, candidates};
use crate::api::request;
use crate::api::wire::{Rule, RuleChange};
use crate::base::error::{Error, Result};

/// Change a session's policy, rules, budget, model, mode, or another option that its agent offers
///
/// An unknown key or value is an error that lists the choices. Settings hold across reset and resume. The flags add to
/// the session's own rules. `allow=RULE` and `deny=RULE` replace them, and with no rule they remove them.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lanemux set api policy=edits
  lanemux set api model=opus mode=plan
  lanemux set api --budget 10 --on-limit wait
  lanemux set api --allow \"cargo test\" --remove-rule \"git push\"")]
pub struct Args {
    /// The session
    #[arg(add = candidates::sessions())]
    name: String,
    /// The settings
    #[arg(value_name = "KEY=VALUE", value_parser = key_value)]
    settings: Vec<(String, String)>,
    #[command(flatten)]
    rules: RuleFlags,
    /// Remove one of the session's own allow or deny rules; may be repeated
    #[arg(long = "remove-rule", value_name = "RULE")]
    remove: Vec<Rule>,
}

impl Args {
    pub fn run(self, cx: &Invocation) -> Result<()> {
        let mut rules = RuleChange { remove: self.remove, ..self.rules.change() };
        let mut settings = BTreeMap::new();
        for (key, value) in self.settings {
            match &*key {
                "allow" => {
                    rules.clears_allow = true;
                    rules.add.allow.extend(rule_if_any(&value)?);
                }
                "deny" => {
                    rules.clears_deny = true;
                    rules.add.deny.extend(rule_if_any(&value)?);
                }
                "add-dir" => rules.add_dirs.push(value.into()),
                "ask-timeout" => rules.ask_timeout = Some(value.parse().map_err(Error::usage)?),
                "on-limit" | "on_limit" => rules.spending.on_limit = Some(value.parse().map_err(Error::usage)?),
                "budget" => rules.spending.cost = Some(value.parse().map_err(Error::usage)?),
                "budget-tokens" | "budget_tokens" => rules.spending.tokens = Some(value.parse().map_err(Error::usage)?),
                _ => {
                    settings.insert(key, value);
                }
            }
        }
        let changes = rules.describe_with(&settings);
        if changes.is_empty() {
            return Err(
                Error::usage("there is nothing to set").hint("give KEY=VALUE or a flag; see `lanemux set --help`")
            );
        }
        let session = cx.client.ask(request::Set { name: self.name, settings, rules })?;
        cx.show(&session, |session| format!("{} has {changes}", session.name))
    }
}

fn rule_if_any(text: &str) -> Result<Option<Rule>> {
    if text.is_empty() { Ok(None) } else { text.parse().map(Some).map_err(Error::usage) }
}
