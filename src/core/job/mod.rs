//! Jobs. A job is one slow step, such as a run of git or of a check, which runs in a process of its own.
//!
//! This folder says what each kind of job is given, and what it gives. `work/job` carries jobs out, and an operation
//! (`core/operation`) decides which one runs next. To add a kind, give it a type for its request and a row in the table
//! below. The compiler then asks for its arm in `work/job`.
//!
//! All of these shapes are stored: add fields with a default, and never rename.

mod check;
mod folder;
mod landing;
mod review;
mod target;
mod worktree;

use serde::{Deserialize, Serialize};

use crate::base::error::{Context, Error, Result};
pub use check::*;
pub use folder::*;
pub use landing::*;
pub use review::*;
pub use target::*;
pub use worktree::*;

/// Ties a job's request to the type of its result.
pub trait JobKind {
    type Result: Serialize;

    /// Gives `None` for the result of another kind of job.
    fn result_in(result: JobResult) -> Option<Self::Result>;
}

/// What may be done to a job half way.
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

        $(impl JobKind for $request {
            type Result = $result;

            fn result_in(result: JobResult) -> Option<$result> {
                if let JobResult::$name(own) = result { Some(own) } else { None }
            }
        })*

        impl Job {
            /// Reads the result that this job's process has printed.
            pub fn read_result(&self, json: serde_json::Value) -> Result<JobResult> {
                match self {
                    $(Self::$name(_) => serde_json::from_value(json).map(JobResult::$name),)*
                }
                .context("understand a job's result")
            }

            /// What it does, as the end of "cannot …".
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
    TakeBack(TakeBack) -> (), MustFinish, "remove the worktree";
    /// Lists, for each worktree, the work that is found nowhere else.
    Inspect(Inspect) -> Vec<Vec<String>>, Stoppable, "look for unsaved work";
    /// Does the same, and makes the ignored files that agents have written count as such work from then on.
    InspectWithIgnored(InspectWithIgnored) -> Vec<Vec<String>>, Stoppable, "look for unsaved work";
    /// Removes a session's worktree. Gives the branches that are kept for their commits.
    Dismantle(Dismantle) -> Vec<String>, MustFinish, "remove the worktree";
    /// Describes the commits and the changed files in a directory, for a handoff.
    Survey(SurveyRequest) -> String, Stoppable, "survey the work so far";

    Frame(Frame) -> Question, Stoppable, "prepare the review";
    TakeSnapshots(SnapshotRequest) -> (), Stoppable, "prepare the review";

    FindTarget(TargetRequest) -> FoundTarget, Stoppable, "prepare the lane's target";
    CreateTarget(CreateTarget) -> (), MustFinish, "prepare the lane's target";
    Look(Look) -> Tip, Stoppable, "look at the target";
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
    /// Says which file of the person's is in the way of this change, if any is.
    FindObstacle(FindObstacle) -> Option<Error>, Stoppable, "look at the target";
    /// Gives the target's checkouts the files of a move that the branch has made.
    Follow(FollowRequest) -> Landing, MustFinish, "move the target";
    Retire(RetireRequest) -> Retired, MustFinish, "remove the folder";
}

impl Job {
    pub fn is_repeatable(&self) -> bool {
        self.safety() != Safety::RunsOnce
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
        assert!(Job::Inspect(Inspect(Vec::new())).read_result(json!("text")).is_err());
    }
}
