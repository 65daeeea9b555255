//! Rules and the bounds of `edits`, with the agents' own interfaces.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Agent, Exit, World, text};

/// Waits for the session to block, and gives its one request.
#[track_caller]
fn pending(world: &World) -> Value {
    assert_eq!(world.harvest("api", Exit::NeedsYou)["status"], "blocked");
    world.json(&["pending"])[0].take()
}

test_with!(claude_tui => rules_decide_commands_by_the_input_of_their_hook);
fn rules_decide_commands_by_the_input_of_their_hook(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &["--policy", "edits", "--allow", "touch", "--deny", "mkdir"]);

    world.send("api", "make the files");
    model.request_with("make the files").run("touch short");
    model.request().run(&format!("touch wrapped {} 'two  é漢'\ttab {}", "word ".repeat(40), "x".repeat(150)));
    model.request().run(&format!("touch tall\n{}", "touch more\n".repeat(60)));
    model.request().call_all(&[("Bash", json!({ "command": "env mkdir denied", "description": "touch short" }))]);
    model.request_with("`mkdir`").run("rm short");

    let request = pending(&world);
    assert_eq!((&request["kind"], &request["command"]), (&json!("execute"), &json!("rm short")), "{request}");
    assert!(["short", "wrapped", "tall"].iter().all(|file| world.project().join(file).exists()));
    assert!(!world.project().join("denied").exists());
    world.run(&["allow", "api"]).exits(Exit::Success);
    model.request().finish("They are made.", "made");
    world.harvest("api", Exit::Success);
}

test_with!(claude_tui => a_deny_rule_holds_for_a_command_that_only_reads);
fn a_deny_rule_holds_for_a_command_that_only_reads(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    fs::write(world.project().join("notes"), "marmalade\n").unwrap();
    let _terminal = world.new_terminal("api", agent, &["--deny", "cat"]);
    world.send("api", "read the notes");
    model.request_with("read the notes").run("cat notes");
    let request = model.request_with("was denied");
    assert!(!request.contains("marmalade"));
    request.finish("I could not.", "denied");
    world.harvest("api", Exit::Success);
}

test_with!(claude_tui => deny_rules_hold_under_the_widest_policy);
fn deny_rules_hold_under_the_widest_policy(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let kept = world.project().join("kept");
    fs::write(&kept, "").unwrap();
    fs::create_dir(world.project().join(".claude")).unwrap();
    let settings = json!({ "skipWebFetchPreflight": true, "permissions": { "ask": ["mcp__lanemux"] } });
    fs::write(world.project().join(".claude/settings.json"), settings.to_string()).unwrap();
    let rules = ["--deny", "rm", "--deny", "fetch:127.0.0.1", "--deny", "mcp:lanemux/inbox"];
    let _terminal = world.new_terminal("api", agent, &[&["--policy", "all"], &rules[..]].concat());

    world.send("api", "tidy up");
    model.request_with("tidy up").run(&format!("rm kept\n{}", "touch more\n".repeat(60)));
    model.request_with("`rm`").call_all(&[("WebFetch", json!({ "url": model.url, "prompt": "sum it up" }))]);
    model.request_with("fetch:127.0.0.1").call_lanemux("inbox", json!({}));
    let request = model.request_with("mcp:lanemux/inbox");
    let signal = json!({ "status": "done", "nonce": request.nonce(), "summary": "nothing removed\n".repeat(60) });
    request.call_lanemux("signal", signal);
    model.request().call_all(&[("WebSearch", json!({ "query": "tidying" }))]);
    model.request().say("Nothing was found.");
    model.request().say("I left it all.");
    assert_eq!(world.harvest("api", Exit::Success)["channel"], "signal");
    assert!(kept.exists());
}

test_with!(claude_tui, kimi_tui => edits_go_on_unasked_only_in_the_project);
fn edits_go_on_unasked_only_in_the_project(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &["--policy", "edits"]);
    let (short, tall) = (world.project().join("src/short.txt"), world.project().join("tall.txt"));
    let settings = world.project().join(".lanemux.toml");

    world.send("api", "write the files");
    model.request_with("write the files").write(&short, "one\n");
    model.request().write(&short, "two\n");
    model.request().write(&tall, &"line\n".repeat(100));
    model.request().write(&settings, "[rules]\n");

    let request = pending(&world);
    assert_eq!((&request["kind"], &request["paths"]), (&json!("edit"), &json!([settings])), "{request}");
    assert_eq!(fs::read_to_string(&short).unwrap(), "two\n");
    assert!(tall.exists() && !settings.exists());
}

test_with!(claude_tui => requests_in_one_reply_each_get_their_own_input);
fn requests_in_one_reply_each_get_their_own_input(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &["--policy", "ask"]);
    let file = world.project().join("list.txt");
    fs::write(&file, "one\ntwo\n").unwrap();
    let outside = ["a.txt", "b.txt"].map(|name| world.home().join(name));
    for path in &outside {
        fs::write(path, "text").unwrap();
    }

    world.send("api", "translate the list");
    let read = |path| ("Read", json!({ "file_path": path }));
    model.request_with("translate the list").call_all(&[read(&outside[0]), read(&outside[1]), read(&file)]);
    for path in &outside {
        let request = pending(&world);
        assert_eq!(request["paths"], json!([path]), "{request}");
        world.run(&["allow", "api"]).exits(Exit::Success);
    }
    let edit = |old, new| ("Edit", json!({ "file_path": file, "old_string": old, "new_string": new }));
    model.request().call_all(&[edit("one", "uno"), edit("two", "dos")]);
    for change in ["-one\n+uno", "-two\n+dos"] {
        let request = pending(&world);
        assert_eq!((&request["paths"], text(&request["text"])), (&json!([file]), change), "{request}");
        world.run(&["allow", "api"]).exits(Exit::Success);
    }
    model.request().finish("It is translated.", "translated");
    world.harvest("api", Exit::Success);
    assert_eq!(fs::read_to_string(&file).unwrap(), "uno\ndos\n");
}
