//! The read-only views of lanes, with the reason why each is waiting.

use std::collections::BTreeSet;
use std::path::Path;
use std::rc::Rc;

use super::phase::Phase;
use super::{Lane, Lanes};
use crate::api::wire::{AskTimeout, LaneDetails, LaneId, LaneRecord, LaneView, SessionId};
use crate::base::error::{Code, Error};
use crate::core::session::{Caller, Core, Session};

impl Lanes {
    #[cfg(test)]
    pub fn open(&self) -> impl Iterator<Item = &Rc<Lane>> {
        self.open.values()
    }

    pub fn get(&self, id: LaneId) -> Option<&Rc<Lane>> {
        self.open.get(&id)
    }

    pub fn view(&self, lane: &Lane, core: &Core) -> LaneView {
        // Many lanes may end at once, and what others wait for changes nothing about such a lane.
        self.view_given(lane, core, &if lane.has_ended() { BTreeSet::new() } else { self.halted(core) })
    }

    pub fn views<'a>(&self, lanes: impl IntoIterator<Item = &'a Rc<Lane>>, core: &Core) -> Vec<LaneView> {
        let halted = self.halted(core);
        lanes.into_iter().map(|lane| self.view_given(lane, core, &halted)).collect()
    }

    pub fn details(&self, lane: &Lane, core: &Core, ticket: String, history: Vec<LaneRecord>) -> LaneDetails {
        LaneDetails {
            lane: self.view(lane, core),
            ticket,
            checks: lane.settings.checks(),
            reviewers: lane.settings.reviewers.clone(),
            history,
            worktree: lane.worker_in(core).and_then(|worker| worker.spec.worktree.clone()),
            change: lane.ends_of_change(),
            warnings: lane.warnings.clone(),
        }
    }

    /// Whether any lane can get on without the person, now or after a wait.
    pub fn are_at_work(&self, core: &Core) -> bool {
        let halted = self.halted(core);
        self.open
            .values()
            .any(|lane| !halted.contains(&lane.id) || matches!(lane.phase, Phase::Stuck { watch: Some(_), .. }))
    }

    pub fn worked_on_by(&self, worker: SessionId) -> Option<&Rc<Lane>> {
        self.open.values().find(|lane| lane.worker.id == Some(worker))
    }

    /// The lane with a forge that this session works for: as its worker, as one that the worker has started, or as a reviewer.
    pub fn served_by(&self, core: &Core, id: SessionId) -> Option<&Rc<Lane>> {
        let mut with_forge = self.open.values().filter(|lane| lane.settings.forge.is_some());
        with_forge.find(|lane| lane.review.reviewers.contains(&id) || lane.is_worked_on_by(core, Caller::Agent(id)))
    }

    /// The lane whose worker's folder has this directory in it.
    pub fn around(&self, directory: &Path) -> Option<&Rc<Lane>> {
        self.open.values().find(|lane| {
            lane.worker.worktree.as_ref().is_some_and(|own| own.is_clone && directory.starts_with(&own.path))
        })
    }

    fn view_given(&self, lane: &Lane, core: &Core, halted: &BTreeSet<LaneId>) -> LaneView {
        LaneView {
            name: lane.name.clone(),
            host: None,
            title: lane.ticket.title.clone(),
            stage: lane.stage(),
            after: lane.ticket.after.iter().map(|(_, name)| name.clone()).collect(),
            into: lane.target.branch.clone(),
            remote: lane.target.remote.clone(),
            branch: lane.branch(),
            pull_request: lane.team.proposal.request.clone(),
            issue: lane.team.issue.as_ref().map(|issue| issue.link.clone()),
            rounds: lane.rounds.used,
            priority: lane.settings.priority,
            verdict: lane.review.verdict,
            verdicts: lane.review.verdicts.clone(),
            concerns: lane.concerns(),
            left_out: lane.worker.left_out.clone(),
            commit: lane.landing.commit.clone(),
            flaky: lane.last_flake.is_some(),
            reverted_by: lane.landing.reverted_by.clone(),
            reason: self.reason(lane, core, halted),
            needs_person: halted.contains(&lane.id) && !matches!(lane.phase, Phase::Cancelled),
            sandbox: lane.settings.is_confined(),
            usage: lane.present_usage(core),
            tags: lane.settings.worker.tags.clone(),
            created_at: lane.created_at,
            updated_at: lane.updated_at,
        }
    }

    /// The lanes that cannot land until the person acts, and the lanes that wait for those.
    fn halted(&self, core: &Core) -> BTreeSet<LaneId> {
        let waits_for_ever = |session: &&Session| {
            let has_no_timeout = session.rules.ask_timeout == AskTimeout::Never;
            session.process.requests().any(|request| !request.answerable || has_no_timeout)
        };
        let mut halted = BTreeSet::new();
        loop {
            let known = halted.len();
            for lane in self.open.values().filter(|lane| lane.landing.commit.is_none()) {
                let is_kept_back = lane.needs_room()
                    && (self.is_paused_by_person() || self.blockers(lane).any(|other| halted.contains(&other.id)));
                let is_for_people = match lane.phase {
                    Phase::Opening => self.trouble_of(lane.id).is_some_and(|trouble| trouble.code == Code::ForgeDenied),
                    Phase::Proposed => self.is_left_to_people(lane, &halted),
                    _ => lane.is_at_rest(),
                };
                if is_for_people || is_kept_back || sessions_at_work(lane, core).iter().any(waits_for_ever) {
                    halted.insert(lane.id);
                }
            }
            if halted.len() == known {
                return halted;
            }
        }
    }

    /// A lane that this lane's worker has added, and that needs neither the person nor this lane to go on.
    pub(super) fn inner_lane_under_way(&self, lane: &Lane, core: &Core) -> Option<&Rc<Lane>> {
        let worker = lane.worker.id?;
        let mut inner = self.open.values().filter(|other| other.ticket.creator == Some(worker)).peekable();
        inner.peek()?;
        let halted = self.halted(core);
        inner.find(|other| !other.is_at_rest() && !halted.contains(&other.id) && !self.waits_for(other.id, lane.id))
    }

    /// What keeps this lane from moving its target. An obstacle to the first lane of a queue blocks the whole queue.
    fn obstacle_for<'a>(&'a self, lane: &'a Lane) -> Option<&'a Error> {
        let holds_it_up =
            |other: &&Rc<Lane>| matches!(other.phase, Phase::Queued { .. }) && other.shares_queue_with(lane);
        let pause =
            lane.phase.pause().or_else(|| self.open.values().filter(holds_it_up).find_map(|other| other.phase.pause()));
        pause.map(|pause| &pause.obstacle)
    }

    fn reason(&self, lane: &Lane, core: &Core, halted: &BTreeSet<LaneId>) -> Option<Error> {
        let no_room = |what: &str, key: &str, most: usize| {
            Some(Error::new(Code::LaneNoRoom, format!("it waits for one of the {what} to end ({key} is {most})")))
        };
        match &lane.phase {
            Phase::Stuck { reason, .. } => Some(reason.clone()),
            _ if self.recovery.awaits(lane.id) => {
                Some(Error::new(Code::EnvWaiting, "the machine has restarted, and it waits for env_command"))
            }
            _ if lane.needs_room() && self.is_paused_by_person() => self.pause_view().reason,
            _ if lane.needs_room() => match self.blockers(lane).max_by_key(|other| halted.contains(&other.id)) {
                Some(other) => Some(waits_for(lane, other, halted.contains(&other.id))),
                None => self.pause_view().reason.or_else(|| no_room("lanes at work", "max_lanes", self.room.lanes)),
            },
            Phase::Working { .. } if lane.worker_in(core).is_some_and(waits_for_place) => {
                no_room("lanes at work", "max_lanes", self.room.lanes)
            }
            Phase::Ready if lane.landing.was_sent_to_land => {
                let why = "it has a new commit or a new concern since `land`, and waits for another";
                let hint = format!("lanemux lane show {0}; lanemux land {0}", lane.name);
                Some(Error::new(Code::LaneChanged, why).hint(hint))
            }
            Phase::Queued { .. } | Phase::Aside(_) | Phase::Following { .. } | Phase::Merged { .. } => {
                self.obstacle_for(lane).cloned()
            }
            Phase::Proposed => self.standing(lane).into_reason(),
            Phase::Opening => self.trouble_of(lane.id).cloned(),
            Phase::Landed | Phase::Cancelled => self.trouble_of(lane.id).map(|trouble| Error {
                message: format!("the forge has yet to be told: {}", trouble.message),
                ..trouble.clone()
            }),
            Phase::Surveying | Phase::Pinning | Phase::Checking if self.without_room.contains(&lane.id) => {
                no_room("running checks", "max_checks", self.room.checks)
            }
            Phase::Surveying | Phase::Pinning if lane.operation.is_none() => {
                Some(Error::new(Code::LaneBaseline, format!("it waits for the baseline of {}", lane.target.branch)))
            }
            _ => sessions_at_work(lane, core).into_iter().find_map(delay_of),
        }
    }
}

fn sessions_at_work<'a>(lane: &Lane, core: &'a Core) -> Vec<&'a Session> {
    match &lane.phase {
        Phase::Working { .. } => Vec::from_iter(lane.worker_in(core)),
        Phase::Reviewing { reviews, .. } => {
            reviews.iter().filter_map(|review| core.session(review.session).ok()).collect()
        }
        _ => Vec::new(),
    }
}

fn waits_for_place(worker: &Session) -> bool {
    worker.process.lacks_place && worker.process.requests().next().is_none()
}

fn waits_for(lane: &Lane, other: &Lane, is_halted: bool) -> Error {
    let reason = Error::new(Code::LaneAfter, format!("it is after `{}`, which is {}", other.name, other.stage()));
    if !is_halted {
        return reason;
    }
    reason.hint(format!("see to `{}`, or go on without it: lanemux lane set {} --after ''", other.name, lane.name))
}

fn delay_of(session: &Session) -> Option<Error> {
    let name = session.name();
    if let Some(request) = session.process.requests().next() {
        let why = format!("`{name}` asks: {}", crate::base::text::clip(&request.action.title, 500));
        return Some(Error::new(Code::LaneRequest, why).hint(request.how_to_answer()));
    }
    let until = session.limit.until.map(|until| format!(", until {until}")).unwrap_or_default();
    Some(Error::new(Code::SessionWaiting, format!("{}{until}", session.waiting.as_ref()?)))
}
