//! The report, which is made of the lanes and their facts.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::{Fact, Lane, Lanes};
use crate::api::wire::{
    Denial, Denied, FlakyCheck, GateEvidence, LaneId, LaneStage, LaneView, OldTests, Report, ReportedLane, ReviewNote,
    StageEntry, Verdict, with_ends,
};
use crate::base::time::Time;
use crate::core::session::Core;

impl Lane {
    /// Whether a report that goes back to this time tells of it.
    pub fn is_news_since(&self, since: Time) -> bool {
        self.updated_at >= since || !matches!(self.stage(), LaneStage::Landed | LaneStage::Cancelled)
    }

    fn gate_evidence(&self) -> GateEvidence {
        let (passed, evidence) = (self.change.passed, self.change.evidence.as_ref());
        let (altered_tests, deleted_tests) = evidence
            .map(|evidence| (evidence.altered_tests.clone(), evidence.deleted_tests.clone()))
            .unwrap_or_default();
        let old_tests = match evidence.filter(|_| self.test_guard().is_some()) {
            None => OldTests::NotCompared,
            Some(evidence) if evidence.changed_tests.is_some() => OldTests::Failed,
            Some(_) if altered_tests.is_empty() && deleted_tests.is_empty() => OldTests::Untouched,
            Some(_) => OldTests::Held,
        };
        let inspection = evidence.map(|evidence| evidence.inspection.clone()).unwrap_or_default();
        let mut overruled = inspection.flaws;
        overruled.extend(inspection.protected.iter().map(|path| format!("the protection of {path}")));
        if !self.settings.reviewers.is_empty() && self.review.verdict == Some(Verdict::Block) {
            overruled.push("the BLOCK".into());
        }
        if passed.concerns {
            overruled.push("its concerns".into());
        }
        let proved = self.settings.prove && old_tests != OldTests::NotCompared;
        let (checks, conflicts) = (self.settings.checks(), self.rounds.conflicts + self.rounds.conflicts_before_retry);
        GateEvidence { checks, old_tests, altered_tests, deleted_tests, proved, conflicts, overruled }
    }
}

impl Lanes {
    /// `facts` has those of each lane, in order.
    pub fn report(
        &self,
        core: &Core,
        lanes: &[Rc<Lane>],
        mut facts: BTreeMap<LaneId, Vec<(Time, Fact)>>,
        (since, until): (Time, Time),
    ) -> Report {
        let mut troubles = Troubles::default();
        let mut reported = Vec::new();
        for (lane, view) in lanes.iter().zip(self.views(lanes, core)) {
            let facts = facts.remove(&lane.id).unwrap_or_default();
            facts.iter().filter(|(at, _)| *at >= since).for_each(|(_, fact)| troubles.add(&lane.name, fact));
            reported.push(reported_lane(lane, view, facts, until));
        }
        reported.sort_by_key(|one| (one.lane.urgency(), one.lane.updated_at));
        let mut flaky = Vec::from_iter(troubles.flaky.into_values());
        flaky.sort_by_key(|check| Reverse(check.times));
        let mut denied = Vec::from_iter(troubles.denied.into_values());
        denied.sort_by_key(|denied| Reverse(denied.times));
        Report { since, until, pause: self.pause_view(), lanes: reported, flaky, denied }
    }
}

pub(super) fn reported_lane(lane: &Lane, view: LaneView, facts: Vec<(Time, Fact)>, now: Time) -> ReportedLane {
    let (mut timeline, mut reviews, mut failure) = (Vec::new(), Vec::<ReviewNote>::new(), None);
    for (from, fact) in facts {
        match fact {
            Fact::Stage(stage) => {
                failure.take_if(|_| matches!(stage, LaneStage::Checking | LaneStage::Reviewing | LaneStage::Landing));
                timeline.push(StageEntry { stage, from });
            }
            Fact::Failure(output) => failure = Some(output),
            Fact::Review(review) => {
                reviews.retain(|earlier| earlier.reviewer != review.reviewer);
                reviews.push(review);
            }
            Fact::Flake { .. } | Fact::Denial(_) => {}
        }
    }
    // A lane of 0.2.0 has its verdicts, and no facts.
    if reviews.is_empty() {
        let bare = lane.review.verdicts.iter().map(|given| (given.reviewer.clone(), given.verdict));
        reviews.extend(bare.map(|(reviewer, verdict)| ReviewNote { reviewer, verdict, notes: String::new() }));
    }
    // One that has been replaced may have judged an earlier change.
    reviews.retain(|review| lane.settings.reviewers.contains(&review.reviewer));
    // A SHIP holds only for the commit and the ticket that it was given for.
    reviews.retain(|review| review.verdict == Verdict::Block || view.verdict.is_some());
    let active = with_ends(&timeline, now).filter(|(entry, _)| entry.stage.is_active());
    ReportedLane {
        summary: lane.worker.dialogue.summary.clone(),
        evidence: matches!(view.stage, LaneStage::Ready | LaneStage::Proposed | LaneStage::Landed)
            .then(|| lane.gate_evidence()),
        failure: failure.filter(|_| view.stage == LaneStage::Stuck),
        active_seconds: active.map(|(entry, end)| end.since(entry.from)).sum::<std::time::Duration>().as_secs(),
        change: lane.ends_of_change(),
        lane: view,
        reviews,
        timeline,
    }
}

/// The flakes and the denials of all lanes, each kind once.
#[derive(Default)]
struct Troubles {
    flaky: BTreeMap<String, FlakyCheck>,
    counted_flakes: BTreeSet<(Time, String)>,
    denied: BTreeMap<Denial, Denied>,
}

impl Troubles {
    fn add(&mut self, lane: &str, fact: &Fact) {
        let lanes = match fact {
            Fact::Flake { at, command, output } => {
                let blank = FlakyCheck { command: command.clone(), times: 0, lanes: Vec::new(), output: String::new() };
                let check = self.flaky.entry(command.clone()).or_insert(blank);
                check.times += usize::from(self.counted_flakes.insert((*at, command.clone())));
                check.output.clone_from(output);
                &mut check.lanes
            }
            Fact::Denial(denial) => {
                let blank = Denied { denial: denial.clone(), times: 0, lanes: Vec::new() };
                let denied = self.denied.entry(denial.clone()).or_insert(blank);
                denied.times += 1;
                &mut denied.lanes
            }
            Fact::Stage(_) | Fact::Review(_) | Fact::Failure(_) => return,
        };
        if lanes.last().is_none_or(|last| last != lane) {
            lanes.push(lane.into());
        }
    }
}
