//! Each agent reports a shell command in its own shape, and the transcript has one.

use serde_json::json;

use crate::support::{Agent, World, text};

const COMMAND: &str = "echo hello; exit 3";

test_with!(claude, codex => the_log_has_a_commands_own_output_and_exit_code);
pub fn the_log_has_a_commands_own_output_and_exit_code(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("api", agent, "all");

    world.send("api", "run the greeting");
    model.request_with("run the greeting").run(COMMAND);
    model.request().finish("It failed.", "greeting run");
    world.harvest("api", 0);

    let mut log = world.run(&["log", "api"]).exits(0).json_lines();
    log.retain(|record| record["kind"] == "shell");
    let [record] = &log[..] else {
        panic!("expected one shell record: {log:#?}");
    };
    assert_eq!(record["command"], COMMAND);
    // Some agents drop the final newline, and lanemux does not invent one.
    let stdout = text(&record["stdout"]);
    assert!(matches!(stdout, "hello\n" | "hello"), "{record}");
    // Gemini reports no exit code, and lanemux invents none.
    let expected = if agent.harness == "gemini" { json!([null, "completed"]) } else { json!([3, "failed"]) };
    assert_eq!(json!([record["exitCode"], record["status"]]), expected);
}
