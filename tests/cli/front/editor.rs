//! `lanemux acp`, as an editor uses it.

mod closing;
mod commands;
mod neovim;
mod opening;

use crate::support::*;

const REPLY: &str = "agent_message_chunk";
const RICH: &str = "[harness.rich]\nargv = ['{agent}', '--resume', '--options', '--effort', '--files']";

fn await_request(editor: &mut Editor, title: &str) -> Value {
    editor.await_frame(|frame| {
        frame["method"] == "session/request_permission" && frame["params"]["toolCall"]["title"] == title
    })
}

#[test]
fn a_prompt_goes_as_it_was_typed_and_all_of_its_turn_is_shown_before_the_response() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let diff = json!({ "type": "diff", "path": "/shop/a.rs", "oldText": "old\n", "newText": "new\n" });
    let call = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c1", "title": "Edit a.rs", "kind": "edit", "status": "completed",
        "content": [diff], "locations": [{ "path": "/shop/a.rs", "line": 3 }],
    });
    let plan = json!({ "sessionUpdate": "plan", "entries": [{ "content": "edit", "status": "in_progress", "priority": "high" }] });
    let script = format!("@think hm\n@update {plan}\n@update {call}\n@say all done");
    assert_eq!(editor.prompt(&name, &script), json!({ "stopReason": "end_turn" }));

    assert_eq!(world.prompts(&name), [script]);
    assert_eq!((editor.words(REPLY), editor.words("agent_thought_chunk")), ("all done\n".into(), "hm".into()));
    assert_eq!((editor.updates("plan"), editor.updates("tool_call")), (vec![&plan], vec![&call]));
    assert_eq!(editor.words("user_message_chunk"), "");
    assert_eq!(world.listed(&name)["cwd"], json!(world.project()));
}

#[test]
fn a_turn_outlives_the_editor_and_the_next_one_loads_all_of_it() {
    let world = World::new();
    let mut first = Editor::start(&world, &[]);
    let name = first.new_session();
    first.prompt(&name, "@say one");
    first.begin_prompt(&name, "@say two\n@wait go\n@say three");
    first.await_words("two");
    first.quit();
    world.open("go");
    world.ask(&name, "@say four\n@done finished", Exit::Success);

    let mut second = Editor::start(&world, &[]);
    assert_eq!(each(&second.call("session/list", json!({ "cwd": world.project() }))["sessions"], "sessionId"), [&name]);
    assert_eq!(second.call("session/list", json!({ "cwd": "/" }))["sessions"], json!([]));
    second.load(&name);
    assert_eq!(second.words(REPLY), "one\ntwo\nthree\nfour\n\n\n[lanemux] done: finished\n\n");
    assert_eq!(second.updates("user_message_chunk").len(), 3);

    let mut third = Editor::start(&world, &[]);
    third.call("session/resume", json!({ "sessionId": name, "cwd": world.project() }));
    third.prompt(&name, "@say five");
    assert_eq!(third.words(REPLY), "five\n");
    second.await_words("five\n");
}

#[test]
fn the_first_answer_to_a_request_wins_and_the_others_are_withdrawn() {
    let world = World::new();
    let (mut editor, mut other) = (Editor::start(&world, &[]), Editor::start(&world, &[]));
    let name = editor.new_session();
    let prompt = editor.begin_prompt(&name, "@ask execute make\n@ask execute deploy\n@choose Which? | red | green");
    let request = await_request(&mut editor, "make");
    other.load(&name);
    let too_late = await_request(&mut other, "make");
    editor.choose(&request, "allow");
    other.await_frame(|frame| frame["method"] == "$/cancel_request" && frame["params"]["requestId"] == too_late["id"]);

    let request = await_request(&mut editor, "deploy");
    other.choose(&too_late, "allow");
    world.run(&["deny", &name]).exits(Exit::Success);
    editor.await_frame(|frame| frame["method"] == "$/cancel_request" && frame["params"]["requestId"] == request["id"]);
    let question = editor.await_frame(|frame| frame["params"]["options"][1]["name"] == "green");
    editor.choose(&question, text(&question["params"]["options"][1]["optionId"]));

    assert_eq!(editor.response(prompt)["stopReason"], "end_turn");
    assert_eq!(
        Vec::from_iter(editor.words(REPLY).split_whitespace()).join(" "),
        "answer: yes answer: no answer: green"
    );
}

fn cancel(editor: &mut Editor, session: &str) {
    editor.write(json!({ "method": "session/cancel", "params": { "sessionId": session } }));
}

#[test]
fn a_cancel_ends_the_editors_running_prompt() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let running = editor.begin_prompt(&name, "@say begun\n@wait never");
    editor.await_words("begun");
    cancel(&mut editor, &name);
    assert_eq!(editor.response(running)["stopReason"], "cancelled");
    assert_eq!(world.prompts(&name).len(), 1);
}

#[test]
fn a_cancel_drops_the_editors_queued_prompt_and_spares_the_turn_of_another() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let theirs = world.occupy(&name, "go", "@done undisturbed");
    let queued = editor.begin_prompt(&name, "@say never");
    world.await_listed(&name, "queued", 1);
    cancel(&mut editor, &name);
    assert_eq!(editor.response(queued)["stopReason"], "cancelled");
    world.open("go");
    assert_eq!(world.result_of(&theirs, Exit::Success)["summary"], "undisturbed");
    assert_eq!(world.prompts(&name).len(), 1);
}

#[test]
fn a_killed_hub_is_invisible() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let prompt = editor.begin_prompt(&name, "@part one,\n@wait go\n@part two,\n@ask execute make\n@part three");
    editor.await_words("one");
    kill(world.hub(), "KILL");
    world.open("go");
    let request = await_request(&mut editor, "make");
    kill(world.hub(), "KILL");
    editor.choose(&request, "allow");
    assert_eq!(editor.response(prompt)["stopReason"], "end_turn");
    assert_eq!(editor.words(REPLY).replace('\n', ""), "one,two,answer: yesthree");
    assert_eq!(world.prompts(&name).len(), 1);
}

#[test]
fn servers_files_modes_and_options_reach_the_agent() {
    let world = World::configured(RICH);
    let mut editor = Editor::start(&world, &["-m", "rich", "--policy", "edits"]);
    let server = json!({ "name": "db", "command": "/bin/db", "args": ["-r"], "env": [{ "name": "A", "value": "b" }] });
    let made = editor.call("session/new", json!({ "cwd": world.project(), "mcpServers": [server] }));
    let name = text(&made["sessionId"]);
    assert_eq!(world.requests(name, "session/new")[0]["mcpServers"][1], server);
    assert_eq!(each(&made["configOptions"], "currentValue"), ["default", "small", "low", "edits"]);

    let set = |key, value| json!({ "sessionId": name, "configId": key, "value": value });
    assert_eq!(
        editor.call("session/set_config_option", set("model", "large"))["configOptions"][1]["currentValue"],
        "large"
    );
    let refused = editor.call("session/set_config_option", set("model", "huge"));
    assert!(refused["code"] == -32602 && text(&refused["message"]).contains("small, large"), "{refused}");
    editor.call("session/set_mode", json!({ "sessionId": name, "modeId": "plan" }));

    let blocks = json!([
        { "type": "text", "text": "@settings" },
        { "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" },
        { "type": "resource", "resource": { "uri": "file:///a.rs", "text": "fn a() {}" } },
        { "type": "resource_link", "uri": "file:///b.rs", "name": "b.rs" },
    ]);
    editor.call("session/prompt", json!({ "sessionId": name, "prompt": blocks }));
    assert_eq!(world.requests(name, "session/prompt")[0]["prompt"], blocks);
    assert_eq!(editor.words(REPLY), "plan large\n");

    world.run(&["set", name, "policy=ask"]).exits(Exit::Success);
    editor.await_frame(|frame| frame["params"]["update"]["configOptions"][3]["currentValue"] == "ask");
}

#[test]
fn a_bad_frame_gets_its_error_and_the_connection_goes_on() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    for (line, code) in [("{oops", -32700), ("[]", -32600)] {
        editor.write_line(line);
        assert_eq!(editor.await_frame(|frame| frame["error"]["code"] == code)["id"], Value::Null);
    }
    editor.write(json!({ "method": "no/such_notification" }));
    editor.write(json!({ "id": 7, "result": {} }));
    assert_eq!(editor.call("no/such_method", json!({}))["code"], -32601);
    assert_eq!(editor.call("session/new", json!({ "cwd": 7 }))["code"], -32602);
    assert_eq!(editor.call("session/new", json!({ "cwd": "here" }))["code"], -32602);
    assert_eq!(editor.load("nobody")["data"]["code"], "session.not_found");
    assert_eq!(editor.prompt("nobody", "hello")["code"], -32002);

    let name = editor.new_session();
    let image = json!([{ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" }]);
    let refused = editor.call("session/prompt", json!({ "sessionId": name, "prompt": image }));
    assert_eq!(refused["data"]["code"], "attachment.refused");
    assert_eq!(editor.prompt(&name, "@exit 3")["code"], -32603);
    assert_eq!(editor.prompt(&name, "hello")["stopReason"], "end_turn");
    editor.quit();
}

#[test]
fn an_agent_that_plays_editor_stays_an_agent() {
    let world = World::new();
    world.run(&["new", "lead", "--policy", "edits"]).exits(Exit::Success);
    world.run(&["new", "check", "--review", "@wait go\n@say VERDICT: BLOCK"]).exits(Exit::Success);
    world.await_prompt("check", "@wait go");
    let mut editor = Editor::start(&world, &["--from", "lead", "--policy", "all"]);
    assert_eq!(editor.call("session/new", json!({ "cwd": world.project() }))["data"]["code"], "not_permitted");
    editor.load("check");
    editor.write(json!({ "method": "session/cancel", "params": { "sessionId": "check" } }));
    editor.await_words("[lanemux]");
    world.open("go");
    assert_eq!(world.harvest("check", Exit::Block)["verdict"], "BLOCK");
}

#[test]
fn a_session_on_a_host_opens_by_its_name() {
    let (there, here) = (World::new(), World::new());
    here.add_host("big", &there);
    there.session("api");
    there.ask("api", "@say earlier", Exit::Success);
    let mut editor = Editor::start(&here, &[]);
    editor.load("big/api");
    let prompt = editor.begin_prompt("big/api", "@ask execute make");
    let request = await_request(&mut editor, "make");
    assert_eq!(request["params"]["sessionId"], "big/api");
    editor.choose(&request, "allow");
    assert_eq!(editor.response(prompt)["stopReason"], "end_turn");
    assert!(editor.words(REPLY).starts_with("earlier\n") && editor.words(REPLY).ends_with("answer: yes\n"));

    let mut editor = Editor::start(&here, &["--host", "big"]);
    let name = editor.new_session();
    assert_eq!(there.listed(name.strip_prefix("big/").unwrap())["cwd"], json!(there.project()));
    assert_eq!(editor.prompt(&name, "hello")["stopReason"], "end_turn");
}

#[test]
fn no_frame_has_a_null_field_wherever_it_comes_from() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let call = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c1", "title": "Write a.rs", "kind": "edit", "status": "completed",
        "content": [{ "type": "diff", "path": "/shop/a.rs", "oldText": null, "newText": "new\n" }],
    });
    let lookup = json!({
        "sessionUpdate": "tool_call", "toolCallId": "c2", "title": "Look up", "status": "completed",
        "rawInput": { "key": "a", "within": [{ "table": null }] },
    });
    editor.prompt(&name, &format!("@update {call}\n@update {lookup}"));
    let calls = editor.updates("tool_call");
    assert_eq!(calls[0]["content"], json!([{ "type": "diff", "path": "/shop/a.rs", "newText": "new\n" }]));
    assert_eq!(calls[1]["rawInput"], json!({ "key": "a", "within": [{}] }));
    let refused = editor.call("session/new", json!({ "cwd": "here" }));
    assert_eq!(refused["data"], json!({ "code": "usage", "message": "`cwd` must be an absolute path" }));
}

#[test]
fn a_questions_title_has_its_choices() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    editor.begin_prompt(&name, "@choose Which? | red | green");
    let question = editor.await_dialog(1);
    assert!(text(&question["params"]["toolCall"]["title"]).ends_with("Which? (1. red; 2. green)"), "{question}");
    assert_eq!(each(&question["params"]["options"], "name"), ["red", "green", "Decline"]);
}

#[test]
fn a_dialog_that_is_dismissed_says_how_to_answer_and_a_late_answer_to_a_withdrawn_one_counts() {
    let world = World::new();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    let first_prompt = editor.begin_prompt(&name, "@ask execute make");
    let dismissed = editor.await_dialog(1);
    editor.write(json!({ "id": dismissed["id"], "result": { "outcome": { "outcome": "cancelled" } } }));
    editor.await_words(&format!("lanemux allow {name}"));

    editor.begin_prompt(&name, "@say two");
    let withdrawn = editor.await_dialog(2);
    editor.begin_prompt(&name, "@say three");
    let latest = editor.await_dialog(3);
    editor.choose(&withdrawn, "deny");
    editor.await_frame(|frame| frame["method"] == "$/cancel_request" && frame["params"]["requestId"] == latest["id"]);
    editor.response(first_prompt);
    assert!(editor.words(REPLY).contains("answer: no"));
}

#[test]
fn the_conversation_has_an_error_and_its_hint_before_the_response_and_after_a_load() {
    let world = World::configured("[harness.out]\nargv = ['{agent}', '--refuse=session/prompt']\nlogin = 'out login'");
    let mut editor = Editor::start(&world, &["-m", "out"]);
    let name = editor.new_session();
    assert_eq!(editor.prompt(&name, "hello")["code"], -32000);
    let mut later = Editor::start(&world, &[]);
    later.load(&name);
    for words in [editor.words(REPLY), later.words(REPLY)] {
        assert!(words.contains("not logged in") && words.matches("log in with `out login`").count() == 1, "{words}");
    }

    let image = json!([{ "type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo=" }]);
    let refused = editor.call("session/prompt", json!({ "sessionId": name, "prompt": image }));
    assert!(editor.words(REPLY).contains(text(&refused["message"])));
}

#[test]
fn the_conversation_says_that_a_context_is_lost() {
    let world = World::configured("[harness.forgetful]\nargv = ['{agent}', '--resume', '--forget']");
    let mut editor = Editor::start(&world, &["-m", "forgetful"]);
    let name = editor.new_session();
    editor.prompt(&name, "one");
    world.run(&["stop", &name]).exits(Exit::Success);
    editor.prompt(&name, "two");
    assert!(editor.words(REPLY).contains("[lanemux] the agent could not resume"), "{}", editor.words(REPLY));
}

#[test]
fn a_warning_about_a_new_session_comes_with_its_first_prompt() {
    let world = World::with_repository("");
    std::fs::write(world.project().join(".lanemux.toml"), "[lane]\ncheck = 'true'\n").unwrap();
    let mut editor = Editor::start(&world, &[]);
    let name = editor.new_session();
    assert_eq!(editor.words(REPLY), "");
    editor.prompt(&name, "one");
    editor.prompt(&name, "two");
    assert_eq!(editor.words(REPLY).matches("lanemux trust").count(), 1, "{}", editor.words(REPLY));
}
