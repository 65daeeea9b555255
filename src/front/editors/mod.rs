//! `lanemux acp`: lanemux as an ACP agent on stdio, for an editor. A session's name is its ACP id.
//!
//! It is a client of the hub like any other command, so it outlasts a hub, and nothing ends with it. One thread holds the
//! state and writes the frames. Whatever has to wait for the hub runs on a thread of its own, and comes back as [`News`].

mod attached;
mod chat;
mod closing;
mod dialog;
mod habits;
mod methods;
mod options;
mod permissions;
mod prompts;
mod requests;
mod rpc;
mod updates;

use std::sync::mpsc::{SyncSender, sync_channel};

use serde_json::Value;

use crate::api::wire::{ChatId, NewSession};
use crate::base::error::{Context, Result};
use crate::client::Client;
use attached::{Attached, SessionNews};
use habits::Habits;
use rpc::{Failure, Frame, Output};

/// With this much news unread, the other threads wait, and the hub holds the rest for them.
const BACKLOG: usize = 16;

enum News {
    Frame(Frame),
    InputEnded,
    /// The answer to one of the editor's requests that needs nothing more.
    Answered(Value, Result<Value, Failure>),
    /// The editor's request has made or found a session, which is to be followed from now on.
    Opened(Value, Result<methods::Opened, Failure>),
    Session(ChatId, SessionNews),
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
    habits: Habits,
    /// Two have the same name only if one is being closed.
    sessions: Vec<Attached>,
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
    let (out, habits) = (Output::default(), Habits::default());
    let mut server = Server { errands, out, template, habits, sessions: Vec::new(), has_input_ended: false };
    while !server.is_done()
        && let Ok(news) = news.recv()
    {
        server.hear(news)?;
        server.finish_closings()?;
        if server.out.flush().is_err() {
            server.has_input_ended = true;
        }
    }
    server.close_sessions_on_hosts();
    Ok(())
}

impl Server {
    fn is_done(&self) -> bool {
        let prompts_at_hub: usize = self.sessions.iter().map(Attached::accepted_prompts).sum();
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
                for session in &mut self.sessions {
                    session.take_answer(&id, &result, &mut self.out)?;
                }
            }
            News::Frame(Frame::Malformed { id, failure }) => self.out.refuse(&id, failure),
            News::InputEnded => self.has_input_ended = true,
            News::Answered(id, answer) => self.out.respond(&id, answer),
            News::Opened(id, Ok(opened)) => self.attach(id, opened)?,
            News::Opened(id, Err(failure)) => self.out.respond(&id, Err(failure)),
            News::Session(chat, news) => {
                if let Some(session) = self.sessions.iter_mut().find(|session| session.id == chat) {
                    session.hear(news, &mut self.out)?;
                }
            }
        }
        Ok(())
    }

    /// The session of this name, which is attached if it was not, and the output to go with it.
    fn session(&mut self, name: &str) -> Result<(&mut Attached, &mut Output)> {
        let index = match self.sessions.iter().position(|session| session.is_open_as(name)) {
            Some(index) => index,
            None => {
                self.sessions.push(Attached::new(name.into(), self.errands.clone(), self.habits)?);
                self.sessions.len() - 1
            }
        };
        Ok((&mut self.sessions[index], &mut self.out))
    }
}
