//! The commands that the witness has to know of, as the hub's requests make them.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::witness::tags;
use super::world::World;
use crate::api::wire::{
    Env, MessageId, NewSession, Policy, Retry, RuleChange, SendMessage, SessionId, SpendingChange, Status, Transport,
};
use crate::base::error::Result;
use crate::core::session::{
    self, Awaited, Blueprint, Caller, Destination, HarnessSettings, Ledger, LimitSettings, Place, Spec, Step,
};

pub const STALL_TIMEOUT: Duration = Duration::from_secs(300);

/// `model` and `backed` share an account, and `backed` falls back to `spare`. Only `backed` and `spare` are parked.
pub const HARNESSES: [&str; 3] = ["model", "backed", "spare"];

pub fn destination(harness: &str) -> Destination {
    let account = if harness == "spare" { "spare" } else { "model" };
    Destination { harness: harness.into(), account: account.into(), transport: Transport::Acp }
}

pub fn harness_settings(harness: &str) -> HarnessSettings {
    let limits = LimitSettings {
        account: Some(destination(harness).account),
        on_limit: None,
        margin: Duration::from_secs(1),
        retry: Duration::from_secs(10),
        reserve: 20,
        fallbacks: if harness == "backed" { vec![destination("spare")] } else { Vec::new() },
        park_after: if harness.starts_with("model") { None } else { Some(Duration::from_secs(60)) },
    };
    let start_timeout = Duration::from_secs(60);
    HarnessSettings { stall_timeout: STALL_TIMEOUT, start_timeout, footer: true, limits, ..HarnessSettings::default() }
}

impl World {
    pub fn create(&mut self, caller: Caller, new: NewSession) -> Result<SessionId> {
        let spec = Spec {
            equipment: Default::default(),
            name: new.name.clone(),
            harness: new.harness_named(new.program.harness_name().unwrap_or("model")),
            argv: Vec::new(),
            transport: Transport::Acp,
            cwd: "/project".into(),
            worktree: if new.is_single_use() { None } else { new.worktree().cloned() },
            single_use: new.is_single_use(),
            project: None,
            is_confined: false,
            enclosure: None,
            is_made_by_editor: new.is_made_by_editor,
        };
        let harness = harness_settings(&spec.harness);
        let blueprint = Blueprint { spec, harness, rules: Default::default(), default_policy: Policy::Ask };
        let id = self.change(|step| session::create(step, caller, &new, blueprint, Rc::default()))?;
        self.witness.given_policy(id, self.session(id).settings.confirmed.policy);
        Ok(id)
    }

    /// The witness learns of a live session's new policy from the order to its agent, and from the answer.
    pub fn set_policy(&mut self, caller: Caller, id: SessionId, policy: Policy) -> Result<()> {
        let is_stopped = self.session(id).run().is_none();
        let changes = BTreeMap::from([("policy".into(), policy.to_string())]);
        self.change(|step| session::set(step, caller, id, &changes, &RuleChange::default()))?;
        if is_stopped {
            self.witness.given_policy(id, policy);
        }
        Ok(())
    }

    /// The text is a new tag, followed by `send.text`.
    pub fn send(&mut self, caller: Caller, to: SessionId, send: SendMessage) -> Result<MessageId> {
        let session = self.session(to).clone();
        let send =
            SendMessage { name: session.name().into(), text: self.witness.new_text(caller) + &send.text, ..send };
        let mut accepted = None;
        let mut accept = |step: &mut Step| {
            session::offer_env(step, caller, to, Some(&Env::default()))?;
            let id = *accepted.insert(session::send(step, caller, &send)?);
            Ok(Awaited::All(vec![(to, id)]))
        };
        let was_dormant = self.witness.dormant.remove(&to);
        let sent = if send.wait { self.wait(caller, accept) } else { self.change(&mut accept).map(drop) };
        let sent = sent.map(|()| accepted.unwrap());
        let runs = sent.as_ref().is_ok_and(|id| !self.ledger.message(*id).unwrap().is_mail());
        self.witness.dormant.extend((was_dormant && !runs).then_some(to));

        if caller != Caller::Person && session.is_review_box(self.now) && session.turn().is_some() {
            assert_eq!(self.session(to).run(), session.run(), "an agent's message disturbed a review box's turn");
        }
        sent
    }

    /// A command after which the session may run again, even if the person had stopped it.
    pub fn rouse<T>(&mut self, caller: Caller, id: SessionId, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        self.witness.dormant.remove(&id);
        self.change(|step| {
            session::offer_env(step, caller, id, Some(&Env::default()))?;
            apply(step)
        })
    }

    pub fn resume(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.rouse(caller, id, |step| session::resume(step, caller, id))
    }

    pub fn change_spending(&mut self, caller: Caller, id: SessionId, spending: SpendingChange) -> Result<()> {
        for message in self.ledger.tables.borrow().messages.iter().filter(|message| message.is_held_by_budget) {
            self.witness.dormant.remove(&message.session);
        }
        self.change(|step| {
            session::set(step, caller, id, &BTreeMap::new(), &RuleChange { spending, ..RuleChange::default() })
        })
    }

    /// This is the one way in which a text may reach an agent again, and only that of a task which has failed.
    pub fn retry(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        let Some(task) = self.ledger.last_ended_task(id)? else { return Ok(()) };
        let text = self.ledger.text(task.id)?;
        let messages = self.ledger.tables.borrow().messages.clone();
        let mut runs = messages.iter().filter(|run| run.session == id && self.ledger.text(run.id).unwrap() == text);
        let witness = self.witness.clone();
        if runs.all(|run| self.status(run.id).is_failure()) {
            self.witness.allow_again(&tags(&text), caller);
        }
        let retried = self.rouse(caller, id, |step| session::retry(step, caller, id, Retry::LastEnded));
        if self.ledger.tables.borrow().messages.len() == messages.len() {
            self.witness.forbid_again(&witness, &tags(&text));
        }
        retried.map(drop)
    }

    pub fn send_now(&mut self, caller: Caller, id: SessionId, message: MessageId) -> Result<()> {
        self.witness.vouched = Some(message);
        let sent = self.rouse(caller, id, |step| session::send_now(step, caller, id, message));
        self.witness.vouched = None;
        sent
    }

    pub fn stop(&mut self, caller: Caller, id: SessionId) -> Result<()> {
        self.change(|step| session::stop(step, caller, id))?;
        self.witness.dormant.extend((caller == Caller::Person).then_some(id));
        Ok(())
    }

    /// What `hub stop` does before it waits for the agents to go.
    pub fn suspend_all(&mut self) -> Result<()> {
        let ids: Vec<_> = self.core.sessions().map(|session| session.id).collect();
        self.change(|step| ids.iter().try_for_each(|id| session::suspend(step, *id)))?;
        self.witness.dormant.extend(ids);
        Ok(())
    }

    pub fn read_inbox(&mut self, id: SessionId) -> Result<()> {
        if self.core.hides_mail(Caller::Agent(id), self.session(id), self.now) {
            return Ok(());
        }
        let unread = [Place::Fresh, Place::Announced].map(|place| self.ledger.messages_in(id, place).unwrap());
        let unread: Vec<_> = unread.iter().flatten().map(|message| message.id).collect();
        self.change(|step| session::mark_read(step, Caller::Agent(id), &unread))?;
        unread.iter().for_each(|message| self.witness.handed_over(tags(&self.ledger.text(*message).unwrap())));
        Ok(())
    }

    pub fn status(&self, message: MessageId) -> Status {
        self.core.result_of(&self.ledger, &self.ledger.message(message).unwrap()).unwrap().status
    }
}
