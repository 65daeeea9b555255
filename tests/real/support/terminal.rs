//! The agents in their own terminal interfaces. They take the same settings as over ACP.

use super::agents::{Agent, claude, codex, gemini, kimi};
use super::{World, text};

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

/// Prints the session's screen if the test fails.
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
            self.run(&["allow", name]).exits(6);
            let keys: &[_] = if text(&dialog["title"]).contains("No, exit") { &["down", "enter"] } else { &["enter"] };
            self.run(&[&["keys", name], keys].concat()).exits(0);
        }
        terminal
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let peek = self.world.run(&["peek", self.name]);
            let screen = serde_json::from_str::<serde_json::Value>(peek.stdout()).unwrap_or_default();
            eprintln!("{}\nstate: {}", screen["text"].as_str().unwrap_or_default(), screen["state"]);
        }
    }
}
