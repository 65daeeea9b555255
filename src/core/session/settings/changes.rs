//! Changing a session's policy, rules, model and other options.
//!
//! The core alone owns the settings, and each order that applies them carries them. A change becomes the session's when
//! its agent has confirmed it, so one that the agent refuses has granted nothing.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::api::wire::{Env, McpServers, Policy, RuleChange, SessionId};
use crate::base::error::{Code, Error, Result};
use crate::core::session::access::{authority, deny_rules, permits, requests, rules};
use crate::core::session::process::{Fate, Phase, Rest, Run, Transition, env, kill};
use crate::core::session::protocol::{EFFORT, Offer, Order, Settings};
use crate::core::session::spending::budget;
use crate::core::session::{Caller, Session, Step};

pub fn set(
    step: &mut Step,
    caller: Caller,
    id: SessionId,
    changes: &BTreeMap<String, String>,
    rules: &RuleChange,
) -> Result<()> {
    authority::require_authority_outside_review(step, caller, id, "change the settings of")?;
    let mut wanted = checked_settings(step, caller, step.core.session(id)?.require_own_agent()?, changes)?;
    permits::require_may_change_rules(step, caller, id, rules)?;
    if step.get(id).is_in_open_lane() && (rules.spending.cost.is_some() || rules.spending.tokens.is_some()) {
        step.core.require_person(caller, "change a lane's budget")?;
    }
    let deny_rules = rules::deny_rules_after(step, id, rules);
    wanted.must_ask = !deny_rules.is_empty();
    step.get(id).require_can_keep_deny_rules(&Vec::from_iter(&deny_rules), &wanted)?;
    step.note(id, format!("{} set {}", step.core.name_of(caller), rules.describe_with(changes)))?;

    step.edit(id).process.error = None;
    if step.get(id).run().is_none() {
        return adopt_settings(step, id, wanted, rules);
    }
    configure(step, id, wanted, Some(Box::new(rules.clone())));
    requests::reconsider(step, id)
}

/// An agent hears of MCP servers only when it opens a session, so one that is idle is restarted for them.
/// `held` has the values of their placeholders.
pub fn equip(step: &mut Step, caller: Caller, id: SessionId, servers: &McpServers, held: &Env) -> Result<()> {
    let session = step.core.session(id)?.require_own_agent()?;
    let has_them = session.spec.equipment.editors_servers == *servers
        && step.core.own_env(id).is_some_and(|env| env.includes(held));
    if !session.belongs_to_editors(step.now) || has_them {
        return Ok(());
    }
    authority::require_authority_outside_review(step, caller, id, "give MCP servers to")?;
    step.core.require_reach(caller, Policy::All, "run an MCP server of its own choosing")?;
    let loses_nothing = |run: &Run| {
        matches!(run.phase, Phase::Idle { .. }) && !run.has_timer && (run.can_resume || !session.context.used)
    };
    if session.is_quiet() && !session.is_changing() && session.run().is_some_and(loses_nothing) {
        kill::kill(step, id, Fate::Rest(Rest::Wanted));
    } else if session.run().is_some() {
        step.note(id, "the agent gets the editor's MCP servers when it next starts")?;
    }
    step.edit(id).spec.equipment.editors_servers = servers.clone();
    env::extend_env(step, id, held);
    Ok(())
}

fn configure(step: &mut Step, id: SessionId, wanted: Settings, rules: Option<Box<RuleChange>>) {
    let now = step.now;
    let Some(run) = step.run_mut(id) else { return };
    run.transition = Some(Transition::Configuring { wanted: wanted.clone(), then_reset: false, rules });
    // The agent's time to answer counts from now.
    if let Phase::Idle { since } = &mut run.phase {
        *since = now;
    }
    step.order(id, Order::Configure(wanted));
}

/// Gives a live agent its settings again if it has changed its mode by itself, or if an ancestor's deny rules have
/// come or gone. Says whether it has.
pub fn restore_settings(step: &mut Step, id: SessionId) -> bool {
    let must_ask = step.core.has_deny_rules(id);
    let session = step.get(id);
    let is_in_line =
        session.settings.confirmed.must_ask == must_ask && session.run().is_some_and(|run| !run.has_drifted);
    if is_in_line || session.is_changing() {
        return false;
    }
    let wanted = Settings { must_ask, ..session.settings.confirmed.clone() };
    if let Some(run) = step.run_mut(id) {
        run.has_drifted = false;
    }
    configure(step, id, wanted, None);
    true
}

pub fn drifted(step: &mut Step, id: SessionId, ended: &[String]) {
    let session = step.edit(id);
    session.settings.confirmed.options.retain(|key, _| !ended.contains(key));
    if let Some(run) = session.process.run_mut() {
        run.has_drifted = true;
    }
}

/// The session's settings with these changes, if the caller may make them and the agent offers them.
fn checked_settings(
    step: &Step,
    caller: Caller,
    session: &Session,
    changes: &BTreeMap<String, String>,
) -> Result<Settings> {
    let mut wanted = session.settings.confirmed.clone();
    let mut options = changes.clone();
    if let Some(word) = options.remove("policy") {
        let policy: Policy = word.parse().map_err(|why| Error::new(Code::SettingInvalid, why))?;
        step.core.require_reach(caller, policy, &format!("give a session the policy `{policy}`"))?;
        session.require_can_keep(policy)?;
        let crosses_read_only = (policy == Policy::ReadOnly) != (wanted.policy == Policy::ReadOnly);
        if crosses_read_only && session.spec.is_confined && session.run().is_some() {
            let why = "whether a sandbox can write its folder is settled when its agent starts";
            return Err(Error::new(Code::SessionBusy, why).hint(format!("lanemux stop {}", session.name())));
        }
        wanted.policy = policy;
        // A mode that was chosen under the old policy might be wider than the new one.
        if wanted.options.remove("mode").is_some() && !options.contains_key("mode") {
            require_mode_to_return_to(session, policy)?;
        }
    }
    for (key, value) in &options {
        let offer = Offer::find(&session.settings.offers, key, value)?;
        // The effort has two keys, and an earlier value under the other must not be applied over this one.
        if offer.is_effort {
            wanted.options.retain(|earlier, _| earlier != EFFORT && *earlier != offer.key);
        }
    }
    step.core.require_reach_for(caller, &options, &session.settings.harness, &session.settings.offers)?;
    if session.is_changing() {
        let busy = format!("`{}` is still starting, or being changed", session.name());
        return Err(Error::new(Code::SessionBusy, busy).hint("try again"));
    }
    wanted.options.extend(options);
    Ok(wanted)
}

pub fn settings_confirmed(step: &mut Step, id: SessionId) -> Result<()> {
    match step.run_mut(id).and_then(|run| run.end_configuring()) {
        Some((wanted, rules)) => adopt_settings(step, id, wanted, &rules.unwrap_or_default()),
        None => Ok(()),
    }
}

fn adopt_settings(step: &mut Step, id: SessionId, wanted: Settings, rules: &RuleChange) -> Result<()> {
    let session = step.edit(id);
    let ends_grants = wanted.policy < session.settings.confirmed.policy || rules.clears_allow;
    if ends_grants && !session.rules.grants.is_empty() {
        Rc::make_mut(&mut session.rules).grants.clear();
    }
    session.settings.confirmed = wanted;
    budget::change_spending(step, id, rules.spending)?;
    if *rules == RuleChange::default() {
        return requests::reconsider(step, id);
    }
    Rc::make_mut(&mut step.edit(id).rules).apply(rules);
    if !rules.add.deny.is_empty() {
        step.core.family(id).into_iter().for_each(|member| deny_rules::impose(step, member));
    }
    rules::spread(step, id)
}

/// Without a mode for the policy, the agent goes back to the one that it opened in. Release 0.1.0 did not record that.
fn require_mode_to_return_to(session: &Session, policy: Policy) -> Result<()> {
    let has_opening_mode =
        session.settings.offers.iter().any(|offer| offer.key == "mode" && offer.opened_with.is_some());
    if has_opening_mode || session.settings.harness.modes.contains_key(&policy) {
        return Ok(());
    }
    let name = session.name();
    Err(Error::new(Code::SettingInvalid, format!("the mode of `{name}` was chosen by hand, and `{policy}` has none"))
        .hint(format!("name one too: lanemux set {name} policy={policy} mode=MODE")))
}
