//! The hub's end of a terminal session: the core's orders as the pilot's commands, and its events as reports.

use std::collections::{BTreeMap, VecDeque};

use serde::{Deserialize, Serialize};

use super::args;
use super::look::TITLE_BYTES;
use super::protocol::{Command, End, Event, PromptToType};
use crate::agent::provider_limit::LimitReader;
use crate::api::wire::{Action, Entry, Policy, ToolKind};
use crate::base::error::{Code, Error};
use crate::base::text;
use crate::base::time::Time;
use crate::config::{Profile, Sign, Signs};
use crate::core::reply::thinking::ThinkingSplitter;
use crate::core::session::protocol::{Ask, Ending, Exchange, Offer, Order, Piece, Report, Settings, SteerOutcome};

/// Stored with the run, so that another hub can go on where this one was.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Driver {
    profile: StoredProfile,
    /// The arguments that the settings gave for this run.
    settings_args: Vec<String>,
    resumed: bool,
    /// The id that the conversation was given. It cannot be resumed before its first turn.
    new_id: Option<String>,
    is_up: bool,
    turn: Option<NumberedTurn>,
    /// What the pilot has said since the person began a turn, while the core has yet to give that turn a number.
    held: Option<VecDeque<Event>>,
    /// The program's time zone, as a value for `TZ`.
    zone: Option<String>,
    /// The kind of error that a hook has given for the turn that is ending.
    hook_error: Option<String>,
}

/// The few keys of the profile that are needed here. Unlike a [`Profile`], it is read whatever other keys it has.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
struct StoredProfile {
    policy_args: BTreeMap<Policy, Vec<String>>,
    model_args: Vec<String>,
    steers: bool,
    signs: Vec<Sign>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
struct NumberedTurn {
    number: u64,
    by_person: bool,
}

impl Driver {
    pub fn new(
        profile: &Profile,
        settings: &Settings,
        conversation: &args::Conversation,
        zone: Option<String>,
    ) -> Self {
        let Profile { policy_args, model_args, steers, signs, .. } = profile.clone();
        Self {
            settings_args: args::for_settings(profile, settings).unwrap_or_default(),
            resumed: matches!(conversation, args::Conversation::Resume(_)),
            new_id: match conversation {
                args::Conversation::New(id) if !profile.new_args.is_empty() => Some((*id).into()),
                _ => None,
            },
            profile: StoredProfile { policy_args, model_args, steers, signs },
            zone,
            ..Self::default()
        }
    }

    pub fn order(&mut self, order: Order, out: &mut Exchange) {
        let is_prompt = matches!(order, Order::Prompt { .. });
        let command = self.translate(order, &mut out.reports);
        out.lines.extend(command.and_then(|command| serde_json::to_string(&command).ok()));
        if is_prompt {
            self.release_held_events(out);
        }
    }

    /// An event that this build does not know is a newer keeper's, and is skipped.
    pub fn read(&mut self, lines: &[u8], out: &mut Exchange) {
        let events = lines.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
        for event in events {
            self.handle_event(event, out);
        }
    }

    /// The program is gone. One that exits when it is asked to resume may no longer have that conversation.
    pub fn exited(&mut self, out: &mut Exchange) {
        while self.held.is_some() {
            self.release_held_events(out);
        }
        if self.resumed && !self.is_up {
            out.report(Report::Restart { could_not_resume: true });
        }
    }

    fn release_held_events(&mut self, out: &mut Exchange) {
        for event in self.held.take().unwrap_or_default() {
            self.handle_event(event, out);
        }
    }

    fn translate(&mut self, order: Order, reports: &mut Vec<Report>) -> Option<Command> {
        match order {
            Order::Prompt { turn, content, footer, nonce } => {
                let text = content.to_text();
                let by_person = text.is_empty() && self.held.is_some();
                self.turn = Some(NumberedTurn { number: turn, by_person });
                if !by_person {
                    return Some(Command::Prompt(PromptToType { turn, text, footer, nonce }));
                }
            }
            Order::Steer { message, content } => return Some(Command::Steer { message, text: content.to_text() }),
            Order::Cancel => return self.turn.map(|turn| Command::Cancel { turn: turn.number_in_pilot() }),
            // Without a choice the turn is being cancelled, and the keys for that close the dialog.
            Order::Answer { request, choice } => {
                return Some(Command::Answer { dialog: request.parse().ok()?, choice: choice? });
            }
            Order::Reset(_) => reports.push(Report::Refused(Error::new(Code::Reset, "a terminal has no other way"))),
            Order::Configure(settings) => reports.extend(self.configure(&settings)),
            Order::Reply { .. } | Order::ResumeAgain | Order::Kill => {}
        }
        None
    }

    fn configure(&self, settings: &Settings) -> Vec<Report> {
        let StoredProfile { policy_args, model_args, .. } = self.profile.clone();
        match args::for_settings(&Profile { policy_args, model_args, ..Profile::default() }, settings) {
            Err(error) => vec![Report::Refused(error)],
            Ok(arguments) if arguments == self.settings_args => vec![Report::Configured],
            Ok(_) if self.turn.is_none() => vec![Report::Configured, Report::Restart { could_not_resume: false }],
            Ok(_) => {
                let error = Error::new(Code::SessionBusy, "this setting restarts the agent, which is in a turn");
                vec![Report::Refused(error.hint("wait for the turn to end, or cancel it"))]
            }
        }
    }

    fn handle_event(&mut self, event: Event, out: &mut Exchange) {
        if let Some(held) = &mut self.held {
            return held.push_back(event);
        }
        let reports = &mut out.reports;
        match event {
            Event::Ready => {
                self.is_up = true;
                let model = Offer { key: "model".into(), harmless: true, ..Offer::default() };
                let offers = if self.profile.model_args.is_empty() { Vec::new() } else { vec![model] };
                reports.push(Report::Offers(offers));
                reports.push(Report::Ready { steers: self.profile.steers, resumed: self.resumed });
            }
            Event::Unready(shown) => {
                reports.push(Report::Awaiting(format!("a screen that is ready; it shows: {shown}")))
            }
            Event::Context(id) => reports.push(Report::Context(id)),
            Event::Active => reports.push(Report::Active),
            Event::Typed(text) => {
                if self.is_up && self.turn.is_none() {
                    self.held = Some(VecDeque::new());
                }
                reports.push(Report::Typed(text));
            }
            Event::Note(text) => out.note(self.turn.map(|turn| turn.number), text),
            Event::Dialog { id, kind, title, answerable, input } => {
                let input = input.map(|input| *input).unwrap_or_default();
                let title = input.command.as_ref().map_or(title, |command| text::clip(command, TITLE_BYTES).into());
                let action = Action { kind: ToolKind::from_word(&kind), title, ..input };
                reports.push(Report::Asked(Ask { request: id.to_string(), action, options: Vec::new(), answerable }));
            }
            Event::DialogGone { id } => reports.push(Report::Withdrawn { request: id.to_string() }),
            Event::Steered { message, taken } => {
                let outcome = if taken { SteerOutcome::Taken } else { SteerOutcome::Declined };
                reports.push(Report::Steered { message, outcome });
            }
            Event::HookError(kind) => self.hook_error = Some(kind),
            Event::Timer(has_timer) => reports.push(Report::Timer(has_timer)),
            Event::Attached(is_attached) => reports.push(Report::Attached(is_attached)),
            Event::Ended { turn, reply, end } => self.ended(turn, reply, end, out.now, reports),
        }
    }

    /// If the person started a turn while a prompt was on its way, the core has no such turn. Its reply is only logged.
    fn ended(&mut self, number_in_pilot: Option<u64>, reply: String, end: End, now: Time, reports: &mut Vec<Report>) {
        let number = self.turn.take_if(|turn| turn.number_in_pilot() == number_in_pilot).map(|turn| turn.number);
        if !reply.is_empty() {
            if let Some(id) = self.new_id.take() {
                reports.push(Report::Context(id));
            }
            let mut splitter = ThinkingSplitter::default();
            let first = splitter.push(&reply);
            let rest = splitter.finish();
            let thought = first.thought + &rest.thought;
            let reply = first.reply + &rest.reply;
            if !thought.is_empty() {
                reports.push(Report::Record(Piece::whole(number, Entry::Thought { text: thought })));
            }
            if !reply.is_empty() {
                reports.push(Report::Record(Piece::whole(number, Entry::Reply { text: reply })));
            }
        }
        let ending = match (end, self.hook_error.take()) {
            (End::Finished, _) => Ending::Finished,
            (End::Cancelled, _) => Ending::Cancelled,
            // An error that was read from the screen may be a reply's words, so only a hook can tell of a usage limit.
            (End::Failed(error), None) => Ending::Failed(error),
            (End::Failed(error), Some(kind)) => {
                let reader = LimitReader { signs: Signs(&self.profile.signs), zone: self.zone.as_deref(), now };
                reader.ending(error, "hook", &serde_json::json!({ "error": kind }), None)
            }
        };
        if let Some(turn) = number {
            reports.push(Report::Ended { turn, ending });
        }
    }
}

impl NumberedTurn {
    /// The pilot has no number for a turn that the person started.
    fn number_in_pilot(self) -> Option<u64> {
        if self.by_person { None } else { Some(self.number) }
    }
}
