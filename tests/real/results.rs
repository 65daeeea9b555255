//! Whose words count, work after the turn, and what a turn cost.

use std::fs;

use serde_json::{Value, json};

use crate::support::agents::{Agent, claude};
use crate::support::{Exit, TOKENS_PER_REQUEST, World, text};

test_with!(claude => a_task_that_the_users_hook_refuses_has_failed);
test_with!(claude, codex => a_turns_tokens_are_those_of_all_its_requests_or_null);

pub fn a_task_that_the_users_hook_refuses_has_failed(agent: Agent) {
    let world = World::new(&[agent]);
    let folder = world.home().join(format!(".{}", agent.harness));
    let own = fs::read(folder.join("settings.json")).unwrap_or(b"{}".into());
    let mut settings: Value = serde_json::from_slice(&own).unwrap();
    let hook = json!({ "type": "command", "command": "printf 'not on Fridays\\nDONE: item 2' >&2; exit 2" });
    settings["hooks"] = json!({ "UserPromptSubmit": [{ "hooks": [hook] }] });
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("settings.json"), settings.to_string()).unwrap();

    world.new_session("api", agent, "ask");
    world.send("api", "Go on with this list:\nDONE: item 1");
    let result = world.harvest("api", Exit::Failure);
    assert!(text(&result["error"]["message"]).contains("not on Fridays"), "{result}");
}

pub fn a_turns_tokens_are_those_of_all_its_requests_or_null(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("api", agent, "all");
    world.send("api", "count");
    model.request().run("echo one");
    model.request().run("echo two");
    model.request().finish("Counted.", "counted");
    let gives_no_total = matches!(agent.harness, "opencode" | "kimi");
    let expected = if gives_no_total { Value::Null } else { json!(3 * TOKENS_PER_REQUEST) };
    assert_eq!(world.harvest("api", Exit::Success)["usage"]["tokens"], expected);
}

#[test]
fn claudes_equal_turns_cost_the_same_across_stop_and_reset() {
    let world = World::new(&[claude()]);
    world.new_session("api", claude(), "ask");
    let mut costs = Vec::new();
    for before in [None, None, Some("stop"), Some("reset"), Some("reset")] {
        if let Some(command) = before {
            world.run(&[command, "api"]).exits(Exit::Success);
        }
        world.send("api", "the same again");
        world.model(claude()).request().finish("Fine.", "done");
        costs.push(world.harvest("api", Exit::Success)["usage"]["cost"].as_f64().unwrap());
    }
    assert!(costs.iter().all(|cost| *cost > 0.0 && (cost - costs[0]).abs() < 1e-9), "{costs:?}");
}

#[test]
fn claude_wakes_for_a_background_command_and_settles_only_its_own_task() {
    let world = World::new(&[claude()]);
    let model = world.model(claude());
    world.new_session("api", claude(), "all");
    world.send("api", "build it");
    let build = json!({ "command": "until test -e built; do sleep 0.1; done", "run_in_background": true });
    model.request_with("build it").call(|_| ("Bash".into(), build));
    model.request().say("The build is running.");
    let first = world.harvest("api", Exit::Unstated);

    fs::write(world.project().join("built"), "").unwrap();
    let woken = model.request();
    world.await_state("api", "running");
    assert_eq!(world.json(&["send", "api", "--no-wait", "now deploy it"])["delivery"], "queued");
    woken.finish("DONE: it is built", "built");
    model.request_with("now deploy it").say("I cannot deploy.");

    assert_eq!(world.harvest("api", Exit::Unstated)["reply"], "I cannot deploy.");
    let settled = world.json(&["harvest", "--message", text(&first["message"])])[0].take();
    assert_eq!([&settled["summary"], &settled["usage"]["tokens"]], [&json!("built"), &json!(3 * TOKENS_PER_REQUEST)]);
}
