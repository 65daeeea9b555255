//! Asking the person at the terminal to settle a request or a question that a waiting command has run into.

use std::io::{self, IsTerminal, Write};
use std::ops::ControlFlow;
use std::os::fd::AsFd;

use nix::sys::select::{FdSet, select};
use nix::sys::termios::{FlushArg, tcflush};
use nix::sys::time::{TimeVal, TimeValLike};

use super::{Invocation, output};
use crate::api::display::request::details;
use crate::api::request;
use crate::api::wire::{Choice, Pending};
use crate::base::error::{Code, Context, Result};
use crate::base::time::Time;

/// How often to check whether someone else has answered the request.
const RECHECK_MILLIS: i64 = 300;

/// Gives true once the request is answered, and false if nobody is at the terminal or they leave it for later.
pub fn ask(cx: &Invocation, request: &Pending, until: Option<Time>) -> Result<bool> {
    if cx.json || !request.answerable || !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        return Ok(false);
    }
    // Keys that were typed before the question appeared must not answer it.
    let _ = tcflush(io::stdin(), FlushArg::TCIFLUSH);
    let Pending { session, action, .. } = request;
    if request.is_question() {
        output::note(&format!("{session} asks: {}", action.title));
    } else {
        output::note(&format!("{session} asks for permission ({}): {}", action.kind, action.title));
    }
    for line in details(action) {
        output::note(&line);
    }

    let mut choices = Vec::new();
    loop {
        let line = match read_line(cx, request, &prompt(request, choices.len()), until)? {
            ControlFlow::Continue(line) => line,
            ControlFlow::Break(is_answered) => return Ok(is_answered),
        };
        let answer = if request.is_question() {
            if line.is_empty() {
                return Ok(false);
            }
            choices.push(line);
            if choices.len() < action.questions.len() {
                continue;
            }
            let choices = std::mem::take(&mut choices);
            cx.client.ask(request::Choose { name: session.clone(), id: Some(request.id), choices })
        } else {
            let Some((choice, reason)) = Choice::from_typed(&line) else {
                if matches!(&*line.to_lowercase(), "l" | "later") {
                    return Ok(false);
                }
                continue;
            };
            cx.client.ask(request::Answer { name: session.clone(), id: Some(request.id), choice, reason })
        };
        match answer {
            Err(error) if error.code == Code::Usage => output::note(&error.message),
            Err(error) if error.code != Code::PermissionNotFound => return Err(error),
            _ => return Ok(true),
        }
    }
}

fn prompt(request: &Pending, answered: usize) -> String {
    match request.action.questions.len() {
        _ if !request.is_question() => "Allow? [y]es, [a]lways, [n]o, [l]ater: ".into(),
        0 | 1 => "Your answer, or nothing to leave it for later: ".into(),
        asked => format!("Answer {} of {asked}, or nothing to leave them for later: ", answered + 1),
    }
}

/// Gives the line that the person types. If none comes, it breaks with whether someone else has answered the request.
fn read_line(
    cx: &Invocation,
    request: &Pending,
    prompt: &str,
    until: Option<Time>,
) -> Result<ControlFlow<bool, String>> {
    let _ = write!(io::stderr(), "{prompt}");
    while !has_input() {
        let open = cx.client.ask(request::Pending { name: Some(request.session.clone()) })?;
        if open.iter().all(|open| open.id != request.id) {
            output::note("It was answered elsewhere.");
            return Ok(ControlFlow::Break(true));
        }
        if until.is_some_and(|until| until < Time::now()) {
            output::note("");
            return Ok(ControlFlow::Break(false));
        }
    }
    let mut line = String::new();
    let length = io::stdin().read_line(&mut line).context("read the answer")?;
    Ok(if length == 0 { ControlFlow::Break(false) } else { ControlFlow::Continue(line.trim().into()) })
}

/// Waits a moment for input. It uses `select`, since on macOS `poll` fails on `/dev/tty`.
fn has_input() -> bool {
    let stdin = io::stdin();
    let mut readable = FdSet::new();
    readable.insert(stdin.as_fd());
    select(None, &mut readable, None, None, &mut TimeVal::milliseconds(RECHECK_MILLIS)) != Ok(0)
}
