//! The order of the gates that a pin has to pass, and the concerns that it must not land with unseen.

use super::phase::Phase;
use super::{Board, Lane, wording};
use crate::api::wire::{Concern, ConcernCode, LaneId, Verdict};
use crate::base::error::{Code, Error, Result};
use crate::base::text;
use crate::core::job::CheckFailure;

/// The gates, in the order in which a change meets them.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    /// The lane has no pin that has been inspected.
    Pin,
    /// A conflict marker, a secret or a large file.
    Flaws,
    Protection,
    /// A reviewer has blocked this very change.
    Block,
    Check,
    Review,
    Concerns,
    Hold,
}

pub(super) fn listed(paths: &[String]) -> String {
    text::clip(&paths.join(", "), 500).into()
}

impl Lane {
    /// The first gate that the pin has yet to pass.
    pub(super) fn next_gate(&self) -> Option<Gate> {
        let (Some(pin), Some(evidence)) = (&self.change.pin, &self.change.evidence) else { return Some(Gate::Pin) };
        let (settings, passed) = (&self.settings, self.change.passed);
        let is_unreviewed = !settings.reviewers.is_empty() && !passed.review;
        [
            (Gate::Flaws, !evidence.inspection.flaws.is_empty() && !passed.flaws),
            (Gate::Protection, !evidence.inspection.protected.is_empty() && !passed.protection),
            (Gate::Block, is_unreviewed && self.review.blocked_trees.contains(&pin.tree)),
            (Gate::Check, !passed.check),
            (Gate::Review, is_unreviewed),
            // People review a pull request, and its text has the concerns.
            (Gate::Concerns, !self.proposes() && self.has_open_concern()),
            (Gate::Hold, settings.hold && !passed.hold),
        ]
        .into_iter()
        .find_map(|(gate, is_closed)| is_closed.then_some(gate))
    }

    /// A reviewer's SHIP settles concerns, and so do the person's `land` and a writer's approval.
    pub(super) fn has_open_concern(&self) -> bool {
        let passed = self.change.passed;
        self.settings.reviewers.is_empty() && !passed.concerns && !passed.approval && !self.concerns().is_empty()
    }

    /// Whether the person may let the pin through its next gate with `land`.
    pub(super) fn can_be_overruled(&self) -> bool {
        matches!(self.next_gate(), Some(Gate::Flaws | Gate::Protection | Gate::Block | Gate::Concerns))
    }

    pub fn concerns(&self) -> Vec<Concern> {
        let failure = self.team.proposal.merge_failure.clone();
        let mut concerns = Vec::from_iter(failure.map(|message| Concern { code: ConcernCode::MergeFails, message }));
        let Some(evidence) = self.change.evidence.as_ref().filter(|_| !self.is_plain_revert()) else {
            return concerns;
        };
        concerns.extend(evidence.changed_tests.iter().map(|(concern, _)| concern.clone()));
        let mut add = |code, message| concerns.push(Concern { code, message });
        if let paths @ [_, ..] = &evidence.inspection.one_sided[..] {
            let branch = &self.target.branch;
            let message = format!("the merge with {branch} drops what {branch} did to {}", listed(paths));
            add(ConcernCode::ConflictOneSided, message);
        }
        if let paths @ [_, ..] = &evidence.inspection.kept[..] {
            let message = format!("the worker keeps what the set-up or the check writes: {}", listed(paths));
            add(ConcernCode::ByProductKept, message);
        }
        if let Some(said) = &self.worker.dialogue.wish_for_review {
            add(ConcernCode::WorkerWantsReview, format!("the worker asks for a review: {}", text::clip(said, 2048)));
        }
        concerns
    }

    /// Withdraws any approval of the change, since it was given before the new concern was known.
    pub(super) fn note_new_concern(&mut self) {
        let passed = &mut self.change.passed;
        (passed.review, passed.concerns, passed.approval) = (false, false, false);
        self.review.verdict.take_if(|verdict| *verdict == Verdict::Ship);
    }

    /// Summarises a failure. If the check has passed before, the summary blames the merge with the target.
    pub(super) fn describe(&self, failure: &CheckFailure) -> String {
        format!("{}{}", if self.change.passed.check { "after the merge, " } else { "" }, failure.summary())
    }

    /// The left-out files that may be the worker's own. By-products that it never committed are not among them.
    pub(super) fn left_out_of_own(&self) -> Vec<String> {
        let asked_about = &self.worker.dialogue.asked_about_files;
        self.worker.left_out.iter().filter(|path| asked_about.contains(*path)).cloned().collect()
    }
}

impl Board<'_, '_> {
    /// Takes the lane to the first gate that its pin has yet to pass, or else into the queue.
    pub(super) fn pass_on(&mut self, id: LaneId) -> Result<()> {
        let lane = self.get(id);
        let inspection = lane.change.evidence.as_ref().map(|evidence| evidence.inspection.clone()).unwrap_or_default();
        match lane.next_gate() {
            Some(Gate::Pin) => self.enter(id, Phase::Pinning),
            Some(Gate::Flaws) => {
                self.record_with(id, "the change has what must not land", inspection.flaws.join("\n"))?;
                self.ask_for_fix(id, &listed(&inspection.flaws), wording::flawed(&inspection.flaws))
            }
            Some(Gate::Protection) => {
                let why = format!("the change touches what is protected: {}", listed(&inspection.protected));
                self.ask_person(&lane, Code::LaneProtectedPath, why, Some(wording::protected(&inspection.protected)))
            }
            Some(Gate::Block) => {
                self.edit(id).review.verdict = Some(Verdict::Block);
                let why = "the worker has left the change as it was when it was blocked".into();
                let feedback = lane.review.findings.as_deref().map(wording::blocked);
                self.ask_person(&lane, Code::ReviewUnchanged, why, feedback)
            }
            Some(Gate::Check) => self.enter(id, Phase::Checking),
            Some(Gate::Review) => self.enter(id, Phase::Convening { is_second_try: false }),
            Some(Gate::Concerns) if !lane.settings.hold => {
                let concerns: Vec<_> = lane.concerns().into_iter().map(|concern| concern.message).collect();
                let why = format!("it has no reviewer, and {}", concerns.join("; "));
                self.ask_person(&lane, Code::LaneNeedsReview, why, None)
            }
            Some(Gate::Concerns | Gate::Hold) => self.enter(id, Phase::Ready),
            None => self.enqueue(&lane),
        }
    }

    /// Makes the lane stuck at a gate that the person may open.
    fn ask_person(&mut self, lane: &Lane, code: Code, why: String, feedback: Option<String>) -> Result<()> {
        let name = &lane.name;
        let hint = format!(
            "see `lanemux lane show {name} --diff`; then `lanemux land {name}`, or: lanemux lane retry {name} ADVICE"
        );
        self.get_stuck(lane.id, Error::new(code, why).hint(hint), feedback)
    }

    /// Lets the pin through the gate that it stands at, for the person's `land`. Gives what was overruled, or `None` if that
    /// gate is not the person's to open.
    pub(super) fn overrule(&mut self, id: LaneId) -> Option<&'static str> {
        let gate = self.get(id).next_gate()?;
        let passed = &mut self.edit(id).change.passed;
        let (is_passed, overruled) = match gate {
            Gate::Flaws => (&mut passed.flaws, "the finding of a marker, a secret or a large file"),
            Gate::Protection => (&mut passed.protection, "the protection of its paths"),
            Gate::Block => (&mut passed.review, "the BLOCK"),
            Gate::Concerns => (&mut passed.concerns, "its concerns"),
            Gate::Pin | Gate::Check | Gate::Review | Gate::Hold => return None,
        };
        *is_passed = true;
        Some(overruled)
    }
}
