mod ownership;
mod piloting;
mod reading;
mod replay;
mod requests;
mod surviving;

use std::time::{Duration, Instant};

use super::Pilot;
use super::protocol::{Command, End, Event, PromptToType};
use crate::api::wire::{Channel, Status};
use crate::config::{Config, Profile};
use crate::core::reply::{self, Nonce, footer};

const NONCE: Nonce = Nonce(0xab12_cd34);

/// As a new conversation has it.
fn built_in(agent: &str) -> Profile {
    Profile { resumed: None, ..Config::default().resolve(&format!("{agent}-tui")).unwrap() }
}

fn profile(keys: &str) -> Profile {
    toml::from_str(&format!("warm_up = 0\n{keys}")).unwrap()
}

/// A pilot under a simulated clock, and everything that it has done.
struct Rig {
    pilot: Pilot,
    now: Instant,
    typed: String,
    events: Vec<Event>,
}

impl Rig {
    fn new(profile: Profile) -> Self {
        let now = Instant::now();
        Self { pilot: Pilot::new(profile, now), now, typed: String::new(), events: Vec::new() }
    }

    fn collect(&mut self) -> &mut Self {
        let actions = self.pilot.actions();
        self.typed += &String::from_utf8_lossy(&actions.input);
        self.events
            .extend(actions.events.into_iter().filter(|event| !matches!(event, Event::Active | Event::Unready(_))));
        self
    }

    fn wait(&mut self, millis: u64) -> &mut Self {
        let until = self.now + Duration::from_millis(millis);
        while let Some(deadline) = self.pilot.deadline().filter(|deadline| *deadline <= until) {
            self.now = deadline;
            self.pilot.tick(deadline);
        }
        self.now = until;
        self.collect()
    }

    fn show(&mut self, text: &str) -> &mut Self {
        self.pilot.output(text.replace('\n', "\r\n").as_bytes(), self.now);
        self.collect()
    }

    fn command(&mut self, command: Command) -> &mut Self {
        self.pilot.command(command, self.now);
        self.collect()
    }

    fn task(&mut self, text: &str) -> &mut Self {
        let footer = Some(footer::for_task(NONCE));
        self.command(Command::Prompt(PromptToType { turn: 1, text: text.into(), footer, nonce: Some(NONCE) }))
    }

    fn raw(&mut self, text: &str) -> &mut Self {
        self.command(Command::Prompt(PromptToType { turn: 1, text: text.into(), footer: None, nonce: None }))
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        self.pilot.keys(keys.as_bytes(), self.now);
        self.collect()
    }

    fn hook(&mut self, payload: serde_json::Value) -> &mut Self {
        self.pilot.hook(&payload.to_string(), self.now);
        self.wait(2000)
    }

    /// What was typed since this was last asked.
    fn typed(&mut self) -> String {
        std::mem::take(&mut self.typed)
    }

    fn endings(&self) -> Vec<(String, End)> {
        let ending = |event: &Event| match event {
            Event::Ended { reply, end, .. } => Some((reply.clone(), end.clone())),
            _ => None,
        };
        self.events.iter().filter_map(ending).collect()
    }

    /// The kind and title of each dialog, and whether it can be answered.
    fn dialogs(&self) -> Vec<(&str, &str, bool)> {
        self.events
            .iter()
            .filter_map(|event| match event {
                Event::Dialog { kind, title, answerable, .. } => Some((&**kind, &**title, *answerable)),
                _ => None,
            })
            .collect()
    }
}

fn outcome(reply: &str) -> Option<(Channel, Status)> {
    read(reply).outcome.map(|(channel, stated)| (channel, stated.status))
}

fn read(reply: &str) -> reply::Reading {
    reply::read(reply, reply::Occasion { nonce: Some(NONCE), ..Default::default() }, None)
}
