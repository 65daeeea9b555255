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
mod news;
mod options;
mod permissions;
mod prompts;
mod requests;
mod rpc;
mod updates;

use std::sync::mpsc::sync_channel;

use crate::api::wire::NewSession;
use crate::base::error::Result;
use crate::base::json_rpc::Frame;
use crate::base::threads;
use crate::client::Client;
use attached::Attached;
use habits::Habits;
use news::{Background, News};
use rpc::Output;

/// With this much news unread, the other threads wait, and the hub holds the rest for them.
const BACKLOG: usize = 16;

struct Server {
    background: Background,
    out: Output,
    /// The settings for `session/new`, which adds a name and a directory.
    template: NewSession,
    habits: Habits,
    /// The open sessions. Two have the same name only if one is being closed.
    sessions: Vec<Attached>,
    has_input_ended: bool,
}

/// Returns when the input has ended, and all that was read has reached the hub. Turns that are running go on.
pub fn serve(client: Client, template: NewSession) -> Result<()> {
    let (sender, news) = sync_channel(BACKLOG);
    let background = Background { client, news: sender };
    let reader = background.clone();
    threads::spawn(move || {
        rpc::read_frames(|frame| reader.tell(News::Frame(frame)));
        reader.tell(News::InputEnded);
    })?;
    let (out, habits) = (Output::default(), Habits::default());
    let mut server = Server { background, out, template, habits, sessions: Vec::new(), has_input_ended: false };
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
        let prompts_at_hub: usize = self.sessions.iter().map(|session| session.prompts.accepted()).sum();
        self.has_input_ended && self.out.unanswered == prompts_at_hub
    }

    fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Frame(Ok(Frame::Request { id, method, params })) => {
                self.out.unanswered += 1;
                if let Err(failure) = self.serve_request(&id, &method, params) {
                    self.out.respond(&id, Err(failure));
                }
            }
            News::Frame(Ok(Frame::Notification { method, params })) => self.take_notification(&method, &params)?,
            News::Frame(Ok(Frame::Response { id, result })) => {
                let result = result.unwrap_or_default();
                for session in &mut self.sessions {
                    let awaits_turn = session.prompts.awaits_turn();
                    session.permissions.take_answer(&session.link, &id, &result, awaits_turn, &mut self.out)?;
                }
            }
            News::Frame(Err((id, failure))) => self.out.refuse(&id, failure),
            News::InputEnded => self.has_input_ended = true,
            News::Finished(id, Ok(outcome)) => self.finish(id, outcome)?,
            News::Finished(id, Err(error)) => self.out.respond(&id, Err(error.into())),
            News::Session(chat, news) => {
                if let Some(session) = self.sessions.iter_mut().find(|session| session.link.chat == chat) {
                    session.hear(news, &mut self.out)?;
                }
            }
        }
        Ok(())
    }

    /// Gives the session of this name, attaching it if need be. The output comes along, since both borrow `self`.
    fn session(&mut self, name: &str) -> Result<(&mut Attached, &mut Output)> {
        let found = self.sessions.iter().position(|session| session.is_open_as(name));
        if found.is_none() {
            self.sessions.push(Attached::new(name.into(), self.background.clone(), self.habits)?);
        }
        let index = found.unwrap_or(self.sessions.len() - 1);
        Ok((&mut self.sessions[index], &mut self.out))
    }
}
