//! A lane whose pull request the forge has merged. No forge promises to merge onto the tip that was checked, and people
//! merge requests that are behind. So the merged tree is compared with the one that has passed.

use super::wording;
use crate::base::error::{Code, Error, Result};
use crate::base::text::short_id;
use crate::core::job::{FindMergeRequest, FoundMerge, Job};
use crate::core::lane::finding::{Check, Failures};
use crate::core::lane::phase::Phase;
use crate::core::lane::{Board, Lane};
use crate::core::session::{self, Caller, Effect};

impl Board<'_, '_> {
    /// Whatever else the lane was doing is over.
    pub(in crate::core::lane) fn enter_merged(&mut self, lane: &Lane) -> Result<()> {
        if let Some(worker) = self.worker(lane).map(|worker| worker.id) {
            session::stop(self.step, Caller::Person, worker)?;
        }
        let edited = self.edit(lane.id);
        (edited.team.proposal.is_merge_news, edited.is_cancelled, edited.target.stacked_on) = (false, false, None);
        self.enter(lane.id, Phase::Merged { found: None, pause: None })
    }

    pub(in crate::core::lane) fn found_merge(&mut self, lane: &Lane, found: Result<FoundMerge>) -> Result<()> {
        match found {
            Ok(found) => self.enter(lane.id, Phase::Merged { found: Some(found), pause: None }),
            Err(unreachable) => self.pause(lane, unreachable),
        }
    }

    pub(in crate::core::lane) fn follow_merged(&mut self, lane: &Lane, found: Option<&FoundMerge>) -> Result<()> {
        let (id, proposal) = (lane.id, &lane.team.proposal);
        let (Some(commit), Some(pushed), Some(request)) = (&proposal.merged, &proposal.pushed, &proposal.request)
        else {
            return Err(Error::new(Code::GitFailed, "the lane has no pull request"));
        };
        let Some(FoundMerge { merged, before, has_pin }) = found else {
            let (target, commit, pushed, pin) =
                (lane.target.clone(), commit.clone(), pushed.clone(), lane.change.pin.clone());
            let find = Job::FindMerge(FindMergeRequest { target, commit, pushed, pin });
            return if self.is_pause_over(lane) { self.run(lane, find) } else { Ok(()) };
        };
        let recipe = lane.settings.recipe();
        if merged.rev.tree != pushed.tree && !recipe.checks.is_empty() {
            let Some(finding) = self.consult(lane, &Check::on_tip(merged, &recipe, Failures::Any))? else {
                return Ok(());
            };
            let place = format!("on {} at {}, as the forge has merged it,", lane.target.name(), short_id(commit));
            match finding.checked()?.failure {
                None => self.record(id, format!("{place} the check passed"))?,
                Some(failure) => {
                    let summary = format!("{place} {}", failure.summary());
                    self.record_with(id, &summary, failure.transcript())?;
                    self.post(id, request.number, wording::merge_fails(&summary, &failure))?;
                    let text = format!("lane {}: {summary}: {}", lane.name, request.url);
                    self.step.effects.push(Effect::Notify {
                        name: lane.name.clone(),
                        env: self.env(id),
                        event: "broken",
                        text,
                    });
                    self.edit(id).team.proposal.merge_failure = Some(summary);
                }
            }
        }
        if !has_pin {
            self.warn(
                id,
                format!("warning: the merge lacks some of the lane's latest work, which stays on {}", lane.branch()),
            );
            self.edit(id).team.proposal.has_unmerged_work = true;
        }
        self.landed(lane, Some(before.clone()), commit.clone())
    }
}
