//! Pushing a lane's change to the branch of its pull request, and taking in what others have pushed there.

use super::wording;
use crate::api::wire::{LaneId, LaneStage, LaneView};
use crate::base::error::Result;
use crate::base::text::short_id;
use crate::core::job::{Delivery, Job, MergeIn, ProposeRequest, Pushed};
use crate::core::lane::phase::Phase;
use crate::core::lane::report::reported_lane;
use crate::core::lane::{Board, Lane};

impl Board<'_, '_> {
    pub(in crate::core::lane) fn propose(&mut self, lane: &Lane, onto: &str, delivery: Delivery) -> Result<()> {
        let (candidate, pushed) = (lane.candidate()?, lane.team.proposal.pushed.clone());
        self.run(lane, Job::Propose(ProposeRequest { lane: lane.id.0, candidate, onto: onto.into(), delivery, pushed }))
    }

    pub(in crate::core::lane) fn was_pushed(&mut self, lane: &Lane, pushed: Pushed) -> Result<()> {
        let (id, now, before) = (lane.id, self.step.now(), &lane.team.proposal);
        let is_new = before.pushed.as_ref().is_none_or(|earlier| earlier.head != pushed.head);
        if is_new {
            self.record(id, format!("pushed {} to {}", short_id(&pushed.head), pushed.branch))?;
        }
        self.edit_seen(id, |seen| {
            (seen.probed, seen.is_behind) = (None, false);
            seen.pull.take_if(|_| is_new);
            seen.refusal.take_if(|_| is_new);
        });
        let is_changed = before.pushed.as_ref().is_none_or(|earlier| !earlier.pin.is_same_change(&pushed.pin));
        if let Some(request) = before.open_request().filter(|_| !before.occasions.is_empty()) {
            self.post(id, request.number, wording::reply(lane, &pushed, is_changed))?;
        }
        let edited = self.edit(id);
        let (proposal, summary) = (&mut edited.team.proposal, &mut edited.worker.dialogue.summary);
        if lane.team.untold.is_none() && !proposal.is_ignored {
            proposal.is_ignored = proposal.unanswered.take_if(|_| is_changed).is_none();
        }
        match is_changed && !proposal.answers_only_conflicts() {
            true => proposal.summary.clone_from(summary),
            false => summary.clone_from(&proposal.summary),
        }
        let lane = &self.get(id);
        let view = LaneView { stage: LaneStage::Proposed, reason: None, ..self.lanes.view(lane, self.step.core()) };
        let under = self.lanes.lane_under(lane).and_then(|under| under.team.proposal.request.clone());
        let reported = reported_lane(lane, view, self.records.facts(id)?, now);
        let text = wording::description(
            &reported,
            (&self.records.ticket(id)?, &self.records.amendments(id)?),
            &pushed,
            under.as_ref(),
        );

        let proposal = &mut self.edit(id).team.proposal;
        (proposal.pushed, proposal.text, proposal.occasions) = (Some(pushed), Some(text), Vec::new());
        proposal.is_needless = false;
        if is_new {
            proposal.ci_began_at = now;
        }
        let waits_for_base = proposal.is_folded && lane.target.stacked_on.is_some();
        if proposal.open_request().is_some() || proposal.merged.is_some() || waits_for_base {
            return self.enter(id, Phase::Proposed);
        }
        proposal.earlier_requests += u32::from(proposal.request.take().is_some());
        (proposal.may_be_open, proposal.is_folded) = (true, false);
        self.enter(id, Phase::Opening)
    }

    /// Sends somebody else's commits to the worker's folder. They then pass the gates with the rest of the change.
    pub(in crate::core::lane) fn take_in_theirs(&mut self, id: LaneId, merge: MergeIn) -> Result<()> {
        let head = merge.theirs.as_ref().map_or("", |theirs| short_id(&theirs.pushed.head));
        self.record(id, format!("somebody has pushed {head} to its pull request, which is taken in"))?;
        let lane = self.edit(id);
        lane.worker.merges.push(merge);
        lane.team.proposal.is_taking_in = true;
        self.enter(id, Phase::CatchingUp { failure: None })
    }

    /// The folder has got the last merge. If that was of somebody else's commits, the next push builds on those.
    pub(in crate::core::lane) fn note_taken_in(&mut self, lane: &Lane) {
        if let Some(theirs) = lane.worker.merges.last().and_then(|merge| merge.theirs.clone()) {
            let now = self.step.now();
            let proposal = &mut self.edit(lane.id).team.proposal;
            (proposal.pushed, proposal.ci_began_at, proposal.is_taking_in) = (Some(theirs.pushed), now, false);
        }
    }

    /// A merge of somebody else's commits that never reached the folder must not count as dropped by the worker.
    pub(in crate::core::lane) fn forget_untaken_merge(&mut self, id: LaneId) {
        if self.get(id).team.proposal.is_taking_in {
            let lane = self.edit(id);
            lane.worker.merges.pop_if(|merge| merge.theirs.is_some());
            lane.team.proposal.is_taking_in = false;
        }
    }

    /// The ticket is amended. No earlier approval was given for that.
    pub(in crate::core::lane) fn note_demand(&mut self, id: LaneId, name: &str) {
        self.note_occasion(id, format!("{name}'s words"));
        if self.get(id).team.proposal.open_request().is_some() {
            let lane = self.edit(id);
            (lane.team.proposal.unanswered, lane.change.passed.approval) = (Some(name.into()), false);
            lane.team.proposal.is_ignored = false;
        }
    }

    /// Notes what the next push will answer, if the lane has a request to say that on.
    pub(in crate::core::lane) fn note_occasion(&mut self, id: LaneId, occasion: String) {
        let proposal = &self.get(id).team.proposal;
        if proposal.open_request().is_some() && !proposal.occasions.contains(&occasion) {
            self.edit(id).team.proposal.occasions.push(occasion);
        }
    }
}
