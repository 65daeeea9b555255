//! Git, by way of the `git` program. It can be slow, so it runs in a job or in the command that asked, never in the hub.
//!
//! A directory alone decides which repository is meant, and no hook runs: lanemux may itself be running in one.

mod change;
mod checkout;
pub mod clone;
pub mod config;
mod entries;
mod filters;
mod folder;
pub mod include;
pub mod lane;
mod names;
mod output;
mod snapshot;
mod tips;
pub mod tree;
mod trust;
mod unsaved;
mod upstream;
mod work;
pub mod worktree;

use std::ffi::OsStr;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use crate::base::error::{Code, Context, Error, Result};
use crate::base::text;
use crate::work::runner::LOCATION_VARIABLES;
pub use change::Base;
pub use checkout::copy_index;
pub use folder::{erase, erase_unclaimed, remove_all, require_unlocked};
pub use output::{guard_output, note_ready};
pub use snapshot::{erase_snapshots, plan_snapshot, take_snapshot, unclaimed_snapshots};
pub use unsaved::unsaved;
pub use work::{Work, survey};

/// These would change what a diff shows.
const DISTORTING_VARIABLES: [&str; 4] =
    ["GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF", "GIT_ATTR_SOURCE", "GIT_LITERAL_PATHSPECS"];

/// From git 2.54 on, a hook may also be named in the configuration, where `core.hooksPath` does not stop it. The events
/// are those that the commands used here can raise.
const SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "hook.pre-auto-gc.enabled=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "color.ui=never",
];

/// Whether this is one of the settings that lanemux gives every run of git.
fn is_override(key: &str, value: &str) -> bool {
    SETTINGS.iter().any(|own| own.eq_ignore_ascii_case(&format!("{key}={value}")))
}

/// One run of `git`.
struct Git {
    command: Command,
    verb: String,
}

fn git(directory: &Path, arguments: &[&str]) -> Git {
    git_with(directory, &[], arguments)
}

/// `settings` override the user's configuration.
///
/// `directory` is the top of a [`Checkout`], or its git directory. Git has accepted that repository already, so it is
/// not asked again under a path that the user's `safe.directory` and `safe.bareRepository` do not allow for.
fn git_with(directory: &Path, settings: &[&str], arguments: &[&str]) -> Git {
    let is_git_directory = directory.join("HEAD").is_file() && directory.join(".git").symlink_metadata().is_err();
    if is_git_directory {
        return git_if_trusted(directory, settings, arguments).env("GIT_DIR", directory);
    }
    let safe = format!("safe.directory={}", directory.display());
    git_if_trusted(directory, &[settings, &[&safe]].concat(), arguments)
}

/// Git finds the repository around `directory`, and refuses it wherever it would refuse the user.
fn git_if_trusted(directory: &Path, settings: &[&str], arguments: &[&str]) -> Git {
    let mut command = Command::new("git");
    command.arg("-C").arg(directory).stdin(Stdio::null());
    for setting in SETTINGS.iter().chain(settings) {
        command.args(["-c", setting]);
    }
    command.args(arguments);
    // Without these, `status` would rewrite the index, and a commit could be shown as something that it is not.
    command.env("GIT_OPTIONAL_LOCKS", "0").env("GIT_NO_REPLACE_OBJECTS", "1");
    for variable in LOCATION_VARIABLES.iter().chain(&DISTORTING_VARIABLES) {
        command.env_remove(variable);
    }
    Git { command, verb: arguments.iter().copied().find(|word| !word.starts_with('-')).unwrap_or_default().into() }
}

impl Git {
    fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(arguments);
        self
    }

    fn env(mut self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(variable, value);
        self
    }

    /// Gives it this as its input.
    fn feed(mut self, input: &[u8]) -> Result<Self> {
        let mut file = tempfile::tempfile().context("create a temporary file")?;
        file.write_all(input).and_then(|()| file.rewind()).context("write a temporary file")?;
        self.command.stdin(file);
        Ok(self)
    }

    /// Runs it, and then `next` on its output, which may be too large for memory.
    fn pipe_to(mut self, mut next: Self) -> Result<()> {
        let mut file = tempfile::tempfile().context("create a temporary file")?;
        self.command.stdout(file.try_clone().context("open a temporary file")?);
        self.run()?;
        file.rewind().context("read a temporary file")?;
        next.command.stdin(file);
        next.run()
    }

    fn output(&mut self) -> Result<Output> {
        let missing = |error| Error::new(Code::GitMissing, format!("cannot run git: {error}")).hint("put git on PATH");
        self.command.output().map_err(missing)
    }

    fn failure(&self, output: &Output) -> Error {
        let said = String::from_utf8_lossy(&output.stderr);
        let why = if said.trim().is_empty() { output.status.to_string() } else { said.trim().replace("fatal: ", "") };
        Error::new(Code::GitFailed, format!("git {}: {}", self.verb, text::tail(&why, 2048)))
    }

    fn bytes(mut self) -> Result<Vec<u8>> {
        let output = self.output()?;
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output)) }
    }

    fn run(self) -> Result<()> {
        self.bytes()?;
        Ok(())
    }

    fn text(self) -> Result<String> {
        self.bytes().map(|bytes| trimmed(&bytes))
    }

    fn lines(self) -> Result<Vec<String>> {
        Ok(self.text()?.lines().map(String::from).collect())
    }

    /// For a command that was given `-z`.
    fn paths(self) -> Result<Vec<PathBuf>> {
        Ok(split_paths(&self.bytes()?))
    }

    fn path(self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(OsStr::from_bytes(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
    }

    /// For a question that git answers with the status 1 when the answer is no.
    fn answer(mut self) -> Result<Option<String>> {
        let output = self.output()?;
        match output.status.code() {
            Some(0) => Ok(Some(trimmed(&output.stdout))),
            Some(1) => Ok(None),
            _ => Err(self.failure(&output)),
        }
    }
}

fn split_paths(listing: &[u8]) -> Vec<PathBuf> {
    let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}

fn is_ancestor(directory: &Path, ancestor: &str, commit: &str) -> Result<bool> {
    Ok(git(directory, &["merge-base", "--is-ancestor", ancestor, commit]).answer()?.is_some())
}

/// Paths as text, for a message or a prompt.
fn shown(paths: &[PathBuf]) -> Vec<String> {
    paths.iter().map(|path| path.to_string_lossy().into()).collect()
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').into()
}
