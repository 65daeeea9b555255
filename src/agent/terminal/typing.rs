//! Getting one text into a program: paste it, see it arrive, press Enter, and see it leave.
//!
//! The text is pasted once and never again. Only Enter is repeated, and only while the text is still where it was.

use std::time::{Duration, Instant};

use super::fingerprint::Fingerprint;
use super::look::Look;
use crate::base::error::{Code, Error, Result};
use crate::base::keys::{PASTE_END, PASTE_START};
use crate::base::text;
use crate::config::Profile;

/// Programs take an Enter that follows a paste at once for a part of it.
const BEFORE_ENTER: Duration = Duration::from_millis(150);

/// The wait for a paste to show or to stop moving, and between presses of Enter.
const RETRY: Duration = Duration::from_secs(1);

/// Typing fails if the text is still in the input box this long after the first Enter.
const ENTER_TIMEOUT: Duration = Duration::from_secs(6);

/// Typing fails if the screen shows no trace of the text for this long.
const ECHO_TIMEOUT: Duration = Duration::from_secs(15);

/// Programs show a paste as a placeholder if it has this many lines, or this many bytes.
const LONG_LINES: usize = 4;
const LONG_BYTES: usize = 800;

/// A message made safe to type.
#[derive(Debug, PartialEq)]
pub struct Paste {
    pub text: String,
    pub bytes: Vec<u8>,
}

impl Paste {
    pub fn new(message: &str, footer: Option<&str>, bracketed: bool, profile: &Profile) -> Result<Self> {
        let message = text::inert(&message.replace("\r\n", "\n").replace('\r', "\n")).into_owned();
        let message = if bracketed { message.trim() } else { &join_framing_lines(message.trim()) };
        if !bracketed && message.contains('\n') {
            let why = "the program has no bracketed paste, so it would take each line of the message for a prompt";
            let hint = "send one line, such as the path of a file to read";
            return Err(Error::new(Code::TerminalMultiLine, why).hint(hint));
        }
        let mut text =
            footer.map_or(message.into(), |footer| [message, footer].join(if bracketed { "\n\n" } else { " " }));
        let is_command = footer.is_none() && text.starts_with('/');
        // A space keeps `!` from running a shell, and a path from being looked up as a command.
        if text.starts_with(['!', '/']) && !is_command {
            text.insert(0, ' ');
        }
        // A mention at the end would leave a menu open, in which Enter picks.
        if text.rsplit(char::is_whitespace).next().is_some_and(|word| word.starts_with(['@', '$'])) {
            text.push(' ');
        }
        let is_long = text.lines().count() >= LONG_LINES || text.len() >= LONG_BYTES;
        let lead = if is_long && !is_command { profile.paste_lead.as_deref().unwrap_or_default() } else { "" };
        let bytes = if bracketed { [lead, PASTE_START, &text, PASTE_END].concat() } else { text.replace('\t', " ") };
        Ok(Self { text, bytes: bytes.into() })
    }
}

/// Takes out the line breaks that lanemux itself put in: those of a notice, and the one after a sender's name.
fn join_framing_lines(message: &str) -> String {
    match message.split_once("]\n") {
        _ if message.starts_with("[inbox]") => text::one_line(message),
        Some((heading, rest)) if heading.starts_with('[') => format!("{heading}] {rest}"),
        _ => message.into(),
    }
}

pub struct Typing {
    text: Fingerprint,
    has_box: bool,
    /// The screen before the paste, and then at the first Enter.
    before: Look,
    shown: bool,
    /// When the paste was made, and then when Enter was first pressed.
    since: Instant,
    last_enter: Option<Instant>,
}

pub enum Step {
    Wait,
    Enter,
    Submitted,
    Failed(Error),
}

impl Typing {
    pub fn new(paste: &Paste, look: &Look, now: Instant) -> Self {
        let text = Fingerprint::of(&paste.text);
        let has_box = look.input.is_some();
        Self { text, has_box, before: look.clone(), shown: false, since: now, last_enter: None }
    }

    pub fn has_entered(&self) -> bool {
        self.last_enter.is_some()
    }

    /// `quiet` is how long the screen has been as it is. `echoed` says that the program shows the text as sent.
    pub fn step(&mut self, look: &Look, quiet: Duration, echoed: impl Fn() -> bool, now: Instant) -> Step {
        if look.dialog.is_some() {
            self.since = now;
            return Step::Wait;
        }
        let moved = look.text != self.before.text || look.before_cursor != self.before.before_cursor;
        let waited = now - self.since;
        let Some(last_enter) = self.last_enter else {
            if self.has_box && !look.has_input() {
                return if echoed() { Step::Submitted } else { wait_or_fail(waited) };
            }
            self.shown = moved;
            if waited < BEFORE_ENTER || ((!moved || quiet < BEFORE_ENTER) && waited < RETRY) {
                return Step::Wait;
            }
            self.before = look.clone();
            self.since = now;
            self.last_enter = Some(now);
            return Step::Enter;
        };
        let in_box = match &look.input {
            Some(typed) => !typed.is_empty(),
            None if moved => !look.busy && self.text.ends_last_row(&look.before_cursor),
            None => self.shown,
        };
        match in_box {
            true if waited >= ENTER_TIMEOUT => not_submitted("the program ignored Enter for", waited),
            true if now >= last_enter + RETRY => {
                self.last_enter = Some(now);
                Step::Enter
            }
            true => Step::Wait,
            // A box may be missing only because it is being repainted.
            false if moved && (!self.has_box || look.input.is_some() || quiet >= BEFORE_ENTER) => Step::Submitted,
            false => wait_or_fail(waited),
        }
    }
}

fn wait_or_fail(waited: Duration) -> Step {
    if waited < ECHO_TIMEOUT { Step::Wait } else { not_submitted("the program showed no sign of it for", waited) }
}

fn not_submitted(why: &str, waited: Duration) -> Step {
    let message = format!("the message was typed but not submitted: {why} {}", crate::base::time::brief(waited));
    Step::Failed(Error::new(Code::TerminalNotSubmitted, message))
}
