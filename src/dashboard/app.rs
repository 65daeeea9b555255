//! What the screen shows, and how news changes it.

use std::collections::BTreeMap;
use std::sync::mpsc::SyncSender;

use super::actions::{Action, Actions, Notice};
use super::editor::Editor;
use super::feeds::{self, DetailSender, News};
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
    /// The answer to a session's question.
    Choice {
        name: String,
        id: PermissionId,
    },
    /// Why its request is denied.
    Reason {
        name: String,
        id: PermissionId,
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

#[derive(Default)]
pub struct Machine {
    /// `None` until its hub has first answered.
    pub sessions: Option<Vec<SessionView>>,
    pub is_connected: bool,
    /// Why it cannot be reached.
    pub trouble: Option<Error>,
}

pub struct App {
    client: Client,
    news: SyncSender<News>,
    pub actions: Actions,

    /// By host, with `None` for this machine.
    pub machines: BTreeMap<Option<String>, Machine>,
    pub filter: String,
    pub nodes: Vec<Node>,
    /// An index into `nodes`. The selection stays with its session when the order changes.
    pub selected: usize,
    /// A session to select as soon as it is listed.
    pub expected: Option<String>,
    pub first_visible: usize,
    pub focus: Option<Focus>,
    /// How many focuses have been opened. Each gets the next number.
    focus_count: u64,

    pub view: View,
    /// The view that the program began with. Leaving it ends the program.
    pub home: View,
    pub prompt: Option<BottomLine>,
    pub editor: Editor,
    pub notice: Option<Notice>,
    pub shows_help: bool,
    /// The request in the last frame. No key answers one that the person has not been shown.
    pub shown_request: Option<Pending>,
    /// The request that was showing when the chat's draft was begun.
    pub answering: Option<Pending>,

    /// The terminal session to attach to once it is up, unless another key is pressed first.
    pub waking: Option<String>,
    /// The terminal session that is now up. The main loop attaches to it when the key reader next sends news.
    pub wants_terminal: Option<String>,
    pub is_done: bool,
}

impl App {
    pub fn new(client: Client, view: View, news: SyncSender<News>) -> Result<Self> {
        let hosts = match (&view, &client.host) {
            (View::Chat { name, .. }, _) => vec![client.host_of(name).map(String::from)],
            (View::List, Some(host)) => vec![Some(host.clone())],
            (View::List, None) => {
                // A mistake in the file is reported by whatever next starts a session.
                let others = client.hosts().unwrap_or_default().into_iter().map(|host| Some(host.name));
                std::iter::once(None).chain(others).collect()
            }
        };
        for host in &hosts {
            feeds::watch_sessions(client.on(host.as_deref()), news.clone())?;
        }
        Ok(Self {
            actions: Actions::new(client.clone(), news.clone())?,
            client,
            news,
            machines: hosts.into_iter().map(|host| (host, Machine::default())).collect(),
            filter: String::new(),
            nodes: Vec::new(),
            selected: 0,
            expected: None,
            first_visible: 0,
            focus: None,
            focus_count: 0,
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
            News::Sessions(host, sessions) => {
                self.machines.insert(host, Machine { sessions: Some(sessions), is_connected: true, trouble: None });
                // A focus whose feed has failed is dropped, so that the next frame opens it again.
                if self.focus.as_ref().is_some_and(|focus| focus.lost.is_some()) {
                    self.focus = None;
                }
                self.arrange();
            }
            News::Lost(host, trouble) => {
                let machine = self.machines.entry(host).or_default();
                machine.is_connected = false;
                machine.trouble = trouble;
            }
            News::Focus(number, detail) => {
                if let Some(focus) = &mut self.focus
                    && focus.number == number
                {
                    focus.hear(detail);
                }
            }
            News::Answered(action, answer) => self.answered(action, answer),
            News::Fatal(error) => return Err(error),
        }
        Ok(())
    }

    pub fn sessions(&self) -> impl Iterator<Item = &SessionView> {
        self.machines.values().flat_map(|machine| machine.sessions.iter().flatten())
    }

    /// Whether any hub has answered yet.
    pub fn has_heard(&self) -> bool {
        self.machines.values().any(|machine| machine.sessions.is_some())
    }

    /// Rebuilds the list from the sessions and the filter, and finds the selection in it again.
    pub fn arrange(&mut self) {
        let filter = self.filter.to_lowercase();
        let is_shown = |session: &&SessionView| {
            if filter.is_empty() {
                let is_finished_review = session.review_box && session.state == State::Stopped;
                !is_finished_review
            } else {
                session.name.to_lowercase().contains(&filter)
            }
        };
        let previous = self.nodes.get(self.selected).map(|node| node.session.name.clone());
        let shown: Vec<_> = self.sessions().filter(is_shown).collect();
        self.nodes = tree::arrange(&shown);

        if let Some(index) = self.index_of(self.expected.as_deref()) {
            self.expected = None;
            self.selected = index;
        } else if let Some(index) = self.index_of(previous.as_deref()) {
            self.selected = index;
        } else {
            self.selected = self.selected.min(self.nodes.len().saturating_sub(1));
        }
    }

    fn index_of(&self, name: Option<&str>) -> Option<usize> {
        let name = name?;
        self.nodes.iter().position(|node| node.session.name == name)
    }

    pub fn current(&self) -> Option<&SessionView> {
        match &self.view {
            View::List => self.nodes.get(self.selected).map(|node| &node.session),
            View::Chat { name, .. } => self.sessions().find(|session| session.name == *name),
        }
    }

    /// Moves the focus to the current session. The main loop calls this once a frame rather than once a key, so that
    /// running down the list does not open a focus on every session on the way.
    pub fn refocus(&mut self) -> Result<()> {
        if let Some(session) = self.current().cloned() {
            return self.focus_on(session);
        }
        if let View::Chat { name, .. } = &self.view
            && self.has_heard()
        {
            let gone = Error::new(Code::SessionNotFound, format!("`{name}` has been removed"));
            if self.view == self.home {
                return Err(gone);
            }
            self.view = View::List;
            self.notice = Some(gone.into());
            return self.refocus();
        }
        self.focus = None;
        Ok(())
    }

    fn focus_on(&mut self, session: SessionView) -> Result<()> {
        if let Some(focus) = &mut self.focus
            && focus.session.name == session.name
        {
            focus.update(&session);
        } else {
            self.focus_count += 1;
            let sender = DetailSender { focus_number: self.focus_count, news: self.news.clone() };
            self.focus = Some(Focus::open(&self.client, session, sender)?);
        }
        Ok(())
    }

    pub fn act(&mut self, action: Action) {
        self.notice = self.actions.start(action).err().map(Notice::from);
    }

    pub fn say(&mut self, line: impl Into<String>) {
        self.notice = Some(Notice { text: line.into(), ink: Ink::Plain });
    }

    fn answered(&mut self, action: Action, answer: Result<String>) {
        self.actions.unanswered -= 1;
        let is_free = self.editor.is_empty() && self.prompt.is_none();
        // If a request fails, its text goes back into the editor, so that the person can correct it.
        match (action, &answer) {
            (Action::Send { name, text, manner }, Err(_)) if is_free && !self.chats_with_other_than(&name) => {
                if self.view == View::List {
                    self.prompt = Some(BottomLine::Message { name, manner });
                }
                self.editor.insert(&text);
            }
            (Action::New { name, text, .. }, Err(_)) if is_free && self.view == View::List => {
                self.prompt = Some(BottomLine::NewHarness { name, text });
            }
            (Action::Wake(name), Ok(_)) => {
                self.wants_terminal = self.waking.take_if(|waking| *waking == name);
                tty::interrupt_reader();
                return;
            }
            (Action::New { name, .. }, Ok(_)) => {
                self.expected = Some(name);
                self.arrange();
            }
            _ => {}
        }
        match answer {
            Ok(line) => self.say(line),
            Err(error) => self.notice = Some(error.into()),
        }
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
