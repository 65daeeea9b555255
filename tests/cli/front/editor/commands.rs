//! The agent's slash commands and its usage, in an editor.

use crate::support::*;

const COMMANDS: &str = "available_commands_update";
const USAGE: &str = "usage_update";
const HARNESS: &str = "[harness.able]\nargv = ['{agent}', '--resume', '--commands']\ninstructions = 'Be brief.'";

fn offered() -> Value {
    json!([
        { "name": "compact", "description": "Shorten the context", "input": { "hint": "what to keep" } },
        { "name": "init", "description": "Describe the project" },
    ])
}

fn usage(used: u64, amount: f64) -> Value {
    json!({ "sessionUpdate": USAGE, "used": used, "size": 1000, "cost": { "amount": amount, "currency": "USD" } })
}

#[test]
fn commands_follow_the_response_that_makes_a_session_twice_and_one_goes_bare() {
    let world = World::configured(HARNESS);
    let mut editor = Editor::start(&world, &["-m", "able"]);
    let name = editor.new_session();
    assert!(editor.updates(COMMANDS).is_empty());
    for _ in 0..2 {
        assert_eq!(editor.await_update(COMMANDS)["availableCommands"], offered());
        editor.frames.clear();
    }
    assert_eq!(editor.prompt(&name, "/compact the plan")["stopReason"], "end_turn");
    assert_eq!(world.prompts(&name), ["/compact the plan"]);
}

#[test]
fn what_a_turn_changes_of_them_comes_before_its_response() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    for turn in 1..=10 {
        let spent = usage(turn * 10, turn as f64);
        let listed = json!([{ "name": format!("c{turn}"), "description": "A skill" }, { "description": "No name" }]);
        let commands = json!({ "sessionUpdate": COMMANDS, "availableCommands": listed });
        editor.prompt(&name, &format!("@say hello\n@update {commands}\n@update {spent}"));
        assert_eq!(editor.updates(USAGE).pop(), Some(&spent));
        assert_eq!(editor.updates(COMMANDS).pop().unwrap()["availableCommands"], json!([listed[0]]));
    }
    world.run(&["reset", &name]).exits(Exit::Success);
    editor.await_frame(|frame| frame["params"]["update"] == usage(0, 10.0));
}

#[test]
fn a_load_brings_both_with_no_agent_running_whoever_made_the_session() {
    let world = World::configured(HARNESS);
    world.run(&["new", "api", "-m", "able"]).exits(Exit::Success);
    world.ask("api", &format!("@update {}\n@done ok", usage(400, 0.5)), Exit::Success);
    world.run(&["hub", "stop"]).exits(Exit::Success);

    let mut editor = Editor::start(&world, &[]);
    for method in ["session/load", "session/load", "session/resume"] {
        editor.call(method, json!({ "sessionId": "api", "cwd": world.project(), "mcpServers": [] }));
        assert_eq!(editor.await_update(COMMANDS)["availableCommands"], offered());
        assert_eq!(editor.await_update(USAGE), usage(400, 0.5));
        editor.frames.clear();
    }
    assert_eq!(world.listed("api")["state"], "stopped");

    world.run(&["handoff", "api", "-m", "test"]).exits(Exit::Success);
    assert_eq!(editor.await_update(COMMANDS)["availableCommands"], json!([]));
}
