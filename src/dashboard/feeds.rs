//! The threads that listen to the hub, and the news that they bring.

use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender};
use std::time::Duration;

use super::actions::Action;
use crate::client::Client;
use crate::error::{Code, Context, Error, Result};
use crate::wire::{LogQuery, MessageView, Pending, Record, Request, SessionView, State, Transport};

/// How far back a transcript is read.
const TURNS: u64 = 20;

/// A keeper does not announce changes, so a screen is looked at this often while its program works or it changes.
const GLANCE: Duration = Duration::from_millis(200);

/// After this many glances that find nothing new, a resting program's screen is left alone.
const STILL: u32 = 5;

pub enum News {
    /// The next key is read once the sender is dropped.
    Input(crossterm::event::Event, Sender<()>),
    Sessions(Vec<SessionView>),
    /// The hub has gone, and the next `Sessions` is from another.
    HubLost,
    /// About the focus with this number, which may be an earlier one by now.
    Focus(u64, Detail),
    Answered(Action, Result<String>),
    Fatal(Error),
}

pub enum Detail {
    Records(Vec<Record>),
    Waiting { requests: Vec<Pending>, queue: Vec<MessageView> },
    Screen(Option<String>),
    Lost(Error),
}

pub fn spawn(work: impl FnOnce() + Send + 'static) -> Result<()> {
    std::thread::Builder::new().spawn(work).map(drop).context("start a thread")
}

fn unheard<T>(_: T) -> Error {
    Error::new(Code::Cancelled, "nobody is listening")
}

/// The only feed that starts a hub where there is none.
pub fn watch_sessions(client: &Client, news: SyncSender<News>) -> Result<()> {
    let mut call = client.open(Request::List { watch: true })?;
    spawn(move || {
        loop {
            let item = match call.next_unless_lost() {
                Ok(sessions) => sessions.map_or(News::HubLost, News::Sessions),
                Err(error) => return drop(news.send(News::Fatal(error))),
            };
            if news.send(item).is_err() {
                return;
            }
        }
    })
}

/// Where a focus's feeds report.
#[derive(Clone)]
pub struct Outlet(pub u64, pub SyncSender<News>);

impl Outlet {
    pub fn send(&self, detail: Detail) -> Result<()> {
        self.1.send(News::Focus(self.0, detail)).map_err(unheard)
    }
}

pub fn transcript(client: &Client, name: String, outlet: &Outlet) -> Result<()> {
    let query = LogQuery { name, last_turns: Some(TURNS), follow: true, ..LogQuery::default() };
    client.log(query, |records| outlet.send(Detail::Records(records)))
}

/// Fetches what the list and the transcript do not tell, each time that it is handed the session.
pub fn details(client: &Client, nudges: &Receiver<SessionView>, outlet: &Outlet) -> Result<()> {
    let mut nudge = nudges.recv().map_err(unheard)?;
    loop {
        let session = nudges.try_iter().last().unwrap_or(nudge);
        let name = || session.name.clone();
        let requests = client.ask(Request::Pending { name: Some(name()) })?;
        let queue = if session.queued > 0 { client.ask(Request::Queue { name: name() })? } else { Vec::new() };
        outlet.send(Detail::Waiting { requests, queue })?;
        nudge = match session.transport {
            Transport::Pty => watch_screen(client, &session, nudges, outlet)?,
            _ => nudges.recv().map_err(unheard)?,
        };
    }
}

/// Gives the next nudge.
fn watch_screen(
    client: &Client,
    session: &SessionView,
    nudges: &Receiver<SessionView>,
    outlet: &Outlet,
) -> Result<SessionView> {
    let (mut shown, mut still) = (None, 0);
    while still < STILL || matches!(session.state, State::Running | State::Starting) {
        let screen = client.peek(&session.name, false).ok().map(|peek| peek.text);
        still += 1;
        if shown.as_ref() != Some(&screen) {
            outlet.send(Detail::Screen(screen.clone()))?;
            (shown, still) = (Some(screen), 0);
        }
        match nudges.recv_timeout(GLANCE) {
            Err(RecvTimeoutError::Timeout) => {}
            nudge => return nudge.map_err(unheard),
        }
    }
    nudges.recv().map_err(unheard)
}
