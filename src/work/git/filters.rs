//! Filters such as git-crypt keep a key in the git directory, and look for it in that of the current worktree. A new
//! worktree has a git directory of its own, so it gets symbolic links to what such tools have stored.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use super::config::Config;
use crate::base::error::{Context, Result};
use crate::core::job::Checkout;

/// What git itself keeps in a git directory, up to the first dot of the name, and the stores of tools that find the
/// shared directory without help. Sharing git's own state would make two worktrees overwrite each other's.
const NOT_SHARED: &str = "annex branches common commondir config description fsmonitor--daemon gc gitdir hooks index \
    info lfs locked logs lost-found modules objects packed-refs rebase-apply rebase-merge refs reftable remotes \
    rr-cache sequencer shallow sharedindex svn worktrees";

/// `record` is the new worktree's git directory. Nothing is linked unless a filter other than Git LFS is configured.
pub(super) fn share_keys(source: &Checkout, config: &Config, record: &Path) -> Result<()> {
    if !config.0.iter().any(|setting| setting.key.starts_with("filter.") && !setting.key.starts_with("filter.lfs.")) {
        return Ok(());
    }
    for folder in [&source.own_git_directory()?, &source.repository] {
        for entry in fs::read_dir(folder).context(format_args!("read {}", folder.display()))?.flatten() {
            let link = record.join(entry.file_name());
            // The real path is linked to, since the source may be a worktree that is removed before this one.
            if is_shared(&entry.file_name().to_string_lossy())
                && link.symlink_metadata().is_err()
                && let Ok(target) = entry.path().canonicalize()
            {
                symlink(target, &link).context(format_args!("create {}", link.display()))?;
            }
        }
    }
    Ok(())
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
