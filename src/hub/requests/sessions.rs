//! Requests that change a session's agent. Each answers only when the change has really happened, and one that names
//! several sessions changes all of them or none.

use std::path::PathBuf;

use crate::api::request;
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{Access, SessionId, SessionView, State, Transport};
use crate::base::error::{Code, Error, Result};
use crate::core::session::Spec;
use crate::core::session::{self, Destination, Run, Session, Step};
use crate::hub::connection::{Call, Connection, Serve};
use crate::hub::{Hub, agents::configured};

/// Applies a change to each named session once, however often it is named.
fn for_each_session<T>(
    step: &mut Step,
    names: &[String],
    mut apply: impl FnMut(&mut Step, SessionId) -> Result<T>,
) -> Result<Vec<(SessionId, T)>> {
    let mut done: Vec<(SessionId, T)> = Vec::new();
    for name in names {
        let id = step.core().find(name)?.id;
        if done.iter().all(|(other, _)| *other != id) {
            done.push((id, apply(step, id)?));
        }
    }
    Ok(done)
}

/// Whether the agent shows a dialog that only the person can deal with.
fn is_held_up(session: &Session) -> bool {
    session.process.requests().any(|request| !request.answerable)
}

/// Waits until a start, reset or change of settings is over, or a dialog holds it up. It fails if that has failed.
async fn settled(hub: &Hub, id: SessionId) -> Result<SessionView> {
    hub.until(id, |session| session.is_none_or(|session| !session.is_changing() || is_held_up(session))).await;
    if let Some(error) = hub.read_session(id, |session| session.process.error.clone())? {
        return Err(error);
    }
    hub.view(id)
}

impl Serve for request::Cancel {
    async fn serve(self, call: &Call<Self>) -> Result<bool> {
        let id = call.hub.find(&self.name)?;
        let mut failures = call.hub.reserve_failures();
        let turn = call.once(|step| {
            call.hub.store.use_reserve();
            session::cancel(step, call.caller, id)
        })?;
        let is_over = |session: Option<&Session>| turn.is_none() || session.and_then(Session::turn_at_work) != turn;
        failures.cut_short(call.hub.until(id, is_over)).await?;
        Ok(turn.is_some())
    }
}

impl Serve for request::Reset {
    async fn serve(self, call: &Call<Self>) -> Result<SessionView> {
        let id = call.hub.find(&self.name)?;
        call.once(|step| session::reset(step, call.caller, id))?;
        settled(&call.hub, id).await
    }
}

impl Serve for request::Set {
    async fn serve(self, call: &Call<Self>) -> Result<SessionView> {
        let id = call.hub.find(&self.name)?;
        if !call.is_repeat()? {
            // If a start that is under way fails, that is not this request's failure.
            let _ = settled(&call.hub, id).await;
        }
        call.once(|step| session::set(step, call.caller, id, &self.settings, &self.rules))?;
        settled(&call.hub, id).await
    }
}

impl Serve for request::Equip {
    async fn serve(self, call: &Call<Self>) -> Result<()> {
        let id = call.hub.find(&self.name)?;
        for (name, server) in &self.servers {
            server.check(name)?;
        }
        call.once(|step| {
            if step.core().session(id)?.belongs_to_editors(step.now()) {
                session::offer_env(step, call.caller, id, call.env.as_ref())?;
            }
            session::equip(step, call.caller, id, &self.servers, &call.variables)
        })?;
        // A start that fails is reported with the next message.
        let _ = settled(&call.hub, id).await;
        Ok(())
    }
}

impl Serve for request::Handoff {
    async fn serve(self, call: &Call<Self>) -> Result<SessionView> {
        let Self { name, harness } = &self;
        let hub = call.hub.clone();
        let id = hub.find(name)?;
        if !call.is_repeat()? {
            // If a start that is under way fails, that is not this request's failure.
            let _ = settled(&hub, id).await;
        }
        let wanted: String = call.once(|step| {
            session::offer_env(step, call.caller, id, call.env.as_ref())?;
            let to = destination(&hub, step, id, harness)?;
            session::hand_off(step, call.caller, id, to.clone())?;
            Ok(to.harness)
        })?;
        let is_over = |session: &Session| session.handoffs.current.is_none() || is_held_up(session);
        hub.until(id, |session| session.is_none_or(is_over)).await;
        let view = hub.view(id)?;
        if view.harness == wanted {
            return Ok(view);
        }
        let failed = hub.read(|core, _| core.session(id).ok()?.handoffs.failed.first().cloned());
        let error = Error::new(Code::AgentExited, format!("`{name}` has not stayed with `{wanted}`"));
        Err(failed.map_or(error.hint(format!("lanemux log {name}")), |failed| failed.error))
    }
}

/// Checks all that can be checked before the old agent is ended. A review box goes to the harness's review box.
fn destination(hub: &Hub, step: &mut Step, id: SessionId, harness: &str) -> Result<Destination> {
    let spec = step.core().session(id)?.spec.clone();
    let harness = match (spec.harness.ends_with(HARNESS_SUFFIX), harness.ends_with(HARNESS_SUFFIX)) {
        (true, false) => format!("{harness}{HARNESS_SUFFIX}"),
        (false, true) => return Err(Error::usage(format!("`{}` is no review box, and `{harness}` is one", spec.name))),
        _ => harness.into(),
    };
    let mut profile = hub.configure(step, spec.project.clone())?.resolve(&harness)?;
    if let Some(env) = step.core().env(id) {
        profile.expand_home(env);
        hub.require_confinable(
            &Spec { harness: harness.clone(), ..spec.clone() },
            &profile,
            env,
            step.core().has_deny_rules(id),
        )?;
        profile.command(&hub.harness_env(&profile, env), &spec.cwd, None)?;
    }
    Ok(configured::destination(&harness, &profile))
}

impl Serve for request::Stop {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<SessionView>> {
        match stop_on_record(call, &self.names).await {
            Err(error) if error.code.is_of_the_store() => Err(stop_unrecorded(call, &self.names, error)?),
            outcome => outcome,
        }
    }
}

async fn stop_on_record(call: &Connection, names: &[String]) -> Result<Vec<SessionView>> {
    let mut failures = call.hub.reserve_failures();
    let runs = call.once(|step| {
        call.hub.store.use_reserve();
        for_each_session(step, names, |step, id| {
            session::stop(step, call.caller, id)?;
            Ok(step.core().session(id)?.run().map(|run| run.id))
        })
    })?;
    let mut views = Vec::new();
    for (id, run) in runs {
        let is_over =
            |session: Option<&Session>| session.and_then(Session::run).is_none_or(|live| Some(live.id) != run);
        failures.cut_short(call.hub.until(id, is_over)).await?;
        views.push(call.hub.view(id)?);
    }
    Ok(views)
}

/// Ends the agents although the store has failed, and gives the store's error with word of that.
fn stop_unrecorded(call: &Connection, names: &[String], mut error: Error) -> Result<Error> {
    let mut ids = Vec::new();
    for name in names {
        let id = call.hub.find(name)?;
        call.hub.read(|core, _| core.require_authority(call.caller, id, "stop"))?;
        ids.push((name, id));
    }
    for (name, id) in ids {
        if call.hub.stop_unrecorded(id) {
            error.message += &format!("; the agent of `{name}` is being stopped all the same");
        }
    }
    Ok(error)
}

impl Serve for request::Resume {
    async fn serve(self, call: &Call<Self>) -> Result<Vec<SessionView>> {
        let names = &self.names;
        let mut env = call.env.clone();
        if let Some(env) = &mut env {
            env.extend(&call.variables);
        }
        let offer = |step: &mut Step| {
            for_each_session(step, names, |step, id| session::offer_env(step, call.caller, id, env.as_ref()))
        };
        if call.is_repeat()? {
            call.hub.change(offer)?;
        }
        let ids = call.once(|step| {
            for_each_session(step, names, |step, id| session::give_variables(step, call.caller, id, &call.variables))?;
            offer(step)?;
            for_each_session(step, names, |step, id| session::resume(step, call.caller, id))
        })?;
        let mut views = Vec::new();
        for (id, ()) in ids {
            let view = settled(&call.hub, id).await?;
            if view.state == State::Stopped
                && let Some(why) = &view.waiting
            {
                return Err(Error::new(Code::SessionWaiting, format!("`{}` has not started: {why}", view.name)));
            }
            views.push(view);
        }
        Ok(views)
    }
}

impl Serve for request::Terminal {
    async fn serve(self, call: &Call<Self>) -> Result<PathBuf> {
        let name = &self.name;
        let hub = call.hub.clone();
        let id = hub.find(name)?;
        hub.change(|step| {
            if step.core().session(id)?.spec.transport != Transport::Pty {
                return Err(Error::usage(format!("`{name}` has no terminal")).hint(format!("lanemux log {name}")));
            }
            match self.access {
                Access::Look => {}
                Access::PressKeys => session::require_authority_outside_review(step, call.caller, id, "press keys in")?,
                Access::Type => {
                    step.core().require_person(call.caller, "type in a session")?;
                    session::offer_env(step, call.caller, id, call.env.as_ref())?;
                    session::start_agent(step, id)?;
                }
            }
            Ok(())
        })?;
        let has_terminal = |run: &Run| run.pid.is_some() && !run.is_exiting();
        hub.until(id, |session| session.and_then(Session::run).is_none_or(has_terminal)).await;
        hub.read(|core, _| {
            let session = core.session(id)?;
            if let Some(run) = session.run() {
                return Ok(hub.home.keeper_socket(run.id));
            }
            if let Some(error) = &session.process.error {
                return Err(error.clone());
            }
            let state = if session.process.is_parked() { "parked" } else { "stopped" };
            Err(Error::new(Code::SessionStopped, format!("`{name}` is {state}")).hint(format!("lanemux resume {name}")))
        })
    }
}

impl Serve for request::Tag {
    async fn serve(self, call: &Call<Self>) -> Result<SessionView> {
        let id = call.hub.find(&self.name)?;
        call.once(|step| session::tag(step, call.caller, id, (&self.set, self.ttl), &self.remove))?;
        call.hub.view(id)
    }
}
