//! lanemux's own tools, called by the model.

use std::fs;

use regex::Regex;
use serde_json::{Value, json};

use crate::support::agents::{claude, codex};
use crate::support::{Agent, Exit, Request, World, text};

test_with!(claude, codex => the_signal_tool_needs_no_approval_even_when_read_only);
pub fn the_signal_tool_needs_no_approval_even_when_read_only(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    world.new_session("api", agent, "read-only");

    world.send("api", "count the orders");
    let request = model.request_with("count the orders");
    let signal = json!({ "status": "done", "nonce": request.nonce(), "summary": "12 orders" });
    request.call_lanemux("signal", signal);
    model.request().say("I counted them.");

    let result = world.harvest("api", Exit::Success);
    assert_eq!(result["status"], "done");
    assert_eq!(result["channel"], "signal");
    assert_eq!(result["summary"], "12 orders");
}

#[test]
fn sandboxed_codex_messages_claude_and_signals_through_the_tools() {
    const NEWS: &str = "orders now take a page parameter";
    let world = World::new(&[claude(), codex()]);
    let (ui, api) = (world.model(claude()), world.model(codex()));
    world.new_session("ui", claude(), "ask");
    world.new_session("api", codex(), "ask");

    // A session's first message would be its task, and not mail.
    world.send("ui", "list the orders");
    ui.request_with("list the orders").finish("Listed.", "ok");
    world.harvest("ui", Exit::Success);

    world.send("api", "add paging");
    let request = api.request_with("add paging");
    request.run("lanemux ls && printf 'hub-%s' reached || printf 'hub-%s' unreachable");
    let request = api.request_with("hub-unreachable");
    let message = json!({ "session": "ui", "text": NEWS, "wait": false });
    request.call_lanemux("send", message);
    let request = api.request();
    let signal = json!({ "status": "done", "nonce": request.nonce(), "summary": "ui was told" });
    request.call_lanemux("signal", signal);
    api.request().say("Paging is in.");

    let result = world.harvest("api", Exit::Success);
    assert_eq!(result["channel"], "signal");
    assert_eq!(result["summary"], "ui was told");

    let notice = ui.request_with(NEWS);
    assert!(notice.contains("[inbox]"));
    notice.say("Noted.");
    let mail = &world.json(&["inbox", "ui", "--all"])[0];
    assert_eq!(mail["from"], "api");
    assert_eq!(mail["text"], NEWS);
}

fn numbered_lines(name: &str, count: usize) -> Vec<String> {
    (0..count).map(|line| format!("{name}, line {line:04}: the \"orders\" page 超时 in C:\\é")).collect()
}

/// Twenty mails of 5 KB, and one of 30 KB in a single line.
pub fn long_mails() -> Vec<String> {
    let usual = (10..30).map(|mail| numbered_lines(&format!("mail {mail}"), 94).join("\n"));
    usual.chain([numbered_lines("the long one", 500).join(" ")]).collect()
}

/// The JSON in a tool's output, which an agent may have put words of its own around.
#[track_caller]
fn data_in(output: &str) -> Value {
    let start = Regex::new(r#"\[?\{"(at|id|diff|continues)":"#).unwrap().find(output);
    let json = &output[start.unwrap_or_else(|| panic!("the model got no data: {output}")).start()..];
    let data = serde_json::Deserializer::from_str(json).into_iter().next().unwrap();
    data.unwrap_or_else(|error| panic!("the model got data that was cut ({error}): {output}"))
}

/// The call that a tool's output advises.
fn advised_call(output: &str) -> Option<(&'static str, Value)> {
    let number = |pattern: &str| Regex::new(pattern).unwrap().captures(output)?[1].parse::<u64>().ok();
    if let Some(answer) = number(r"call `more` with answer (\d+)") {
        Some(("more", json!({ "answer": answer, "part": number(r"and part (\d+)") })))
    } else if let Some(offset) = number(r"call again with the offset (\d+)") {
        Some(("diff", json!({ "session": "lead", "offset": offset })))
    } else {
        Some(("inbox", json!({ "after": format!("m{}", number(r#"call `inbox` again, with after "m(\d+)""#)?) })))
    }
}

/// Has the model call a tool, and then each tool that an output advises. It gives the data of each call, and ends the task.
fn follow_advice<'a>(
    world: &'a World,
    agent: Agent,
    mut request: Request<'a>,
    tool: &'static str,
    arguments: Value,
) -> Vec<Value> {
    let (mut next, mut data) = (Some((tool, arguments)), Vec::new());
    while let Some((tool, arguments)) = next {
        request.call_lanemux(tool, arguments);
        request = world.model(agent).request();
        let output = request.news();
        data.push(data_in(&output));
        next = advised_call(&output);
    }
    request.finish("All read.", "read");
    world.harvest("lead", Exit::Success);
    data
}

test_with!(claude, codex, claude_tui, codex_tui => the_model_gets_long_mail_whole);
pub fn the_model_gets_long_mail_whole(agent: Agent) {
    let world = World::new(&[agent]);
    let _terminal = world.new_terminal("lead", agent, &["--policy", "ask"]);
    world.send("lead", "read your mail");
    let request = world.model(agent).request_with("read your mail");
    let mails = long_mails();
    mails.iter().for_each(|mail| world.mail("lead", mail));

    let mut received = Vec::<String>::new();
    for data in follow_advice(&world, agent, request, "inbox", json!({})) {
        match data.as_array() {
            Some(page) => received.extend(page.iter().map(|mail| text(&mail["text"]).into())),
            None => *received.last_mut().unwrap() += text(&data["with"]),
        }
    }
    assert!(received == mails, "the model got {} mails, or got one damaged", received.len());
    world.await_listed("lead", |lead| lead["unread"] == 0);
}

test_with!(claude, codex => the_model_gets_a_long_diff_whole);
pub fn the_model_gets_a_long_diff_whole(agent: Agent) {
    let world = World::new(&[agent]);
    fs::write(world.project().join("README"), "shop\n").unwrap();
    world.commit_start();
    fs::write(world.project().join("orders"), numbered_lines("orders", 3000).join("\n") + "\n").unwrap();
    world.new_session("lead", agent, "ask");
    world.send("lead", "read your diff");
    let request = world.model(agent).request_with("read your diff");

    let pages = follow_advice(&world, agent, request, "diff", json!({ "session": "lead" }));
    let diff: String = pages.iter().map(|page| text(&page["diff"])).collect();
    assert!(
        diff.lines().count() > 3000 && diff == world.json(&["diff", "lead"])["diff"],
        "it got {} bytes",
        diff.len()
    );
}
