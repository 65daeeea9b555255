//! The release's clients go on working with this build's hub, and never put their own in its place.

use std::path::Path;

use super::{assert_hub_is_current, release_binary, released_world, upgrade};
use crate::support::*;

/// Starts the session `lead` on a turn that waits for the gate `end`, and an MCP server that acts for it.
fn start_lead(world: &World) -> McpClient {
    world.run(&["new", "lead", "--policy", "all", "@wait end\n@say finished"]).exits(0);
    let lead = McpClient::start(world.command(&["mcp"]).env("LANEMUX_SESSION", "lead"));
    assert_eq!(each(&lead.call("list", json!({})), "name"), ["lead"]);
    lead
}

/// Uses all seven tools. The last one states the outcome of `lead`'s turn, which then ends.
fn use_every_tool(world: &World, lead: &McpClient) {
    let child = lead.call("new", json!({ "name": "child", "worktree": true, "policy": "ask" }));
    assert_eq!([&child["parent"], &child["branch"]], ["lead", "lanemux/child"], "{child}");
    world.sh_in(Path::new(text(&child["cwd"])), "echo paging >a; commit paging");

    let sent = lead.call("send", json!({ "session": "child", "text": "@ask execute make\n@done built" }));
    assert_eq!(sent["result"]["status"], "blocked", "{sent}");
    let answered = lead.call("answer", json!({ "session": "child", "allow": true }));
    assert_eq!(answered["title"], "make", "{answered}");
    let results = lead.call("harvest", json!({ "sessions": ["child"], "wait": true }));
    assert_eq!([&results[0]["summary"], &results[0]["branch"]], ["built", "lanemux/child"], "{results}");

    world.run(&["--from", "peer", "send", "lead", "--class", "fyi", "--thread", "news", "hello"]).exits(0);
    assert_eq!(each(&lead.call("inbox", json!({ "thread": "news" })), "text"), ["hello"]);
    assert!(each(&lead.call("list", json!({})), "name").contains(&&json!("child")));
    assert_eq!(lead.call("inbox", json!({ "thread": "news" })), json!([]));

    let task = world.json(&["harvest", "lead"], 3)[0]["message"].take();
    let nonce = world.await_nonce("lead", "@wait end");
    let stated = lead.call("signal", json!({ "status": "done", "nonce": nonce, "summary": "delegated" }));
    assert_eq!(stated["status"], "done", "{stated}");
    world.open("end");
    let result = world.result_of(text(&task), 0);
    assert_eq!([&result["channel"], &result["summary"]], ["signal", "delegated"]);

    // This build can remove the worktree that the release's client made.
    world.run(&["rm", "--force", "child"]).exits(0);
    world.await_no_worktrees();
}

#[test]
fn a_running_mcp_server_goes_on_with_every_tool() {
    let mut world = released_world();
    let lead = start_lead(&world);
    upgrade(&mut world);
    let hub = world.hub();
    use_every_tool(&world, &lead);
    assert_eq!(world.hub(), hub);
}

/// The server and the keepers race to start the next hub, and the server starts one of the release. The call has to
/// get its answer whichever wins, with no command of this build to help it.
#[test]
fn a_waiting_mcp_call_outlives_the_takeover_and_a_kill_of_the_new_hub() {
    let mut world = released_world();
    let lead = start_lead(&world);
    lead.call("new", json!({ "name": "api" }));
    lead.begin_call("send", json!({ "session": "api", "text": "@wait go\n@say once\n@done ok" }));
    world.await_prompt("api", "@wait go");

    upgrade(&mut world);
    kill(world.hub(), "KILL");
    world.open("go");
    let sent = lead.finish_call();
    assert_eq!([&sent["result"]["status"], &sent["result"]["reply"]], ["done", "once"], "{sent}");
    assert_eq!(world.prompts("api").len(), 1);

    use_every_tool(&world, &lead);
    assert_hub_is_current(&world);
}

/// With no keeper to race it, the server is sure to be the one that starts the next hub.
#[test]
fn an_mcp_server_goes_on_when_it_alone_is_left_to_start_a_hub() {
    let mut world = released_world();
    let lead = McpClient::start(&mut world.command(&["mcp", "--from", "lead"]));
    assert_eq!(lead.call("inbox", json!({})), json!([]));
    upgrade(&mut world);
    world.run(&["--from", "peer", "send", "lead", "hello"]).exits(0);
    let hub = world.hub();
    kill(hub, "KILL");
    eventually("the hub is gone", || (!is_alive(hub)).then_some(()));

    let mail = lead.call("inbox", json!({}));
    assert_eq!(mail[0]["text"], "hello", "{mail}");
    assert_eq!(world.json(&["--from", "lead", "inbox", "--all"], 0)[0]["text"], "hello");
    assert_hub_is_current(&world);
}

#[test]
fn a_command_of_the_release_never_replaces_the_newer_hub() {
    let mut world = released_world();
    world.session("api");
    upgrade(&mut world);
    let hub = world.hub();

    world.switch_to(&release_binary());
    world.session("ui");
    assert_eq!(world.ask("api", "@done ok", 0)["summary"], "ok");
    assert_eq!(world.json(&["ls"], 0).as_array().unwrap().len(), 2);
    world.sh("echo paging >a");
    assert_eq!(world.json(&["review", "--focus", "@say VERDICT: BLOCK"], 7)["verdict"], "BLOCK");
    world.await_no_worktrees();
    assert_eq!(world.hub(), hub);

    world.run(&["hub", "restart"]).exits(0);
    assert_hub_is_current(&world);
}
