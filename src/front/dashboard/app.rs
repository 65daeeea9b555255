//! What the screen shows, and how news changes it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::{Sender, SyncSender};

use crossterm::event::KeyCode;

use super::actions::{Action, Asked, Done, Notice};
use super::feeds::{self, DetailSender, News};
use super::focus::{Details, Focus};
use super::form::{Choices, Form};
use super::keys::holding::Holding;
use super::list::{Item, List, Machine, Tab};
use super::page::{Content, Page};
use super::text_field::TextField;
use super::tty;
use super::viewport::Viewport;
use crate::api::display::Ink;
use crate::api::wire::{LaneStage, Manner, Pending, PermissionId, SessionView, Transport};
use crate::base::error::{Code, Error, Result};
use crate::client::Client;

#[derive(Clone, PartialEq)]
pub enum View {
    List,
    Chat { name: String, read_only: bool },
}

/// What fills the screen in place of the list. It is about the selected item, whose keys go on working.
pub struct Zoom {
    pub item: Item,
    /// It is `None` for the item's own pane.
    pub page: Option<Page>,
}

/// What the list view is asking the person.
pub enum Prompt {
    Message {
        name: String,
        manner: Manner,
    },
    /// The answer to a session's question.
    Answer {
        name: String,
        id: PermissionId,
    },
    /// Why its request is denied.
    Reason {
        name: String,
        id: PermissionId,
    },
    /// For the worker of a lane that is to be retried.
    Advice(String),
    Budget(Item),
    Filter,
    /// The action is taken if the next key is `key`. `verb` says what that does.
    Confirm {
        question: String,
        key: KeyCode,
        verb: &'static str,
        action: Action,
    },
    Handoff(String, Choices),
    Review(String, Choices),
    Form(Box<Form>),
}

pub struct App {
    pub client: Client,
    pub news: SyncSender<News>,
    /// The thread that sends the plain messages, which keeps them in order.
    messages: Sender<Asked>,
    /// How many actions the hub has yet to answer.
    pub unanswered: usize,

    pub list: List,
    /// Whether a list has been chosen. The dashboard picks the most urgent one, unless a key is pressed first.
    pub has_chosen_tab: bool,
    pub focus: Option<Focus>,
    /// The numbers of the present focus and the latest look-up. News that has another number is out of date.
    focus_number: u64,
    pub lookup_number: u64,

    pub view: View,
    /// The view that the program began with. Leaving it ends the program.
    pub home: View,
    pub zoom: Option<Zoom>,
    pub prompt: Option<Prompt>,
    pub draft: TextField,
    /// The words being searched for. They have a text field of their own, so that a draft is kept.
    pub search: Option<TextField>,
    /// While the person scrolls through earlier messages: those messages, an empty draft, and which one is being shown.
    pub recalling: Option<Choices>,
    /// The messages that could not be sent, by session. They return to the text field when it is next empty for that
    /// session.
    unsent: BTreeMap<String, Vec<String>>,
    pub notice: Option<Notice>,
    /// The last frame had no room for anything, so no key acts on what it would have shown.
    pub is_too_small: bool,
    pub shows_help: bool,
    /// The request in the last frame. No key answers one that the person has not been shown.
    pub shown_request: Option<Pending>,
    /// The request that was showing when the chat's draft was begun.
    pub answering: Option<Pending>,

    pub key_count: u64,
    pub holding: Holding,
    /// The reviewer to watch as soon as it is listed.
    pub wants_chat: Option<String>,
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
            if view == View::List {
                feeds::watch_lanes(client.on(host.as_deref()), news.clone())?;
            }
        }
        let machines = hosts.into_iter().map(|host| (host, Machine::default())).collect();
        Ok(Self {
            messages: feeds::start_performer(client.clone(), news.clone())?,
            unanswered: 0,
            client,
            news,
            list: List { machines, ..List::default() },
            has_chosen_tab: view != View::List,
            focus: None,
            focus_number: 0,
            lookup_number: 0,
            home: view.clone(),
            view,
            zoom: None,
            prompt: None,
            draft: TextField::default(),
            search: None,
            recalling: None,
            unsent: BTreeMap::new(),
            notice: None,
            is_too_small: false,
            shows_help: false,
            shown_request: None,
            answering: None,
            key_count: 0,
            holding: Holding::default(),
            wants_chat: None,
            wants_terminal: None,
            is_done: false,
        })
    }

    pub fn hear(&mut self, news: News) -> Result<()> {
        match news {
            News::Input(event, _receipt) => self.input(event),
            News::Sessions(host, sessions, requests) => {
                let machine = self.list.machines.entry(host).or_default();
                let sessions = Some(sessions.into_iter().map(Arc::new).collect());
                *machine =
                    Machine { sessions, lanes: machine.lanes.take(), requests, is_connected: true, trouble: None };
                self.rearrange();
            }
            News::Lanes(host, lanes) => {
                self.list.machines.entry(host).or_default().lanes = Some(lanes.into_iter().map(Arc::new).collect());
                self.rearrange();
            }
            News::Lost(host, trouble) => {
                let machine = self.list.machines.entry(host).or_default();
                machine.is_connected = false;
                machine.trouble = trouble;
            }
            News::Focus(number, detail) => {
                if let Some(focus) = self.focus.as_mut().filter(|_| number == self.focus_number) {
                    focus.hear(detail);
                }
            }
            News::Found(number, found) if number == self.lookup_number => self.take_found(found),
            News::Found(..) => {}
            News::Answered(Asked { action, key_count }, answer) => {
                self.unanswered -= 1;
                let is_awaited = key_count == self.key_count;
                match answer {
                    Ok(done) => self.succeeded(action, done, is_awaited),
                    Err(error) => self.failed(action, error, is_awaited),
                }
            }
            News::Fatal(error) => return Err(error),
        }
        Ok(())
    }

    fn rearrange(&mut self) {
        // A focus whose feed has failed is dropped, so that the next frame opens it again.
        self.focus.take_if(|focus| focus.details.lost.is_some());
        // In these stages a lane's history grows as its sessions work, although the lane's own row does not change.
        if let Some(focus @ Focus { item: Item::Lane(lane), .. }) = &self.focus
            && matches!(lane.stage, LaneStage::Working | LaneStage::Reviewing)
        {
            focus.refresh();
        }
        self.list.arrange();
        let is_known = |machine: &Machine| machine.sessions.is_some() && machine.lanes.is_some();
        if !self.has_chosen_tab && self.list.machines.values().next().is_some_and(is_known) {
            self.has_chosen_tab = true;
            self.list.switch_to_most_urgent();
        }
        if let Some(name) = self.wants_chat.take_if(|name| self.list.session(name).is_some()) {
            self.view = View::Chat { name, read_only: true };
        }
        let current = self.list.current();
        self.zoom.take_if(|zoom| current.is_none_or(|item| !item.is(&zoom.item)));
    }

    pub fn current(&self) -> Option<Item> {
        match &self.view {
            View::List => self.list.current().filter(|_| self.has_chosen_tab).cloned(),
            View::Chat { name, .. } => self.list.session(name).cloned().map(Item::Session),
        }
    }

    /// What is known of the item in the pane, if it has this name.
    pub fn details_of(&self, name: &str) -> Option<&Details> {
        self.focus.as_ref().filter(|focus| focus.item.name() == name).map(|focus| &focus.details)
    }

    /// The page that is in place of the list and the pane.
    pub fn page(&mut self) -> Option<&mut Page> {
        self.zoom.as_mut().filter(|_| self.view == View::List)?.page.as_mut()
    }

    /// The viewport that the keys scroll and search.
    pub fn viewport(&mut self) -> Option<&mut Viewport> {
        if self.page().is_some() {
            return self.page().map(|page| &mut page.viewport);
        }
        self.focus.as_mut().map(Focus::viewport)
    }

    /// Moves the focus to the current item. The main loop calls this once a frame rather than once a key, so that running
    /// down the list does not open a focus on every item on the way.
    pub fn refocus(&mut self) -> Result<()> {
        if let Some(item) = self.current() {
            if let Some(focus) = self.focus.as_mut().filter(|focus| focus.item.is(&item)) {
                focus.update(item);
            } else {
                self.focus_number += 1;
                let sender = DetailSender { focus_number: self.focus_number, news: self.news.clone() };
                self.focus = Some(Focus::open(&self.client, item, &sender)?);
            }
            self.close_settled_request();
            self.bring_back_unsent();
            return Ok(());
        }
        if let View::Chat { name, .. } = &self.view
            && self.list.has_heard()
        {
            let gone = Error::new(Code::SessionNotFound, format!("`{name}` has been removed"));
            if self.view == self.home {
                return Err(gone);
            }
            self.view = View::List;
            self.draft.clear();
            self.notice = Some(gone.into());
            return self.refocus();
        }
        self.focus = None;
        Ok(())
    }

    fn close_settled_request(&mut self) {
        let Some(Zoom { page: Some(page), .. }) = &self.zoom else { return };
        if let Content::Request(request) = &page.content
            && self.details_of(&request.session).is_none_or(|details| !details.requests.contains(request))
        {
            self.zoom = None;
        }
    }

    fn bring_back_unsent(&mut self) {
        let name = match (&self.view, &self.prompt) {
            (View::Chat { name, read_only: false }, _) | (View::List, Some(Prompt::Message { name, .. })) => name,
            _ => return,
        };
        if self.draft.is_empty()
            && let Some(texts) = self.unsent.remove(name)
        {
            self.draft.insert(&texts.join("\n"));
            // This text was typed as a message, so it must not be taken as the answer to an open request.
            self.answering = None;
        }
    }

    /// Starts an action. All but a plain message get a thread of their own, so that none holds another up.
    pub fn act(&mut self, action: Action) {
        let performer = match action {
            Action::Send { manner: Manner::Plain, .. } => Ok(self.messages.clone()),
            _ => feeds::start_performer(self.client.clone(), self.news.clone()),
        };
        let asked = Asked { action, key_count: self.key_count };
        let started = performer.map(|performer| performer.send(asked));
        self.unanswered += usize::from(started.is_ok());
        self.notice = started.err().map(Notice::from);
    }

    pub fn say(&mut self, line: impl Into<String>) {
        self.notice = Some(Notice { text: line.into(), ink: Ink::Plain });
    }

    fn succeeded(&mut self, action: Action, Done { line, started }: Done, is_awaited: bool) {
        match action {
            Action::Wake(name) => {
                self.wants_terminal = Some(name).filter(|_| is_awaited);
                return tty::interrupt_reader();
            }
            Action::Review { .. } if is_awaited => self.wants_chat = started,
            Action::New(form) if is_awaited => {
                self.list.expected = started;
                self.list.switch_to(if form.is_lane { Tab::Lanes } else { Tab::Sessions });
            }
            _ => {}
        }
        self.rearrange();
        self.say(line);
    }

    /// What the person had typed comes back, so that it can be corrected.
    fn failed(&mut self, action: Action, error: Error, is_awaited: bool) {
        let is_free = self.draft.is_empty() && self.prompt.is_none();
        let is_in_list = is_free && self.view == View::List;
        match action {
            Action::Send { name, text, manner } => {
                self.unsent.entry(name.clone()).or_default().push(text);
                if is_in_list && is_awaited {
                    self.prompt = Some(Prompt::Message { name, manner });
                }
            }
            Action::Choose { name, id, text } if is_free && !self.chats_with_other_than(&name) => {
                self.prompt = Some(Prompt::Answer { name, id }).filter(|_| is_in_list);
                self.draft.insert(&text);
            }
            Action::Answer { name, id, reason: Some(reason), .. } if is_in_list => {
                self.prompt = Some(Prompt::Reason { name, id });
                self.draft.insert(&reason);
            }
            Action::Answer { name, reason: Some(reason), .. } if is_free && !self.chats_with_other_than(&name) => {
                self.draft.insert(&format!("n: {reason}"));
            }
            Action::RetryLane(retry) if is_in_list && retry.advice.is_some() => {
                self.prompt = retry.name.map(Prompt::Advice);
                self.draft.insert(&retry.advice.unwrap_or_default());
            }
            Action::New(form) if is_in_list => self.prompt = Some(Prompt::Form(form)),
            Action::Remove { item, .. } if error.code == Code::RmNeedsForce && is_in_list && is_awaited => {
                let question = format!("Removing it loses any changes that are not committed. {error}.");
                let action = Action::Remove { item, force: true };
                self.prompt =
                    Some(Prompt::Confirm { question, key: KeyCode::Char('F'), verb: "remove it anyway", action });
                return;
            }
            _ => {}
        }
        self.notice = Some(error.into());
    }

    fn chats_with_other_than(&self, session: &str) -> bool {
        matches!(&self.view, View::Chat { name, .. } if name != session)
    }

    pub fn attach(&mut self, session: &SessionView) {
        let name = session.name.clone();
        match session.transport {
            Transport::Pty => self.act(Action::Wake(name)),
            _ => self.view = View::Chat { name, read_only: false },
        }
    }
}
