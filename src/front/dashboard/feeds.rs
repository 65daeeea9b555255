//! The threads that talk to the hub, and the news that they bring.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel};
use std::time::Duration;

use super::actions::{Asked, Done};
use super::list::Item;
use super::page::Content;
use super::text::patch_text;
use crate::api::request;
use crate::api::request::Ask;
use crate::api::wire::{LaneStage, LaneView, LogQuery, MessageView, Pending, Record, SessionView, State, Transport};
use crate::base::error::{Code, Error, Result};
use crate::base::threads;
use crate::client::{Answers, Client};

/// How many of a transcript's latest turns are read.
const TURNS: u64 = 20;

/// A keeper does not announce changes, so its screen is polled this often while it changes or the program works.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// Polling stops after this many polls in a row find no change, unless the program is working.
const MAX_UNCHANGED_POLLS: u32 = 5;

/// The pause before a host that has failed is tried again.
const HOST_RETRY: Duration = Duration::from_secs(5);

pub enum News {
    /// The next key is read once the sender is dropped.
    Input(crossterm::event::Event, Sender<()>),
    /// A machine's sessions, and their open requests. The host is `None` for this machine.
    Sessions(Option<String>, Vec<SessionView>, Vec<Pending>),
    Lanes(Option<String>, Vec<LaneView>),
    /// The machine's hub has gone or cannot be reached, for this reason if one is known.
    Lost(Option<String>, Option<Error>),
    /// A detail for the focus with this number. That focus may have been replaced by now.
    Focus(u64, Detail),
    Answered(Asked, Result<Done>),
    /// What was looked up for the page or the choices with this number, which may have been closed by now.
    Found(u64, Found),
    Fatal(Error),
}

pub enum Found {
    Page(Content),
    Harnesses(Result<Vec<String>>),
    Models(Vec<String>),
}

pub enum Detail {
    Records(Vec<Record>),
    Waiting { requests: Vec<Pending>, queue: Vec<MessageView> },
    Screen(Option<String>),
    Lane(Content),
    Lost(Error),
}

/// Starts a thread that performs the actions sent to it, one after another.
pub fn start_performer(client: Client, news: SyncSender<News>) -> Result<Sender<Asked>> {
    let (actions, waiting) = channel::<Asked>();
    threads::spawn(move || {
        for asked in waiting {
            let answer = asked.action.perform(&client);
            let _ = news.send(News::Answered(asked, answer));
        }
    })?;
    Ok(actions)
}

/// The error that ends a feed when the other end of its channel has been dropped.
fn channel_closed<T>(_: T) -> Error {
    Error::new(Code::Cancelled, "nobody is listening")
}

/// Sends a machine's sessions whenever they change. Only the two lists start a hub if none is running.
pub fn watch_sessions(client: Client, news: SyncSender<News>) -> Result<()> {
    let (mut blocked, mut requests) = (Vec::new(), Vec::new());
    let call = client.open(request::List { watch: true })?;
    watch(call, client.host.clone(), news, move |heard: Result<Option<Vec<SessionView>>>| {
        let host = client.host.clone();
        let Ok(Some(sessions)) = heard else { return Some(News::Lost(host, heard.err())) };
        let now_blocked = sessions.iter().filter(|session| session.state == State::Blocked);
        let now_blocked: Vec<_> = now_blocked.map(|session| (session.name.clone(), session.updated_at)).collect();
        if now_blocked != blocked {
            blocked = now_blocked;
            requests = client.ask(request::Pending { name: None }).unwrap_or_default();
        }
        Some(News::Sessions(host, sessions, requests.clone()))
    })
}

/// Sends a machine's lanes whenever they change. If the machine is lost, `watch_sessions` reports that.
pub fn watch_lanes(client: Client, news: SyncSender<News>) -> Result<()> {
    let call = client.open(request::LaneList { watch: true })?;
    watch(call, client.host.clone(), news, move |heard| Some(News::Lanes(client.host.clone(), heard.ok()??)))
}

fn watch<R: Ask + Into<request::Request> + Send + 'static>(
    mut call: Answers<R>,
    host: Option<String>,
    news: SyncSender<News>,
    mut news_in: impl FnMut(Result<Option<R::Answer>>) -> Option<News> + Send + 'static,
) -> Result<()> {
    threads::spawn(move || {
        loop {
            let heard = match call.next_unless_lost() {
                Err(error) if host.is_none() => return drop(news.send(News::Fatal(error))),
                heard => heard,
            };
            let has_failed = heard.is_err();
            if news_in(heard).is_some_and(|item| news.send(item).is_err()) {
                return;
            }
            if has_failed {
                std::thread::sleep(HOST_RETRY);
            }
        }
    })
}

/// Sends the details of one focus to the screen's thread.
#[derive(Clone)]
pub struct DetailSender {
    pub focus_number: u64,
    pub news: SyncSender<News>,
}

impl DetailSender {
    pub fn send(&self, detail: Detail) -> Result<()> {
        self.news.send(News::Focus(self.focus_number, detail)).map_err(channel_closed)
    }
}

pub fn transcript(client: &Client, name: String, sender: &DetailSender) -> Result<()> {
    let query = LogQuery { name, last_turns: Some(TURNS), follow: true, ..LogQuery::default() };
    client.log(query, |records| sender.send(Detail::Records(records)))
}

/// Fetches an item's details, and does so again each time that `refreshes` brings the item.
pub fn details(client: &Client, refreshes: &Receiver<Item>, sender: &DetailSender) -> Result<()> {
    let mut next = refreshes.recv().map_err(channel_closed)?;
    loop {
        let item = refreshes.try_iter().last().unwrap_or(next);
        sender.send(fetch(client, &item)?)?;
        next = match item {
            Item::Session(session) if session.transport == Transport::Pty => {
                watch_screen(client, &session, refreshes, sender)?
            }
            _ => refreshes.recv().map_err(channel_closed)?,
        };
    }
}

fn fetch(client: &Client, item: &Item) -> Result<Detail> {
    let name = item.name().to_owned();
    match item {
        Item::Session(session) => {
            let requests = client.ask(request::Pending { name: Some(name.clone()) })?;
            let queue = if session.queued > 0 { client.ask(request::Queue { name })? } else { Vec::new() };
            Ok(Detail::Waiting { requests, queue })
        }
        Item::Lane(lane) => {
            let details = client.ask(request::LaneShow { name })?;
            let is_held = matches!(lane.stage, LaneStage::Ready | LaneStage::Stuck) && lane.needs_person;
            let patch = (is_held && details.lane.is_as_pinned()).then(|| client.lane_patch(&lane.name)).transpose()?;
            Ok(Detail::Lane(Content::Lane(Box::new(details), patch.as_deref().map(patch_text))))
        }
    }
}

/// Polls the screen until `refreshes` brings the session again, and returns that.
fn watch_screen(
    client: &Client,
    session: &SessionView,
    refreshes: &Receiver<Item>,
    sender: &DetailSender,
) -> Result<Item> {
    let mut shown = None;
    let mut unchanged_polls = 0;
    while unchanged_polls < MAX_UNCHANGED_POLLS || matches!(session.state, State::Running | State::Starting) {
        let screen = client.peek(&session.name, false).ok().map(|peek| peek.text);
        unchanged_polls += 1;
        if shown.as_ref() != Some(&screen) {
            sender.send(Detail::Screen(screen.clone()))?;
            shown = Some(screen);
            unchanged_polls = 0;
        }
        match refreshes.recv_timeout(POLL_INTERVAL) {
            Err(RecvTimeoutError::Timeout) => {}
            received => return received.map_err(channel_closed),
        }
    }
    refreshes.recv().map_err(channel_closed)
}
