//! Tidying the database while the hub lives. Each step is a short transaction, and other work runs between two.

use std::rc::Rc;
use std::time::Duration;

use tokio::task::yield_now;
use tokio::time::{sleep, timeout};

use crate::base::error::Result;
use crate::hub::{Hub, complain_of};

/// How often to look for what has expired, if no session is removed meanwhile.
const INTERVAL: Duration = Duration::from_secs(3600);

const STEP_PAUSE: Duration = Duration::from_millis(2);

/// A search itself indexes what is missing, and this many rows do not hold it up for long.
const UNINDEXED_ROWS: u64 = 2000;

/// The command that waits for a turn gets its reply before the hub turns to indexing that.
const INDEX_DELAY: Duration = Duration::from_millis(250);

impl Hub {
    pub async fn keep_tidy(self: Rc<Self>) {
        loop {
            self.expire_folders();
            complain_of(self.tidy().await);
            let _ = timeout(INTERVAL, self.removals.purged.notified()).await;
        }
    }

    pub async fn keep_indexed(self: Rc<Self>) {
        let mut events = self.news.events.subscribe();
        loop {
            // On a disk that is full, this is tried again after a later event.
            complain_of(self.index_backlog().await);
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

    pub(super) async fn compact_index(&self) -> Result<()> {
        while self.store.compact_some_of_index()? {
            yield_now().await;
        }
        Ok(())
    }

    pub(super) async fn shrink(&self) -> Result<()> {
        while self.store.give_back_some_space()? {
            yield_now().await;
        }
        self.store.empty_log()
    }

    pub(super) async fn pause(&self) {
        sleep(STEP_PAUSE).await;
        self.exit_if_homeless();
    }
}
