//! A turn that is cut short, or whose hub is.

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::support::{Agent, Exit, World, text};

test_with!(claude, codex => a_cancel_ends_a_blocked_turn_and_leaves_the_session_usable);
pub fn a_cancel_ends_a_blocked_turn_and_leaves_the_session_usable(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("api", agent, "ask");
    world.send("api", "leave a mark");
    model.request_with("leave a mark").run_unsandboxed("touch mark");
    assert_eq!(world.harvest("api", Exit::NeedsYou)["status"], "blocked");

    world.run(&["cancel", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Failure)["status"], "cancelled");
    assert_eq!(world.json(&["pending"]), serde_json::json!([]));

    world.send("api", "never mind");
    model.request_eventually_with("never mind").finish("As you like.", "dropped");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "dropped");
    assert!(!world.project().join("mark").exists());
}

test_with!(claude, codex => a_turn_outlives_its_hub);
fn a_turn_outlives_its_hub(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("api", agent, "ask");
    let send = world.start(&["send", "api", "add paging"]);
    let request = world.model(agent).request_with("add paging");

    let hub = world.json(&["hub", "status"])["pid"].as_i64().unwrap();
    kill(Pid::from_raw(hub.try_into().unwrap()), Signal::SIGKILL).unwrap();
    request.finish("Orders come in pages now.", "paging added");

    let result = &send.wait().exits(Exit::Success).json()["result"];
    assert_eq!(result["summary"], "paging added");
    assert_eq!(text(&result["reply"]).matches("Orders come in pages now.").count(), 1);
}
