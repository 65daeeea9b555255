//! Erasing reviews' snapshots, which has to happen with no command there to do it. The deleting is done on threads.

use tokio::task::spawn_blocking;

use super::{Hub, complain_of};
use crate::api::wire::Worktree;
use crate::work::git;

impl Hub {
    pub(super) fn erase_snapshot(&self, snapshot: Worktree) {
        if snapshot.path.exists() {
            spawn_blocking(move || complain_of(git::erase(&snapshot)));
            self.sweep_snapshots();
        }
    }

    /// Erases those that neither a live reviewer nor an operation has, as a killed hub may leave them.
    pub(super) fn sweep_snapshots(&self) {
        let mut strays = git::unclaimed_snapshots(&self.home);
        self.read(|core, _| {
            for session in core.sessions().filter(|session| session.run().is_some() || !session.is_used_up()) {
                strays.retain(|stray| session.spec.worktree.as_ref().is_none_or(|own| own.path != stray.path));
            }
        });
        for running in self.operations.borrow().values() {
            strays.retain(|stray| !running.operation.borrow().has_snapshot(&stray.path));
        }
        for stray in strays {
            spawn_blocking(move || complain_of(stray.erase()));
        }
    }
}
