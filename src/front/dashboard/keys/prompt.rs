//! The keys while the list view is asking the person something.

use crossterm::event::{KeyCode, KeyEvent};

use super::{chord, is_escape, is_plain_enter};
use crate::api::request;
use crate::api::wire::{Cap, Choice, LaneRetry, LaneStage, RuleChange, SpendingChange};
use crate::base::error::{Code, Error, Result};
use crate::front::dashboard::actions::Action;
use crate::front::dashboard::app::{App, Prompt};
use crate::front::dashboard::form::{Field, Form};
use crate::front::dashboard::list::Item;

impl App {
    /// The prompt has been taken out of `self`, and is put back if it goes on.
    pub(super) fn prompt_key(&mut self, key: KeyEvent, mut prompt: Prompt) {
        if is_escape(key) {
            self.draft.clear();
            if matches!(prompt, Prompt::Filter) {
                self.list.filter.clear();
                self.list.arrange();
            }
            return;
        }
        match prompt {
            Prompt::Confirm { key: wanted, action, .. } => {
                if chord(key) == (wanted, false) {
                    self.act(action);
                }
                return;
            }
            Prompt::Form(form) => return self.form_key(key, form),
            // There is nothing to choose until the harnesses have been looked up.
            Prompt::Handoff(_, ref choices) | Prompt::Review(_, ref choices) if choices.chosen().is_none() => {}
            _ if is_plain_enter(key) => return self.submit(prompt),
            Prompt::Handoff(_, ref mut choices) | Prompt::Review(_, ref mut choices) => choices.press(key.code),
            _ => self.draft.press(key),
        }
        self.prompt = Some(prompt);
    }

    fn submit(&mut self, prompt: Prompt) {
        let typed = self.draft.take();
        let words = Some(typed.trim().to_owned()).filter(|words| !words.is_empty());
        match (prompt, words) {
            (Prompt::Message { name, manner }, _) => self.send(name, typed, manner),
            (Prompt::Answer { name, id }, Some(text)) => self.act(Action::Choose { name, id, text }),
            (Prompt::Reason { name, id }, reason) => {
                self.act(Action::Answer { name, id, choice: Choice::Deny, reason })
            }
            (Prompt::Advice(name), advice) => {
                self.act(Action::RetryLane(Box::new(LaneRetry { name: Some(name), advice, ..LaneRetry::default() })));
            }
            (Prompt::Budget(item), Some(amount)) => match budget(&amount) {
                Ok(spending) => self.act(raise_budget(&item, spending)),
                Err(error) => {
                    self.draft.insert(&typed);
                    self.prompt = Some(Prompt::Budget(item));
                    self.notice = Some(error.into());
                }
            },
            (Prompt::Handoff(name, mut choices), _) => {
                let harness = choices.labels.remove(choices.index);
                let done = format!("{name} runs {harness} now");
                self.act(Action::request(request::Handoff { name, harness }, done));
            }
            (Prompt::Review(name, mut choices), _) => {
                self.act(Action::Review { name, harness: choices.labels.remove(choices.index) })
            }
            _ => {}
        }
    }

    fn form_key(&mut self, key: KeyEvent, mut form: Box<Form>) {
        let agent = form.agent.index;
        let is_in_task = form.field == Field::Task;
        let submits = chord(key) == (KeyCode::Char('s'), true) || (is_in_task && is_plain_enter(key));
        let leaves_name = form.field == Field::Name && matches!(key.code, KeyCode::Enter);
        if (submits || leaves_name)
            && let Err(error) = self.check_name_in(&form)
        {
            form.field = Field::Name;
            self.notice = Some(error.into());
        } else if submits {
            return self.act(Action::New(form));
        } else {
            match key.code {
                KeyCode::Tab => form.step(1),
                KeyCode::Down | KeyCode::Enter if !is_in_task => form.step(1),
                KeyCode::BackTab => form.step(-1),
                KeyCode::Up if !is_in_task || form.task.is_on_first_line() => form.step(-1),
                _ => form.press(key),
            }
        }
        let has_other_agent = form.agent.index != agent;
        self.prompt = Some(Prompt::Form(form));
        if has_other_agent {
            self.find_models();
        }
    }

    /// The hub checks this too, but only after the person has typed the task.
    fn check_name_in(&self, form: &Form) -> Result<()> {
        let name = form.session()?.name;
        if self.list.session(&name).is_some() {
            return Err(Error::new(Code::SessionExists, format!("there is already a session `{name}`")));
        }
        Ok(())
    }
}

/// Reads a budget: a cost such as `5`, a count such as `2M tokens`, or `none`.
fn budget(typed: &str) -> Result<SpendingChange> {
    let mut change = SpendingChange::default();
    match typed.strip_suffix("tokens") {
        Some(count) => change.tokens = Some(count.trim().parse().map_err(Error::usage)?),
        None if typed == "none" => (change.cost, change.tokens) = (Some(Cap::None), Some(Cap::None)),
        None => change.cost = Some(typed.parse().map_err(Error::usage)?),
    }
    Ok(change)
}

/// A stuck or waiting lane gets its budget through a retry. For any other item, the session's budget is changed.
fn raise_budget(item: &Item, spending: SpendingChange) -> Action {
    let name = item.name().to_owned();
    match item {
        Item::Lane(lane) if matches!(lane.stage, LaneStage::Stuck | LaneStage::Waiting) => {
            Action::RetryLane(Box::new(LaneRetry { name: Some(name), spending, ..LaneRetry::default() }))
        }
        _ => {
            let (done, rules) =
                (format!("{name} has its new budget"), RuleChange { spending, ..RuleChange::default() });
            Action::request(request::Set { name, settings: Default::default(), rules }, done)
        }
    }
}
