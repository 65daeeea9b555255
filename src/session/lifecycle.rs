//! Creating, stopping, resuming and removing sessions.

use std::rc::Rc;

use super::message::Place;
use super::protocol::Settings;
use super::state::{Agent, Cancel, Fate, Rest};
use super::{Caller, Counter, Effect, HarnessSettings, Session, Spec, Step};
use crate::error::{Code, Error, Result};
use crate::text::count;
use crate::wire::{Env, EventKind, MessageId, NewSession, Policy, SendMessage, SessionId, Transport, check_name};

/// The key under which a single-use session's first task is stored.
const FIRST_TASK_KEY: &str = "lanemux.errand";

impl Step<'_> {
    /// `default_policy` is the harness's. The session starts, and its first task is queued, in this same step.
    pub fn create(
        &mut self,
        caller: Caller,
        new: &NewSession,
        spec: Spec,
        (rules, default_policy): (HarnessSettings, Policy),
        env: Rc<Env>,
    ) -> Result<SessionId> {
        let policy = new.policy.unwrap_or(default_policy.min(self.core.reach(caller)));
        self.core.require_reach(caller, policy, &format!("start a session with the policy `{policy}`"))?;
        self.core.require_reach_for(caller, &new.settings, &rules, &[])?;
        if !new.argv.is_empty() || new.runs_setup {
            self.core.require_reach(caller, Policy::All, "run a command line of its own choosing")?;
        }
        if let Caller::Agent(parent) = caller {
            self.check_family(parent)?;
        }

        let id = self.insert(spec, Agent::Stopped(Rest::Wanted))?;
        self.core.envs.insert(id, env);
        let session = self.edit(id);
        (session.parent, session.rules) = (caller.session(), rules);
        session.settings = Settings { policy, options: new.settings.clone() };
        self.set_tags(id, &new.tags, None)?;
        if let Some(text) = new.text.clone() {
            let (name, key) = (new.name.clone(), new.single_use.then(|| FIRST_TASK_KEY.into()));
            self.send(caller, &SendMessage { name, text, task: true, id: key, ..SendMessage::default() })?;
        }
        Ok(id)
    }

    /// The task that a single-use session was made for, whatever it has been given since.
    pub fn first_task(&self, id: SessionId) -> Result<Option<MessageId>> {
        let is_single_use = self.core.session(id)?.spec.single_use;
        Ok(self.ledger.message_with_key(id, FIRST_TASK_KEY)?.filter(|_| is_single_use).map(|message| message.id))
    }

    fn check_family(&self, parent: SessionId) -> Result<()> {
        let (limits, name) = (self.core.limits, self.core.session(parent)?.name());
        if self.core.ancestors(parent).count() >= limits.max_depth {
            let deep = format!("sessions started by agents go at most {} deep (max_depth)", limits.max_depth);
            return Err(Error::limit(deep));
        }
        let live = self.core.sessions().filter(|child| child.parent == Some(parent) && child.run().is_some());
        if live.count() >= limits.max_children {
            let many = format!("`{name}` has {} live children, which is the limit (max_children)", limits.max_children);
            return Err(Error::limit(many).hint("stop or remove those that are done"));
        }
        Ok(())
    }

    pub fn create_external(&mut self, name: &str) -> Result<SessionId> {
        let spec = Spec {
            name: name.into(),
            harness: Transport::External.to_string(),
            argv: Vec::new(),
            transport: Transport::External,
            cwd: Default::default(),
            worktree: None,
            single_use: false,
        };
        self.insert(spec, Agent::External)
    }

    fn insert(&mut self, spec: Spec, agent: Agent) -> Result<SessionId> {
        let name = spec.name.clone();
        check_name(&name)?;
        if self.core.names.contains_key(&name) {
            return Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`"))
                .hint(format!("pick another name, add --if-missing, or: lanemux rm {name}")));
        }
        let id = SessionId(self.ledger.next_id(Counter::Session)?);
        let mut session = Session {
            id,
            spec,
            parent: None,
            rules: HarnessSettings::default(),
            settings: Settings { policy: Policy::Ask, options: Default::default() },
            offers: Vec::new(),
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
            usage: None,
            published: (crate::wire::State::Stopped, self.now),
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

    /// Cancels the running turn and what is queued. Held tasks stay held.
    pub fn stop(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.core.require_authority(caller, id, "stop")?;
        self.halt(id, if caller == Caller::Person { Rest::Dormant } else { Rest::Wakeable })
    }

    /// For a hub that is stopping. Nothing is dropped: what is queued is held, and mail waits for a `resume`.
    pub fn suspend(&mut self, id: SessionId) -> Result<()> {
        self.hold(id, |_| true)?;
        self.divert_steers(id, Place::Held);
        self.halt(id, Rest::Dormant)
    }

    fn halt(&mut self, id: SessionId, rest: Rest) -> Result<()> {
        let rest = if self.get(id).is_dormant() { Rest::Dormant } else { rest };
        self.drop_all(id, Place::Queued)?;
        self.divert_steers(id, Place::Ended);
        self.cancel_turn(id, Cancel::Asked)?;
        self.kill(id, Fate::Rest(rest));
        let session = self.edit(id);
        match &mut session.agent {
            Agent::Stopped(resting) => *resting = rest,
            Agent::Live(_) | Agent::External => session.error = None,
        }
        Ok(())
    }

    /// A steer that the dying agent still declines must not land in the queue, and start it again.
    fn divert_steers(&mut self, id: SessionId, to: Place) {
        let steers = self.edit(id).run_mut().into_iter().flat_map(|run| &mut run.steering);
        steers.filter(|steer| steer.back == Place::Queued).for_each(|steer| steer.back = to);
    }

    /// Starts the agent if it is stopped, without releasing anything.
    pub fn wake(&mut self, id: SessionId) {
        let session = self.edit(id);
        session.error = None;
        match &mut session.agent {
            Agent::Stopped(rest) => *rest = Rest::Wanted,
            Agent::Live(run) if matches!(run.fate, Some(Fate::Rest(_))) => run.fate = Some(Fate::Rest(Rest::Wanted)),
            Agent::Live(_) | Agent::External => {}
        }
    }

    pub fn resume(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.core.require_authority(caller, id, "resume")?;
        self.get(id).require_not_used_up()?;
        self.wake(id);
        for mut held in self.ledger.messages_in(id, Place::Held)? {
            self.retract_reports(held.id)?;
            self.place(&mut held, Place::Queued)?;
        }
        Ok(())
    }

    pub fn remove(&mut self, caller: Caller, id: SessionId, force: bool) -> Result<()> {
        if self.core.session(id)?.agent != Agent::External || caller != Caller::Agent(id) {
            self.core.require_authority(caller, id, "remove")?;
        }
        let session = self.get(id);
        let busy = match (session.turn(), session.counts.waiting()) {
            (Some(_), _) => Some("is in the middle of a turn".into()),
            (None, _) if session.wake().is_some() => Some("is at work".into()),
            (None, 0) => None,
            (None, waiting) => Some(format!("has {} waiting", count(waiting, "message"))),
        };
        if let Some(busy) = busy.filter(|_| !force) {
            let name = session.name();
            return Err(
                Error::new(Code::RmNeedsForce, format!("`{name}` {busy}")).hint(format!("lanemux rm --force {name}"))
            );
        }
        self.edit(id).leaving = true;
        self.halt(id, Rest::Dormant)
    }

    /// Removes a session whose first start failed, with the report of that, since its creator is being told.
    pub fn discard(&mut self, id: SessionId, task: Option<MessageId>) -> Result<()> {
        for report in task.map(|task| self.ledger.reports_about(task)).transpose()?.unwrap_or_default() {
            self.mark_read(Caller::Agent(report.session), &[report.id])?;
        }
        self.remove(Caller::Person, id, true)
    }

    /// The agent is gone. Its children pass to its parent.
    pub(super) fn delete(&mut self, id: SessionId) -> Result<()> {
        self.drop_all(id, Place::Queued)?;
        self.drop_all(id, Place::Held)?;
        self.close_unsettled_tasks(id)?;
        self.emit(id, EventKind::Removed, None)?;
        let Some(session) = self.core.sessions.remove(&id) else { return Ok(()) };
        self.effects.push(Effect::NamesChanged);
        self.core.names.remove(session.name());
        self.core.envs.remove(&id);
        let orphans: Vec<_> =
            self.core.sessions().filter(|child| child.parent == Some(id)).map(|child| child.id).collect();
        orphans.into_iter().for_each(|child| self.edit(child).parent = session.parent);
        Ok(())
    }
}
