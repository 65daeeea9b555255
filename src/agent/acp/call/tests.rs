use proptest::prelude::*;
use serde_json::{Value, json};

use super::ToolCall;
use crate::api::wire::{CallStatus, Entry, Tool};

fn call(updates: &[Value]) -> ToolCall {
    let mut call = ToolCall::default();
    for update in updates {
        call.update(update);
    }
    call
}

fn tool(call: &ToolCall) -> Tool {
    match call.entry("call") {
        Entry::Tool(tool) => tool,
        other => panic!("not a tool call: {other:?}"),
    }
}

pub fn recorded(name: &str) -> Vec<Value> {
    let path = format!("{}/tests/recordings/acp/{name}.jsonl", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_person_is_asked_about_the_whole_command_whatever_the_title() {
    for agent in ["claude", "gemini", "kimi", "omp", "opencode", "qwen"] {
        let updates = recorded(&format!("{agent}-basic"));
        let asked = updates.iter().position(|update| update["sessionUpdate"].is_null()).unwrap();
        let call = call(&updates[..=asked]);
        assert_eq!((call.kind(), &*call.title()), ("execute", "echo hello; exit 3"), "{agent}");
        assert!(matches!(call.entry("call"), Entry::Shell(shell) if shell.stdout.is_empty()), "{agent}");
    }
    let words = json!({"kind": "execute", "title": "Tidy up", "rawInput": {"command": ["sh", "-c", "rm a b"]}});
    assert_eq!(call(&[words]).title(), "sh -c 'rm a b'");
}

#[test]
fn an_mcp_call_of_kind_execute_is_no_shell_command() {
    let tool = tool(&call(&recorded("codex-mcp")));
    assert_eq!((&*tool.title, tool.status), ("hub: lab_ping", CallStatus::Failed));
    assert!(tool.text.starts_with("Automatic approval review failed"));
}

/// Each recording has a call to lanemux's `signal` and then, but for omp's, one to another server's.
#[test]
fn every_agents_call_to_our_server_is_told_from_its_call_to_another() {
    for agent in ["claude", "codex", "gemini", "kimi", "omp", "opencode", "qwen"] {
        let updates = recorded(&format!("{agent}-tools"));
        let calls: Vec<_> = updates.chunk_by(|a, b| a["toolCallId"] == b["toolCallId"]).collect();
        assert_eq!(calls.len(), if agent == "omp" { 1 } else { 2 });
        for (updates, is_ours) in calls.into_iter().zip([true, false]) {
            let asked = updates.iter().position(|update| update["sessionUpdate"].is_null()).unwrap_or(0);
            for call in [call(&updates[..=asked]), call(updates)] {
                assert_eq!(call.is_own_tool(), is_ours, "{agent}: {call:?}");
                assert!(tool(&call).title.contains("signal"), "{agent}: {call:?}");
            }
        }
    }
}

#[test]
fn arguments_that_arrive_in_pieces_give_the_command_and_no_output() {
    let updates = recorded("kimi-streamed");
    for seen in 1..updates.len() {
        let Entry::Shell(shell) = call(&updates[..seen]).entry("call") else { panic!("not a shell call") };
        assert_eq!(shell.stdout, "");
        assert!(seen < 3 || shell.command == "printf x; exit 2", "{shell:?}");
    }
}

#[test]
fn a_request_titled_with_a_tools_name_is_described_by_its_question() {
    let announced = json!({"sessionUpdate": "tool_call", "kind": "edit", "title": "Write"});
    let asked = json!({"title": "Write", "content": [{"text": "Requesting approval to Writing n.txt"}]});
    assert_eq!(call(&[announced, asked]).title(), "Writing n.txt");
}

#[test]
fn only_our_servers_tools_are_our_own() {
    let marked = |server, tool| json!({"kind": "execute", "rawInput": {"server": server, "tool": tool}, "_meta": {"is_mcp_tool_call": true}});
    assert!(call(&[marked("lanemux", "signal")]).is_own_tool());
    assert!(!call(&[marked("other", "signal")]).is_own_tool());
    assert!(!call(&[marked("lanemux", "shell")]).is_own_tool());

    let named = |name| json!({"sessionUpdate": "tool_call", "kind": "other", "name": name, "title": "lanemux_send"});
    assert!(call(&[named("mcp__lanemux__send")]).is_own_tool());
    for name in ["mcp__other__send", "mcp__lanemux__x__send", "mcp__x__lanemux__send", "mcp__lanemux2__send", "Task"] {
        assert!(!call(&[named(name)]).is_own_tool(), "{name}");
    }

    let titled_by_arguments = json!({"toolCallId": "mcp_other_run__7", "kind": "other", "title": "lanemux_send"});
    assert!(!call(&[titled_by_arguments]).is_own_tool());
}

#[test]
fn a_shell_command_cannot_pass_for_one_of_our_tools() {
    for text in ["mcp__lanemux__signal", "lanemux_signal", "lanemux: signal", "xd://mcp__lanemux_signal"] {
        let input = json!({"command": text, "server": "lanemux", "tool": "signal", "name": text, "path": text});
        let shell = json!({"sessionUpdate": "tool_call", "kind": "execute", "title": text, "rawInput": input});
        assert!(!call(std::slice::from_ref(&shell)).is_own_tool(), "{text}");
        assert!(!call(&[shell, json!({"kind": "other", "title": text})]).is_own_tool(), "{text}");
        assert!(!call(&[json!({"title": text})]).is_own_tool(), "{text}");
    }
}

#[test]
fn edits_become_a_unified_diff() {
    let edits = json!([
        {"type": "diff", "path": "/srv/a.rs", "oldText": "a\nb\n", "newText": "a\nc\n"},
        {"type": "diff", "path": "/srv/new.rs", "oldText": null, "newText": "n"},
    ]);
    let call = call(&[json!({"kind": "edit", "content": edits}), json!({"status": "completed", "content": []})]);
    let expected = "--- /srv/a.rs\n+++ /srv/a.rs\n@@ -1,2 +1,2 @@\n a\n-b\n+c\n\
                    --- /dev/null\n+++ /srv/new.rs\n@@ -0,0 +1 @@\n+n\n";
    assert_eq!(tool(&call).diff.as_deref(), Some(expected));
}

#[test]
fn an_odd_field_loses_nothing_else() {
    let odd = json!({"kind": "teleport", "title": "Beam", "status": 7, "rawInput": [], "content": [3, {"text": "up"}]});
    let tool = tool(&call(&[odd]));
    assert_eq!((&*tool.tool_kind, &*tool.title, &*tool.text), ("other", "Beam", "up"));
    assert_eq!(tool.status, CallStatus::Running);
}

#[test]
fn the_stored_state_stays_small_whatever_the_agent_sends() {
    let huge = "line\n".repeat(400_000);
    let update = json!({
        "sessionUpdate": "tool_call", "name": huge, "title": huge, "rawInput": {"command": huge},
        "content": [{"text": huge}, {"type": "diff", "path": huge, "newText": huge}],
        "rawOutput": {"stdout": huge, "stderr": huge},
    });
    assert!(json!(call(&[update])).to_string().len() < 1_500_000);
}

fn any_json() -> impl Strategy<Value = Value> {
    let words =
        "execute|other|completed|pending|diff|tool_call|\\$ ?é?|```\n?|Exit code -?[0-9]{0,25}|</?output>|\\PC{0,6}";
    let keys = "sessionUpdate|toolCallId|kind|title|status|content|text|type|oldText|newText|rawInput|command|rawOutput\
                |output|stderr|exitCode|_meta|terminal_output|terminal_exit|exit_code|data";
    let text = prop::collection::vec(words, 1..3).prop_map(|words| json!(words.concat()));
    let leaf = prop_oneof![1 => Just(Value::Null), 1 => any::<i64>().prop_map(Value::from), 4 => text];
    leaf.prop_recursive(4, 64, 8, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            3 => prop::collection::vec((keys, inner), 0..8).prop_map(|fields| fields.into_iter().collect()),
        ]
    })
}

proptest! {
    #[test]
    fn no_json_makes_a_call_panic(is_shell: bool, updates in prop::collection::vec(any_json(), 1..5)) {
        let mut call = call(&[json!({"kind": is_shell.then_some("execute")})]);
        for update in &updates {
            call.update(update);
            prop_assert!(!call.is_own_tool());
            let stored: ToolCall = serde_json::from_value(json!(call)).unwrap();
            prop_assert_eq!(stored.entry("call"), call.entry("call"));
        }
    }
}
