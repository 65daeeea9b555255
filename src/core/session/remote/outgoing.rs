//! An agent of this machine asks for something on a host. This tells the host what the agent may do, and takes in the
//! mail and the spending that come back.

use crate::api::wire::{
    Budget, Class, Collected, Depth, MAX_MESSAGE_BYTES, MessageId, MessageView, SessionId, Usage, Visitor,
};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::base::time::Time;
use crate::core::session::mail::{Kind, MAX_BACKLOG, Message, Place, Sender, inbox, queue, wording};
use crate::core::session::{Caller, Core, Session, Step};

impl Core {
    /// How many ancestors the session has and may have, with those on other machines.
    pub fn depth(&self, id: SessionId) -> Depth {
        let mut depth = Depth { ancestors: self.ancestors(id).count(), limit: self.limits.max_depth };
        if let Some(visitor) = self.lineage(id).find_map(|session| session.remote.visitor.as_ref()) {
            depth.ancestors = depth.ancestors.saturating_add(visitor.depth.ancestors);
            depth.limit = depth.limit.min(visitor.depth.limit);
        }
        depth
    }

    /// The session as a host is to know it. `home` is a name that no other home has. With the session's id, it keeps a
    /// later session of the same name from being taken for this one.
    pub fn visitor(&self, id: SessionId, host: &str, home: &str, now: Time) -> Result<Visitor> {
        let session = self.session(id)?;
        Ok(Visitor {
            name: format!("{}@{home}-{id}", session.name()),
            policy: session.bounding_policy(),
            rules: self.rules_in_force(session, session.is_review_box(now)),
            ask_timeout: session.rules.ask_timeout,
            on_limit: session.on_limit_for_children(),
            depth: self.depth(id),
            budget: self.budget_on(session, host),
            directory: None,
        })
    }

    /// The least that is left of the budgets that cover the session, and what it has spent on the host already.
    fn budget_on(&self, session: &Session, host: &str) -> Budget {
        let there = session.remote.visits.get(host).map(|visit| visit.usage.clone()).unwrap_or_default();
        let mut budget = Budget::default();
        for holder in self.budget_holders(session.id) {
            let spent = holder.spending.total();
            if let Some(most) = holder.spending.budget.cost {
                let share = (most - spent.cost.unwrap_or(0.0) + there.cost.unwrap_or(0.0)).max(0.0);
                budget.cost = Some(budget.cost.map_or(share, |other| other.min(share)));
            }
            if let Some(most) = holder.spending.budget.tokens {
                let share = most.saturating_add(there.tokens.unwrap_or(0)).saturating_sub(spent.tokens.unwrap_or(0));
                budget.tokens = Some(budget.tokens.map_or(share, |other| other.min(share)));
            }
        }
        budget
    }
}

/// Notes that the session is about to ask something of the host, which may then owe it mail.
pub fn depart(step: &mut Step, id: SessionId, host: &str) -> Result<()> {
    step.core.session(id)?;
    let now = step.now;
    step.edit(id).remote.visits.entry(host.into()).or_default().last_departure = Some(now);
    Ok(())
}

/// Takes in a host's answer to a collection that began after the departure at `departure`.
pub fn take_collected(step: &mut Step, id: SessionId, host: &str, departure: Time, collected: Collected) -> Result<()> {
    let session = step.core.session(id)?;
    if session.mail.counts.queued_or_held() + session.mail.counts.unread + collected.mail.len() > MAX_BACKLOG {
        return Err(Error::limit(format!("`{}` has no room for more mail", session.name())));
    }
    let is_settled = !collected.is_more_owed && collected.mail.is_empty();
    let visit = step.edit(id).remote.visits.entry(host.into()).or_default();
    if is_settled && visit.last_departure == Some(departure) {
        visit.last_departure = None;
    }
    visit.stored = collected.mail.iter().map(|mail| mail.id).collect();
    let before = std::mem::replace(&mut visit.usage, collected.usage.clone());
    if let Some(more) = growth(&before, &collected.usage) {
        for holder in step.core.budget_holders(id).map(|holder| holder.id).collect::<Vec<_>>() {
            step.edit(holder).spending.descendants_usage.get_or_insert_default().add(&more);
        }
    }
    for mail in collected.mail {
        copy_mail(step, id, host, mail)?;
    }
    Ok(())
}

/// It arrives as a report does, so it cannot cut into a review.
fn copy_mail(step: &mut Step, to: SessionId, host: &str, mail: MessageView) -> Result<()> {
    let text = match &mail.result {
        // The host has worded it with its own names for things.
        Some(result) => wording::report(result),
        None => text::clip(&mail.text, MAX_MESSAGE_BYTES).into(),
    };
    // No session has the id 0.
    let sender =
        Sender { id: SessionId(0), name: mail.from.unwrap_or_else(|| format!("{host}/person")), ancestor: false };
    let copy = Message {
        class: if mail.class == Class::Unknown { Class::Result } else { mail.class },
        thread: text::one_line(&text::clip(&mail.thread, 256)),
        place: Place::Withheld,
        result_elsewhere: mail.result.map(Box::new),
        ..queue::compose(step, to, Kind::Mail, Some(sender), &text)?
    };
    // A host whose home has been wiped uses its ids again.
    let key = copy_key(host, mail.id);
    let is_free = step.ledger.message_with_key(to, &key)?.is_none();
    queue::accept(step, copy, &text, if is_free { Some(&key) } else { None })?;
    Ok(())
}

/// The caller has had these results from the host itself, so their copies here need wake nobody.
pub fn mark_copies_read(step: &mut Step, caller: Caller, host: &str, originals: &[MessageId]) -> Result<()> {
    let Some(id) = caller.session() else { return Ok(()) };
    let mut copies = Vec::new();
    for original in originals {
        copies.extend(step.ledger.message_with_key(id, &copy_key(host, *original))?.map(|copy| copy.id));
    }
    inbox::mark_read(step, caller, &copies)
}

/// For a host that is no longer in the configuration.
pub fn give_up_on_host(step: &mut Step, id: SessionId, host: &str) -> Result<()> {
    step.core.session(id)?;
    step.edit(id).remote.visits.remove(host);
    step.note(id, format!("`{host}` is no longer a host, so no more reports are collected from it"))
}

/// No sender's `--id` can be this, since that is one line.
fn copy_key(host: &str, original: MessageId) -> String {
    format!("{host}\n{original}")
}

fn growth(before: &Usage, now: &Usage) -> Option<Usage> {
    let tokens = now.tokens.map(|tokens| tokens.saturating_sub(before.tokens.unwrap_or(0))).filter(|more| *more > 0);
    let cost = now.cost.map(|cost| cost - before.cost.unwrap_or(0.0)).filter(|more| *more > 0.0);
    if tokens.is_none() && cost.is_none() { None } else { Some(Usage { tokens, cost, currency: now.currency.clone() }) }
}
