//! A task from `send` to `harvest`.

use crate::support::{Agent, Exit, World, text};

test_with!(claude, codex => a_task_ends_with_its_reply_and_outcome);
pub fn a_task_ends_with_its_reply_and_outcome(agent: Agent) {
    let world = World::new(&[agent]);
    world.new_session("api", agent, "ask");

    world.send("api", "add paging to the orders");
    let request = world.model(agent).request_with("add paging to the orders");
    request.finish("Orders come in pages now.", "paging added");

    let result = world.harvest("api", Exit::Success);
    assert_eq!(result["status"], "done");
    assert_eq!(result["channel"], "sentinel");
    assert_eq!(result["summary"], "paging added");
    let reply = text(&result["reply"]);
    assert!(reply.contains("Orders come in pages now."), "{reply}");
    assert!(!reply.contains("mc_signal"), "{reply}");
}

test_with!(claude, codex => a_command_waits_until_another_shell_allows_it);
pub fn a_command_waits_until_another_shell_allows_it(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let file = world.project().join("answer.txt");
    world.new_session("api", agent, "ask");

    let send = world.start(&["send", "api", "--wait-blocked", "write the answer down"]);
    let request = model.request_with("write the answer down");
    request.run_unsandboxed("printf 'answer-%s' 42 | tee answer.txt");

    assert_eq!(world.harvest("api", Exit::NeedsYou)["status"], "blocked");
    assert_eq!(world.json(&["ls"])[0]["state"], "blocked");
    let pending = &world.json(&["pending"])[0];
    assert_eq!(pending["session"], "api");
    assert_eq!(pending["kind"], "execute");
    assert!(text(&pending["title"]).contains("answer.txt"), "{pending}");
    assert!(!file.exists(), "the command ran before it was allowed");

    world.run(&["allow", "api"]).exits(Exit::Success);
    let request = model.request_with("answer-42");
    request.finish("It is written down.", "answer saved");

    let sent = send.wait().exits(Exit::Success).json();
    let result = world.harvest("api", Exit::Success);
    assert_eq!(result, sent["result"]);
    assert_eq!(result["status"], "done");
    assert_eq!(result["summary"], "answer saved");
    assert!(text(&result["reply"]).contains("It is written down."));
    assert!(file.exists());
}
