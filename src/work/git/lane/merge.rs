//! A three-way merge from a base that is named, with no checkout. So it does not depend on anybody's files, and commits
//! that the target has dropped stay out.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::base::error::{Context, Result};
use crate::work::git::config::Config;
use crate::work::git::entries::{Entry, Scratch};
use crate::work::git::{check_out, git};

/// A commit, and the name that conflict markers give it.
pub type Side<'a> = (&'a str, &'a str);

/// A path's entry in the base, on our side and on theirs.
pub type Versions = [Option<Entry>; 3];

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Merge {
    /// The merged files. One with a conflict has markers if it can, as after `git merge`.
    pub tree: String,
    pub conflicts: BTreeMap<PathBuf, Versions>,
}

pub fn three_way(repository: &Path, base: &str, ours: Side, theirs: Side) -> Result<Merge> {
    // The files are only read back, so a filter that downloads or decrypts them has nothing to add.
    let mut settings = vec!["merge.renormalize=false".to_owned(), "rerere.enabled=false".into()];
    let config = Config::of(repository)?;
    for (filter, _) in ["smudge", "clean", "process"].into_iter().flat_map(|last| config.named("filter", last)) {
        settings
            .extend(["smudge=", "clean=", "process=", "required=false"].map(|off| format!("filter.{filter}.{off}")));
    }
    // A driver of the person's own may drop one side without a word, as `merge=ours` does. The worker gets the conflict.
    let plain = "git merge-file --marker-size=%L -L ours -L base -L theirs %A %O %B || exit 1";
    settings.extend(config.named("merge", "driver").map(|(name, _)| format!("merge.{name}.driver={plain}")));
    let settings: Vec<_> = settings.iter().map(String::as_str).collect();

    let scratch = Scratch::holding(repository, ours.0)?;
    let mut merge = scratch.git(&settings, &["merge-recursive", base, "--", ours.0, theirs.0]);
    for (commit, name) in [ours, theirs] {
        merge = merge.env(&format!("GITHEAD_{commit}"), name);
    }
    if merge.answer()?.is_some() {
        return Ok(Merge { tree: scratch.write_tree()?, conflicts: BTreeMap::new() });
    }

    let mut conflicts: BTreeMap<PathBuf, Versions> = BTreeMap::new();
    for ([mode, object, stage], path) in scratch.git(&[], &["ls-files", "-z", "--unmerged"]).rows()? {
        if let Ok(stage @ 1..=3) = stage.parse::<usize>() {
            conflicts.entry(path).or_default()[stage - 1] = Some(Entry { mode, object });
        }
    }
    let one_side = |(path, [_, ours, theirs]): (&PathBuf, &Versions)| (path.clone(), ours.clone().or(theirs.clone()));
    scratch.replace(&Vec::from_iter(conflicts.iter().map(one_side)))?;
    let written =
        conflicts.keys().filter(|path| scratch.files().join(path).symlink_metadata().is_ok_and(|file| file.is_file()));
    scratch.git(&settings, &["update-index", "--add", "--replace", "-z", "--stdin"]).feed_paths(written).run()?;
    Ok(Merge { tree: scratch.write_tree()?, conflicts })
}

impl Merge {
    /// Puts the merge in a folder whose HEAD is our side, as `git merge --no-commit` would. `parent` is their commit, if
    /// it is to be a parent of the next commit. Edits to the files that the merge changes are overwritten.
    pub fn put_in(&self, folder: &Path, own_git_directory: &Path, parent: Option<Side>) -> Result<()> {
        if let Some((commit, name)) = parent {
            for (file, text) in [
                ("MERGE_MODE", "no-ff".into()),
                ("MERGE_MSG", format!("Merge {name} into the lane\n")),
                ("MERGE_HEAD", format!("{commit}\n")),
            ] {
                std::fs::write(own_git_directory.join(file), text).context("begin the merge")?;
            }
        }
        check_out(folder, &["HEAD", &self.tree]).run()?;
        if self.conflicts.is_empty() {
            return Ok(());
        }
        let merged = Vec::from_iter(self.conflicts.keys().map(|path| (path.clone(), None)));
        git(folder, &["update-index"]).replace_entries(&merged, self.tree.len())?;
        let mut info = Vec::new();
        for (path, versions) in &self.conflicts {
            for (stage, entry) in (1..).zip(versions) {
                let Some(Entry { mode, object }) = entry else { continue };
                let header = format!("{mode} {object} {stage}\t");
                info.extend([header.as_bytes(), path.as_os_str().as_bytes(), b"\0"].concat());
            }
        }
        git(folder, &["update-index", "-z", "--index-info"]).feed(&info).run()
    }
}
