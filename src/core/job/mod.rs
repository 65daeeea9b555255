//! Jobs. A job is one slow step, such as a run of git or of a check, which runs in a process of its own.
//!
//! This folder says what each kind of job is given, and what it gives. `work/job` carries jobs out, and an operation
//! (`core/operation`) decides which one runs next. To add a kind, add a row to the table below. The compiler then asks
//! for its arm in `work/job`, and for what a lane does with its result, in `take_result` of `core/lane/advance.rs`.
//!
//! All of these shapes are stored: add fields with a default, and never rename.

mod check;
mod flakes;
mod folder;
mod landing;
mod proposal;
mod review;
mod target;
mod worktree;

use serde::{Deserialize, Serialize};

use crate::api::wire::{GateRequest, Worktree};
use crate::base::error::{Context, Error, Result};
pub use check::*;
pub use flakes::Runs;
pub use folder::*;
pub use landing::*;
pub use proposal::*;
pub use review::*;
pub use target::*;
pub use worktree::*;

/// Whether a running job may be stopped, and whether it is run again after it was killed.
#[derive(PartialEq)]
enum Safety {
    /// It may be stopped. If it is killed, it is run again.
    Stoppable,
    /// It is never stopped, since that would leave things half done. If it is killed, it is run again.
    MustFinish,
    /// It may be stopped, and is never run again.
    RunsOnce,
}

/// Each row is `Name(request) -> result, safety, "what it does";`.
macro_rules! jobs {
    ($($(#[$doc:meta])* $name:ident($request:ty) -> $result:ty, $safety:ident, $action:literal;)*) => {
        #[derive(Clone, Serialize, Deserialize)]
        pub enum Job {
            $($(#[$doc])* $name($request),)*
        }

        /// What a job that has succeeded gives, under the name of its kind.
        #[derive(Clone, Serialize, Deserialize)]
        pub enum JobResult {
            $($name($result),)*
        }

        impl JobResult {
            /// The bare value, which is what a job's process prints.
            pub fn into_json(self) -> Result<serde_json::Value> {
                match self {
                    $(Self::$name(value) => serde_json::to_value(value),)*
                }
                .context("write the job's result")
            }
        }

        impl Job {
            /// Reads the result that this job's process has printed.
            pub fn read_result(&self, json: serde_json::Value) -> Result<JobResult> {
                match self {
                    $(Self::$name(_) => serde_json::from_value(json).map(JobResult::$name),)*
                }
                .context("understand a job's result")
            }

            /// What the job does, worded to follow "cannot".
            pub fn action(&self) -> &'static str {
                match self {
                    $(Self::$name(_) => $action,)*
                }
            }

            fn safety(&self) -> Safety {
                match self {
                    $(Self::$name(_) => Safety::$safety,)*
                }
            }
        }
    };
}

jobs! {
    Plan(PlanRequest) -> Plan, Stoppable, "make the worktree";
    /// Makes the planned worktree, and runs the `setup` command in it.
    Build(BuildRequest) -> (), RunsOnce, "make the worktree";
    /// Deletes worktrees or snapshots that no agent has worked in, however much of them has been made.
    TakeBack(Vec<Worktree>) -> (), MustFinish, "remove the worktree";
    /// Lists, for each worktree, the work that is found nowhere else.
    Inspect(Vec<Worktree>) -> Vec<Vec<String>>, Stoppable, "look for unsaved work";
    /// Like `Inspect`, and counts the ignored files that agents have written. It marks the worktree, so that every later
    /// `rm` counts them too.
    InspectWithIgnored(Vec<Worktree>) -> Vec<Vec<String>>, Stoppable, "look for unsaved work";
    /// Removes a session's worktree. Gives the branches that are kept for their commits.
    Dismantle(Worktree) -> Vec<String>, MustFinish, "remove the worktree";
    /// Describes the commits and the changed files in a directory, for a handoff.
    Survey(SurveyRequest) -> String, Stoppable, "survey the work so far";
    /// Brings the commits of a confined session to its branch in the person's repository.
    Export(Worktree) -> (), MustFinish, "update the session's branch";

    Frame(GateRequest) -> Question, Stoppable, "prepare the review";
    TakeSnapshots(SnapshotRequest) -> (), Stoppable, "prepare the review";

    FindTarget(TargetRequest) -> FoundTarget, Stoppable, "prepare the lane's target";
    VetForge(ForgeRequest) -> FoundForge, Stoppable, "ask the forge";
    CreateTarget(FoundTarget) -> (), MustFinish, "prepare the lane's target";
    Look(Target) -> Tip, Stoppable, "look at the target";
    /// Signs a commit that nothing refers to. Says whether git is set to sign.
    TrySigning(Target) -> bool, Stoppable, "try signing a commit";
    /// Undoes a change in a worker's folder, and commits nothing. Gives the paths that have conflicts.
    Revert(RevertRequest) -> Vec<String>, MustFinish, "undo the change";
    Pin(PinRequest) -> Pinning, MustFinish, "commit the worker's files";
    /// Gives `None` if the lane has a commit that came after its pin.
    Combine(CombineRequest) -> Option<Combined>, Stoppable, "merge the change";
    Check(CheckRequest) -> Checked, Stoppable, "run the check";
    /// Removes the checkout of a check that did not get to its end.
    ClearCheckout(ClearCheckout) -> (), MustFinish, "remove the folder";
    /// Gives `None` if the folder has work that came after the pin.
    CatchUp(CatchUpRequest) -> Option<CaughtUp>, MustFinish, "merge the target into the lane";
    /// Runs the set-up again in a worker's folder.
    SetUp(SetUpRequest) -> Option<CheckFailure>, Stoppable, "run the set-up";
    Land(LandRequest) -> Landing, MustFinish, "move the target";
    /// Pushes the change to the branch of its pull request.
    Propose(ProposeRequest) -> Landing, MustFinish, "push the change";
    Probe(ProbeRequest) -> Probed, Stoppable, "look at the pull request's branch";
    /// Fetches what a forge has merged. The error is that the remote cannot be reached.
    FindMerge(FindMergeRequest) -> Result<FoundMerge>, MustFinish, "fetch the merge";
    /// Says which file of the person's is in the way of this change, if any is.
    FindObstacle(Candidate) -> Option<Error>, Stoppable, "look at the target";
    /// Updates the files of the target's checkouts, after the branch has moved without them.
    Follow(FollowRequest) -> Landing, MustFinish, "move the target";
    /// Also says how the teardown has failed, if it has.
    Retire(RetireRequest) -> (Retired, Option<CheckFailure>), MustFinish, "remove the folder";
}

impl Job {
    pub fn is_repeatable(&self) -> bool {
        self.safety() != Safety::RunsOnce
    }

    /// Git may need the forge's token for that. None of these jobs runs a command of the lane's.
    pub fn reaches_remote(&self) -> bool {
        use Job::*;
        matches!(self, Look(_) | Combine(_) | Land(_) | Propose(_) | Probe(_) | FindMerge(_))
    }

    pub fn can_be_abandoned(&self) -> bool {
        self.safety() != Safety::MustFinish
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_job_and_its_result_are_read_as_0_2_0_wrote_them() {
        let survey: Job = from_value(json!({ "Survey": { "cwd": "/project", "worktree": null } })).unwrap();
        assert!(matches!(survey.read_result(json!("Branch: main")), Ok(JobResult::Survey(_))));
        let inspect: Job = from_value(json!({ "Inspect": [] })).unwrap();
        assert!(matches!(inspect.read_result(json!([["untracked a"]])), Ok(JobResult::Inspect(_))));
        let take_back: Job = from_value(json!({ "TakeBack": [] })).unwrap();
        assert!(take_back.read_result(json!(null)).is_ok());
    }

    #[test]
    fn a_result_of_the_wrong_type_is_an_error() {
        assert!(Job::Inspect(Vec::new()).read_result(json!("text")).is_err());
    }
}
