//! The one session whose insides are on the screen. Its feeds end when it is dropped.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use super::feeds::{self, Detail, Outlet};
use super::scrollback::Scrollback;
use crate::client::{Client, HangUpGuard};
use crate::error::{Error, Result};
use crate::text::inert;
use crate::wire::{Entry, MessageView, Pending, SessionView};

pub struct Focus {
    pub number: u64,
    pub session: SessionView,
    pub scrollback: Scrollback,
    /// A live terminal's, which is shown in place of the transcript.
    pub screen: Option<String>,
    pub requests: Vec<Pending>,
    /// The start of the queue.
    pub queue: Vec<MessageView>,
    pub lost: Option<Error>,
    nudges: Sender<SessionView>,
    _guards: [Arc<HangUpGuard>; 2],
}

impl Focus {
    pub fn open(client: &Client, session: SessionView, outlet: Outlet) -> Result<Self> {
        let ((nudges, nudged), name) = (channel(), session.name.clone());
        let tethers = [
            start(client, &outlet, move |client, outlet| feeds::transcript(client, name, outlet))?,
            start(client, &outlet, move |client, outlet| feeds::details(client, &nudged, outlet))?,
        ];
        let (scrollback, screen, requests, queue, lost) = Default::default();
        let focus =
            Self { number: outlet.0, session, scrollback, screen, requests, queue, lost, nudges, _guards: tethers };
        focus.nudge();
        Ok(focus)
    }

    pub fn update(&mut self, session: &SessionView) {
        // That a turn has been heard from again is no reason to ask about anything else.
        self.session.heard_at = session.heard_at;
        if self.session != *session {
            self.session = session.clone();
            self.nudge();
        }
    }

    pub fn hear(&mut self, detail: Detail) {
        match detail {
            Detail::Records(records) => {
                // One of several requests can come or go with no change in the list.
                if records.iter().any(|record| matches!(record.entry, Entry::Permission(_))) {
                    self.nudge();
                }
                records.into_iter().for_each(|record| self.scrollback.add(record));
            }
            Detail::Waiting { requests, queue } => (self.requests, self.queue) = (requests, queue),
            Detail::Screen(screen) => self.screen = screen.map(|screen| inert(&screen).into()),
            Detail::Lost(error) => self.lost = Some(error),
        }
    }

    fn nudge(&self) {
        let _ = self.nudges.send(self.session.clone());
    }
}

fn start(
    client: &Client,
    outlet: &Outlet,
    feed: impl FnOnce(&Client, &Outlet) -> Result<()> + Send + 'static,
) -> Result<Arc<HangUpGuard>> {
    let ((client, guard), outlet) = (client.with_hang_up_guard(), outlet.clone());
    feeds::spawn(move || drop(feed(&client, &outlet).or_else(|error| outlet.send(Detail::Lost(error)))))?;
    Ok(guard)
}
