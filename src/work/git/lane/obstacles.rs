//! Whether a change can be put in one of the person's checkouts without overwriting anything that is not committed.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::objects::hash_files;
use crate::base::error::{Code, Error, Result};
use crate::core::job::Checkout;
use crate::work::git::config::Config;
use crate::work::git::entries::{Difference, Entry};
use crate::work::git::git;
use crate::work::git::store::objects::Objects;

pub enum Obstacle {
    /// A file that is not committed, and that this change would overwrite.
    Edit(Error),
    Other(Error),
}

impl Obstacle {
    pub fn into_error(self) -> Error {
        let (Self::Edit(error) | Self::Other(error)) = self;
        error
    }
}

impl From<Error> for Obstacle {
    fn from(error: Error) -> Self {
        Self::Other(Error { code: Code::TargetBusy, ..error })
    }
}

/// A file's inode, size and time. It changes whenever the file is written or replaced, but not when it is renamed.
pub type Stamp = (u64, u64, i64, i64);

fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.mtime(), file.mtime_nsec())
}

pub fn stamp_at(path: &Path) -> Option<Stamp> {
    path.symlink_metadata().ok().filter(|file| !file.is_dir()).map(|file| stamp(&file))
}

/// What an update has to do, once nothing is known to be in its way.
pub struct Plan {
    pub changes: Vec<Difference>,
    /// The stamp of each file that will be replaced, from before its content was compared.
    pub stamps: BTreeMap<PathBuf, Stamp>,
    /// The paths that a sparse checkout leaves out.
    pub absent: BTreeSet<PathBuf>,
}

pub fn in_the_way(file: &Path) -> Obstacle {
    let why = format!("landing would overwrite {}, which is not committed", file.display());
    let hint = "commit it, or move it away; the lane then goes on by itself";
    Obstacle::Edit(Error::new(Code::TargetBusy, why).hint(hint))
}

pub struct Way<'a> {
    root: &'a Path,
    top: PathBuf,
}

impl<'a> Way<'a> {
    pub fn through(checkout: &'a Checkout) -> Self {
        Self { root: &checkout.root, top: checkout.top() }
    }

    fn in_the_way(&self, path: &Path) -> Obstacle {
        in_the_way(&self.top.join(path))
    }

    /// Each file is compared by its content, since git may have been told to overlook its edits.
    pub fn plan(&self, changes: Vec<Difference>) -> Result<Plan, Obstacle> {
        let mut absent = BTreeSet::new();
        let index = self.read_index()?;
        let mut present = Vec::new();
        let mut newcomers = Vec::new();
        for change in &changes {
            let (indexed, is_skipped) = index.get(&change.path).cloned().unwrap_or_default();
            let is_submodule = |entry: &Option<Entry>| entry.as_ref().is_some_and(Entry::is_submodule);
            match self.top.join(&change.path).symlink_metadata() {
                _ if indexed != change.before && indexed != change.after => return Err(self.in_the_way(&change.path)),
                _ if change.before.is_none() && indexed.is_none() => newcomers.push(change),
                Err(_) if is_skipped => drop(absent.insert(change.path.clone())),
                Err(_) if change.after.is_none() || is_submodule(&indexed) => {}
                Ok(file) if file.is_dir() && is_submodule(&indexed) && change.after.is_some() => {
                    self.require_room_for(change, &BTreeSet::new(), &index)?;
                }
                Ok(file) if file.is_dir() && change.after.is_none() => {}
                Ok(file) if !file.is_dir() => present.push((change, file)),
                _ => return Err(self.in_the_way(&change.path)),
            }
        }
        // On a disk that ignores case, a file whose name changes only in case is found under both names.
        let leaving = present.iter().filter(|(change, _)| change.after.is_none()).map(|(_, file)| file.ino());
        let leaving: BTreeSet<_> = leaving.collect();
        for change in newcomers {
            match self.top.join(&change.path).symlink_metadata() {
                Ok(file) if !file.is_dir() && !leaving.contains(&file.ino()) => present.push((change, file)),
                _ => self.require_room_for(change, &leaving, &index)?,
            }
        }
        self.require_known_contents(&present)?;
        let stamps = present.iter().map(|(change, file)| (change.path.clone(), stamp(file))).collect();
        Ok(Plan { changes, stamps, absent })
    }

    /// Each path's entry, and whether a sparse checkout leaves it out.
    fn read_index(&self) -> Result<BTreeMap<PathBuf, (Option<Entry>, bool)>> {
        let read = |([tag, mode, object, stage], path): ([String; 4], PathBuf)| {
            // An entry that has a conflict is equal to no other.
            (path, (Some(Entry { mode: if stage == "0" { mode } else { stage }, object }), tag == "S"))
        };
        Ok(git(self.root, &["ls-files", "-z", "-t", "--stage"]).rows()?.into_iter().map(read).collect())
    }

    /// A new file needs its own place, and a folder in the place of each of its ancestors.
    fn require_room_for<T>(
        &self,
        change: &Difference,
        leaving: &BTreeSet<u64>,
        index: &BTreeMap<PathBuf, T>,
    ) -> Result<(), Obstacle> {
        for place in change.path.ancestors().skip(1) {
            match self.top.join(place).symlink_metadata() {
                Ok(file) if !file.is_dir() && !leaving.contains(&file.ino()) && !place.as_os_str().is_empty() => {
                    return Err(self.in_the_way(place));
                }
                Err(_) if index.contains_key(place) => return Err(self.in_the_way(place)),
                _ => {}
            }
        }
        if change.new_submodule().is_some() {
            return Ok(());
        }
        self.first_staying_in(&change.path, leaving).map_or(Ok(()), |file| Err(self.in_the_way(&file)))
    }

    fn first_staying_in(&self, path: &Path, leaving: &BTreeSet<u64>) -> Option<PathBuf> {
        let file = self.top.join(path).symlink_metadata().ok()?;
        if !file.is_dir() {
            return (!leaving.contains(&file.ino())).then(|| path.into());
        }
        let mut entries = fs::read_dir(self.top.join(path)).ok()?.flatten();
        entries.find_map(|entry| self.first_staying_in(&path.join(entry.file_name()), leaving))
    }

    /// Fails unless each file is its old version, or already its new one.
    fn require_known_contents(&self, present: &[(&Difference, Metadata)]) -> Result<(), Obstacle> {
        let version = |change: &Difference, id: &str| {
            let sides = [&change.before, &change.after].into_iter().flatten();
            Vec::from_iter(sides.filter(|side| side.object == id).map(|side| side.mode.clone()))
        };
        let minds_modes =
            LazyCell::new(|| Config::of(self.root).map(|config| config.flag("core.filemode") != Some(false)));
        let (mut unknown, others): (Vec<_>, Vec<_>) = present.iter().partition(|(_, file)| file.is_file());
        for raw in [false, true] {
            let paths: Vec<_> = unknown.iter().map(|(change, _)| self.top.join(&change.path)).collect();
            let ids = hash_files(self.root, &Vec::from_iter(&paths), raw)?;
            let mut still_unknown = Vec::new();
            for (one @ (change, file), id) in unknown.into_iter().zip(ids) {
                let (modes, mode) = (version(change, &id), if file.mode() & 0o100 == 0 { "100644" } else { "100755" });
                if modes.is_empty() {
                    still_unknown.push(one);
                } else if !modes.iter().any(|own| own == mode) && (*minds_modes).clone()? {
                    return Err(self.in_the_way(&change.path));
                }
            }
            unknown = still_unknown;
        }
        let objects = Objects::of(self.root);
        for one @ (change, _) in others {
            let destination = fs::read_link(self.top.join(&change.path)).unwrap_or_default();
            let mut blobs = [&change.before, &change.after].into_iter().flatten().filter(|side| !side.is_submodule());
            if !blobs
                .any(|side| objects.content(&side.object).is_ok_and(|own| own == destination.as_os_str().as_bytes()))
            {
                unknown.push(one);
            }
        }
        unknown.first().map_or(Ok(()), |(change, _)| Err(self.in_the_way(&change.path)))
    }
}
