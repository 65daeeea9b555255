//! Tidying the database while the hub lives. Each step is a short transaction, and other work runs between two.

use std::rc::Rc;
use std::time::Duration;

use tokio::time::{sleep, timeout};

use super::{Hub, complain};
use crate::error::Result;

/// How often to look for what has expired, if no session is removed meanwhile.
const INTERVAL: Duration = Duration::from_secs(3600);

const STEP_PAUSE: Duration = Duration::from_millis(2);

impl Hub {
    pub(super) async fn keep_tidy(self: Rc<Self>) {
        loop {
            if let Err(error) = self.tidy().await {
                complain(&error);
            }
            let _ = timeout(INTERVAL, self.purged.notified()).await;
        }
    }

    async fn tidy(&self) -> Result<()> {
        self.pause().await;
        while self.store.expire_some_receipts(self.now())? {
            self.pause().await;
        }
        let mut after = 0;
        while let Some(reached) = self.store.expire_some_events(self.now(), after)? {
            after = reached;
            self.pause().await;
        }
        if self.store.has_much_free_space()? {
            while self.store.give_back_some_space()? {
                self.pause().await;
            }
            self.store.empty_log()?;
        }
        Ok(())
    }

    async fn pause(&self) {
        sleep(STEP_PAUSE).await;
        self.exit_if_homeless();
    }
}
