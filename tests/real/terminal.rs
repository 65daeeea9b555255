//! The agents' own interfaces, driven through a terminal.

use serde_json::json;

use crate::support::{Agent, Exit, World, text};

test_with!(claude_tui, codex_tui, kimi_tui => two_tasks_end_by_sentinel_and_by_prefix);
pub fn two_tasks_end_by_sentinel_and_by_prefix(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &[]);

    world.send("api", &format!("add paging\n\nDONE: is not yet true\n{}the end", "and more words ".repeat(100)));
    model.request_with("the end").finish("Orders come in pages now.", "paging added");
    let result = world.harvest("api", Exit::Success);
    assert_eq!((&result["status"], &result["channel"]), (&json!("done"), &json!("sentinel")), "{result}");
    assert_eq!((&result["summary"], &result["reply"]), (&json!("paging added"), &json!("Orders come in pages now.")));

    world.send("api", "!touch ran-as-a-command");
    model.request_with("touch ran-as-a-command").say("That is no task.\n\nQUESTION: what should it do?");
    let result = world.harvest("api", Exit::NeedsYou);
    assert_eq!((&result["status"], &result["channel"]), (&json!("question"), &json!("prefix")), "{result}");
    assert_eq!(result["reply"], "That is no task.\n\nQUESTION: what should it do?");
    assert!(!world.project().join("ran-as-a-command").exists());
}

test_with!(claude_tui, codex_tui, kimi_tui => a_message_sent_during_a_dialog_approves_nothing_and_runs_afterwards);
pub fn a_message_sent_during_a_dialog_approves_nothing_and_runs_afterwards(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let file = world.project().join("answer.txt");
    let _terminal = world.new_terminal("api", agent, &[]);

    world.send("api", "write the answer down");
    model.request_with("write the answer down").run_unsandboxed("sleep 5; printf 'answer-%s' 42 | tee answer.txt");
    assert_eq!(world.harvest("api", Exit::NeedsYou)["status"], "blocked");
    let pending = world.json(&["pending"])[0].take();
    assert_eq!(pending["kind"], "execute");
    assert!(text(&pending["title"]).contains("tee answer.txt"), "{pending}");

    world.run(&["send", "api", "--steer", "--no-wait", "then tidy up"]).exits(Exit::Success);
    world.run(&["harvest", "api", "--wait", "--wait-blocked", "--timeout", "3"]).exits(Exit::NeedsYou);
    assert_eq!(world.json(&["pending"])[0], pending);
    assert!(!file.exists(), "the command ran before it was allowed");

    world.run(&["allow", "api"]).exits(Exit::Success);
    let request = model.request_with("answer-42");
    assert!(!request.contains("then tidy up"));
    request.finish("It is written down.", "answer saved");
    model.request_with("then tidy up").finish("All tidy.", "tidied");
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "tidied");
    assert!(file.exists());
}

test_with!(claude_tui, codex_tui, kimi_tui => a_context_outlives_a_stop_but_not_a_reset);
pub fn a_context_outlives_a_stop_but_not_a_reset(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &[]);
    world.send("api", "the password is walrus");
    model.request_with("walrus").say("DONE: noted");
    world.harvest("api", Exit::Success);

    world.run(&["stop", "api"]).exits(Exit::Success);
    world.send("api", "what was it?");
    model.request_with("walrus").say("I would rather not say.");
    let result = world.harvest("api", Exit::Unstated);
    assert_eq!((&result["reply"], &result["contextLost"]), (&json!("I would rather not say."), &json!(false)));

    world.run(&["reset", "api"]).exits(Exit::Success);
    world.send("api", "and now?");
    let request = model.request_with("and now?");
    assert!(!request.contains("walrus"));
    request.finish("No idea.", "forgotten");
    world.harvest("api", Exit::Success);
}

test_with!(claude_tui, codex_tui, kimi_tui => a_review_box_is_denied_an_edit_and_gives_its_verdict);
pub fn a_review_box_is_denied_an_edit_and_gives_its_verdict(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let file = world.project().join("fix.txt");
    let _terminal = world.new_terminal("check", agent, &["--review"]);

    world.send("check", "review the paging");
    model.request_with("review the paging").write(&file, "fixed\n");
    model.request().say("The last page is lost.\n\nVERDICT: BLOCK");
    assert_eq!(world.harvest("check", Exit::Block)["verdict"], "BLOCK");
    assert!(!file.exists());
    let log = world.run(&["log", "check"]);
    assert!(log.stdout().contains(r#""toolKind":"edit""#), "{log}");
}

test_with!(claude_tui, codex_tui, kimi_tui => a_cancel_and_a_model_error_leave_the_session_usable);
pub fn a_cancel_and_a_model_error_leave_the_session_usable(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &[]);
    let pid = world.json(&["ls"])[0]["pid"].take();

    world.send("api", "take your time");
    let _held = model.request_with("take your time");
    world.run(&["cancel", "api"]).exits(Exit::Success);
    assert_eq!(world.harvest("api", Exit::Failure)["status"], "cancelled");

    world.send("api", "now fail");
    model.request_with("now fail").refuse("the quota is spent");
    let result = world.harvest("api", Exit::Failure);
    assert!(text(&result["error"]["message"]).contains("the quota is spent"), "{result}");
    assert_eq!(world.json(&["ls"])[0]["pid"], pid);
}

test_with!(claude_tui, codex_tui, kimi_tui => what_the_person_types_is_a_task_and_a_message_waits_for_it);
pub fn what_the_person_types_is_a_task_and_a_message_waits_for_it(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let terminal = world.new_terminal("api", agent, &[]);
    terminal.await_state("ready");
    terminal.draft("count the orders");
    terminal.enter();
    model.request_with("count the orders").say("DONE: twelve");
    terminal.await_task();
    assert_eq!(world.harvest("api", Exit::Success)["summary"], "twelve");

    terminal.draft("and the refunds");
    world.send("api", "now add paging");
    world.run(&["harvest", "api", "--wait", "--timeout", "3"]).exits(Exit::Unfinished);
    terminal.enter();
    let request = model.request_with("and the refunds");
    assert!(!request.contains("now add paging"));
    request.say("DONE: three");
    model.request_with("now add paging").finish("It is in.", "paging added");
    assert_eq!(world.harvest("api", Exit::Success)["reply"], "It is in.");
}

test_with!(claude_tui, codex_tui => a_steer_and_the_signal_tool_reach_the_running_turn);
fn a_steer_and_the_signal_tool_reach_the_running_turn(agent: Agent) {
    let world = World::new(&[agent]);
    let model = world.model(agent);
    let _terminal = world.new_terminal("api", agent, &[]);

    world.send("api", "add paging");
    let request = model.request_with("add paging");
    let nonce = request.nonce();
    assert_eq!(world.json(&["send", "api", "--steer", "--no-wait", "keep the old parameter"])["delivery"], "steered");
    request.say("Paging is in.");
    let signal = json!({ "status": "review", "nonce": nonce, "summary": "both done" });
    model.request_with("keep the old parameter").call_lanemux("signal", signal);
    model.request().say("The parameter stays.");

    let result = world.harvest("api", Exit::Success);
    assert_eq!((&result["status"], &result["channel"]), (&json!("review"), &json!("signal")), "{result}");
    assert!(text(&result["reply"]).ends_with("The parameter stays."), "{result}");
}
