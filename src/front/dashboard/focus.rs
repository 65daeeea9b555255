//! The one session or lane that the pane shows in detail. Its feeds end when it is dropped.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use super::feeds::{self, Detail, DetailSender};
use super::list::Item;
use super::page::{Content, Page};
use super::scrollback::Scrollback;
use super::viewport::Viewport;
use crate::api::wire::{Entry, MessageView, Pending};
use crate::base::error::{Error, Result};
use crate::base::text::inert;
use crate::base::threads;
use crate::client::{Client, HangUpGuard};

pub struct Focus {
    pub item: Item,
    pub details: Details,
    /// Sending the item here makes `feeds::details` fetch its details again.
    refreshes: Sender<Item>,
    _guards: Vec<Arc<HangUpGuard>>,
}

/// What the feeds have brought. A lane fills only `page`, and a session all the rest.
#[derive(Default)]
pub struct Details {
    pub page: Page,
    pub scrollback: Scrollback,
    /// The screen of a live terminal session, which is shown in place of the transcript.
    pub screen: Option<String>,
    pub requests: Vec<Pending>,
    /// The start of the queue.
    pub queue: Vec<MessageView>,
    /// Why one of the feeds ended.
    pub lost: Option<Error>,
}

impl Focus {
    pub fn open(client: &Client, item: Item, sender: &DetailSender) -> Result<Self> {
        let (refreshes, receiver) = channel();
        let mut guards =
            vec![start_feed(client, sender, move |client, sender| feeds::details(client, &receiver, sender))?];
        if let Item::Session(session) = &item {
            let name = session.name.clone();
            guards.push(start_feed(client, sender, move |client, sender| feeds::transcript(client, name, sender))?);
        }
        let _ = refreshes.send(item.clone());
        Ok(Self { item, details: Details::default(), refreshes, _guards: guards })
    }

    /// Takes in the item's latest form, and fetches its details again if it has changed.
    pub fn update(&mut self, item: Item) {
        // `heard_at` changes all through a turn, and a change in it alone calls for no refresh.
        if let (Item::Session(old), Item::Session(new)) = (&mut self.item, &item) {
            Arc::make_mut(old).heard_at = new.heard_at;
        }
        if self.item != item {
            self.item = item;
            self.refresh();
        }
    }

    pub fn refresh(&self) {
        let _ = self.refreshes.send(self.item.clone());
    }

    pub fn hear(&mut self, detail: Detail) {
        match detail {
            Detail::Records(records) => {
                // One of several requests can come or go with no change in the list.
                if records.iter().any(|record| matches!(record.entry, Entry::Permission(_))) {
                    self.refresh();
                }
                for record in records {
                    self.details.scrollback.add(record);
                }
            }
            Detail::Waiting { requests, queue } => {
                self.details.requests = requests;
                self.details.queue = queue;
            }
            Detail::Screen(screen) => self.details.screen = screen.map(|screen| inert(&screen).into()),
            Detail::Lane(content) => self.details.page.fill(content),
            Detail::Lost(error) => {
                self.details.page.fill(Content::Failed(error.clone()));
                self.details.lost = Some(error);
            }
        }
    }

    pub fn viewport(&mut self) -> &mut Viewport {
        match self.item {
            Item::Session(_) => &mut self.details.scrollback.viewport,
            Item::Lane(_) => &mut self.details.page.viewport,
        }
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
    threads::spawn(move || {
        if let Err(error) = feed(&client, &sender) {
            let _ = sender.send(Detail::Lost(error));
        }
    })?;
    Ok(guard)
}
