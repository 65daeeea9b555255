//! `lane add`, and the order among lanes.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::phase::Phase;
use super::state::{Baseline, LandingState, PinnedChange, Reviews, Rounds, Ticket, Worker};
use super::{Board, Lane, Lanes, Records, Settings};
use crate::api::wire::{Env, LaneId, MAX_TICKET_BYTES, NewLane, Usage, check_name};
use crate::base::error::{Code, Error, Result};
use crate::core::job::Target;
use crate::core::session::Caller;
use crate::core::session::Effect;
use crate::core::ticket::split_ticket;

pub(super) fn require_valid_ticket(ticket: &str) -> Result<()> {
    if ticket.trim().is_empty() {
        return Err(Error::usage("the ticket is empty"));
    }
    if ticket.len() > MAX_TICKET_BYTES {
        return Err(Error::limit("a ticket holds at most 1 MiB of text"));
    }
    Ok(())
}

impl Lanes {
    /// Checks the name and the ticket. Gives the lane that has both already, if there is one.
    pub fn existing(&self, records: &dyn Records, new: &NewLane) -> Result<Option<Rc<Lane>>> {
        let name = &new.worker.name;
        check_name(name)?;
        require_valid_ticket(&new.ticket)?;
        match self.lookup(records, name)? {
            Some(lane) if records.ticket(lane.id)? != new.ticket => Err(name_is_taken(name, "with another ticket")),
            found => Ok(found),
        }
    }

    /// The lanes that this one is after, and that have yet to land.
    pub(super) fn unlanded<'a>(&'a self, lane: &'a Lane) -> impl Iterator<Item = &'a Rc<Lane>> {
        lane.ticket.after.iter().filter_map(|(id, _)| self.open.get(id)).filter(|other| other.landing.commit.is_none())
    }

    /// Those of them that it has to wait for. It need not if it can be stacked on them.
    pub(super) fn blockers<'a>(&'a self, lane: &'a Lane) -> impl Iterator<Item = &'a Rc<Lane>> {
        let is_stacked = self.lane_under(lane).is_some();
        self.unlanded(lane).filter(move |_| !is_stacked)
    }

    /// Whether `lane` is `other`, or has to wait for it through any number of lanes.
    pub(super) fn waits_for(&self, lane: LaneId, other: LaneId) -> bool {
        let mut seen = BTreeSet::new();
        let mut unvisited = vec![lane];
        while let Some(id) = unvisited.pop() {
            if seen.insert(id)
                && let Some(lane) = self.open.get(&id)
            {
                unvisited.extend(self.unlanded(lane).map(|blocker| blocker.id));
            }
        }
        seen.contains(&other)
    }
}

impl Board<'_, '_> {
    /// Adds a lane, and gives its warnings, `warnings` among them. Gives `None` if the same lane is there already.
    pub fn add(
        &mut self,
        caller: Caller,
        new: &NewLane,
        mut settings: Settings,
        (target, warnings): (Target, Vec<String>),
        env: Rc<Env>,
    ) -> Result<Option<Vec<String>>> {
        self.inherit(caller, new, &mut settings, &target);
        let Some(id) = self.insert(caller, new, settings, (target, warnings))? else { return Ok(None) };
        self.set_env(id, env)?;
        self.announce(id, self.lanes.view(&self.get(id), self.step.core()))?;
        Ok(Some(self.get(id).warnings.clone()))
    }

    /// Adds what a lane takes over from the agent that adds it.
    pub(super) fn inherit(&self, caller: Caller, new: &NewLane, settings: &mut Settings, target: &Target) {
        settings.inherit_deny_rules(self.step, caller);
        for enclosing in self.lanes.open.values().filter(|lane| lane.is_worked_on_by(self.step.core(), caller)) {
            // A lane that lands on the enclosing lane's own branch meets that lane's gates later, so it inherits none.
            if enclosing.target.repository() == target.repository() && enclosing.branch() != target.branch {
                settings.inherit_gates(&enclosing.settings, new.flags.check.is_some());
            }
        }
    }

    /// Stores the lane, which has yet to get its environment and be announced. Gives `None` if it is there already.
    pub(super) fn insert(
        &mut self,
        caller: Caller,
        new: &NewLane,
        settings: Settings,
        (target, warnings): (Target, Vec<String>),
    ) -> Result<Option<LaneId>> {
        let name = new.worker.name.clone();
        if let Some(existing) = self.lanes.existing(self.records, new)? {
            return require_same(&existing, &settings, &target).map(|()| None);
        }
        self.step.core().require_name_free(&name).map_err(|error| error.hint("pick another name"))?;
        let id = LaneId(self.records.next_number()?);
        let (title, after) = (split_ticket(&new.ticket).0, self.bind(id, &new.after, &target)?);
        let lane = Lane {
            id,
            name,
            ticket: Ticket { title, creator: caller.session(), after, is_unread: false, revert: None },
            rounds: Rounds { used: 0, allowed: settings.rounds, conflicts: 0, conflicts_before_retry: 0 },
            settings,
            target,
            phase: Phase::Waiting,
            operation: None,
            is_cancelled: false,
            has_new_terms: false,
            last_flake: None,
            retried_at: 0,
            baseline: Baseline::default(),
            worker: Worker::default(),
            change: PinnedChange::default(),
            review: Reviews::default(),
            landing: LandingState::default(),
            team: Default::default(),
            warnings,
            usage: Usage::default(),
            created_at: self.step.now(),
            updated_at: self.step.now(),
        };
        self.records.add_lane(&lane, &new.ticket)?;
        self.lanes.insert(lane);
        self.edited.insert(id);
        self.step.effects.push(Effect::NamesChanged);
        self.record(id, format!("added by {}", self.step.core().name_of(caller)))?;
        Ok(Some(id))
    }

    /// Finds the lanes that `--after` names for the lane `id`.
    pub(super) fn bind(&self, id: LaneId, names: &[String], target: &Target) -> Result<Vec<(LaneId, String)>> {
        let mut after = Vec::new();
        for name in names {
            let other = self.find(name)?;
            if !other.target.is_same_as(target) {
                let (branch, repository) = (other.target.name(), other.target.repository().display());
                return Err(Error::usage(format!("`{name}` lands elsewhere: on {branch} of {repository}")));
            }
            if self.lanes.get(id).is_some() && self.lanes.waits_for(other.id, id) {
                let why = format!("`{name}` cannot land first, since it waits for this lane");
                return Err(Error::new(Code::Deadlock, why));
            }
            if !after.iter().any(|(bound, _)| *bound == other.id) {
                after.push((other.id, name.clone()));
            }
        }
        Ok(after)
    }
}

/// Refuses to add a lane again with another target or other gates, since those would not take effect.
fn require_same(existing: &Lane, settings: &Settings, target: &Target) -> Result<()> {
    require_same_target(existing, target)?;
    match existing.settings.differing_gate(settings) {
        Some(gate) => Err(name_is_taken(&existing.name, &format!("with another setting of `{gate}`"))),
        None => Ok(()),
    }
}

pub(super) fn require_same_target(existing: &Lane, target: &Target) -> Result<()> {
    let difference = if existing.target.repository() != target.repository() {
        format!("in the repository {}", existing.target.repository().display())
    } else if !existing.target.is_same_as(target) {
        format!("that lands on {}", existing.target.name())
    } else {
        return Ok(());
    };
    Err(name_is_taken(&existing.name, &difference))
}

fn name_is_taken(name: &str, difference: &str) -> Error {
    Error::new(Code::LaneExists, format!("there is already a lane `{name}`, {difference}"))
        .hint(format!("pick another name, or: lanemux lane rm {name}"))
}
