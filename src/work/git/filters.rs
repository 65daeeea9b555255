//! Filters such as git-crypt keep a key in the git directory, and look for it in that of the current worktree. A new
//! worktree has a git directory of its own, so it gets symbolic links to what such tools have stored.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::config::Config;
use crate::base::error::{Context, Result};
use crate::core::job::Checkout;

/// What git itself keeps in a git directory, up to the first dot of the name, and the stores of tools that find the
/// shared directory without help. Sharing git's own state would make two worktrees overwrite each other's.
const NOT_SHARED: &str = "annex branches common commondir config description fsmonitor--daemon gc gitdir hooks index \
    info lfs locked logs lost-found modules objects packed-refs rebase-apply rebase-merge refs reftable remotes \
    rr-cache sequencer shallow sharedindex svn worktrees";

/// `record` is the new worktree's git directory.
pub(super) fn share_keys(source: &Checkout, config: &Config, record: &Path) -> Result<()> {
    for (name, key) in stores(source, config)? {
        let link = record.join(name);
        if link.symlink_metadata().is_err() {
            symlink(key, &link).context(format_args!("create {}", link.display()))?;
        }
    }
    Ok(())
}

/// What the links of [`share_keys`] lead to.
pub(super) fn keys(source: &Checkout, config: &Config) -> Result<Vec<PathBuf>> {
    Ok(stores(source, config)?.into_iter().map(|(_, key)| key).collect())
}

/// The name and the real path of what tools have stored, since the source may be a worktree that is removed first. There
/// is nothing unless a filter other than Git LFS is configured.
fn stores(source: &Checkout, config: &Config) -> Result<Vec<(OsString, PathBuf)>> {
    let mut found = Vec::new();
    if config.0.iter().any(|setting| setting.key.starts_with("filter.") && !setting.key.starts_with("filter.lfs.")) {
        for folder in [&source.own_git_directory()?, &source.repository] {
            let entries = fs::read_dir(folder).context(format_args!("read {}", folder.display()))?.flatten();
            let shared = entries.filter(|entry| is_shared(&entry.file_name().to_string_lossy()));
            found.extend(shared.filter_map(|entry| Some((entry.file_name(), entry.path().canonicalize().ok()?))));
        }
    }
    Ok(found)
}

fn is_shared(name: &str) -> bool {
    let stem = name.split('.').next().unwrap_or_default();
    // Git writes the rest of a worktree's state in capitals, as in `MERGE_HEAD`.
    let is_in_capitals = !stem.is_empty() && !stem.contains(char::is_lowercase);
    !is_in_capitals
        && !name.ends_with(".lock")
        && !name.contains("lanemux")
        && !NOT_SHARED.split(' ').any(|own| own == stem)
}
