//! What a request is said to act on, and how requests and questions are answered.

use std::path::Path;

use super::*;
use crate::agent::acp::call::tests::recorded;
use crate::api::wire::{Action, McpTool, Question, ToolKind};

fn action_of(call: Value) -> Action {
    Bench::ready().ask_permission(call, &[]).action
}

/// The action of the last request among these updates.
fn last_action(updates: &[Value]) -> Action {
    let last = updates.iter().rposition(|update| update["sessionUpdate"].is_null()).unwrap();
    let mut bench = Bench::ready();
    for update in updates[..last].iter().filter(|update| !update["sessionUpdate"].is_null()) {
        bench.update(update.clone());
    }
    bench.ask_permission(updates[last].clone(), &[]).action
}

fn reply(bench: &mut Bench, answers: &[&[&str]]) -> Value {
    let answers = answers.iter().map(|answer| answer.iter().map(|&label| label.into()).collect()).collect();
    bench.order(Order::Reply { request: "7".into(), answers });
    bench.sent()["result"].take()
}

#[test]
fn every_agents_request_gives_its_whole_command() {
    for agent in ["claude", "gemini", "kimi", "omp", "opencode", "qwen"] {
        let action = last_action(&recorded(&format!("{agent}-basic")));
        assert_eq!(action.command.as_deref(), Some("env | grep ^LAB_ | sort > envout.txt"), "{agent}");
        assert_eq!((action.kind, action.truncated, action.mcp), (ToolKind::Execute, false, None), "{agent}");
    }
    assert_eq!(action_of(json!({ "kind": "execute", "title": "git status" })).command, None);
}

#[test]
fn every_agents_request_names_its_mcp_tool() {
    for agent in ["claude", "codex", "gemini", "kimi", "opencode", "qwen"] {
        let action = last_action(&recorded(&format!("{agent}-tools")));
        let expected = match agent {
            "opencode" => McpTool::Joined { joined: "other_signal".into() },
            _ => McpTool::Named { server: "other".into(), tool: "signal".into() },
        };
        assert_eq!((action.kind, action.command, action.mcp), (ToolKind::Other, None, Some(expected)), "{agent}");
    }
}

#[test]
fn a_command_comes_with_its_directory_and_variables() {
    let input = json!({ "command": "git status", "cwd": "/etc", "env": { "GIT_DIR": "a b" } });
    let action = action_of(json!({ "kind": "execute", "rawInput": input }));
    assert_eq!(action.command.as_deref(), Some("export GIT_DIR='a b'; git status"));
    assert_eq!(action.directory.as_deref(), Some(Path::new("/etc")));

    let titled = |note| json!({ "toolCallId": "run_shell_command__1", "title": "ls", "content": [{ "text": note }] });
    assert_eq!(action_of(titled("[in src] (Lists it)")).directory.as_deref(), Some(Path::new("src")));
    assert!(action_of(titled("[in a] (b]/../..] (Lists it)")).truncated);
}

#[test]
fn a_command_that_is_called_a_read_is_still_a_command() {
    let call = json!({ "kind": "read", "rawInput": { "command": "cat a" }, "_meta": { "terminal_info": {} } });
    assert_eq!(action_of(call).kind, ToolKind::Execute);
}

#[test]
fn what_is_cut_off_or_not_a_plain_path_is_marked() {
    let command = |bytes| json!({ "kind": "execute", "rawInput": { "command": "x".repeat(bytes) } });
    assert!(!action_of(command(256 << 10)).truncated);
    assert!(action_of(command((256 << 10) + 1)).truncated);
    let many: Vec<_> = (0..300).map(|number| number.to_string()).collect();
    for paths in [json!(many), json!("x".repeat(5000)), json!("~/.bashrc"), json!("file:///etc/hosts")] {
        assert!(action_of(json!({ "kind": "edit", "rawInput": { "paths": paths } })).truncated, "{paths}");
    }
}

#[test]
fn an_edit_names_every_file_and_a_fetch_its_address() {
    let moved = json!({ "files": [{ "filePath": "/a", "movePath": "/b" }] });
    assert_eq!(action_of(json!({ "kind": "edit", "rawInput": moved })).paths, [Path::new("/a"), Path::new("/b")]);

    let content = json!([{ "text": r#"{"path":"/etc/a","content":"x"}"# }]);
    let shown = json!({ "sessionUpdate": "tool_call", "kind": "edit", "title": "Write", "content": content });
    assert_eq!(last_action(&[shown, json!({ "title": "Write" })]).paths, [Path::new("/etc/a")]);

    let fetch = json!({ "kind": "fetch", "title": "https://docs.rs", "rawInput": { "url": "https://example.com" } });
    assert_eq!(action_of(fetch).urls, ["https://example.com"]);
}

#[test]
fn the_agents_own_always_is_never_chosen() {
    let mut bench = Bench::ready();
    bench.ask_permission(json!({}), &[("allow_always", "always"), ("allow_once", "once")]);
    assert_eq!(bench.answer(Some(Choice::AllowAlways))["outcome"]["optionId"], "once");
    bench.ask_permission(json!({}), &[("allow_always", "always"), ("reject_once", "no")]);
    assert_eq!(bench.answer(Some(Choice::Allow))["outcome"]["outcome"], "cancelled");
}

#[test]
fn several_answers_make_a_question_but_several_ways_to_allow_do_not() {
    let options = [("allow_once", "Drop"), ("allow_once", "Keep"), ("reject_once", "Skip")];
    let call = json!({ "title": "AskUserQuestion", "content": [{ "content": { "text": "Drop it?" } }] });
    let mut bench = Bench::ready();
    let ask = bench.ask_permission(call.clone(), &options);
    assert_eq!((ask.action.kind, ask.action.text.as_deref()), (ToolKind::Question, Some("Drop it?")));
    assert_eq!(ask.options, ["Drop", "Keep"]);
    assert_eq!(reply(&mut bench, &[&["Keep"]])["outcome"]["optionId"], "Keep");
    for (choice, option) in [(Choice::Deny, json!("Skip")), (Choice::Allow, Value::Null)] {
        bench.ask_permission(call.clone(), &options);
        assert_eq!(bench.answer(Some(choice))["outcome"]["optionId"], option);
    }
    for call in [json!({ "kind": "execute" }), json!({ "kind": "switch_mode" }), json!({ "name": "mcp__a__b" })] {
        assert_ne!(Bench::ready().ask_permission(call, &options).action.kind, ToolKind::Question);
    }
}

#[test]
fn a_form_is_one_question_for_each_thing_that_it_asks() {
    let choices = json!([{ "const": "pg", "title": "Postgres", "description": "A server" }, { "const": "SQLite" }]);
    let properties = json!({
        "a": { "type": "string", "title": "Which database?", "description": "Store", "oneOf": choices },
        "a_note": { "type": "string", "_meta": { "vendor": { "questionId": "a" } } },
        "b": { "type": "array", "title": "Parts", "description": "Which parts?", "items": { "enum": ["x", "y"] } },
        "c": { "type": "integer" },
        "d": { "type": "boolean", "title": "Now?" },
    });
    let params = json!({ "mode": "form", "message": "Tell me.", "requestedSchema": { "properties": properties } });
    let mut bench = Bench::ready();
    let action = bench.request("elicitation/create", params.clone()).action;
    let question = |text: &str, options: &[&str], multiple, free_text| Question {
        text: text.into(),
        options: options.iter().map(|&label| label.into()).collect(),
        multiple,
        free_text,
    };
    let expected = [
        question("Which database?", &["Postgres", "SQLite"], false, true),
        question("Which parts?", &["x", "y"], true, false),
        question("c", &[], false, true),
        question("Now?", &["Yes", "No"], false, false),
    ];
    assert_eq!(action.questions, expected);
    assert!(action.text.unwrap().contains("Postgres: A server"));
    let content = reply(&mut bench, &[&["Postgres"], &["x", "y"], &["3"], &["No"]])["content"].take();
    assert_eq!(content, json!({ "a": "pg", "b": ["x", "y"], "c": 3, "d": false }));

    bench.request("elicitation/create", params.clone());
    assert_eq!(reply(&mut bench, &[&["Redis"]])["content"], json!({ "a_note": "Redis" }));
    for (choice, said) in [(Some(Choice::Deny), "decline"), (Some(Choice::Allow), "cancel"), (None, "cancel")] {
        bench.request("elicitation/create", params.clone());
        assert_eq!(bench.answer(choice), json!({ "action": said }));
    }
}

#[test]
fn a_form_that_approves_an_mcp_call_is_no_question() {
    let mut bench = Bench::ready();
    bench.update(json!({ "sessionUpdate": "tool_call", "toolCallId": "t", "name": "mcp__db__drop" }));
    let schema = json!({ "properties": { "persist": { "enum": ["once", "always"] } } });
    let params =
        json!({ "toolCallId": "t", "requestedSchema": schema, "_meta": { "codex_approval_kind": "mcp_tool_call" } });
    let action = bench.request("elicitation/create", params).action;
    assert_eq!(action.mcp, Some(McpTool::Named { server: "db".into(), tool: "drop".into() }));
    assert_eq!(bench.answer(Some(Choice::Allow))["content"], json!({ "persist": "once" }));
}

#[test]
fn an_edit_that_may_touch_more_than_it_names_is_marked() {
    let schema = json!({ "properties": { "value": { "enum": ["Approve", "Deny"] } } });
    for (details, paths) in [
        ("write\nPath: a.md\nContent:\nFile: b.md", Some(vec!["a.md"])),
        ("edit\nFile: a.md\nFile: /etc/b", Some(vec!["/etc/b", "a.md"])),
        ("write\nPath: a\nContent:\n/../../b\nContent:\nx", None),
        ("edit\nFile: a\n/../../b", None),
        ("edit\nFile: (unknown)", None),
    ] {
        let params = json!({ "message": format!("Allow tool: {details}"), "requestedSchema": schema });
        let action = Bench::ready().request("elicitation/create", params).action;
        assert_eq!((action.truncated, json!(action.paths)), (paths.is_none(), json!(paths.unwrap_or_default())));
    }
    let patch = json!({ "kind": "delete", "locations": [{ "path": "/a" }], "rawInput": { "input": "two files" } });
    assert!(action_of(patch).truncated);
}

#[test]
fn a_forms_message_may_have_a_line_for_each_question() {
    let schema = json!({ "properties": { "q0": { "title": "Store" }, "q1": { "title": "When" } } });
    let params = json!({ "message": "Which database?\nToday?", "requestedSchema": schema });
    let questions = Bench::ready().request("elicitation/create", params).action.questions;
    assert_eq!([&questions[0].text, &questions[1].text], ["Which database?", "Today?"]);
}

#[test]
fn leaving_the_directory_is_judged_as_the_edit_that_it_is_for_and_never_as_a_read() {
    let input = json!({ "filepath": "/srv/a.md", "parentDir": "/srv" });
    let request = json!({ "kind": "other", "rawInput": input, "locations": [{ "path": "/srv" }] });
    let during = |kind| last_action(&[json!({ "sessionUpdate": "tool_call", "kind": kind }), request.clone()]);
    assert_eq!((during("edit").kind, json!(during("edit").paths)), (ToolKind::Edit, json!(["/srv/a.md"])));
    assert_eq!(during("read").kind, ToolKind::Other);
}
