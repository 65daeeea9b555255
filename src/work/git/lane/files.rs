//! Replacing the files and the index of one of the person's checkouts, in a way that can be undone.
//!
//! The index stays locked throughout. Each new file is written elsewhere and then renamed into place, so a file is always
//! wholly old or wholly new, and putting the old ones back needs no space. A journal lets the next job do that too.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::obstacles::{Obstacle, Plan, Stamp, Way, in_the_way, stamp_at};
use crate::base::error::{Code, Context, Error, Result};
use crate::core::job::Checkout;
use crate::work::git::entries::{Difference, between};
use crate::work::git::names::require_head;
use crate::work::git::worktree::branch_has;
use crate::work::git::{Git, copy_index, git};

/// The folder for the new files, the old ones and the journal.
const STAGING: &str = ".lanemux-landing";

/// What lanemux's own `index.lock` holds.
const LOCK_TEXT: &str = "lanemux is landing a change. If it was killed, its next run cleans up.\n";

/// The person's own commands hold the lock only for a moment.
const LOCK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Journal {
    branch: String,
    from: String,
    to: String,
    steps: Vec<Step>,
}

/// One path whose file changes. The old file is kept under the step's number.
#[derive(Serialize, Deserialize)]
struct Step {
    path: OsString,
    old: Option<Stamp>,
    new: Option<Stamp>,
}

pub struct Update {
    root: PathBuf,
    top: PathBuf,
    own_git_directory: PathBuf,
    staging: PathBuf,
}

impl Update {
    pub fn at(checkout: &Checkout) -> Result<Self> {
        let (top, own_git_directory) = (checkout.top(), checkout.own_git_directory()?);
        let device = |path: &Path| path.metadata().map(|folder| folder.dev()).ok();
        let staging = if device(&top) == device(&own_git_directory) { &own_git_directory } else { &top }.join(STAGING);
        Ok(Self { root: checkout.root.clone(), top, own_git_directory, staging })
    }

    /// Gives `None` if the checkout has another branch. After a failure, all is as it was. If the branch `has_moved`
    /// already, a path that a later commit has changed is left alone.
    pub fn apply(
        checkout: &Checkout,
        branch: &str,
        from: &str,
        to: &str,
        has_moved: bool,
    ) -> Result<Option<Self>, Obstacle> {
        let has_branch = || checkout.branch().map(|own| own.as_deref() == Some(branch));
        if !has_branch()? {
            return Ok(None);
        }
        let update = Self::at(checkout)?;
        update.recover()?;
        let mut changes = between(&update.root, from, to)?;
        if has_moved {
            let later: BTreeSet<_> =
                between(&update.root, to, &require_head(&update.root)?)?.into_iter().map(|one| one.path).collect();
            changes.retain(|change| !later.contains(&change.path));
        }
        if let Some(command) = checkout.command_in_progress()? {
            let why = format!("`git {command}` is in progress in {}", update.top.display());
            return Err(Error::new(Code::TargetBusy, why).hint("finish it, or abort it").into());
        }
        let replace = || {
            update.lock()?;
            if !has_branch()? {
                return Err(Error::new(Code::TargetBusy, "another branch has just been checked out").into());
            }
            let journal = Journal { branch: branch.into(), from: from.into(), to: to.into(), steps: Vec::new() };
            // What fails from here on may be due to one of this change's files, and need not hold up other lanes.
            let plan = Way::through(checkout).plan(changes)?;
            update.replace(plan, journal).map_err(|obstacle| Obstacle::Edit(obstacle.into_error()))
        };
        match replace() {
            Ok(()) => Ok(Some(update)),
            Err(obstacle) => update.undo().map_err(Obstacle::from).and(Err(obstacle)),
        }
    }

    fn lock_file(&self) -> PathBuf {
        self.own_git_directory.join("index.lock")
    }

    fn holds_lock(&self) -> bool {
        let is_small = self.lock_file().metadata().is_ok_and(|lock| lock.len() == LOCK_TEXT.len() as u64);
        is_small && fs::read(self.lock_file()).is_ok_and(|text| text == LOCK_TEXT.as_bytes())
    }

    /// Takes `index.lock`. The file appears with its text, so a lock of the person's is never mistaken for lanemux's.
    fn lock(&self) -> Result<()> {
        let doing = || format!("lock {}", self.lock_file().display());
        let mut draft = tempfile::NamedTempFile::new_in(&self.own_git_directory).context(doing())?;
        draft.write_all(LOCK_TEXT.as_bytes()).context(doing())?;
        let began = Instant::now();
        loop {
            match draft.persist_noclobber(self.lock_file()) {
                Ok(_) => return Ok(()),
                Err(taken) if taken.error.kind() != ErrorKind::AlreadyExists => {
                    return Err(taken.error).context(doing());
                }
                Err(taken) if began.elapsed() < LOCK_PATIENCE => draft = taken.file,
                Err(_) => {
                    let why = format!("{} exists", self.lock_file().display());
                    return Err(Error::new(Code::TargetBusy, why).hint("if no git command is running there, delete it"));
                }
            }
            std::thread::sleep(Duration::from_millis(5));
        }
    }

    fn on_new_index(&self, arguments: &[&str]) -> Git {
        git(&self.root, arguments).env("GIT_INDEX_FILE", self.own_git_directory.join("lanemux-index"))
    }

    fn replace(&self, plan: Plan, mut journal: Journal) -> Result<(), Obstacle> {
        let cannot = || format!("update the files in {}", self.top.display());
        let (index, new_index) = (self.own_git_directory.join("index"), self.own_git_directory.join("lanemux-index"));
        let prepare = || {
            fs::create_dir_all(self.staging.join("old"))?;
            fs::write(self.staging.join(".gitignore"), "*\n")?;
            copy_index(&index, &new_index)
        };
        prepare().context(cannot())?;
        self.stage(&plan, &journal.to)
            .map_err(|error| Error { message: format!("cannot {}: {error}", cannot()), ..error })?;

        let staged = |path: &Path| self.staging.join("new").join(path);
        // Deletions come first, since a deleted file may be in the place of a new folder.
        let mut changes: Vec<_> = plan.changes.iter().collect();
        changes.sort_by_key(|change| change.after.is_some());
        for Difference { path, after, .. } in &changes {
            let new = after.as_ref().and_then(|_| stamp_at(&staged(path)));
            journal.steps.push(Step { path: path.into(), old: plan.stamps.get(path).copied(), new });
        }
        let write_journal = || {
            fs::write(self.staging.join("draft"), serde_json::to_vec(&journal)?)?;
            keep_copy(&index, &self.own_git_directory.join("lanemux-index-old"))?;
            fs::rename(self.staging.join("draft"), self.staging.join("journal"))
        };
        write_journal().context(cannot())?;
        for (number, (step, change)) in journal.steps.iter().zip(changes).enumerate() {
            let (path, file) = (Path::new(&step.path), self.top.join(&step.path));
            // On a disk that ignores case, a file that is being deleted may be found under this name too.
            let is_leaving =
                |seen: Stamp| journal.steps.iter().any(|other| other.new.is_none() && other.old == Some(seen));
            let present = stamp_at(&file);
            if present != step.old && !present.is_some_and(is_leaving) {
                return Err(in_the_way(&file));
            }
            let is_submodule = change.new_submodule().is_some() && !plan.absent.contains(path);
            self.take_step(number, step, &staged(path), is_submodule)
                .context(format_args!("replace {}", file.display()))?;
        }
        // The result is ignored, since this fails whenever an unrelated file has edits.
        let _ = self.on_new_index(&["update-index", "-q", "--unmerged", "--refresh"]).run();
        Ok(fs::rename(new_index, index).context(cannot())?)
    }

    /// Brings the new index up to date, and writes the new files to the staging folder.
    fn stage(&self, plan: &Plan, commit: &str) -> Result<()> {
        let entries: Vec<_> = plan.changes.iter().map(|change| (change.path.clone(), change.after.clone())).collect();
        self.on_new_index(&["update-index"]).replace_entries(&entries, commit.len())?;
        let coming = || plan.changes.iter().filter_map(|change| Some((&change.path, change.after.as_ref()?)));
        if !plan.absent.is_empty() {
            let absent = coming().map(|(path, _)| path).filter(|path| plan.absent.contains(*path));
            self.on_new_index(&["update-index", "--skip-worktree", "-z", "--stdin"]).feed_paths(absent).run()?;
        }
        let files = coming().filter(|(path, after)| !after.is_submodule() && !plan.absent.contains(*path));
        let prefix = format!("--prefix={}/", self.staging.join("new").display());
        let write = self.on_new_index(&["checkout-index", "--force", &prefix, "-z", "--stdin"]);
        write.feed_paths(files.map(|(path, _)| path)).run()
    }

    fn old_file(&self, number: usize) -> PathBuf {
        self.staging.join("old").join(number.to_string())
    }

    fn take_step(&self, number: usize, step: &Step, staged: &Path, is_submodule: bool) -> io::Result<()> {
        let file = self.top.join(&step.path);
        match (step.old, step.new) {
            (Some(_), Some(_)) => keep_copy(&file, &self.old_file(number))?,
            (Some(_), None) => fs::rename(&file, self.old_file(number))?,
            (None, _) => {}
        }
        if step.new.is_some() {
            return place(staged, &file);
        }
        if is_submodule {
            return fs::create_dir_all(file);
        }
        self.prune(Path::new(&step.path));
        Ok(())
    }

    /// Removes this path and those above it, as far as they are empty folders.
    fn prune(&self, path: &Path) {
        for place in path.ancestors().filter(|place| !place.as_os_str().is_empty()) {
            if fs::remove_dir(self.top.join(place)).is_err_and(|error| error.kind() != ErrorKind::NotFound) {
                return;
            }
        }
    }

    fn journal(&self) -> Option<Journal> {
        crate::work::read_json(&self.staging.join("journal"))
    }

    /// Finishes or undoes an update that was cut short.
    pub fn recover(&self) -> Result<()> {
        match self.journal() {
            Some(Journal { branch, to, .. }) if branch_has(&self.root, &branch, &to)? && self.has_new_index() => {
                self.clear()
            }
            _ => self.undo()?,
        }
        Ok(())
    }

    fn has_new_index(&self) -> bool {
        !self.own_git_directory.join("lanemux-index").exists()
    }

    /// Completes the update once the branch has moved. No error here can fail the landing.
    pub fn finish(self) {
        self.clear();
        if self.own_git_directory.join("info/sparse-checkout").exists() {
            // This takes away the new files that lie outside the person's patterns.
            let _ = git(&self.root, &["sparse-checkout", "reapply"]).run();
        }
    }

    /// Puts the old files back, except for those that the person has written or committed since.
    pub fn undo(&self) -> Result<()> {
        let Some(journal) = self.journal() else {
            self.clear();
            return Ok(());
        };
        let cannot = || format!("put back the files in {}", self.top.display());
        let mut steps: Vec<_> = journal.steps.iter().enumerate().rev().collect();
        if !self.holds_lock() {
            let since = between(&self.root, &journal.from, &require_head(&self.root)?)?;
            let committed: BTreeSet<_> = since.iter().map(|change| change.path.as_os_str()).collect();
            steps.retain(|(_, step)| !committed.contains(&*step.path));
        }
        for (number, step) in &steps {
            let (file, old) = (self.top.join(&step.path), self.old_file(*number));
            if stamp_at(&file) != step.new {
                continue;
            }
            if old.symlink_metadata().is_ok() {
                place(&old, &file).context(cannot())?;
            } else if step.new.is_some() {
                fs::remove_file(&file).context(cannot())?;
                self.prune(Path::new(&step.path));
            }
        }
        let old_index = self.own_git_directory.join("lanemux-index-old");
        if self.holds_lock() && old_index.exists() {
            fs::rename(old_index, self.own_git_directory.join("index")).context(cannot())?;
        } else if !self.holds_lock() && self.has_new_index() && !steps.is_empty() {
            let paths: Vec<PathBuf> = steps.iter().map(|(_, step)| step.path.clone().into()).collect();
            let reset =
                ["--literal-pathspecs", "reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", "HEAD"];
            git(&self.root, &reset).feed_paths(&paths).run()?;
        }
        self.clear();
        Ok(())
    }

    fn clear(&self) {
        let _ = fs::remove_file(self.staging.join("journal"));
        for name in ["lanemux-index", "lanemux-index.lock", "lanemux-index-old"] {
            let _ = fs::remove_file(self.own_git_directory.join(name));
        }
        if self.holds_lock() {
            let _ = fs::remove_file(self.lock_file());
        }
        let _ = crate::work::remove_all(&self.staging);
    }
}

/// Makes a hard link to the file, or a copy on a disk that has no links. A missing file is no error.
fn keep_copy(file: &Path, copy: &Path) -> io::Result<()> {
    match fs::hard_link(file, copy) {
        Err(error) if error.kind() != ErrorKind::NotFound => fs::copy(file, copy).map(drop),
        _ => Ok(()),
    }
}

/// Renames a file into place. A folder that is there is removed, if it holds no files.
fn place(from: &Path, to: &Path) -> io::Result<()> {
    if to.symlink_metadata().is_ok_and(|file| file.is_dir()) {
        remove_empty_folders(to)?;
    }
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::rename(from, to)
}

fn remove_empty_folders(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            remove_empty_folders(&entry.path())?;
        }
    }
    fs::remove_dir(folder)
}
