//! The editor's prompts. Each is a message like any other, and is answered once its turn has been shown to its end.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use super::news::{Link, PromptNews, SessionNews};
use super::rpc::{Failure, Output};
use super::updates;
use crate::api::display::with_hint;
use crate::api::request;
use crate::api::wire::{MessageId, Progress, SendMessage, Status, TurnResult};
use crate::base::error::{Code, Result};
use crate::base::time::Time;

const CONTEXT_LOST: &str = "the agent could not resume, so it has answered without the conversation before this prompt";

#[derive(Default)]
pub struct Prompts(Vec<OwnPrompt>);

struct OwnPrompt {
    id: Value,
    stage: Stage,
    is_cancelled: bool,
}

/// How far a prompt has come. Only one is sent at a time, so that the hub queues them in order.
enum Stage {
    Unsent(Box<SendMessage>),
    OnItsWay,
    Accepted(MessageId),
    Ended(MessageId, Box<TurnResult>),
}

impl OwnPrompt {
    fn message(&self) -> Option<MessageId> {
        match self.stage {
            Stage::Accepted(message) | Stage::Ended(message, _) => Some(message),
            Stage::Unsent(_) | Stage::OnItsWay => None,
        }
    }
}

impl Prompts {
    pub fn accepted(&self) -> usize {
        self.0.iter().filter(|prompt| prompt.message().is_some()).count()
    }

    pub fn are_all_accepted(&self) -> bool {
        self.accepted() == self.0.len()
    }

    /// Whether the editor is waiting for a prompt that it has not cancelled.
    pub fn awaits_turn(&self) -> bool {
        self.0.iter().any(|prompt| !prompt.is_cancelled)
    }

    pub fn has_one_on_its_way(&self) -> bool {
        self.0.iter().any(|prompt| matches!(prompt.stage, Stage::OnItsWay))
    }

    pub fn is_own(&self, message: MessageId) -> bool {
        self.0.iter().any(|prompt| prompt.message() == Some(message))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, id: Value, send: SendMessage) {
        self.0.push(OwnPrompt { id, stage: Stage::Unsent(Box::new(send)), is_cancelled: false });
    }

    pub fn send_next(&mut self, link: &Link) -> Result<()> {
        if self.has_one_on_its_way() {
            return Ok(());
        }
        let Some(prompt) = self.0.iter_mut().find(|prompt| prompt.message().is_none()) else { return Ok(()) };
        let Stage::Unsent(send) = std::mem::replace(&mut prompt.stage, Stage::OnItsWay) else { return Ok(()) };
        let id = prompt.id.clone();
        link.run(move |link| {
            let tell = |news| link.tell(SessionNews::Prompt(id.clone(), news));
            let sent = link.client().send(*send, |progress| {
                news_in(progress).into_iter().for_each(tell);
                Ok(ControlFlow::Continue(()))
            });
            match sent {
                Ok((sent, mut call)) => {
                    tell(PromptNews::Ended(Ok(sent.result)));
                    // If this fails, the worst outcome is that a calling agent is told of the result a second time.
                    let _ = call.confirm();
                }
                Err(error) => tell(PromptNews::Ended(Err(error))),
            }
            Ok(())
        })
    }

    pub fn hear(&mut self, link: &Link, id: &Value, news: PromptNews, out: &mut Output) -> Result<()> {
        let is_it =
            |prompt: &OwnPrompt| prompt.id == *id && matches!(prompt.stage, Stage::OnItsWay | Stage::Accepted(_));
        let Some(index) = self.0.iter().position(is_it) else { return Ok(()) };
        let prompt = &mut self.0[index];
        match (news, prompt.message()) {
            (PromptNews::Accepted(message), _) => {
                prompt.stage = Stage::Accepted(message);
                if prompt.is_cancelled {
                    cancel_message(link, message)?;
                }
            }
            (PromptNews::Delayed(why), _) => out.update(&link.name, updates::remark(&why)),
            (PromptNews::Ended(Ok(Some(result))), Some(message)) => prompt.stage = Stage::Ended(message, result),
            (PromptNews::Ended(outcome), _) => {
                self.0.remove(index);
                respond(&link.name, id, outcome.map(|_| stop("end_turn")), out);
            }
        }
        Ok(())
    }

    /// Answers each prompt whose turn has ended, once `is_shown` says that the editor has seen all of that turn.
    pub fn answer_ended(&mut self, link: &Link, is_shown: impl Fn(u64) -> bool, out: &mut Output) {
        let is_due = |prompt: &mut OwnPrompt| matches!(&prompt.stage, Stage::Ended(_, result) if is_shown(result.turn.unwrap_or_default()));
        for prompt in self.0.extract_if(.., is_due) {
            if let Stage::Ended(_, result) = prompt.stage {
                if result.context_lost {
                    out.update(&link.name, updates::remark(CONTEXT_LOST));
                }
                let response = if prompt.is_cancelled { Ok(stop("cancelled")) } else { response_to(*result) };
                respond(&link.name, &prompt.id, response, out);
            }
        }
    }

    /// Tells the editor that its prompts are cancelled. Their turns go on.
    pub fn stop_awaiting(&mut self, out: &mut Output) {
        for prompt in self.0.drain(..) {
            out.respond(&prompt.id, Ok(stop("cancelled")));
        }
    }

    pub fn fail_unsent(&mut self, failure: &Failure, out: &mut Output) {
        for prompt in self.0.extract_if(.., |prompt| matches!(prompt.stage, Stage::Unsent(_))) {
            out.respond(&prompt.id, Err(failure.clone()));
        }
    }

    /// Cancels the prompt with this id, or all of them.
    pub fn cancel(&mut self, link: &Link, only: Option<&Value>, out: &mut Output) -> Result<()> {
        let mut messages = Vec::new();
        for prompt in self.0.iter_mut().filter(|prompt| only.is_none_or(|id| *id == prompt.id)) {
            prompt.is_cancelled = true;
            messages.extend(prompt.message());
        }
        for prompt in self.0.extract_if(.., |prompt| prompt.is_cancelled && matches!(prompt.stage, Stage::Unsent(_))) {
            out.respond(&prompt.id, Ok(stop("cancelled")));
        }
        messages.into_iter().try_for_each(|message| cancel_message(link, message))
    }
}

pub fn cancel_message(link: &Link, message: MessageId) -> Result<()> {
    link.run(move |link| link.client().ask(request::CancelMessage { name: link.name.clone(), message }))
}

fn news_in(progress: &Progress) -> Option<PromptNews> {
    match progress {
        Progress::Accepted { message, .. } => Some(PromptNews::Accepted(*message)),
        Progress::Limited(limit) => {
            Some(PromptNews::Delayed(format!("this waits until {}: {}", limit.until.local(Time::now()), limit.why)))
        }
        Progress::Stuck(result) if result.status == Status::Held => Some(PromptNews::Delayed(match &result.error {
            Some(error) => format!("this is held: {}", with_hint(error)),
            None => format!("this is held until you run `lanemux resume {}`", result.session),
        })),
        _ => None,
    }
}

fn stop(reason: &str) -> Value {
    json!({ "stopReason": reason })
}

/// Answers a prompt. An error is also written into the conversation, since an editor may replace its text, as Zed does
/// for a missing login.
fn respond(session: &str, prompt: &Value, response: Result<Value>, out: &mut Output) {
    if let Err(error) = &response {
        out.update(session, updates::remark(&with_hint(error)));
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
