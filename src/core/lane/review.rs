//! A lane's review, which is the gate of `lanemux review` on its pin.

use super::phase::{Phase, Review};
use super::{Board, Lane, wording};
use crate::api::wire::{
    Files, GateRequest, GivenVerdict, Panel, RuleChange, Rules, SpendingChange, Status, TurnResult, Verdict,
};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{self, short_id};
use crate::core::job::Pin;
use crate::core::operation::{ConvenePanel, OperationKind};
use crate::core::session::{self, Caller, Membership, Role};

/// This much of each reviewer's reply is kept and passed on.
const FINDINGS_BYTES: usize = 32 << 10;

impl Board<'_, '_> {
    pub(super) fn convene(&mut self, lane: &Lane) -> Result<()> {
        if let Some(exceeded) = lane.worker.id.and_then(|worker| self.step.core().exceeded_budget(worker)) {
            return Err(wording::over_budget(&lane.name, exceeded));
        }
        let pin = lane.require_pin()?;
        let workers = &lane.settings.worker.rules;
        let (ticket, amendments) = (self.records.ticket(lane.id)?, self.records.amendments(lane.id)?);
        let files = Files::Repository(lane.target.origin().into(), lane.target.repository().into());
        let origin = self.worker(lane).and_then(|worker| worker.spec.project.clone());
        // The review is not `fresh`, so a second try does not ask again those who have answered the same question.
        let request = GateRequest {
            base: Some(pin.fork),
            rev: Some(pin.commit),
            rules: RuleChange {
                add: Rules { allow: Vec::new(), deny: workers.add.deny.clone() },
                ask_timeout: workers.ask_timeout,
                spending: SpendingChange { on_limit: workers.spending.on_limit, ..SpendingChange::default() },
                ..RuleChange::default()
            },
            sandbox: lane.settings.is_confined(),
            background: Some(wording::for_reviewers(lane, &ticket, &amendments)),
            ..GateRequest::plain(files, Some(lane.name.clone()), origin, lane.settings.reviewers.clone())
        };
        self.begin_operation(lane.id, Caller::Person, None, OperationKind::Gate(Box::new(ConvenePanel::new(request))))
    }

    pub(super) fn convened(&mut self, lane: &Lane, panel: Panel, is_second_try: bool) -> Result<()> {
        let mut reviews = Vec::new();
        for review in panel.reviews {
            let session = self.step.core().find(&review.target.name)?.id;
            let task = review.target.message.ok_or_else(|| Error::new(Code::ReviewFailed, "a reviewer has no task"))?;
            if let Some(worker) = lane.worker.id.filter(|_| !lane.review.reviewers.contains(&session)) {
                let membership = Membership { lane: lane.id, role: Role::Reviewer { worker } };
                session::enlist(self.step, session, membership, None)?;
                self.edit(lane.id).review.reviewers.push(session);
            }
            reviews.push(Review { reviewer: review.harness, session, task });
        }
        self.enter(lane.id, Phase::Reviewing { reviews, is_second_try })
    }

    /// Acts on the verdicts once every reviewer is done, so that one round of fixes has all of their findings.
    pub(super) fn follow_reviews(&mut self, lane: &Lane, reviews: &[Review], is_second_try: bool) -> Result<()> {
        if reviews.iter().any(|review| self.is_under_way(review)) {
            return Ok(());
        }
        let mut verdicts = Vec::new();
        let mut findings = Vec::new();
        let mut trouble = None;
        let Pin { commit, tree, .. } = lane.require_pin()?;
        for review in reviews {
            let reviewer = &review.reviewer;
            let result = self.result_of(review)?;
            let reply = result.reply.unwrap_or_default();
            // The findings may have come with a signal, and not in the reply.
            let summary = result.summary.filter(|summary| !reply.contains(summary)).unwrap_or_default();
            let said = text::clip(format!("{summary}\n{reply}").trim(), FINDINGS_BYTES).into_owned();
            verdicts.push(result.verdict);
            let Some(verdict) = result.verdict else {
                let error =
                    result.error.unwrap_or_else(|| Error::new(Code::ReviewFailed, format!("it is {}", result.status)));
                let detail = Some(said.clone()).filter(|said| !said.is_empty());
                self.record_with(lane.id, format!("{reviewer} gave no verdict: {error}"), detail)?;
                if error.code == Code::ReviewNoVerdict {
                    // Its words may be an objection, which the next reviewer must not miss.
                    let earlier =
                        self.edit(lane.id).review.findings.take().map(|earlier| earlier + "\n\n").unwrap_or_default();
                    let findings = format!("{earlier}From {reviewer}, which gave no verdict:\n{said}");
                    self.edit(lane.id).review.findings = Some(text::tail(&findings, 2 * FINDINGS_BYTES).into());
                }
                trouble = Some((reviewer, error));
                continue;
            };
            if verdict == Verdict::Block {
                findings.push(format!("From {reviewer}:\n{said}"));
            }
            self.note_review(lane.id, reviewer, verdict, &said)?;
            self.record_with(lane.id, format!("{reviewer} says {verdict} to commit {}", short_id(&commit)), said)?;
            let given = GivenVerdict { reviewer: reviewer.clone(), verdict, commit: commit.clone() };
            self.edit(lane.id).review.verdicts.push(given);
        }
        self.dismiss_reviewers(lane)?;

        match (Verdict::of_panel(verdicts.into_iter()), trouble) {
            (Some(Verdict::Block), _) => {
                let findings = findings.join("\n\n");
                let review = &mut self.edit(lane.id).review;
                review.verdict = Some(Verdict::Block);
                review.blocked_trees.push(tree);
                review.findings = Some(findings.clone());
                self.ask_for_fix(lane.id, "the review still blocks", wording::blocked(&findings))
            }
            (Some(Verdict::Ship), _) => {
                let edited = self.edit(lane.id);
                edited.review.verdict = Some(Verdict::Ship);
                edited.change.passed.review = true;
                self.pass_on(lane.id)
            }
            (None, Some((_, error))) if error.code == Code::BudgetExceeded => {
                Err(wording::over_budget(&lane.name, error))
            }
            (None, Some((reviewer, error))) if is_second_try => {
                let why = format!("the reviewer {reviewer} has failed twice: {error}");
                Err(Error { hint: error.hint, ..Error::new(Code::ReviewFailed, why) })
            }
            (None, _) => self.enter(lane.id, Phase::Convening { is_second_try: true }),
        }
    }

    fn is_under_way(&self, review: &Review) -> bool {
        let Ok(session) = self.step.core().session(review.session) else { return false };
        match &session.turns.task {
            Some(task) if task.message == review.task => matches!(task.status, Status::Queued | Status::Running),
            // The reviewer has been given another task since the review.
            _ => !session.is_quiet(),
        }
    }

    /// A reviewer that has been removed has given no verdict.
    fn result_of(&self, review: &Review) -> Result<TurnResult> {
        if self.step.core().session(review.session).is_err() {
            return Ok(TurnResult::new("", None, Status::Cancelled));
        }
        self.step.result_of(review.task)
    }

    /// Stops the reviewers that have not finished, since nobody will read their results.
    pub(super) fn dismiss_reviewers(&mut self, lane: &Lane) -> Result<()> {
        let Phase::Reviewing { reviews, .. } = &lane.phase else { return Ok(()) };
        for review in reviews {
            match self.result_of(review)?.status {
                Status::Held => session::withdraw(self.step, Caller::Person, review.session, review.task)?,
                status if status.has_ended() => continue,
                _ => {}
            }
            session::stop(self.step, Caller::Person, review.session)?;
        }
        Ok(())
    }
}
