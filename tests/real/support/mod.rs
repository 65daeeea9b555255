//! What the tests stand on: agents' settings, the scripted model, and a private lanemux.

pub mod agents;
mod command;
#[allow(dead_code, reason = "these tests meet only some of the codes")]
#[path = "../../cli/support/exit.rs"]
mod exit;
mod install;
mod model;
mod processes;
mod terminal;
mod world;

use std::time::Duration;

pub use agents::Agent;
pub use command::Running;
pub use exit::Exit;
pub use model::{Request, TOKENS_PER_REQUEST};
pub use world::World;

/// Reaching this means that an event will never come. An agent can take 30 s to start on a busy
/// machine.
const PATIENCE: Duration = Duration::from_secs(120);

/// The text of a JSON string; anything else fails the test.
#[track_caller]
pub fn text(value: &serde_json::Value) -> &str {
    match value.as_str() {
        Some(text) => text,
        None => panic!("expected a string, got {value}"),
    }
}
