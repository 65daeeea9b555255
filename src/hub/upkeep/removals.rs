//! Purging the rows of removed sessions, and erasing their words from the database's files.

use tokio::task::yield_now;

use crate::api::wire::SessionId;
use crate::base::error::Result;
use crate::hub::state::LinkHandle;
use crate::hub::{Hub, complain_of};

impl Hub {
    pub fn purge_removed(&self) {
        // On a disk that is nearly full, the space matters more than a command that has yet to come back.
        let is_awaited =
            |id: &SessionId| self.removals.awaited_from_before.borrow().contains(id) && !self.store.is_nearly_full();
        let is_unwatched = |id: &SessionId| !self.core.borrow().waits.is_watched(*id) && !is_awaited(id);
        let unwatched: Vec<_> = self.removals.waiting.borrow_mut().extract_if(.., is_unwatched).collect();
        for id in unwatched {
            if self.store.is_nearly_full() || self.store.transaction(|| self.store.purge_session(id)).is_err() {
                self.removals.unpurged.borrow_mut().insert(id);
            }
            self.removals.purged.notify_one();
        }
    }

    /// Returns when no file has a word of the sessions that have been purged. A failure is only logged, since they are
    /// removed all the same, and the next round of tidying tries again.
    pub async fn erase_removed(&self) {
        // A keeper's spool goes just after its session does.
        let is_of_removed = |link: &LinkHandle| self.read(|core, _| core.session(link.session).is_err());
        loop {
            let ended = self.news.keeper_or_operation_ended.notified();
            if !self.agents.links.borrow().values().any(is_of_removed) {
                break;
            }
            ended.await;
        }
        complain_of(self.erase().await);
    }

    /// A removed session's result stays whole only until its report is read.
    pub fn erase_read_reports(&self) {
        if self.removals.has_lent_results.get() {
            self.removals.purged.notify_one();
        }
    }

    pub(super) async fn erase(&self) -> Result<()> {
        let _alone = self.removals.erasing.lock().await;
        self.finish_purges().await?;
        while self.store.strip_some_events()? {
            yield_now().await;
        }
        self.removals.has_lent_results.set(self.store.has_whole_events_of_removed()?);
        let purges = self.store.unerased_purges()?;
        if purges == 0 {
            return Ok(());
        }
        let deletions = self.store.begin_rewriting_index()?;
        self.compact_index().await?;
        self.store.note_index_rewritten(deletions)?;
        self.shrink().await?;
        self.store.note_erased(purges)
    }

    /// One that fails is tried again by the next round of tidying, or by the next hub.
    async fn finish_purges(&self) -> Result<()> {
        let unpurged = self.removals.unpurged.borrow().clone();
        for id in &unpurged {
            while self.store.purge_some(*id)? {
                self.pause().await;
            }
            self.removals.unpurged.borrow_mut().remove(id);
        }
        Ok(())
    }
}
