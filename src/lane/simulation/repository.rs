//! A model of git and of the check. A commit is a set of changes, and the flaws of those decide what passes.

use std::collections::{BTreeMap, BTreeSet};

use crate::error::{Code, Error};
use crate::job::lane_task::{Candidate, CheckFailure, Checked, Merged, Moving, Pin, Pinning, Trial};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    None,
    /// It fails the check.
    Broken,
    /// Each passes alone, and the two fail together.
    Left,
    Right,
    /// It conflicts with any other such change that it was not made on top of.
    Conflicting,
}

/// How an errand goes, where the model leaves that open.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Luck {
    Good,
    /// A check fails for no reason, or something is in the way of the target.
    Bad,
    /// The job fails.
    Lost,
}

/// Each change has its number, and the name of whoever made it.
type Content = BTreeSet<(usize, String, Flaw)>;

#[derive(Default)]
struct Branch {
    head: usize,
    fork: usize,
    files: Content,
}

pub struct Repository {
    commits: Vec<Content>,
    pub tip: usize,
    branches: BTreeMap<String, Branch>,
    changes: usize,
    /// From now on no change has a flaw.
    is_mended: bool,
    /// The merges that have passed, and whether a check was run for that.
    passed: BTreeMap<usize, bool>,
    /// The lanes that the target has moved for, in order, each with its commit.
    pub landed: Vec<(String, String)>,
}

fn failure() -> CheckFailure {
    CheckFailure { command: "check".into(), ending: "failed".into(), output: String::new(), could_not_start: false }
}

impl Repository {
    pub fn new() -> Self {
        let commits = vec![Content::new()];
        Self {
            commits,
            tip: 0,
            branches: BTreeMap::new(),
            changes: 0,
            is_mended: false,
            passed: BTreeMap::new(),
            landed: Vec::new(),
        }
    }

    fn add_commit(&mut self, content: Content) -> usize {
        self.commits.push(content);
        self.commits.len() - 1
    }

    fn has(&self, content: &Content, flaw: Flaw) -> bool {
        !self.is_mended && content.iter().any(|(.., own)| *own == flaw)
    }

    fn passes(&self, commit: usize) -> bool {
        let has = |flaw| self.has(&self.commits[commit], flaw);
        !(has(Flaw::Broken) || (has(Flaw::Left) && has(Flaw::Right)))
    }

    pub fn mend(&mut self) {
        self.is_mended = true;
    }

    pub fn push(&mut self, flaw: Flaw) {
        self.changes += 1;
        let mut content = self.commits[self.tip].clone();
        // A push takes the last one's flaw away, so that the target is seldom broken for long.
        content.retain(|(_, author, own)| author != "outside" || *own == Flaw::None);
        content.insert((self.changes, "outside".into(), flaw));
        self.tip = self.add_commit(content);
    }

    pub fn start_branch(&mut self, lane: &str) {
        let files = self.commits[self.tip].clone();
        self.branches.insert(lane.into(), Branch { head: self.tip, fork: self.tip, files });
        self.edit(lane, Flaw::None);
    }

    /// The new change takes the place of the lane's last.
    pub fn edit(&mut self, lane: &str, flaw: Flaw) {
        self.changes += 1;
        if let Some(branch) = self.branches.get_mut(lane) {
            branch.files.retain(|(_, author, _)| author != lane);
            branch.files.insert((self.changes, lane.into(), flaw));
        }
    }

    pub fn commit(&mut self, lane: &str) {
        let Some(branch) = self.branches.get(lane) else { return };
        if branch.files != self.commits[branch.head] {
            let head = self.add_commit(branch.files.clone());
            self.branches.get_mut(lane).unwrap().head = head;
        }
    }

    pub fn pin(&mut self, lane: &str) -> Pinning {
        self.commit(lane);
        let Branch { head, fork, files } = &self.branches[lane];
        Pinning::Pinned(Pin { commit: head.to_string(), tree: format!("{files:?}"), fork: fork.to_string() })
    }

    pub fn check(&self, lane: &str, commit: &str, luck: Luck) -> Checked {
        let passes = self.passes(commit.parse().unwrap()) && luck == Luck::Good;
        let has_moved_head = self.branches[lane].head.to_string() != commit;
        Checked { failure: if passes { None } else { Some(failure()) }, has_moved_head }
    }

    /// Gives the content of the merge, and whether it has conflicts.
    fn merge(&self, onto: usize, content: &Content, fork: usize) -> (Content, bool) {
        let since_fork = |side: &Content| -> Content { side.difference(&self.commits[fork]).cloned().collect() };
        let (ours, theirs) = (since_fork(content), since_fork(&self.commits[onto]));
        let has_conflict = self.has(&ours, Flaw::Conflicting) && self.has(&theirs, Flaw::Conflicting);
        (self.commits[onto].union(&ours).cloned().collect(), has_conflict)
    }

    fn is_current(&self, candidate: &Candidate) -> bool {
        self.branches[lane_of(candidate)].head.to_string() == candidate.pin.commit
    }

    pub fn try_merging(&mut self, candidates: &[Candidate], has_check: bool, luck: Luck) -> Trial {
        let (base, mut head) = (self.tip, self.tip);
        let mut merged = Vec::new();
        for candidate in candidates {
            let [commit, fork] = [&candidate.pin.commit, &candidate.pin.fork].map(|id| id.parse::<usize>().unwrap());
            merged.push(match self.merge(head, &self.commits[commit], fork) {
                _ if !self.is_current(candidate) => Merged::Stale,
                (_, true) if head == base => Merged::ConflictsWithTarget,
                (_, true) => Merged::MustWait,
                (content, false) => {
                    head = self.add_commit(content);
                    Merged::Included
                }
            });
        }
        let passes = !has_check || (self.passes(head) && luck == Luck::Good);
        if passes {
            self.passed.insert(head, has_check);
        }
        Trial {
            base: base.to_string(),
            head: head.to_string(),
            merged,
            failure: if passes { None } else { Some(failure()) },
        }
    }

    /// `needs_check` says that one of the lanes has a check.
    pub fn advance(&mut self, from: &str, to: &str, candidates: &[Candidate], needs_check: bool, luck: Luck) -> Moving {
        let to: usize = to.parse().unwrap();
        let was_checked = *self.passed.get(&to).expect("the target is to move to a commit that has not passed");
        assert!(was_checked || !needs_check, "a lane with a check is to land without one");
        if self.tip.to_string() != from {
            return Moving::Outrun;
        }
        if let Some(index) = candidates.iter().position(|candidate| !self.is_current(candidate)) {
            return Moving::Stale(index);
        }
        if luck != Luck::Good {
            return Moving::Obstructed(Error::new(Code::TargetBusy, "a file is in the way"));
        }
        let authors =
            |content: &Content| -> BTreeSet<String> { content.iter().map(|(_, author, _)| author.clone()).collect() };
        let arriving = authors(&self.commits[to].difference(&self.commits[self.tip]).cloned().collect());
        assert_eq!(
            arriving,
            candidates.iter().map(|one| lane_of(one).into()).collect(),
            "other work lands with the lanes'"
        );
        self.tip = to;
        self.landed.extend(candidates.iter().map(|one| (lane_of(one).into(), one.pin.commit.clone())));
        Moving::Moved
    }

    pub fn catch_up(&mut self, lane: &str, pinned: &str) -> Option<Vec<String>> {
        let branch = &self.branches[lane];
        if branch.head.to_string() != pinned || branch.files != self.commits[branch.head] {
            return None;
        }
        let (files, has_conflict) = self.merge(self.tip, &branch.files, branch.fork);
        self.branches.insert(lane.into(), Branch { head: branch.head, fork: self.tip, files });
        Some(if has_conflict { vec!["file".into()] } else { Vec::new() })
    }
}

pub fn lane_of(candidate: &Candidate) -> &str {
    candidate.branch.trim_start_matches("lanemux/")
}
