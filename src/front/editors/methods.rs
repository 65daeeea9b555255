//! What each of the editor's requests and notifications does.

use std::path::Path;

use serde_json::{Value, from_value, json};

use super::attached::Opening;
use super::closing::closed_while_opening;
use super::habits::Habits;
use super::news::Outcome;
use super::requests::{About, List, Open, Prompt, SetMode, SetOption};
use super::rpc::Failure;
use super::{Server, options};
use crate::api::request;
use crate::api::wire::{AnswerWhen, NewSession, SendMessage, SessionFilter, Transport, check_attachments};
use crate::base::error::{Context, Error, Result};
use crate::base::platform::real_or_given;
use crate::client::Client;

/// The only version that lanemux speaks. An editor that asks for another is told this one, and decides.
const PROTOCOL_VERSION: u16 = 1;

impl Server {
    pub(super) fn serve_request(&mut self, id: &Value, method: &str, params: Value) -> Result<(), Failure> {
        match method {
            "initialize" => {
                self.habits = Habits::of(params["clientInfo"]["name"].as_str().unwrap_or_default());
                self.out.respond(id, Ok(capabilities()));
            }
            "session/new" => {
                let (open, template) = (from_value(params)?, self.template.clone());
                self.background.serve(id, move |client| create(client, open, template))?;
            }
            "session/load" | "session/resume" => {
                let (About { session_id }, open) = (from_value(params.clone())?, from_value(params)?);
                let shows_history = method == "session/load";
                let found = Outcome::Found { chat: self.session(&session_id)?.0.link.chat, shows_history };
                self.background.serve(id, move |client| find(client, session_id, open).map(|()| found))?;
            }
            "session/close" => {
                let About { session_id } = from_value(params)?;
                self.session(&session_id)?.0.closing = Some(id.clone());
            }
            "session/list" => {
                let List { cwd } = from_value(params)?;
                self.background.serve(id, move |client| list(client, cwd.as_deref()).map(Outcome::Response))?;
            }
            "session/prompt" => {
                let mut prompt: Prompt = from_value(params)?;
                let (session, out) = self.session(&prompt.session_id)?;
                prompt.put_command_first(session.chat.commands());
                let send = SendMessage::from(prompt);
                check_attachments(&send.attachments)?;
                session.prompt(id.clone(), send, out)?;
            }
            "session/set_mode" => {
                let SetMode { session_id, mode_id } = from_value(params)?;
                self.background.serve(id, move |client| {
                    options::set(client, &session_id, "mode".into(), mode_id).map(|_| Outcome::Response(json!({})))
                })?;
            }
            "session/set_config_option" => {
                let SetOption { session_id, config_id, value } = from_value(params)?;
                self.background.serve(id, move |client| {
                    let options = options::set(client, &session_id, config_id, value)?;
                    Ok(Outcome::Response(json!({ "configOptions": options::config_options(&options) })))
                })?;
            }
            _ => return Err(Failure::unknown_method(method)),
        }
        Ok(())
    }

    pub(super) fn take_notification(&mut self, method: &str, params: &Value) -> Result<()> {
        match method {
            "session/cancel" => {
                let name = params["sessionId"].as_str().unwrap_or_default();
                let session = self.sessions.iter_mut().find(|session| session.is_open_as(name));
                session.map_or(Ok(()), |session| session.cancel(None, &mut self.out))
            }
            "$/cancel_request" => {
                let id = Some(&params["requestId"]);
                self.sessions.iter_mut().try_for_each(|session| session.cancel(id, &mut self.out))
            }
            _ => Ok(()),
        }
    }

    /// A request that opens a session gets its response only after the editor has been shown the session's history.
    pub(super) fn finish(&mut self, request: Value, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Response(response) => self.out.respond(&request, Ok(response)),
            Outcome::Made { name, warnings } => {
                let (session, _) = self.session(&name)?;
                session.warnings = warnings;
                session.open(Opening { request, is_new: true }, false)?;
            }
            Outcome::Found { chat, shows_history } => match self.sessions.iter_mut().find(|it| it.link.chat == chat) {
                Some(session) => session.open(Opening { request, is_new: false }, shows_history)?,
                None => self.out.respond(&request, Err(closed_while_opening().into())),
            },
        }
        Ok(())
    }
}

/// These are the same for every agent. Content that a session's agent cannot take is refused when it is sent.
fn capabilities() -> Value {
    json!({
        "protocolVersion": PROTOCOL_VERSION,
        "agentCapabilities": {
            "loadSession": true,
            "promptCapabilities": { "image": true, "embeddedContext": true },
            "mcpCapabilities": { "http": true },
            "sessionCapabilities": { "list": {}, "resume": {}, "close": {} },
        },
        "authMethods": [],
        "agentInfo": { "name": "lanemux", "version": env!("CARGO_PKG_VERSION") },
    })
}

/// Creates a session. One on a host gets neither the editor's directory nor its MCP servers, since both are local.
fn create(client: &Client, open: Open, mut new: NewSession) -> Result<Outcome> {
    if !open.cwd.is_absolute() {
        return Err(Error::usage("`cwd` must be an absolute path"));
    }
    new.name = name_for(&open.cwd)?;
    new.is_made_by_editor = true;
    new.answer_when = AnswerWhen::Ready { deadline: None };
    if client.host.is_some() {
        new.cwd = ".".into();
    } else {
        new.cwd.clone_from(&open.cwd);
        new.equipment.editors_servers = open.servers()?;
    }
    let mut warnings = Vec::new();
    let name = client.new_session(new, None, |note| warnings.push(note.into()))?.session.name;
    Ok(Outcome::Made { name, warnings })
}

/// `shop-3fa29c`, for the directory `shop`.
fn name_for(directory: &Path) -> Result<String> {
    let folder = directory.file_name().unwrap_or_default().to_string_lossy();
    let letters: String = folder.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(32).collect();
    let stem = Some(letters.trim_matches('-')).filter(|stem| !stem.is_empty()).unwrap_or("editor");
    Ok(format!("{stem}-{:06x}", getrandom::u32().context("get random bytes")? >> 8))
}

/// Checks that the session exists. If an editor made it, it takes the MCP servers that this editor names, if any.
fn find(client: &Client, name: String, open: Open) -> Result<()> {
    let details = client.ask(request::Show { name: name.clone() })?;
    if details.options_for_editors.is_none() || details.session.host.is_some() {
        return Ok(());
    }
    let servers = open.servers()?;
    if servers.is_empty() { Ok(()) } else { client.ask(request::Equip { name, servers }) }
}

/// A session in a worktree belongs to the project that the worktree was made from, and is listed for that.
fn list(client: &Client, directory: Option<&Path>) -> Result<Value> {
    let filter = SessionFilter { all: false, review_box: None, states: Vec::new(), tags: Vec::new() };
    let mut sessions = client.ask(request::Ls { filter })?.sessions;
    sessions.retain(|session| session.transport != Transport::External);
    sessions.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    let real = directory.filter(|_| client.host.is_none()).map(real_or_given);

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
            "title": crate::base::text::one_line(&crate::base::text::clip(&title, 200)),
            "updatedAt": session.updated_at,
        }));
    }
    Ok(json!({ "sessions": listed }))
}

fn is_of_project(client: &Client, name: &str, top: &Path) -> bool {
    let details = client.ask(request::Show { name: name.into() });
    details.is_ok_and(|details| details.project.as_deref() == Some(top))
}
