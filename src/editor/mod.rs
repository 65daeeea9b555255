//! `lanemux acp`: lanemux as an ACP agent on stdio, for an editor. A session's name is its ACP id.
//!
//! It is a client of the hub like any other command, so it outlasts a hub, and nothing ends with it. One thread holds the
//! state and writes the frames. Whatever has to wait for the hub runs on a thread of its own, and comes back as [`News`].

mod attached;
mod methods;
mod options;
mod permissions;
mod prompts;
mod requests;
mod rpc;
mod updates;

use std::collections::BTreeMap;
use std::sync::mpsc::{SyncSender, sync_channel};

use serde_json::Value;

use crate::client::Client;
use crate::error::{Context, Result};
use crate::wire::NewSession;
use attached::{Attached, SessionNews};
use rpc::{Failure, Frame, Output};

/// With this much news unread, the other threads wait, and the hub holds the rest for them.
const BACKLOG: usize = 16;

enum News {
    Frame(Frame),
    InputEnded,
    /// The answer to one of the editor's requests that needs nothing more.
    Answered(Value, Result<Value, Failure>),
    /// The editor's request has made or found a session, which is to be followed from now on.
    Opened(Value, Result<Box<methods::Opened>, Failure>),
    Session(String, SessionNews),
}

/// Starts the threads that wait for the hub.
#[derive(Clone)]
struct Errands {
    client: Client,
    news: SyncSender<News>,
}

impl Errands {
    fn run(&self, errand: impl FnOnce(&Self) + Send + 'static) -> Result<()> {
        let own = self.clone();
        std::thread::Builder::new().spawn(move || errand(&own)).context("start a thread")?;
        Ok(())
    }

    /// It can fail only when the process is about to end.
    fn tell(&self, news: News) {
        let _ = self.news.send(news);
    }
}

struct Server {
    errands: Errands,
    out: Output,
    /// What `session/new` makes, but for its name and directory.
    template: NewSession,
    sessions: BTreeMap<String, Attached>,
    has_input_ended: bool,
}

/// Returns when the input has ended, and all that was read has reached the hub. Turns that are running go on.
pub fn serve(client: Client, template: NewSession) -> Result<()> {
    let (sender, news) = sync_channel(BACKLOG);
    let errands = Errands { client, news: sender };
    errands.run(|errands| {
        rpc::read_frames(|frame| errands.tell(News::Frame(frame)));
        errands.tell(News::InputEnded);
    })?;
    let mut server =
        Server { errands, out: Output::default(), template, sessions: BTreeMap::new(), has_input_ended: false };
    while !server.is_done()
        && let Ok(news) = news.recv()
    {
        server.hear(news)?;
        if server.out.flush().is_err() {
            server.has_input_ended = true;
        }
    }
    Ok(())
}

impl Server {
    fn is_done(&self) -> bool {
        let prompts_at_hub: usize = self.sessions.values().map(Attached::accepted_prompts).sum();
        self.has_input_ended && self.out.unanswered == prompts_at_hub
    }

    fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Frame(Frame::Request { id, method, params }) => {
                self.out.unanswered += 1;
                if let Err(failure) = self.serve_request(&id, &method, params) {
                    self.out.respond(&id, Err(failure));
                }
            }
            News::Frame(Frame::Notification { method, params }) => self.take_notification(&method, &params)?,
            News::Frame(Frame::Response { id, result }) => {
                for session in self.sessions.values_mut() {
                    session.take_answer(&id, &result)?;
                }
            }
            News::Frame(Frame::Malformed { id, failure }) => self.out.refuse(&id, failure),
            News::InputEnded => self.has_input_ended = true,
            News::Answered(id, answer) => self.out.respond(&id, answer),
            News::Opened(id, Ok(opened)) => self.attach(id, *opened)?,
            News::Opened(id, Err(failure)) => self.out.respond(&id, Err(failure)),
            News::Session(name, news) => {
                if let Some(session) = self.sessions.get_mut(&name) {
                    session.hear(news, &mut self.out)?;
                }
            }
        }
        Ok(())
    }

    fn session(&mut self, name: &str) -> &mut Attached {
        self.sessions.entry(name.into()).or_insert_with(|| Attached::new(name.into(), self.errands.clone()))
    }
}
