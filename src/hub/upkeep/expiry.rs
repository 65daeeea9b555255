//! Deleting the folders that lanes keep for a while. The deleting is done on a thread.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::task::spawn_blocking;

use crate::base::error::Context;
use crate::hub::{Hub, complain_of};
use crate::work::{git, remove_all};

/// How long files that were left out are kept, and a cache that no check uses.
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

fn entries_of(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.canonicalize().and_then(fs::read_dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

impl Hub {
    pub fn expire_folders(&self) {
        let is_old = |path: &PathBuf| {
            let age =
                path.metadata().and_then(|folder| folder.modified()).ok().and_then(|changed| changed.elapsed().ok());
            age.is_some_and(|age| age > KEPT_FOR)
        };
        for record in entries_of(&self.home.moves()).filter(is_old) {
            let _ = fs::remove_file(record);
        }
        let kept = [self.home.left_out(), self.home.caches()];
        // What agents have written there must not be taken for a worktree.
        for folder in kept.iter().flat_map(|folder| entries_of(folder)).filter(is_old) {
            spawn_blocking(move || {
                complain_of(remove_all(&folder).context(format_args!("delete {}", folder.display())))
            });
        }
        // A home of format 2 has the worktrees in which its queues made their merges.
        for folder in entries_of(&self.home.state.join("landings")) {
            spawn_blocking(move || complain_of(git::erase_unclaimed(&folder)));
        }
    }
}
