//! What each of the editor's requests and notifications does.

use std::path::Path;

use serde_json::{Value, from_value, json};

use super::attached::History;
use super::requests::{About, List, Open, Prompt, SetMode, SetOption};
use super::rpc::Failure;
use super::{News, Server, options};
use crate::client::Client;
use crate::error::{Context, Error, Result};
use crate::wire::{
    AnswerWhen, Details, Listing, NewSession, Request, SendMessage, SessionFilter, SessionView, Transport,
    check_attachments,
};

/// The only version that lanemux speaks. An editor that asks for another is told this one, and decides.
const PROTOCOL_VERSION: u16 = 1;

pub struct Opened {
    name: String,
    history: History,
    details: Details,
    is_new: bool,
}

impl Server {
    pub(super) fn serve_request(&mut self, id: &Value, method: &str, params: Value) -> Result<(), Failure> {
        match method {
            "initialize" => self.out.respond(id, Ok(capabilities())),
            "session/new" => {
                let (open, template) = (from_value(params)?, self.template.clone());
                self.open(id, move |client| create(client, &open, template))?;
            }
            "session/load" | "session/resume" => {
                let (About { session_id }, open) = (from_value(params.clone())?, from_value(params)?);
                let history = if method == "session/load" { History::Shown } else { History::Skipped };
                self.open(id, move |client| find(client, session_id, &open, history))?;
            }
            "session/list" => {
                let List { cwd } = from_value(params)?;
                self.answer_later(id, move |client| list(client, cwd.as_deref()))?;
            }
            "session/prompt" => {
                let send = SendMessage::from(from_value::<Prompt>(params)?);
                check_attachments(&send.attachments)?;
                self.session(&send.name.clone()).prompt(id.clone(), send)?;
            }
            "session/set_mode" => {
                let SetMode { session_id, mode_id } = from_value(params)?;
                self.answer_later(id, |client| set(client, session_id, "mode".into(), mode_id).map(|_| json!({})))?;
            }
            "session/set_config_option" => {
                let SetOption { session_id, config_id, value } = from_value(params)?;
                let answer = |details: Details| json!({ "configOptions": options::config_options(&details) });
                self.answer_later(id, move |client| set(client, session_id, config_id, value).map(answer))?;
            }
            _ => return Err(Failure::unknown_method(method)),
        }
        Ok(())
    }

    pub(super) fn take_notification(&mut self, method: &str, params: &Value) -> Result<()> {
        match method {
            "session/cancel" => match params["sessionId"].as_str().and_then(|name| self.sessions.get_mut(name)) {
                Some(session) => session.cancel(None, &mut self.out),
                None => Ok(()),
            },
            "$/cancel_request" => {
                let id = Some(&params["requestId"]);
                self.sessions.values_mut().try_for_each(|session| session.cancel(id, &mut self.out))
            }
            _ => Ok(()),
        }
    }

    fn answer_later(&self, id: &Value, work: impl FnOnce(&Client) -> Result<Value> + Send + 'static) -> Result<()> {
        let id = id.clone();
        self.errands.run(move |errands| errands.tell(News::Answered(id, work(&errands.client).map_err(Failure::from))))
    }

    fn open(&self, id: &Value, work: impl FnOnce(&Client) -> Result<Opened> + Send + 'static) -> Result<()> {
        let id = id.clone();
        self.errands.run(move |errands| {
            let opened = work(&errands.client).map(Box::new).map_err(Failure::from);
            errands.tell(News::Opened(id, opened))
        })
    }

    /// The response follows the history.
    pub(super) fn attach(&mut self, id: Value, Opened { name, history, details, is_new }: Opened) -> Result<()> {
        let mut response =
            json!({ "configOptions": options::config_options(&details), "modes": options::modes(&details) });
        if is_new {
            response["sessionId"] = name.clone().into();
        }
        self.session(&name).open(id, response, history)
    }
}

/// What the session's own agent does not take is refused when it is sent.
fn capabilities() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true },
            "sessionCapabilities": { "list": {}, "resume": {} },
        },
        "authMethods": [],
        "agentInfo": { "name": "lanemux", "version": env!("CARGO_PKG_VERSION") },
    })
}

/// The editor's directory and its servers' programs are of this machine, so a session on a host gets neither.
fn create(client: &Client, open: &Open, mut new: NewSession) -> Result<Opened> {
    if !open.cwd.is_absolute() {
        return Err(Error::usage("`cwd` must be an absolute path"));
    }
    new.name = name_for(&open.cwd)?;
    new.answer_when = AnswerWhen::Ready { deadline: None };
    if client.host.is_some() {
        new.cwd = ".".into();
    } else {
        new.cwd.clone_from(&open.cwd);
        new.equipment.editors_servers = open.servers()?;
    }
    let name = client.new_session(new, None, |note| eprintln!("{}", crate::text::inert(note)))?.session.name;
    let details = client.ask(Request::Show { name: name.clone() })?;
    Ok(Opened { name, history: History::Skipped, details, is_new: true })
}

/// `shop-3fa29c`, for the directory `shop`.
fn name_for(directory: &Path) -> Result<String> {
    let folder = directory.file_name().unwrap_or_default().to_string_lossy();
    let letters: String = folder.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(32).collect();
    let stem = Some(letters.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("editor");
    Ok(format!("{stem}-{:06x}", getrandom::u32().context("get random bytes")? >> 8))
}

/// An editor that names no MCP servers leaves the session with those that it has.
fn find(client: &Client, name: String, open: &Open, history: History) -> Result<Opened> {
    let servers = open.servers()?;
    if !servers.is_empty() && client.host_of(&name).is_none() {
        client.ask::<()>(Request::Equip { name: name.clone(), servers })?;
    }
    let details = client.ask(Request::Show { name: name.clone() })?;
    Ok(Opened { name, history, details, is_new: false })
}

fn set(client: &Client, name: String, key: String, value: String) -> Result<Details> {
    let settings = [(key, value)].into();
    client.ask::<SessionView>(Request::Set { name: name.clone(), settings, rules: Default::default() })?;
    client.ask(Request::Show { name })
}

/// A session in a worktree belongs to the project that the worktree was made from, and is listed for that.
fn list(client: &Client, directory: Option<&Path>) -> Result<Value> {
    let filter = SessionFilter { all: false, review_box: None, states: Vec::new(), tags: Vec::new() };
    let mut sessions = client.ask::<Listing<Vec<SessionView>>>(Request::Ls { filter, as_lines: false })?.sessions;
    sessions.retain(|session| session.transport != Transport::External);
    sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    let real = directory.filter(|_| client.host.is_none()).map(|typed| typed.canonicalize().unwrap_or(typed.into()));

    let mut listed = Vec::new();
    for session in sessions {
        if let Some(real) = &real
            && session.cwd != *real
            && !(session.branch.is_some() && is_of_project(client, &session.name, real))
        {
            continue;
        }
        let title = session.summary.as_ref().map_or(session.name.clone(), |said| format!("{}: {said}", session.name));
        listed.push(json!({
            "sessionId": session.name,
            "cwd": directory.unwrap_or(&session.cwd).to_string_lossy(),
            "title": crate::text::one_line(&crate::text::clip(&title, 200)),
            "updatedAt": session.updated_at,
        }));
    }
    Ok(json!({ "sessions": listed }))
}

fn is_of_project(client: &Client, name: &str, top: &Path) -> bool {
    let details = client.ask::<Details>(Request::Show { name: name.into() });
    details.is_ok_and(|details| details.project.as_deref() == Some(top))
}
