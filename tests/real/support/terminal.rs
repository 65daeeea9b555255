//! The agents in their own terminal interfaces. They take the same settings as over ACP.

use std::time::{Duration, Instant};

use serde_json::Value;

use super::Exit;
use super::agents::{Agent, claude, codex, gemini, kimi};
use super::{PATIENCE, World, text};

pub fn claude_tui() -> Agent {
    const STATE: &str = r#"{"hasCompletedOnboarding": true, "customApiKeyResponses": {"approved": ["dummy"]}}"#;
    Agent { harness: "claude-tui", program: "claude", files: &[(".claude.json", STATE)], ..claude() }
}

pub fn codex_tui() -> Agent {
    Agent { harness: "codex-tui", program: "codex", ..codex() }
}

pub fn gemini_tui() -> Agent {
    Agent { harness: "gemini-tui", ..gemini() }
}

pub fn kimi_tui() -> Agent {
    Agent { harness: "kimi-tui", ..kimi() }
}

/// A session's terminal. Dropping it prints the screen if the test fails.
pub struct Terminal<'a> {
    world: &'a World,
    name: &'a str,
}

impl World {
    /// Runs `new` with these flags, and then trusts the folder as the person would, if the agent asks.
    #[track_caller]
    pub fn new_terminal<'a>(&'a self, name: &'a str, agent: Agent, flags: &[&str]) -> Terminal<'a> {
        let terminal = Terminal { world: self, name };
        if self.run(&[&["new", name, "-m", agent.harness], flags].concat()).json()["state"] == "blocked" {
            let dialog = &self.json(&["pending"])[0];
            assert!(text(&dialog["title"]).to_lowercase().contains("trust"), "{dialog}");
            self.run(&["allow", name]).exits(Exit::Refused);
            let keys: &[_] = if text(&dialog["title"]).contains("No, exit") { &["down", "enter"] } else { &["enter"] };
            self.run(&[&["keys", name], keys].concat()).exits(Exit::Success);
        }
        terminal
    }
}

impl Terminal<'_> {
    #[track_caller]
    pub fn await_state(&self, state: &str) {
        self.await_screen(|screen| screen["state"] == state);
    }

    /// Types as the person would, without sending.
    #[track_caller]
    pub fn draft(&self, words: &str) {
        self.world.run(&["keys", self.name, "--text", words]).exits(Exit::Success);
        self.await_screen(|screen| text(&screen["text"]).contains(words));
    }

    /// An agent takes an Enter that follows other keys faster than a person's could for part of a paste.
    #[track_caller]
    pub fn enter(&self) {
        std::thread::sleep(Duration::from_millis(500));
        self.world.run(&["keys", self.name, "enter"]).exits(Exit::Success);
    }

    #[track_caller]
    fn await_screen(&self, holds: impl Fn(&Value) -> bool) {
        eventually(|| holds(&self.world.json(&["peek", self.name])));
    }

    /// `harvest` does not wait for a task that the hub has yet to hear of.
    #[track_caller]
    pub fn await_task(&self) {
        eventually(|| self.world.json(&["ls"])[0]["status"] != "none");
    }
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "gave up waiting");
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let peek = self.world.run(&["peek", self.name]);
            let screen = serde_json::from_str::<Value>(peek.stdout()).unwrap_or_default();
            eprintln!("{}\nstate: {}", screen["text"].as_str().unwrap_or_default(), screen["state"]);
        }
    }
}
