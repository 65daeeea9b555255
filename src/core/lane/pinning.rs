//! Pinning the worker's work as one commit, and merging the target into its folder.

use super::phase::Phase;
use super::state::{Passed, Topic};
use super::{Board, Lane, message, wording};
use crate::api::wire::{LaneId, Verdict};
use crate::base::error::{Code, Error, Result};
use crate::base::text::{count, short_id};
use crate::core::job::{
    CatchUpRequest, CaughtUp, CheckFailure, Inspection, Job, LeftOut, Pin, PinRequest, Pinning, SetUpRequest, Theirs,
    Work,
};

/// The worker resolves this many conflicts for free. Each further one costs a round, as does any in a pull request.
const FREE_CONFLICTS: u32 = 5;

/// This bounds repeated pins, which a process that keeps writing in the folder would cause for ever.
const MAX_PINS_AGAIN: u32 = 20;

/// A lane lists this many of the things that were left out.
const LISTED: usize = 100;

impl Board<'_, '_> {
    /// Begins the job that pins the work, once the baseline has shown which files are by-products.
    pub(super) fn pin(&mut self, id: LaneId) -> Result<()> {
        self.forget_untaken_merge(id);
        if self.get(id).ticket.is_unread {
            let prompt = wording::new_ticket(&self.write_assignment(id)?);
            self.edit(id).ticket.is_unread = false;
            return self.enter(id, Phase::Returning { prompt: Some(prompt) });
        }
        if self.get(id).team.untold.is_some() {
            return self.enter(id, Phase::Returning { prompt: None });
        }
        if !self.follow_baseline(id)? {
            return Ok(());
        }
        let agent = self.worker(&self.get(id)).filter(|worker| worker.turns.count > 0).map(message::agent_of);
        if agent.is_some() {
            self.give_revert_its_gates(id);
        }
        let lane = self.get(id);
        let request = PinRequest {
            folder: lane.folder()?,
            target: lane.target.clone(),
            merges: lane.worker.merges.clone(),
            rewrite: lane.worker.dialogue.rewrite.clone(),
            message: message::for_commit(&lane, &self.records.ticket(id)?, agent.as_deref()),
            protect: lane.settings.protect.clone(),
            max_file_size: lane.settings.max_file_size,
        };
        self.run(&lane, Job::Pin(request))
    }

    pub(super) fn pin_again(&mut self, id: LaneId, why: &str) -> Result<()> {
        self.record(id, why)?;
        self.edit(id).worker.dialogue.pins_again += 1;
        if self.get(id).worker.dialogue.pins_again > MAX_PINS_AGAIN {
            let why = "its folder or its branch keeps changing, though its worker is idle";
            return Err(Error::new(Code::GitFailed, why));
        }
        self.enter(id, Phase::Pinning)
    }

    pub(super) fn pinned(&mut self, lane: &Lane, Pinning { work, left_out }: Pinning) -> Result<()> {
        let id = lane.id;
        self.edit(id).worker.dialogue.rewrite = None;
        if let Some(prompt) = self.edit(id).worker.prompt_if_unchanged.take() {
            let is_new = |pin: &Pin| lane.change.pin.as_ref().is_none_or(|old| !old.is_same_change(pin));
            if !matches!(&work, Work::Pinned { pin, .. } if is_new(pin)) {
                return self.instruct(id, &prompt);
            }
            // The person's own fix is tried first. If it fails, that must not use up the worker's rounds.
            self.edit(id).rounds.allowed = lane.rounds.allowed.saturating_add(1);
        }
        let is_change = matches!(work, Work::Pinned { .. });
        self.edit(id).change.evidence.take_if(|_| !is_change);
        match work {
            Work::Pinned { pin, inspection, message } => self.adopt_pin(id, pin, inspection, message)?,
            Work::Unchanged => {}
            Work::Unfinished(why) => {
                self.record(id, &why)?;
                return self.ask_for_fix(id, &why, wording::unfinished(&why));
            }
            Work::OnTarget => {
                let (name, branch) = (&lane.name, &lane.target.branch);
                let why = format!(
                    "its commits are on {branch} already, and lanemux did not land them, so no gate has seen them"
                );
                return Err(Error::new(Code::LaneBypassed, why)
                    .hint(format!("check them with `git log {branch}`, then: lanemux lane rm {name}")));
            }
        }
        if self.ask_about_left_out(id, left_out)? {
            return Ok(());
        }
        let lane = self.get(id);
        if !is_change {
            let why = match lane.ticket.revert {
                Some(_) => "the target no longer has that change, so there is nothing to undo",
                None => "the worker says that it is done, and has changed nothing",
            };
            let reason = Error::new(Code::LaneNoChange, why);
            return self.get_stuck(id, reason, Some(wording::no_change(&lane.worker.left_out)));
        }
        let merges = lane.worker.merges.len();
        let inspection = lane.change.evidence.as_ref().map(|evidence| evidence.inspection.clone()).unwrap_or_default();
        let Inspection { one_sided, flaws, .. } = inspection;
        if one_sided.is_empty() || !flaws.is_empty() || lane.worker.dialogue.asked_about_merges >= merges {
            return self.pass_on(id);
        }
        self.edit(id).worker.dialogue.asked_about_merges = merges;
        self.record_with(id, format!("the merge drops {}'s side", lane.target.branch), one_sided.join("\n"))?;
        self.ask(id, Topic::Merge, &wording::one_sided(&lane.target.branch, &one_sided))
    }

    fn adopt_pin(&mut self, id: LaneId, pin: Pin, inspection: Inspection, message: String) -> Result<()> {
        let lane = self.edit(id);
        let summary = format!("the work is commit {}", short_id(&pin.commit));
        let old = lane.change.pin.replace(pin.clone());
        if old.as_ref().is_none_or(|old| !old.is_same_change(&pin)) {
            (lane.change.passed, lane.change.evidence) = (Passed::default(), None);
            // A SHIP does not cover new work, and a BLOCK stands until the next review.
            lane.review.verdict.take_if(|verdict| *verdict == Verdict::Ship);
        }
        lane.change.passed.check &= lane.change.evidence.is_some();
        let evidence = lane.change.evidence.get_or_insert_default();
        evidence.inspection = inspection;
        // If the check has passed, `commit-msg` has accepted or edited the old message, so that one stays.
        if !lane.change.passed.check {
            evidence.message = message;
        }
        if old == Some(pin) { Ok(()) } else { self.record(id, summary) }
    }

    /// Asks the worker about left-out files that it has not been asked about before. Says whether there were any.
    fn ask_about_left_out(&mut self, id: LaneId, left_out: LeftOut) -> Result<bool> {
        if let Some(file) = left_out.exposed.first() {
            let advice = "take care not to commit yours";
            self.warn(id, format!("warning: the change has git stop ignoring {file}, which is private; {advice}"));
        }
        let lane = self.edit(id);
        let mut doubtful = [&left_out.committed[..], &left_out.own, &left_out.stashes].concat();
        doubtful.truncate(LISTED);
        let others = left_out.others.iter().filter(|path| !doubtful.contains(path));
        lane.worker.left_out = doubtful.iter().chain(others).take(LISTED).cloned().collect();
        let has_news = doubtful.iter().any(|one| !lane.worker.dialogue.asked_about_files.contains(one));
        lane.worker.dialogue.asked_about_files.extend(doubtful.clone());
        // Asking twice in a row could go on for ever. And after `land` the person wants the commit as it is.
        if !has_news || lane.worker.dialogue.topic == Some(Topic::LeftOut) || lane.change.passed.hold {
            return Ok(false);
        }
        self.record_with(id, "the worker is asked about what would be left out", doubtful.join("\n"))?;
        self.ask(id, Topic::LeftOut, &wording::left_out(&left_out))?;
        Ok(true)
    }

    /// Gives the worker a turn that costs no round. Its summary stays out of the commit's message.
    pub(super) fn ask(&mut self, id: LaneId, topic: Topic, prompt: &str) -> Result<()> {
        self.instruct(id, prompt)?;
        self.edit(id).worker.dialogue.topic = Some(topic);
        Ok(())
    }

    pub(super) fn begin_catching_up(&mut self, lane: &Lane) -> Result<()> {
        let Some(merge) = lane.worker.merges.last() else { return self.enter(lane.id, Phase::Pinning) };
        let (folder, target, pin) = (lane.folder()?, lane.target.clone(), lane.require_pin()?);
        self.run(
            lane,
            Job::CatchUp(CatchUpRequest { folder, target, pin, tip: merge.tip.clone(), theirs: merge.theirs.clone() }),
        )
    }

    /// `caught_up` is `None` if nothing was merged, because the folder has new work.
    pub(super) fn caught_up(
        &mut self,
        lane: &Lane,
        caught_up: Option<CaughtUp>,
        failure: Option<&CheckFailure>,
    ) -> Result<()> {
        let id = lane.id;
        let Some(caught_up) = caught_up else { return self.pin_again(id, "its folder has new work") };
        let branch = if lane.team.proposal.is_taking_in { Theirs::NAME } else { &lane.target.branch };
        self.note_taken_in(lane);
        let feedback = wording::merged_in(branch, &caught_up, failure, &lane.left_out_of_own());
        let fault = match failure {
            Some(failure) => {
                self.note_occasion(id, format!("a failure of the check with {branch} merged in"));
                Some(lane.describe(failure))
            }
            None if caught_up.conflicts.is_empty() => {
                return self.pin_again(id, &format!("{branch} is merged into its folder, with no conflict"));
            }
            None => {
                let summary = format!("it conflicts with {branch} in {}", count(caught_up.conflicts.len(), "file"));
                self.record_with(id, &summary, caught_up.conflicts.join("\n"))?;
                self.edit(id).rounds.conflicts += 1;
                self.note_occasion(id, format!("the conflict with {branch}"));
                (lane.rounds.conflicts >= FREE_CONFLICTS || lane.team.proposal.request.is_some()).then_some(summary)
            }
        };
        // The folder has moved on from the pin, so the person can no longer overrule a gate for that pin.
        self.edit(id).change.evidence = None;
        self.enter(id, Phase::SettingUp { feedback, fault })
    }

    pub(super) fn set_up_again(&mut self, lane: &Lane) -> Result<()> {
        let Some(command) = lane.settings.setup.clone() else { return self.was_set_up(lane, None) };
        let (target, timeout) = (lane.target.clone(), lane.settings.check_timeout);
        self.run(lane, Job::SetUp(SetUpRequest { folder: lane.folder()?, target, command, timeout }))
    }

    /// The set-up may fail only because of the conflicts, so the worker is told, and goes on.
    pub(super) fn was_set_up(&mut self, lane: &Lane, failure: Option<CheckFailure>) -> Result<()> {
        let Phase::SettingUp { feedback, fault } = &lane.phase else { return Ok(()) };
        let feedback =
            failure.map_or(feedback.clone(), |failure| format!("{feedback}\n\n{}", wording::set_up_failed(&failure)));
        match fault {
            Some(summary) => self.ask_for_fix(lane.id, summary, feedback),
            None => self.ask(lane.id, Topic::Merge, &feedback),
        }
    }
}
