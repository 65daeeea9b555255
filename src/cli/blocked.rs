//! Asking the person at the terminal to answer a permission request that a waiting command has run into.

use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{FlushArg, tcflush};

use super::{Invocation, output};
use crate::error::{Code, Context, Result};
use crate::time::Time;
use crate::wire::{Choice, Pending, Request};

/// How often to check whether someone else has answered the request.
const RECHECK_MILLIS: u16 = 300;

/// Returns whether the request has been dealt with. It has not if there is nobody to ask, or they leave it open.
pub fn ask(cx: &Invocation, request: &Pending, until: Option<Time>) -> Result<bool> {
    let stdin = io::stdin();
    if cx.json || !request.answerable || !stdin.is_terminal() || !io::stdout().is_terminal() {
        return Ok(false);
    }
    let name = request.session.clone();
    // Keys that were typed before the question appeared must not answer it.
    let _ = tcflush(&stdin, FlushArg::TCIFLUSH);
    output::note(&format!("{name} asks for permission ({}): {}", request.action.kind, request.action.title));
    let choice = loop {
        let _ = write!(io::stderr(), "Allow? [y]es, [a]lways, [n]o, [l]ater: ");
        while poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], RECHECK_MILLIS) == Ok(0) {
            let open: Vec<Pending> = cx.client.ask(Request::Pending { name: Some(name.clone()) })?;
            if !open.contains(request) {
                output::note("It was answered elsewhere.");
                return Ok(true);
            }
            if until.is_some_and(|until| until < Time::now()) {
                output::note("");
                return Ok(false);
            }
        }
        let mut line = String::new();
        let is_end = stdin.read_line(&mut line).context("read the answer")? == 0;
        match &*line.trim().to_lowercase() {
            "y" | "yes" => break Choice::Allow,
            "a" | "always" => break Choice::AllowAlways,
            "n" | "no" => break Choice::Deny,
            word if is_end || word == "l" || word == "later" => return Ok(false),
            _ => {}
        }
    };
    match cx.client.ask::<Pending>(Request::Answer { name, id: Some(request.id), choice }) {
        Err(error) if error.code != Code::PermissionNotFound => Err(error),
        _ => Ok(true),
    }
}
