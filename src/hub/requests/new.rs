//! `new`: create a session, wait for its agent, and leave nothing behind if that fails.

use std::rc::Rc;
use std::time::Duration;

use super::Connection;
use crate::error::{Code, Error, Result};
use crate::git;
use crate::harness::ONE_OFF;
use crate::hub::launch;
use crate::review_box::HARNESS_SUFFIX;
use crate::session::{Awaited, Caller, Session, Spec, Step};
use crate::wire::{Env, MessageId, NewSession, Policy, SessionId, Starting, State, Transport};

pub async fn create(call: &mut Connection, new: NewSession) -> Result<()> {
    let hub = call.hub.clone();
    let is_repeat = call.is_repeat()?;
    let existing = hub.read(|core, _| {
        let existing = core.lookup(&new.name).filter(|_| new.if_missing && !is_repeat);
        existing.map(|session| check_same(session, &new).map(|()| session.id)).transpose()
    })?;
    if new.check && existing.is_none() {
        hub.rehearse(|step| admit(call, step, &new))?;
        return call.reply(Starting::Allowed).await;
    }
    let (id, message, note) = match existing {
        Some(id) => (id, hub.rehearse(|step| step.first_task(id))?, None),
        None => call.once(|step| admit(call, step, &new))?,
    };
    if is_repeat {
        // The hub that accepted it may have died with the only copy of the environment.
        hub.change(|step| {
            let env = environment(call, step, &new);
            step.offer_env(call.caller, id, Some(&env));
            Ok(())
        })?;
    }
    if let Some(note) = note {
        call.reply(Starting::Note(note)).await?;
    }
    if new.wait {
        let ready = hub.until(id, |session| {
            session.is_none_or(|session| !session.is_changing() || session.state() == State::Blocked)
        });
        let left = new.until.map_or(Duration::MAX, |until| until.since(hub.now()));
        let late = tokio::time::timeout(left, ready)
            .await
            .err()
            .map(|_| Error::new(Code::Timeout, "the agent was not ready in time"));
        if let Some(error) =
            hub.read(|core, _| core.session(id).map(|session| session.failed_start().cloned()))?.or(late)
            && existing.is_none()
        {
            hub.change(|step| step.discard(id, message))?;
            hub.until(id, |session| session.is_none()).await;
            return Err(error);
        }
        let is_unused = |session: &Session| session.state() == State::Stopped && session.turns == 0;
        if existing.is_none() && hub.read(|core, _| core.session(id).is_ok_and(is_unused)) {
            let name = &new.name;
            return Err(Error::new(Code::SessionStopped, format!("`{name}` was stopped before it was ready"))
                .hint(format!("lanemux resume {name}")));
        }
    }
    call.reply(Starting::Ready { session: Box::new(hub.view(id)?), message, created: existing.is_none() }).await
}

fn harness_name(name: &str, review: bool) -> String {
    if review && !name.ends_with(HARNESS_SUFFIX) { format!("{name}{HARNESS_SUFFIX}") } else { name.into() }
}

/// `--if-missing` keeps a session only if it is the one that would have been made.
fn check_same(session: &Session, new: &NewSession) -> Result<()> {
    let Spec { name, harness, argv, cwd, worktree, single_use, .. } = &session.spec;
    let named = new.harness.as_deref().or((!new.argv.is_empty()).then_some(ONE_OFF));
    let wanted = harness_name(named.unwrap_or(harness.trim_end_matches(HARNESS_SUFFIX)), new.review);
    let difference = if wanted != *harness || (named.is_some() && *argv != new.argv) {
        format!("with the harness `{harness}`")
    } else if *single_use != new.single_use {
        format!("`lanemux review` {} it", if *single_use { "made" } else { "did not make" })
    } else if worktree.as_ref().map(|tree| &tree.repository) != new.worktree.as_ref().map(|tree| &tree.repository)
        || (worktree.is_none() && *cwd != new.cwd)
    {
        format!("in {}", cwd.display())
    } else {
        return Ok(());
    };
    Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`, but {difference}"))
        .hint(format!("lanemux rm {name}")))
}

fn environment(call: &Connection, step: &Step, new: &NewSession) -> Rc<Env> {
    let inherited = call.caller.session().filter(|_| new.inherit_env).and_then(|own| step.core().env(own).cloned());
    let env = inherited.unwrap_or_else(|| Rc::new(call.env.clone().unwrap_or_default()));
    if new.worktree.is_some() { Rc::new(env.without(&git::LOCATION_VARIABLES)) } else { env }
}

/// Gives the session, its first task, and a line for the person about how it is run.
fn admit(
    call: &Connection,
    step: &mut Step,
    new: &NewSession,
) -> Result<(SessionId, Option<MessageId>, Option<String>)> {
    let env = environment(call, step, new);
    let config = call.hub.configure(step)?;
    let harness = match &new.harness {
        Some(name) => name.clone(),
        None if new.argv.is_empty() => config.default_name(&env, &new.cwd)?,
        None => ONE_OFF.into(),
    };
    let mut spec = Spec {
        name: new.name.clone(),
        harness: harness_name(&harness, new.review),
        argv: new.argv.clone(),
        transport: if new.pty { Transport::Pty } else { Transport::Acp },
        cwd: new.cwd.clone(),
        worktree: new.worktree.clone(),
        single_use: new.single_use,
    };
    let profile = launch::profile(&config, &spec)?;
    spec.transport = profile.transport;
    let default_policy = profile.policy.unwrap_or(Policy::Ask);
    let id = step.create(call.caller, new, spec, (launch::rules(&profile), default_policy), env.clone())?;
    if !new.check {
        launch::check_directory(&new.cwd)?;
    }
    let (_, note) = profile.command(&call.hub.harness_env(&profile, &env), &new.cwd, None)?;

    let message = step.core().session(id)?.task.as_ref().map(|task| task.message);
    // If the start fails, this command says so, and no report need.
    if let Some(message) = message.filter(|_| new.wait && !new.check && call.caller != Caller::Person) {
        call.wait_on(step, Awaited::All(vec![(id, message)]))?;
    }
    Ok((id, message, note))
}
