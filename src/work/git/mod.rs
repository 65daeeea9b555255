//! Git, by way of the `git` program. It can be slow, so it runs in a job or in the command that asked, never in the hub.
//!
//! A directory alone decides which repository is meant, and no hook runs: lanemux may itself be running in one.
//! In the folder of a confined agent it runs only as part of an errand, in the sandbox. Anything else is refused there.

mod change;
mod checkout;
pub mod clone;
pub mod config;
pub mod entries;
pub mod errands;
pub mod export;
mod filters;
mod folder;
pub mod include;
pub mod lane;
mod names;
mod output;
mod snapshot;
mod store;
mod tips;
mod trust;
mod unsaved;
mod upstream;
mod work;
pub mod worktree;

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Output, Stdio};
use std::time::Duration;

use crate::base::error::{Code, Context, Error, Result};
use crate::base::text;
use crate::work::runner::{self, Ending, Invocation, LOCATION_VARIABLES, Runner};
use crate::work::sandbox::Enclosure;
pub use change::{Base, patches};
pub use checkout::copy_index;
pub use folder::{erase, erase_unclaimed, require_unlocked};
pub use output::{guard_output, note_ready};
pub use snapshot::{erase_snapshots, plan_snapshot, take_snapshot, unclaimed_snapshots};
pub use unsaved::unsaved;
pub use work::{DiffStyle, Work, diff, survey};

/// These would change what a diff shows.
const DISTORTING_VARIABLES: [&str; 4] =
    ["GIT_DIFF_OPTS", "GIT_EXTERNAL_DIFF", "GIT_ATTR_SOURCE", "GIT_LITERAL_PATHSPECS"];

/// From git 2.54 on, a hook may also be named in the configuration, where `core.hooksPath` does not stop it. The events
/// are those that the commands used here can raise.
const SETTINGS: [&str; 9] = [
    "core.hooksPath=/dev/null",
    "hook.reference-transaction.enabled=false",
    "hook.post-index-change.enabled=false",
    "hook.post-checkout.enabled=false",
    "hook.pre-auto-gc.enabled=false",
    "core.fsmonitor=false",
    "core.quotePath=false",
    "core.safecrlf=false",
    "color.ui=never",
];

/// Git writes many files with one process for each core.
const IN_PARALLEL: &str = "checkout.workers=0";

/// One run of `git`.
struct Git {
    invocation: Invocation,
    directory: PathBuf,
    input: Vec<u8>,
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
    let mut argv = vec!["git".as_ref(), "-C".as_ref(), directory.as_os_str()];
    argv.extend(SETTINGS.iter().chain(settings).flat_map(|setting| ["-c", setting]).map(OsStr::new));
    // Without these, `status` would rewrite the index, and a commit could be shown as something that it is not.
    let invocation = Invocation::new(argv).set("GIT_OPTIONAL_LOCKS", "0").set("GIT_NO_REPLACE_OBJECTS", "1");
    let invocation = LOCATION_VARIABLES.iter().chain(&DISTORTING_VARIABLES).fold(invocation, Invocation::unset);
    let verb = arguments.iter().copied().find(|word| !word.starts_with('-')).unwrap_or_default().into();
    Git { invocation, directory: directory.into(), input: Vec::new(), verb }.args(arguments)
}

impl Git {
    fn args(mut self, arguments: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.invocation.argv.extend(arguments.into_iter().map(|word| word.as_ref().into()));
        self
    }

    fn env(self, variable: &str, value: impl AsRef<OsStr>) -> Self {
        Self { invocation: self.invocation.set(variable, value), ..self }
    }

    /// For a commit that never lands, and so needs no identity of the person's.
    fn by_lanemux(self) -> Self {
        let git = self.env("GIT_AUTHOR_NAME", "lanemux").env("GIT_AUTHOR_EMAIL", "lanemux@localhost");
        git.env("GIT_COMMITTER_NAME", "lanemux").env("GIT_COMMITTER_EMAIL", "lanemux@localhost")
    }

    fn feed(self, input: &[u8]) -> Self {
        Self { input: input.into(), ..self }
    }

    /// Gives these paths as the input. The arguments must ask for that, as `-z --stdin` does.
    fn feed_paths<'a>(self, paths: impl IntoIterator<Item = &'a PathBuf>) -> Self {
        Self { input: join_paths(paths), ..self }
    }

    /// For output that may be too large for memory.
    fn write_to(self, path: &Path) -> Result<()> {
        self.accept(self.output(File::create(path).context("open a temporary file")?.into())?).map(drop)
    }

    fn read_from(self, file: File) -> Result<()> {
        self.accept(self.output_from(file.into(), Stdio::piped())?).map(drop)
    }

    fn output(&self, stdout: Stdio) -> Result<Output> {
        if self.input.is_empty() {
            return self.output_from(Stdio::null(), stdout);
        }
        let mut file = tempfile::tempfile().context("create a temporary file")?;
        file.write_all(&self.input).and_then(|()| file.rewind()).context("write a temporary file")?;
        self.output_from(file.into(), stdout)
    }

    fn require_outside_enclosures(&self) -> Result<()> {
        if let Some(Enclosure { folder, .. }) = Enclosure::around(&self.directory) {
            let why =
                format!("{} is a confined agent's, so lanemux runs no git there outside the sandbox", folder.display());
            return Err(Error::not_permitted(why).hint("run this in your own checkout, on the session's branch"));
        }
        Ok(())
    }

    fn output_from(&self, stdin: Stdio, stdout: Stdio) -> Result<Output> {
        self.require_outside_enclosures()?;
        let missing = |error| Error::new(Code::GitMissing, format!("cannot run git: {error}")).hint("put git on PATH");
        self.invocation.command().stdin(stdin).stdout(stdout).output().map_err(missing)
    }

    /// Gives what git has printed, or its failure as an error.
    fn accept(&self, output: Output) -> Result<Vec<u8>> {
        if output.status.success() {
            return Ok(output.stdout);
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let why = if said.trim().is_empty() { output.status.to_string() } else { said.trim().replace("fatal: ", "") };
        Err(Error::new(Code::GitFailed, format!("git {}: {}", self.verb, text::tail(&why, 2048))))
    }

    fn bytes(self) -> Result<Vec<u8>> {
        self.accept(self.output(Stdio::piped())?)
    }

    fn run(self) -> Result<()> {
        self.bytes().map(drop)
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

    /// For a listing that was given `-z`, in which each entry is `N` words, a tab and a path.
    fn rows<const N: usize>(self) -> Result<Vec<([String; N], PathBuf)>> {
        let read = |line: &[u8]| {
            let tab = memchr::memchr(b'\t', line)?;
            let words = Vec::from_iter(str::from_utf8(&line[..tab]).ok()?.split(' ').map(String::from));
            Some((words.try_into().ok()?, OsStr::from_bytes(&line[tab + 1..]).into()))
        };
        Ok(self.bytes()?.split(|byte| *byte == 0).filter_map(read).collect())
    }

    fn path(self) -> Result<PathBuf> {
        let bytes = self.bytes()?;
        Ok(OsStr::from_bytes(bytes.strip_suffix(b"\n").unwrap_or(&bytes)).into())
    }

    /// For a command that may hang, or leave a helper such as a signing agent. Gives its ending and all that it has said.
    fn run_within(self, time: Duration) -> Result<(Ending, String)> {
        self.require_outside_enclosures()?;
        let (mut runner, mut output) = (Runner::default(), runner::Output::kept());
        let mut invocation = self.invocation.set("PWD", &self.directory);
        (invocation.folder, invocation.timeout) = (self.directory, Some(time));
        let ending = runner.run(&invocation, &mut output).context("run git")?;
        if ending.is_success() {
            // The helper serves the next command too.
            runner.leave_running();
        }
        Ok((ending, output.text()))
    }

    /// For a question that git answers with the status 1 when the answer is no.
    fn answer(self) -> Result<Option<String>> {
        let output = self.output(Stdio::piped())?;
        if output.status.code() == Some(1) { Ok(None) } else { self.accept(output).map(|bytes| Some(trimmed(&bytes))) }
    }
}

/// Makes the index and the files those of the last of `trees`, whatever edits they have.
fn check_out(folder: &Path, trees: &[&str]) -> Git {
    git_with(folder, &[IN_PARALLEL], &["read-tree", "--reset", "-u", "--no-recurse-submodules"]).args(trees)
}

fn join_paths<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<u8> {
    paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"].concat()).collect()
}

fn split_paths(listing: &[u8]) -> Vec<PathBuf> {
    let names = listing.split(|byte| *byte == 0).filter(|name| !name.is_empty());
    names.map(|name| OsStr::from_bytes(name).into()).collect()
}

/// The commit and the subject of each entry of a reflog, the latest first.
fn reflog(directory: &Path, name: &str) -> Result<Vec<(String, String)>> {
    let log =
        git(directory, &["log", "--walk-reflogs", "--no-show-signature", "--format=%H %gs", name, "--"]).text()?;
    Ok(log.lines().filter_map(|entry| entry.split_once(' ')).map(|(id, subject)| (id.into(), subject.into())).collect())
}

/// Paths as text, for a message or a prompt.
fn shown<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    paths.into_iter().map(|path| path.to_string_lossy().into()).collect()
}

fn trimmed(output: &[u8]) -> String {
    String::from_utf8_lossy(output).trim_end_matches('\n').into()
}
