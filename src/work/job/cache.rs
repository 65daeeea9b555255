//! `--cache`: ignored folders that move out of a check's checkout at its end, and into the next one at that path.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};
use std::{fs, io};

use crate::core::gates::by_products::folders_above;
use crate::core::gates::globs::Globs;
use crate::work::git::lane::status::Status;
use crate::work::remove_all;

/// Each folder is kept in `files/`, under its path in the checkout. `list` names them, and `lent` is there while they
/// are in a checkout.
pub struct Cache(pub PathBuf);

impl Cache {
    fn listed(&self, list: &str) -> Vec<String> {
        crate::work::read_json(&self.0.join(list)).unwrap_or_default()
    }

    fn write(&self, list: &str, folders: &[String]) -> io::Result<()> {
        fs::create_dir_all(&self.0)?;
        fs::write(self.0.join(list), serde_json::to_vec(folders)?)
    }

    fn place_of(&self, folder: &str) -> PathBuf {
        self.0.join("files").join(folder.trim_end_matches('/'))
    }

    fn can_move(&self, checkout: &Path, folder: &str) -> bool {
        is_below(checkout, folder) && is_below(&self.0.join("files"), folder)
    }

    /// Moves the cached folders into a checkout, except where the commit has something in their place.
    pub fn lend(&self, checkout: &Path, globs: &[String]) -> io::Result<()> {
        if globs.is_empty() {
            return Ok(());
        }
        let globs = Globs::new(globs);
        let mut folders = self.listed("list");
        folders
            .retain(|folder| globs.covers(folder) && self.place_of(folder).is_dir() && self.can_move(checkout, folder));
        // An outer folder brings those within it along.
        folders.dedup_by(|inner, outer| inner.starts_with(outer.as_str()));
        folders.retain(|folder| checkout.join(folder.trim_end_matches('/')).symlink_metadata().is_err());
        self.write("lent", &folders)?;
        for folder in folders {
            move_folder(&self.place_of(&folder), &checkout.join(folder))?;
        }
        Ok(())
    }

    /// Names the folders that [`Self::take_back`] is to keep.
    pub fn keep(&self, folders: &[String]) -> io::Result<()> {
        if folders.is_empty() && !self.0.exists() { Ok(()) } else { self.write("lent", folders) }
    }

    /// Moves the lent folders back out of a checkout. Errors are ignored, since a lost cache costs only time.
    pub fn take_back(&self, checkout: &Path) {
        if !self.0.join("lent").exists() {
            return;
        }
        let mut kept = BTreeSet::from_iter(self.listed("list"));
        for folder in self.listed("lent") {
            let (from, to) = (checkout.join(folder.trim_end_matches('/')), self.place_of(&folder));
            let is_folder = from.symlink_metadata().is_ok_and(|file| file.is_dir()) && self.can_move(checkout, &folder);
            if is_folder && remove_all(&to).and_then(|()| move_folder(&from, &to)).is_ok() {
                kept.insert(folder);
            }
        }
        let _ = self.write("list", &Vec::from_iter(kept));
        let _ = fs::remove_file(self.0.join("lent"));
    }
}

/// Picks the folders that the cache is to keep: the outermost that match, and hold only ignored files.
/// Also gives those that match, and that git does not ignore.
pub fn choose(checkout: &Path, patterns: &[String], status: &Status) -> (Vec<String>, Vec<String>) {
    let globs = Globs::new(patterns);
    let ignored: Vec<_> = status.ignored.iter().map(|path| path.to_string_lossy()).collect();
    let unignored: Vec<_> = status.untracked.iter().map(|path| path.to_string_lossy()).collect();
    let outermost = |path: &'_ str| folders_above(path).find(|folder| globs.covers(folder)).map(String::from);
    let refused: BTreeSet<_> = unignored.iter().filter_map(|path| outermost(path)).collect();
    let mut chosen: BTreeSet<String> =
        ignored.iter().filter_map(|path| outermost(path)).filter(|folder| !refused.contains(folder)).collect();
    // Git names an ignored folder, and not those within it.
    for inner in patterns.iter().map(|pattern| format!("{}/", pattern.trim_start_matches("./").trim_matches('/'))) {
        let is_in_ignored = folders_above(&inner).any(|above| ignored.iter().any(|path| path == above));
        let is_chosen = folders_above(&inner).any(|above| chosen.contains(above));
        if is_in_ignored && !is_chosen && checkout.join(&inner).is_dir() {
            chosen.insert(inner);
        }
    }
    (Vec::from_iter(chosen), Vec::from_iter(refused))
}

/// Whether this folder lies within `top`, with no link or `..` on the way. A check's code chooses both names and links.
fn is_below(top: &Path, folder: &str) -> bool {
    let is_plain = Path::new(folder).components().all(|part| matches!(part, Component::Normal(_)));
    is_plain
        && !folder.is_empty()
        && folders_above(folder).all(|above| !top.join(above.trim_end_matches('/')).is_symlink())
}

fn move_folder(from: &Path, to: &Path) -> io::Result<()> {
    let to = to.components().as_path();
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::rename(from, to)
}
