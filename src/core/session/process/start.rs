//! Starting an agent, up to the moment when it is ready for a prompt.

use std::rc::Rc;

use super::{Agent, Context, Fate, Phase, Rest, Run, env, kill, parking};
use crate::api::wire::{Env, SessionId, SlashCommand};
use crate::base::error::Result;
use crate::core::session::access::{ConfiguredRules, rules};
use crate::core::session::handoff::switching;
use crate::core::session::lifecycle::inheritance;
use crate::core::session::mail::attachments;
use crate::core::session::settings::HarnessSettings;
use crate::core::session::{Effect, Step};

/// Starts the agent if it is stopped, without releasing anything.
pub fn start_agent(step: &mut Step, id: SessionId) -> Result<()> {
    step.core.require_room_to_start(id)?;
    let session = step.edit(id);
    session.process.error = None;
    match &mut session.process.agent {
        Agent::Stopped(rest) => *rest = Rest::Wanted,
        Agent::Live(run) if matches!(run.fate(), Some(Fate::Rest(_))) => run.set_fate(Fate::Rest(Rest::Wanted)),
        Agent::Live(_) | Agent::External => {}
    }
    Ok(())
}

pub fn launch(step: &mut Step, id: SessionId, env: Rc<Env>) -> Result<()> {
    if step.core.own_env(id).is_none() {
        env::replace_lost(step, id, env.clone(), "an ancestor")?;
    }
    switching::switch_harness(step, id);
    if step.get(id).handoffs.current.is_some() {
        replace_commands(step, id, &[])?;
    }
    if step.get(id).belongs_to_editors(step.now) {
        // Closing the chat parked the last agent. This one is started for new work, and gets the usual idle time.
        parking::park_at_once(step, id, false);
    }
    let run = step.new_run_id()?;
    let phase = Phase::starting(step.now, false);
    let session = step.edit(id);
    session.process.error = None;
    session.process.agent = Agent::Live(Box::new(Run { id: run, phase, ..Run::default() }));
    step.effects.push(Effect::Launch { session: id, run, env });
    Ok(())
}

/// The configuration has been read for this start.
pub fn launched(step: &mut Step, id: SessionId, harness: HarnessSettings, rules: ConfiguredRules) -> Result<()> {
    let session = step.edit(id);
    for (key, value) in &harness.options {
        session.settings.confirmed.options.entry(key.clone()).or_insert_with(|| value.clone());
    }
    session.settings.harness = harness;
    session.require_can_keep(session.settings.confirmed.policy)?;
    rules::take_configured(step, id, rules)
}

pub fn ready(step: &mut Step, id: SessionId, steers: bool, resumed: bool) -> Result<()> {
    let Some(Phase::Starting { replays, .. }) = step.get(id).run().map(|run| &run.phase) else { return Ok(()) };
    let (now, replays) = (step.now, *replays);
    if let Some(error) = inheritance::settle(step, id, resumed).or(attachments::refusal_of_first_task(step, id)?) {
        return kill::refused(step, id, error);
    }
    let session = step.edit(id);
    let Some(run) = session.process.run_mut() else { return Ok(()) };
    run.phase = if replays { Phase::Replaying { since: now, heard_at: now } } else { Phase::Idle { since: now } };
    run.steers = steers;
    session.context.failed_to_resume = false;
    if !session.context.used || resumed {
        return switching::complete(step, id);
    }
    let Context { id: context_id, begins_after, .. } = std::mem::take(&mut session.context);
    session.context = Context { id: context_id, lost: true, begins_after, ..Context::default() };
    step.note(id, "context lost: the agent could not resume, and began afresh")
}

pub fn replace_commands(step: &mut Step, id: SessionId, commands: &[SlashCommand]) -> Result<()> {
    step.edit(id).settings.commands_revision += 1;
    step.ledger.save_commands(id, commands)
}
