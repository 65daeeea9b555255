//! The form for a new session, and the rows of choices that it is made of.

use crossterm::event::{KeyCode, KeyEvent};
use smart_default::SmartDefault;

use super::text_field::TextField;
use crate::api::wire::{AnswerWhen, NewSession, Policy, Program, Workplace, check_name};
use crate::base::error::Result;

/// The first choice of a field that can be left to the configuration.
const DEFAULT: &str = "default";

const POLICIES: [Policy; 4] = [Policy::ReadOnly, Policy::Ask, Policy::Edits, Policy::All];

#[derive(Clone, Default)]
pub struct Choices {
    pub labels: Vec<String>,
    pub index: usize,
}

impl Choices {
    pub fn of(labels: impl IntoIterator<Item = impl ToString>) -> Self {
        Self { labels: labels.into_iter().map(|label| label.to_string()).collect(), index: 0 }
    }

    pub fn chosen(&self) -> Option<&String> {
        self.labels.get(self.index)
    }

    /// A letter goes to the next choice that starts with it.
    pub fn press(&mut self, key: KeyCode) {
        let count = self.labels.len().max(1);
        let mut following = (1..=self.labels.len()).map(|step| (self.index + step) % count);
        self.index = match key {
            KeyCode::Left => (self.index + count - 1) % count,
            KeyCode::Right | KeyCode::Char(' ') => (self.index + 1) % count,
            KeyCode::Char(letter) => {
                following.find(|index| self.labels[*index].starts_with(letter)).unwrap_or(self.index)
            }
            _ => self.index,
        };
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Field {
    Name,
    Agent,
    Model,
    Policy,
    Worktree,
    Task,
}

impl Field {
    pub const ALL: [Self; 6] = [Self::Name, Self::Agent, Self::Model, Self::Policy, Self::Worktree, Self::Task];
}

#[derive(SmartDefault)]
pub struct Form {
    #[default(Field::Name)]
    pub field: Field,
    pub name: TextField,
    /// It is empty until the harnesses have been looked up.
    pub agent: Choices,
    /// An agent says what its models are only once it runs, so one that is not among the choices can be typed.
    #[default(Choices::of([DEFAULT]))]
    pub model: Choices,
    pub typed_model: TextField,
    #[default(Choices::of(std::iter::once(DEFAULT).chain(POLICIES.map(Policy::word))))]
    pub policy: Choices,
    #[default(Choices::of(["no", "yes"]))]
    pub worktree: Choices,
    pub task: TextField,
}

impl Form {
    pub fn step(&mut self, fields: isize) {
        self.field = Field::ALL[(self.field as usize).saturating_add_signed(fields).min(Field::ALL.len() - 1)];
    }

    pub fn text_field(&mut self) -> Option<&mut TextField> {
        match self.field {
            Field::Name => Some(&mut self.name),
            Field::Model => Some(&mut self.typed_model),
            Field::Task => Some(&mut self.task),
            Field::Agent | Field::Policy | Field::Worktree => None,
        }
    }

    pub fn press(&mut self, key: KeyEvent) {
        let is_arrow = matches!(key.code, KeyCode::Left | KeyCode::Right);
        match self.field {
            Field::Name => self.name.press(key),
            Field::Agent => self.agent.press(key.code),
            Field::Model if is_arrow && self.typed_model.is_empty() => self.model.press(key.code),
            Field::Model => self.typed_model.press(key),
            Field::Policy => self.policy.press(key.code),
            Field::Worktree => self.worktree.press(key.code),
            Field::Task => self.task.press(key),
        }
    }

    pub fn offer_models(&mut self, models: Vec<String>) {
        self.model = Choices::of(std::iter::once(DEFAULT.into()).chain(models));
    }

    pub fn session(&self) -> Result<NewSession> {
        let name = self.name.text().trim().to_owned();
        check_name(crate::api::wire::split_host(&name).1)?;
        let typed = Some(self.typed_model.text().trim().to_owned()).filter(|typed| !typed.is_empty());
        let model = typed.or(self.model.chosen().filter(|_| self.model.index > 0).cloned());
        let in_worktree = Workplace::NewWorktree { base: None, setup: None };
        Ok(NewSession {
            name,
            program: Program::harness_or_default(self.agent.chosen().cloned()),
            settings: model.map(|model| ("model".into(), model)).into_iter().collect(),
            policy: self.policy.index.checked_sub(1).map(|index| POLICIES[index]),
            workplace: if self.worktree.index == 1 { in_worktree } else { Workplace::Directory },
            text: Some(self.task.text()).filter(|task| !task.trim().is_empty()),
            cwd: ".".into(),
            answer_when: AnswerWhen::Ready { deadline: None },
            ..NewSession::default()
        })
    }
}
