//! The one session that the pane shows in detail. Its feeds end when it is dropped.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use super::feeds::{self, Detail, DetailSender};
use super::scrollback::Scrollback;
use crate::client::{Client, HangUpGuard};
use crate::error::{Error, Result};
use crate::text::inert;
use crate::wire::{Entry, MessageView, Pending, SessionView};

pub struct Focus {
    pub number: u64,
    pub session: SessionView,
    pub scrollback: Scrollback,
    /// The screen of a live terminal session, which is shown in place of the transcript.
    pub screen: Option<String>,
    pub requests: Vec<Pending>,
    /// The start of the queue.
    pub queue: Vec<MessageView>,
    /// Why one of the feeds ended.
    pub lost: Option<Error>,
    /// Sending the session here has `feeds::details` fetch everything again.
    refreshes: Sender<SessionView>,
    _guards: [Arc<HangUpGuard>; 2],
}

impl Focus {
    pub fn open(client: &Client, session: SessionView, sender: DetailSender) -> Result<Self> {
        let (refreshes, receiver) = channel();
        let name = session.name.clone();
        let guards = [
            start_feed(client, &sender, move |client, sender| feeds::transcript(client, name, sender))?,
            start_feed(client, &sender, move |client, sender| feeds::details(client, &receiver, sender))?,
        ];
        let focus = Self {
            number: sender.focus_number,
            session,
            scrollback: Scrollback::default(),
            screen: None,
            requests: Vec::new(),
            queue: Vec::new(),
            lost: None,
            refreshes,
            _guards: guards,
        };
        focus.refresh();
        Ok(focus)
    }

    pub fn update(&mut self, session: &SessionView) {
        // `heard_at` changes all through a turn, and a change in it alone calls for no refresh.
        self.session.heard_at = session.heard_at;
        if self.session != *session {
            self.session = session.clone();
            self.refresh();
        }
    }

    pub fn hear(&mut self, detail: Detail) {
        match detail {
            Detail::Records(records) => {
                // One of several requests can come or go with no change in the list.
                if records.iter().any(|record| matches!(record.entry, Entry::Permission(_))) {
                    self.refresh();
                }
                for record in records {
                    self.scrollback.add(record);
                }
            }
            Detail::Waiting { requests, queue } => {
                self.requests = requests;
                self.queue = queue;
            }
            Detail::Screen(screen) => self.screen = screen.map(|screen| inert(&screen).into()),
            Detail::Lost(error) => self.lost = Some(error),
        }
    }

    fn refresh(&self) {
        let _ = self.refreshes.send(self.session.clone());
    }
}

/// Runs `feed` on a thread of its own. Dropping the guard hangs up the feed's connection to the hub.
fn start_feed(
    client: &Client,
    sender: &DetailSender,
    feed: impl FnOnce(&Client, &DetailSender) -> Result<()> + Send + 'static,
) -> Result<Arc<HangUpGuard>> {
    let (client, guard) = client.clone().starting_no_hub().with_hang_up_guard();
    let sender = sender.clone();
    feeds::spawn(move || {
        if let Err(error) = feed(&client, &sender) {
            let _ = sender.send(Detail::Lost(error));
        }
    })?;
    Ok(guard)
}
