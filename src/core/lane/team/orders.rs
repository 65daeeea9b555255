//! Lanes from issues: `lane add --issue`, and the standing orders of `lane watch`.

use std::collections::BTreeMap;
use std::path::Path;
use std::rc::Rc;

use super::state::Order;
use super::wording;
use crate::api::wire::{Env, LaneId, LaneRetry, LaneStage, NewLane, OrderView, SkippedIssue};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;
use crate::core::environments::Owner;
use crate::core::forge::{IssueTicket, Labelled, Post, Repository, is_same_label};
use crate::core::job::Target;
use crate::core::lane::state::Author;
use crate::core::lane::{Board, Lane, Lanes, Settings};
use crate::core::session::{Caller, Core, Effect};
use crate::core::ticket::names;

impl Lanes {
    /// The open lane that has this issue. One that is cancelled counts only if there is no other.
    fn lane_of_issue(&self, repository: &Repository, number: u64) -> Option<&Rc<Lane>> {
        let has_it = |lane: &&Rc<Lane>| {
            lane.settings.forge.as_ref() == Some(repository)
                && lane.team.issue.as_ref().is_some_and(|own| own.link.number == number)
        };
        self.open.values().filter(has_it).min_by_key(|lane| lane.stage() == LaneStage::Cancelled)
    }

    /// The names of the lanes of the issues that block this one. The error says which blocker has none.
    pub fn lanes_blocking(
        &self,
        repository: &Repository,
        target: &Target,
        issue: &IssueTicket,
    ) -> Result<Vec<String>, String> {
        let name_of = |blocker: &Option<u64>| {
            let number = blocker.ok_or("it is blocked by an issue of another repository")?;
            let lane = self.lane_of_issue(repository, number).filter(|lane| lane.target.is_same_as(target));
            lane.map(|lane| lane.name.clone()).ok_or(format!("it is blocked by #{number}, which has no lane"))
        };
        issue.blockers.iter().map(name_of).collect()
    }

    pub fn has_order(&self, id: LaneId) -> bool {
        self.orders.contains_key(&id)
    }

    /// Whether the order has had its first poll, or cannot have one.
    pub fn is_order_heard(&self, core: &Core, id: LaneId) -> bool {
        let is_heard = self.seen.get(&id).is_some_and(|seen| seen.skipped.is_some() || seen.trouble().is_some());
        is_heard || self.reachable_orders(core).all(|order| order.id != id)
    }

    pub fn order_views(&self, core: &Core) -> BTreeMap<LaneId, OrderView> {
        let view = |order: &Order| {
            let lack_of_env = match self.recovery.awaits(order.id) {
                true => Error::new(Code::EnvWaiting, "it waits for env_command"),
                false => Error::new(Code::EnvLost, "the environment that it was given in is gone")
                    .hint("give the order again"),
            };
            let has_env = core.envs.all.contains_key(&Owner::Lane(order.id));
            OrderView {
                label: order.label.clone(),
                repository: format!("{}/{}", order.repository.forge, order.repository.path),
                checkout: order.target.origin().into(),
                target: order.target.name(),
                taken: order.taken.iter().copied().collect(),
                skipped: self.seen.get(&order.id).and_then(|seen| seen.skipped.clone()).unwrap_or_default(),
                reason: if has_env { self.trouble_of(order.id).cloned() } else { Some(lack_of_env) },
                warnings: order.warnings.clone(),
            }
        };
        self.orders.values().map(|order| (order.id, view(order))).collect()
    }
}

impl Board<'_, '_> {
    /// For `lane add --issue`, once the lane has been added.
    pub fn give_issue(&mut self, caller: Caller, name: &str, issue: &IssueTicket) -> Result<()> {
        let lane = self.find(name)?;
        if !issue.is_by_writer {
            self.step.core().require_person(caller, "take an issue whose author may not write to the repository")?;
        }
        let other =
            lane.settings.forge.as_ref().and_then(|repository| self.lanes.lane_of_issue(repository, issue.number));
        if let Some(other) = other.filter(|other| !other.has_ended()) {
            return Err(Error::new(
                Code::LaneExists,
                format!("issue #{} has the lane `{}` already", issue.number, other.name),
            ));
        }
        self.tie_to_issue(lane.id, issue, None)
    }

    /// An order for a label and a repository that have one takes that one's place.
    pub fn watch(
        &mut self,
        (repository, label): (Repository, String),
        (settings, after): (Settings, Vec<String>),
        (target, mut warnings): (Target, Vec<String>),
        env: Rc<Env>,
    ) -> Result<LaneId> {
        let env_number = self.records.next_number()?;
        let earlier =
            self.lanes.orders.values().find(|order| order.repository == repository && order.label == label).cloned();
        let id = earlier.as_ref().map_or(LaneId(env_number), |order| order.id);
        self.bind(id, &after, &target)?;
        let surroundings = self.surroundings(id, (&settings, &target), env);
        warnings.extend(self.hold_env(id, &surroundings)?.iter().cloned());
        let history =
            |old: Rc<Order>| (old.taken.clone(), old.labellings.clone(), old.refused.clone(), old.outbox.clone());
        let (taken, labellings, refused, outbox) = earlier.map(history).unwrap_or_default();
        let order = Order {
            id,
            env_number,
            label,
            repository,
            settings,
            target,
            after,
            warnings,
            taken,
            labellings,
            refused,
            outbox,
        };
        self.records.save_order(id, Some(&order))?;
        self.lanes.orders.insert(id, Rc::new(order));
        self.edit_seen(id, |seen| *seen = Default::default());
        self.has_news = true;
        Ok(id)
    }

    /// The order's lanes go on.
    pub fn unwatch(&mut self, caller: Caller, label: Option<&str>, cwd: &Path) -> Result<OrderView> {
        self.step.core().require_person(caller, "end an order")?;
        let mut orders = Vec::from_iter(self.lanes.order_views(self.step.core()));
        orders.retain(|(_, order)| label.is_none_or(|label| is_same_label(label, &order.label)));
        if orders.len() > 1 && orders.iter().any(|(_, order)| cwd.starts_with(&order.checkout)) {
            orders.retain(|(_, order)| cwd.starts_with(&order.checkout));
        }
        if orders.len() > 1 {
            return Err(
                Error::new(Code::UsageAmbiguous, "several orders match").hint("name its label, in its checkout")
            );
        }
        let for_label = label.map(|label| format!(" for the label `{}`", clip(label, 100))).unwrap_or_default();
        let missing =
            || Error::new(Code::LaneNotFound, format!("there is no order{for_label}")).hint("lanemux lane watch");
        let (id, view) = orders.pop().ok_or_else(missing)?;
        self.lanes.orders.remove(&id);
        self.has_news = true;
        self.drop_env(id)?;
        self.records.save_order(id, None).map(|()| view)
    }

    pub(super) fn edit_order(&mut self, id: LaneId, edit: impl FnOnce(&mut Order)) -> Result<()> {
        let Some(order) = self.lanes.orders.get_mut(&id) else { return Ok(()) };
        edit(Rc::make_mut(order));
        self.has_news = true;
        self.records.save_order(id, Some(order))
    }

    /// After a reboot, gives each order its environment back, or says that it has none.
    pub(in crate::core::lane) fn recover_orders(&mut self) -> Result<()> {
        let awaiting = self.lanes.orders.values().filter(|order| self.lanes.recovery.awaits(order.id));
        for order in Vec::from_iter(awaiting.cloned()) {
            let Some(offer) = self.lanes.recovery.offer.clone() else { break };
            self.lanes.recovery.forget(order.id);
            self.has_news = true;
            match self.restored(order.id, (&order.settings, &order.target), offer)? {
                Ok(env) => self.step.put_env(Owner::Lane(order.id), Some(Rc::new(env))),
                Err(why) => {
                    let text = format!("the order for `{}` has lost its environment, {why}", order.label);
                    self.step.effects.push(Effect::Notify { name: String::new(), env: None, event: "forge", text });
                }
            }
        }
        Ok(())
    }

    /// Lets the orders take the lane's issue again, should it get the label back.
    pub(super) fn release_issue(&mut self, lane: &Lane) -> Result<()> {
        let Some(number) = lane.team.issue.as_ref().map(|issue| issue.link.number) else { return Ok(()) };
        let its_own =
            self.lanes.orders.values().filter(|order| Some(&order.repository) == lane.settings.forge.as_ref());
        Vec::from_iter(its_own.map(|order| order.id))
            .into_iter()
            .try_for_each(|id| self.edit_order(id, |order| _ = order.taken.remove(&number)))
    }

    pub(super) fn hear_of_label(
        &mut self,
        repository: &Repository,
        label: &str,
        found: Result<BTreeMap<u64, Labelled>>,
    ) -> Result<()> {
        let is_it = |order: &&Rc<Order>| order.repository == *repository && order.label == label;
        let Some(order) = self.lanes.reachable_orders(self.step.core()).find(is_it).cloned() else { return Ok(()) };
        let id = order.id;
        let found = match found {
            Ok(found) => found,
            Err(error) => {
                self.edit_seen(id, |seen| seen.poll_trouble = Some(error));
                return Ok(());
            }
        };
        if order.taken.iter().any(|number| !found.contains_key(number)) {
            self.edit_order(id, |order| order.taken.retain(|number| found.contains_key(number)))?;
        }
        // An issue may be blocked by a later one, so this goes round until no more can be taken.
        let mut left = Vec::from_iter(found.into_iter().filter(|(_, issue)| *issue != Labelled::Known));
        loop {
            let (before, mut skipped) = (left.len(), Vec::new());
            for (number, issue) in std::mem::take(&mut left) {
                match self.take_issue(&order, number, &issue)? {
                    None => self.edit_order(id, |order| _ = order.taken.insert(number))?,
                    Some(why) => {
                        skipped.push(SkippedIssue { number, why });
                        left.push((number, issue));
                    }
                }
            }
            if left.len() == before {
                self.edit_seen(id, |seen| seen.skipped = Some(skipped));
                return Ok(());
            }
        }
    }

    /// Says why the issue is not taken, if it is not.
    fn take_issue(&mut self, order: &Order, number: u64, labelled: &Labelled) -> Result<Option<String>> {
        let (issue, labelling) = match labelled {
            Labelled::Trusted(_, labelling)
                if order.labellings.get(&number).is_some_and(|all| all.contains(labelling)) =>
            {
                return Ok(Some("it has been closed since it got the label; label it again".into()));
            }
            Labelled::Trusted(issue, labelling) => (issue, *labelling),
            Labelled::Known => return Ok(None),
            Labelled::Unvouched => return Ok(Some("whoever gave it the label may not write to the repository".into())),
            Labelled::Changed { labelling } => {
                if !self.lanes.orders[&order.id].refused.contains(labelling) {
                    let post = Post {
                        number,
                        marker: format!("refusal-{labelling}"),
                        text: wording::changed_since_labelling(&order.label),
                    };
                    self.edit_order(order.id, |order| {
                        order.refused.insert(*labelling);
                        order.outbox.push(post);
                    })?;
                }
                return Ok(Some("it may have been edited since it got the label; read it, and label it again".into()));
            }
        };
        let earlier = self.lanes.lane_of_issue(&order.repository, number).cloned();
        let taken = match (earlier, self.lanes.lanes_blocking(&order.repository, &order.target, issue)) {
            (Some(lane), _) if lane.is_cancelled || lane.stage() == LaneStage::Landed => {
                return Ok(Some(format!("`{}` is ending", lane.name)));
            }
            (Some(lane), _) if lane.stage() == LaneStage::Cancelled => self.revive(order, &lane, issue),
            (Some(_), _) => Ok(()),
            (None, Err(why)) => return Ok(Some(why)),
            (None, Ok(after)) => self.add_for_order(order, issue, after),
        };
        match taken {
            Ok(()) => self
                .edit_order(order.id, |order| order.labellings.entry(number).or_default().push(labelling))
                .map(|()| None),
            Err(error) if error.code.is_of_the_store() => Err(error),
            Err(error) => Ok(Some(error.message)),
        }
    }

    fn add_for_order(&mut self, order: &Order, issue: &IssueTicket, mut after: Vec<String>) -> Result<()> {
        let mut settings = order.settings.clone();
        settings.worker.name =
            self.free_name(&names::of_issue(issue.number), order.labellings.get(&issue.number).map_or(0, Vec::len))?;
        // A lane that the order is after may have been removed since.
        after.extend(order.after.iter().filter(|name| self.find(name).is_ok()).cloned());
        let new = NewLane { worker: settings.worker.clone(), ticket: issue.text.clone(), after, ..NewLane::default() };
        let Some(id) = self.insert(Caller::Person, &new, settings, (order.target.clone(), order.warnings.clone()))?
        else {
            return Ok(());
        };
        self.lend_env(order.id, id)?;
        self.tie_to_issue(id, issue, Some(&order.label))?;
        self.announce(id, self.lanes.view(&self.get(id), self.step.core()))
    }

    /// An issue of another repository may have the name. Each `earlier` lane of this issue may have left its branch.
    fn free_name(&self, wanted: &str, earlier: usize) -> Result<String> {
        let mut number = earlier + 1;
        loop {
            let name = if number == 1 { wanted.into() } else { format!("{wanted}-{number}") };
            if self.lanes.lookup(self.records, &name)?.is_none() && self.step.core().require_name_free(&name).is_ok() {
                return Ok(name);
            }
            number += 1;
        }
    }

    /// An issue that gets its label again has its cancelled lane go on.
    fn revive(&mut self, order: &Order, lane: &Lane, issue: &IssueTicket) -> Result<()> {
        let Some(env) = self.env(order.id) else { return Ok(()) };
        if self.records.ticket(lane.id)? != issue.text {
            self.replace_ticket(lane, &issue.text)?;
        }
        let author = Author { name: format!("the order for `{}`", order.label), role: String::new() };
        self.retry_one(&author, &self.get(lane.id), &LaneRetry::default(), env)?;
        self.tie_to_issue(lane.id, issue, Some(&order.label))
    }
}
