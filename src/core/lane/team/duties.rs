//! The calls that are due to a forge.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use super::standing::Standing;
use super::state::{Duty, Order};
use super::wording;
use crate::api::wire::{Env, LaneId, LaneStage};
use crate::base::error::Result;
use crate::core::environments::Owner;
use crate::core::forge::{Call, Merging, Opening, Post, Query, Repository};
use crate::core::job::Target;
use crate::core::lane::phase::Phase;
use crate::core::lane::{Board, Lane, Lanes, message};
use crate::core::session::Core;

/// The forge's clock may be this far behind.
const CLOCK_SKEW: Duration = Duration::from_secs(24 * 3600);

/// The lanes and the orders of one repository, each with the number of its environment.
type Owners<'a> = Vec<(u64, LaneId, &'a Target)>;

fn env_of(core: &Core, id: LaneId) -> Option<&Rc<Env>> {
    core.envs.all.get(&Owner::Lane(id))
}

impl Lane {
    pub(in crate::core::lane) fn has_ended(&self) -> bool {
        matches!(self.phase, Phase::Landed | Phase::Cancelled)
    }

    /// Whether the forge has yet to be told something of a lane that has ended.
    pub(in crate::core::lane) fn owes_forge(&self) -> bool {
        self.settings.forge.is_some() && !self.team.is_cut_off && self.call_due(true).is_some()
    }

    /// A status comment is edited only `with_status`, so that a quick run of stages costs one call.
    fn call_due(&self, with_status: bool) -> Option<Call> {
        let (proposal, issue) = (&self.team.proposal, self.team.issue.as_ref());
        let marker = || self.marker(format_args!("request-{}", proposal.earlier_requests));
        let is_opening = matches!(self.phase, Phase::Opening);
        if let Some(pushed) = proposal.pushed.as_ref().filter(|_| proposal.may_be_open) {
            return Some(Call::Open(Opening {
                marker: marker(),
                branch: pushed.branch.clone(),
                base: pushed.base.clone(),
                title: wording::title(self),
                text: proposal.text.clone().unwrap_or_default(),
                since: self.created_at - CLOCK_SKEW,
                only_finds: !is_opening,
            }));
        }
        if let Some(post) = self.team.outbox.first() {
            return Some(Call::Post(post.clone()));
        }
        match (proposal.open_request().map(|request| request.number), &proposal.text) {
            (Some(number), _) if self.has_ended() || proposal.is_needless => return Some(Call::ClosePull(number)),
            (Some(number), Some(text)) => return Some(Call::Describe { number, marker: marker(), text: text.clone() }),
            _ => {}
        }
        let status = issue.filter(|_| with_status).map(|issue| (issue, wording::status(self)));
        if let Some((issue, text)) = status.filter(|(issue, text)| issue.status != *text) {
            return Some(Call::Post(Post { number: issue.link.number, marker: self.marker("status"), text }));
        }
        if let Some(issue) = issue.filter(|issue| !issue.is_closed && self.stage() == LaneStage::Landed) {
            return Some(Call::CloseIssue(issue.link.number));
        }
        let request = proposal.open_request().filter(|_| proposal.base != self.target.base())?;
        Some(Call::Retarget { number: request.number, base: self.target.base().into() })
    }
}

impl Lanes {
    /// The lanes that have a forge, and an environment to reach it in.
    pub(super) fn reachable<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = (&'a Repository, &'a Rc<Lane>)> {
        let with_forge = self.open.values().filter_map(|lane| Some((lane.settings.forge.as_ref()?, lane)));
        with_forge.filter(|(_, lane)| env_of(core, lane.id).is_some())
    }

    pub(super) fn reachable_orders<'a>(&'a self, core: &'a Core) -> impl Iterator<Item = &'a Rc<Order>> {
        self.orders.values().filter(|order| env_of(core, order.id).is_some())
    }

    /// One poll for each repository, even if it would ask for nothing. Its owner has the environment to make calls in.
    pub fn polls(&self, core: &Core) -> Vec<(Duty, Rc<Env>)> {
        let mut all: BTreeMap<&Repository, (Query, Owners)> = BTreeMap::new();
        for (repository, lane) in self.reachable(core) {
            let (query, owners) = all.entry(repository).or_default();
            owners.push((lane.team.env_number, lane.id, &lane.target));
            if !lane.has_ended() && lane.landing.commit.is_none() && lane.team.proposal.merged.is_none() {
                query.pulls.extend(lane.team.proposal.open_request().map(|request| request.number));
                query.issues.extend(lane.team.issue.as_ref().map(|issue| issue.link.number));
            }
        }
        for order in self.reachable_orders(core) {
            let (query, owners) = all.entry(&order.repository).or_default();
            owners.push((order.env_number, order.id, &order.target));
            query.labels.insert(order.label.clone(), order.taken.clone());
        }
        let poll = |(repository, (query, owners)): (&Repository, (Query, Owners))| {
            let (_, owner, target) = owners.into_iter().max_by_key(|(number, ..)| *number)?;
            let duty = Duty { owner, repository: repository.clone(), target: target.clone(), call: Call::Poll(query) };
            Some((duty, env_of(core, owner)?.clone()))
        };
        all.into_iter().filter_map(poll).collect()
    }

    /// The next call to this repository, for none of `skipped`. A request is merged only if the poll `is_fresh`.
    pub fn next_duty(
        &self,
        core: &Core,
        repository: &Repository,
        is_fresh: bool,
        skipped: &BTreeSet<LaneId>,
    ) -> Option<Duty> {
        let duty =
            |owner, target: &Target, call| Duty { owner, repository: repository.clone(), target: target.clone(), call };
        let mut lanes = self.reachable(core).filter(|(own, lane)| *own == repository && !skipped.contains(&lane.id));
        let of_lane = lanes.find_map(|(_, lane)| {
            let merge = || is_fresh.then(|| self.merge_due(lane))?;
            Some(duty(lane.id, &lane.target, lane.call_due(is_fresh || lane.has_ended()).or_else(merge)?))
        });
        let mut orders =
            self.reachable_orders(core).filter(|own| own.repository == *repository && !skipped.contains(&own.id));
        of_lane.or_else(|| {
            orders.find_map(|order| Some(duty(order.id, &order.target, Call::Post(order.outbox.first()?.clone()))))
        })
    }

    fn merge_due(&self, lane: &Lane) -> Option<Call> {
        let proposal = Some(&lane.team.proposal).filter(|proposal| proposal.has_turn)?;
        let (seen, pushed) = (self.seen.get(&lane.id)?, proposal.pushed.as_ref()?);
        let (pull, _) = seen.pull.as_ref()?;
        let is_up_to_date = pull.base_tip == pushed.onto;
        let is_due = matches!(lane.phase, Phase::Proposed) && matches!(self.standing(lane), Standing::Due);
        (is_due && is_up_to_date).then_some(Call::Merge(Merging {
            number: proposal.open_request()?.number,
            head: pushed.head.clone(),
            base: lane.target.branch.clone(),
            demands: pull.demands.clone(),
            base_tip: pushed.onto.clone(),
            squash: lane.settings.squash,
            message: message::for_landing(lane),
        }))
    }

    /// Whether the forge is being told of a lane's end, and nothing keeps that from happening soon.
    pub(in crate::core::lane) fn is_telling_forge(&self, lane: &Lane) -> bool {
        lane.has_ended() && lane.owes_forge() && self.trouble_of(lane.id).is_none()
    }
}

impl Board<'_, '_> {
    /// A lane that has ended keeps its environment until the forge has been told, since the token comes from that.
    pub(in crate::core::lane) fn let_go_of_env(&mut self, lane: &Lane) -> Result<()> {
        let (id, has_env) = (lane.id, self.env(lane.id).is_some());
        if !lane.owes_forge() {
            return self.drop_env(id);
        }
        if !has_env && !self.lanes.recovery.awaits(id) {
            self.warn(
                id,
                "warning: the forge has not been told of the lane's end, since its environment is gone".into(),
            );
            self.edit(id).team.is_cut_off = true;
        }
        Ok(())
    }
}
