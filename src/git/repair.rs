//! Finishing the update of a checkout that was cut short after its branch had moved. Git writes the index last, so the
//! files may be in either state, and it takes the new ones for the person's.

use std::fs;

use super::entries::{Difference, Entry, differences};
use super::{Checkout, git};
use crate::error::{Code, Context, Error, Result};

/// Brings each path that the index still has as in `from` to what it is in `to`, unless a later commit has changed it.
pub fn finish_update(checkout: &Checkout, from: &str, to: &str) -> Result<()> {
    let staged = differences(&checkout.root, "diff-index", &["--cached", "HEAD"])?;
    let mut behind = differences(&checkout.root, "diff-tree", &[from, to])?;
    behind.retain(|landed| {
        staged.iter().any(|own| own.path == landed.path && own.before == landed.after && own.after == landed.before)
    });
    // A file that goes may be in the place of a folder that comes.
    behind.sort_by_key(|landed| landed.after.is_some());
    for landed in &behind {
        require_not_edited(checkout, landed)?;
        let file = checkout.top().join(&landed.path);
        let Some(Entry { mode, object }) = &landed.after else {
            if file.symlink_metadata().is_ok_and(|entry| !entry.is_dir()) {
                fs::remove_file(&file).context(format_args!("remove {}", file.display()))?;
            }
            git(&checkout.root, &["update-index", "--force-remove", "--"]).args([&landed.path]).run()?;
            continue;
        };
        write_file(checkout, landed, mode, object)?;
    }
    Ok(())
}

/// The file is written through an index of its own, so that the real one says "behind" until the file is there.
fn write_file(checkout: &Checkout, landed: &Difference, mode: &str, object: &str) -> Result<()> {
    let folder = tempfile::tempdir().context("create a temporary folder")?;
    let index = folder.path().join("index");
    let stage = || {
        git(&checkout.root, &["update-index", "--add", "--replace", "--cacheinfo", mode, object]).args([&landed.path])
    };
    stage().env("GIT_INDEX_FILE", &index).run()?;
    git(&checkout.root, &["checkout-index", "--force", "--all"]).env("GIT_INDEX_FILE", &index).run()?;
    stage().run()
}

fn require_not_edited(checkout: &Checkout, landed: &Difference) -> Result<()> {
    let file = checkout.top().join(&landed.path);
    let sides = || [&landed.before, &landed.after].into_iter().flatten();
    let is_known = match file.symlink_metadata() {
        Err(_) => true,
        Ok(entry) if entry.is_file() => {
            let object = git(&checkout.root, &["hash-object", "--"]).args([&landed.path]).text()?;
            sides().any(|side| side.object == object)
        }
        Ok(entry) if entry.is_symlink() => sides().any(|side| side.mode == "120000"),
        Ok(_) => landed.after.as_ref().is_none_or(Entry::is_submodule) || fs::remove_dir(&file).is_ok(),
    };
    if is_known {
        return Ok(());
    }
    let why = format!("the branch has moved, and {} is neither its old version nor its new one", file.display());
    Err(Error::new(Code::TargetBusy, why).hint("move it away; the lane then goes on by itself"))
}
