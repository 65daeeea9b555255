//! This machine as a host: an agent of another machine, called a visitor, asks for something here.
//!
//! The visitor is kept as an external session, with the policy, the rules and the budget that it has on its own machine.

use std::rc::Rc;

use crate::api::wire::{Cap, Policy, SessionId, SpendingChange, Visitor};
use crate::base::error::{Error, Result};
use crate::core::session::access::{SessionRules, rules};
use crate::core::session::lifecycle::creation;
use crate::core::session::mail::Place;
use crate::core::session::spending::budget;
use crate::core::session::{Core, Ledger, Step};

const MAX_NAME_BYTES: usize = 200;

/// Gives the visitor's session, made or brought up to date.
pub fn receive_visitor(step: &mut Step, visitor: &Visitor) -> Result<SessionId> {
    let id = match step.core.lookup(&visitor.name) {
        Some(known) if known.remote.visitor.as_deref() == Some(visitor) => return Ok(known.id),
        Some(known) if known.remote.visitor.is_some() => known.id,
        _ => {
            check_visitor_name(&visitor.name)?;
            creation::insert_external(step, &visitor.name)?
        }
    };
    let session = step.edit(id);
    session.remote.visitor = Some(Box::new(visitor.clone()));
    session.settings.confirmed.policy = visitor.policy.unwrap_or(Policy::All);
    session.limit.choice = visitor.on_limit;
    session.spec.cwd = visitor.directory.clone().unwrap_or_default();
    session.rules = Rc::new(SessionRules {
        own: visitor.rules.clone(),
        ask_timeout: visitor.ask_timeout,
        is_guest: visitor.directory.is_none(),
        ..SessionRules::default()
    });
    rules::spread(step, id)?;
    if step.get(id).spending.budget != visitor.budget {
        let cost = Some(visitor.budget.cost.map_or(Cap::None, Cap::At));
        let tokens = Some(visitor.budget.tokens.map_or(Cap::None, Cap::At));
        budget::change_spending(step, id, SpendingChange { on_limit: None, cost, tokens })?;
    }
    Ok(id)
}

fn check_visitor_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-@".contains(c);
    if name.contains('@') && name.len() <= MAX_NAME_BYTES && name.chars().all(is_allowed) {
        return Ok(());
    }
    Err(Error::usage("an agent of another machine is called NAME@HOME"))
}

impl Core {
    /// Whether a session may yet send this one a report or mail, without being asked again.
    pub fn is_owed_mail(&self, ledger: &dyn Ledger, id: SessionId) -> Result<bool> {
        if self.session(id)?.mail.counts.withheld > 0 {
            return Ok(true);
        }
        for other in self.sessions() {
            let is_at_work = !other.is_quiet() || other.process.wake().is_some() || other.is_changing();
            if is_at_work && self.ancestors(other.id).any(|above| above == id) {
                return Ok(true);
            }
            let mut open = Vec::new();
            if is_at_work || other.mail.counts.held > 0 {
                for place in [Place::Running, Place::Joined, Place::Steering, Place::Queued, Place::Held] {
                    open.extend(ledger.messages_in(other.id, place)?);
                }
            }
            if other.run().is_some() {
                for task in &other.turns.unsettled {
                    open.push(ledger.message(task.message)?);
                }
            }
            if open.iter().any(|message| message.from.as_ref().is_some_and(|sender| sender.id == id)) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
