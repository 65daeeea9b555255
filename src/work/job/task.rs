//! What a job can be asked to do, and what it answers. These shapes are stored: add, with a default, and never rename.

use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::lane_task::{FolderSetUp, LaneTask};
use crate::api::wire::{GateRequest, Worktree};
use crate::base::error::{Context, Result};
use crate::work::git::Checkout;
use crate::work::review::Brief;

/// What a job is to do. It has no connection with the tasks that agents are given. Each variant names its [`Product`],
/// if it has one.
#[derive(Clone, Serialize, Deserialize)]
pub enum Task {
    /// Gives a [`Plan`]. If no session has the name, it fails where the planned folder or branch exists.
    Plan {
        name: String,
        cwd: PathBuf,
        base: Option<String>,
        is_name_free: bool,
        #[serde(default)]
        original: Option<Original>,
    },
    /// Makes the planned worktree, and runs the `setup` command in it.
    Build {
        plan: Plan,
        setup: Option<String>,
        #[serde(default)]
        for_lane: Option<FolderSetUp>,
    },
    /// Deletes worktrees or snapshots that no agent has worked in, however much of them has been made.
    TakeBack(Vec<Worktree>),
    /// Gives `Vec<Vec<String>>`: for each worktree, the work that is found nowhere else.
    Inspect(Vec<Worktree>),
    /// The same, but from now on the ignored files that agents have written count as such work.
    InspectWithIgnored(Vec<Worktree>),
    /// Removes a session's worktree. Gives `Vec<String>`: the branches that are kept for their commits.
    Dismantle(Worktree),
    /// Gives a [`Question`](crate::work::review::Question).
    Frame(GateRequest),
    TakeSnapshots {
        brief: Brief,
        snapshots: Vec<Worktree>,
    },
    /// Gives a `String`: the commits and the changed files of the work in a directory.
    Survey {
        cwd: PathBuf,
        worktree: Option<Worktree>,
    },
    Lane(Box<LaneTask>),
}

impl Task {
    /// Whether it can be run again after it was killed half way. A `--setup` command never runs twice.
    pub fn is_repeatable(&self) -> bool {
        !matches!(self, Self::Build { .. })
    }

    /// What it does, as the end of "cannot …".
    pub fn purpose(&self) -> &'static str {
        match self {
            Self::Plan { .. } | Self::Build { .. } => "make the worktree",
            Self::TakeBack(_) | Self::Dismantle(_) => "remove the worktree",
            Self::Inspect(_) | Self::InspectWithIgnored(_) => "look for unsaved work",
            Self::Frame(_) | Self::TakeSnapshots { .. } => "prepare the review",
            Self::Survey { .. } => "survey the work so far",
            Self::Lane(task) => task.purpose(),
        }
    }
}

/// A worktree that is about to be made.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub source: Checkout,
    pub worktree: Worktree,
    /// Where in it the agent will work.
    pub cwd: PathBuf,
    /// The tree of the files that it is to have, where they are not those of its commit.
    #[serde(default)]
    pub files: Option<String>,
}

/// The session that a worktree is being made for a fork of.
#[derive(Clone, Serialize, Deserialize)]
pub struct Original {
    pub worktree: Option<Worktree>,
}

/// A line that a job prints.
#[derive(Serialize, Deserialize)]
pub enum Said {
    /// A line for the person.
    Output(String),
    /// Its last line.
    Result(Result<Product>),
}

/// What a task that succeeded gives.
#[derive(Clone, Serialize, Deserialize)]
pub struct Product(pub serde_json::Value);

impl Product {
    pub fn read<T: DeserializeOwned>(self) -> Result<T> {
        serde_json::from_value(self.0).context("understand a job's result")
    }
}
