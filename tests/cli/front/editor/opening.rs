//! What opening a session in an editor changes. Zed sends its MCP servers with every load, and then each option that
//! was ever picked in it.

use super::RICH;
use crate::support::*;

fn load_with_a_server(editor: &mut Editor, world: &World, method: &str, name: &str) -> Value {
    let server = json!({ "name": "db", "command": "/bin/db", "args": [], "env": [] });
    editor.call(method, json!({ "sessionId": name, "cwd": world.project(), "mcpServers": [server] }))
}

fn set(editor: &mut Editor, name: &str, key: &str, value: &str) -> Value {
    editor.call("session/set_config_option", json!({ "sessionId": name, "configId": key, "value": value }))
}

#[test]
fn a_session_that_no_editor_made_is_as_it_was_after_it_is_opened_and_closed() {
    let world = World::for_lanes(RICH, "");
    world.add_lane("worker", "touch new; echo '@state needs_input which?'", &["--hold"]);
    world.await_stuck("worker");
    world.run(&["new", "plain", "-m", "rich"]).exits(Exit::Success);
    world.run(&["new", "box", "-m", "rich", "--review", "@say VERDICT: BLOCK"]).exits(Exit::Success);
    world.harvest("box", Exit::Block);
    world.await_listed("worker", "parked", true);
    let mut editor = Editor::start(&world, &["-m", "rich", "--policy", "all"]);
    let made = editor.new_session();
    world.run(&["fork", &made, "copy"]).exits(Exit::Success);

    for name in ["worker", "plain", "box", "copy"] {
        let state = || {
            let shown = world.json(&["show", name], Exit::Success);
            (["pid", "policy", "options", "mcp"].map(|field| shown[field].clone()), world.log(name))
        };
        let before = state();
        for method in ["session/load", "session/resume"] {
            assert_eq!(load_with_a_server(&mut editor, &world, method, name), json!({ "configOptions": [] }), "{name}");
        }
        for (key, value) in [("policy", "all"), ("mode", "auto"), ("model", "large"), ("reasoning", "high")] {
            let refused = set(&mut editor, name, key, value);
            assert!(text(&refused["message"]).contains(&format!("lanemux set {name}")), "{refused}");
        }
        let refused = editor.call("session/set_mode", json!({ "sessionId": name, "modeId": "auto" }));
        assert_eq!(refused["data"]["code"], "not_permitted");
        editor.close(name);
        assert_eq!(state(), before, "{name}");
    }
}

#[test]
fn a_change_of_its_settings_brings_such_a_session_no_options() {
    let world = World::configured(RICH);
    world.run(&["new", "plain", "-m", "rich"]).exits(Exit::Success);
    let mut editor = Editor::start(&world, &[]);
    assert_eq!(editor.load("plain"), json!({ "configOptions": [] }));
    world.run(&["set", "plain", "model=large"]).exits(Exit::Success);
    editor.prompt("plain", "@mode plan");
    assert!(editor.updates("config_option_update").is_empty() && editor.updates("current_mode_update").is_empty());
}

#[test]
fn an_editors_own_session_takes_settings_and_servers_from_any_later_editor() {
    let world = World::configured(RICH);
    let mut first = Editor::start(&world, &["-m", "rich"]);
    let name = first.new_session();
    first.prompt(&name, "hello");
    first.quit();
    world.run(&["hub", "stop"]).exits(Exit::Success);

    let mut editor = Editor::start(&world, &[]);
    let loaded = load_with_a_server(&mut editor, &world, "session/load", &name);
    assert_eq!(each(&loaded["configOptions"], "id"), ["mode", "model", "reasoning", "policy"]);
    assert_eq!(set(&mut editor, &name, "policy", "edits")["configOptions"][3]["currentValue"], "edits");
    assert_eq!(world.json(&["show", &name], Exit::Success)["mcp"], json!(["db"]));
}

#[test]
fn a_policy_that_is_only_sent_again_leaves_the_chosen_mode() {
    let world = World::configured(RICH);
    let mut editor = Editor::start(&world, &["-m", "rich"]);
    let name = editor.new_session();
    set(&mut editor, &name, "mode", "plan");
    let options = set(&mut editor, &name, "policy", "ask");
    assert_eq!(each(&options["configOptions"], "currentValue"), ["plan", "small", "low", "ask"]);
}

#[test]
fn a_session_that_release_0_2_stored_opens_without_options() {
    let world = World::new();
    std::fs::create_dir(world.home().join("state")).unwrap();
    let stored = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/2.db");
    std::fs::copy(stored, world.home().join("state/lanemux.db")).unwrap();
    let mut editor = Editor::start(&world, &[]);
    let sessions = editor.call("session/list", json!({}))["sessions"].take();
    for name in each(&sessions, "sessionId") {
        assert_eq!(editor.load(text(name)), json!({ "configOptions": [] }));
    }
    assert!(!editor.updates("user_message_chunk").is_empty());
}
