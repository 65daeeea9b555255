//! A model of a forge, and of the jobs that reach its branches. Its CI requires one run, and it merges whatever it is asked to.

use std::collections::BTreeMap;

use super::repository::{Kind, Repository, merge};
use super::world::LaneWorld;
use crate::api::wire::{PullRequest, RequestState};
use crate::base::error::{Code, Error, Result};
use crate::core::forge::{Approval, Call, Polled, Pull, PullState, Reply, Run, RunState, Words};
use crate::core::job::{
    Candidate, FindMergeRequest, FoundMerge, Landing, MergeIn, ProbeRequest, Probed, ProposeRequest, Pushed, Rev,
    Target, Theirs, Tip,
};

pub const TARGET: &str = "main";

/// Each lane's branch has the lane's name.
pub struct Branch {
    pub head: String,
    /// As lanemux has last pushed it.
    pub pushed: Pushed,
    /// The files that teammates have added.
    pub theirs: Vec<String>,
}

pub struct Request {
    pub branch: String,
    pub base: String,
    pub state: PullState,
    marker: String,
    pub demands: Vec<Words>,
    pub objectors: Vec<String>,
    pub approved: Vec<Approval>,
}

/// A request's number is its place in `requests`.
#[derive(Default)]
pub struct Forge {
    pub branches: BTreeMap<String, Branch>,
    pub requests: Vec<Request>,
    pub results: BTreeMap<String, RunState>,
}

impl Forge {
    pub fn tip_of(&self, repository: &Repository, branch: &str) -> Rev {
        self.branches.get(branch).map_or(repository.tip(), |branch| repository.rev(&branch.head))
    }

    pub fn open_numbers(&self) -> Vec<usize> {
        (0..self.requests.len()).filter(|number| self.requests[*number].state == PullState::Open).collect()
    }
}

impl LaneWorld {
    pub fn tip_of(&self, target: &Target) -> Rev {
        self.forge.tip_of(&self.repository, target.base())
    }

    fn pull(&self, number: u64) -> Pull {
        let request = &self.forge.requests[number as usize];
        let head = self.forge.branches[&request.branch].head.clone();
        let run = |state: &RunState| Run {
            name: "test".into(),
            state: *state,
            description: String::new(),
            url: String::new(),
            job: None,
            log: None,
        };
        let mut pull = Pull {
            state: request.state.clone(),
            base: request.base.clone(),
            base_tip: self.forge.tip_of(&self.repository, &request.base).commit,
            is_mergeable: true,
            runs: Vec::from_iter(self.forge.results.get(&head).map(run)),
            required: vec!["test".into()],
            demands: request.demands.clone(),
            head,
            ..Pull::default()
        };
        (pull.opinions.objectors, pull.opinions.approved) = (request.objectors.clone(), request.approved.clone());
        pull
    }

    /// A squash, which fails only for a conflict.
    pub fn merge_request(&mut self, number: usize) -> bool {
        let (request, repository) = (&mut self.forge.requests[number], &mut self.repository);
        let Branch { head, pushed, .. } = &self.forge.branches[&request.branch];
        let from = repository.tip().commit;
        let (files, conflicted) =
            merge(repository.files_of(&pushed.onto), repository.files_of(head), repository.files_of(&from));
        if !conflicted.is_empty() || request.base != TARGET || pushed.base != TARGET {
            return false;
        }
        let to = repository.commit_on_target(files).commit;
        request.state = PullState::Merged(to.clone());
        let story = self.witness.story(&request.branch);
        assert!(story.moved.replace((from, to)).is_none(), "{} is merged twice", request.branch);
        true
    }

    /// It does what the clerk does, so it looks first whether an earlier call has arrived.
    pub fn perform(&mut self, call: &Call) -> Result<Reply> {
        let standing = |world: &Self, number: &u64| Ok(Reply::Standing(Box::new(world.pull(*number))));
        match call {
            Call::Poll(query) => {
                let pulls = query.pulls.iter().map(|number| (*number, Ok(self.pull(*number)))).collect();
                Ok(Reply::Polled(Polled { pulls, ..Polled::default() }))
            }
            Call::Open(opening) => {
                let requests = &mut self.forge.requests;
                let is_it = |own: &Request| {
                    own.branch == opening.branch && (own.state == PullState::Open || own.marker == opening.marker)
                };
                if !requests.iter().any(is_it) && !opening.only_finds {
                    requests.push(Request {
                        branch: opening.branch.clone(),
                        base: opening.base.clone(),
                        state: PullState::Open,
                        marker: opening.marker.clone(),
                        demands: Vec::new(),
                        objectors: Vec::new(),
                        approved: Vec::new(),
                    });
                }
                Ok(Reply::Opened(requests.iter().rposition(is_it).map(|number| {
                    let request = PullRequest { number: number as u64, url: String::new(), state: RequestState::Open };
                    (request, requests[number].base.clone())
                })))
            }
            Call::Retarget { number, base } => {
                let request = &mut self.forge.requests[*number as usize];
                if request.state == PullState::Open {
                    request.base.clone_from(base);
                }
                standing(self, number)
            }
            Call::Merge(merging) => {
                let pull = self.pull(merging.number);
                if merging.still_holds_for(&pull) {
                    let name = self.forge.requests[merging.number as usize].branch.clone();
                    assert!(self.open_lane(&name).unwrap().settings.auto_merge, "{name} is merged unasked");
                    assert_eq!(self.forge.results.get(&pull.head), Some(&RunState::Passed), "{name} has not passed CI");
                    assert!(self.merge_request(merging.number as usize), "{name} cannot be merged");
                    self.require_pass(&name, &self.repository.tip().tree);
                }
                standing(self, &merging.number)
            }
            Call::ClosePull(number) => {
                let request = &mut self.forge.requests[*number as usize];
                if request.state == PullState::Open {
                    request.state = PullState::Closed;
                }
                standing(self, number)
            }
            Call::Describe { .. } | Call::Post(_) | Call::CloseIssue(_) => Ok(Reply::Done),
        }
    }

    fn require_pass(&self, name: &str, tree: &str) {
        let settings = &self.open_lane(name).unwrap().settings;
        for check in settings.checks() {
            let subject = (tree.to_owned(), settings.setup.clone(), vec![check.clone()]);
            assert!(
                self.witness.passes.contains_key(&subject),
                "{name} gives the forge a tree that has not passed the {check}"
            );
        }
    }

    pub fn teammate_pushes(&mut self, name: &str) {
        let branch = self.forge.branches.get_mut(name).unwrap();
        let mut files = self.repository.files_of(&branch.head).clone();
        let path = format!("{name} by teammate {}", self.sessions.serial());
        files.insert(path.clone(), self.repository.new_file(Kind::Sound));
        branch.head = self.repository.new_commit(files).commit;
        branch.theirs.push(path);
    }

    fn take_in(&mut self, Candidate { pin, .. }: &Candidate, known: &Pushed, head: &str) -> MergeIn {
        let repository = &mut self.repository;
        let base = known.shared.clone().unwrap_or(known.onto.clone());
        let (files, conflicted) =
            merge(repository.files_of(&base), repository.tree(&pin.tree), repository.files_of(head));
        let tip = if pin.fork == known.pin.fork { known.onto.clone() } else { pin.fork.clone() };
        let pushed = Pushed { head: head.into(), shared: Some(head.into()), ..known.clone() };
        let theirs = Some(Box::new(Theirs { base, pushed }));
        MergeIn { tip, before: pin.tree.clone(), merged: repository.new_commit(files).tree, conflicted, theirs }
    }

    pub fn propose(&mut self, request: &ProposeRequest, is_reachable: bool) -> Landing {
        let ProposeRequest { candidate, onto, delivery, .. } = request;
        let name = candidate.worktree.path.to_str().unwrap();
        if !is_reachable {
            return Landing::Busy(Error::new(Code::RemoteUnreachable, "it is down"));
        }
        if !self.repository.is_current(name, &candidate.pin.commit) {
            return Landing::Stale;
        }
        let mut head = None;
        if let Some(branch) = self.forge.branches.get(name) {
            // The job's own record has a push that the lane has not heard of. Later commits have higher numbers.
            let both = [&branch.pushed].into_iter().chain(&request.pushed);
            let order = |pushed: &&Pushed| (pushed.shared.is_none(), pushed.head.parse::<usize>().unwrap());
            let known = both.max_by_key(order).unwrap().clone();
            if known.lacks(&branch.head) {
                return Landing::Overtaken(self.take_in(candidate, &known, &branch.head.clone()));
            }
            head =
                (known.onto == *onto && self.repository.rev(&known.head).tree == delivery.tree).then_some(known.head);
        }
        if delivery.tree == delivery.onto {
            self.witness.story(name).was_found_on_target |= candidate.target.stacked_on.is_none();
            return Landing::AlreadyThere(onto.clone());
        }
        self.require_pass(name, &delivery.tree);
        let files = self.repository.tree(&delivery.tree).clone();
        let theirs = self.forge.branches.remove(name).map(|branch| branch.theirs).unwrap_or_default();
        assert!(theirs.iter().all(|path| files.contains_key(path)), "{name} overwrites a teammate's commit");
        let pushed = Pushed {
            branch: name.into(),
            head: head.unwrap_or_else(|| self.repository.new_commit(files).commit),
            base: candidate.target.base().into(),
            onto: onto.clone(),
            pin: candidate.pin.clone(),
            tree: delivery.tree.clone(),
            files: String::new(),
            shared: Some(candidate.pin.commit.clone()),
        };
        self.forge.branches.insert(name.into(), Branch { head: pushed.head.clone(), pushed: pushed.clone(), theirs });
        Landing::Pushed(Box::new(pushed))
    }

    pub fn probe(&mut self, ProbeRequest { candidate, pushed, head, .. }: &ProbeRequest) -> Probed {
        let (tip, present) = (self.tip_of(&candidate.target).commit, self.forge.branches[&pushed.branch].head.clone());
        match self.repository.merge_pin(&candidate.pin, &tip).1.is_empty() {
            _ if *head != pushed.head && present != pushed.head => {
                Probed::Overtaken(self.take_in(candidate, pushed, &present))
            }
            _ if tip == pushed.onto => Probed::UpToDate,
            true => Probed::Behind,
            false => Probed::Conflicting,
        }
    }

    pub fn find_merge(&self, FindMergeRequest { commit, pushed, pin, .. }: &FindMergeRequest) -> FoundMerge {
        FoundMerge {
            merged: Tip { rev: self.repository.rev(commit), included: String::new() },
            before: self.witness.stories[&pushed.branch].moved.clone().unwrap().0,
            has_pin: pin.as_ref().is_some_and(|pin| pin.is_same_change(&pushed.pin)),
        }
    }
}
