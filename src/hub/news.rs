//! How the hub's tasks wake each other. A wake-up carries next to nothing: whoever is woken reads the core or the store.

use std::cell::RefCell;
use std::collections::BTreeMap;

use tokio::sync::{Notify, watch};

use crate::api::wire::SessionId;
use crate::base::error::Error;

#[derive(Default)]
pub struct News {
    /// Holds the number of the last event.
    pub events: watch::Sender<u64>,
    /// Fires for any change in any session, lane or operation.
    pub touched: watch::Sender<()>,
    /// Fires for any change in a lane or an order.
    pub lanes_changed: watch::Sender<()>,
    /// Each fires for any change in its session, or with the reason why its agent's output cannot be stored.
    sessions: RefCell<BTreeMap<SessionId, watch::Sender<Option<Error>>>>,
    /// Fires when the store refuses a change that may use its reserve.
    pub reserve_failed: watch::Sender<Option<Error>>,
    /// Has the timer look at its deadlines again.
    pub rearm: Notify,
    pub keeper_or_operation_ended: Notify,
    pub names_changed: Notify,
}

impl News {
    pub fn after(last_event: u64) -> Self {
        Self { events: watch::Sender::new(last_event), ..Self::default() }
    }

    pub fn watch(&self, id: SessionId) -> watch::Receiver<Option<Error>> {
        self.sessions.borrow_mut().entry(id).or_default().subscribe()
    }

    pub fn tell_watchers(&self, id: SessionId, unstored: Option<Error>) {
        let mut sessions = self.sessions.borrow_mut();
        let has_no_watchers = sessions.get(&id).is_some_and(|watchers| watchers.send(unstored).is_err());
        if has_no_watchers {
            sessions.remove(&id);
        }
    }
}
