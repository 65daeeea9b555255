//! What an agent is started with: presets, options, variables and MCP servers.

use crate::support::*;

const CONFIG: &str = r#"
[mcp.db]
command = 'cat'
args = ['--read-only']
env = { DSN = 'shop' }
[mcp.docs]
url = 'http://127.0.0.1:9/mcp'
[harness.rich]
argv = ['{agent}', '--resume', '--options', '--effort']
open = ['rich', '--resume', '{id}']
[harness.careful]
extends = 'rich'
model = 'large'
effort = 'high'
mcp = ['db']
instructions = 'Measure twice.'
[harness.wired]
extends = 'careful'
argv = ['{agent}', '--resume', '--options', '--effort', '--http']
"#;

fn options(world: &World, name: &str) -> Vec<Value> {
    each(&world.json(&["show", name], Exit::Success)["options"], "value").into_iter().cloned().collect()
}

#[test]
fn a_preset_gives_what_the_flags_do_not() {
    let world = World::configured(CONFIG);
    world.run(&["new", "api", "-m", "careful"]).exits(Exit::Success);
    assert_eq!(options(&world, "api"), ["default", "large", "high"]);
    let db = json!({ "name": "db", "command": TOOLS.join("cat"), "args": ["--read-only"], "env": [{ "name": "DSN", "value": "shop" }] });
    assert_eq!(world.requests("api", "session/new")[0]["mcpServers"][1], db);

    world
        .run(&["new", "ui", "-m", "wired", "--effort", "low", "--set", "model=small", "--mcp", "docs"])
        .exits(Exit::Success);
    assert_eq!(options(&world, "ui"), ["default", "small", "low"]);
    assert_eq!(each(&world.requests("ui", "session/new")[0]["mcpServers"], "name"), ["lanemux", "db", "docs"]);
    world.run(&["set", "ui", "reasoning=high"]).exits(Exit::Success);
    world.run(&["stop", "ui"]).exits(Exit::Success);
    world.ask("ui", "hello", Exit::Success);
    assert_eq!(options(&world, "ui"), ["default", "small", "high"]);
}

#[test]
fn instructions_go_before_the_first_prompt_of_each_context() {
    let world = World::configured(CONFIG);
    world.run(&["new", "api", "-m", "careful"]).exits(Exit::Success);
    world.ask("api", "@done first", Exit::Success);
    world.run(&["stop", "api"]).exits(Exit::Success);
    world.ask("api", "@done resumed", Exit::Success);
    world.run(&["reset", "api"]).exits(Exit::Success);
    world.ask("api", "@done fresh", Exit::Success);
    let prompts = world.prompts("api");
    assert_eq!(Vec::from_iter(prompts.iter().map(|prompt| prompt.contains("Measure twice."))), [true, false, true]);
}

#[test]
fn an_unknown_name_lists_the_known_ones_and_nothing_is_made() {
    let world = World::configured(CONFIG);
    for (flags, words) in [
        (&["-m", "carefull"][..], "careful"),
        (&["--mcp", "dba"], "db, docs"),
        (&["--mcp", "docs"], "over HTTP"),
        (&["-m", "rich", "--effort", "max"], "low, high"),
        (&["-m", "rich", "--set", "colour=red"], "reasoning"),
        (&["--effort", "high"], "effort"),
    ] {
        let refused = world.error(&[&["new", "api"], flags].concat(), Exit::Usage);
        assert!(refused.to_string().contains(words), "{refused}");
        assert_eq!(world.listed("api"), Value::Null);
    }
}

#[test]
fn a_mistake_in_a_preset_is_named() {
    let world = World::new();
    for (config, words) in [
        ("[harness.a]\nextends = 'b'\n[harness.b]\nextends = 'a'", "a extends b extends a"),
        ("[harness.a]\nextends = 'nobody'", "claude, codex"),
        ("[harness.a]\nextends = 'test'\n[mcp.x]\nargs = []", "command"),
    ] {
        world.configure(config);
        let refused = world.error(&["new", "api", "-m", "a"], Exit::Usage);
        assert!(text(&refused["message"]).contains(words), "{refused}");
    }
}

#[test]
fn a_variable_reaches_the_agent_and_is_never_stored_or_shown() {
    let world = World::with_repository("");
    let mut shown = world.run(&["new", "api", "--worktree", "--env", "TOKEN=hunter2"]).exits(Exit::Success).stdout;
    kill(world.hub(), "KILL");
    world.run(&["stop", "api"]).exits(Exit::Success);
    world.run(&["fork", "api", "copy"]).exits(Exit::Success);
    for name in ["api", "copy"] {
        assert_eq!(world.ask(name, "@sh echo $TOKEN | tr a-z A-Z", Exit::Success)["reply"], "HUNTER2\n[exit 0]");
        assert_eq!(world.json(&["show", name], Exit::Success)["env"], json!(["TOKEN"]));
        for command in ["show", "log"] {
            shown += &world.run(&[command, name, "--json"]).exits(Exit::Success).stdout;
        }
    }
    shown += &world.run(&["new", "ui", "--env", "hunter2"]).exits(Exit::Usage).stderr;
    assert!(!shown.contains("hunter2"), "{shown}");
    assert_eq!(world.sh(r#"grep -rl -D skip hunter2 "$LANEMUX_HOME" || true"#), "");
}

#[test]
fn show_says_how_to_open_the_conversation_in_the_agent() {
    let world = World::configured(CONFIG);
    world.run(&["new", "api", "-m", "careful", "--policy", "edits", "--deny", "git push"]).exits(Exit::Success);
    world.ask("api", "@done ok", Exit::Success);
    let id = text(&world.requests("api", "session/prompt")[0]["sessionId"]).to_owned();
    let shown = world.run(&["show", "api"]).exits(Exit::Success).stdout;
    for part in [&format!("rich --resume {id}"), "edits", "git push", "large (or: small", "42 tokens", "db"] {
        assert!(shown.contains(part), "{part} is not in {shown}");
    }
    assert_eq!(world.json(&["show", "api"], Exit::Success)["agentSession"], id);
    assert!(shown.contains("lanemux stop api && cd "), "{shown}");
    world.run(&["stop", "api"]).exits(Exit::Success);
    assert!(!world.run(&["show", "api"]).exits(Exit::Success).stdout.contains("lanemux stop"));
}

#[test]
fn an_agent_that_never_asks_is_refused_what_it_cannot_keep() {
    let world =
        World::configured(&format!("{CONFIG}[harness.bold]\nextends = 'test'\nnever_asks = true\nignores_mcp = true"));
    for flags in [&[][..], &["--policy", "edits"], &["--review"], &["--policy", "all", "--deny", "git push"]] {
        let refused = world.error(&[&["new", "api", "-m", "bold"], flags].concat(), Exit::Usage);
        assert!(text(&refused["message"]).contains("never asks"), "{refused}");
    }
    world.error(&["new", "api", "-m", "bold", "--policy", "all", "--mcp", "db"], Exit::Usage);
    world.run(&["new", "api", "-m", "bold", "--policy", "all"]).exits(Exit::Success);
    world.error(&["set", "api", "policy=ask"], Exit::Usage);
    world.error(&["set", "api", "--deny", "rm"], Exit::Usage);
    world.session("careful");
    assert!(text(&world.error(&["handoff", "careful", "-m", "bold"], Exit::Usage)["message"]).contains("never asks"));
}
