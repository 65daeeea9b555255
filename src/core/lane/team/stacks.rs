//! Stacks. A lane builds on the pull request of one that it is after, and moves to the target when that is merged.

use std::rc::Rc;

use crate::api::wire::{Deliver, LaneId, LaneStage, RequestState};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::Ci;
use crate::core::lane::phase::Phase;
use crate::core::lane::{Board, Lane, Lanes};

impl Lane {
    /// Whether it lands by a pull request. One that lands on another lane's own branch has no remote.
    pub fn proposes(&self) -> bool {
        self.settings.deliver == Deliver::PullRequest && self.target.remote.is_some()
    }

    fn can_be_built_on(&self) -> bool {
        let proposal = &self.team.proposal;
        let has_request =
            proposal.request.as_ref().is_some_and(|own| own.state != RequestState::Closed || proposal.is_folded);
        has_request && self.stage() != LaneStage::Cancelled
    }
}

impl Lanes {
    /// The lane whose branch has the changes of all the unlanded lanes that this one is after. A request has only one base, so
    /// there is none while two of those are side by side.
    pub(in crate::core::lane) fn lane_under<'a>(&'a self, lane: &'a Lane) -> Option<&'a Rc<Lane>> {
        if !lane.proposes() || !self.unlanded(lane).all(|other| other.can_be_built_on()) {
            return None;
        }
        self.unlanded(lane).find(|top| self.unlanded(lane).all(|other| self.waits_for(top.id, other.id)))
    }

    /// A failure of CI may be that of the request under it, until that has passed as this one has it.
    pub(super) fn may_blame_base(&self, lane: &Lane) -> bool {
        let shown = self.lane_under(lane).and_then(|under| self.seen.get(&under.id)?.pull.as_ref());
        let onto = lane.team.proposal.pushed.as_ref().map(|pushed| &pushed.onto);
        lane.target.stacked_on.is_some()
            && !shown.is_some_and(|(pull, ci)| *ci == Ci::Passed && Some(&pull.head) == onto)
    }
}

impl Board<'_, '_> {
    /// The request under it has all of its change. The forge may have merged its own request into that, and have yet to say so.
    pub(in crate::core::lane) fn found_in_base(&mut self, lane: &Lane) -> Result<()> {
        let proposal = &lane.team.proposal;
        let is_on_base = proposal.pushed.as_ref().is_some_and(|pushed| pushed.base == lane.target.base());
        if proposal.is_folded || (is_on_base && proposal.open_request().is_some()) {
            self.edit_seen(lane.id, |seen| seen.is_behind = false);
            return self.enter(lane.id, Phase::Proposed);
        }
        let why = format!("{} has all of its change already", lane.target.name());
        self.get_stuck(lane.id, Error::new(Code::LaneNoChange, why), None)
    }

    /// Gives the lane the base that it should have now. It must have no operation.
    pub(super) fn restack(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        if lane.team.proposal.merged.is_some() || lane.has_ended() || lane.is_being_moved() {
            return Ok(());
        }
        let cancelled = self.lanes.unlanded(&lane).find(|other| other.stage() == LaneStage::Cancelled);
        let has_begun = lane.target.stacked_on.is_some() && lane.worker.id.is_some();
        if let Some(other) =
            cancelled.filter(|_| has_begun && lane.stage() != LaneStage::Stuck).map(|other| &other.name)
        {
            let name = &lane.name;
            let hint = format!("retry both, or go on without it: lanemux lane retry {name} --after ''");
            let reason =
                Error::new(Code::LaneAfter, format!("it is stacked on `{other}`, which is cancelled")).hint(hint);
            self.dismiss_reviewers(&lane)?;
            return self.get_stuck(id, reason, None);
        }
        let under =
            self.lanes.lane_under(&lane).and_then(|under| Some(under.team.proposal.pushed.as_ref()?.branch.clone()));
        if under == lane.target.stacked_on || self.lanes.blockers(&lane).next().is_some() {
            return Ok(());
        }
        let edited = self.edit(id);
        (edited.target.stacked_on, edited.change.attempt) = (under, None);
        self.record(id, format!("it builds on {}", self.get(id).target.name()))?;
        // Its baseline was that of the other branch.
        if matches!(lane.phase, Phase::Surveying | Phase::Starting) { self.enter(id, Phase::Waiting) } else { Ok(()) }
    }
}
