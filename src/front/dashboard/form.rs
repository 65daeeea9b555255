//! The form for a new session or lane, and the rows of choices that it is made of.

use crossterm::event::{KeyCode, KeyEvent};
use smart_default::SmartDefault;

use super::text_field::TextField;
use crate::api::wire::{AnswerWhen, LaneFlags, NewLane, NewSession, Policy, Program, Workplace, check_name};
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
    Check,
    Reviewer,
    After,
    Hold,
    /// A session's first task, or a lane's ticket.
    Task,
}

#[derive(SmartDefault)]
pub struct Form {
    pub is_lane: bool,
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
    pub check: TextField,
    #[default(Choices::of([DEFAULT]))]
    pub reviewer: Choices,
    pub after: TextField,
    #[default(Choices::of(["no", "yes"]))]
    pub hold: Choices,
    pub task: TextField,
}

impl Form {
    pub fn fields(&self) -> &'static [Field] {
        use Field::*;
        if self.is_lane {
            &[Name, Agent, Model, Check, Reviewer, After, Hold, Task]
        } else {
            &[Name, Agent, Model, Policy, Worktree, Task]
        }
    }

    pub fn step(&mut self, steps: isize) {
        let fields = self.fields();
        let present = fields.iter().position(|field| *field == self.field).unwrap_or_default();
        self.field = fields[present.saturating_add_signed(steps).min(fields.len() - 1)];
    }

    pub fn text_field(&mut self) -> Option<&mut TextField> {
        match self.field {
            Field::Name => Some(&mut self.name),
            Field::Model => Some(&mut self.typed_model),
            Field::Task => Some(&mut self.task),
            Field::Check => Some(&mut self.check),
            Field::After => Some(&mut self.after),
            Field::Agent | Field::Policy | Field::Worktree | Field::Reviewer | Field::Hold => None,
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
            Field::Check => self.check.press(key),
            Field::Reviewer => self.reviewer.press(key.code),
            Field::After => self.after.press(key),
            Field::Hold => self.hold.press(key.code),
            Field::Task => self.task.press(key),
        }
    }

    pub fn offer_models(&mut self, models: Vec<String>) {
        self.model = Choices::of(std::iter::once(DEFAULT.into()).chain(models));
    }

    /// For a lane, the first choice leaves the agent to `[lane]`.
    pub fn offer_agents(&mut self, agents: Choices) {
        self.reviewer = Choices::of(std::iter::once(DEFAULT.into()).chain(agents.labels.clone()));
        self.agent = if self.is_lane { self.reviewer.clone() } else { agents };
    }

    pub fn harness(&self) -> Option<&String> {
        self.agent.chosen().filter(|_| !self.is_lane || self.agent.index > 0)
    }

    pub fn lane(&self) -> Result<NewLane> {
        let worker = NewSession { text: None, answer_when: AnswerWhen::Created, ..self.session()? };
        let flags = LaneFlags {
            check: Some(self.check.text().trim().to_owned()).filter(|check| !check.is_empty()),
            reviewers: self
                .reviewer
                .chosen()
                .filter(|_| self.reviewer.index > 0)
                .map(|reviewer| vec![reviewer.clone()]),
            hold: (self.hold.index == 1).then_some(true),
            ..LaneFlags::default()
        };
        let after = self.after.text().replace(',', " ").split_whitespace().map(String::from).collect();
        Ok(NewLane { worker, ticket: self.task.text(), after, flags, issue: None })
    }

    pub fn session(&self) -> Result<NewSession> {
        let name = self.name.text().trim().to_owned();
        check_name(crate::api::wire::split_host(&name).1)?;
        let typed = Some(self.typed_model.text().trim().to_owned()).filter(|typed| !typed.is_empty());
        let model = typed.or(self.model.chosen().filter(|_| self.model.index > 0).cloned());
        let in_worktree = Workplace::NewWorktree { base: None, setup: None };
        Ok(NewSession {
            name,
            program: Program::harness_or_default(self.harness().cloned()),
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
