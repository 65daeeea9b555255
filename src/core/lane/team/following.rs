//! A proposed lane: it follows its branch, its base and its CI, and takes its turn at being merged.

use std::rc::Rc;

use super::standing::Standing;
use super::state::Seen;
use super::wording;
use crate::api::wire::{Class, LaneId};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::{Ci, Run};
use crate::core::job::{Job, MergeIn, ProbeRequest, Probed, Pushed};
use crate::core::lane::phase::Phase;
use crate::core::lane::{Board, Lane};

impl Board<'_, '_> {
    /// What any lane with a forge does, whatever its phase.
    pub(in crate::core::lane) fn follow_team(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        if lane.has_ended() {
            let has_let_go = !lane.owes_forge() && self.env(id).is_none() && !self.lanes.recovery.awaits(id);
            return if has_let_go { Ok(()) } else { self.let_go_of_env(&lane) };
        }
        if lane.team.proposal.is_merge_news || lane.is_cancelled || self.env(id).is_none() {
            return Ok(());
        }
        if lane.operation.is_none() {
            self.restack(id)?;
        }
        self.take_demands(id)
    }

    pub(in crate::core::lane) fn follow_request(&mut self, lane: &Lane) -> Result<()> {
        let (id, proposal) = (lane.id, &lane.team.proposal);
        let Some(pushed) = &proposal.pushed else { return self.enqueue(lane) };
        let is_opening = matches!(lane.phase, Phase::Opening);
        let waits_for_base = proposal.is_folded && lane.target.stacked_on.is_some();
        if is_opening && proposal.request.is_some() {
            return self.enter(id, Phase::Proposed);
        }
        // CI may run only for a push to a request into the target, so a request gets its new base before it is pushed to.
        let lacks_base = proposal.open_request().is_some() && proposal.base != lane.target.base();
        if lacks_base || (proposal.is_needless && proposal.may_have_open_request()) {
            return self.act_on_standing(lane, &Seen::default());
        }
        let needs_request = !is_opening && proposal.open_request().is_none();
        if !waits_for_base && (needs_request || pushed.base != lane.target.base()) {
            return self.enqueue(lane);
        }
        let seen = self.lanes.seen.get(&id).cloned().unwrap_or_default();
        if let Some((pull, ci)) = seen.pull.as_ref().filter(|_| !is_opening) {
            if seen.needs_probe(lane) {
                return self.probe(lane, pushed, [pull.head.clone(), pull.base_tip.clone()]);
            }
            match ci {
                _ if seen.is_behind && lane.target.stacked_on.is_some() => return self.enqueue(lane),
                _ if self.lanes.may_blame_base(lane) => {}
                Ci::Failed(runs) if pull.head == pushed.head && proposal.failed_head.as_ref() != Some(&pull.head) => {
                    return self.send_back_for_ci(lane, pushed, runs);
                }
                _ => {}
            }
        }
        if is_opening { Ok(()) } else { self.act_on_standing(&self.get(id), &seen) }
    }

    /// One lane probes at a time, since all have the same cause to when the target moves.
    fn probe(&mut self, lane: &Lane, pushed: &Pushed, [head, base_tip]: [String; 2]) -> Result<()> {
        if self.lanes.open.values().any(|other| matches!(other.phase, Phase::Proposed) && other.operation.is_some()) {
            return Ok(());
        }
        self.edit_seen(lane.id, |seen| seen.probing = Some([head.clone(), base_tip.clone()]));
        self.run(
            lane,
            Job::Probe(ProbeRequest { candidate: lane.candidate()?, pushed: pushed.clone(), head, base_tip }),
        )
    }

    pub(in crate::core::lane) fn probed(&mut self, lane: &Lane, probed: Probed) -> Result<()> {
        self.edit_seen(lane.id, |seen| seen.probed = seen.probing.take());
        match probed {
            Probed::Overtaken(merge) => return self.take_in_theirs(lane.id, merge),
            Probed::Conflicting => return self.enqueue(lane),
            Probed::UpToDate => self.edit_seen(lane.id, |seen| seen.is_behind = false),
            Probed::Behind => self.edit_seen(lane.id, |seen| seen.is_behind = true),
            // The next poll has it tried again.
            Probed::Unreachable(error) => {
                self.edit_seen(lane.id, |seen| (seen.pull, seen.probed, seen.poll_trouble) = (None, None, Some(error)))
            }
        }
        Ok(())
    }

    fn send_back_for_ci(&mut self, lane: &Lane, pushed: &Pushed, runs: &[Run]) -> Result<()> {
        let (id, pin) = (lane.id, lane.require_pin()?);
        let summary = format!("CI has failed: {}", wording::names_of(runs));
        self.record_with(id, &summary, wording::account_of(runs))?;
        self.note_occasion(id, format!("the failure of {}", wording::names_of(runs)));
        self.edit(id).team.proposal.failed_head = Some(pushed.head.clone());
        if pushed.onto == pin.fork || lane.rounds.used >= lane.rounds.allowed {
            return self.ask_for_fix(id, &summary, wording::ci_failed(runs));
        }
        // CI has run on the change merged with its base, so the worker gets that merge first.
        let (tip, merged) = (pushed.onto.clone(), pushed.tree.clone());
        let edited = self.edit(id);
        edited.worker.merges.push(MergeIn { tip, before: pin.tree, merged, conflicted: Vec::new(), theirs: None });
        edited.rounds.used += 1;
        self.tell_worker_later(id, &wording::ci_failed(runs));
        self.enter(id, Phase::CatchingUp { failure: None })
    }

    /// Each merge puts the other requests behind, so only the one that has the turn is brought up to date.
    fn act_on_standing(&mut self, lane: &Lane, seen: &Seen) -> Result<()> {
        let (id, has_turn) = (lane.id, lane.team.proposal.has_turn);
        let is_in_the_way = |other: &Rc<Lane>| other.team.proposal.has_turn && other.target.is_same_as(&lane.target);
        match self.lanes.standing(lane) {
            Standing::Due if has_turn && seen.is_behind => return self.enqueue(lane),
            Standing::Due if !self.lanes.open.values().any(is_in_the_way) => {
                self.edit(id).team.proposal.has_turn = true
            }
            Standing::Due | Standing::UnderWay(_) => {}
            Standing::Stacked(_) | Standing::Resting(_) if has_turn => self.edit(id).team.proposal.has_turn = false,
            Standing::Stacked(_) if lane.settings.auto_merge => {}
            standing => {
                return self
                    .tell_of_rest(lane, standing.into_reason().filter(|reason| reason.code != Code::PullWaiting));
            }
        }
        Ok(())
    }

    /// Tells the person and the lane's creator, once for each change and each kind of trouble.
    fn tell_of_rest(&mut self, lane: &Lane, trouble: Option<Error>) -> Result<()> {
        let subject =
            format!("{} {}", lane.require_pin()?.tree, trouble.as_ref().map_or("", |trouble| trouble.code.word()));
        if lane.team.proposal.notified == subject {
            return Ok(());
        }
        self.edit(lane.id).team.proposal.notified = subject;
        let (event, class) = if trouble.is_some() { ("stuck", Class::Block) } else { ("proposed", Class::Result) };
        self.tell(lane, &self.lanes.view(lane, self.step.core()), Some(event), Some(class))
    }

    /// For a retry. All that the forge has refused, and any failed CI, is tried again.
    pub(in crate::core::lane) fn try_request_again(&mut self, id: LaneId) {
        if self.get(id).team.proposal.pushed.is_none() {
            return;
        }
        // A retry may be for something else, such as a new token.
        let standing = self.lanes.standing(&self.get(id)).into_reason();
        let accepts = matches!(self.get(id).phase, Phase::Proposed)
            && standing.is_some_and(|reason| reason.code == Code::LaneNoChange);
        let shown_base = self.lanes.seen.get(&id).and_then(|seen| Some(seen.pull.as_ref()?.0.base.clone()));
        self.edit_seen(id, |seen| *seen = Seen { demands: std::mem::take(&mut seen.demands), ..Seen::default() });
        let (is_at_rest, now) = (self.get(id).is_at_rest(), self.step.now());
        let proposal = &mut self.edit(id).team.proposal;
        proposal.base = shown_base.unwrap_or(proposal.base.clone());
        (proposal.failed_head, proposal.queued_head, proposal.ci_began_at) = (None, None, now);
        proposal.unanswered.take_if(|_| accepts);
        proposal.is_merge_news |= proposal.merged.is_some() && is_at_rest;
    }

    /// `land` settles the concerns of a request that lanemux is to merge.
    pub(in crate::core::lane) fn land_request(&mut self, lane: &Lane) -> Result<()> {
        if !lane.settings.auto_merge {
            let url = lane.team.proposal.request.as_ref().map_or("", |request| &request.url);
            let why = format!("`{}` has a pull request, and no --auto-merge", lane.name);
            return Err(Error::new(Code::LaneWrongStage, why).hint(format!("merge it at {url}")));
        }
        self.edit_seen(lane.id, |seen| seen.refusal = None);
        let edited = self.edit(lane.id);
        edited.change.passed.concerns |= lane.has_open_concern();
        (edited.team.proposal.queued_head, edited.team.proposal.unanswered) = (None, None);
        self.record(lane.id, "sent to land by person")
    }
}
