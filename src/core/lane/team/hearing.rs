//! Taking in what a forge has replied. That only records it, and the lanes then act on it as they advance.

use std::rc::Rc;
use std::time::Duration;

use super::state::{Duty, Refusal, Seen, TRIES};
use crate::api::wire::{LaneId, PullRequest, RequestState};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::refusals::is_final;
use crate::core::forge::{Approval, Call, Ci, Issue, Polled, Pull, PullState, Reply, Repository, RunState};
use crate::core::lane::phase::Phase;
use crate::core::lane::{Board, Lane};
use crate::core::session::Effect;

/// A request that the forge does not call mergeable is tried all the same after this long, to hear why.
const COMPUTING_TIME: Duration = Duration::from_secs(120);

/// A refusal may be over with nothing that a poll shows, as when a conversation is resolved.
const REFUSAL_TIME: Duration = Duration::from_secs(3600);

impl Board<'_, '_> {
    pub(super) fn edit_seen(&mut self, id: LaneId, edit: impl FnOnce(&mut Seen)) {
        let mut seen = self.lanes.seen.get(&id).cloned().unwrap_or_default();
        edit(&mut seen);
        if self.lanes.seen.get(&id) != Some(&seen) {
            Rc::make_mut(&mut self.lanes.seen).insert(id, seen);
            self.has_news = true;
        }
    }

    /// `poll` is the time between two polls of this forge.
    pub fn hear(&mut self, duty: &Duty, reply: Result<Reply>, poll: Duration) -> Result<()> {
        let id = duty.owner;
        match (&duty.call, reply) {
            (Call::Poll(_), Ok(Reply::Polled(polled))) => self.hear_poll(&duty.repository, polled, poll),
            (Call::Poll(_), reply) => {
                self.note_trouble(&duty.repository, reply.err());
                Ok(())
            }
            (call, reply) if self.lanes.orders.contains_key(&id) => {
                let trouble = reply.err().filter(|error| !is_final(error));
                if let (Call::Post(post), None) = (call, &trouble) {
                    self.edit_order(id, |order| order.outbox.retain(|own| own != post))?;
                }
                self.edit_seen(id, |seen| seen.duty_trouble = trouble);
                Ok(())
            }
            _ if self.lanes.get(id).is_none() => Ok(()),
            (call, reply) => {
                let trouble = self.hear_reply(id, call, reply, poll)?;
                self.edit_seen(id, |seen| seen.duty_trouble = trouble);
                Ok(())
            }
        }
    }

    /// A poll has failed, or with `None` has not. Only a person can mend a token, so they are told of that.
    fn note_trouble(&mut self, repository: &Repository, trouble: Option<Error>) {
        let core = self.step.core();
        let lanes = self.lanes.reachable(core).filter(|(own, _)| *own == repository).map(|(_, lane)| lane.id);
        let orders =
            self.lanes.reachable_orders(core).filter(|own| own.repository == *repository).map(|order| order.id);
        let ids = Vec::from_iter(lanes.chain(orders));
        let is_known = |trouble: &Error| ids.iter().any(|id| self.lanes.trouble_of(*id) == Some(trouble));
        if let Some(denial) = trouble.as_ref().filter(|trouble| trouble.code == Code::ForgeDenied && !is_known(trouble))
        {
            let env = ids.first().and_then(|id| self.env(*id));
            self.step.effects.push(Effect::Notify {
                name: String::new(),
                env,
                event: "forge",
                text: denial.message.clone(),
            });
        }
        // A call that has failed is tried again after each poll.
        ids.into_iter()
            .for_each(|id| self.edit_seen(id, |seen| (seen.poll_trouble, seen.duty_trouble) = (trouble.clone(), None)));
    }

    fn hear_poll(&mut self, repository: &Repository, polled: Polled, poll: Duration) -> Result<()> {
        self.note_trouble(repository, None);
        let lanes = self.lanes.reachable(self.step.core()).filter(|(own, _)| *own == repository);
        for lane in Vec::from_iter(lanes.map(|(_, lane)| lane.clone())) {
            let id = lane.id;
            match lane.team.proposal.open_request().and_then(|request| polled.pulls.get(&request.number)) {
                Some(Ok(pull)) => self.hear_of_pull(id, pull.clone(), poll, true)?,
                // Its issue may have been closed by a merge, which is not known now.
                Some(Err(error)) => {
                    self.edit_seen(id, |seen| seen.poll_trouble = Some(error.clone()));
                    continue;
                }
                None => {}
            }
            match lane.team.issue.as_ref().and_then(|issue| polled.issues.get(&issue.link.number)) {
                Some(Ok(issue)) => self.hear_of_issue(id, issue)?,
                Some(Err(error)) if is_final(error) => {
                    self.warn(id, format!("warning: its issue cannot be read: {error}"))
                }
                Some(Err(error)) => self.edit_seen(id, |seen| seen.poll_trouble = Some(error.clone())),
                None => {}
            }
        }
        polled.labels.into_iter().try_for_each(|(label, found)| self.hear_of_label(repository, &label, found))
    }

    /// A request that is found closed cancels its lane only if `is_polled`. Otherwise lanemux may have closed it itself.
    fn hear_of_pull(&mut self, id: LaneId, pull: Pull, poll: Duration, is_polled: bool) -> Result<()> {
        let (lane, now) = (self.get(id), self.step.now());
        let Some(request) = lane.team.proposal.open_request() else { return Ok(()) };
        if pull.state != PullState::Open {
            return self.hear_of_end(id, request, &pull, is_polled);
        }
        if pull.base == lane.target.base() && pull.base != lane.team.proposal.base {
            self.edit(id).team.proposal.base.clone_from(&pull.base);
        }
        if pull.is_in_merge_queue && lane.team.proposal.queued_head.as_ref() != Some(&pull.head) {
            self.edit(id).team.proposal.queued_head = Some(pull.head.clone());
        }
        self.hear_of_approvals(&lane, &pull);
        let is_running = |pull: &Pull| pull.runs.iter().any(|run| run.state == RunState::Running);
        let earlier = self.lanes.seen.get(&id).and_then(|seen| seen.pull.as_ref());
        if is_running(&pull) && earlier.is_some_and(|(earlier, _)| !is_running(earlier)) {
            self.edit(id).team.proposal.ci_began_at = now;
        }
        let ci = Ci::of(&pull.runs, &pull.required, now.since(self.get(id).team.proposal.ci_began_at), poll);
        self.edit_seen(id, |seen| {
            let has_same_reviews = seen.pull.as_ref().is_none_or(|(earlier, _)| earlier.opinions == pull.opinions);
            seen.refusal.take_if(|refusal| !has_same_reviews || now.since(refusal.at) > REFUSAL_TIME);
            seen.unmergeable_since = seen.unmergeable_since.or(Some(now)).filter(|_| !pull.is_mergeable);
            seen.is_being_computed = seen.unmergeable_since.is_some_and(|since| now.since(since) < COMPUTING_TIME);
            seen.pull = Some((Rc::new(pull), ci));
        });
        Ok(())
    }

    /// An approval counts once, when it is first seen, and only for the change that the request shows then. So it settles no
    /// later concern.
    fn hear_of_approvals(&mut self, lane: &Lane, pull: &Pull) {
        let shown = lane.team.proposal.pushed.as_ref().filter(|pushed| {
            lane.rests_on_pin() && lane.change.pin.as_ref().is_some_and(|pin| pin.is_same_change(&pushed.pin))
        });
        let is_listed = pull.opinions.approved.iter().any(|one| Some(&one.id) == lane.team.proposal.approval.as_ref());
        if lane.change.passed.approval && !is_listed {
            self.edit(lane.id).change.passed.approval = false;
        }
        for Approval { id, commit } in pull.opinions.approved.iter().filter(|one| !lane.team.heard.contains(&one.id)) {
            let edited = self.edit(lane.id);
            edited.team.heard.insert(id.clone());
            if shown.is_some_and(|pushed| pushed.head == *commit) {
                (edited.change.passed.approval, edited.team.proposal.unanswered) = (true, None);
                edited.team.proposal.approval = Some(id.clone());
            }
        }
    }

    fn hear_of_end(&mut self, id: LaneId, request: &PullRequest, pull: &Pull, is_polled: bool) -> Result<()> {
        let (lane, number) = (self.get(id), request.number);
        let is_into_target = pull.base == lane.target.branch;
        // A forge closes a request whose base is deleted.
        let has_lost_base =
            !is_into_target && self.lanes.unlanded(&lane).all(|under| under.team.proposal.merged.is_some());
        self.edit_seen(id, |seen| seen.pull = None);
        let edited = self.edit(id);
        let proposal = &mut edited.team.proposal;
        let state = if pull.state == PullState::Closed { RequestState::Closed } else { RequestState::Merged };
        proposal.request = Some(PullRequest { state, ..request.clone() });
        match &pull.state {
            _ if lane.landing.commit.is_some() => {}
            PullState::Merged(commit) if is_into_target => {
                (proposal.merged, proposal.is_merge_news) = (Some(commit.clone()), true)
            }
            PullState::Merged(_) => proposal.is_folded = true,
            _ if has_lost_base && !lane.has_ended() => proposal.is_folded = true,
            _ => edited.is_cancelled |= is_polled && !lane.has_ended() && !proposal.is_needless,
        }
        let place = if state == RequestState::Merged { format!(" into {}", pull.base) } else { String::new() };
        self.record(id, format!("pull request #{number} has been {state}{place}"))
    }

    fn hear_of_issue(&mut self, id: LaneId, issue: &Issue) -> Result<()> {
        let lane = self.get(id);
        let Some(tie) = &lane.team.issue else { return Ok(()) };
        self.edit_seen(id, |seen| seen.demands.clone_from(&issue.demands));
        let proposal = &lane.team.proposal;
        if proposal.is_folded && !issue.is_open && !tie.is_closed {
            // Merging its request into another's branch has closed the issue.
            self.edit(id).team.issue.iter_mut().for_each(|tie| tie.is_closed = true);
        }
        let has_landed = proposal.merged.is_some() || proposal.is_folded || lane.landing.commit.is_some();
        let what = match &tie.label {
            _ if has_landed || lane.has_ended() || lane.is_cancelled => return Ok(()),
            _ if !issue.is_open && !tie.is_closed => "has been closed".into(),
            Some(label) if !issue.has_label(label) => format!("no longer has the label `{label}`"),
            _ => return Ok(()),
        };
        self.edit(id).is_cancelled = true;
        self.release_issue(&lane)?;
        self.record(id, format!("cancelled, since issue #{} {what}", tie.link.number))
    }

    /// Gives the trouble, if the call has to be made again.
    fn hear_reply(&mut self, id: LaneId, call: &Call, reply: Result<Reply>, poll: Duration) -> Result<Option<Error>> {
        let (lane, now) = (self.get(id), self.step.now());
        match (call, reply) {
            (_, Err(error)) if !is_final(&error) => return Ok(Some(error)),
            (Call::Open(_), Ok(Reply::Opened(Some((request, base))))) => {
                self.record(id, format!("pull request #{} is open: {}", request.number, request.url))?;
                self.edit_seen(id, |seen| seen.refusal = None);
                let proposal = &mut self.edit(id).team.proposal;
                (proposal.request, proposal.base, proposal.may_be_open, proposal.ci_began_at) =
                    (Some(request), base, false, now);
            }
            // The base may have been merged and deleted, which the next polls show.
            (Call::Open(opening), Err(error))
                if opening.base != lane.target.branch
                    && !opening.only_finds
                    && self.count_refusal(id, &error) < TRIES =>
            {
                return Ok(Some(Error { code: Code::ForgeWaiting, ..error }));
            }
            (Call::Open(_), Err(error)) if matches!(lane.phase, Phase::Opening) => {
                let why = format!("its pull request cannot be opened: {error}");
                self.get_stuck(id, Error::new(Code::ForgeRefused, why), None)?;
            }
            (Call::Merge(_), Err(error)) => _ = self.count_refusal(id, &error),
            (Call::Retarget { .. }, Err(error)) => return Ok(Some(error)),
            (_, Ok(Reply::Standing(pull))) => self.hear_of_pull(id, *pull, poll, false)?,
            (call, reply) => {
                reply.err().into_iter().for_each(|error| self.warn(id, format!("warning: {error}")));
                self.strike_off(id, call);
            }
        }
        Ok(None)
    }

    /// Gives the number of refusals in a row.
    fn count_refusal(&mut self, id: LaneId, error: &Error) -> u32 {
        let earlier = self.lanes.seen.get(&id).and_then(|seen| seen.refusal.as_ref());
        let (times, at) = (1 + earlier.map_or(0, |earlier| earlier.times), self.step.now());
        self.edit_seen(id, |seen| seen.refusal = Some(Refusal { why: error.message.clone(), times, at }));
        times
    }

    /// The call has been made, or the forge has refused it for good.
    fn strike_off(&mut self, id: LaneId, call: &Call) {
        let (status_marker, is_opening) = (self.get(id).marker("status"), matches!(self.get(id).phase, Phase::Opening));
        let team = &mut self.edit(id).team;
        match (call, &mut team.issue) {
            (Call::Post(post), Some(issue)) if post.marker == status_marker => issue.status.clone_from(&post.text),
            (Call::Post(post), _) => team.outbox.retain(|own| own != post),
            (Call::CloseIssue(_), Some(issue)) => issue.is_closed = true,
            (Call::Describe { text, .. }, _) => drop(team.proposal.text.take_if(|own| own == text)),
            (Call::Open(opening), _) => team.proposal.may_be_open &= is_opening || !opening.only_finds,
            (Call::ClosePull(_), _) if team.proposal.is_needless => team.proposal.request = None,
            (Call::ClosePull(_), _) => team.is_cut_off = true,
            _ => {}
        }
    }
}
