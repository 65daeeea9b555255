//! The untracked files that a set-up or a check has left in a worktree. They are no part of the work, until the worker
//! writes them.
//!
//! A file is told by the time of its last change, which moving it or writing it alters, and nothing can set back.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Checkout, git};
use crate::error::{Context, Result};
use crate::time::Time;
use crate::wire::Worktree;

/// It is kept in the worktree's git directory.
const FILE: &str = "lanemux-leftovers";

/// A file's time comes from a coarser clock, which may be this far behind.
const CLOCK_LAG: Duration = Duration::from_millis(15);

#[derive(Default, Serialize, Deserialize)]
pub struct Leftovers {
    /// When each file last changed, in nanoseconds.
    files: BTreeMap<String, i64>,
    /// When a check began whose end has not been seen.
    check_began: Option<Time>,
}

impl Leftovers {
    fn load(checkout: &Checkout) -> Result<Self> {
        let stored = fs::read(checkout.own_git_directory()?.join(FILE)).unwrap_or_default();
        Ok(serde_json::from_slice(&stored).unwrap_or_default())
    }

    fn save(&self, checkout: &Checkout) -> Result<()> {
        let text = serde_json::to_vec(self).context("note the files that are left over")?;
        fs::write(checkout.own_git_directory()?.join(FILE), text).context("note the files that are left over")
    }

    fn add(&mut self, checkout: &Checkout, is_left_over: impl Fn(Time) -> bool) -> Result<()> {
        for file in untracked_files(checkout)? {
            if let Some(changed) = changed_at(checkout, &file).filter(|changed| is_left_over(Time(changed / 1_000_000)))
            {
                self.files.insert(file.to_string_lossy().into(), changed);
            }
        }
        Ok(())
    }

    /// `check_cut_at` is when the last check was interrupted, if it was. Whatever is later may be the worker's.
    pub(super) fn of(checkout: &Checkout, check_cut_at: Option<Time>) -> Result<Self> {
        let mut leftovers = Self::load(checkout)?;
        let cut = check_cut_at.map(|cut| cut - CLOCK_LAG);
        if let Some(began) = leftovers.check_began.take() {
            leftovers.add(checkout, |changed| changed >= began - CLOCK_LAG && Some(changed) < cut)?;
        }
        if let Some(cut) = cut {
            // The check may have run to its end all the same, beside the worker.
            leftovers.files.retain(|_, changed| Time(*changed / 1_000_000) < cut);
            leftovers.save(checkout)?;
        }
        Ok(leftovers)
    }

    pub(super) fn contains(&self, checkout: &Checkout, file: &Path) -> bool {
        self.files.get(&*file.to_string_lossy()).is_some_and(|noted| changed_at(checkout, file) == Some(*noted))
    }
}

/// For when a set-up or a check has ended.
pub fn note_all(worktree: &Worktree) -> Result<()> {
    let checkout = Checkout::of(worktree)?;
    let mut leftovers = Leftovers::default();
    leftovers.add(&checkout, |_| true)?;
    leftovers.save(&checkout)
}

pub fn note_start_of_check(worktree: &Worktree) -> Result<()> {
    let checkout = Checkout::of(worktree)?;
    let mut leftovers = Leftovers::load(&checkout)?;
    leftovers.check_began = Some(Time::now());
    leftovers.save(&checkout)
}

pub(super) fn untracked_files(checkout: &Checkout) -> Result<Vec<PathBuf>> {
    git(&checkout.root, &["ls-files", "-z", "--others", "--exclude-standard"]).paths()
}

fn changed_at(checkout: &Checkout, file: &Path) -> Option<i64> {
    let entry = checkout.root.join(file).symlink_metadata().ok()?;
    Some(entry.ctime().saturating_mul(1_000_000_000).saturating_add(entry.ctime_nsec()))
}
