//! The one session or lane that the pane shows in detail. Its feeds end when it is dropped.

use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

use super::feeds::{self, Detail, DetailSender};
use super::list::Item;
use super::page::{Content, Page};
use super::scrollback::Scrollback;
use super::viewport::Viewport;
use crate::api::wire::{Entry, LaneView, MessageView, Pending, SessionView};
use crate::base::error::{Error, Result};
use crate::base::text::inert;
use crate::base::threads;
use crate::client::{Client, HangUpGuard};

pub enum Focus {
    Session(Box<SessionFocus>),
    Lane(Box<LaneFocus>),
}

impl Focus {
    pub fn open(client: &Client, item: &Item, sender: &DetailSender) -> Result<Self> {
        Ok(match item {
            Item::Session(session) => Self::Session(Box::new(SessionFocus::open(client, session, sender)?)),
            Item::Lane(lane) => Self::Lane(Box::new(LaneFocus::open(client, lane, sender)?)),
        })
    }

    /// Takes in the item's latest form. It is false if the item is another.
    pub fn update(&mut self, item: &Item) -> bool {
        match (self, item) {
            (Self::Session(focus), Item::Session(session)) if focus.session.name == session.name => {
                focus.update(session)
            }
            (Self::Lane(focus), Item::Lane(lane)) if focus.lane.name == lane.name => focus.update(lane),
            _ => return false,
        }
        true
    }

    pub fn hear(&mut self, detail: Detail) {
        match (self, detail) {
            (Self::Session(focus), detail) => focus.hear(detail),
            (Self::Lane(focus), Detail::Lane(content)) => focus.page.fill(content),
            (Self::Lane(focus), Detail::Lost(error)) => focus.page.fill(Content::Failed(error)),
            (Self::Lane(_), _) => {}
        }
    }

    pub fn is_lost(&self) -> bool {
        match self {
            Self::Session(focus) => focus.lost.is_some(),
            Self::Lane(focus) => matches!(focus.page.content(), Content::Failed(_)),
        }
    }

    pub fn viewport(&mut self) -> &mut Viewport {
        match self {
            Self::Session(focus) => &mut focus.scrollback.viewport,
            Self::Lane(focus) => &mut focus.page.viewport,
        }
    }
}

pub struct LaneFocus {
    pub lane: LaneView,
    pub page: Page,
    /// Sending the lane here has `feeds::lane` fetch its details again.
    refreshes: Sender<LaneView>,
    _guard: Arc<HangUpGuard>,
}

impl LaneFocus {
    fn open(client: &Client, lane: &LaneView, sender: &DetailSender) -> Result<Self> {
        let (refreshes, receiver) = channel();
        let guard = start_feed(client, sender, move |client, sender| feeds::lane(client, &receiver, sender))?;
        let _ = refreshes.send(lane.clone());
        Ok(Self { lane: lane.clone(), page: Page::default(), refreshes, _guard: guard })
    }

    fn update(&mut self, lane: &LaneView) {
        if self.lane != *lane {
            self.lane = lane.clone();
            self.refresh();
        }
    }

    pub fn refresh(&self) {
        let _ = self.refreshes.send(self.lane.clone());
    }
}

pub struct SessionFocus {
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

impl SessionFocus {
    fn open(client: &Client, session: &SessionView, sender: &DetailSender) -> Result<Self> {
        let (refreshes, receiver) = channel();
        let name = session.name.clone();
        let guards = [
            start_feed(client, sender, move |client, sender| feeds::transcript(client, name, sender))?,
            start_feed(client, sender, move |client, sender| feeds::details(client, &receiver, sender))?,
        ];
        let focus = Self {
            session: session.clone(),
            scrollback: Scrollback::new(),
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

    fn update(&mut self, session: &SessionView) {
        // `heard_at` changes all through a turn, and a change in it alone calls for no refresh.
        self.session.heard_at = session.heard_at;
        if self.session != *session {
            self.session = session.clone();
            self.refresh();
        }
    }

    fn hear(&mut self, detail: Detail) {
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
            Detail::Lane(_) => {}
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
    threads::spawn(move || {
        if let Err(error) = feed(&client, &sender) {
            let _ = sender.send(Detail::Lost(error));
        }
    })?;
    Ok(guard)
}
