//! Creating sessions, and the limits on how many an agent may have below it.

use std::path::Path;
use std::rc::Rc;

use super::protocol::Settings;
use super::state::{Agent, Rest};
use super::{Caller, ConfiguredRules, Core, Counter, Effect, HarnessSettings, Session, Spec, Step};
use crate::api::review_box::HARNESS_SUFFIX;
use crate::api::wire::{
    Beginning, Depth, Env, EventKind, MessageId, NewSession, Policy, SendMessage, SessionId, State, Transport,
    check_name,
};
use crate::base::error::{Code, Error, Result};
use crate::base::text;

/// The key under which a single-use session's first task is stored.
const FIRST_TASK_KEY: &str = "lanemux.errand";

/// What the configuration makes of a request for a new session.
pub struct Blueprint {
    pub spec: Spec,
    pub harness: HarnessSettings,
    pub rules: ConfiguredRules,
    pub default_policy: Policy,
}

impl Step<'_> {
    /// The session starts, and its first task is queued, in this same step.
    pub fn create(
        &mut self,
        caller: Caller,
        new: &NewSession,
        blueprint: Blueprint,
        env: Rc<Env>,
    ) -> Result<SessionId> {
        let Blueprint { mut spec, harness, rules, default_policy } = blueprint;
        if let Caller::Agent(parent) = caller {
            // It may have been removed while the worktree was being made.
            self.core.session(parent)?;
        }
        let policy = new.policy.unwrap_or(default_policy.min(self.core.reach(caller)));
        self.core.require_reach(caller, policy, &format!("start a session with the policy `{policy}`"))?;
        // What an option can do is known only from an agent that has run, as a fork's original has.
        let offers = match &new.beginning {
            Beginning::Fork(original) => &self.core.find(original)?.offers[..],
            Beginning::Fresh | Beginning::Adopt(_) => &[],
        };
        self.core.require_reach_for(caller, &new.settings, &harness, offers)?;
        if new.runs_callers_command() {
            self.core.require_reach(caller, Policy::All, "run a command line of its own choosing")?;
        }
        if let Some(setup) = new.setup() {
            self.require_not_denied(caller, setup)?;
        }
        if !new.program.argv().is_empty() {
            self.require_not_denied(caller, &text::command_line(new.program.argv()))?;
        }
        if let Caller::Agent(parent) = caller {
            self.core.require_depth_to_spare(parent)?;
            self.core.require_room_for_child(parent)?;
        }

        if let Beginning::Fork(original) = &new.beginning {
            spec.equipment.require_given_in(&env, original, "resume")?;
        }
        if let Caller::Agent(parent) = caller {
            spec.equipment.inherit_given(&self.get(parent).spec.equipment, &env);
        }

        let first_task_key = if spec.single_use { Some(FIRST_TASK_KEY.into()) } else { None };
        self.core.require_name_free(&spec.name)?;
        let id = self.insert(spec, Agent::Stopped(Rest::Wanted))?;
        self.core.envs.insert(id, env);
        self.effects.push(Effect::EnvChanged(id));
        let parent = caller.session().map(|parent| self.get(parent));
        let on_limit = parent.and_then(Session::on_limit_for_children);
        let session = self.edit(id);
        session.parent = caller.session();
        session.on_limit = on_limit;
        session.harness = harness;
        session.settings = Settings { policy, options: new.settings.clone(), must_ask: false };
        self.give_first_rules(caller, id, &new.rules)?;
        self.change_spending(id, new.rules.spending)?;
        self.take_configured_rules(id, rules)?;
        self.get(id).require_can_keep(policy)?;
        self.set_tags(id, &new.tags, None)?;
        self.inherit_context(id, &new.beginning)?;
        if let Some(text) = new.text.clone() {
            let (name, attachments) = (new.name.clone(), new.attachments.clone());
            self.send(
                caller,
                &SendMessage { name, text, attachments, task: true, id: first_task_key, ..SendMessage::default() },
            )?;
        }
        Ok(id)
    }

    /// The task that a single-use session was made for, whatever it has been given since.
    pub fn first_task(&self, id: SessionId) -> Result<Option<MessageId>> {
        if !self.core.session(id)?.spec.single_use {
            return Ok(None);
        }
        Ok(self.ledger.message_with_key(id, FIRST_TASK_KEY)?.map(|message| message.id))
    }

    pub fn create_external(&mut self, name: &str) -> Result<SessionId> {
        self.core.require_name_free(name)?;
        self.insert_external(name)
    }

    pub(super) fn insert_external(&mut self, name: &str) -> Result<SessionId> {
        let spec = Spec {
            name: name.into(),
            harness: Transport::External.to_string(),
            argv: Vec::new(),
            transport: Transport::External,
            cwd: Default::default(),
            worktree: None,
            single_use: false,
            project: None,
            equipment: Default::default(),
            is_made_by_editor: false,
        };
        self.insert(spec, Agent::External)
    }

    fn insert(&mut self, spec: Spec, agent: Agent) -> Result<SessionId> {
        let name = spec.name.clone();
        let id = SessionId(self.ledger.next_id(Counter::Session)?);
        let mut session = Session {
            id,
            spec,
            parent: None,
            membership: None,
            visitor: None,
            visits: Default::default(),
            harness: HarnessSettings::default(),
            settings: Settings { policy: Policy::Ask, options: Default::default(), must_ask: false },
            rules: Rc::default(),
            offers: Vec::new(),
            commands_revision: 0,
            takes: None,
            tags: Default::default(),
            agent,
            context: Default::default(),
            turns: 0,
            task: None,
            unsettled: Vec::new(),
            last_review: Vec::new(),
            subject: None,
            counts: Default::default(),
            waking: Default::default(),
            written_to: false,
            unsteerable: false,
            leaving: false,
            error: None,
            waiting: None,
            limited_until: None,
            announced_pause: None,
            on_limit: None,
            cut_short: Vec::new(),
            handoff: None,
            failed_handoffs: Vec::new(),
            brief: None,
            usage: None,
            descendants_usage: None,
            budget: Default::default(),
            over_budget: None,
            has_told_of_budget: false,
            is_warned_of_cost: false,
            parks_at_once: false,
            published: (State::Stopped, self.now),
            updated_at: self.now,
        };
        session.published.0 = session.state();
        self.touch(id);
        self.effects.push(Effect::NamesChanged);
        self.core.names.insert(name, id);
        self.core.sessions.insert(id, Rc::new(session));
        self.emit(id, EventKind::Created, None)?;
        Ok(id)
    }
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
        if self.sessions().filter(|child| child.parent == Some(parent) && child.is_live()).count() >= max_children {
            let many = format!("`{name}` has {max_children} live children, which is the limit (max_children)");
            return Err(Error::limit(many).hint("stop or remove those that are done"));
        }
        Ok(())
    }

    /// A stopped child has given up its place among its parent's live children, and needs one again to start.
    pub(super) fn require_room_to_start(&self, id: SessionId) -> Result<()> {
        let session = self.session(id)?;
        match session.parent {
            Some(parent) if !session.is_live() => self.require_room_for_child(parent),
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
        } else if own_repository != repository || (worktree.is_none() && *cwd != new.cwd) {
            format!("in {}", cwd.display())
        } else {
            return Ok(());
        };
        Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`, but {difference}"))
            .hint(format!("lanemux rm {name}")))
    }
}
