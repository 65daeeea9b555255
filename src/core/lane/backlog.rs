//! `lane import`: many tickets that become lanes together, or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::adding::require_same_target;
use super::{Board, Lane, Lanes, Records, Settings};
use crate::api::wire::{AddedLane, Env, Fault, ImportedTicket, LaneId, LaneImport, LaneSet, MAX_TICKETS, NewLane};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{self, count};
use crate::core::job::Target;
use crate::core::session::{Caller, Core};
use crate::core::ticket::{names, terms_of};

/// A refusal names this many faults.
const LISTED: usize = 100;

/// The tickets of an import, in which no fault has been found. Each comes after those that it has to wait for.
pub struct Backlog<'a> {
    import: &'a LaneImport,
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    ticket: &'a ImportedTicket,
    /// The names of the lanes that its `after` means.
    after: Vec<String>,
    is_new: bool,
}

impl<'a> Backlog<'a> {
    pub fn of(import: &'a LaneImport, lanes: &Lanes, records: &dyn Records, core: &Core) -> Result<Self> {
        if import.tickets.len() > MAX_TICKETS {
            return Err(Error::limit(format!("an import holds at most {MAX_TICKETS} tickets")));
        }
        let mut faults = import.faults.clone();
        // Some file systems would give two names that differ only in case the same folder and the same branch.
        let mut by_name: BTreeMap<String, &ImportedTicket> = BTreeMap::new();
        for ticket in &import.tickets {
            if let Some(first) = by_name.insert(ticket.name.to_lowercase(), ticket) {
                faults
                    .push(ticket.origin.fault(format!("the name `{}` is also that of {}", ticket.name, first.origin)));
            }
        }
        let mut entries = Vec::new();
        for ticket in &import.tickets {
            let mut after = Vec::new();
            for written in &ticket.after {
                match meant_by(written, &by_name, lanes, records)? {
                    Some(name) => after.push(name),
                    None => faults.push(unknown_lane(ticket, written, &import.tickets)),
                }
            }
            let is_new = lanes.lookup(records, &ticket.name)?.is_none();
            if let Some(error) = objection_to(ticket, is_new, lanes, records, core)? {
                let name = &ticket.name;
                let cure = (error.code == Code::LaneExists).then(|| {
                    format!("; give this one another name, or change that lane: lanemux lane set {name} -f FILE")
                });
                faults.push(ticket.origin.fault(error.message + &cure.unwrap_or_default()));
            }
            entries.push(Entry { ticket, after, is_new });
        }
        let entries = in_order(entries, &mut faults);
        require_none(faults).map(|()| Self { import, entries })
    }

    /// The names that no lane has yet.
    pub fn new_names(&self) -> Vec<String> {
        self.entries.iter().filter(|entry| entry.is_new).map(|entry| entry.ticket.name.clone()).collect()
    }

    /// Fails for each ticket whose name a branch or a folder has.
    pub fn require_vacant(&self, occupied: &[String]) -> Result<()> {
        let tickets = self.entries.iter().map(|entry| entry.ticket).filter(|ticket| occupied.contains(&ticket.name));
        let fault = |ticket: &ImportedTicket| {
            ticket
                .origin
                .fault(format!("the branch `lanemux/{}`, or its folder, is left from earlier work", ticket.name))
        };
        require_none(tickets.map(fault).collect())
    }
}

impl Lanes {
    /// Adds what the ticket's front matter says. A flag's priority counts over the ticket's.
    pub fn add_terms_to_new(&self, records: &dyn Records, new: &mut NewLane) -> Result<()> {
        let terms = terms_of(&new.ticket)?;
        new.after.extend(self.named_by(records, &terms.after)?);
        new.flags.priority = new.flags.priority.or(terms.priority);
        new.flags.hold = new.flags.hold.or(terms.hold.then_some(true));
        Ok(())
    }

    /// Adds what the new ticket's front matter says, where no flag says otherwise.
    pub fn add_terms_to_change(&self, records: &dyn Records, set: &mut LaneSet) -> Result<()> {
        let Some(ticket) = &set.ticket else { return Ok(()) };
        let (terms, is_held) = (terms_of(ticket)?, self.find(records, &set.name)?.settings.hold);
        if set.after.is_none() && terms.line_of_after > 0 {
            set.after = Some(self.named_by(records, &terms.after)?);
        }
        set.priority = set.priority.or(terms.priority);
        set.hold = set.hold.or((terms.hold && !is_held).then_some(true));
        Ok(())
    }

    /// An entry that stands for no lane stays as it is written, and is refused later.
    fn named_by(&self, records: &dyn Records, after: &[String]) -> Result<Vec<String>> {
        let name =
            |written: &String| Ok(meant_by(written, &BTreeMap::new(), self, records)?.unwrap_or(written.clone()));
        after.iter().map(name).collect()
    }
}

/// The ticket or the lane that an entry of `after` stands for.
fn meant_by(
    written: &str,
    tickets: &BTreeMap<String, &ImportedTicket>,
    lanes: &Lanes,
    records: &dyn Records,
) -> Result<Option<String>> {
    let readings = names::readings(written);
    if let Some(ticket) = readings.iter().find_map(|name| tickets.get(&name.to_lowercase())) {
        return Ok(Some(ticket.name.clone()));
    }
    for name in readings {
        if lanes.lookup(records, &name)?.is_some() {
            return Ok(Some(name));
        }
    }
    Ok(None)
}

fn unknown_lane(ticket: &ImportedTicket, written: &str, all: &[ImportedTicket]) -> Fault {
    let near = text::near(written, all.iter().take(1000).map(|other| &*other.name).filter(|name| *name != ticket.name));
    let guess = near.first().map(|near| format!("; did you mean `{near}`?")).unwrap_or_default();
    let what = format!("it is after `{}`, which is no ticket here, and no lane{guess}", text::clip(written, 80));
    ticket.origin.at_line(ticket.line_of_after).fault(what)
}

/// Why the ticket's name or text cannot be a lane's.
fn objection_to(
    ticket: &ImportedTicket,
    is_new: bool,
    lanes: &Lanes,
    records: &dyn Records,
    core: &Core,
) -> Result<Option<Error>> {
    let Some(text) = ticket.text.clone() else { return Ok(None) };
    let mut new = NewLane { ticket: text, ..NewLane::default() };
    new.worker.name.clone_from(&ticket.name);
    let is_free = || if is_new { core.require_name_free(&ticket.name) } else { Ok(()) };
    match names::require_usable(&ticket.name).and_then(|()| lanes.existing(records, &new)).and_then(|_| is_free()) {
        Err(error) if error.code.is_of_the_store() => Err(error),
        outcome => Ok(outcome.err()),
    }
}

/// Keeps the given order, except that a ticket comes after those that it waits for. Each cycle is a fault.
fn in_order<'a>(entries: Vec<Entry<'a>>, faults: &mut Vec<Fault>) -> Vec<Entry<'a>> {
    let positions: BTreeMap<_, _> = entries.iter().enumerate().map(|(at, entry)| (&entry.ticket.name, at)).collect();
    let mut ranks = vec![None; entries.len()];
    let (mut is_seen, mut next_rank) = (vec![false; entries.len()], 0..);
    for first in 0..entries.len() {
        // Each ticket on the path, with how many of those that it is after have been looked at.
        let mut path = Vec::from_iter((!std::mem::replace(&mut is_seen[first], true)).then_some((first, 0)));
        while let Some((at, looked_at)) = path.last_mut() {
            let (at, name) = (*at, entries[*at].after.get(*looked_at));
            *looked_at += 1;
            match name.map(|name| positions.get(name).copied()) {
                None => {
                    ranks[at] = next_rank.next();
                    path.pop();
                }
                Some(Some(earlier)) if !std::mem::replace(&mut is_seen[earlier], true) => path.push((earlier, 0)),
                Some(Some(earlier)) if ranks[earlier].is_none() && faults.len() <= LISTED => {
                    let cycle = path.iter().map(|(on_path, _)| *on_path).skip_while(|on_path| *on_path != earlier);
                    faults.extend(faults_of_cycle(&Vec::from_iter(cycle.map(|member| entries[member].ticket))));
                }
                Some(_) => {}
            }
        }
    }
    let mut ranked = Vec::from_iter(ranks.into_iter().zip(entries));
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, entry)| entry).collect()
}

fn faults_of_cycle(cycle: &[&ImportedTicket]) -> Vec<Fault> {
    let names = Vec::from_iter(cycle.iter().chain(cycle.first()).map(|ticket| &*ticket.name)).join(" after ");
    let what = format!("it is in a cycle: {}", text::clip(&names, 300));
    cycle.iter().map(|ticket| ticket.origin.at_line(ticket.line_of_after).fault(&what)).collect()
}

fn require_none(faults: Vec<Fault>) -> Result<()> {
    let faults = BTreeSet::from_iter(faults);
    if faults.is_empty() {
        return Ok(());
    }
    let mut message = format!("no lane was added, since the tickets have {}:", count(faults.len(), "fault"));
    for Fault { origin, what } in faults.iter().take(LISTED) {
        message += &format!("\n{}", text::one_line(&format!("{origin}: {what}")));
    }
    if faults.len() > LISTED {
        message += &format!("\nand {} more", faults.len() - LISTED);
    }
    Err(Error::new(Code::UsageTickets, message))
}

/// An import leaves a lane as it is, whatever has become of its settings. It must not seem to hold one, though.
fn require_fit(existing: &Lane, settings: &Settings, target: &Target) -> Result<()> {
    require_same_target(existing, target)?;
    if settings.hold && !existing.settings.hold && existing.landing.commit.is_none() {
        let name = &existing.name;
        return Err(Error::usage(format!("the lane `{name}` is not held; to hold it: lanemux lane set {name} --hold")));
    }
    Ok(())
}

impl Board<'_, '_> {
    /// Adds a lane for each ticket that has none, and gives the lanes of all, as they are before any starts.
    pub fn import(
        &mut self,
        caller: Caller,
        backlog: &Backlog,
        mut common: Settings,
        (target, warnings): (Target, Vec<String>),
        env: Rc<Env>,
    ) -> Result<Vec<AddedLane>> {
        let mut new = backlog.import.common.clone();
        self.inherit(caller, &new, &mut common, &target);
        let (mut faults, mut added, mut surroundings) = (Vec::new(), Vec::<(LaneId, usize)>::new(), None);
        for (position, Entry { ticket, after, .. }) in backlog.entries.iter().enumerate() {
            let mut settings = common.clone();
            settings.worker.name.clone_from(&ticket.name);
            settings.options.priority = ticket.priority.unwrap_or(common.priority);
            settings.options.hold |= ticket.hold;
            (new.worker.name, new.ticket) = (ticket.name.clone(), ticket.text.clone().unwrap_or_default());
            new.after = [after, &backlog.import.common.after[..]].concat();
            let inserted = match self.lanes.existing(self.records, &new)? {
                Some(existing) => require_fit(&existing, &settings, &target).map(|()| None),
                None => self.insert(caller, &new, settings, (target.clone(), warnings.clone())),
            };
            match inserted {
                Ok(Some(id)) => {
                    // Making the environment ready looks at files, so it is done once for all.
                    let shared =
                        surroundings.get_or_insert_with(|| self.surroundings(id, (&common, &target), env.clone()));
                    self.surround(id, shared)?;
                    added.push((id, position));
                }
                Ok(None) => {}
                Err(error) if error.code.is_of_the_store() => return Err(error),
                // The lane that it is after has been refused, and has its own fault.
                Err(error) if error.code == Code::LaneNotFound && !faults.is_empty() => {}
                Err(error) => faults.push(ticket.origin.fault(error.message)),
            }
        }
        require_none(faults)?;

        let lanes = backlog.entries.iter().map(|entry| self.find(&entry.ticket.name)).collect::<Result<Vec<_>>>()?;
        let views = self.lanes.views(&lanes, self.step.core()).into_iter();
        let mut all = Vec::from_iter(views.map(|lane| AddedLane { lane, created: false, warnings: Vec::new() }));
        for (id, position) in added {
            self.announce(id, all[position].lane.clone())?;
            all[position].created = true;
        }
        Ok(all)
    }
}
