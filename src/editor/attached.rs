//! A session that the editor has open. All that the editor is shown of it comes from following its transcript, so its own
//! turns, those of others and its history all look alike.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};

use super::permissions::Permissions;
use super::prompts::{OwnPrompt, PromptNews};
use super::rpc::{Failure, Output};
use super::updates::{self, Translator};
use super::{Errands, News, options};
use crate::client::HangUpGuard;
use crate::error::{Error, Result};
use crate::wire::{Decision, Details, Entry, LogQuery, MessageId, Pending, Record, Request};

#[derive(Clone, Copy, PartialEq)]
pub enum History {
    Shown,
    Skipped,
}

pub enum SessionNews {
    /// From the follower with this number. An empty page marks the present, and an error the follower's end.
    Page(u64, Result<Vec<Record>>),
    Prompt(Value, PromptNews),
    Requests(Vec<Pending>),
    Settings(Box<Details>),
    /// Something that the editor asked for with a notification or a response has failed.
    Failed(Error),
}

pub(super) struct Follower {
    history: History,
    pub has_caught_up: bool,
    _guard: Arc<HangUpGuard>,
}

pub struct Attached {
    pub(super) name: String,
    pub(super) errands: Errands,
    pub(super) follower: Option<Follower>,
    follower_count: u64,
    /// The requests that have opened it, with their responses, until the follower has caught up.
    openings: Vec<(Value, Value)>,
    /// Records wait here while a prompt is on its way, since it is not yet known which of them echoes that.
    unshown: VecDeque<Record>,
    translator: Translator,
    pub(super) prompts: Vec<OwnPrompt>,
    pub(super) permissions: Permissions,
    /// The message of the turn that the editor is being shown, and the last turn whose end it has been shown.
    pub(super) running: Option<MessageId>,
    pub(super) last_ended_turn: u64,
    /// As the editor last had them.
    config_options: Value,
    may_have_new_options: bool,
}

impl Attached {
    pub fn new(name: String, errands: Errands) -> Self {
        Self {
            name,
            errands,
            follower: None,
            follower_count: 0,
            openings: Vec::new(),
            unshown: VecDeque::new(),
            translator: Translator::default(),
            prompts: Vec::new(),
            permissions: Permissions::default(),
            running: None,
            last_ended_turn: 0,
            config_options: Value::Null,
            may_have_new_options: false,
        }
    }

    pub fn open(&mut self, id: Value, response: Value, history: History) -> Result<()> {
        self.config_options = response["configOptions"].clone();
        self.openings.push((id, response));
        self.follow(history)
    }

    /// Replaces any earlier follower. The last turn is always read, to know whether it is still running.
    pub(super) fn follow(&mut self, history: History) -> Result<()> {
        let (client, guard) = self.errands.client.with_hang_up_guard();
        self.follower = Some(Follower { history, has_caught_up: false, _guard: guard });
        self.follower_count += 1;
        self.unshown.clear();
        self.translator = Translator::default();
        self.last_ended_turn = 0;

        let (name, number) = (self.name.clone(), self.follower_count);
        let last_turns = if history == History::Skipped { Some(1) } else { None };
        self.errands.run(move |errands| {
            let tell = |page| errands.tell(News::Session(name.clone(), SessionNews::Page(number, page)));
            let query = LogQuery { name: name.clone(), last_turns, follow: true, ..LogQuery::default() };
            let followed = client.log(query, |records| {
                tell(Ok(records));
                Ok(())
            });
            tell(followed.map(|()| Vec::new()));
        })
    }

    /// Asks the hub on another thread.
    pub(super) fn fetch(
        &self,
        ask: impl FnOnce(&crate::client::Client, String) -> Result<Option<SessionNews>> + Send + 'static,
    ) -> Result<()> {
        let name = self.name.clone();
        self.errands.run(move |errands| {
            if let Some(news) =
                ask(&errands.client, name.clone()).unwrap_or_else(|error| Some(SessionNews::Failed(error)))
            {
                errands.tell(News::Session(name, news));
            }
        })
    }

    pub fn hear(&mut self, news: SessionNews, out: &mut Output) -> Result<()> {
        match news {
            SessionNews::Page(number, _) if number != self.follower_count => {}
            SessionNews::Page(_, Ok(records)) => self.take_page(records, out)?,
            SessionNews::Page(_, Err(error)) => self.lose_follower(error, out),
            SessionNews::Prompt(id, news) => self.hear_of_prompt(&id, news, out)?,
            SessionNews::Requests(requests) => self.permissions.ask(&self.name, requests, out),
            SessionNews::Settings(details) => self.show_settings(&details, out),
            SessionNews::Failed(error) => out.update(&self.name, updates::remark(&error.message)),
        }
        while !self.has_prompt_on_its_way()
            && let Some(record) = self.unshown.pop_front()
        {
            self.show(record, out)?;
            self.answer_ended_prompts(out);
        }
        self.answer_ended_prompts(out);
        self.send_next_prompt()
    }

    fn take_page(&mut self, records: Vec<Record>, out: &mut Output) -> Result<()> {
        let Some(follower) = &mut self.follower else { return Ok(()) };
        if follower.has_caught_up {
            self.unshown.extend(records);
            return Ok(());
        }
        if records.is_empty() {
            follower.has_caught_up = true;
            for (id, response) in std::mem::take(&mut self.openings) {
                out.respond(&id, Ok(response));
            }
            return self.fetch_requests();
        }
        let history = follower.history;
        for record in records {
            self.note_turn(&record);
            let updates = self.translator.translate(record);
            if history == History::Shown {
                for update in updates {
                    out.update(&self.name, update);
                }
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
        for (id, _) in std::mem::take(&mut self.openings) {
            out.respond(&id, Err(failure.clone()));
        }
        self.fail_unsent_prompts(&failure, out);
    }

    fn note_turn(&mut self, record: &Record) {
        match &record.entry {
            Entry::Prompt(prompt) => self.running = Some(prompt.message),
            Entry::Result(_) if record.turn > Some(self.last_ended_turn) => {
                self.running = None;
                self.last_ended_turn = record.turn.unwrap_or_default();
            }
            _ => {}
        }
    }

    fn show(&mut self, record: Record, out: &mut Output) -> Result<()> {
        self.note_turn(&record);
        let is_own = match &record.entry {
            Entry::Prompt(prompt) => self.is_own(prompt.message),
            Entry::Result(ended) => ended.message.is_some_and(|message| self.is_own(message)),
            _ => false,
        };
        match &record.entry {
            Entry::Permission(request) if request.decision == Decision::Asked => self.fetch_requests()?,
            Entry::Permission(request) => {
                self.permissions.settle(request.id, out);
                // The approval of a plan changes the mode.
                self.may_have_new_options |= request.tool_kind == "switch_mode";
            }
            // A note tells of a `set` before the agent has confirmed it, so the next turn's end has another look.
            Entry::Note { .. } => {
                self.may_have_new_options = true;
                self.fetch_settings()?;
            }
            Entry::Result(_) if std::mem::take(&mut self.may_have_new_options) => self.fetch_settings()?,
            _ => {}
        }
        // The editor shows its own prompt by itself, and is told of the result in the response.
        let updates = if is_own { self.translator.finish_reply() } else { self.translator.translate(record) };
        for update in updates {
            out.update(&self.name, update);
        }
        Ok(())
    }

    fn fetch_requests(&self) -> Result<()> {
        self.fetch(|client, name| Ok(client.ask(Request::Pending { name: Some(name) }).ok().map(SessionNews::Requests)))
    }

    fn fetch_settings(&self) -> Result<()> {
        self.fetch(|client, name| {
            Ok(client.ask(Request::Show { name }).ok().map(|details| SessionNews::Settings(Box::new(details))))
        })
    }

    fn show_settings(&mut self, details: &Details, out: &mut Output) {
        let config_options = Value::from(options::config_options(details));
        if config_options == self.config_options {
            return;
        }
        out.update(&self.name, json!({ "sessionUpdate": "config_option_update", "configOptions": config_options }));
        if let Some(mode) = &details.session.mode {
            out.update(&self.name, json!({ "sessionUpdate": "current_mode_update", "currentModeId": mode }));
        }
        self.config_options = config_options;
    }
}
