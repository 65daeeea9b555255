//! A turn that never got an answer from a model must not pass for a success.

use serde_json::json;

use crate::support::agents::{claude, codex};
use crate::support::{Agent, Exit, World, text};

test_with!(claude, codex => a_model_error_fails_the_task);
pub fn a_model_error_fails_the_task(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("api", agent, "ask");

    world.send("api", "add paging");
    let request = world.model(agent).request_with("add paging");
    request.refuse("the scripted model declines");

    let result = world.harvest("api", Exit::Failure);
    assert_eq!(result["status"], "failed");
    let reason = text(&result["error"]["message"]);
    // Kimi keeps the reason to itself and ends its turn in silence.
    assert!(reason.contains("the scripted model declines") || agent.harness == "kimi", "{result}");
}

#[test]
fn claude_without_a_login_fails_its_first_task() {
    let world = World::new(&[claude().logged_out()]);
    world.new_session("api", claude(), "ask");

    let sent = world.run(&["send", "api", "add paging"]).exits(Exit::Failure).json();

    assert_eq!(sent["result"]["status"], "failed");
    assert_eq!(sent["result"]["error"]["code"], "agent.auth_required");
}

#[test]
fn codex_without_a_login_fails_to_start_and_leaves_no_session() {
    let world = World::new(&[codex().logged_out()]);

    let error = world.run(&["new", "api", "-m", "codex"]).exits(Exit::Failure).error();

    assert_eq!(error["code"], "agent.auth_required");
    assert_eq!(world.json(&["ls", "--all"]), json!([]));
}
