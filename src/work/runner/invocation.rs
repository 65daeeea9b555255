//! What to run. Agents, jobs, checks, hooks, set-ups, git and the `notify` command all start from this one description.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::api::wire::Env;
use crate::base::platform;

/// Git sets these for its hooks. They would point a command in any other worktree back at the caller's.
pub const LOCATION_VARIABLES: [&str; 6] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX"];

pub struct Invocation {
    pub argv: Vec<OsString>,
    /// If it is empty, the program starts where this process is.
    pub folder: PathBuf,
    /// If this is `None`, the program gets this process's environment.
    pub env: Option<Env>,
    /// Variables to set on top of that environment, in order. A name with no value is removed.
    changes: Vec<(OsString, Option<OsString>)>,
    pub timeout: Option<Duration>,
}

impl Invocation {
    pub fn new(argv: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        let argv = argv.into_iter().map(|word| word.as_ref().into()).collect();
        Self { argv, folder: PathBuf::new(), env: None, changes: Vec::new(), timeout: None }
    }

    /// A script as CI runs one: it ends at the first command that fails, also within a pipe.
    pub fn strict_shell(script: &str) -> Self {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        match std::env::split_paths(&folders).map(|folder| folder.join("bash")).find(|bash| bash.is_file()) {
            Some(bash) => {
                Self::new([bash.as_os_str()].into_iter().chain(["-eo", "pipefail", "-c", script].map(OsStr::new)))
            }
            None => Self::new(["/bin/sh", "-ec", script]),
        }
    }

    /// For a command that works on the checkout at `folder`, and on no other.
    pub fn within(mut self, folder: &Path, timeout: Option<Duration>) -> Self {
        self.changes.extend(LOCATION_VARIABLES.map(|name| (name.into(), None)));
        Self { folder: folder.into(), timeout, ..self }.set("PWD", folder)
    }

    pub fn set(mut self, name: impl AsRef<OsStr>, value: impl AsRef<OsStr>) -> Self {
        self.changes.push((name.as_ref().into(), Some(value.as_ref().into())));
        self
    }

    pub fn unset(mut self, name: impl AsRef<OsStr>) -> Self {
        self.changes.push((name.as_ref().into(), None));
        self
    }

    /// The command to spawn. The caller connects its streams, and enforces the timeout.
    pub fn command(&self) -> Command {
        let mut command = Command::new(self.argv.first().cloned().unwrap_or_default());
        command.args(self.argv.iter().skip(1));
        if !self.folder.as_os_str().is_empty() {
            command.current_dir(&self.folder);
        }
        if let Some(env) = &self.env {
            command.env_clear().envs(env.iter());
        }
        for (name, _) in std::env::vars_os().filter(|(name, _)| Env::is_withheld(name)) {
            command.env_remove(name);
        }
        for (name, value) in &self.changes {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(limits) = self.env.as_ref().and_then(Env::limits) {
            platform::apply_limits(&mut command, limits);
        }
        command
    }
}
