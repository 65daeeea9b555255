//! What the screen shows, and how news changes it.

use std::sync::mpsc::SyncSender;

use super::actions::{Action, Actions, Notice};
use super::editor::Editor;
use super::feeds::{self, News, Outlet};
use super::focus::Focus;
use super::tree::{self, Node};
use super::tty;
use crate::client::Client;
use crate::display::Ink;
use crate::error::{Code, Error, Result};
use crate::wire::{Manner, Pending, PermissionId, SessionView, State, Transport};

#[derive(Clone, PartialEq)]
pub enum View {
    List,
    Chat { name: String, read_only: bool },
}

/// What the list view is asking the person.
#[derive(Clone, PartialEq)]
pub enum BottomLine {
    Message {
        name: String,
        manner: Manner,
    },
    Cancel(String),
    Filter,
    NewName,
    /// `text` is the task of an attempt that failed.
    NewHarness {
        name: String,
        text: Option<String>,
    },
    NewTask {
        name: String,
        harness: Option<String>,
    },
}

pub struct App {
    client: Client,
    news: SyncSender<News>,
    pub actions: Actions,

    /// `None` until the hub has first answered.
    pub sessions: Option<Vec<SessionView>>,
    pub is_connected: bool,
    pub filter: String,
    pub nodes: Vec<Node>,
    /// It stays with its session when the order changes.
    pub selected: usize,
    /// A session to select as soon as it is listed.
    pub expected: Option<String>,
    pub first_visible: usize,
    pub focus: Option<Focus>,
    focuses: u64,

    pub view: View,
    /// The view that the program began with, and so ends by leaving.
    pub home: View,
    pub prompt: Option<BottomLine>,
    pub editor: Editor,
    pub notice: Option<Notice>,
    pub shows_help: bool,
    /// The request in the last frame. No key answers one that the person has not been shown.
    pub shown_request: Option<Pending>,
    /// The request that was showing when the chat's draft was begun.
    pub answering: Option<PermissionId>,

    /// The terminal session to attach to once it is up, unless another key is pressed first.
    pub waking: Option<String>,
    pub wants_terminal: Option<String>,
    pub is_done: bool,
}

impl App {
    pub fn new(client: Client, view: View, news: SyncSender<News>) -> Result<Self> {
        feeds::watch_sessions(&client, news.clone())?;
        Ok(Self {
            actions: Actions::new(client.clone(), news.clone())?,
            client,
            news,
            sessions: None,
            is_connected: false,
            filter: String::new(),
            nodes: Vec::new(),
            selected: 0,
            expected: None,
            first_visible: 0,
            focus: None,
            focuses: 0,
            home: view.clone(),
            view,
            prompt: None,
            editor: Editor::default(),
            notice: None,
            shows_help: false,
            shown_request: None,
            answering: None,
            waking: None,
            wants_terminal: None,
            is_done: false,
        })
    }

    pub fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Input(event, _receipt) => self.input(event),
            News::Sessions(sessions) => {
                (self.sessions, self.is_connected) = (Some(sessions), true);
                self.focus.take_if(|focus| focus.lost.is_some());
                self.arrange();
            }
            News::HubLost => self.is_connected = false,
            News::Focus(number, detail) => {
                if let Some(focus) = self.focus.as_mut().filter(|focus| focus.number == number) {
                    focus.hear(detail);
                }
            }
            News::Answered(action, answer) => self.answered(action, answer),
            News::Fatal(error) => return Err(error),
        }
        Ok(())
    }

    pub fn arrange(&mut self) {
        let filter = self.filter.to_lowercase();
        let is_shown = |session: &&SessionView| {
            let is_used_up = session.review_box && session.state == State::Stopped;
            if filter.is_empty() { !is_used_up } else { session.name.to_lowercase().contains(&filter) }
        };
        let kept = self.nodes.get(self.selected).map(|node| node.session.name.clone());
        self.nodes = tree::arrange(&self.sessions.iter().flatten().filter(is_shown).collect::<Vec<_>>());
        let find = |name: &String| self.nodes.iter().position(|node| node.session.name == *name);
        let arrived = self.expected.take_if(|name| find(name).is_some());
        self.selected =
            arrived.or(kept).as_ref().and_then(find).unwrap_or(self.selected.min(self.nodes.len().saturating_sub(1)));
    }

    pub fn current(&self) -> Option<&SessionView> {
        match &self.view {
            View::List => self.nodes.get(self.selected).map(|node| &node.session),
            View::Chat { name, .. } => self.sessions.iter().flatten().find(|session| session.name == *name),
        }
    }

    /// Done once a frame, so that running down the list does not follow every session on the way.
    pub fn refocus(&mut self) -> Result<()> {
        match (self.current().cloned(), &mut self.focus, &self.view) {
            (Some(session), Some(focus), _) if focus.session.name == session.name => focus.update(&session),
            (Some(session), ..) => {
                self.focuses += 1;
                self.focus = Some(Focus::open(&self.client, session, Outlet(self.focuses, self.news.clone()))?);
            }
            (None, _, View::Chat { name, .. }) if self.sessions.is_some() => {
                let gone = Error::new(Code::SessionNotFound, format!("`{name}` has been removed"));
                if self.view == self.home {
                    return Err(gone);
                }
                (self.view, self.notice) = (View::List, Some(gone.into()));
                return self.refocus();
            }
            (None, ..) => self.focus = None,
        }
        Ok(())
    }

    pub fn act(&mut self, action: Action) {
        self.notice = self.actions.start(action).err().map(Notice::from);
    }

    pub fn say(&mut self, line: impl Into<String>) {
        self.notice = Some(Notice(line.into(), Ink::Plain));
    }

    fn answered(&mut self, action: Action, answer: Result<String>) {
        self.actions.unanswered -= 1;
        let is_free = self.editor.is_empty() && self.prompt.is_none();
        // What was typed for a request that failed comes back, to be put right.
        match (action, &answer) {
            (Action::Send { name, text, manner }, Err(_)) if is_free && !self.chats_with_other_than(&name) => {
                self.prompt = (self.view == View::List).then_some(BottomLine::Message { name, manner });
                self.editor.insert(&text);
            }
            (Action::New { name, text, .. }, Err(_)) if is_free && self.view == View::List => {
                self.prompt = Some(BottomLine::NewHarness { name, text });
            }
            (Action::Wake(name), Ok(_)) => {
                self.wants_terminal = self.waking.take_if(|waking| *waking == name);
                return tty::interrupt_reader();
            }
            (Action::New { name, .. }, Ok(_)) => {
                self.expected = Some(name);
                self.arrange();
            }
            _ => {}
        }
        self.notice = Some(answer.map_or_else(Notice::from, |line| Notice(line, Ink::Plain)));
    }

    fn chats_with_other_than(&self, session: &str) -> bool {
        matches!(&self.view, View::Chat { name, .. } if name != session)
    }

    pub fn attach(&mut self, session: SessionView) {
        match session.transport {
            Transport::Pty => {
                self.waking = Some(session.name.clone());
                self.act(Action::Wake(session.name));
            }
            _ => self.view = View::Chat { name: session.name, read_only: false },
        }
    }
}
