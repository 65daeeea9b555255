//! What the hub does while the store takes nothing, as on a full disk.
//!
//! An agent's output waits, and the agent is not blamed for the silence. What stops an agent or frees space is stored in
//! the store's reserve. If even that fails, the keepers are told to stop directly, and the record follows when it can.

use std::io::Write;
use std::rc::Rc;

use tokio::sync::watch;

use super::{Hub, complain};
use crate::agent::keeper::protocol::ToKeeper;
use crate::api::wire::{SessionId, SessionView};
use crate::base::error::{Code, Error, Result};
use crate::base::platform;
use crate::base::time::Time;
use crate::core::session::{Core, Session, Step};

/// Tells of each change that fails although it may use the reserve.
pub struct ReserveFailures(watch::Receiver<Option<Error>>);

impl ReserveFailures {
    /// Waits for `work`, unless such a failure comes first, since `work` may then never end.
    pub async fn cut_short<T>(&mut self, work: impl Future<Output = T>) -> Result<T> {
        let failure = async { self.0.changed().await.ok().and_then(|()| self.0.borrow().clone()) };
        tokio::select! {
            biased;
            value = work => Ok(value),
            Some(error) = failure => Err(error),
        }
    }
}

impl Hub {
    pub(super) fn change_with_reserve<T>(self: &Rc<Self>, apply: impl FnOnce(&mut Step) -> Result<T>) -> Result<T> {
        self.change(|step| {
            self.store.use_reserve();
            apply(step)
        })
    }

    pub(super) fn reserve_failures(&self) -> ReserveFailures {
        ReserveFailures(self.news.reserve_failed.subscribe())
    }

    pub(super) fn is_being_interrupted(&self, id: SessionId) -> bool {
        self.read(|core, _| core.session(id).is_ok_and(|session| session.process.is_being_interrupted()))
    }

    /// An agent's output could not be stored. Those who wait on its session are told, rather than left hanging.
    pub(super) fn report_unstored_output(&self, session: SessionId, error: Error) {
        let known = self.agents.unstored.borrow_mut().insert(session, error.clone());
        if known.as_ref() != Some(&error) {
            complain(&error);
            self.news.touched.send_replace(());
        }
        self.news.tell_watchers(session, Some(error));
    }

    /// The session as the core shows it, and why its output waits if it does.
    pub(super) fn view_of(&self, core: &Core, session: &Session, now: Time) -> SessionView {
        let mut view = core.view(session, now);
        match self.agents.unstored.borrow().get(&session.id) {
            Some(error) if error.code == Code::StoreFull => {
                view.waiting = Some("the disk is full; its output is kept until there is room".into());
            }
            Some(error) => view.waiting = Some(format!("its output cannot be stored on the disk: {error}")),
            None => {}
        }
        view
    }

    /// Tells the session's keeper to end its agent, with no record of that. Says whether there was one to tell.
    pub(super) fn stop_unrecorded(&self, id: SessionId) -> bool {
        let Some(run) = self.read(|core, _| Some(core.session(id).ok()?.run()?.id)) else { return false };
        let Ok(mut keeper) = platform::connect(&self.home.keeper_socket(run)) else { return false };
        writeln!(keeper, "{}", serde_json::json!(ToKeeper::Stop)).is_ok()
    }
}
