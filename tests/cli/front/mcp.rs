//! The MCP tools, as a session's agent and an outside coordinator use them.

mod long_answers;

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use crate::support::*;

/// Codex passes on 12,000 bytes of an MCP tool's answer, and 10,000 of a command's output.
const ANSWER_BYTES: usize = 10_000;

fn size_of_answer(result: &Value) -> usize {
    assert_eq!(result["structuredContent"], Value::Null, "some agents would count it too");
    each(&result["content"], "text").into_iter().map(|block| text(block).len()).sum()
}

/// An outside client of `lanemux mcp`.
struct Outside {
    server: Child,
    output: BufReader<ChildStdout>,
}

impl Outside {
    fn connect(world: &World, flags: &[&str]) -> Self {
        let mut server =
            world.command(&[&["mcp"], flags].concat()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(server.stdout.take().unwrap()), server };
        client.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "t", "version": "0" } }));
        client.write(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn write(&mut self, frame: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{frame}").unwrap();
    }

    fn request(&mut self, method: &str, params: Value) -> Value {
        self.write(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut line = String::new();
        self.output.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    /// Gives the tool's data, and its advice.
    fn call(&mut self, tool: &str, arguments: Value) -> (Value, Value) {
        let mut result = self.request("tools/call", json!({ "name": tool, "arguments": arguments }));
        let data: Value = serde_json::from_str(text(&result["content"][0]["text"])).unwrap();
        assert!(size_of_answer(&result) <= ANSWER_BYTES, "the answer of `{tool}` is too long for Codex");
        assert_eq!(result["isError"] == true, data.get("error").is_some());
        (data, result["content"].get_mut(1).map(|advice| advice["text"].take()).unwrap_or_default())
    }
}

impl Drop for Outside {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

#[test]
fn every_schema_is_plain_enough_for_any_provider() {
    let world = World::new();
    let mut lead = Outside::connect(&world, &["--from", "lead"]);
    let tools = lead.request("tools/list", json!({}));
    for schema in each(&tools["tools"], "inputSchema") {
        for (name, field) in schema["properties"].as_object().unwrap() {
            assert!(field["type"].is_string() && field["format"].is_null(), "{name}: {field}");
        }
    }
    assert_eq!(lead.call("inbox", json!({ "thread": null })).0, json!([]));
}

#[test]
fn an_outside_coordinator_runs_a_worker_through_the_tools() {
    let world = World::new();
    let mut lead = Outside::connect(&world, &["--from", "lead"]);
    let tools = lead.request("tools/list", json!({}));
    let names = "answer cancel diff harvest inbox lane_add lane_cancel lane_retry lane_set lane_show \
                 lane_wait list log more new retry review rm send signal stop";
    assert_eq!(each(&tools["tools"], "name"), Vec::from_iter(names.split(' ')));
    assert!(
        tools.to_string().len() < 10_000,
        "every agent pays for the list in each request: {}",
        tools.to_string().len()
    );

    let (api, _) = lead.call("new", json!({ "name": "api", "text": "@wait go\n@ask execute make\n@done built" }));
    assert_eq!((text(&api["parent"]), &api["cwd"]), ("lead", &json!(world.project())));
    let (results, advice) = lead.call("harvest", json!({ "wait": true, "timeout": 0.05 }));
    assert!(results[0]["status"] == "running" && text(&advice).contains("`harvest` with wait"), "{results} {advice}");

    world.open("go");
    assert!(text(&lead.call("harvest", json!({ "wait": true })).1).contains("`answer`"));
    lead.call("answer", json!({ "session": "api", "allow": true }));
    assert_eq!(lead.call("inbox", json!({ "wait": true })).0[0]["text"], "done: built");
    assert_eq!(lead.call("inbox", json!({})).0, json!([]));
    assert_eq!(
        lead.call("send", json!({ "session": "api", "text": "more" })).0["result"]["reply"],
        "re: [task from agent lead] more"
    );
    assert_eq!(lead.call("send", json!({ "session": "apo", "text": "more" })).0["error"]["code"], "session.not_found");
    assert_eq!(each(&lead.call("list", json!({})).0, "unread"), [0, 0]);
}

#[test]
fn a_coordinator_looks_into_work_has_it_reviewed_and_clears_up() {
    let world = World::for_lanes("", "");
    let mut lead = Outside::connect(&world, &["--from", "lead"]);
    lead.call("new", json!({ "name": "api", "worktree": true, "text": "@sh echo paging >orders.rs\n@done wrote it" }));
    lead.call("harvest", json!({ "wait": true }));
    assert!(text(&lead.call("diff", json!({ "session": "api" })).0["diff"]).contains("+paging"));
    assert!(text(&lead.call("log", json!({ "session": "api" })).0["log"]).contains("wrote it"));
    assert_eq!(lead.call("review", json!({ "session": "api", "reviewers": ["judge:large"] })).0["verdict"], "SHIP");

    lead.call("send", json!({ "session": "api", "text": "@wait go\n@done at last", "timeout": 0.05 }));
    world.await_prompt("api", "@wait go");
    assert_eq!(lead.call("cancel", json!({ "session": "api" })).0["cancelled"], true);
    world.await_listed("api", "status", "cancelled");
    world.open("go");
    assert_eq!(lead.call("retry", json!({ "session": "api" })).0["result"]["summary"], "at last");

    assert_eq!(lead.call("stop", json!({ "sessions": ["api"] })).0[0]["state"], "stopped");
    assert!(lead.call("rm", json!({ "sessions": ["api"] })).0["error"].is_object(), "its work is not saved");
    lead.call("rm", json!({ "sessions": ["api"], "force": true }));
    assert_eq!(world.listed("api"), Value::Null);
}

#[test]
fn the_tools_give_a_stranger_no_more_than_the_commands_do() {
    let world = World::new();
    world.session("api");
    world.occupy("api", "go", "@done ok");
    let mut stranger = Outside::connect(&world, &["--from", "stranger"]);
    for (tool, arguments) in [
        ("cancel", json!({ "session": "api" })),
        ("stop", json!({ "sessions": ["api"] })),
        ("rm", json!({ "sessions": ["api"], "force": true })),
    ] {
        assert_eq!(stranger.call(tool, arguments).0["error"]["code"], "not_permitted", "{tool}");
    }
    world.open("go");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "ok");
}

#[test]
fn a_client_that_gives_no_name_is_not_taken_for_the_person() {
    let world = World::new();
    world.session("api");
    world.ask("api", "@ask execute make", Exit::NeedsYou);
    let (refused, _) = Outside::connect(&world, &[]).call("answer", json!({ "session": "api", "allow": true }));
    assert_eq!(refused["error"]["code"], "not_permitted");
}

#[test]
fn a_sessions_agent_signals_only_with_its_turns_nonce() {
    let world = World::new();
    world.run(&["new", "lead", "--policy", "read-only"]).exits(Exit::Success);
    let script = r#"@mcp signal {"status":"done","nonce":"00000000"}
@mcp signal {"status":"done","nonce":"{nonce}","summary":"delegated"}"#;
    let result = world.ask("lead", script, Exit::Success);
    assert_eq!((text(&result["channel"]), text(&result["summary"])), ("signal", "delegated"));
    assert!(text(&result["reply"]).contains("signal.wrong_nonce"), "{result}");
}

#[test]
fn a_sessions_agent_starts_a_child_with_its_own_environment_and_policy() {
    let world = World::new();
    Running::spawn(world.command(&["new", "lead", "--policy", "read-only"]).env("TOKEN", "kept"), b"")
        .wait()
        .exits(Exit::Success);
    let script = r#"@mcp new {"name":"child","text":"@sh echo $TOKEN $PWD"}
@mcp new {"name":"wide","policy":"all"}
@done delegated"#;
    let result = world.ask("lead", script, Exit::Success);
    assert!(text(&result["reply"]).contains("not_permitted"), "{result}");
    assert_eq!(
        world.harvest("child", Exit::Unstated)["reply"],
        format!("kept {}\n[exit 0]", world.project().display())
    );
    assert_eq!(world.listed("child")["policy"], "read-only");
}

#[test]
fn the_tools_need_no_approval_and_a_shell_command_cannot_pass_for_one() {
    let world = World::new();
    world.run(&["new", "api", "--policy", "read-only"]).exits(Exit::Success);
    for (call, answer) in [
        (json!({ "kind": "other", "title": "mcp__lanemux__signal" }), "yes"),
        (
            json!({ "kind": "execute", "rawInput": { "server": "lanemux", "tool": "send" }, "_meta": { "is_mcp_tool_call": true } }),
            "yes",
        ),
        (json!({ "kind": "execute", "title": "mcp__lanemux__signal" }), "no"),
        (json!({ "kind": "execute", "rawInput": { "command": "rm -r .", "server": "lanemux", "tool": "send" } }), "no"),
        (json!({ "kind": "other", "title": "mcp__other__signal" }), "no"),
        (json!({ "kind": "other", "title": "lanemux_signal", "rawInput": { "description": "lanemux_signal" } }), "no"),
    ] {
        assert_eq!(
            world.ask("api", &format!("@request {call}"), Exit::Success)["reply"],
            format!("answer: {answer}"),
            "{call}"
        );
    }
}

#[test]
fn a_sibling_cannot_signal_for_another_session_even_with_its_nonce() {
    let world = World::new();
    world.run(&["new", "check", "--review", "@wait go\n@say no opinion"]).exits(Exit::Success);
    let nonce = world.await_prompt("check", "turn nonce").split_once("turn nonce ").unwrap().1[..8].to_owned();
    world.session("peer");
    let signal = format!("lanemux signal done --verdict SHIP --nonce {nonce}");
    let reply =
        world.ask("peer", &format!("@sh {signal}\n@sh env -u LANEMUX_SESSION -u LANEMUX_RUN {signal}"), Exit::Success)
            ["reply"]
            .take();
    assert_eq!(text(&reply).matches(&Exit::Failure.in_reply()).count(), 2, "{reply}");
    world.open("go");
    assert_eq!(world.harvest("check", Exit::Failure)["verdict"], Value::Null);
}
