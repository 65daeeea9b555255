//! Messages into a running turn.

use crate::support::{Agent, Exit, World, text};

const STEER: &str = "keep the old parameter working";

/// A steer that has not reached the model after this many tool calls is lost.
const MOST_STEPS: usize = 50;

test_with!(claude, codex => a_steer_reaches_the_model_within_the_running_turn);
fn a_steer_reaches_the_model_within_the_running_turn(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("api", agent, "ask");
    let task = world.json(&["send", "api", "--no-wait", "add paging"]);
    let mut request = model.request_with("add paging");

    let steer = world.json(&["send", "api", "--steer", "--no-wait", STEER]);
    assert_eq!(steer["delivery"], "steered");

    // The agent takes a steer between two steps, so the model keeps working until it has come.
    let mut steps = 0;
    while !request.contains(STEER) {
        steps += 1;
        assert!(steps <= MOST_STEPS, "the steer never reached the model");
        request.run("echo working");
        request = model.request();
    }
    request.finish("Both parameters work.", "paging added");

    let result = world.harvest("api", Exit::Success);
    assert_eq!(result["message"], task["message"]);
    assert_eq!(result["status"], "done");
    assert!(text(&result["reply"]).contains("Both parameters work."));
}
