//! Tidying the database while the hub lives. Each step is a short transaction, and other work runs between two.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use super::link::Handle;
use super::{Hub, complain};
use crate::base::error::Result;

/// How often to look for what has expired, if no session is removed meanwhile.
const INTERVAL: Duration = Duration::from_secs(3600);

const STEP_PAUSE: Duration = Duration::from_millis(2);

/// A search itself indexes what is missing, and this many rows do not hold it up for long.
const UNINDEXED_ROWS: u64 = 2000;

/// The command that waits for a turn gets its reply before the hub turns to indexing that.
const INDEX_DELAY: Duration = Duration::from_millis(250);

impl Hub {
    pub(super) async fn keep_tidy(self: Rc<Self>) {
        loop {
            self.expire_folders();
            if let Err(error) = self.tidy().await {
                complain(&error);
            }
            let _ = timeout(INTERVAL, self.purged.notified()).await;
        }
    }

    pub(super) async fn keep_indexed(self: Rc<Self>) {
        let mut events = self.events.subscribe();
        loop {
            // On a disk that is full, this is tried again after a later event.
            if let Err(error) = self.index_backlog().await {
                complain(&error);
            }
            let _ = events.changed().await;
        }
    }

    async fn index_backlog(&self) -> Result<()> {
        if self.store.index_backlog()? <= UNINDEXED_ROWS || self.store.is_nearly_full() {
            return Ok(());
        }
        sleep(INDEX_DELAY).await;
        self.exit_if_homeless();
        let end = self.store.last_row()?;
        while self.store.index_some(end)? {
            self.pause().await;
        }
        Ok(())
    }

    async fn tidy(&self) -> Result<()> {
        self.pause().await;
        self.erase().await?;
        while self.store.expire_some_receipts(self.now())? || self.store.expire_some_usage(self.now())? {
            self.pause().await;
        }
        let mut after = 0;
        while let Some(reached) = self.store.expire_some_events(self.now(), after)? {
            after = reached;
            self.pause().await;
        }
        self.compact_index().await?;
        if self.store.has_much_free_space()? {
            self.shrink().await?;
        }
        Ok(())
    }

    /// Returns when no file has a word of the sessions that have been purged. A failure is only logged, since they are
    /// removed all the same, and the next round of tidying tries again.
    pub(super) async fn erase_removed(&self) {
        // A keeper's spool goes just after its session does.
        let is_of_removed = |link: &Handle| self.read(|core, _| core.session(link.session).is_err());
        loop {
            let ended = self.keeper_or_operation_ended.notified();
            if !self.links.borrow().values().any(is_of_removed) {
                break;
            }
            ended.await;
        }
        if let Err(error) = self.erase().await {
            complain(&error);
        }
    }

    /// A removed session's result stays whole only until its report is read.
    pub(super) fn erase_read_reports(&self) {
        if self.has_lent_results.get() {
            self.purged.notify_one();
        }
    }

    async fn erase(&self) -> Result<()> {
        let _alone = self.erasing.lock().await;
        self.finish_purges().await?;
        while self.store.strip_some_events()? {
            yield_now().await;
        }
        self.has_lent_results.set(self.store.has_whole_events_of_removed()?);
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
        let unpurged = self.unpurged.borrow().clone();
        for id in &unpurged {
            while self.store.purge_some(*id)? {
                self.pause().await;
            }
            self.unpurged.borrow_mut().remove(id);
        }
        Ok(())
    }

    async fn compact_index(&self) -> Result<()> {
        while self.store.compact_some_of_index()? {
            yield_now().await;
        }
        Ok(())
    }

    async fn shrink(&self) -> Result<()> {
        while self.store.give_back_some_space()? {
            yield_now().await;
        }
        self.store.empty_log()
    }

    async fn pause(&self) {
        sleep(STEP_PAUSE).await;
        self.exit_if_homeless();
    }
}
