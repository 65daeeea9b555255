//! Each tool's arguments, and the requests that it makes. The data is what `--json` gives on the command line.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use super::answer::{Answered, Tool};
use super::parts;
use crate::api::display::tool_output::PAGE_BYTES;
use crate::api::request;
use crate::api::wire::{self, Choice, Manner, Pending, Progress, SessionView, Status, TurnResult};
use crate::base::error::{Code, Error, Result};
use crate::base::text::clip;
use crate::base::time::Time;
use crate::client::{Client, wait_for};
use crate::core::reply::Stated;

/// Agents give up on a tool call after a minute, and then its answer is lost.
const LONGEST_WAIT: Duration = Duration::from_secs(45);

pub fn deadline(seconds: Option<f64>) -> Option<Time> {
    let asked = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    Some(Time::now() + asked.unwrap_or(LONGEST_WAIT).min(LONGEST_WAIT))
}

fn parsed<T: FromStr<Err = String>>(word: Option<String>) -> Result<Option<T>> {
    word.map(|word| word.parse()).transpose().map_err(Error::usage)
}

fn rules(texts: &[String]) -> Result<Vec<wire::Rule>> {
    texts.iter().map(|text| text.parse().map_err(Error::usage)).collect()
}

fn lines(lines: impl Iterator<Item = String>) -> Option<String> {
    lines.reduce(|all, line| all + "\n" + &line)
}

fn advice(result: &TurnResult) -> Option<String> {
    match (&result.request, result.status) {
        (Some(question @ Pending { session, id, .. }), _) if question.is_question() => Some(format!(
            "Call `answer` for {session} and {id} with a choice, or ask the person. Then call `harvest` with wait."
        )),
        (Some(Pending { session, id, answerable: true, .. }), _) => {
            Some(format!("Call `answer` for {session} and {id}, or ask the person to. Then call `harvest` with wait."))
        }
        (None, Status::Queued | Status::Running) => Some(format!(
            "{} has not finished. Do not send the task again: call `harvest` with wait to wait on, or end your turn.",
            result.session
        )),
        _ => None,
    }
}

/// State the outcome of your current turn. Call it once your whole task is finished.
#[derive(Deserialize, JsonSchema)]
pub struct Signal {
    /// done, review (ready for one), question or failed
    status: String,
    /// The 8 hex digits after `turn nonce`
    nonce: String,
    /// One line on what was done, or the question
    summary: Option<String>,
    /// For a review: SHIP or BLOCK
    verdict: Option<String>,
}

impl Tool for Signal {
    fn call(self, client: &Client) -> Result<Answered> {
        let status = self.status.parse().ok().filter(|status: &Status| status.can_be_stated());
        let status = status.ok_or_else(|| Error::usage("status is one of: done, review, question, failed"))?;
        let verdict = parsed(self.verdict.filter(|word| !word.is_empty()))?;
        let stated = Stated { status, summary: self.summary, verdict };
        client.signal(self.nonce.parse().map_err(Error::usage)?, &stated)?;
        Answered::new(stated)
    }
}

/// Message a session. A task runs as a turn and gives its result; anything else goes to its inbox.
#[derive(Deserialize, JsonSchema)]
pub struct Send {
    session: String,
    text: String,
    /// A task even if the session is busy or not your child
    #[serde(default)]
    task: bool,
    /// Wait for the result of a task (default true)
    wait: Option<bool>,
    /// For mail: block, question, result (default) or fyi, which wakes nobody
    class: Option<String>,
    thread: Option<String>,
    /// Put it into the running turn, or fail
    #[serde(default)]
    steer_only: bool,
    /// Cancel your child's running turn first
    #[serde(default)]
    interrupt: bool,
    /// A key that makes the call safe to repeat
    id: Option<String>,
    /// Up to 45 s
    timeout: Option<f64>,
}

impl Tool for Send {
    fn call(self, client: &Client) -> Result<Answered> {
        let manner = match (self.steer_only, self.interrupt) {
            (true, true) => return Err(Error::usage("give steer_only or interrupt, not both")),
            (true, false) => Manner::SteerOnly,
            (false, true) => Manner::Interrupt,
            (false, false) => Manner::Plain,
        };
        let Self { session: name, text, task, thread, id, .. } = self;
        let class = parsed(self.class)?;
        let wait = self.wait.unwrap_or(true);
        let until = deadline(self.timeout);
        let send = wire::SendMessage { name, text, manner, task, class, thread, id, wait, until, ..Default::default() };
        deliver(client, send)
    }
}

pub fn deliver(client: &Client, send: wire::SendMessage) -> Result<Answered> {
    let (sent, call) = client.send(send, |progress| match progress {
        Progress::Stuck(_) | Progress::Behind(_) => Ok(ControlFlow::Break(())),
        _ => Ok(ControlFlow::Continue(())),
    })?;
    Ok(Answered { advice: sent.result.as_deref().and_then(advice), to_confirm: Some(call), ..Answered::new(&sent)? })
}

/// Read your unread messages, and the reports on tasks that you gave.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Inbox {
    thread: Option<String>,
    /// One message by its id, read or not
    message: Option<String>,
    /// Only those after this id, unless waiting
    after: Option<String>,
    /// Fold them into one text
    digest: bool,
    wait: bool,
    /// Up to 45 s
    timeout: Option<f64>,
}

impl Tool for Inbox {
    fn call(self, client: &Client) -> Result<Answered> {
        let query = wire::InboxQuery {
            thread: self.thread.clone(),
            message: parsed(self.message)?,
            // The hub takes a query with `after` for one that has had mail already, and would not wait.
            after: parsed(self.after)?.filter(|_| !self.wait),
            wait: self.wait,
            until: deadline(self.timeout),
            ..Default::default()
        };
        let mut answers = client.open(query)?;
        let mut page = match answers.next_mail() {
            Err(error) if error.code == Code::Timeout => {
                let advice = Some("No message has come yet. Call `inbox` with wait again, or end your turn.".into());
                return Ok(Answered { advice, ..Answered::new([(); 0])? });
            }
            page => page?.unwrap_or_default(),
        };
        if self.digest {
            let mut answers = client.open(request::Digest { name: None, thread: self.thread, dry_run: false })?;
            let digest = answers.next()?;
            return Ok(Answered { to_confirm: Some(answers.call), ..Answered::new(digest)? });
        }
        // The messages that do not fit stay unread. One that is too long by itself is given in parts.
        let count = parts::items_that_fit(&page, PAGE_BYTES).max(1);
        let has_more = count < page.len() || (!page.is_empty() && answers.next_mail()?.is_some());
        page.truncate(count);
        // Each call differs from the last, since some agents end a turn in which the model repeats itself.
        let last = page.last().filter(|_| has_more);
        let advice = last.map(|last| format!("More is unread: call `inbox` again, with after \"{}\".", last.id));
        answers.call.unread = page.iter().map(|message| message.id).collect();
        Ok(Answered { advice, to_confirm: Some(answers.call), ..Answered::new(page)? })
    }
}

/// List the sessions, with their states and outcomes.
#[derive(Deserialize, JsonSchema)]
pub struct List {
    /// Other machines' too. HOST/NAME works as a name
    #[serde(default)]
    hosts: bool,
}

impl Tool for List {
    fn call(self, client: &Client) -> Result<Answered> {
        let request = request::List { watch: false };
        let (lists, failures) =
            if self.hosts { client.ask_all(&request)? } else { (vec![client.ask(request)?], Vec::new()) };
        let mut sessions = lists.concat();
        sessions.sort_by_key(SessionView::urgency);
        let advice = lines(failures.iter().map(|failure| clip(&failure.message, 200).into()));
        Ok(Answered { advice, ..Answered::new(sessions)? })
    }
}

/// Start another agent as your child. Its task's result comes to your inbox.
#[derive(Deserialize, JsonSchema)]
pub struct New {
    /// Letters, digits and ._-
    name: String,
    /// Its first task. It knows nothing else
    text: Option<String>,
    /// Such as claude, codex or gemini
    harness: Option<String>,
    /// Make it a reviewer, which says SHIP or BLOCK
    #[serde(default)]
    review: bool,
    /// read-only, ask, edits or all; no wider than your own
    policy: Option<String>,
    /// Commands that it may run unasked, by their first words, if you may
    #[serde(default)]
    allow: Vec<String>,
    /// Further commands that it may never run
    #[serde(default)]
    deny: Vec<String>,
    model: Option<String>,
    /// Default: yours
    cwd: Option<PathBuf>,
    /// Give it a worktree on the branch lanemux/NAME
    #[serde(default)]
    worktree: bool,
    /// Where that branch starts (default: your HEAD)
    base: Option<String>,
    #[serde(default)]
    tags: BTreeMap<String, String>,
}

/// The directory for a new session of this name. On this machine, a relative one starts from the calling session's own.
/// The hub is asked for that, since an agent may start its MCP servers anywhere, and with next to no environment.
pub fn directory_for(client: &Client, name: &str, given: Option<PathBuf>) -> Result<PathBuf> {
    let given = given.unwrap_or_else(|| ".".into());
    if client.host_of(name).is_none()
        && let Some(caller) = client.ask(request::Identify)?
    {
        return Ok(client.ask(request::Show { name: caller })?.session.cwd.join(given));
    }
    Ok(given)
}

impl Tool for New {
    fn call(self, client: &Client) -> Result<Answered> {
        if self.base.is_some() && !self.worktree {
            return Err(Error::usage("base is where a worktree starts: give worktree too"));
        }
        let until = deadline(None);
        let cwd = directory_for(client, &self.name, self.cwd)?;
        let name = self.name;
        let workplace = if self.worktree {
            wire::Workplace::NewWorktree { base: self.base, setup: None }
        } else {
            wire::Workplace::Directory
        };
        let new = wire::NewSession {
            name: name.clone(),
            program: wire::Program::harness_or_default(self.harness),
            is_review_box: self.review,
            cwd,
            workplace,
            policy: parsed(self.policy)?,
            rules: wire::RuleChange {
                add: wire::Rules { allow: rules(&self.allow)?, deny: rules(&self.deny)? },
                ..Default::default()
            },
            settings: self.model.map(|model| ("model".into(), model)).into_iter().collect(),
            tags: self.tags,
            text: self.text,
            answer_when: wire::AnswerWhen::Ready { deadline: None },
            env_source: wire::EnvSource::CallingSession,
            ..Default::default()
        };
        match client.new_session(new, until, |_| {}) {
            Ok(started) => Answered::new(started.session),
            Err(error) if error.code == Code::Timeout => {
                let advice = Some(format!("{name} is still starting, and has its task. Call `harvest` with wait."));
                let details = client.ask(request::Show { name })?;
                Ok(Answered { advice, ..Answered::new(details.session)? })
            }
            Err(error) => Err(error),
        }
    }
}

/// Get each session's latest result.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Harvest {
    /// Default: your children
    sessions: Vec<String>,
    /// This message's result, not the latest
    message: Option<String>,
    /// Wait until all have ended, or one needs an answer
    wait: bool,
    /// Wait until one has ended
    any: bool,
    /// Only results with a later seq
    since: Option<u64>,
    /// Up to 45 s
    timeout: Option<f64>,
}

impl Tool for Harvest {
    fn call(self, client: &Client) -> Result<Answered> {
        let wait = wait_for(self.any, self.wait);
        let message = parsed(self.message)?;
        let until = deadline(self.timeout);
        let query =
            wire::Harvest { names: self.sessions, message, wait, since: self.since, until, ..Default::default() };
        let (harvested, call) = client.harvest(query, |_| {})?;
        let (asking, others): (Vec<_>, Vec<_>) = harvested.results.iter().partition(|result| result.request.is_some());
        let advice = lines(asking.into_iter().chain(others).filter_map(advice));
        Ok(Answered { advice, to_confirm: Some(call), ..Answered::new(client.with_work(&harvested))? })
    }
}

/// Answer your child's permission request or question.
#[derive(Deserialize, JsonSchema)]
pub struct Answer {
    session: String,
    /// The request's id, like p3
    id: Option<String>,
    /// False denies it. You can allow only what you may do
    allow: Option<bool>,
    /// With a denial: why, for its model
    reason: Option<String>,
    /// An option's label or number, or free text. One line for each question
    choice: Option<String>,
}

impl Tool for Answer {
    fn call(self, client: &Client) -> Result<Answered> {
        let Self { session: name, reason, .. } = self;
        let id = parsed(self.id)?;
        let answered = match (self.allow, self.choice.filter(|choice| !choice.is_empty())) {
            (None | Some(true), Some(choice)) => {
                client.ask(request::Choose { name, id, choices: choice.lines().map(String::from).collect() })
            }
            (Some(true), None) => client.ask(request::Answer { name, id, choice: Choice::Allow, reason: None }),
            (Some(false), None) => client.ask(request::Answer { name, id, choice: Choice::Deny, reason }),
            _ => return Err(Error::usage("give allow for a permission request, or choice for a question")),
        };
        Answered::new(answered?)
    }
}
