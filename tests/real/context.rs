//! What the model remembers, and what the agent may do, after a reset or a resume.

use crate::support::agents::codex;
use crate::support::{Agent, Exit, World};

const EARLIER_TASK: &str = "the code word is marmalade";
const EARLIER_REPLY: &str = "I shall think of oranges.";

fn session_with_history(agent: Agent, policy: &str) -> World {
    let world = World::new(&[agent]);
    world.new_session("api", agent, policy);
    world.send("api", EARLIER_TASK);
    let request = world.model(agent).request_with(EARLIER_TASK);
    request.finish(EARLIER_REPLY, "remembered");
    world.harvest("api", Exit::Success);
    world
}

test_with!(claude, codex => the_model_sees_no_earlier_text_after_a_reset);
pub fn the_model_sees_no_earlier_text_after_a_reset(agent: Agent) {
    let world = session_with_history(agent, "ask");

    world.run(&["reset", "api"]).exits(Exit::Success);
    world.send("api", "what was the word?");

    let request = world.model(agent).request_with("what was the word?");
    assert!(!request.contains(EARLIER_TASK));
    assert!(!request.contains(EARLIER_REPLY));
    request.finish("I was told none.", "forgotten");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "forgotten");
}

test_with!(claude, codex => a_message_resumes_a_stopped_session_with_its_earlier_text);
pub fn a_message_resumes_a_stopped_session_with_its_earlier_text(agent: Agent) {
    let world = session_with_history(agent, "ask");

    world.run(&["stop", "api"]).exits(Exit::Success);
    assert_eq!(world.json(&["ls"])[0]["state"], "stopped");
    world.send("api", "what was the word?");

    let request = world.model(agent).request_with("what was the word?");
    assert!(request.contains(EARLIER_TASK));
    assert!(request.contains(EARLIER_REPLY));
    request.finish("Marmalade.", "recalled");
    let result = world.harvest("api", Exit::Success);
    assert_eq!(result["summary"], "recalled");
    assert_eq!(result["contextLost"], false);
}

#[test]
fn codex_is_still_read_only_after_a_reset() {
    assert_codex_is_read_only_after("reset");
}

#[test]
fn codex_is_still_read_only_after_a_stop() {
    assert_codex_is_read_only_after("stop");
}

/// Codex falls back to a mode in which it writes in its folder without asking anyone.
fn assert_codex_is_read_only_after(command: &str) {
    let world = session_with_history(codex(), "read-only");
    let model = world.model(codex());

    world.run(&[command, "api"]).exits(Exit::Success);
    world.send("api", "leave a mark");
    let request = model.request_with("leave a mark");
    request.run("touch mark && printf 'mark-%s' written || printf 'mark-%s' refused");
    let request = model.request_with("mark-refused");
    request.finish("I may not write here.", "no mark");
    world.harvest("api", Exit::Success);

    assert!(!world.project().join("mark").exists());
    let session = &world.json(&["ls"])[0];
    assert_eq!(session["policy"], "read-only");
    assert_eq!(session["mode"], "read-only");
}
