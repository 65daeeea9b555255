//! What has really happened, noted apart from the lanes' own state, so that the invariants need not believe that.

use std::collections::{BTreeMap, BTreeSet};

use super::repository::Kind;
use crate::api::wire::{ConcernCode, MessageId};
use crate::base::error::Code;
use crate::base::time::Time;
use crate::core::job::{CheckRequest, Checked, Combined, Job, JobResult, Pin, Stage};
use crate::core::operation::{Answer, Outcome};

pub struct AskedReview {
    pub reviewer: String,
    pub task: MessageId,
    pub tree: String,
    pub fork: String,
    pub background: String,
}

/// What one `land` of the person's has let through.
#[derive(Clone, Copy, PartialEq)]
pub enum Overruled {
    Hold,
    Flaws,
    Protection,
    Block,
    Concern(ConcernCode),
}

/// What has happened to one lane.
#[derive(Default)]
pub struct Story {
    /// What its first worker will write.
    pub first_draft: Option<Kind>,
    /// The place in `Repository::tips` of the target's tip when it was added.
    pub first_tip: usize,
    /// The last number that had been given when it was last retried.
    pub retried_at: u64,
    pub amendments: Vec<String>,
    /// How many of those came in time to hold back a landing.
    pub timely_amendments: usize,
    pub wants_review: bool,
    pub reviews: Vec<AskedReview>,
    pub overruled: Vec<(Pin, Overruled)>,
    /// Its last merge, and the place in `Repository::tips` of the target's tip at that time.
    pub last_merge: Option<(Combined, usize)>,
    /// The commits that the target has moved from and to for it.
    pub moved: Option<(String, String)>,
    pub was_found_on_target: bool,
    pub lost_moves: u32,
}

impl Story {
    pub fn has_landed(&self) -> bool {
        self.moved.is_some() || self.was_found_on_target
    }

    pub fn is_overruled(&self, pin: &Pin, what: Overruled) -> bool {
        self.overruled.iter().any(|(other, own)| other.tree == pin.tree && other.fork == pin.fork && *own == what)
    }
}

/// A tree, a set-up, and the checks that follow it.
pub type Subject = (String, Option<String>, Vec<String>);

#[derive(Default)]
pub struct Witness {
    pub stories: BTreeMap<String, Story>,
    /// The number of the latest job in which each has passed.
    pub passes: BTreeMap<Subject, u64>,
    /// When each has passed, for those which no retry or failure has put in doubt since.
    pub sure_passes: BTreeMap<Subject, Time>,
    /// The last number that had been given when any lane was last retried.
    retried_at: u64,
    /// The trees on which a hook has failed or has rewritten files, and those on which a set-up or a check has failed.
    pub hook_failures: BTreeSet<String>,
    pub check_failures: BTreeSet<String>,
}

pub fn subject_of(CheckRequest { rev, recipe, .. }: &CheckRequest) -> Subject {
    (rev.tree.clone(), recipe.setup.clone(), recipe.checks.clone())
}

impl Witness {
    pub fn story(&mut self, lane: &str) -> &mut Story {
        self.stories.get_mut(lane).unwrap()
    }

    pub fn retried(&mut self, lane: &str, last_number: u64) {
        (self.story(lane).retried_at, self.retried_at) = (last_number, last_number);
        self.sure_passes.clear();
    }

    pub fn job_ended(&mut self, number: u64, job: &Job, outcome: &Outcome, now: Time) {
        match (job, outcome) {
            (_, Err(error)) if error.code == Code::Cancelled => {}
            (Job::Land(request), Err(_)) => {
                self.story(request.candidate.worktree.path.to_str().unwrap()).lost_moves += 1
            }
            (Job::Check(request), Err(_)) => drop(self.sure_passes.remove(&subject_of(request))),
            (Job::Check(request), Ok(Answer::Job(JobResult::Check(checked)))) => {
                self.check_ended(number, subject_of(request), checked.clone(), now)
            }
            _ => {}
        }
    }

    fn check_ended(&mut self, number: u64, subject: Subject, checked: Checked, now: Time) {
        let (tree, setup, checks) = &subject;
        match checked.failure.map(|failure| failure.stage).or(checked.rewrite.map(|_| Stage::Hook)) {
            Some(Stage::Hook | Stage::Message) => drop(self.hook_failures.insert(tree.clone())),
            Some(Stage::SetUp | Stage::Check) => {
                self.check_failures.insert(tree.clone());
                self.sure_passes.remove(&subject);
            }
            // Each part has passed with the whole, which is how a landing's check is the new tip's baseline.
            None | Some(Stage::Teardown) => {
                for part in [&[], &checks[..]].into_iter().chain(checks.chunks(1)) {
                    let part = (tree.clone(), setup.clone(), part.to_vec());
                    let latest = self.passes.entry(part.clone()).or_default();
                    *latest = number.max(*latest);
                    if number > self.retried_at {
                        self.sure_passes.insert(part, now);
                    }
                }
            }
        }
    }
}
