//! The keys of the lists, and of the session or lane that is selected.

use crossterm::event::{KeyCode, KeyEvent};

use super::{chord, is_escape};
use crate::api::request;
use crate::api::wire::{Choice, Env, LaneSet, LaneStage, LaneView, Manner, Pending, SessionView, State};
use crate::front::dashboard::actions::Action;
use crate::front::dashboard::app::{App, Prompt, Zoom};
use crate::front::dashboard::form::{Choices, Form};
use crate::front::dashboard::list::{Item, Tab};
use crate::front::dashboard::page::{Content, Page};
use crate::front::dashboard::text_field::TextField;
use crate::front::dashboard::viewport::Viewport;

impl App {
    pub(super) fn list_key(&mut self, key: KeyEvent) {
        let is_taken = if self.zoom.is_some() { self.zoom_key(key) } else { self.selection_key(key) };
        match (chord(key), self.current()) {
            _ if is_taken => {}
            ((KeyCode::Char('?'), false), _) => self.shows_help = true,
            ((KeyCode::End, _), _) => self.move_view(Viewport::go_to_end),
            ((KeyCode::Home, _), _) => self.move_view(Viewport::go_to_start),
            ((KeyCode::Char('D'), false), Some(item)) => self.show_diff(item),
            ((KeyCode::Char('B'), false), Some(item)) => self.prompt = Some(Prompt::Budget(item)),
            ((KeyCode::Char('X'), false), Some(item)) => self.confirm_removal(item),
            ((KeyCode::Char('v'), false), Some(item)) => self.zoom_in(item),
            ((code, false), Some(Item::Session(session))) => self.session_key(code, &session),
            ((KeyCode::Enter, _), Some(lane)) => self.zoom_in(lane),
            ((code, false), Some(Item::Lane(lane))) => self.lane_key(code, &lane),
            _ => {}
        }
    }

    /// Says whether the key was one of these.
    fn selection_key(&mut self, key: KeyEvent) -> bool {
        use KeyCode::{Char, Down, Esc, Left, Right, Up};
        let (selected, last) = (self.list.selected, self.list.entries.len().saturating_sub(1));
        let tab = self.list.tab as usize;
        match chord(key) {
            (Char('q'), false) | (Char('c'), true) => self.is_done = true,
            (Up | Char('k'), false) => self.select(selected.saturating_sub(1)),
            (Down | Char('j'), false) => self.select((selected + 1).min(last)),
            (Char('g'), false) => self.select(0),
            (Char('G'), false) => self.select(last),
            (Left | Char('h'), false) => self.list.switch_to(Tab::ALL[(tab + Tab::ALL.len() - 1) % Tab::ALL.len()]),
            (Right | Char('l'), false) => self.list.switch_to(Tab::ALL[(tab + 1) % Tab::ALL.len()]),
            (KeyCode::Tab, _) => self.select_next_in_need(),
            (Char('/'), false) => self.prompt = Some(Prompt::Filter),
            (Esc, _) => {
                self.list.filter.clear();
                self.list.arrange();
            }
            (Char('c'), false) => self.choose_harness("", Prompt::Form(Box::default())),
            (Char('C'), false) => {
                self.choose_harness("", Prompt::Form(Box::new(Form { is_lane: true, ..Form::default() })))
            }
            (Char('P'), false) => self.confirm(
                "pause or resume",
                "Pause the lanes of this machine, or resume them if they are paused?".into(),
                Action::TogglePause,
            ),
            _ => return false,
        }
        true
    }

    /// Says whether the key was one of these.
    fn zoom_key(&mut self, key: KeyEvent) -> bool {
        use KeyCode::*;
        match chord(key) {
            _ if is_escape(key) => self.zoom = None,
            (Char('q'), false) => self.zoom = None,
            (Up | Char('k'), false) => self.move_view(|view| view.scroll(-1)),
            (Down | Char('j'), false) => self.move_view(|view| view.scroll(1)),
            (Char(' '), false) => self.move_view(|view| view.turn_page(1)),
            (Char('g'), false) => self.move_view(Viewport::go_to_start),
            (Char('G'), false) => self.move_view(Viewport::go_to_end),
            (Char('/'), false) => self.search = Some(TextField::default()),
            _ => return false,
        }
        true
    }

    /// An item that no longer needs the person stays in the first list while it is selected, and goes when it is not.
    fn select(&mut self, index: usize) {
        let was_settled = self.list.entries.get(self.list.selected).is_some_and(|entry| !entry.needs_person);
        self.list.selected = index;
        if was_settled && self.list.tab == Tab::Needs {
            self.list.arrange();
        }
    }

    fn select_next_in_need(&mut self) {
        let count = self.list.entries.len();
        let mut following = (1..=count).map(|step| (self.list.selected + step) % count);
        match following.find(|index| self.list.entries[*index].needs_person) {
            Some(index) => self.select(index),
            None if self.list.counts[Tab::Needs as usize] > 0 => self.list.switch_to(Tab::Needs),
            None => self.say("nothing needs you"),
        }
    }

    fn zoom_in(&mut self, item: Item) {
        let request = self.shown_request.clone().filter(|request| request.session == item.name());
        self.zoom = Some(Zoom { item, page: request.map(|request| Page::of(Content::Request(Box::new(request)))) });
    }

    /// Asks the person to confirm with Enter. That differs from the key that asked, so holding a key down destroys
    /// nothing.
    fn confirm(&mut self, verb: &'static str, question: String, action: Action) {
        self.prompt = Some(Prompt::Confirm { question, key: KeyCode::Enter, verb, action });
    }

    fn confirm_removal(&mut self, item: Item) {
        let question = match &item {
            Item::Session(session) => format!("Remove {}, with its transcript?", session.name),
            Item::Lane(lane) => format!("Remove the lane {}, with its history and its worktree?", lane.name),
        };
        self.confirm("remove it", question, Action::Remove { item, force: false });
    }

    fn session_key(&mut self, code: KeyCode, session: &SessionView) {
        use KeyCode::*;
        let name = session.name.clone();
        let stop = || Action::request(request::Stop { names: vec![name.clone()] }, format!("stopped {name}"));
        let has_turn = matches!(session.state, State::Running | State::Blocked);
        match code {
            Enter => self.attach(session),
            Char('m') => self.prompt = Some(Prompt::Message { name, manner: Manner::Plain }),
            Char('s') => self.prompt = Some(Prompt::Message { name, manner: Manner::Steer }),
            Char('!') => self.send_now(name),
            Char('d') => self.act(Action::Digest(name)),
            Char('r') => {
                let resume = request::Resume { names: vec![name.clone()], variables: Env::default() };
                self.act(Action::request(resume, format!("resumed {name}")));
            }
            Char('R') => self.act(Action::Retry(name)),
            Char('H') => self.choose_harness(&session.name, Prompt::Handoff(name, Choices::default())),
            Char('V') => self.choose_harness(&session.name, Prompt::Review(name, Choices::default())),
            Char('x') if has_turn => {
                self.confirm("cancel it", format!("Cancel the turn of {name}?"), Action::Cancel(name));
            }
            Char('x') => self.say(format!("{name} has no running turn")),
            Char('S') if has_turn || session.queued > 0 => {
                let question = format!("Stop {name}? Its turn and its queued messages are cancelled.");
                self.confirm("stop it", question, stop());
            }
            Char('S') => self.act(stop()),
            Char(key @ ('y' | 'Y' | 'a' | 'A' | 'n' | 'N' | '1'..='9')) => {
                let is_held = self.holding.is_held;
                match self.shown_request.take_if(|request| request.session == name && !is_held) {
                    Some(request) => self.request_key(key, request),
                    None if is_held && self.shown_request.is_some() => {
                        self.say(format!("one press answers one request: wait a moment, and press {key} again"))
                    }
                    None if session.state == State::Blocked => {
                        self.say(format!("the request of {name} is not in view"))
                    }
                    None => self.say(format!("{name} is asking nothing")),
                }
            }
            _ => {}
        }
    }

    fn request_key(&mut self, key: char, request: Pending) {
        let is_question = request.is_question();
        let Pending { session: name, id, action, .. } = request;
        match key {
            'n' => self.act(Action::Answer { name, id, choice: Choice::Deny, reason: None }),
            'N' => self.prompt = Some(Prompt::Reason { name, id }),
            '1'..='9' if matches!(&action.questions[..], [only] if !only.multiple && only.options.len() < 10) => {
                self.act(Action::Choose { name, id, text: key.into() })
            }
            _ if is_question => self.prompt = Some(Prompt::Answer { name, id }),
            'y' | 'Y' => self.act(Action::Answer { name, id, choice: Choice::Allow, reason: None }),
            'a' | 'A' => self.act(Action::Answer { name, id, choice: Choice::AllowAlways, reason: None }),
            _ => {}
        }
    }

    fn lane_key(&mut self, code: KeyCode, lane: &LaneView) {
        use KeyCode::*;
        let (name, stage) = (lane.name.clone(), lane.stage);
        let names = vec![name.clone()];
        let land = |names| Action::request(request::LaneLand { names }, format!("sent {name} to the landing queue"));
        match code {
            Char('L') if stage == LaneStage::Ready => {
                self.confirm("land it", format!("Land {name} on {}?", lane.target()), land(names));
            }
            Char('L') if stage == LaneStage::Proposed => {
                self.confirm("land it", format!("Settle the concerns of {name}, so that it is merged?"), land(names));
            }
            Char('L') if stage == LaneStage::Stuck => {
                let question = format!("Overrule what {name} is stuck on, and land it on {}?", lane.target());
                self.confirm("overrule it", question, land(names));
            }
            Char('L') => self.say(format!("{name} is {stage}, and only a lane that is ready or stuck can be landed")),
            Char('R') if matches!(stage, LaneStage::Stuck | LaneStage::Cancelled | LaneStage::Proposed) => {
                self.prompt = Some(Prompt::Advice(name));
            }
            Char('R') => self.say(format!("{name} is {stage}, and only a stuck or cancelled lane can be retried")),
            Char('x') => {
                let question = format!("Cancel the lane {name}? Its branch and its work stay.");
                let cancel = Action::request(request::LaneCancel { names }, format!("cancelled {name}"));
                self.confirm("cancel it", question, cancel);
            }
            Char(key @ ('+' | '-')) => {
                let priority = lane.priority.saturating_add(if key == '+' { 1 } else { -1 });
                let done = format!("{name} has the priority {priority}");
                let set = LaneSet { name, priority: Some(priority), cwd: "/".into(), ..LaneSet::default() };
                self.act(Action::request(set, done));
            }
            Char('U') if stage == LaneStage::Landed => {
                let (question, done) = (
                    format!("Undo {name} on {}, with a new lane?", lane.target()),
                    format!("a new lane reverts {name}"),
                );
                let revert = request::LaneRevert { name, reason: None, variables: Env::default() };
                self.confirm("revert it", question, Action::request(revert, done));
            }
            Char('U') => self.say(format!("{name} is {stage}, and only a landed lane can be reverted")),
            Char('w') => match self.list.session(&name).cloned() {
                Some(worker) => self.attach(&worker),
                None => self.say(format!("{name} has no worker")),
            },
            _ => {}
        }
    }
}
