//! `--cache`: ignored folders that move out of a check's checkout at its end, and into the next one at that path.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::core::gates::by_products::folders_above;
use crate::core::gates::globs::Globs;
use crate::work::git::lane::status::Status;
use crate::work::git::remove_all;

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

    /// Moves the cached folders into a checkout, except where the commit has something in their place.
    pub fn lend(&self, checkout: &Path, globs: &[String]) -> io::Result<()> {
        if globs.is_empty() {
            return Ok(());
        }
        let globs = Globs::new(globs);
        let mut folders = self.listed("list");
        folders.retain(|folder| globs.covers(folder) && self.place_of(folder).is_dir() && is_below(checkout, folder));
        // An outer folder brings those within it along.
        folders.dedup_by(|inner, outer| inner.starts_with(outer.as_str()));
        folders.retain(|folder| checkout.join(folder.trim_end_matches('/')).symlink_metadata().is_err());
        self.write("lent", &folders)?;
        for folder in folders {
            move_folder(&self.place_of(&folder), &checkout.join(folder))?;
        }
        Ok(())
    }

    /// Picks the folders that [`Self::take_back`] is to keep: the outermost that match, and hold only ignored files.
    /// Gives those that match, and that git does not ignore.
    pub fn choose(&self, checkout: &Path, patterns: &[String], status: &Status) -> io::Result<Vec<String>> {
        if patterns.is_empty() {
            return Ok(Vec::new());
        }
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
        self.write("lent", &Vec::from_iter(chosen))?;
        Ok(Vec::from_iter(refused))
    }

    /// Moves the lent folders back out of a checkout. Errors are ignored, since a lost cache costs only time.
    pub fn take_back(&self, checkout: &Path) {
        if !self.0.join("lent").exists() {
            return;
        }
        let mut kept = BTreeSet::from_iter(self.listed("list"));
        for folder in self.listed("lent") {
            let (from, to) = (checkout.join(folder.trim_end_matches('/')), self.place_of(&folder));
            let is_folder = from.symlink_metadata().is_ok_and(|file| file.is_dir()) && is_below(checkout, &folder);
            if is_folder && remove_all(&to).and_then(|()| move_folder(&from, &to)).is_ok() {
                kept.insert(folder);
            }
        }
        let _ = self.write("list", &Vec::from_iter(kept));
        let _ = fs::remove_file(self.0.join("lent"));
    }
}

/// Whether no symbolic link leads from the checkout to somewhere else on the way to this folder.
fn is_below(checkout: &Path, folder: &str) -> bool {
    folders_above(folder).all(|above| !checkout.join(above.trim_end_matches('/')).is_symlink())
}

fn move_folder(from: &Path, to: &Path) -> io::Result<()> {
    let to = to.components().as_path();
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::rename(from, to)
}
