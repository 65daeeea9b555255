//! `new`: create a session, wait for its agent, and leave nothing behind if that fails.

use std::rc::Rc;
use std::time::Duration;

use super::editors::Departure;
use super::operations;
use crate::api::wire::{
    AnswerWhen, Beginning, Env, IfExists, NewSession, Removed, Started, Starting, State, Workplace,
};
use crate::base::error::{Code, Error, Result};
use crate::base::time::Time;
use crate::core::job::Original;
use crate::core::operation::{Admitted, OperationKind, Prepare, Remove};
use crate::core::session::{self, Awaited, Caller, Step};
use crate::hub::agents::admission::agent_env;
use crate::hub::connection::{Call, Connection, Serve};

impl Serve for NewSession {
    async fn serve(self, call: &Call<Self>) -> Result<Starting> {
        let mut new = self;
        let removal = removal_key(call);
        if let Some(error) = call.hub.store.receipt::<Error>(&removal)? {
            // This is a repeat of a request whose agent had failed to start.
            return Err(finish_removal(call, error).await?);
        }
        let mut original = None;
        if let Beginning::Fork(name) = new.beginning.clone() {
            let id;
            (id, new) = call.hub.read(|core, _| core.describe_fork(call.caller, &name, new))?;
            original =
                Some(Original { worktree: call.hub.read(|core, _| core.session(id).ok()?.spec.worktree.clone()) });
        }
        let admitted = match &new.workplace {
            Workplace::NewWorktree { .. } => {
                let prepare = Prepare::new(new.clone(), original, None);
                create_with_worktree(call, &new, prepare).await?
            }
            _ => create_in_place(call, &new)?,
        };
        let departure = new.is_made_by_editor.then(|| Departure::watch(call, admitted.session, None));
        if let Some(note) = &admitted.note {
            call.tell(Starting::Note(note.clone())).await?;
        }
        if let AnswerWhen::Ready { deadline } = new.answer_when {
            await_start(call, &new, &admitted, deadline).await?;
        }
        let session = call.hub.view(admitted.session)?;
        let started = Started { session, message: admitted.first_task, created: !admitted.existed };
        call.tell(Starting::Ready(Box::new(started))).await?;
        if let Some(departure) = departure {
            departure.call_off();
        }
        // The last frame was sent above, and is not returned: if sending it fails, the departure must still be reported.
        std::future::pending().await
    }
}

fn create_in_place(call: &Connection, new: &NewSession) -> Result<Admitted> {
    let env = environment(call, new);
    let is_repeat = call.is_repeat()?;
    if !is_repeat && let Some(kept) = session_to_keep(call, new)? {
        return Ok(kept);
    }
    // The receipt is stored as a tuple, and one that an earlier release has stored must still be read.
    let (session, first_task, note) = call.once(|step| {
        let admitted = call.hub.admit(step, call.caller, new, env.clone())?;
        withhold_report(call, step, new, &admitted)?;
        Ok((admitted.session, admitted.first_task, admitted.note))
    })?;
    if is_repeat {
        // The hub that accepted it may have died with the only copy of the environment.
        call.hub.change(|step| session::offer_env(step, call.caller, session, Some(&agent_env(new, env))))?;
    }
    Ok(Admitted { session, first_task, note, existed: false })
}

async fn create_with_worktree(call: &Call<NewSession>, new: &NewSession, prepare: Prepare) -> Result<Admitted> {
    let hub = call.hub.clone();
    let key = &call.key;
    let env = environment(call, new);
    let may_keep = new.if_exists == IfExists::Keep && hub.find(&new.name).is_ok();
    if !may_keep && !hub.has_begun(key)? {
        hub.require_admissible(call.caller, new, env.clone())?;
    }
    call.hub.begin_operation(key, call.caller, env, |_| Ok(OperationKind::Prepare(Box::new(prepare))))?;
    let admitted: Admitted = operations::finish(call, key, Starting::Output).await?;
    if !admitted.existed {
        hub.change(|step| withhold_report(call, step, new, &admitted))?;
    }
    call.tell(Starting::Prepared).await?;
    Ok(admitted)
}

/// The session that `--if-missing` finds.
fn session_to_keep(call: &Connection, new: &NewSession) -> Result<Option<Admitted>> {
    if new.if_exists == IfExists::Fail {
        return Ok(None);
    }
    call.hub.rehearse(|step| {
        let Some(existing) = step.core().lookup(&new.name) else { return Ok(None) };
        existing.require_same_as(new, new.worktree().map(|worktree| worktree.repository.as_path()))?;
        let first_task = session::first_task(step, existing.id)?;
        Ok(Some(Admitted { session: existing.id, first_task, note: None, existed: true }))
    })
}

/// A fork has the environment of its original.
pub fn environment(call: &Connection, new: &NewSession) -> Rc<Env> {
    let inherited = match &new.beginning {
        Beginning::Fork(original) => call.hub.read(|core, _| core.env(core.lookup(original)?.id).cloned()),
        Beginning::Fresh | Beginning::Adopt(_) => None,
    };
    let mut env = inherited.unwrap_or_else(|| call.env_from(new.env_source));
    if call.variables != Env::default() {
        Rc::make_mut(&mut env).extend(&call.variables);
    }
    env
}

/// If the start fails, this command says so, and an agent that runs it needs no report of that as well.
fn withhold_report(call: &Connection, step: &mut Step, new: &NewSession, admitted: &Admitted) -> Result<()> {
    match (admitted.first_task, call.caller, new.answer_when) {
        (Some(task), Caller::Agent(_), AnswerWhen::Ready { .. }) => {
            call.wait_on(step, Awaited::All(vec![(admitted.session, task)]))
        }
        _ => Ok(()),
    }
}

async fn await_start(call: &Connection, new: &NewSession, admitted: &Admitted, deadline: Option<Time>) -> Result<()> {
    let hub = call.hub.clone();
    let id = admitted.session;
    let started = hub
        .until(id, |session| session.is_none_or(|session| !session.is_changing() || session.state() == State::Blocked));
    let time_left = deadline.map_or(Duration::MAX, |deadline| deadline.since(hub.now()));
    let is_late = tokio::time::timeout(time_left, started).await.is_err();
    let failure = hub.read_session(id, |session| session.process.failed_start().cloned())?;
    // A request that is repeated long afterwards may find a session that has worked since, and must leave it alone.
    let has_worked = hub.read(|core, _| core.session(id).is_ok_and(|session| session.turns.count > 0));
    if admitted.existed || has_worked {
        return Ok(());
    }
    let lateness = is_late.then(|| Error::new(Code::Timeout, "the agent was not ready in time"));
    if let Some(error) = failure.or(lateness) {
        return remove_unstarted(call, new, admitted, error).await;
    }
    if hub.view(id)?.state == State::Stopped {
        let name = &new.name;
        return Err(Error::new(Code::SessionStopped, format!("`{name}` was stopped before it was ready"))
            .hint(format!("lanemux resume {name}")));
    }
    Ok(())
}

/// Removes the session with its worktree, and then fails with `error`.
async fn remove_unstarted(call: &Connection, new: &NewSession, admitted: &Admitted, error: Error) -> Result<()> {
    let key = removal_key(call);
    call.hub.begin_operation(&key, call.caller, environment(call, new), |step| {
        call.hub.store.add_receipt(&key, &error)?;
        if let Some(task) = admitted.first_task {
            session::withdraw_reports_about(step, task)?;
        }
        Ok(OperationKind::Remove(Remove::after_failed_start(step, admitted.session)?))
    })?;
    Err(finish_removal(call, error).await?)
}

/// Gives `error`, with word of any worktree that is left.
async fn finish_removal(call: &Connection, mut error: Error) -> Result<Error> {
    let key = removal_key(call);
    let removed: Vec<Removed> = operations::finish_quietly(call, &key).await?;
    for trouble in removed.iter().filter_map(|one| one.error.as_ref()) {
        error.message += &format!("; its worktree may be left, since {trouble}");
    }
    Ok(error)
}

/// The key of the operation that removes a session that did not start, and of the receipt that says why it did not.
fn removal_key(call: &Connection) -> String {
    format!("{}.removal", call.key)
}
