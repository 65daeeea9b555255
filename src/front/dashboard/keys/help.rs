//! The keys as the person is told of them: a few hints for what can be done now, and all of them behind `?`.

use crossterm::event::KeyCode;

use crate::api::wire::{LaneStage, LaneView, SessionView, State, Status};
use crate::front::dashboard::app::{App, Prompt, View};
use crate::front::dashboard::form::Field;
use crate::front::dashboard::list::Item;

pub type Keys = &'static [(&'static str, &'static str)];

const LIST: Keys = &[
    ("← →  h l", "another list: needs you, lanes, sessions"),
    ("↑ ↓  j k  Tab", "select; Tab goes to the next that needs you"),
    ("/  Ctrl-F", "filter the list by name; search the text"),
    ("v  D", "fill the screen with it; with its diff"),
    ("PgUp PgDn  Ctrl-O", "scroll the text; unfold long output"),
    ("c  C", "create a session; add a lane"),
    ("P  q", "pause or resume the lanes; quit, and the agents go on"),
];

const SESSION: Keys = &[
    ("Enter", "attach: a chat, or the agent's own terminal"),
    ("y  a  n  N", "allow, always allow, deny, deny with a reason"),
    ("1…9  y", "answer a question by number, or in words"),
    ("m  s", "send a message; steer the running turn"),
    ("!", "Send now: put the first queued message into the turn"),
    ("d", "deliver the unread mail as one digest"),
    ("x  R", "cancel the turn; retry the task that failed"),
    ("r", "resume: end a pause, and release held messages"),
    ("H  B", "hand it off to another agent; change its budget"),
    ("V", "have its work reviewed"),
    ("S  X", "stop it; remove it"),
];

const LANE: Keys = &[
    ("Enter", "read its history, findings and check output"),
    ("w", "attach to its worker"),
    ("L", "land it, or overrule what it is stuck on"),
    ("R  B", "retry it, with advice; with a new budget"),
    ("+  -  U", "raise or lower its priority; revert it"),
    ("x  X", "cancel it; remove it"),
];

const CHAT: Keys = &[
    ("Enter", "send; it is queued if a turn runs"),
    ("Ctrl-J  Alt-Enter", "start a new line"),
    ("↑ ↓", "with nothing typed, go through earlier messages"),
    ("Ctrl-S", "steer; with nothing typed, Send now"),
    ("y  a  n, then Enter", "allow, always allow, or deny the request"),
    ("n: REASON", "deny it, and say why"),
    ("Ctrl-X", "cancel the running turn"),
    ("PgUp PgDn  Shift-↑ ↓", "scroll"),
    ("Ctrl-F  Ctrl-O", "search the transcript; unfold long output"),
    ("Ctrl-C", "clear what is typed, or else detach"),
    ("Ctrl-]", "detach; so do Ctrl-D and Esc, with nothing typed"),
];

pub fn all(app: &App) -> Vec<(&'static str, &'static str)> {
    match (&app.view, app.current()) {
        (View::Chat { .. }, _) => CHAT.into(),
        (_, Some(Item::Lane(_))) => [LANE, &[("", "")], LIST].concat(),
        _ => [SESSION, &[("", "")], LIST].concat(),
    }
}

/// Commas separate the hints, with the most useful first. Each is a key, a space, and what the key does.
pub fn hints(app: &App) -> String {
    let hints = match (&app.view, &app.prompt) {
        _ if app.search.is_some() => "Enter next,↑↓ up or down,Esc done",
        (View::Chat { read_only: true, .. }, _) => "PgUp scroll,^F search,q detach",
        (View::Chat { .. }, _) => "Enter send,^J new line,^S steer,^X cancel,^] detach,? keys",
        (_, Some(Prompt::Confirm { key: KeyCode::Char(key), verb, .. })) => {
            return format!("{key} {verb},Esc leave it");
        }
        (_, Some(Prompt::Confirm { verb, .. })) => return format!("Enter {verb},Esc leave it"),
        (_, Some(Prompt::Form(form))) => match form.field {
            Field::Name | Field::Check | Field::After => "Enter next,^S start,Esc back",
            Field::Model => "←→ choose or type one,Enter next,^S start,Esc back",
            Field::Task => "Enter start,^J new line,↑ previous,Esc back",
            _ => "←→ choose,Enter next,^S start,Esc back",
        },
        (_, Some(Prompt::Handoff(..) | Prompt::Review(..))) => "←→ choose,Enter go on,Esc back",
        (_, Some(Prompt::Message { .. } | Prompt::Advice(_))) => "Enter send,^J new line,Esc back",
        (_, Some(_)) => "Enter go on,Esc back",
        (_, None) => return list_hints(app),
    };
    hints.into()
}

fn list_hints(app: &App) -> String {
    let own = match app.current() {
        Some(Item::Session(session)) => session_hints(&session),
        Some(Item::Lane(lane)) => lane_hints(&lane),
        None => "c create,C add a lane",
    };
    match &app.zoom {
        Some(_) if app.shown_request.is_some() => "q back,/ search,? keys".into(),
        Some(_) => format!("q back,/ search,{},? keys", own.trim_start_matches("Enter read,")),
        None => format!("{own},←→ lists,q quit,? keys"),
    }
}

fn session_hints(session: &SessionView) -> &'static str {
    match session.state {
        State::Blocked => "Enter attach,v read it all,x cancel",
        _ if session.limited_until.is_some() => "r try now,H hand off,Enter attach",
        _ if session.held > 0 => "r resume,Enter attach",
        _ if session.waiting.is_some() && session.budget.is_some() => "B new budget,Enter attach",
        State::Running | State::Starting => "Enter attach,m message,s steer,x cancel",
        _ if session.status.needs_answer() => "m answer,Enter attach,D diff",
        _ if matches!(session.status, Status::Failed | Status::Stalled) => "R retry,H hand off,Enter attach,X remove",
        _ => "Enter attach,m message,D diff,V review,c create",
    }
}

fn lane_hints(lane: &LaneView) -> &'static str {
    match lane.stage {
        LaneStage::Ready => "Enter read,L land,D diff,x cancel",
        LaneStage::Proposed => "Enter read,D diff,R retry,L land,x cancel",
        LaneStage::Stuck => "Enter read,R retry,D diff,w worker,x cancel",
        LaneStage::Cancelled => "Enter read,R retry,D diff,X remove",
        LaneStage::Landed => "Enter read,D diff,U revert,X remove",
        LaneStage::Waiting => "Enter read,+ sooner,P pause or resume,x cancel",
        _ => "Enter read,D diff,w worker,x cancel",
    }
}
