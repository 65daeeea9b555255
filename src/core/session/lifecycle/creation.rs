//! Creating sessions, and the limits on how many an agent may have below it.

use std::path::Path;
use std::rc::Rc;

use super::{Spec, inheritance, tags};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{
    Beginning, Depth, Env, EventKind, MessageId, NewSession, Policy, SendMessage, SessionId, Transport, check_name,
};
use crate::base::error::{Code, Error, Result};
use crate::base::text;
use crate::core::environments::Owner;
use crate::core::session::access::{ConfiguredRules, permits, rules};
use crate::core::session::mail::routing;
use crate::core::session::process::{Agent, Process, Rest};
use crate::core::session::protocol::Settings;
use crate::core::session::settings::HarnessSettings;
use crate::core::session::spending::budget;
use crate::core::session::{Caller, Core, Counter, Effect, Session, Step};

/// The key under which a single-use session's first task is stored.
const FIRST_TASK_KEY: &str = "lanemux.errand";

/// What the configuration makes of a request for a new session.
pub struct Blueprint {
    pub spec: Spec,
    pub harness: HarnessSettings,
    pub rules: ConfiguredRules,
    pub default_policy: Policy,
}

/// The session starts, and its first task is queued, in this same step.
pub fn create(
    step: &mut Step,
    caller: Caller,
    new: &NewSession,
    blueprint: Blueprint,
    env: Rc<Env>,
) -> Result<SessionId> {
    let Blueprint { mut spec, harness, rules, default_policy } = blueprint;
    if let Caller::Agent(parent) = caller {
        // It may have been removed while the worktree was being made.
        step.core.session(parent)?;
    }
    if step.core.confined(caller).is_some_and(|parent| step.get(parent).spec.enclosure != spec.enclosure) {
        return Err(Error::not_permitted("the sessions that a confined agent starts have to work in its own folder"));
    }
    let policy = new.policy.unwrap_or(default_policy.min(step.core.reach(caller)));
    step.core.require_reach(caller, policy, &format!("start a session with the policy `{policy}`"))?;
    // What an option can do is known only from an agent that has run, as a fork's original has.
    let offers = match &new.beginning {
        Beginning::Fork(original) => &step.core.find(original)?.settings.offers[..],
        Beginning::Fresh | Beginning::Adopt(_) => &[],
    };
    step.core.require_reach_for(caller, &new.settings, &harness, offers)?;
    if new.runs_callers_command() {
        step.core.require_reach(caller, Policy::All, "run a command line of its own choosing")?;
    }
    if let Some(setup) = new.setup() {
        permits::require_not_denied(step, caller, setup)?;
    }
    if !new.program.argv().is_empty() {
        permits::require_not_denied(step, caller, &text::command_line(new.program.argv()))?;
    }
    if let Caller::Agent(parent) = caller {
        step.core.require_depth_to_spare(parent)?;
        step.core.require_room_for_child(parent)?;
    }

    if let Beginning::Fork(original) = &new.beginning {
        spec.equipment.require_given_in(&env, original, "resume")?;
    }
    if let Caller::Agent(parent) = caller {
        spec.equipment.inherit_given(&step.get(parent).spec.equipment, &env);
    }

    let first_task_key = if spec.single_use { Some(FIRST_TASK_KEY.into()) } else { None };
    step.core.require_name_free(&spec.name)?;
    let id = insert(step, spec, Agent::Stopped(Rest::Wanted))?;
    step.put_env(Owner::Session(id), Some(env));
    let parent = caller.session().map(|parent| step.get(parent));
    let on_limit = parent.and_then(Session::on_limit_for_children);
    let session = step.edit(id);
    session.parent = caller.session();
    session.limit.choice = on_limit;
    session.settings.harness = harness;
    session.settings.confirmed = Settings { policy, options: new.settings.clone(), must_ask: false };
    rules::give_first(step, caller, id, &new.rules)?;
    budget::change_spending(step, id, new.rules.spending)?;
    rules::take_configured(step, id, rules)?;
    step.get(id).require_can_keep(policy)?;
    tags::add(step, id, &new.tags, None)?;
    inheritance::inherit_context(step, id, &new.beginning)?;
    if let Some(text) = new.text.clone() {
        let (name, attachments) = (new.name.clone(), new.attachments.clone());
        let task = SendMessage { name, text, attachments, task: true, id: first_task_key, ..SendMessage::default() };
        routing::send(step, caller, &task)?;
    }
    Ok(id)
}

/// The task that a single-use session was made for, whatever it has been given since.
pub fn first_task(step: &Step, id: SessionId) -> Result<Option<MessageId>> {
    if !step.core.session(id)?.spec.single_use {
        return Ok(None);
    }
    Ok(step.ledger.message_with_key(id, FIRST_TASK_KEY)?.map(|message| message.id))
}

pub fn create_external(step: &mut Step, name: &str) -> Result<SessionId> {
    step.core.require_name_free(name)?;
    insert_external(step, name)
}

pub fn insert_external(step: &mut Step, name: &str) -> Result<SessionId> {
    let transport = Transport::External;
    let spec = Spec { name: name.into(), harness: transport.to_string(), transport, ..Spec::default() };
    insert(step, spec, Agent::External)
}

fn insert(step: &mut Step, spec: Spec, agent: Agent) -> Result<SessionId> {
    let name = spec.name.clone();
    let id = SessionId(step.ledger.next_id(Counter::Session)?);
    let process = Process { agent, ..Process::default() };
    let published = (process.state(), step.now);
    let session = Session { id, spec, process, published, updated_at: step.now, ..Session::default() };
    step.touch(id);
    step.effects.push(Effect::NamesChanged);
    step.core.names.insert(name, id);
    step.core.sessions.insert(id, Rc::new(session));
    step.emit(id, EventKind::Created, None)?;
    Ok(id)
}

impl Core {
    pub fn require_name_free(&self, name: &str) -> Result<()> {
        check_name(name)?;
        if self.names.contains_key(name) {
            return Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`"))
                .hint(format!("pick another name, add --if-missing, or: lanemux rm {name}")));
        }
        Ok(())
    }

    fn require_depth_to_spare(&self, parent: SessionId) -> Result<()> {
        let Depth { ancestors, limit } = self.depth(parent);
        if ancestors >= limit {
            return Err(Error::limit(format!("sessions started by agents go at most {limit} deep (max_depth)")));
        }
        Ok(())
    }

    fn require_room_for_child(&self, parent: SessionId) -> Result<()> {
        let name = self.session(parent)?.name();
        let max_children = self.limits.max_children;
        if self.sessions().filter(|child| child.parent == Some(parent) && child.process.is_live()).count()
            >= max_children
        {
            let many = format!("`{name}` has {max_children} live children, which is the limit (max_children)");
            return Err(Error::limit(many).hint("stop or remove those that are done"));
        }
        Ok(())
    }

    /// A stopped child has given up its place among its parent's live children, and needs one again to start.
    pub fn require_room_to_start(&self, id: SessionId) -> Result<()> {
        let session = self.session(id)?;
        match session.parent {
            Some(parent) if !session.process.is_live() => self.require_room_for_child(parent),
            _ => Ok(()),
        }
    }
}

impl Session {
    /// `--if-missing` keeps a session only if it is the one that would have been made. `repository` is where the new
    /// session's worktree would be from, if it would have one.
    pub fn require_same_as(&self, new: &NewSession, repository: Option<&Path>) -> Result<()> {
        let Spec { name, harness, argv, cwd, worktree, single_use, .. } = &self.spec;
        let named = new.program.harness_name();
        let wanted = new.harness_named(named.unwrap_or(harness.trim_end_matches(HARNESS_SUFFIX)));
        let own_repository = worktree.as_ref().map(|worktree| worktree.repository.as_path());
        let difference = if wanted != *harness || (named.is_some() && argv != new.program.argv()) {
            format!("with the harness `{harness}`")
        } else if *single_use != new.is_single_use() {
            format!("`lanemux review` {} it", if *single_use { "made" } else { "did not make" })
        } else if new.sandbox && !self.spec.is_confined {
            "with no sandbox".into()
        } else if own_repository != repository || (worktree.is_none() && *cwd != new.cwd) {
            format!("in {}", cwd.display())
        } else {
            return Ok(());
        };
        Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`, but {difference}"))
            .hint(format!("lanemux rm {name}")))
    }
}
