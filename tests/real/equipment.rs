//! What a session is given besides its task: an image, a preset's instructions, an MCP server, another's context.

use std::fs;

use serde_json::json;

use crate::support::{Agent, Exit, World, text};

/// One pixel.
const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg==";

/// An MCP server with one tool, which gives the value of a variable.
const SERVER: &str = r#"
const results = {
  initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "db", version: "1" } },
  "tools/list": { tools: [{ name: "count", description: "Counts the orders", inputSchema: { type: "object" } }] },
  "tools/call": { content: [{ type: "text", text: process.env.ANSWER }] },
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result: results[method] ?? {} }));
});
"#;

test_with!(claude, codex => the_model_gets_an_image_instructions_and_a_server);
pub fn the_model_gets_an_image_instructions_and_a_server(agent: Agent) {
    use base64::Engine;
    let world = World::new(&[agent]);
    let model = world.model(agent);
    fs::write(world.home().join("db.cjs"), SERVER).unwrap();
    fs::write(world.project().join("shot.png"), base64::prelude::BASE64_STANDARD.decode(PNG).unwrap()).unwrap();
    world.configure(&format!(
        "[mcp.db]\ncommand = 'node'\nargs = ['~/db.cjs']\nenv.ANSWER = 'twelve orders'\n\
         [harness.careful]\nextends = '{}'\ninstructions = 'Measure twice.'\nmcp = ['db']",
        agent.harness
    ));
    world
        .run(&["new", "api", "-m", "careful", "--allow", "mcp:db", "--attach", "shot.png", "look at this"])
        .exits(Exit::Success);

    let request = model.request_with("look at this");
    assert!(request.contains("Measure twice.") && request.contains(PNG));
    request.call(|tools| {
        let (name, arguments) = (tools.lanemux)("count", json!({}));
        (name.replace("lanemux", "db"), arguments)
    });
    model.request_with("twelve orders").finish("A dozen.", "counted");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "counted");
}

test_with!(claude, codex => a_fork_remembers_its_original_and_the_two_then_part);
pub fn a_fork_remembers_its_original_and_the_two_then_part(agent: Agent) {
    let world = World::new(&[agent]);
    fs::write(world.project().join("README"), "shop\n").unwrap();
    world.commit_start();
    let tell = |name: &str, words: &str, remembered: &[&str], unknown: &[&str]| {
        world.send(name, words);
        let request = world.model(agent).request_with(words);
        assert!(remembered.iter().all(|words| request.contains(words)), "{name} has forgotten one of {remembered:?}");
        assert!(!unknown.iter().any(|words| request.contains(words)), "{name} knows one of {unknown:?}");
        request.finish("Noted.", "noted");
        world.harvest(name, Exit::Success);
    };
    world.new_session("api", agent, "ask");
    tell("api", "first marmalade", &[], &[]);

    world.run(&["fork", "api", "copy"]).exits(Exit::Success);
    world.run(&["fork", "api", "apart", "--worktree"]).exits(Exit::Success);
    tell("api", "then apples", &["first marmalade"], &[]);
    // The record of the work is what an agent gets when it cannot copy its own context.
    tell("copy", "then pears", &["first marmalade"], &["then apples", "[end of fork]"]);
    tell("apart", "then plums", &["first marmalade"], &["then apples", "then pears"]);
    tell("api", "at last", &["then apples"], &["then pears", "then plums"]);
}

test_with!(claude, codex => a_conversation_is_adopted_by_the_agents_own_id);
pub fn a_conversation_is_adopted_by_the_agents_own_id(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("old", agent, "ask");
    world.send("old", "the code word is marmalade");
    world.model(agent).request_with("marmalade").finish("Noted.", "noted");
    world.harvest("old", Exit::Success);
    let id = world.json(&["show", "old"])["agentSession"].take();
    world.run(&["rm", "old"]).exits(Exit::Success);

    let unknown = "00000000-0000-4000-8000-000000000000";
    let refused = world.run(&["new", "api", "-m", agent.harness, "--adopt", unknown]).exits(Exit::NotFound).error();
    assert!(text(&refused["message"]).contains(text(&id)), "{refused}");
    world.run(&["new", "api", "-m", agent.harness, "--adopt", text(&id), "what was the word?"]).exits(Exit::Success);
    world.model(agent).request_with("marmalade").finish("Marmalade.", "recalled");
    world.harvest("api", Exit::Success);
}
