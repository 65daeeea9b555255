//! What writers say to a lane on its issue or its pull request, and what it says there.

use super::state::IssueTie;
use super::wording;
use crate::api::wire::{IssueLink, LaneId, LaneRetry, LaneStage};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::{IssueTicket, Post, Words};
use crate::core::lane::phase::Phase;
use crate::core::lane::state::Author;
use crate::core::lane::{Board, Lane};

/// A forge that is away for long is not flooded afterwards. The oldest comments are dropped.
const MAX_OUTBOX: usize = 20;

impl Lane {
    /// The hidden name of something that the lane posts. No other lane has it, of this home or of a teammate's.
    pub(super) fn marker(&self, what: impl std::fmt::Display) -> String {
        format!("{}-{}-{what}", self.created_at.0, self.id.0)
    }
}

impl Board<'_, '_> {
    /// The issue's comments so far become part of the ticket.
    pub(in crate::core::lane) fn tie_to_issue(
        &mut self,
        id: LaneId,
        issue: &IssueTicket,
        label: Option<&str>,
    ) -> Result<()> {
        let link = IssueLink { number: issue.number, url: issue.url.clone() };
        let tie = self.edit(id).team.issue.get_or_insert(IssueTie {
            link,
            label: None,
            status: String::new(),
            is_closed: false,
        });
        tie.label = label.map(String::from);
        issue.comments.iter().try_for_each(|words| self.take_words(id, words))
    }

    pub(super) fn take_demands(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        let Some(seen) = self.lanes.seen.get(&id).filter(|_| lane.team.proposal.merged.is_none()) else {
            return Ok(());
        };
        // A reviewer's own commits are taken in first, so that the worker starts from them.
        let is_probing = matches!(lane.phase, Phase::Proposed) && (seen.needs_probe(&lane) || lane.operation.is_some());
        if is_probing || matches!(lane.phase, Phase::CatchingUp { .. }) {
            return Ok(());
        }
        let all = seen.demands.iter().chain(seen.pull.iter().flat_map(|(pull, _)| &pull.demands));
        let new = Vec::from_iter(all.filter(|words| !lane.team.heard.contains(&words.id)).cloned());
        new.iter().try_for_each(|words| self.take_words(id, words))
    }

    /// Words amend the ticket, and bring fresh rounds. They also retry a stuck lane, and `/lanemux` alone does only that.
    fn take_words(&mut self, id: LaneId, words: &Words) -> Result<()> {
        if !self.edit(id).team.heard.insert(words.id.clone()) {
            return Ok(());
        }
        let lane = self.get(id);
        let author =
            Author { name: words.by.clone(), role: format!("`{}`, who may write to the repository", words.by) };
        let demand = Some(wording::demand(words)).filter(|_| !words.text.is_empty());
        match (demand, self.env(id)) {
            (advice, Some(env)) if lane.stage() == LaneStage::Stuck => {
                self.retry_one(&author, &lane, &LaneRetry { advice, ..LaneRetry::default() }, env)
            }
            (None, _) => {
                self.try_request_again(id);
                Ok(())
            }
            (Some(demand), _) => {
                self.edit(id).rounds.allowed = lane.rounds.used.saturating_add(lane.settings.rounds);
                if lane.worker.id.is_some() {
                    self.tell_worker_later(id, &demand);
                }
                self.amend(id, &author, &demand)
            }
        }
    }

    /// The worker gets this with its next prompt, and its work is not pinned before.
    pub(super) fn tell_worker_later(&mut self, id: LaneId, text: &str) {
        let untold = &mut self.edit(id).team.untold;
        *untold = Some(untold.take().map_or(text.into(), |earlier| format!("{earlier}\n\n{text}")));
    }

    pub(super) fn post(&mut self, id: LaneId, number: u64, text: String) -> Result<()> {
        let marker = self.get(id).marker(self.records.next_number()?);
        let outbox = &mut self.edit(id).team.outbox;
        outbox.push(Post { number, marker, text });
        outbox.drain(..outbox.len().saturating_sub(MAX_OUTBOX));
        Ok(())
    }

    /// Says on the lane's issue and on its pull request why it is stuck. Without its environment it has no token.
    pub(in crate::core::lane) fn post_reason(
        &mut self,
        id: LaneId,
        reason: &Error,
        feedback: Option<&str>,
    ) -> Result<()> {
        let lane = self.get(id);
        let issue = lane.team.issue.as_ref().map(|issue| issue.link.number);
        let places = issue.into_iter().chain(lane.team.proposal.open_request().map(|own| own.number));
        places
            .filter(|_| reason.code != Code::EnvLost)
            .try_for_each(|number| self.post(id, number, wording::stuck(&lane, reason, feedback)))
    }

    /// Says on its pull request why that is about to be closed.
    pub(in crate::core::lane) fn post_cancellation(&mut self, lane: &Lane) -> Result<()> {
        let request = lane.team.proposal.open_request();
        request.map_or(Ok(()), |request| self.post(lane.id, request.number, wording::cancelled(lane)))
    }
}
