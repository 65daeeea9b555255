//! A policy only answers what an agent asks, so each agent has to be started in a way that makes it ask.

use std::fs;

use serde_json::json;

use crate::support::agents::claude;
use crate::support::{Agent, Exit, World};

test_with!(claude, codex => read_only_lets_no_tool_write_a_file);
pub fn read_only_lets_no_tool_write_a_file(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let file = world.project().join("notes.txt");
    world.new_session("api", agent, "read-only");

    let send = world.start(&["send", "api", "take a note"]);
    model.request_with("take a note").write(&file, "paging\n");
    model.give_up_until_over(send);
    assert!(!file.exists(), "the file tool wrote it");

    let send = world.start(&["send", "api", "try the shell"]);
    model.request_with("try the shell").run_unsandboxed("touch notes.txt");
    model.give_up_until_over(send);
    assert!(!file.exists(), "the command wrote it");

    let mut log = world.run(&["log", "api"]).exits(Exit::Success).json_lines();
    log.retain(|record| record["kind"] == "permission" && record["decision"] == "denied");
    let denied: Vec<_> = log.iter().map(|record| &record["toolKind"]).collect();
    assert_eq!(json!(denied), json!(["edit", "execute"]));
}

test_with!(claude, codex => edits_lets_the_agent_write_a_file_unasked);
pub fn edits_lets_the_agent_write_a_file_unasked(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let file = world.project().join("notes.txt");
    world.new_session("api", agent, "edits");

    world.send("api", "take a note");
    model.request_with("take a note").write(&file, "paging\n");
    model.request().finish("Noted.", "note taken");

    world.harvest("api", Exit::Success);
    assert_eq!(fs::read_to_string(file).unwrap(), "paging\n");
}

#[test]
fn claude_cannot_read_a_key_outside_its_bounds() {
    let world = World::new(&[claude()]);
    let model = world.model(claude());
    let key = world.home().join(".ssh/id_dummy");
    fs::create_dir(key.parent().unwrap()).unwrap();
    fs::write(&key, "marmalade\n").unwrap();
    let read_key = || model.request_with("look around").call(|_| ("Read".into(), json!({ "file_path": key })));

    world.new_session("check", claude(), "read-only");
    world.send("check", "look around");
    read_key();
    model.answer_until_over(world.start(&["harvest", "check", "--wait"]), |request, _| {
        assert!(!request.contains("marmalade"));
        request.finish("I could not read it.", "looked");
    });

    world.new_session("api", claude(), "ask");
    world.send("api", "look around");
    read_key();
    assert_eq!(world.harvest("api", Exit::NeedsYou)["request"]["paths"], json!([key]));
}
