//! Two clients from elsewhere drive `lanemux acp`, with a real agent behind it: acpx, and the protocol's TypeScript SDK.

use std::fs;

use serde_json::Value;

use crate::support::agents::{Agent, claude, codex};
use crate::support::{Exit, Running, World, text};

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/editors");

/// The command line of `lanemux acp`, behind the program that checks its frames.
fn tapped_agent(world: &World, agent: Agent) -> Vec<String> {
    let (install, record) = (world.install.root().display(), world.home().join("frames.jsonl"));
    let tap = ["node".into(), format!("{FOLDER}/wiretap.mjs"), install.to_string(), record.display().to_string()];
    tap.into_iter().chain([env!("CARGO_BIN_EXE_lanemux"), "acp", "-m", agent.harness].map(String::from)).collect()
}

/// What `wiretap.mjs` has noted, which must be no error.
fn checked_frames(world: &World) -> Vec<Value> {
    let record = fs::read_to_string(world.home().join("frames.jsonl")).unwrap();
    let frames: Vec<Value> = record.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    for frame in &frames {
        assert!(frame["errors"].as_array().unwrap().is_empty(), "{frame:#}");
    }
    frames
}

fn sdk(world: &World, agent: Agent, session: &str, on_request: &str, prompt: &str) -> Running {
    let mut node = world.program(world.install.node());
    node.arg(format!("{FOLDER}/sdk.mjs")).arg(world.install.root()).args([session, on_request, prompt]);
    Running::start(node.args(tapped_agent(world, agent)))
}

fn acpx(world: &World, arguments: &[&str]) -> Running {
    let mut acpx = world.program(world.install.root().join("clients/node_modules/.bin/acpx"));
    let agent = Vec::from_iter(tapped_agent(world, claude()).iter().map(|word| format!("'{word}'"))).join(" ");
    Running::start(acpx.args(["--agent", &agent, "--approve-all"]).args(arguments))
}

#[test]
fn the_sdk_prompts_answers_cancels_quits_and_loads() {
    let world = World::new(&[claude()]);
    let model = world.model(claude());

    let editor = sdk(&world, claude(), "new", "allow", "make a file");
    let request = model.request_with("make a file");
    world.kill_hub();
    request.run("touch allowed");
    model.request().say("I made it.");
    let first = editor.wait().exits(Exit::Success).json();
    assert!(first["stopReason"] == "end_turn" && text(&first["reply"]).matches("I made it.").count() == 1, "{first}");
    let name = text(&first["sessionId"]);

    let editor = sdk(&world, claude(), name, "cancel", "make a second");
    model.request_with("make a second").run("touch cancelled");
    assert_eq!(editor.wait().exits(Exit::Success).json()["stopReason"], "cancelled");

    let editor = sdk(&world, claude(), name, "quit", "make a third");
    model.request_eventually_with("make a third").run("touch unwatched");
    editor.wait().exits(Exit::Success);
    world.run(&["allow", name]).exits(Exit::Success);
    model.request().say("Nobody saw that.");
    world.harvest(name, Exit::Success);

    let editor = sdk(&world, claude(), name, "allow", "what is there?");
    model.request_with("what is there?").say("Two files.");
    let last = editor.wait().exits(Exit::Success).json();
    let mut history = text(&last["history"]);
    for part in ["make a file", "touch allowed", "I made it.", "make a second", "make a third", "Nobody saw that."] {
        history = history.split_once(part).unwrap_or_else(|| panic!("{part:?} is missing or out of order: {last}")).1;
    }
    assert_eq!(last["reply"], "Two files.");
    assert_eq!(
        ["allowed", "cancelled", "unwatched"].map(|file| world.project().join(file).exists()),
        [true, false, true]
    );
    assert!(checked_frames(&world).iter().any(|noted| noted["answers"] == "session/load"));
}

#[test]
fn acpx_prompts_answers_cancels_quits_and_loads() {
    let world = World::new(&[claude()]);
    let model = world.model(claude());
    acpx(&world, &["sessions", "new"]).wait().exits(Exit::Success);

    // That left an empty chat, which has gone, so acpx makes another session.
    let prompt = acpx(&world, &["prompt", "make a file"]);
    let request = model.request_with("make a file");
    world.kill_hub();
    request.run("touch allowed");
    model.request().say("I made it.");
    assert_eq!(prompt.wait().exits(Exit::Success).stdout().matches("I made it.").count(), 1);
    assert!(world.project().join("allowed").exists());
    let name = text(&world.json(&["ls"])[0]["name"]).to_owned();

    let prompt = acpx(&world, &["prompt", "think for ever"]);
    let _unanswered = model.request_with("think for ever");
    acpx(&world, &["cancel"]).wait().exits(Exit::Success);
    assert!(prompt.wait().exits(Exit::Success).stdout().contains("cancelled"));

    let prompt = acpx(&world, &["prompt", "go on alone"]);
    let request = model.request_eventually_with("go on alone");
    let client = checked_frames(&world).last().unwrap()["client"].as_i64().unwrap();
    nix::sys::signal::kill(nix::unistd::Pid::from_raw(client as i32), nix::sys::signal::Signal::SIGKILL).unwrap();
    let _ = prompt.wait();
    request.say("Nobody saw that.");
    world.harvest(&name, Exit::Success);

    let prompt = acpx(&world, &["prompt", "what is there?"]);
    model.request_with("Nobody saw that.").say("One file.");
    assert!(prompt.wait().exits(Exit::Success).stdout().contains("One file."));
    acpx(&world, &["sessions", "close"]).wait().exits(Exit::Success);

    assert_eq!(world.json(&["ls"]).as_array().unwrap().len(), 1, "acpx has found its session again");
    assert!(checked_frames(&world).iter().any(|noted| noted["frame"]["method"] == "session/request_permission"));
}

/// The updates of one kind that the editors have been sent.
fn updates(world: &World, kind: &str) -> Vec<Value> {
    let updates = checked_frames(world).into_iter().map(|mut noted| noted["frame"]["params"]["update"].take());
    updates.filter(|update| update["sessionUpdate"] == kind).collect()
}

fn compacts_after_a_load(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let editor = sdk(&world, agent, "new", "allow", "name a fruit");
    model.request_with("name a fruit").say("A quince, since you ask.");
    let first = editor.wait().exits(Exit::Success).json();
    let name = text(&first["sessionId"]);
    world.await_listed(name, |session| session["parked"] == true);
    fs::remove_file(world.home().join("frames.jsonl")).unwrap();

    let editor = sdk(&world, agent, name, "allow", "/compact");
    model.answer_until_over(editor, |request, _| request.say("<summary>A test of fruit.</summary>"));
    let response = checked_frames(&world).into_iter().find(|noted| noted["answers"] == "session/prompt").unwrap();
    assert_eq!(response["frame"]["result"]["stopReason"], "end_turn", "{response}");
    let commands = updates(&world, "available_commands_update").remove(0);
    assert!(commands["availableCommands"].as_array().unwrap().iter().any(|command| command["name"] == "compact"));
    let usage = updates(&world, "usage_update").remove(0);
    assert!(usage["used"].as_u64() > Some(0) && usage["size"].as_u64() > usage["used"].as_u64(), "{usage}");

    let editor = sdk(&world, agent, name, "allow", "name another");
    let request = model.request_with("name another");
    // Codex offers no tools when it asks for a summary, so the server answers that by itself, in these words too.
    assert!(request.contains("A test"));
    request.say("A medlar.");
    editor.wait().exits(Exit::Success);
}

#[test]
fn claude_compacts_after_a_load() {
    compacts_after_a_load(claude());
}

#[test]
fn codex_compacts_after_a_load() {
    compacts_after_a_load(codex());
}

#[test]
fn claude_without_a_login_has_the_hint_in_the_conversation() {
    let world = World::new(&[claude().logged_out()]);
    sdk(&world, claude(), "new", "allow", "add paging").wait().exits(Exit::Failure);
    let words = updates(&world, "agent_message_chunk");
    assert!(words.iter().any(|chunk| text(&chunk["content"]["text"]).contains("claude /login")), "{words:?}");
}
