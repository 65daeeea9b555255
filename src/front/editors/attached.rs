//! A session that the editor has open. All that the editor is shown of it comes from following its transcript, so its own
//! turns, those of others and its history all look alike.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::Value;

use super::chat::{self, Chat};
use super::habits::Habits;
use super::news::{Background, Link, SessionNews};
use super::permissions::Permissions;
use super::prompts::{self, Prompts};
use super::rpc::{Failure, Output};
use super::updates::{self, Translator};
use crate::api::display::with_hint;
use crate::api::request;
use crate::api::wire::{ChatId, Decision, Entry, LogQuery, MessageId, Record, SendMessage};
use crate::base::error::{Context, Error, Result};
use crate::client::HangUpGuard;

const STILL_RUNNING: &str = "this turn is still running; its requests and its reply come with your next prompt";

/// The thread that reads the session's transcript as it grows.
struct Follower {
    shows_history: bool,
    has_caught_up: bool,
    /// The history that it has shown ends with a prompt that has no reply.
    ends_with_prompt: bool,
    _guard: Arc<HangUpGuard>,
}

/// A request of the editor's that opens the session.
pub struct Opening {
    pub request: Value,
    pub is_new: bool,
}

pub struct Attached {
    pub link: Link,
    follower: Option<Follower>,
    follower_count: u64,
    pub chat: Chat,
    /// The requests to open the session. They are answered once the history is read and the hub has sent a first view.
    openings: Vec<Opening>,
    /// The editor's `session/close`, until it is carried out.
    pub closing: Option<Value>,
    /// Warnings from creating the session. They wait for the first prompt, since some editors would drop them earlier.
    pub warnings: Vec<String>,
    /// Records wait here until the hub has accepted a prompt, since only its id tells which record is the editor's own.
    unshown: VecDeque<Record>,
    translator: Translator,
    pub prompts: Prompts,
    pub permissions: Permissions,
    /// The message of the turn that the editor is being shown, and the last turn whose end it has been shown.
    running: Option<MessageId>,
    last_ended_turn: u64,
}

impl Attached {
    pub fn new(name: String, background: Background, habits: Habits) -> Result<Self> {
        Ok(Self {
            link: Link { chat: ChatId(getrandom::u64().context("get random bytes")?), name, habits, background },
            follower: None,
            follower_count: 0,
            chat: Chat::default(),
            openings: Vec::new(),
            closing: None,
            warnings: Vec::new(),
            unshown: VecDeque::new(),
            translator: Translator::default(),
            prompts: Prompts::default(),
            permissions: Permissions::default(),
            running: None,
            last_ended_turn: 0,
        })
    }

    pub fn is_open_as(&self, name: &str) -> bool {
        self.link.name == name && self.closing.is_none()
    }

    pub fn open(&mut self, opening: Opening, shows_history: bool) -> Result<()> {
        self.openings.push(opening);
        self.chat.open(&self.link)?;
        self.follow(shows_history)
    }

    fn has_caught_up(&self) -> bool {
        self.follower.as_ref().is_some_and(|follower| follower.has_caught_up)
    }

    /// Replaces any earlier follower. The last turn is always read, to know whether it is still running.
    fn follow(&mut self, shows_history: bool) -> Result<()> {
        let (client, guard) = self.link.client().with_hang_up_guard();
        self.follower = Some(Follower { shows_history, has_caught_up: false, ends_with_prompt: false, _guard: guard });
        self.follower_count += 1;
        self.unshown.clear();
        self.translator = Translator::default();
        self.last_ended_turn = 0;

        let (name, number) = (self.link.name.clone(), self.follower_count);
        let last_turns = if shows_history { None } else { Some(1) };
        self.link.run(move |link| {
            let tell = |page| link.tell(SessionNews::Page(number, page));
            let query = LogQuery { name, last_turns, follow: true, ..LogQuery::default() };
            let followed = client.log(query, |records| {
                tell(Ok(records));
                Ok(())
            });
            tell(followed.map(|()| Vec::new()));
            Ok(())
        })
    }

    pub fn prompt(&mut self, id: Value, send: SendMessage, out: &mut Output) -> Result<()> {
        self.chat.open(&self.link)?;
        if self.follower.is_none() {
            self.follow(false)?;
        }
        for warning in std::mem::take(&mut self.warnings) {
            out.update(&self.link.name, updates::remark(&warning));
        }
        self.permissions.ask_again(&self.link, out);
        self.prompts.add(id, send);
        self.send_next_prompt()
    }

    fn send_next_prompt(&mut self) -> Result<()> {
        if self.has_caught_up() { self.prompts.send_next(&self.link) } else { Ok(()) }
    }

    fn answer_ended_prompts(&mut self, out: &mut Output) {
        let is_shown = |turn| self.follower.is_none() || (turn <= self.last_ended_turn && !self.chat.is_behind(turn));
        self.prompts.answer_ended(&self.link, is_shown, out);
    }

    /// Cancels the editor's prompt with this id, or all of its prompts. If it has none, the turn that it watches ends.
    pub fn cancel(&mut self, only: Option<&Value>, out: &mut Output) -> Result<()> {
        match self.running {
            Some(watched) if self.prompts.is_empty() && only.is_none() => prompts::cancel_message(&self.link, watched),
            _ => self.prompts.cancel(&self.link, only, out),
        }
    }

    pub fn hear(&mut self, news: SessionNews, out: &mut Output) -> Result<()> {
        match news {
            SessionNews::Page(number, _) if number != self.follower_count => {}
            SessionNews::Page(_, Ok(records)) => self.take_page(records, out)?,
            SessionNews::Page(_, Err(error)) => self.lose_follower(error, out),
            SessionNews::Prompt(id, news) => self.prompts.hear(&self.link, &id, news, out)?,
            SessionNews::Requests(requests) => self.permissions.ask(&self.link, requests, out),
            SessionNews::View(view) => self.chat.hear(view),
            SessionNews::RepeatCommands => self.chat.forget_shown_commands(),
            SessionNews::Failed(error) => out.update(&self.link.name, updates::remark(&with_hint(&error))),
        }
        if !self.openings.is_empty() {
            if !self.has_caught_up() || self.chat.is_behind(0) {
                return Ok(());
            }
            self.answer_openings(out)?;
        }
        self.chat.show_changes(&self.link.name, out);
        while !self.prompts.has_one_on_its_way()
            && let Some(record) = self.unshown.pop_front()
        {
            self.show(record, out)?;
            self.answer_ended_prompts(out);
        }
        self.answer_ended_prompts(out);
        self.send_next_prompt()
    }

    fn answer_openings(&mut self, out: &mut Output) -> Result<()> {
        for Opening { request, is_new } in std::mem::take(&mut self.openings) {
            let mut response = self.chat.opening_response();
            if is_new {
                response["sessionId"] = self.link.name.clone().into();
                chat::repeat_commands_soon(&self.link)?;
            }
            out.respond(&request, Ok(response));
        }
        self.permissions.ask_again(&self.link, out);
        self.fetch_requests()
    }

    pub fn fail_openings(&mut self, failure: &Failure, out: &mut Output) {
        for opening in std::mem::take(&mut self.openings) {
            out.respond(&opening.request, Err(failure.clone()));
        }
    }

    fn take_page(&mut self, records: Vec<Record>, out: &mut Output) -> Result<()> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        if follower.has_caught_up {
            self.unshown.extend(records);
            return Ok(());
        }
        if records.is_empty() {
            follower.has_caught_up = true;
            if follower.ends_with_prompt && self.link.habits.resends_last_prompt {
                let why = if self.running.is_some() { STILL_RUNNING } else { "this turn had no reply" };
                out.update(&self.link.name, updates::remark(why));
            }
            return if self.openings.is_empty() { self.fetch_requests() } else { Ok(()) };
        }
        for record in &records {
            self.note(record, out);
        }
        let updates = records.into_iter().flat_map(|record| self.translator.translate(record)).collect::<Vec<_>>();
        if let Some(follower) = self.follower.as_mut().filter(|follower| follower.shows_history) {
            for update in updates {
                follower.ends_with_prompt = updates::is_from_user(&update).unwrap_or(follower.ends_with_prompt);
                out.update(&self.link.name, update);
            }
        }
        Ok(())
    }

    /// The session has been removed, or its hub stopped. A later prompt follows it anew.
    fn lose_follower(&mut self, error: Error, out: &mut Output) {
        self.follower = None;
        self.running = None;
        self.permissions.withdraw_all(out);
        let failure = Failure::from(error);
        self.fail_openings(&failure, out);
        self.prompts.fail_unsent(&failure, out);
    }

    /// Keeps track of what is running and what is waiting, whether or not the record is shown.
    fn note(&mut self, record: &Record, out: &mut Output) {
        match &record.entry {
            Entry::Prompt(prompt) => self.running = Some(prompt.message),
            Entry::Result(_) if record.turn > Some(self.last_ended_turn) => {
                self.running = None;
                self.last_ended_turn = record.turn.unwrap_or_default();
            }
            Entry::Permission(request) if request.decision != Decision::Asked => {
                self.permissions.settle(request.id, out)
            }
            _ => {}
        }
    }

    fn show(&mut self, record: Record, out: &mut Output) -> Result<()> {
        self.note(&record, out);
        let is_own = match &record.entry {
            Entry::Prompt(prompt) => self.prompts.is_own(prompt.message),
            Entry::Result(ended) => ended.message.is_some_and(|message| self.prompts.is_own(message)),
            _ => false,
        };
        if matches!(&record.entry, Entry::Permission(request) if request.decision == Decision::Asked) {
            self.fetch_requests()?;
        }
        // The editor shows its own prompt by itself, and is told of the result in the response.
        let updates = if is_own { self.translator.finish_reply() } else { self.translator.translate(record) };
        for update in updates {
            out.update(&self.link.name, update);
        }
        Ok(())
    }

    fn fetch_requests(&self) -> Result<()> {
        self.link.run(|link| {
            if let Ok(requests) = link.client().ask(request::Pending { name: Some(link.name.clone()) }) {
                link.tell(SessionNews::Requests(requests));
            }
            Ok(())
        })
    }
}
