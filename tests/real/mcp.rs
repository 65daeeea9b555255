//! lanemux's own tools, called by the model.

use serde_json::json;

use crate::support::agents::{claude, codex};
use crate::support::{Agent, World};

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

    let result = world.harvest("api", 0);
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
    world.harvest("ui", 0);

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

    let result = world.harvest("api", 0);
    assert_eq!(result["channel"], "signal");
    assert_eq!(result["summary"], "ui was told");

    let notice = ui.request_with(NEWS);
    assert!(notice.contains("[inbox]"));
    notice.say("Noted.");
    let mail = &world.json(&["inbox", "ui", "--all"])[0];
    assert_eq!(mail["from"], "api");
    assert_eq!(mail["text"], NEWS);
}
