//! What a proposed lane waits for.

use std::collections::BTreeSet;

use super::state::{Seen, TRIES};
use super::wording::names_of;
use crate::api::wire::LaneId;
use crate::base::error::{Code, Error};
use crate::base::text::clip;
use crate::core::forge::{Ci, Pull};
use crate::core::lane::{Lane, Lanes};

pub(in crate::core::lane) enum Standing {
    /// It gets on by itself.
    UnderWay(Error),
    /// It is to be merged, when it has its turn.
    Due,
    /// It waits for the pull request that it is stacked on.
    Stacked(Error),
    /// Only people can move it on.
    Resting(Option<Error>),
}

fn waiting(why: impl Into<String>) -> Error {
    Error::new(Code::PullWaiting, why)
}

impl Seen {
    /// Whether git has to be asked about what the forge shows.
    pub(super) fn needs_probe(&self, lane: &Lane) -> bool {
        let (Some((pull, _)), Some(pushed)) = (&self.pull, &lane.team.proposal.pushed) else { return false };
        let shown = [pull.head.clone(), pull.base_tip.clone()];
        let has_moved = shown != [&*pushed.head, &pushed.onto] && self.probed.as_ref() != Some(&shown);
        has_moved && pull.base == lane.target.base() && !pull.is_in_merge_queue
    }
}

impl Lane {
    fn obstacle_to_merging(&self, pull: &Pull) -> Option<Error> {
        let name = &self.name;
        Some(match &pull.opinions.objectors[..] {
            [first, ..] => waiting(format!("{first} has asked for changes, and has yet to approve")),
            _ if pull.is_draft => waiting("it is a draft"),
            _ if pull.lacks_approval => waiting("it waits for an approval"),
            _ if self.has_open_concern() => waiting("it has a concern, and waits for an approval")
                .hint(format!("approve it, or: lanemux land {name}")),
            _ => return None,
        })
    }
}

impl Lanes {
    pub(in crate::core::lane) fn trouble_of(&self, id: LaneId) -> Option<&Error> {
        self.seen.get(&id)?.trouble()
    }

    pub(in crate::core::lane) fn standing(&self, lane: &Lane) -> Standing {
        let (proposal, name) = (&lane.team.proposal, &lane.name);
        let under = self.lane_under(lane).map_or("another lane", |under| &under.name);
        let unseen = || Standing::UnderWay(Error::new(Code::ForgeWaiting, "it waits for the next look at the forge"));
        let for_person = |code, why: String| {
            Standing::Resting(Some(Error::new(code, why).hint(format!("see to it, or: lanemux lane retry {name}"))))
        };
        match self.trouble_of(lane.id) {
            Some(trouble) if matches!(trouble.code, Code::ForgeDenied | Code::ForgeRefused | Code::ForgeNotFound) => {
                return Standing::Resting(Some(trouble.clone()));
            }
            Some(trouble) => return Standing::UnderWay(trouble.clone()),
            None if proposal.is_folded => {
                return Standing::Stacked(waiting(format!("it goes on when `{under}` has landed")));
            }
            None if proposal.is_needless => return unseen(),
            None => {}
        }
        if let Some(by) = &proposal.unanswered {
            let hint =
                format!("say more with lanemux lane retry {name} ADVICE; without advice, that accepts it as it is");
            let why = format!("the worker has changed nothing after {by}'s words");
            return Standing::Resting(Some(Error::new(Code::LaneNoChange, why).hint(hint)));
        }
        let Some((seen @ Seen { pull: Some((pull, ci)), .. }, pushed)) =
            self.seen.get(&lane.id).zip(proposal.pushed.as_ref())
        else {
            return unseen();
        };
        let base = lane.target.base();
        let is_under_merged = self.lane_under(lane).is_some_and(|under| under.team.proposal.merged.is_some());
        if pull.base != base && proposal.base == base && !is_under_merged {
            return for_person(
                Code::ForgeRefused,
                format!("somebody has changed its base from {base} to {}", pull.base),
            );
        }
        if pull.base != base || pull.head != pushed.head || lane.operation.is_some() || seen.needs_probe(lane) {
            return unseen();
        }
        match ci {
            Ci::Pending(awaited) if awaited.is_empty() => {
                return Standing::UnderWay(Error::new(Code::CiPending, "it waits to see whether CI starts a run"));
            }
            Ci::Pending(awaited) => {
                return Standing::UnderWay(Error::new(
                    Code::CiPending,
                    format!("it waits for CI: {}", clip(&awaited.join(", "), 100)),
                ));
            }
            Ci::Failed(_) if self.may_blame_base(lane) => {
                return Standing::Stacked(waiting(format!("CI fails, and has yet to pass for `{under}`")));
            }
            Ci::Failed(runs) if proposal.failed_head.as_ref() == Some(&pull.head) => {
                let links = String::from_iter(runs.iter().take(1).map(|run| format!(" {}", run.url)));
                let why = format!("CI fails, and the worker has changed nothing: {}{links}", names_of(runs));
                let hint = format!("run CI again, or: lanemux lane retry {name} ADVICE");
                return Standing::Resting(Some(Error::new(Code::CiFailed, why.trim_end()).hint(hint)));
            }
            Ci::Failed(_) => return unseen(),
            Ci::Stalled(why) => return for_person(Code::CiStalled, why.clone()),
            Ci::Passed => {}
        }
        match (&seen.refusal, lane.obstacle_to_merging(pull)) {
            _ if lane.target.stacked_on.is_some() => Standing::Stacked(waiting(format!("it is stacked on `{under}`"))),
            _ if !lane.settings.auto_merge => Standing::Resting(None),
            _ if pull.is_in_merge_queue => {
                Standing::UnderWay(Error::new(Code::ForgeWaiting, "it is in the merge queue"))
            }
            (_, Some(obstacle)) => Standing::Resting(Some(obstacle)),
            _ if proposal.queued_head.as_ref() == Some(&pull.head) => {
                for_person(Code::ForgeRefused, "it has left the merge queue without being merged".into())
            }
            (Some(refusal), _) if refusal.times >= TRIES => {
                for_person(Code::ForgeRefused, format!("it cannot be merged: {}", refusal.why))
            }
            _ if proposal.has_turn && !seen.is_behind && seen.is_being_computed => {
                Standing::UnderWay(Error::new(Code::ForgeWaiting, "the forge has yet to find that it can be merged"))
            }
            _ => Standing::Due,
        }
    }

    /// Whether a proposed lane can get no further without people. `halted` are the lanes that are known not to.
    pub(in crate::core::lane) fn is_left_to_people(&self, lane: &Lane, halted: &BTreeSet<LaneId>) -> bool {
        match self.standing(lane) {
            Standing::UnderWay(_) | Standing::Due => false,
            Standing::Stacked(_) => self.unlanded(lane).any(|under| halted.contains(&under.id)),
            Standing::Resting(_) => true,
        }
    }
}

impl Standing {
    pub(in crate::core::lane) fn into_reason(self) -> Option<Error> {
        match self {
            Self::UnderWay(reason) | Self::Stacked(reason) => Some(reason),
            Self::Due => Some(Error::new(Code::ForgeWaiting, "it is about to be merged")),
            Self::Resting(reason) => reason,
        }
    }
}
