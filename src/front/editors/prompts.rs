//! The editor's prompts. Each is a message like any other, and is answered once its turn has been shown to its end.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::News;
use super::attached::{Attached, History, SessionNews};
use super::rpc::{Failure, Output};
use super::updates;
use crate::api::request;
use crate::api::wire::{MessageId, Progress, SendMessage, Status, TurnResult};
use crate::base::error::{Code, Result};
use crate::base::time::Time;

const CONTEXT_LOST: &str = "the agent could not resume, so it has answered without the conversation before this prompt";

pub struct OwnPrompt {
    id: Value,
    stage: Stage,
    is_cancelled: bool,
}

/// Only one prompt is on its way at a time, so that they are queued in their order.
enum Stage {
    Unsent(Box<SendMessage>),
    OnItsWay,
    Accepted(MessageId),
    Ended(MessageId, Box<TurnResult>),
}

pub enum PromptNews {
    Accepted(MessageId),
    /// Why it does not run yet.
    Delayed(String),
    /// Mail has no result.
    Ended(Result<Option<Box<TurnResult>>>),
}

impl OwnPrompt {
    fn message(&self) -> Option<MessageId> {
        match self.stage {
            Stage::Accepted(message) | Stage::Ended(message, _) => Some(message),
            Stage::Unsent(_) | Stage::OnItsWay => None,
        }
    }
}

impl Attached {
    pub fn accepted_prompts(&self) -> usize {
        self.prompts.iter().filter(|prompt| prompt.message().is_some()).count()
    }

    pub(super) fn has_delivered_prompts(&self) -> bool {
        self.accepted_prompts() == self.prompts.len()
    }

    /// Whether the editor is waiting for a prompt that it has not cancelled.
    pub(super) fn awaits_turn(&self) -> bool {
        self.prompts.iter().any(|prompt| !prompt.is_cancelled)
    }

    pub(super) fn has_prompt_on_its_way(&self) -> bool {
        self.prompts.iter().any(|prompt| matches!(prompt.stage, Stage::OnItsWay))
    }

    pub(super) fn is_own(&self, message: MessageId) -> bool {
        self.prompts.iter().any(|prompt| prompt.message() == Some(message))
    }

    pub fn prompt(&mut self, id: Value, send: SendMessage, out: &mut Output) -> Result<()> {
        self.open_chat()?;
        if self.follower.is_none() {
            self.follow(History::Skipped)?;
        }
        for warning in std::mem::take(&mut self.warnings) {
            out.update(&self.name, updates::remark(&warning));
        }
        self.permissions.ask_again(&self.name, out);
        self.prompts.push(OwnPrompt { id, stage: Stage::Unsent(Box::new(send)), is_cancelled: false });
        self.send_next_prompt()
    }

    pub(super) fn send_next_prompt(&mut self) -> Result<()> {
        if self.has_prompt_on_its_way() || !self.has_caught_up() {
            return Ok(());
        }
        let Some(prompt) = self.prompts.iter_mut().find(|prompt| prompt.message().is_none()) else { return Ok(()) };
        let Stage::Unsent(send) = std::mem::replace(&mut prompt.stage, Stage::OnItsWay) else { return Ok(()) };
        let (id, chat) = (prompt.id.clone(), self.id);
        self.errands.run(move |errands| {
            let tell = |news| errands.tell(News::Session(chat, SessionNews::Prompt(id.clone(), news)));
            let sent = errands.client.send(*send, |progress| {
                if let Some(news) = news_in(progress) {
                    tell(news);
                }
                Ok(ControlFlow::Continue(()))
            });
            match sent {
                Ok((sent, mut call)) => {
                    tell(PromptNews::Ended(Ok(sent.result)));
                    // If this fails, a calling agent merely gets a report of what it knows already.
                    let _ = call.confirm();
                }
                Err(error) => tell(PromptNews::Ended(Err(error))),
            }
        })
    }

    pub(super) fn hear_of_prompt(&mut self, id: &Value, news: PromptNews, out: &mut Output) -> Result<()> {
        let is_it =
            |prompt: &OwnPrompt| prompt.id == *id && matches!(prompt.stage, Stage::OnItsWay | Stage::Accepted(_));
        let Some(index) = self.prompts.iter().position(is_it) else { return Ok(()) };
        let prompt = &mut self.prompts[index];
        match (news, prompt.message()) {
            (PromptNews::Accepted(message), _) => {
                prompt.stage = Stage::Accepted(message);
                if prompt.is_cancelled {
                    self.cancel_message(message)?;
                }
            }
            (PromptNews::Delayed(why), _) => out.update(&self.name, updates::remark(&why)),
            (PromptNews::Ended(Ok(Some(result))), Some(message)) => prompt.stage = Stage::Ended(message, result),
            (PromptNews::Ended(outcome), _) => {
                self.prompts.remove(index);
                respond(&self.name, id, outcome.map(|_| stop("end_turn")), out);
            }
        }
        Ok(())
    }

    pub(super) fn answer_ended_prompts(&mut self, out: &mut Output) {
        let is_shown = |result: &TurnResult| {
            let turn = result.turn.unwrap_or_default();
            self.follower.is_none() || (turn <= self.last_ended_turn && !self.chat.is_behind(turn))
        };
        let is_due = |prompt: &mut OwnPrompt| matches!(&prompt.stage, Stage::Ended(_, result) if is_shown(result));
        for prompt in self.prompts.extract_if(.., is_due) {
            if let Stage::Ended(_, result) = prompt.stage {
                if result.context_lost {
                    out.update(&self.name, updates::remark(CONTEXT_LOST));
                }
                let response = if prompt.is_cancelled { Ok(stop("cancelled")) } else { response_to(*result) };
                respond(&self.name, &prompt.id, response, out);
            }
        }
    }

    /// Their turns go on.
    pub(super) fn stop_awaiting_prompts(&mut self, out: &mut Output) {
        for prompt in self.prompts.drain(..) {
            out.respond(&prompt.id, Ok(stop("cancelled")));
        }
    }

    pub(super) fn fail_unsent_prompts(&mut self, failure: &Failure, out: &mut Output) {
        for prompt in self.prompts.extract_if(.., |prompt| matches!(prompt.stage, Stage::Unsent(_))) {
            out.respond(&prompt.id, Err(failure.clone()));
        }
    }

    /// Cancels the editor's prompt with this id, or all of its prompts. If it has none, that is the turn it is watching.
    pub fn cancel(&mut self, only: Option<&Value>, out: &mut Output) -> Result<()> {
        let mut messages = Vec::new();
        if self.prompts.is_empty() && only.is_none() {
            messages.extend(self.running);
        }
        for prompt in self.prompts.iter_mut().filter(|prompt| only.is_none_or(|id| *id == prompt.id)) {
            prompt.is_cancelled = true;
            messages.extend(prompt.message());
        }
        for prompt in
            self.prompts.extract_if(.., |prompt| prompt.is_cancelled && matches!(prompt.stage, Stage::Unsent(_)))
        {
            out.respond(&prompt.id, Ok(stop("cancelled")));
        }
        messages.into_iter().try_for_each(|message| self.cancel_message(message))
    }

    fn cancel_message(&self, message: MessageId) -> Result<()> {
        self.fetch(move |client, name| client.ask(request::CancelMessage { name, message }).map(|()| None))
    }
}

fn news_in(progress: &Progress) -> Option<PromptNews> {
    match progress {
        Progress::Accepted { message, .. } => Some(PromptNews::Accepted(*message)),
        Progress::Limited(limit) => {
            Some(PromptNews::Delayed(format!("this waits until {}: {}", limit.until.local(Time::now()), limit.why)))
        }
        Progress::Stuck(result) if result.status == Status::Held => Some(PromptNews::Delayed(match &result.error {
            Some(error) => format!("this is held: {}", updates::with_hint(error)),
            None => format!("this is held until you run `lanemux resume {}`", result.session),
        })),
        _ => None,
    }
}

fn stop(reason: &str) -> Value {
    json!({ "stopReason": reason })
}

/// An editor may put words of its own in the place of an error's, as Zed does for a missing login. So the conversation
/// has the error too.
fn respond(session: &str, prompt: &Value, response: Result<Value>, out: &mut Output) {
    if let Err(error) = &response {
        out.update(session, updates::remark(&updates::with_hint(error)));
    }
    out.respond(prompt, response.map_err(Failure::from));
}

fn response_to(result: TurnResult) -> Result<Value> {
    match result.error {
        _ if result.status == Status::Cancelled => Ok(stop("cancelled")),
        None => Ok(stop("end_turn")),
        // The editor's user has denied the request, and has seen what came of that.
        Some(error) if matches!(error.code, Code::AgentDenied | Code::AgentEmptyTurn) && !result.denied.is_empty() => {
            Ok(stop("end_turn"))
        }
        Some(error) if error.code == Code::AgentRefused => Ok(stop("refusal")),
        Some(error) if error.code == Code::AgentCutOff => Ok(stop("max_tokens")),
        Some(error) => Err(error),
    }
}
