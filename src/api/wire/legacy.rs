//! A request that only lanemux 0.1.0 sends. Its `lanemux mcp` may still be running under an agent.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{AnswerWhen, EnvSource, IfExists, Policy, Program, Workplace, Worktree};
use crate::base::time::Time;

/// That release makes a worktree in the client. It first asks, with `check`, whether the session would be allowed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NewSession {
    name: String,
    harness: Option<String>,
    argv: Vec<String>,
    pty: bool,
    review: bool,
    cwd: PathBuf,
    policy: Option<Policy>,
    settings: BTreeMap<String, String>,
    tags: BTreeMap<String, String>,
    text: Option<String>,
    worktree: Option<Worktree>,
    runs_setup: bool,
    single_use: bool,
    if_missing: bool,
    wait: bool,
    until: Option<Time>,
    inherit_env: bool,
    pub check: bool,
}

impl From<NewSession> for super::NewSession {
    fn from(old: NewSession) -> Self {
        let workplace = match old.worktree {
            None => Workplace::Directory,
            Some(snapshot) if old.single_use => Workplace::Snapshot(snapshot),
            Some(worktree) => Workplace::Worktree { worktree, ran_setup: old.runs_setup },
        };
        Self {
            name: old.name,
            program: Program::from_arguments(old.harness, old.argv, old.pty),
            is_review_box: old.review,
            cwd: old.cwd,
            workplace,
            policy: old.policy,
            settings: old.settings,
            tags: old.tags,
            text: old.text,
            if_exists: if old.if_missing { IfExists::Keep } else { IfExists::Fail },
            answer_when: if old.wait { AnswerWhen::Ready { deadline: old.until } } else { AnswerWhen::Created },
            env_source: if old.inherit_env { EnvSource::CallingSession } else { EnvSource::Client },
            ..Self::default()
        }
    }
}
